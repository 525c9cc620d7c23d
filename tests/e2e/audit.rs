//! What a worker may not do to the board and the repository, and what a person may do meanwhile.

use crate::harness::*;

#[test]
fn a_damaged_board_is_restored_and_a_copy_kept() {
    for damage in [
        "rm -r docs",
        "echo '{\"tasks\": [' >docs/workboard.json",
        "sed -i.old 's/\"id\": \"C\"/\"id\": \"C\", \"depends_on\": [\"Z\"]/' docs/workboard.json",
    ] {
        let repo = Repo::of("A C").worker(&format!("work; {damage}; ok"));
        repo.run("").exits(1).says("damage the board");
        assert_eq!(
            (repo.verdicts(), repo.statuses()),
            ("rejected".into(), "in_progress todo".into())
        );
        repo.sh("workboard validate").ok();
        assert_eq!(repo.state_file("kept").exists(), !damage.starts_with("rm"));
    }
}

#[test]
fn weakened_checks_and_false_dones_are_undone_and_other_changes_stand() {
    let repo = Repo::of("A B C D E");
    let mut tampered = vec![
        task("A").with("commands", ["true"]),
        task("B")
            .with("acceptance_criteria", json!([]))
            .with("title", "Renamed"),
    ];
    tampered.extend([
        task("D").with("status", "done"),
        task("E"),
        task("F"),
        task("G").with("status", "done"),
    ]);
    std::fs::write(
        repo.out.join("board"),
        format!("{:#}", json!({"tasks": tampered})),
    )
    .unwrap();
    let repo = repo.worker("work; cp \"$OUT/board\" docs/workboard.json; ok");
    repo.run("")
        .exits(1)
        .says("change the commands of A")
        .says("finish D")
        .says("The board as it was left");
    let all = repo.sh("workboard query list --all --json").json();
    assert_eq!(
        (column(all.as_array().unwrap(), "id"), repo.statuses()),
        (
            "A B C D E F G".into(),
            "in_progress todo todo todo todo todo todo".into()
        )
    );
    assert_eq!(
        (repo.task("B"), &repo.task("A")["commands"]),
        (task("B").with("title", "Renamed"), &task("A")["commands"])
    );
}

#[test]
fn workboard_refuses_a_worker_outright_and_allows_the_rest() {
    let repo = Repo::of("A B").worker(
        "for edit in 'set A commands []' 'remove B acceptance_criteria It\\ exists' 'done B' \
         'delete B' 'claim B'; do
           eval workboard edit \"$edit\" 2>>\"$OUT/refusals\"
         done
         workboard edit add --title 'Found on the way' && workboard edit done A; work; ok",
    );
    repo.run("tasks:1").ok();
    assert_eq!(
        repo.noted("refusals").matches("a worker may not").count(),
        5
    );
    assert_eq!(
        (repo.statuses(), repo.git("status --porcelain")),
        ("done todo blocked".into(), "".into())
    );
}

#[test]
fn a_worker_that_marks_and_commits_is_judged_the_same_and_its_commits_stay_only_in_place() {
    for (mode, halted_at, subjects) in [
        ("", "Set up", "A: Do A\nSet up"),
        ("--in-place", "Mine", "A: Do A\nMine\nMine\nSet up"),
    ] {
        let repo = Repo::of("A").worker(
            "echo $RALPH_ATTEMPT >n.txt; first || work; workboard edit done A
             git add -A; git commit -qm Mine; ok",
        );
        repo.run(mode).exits(1);
        assert_eq!(repo.statuses(), "in_progress");
        assert_eq!(repo.git("log -1 --format=%s"), halted_at);

        repo.run(mode).ok();
        assert_eq!(repo.statuses(), "done");
        assert_eq!(repo.git("log --format=%s"), subjects);
    }
}

#[test]
fn a_check_that_tampers_is_caught_too() {
    let repo = Repo::new([
        task("A").with(
            "commands",
            ["sed -i.old 's/\"todo\"/\"done\"/' docs/workboard.json"],
        ),
        task("B"),
    ]);
    repo.run("").exits(1).says("finish B");
    assert_eq!(repo.statuses(), "in_progress todo");
    let repo = Repo::new([task("A").with("commands", ["echo weak >spec/a; touch spec/cache"])])
        .commit("spec/a", "strict")
        .config("checks.protect = ['spec']");
    repo.run("").exits(1).says("protected: spec/a\n");
    let repo = Repo::new([task("A").with("commands", ["touch spec/cache"])])
        .commit("spec/a", "strict")
        .config("checks.protect = ['spec']");
    repo.run("").ok();
}

#[test]
fn a_person_s_edits_during_a_cycle_stand() {
    let repo = Repo::of("A B C").worker("signal began; await go; work; touch extra; ok");
    let edits = "add --title New\nset B commands '[\"false\"]'\ndone C\n\
                 append A commands 'test -f extra'";

    let running = repo.start("tasks:1");
    repo.await_signal("began");
    repo.feed("workboard edit batch -", edits).ok();
    repo.signal("go");
    running.finish().ok();
    assert_eq!(
        (repo.statuses(), &repo.task("B")["commands"]),
        ("done todo done todo".into(), &json!(["false"]))
    );
    assert_eq!(
        column(repo.log()[0]["checks"].as_array().unwrap(), "command"),
        "test -f A.txt test -f extra"
    );
}

#[test]
fn a_command_that_a_person_adds_during_the_gate_is_run_too() {
    let repo = Repo::new([task("A").with(
        "commands",
        ["env -u RALPH_TASK_ID workboard edit append A commands false"],
    )]);
    repo.run("").exits(1).says("`false` exited 1");
    assert_eq!(repo.log()[0]["gates"], 2);
}

#[test]
fn blocking_or_releasing_the_running_task_cancels_its_commit() {
    for (edit, status, verdict) in [
        ("block A wait", "blocked", "blocked"),
        ("release A", "todo", "interrupted"),
        ("split A --from ../pieces", "todo todo", "interrupted"),
    ] {
        let repo = Repo::of("A").worker("work; signal began; await go; ok");
        repo.write("../pieces", r#"[{"title":"1"},{"title":"2"}]"#);

        let running = repo.start("retries:2");
        repo.await_signal("began");
        repo.sh(&format!("workboard edit {edit}")).ok();
        repo.signal("go");
        running.finish().exits(3).says("not committed");
        assert_eq!(
            (repo.statuses(), repo.landed(), repo.verdicts()),
            (status.into(), "".into(), verdict.into())
        );
        assert_eq!(repo.git("show ralph/A:A.txt"), "work on A", "{edit}");
    }
}

#[test]
fn a_worker_that_disturbs_the_checkout_halts_the_loop_and_nothing_is_forced() {
    for (script, said, state) in [
        (
            "git switch -qc side",
            "the branch changed from main to side",
            "## side",
        ),
        (
            "git commit -q --amend -m Rewritten",
            "history was rewritten",
            "## main",
        ),
        (
            "git merge -q --no-ff --no-commit other",
            "a merge is unfinished",
            "A  other.txt",
        ),
        (
            "echo x >other.txt; git add other.txt; git commit -qm Mine; git merge --squash other",
            "unmerged conflicts",
            "AA other.txt",
        ),
    ] {
        let repo = Repo::of("A").worker(&format!("work; {script}; ok"));
        repo.sh(
            "git switch -qc other && echo other >other.txt && git add . && git commit -qm Other \
             && git switch -q main",
        )
        .ok();
        repo.run("--in-place retries:2 --keep-going")
            .exits(1)
            .says(said);
        assert!(
            repo.git("status -sb").contains(state)
                && repo.has("A.txt")
                && repo.launches() == "A"
                && repo.landed().is_empty()
        );
    }
}

#[test]
fn what_a_worker_does_to_its_worktree_s_history_never_reaches_the_person_s() {
    for script in [
        "git switch -qc side",
        "git commit -q --amend -m Rewritten",
        "git reset -q --hard HEAD~",
        "git branch -qD other",
    ] {
        let repo = Repo::of("A")
            .commit("mine.txt", "mine")
            .worker(&format!("{script}; work; ok"));
        repo.git("branch other");
        repo.run("").ok();

        assert_eq!(repo.git("rev-parse HEAD~"), repo.git("rev-parse other"));
        assert_eq!(repo.git("branch"), "* main\n  other", "{script}");
        assert_eq!(
            repo.files_of("HEAD"),
            "A.txt docs/workboard.json",
            "{script}"
        );
    }
}

#[test]
fn a_protected_file_halts_the_loop_until_a_person_settles_it() {
    for path in ["tests/acceptance/a.sh", "ralphloop.toml"] {
        let repo = Repo::of("A")
            .commit("tests/acceptance/a.sh", "strict")
            .config("[checks]\nprotect = ['tests/acceptance/**']\n");
        let repo = repo.worker(&format!("work; first && echo '# weak' >>{path}; ok"));
        repo.run("retries:3 --keep-going").exits(1).says(path);
        repo.run("").exits(3).says(path);
        assert!(repo.worktree().read(path).contains("weak") && repo.launches() == "A");
        repo.worktree().git(&format!("checkout -q {path}"));
        repo.run("").ok();
        assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json");
    }
}

#[test]
fn a_worker_may_split_its_task_and_only_the_board_is_committed() {
    let pieces = r#"[{"title": "One", "commands": ["test -f start.txt"], "files": []}, {"title": "Two", "commands": ["test -f A_2.txt"]}]"#;
    let repo = Repo::new([task("A"), task("B").with("depends_on", ["A"])]).worker(&format!(
        "case $id in A) touch start.txt; echo '{pieces}' | workboard edit split A --from - ;; \
         A_2) work; touch A.txt ;; B) work ;; esac; ok"
    ));
    repo.run("").ok();
    assert_eq!(
        (repo.verdicts(), repo.landed()),
        (
            "split accepted accepted accepted".into(),
            "A_1 A_2 B".into()
        )
    );
    assert_eq!(
        [repo.files_of("HEAD~3"), repo.files_of("HEAD~2")],
        ["docs/workboard.json", "docs/workboard.json start.txt"]
    );
    assert_eq!(
        repo.task("A_2")["commands"],
        json!(["test -f A.txt", "test -f A_2.txt"])
    );
}

#[test]
fn a_split_does_not_stand_without_success() {
    let repo = Repo::of("A")
        .worker(r#"echo '[{"title": "1"}, {"title": "2"}]' | workboard edit split A --from -; summary FAILURE"#);
    repo.run("").exits(1);
    assert_eq!(
        (
            repo.verdicts(),
            repo.statuses(),
            repo.state_file("kept").exists()
        ),
        ("failed".into(), "in_progress".into(), true)
    );
}

#[test]
fn what_only_looks_like_a_split_is_none() {
    let (first, last) = (task("A_1"), task("A_2").with("commands", ["test -f A.txt"]));
    for (board, verdict, said) in [
        (vec![task("B")], "rejected", "may not delete A"),
        (
            vec![first.clone(), task("A_2"), task("B")],
            "rejected",
            "may not delete A",
        ),
        (
            vec![first.clone(), last.clone()],
            "rejected",
            "may not delete B",
        ),
        (
            vec![task("A").with("title", "Kept"), first, last, task("B")],
            "accepted",
            "A accepted",
        ),
    ] {
        let repo = Repo::of("A B").worker("work; cp \"$OUT/board\" docs/workboard.json; ok");
        std::fs::write(
            repo.out.join("board"),
            format!("{:#}", json!({"tasks": board})),
        )
        .unwrap();
        repo.run("iterations:1").says(said);
        assert_eq!(
            (repo.verdicts(), &repo.task("A")["commands"]),
            (verdict.into(), &task("A")["commands"])
        );
        assert_eq!(repo.task("B"), task("B"));
    }
}

#[test]
fn a_worker_is_known_though_its_variables_are_lost() {
    let repo = Repo::new([task("A").with("commands", ["test -f never"])]).worker(
        r#"env -i PATH="$PATH" workboard edit set A commands '["true"]' 2>"$OUT/said"; work; ok"#,
    );
    repo.run("").exits(1).says("`test -f never` exited 1");
    assert!(
        repo.noted("said").contains("worker"),
        "{}",
        repo.noted("said")
    );
}

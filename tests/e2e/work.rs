//! The audit, and whose changes are whose.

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
        assert_eq!((repo.verdicts(), repo.statuses()), ("rejected".into(), "in_progress todo".into()));
        repo.sh("workboard validate").ok();
        assert_eq!(repo.state_file("kept").exists(), !damage.starts_with("rm"));
    }
}

#[test]
fn weakened_checks_and_false_dones_are_undone_and_other_changes_stand() {
    let repo = Repo::of("A B C D E");
    let mut tampered = vec![
        task("A").with("commands", ["true"]),
        task("B").with("acceptance_criteria", json!([])).with("title", "Renamed"),
    ];
    tampered.extend([task("D").with("status", "done"), task("E"), task("F"), task("G").with("status", "done")]);
    std::fs::write(repo.out.join("board"), format!("{:#}", json!({"tasks": tampered}))).unwrap();
    let repo = repo.worker("work; cp \"$OUT/board\" docs/workboard.json; ok");
    repo.run("").exits(1).says("change the commands of A").says("finish D").says("The board as it was left");
    let all = repo.sh("workboard query list --all --json").json();
    assert_eq!(
        (column(all.as_array().unwrap(), "id"), repo.statuses()),
        ("A B C D E F G".into(), "in_progress todo todo todo todo todo todo".into())
    );
    assert_eq!(
        (repo.task("B"), &repo.task("A")["commands"]),
        (task("B").with("title", "Renamed"), &task("A")["commands"])
    );
}

#[test]
fn workboard_refuses_a_worker_outright_and_allows_the_rest() {
    let repo = Repo::of("A B").worker(
        "for edit in 'set A commands []' 'remove B acceptance_criteria It\\ exists' 'done B' 'delete B' 'claim B'; do
           eval workboard edit \"$edit\" 2>>\"$OUT/refusals\"
         done
         workboard edit add --title 'Found on the way' && workboard edit done A; work; ok",
    );
    repo.run("tasks:1").ok();
    assert_eq!(repo.noted("refusals").matches("a worker may not").count(), 5);
    assert_eq!((repo.statuses(), repo.git("status --porcelain")), ("done todo todo".into(), "".into()));
}

#[test]
fn a_worker_that_marks_and_commits_is_judged_the_same_and_its_commit_stays() {
    let repo = Repo::of("A").worker(
        "echo $RALPH_ATTEMPT >n.txt; first || work; workboard edit done A; git add -A; git commit -qm Mine; ok",
    );
    repo.run("").exits(1);
    assert_eq!((repo.statuses(), repo.git("log -1 --format=%s")), ("in_progress".into(), "Mine".into()));
    repo.run("").ok();
    assert_eq!((repo.git("log -3 --format=%s"), repo.statuses()), ("A: Do A\nMine\nMine".into(), "done".into()));
}

#[test]
fn a_check_that_tampers_is_caught_too() {
    let repo =
        Repo::new([task("A").with("commands", ["sed -i.old 's/\"todo\"/\"done\"/' docs/workboard.json"]), task("B")]);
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
    let repo = Repo::of("A B C").worker(
        "as_person workboard edit batch - <<EDITS\nadd --title New\nset B commands '[\"false\"]'\ndone C\nappend A commands 'test -f extra'\nEDITS\nwork; touch extra; ok",
    );
    repo.run("tasks:1").ok();
    assert_eq!((repo.statuses(), &repo.task("B")["commands"]), ("done todo done todo".into(), &json!(["false"])));
    assert_eq!(column(repo.log()[0]["checks"].as_array().unwrap(), "command"), "test -f A.txt test -f extra");
}

#[test]
fn a_command_that_a_person_adds_during_the_gate_is_run_too() {
    let repo = Repo::new([task("A").with("commands", ["env -u RALPH_TASK_ID workboard edit append A commands false"])]);
    repo.run("").exits(1).says("`false` exited 1");
    assert_eq!(repo.log()[0]["gates"], 2);
}

#[test]
fn blocking_or_releasing_the_running_task_cancels_its_commit() {
    for (edit, status, verdict) in [
        ("block A wait", "blocked", "blocked"),
        ("release A", "todo", "interrupted"),
        ("split A --from \"$OUT/pieces\"", "todo todo", "interrupted"),
    ] {
        let repo = Repo::of("A").worker(&format!("echo '[{{\"title\":\"1\"}},{{\"title\":\"2\"}}]' >\"$OUT/pieces\"; work; as_person workboard edit {edit}; ok"));
        repo.run("retries:2").exits(3).says("not committed");
        assert_eq!(
            (repo.statuses(), repo.landed(), repo.verdicts(), repo.has("A.txt")),
            (status.into(), "".into(), verdict.into(), true)
        );
    }
}

#[test]
fn the_person_s_changes_stay_as_they_were() {
    let repo = Repo::of("A")
        .commit("staged.txt", "1")
        .commit("edited.txt", "1")
        .commit("old name", "x")
        .worker("work; git mv 'old name' '*[new]'; printf x >\"$(printf 'odd\\tname')\"; ok");
    repo.sh("echo 2 >staged.txt; echo 2 >added.txt; git add .; echo 3 >staged.txt; echo 2 >edited.txt; echo 2 >n").ok();
    let before = repo.git("status --porcelain") + &repo.git("diff --cached");
    repo.run("").ok();
    assert_eq!(repo.git("status --porcelain") + &repo.git("diff --cached"), before);
    assert_eq!(repo.files_of("HEAD"), "*[new] A.txt docs/workboard.json \"odd\\tname\"");
}

#[test]
fn a_task_that_names_the_person_s_changed_file_costs_no_worker() {
    let repo = Repo::new([task("A").with("docs", ["notes/"])]);
    repo.write("notes/mine.md", "mine");
    repo.run("").exits(3).says("notes/mine.md");
    assert_eq!((repo.launches(), repo.statuses()), ("".into(), "todo".into()));
}

#[test]
fn a_file_with_both_sides_changes_halts_before_the_commit() {
    let repo = Repo::of("A").commit("both.txt", "old\n").worker("work; echo worker >>both.txt; ok");
    repo.write("both.txt", "person\n");
    repo.run("retries:2").exits(3).says("both.txt").says("ralphloop accept A");
    repo.run("").exits(3);
    assert_eq!(
        (repo.read("both.txt"), repo.landed(), repo.launches()),
        ("person\nworker\n".into(), "".into(), "A".into())
    );
    repo.sh("ralphloop accept A").ok();
    assert_eq!(repo.files_of("HEAD"), "A.txt both.txt docs/workboard.json");
}

#[test]
fn a_person_s_change_that_a_worker_throws_away_is_kept() {
    let repo = Repo::of("A").commit("mine.txt", "old").worker("git checkout -q mine.txt; work; ok");
    repo.write("mine.txt", "precious");
    repo.run("").exits(3).says("your version is kept");
    repo.sh("cat .git/ralphloop/main/*/kept/*mine.txt").says("precious");
}

#[test]
fn a_hook_that_refuses_or_a_missing_identity_leaves_the_task_undone() {
    let repo = Repo::of("A").hook("pre-commit", "echo 'lint: no'; exit 1");
    repo.run("").exits(1).says("hook refused: lint: no");
    assert_eq!(
        (repo.statuses(), repo.git("status --porcelain")),
        ("in_progress".into(), " M docs/workboard.json\n?? A.txt".into())
    );

    let repo = Repo::of("A");
    repo.git("config --global --unset user.email");
    repo.run("retries:2").exits(1).says("no identity").says("git config user.name");
    assert_eq!(repo.statuses(), "in_progress");
    repo.git("config user.email test@example.com");
    repo.run("").ok();
    assert_eq!((repo.launches(), repo.landed()), ("A".into(), "A".into()));
}

#[test]
fn a_hook_that_rewrites_gets_one_more_gate_and_one_more_try() {
    for hook in [
        "grep -q tidy A.txt || { echo tidy >A.txt; exit 1; }",
        "echo tidy >A.txt; git add A.txt",
        "echo tidy >>A.txt; git add A.txt",
    ] {
        let repo = Repo::of("A").hook("pre-commit", hook);
        repo.run("").ok();
        assert!(
            repo.git("show HEAD:A.txt").contains("tidy") && repo.log()[0]["gates"] == 2 && repo.landed() == "A",
            "{hook}"
        );
    }
    let repo = Repo::of("A").hook("pre-commit", "echo more >>A.txt; exit 1");
    repo.run("").exits(1).says("hook refused");
    assert_eq!(repo.log()[0]["gates"], 2);
    let repo = Repo::new([task("A").with("commands", ["grep -q work A.txt"])])
        .hook("pre-commit", "echo broken >A.txt; git add A.txt");
    repo.run("").exits(1).says("exited 1");
    assert_eq!((repo.landed(), repo.statuses()), ("".into(), "in_progress".into()));
}

#[test]
fn a_worker_that_disturbs_the_repository_halts_the_loop_and_nothing_is_forced() {
    for (script, said, state) in [
        ("git switch -qc side", "the branch changed from main to side", "## side"),
        ("git commit -q --amend -m Rewritten", "history was rewritten", "## main"),
        ("git merge -q --no-ff --no-commit other", "a merge is unfinished", "A  other.txt"),
        (
            "echo x >other.txt; git add other.txt; git commit -qm Mine; git merge --squash other",
            "unmerged conflicts",
            "AA other.txt",
        ),
    ] {
        let repo = Repo::of("A").worker(&format!("work; {script}; ok"));
        repo.sh(
            "git switch -qc other && echo other >other.txt && git add . && git commit -qm Other && git switch -q main",
        )
        .ok();
        repo.run("retries:2 --keep-going").exits(1).says(said);
        assert!(
            repo.git("status -sb").contains(state)
                && repo.has("A.txt")
                && repo.launches() == "A"
                && repo.landed().is_empty()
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
        assert!(repo.read(path).contains("weak") && repo.launches() == "A");
        repo.git(&format!("checkout -q {path}"));
        repo.run("").ok();
        assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json");
    }
}

#[test]
fn a_blocked_task_s_changes_keep_other_tasks_out_of_the_tree() {
    let repo = Repo::of("A B")
        .worker("work; case $id:$prompt in A:*Postgres*|B:*) ok ;; *) blocked 'Which database?' ;; esac");
    repo.run("retries:2").exits(3).says("Which database?").says("workboard edit unblock A");
    assert_eq!(repo.task("A")["blocked_by"], json!(["Which database?"]));
    repo.run("").exits(3).says("A.txt").says("ralphloop accept A").says("ralphloop skip A");
    repo.run("--task B").exits(3);
    repo.sh("ralphloop say --task A 'Use Postgres' && workboard edit unblock A").ok();
    repo.run("").ok();
    assert_eq!(repo.launches(), "A A B");
    assert!(!repo.noted("prompt").contains("Postgres"));
}

#[test]
fn changes_made_since_a_halt_count_as_the_task_s_and_a_new_file_only_if_it_is_named() {
    let repo = Repo::of("A").commit("old.txt", "1").worker("echo x >draft.txt; ok");
    repo.run("").exits(1);
    repo.sh("echo 2 >old.txt; echo mine >A.txt; echo mine >scratch.txt").ok();
    repo.run("").ok().says("counted as the task's: A.txt, old.txt");
    assert_eq!(
        (repo.files_of("HEAD"), repo.git("status --porcelain")),
        ("A.txt docs/workboard.json draft.txt old.txt".into(), "?? scratch.txt".into())
    );
}

#[test]
fn what_only_the_checks_made_is_never_committed_but_a_lockfile_is() {
    let check = "mkdir -p coverage; echo $RANDOM >coverage/out; echo $RANDOM >stamp; echo $RALPH_TASK_ID >Cargo.lock";
    let repo =
        Repo::new(tasks("A B").into_iter().map(|task| task.with("commands", [check]).with("docs", ["coverage"])))
            .commit("stamp", "0");
    let repo = repo.worker("work; [ $id = A ] || echo again >coverage/out; ok");
    repo.run("").ok().says("not committed: coverage/out, stamp");
    assert_eq!(
        [repo.files_of("HEAD~"), repo.files_of("HEAD")],
        ["A.txt Cargo.lock docs/workboard.json", "B.txt Cargo.lock docs/workboard.json"]
    );
}

#[test]
fn a_board_inside_a_larger_repository_with_no_commit_works() {
    let top = Repo::empty();
    let web = top.at("apps/my web");
    web.write(BOARD, json!({"tasks": tasks("A B")}).to_string());
    top.write("elsewhere.txt", "mine");
    web.at("src").run("").ok();
    assert_eq!(
        (top.landed(), top.files_of("HEAD~")),
        ("A B".into(), "apps/my web/A.txt apps/my web/docs/workboard.json".into())
    );
}

#[test]
fn a_worker_may_split_its_task_and_only_the_board_is_committed() {
    let pieces = r#"[{"title": "One", "commands": ["test -f start.txt"], "files": []}, {"title": "Two", "commands": ["test -f A_2.txt"]}]"#;
    let repo = Repo::new([task("A"), task("B").with("depends_on", ["A"])]).worker(&format!(
        "case $id in A) touch start.txt; echo '{pieces}' | workboard edit split A --from - ;; A_2) work; touch A.txt ;; B) work ;; esac; ok"
    ));
    repo.run("").ok();
    assert_eq!((repo.verdicts(), repo.landed()), ("split accepted accepted accepted".into(), "A_1 A_2 B".into()));
    assert_eq!(
        [repo.files_of("HEAD~3"), repo.files_of("HEAD~2")],
        ["docs/workboard.json", "docs/workboard.json start.txt"]
    );
    assert_eq!(repo.task("A_2")["commands"], json!(["test -f A.txt", "test -f A_2.txt"]));
}

#[test]
fn a_split_does_not_stand_without_success() {
    let repo = Repo::of("A")
        .worker(r#"echo '[{"title": "1"}, {"title": "2"}]' | workboard edit split A --from -; summary FAILURE"#);
    repo.run("").exits(1);
    assert_eq!(
        (repo.verdicts(), repo.statuses(), repo.state_file("kept").exists()),
        ("failed".into(), "in_progress".into(), true)
    );
}

#[test]
fn what_only_looks_like_a_split_is_none() {
    let (first, last) = (task("A_1"), task("A_2").with("commands", ["test -f A.txt"]));
    for (board, verdict, said) in [
        (vec![task("B")], "rejected", "may not delete A"),
        (vec![first.clone(), task("A_2"), task("B")], "rejected", "may not delete A"),
        (vec![first.clone(), last.clone()], "rejected", "may not delete B"),
        (vec![task("A").with("title", "Kept"), first, last, task("B")], "accepted", "A accepted"),
    ] {
        let repo = Repo::of("A B").worker("work; cp \"$OUT/board\" docs/workboard.json; ok");
        std::fs::write(repo.out.join("board"), format!("{:#}", json!({"tasks": board}))).unwrap();
        repo.run("iterations:1").says(said);
        assert_eq!((repo.verdicts(), &repo.task("A")["commands"]), (verdict.into(), &task("A")["commands"]));
        assert_eq!(repo.task("B"), task("B"));
    }
}

#[test]
fn a_file_of_the_task_s_that_a_check_reformats_is_committed_so() {
    let repo = Repo::new([task("A").with("commands", ["echo tidy >A.txt"])]);
    repo.run("").ok().never_says("made by the checks");
    assert_eq!((repo.git("show HEAD:A.txt"), repo.git("status --porcelain")), ("tidy".into(), "".into()));
}

#[test]
fn accept_gates_a_person_s_own_work_and_skip_sets_work_aside() {
    let repo = Repo::of("A B").worker("echo half >half.txt; ok");
    repo.sh("ralphloop accept A").exits(1).says("`test -f A.txt` exited 1");
    repo.write("A.txt", "by hand");
    repo.sh("ralphloop accept a").ok();
    repo.sh("ralphloop accept A").exits(1).says("done already");
    repo.run("").exits(1);
    repo.sh("ralphloop skip B").ok();
    assert_eq!((repo.landed(), repo.statuses(), repo.has("half.txt")), ("A".into(), "done blocked".into(), false));
    assert_eq!(repo.git("show ralph/B:half.txt"), "half");
}

#[test]
fn a_long_commit_message_is_shortened_and_cannot_pose_as_a_trailer() {
    let repo = Repo::of("A B").worker("work; if [ $id = A ]; then ok \"COMMIT_MSG: #$(yes é | head -90 | tr -d '\\n')\"; else ok 'COMMIT_MSG: Task: Z'; fi");
    repo.run("").ok();
    let subject = repo.git("log -1 --format=%s HEAD~");
    assert!(subject.starts_with("#éé") && subject.len() <= 72 && repo.landed() == "A B", "{subject}");
}

//! `jobs:N`: worktrees, and the landing queue.

use crate::harness::*;

/// Both of A and B are under way before either goes on, and B finishes only once A has landed.
const RACE: &str = "signal began-$id; await began-A; await began-B; [ $id = A ] || until git -C \
                    \"$OUT/../my project\" log | grep -q 'Task: A'; do sleep 0.02; done";

#[test]
fn jobs_run_side_by_side_and_land_as_one_green_line() {
    let repo = Repo::new([
        task("A"),
        task("B"),
        task("C").with("depends_on", ["A", "B"]).with(
            "commands",
            ["test -f A.txt -a -f B.txt -a -f .env -a -f deps"],
        ),
    ])
    .commit("mine.txt", "old")
    // C's check is there to see what `setup` and `copy` made.
    .without_fresh_clone_check()
    .config("setup = 'touch deps; echo $PWD >>\"$OUT/setups\"'\ncopy = ['.env']")
    .worker(&format!(
        "{RACE}; workboard edit add --title \"Found by $id\" --id N-1 --status blocked; work; git \
         add $id.txt; git commit -qm Own; ok"
    ));
    repo.sh("echo key >.env; echo new >mine.txt; git add mine.txt")
        .ok();
    repo.run("jobs:2").exits(3);
    assert_eq!(
        (
            repo.landed(),
            repo.git("rev-list --count HEAD"),
            repo.files_of("HEAD~")
        ),
        (
            "A B C".into(),
            "6".into(),
            "B.txt docs/workboard.json".into()
        )
    );
    assert_eq!(
        (repo.git("status --porcelain"), repo.statuses()),
        (
            "M  mine.txt\n?? .env".into(),
            "done done done blocked blocked".into()
        )
    );
    assert!(
        !repo
            .git("show HEAD~2:docs/workboard.json")
            .contains("in_progress")
    );
    assert!(
        repo.noted("setups").lines().count() == 2 && !repo.noted("setups").contains("my project/")
    );
    assert_eq!(column(&repo.log(), "gates"), "1 2 1");
}

#[test]
fn overlapping_tasks_wait_and_the_longest_chain_goes_first() {
    let sharing = |id| task(id).with("files", if id == "A" { ["src/"] } else { ["src/a.rs"] });
    let repo = Repo::new([
        sharing("A"),
        sharing("B"),
        sharing("C").with("depends_on", ["B"]),
    ])
    .worker("mkdir \"$OUT/busy\" || exit 1; work; rm -r \"$OUT/busy\"; ok");
    repo.run("jobs:3").ok();
    assert_eq!(
        (
            repo.launches(),
            repo.git("worktree list").lines().count(),
            repo.git("branch")
        ),
        ("B A C".into(), 1, "* main".into())
    );
}

#[test]
fn a_task_never_starts_from_a_commit_that_lacks_its_dependency() {
    // The second job's look at the head is held back until A has landed.
    let slow_git = r#"case $PWD:$* in *'my project:'*'HEAD^{commit}') if ! once first && once second; then
            head=$(real_git "$@"); signal looked; until grep -q done docs/workboard.json; do sleep 0.02; done; echo $head; exit
        fi ;; esac"#;
    let repo = Repo::new([task("A"), task("B").with("depends_on", ["A"]), task("C")])
        .worker(
            "await looked; work; if [ $id != B ] || [ -f A.txt ]; then ok; else blocked 'A is \
             missing'; fi",
        )
        .before_git(slow_git);
    repo.run("jobs:2").ok();
    assert_eq!(repo.statuses(), "done done done");
}

#[test]
fn the_chat_shows_each_worktree_s_changes_and_then_what_was_left_on_a_branch() {
    let repo = Repo::of("A B").worker("work; signal began-$id; await go-$id; [ $id = A ] && ok");
    let running = repo.start("jobs:2");
    repo.await_signal("began-A");
    repo.await_signal("began-B");
    repo.feed("ralphloop chat", "/diff\n")
        .ok()
        .says("+work on A")
        .says("+work on B")
        .never_says("workboard.json");
    repo.signal("go-B");
    until("B fails", || repo.verdicts() == "failed");
    repo.signal("go-A");
    running.finish().exits(1);
    repo.feed("ralphloop chat", "/diff\n")
        .ok()
        .says("+work on B")
        .never_says("work on A");
}

#[test]
fn a_conflict_goes_back_to_a_fresh_worker_or_stays_on_its_branch() {
    let script = format!(
        "{RACE}; work; if first; then echo $id >same.txt; else grep -c '^<<<<<<<' same.txt \
         >\"$OUT/markers\"; echo both >same.txt; fi; ok"
    );
    let repo = Repo::of("A B").worker(&script);
    repo.run("jobs:2 retries:1")
        .ok()
        .says("conflicts with work that landed first, in same.txt");
    assert_eq!(
        (repo.read("same.txt"), repo.noted("markers")),
        ("both\n".into(), "1\n".into())
    );
    assert!(
        repo.noted("prompt")
            .contains("conflict markers in same.txt")
    );

    let repo = Repo::of("A B").worker(&script);
    repo.run("jobs:2").exits(1).says("ralph/B");
    assert_eq!(
        (repo.statuses(), repo.read("same.txt")),
        ("done in_progress".into(), "A\n".into())
    );
    repo.sh("git show ralph/B:same.txt")
        .says("\nA\n=======\nB\n");
    repo.sh("ralphloop accept B")
        .exits(1)
        .says("conflict markers remain in same.txt");
    repo.run("").ok();
    assert_eq!(
        (repo.landed(), repo.read("same.txt")),
        ("A B".into(), "both\n".into())
    );
}

#[test]
fn conflict_markers_never_land() {
    let repo = Repo::of("A B").worker(&format!("{RACE}; work; first && echo $id >same.txt; ok"));
    repo.run("jobs:2 retries:1")
        .exits(1)
        .says("conflict markers remain in same.txt");
    assert_eq!(repo.landed() + &repo.read("same.txt"), "AA\n");
    repo.sh("git show ralph/B:same.txt")
        .says("\nA\n=======\nB\n");
}

#[test]
fn work_that_passes_alone_and_fails_combined_does_not_land() {
    let repo = Repo::new([task("A"), task("B").with("commands", ["test ! -f A.txt"])])
        .worker(&format!("{RACE}; work; ok"));
    repo.run("jobs:2 --keep-going")
        .exits(3)
        .says("once combined");
    assert_eq!(
        (
            repo.statuses(),
            repo.git("show ralph/B:B.txt"),
            repo.has("B.txt")
        ),
        ("done blocked".into(), "work on B".into(), false)
    );
}

#[test]
fn landing_never_overwrites_the_person_s_changes() {
    let repo = Repo::of("A")
        .commit("mine.txt", "old")
        .worker("work; echo worker >mine.txt; ok");
    repo.write("mine.txt", "person");
    repo.run("jobs:2").exits(3).says("mine.txt");
    assert_eq!(
        (
            repo.read("mine.txt"),
            repo.git("show ralph/A:mine.txt"),
            repo.git("diff --cached"),
            repo.landed()
        ),
        ("person".into(), "worker".into(), "".into(), "".into())
    );
}

#[test]
fn what_is_found_in_a_worktree_is_never_cleaned_away() {
    let repo = Repo::of("A B").worker(r#"pwd >"$OUT/place"; work; ok"#);
    repo.run("tasks:1").ok();
    repo.sh(r#"echo found >"$(cat "$OUT/place")/stray.txt""#)
        .ok();
    repo.run("").ok().says("on the branch ralph/rescued-1");

    assert_eq!(repo.git("show ralph/rescued-1:stray.txt"), "found");
    assert_eq!(repo.files_of("HEAD"), "B.txt docs/workboard.json");
}

#[test]
fn a_killed_or_stopped_run_resumes_every_job() {
    for signal in [Signal::KILL, Signal::INT] {
        let repo = Repo::of("A B").worker(
            "if once $id; then echo half >half-$id; echo $$ >\"$OUT/new-$id\"; mv \
             \"$OUT/new-$id\" \"$OUT/pid-$id\"; await never; fi; work; ok",
        );
        let running = repo.start("jobs:2");
        let pids = ["pid-A", "pid-B"].map(|name| repo.await_signal(name));
        assert_eq!(repo.status()["working"].as_array().unwrap().len(), 2);
        running.send(signal);
        repo.run("jobs:2").ok();
        assert!(pids.iter().all(|pid| !is_alive(pid)) && repo.has("half-A") && repo.has("half-B"));
        assert_eq!(
            (repo.landed().len(), repo.git("status --porcelain")),
            (3, "".into())
        );
    }
}

#[test]
fn a_kill_in_a_worktree_s_gate_keeps_the_work_and_the_tasks_that_it_added() {
    let repo = Repo::new([task("A").with("commands", ["check"])])
        .program("check", "if once check; then hang; fi")
        .worker(
            "if once A; then work; workboard edit add --id N-1 --title Found --status blocked; \
             fi; ok",
        );
    let running = repo.start("jobs:2");
    repo.await_signal("pid");
    running.send(Signal::KILL);
    repo.run("jobs:2").exits(3);
    assert_eq!(
        (repo.statuses(), repo.files_of("HEAD")),
        ("done blocked".into(), "A.txt docs/workboard.json".into())
    );
}

#[test]
fn nothing_lands_on_a_branch_that_the_person_has_switched_to() {
    let repo = Repo::of("A").worker("git -C \"$OUT/../my project\" switch -qc mine; work; ok");
    repo.run("jobs:2").exits(3).says("go back to main");
    assert_eq!(
        (repo.landed(), repo.git("show ralph/A:A.txt")),
        ("".into(), "work on A".into())
    );
}

#[test]
fn a_limit_pauses_every_job() {
    let repo = Repo::of("A B C").worker(
        "if [ $id = A ] && once limit; then await began; limited 'try again in 1h'; fi
         signal began; until ralphloop log --board \"$OUT/../my project/docs/workboard.json\" | \
         grep -q limited; do sleep 0.02; done; work; ok | result",
    );
    let running = repo.start("jobs:2 --agent-format claude");
    until("B lands", || repo.landed() == "B");
    repo.await_state("waiting");
    assert!(!repo.launches().contains('C'));
    repo.advance(3601);
    running.finish().ok();
    assert_eq!(repo.statuses(), "done done done");
}

#[test]
fn a_split_and_a_person_s_block_work_as_with_one_job() {
    let repo = Repo::of("A B").worker(
        r#"case $id in
             A) touch A.txt; echo '[{"title": "1"}, {"title": "2"}]' | workboard edit split A --from - ;;
             B) work; as_person workboard --board "$OUT/../my project/docs/workboard.json" edit block B wait; await go ;;
             A_2) work; signal go ;;
           esac; ok"#,
    );
    repo.run("jobs:2").exits(3).says("a person blocked B");
    assert_eq!(
        (
            repo.landed(),
            repo.statuses(),
            repo.git("show ralph/B:B.txt")
        ),
        (
            "A_1 A_2".into(),
            "done done blocked".into(),
            "work on B".into()
        )
    );
}

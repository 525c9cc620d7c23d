//! The night goes on through passing trouble, and lasting trouble costs no worker.

use crate::harness::*;

#[test]
fn a_lock_that_is_held_for_a_moment_is_waited_for() {
    // An editor takes the lock just before each call that needs it, and lets go at the second try.
    let editor = r#"case "$GIT_INDEX_FILE $*" in
        ' '*' --cacheinfo '* | ' '*' --index-info' | ' '*' merge '*)
        lock="$(real_git rev-parse --git-dir)/index.lock"
        if [ -e "$lock" ]; then rm "$lock"; else touch "$lock"; signal held; fi ;; esac"#;
    for mode in ["", "jobs:2"] {
        let repo = Repo::new([task("A"), task("B").with("depends_on", ["A"])]).before_git(editor);
        repo.run(mode).ok();

        repo.await_signal("held");
        assert_eq!(repo.landed(), "A B");
        assert_eq!(repo.git("status --porcelain"), "");
    }
}

#[test]
fn a_lock_that_is_there_when_the_commit_is_due_is_waited_for() {
    for mode in ["", "--in-place"] {
        let repo = Repo::of("A").worker(r#"work; touch "$OUT/../my project/.git/index.lock"; ok"#);
        let running = repo.start(mode);
        until("the worker is done", || {
            matches!(
                repo.status()["working"][0]["step"].as_str(),
                Some("gate" | "commit")
            )
        });
        repo.sh("rm .git/index.lock").ok();

        running.finish().ok();
        assert_eq!(repo.verdicts(), "accepted");
    }
}

#[test]
fn what_would_stop_a_landing_costs_no_worker() {
    let old_git = "case $* in *version) echo 'git version 2.33.1'; exit ;; esac";
    let stale = "perl -e 'open F, q(>.git/index.lock); utime 0, 0, q(.git/index.lock)'";
    for (repo, fault, mode, exit, said) in [
        (Repo::of("A"), stale, "", 3, "rm .git/index.lock"),
        (
            Repo::of("A"),
            "git branch ralph",
            "--keep-going",
            3,
            "git branch -m ralph",
        ),
        (
            Repo::of("A").before_git(old_git),
            "",
            "",
            1,
            "needs git 2.34",
        ),
        (
            Repo::of("A").with_remote(),
            "rm -r ../remote.git",
            "--push",
            1,
            "cannot reach the remote",
        ),
    ] {
        repo.sh(fault).ok();
        repo.run(mode).exits(exit).says(said);
        assert_eq!(repo.launches() + &repo.statuses(), "todo");
    }
}

#[test]
fn doctor_finds_a_stale_lock() {
    let repo = Repo::of("A");
    repo.sh("perl -e 'open F, q(>.git/index.lock); utime 0, 0, q(.git/index.lock)'")
        .ok();
    repo.sh("ralphloop doctor --agent-cmd worker")
        .exits(1)
        .says("index.lock");
}

#[test]
fn a_branch_switch_between_cycles_stops_the_loop() {
    for mode in ["", "jobs:2"] {
        let repo = Repo::of("A");
        repo.git("branch release");
        let running = repo.start(&format!("--watch {mode}"));
        until("A lands", || repo.landed() == "A");
        repo.await_state("waiting");
        repo.git("switch -q release");

        running.finish().exits(3).says("go back to main");
        assert_eq!(repo.landed() + &repo.launches(), "A");
    }
}

#[test]
fn the_person_s_options_for_merges_do_not_change_a_landing() {
    let repo = Repo::of("A");
    repo.git("config branch.main.mergeOptions '--squash --strategy=ours'");
    repo.run("jobs:2").ok();

    assert_eq!(repo.landed() + &repo.git("status --porcelain"), "A");
}

#[test]
fn picking_never_waits_for_another_job_s_gate() {
    // B's second gate, which holds up all landing, ends only once C has been picked.
    let repo = Repo::new([task("A"), task("B").with("commands", ["check"])])
        .program(
            "check",
            "if [ -f A.txt ]; then signal in-gate; await began-C; fi",
        )
        .worker("signal began-$id; await began-B; [ $id != B ] || await landed; work; ok");
    let running = repo.start("jobs:2");
    until("A lands", || repo.landed() == "A");
    repo.signal("landed");
    repo.await_signal("in-gate");
    repo.feed("workboard edit add --from -", task("C").to_string())
        .ok();

    running.finish().ok();
    assert_eq!(repo.landed(), "A B C");
}

#[test]
fn a_long_journal_is_read_from_its_saved_fold_unless_that_is_of_another() {
    let repo = Repo::of("A B");
    repo.run("tasks:1").ok();
    let journal = repo.state_file("journal.jsonl");
    let one_run = std::fs::read_to_string(&journal).unwrap();
    std::fs::write(&journal, one_run.repeat(60)).unwrap();
    assert_eq!(repo.status()["accepted"], 1);
    assert!(repo.state_file("history-5.json").exists());

    repo.run("").ok();
    assert_eq!(repo.status()["task"], "B");
    std::fs::write(&journal, one_run.replace("\"A\"", "\"Z\"").repeat(70)).unwrap();
    assert_eq!(repo.status()["task"], "Z");
}

#[test]
fn a_fetch_that_another_git_overtakes_is_made_again() {
    let overtaken = r#"case " $* " in *' fetch '*) if once fetch; then
        echo "error: cannot lock ref 'refs/remotes/origin/main': is at 2 but expected 1" >&2
        exit 1
    fi ;; esac"#;
    let repo = Repo::of("A").with_remote().before_git(overtaken);
    repo.run("--shared").ok();

    assert_eq!(repo.at("../remote.git").landed(), "A");
}

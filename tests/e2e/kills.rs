//! The monitor is killed at each of its calls of git in turn, and the next run must finish the work.

use crate::harness::*;

/// A lands. B is blocked and parked with half of its work, then freed, and lands with both halves. The monitor is
/// killed at its `nth` call of git, which then `goes_on` without it or never runs. False means that it made fewer calls.
fn survives_a_kill_at(nth: usize, goes_on: bool, flags: &str) -> bool {
    let repo = Repo::of("A B")
        .commit("old.txt", "old")
        .commit("mine.txt", "old")
        .with_remote();
    repo.sh("echo staged >mine.txt; git add mine.txt").ok();
    let repo = repo
        .worker("if [ $id = B ] && [ ! -e \"$OUT/freed\" ]; then echo half >half.txt; rm -f old.txt; blocked Why; else work; ok; fi")
        .before_git(&format!(
            "if [ -n \"$COUNTED\" ] && echo >>\"$OUT/calls\" && [ $(wc -l <\"$OUT/calls\") -ge {nth} ] && once kill; then
               echo \"$*\" >\"$OUT/killed\"; kill -9 $PPID; {goes_on} || exit 1
             fi"
        ));
    let run = |exit: i32| {
        let line =
            format!("COUNTED=1 exec ralphloop start-task --agent-cmd worker --keep-going {flags}");
        let ran = repo.sh(&line);
        let ran = if ran.code.is_none() {
            repo.sh(&line)
        } else {
            ran
        };
        ran.exits(exit);
    };
    run(3);
    repo.signal("freed");
    repo.sh("workboard edit unblock B").ok();
    if flags == "--shared" {
        repo.sh("git commit -qm Unblock docs && git push -q").ok();
    }
    run(0);
    assert_eq!(
        (
            repo.landed(),
            repo.git("ls-tree --name-only HEAD"),
            repo.git("status --porcelain")
        ),
        (
            "A B".into(),
            "A.txt\nB.txt\ndocs\nhalf.txt\nmine.txt".into(),
            "M  mine.txt".into()
        )
    );
    !repo.noted("killed").is_empty()
}

fn every_call(flags: &str) {
    for goes_on in [true, false] {
        let calls = (1..)
            .take_while(|nth| survives_a_kill_at(*nth, goes_on, flags))
            .count();
        assert!(calls > 20);
        println!("killed at each of {calls} calls: start-task {flags}");
    }
}

#[test]
#[ignore = "takes minutes: cargo test --test e2e kills -- --ignored --nocapture"]
fn with_one_job() {
    every_call("");
}

#[test]
#[ignore = "takes minutes: cargo test --test e2e kills -- --ignored --nocapture"]
fn with_two_jobs() {
    every_call("jobs:2");
}

#[test]
#[ignore = "takes minutes: cargo test --test e2e kills -- --ignored --nocapture"]
fn on_a_shared_remote() {
    every_call("--shared");
}

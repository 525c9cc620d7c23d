//! What format version 1 left halted, parked or killed is taken up and finished.
//!
//! The archives were made by that release. They open in another folder than they were made in, so
//! their worktrees are also those of a repository that has moved. `kills.rs` can do without that,
//! given the release's own program.

use crate::harness::*;
use crate::kills::at_every_call;

/// In each, A has landed, B has `half.txt`, and the person has four uncommitted files.
fn unpacked(state: &str) -> Repo {
    let repo = Repo::empty();
    let archive = format!("{PROJECT}/tests/fixtures/v1/states/{state}.tar.gz");
    repo.sh(&format!(
        "rm -r .git; tar -xzf '{archive}' --no-same-owner -C ..
         for link in .git/worktrees/*/gitdir; do
           [ ! -f $link ] || {{ sed \"s|/tmp/released/home|$HOME|\" $link >new; mv new $link; }}
         done"
    ))
    .ok();
    if state.starts_with("parked") {
        repo.sh("workboard edit unblock B").ok();
    }
    repo
}

fn assert_finished(repo: &Repo, story: &str) {
    assert_eq!(repo.landed(), "A B", "{story}");
    assert_eq!(
        repo.files_of("HEAD"),
        "B.txt docs/workboard.json half.txt",
        "{story}"
    );
    for file in ["mine.txt", "hidden.txt", "notes.txt", ".env"] {
        assert_eq!(repo.read(file), "mine\n", "{story}");
    }
    assert_eq!(repo.git("worktree list").lines().count(), 1, "{story}");
    repo.report().says("Needs you\n  nothing");
}

fn is_finished_with_one_job_or_two(state: &str) {
    for jobs in [1, 2] {
        for flags in ["", "jobs:2"] {
            let repo = unpacked(&format!("{state}-{jobs}"));
            repo.run(flags).ok();

            assert_finished(&repo, &format!("{state}-{jobs} {flags}"));
            assert!(repo.noted("prompt").contains("Mind the tabs"));
        }
    }
}

#[test]
fn halted_work_is_finished() {
    is_finished_with_one_job_or_two("halted");
}

#[test]
fn parked_work_is_finished() {
    is_finished_with_one_job_or_two("parked");
}

#[test]
fn a_killed_worker_s_work_is_finished() {
    is_finished_with_one_job_or_two("killed");
}

#[test]
fn work_that_was_killed_in_a_trial_or_in_its_commit_lands_with_no_worker() {
    for state in ["killed-in-trial", "killed-in-commit"] {
        let repo = unpacked(state);
        repo.run("").ok();

        assert_finished(&repo, state);
        assert_eq!(repo.launches(), "", "{state}");
    }
}

#[test]
fn a_killed_run_goes_on_on_its_branch() {
    let repo = unpacked("killed-on-branch");
    repo.run("--branch night").ok();
    assert_eq!(repo.landed(), "");

    repo.git("merge -q --ff-only night");
    assert_finished(&repo, "");
}

#[test]
fn a_file_that_both_the_person_and_the_worker_edited_is_left_and_named_once() {
    let repo = unpacked("edited-by-both");
    repo.run("")
        .exits(3)
        .says("may be yours as well as a worker's, in mine.txt");
    assert_eq!(repo.launches(), "");

    repo.run("").ok().never_says("may be yours");
    assert_eq!(repo.files_of("HEAD"), "B.txt docs/workboard.json half.txt");
    assert_eq!(repo.read("mine.txt"), "mine\nworker\n");
}

fn survives_each_kill(state: &str) {
    at_every_call(&format!("the upgrade of {state}"), |nth, goes_on| {
        let repo = unpacked(state).killing_at(nth, goes_on);
        let journal = repo.state_file("journal.jsonl");
        repo.sh("COUNTED=1 exec ralphloop start-task --agent-cmd worker");
        let is_migrated = std::fs::read_to_string(journal)
            .unwrap()
            .contains("\"migrated\"");
        repo.run("").ok();

        let killed = repo.noted("killed");
        assert_finished(&repo, &format!("{state}, killed at {killed}"));
        // From there on it is an ordinary run, which `kills.rs` covers.
        Some(killed).filter(|_| !is_migrated)
    });
}

macro_rules! kills {
    ($($name:ident: $state:literal,)*) => {$(
        #[test]
        #[ignore = "takes minutes: cargo test --test e2e upgrade -- --ignored --nocapture"]
        fn $name() {
            survives_each_kill($state);
        }
    )*};
}

kills! {
    kills_beside_halted_work: "halted-1",
    kills_beside_a_halted_worktree: "halted-2",
    kills_beside_a_killed_worker: "killed-1",
    kills_beside_a_killed_worktree: "killed-2",
    kills_beside_a_trial: "killed-in-trial",
    kills_beside_a_commit: "killed-in-commit",
}

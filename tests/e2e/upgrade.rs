//! What format version 1 left halted, parked or killed is taken up and finished.
//!
//! The archives were made by that release. They open in another folder than they were made in, so
//! their worktrees are also those of a repository that has moved. `kills.rs` can do without that,
//! given the release's own program.

use crate::harness::*;

fn finishes(state: &str, flags: &str) {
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
    repo.run(flags).ok();

    assert_eq!(repo.landed(), "A B", "{state} {flags}");
    assert_eq!(
        repo.files_of("HEAD"),
        "B.txt docs/workboard.json half.txt",
        "{state} {flags}"
    );
    assert!(repo.noted("prompt").contains("Mind the tabs"));
    for file in ["mine.txt", "hidden.txt", "notes.txt", ".env"] {
        assert_eq!(repo.read(file), "mine\n");
    }
    repo.report().says("Needs you\n  nothing");
}

#[test]
fn each_state_is_finished_with_one_job_or_two() {
    for state in ["halted", "parked", "killed"] {
        for (jobs, flags) in [(1, ""), (1, "jobs:2"), (2, ""), (2, "jobs:2")] {
            finishes(&format!("{state}-{jobs}"), flags);
        }
    }
}

//! `accept`: which of the person's changes join a task's work.

use crate::harness::*;

/// The worker left `A.txt`, the check also wants `fix` to be right, and the person has two changes
/// that are nothing to do with it.
fn halted() -> Repo {
    let task = task("A").with("files", ["A.txt", "fix"]);
    let repo = Repo::new([task.with("commands", ["test -f A.txt && grep -q right fix"])])
        .commit("readme", "");
    repo.run("").exits(1);
    repo.sh("echo mine >readme; echo mine >notes").ok();
    repo
}

#[test]
fn a_mend_is_taken_from_either_place_wherever_accept_is_typed() {
    let places: [fn(&Repo) -> Repo; 2] = [Repo::clone, Repo::worktree];
    for mended_in in places {
        for typed_in in places {
            let repo = halted();
            mended_in(&repo).write("fix", "right");
            typed_in(&repo)
                .sh("ralphloop accept A")
                .ok()
                .says("stay as they are: notes, readme");

            assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json fix");
            assert_eq!(repo.changes(), " M readme\n?? notes");
            assert_eq!(repo.statuses() + &repo.launches(), "doneA");
        }
    }
}

#[test]
fn a_file_that_was_changed_in_both_places_is_refused() {
    let repo = halted();
    repo.write("fix", "right here");
    repo.worktree().write("fix", "right there");
    repo.sh("ralphloop accept A")
        .exits(3)
        .says("fix changed both");

    assert_eq!(repo.landed(), "");
    assert_eq!(repo.read("fix"), "right here");
    assert_eq!(repo.worktree().read("fix"), "right there");
}

#[test]
fn one_that_fails_changes_nothing() {
    let repo = halted();
    repo.write("fix", "wrong");
    let state = || {
        [
            repo.git("for-each-ref"),
            repo.changes(),
            repo.read("fix"),
            repo.statuses(),
            repo.worktree().changes(),
        ]
    };
    let before = state();
    repo.sh("ralphloop accept A").exits(1);
    assert_eq!(state(), before);

    repo.write("fix", "right");
    repo.sh("ralphloop accept A").ok();
}

#[test]
fn a_task_that_was_done_by_hand_takes_all_the_person_s_changes() {
    let repo = Repo::of("A")
        .commit("readme", "")
        .commit(".gitignore", ".env\n");
    repo.sh("echo more >readme; echo new >extra; echo A=1 >.env")
        .ok();
    repo.sh("ralphloop accept A").exits(1);
    assert_eq!(repo.changes(), " M readme\n?? extra");
    assert_eq!(repo.statuses(), "todo");

    repo.sh("touch A.txt; ralphloop accept A").ok();
    assert_eq!(
        repo.files_of("HEAD"),
        "A.txt docs/workboard.json extra readme"
    );
    assert_eq!(repo.changes(), "");
}

//! A task's parked work, notes and attempts are its own, and no later task's with the same id.

use crate::harness::*;

const FAILS_ONCE: &str =
    "if once first; then echo old >abandoned.txt; summary FAILURE; else work; ok; fi";

fn unrelated() -> Value {
    task("A")
        .with("title", "Unrelated work")
        .with("commands", ["test -s A.txt"])
}

#[test]
fn a_later_task_with_the_same_id_starts_clean() {
    let by_edit = format!(
        "workboard edit set A status todo; workboard edit delete A && echo '{}' | workboard edit \
         add --from -",
        task("A")
    );
    let by_hand = format!("echo '{}' >{BOARD}", json!({"tasks": [unrelated()]}));
    for replace in [by_edit, by_hand] {
        for mode in ["", "--keep-going", "jobs:2"] {
            let repo = Repo::of("A").worker(FAILS_ONCE);
            repo.sh("ralphloop say --task A 'Keep the old table'").ok();
            repo.run(mode);
            repo.sh(&replace).ok();
            repo.run(mode).ok();

            assert_eq!(
                repo.files_of("HEAD"),
                "A.txt docs/workboard.json",
                "{replace} {mode}"
            );
            assert!(
                !repo.noted("prompt").contains("old table")
                    && !repo.noted("prompt").contains("Attempt")
            );
            assert_eq!(repo.log()[0]["attempt"], 1);
            assert_eq!(repo.git("show ralph/A:abandoned.txt"), "old");
        }
    }
}

#[test]
fn a_task_that_is_reworded_keeps_its_past() {
    let repo = Repo::of("A").worker(FAILS_ONCE);
    repo.sh("ralphloop say --task A 'Keep the old table'").ok();
    repo.run("--keep-going").exits(3);
    repo.feed(
        "workboard edit batch -",
        "set A title Better\nappend A commands true\nunblock A",
    )
    .ok();
    repo.run("").ok();

    assert_eq!(
        repo.files_of("HEAD"),
        "A.txt abandoned.txt docs/workboard.json"
    );
    assert!(repo.noted("prompt").contains("old table"));
}

#[test]
fn two_boards_park_one_id_on_two_branches() {
    let board = format!("{:#}", json!({"tasks": tasks("A")}));
    let repo = Repo::empty()
        .commit("a/docs/workboard.json", &board)
        .commit("b/docs/workboard.json", &board)
        .worker("if [ -e half ]; then work; ok; else echo half >half; blocked Why; fi");
    for app in ["a", "b"] {
        repo.at(app).run("--keep-going").exits(3);
    }
    assert_eq!(
        repo.git("show ralph/A:a/half ralph/A+2:b/half"),
        "half\nhalf"
    );

    // Without the journal, the branches themselves say whose they are.
    repo.sh("rm -r .git/ralphloop; cd b; workboard edit unblock A")
        .ok();
    repo.at("b").run("").ok().says("ralph/A+2");
    assert_eq!(
        repo.files_of("HEAD"),
        "b/A.txt b/docs/workboard.json b/half"
    );
}

#[test]
fn notes_that_may_not_fit_a_prompt_are_warned_of() {
    let repo = Repo::of("A");
    let say = format!("ralphloop say '{}'", "word ".repeat(120));
    repo.sh(&say).ok().never_says("warning");
    repo.sh(&say).ok().says("warning");
}

//! Work that has not landed: where it is, and that none of it is lost on the way back.

use crate::harness::*;

const MODES: [&str; 2] = ["", "--in-place"];
const DRAFTS: &str = "if first; then echo draft >draft.txt; else work; fi; ok";

#[test]
fn halted_work_is_on_its_branch_and_in_its_worktree_and_not_in_the_checkout() {
    let repo = Repo::of("A").worker(DRAFTS);
    let ran = repo.run("").exits(1);

    let worktree = repo.worktree();
    ran.says(&format!("the worktree of A is {}", worktree.root.display()));
    assert_eq!(worktree.read("draft.txt"), "draft\n");
    assert_eq!(repo.git("show ralph/A:draft.txt"), "draft");
    assert_eq!(repo.changes(), "");

    repo.run("").ok();
    assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json draft.txt");
    assert_eq!(repo.status()["worktree"], Value::Null);
}

#[test]
fn it_comes_back_without_a_commit_that_the_person_has_dropped() {
    for mode in ["", "--keep-going"] {
        let repo = Repo::of("A").commit("mistake.txt", "").worker(DRAFTS);
        repo.run(mode).says("ralph/A");
        repo.sh("git reset -q HEAD~; rm mistake.txt; workboard edit unblock A");
        let repo = repo.commit("better.txt", "");
        repo.run("").ok();

        assert_eq!(
            repo.tree("HEAD"),
            "A.txt better.txt docs/workboard.json draft.txt"
        );
    }
}

#[test]
fn it_survives_the_loss_of_its_worktree() {
    for next in [
        "ralphloop start-task --agent-cmd worker",
        "touch A.txt; ralphloop accept A",
    ] {
        let repo = Repo::of("A").worker(DRAFTS);
        repo.run("").exits(1);
        std::fs::remove_dir_all(repo.worktree().root).unwrap();
        assert_eq!(repo.status()["worktree"], Value::Null);

        repo.sh(next).ok();
        assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json draft.txt");
    }
}

#[test]
fn a_worktree_that_is_deleted_under_its_worker_lands_nothing_and_is_made_anew() {
    let repo = Repo::of("A").commit("old.txt", "old").worker(
        r#"if once A; then pwd >"$OUT/place"; signal began; await deleted; else work; fi; ok"#,
    );
    let running = repo.start("");
    repo.await_signal("began");
    std::fs::remove_dir_all(repo.noted("place").trim_end()).unwrap();
    repo.signal("deleted");
    running.finish().exits(1).says("worktree");
    assert_eq!(repo.landed() + &repo.changes(), "");

    repo.run("").ok();
    assert_eq!(repo.tree("HEAD"), "A.txt docs/workboard.json old.txt");
}

#[test]
fn parked_work_never_comes_back_over_the_person_s_files() {
    for mode in MODES {
        for mine in [
            "echo mine >local.cfg",
            "mkdir local.cfg; echo mine >local.cfg/a",
        ] {
            let repo = Repo::of("A").worker(
                "if once A; then echo placeholder >local.cfg; blocked Why; else work; ok; fi",
            );
            repo.run("--keep-going").exits(3);
            repo.sh(&format!(
                "echo local.cfg >>.git/info/exclude; {mine}; workboard edit unblock A"
            ))
            .ok();

            repo.run(mode)
                .exits(3)
                .says("would overwrite your changes in local.cfg");
            repo.sh("grep -r mine local.cfg").ok();
            assert_eq!(repo.git("show ralph/A:local.cfg"), "placeholder");
        }
    }
}

#[test]
fn the_journal_does_not_repeat_the_person_s_files() {
    let repo = Repo::of("A B C").worker("[ $id = C ] || work; echo $id >draft; ok");
    repo.sh("mkdir data; for n in {1..500}; do echo $n >data/file-$n; done")
        .ok();
    repo.run("").exits(1);

    assert!(repo.state_file("journal.jsonl").metadata().unwrap().len() < 3 * 20_000);
    repo.sh("touch C.txt; ralphloop accept C").ok();
    assert_eq!(repo.files_of("HEAD"), "C.txt docs/workboard.json draft");
}

#[test]
fn a_mend_that_the_next_worker_throws_away_has_a_copy() {
    let repo = Repo::of("A").commit("old.txt", "old\n").worker(
        "if once fail; then work; summary FAILURE; else git checkout -q old.txt; work; ok; fi",
    );
    repo.run("").exits(1);
    repo.worktree().write("old.txt", "mended\n");
    repo.run("").ok();

    let kept = repo.git("log -p -m --branches") + &repo.named_copies();
    assert!(kept.contains("+mended"), "{kept}");
}

#[test]
fn earlier_work_that_a_retry_throws_away_is_kept() {
    let repo = Repo::of("A").worker(
        "if once first; then echo precious >half.txt; else git clean -qfd; fi; summary FAILURE",
    );
    repo.run("retries:1").exits(1);

    assert!(repo.named_copies().contains("+precious"));
}

#[test]
fn work_that_a_killed_check_had_set_aside_comes_back() {
    let repo = Repo::new([task("A").with("commands", ["check", "test -f A.txt"])])
        .program("check", "if once check; then rm A.txt; hang; fi");
    let running = repo.start("");
    repo.await_signal("pid");
    running.send(Signal::KILL);
    repo.run("").ok();

    assert_eq!(repo.launches(), "A");
    assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json");
}

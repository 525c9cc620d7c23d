//! `--push`: a push comes before the verdict, and sends nothing that was not accepted.

use crate::harness::*;

const MODES: [&str; 2] = ["--push", "--push jobs:2"];

/// Has a teammate push a file.
fn teammate_pushes(repo: &Repo, path: &str, text: &str) {
    repo.cloned("teammate").commit(path, text).git("push -q");
}

#[test]
fn work_that_is_red_once_rebased_is_never_done_or_pushed() {
    for mode in MODES {
        let repo = Repo::new([
            task("A").with("commands", ["test ! -f poison"]),
            task("B").with("depends_on", ["A"]),
        ])
        .with_remote();
        teammate_pushes(&repo, "poison", "");
        for _ in 0..2 {
            repo.run(mode).exits(1);
        }

        assert_eq!(repo.at("../remote.git").landed() + &repo.landed(), "");
        assert_eq!(repo.statuses(), "in_progress todo");
    }
}

#[test]
fn a_teammate_s_push_is_followed_around_the_person_s_own_work() {
    for mode in MODES {
        let repo = Repo::of("A B C")
            .commit("mine.txt", "old")
            .with_remote()
            .commit("local.txt", "unpushed");
        repo.sh("echo new >mine.txt; git add mine.txt; echo new >notes.txt")
            .ok();
        let teammate = repo.cloned("teammate");
        teammate
            .sh(
                "workboard edit add --id N --title New --status blocked && git commit -qam Plan \
                 && git push -q",
            )
            .ok();
        repo.run(mode).exits(3);

        assert_eq!(
            repo.git("rev-parse HEAD"),
            repo.git("rev-parse origin/main")
        );
        assert_eq!(
            repo.tree("origin/main"),
            "A.txt B.txt C.txt docs/workboard.json local.txt mine.txt"
        );
        assert_eq!(repo.statuses(), "done done done blocked");
        assert_eq!(repo.git("status --porcelain"), "M  mine.txt\n?? notes.txt");
    }
}

#[test]
fn a_push_that_loses_a_race_is_checked_again() {
    for mode in MODES {
        let repo = Repo::of("A").with_remote();
        repo.cloned("teammate").commit("theirs.txt", "");
        let race = "if once race; then env -u GIT_DIR git -C \"$OUT/../teammate\" push -q; fi";
        let repo = repo.hook("pre-push", race);
        repo.run(mode).ok();

        assert_eq!(
            repo.tree("origin/main"),
            "A.txt docs/workboard.json theirs.txt"
        );
        assert_eq!(repo.log()[0]["gates"], 2);
        assert_eq!(repo.git("status --porcelain"), "");
    }
}

#[test]
fn a_conflict_with_the_remote_goes_back_to_a_worker() {
    let repo = Repo::of("A")
        .with_remote()
        .worker("if first; then work; else grep -q '^<<<<<<<' A.txt && echo both >A.txt; fi; ok");
    teammate_pushes(&repo, "A.txt", "theirs\n");
    repo.run("--push retries:1")
        .ok()
        .says("conflicts with work that landed first, in A.txt");

    assert_eq!(repo.git("show origin/main:A.txt"), "both");
}

#[test]
fn the_remote_s_commits_never_overwrite_the_person_s_changes() {
    for mode in MODES {
        let repo = Repo::of("A").commit("shared.txt", "old").with_remote();
        teammate_pushes(&repo, "shared.txt", "theirs");
        repo.write("shared.txt", "mine");
        repo.run(mode).exits(3).says("shared.txt");

        assert_eq!(repo.read("shared.txt") + &repo.landed(), "mine");
    }
}

#[test]
fn a_refused_push_leaves_the_task_undone_and_costs_no_second_worker() {
    for mode in MODES {
        let repo = Repo::of("A")
            .with_remote()
            .hook("pre-push", "test -e \"$OUT/allowed\"");
        repo.run(mode).exits(1).says("never forced");
        assert_eq!(repo.statuses() + &repo.landed(), "in_progress");

        repo.signal("allowed");
        repo.run(mode).ok();
        assert_eq!(repo.at("../remote.git").landed(), "A");
        assert_eq!(repo.launches(), "A");
    }
}

#[test]
fn a_failed_worker_s_commits_are_never_sent_with_another_task() {
    let script = "work; if [ $id = A ]; then git add A.txt; git commit -qm Unfinished; blocked \
                  Why; else ok; fi";

    let repo = Repo::of("A B").with_remote().worker(script);
    repo.run("--push --keep-going").exits(3);
    assert_eq!(repo.tree("origin/main"), "B.txt docs/workboard.json");
    assert_eq!(repo.git("show ralph/A:A.txt"), "work on A");

    let repo = Repo::of("A B").with_remote().worker(script);
    repo.run("--in-place").exits(3);
    repo.run("--in-place --push")
        .exits(3)
        .says("made for A, which is not accepted");
    assert_eq!(repo.tree("origin/main"), "docs/workboard.json");
    assert_eq!(repo.launches(), "A");
}

#[test]
fn a_lease_is_renewed_while_a_slow_pre_push_hook_runs() {
    let repo = Repo::of("A")
        .with_remote()
        .hook("pre-push", "signal pushing; await go");
    let running = repo.start("--shared --lease 1h");
    repo.await_signal("pushing");

    let claim = || {
        repo.at("../remote.git")
            .git("rev-parse refs/ralph/claims/A")
    };
    let first = claim();
    repo.advance(1500);
    until("a renewal", || claim() != first);
    repo.signal("go");
    running.finish().ok();
}

#[test]
fn the_pre_push_hook_sees_the_task_s_tree_and_is_heard() {
    for flags in ["--push", "--push jobs:2", "--shared"] {
        let hook =
            r#"[ -e A.txt ] || exit 0; echo >>"$OUT/refusals"; echo 'A.txt is untidy'; exit 1"#;
        let repo = Repo::of("A").with_remote().hook("pre-push", hook);
        repo.run(flags).says("A.txt is untidy");

        assert_eq!(repo.at("../remote.git").landed(), "", "{flags}");
        assert!(repo.noted("refusals").lines().count() <= 2, "{flags}");
    }
}

#[test]
fn a_new_task_gives_way_to_a_teammate_s_of_the_same_id() {
    let repo = Repo::of("A").with_remote();
    let teammate = repo.cloned("teammate");
    let repo = repo.worker(
        "workboard edit add --id T-1 --title Ours --command true
         signal added; await pushed; work; ok",
    );
    let running = repo.start("--push tasks:1");
    repo.await_signal("added");
    let add = "workboard edit add --id T-1 --title Theirs --command false";
    teammate
        .sh(&format!("{add} && git commit -qam Add && git push -q"))
        .ok();
    repo.signal("pushed");
    running.finish().ok();

    assert_eq!(repo.task("T-1")["title"], "Theirs");
    assert_eq!(repo.task("T-2")["title"], "Ours");
}

/// A remote that refuses a push to `main` when `condition` holds, in these `words`.
fn refusing(repo: Repo, condition: &str, words: &str) -> Repo {
    let repo = repo.with_remote();
    let hook = format!(
        "#!/bin/sh\nif [ $1 = refs/heads/main ] && {condition}; then echo '{words}'; exit 1; fi\n"
    );
    repo.write("../remote.git/hooks/update", hook);
    repo.sh("chmod +x ../remote.git/hooks/update").ok();
    repo
}

#[test]
fn a_protected_branch_is_found_before_a_worker_is_spent() {
    let repo = refusing(
        Repo::of("A"),
        "true",
        "GH006: Protected branch update failed",
    );
    let before = repo.git("ls-remote origin");

    for flag in ["--push", "--shared"] {
        repo.run(flag).exits(1).says("will not take a push");
    }

    assert_eq!(repo.launches(), "");
    assert_eq!(repo.git("ls-remote origin"), before);
}

#[test]
fn a_task_for_a_workflow_that_the_token_cannot_push_is_passed_by() {
    let workflow = task("A").with("files", [".github/workflows/ci.yml"]);
    let repo = refusing(
        Repo::new([workflow, task("B")]),
        "git diff --name-only $2 $3 | grep -q workflows",
        "refusing to allow a GitHub App to create or update workflow",
    );

    repo.run("--shared --keep-going")
        .exits(3)
        .says("A changes a workflow");

    assert_eq!(repo.launches(), "B");
    assert!(!repo.git("log origin/main").contains("Rehearse"));
}

#[test]
fn a_host_that_parks_a_task_has_not_failed_and_one_that_is_ended_saves_its_work() {
    let entry = format!("sh '{PROJECT}/deploy/entry.sh' --agent-cmd worker");
    let repo = Repo::of("A B")
        .with_remote()
        .worker("if [ $id = A ]; then blocked 'Which key?'; else work; hang; fi");

    repo.sh(&format!("{entry} iterations:1"))
        .ok()
        .says("A is parked");

    let running = repo.spawn(&entry);
    repo.await_signal("pid");
    running.send(Signal::TERM).exits(130);
    assert!(repo.git("ls-remote origin").contains("ralph/B"));
}

//! A worktree is a faithful checkout, and holds nothing of an earlier task.

use crate::harness::*;

#[test]
fn husky_s_hooks_run_in_a_worktree() {
    let repo = Repo::of("A").commit(
        ".husky/pre-commit",
        "pwd >\"$OUT/hook\"; echo 'lint: no'; exit 1\n",
    );
    repo.write(
        ".husky/_/pre-commit",
        "#!/bin/sh\nsh -e \"$(dirname \"$0\")/../pre-commit\"\n",
    );
    repo.sh(
        "chmod +x .husky/_/pre-commit; echo '*' >.husky/_/.gitignore; git config core.hooksPath \
         .husky/_",
    )
    .ok();
    repo.run("jobs:2").exits(1).says("hook refused: lint: no");

    assert!(repo.noted("hook").contains("/ralphloop/worktrees/"));
}

#[test]
fn submodules_are_there_and_need_no_network() {
    let needs_lib = |id| task(id).with("commands", ["grep -q v1 lib/lib.txt"]);
    let repo = Repo::new([needs_lib("A"), needs_lib("B")]).with_submodule();
    repo.sh("mv ../lib.git ../away").ok();
    repo.run("jobs:2").ok();

    repo.sh("mv ../away ../lib.git").ok();
    assert_eq!(repo.git("worktree list").lines().count(), 1);
}

#[test]
fn the_next_task_finds_only_what_was_set_up_and_what_a_landed_task_generated() {
    let leave = "mkdir -p gen node_modules dist; echo only >gen/x; touch node_modules/a dist/a; \
                 echo changed >.env";
    for (ending, warm) in [("ok", " dist gen node_modules"), ("blocked Why", "")] {
        let repo = Repo::new([
            task("A")
                .with("commands", ["touch coverage.xml"])
                .with("priority", "high"),
            task("B"),
        ])
        .commit(".gitignore", "gen\nnode_modules\ndist\n.env\n*.db\n")
        .config("setup = 'touch dev.db'\ncopy = ['.env']")
        .with_remote()
        .worker(&format!(
            "if [ $id = A ]; then {leave}; work; {ending}; exit; fi
                 echo $(cat .env) $(ls -d dev.db gen coverage.xml node_modules dist 2>/dev/null) \
             >\"$OUT/saw\"; work; ok"
        ));
        repo.write(".env", "mine");
        repo.run("--shared --keep-going");

        assert_eq!(repo.noted("saw"), format!("mine dev.db{warm}\n"));
        assert!(repo.named_copies().contains("only"));
    }
}

#[test]
fn a_killed_run_s_work_is_found_after_the_repository_has_moved() {
    let repo = Repo::of("A").worker("if once A; then echo draft >draft.txt; hang; fi; work; ok");
    let running = repo.start("jobs:2");
    let worker = repo.await_signal("pid");
    running.send(Signal::KILL);
    repo.sh(&format!(
        "kill -9 {}; mv \"$PWD\" ../renamed",
        worker.trim()
    ))
    .ok();

    let mut moved = repo.clone();
    moved.root.set_file_name("renamed");
    moved.run("jobs:2").ok();
    assert_eq!(
        moved.files_of("HEAD"),
        "A.txt docs/workboard.json draft.txt"
    );
}

#[test]
fn work_that_could_not_land_for_the_person_s_changes_lands_later_with_no_worker() {
    let repo = Repo::of("A")
        .commit("mine.txt", "old")
        .worker("work; echo worker >mine.txt; ok");
    repo.write("mine.txt", "person");
    repo.run("jobs:2").exits(3);

    repo.git("checkout -q mine.txt");
    repo.run("jobs:2").ok().says("checks only");
    assert_eq!(repo.launches() + &repo.read("mine.txt"), "Aworker\n");
}

#[test]
fn a_file_that_a_task_stops_tracking_stays_in_the_person_s_tree() {
    let repo = Repo::of("A")
        .commit("local.ini", "settings")
        .worker("git rm -q --cached local.ini; echo local.ini >.gitignore; work; ok");
    repo.run("jobs:2").ok();

    assert!(!repo.tree("HEAD").contains("local.ini"));
    assert_eq!(repo.read("local.ini"), "settings");
}

#[test]
fn an_empty_folder_or_a_sparse_checkout_does_not_reach_the_next_task() {
    let repo = Repo::new([task("A"), task("B").with("depends_on", ["A"])])
        .commit("deep/code.txt", "code")
        .worker(
            r#"case $id in
                 A) mkdir empty; git sparse-checkout set docs ;;
                 B) ls -d empty deep/code.txt >"$OUT/found" ;;
               esac
               work; ok"#,
        );
    repo.run("jobs:2").ok();

    assert_eq!(repo.noted("found").trim(), "deep/code.txt");
}

#[test]
fn a_build_folder_that_the_task_names_is_kept() {
    let task = task("A").with("files", ["A.txt", "build"]);
    let repo = Repo::new([task.with("commands", ["test -f build/release.sh"])])
        .commit(".gitignore", "build\n")
        .worker("mkdir build; echo precious >build/release.sh; work; ok");
    repo.run("jobs:2").ok().says("doubtful");

    repo.sh("grep -r precious .git/ralphloop/main/*/kept").ok();
}

#[test]
fn a_worker_in_a_worktree_is_known_on_the_person_s_board_too() {
    let repo = Repo::of("A");
    let board = repo.root.join("docs/workboard.json");
    let repo = repo.worker(&format!(
        r#"env -i PATH="$PATH" workboard edit append A commands true --board {board:?} 2>"$OUT/said"
        work; ok"#
    ));

    repo.run("jobs:2").ok();
    assert!(repo.noted("said").contains("a worker may not"));
}

#[test]
fn files_under_git_crypt_are_plain_for_the_worker_and_land_encrypted() {
    let repo = Repo::new([task("A").with("commands", ["grep -q old vault && grep -q new vault"])])
        .with_tools("git-crypt")
        .without_fresh_clone_check() // A clone has no key.
        .worker("echo new >>vault; ok");
    repo.sh("git-crypt init").ok();
    let repo = repo
        .commit(".gitattributes", "vault filter=git-crypt\n")
        .commit("vault", "old\n");
    repo.run("").ok();

    assert_eq!(repo.read("vault"), "old\nnew\n");
    repo.sh("git cat-file blob HEAD:vault")
        .says("GITCRYPT")
        .never_says("old\nnew");
}

#[test]
fn a_hook_sees_the_branch_that_the_work_lands_on() {
    for (mode, branch) in [
        ("", "ticket-7"),
        ("jobs:2", "ticket-7"),
        ("--branch night", "night"),
    ] {
        let repo = Repo::of("A").hook(
            "commit-msg",
            r#"echo "On: $(git branch --show-current)" >>"$1""#,
        );
        repo.git("switch -qc ticket-7");
        repo.run(mode).ok();

        repo.sh(&format!("git log -1 {branch}"))
            .says(&format!("On: {branch}"));
    }
}

#[test]
fn no_worker_check_or_hook_changes_the_person_s_stash_or_git_settings() {
    let meddle = "git stash pop; git stash clear; git config user.name Meddler; true";
    let repo = Repo::new([task("A").with("commands", ["meddle"])]).commit("old.txt", "old\n");
    repo.sh("echo stashed >>old.txt; git stash -q").ok();
    let before = repo.read(".git/config") + &repo.git("stash list");
    let repo = repo
        .program("meddle", meddle)
        .hook("pre-commit", meddle)
        .worker("meddle; work; ok");
    repo.run("").ok();

    assert_eq!(repo.read(".git/config") + &repo.git("stash list"), before);
    assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json");
    assert_eq!(repo.git("log -1 --format=%an"), "Test");
}

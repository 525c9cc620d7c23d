//! What lands is what was checked. The harness also checks each commit here in a fresh clone.

use crate::harness::*;

const MODES: [&str; 2] = ["", "--in-place"];

fn checking(command: &str) -> Repo {
    Repo::new([task("A").with("commands", [command])])
}

#[test]
fn modes_links_and_changes_of_kind_land_whole() {
    for mode in MODES {
        let repo = checking("test -x run.sh -a -L link -a -f config/base -a -f folder -a -L docs2")
            .commit("run.sh", "echo")
            .commit("config", "a")
            .commit("folder/x", "x")
            .commit("docs2/page", "x")
            .worker(
                "chmod +x run.sh; ln -s run.sh link; rm config; mkdir config; echo y >config/base
                 rm -r folder; echo y >folder; mv docs2 pages; ln -s pages docs2; work; ok",
            );
        repo.run(mode).ok();

        let expected = "A.txt config/base docs/workboard.json docs2 folder link pages/page run.sh";
        assert_eq!(repo.tree("HEAD"), expected);
        assert_eq!(repo.git("status --porcelain"), "");
    }
}

#[test]
fn changes_of_kind_are_parked_and_come_back() {
    for mode in MODES {
        let repo = Repo::of("A B")
            .commit("folder/x", "x")
            .commit("file", "f")
            .worker(
                "if [ $id = A ] && once A; then
               rm -r folder file; echo y >folder; mkdir file; echo y >file/in; blocked Why
             else work; ok; fi",
            );
        repo.run(&format!("--keep-going {mode}")).exits(3);
        assert_eq!(repo.read("folder/x") + &repo.read("file"), "xf");

        repo.sh("workboard edit unblock A").ok();
        repo.run(mode).ok();
        assert_eq!(
            repo.tree("HEAD"),
            "A.txt B.txt docs/workboard.json file/in folder"
        );
    }
}

#[test]
fn a_file_that_is_untracked_and_ignored_leaves_the_commit_and_stays_on_disk() {
    let repo = checking("! git ls-files --error-unmatch .env")
        .commit(".env", "KEY=1")
        .worker("git rm -q --cached .env; echo .env >.gitignore; ok");
    repo.run("").ok();

    assert_eq!(repo.tree("HEAD"), ".gitignore docs/workboard.json");
    assert_eq!(repo.read(".env"), "KEY=1");
}

#[test]
fn a_hidden_file_lands_like_any_other_and_stays_hidden() {
    // A fast-forward clears assume-unchanged, as any `git pull` does.
    for (flag, mode) in [
        ("--skip-worktree", ""),
        ("--skip-worktree", "--in-place"),
        ("--assume-unchanged", "--in-place"),
    ] {
        let repo = checking("grep -q new config.ini")
            .commit("config.ini", "old\n")
            .worker("echo new >config.ini; ok");
        repo.git(&format!("update-index {flag} config.ini"));
        let hidden = repo.git("ls-files -v config.ini");
        repo.run(mode).ok();

        assert_eq!(repo.git("show HEAD:config.ini"), "new");
        assert_eq!(repo.git("ls-files -v config.ini"), hidden);
    }
}

#[test]
fn the_person_s_hidden_edit_is_theirs() {
    for mode in MODES {
        let repo = Repo::of("A B")
            .commit("config.ini", "old\n")
            .worker("work; [ $id = A ] || echo new >config.ini; ok");
        repo.sh("git update-index --skip-worktree config.ini; echo mine >>config.ini")
            .ok();
        repo.run(&format!("tasks:1 {mode}")).ok();
        repo.run(mode).exits(3).says("config.ini");

        assert_eq!(repo.git("show HEAD:config.ini"), "old");
        assert!((repo.read("config.ini") + &repo.named_copies()).contains("mine"));
    }
}

#[test]
fn a_sparse_checkout_keeps_what_it_does_not_show() {
    for mode in MODES {
        let repo = Repo::of("A B")
            .commit("hidden/old", "x")
            .worker("work; mkdir -p beyond; echo new >beyond/$id; ok");
        repo.git("sparse-checkout set docs");
        repo.run(mode).ok();

        let expected = "A.txt B.txt beyond/A beyond/B docs/workboard.json hidden/old";
        assert_eq!(repo.tree("HEAD"), expected);
        assert!(!repo.has("hidden/old"));
    }
}

#[test]
fn what_a_check_rewrites_is_checked_again() {
    let repo = Repo::new([task("A").with("commands", ["grep -q work A.txt", "echo tidy >A.txt"])]);
    repo.run("").exits(1).says("the checks rewrote A.txt");

    assert_eq!(repo.landed(), "");
    repo.sh("git log -p --all; cat .git/ralphloop/main/*/kept/*")
        .says("+work on A");
}

#[test]
fn a_check_that_always_rewrites_lands_what_it_was_last_given() {
    let repo = checking("echo more >>A.txt");
    repo.run("").ok();

    assert_eq!(repo.git("show HEAD:A.txt"), "work on A\nmore");
    assert_eq!(
        repo.git("status --porcelain") + &repo.git("for-each-ref refs/ralph"),
        ""
    );
}

#[test]
fn a_check_that_throws_the_work_away_loses_none_of_it() {
    let repo = checking("test -f A.txt && git clean -qfd && git checkout -q old.txt")
        .commit("old.txt", "old")
        .worker("work; echo new >old.txt; ok");
    repo.run("").ok();

    assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json old.txt");
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn a_worker_s_edit_of_what_a_check_once_made_is_its_work() {
    let repo = Repo::new([
        task("A").with("commands", ["[ -f schema.ts ] || echo stub >schema.ts"]),
        task("B").with("commands", ["grep -q real schema.ts"]),
    ])
    .worker("work; [ $id = A ] || echo real >schema.ts; ok");
    repo.run("").ok();

    assert_eq!(repo.files_of("HEAD"), "B.txt docs/workboard.json schema.ts");
}

#[test]
fn checks_that_need_the_person_s_uncommitted_work_pass_once_that_is_committed() {
    for mine in [
        "echo true >helper.sh",
        "echo 'ready() { :; }' >>old.sh; echo ready >helper.sh",
    ] {
        let repo = checking("sh main.sh")
            .commit("old.sh", "")
            .worker("echo '. ./old.sh; . ./helper.sh' >main.sh; ok");
        repo.sh(mine).ok();
        repo.run("")
            .exits(1)
            .says("workers will not see your uncommitted changes: helper.sh");
        assert_eq!(repo.landed(), "");

        repo.sh("git add helper.sh old.sh && git commit -qm Mine && ralphloop accept A")
            .ok();
        assert_eq!(repo.landed() + " " + &repo.launches(), "A A");
    }
}

#[test]
fn accept_takes_what_the_person_added_after_a_kill_in_the_gate() {
    let repo = checking("check; sh main.sh")
        .program("check", "if once check; then hang; fi")
        .worker("echo '. ./helper.sh' >main.sh; ok");
    let running = repo.start("");
    repo.await_signal("pid");
    running.send(Signal::KILL);

    let mut mend = std::fs::File::create(repo.worktree().root.join("helper.sh")).unwrap();
    std::io::Write::write_all(&mut mend, b"true").unwrap();
    let a_moment_later = std::time::SystemTime::now() + std::time::Duration::from_secs(5);
    mend.set_modified(a_moment_later).unwrap();
    repo.sh("ralphloop accept A").ok();
    assert_eq!(
        repo.files_of("HEAD"),
        "docs/workboard.json helper.sh main.sh"
    );
}

#[test]
fn a_protected_file_stays_refused_though_the_worker_committed_it() {
    let repo = checking("sh tests/t.sh")
        .commit("tests/t.sh", "test -f A.txt\n")
        .config("checks.protect = ['tests']")
        .worker(
            "if once cheat; then echo true >tests/t.sh; git commit -qm wip tests; else work; fi; \
             ok",
        );
    repo.run("").exits(1).says("protected: tests/t.sh");
    repo.run("").exits(3).says("protected: tests/t.sh");

    repo.worktree().git("checkout -q tests");
    repo.run("").ok();
    assert_eq!(repo.git("show HEAD:tests/t.sh"), "test -f A.txt");
}

#[test]
fn a_commit_that_the_person_makes_during_the_gate_is_built_on() {
    let repo = checking("check").program("check", "signal gate; await committed");
    let running = repo.start("");
    repo.await_signal("gate");
    let repo = repo.commit("mine.txt", "mine");
    repo.signal("committed");
    running.finish().ok();

    assert_eq!(repo.tree("HEAD"), "A.txt docs/workboard.json mine.txt");
    assert_eq!(repo.log()[0]["gates"], 2);
}

#[test]
fn a_new_script_stays_executable_where_git_ignores_modes() {
    let repo = Repo::new([task("A").with("commands", ["./run.sh"])])
        .worker("printf '#!/bin/sh\\n' >run.sh; chmod +x run.sh; ok");
    repo.git("config core.fileMode false");
    repo.run("").ok();

    assert!(repo.git("ls-tree HEAD run.sh").starts_with("100755"));
}

#[test]
fn a_link_to_an_absolute_path_in_the_tree_is_rejected() {
    let repo = Repo::of("A").worker(r#"work; ln -s "$PWD/A.txt" link; ok"#);
    repo.run("").exits(1).says("link");

    assert_eq!(repo.landed(), "");
}

#[test]
fn a_check_that_needs_an_empty_folder_is_not_fully_proven() {
    let repo =
        Repo::new([task("A").with("commands", ["test -d logs"])]).worker("mkdir logs; work; ok");
    repo.run("").ok().says("doubtful").says("logs/");
    assert_eq!(column(&repo.log(), "grade"), "doubtful");
}

#[test]
fn a_workspace_package_is_taken_from_the_commit() {
    let check = "grep -q mine node_modules/part/index.js";
    let repo = Repo::new([task("A").with("commands", [check])])
        .commit(".gitignore", "node_modules\n")
        .commit("packages/part/index.js", "old");
    repo.sh("mkdir node_modules; ln -s ../packages/part node_modules/part")
        .ok();
    repo.write("packages/part/index.js", "mine");
    repo.run("").exits(1).says("packages/part/index.js");

    assert_eq!(repo.landed(), "");
}

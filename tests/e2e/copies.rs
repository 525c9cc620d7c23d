//! The person's uncommitted work survives careless workers, checks and hooks.

use crate::harness::*;

const WIPE: &str = "git checkout -q -- old.txt; git clean -qfdx -e A.txt";

/// With an edit, an untracked file and an ignored one of the person's.
fn with_work_in_progress(repo: Repo) -> Repo {
    let repo = repo
        .commit("old.txt", "old\n")
        .commit(".gitignore", ".env\n");
    repo.sh("echo edited >>old.txt; echo untracked >notes.txt; echo ignored >.env")
        .ok();
    repo
}

fn in_place(repo: &Repo) -> String {
    repo.read("old.txt") + &repo.read("notes.txt") + &repo.read(".env")
}

const ALL: &str = "old\nedited\nuntracked\nignored\n";

#[test]
fn what_a_worker_throws_away_is_put_back() {
    let repo = with_work_in_progress(Repo::of("A B")).worker(&format!(
        "if once wipe; then {WIPE}; summary FAILURE; else work; ok; fi"
    ));
    repo.run("retries:1 tasks:1").says("put back");
    repo.run("").ok();

    assert_eq!(in_place(&repo), ALL);
    assert_eq!(repo.landed(), "A B");
}

#[test]
fn what_a_worker_overwrites_is_named_until_its_copy_is_deleted() {
    let repo = with_work_in_progress(Repo::of("A B")).worker("work; echo theirs >.env; ok");
    repo.run("tasks:1").ok();
    repo.run("").ok();

    assert!(repo.named_copies().contains("ignored"));
    repo.sh("rm -r .git/ralphloop/main/*/kept; test ! -e .git/ralphloop/main/*/theirs")
        .ok();
    repo.report().says("Needs you\n  nothing");
}

#[test]
fn what_a_check_or_a_hook_throws_away_is_put_back() {
    let check = Repo::new([task("A").with("commands", ["check"])]).program("check", "");
    let always = Repo::of("A")
        .config("checks.always = ['check']")
        .program("check", "");
    for (repo, hook) in [
        (check, ""),
        (always, ""),
        (Repo::of("A"), "pre-commit"),
        (Repo::of("A"), "post-commit"),
    ] {
        let repo = with_work_in_progress(repo);
        let repo = if hook.is_empty() {
            repo.program("check", WIPE)
        } else {
            repo.hook(hook, WIPE)
        };
        repo.run("").ok().says("put back your uncommitted changes");

        assert_eq!(in_place(&repo), ALL, "{hook}");
        assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json");
    }
}

#[test]
fn what_an_interrupted_hook_had_set_aside_comes_back() {
    // Like pre-commit, the first puts its patch back on Ctrl-C alone. The second never does.
    let tidy = r#"git diff old.txt >"$OUT/patch"; git checkout -q -- old.txt; trap 'git apply "$OUT/patch"; exit 1' INT; hang"#;
    for (hook, signal) in [
        (tidy, Signal::TERM),
        ("git checkout -q -- old.txt; hang", Signal::KILL),
    ] {
        let repo = with_work_in_progress(Repo::of("A"))
            .hook("pre-commit", &format!("if once hook; then {hook}; fi"));
        let running = repo.start("");
        repo.await_signal("pid");
        running.send(signal);
        repo.run("").ok();

        assert_eq!(in_place(&repo), ALL);
        assert_eq!(repo.launches(), "A");
    }
}

#[test]
fn an_overwritten_ignored_file_is_kept_once() {
    let repo = with_work_in_progress(Repo::of("A B")).worker("work; echo $id >.env; ok");
    repo.run("").ok();

    assert!(repo.named_copies().contains("ignored"));
    assert_eq!(
        repo.report()
            .stdout
            .matches("held your uncommitted changes")
            .count(),
        1
    );
}

#[test]
fn many_lost_files_come_back_with_one_command() {
    let repo = Repo::of("A")
        .commit("z.txt", "old\n")
        .worker("git clean -qfd; git checkout -q z.txt; work; ok");
    repo.sh(
        "mkdir 'my assets'; for n in {1..300}; do echo $n >\"my assets/$n\"; done; echo mine \
         >>z.txt",
    )
    .ok();
    let before = repo.git("status --porcelain -uall");
    repo.run("").exits(3).says("restore.sh");

    repo.sh("sh .git/ralphloop/main/*/kept/*restore.sh").ok();
    repo.run("").ok();
    assert_eq!(repo.git("status --porcelain -uall"), before);
    assert_eq!(
        repo.read("my assets/300") + &repo.read("z.txt"),
        "300\nold\nmine\n"
    );
}

#[test]
fn a_version_that_was_only_staged_is_kept() {
    let repo = Repo::of("A")
        .commit("old.txt", "old\n")
        .worker("work; git add -A; ok");
    repo.sh("echo staged >old.txt; git add old.txt; echo later >old.txt")
        .ok();
    repo.run("").ok();

    assert!(repo.named_copies().contains("staged"));
    assert_eq!(repo.read("old.txt"), "later\n");
}

#[test]
fn an_edit_inside_a_submodule_is_put_back_too() {
    let repo = Repo::of("A")
        .with_submodule()
        .worker("work; git -C lib checkout -q .; ok");
    repo.write("lib/lib.txt", "mine");
    repo.run("").ok().says("put back");

    assert_eq!(repo.read("lib/lib.txt"), "mine");
}

#[test]
fn parked_work_never_comes_back_over_the_person_s_files() {
    for mine in [
        "echo local.cfg >>.git/info/exclude; echo mine >local.cfg",
        "mkdir local.cfg; echo mine >local.cfg/a",
    ] {
        let repo = Repo::of("A").worker("echo placeholder >local.cfg; blocked Why");
        repo.run("--keep-going").exits(3);
        repo.sh(&format!("{mine}; workboard edit unblock A")).ok();

        repo.run("")
            .exits(3)
            .says("cannot come back over")
            .says("local.cfg");
        repo.sh("grep -r mine local.cfg").ok();
        assert_eq!(repo.launches(), "A");
    }
}

#[test]
fn the_journal_does_not_repeat_the_person_s_files() {
    let repo = Repo::of("A B C").worker("[ $id = C ] || work; echo $id >draft; ok");
    repo.sh("mkdir data; for n in {1..500}; do echo $n >data/file-$n; done")
        .ok();
    repo.run("").exits(1);

    assert!(repo.state_file("journal.jsonl").metadata().unwrap().len() < 3 * 20_000);
    assert_eq!(
        std::fs::read_dir(repo.state_file("work")).unwrap().count(),
        1
    );
    repo.sh("touch C.txt; ralphloop accept C").ok();
    assert_eq!(repo.files_of("HEAD"), "C.txt docs/workboard.json draft");
}

#[test]
fn an_edit_made_after_a_halt_has_a_copy() {
    let repo = Repo::of("A").commit("old.txt", "old\n").worker(
        "if once fail; then work; summary FAILURE; else git checkout -q old.txt; work; ok; fi",
    );
    repo.run("").exits(1);
    repo.write("old.txt", "mended\n");
    repo.run("");

    assert!((repo.read("old.txt") + &repo.named_copies()).contains("mended"));
}

#[test]
fn a_file_that_is_partly_staged_comes_back_so() {
    let repo = Repo::new([task("A").with("commands", ["check"])])
        .commit("old.txt", "old\n")
        .program("check", "git checkout -q old.txt");
    repo.sh("echo staged >old.txt; git add old.txt; echo later >old.txt")
        .ok();
    repo.run("").ok();

    assert_eq!(repo.read("old.txt"), "later\n");
    assert_eq!(repo.git("show :old.txt"), "staged");
}

#[test]
fn an_ignored_file_that_moves_with_its_folder_stays_out_of_the_commit() {
    for flags in ["", "jobs:2"] {
        let repo = Repo::of("A")
            .commit("src/code.txt", "code")
            .commit(".gitignore", "/src/local.json\n")
            .config("copy = ['src/local.json']")
            .worker("git mv src lib; work; ok");
        repo.write("src/local.json", "private");
        repo.run(flags);

        assert_eq!(repo.git("log --format=%s --branches -- lib/local.json"), "");
        repo.sh("grep -r --include=*local.json private .").ok();
    }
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

#[test]
fn board_edits_survive_a_worker_s_checkout() {
    for flags in ["", "jobs:2"] {
        let repo = Repo::of("A B").worker("git checkout -q .; work; ok");
        repo.sh("workboard edit block B Legal").ok();
        repo.run(flags);

        assert_eq!(repo.task("B")["status"], "blocked", "{flags}");
        assert_eq!(repo.launches(), "A");
    }
}

#[test]
fn a_commit_that_a_worker_drops_is_kept_on_a_branch() {
    let repo = Repo::of("A")
        .commit("mine.txt", "mine")
        .worker("git reset -q --hard HEAD~; work; ok");
    let mine = repo.git("rev-parse HEAD");
    repo.run("").exits(1);

    let branches = repo.git(&format!("branch --contains {mine}"));
    assert!(branches.contains("ralph/before-"), "{branches}");
}

#[test]
fn a_staged_file_that_a_hook_checks_out_is_put_back() {
    let repo = Repo::of("A")
        .commit("old.txt", "old\n")
        .hook("pre-commit", "git checkout -q -- old.txt");
    repo.sh("echo staged >old.txt; git add old.txt").ok();
    repo.run("").ok();

    assert_eq!(repo.git("status --porcelain"), "M  old.txt");
    assert_eq!(repo.read("old.txt"), "staged\n");
}

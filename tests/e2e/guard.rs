//! A free prompt runs in the checkout, as a task does in place. The person's uncommitted work
//! survives careless workers, checks and hooks there.

use crate::harness::*;

const WIPE: &str = "git checkout -q -- old.txt; git clean -qfdx -e A.txt";
const WORK: &str = "echo work >A.txt; ok";
const CHECKED: &str = "checks.always = ['check']";

/// With an edit, an untracked file and an ignored one of the person's.
fn with_work_in_progress(repo: Repo) -> Repo {
    let repo = repo
        .commit("old.txt", "old\n")
        .commit(".gitignore", ".env\n");
    repo.sh("echo edited >>old.txt; echo untracked >notes.txt; echo ignored >.env")
        .ok();
    repo
}

fn on_disk(repo: &Repo) -> String {
    repo.read("old.txt") + &repo.read("notes.txt") + &repo.read(".env")
}

const ALL: &str = "old\nedited\nuntracked\nignored\n";

fn doing(script: &str) -> Repo {
    Repo::of("A").worker(&format!("{script}\n{WORK}"))
}

#[test]
fn what_a_worker_a_check_or_a_hook_throws_away_is_put_back() {
    for culprit in ["worker", "check", "pre-commit", "post-commit"] {
        let repo = with_work_in_progress(doing("").config(CHECKED).program("check", ""));
        let repo = match culprit {
            "worker" => repo.worker(&format!("{WIPE}; {WORK}")),
            "check" => repo.program("check", WIPE),
            hook => repo.hook(hook, WIPE),
        };
        repo.prompt("")
            .ok()
            .says("put back your uncommitted changes");

        assert_eq!(on_disk(&repo), ALL, "{culprit}");
        assert_eq!(repo.files_of("HEAD"), "A.txt", "{culprit}");
    }
}

#[test]
fn an_overwritten_ignored_file_is_kept_once_and_named_until_its_copy_is_deleted() {
    let repo = Repo::of("A B")
        .commit(".gitignore", ".env\n")
        .worker("work; echo $id >.env; ok");
    repo.write(".env", "ignored");
    repo.run("--in-place").ok();

    assert!(repo.named_copies().contains("ignored"));
    assert_eq!(
        repo.report()
            .stdout
            .matches("held your uncommitted changes")
            .count(),
        1
    );
    repo.sh("rm -r .git/ralphloop/main/*/kept; test ! -e .git/ralphloop/main/*/guard")
        .ok();
    repo.report().says("Needs you\n  nothing");
}

#[test]
fn a_file_with_both_sides_changes_halts_before_the_commit() {
    let repo = with_work_in_progress(doing("echo worker >old.txt"));
    let head = repo.git("rev-parse HEAD");
    repo.prompt("").exits(3).says("old.txt");

    assert_eq!(repo.git("rev-parse HEAD"), head);
    assert!(repo.named_copies().contains("edited"));
}

#[test]
fn what_an_interrupted_hook_had_set_aside_comes_back() {
    // Like pre-commit, the first puts its patch back on Ctrl-C alone. The second never does.
    let tidy = r#"git diff old.txt >"$OUT/patch"; git checkout -q -- old.txt
        trap 'git apply "$OUT/patch"; exit 1' INT; hang"#;
    for (hook, signal) in [
        (tidy, Signal::TERM),
        ("git checkout -q -- old.txt; hang", Signal::KILL),
    ] {
        let repo = with_work_in_progress(doing(""))
            .hook("pre-commit", &format!("if once hook; then {hook}; fi"));
        let running = repo.spawn(FREE_PROMPT);
        repo.await_signal("pid");
        running.send(signal);
        repo.prompt("").ok();

        assert_eq!(on_disk(&repo), ALL);
        assert_eq!(repo.files_of("HEAD"), "A.txt");
    }
}

#[test]
fn many_lost_files_come_back() {
    let repo = doing("git clean -qfd; git checkout -q z.txt").commit("z.txt", "old\n");
    repo.sh(
        "mkdir 'my assets'; for n in {1..300}; do echo $n >\"my assets/$n\"; done
             echo mine >>z.txt",
    )
    .ok();
    let before = repo.git("status --porcelain -uall");
    repo.prompt("").ok().says("put back");

    assert_eq!(repo.git("status --porcelain -uall"), before);
    assert_eq!(
        repo.read("my assets/300") + &repo.read("z.txt"),
        "300\nold\nmine\n"
    );
}

#[test]
fn a_version_that_was_only_staged_is_kept() {
    let repo = doing("git add -A").commit("old.txt", "old\n");
    repo.sh("echo staged >old.txt; git add old.txt; echo later >old.txt")
        .ok();
    repo.prompt("").ok();

    assert!((repo.git("show :old.txt") + &repo.named_copies()).contains("staged"));
    assert_eq!(repo.read("old.txt"), "later\n");
}

#[test]
fn a_file_that_is_partly_staged_comes_back_so() {
    let repo = doing("")
        .config(CHECKED)
        .commit("old.txt", "old\n")
        .program("check", "git checkout -q old.txt");
    repo.sh("echo staged >old.txt; git add old.txt; echo later >old.txt")
        .ok();
    repo.prompt("").ok();

    assert_eq!(repo.read("old.txt"), "later\n");
    assert_eq!(repo.git("show :old.txt"), "staged");
}

#[test]
fn a_staged_file_that_a_hook_checks_out_is_put_back() {
    let repo = doing("")
        .commit("old.txt", "old\n")
        .hook("pre-commit", "git checkout -q -- old.txt");
    repo.sh("echo staged >old.txt; git add old.txt").ok();
    repo.prompt("").ok();

    assert_eq!(repo.git("status --porcelain"), "M  old.txt");
    assert_eq!(repo.read("old.txt"), "staged\n");
}

#[test]
fn an_edit_inside_a_submodule_is_put_back_too() {
    let repo = doing("git -C lib checkout -q .").with_submodule();
    repo.write("lib/lib.txt", "mine");
    repo.prompt("").ok().says("put back");

    assert_eq!(repo.read("lib/lib.txt"), "mine");
}

#[test]
fn a_commit_that_a_worker_drops_is_kept_on_a_branch() {
    let repo = doing("git reset -q --hard HEAD~").commit("mine.txt", "mine");
    let mine = repo.git("rev-parse HEAD");
    repo.run("--in-place").exits(1);

    let branches = repo.git(&format!("branch --contains {mine}"));
    assert!(branches.contains("ralph/before-"), "{branches}");
}

#[test]
fn a_worker_s_commit_of_the_person_s_files_or_a_secret_halts_until_it_is_taken_back() {
    for (mine, theirs, said) in [
        (
            "echo mine >>old.txt; echo mine >notes",
            "",
            "notes, old.txt",
        ),
        ("", "echo KEY=1 >.env", ".env"),
    ] {
        let sweep = format!(
            "if once sweep; then echo work >A.txt; {theirs}
             git add -A; git commit -qm All; fi"
        );
        let repo = doing(&sweep).commit("old.txt", "old\n").with_remote();
        repo.sh(mine).ok();
        let base = repo.git("rev-parse --short HEAD");
        for _ in 0..2 {
            repo.prompt("--push")
                .exits(3)
                .says(said)
                .says(&format!("git reset {base}"));
        }
        assert_eq!(repo.git("rev-parse --short origin/main"), base);

        repo.git(&format!("reset -q {base}"));
        repo.prompt("--push").ok();
        assert_eq!(repo.files_of("origin/main"), "A.txt");
    }
}

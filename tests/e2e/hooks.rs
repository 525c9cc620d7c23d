//! The person's commit hooks have their say, and what lands is still what was checked.

use crate::harness::*;

const COMMITLINT: &str =
    r#"head -1 "$1" | grep -qE '^(feat|fix|chore): [a-z]' || { echo 'not conventional'; exit 1; }"#;

#[test]
fn a_file_that_a_hook_stages_is_checked_and_lands() {
    for mode in ["", "jobs:2"] {
        let repo = Repo::of("A").commit("VERSION", "0\n").hook(
            "pre-commit",
            "echo $(($(cat VERSION) + 1)) >VERSION; git add VERSION",
        );
        repo.run(mode).ok();

        assert_eq!(repo.git("show HEAD:VERSION"), "1");
        assert_eq!(repo.log()[0]["gates"], 2);
        assert_eq!(repo.git("diff --cached"), "");
    }
}

#[test]
fn a_hook_that_breaks_another_file_does_not_land() {
    let repo = Repo::new([task("A").with("commands", ["grep -q good conf.txt"])])
        .commit("conf.txt", "good\n")
        .hook("pre-commit", "echo bad >conf.txt; git add conf.txt");
    repo.run("")
        .exits(1)
        .says("`grep -q good conf.txt` exited 1");

    assert_eq!(repo.landed(), "");
}

#[test]
fn a_hook_that_changes_only_the_index_is_checked_too() {
    let rewrite =
        "git update-index --cacheinfo 100644,$(echo tidy | git hash-object -w --stdin),A.txt";
    let repo = Repo::of("A").hook("pre-commit", rewrite);
    repo.run("").ok();

    assert_eq!(repo.git("show HEAD:A.txt"), "tidy");
    assert_eq!(repo.log()[0]["gates"], 2);
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn a_hook_that_stages_everything_commits_nothing_of_the_person_s() {
    let repo = Repo::of("A")
        .commit("mine.txt", "old")
        .hook("pre-commit", "git add -A");
    repo.sh("echo new >mine.txt; echo new >notes.txt").ok();
    repo.run("").ok();

    assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json");
    assert_eq!(repo.git("status --porcelain"), " M mine.txt\n?? notes.txt");
    assert_eq!(repo.log()[0]["gates"], 1);
}

#[test]
fn a_hook_that_amends_or_drops_files_cannot_change_what_lands_unchecked() {
    let amend = "[ -n \"$AGAIN\" ] || { echo stamp >stamp; git add stamp; AGAIN=1 git commit -q \
                 --amend --no-edit; }";
    for (hook, script, files) in [
        ("post-commit", amend, "A.txt docs/workboard.json stamp"),
        (
            "pre-commit",
            "git rm -q --cached A.txt",
            "A.txt docs/workboard.json",
        ),
    ] {
        let repo = Repo::of("A").hook(hook, script);
        repo.run("").ok();
        assert_eq!(repo.tree("HEAD"), files, "{hook}");
    }
}

#[test]
fn a_task_that_is_blocked_while_its_hooks_run_does_not_land() {
    let block =
        r#"workboard --board "$OUT/../my project/docs/workboard.json" edit block A 'not yet'"#;
    for mode in ["", "jobs:2"] {
        let repo = Repo::of("A").hook("pre-commit", block);
        repo.run(mode).exits(3).says("a person blocked A");

        assert_eq!(repo.landed() + &repo.statuses(), "blocked");
    }
}

#[test]
fn a_subject_that_is_refused_is_tried_once_more_as_a_chore() {
    let repo = Repo::of("A B")
        .hook("commit-msg", COMMITLINT)
        .worker("work; if [ $id = A ]; then ok 'COMMIT_MSG: Add a thing.'; else ok; fi");
    repo.run("").ok();

    assert_eq!(
        repo.git("log -2 --format=%s"),
        "chore: do B (B)\nchore: add a thing"
    );
}

#[test]
fn our_own_subjects_follow_the_repository_s_habit() {
    let repo = Repo::of("A")
        .worker(r#"echo '[{"title": "1"}, {"title": "2"}]' | workboard edit split A --from -; ok"#);
    repo.sh("for n in 1 2; do git commit -q --allow-empty -m \"feat: step $n\"; done")
        .ok();
    repo.run("iterations:1").ok();

    assert_eq!(
        repo.git("log -1 --format=%s"),
        "chore: split A into 2 tasks"
    );
}

#[test]
fn accept_commits_under_the_person_s_message_or_not_at_all() {
    let repo = Repo::of("A").hook("commit-msg", COMMITLINT);
    repo.write("A.txt", "by hand");
    repo.sh("ralphloop accept A --message 'Mine'")
        .exits(1)
        .says("not conventional");
    repo.sh("ralphloop accept A --message 'fix: mine'").ok();

    assert_eq!(
        (repo.git("log -1 --format=%s"), repo.landed()),
        ("fix: mine".into(), "A".into())
    );
}

#[test]
fn a_hook_that_refuses_the_files_runs_once() {
    let repo = Repo::of("A").hook("pre-commit", "echo ran >>\"$OUT/hook\"; exit 1");
    repo.run("").exits(1);

    assert_eq!(repo.noted("hook"), "ran\n");
}

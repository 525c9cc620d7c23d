//! How much a task is proven, the stronger proofs, and containment.

use crate::harness::*;

/// Some machines, containers above all, do not allow the namespaces that bubblewrap needs.
pub fn has_sandbox(repo: &Repo) -> bool {
    let works = repo
        .sh("bwrap --unshare-pid --ro-bind / / --dev /dev --proc /proc true")
        .code
        == Some(0);
    if !works {
        eprintln!("bubblewrap cannot run here, so only its refusal is tested");
    }
    works
}

#[test]
fn manual_commands_are_skipped_and_the_record_says_so() {
    let repo = Repo::new([
        task("A").with("commands", ["test -f A.txt", "cd . && deploy"]),
        task("B").with("commands", ["deploy"]),
        task("C").with("commands", json!([])),
    ])
    .program("deploy", "signal deployed");
    repo.run("--require-checks")
        .exits(3)
        .says("B has no runnable check");
    assert_eq!(
        column(repo.log()[0]["checks"].as_array().unwrap(), "result"),
        "pass skipped"
    );
    assert_eq!(repo.launches(), "A");
    repo.run("").ok().says("unchecked");
    assert!(
        column(&repo.log(), "grade") == "unchecked unchecked"
            && !repo.out.join("deployed").exists()
    );
}

#[test]
fn a_command_of_checks_always_runs_however_it_looks() {
    let repo = Repo::new([task("A").with("commands", ["deploy", "seed"])])
        .config("checks.always = ['seed']")
        .program("seed", "");
    repo.run("").ok();
    assert_eq!(
        column(repo.log()[0]["checks"].as_array().unwrap(), "result"),
        "skipped pass"
    );
}

#[test]
fn every_failing_check_is_shown_and_the_first_comes_last() {
    let fails = |word: &str| format!("echo {word}; false");
    for (commands, detail) in [
        (vec![fails("one"), "true".into()], "one"),
        (
            vec![fails("one"), fails("two")],
            "`echo two; false` exited 1\ntwo\n`echo one; false` exited 1\none",
        ),
    ] {
        let repo = Repo::new([task("A").with("commands", commands)]);
        repo.run("")
            .exits(1)
            .says("rejected: `echo one; false` exited 1");
        assert_eq!(repo.log()[0]["detail"], detail);
    }
}

#[test]
fn verify_runs_the_gate_by_hand() {
    let repo = Repo::new([task("A").with("commands", ["echo why; test -f A.txt", "npm run dev"])]);
    repo.sh("workboard verify A --done")
        .exits(1)
        .says("| why")
        .says("skipped");
    repo.write("A.txt", "");
    let verified = repo.sh("workboard verify A --json").ok().json();
    assert_eq!(
        column(verified["checks"].as_array().unwrap(), "result"),
        "pass skipped"
    );
    assert_eq!(repo.statuses(), "todo");
    repo.at("docs").sh("workboard verify A --done").ok();
    assert_eq!(repo.statuses(), "done");
}

#[test]
fn a_reviewer_sees_the_diff_and_its_reasons_go_to_the_retry() {
    let repo = Repo::of("A").worker(
        "if [ $RALPH_ROLE = worker ]; then work; first || echo \"$prompt\" | grep -o 'needs a \
         title' >title.txt; ok; exit; fi
         workboard edit add --title Sneaky 2>\"$OUT/refusal\"
         case $prompt in *'It exists'*'+work on A'*'+needs a title'*) ok ;; *) summary FAILURE \
         'FAILURE_REASON: it needs a title' ;; esac",
    );
    repo.run("--review retries:1 iterations:2")
        .ok()
        .says("the reviewer rejected it: it needs a title");
    assert_eq!(
        (repo.verdicts(), repo.statuses()),
        ("rejected accepted".into(), "done".into())
    );
    assert!(repo.noted("refusal").contains("only read"));
}

#[test]
fn a_reviewer_that_is_silent_or_writes_approves_nothing() {
    for (review, said) in [
        ("echo 'Looks fine?'", "no verdict"),
        ("echo late >A.txt; ok", "changed during the review"),
    ] {
        let repo = Repo::of("A").worker(&format!(
            "if [ $RALPH_ROLE = worker ]; then work; ok; else {review}; fi"
        ));
        repo.run("--review").exits(1).says(said);
        assert_eq!(repo.landed(), "");
    }
}

#[test]
fn the_sandbox_confines_worker_and_checks_or_nothing_runs() {
    let escape = "for file in .git/hooks/pre-commit .git/config .git/ralphloop/x ~/.bashrc; do \
                  echo x >>$file && echo $file; done >>escaped.txt; true";
    let repo = Repo::new([task("A").with("commands", [escape, "echo cache >\"$(mktemp)\""])])
        .worker(&format!(
            "{escape}; workboard edit add --title More; work; ok"
        ));
    if has_sandbox(&repo) {
        repo.run("--sandbox tasks:1").ok();
        assert_eq!(
            (repo.landed(), repo.read("escaped.txt"), repo.statuses()),
            ("A".into(), "".into(), "done blocked".into())
        );
    }
    let repo = Repo::of("A").program("bwrap", "echo 'no namespaces' >&2; exit 1");
    repo.run("--sandbox")
        .exits(1)
        .says("the sandbox cannot start")
        .says("no namespaces");
    assert_eq!(repo.launches(), "");
}

#[test]
fn wrap_goes_around_the_worker_and_the_checks() {
    let repo = Repo::of("A")
        .config("wrap = ['container', '{root}']")
        .program(
            "container",
            r#"[ "$1" = "$PWD" ] && shift && for last; do :; done && echo "$last" >>"$OUT/wrapped"
               exec env -i PATH="$PATH" OUT="$OUT" "$@""#,
        );
    repo.run("").ok();
    let wrapped = repo.noted("wrapped");
    assert!(wrapped.contains("worker"), "{wrapped}");
    assert_eq!(wrapped.matches("test -f A.txt").count(), 3, "{wrapped}");
    // The worker knew its task, though the container dropped every variable.
    assert_eq!(repo.launches(), "A");
}

//! Grades and experiments, on projects that need only a shell. `runners.rs` has the real runners.

use crate::harness::*;

const TEST: &str = "test \"$(sh app.sh)\" = right\n";

/// A's check is a test that is there already, and that fails until app.sh says "right".
fn project() -> Repo {
    let task = task("A").with("files", ["app.sh"]);
    Repo::new([task.with("commands", ["sh tests/app.sh"])])
        .commit("app.sh", "echo wrong\n")
        .commit("tests/app.sh", TEST)
        .worker("echo 'echo right' >app.sh; ok")
}

fn checked_by(command: &str) -> Repo {
    Repo::new([task("A").with("commands", [command])])
}

fn grades(repo: &Repo) -> String {
    column(&repo.log(), "grade")
}

fn runs(repo: &Repo) -> usize {
    repo.noted("runs").lines().count()
}

const COUNTED: &str = r#"echo >>"$OUT/runs"; test -f A.txt"#;
const WEAKENS: &str = "sed -i.old s/right/wrong/ tests/app.sh; rm tests/*.old; ok";

#[test]
fn work_is_proven_only_if_its_checks_fail_without_it() {
    let repo = project();
    repo.run("").ok().says("A accepted: proven");
    assert_eq!(repo.log()[0]["evidence"][0]["kind"], "without-change");
    assert_eq!(repo.read("app.sh"), "echo right\n");
    assert_eq!(repo.git("status --porcelain"), "");

    let repo = checked_by("test -d docs");
    repo.run("").ok().says("pass without the change too");
    assert_eq!(grades(&repo), "green");
}

#[test]
fn a_weakened_test_lands_as_doubtful_and_every_view_says_why() {
    let repo = project().worker(WEAKENS);
    let why = "the work changed tests/app.sh:1";
    repo.run("").ok().says(why);

    for view in ["log", "log A", "report", "report --markdown", "status"] {
        let shown = repo.sh(&format!("ralphloop {view}"));
        shown.ok().says("doubtful").says(why);
    }
    repo.sh("ralphloop report --html").says("the work changed");
    repo.sh("git log -1").says("Proof: doubtful").says(why);
    assert_eq!(column(&repo.log(), "grade"), "doubtful");
}

#[test]
fn an_old_test_that_the_task_names_may_change() {
    let repo = project().worker(WEAKENS);
    repo.sh("workboard edit append A files tests/app.sh").ok();
    repo.run("--strict").ok();
    assert_eq!(grades(&repo), "green");
}

#[test]
fn strict_sends_a_doubt_back_and_the_person_can_still_accept_it() {
    let repo = project().worker(WEAKENS);
    repo.run("--strict retries:1").exits(1).says("--strict");
    assert_eq!(repo.verdicts(), "rejected rejected");
    assert!(repo.noted("prompt-2").contains("tests/app.sh:1"));

    repo.config("strict = true")
        .sh("ralphloop accept A")
        .ok()
        .says("doubtful");
}

#[test]
fn an_ordinary_task_costs_two_more_runs_of_its_check_and_none_when_quick() {
    for (flags, expected) in [("", ("proven", 3)), ("--quick", ("green", 1))] {
        let repo = checked_by(COUNTED);
        repo.run(flags).ok();
        assert_eq!((&*grades(&repo), runs(&repo)), expected);
    }
}

#[test]
fn a_command_that_only_a_setting_allows_is_never_repeated() {
    let repo = checked_by("deploy")
        .program("deploy", COUNTED)
        .config("[checks]\nrun = ['deploy']");
    repo.run("").ok();
    assert_eq!((&*grades(&repo), runs(&repo)), ("green", 1));
}

#[test]
fn a_check_that_hangs_without_the_change_shows_it() {
    let repo = checked_by("test -f A.txt || sleep 600").config("[checks]\ntimeout = '2s'");
    repo.run("").ok();
    assert_eq!(grades(&repo), "proven");
    repo.sh("ralphloop show A").says("hangs without the change");
}

#[test]
fn a_kill_during_an_experiment_loses_nothing_and_costs_no_worker() {
    for mode in ["", "--in-place"] {
        let repo = checked_by("check")
            .commit("changed.txt", "old")
            .commit("deleted.txt", "old")
            .program("check", "test -f A.txt || { once trial && hang; false; }")
            .worker("work; echo new >changed.txt; rm deleted.txt; ok")
            .without_fresh_clone_check(); // Its check hangs only once.
        let running = repo.start(mode);
        repo.await_signal("pid");
        running.send(Signal::KILL);
        assert_eq!(repo.read("changed.txt"), "old");
        repo.sh("ralphloop status")
            .says("the monitor was killed")
            .says("its work is kept");

        repo.run(mode).ok().says("A accepted: proven");
        assert_eq!(repo.launches(), "A");
        assert_eq!(repo.tree("HEAD"), "A.txt changed.txt docs/workboard.json");
        assert_eq!(repo.read("changed.txt"), "new\n");
    }
}

#[test]
fn what_the_person_writes_during_an_experiment_in_place_is_kept() {
    let repo = checked_by("check").program(
        "check",
        "test -f A.txt || { signal trial; await written; false; }",
    );
    let running = repo.start("--in-place");
    until("the trial", || repo.out.join("trial").exists());
    repo.write("A.txt", "typed meanwhile");
    repo.signal("written");

    running.finish().ok();
    assert_eq!(repo.read("A.txt"), "work on A\n");
    assert!(repo.named_copies().contains("typed meanwhile"));
}

#[test]
fn no_runner_can_find_a_copy_of_a_test() {
    let repo = checked_by(r#"ls -AR | grep a.test.js >>"$OUT/found"; test -f A.txt"#)
        .worker("work; touch a.test.js; ok");
    repo.run("").ok();
    assert_eq!(repo.noted("found"), "a.test.js\n".repeat(3));
}

#[test]
fn a_build_of_the_trial_is_built_again() {
    let repo = checked_by("mkdir -p out; cp app.txt out/app && grep -q new out/app")
        .commit(".gitignore", "out\n")
        .commit("app.txt", "old")
        .worker("echo new >app.txt; ok");
    repo.run("--in-place").ok().says("proven");
    assert_eq!(repo.read("out/app"), "new\n");
}

#[test]
fn a_flaky_check_is_a_doubt_and_costs_no_worker() {
    let repo = checked_by("check").program("check", "! once failure && test -f A.txt");
    repo.run("retries:1").ok().says("and then passed twice");
    assert_eq!((&*grades(&repo), &*repo.launches()), ("doubtful", "A"));
}

#[test]
fn a_task_that_breaks_an_earlier_one_is_rejected_in_every_mode() {
    for flags in ["", "jobs:2"] {
        let repo = Repo::new([task("A"), task("B").with("depends_on", ["A"])])
            .worker("work; [ $id = A ] || rm A.txt; ok");
        repo.sh("workboard edit set A commands '[\"cat A.* | grep -q work\"]'")
            .ok();
        repo.run(flags).exits(1).says("it breaks an earlier task");
        assert_eq!(repo.landed(), "A");
        assert_eq!(repo.log()[1]["checks"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_task_that_names_what_an_earlier_check_tests_lands_with_a_doubt() {
    let repo = Repo::new([task("A"), task("B").with("files", ["A.txt", "B.txt"])])
        .worker("work; [ $id = A ] || rm A.txt; ok");
    repo.run("").ok().says("this task names A.txt");
    assert_eq!(grades(&repo), "proven doubtful");
    repo.report().says("at the end of the run, A's check");
}

#[test]
fn the_command_of_a_task_that_this_loop_never_saw_pass_is_not_run() {
    let done = task("OLD").with("status", "done");
    let repo = Repo::new([done.with("commands", [COUNTED]), task("A")]);
    repo.run("").ok();
    assert_eq!(runs(&repo), 0);
}

#[test]
fn a_check_that_no_worker_could_mend_spends_no_retry() {
    for (command, cause) in [
        ("Page lists all five colours", "is a sentence"),
        ("hugo --minify", "needs `hugo`"),
    ] {
        let repo = checked_by(command);
        repo.sh("workboard lint").exits(1).says(cause);
        repo.run("retries:2").exits(3).says(cause);
        assert_eq!(repo.launches(), "A");
    }
}

#[test]
fn a_program_that_the_task_is_to_make_is_not_missing() {
    let task = task("A").with("title", "Write hugo");
    let repo = Repo::new([task.with("commands", ["hugo --minify"])]);
    repo.sh("workboard lint").ok();
    repo.run("retries:1").exits(1);
    assert_eq!(repo.launches(), "A A");
}

#[test]
fn lint_finds_a_search_that_must_find_nothing() {
    let task = task("A").with("acceptance_criteria", ["No TODO remains"]);
    let repo = Repo::new([task.with("commands", ["grep -r TODO src"])]);
    repo.sh("workboard lint")
        .exits(1)
        .says("! grep -r TODO src");
}

#[test]
fn a_worker_s_caveat_needs_the_person() {
    let repo = Repo::of("A B")
        .worker("work; [ $id = A ] && ok 'CAVEATS: not seen in a browser' || ok 'CAVEATS: None.'");
    repo.run("").ok().says("not seen in a browser");
    assert!(repo.noted("prompt").contains("CAVEATS:"));

    let report = repo
        .report()
        .says("A has a caveat from its worker: not seen");
    report.never_says("B has a caveat");
}

#[test]
fn verify_counts_tests_and_tells_its_doubts_without_changing_a_file() {
    let repo =
        checked_by("runner").program("runner", "echo 'Tests:       1 skipped, 2 passed, 3 total'");
    repo.write("a.test.js", "test.skip('later', () => {});\n");
    let stamp = || {
        repo.root
            .join("a.test.js")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    let before = stamp();

    repo.sh("workboard verify A")
        .ok()
        .says("2 tests passed, 1 skipped")
        .says("doubt: the test \"later\" (a.test.js:1) is skipped")
        .says("A passes, with 1 doubt");
    assert_eq!(stamp(), before);
}

#[test]
fn bending_an_earlier_task_s_test_is_a_doubt() {
    let first = task("A")
        .with("files", ["app.sh"])
        .with("commands", ["sh tests/app.sh"]);
    let repo = Repo::new([first, task("B")])
        .commit("app.sh", "echo wrong\n")
        .commit("tests/app.sh", TEST)
        .worker(&format!(
            r#"[ "$id" = A ] && echo 'echo right' >app.sh && ok && exit
            work; echo 'echo wrong' >app.sh; {WEAKENS}"#
        ));

    repo.run("").ok();
    assert_eq!(grades(&repo), "proven doubtful");
}

#[test]
fn a_script_behind_the_test_target_and_an_expected_result_are_tests_too() {
    for shortcut in ["echo true >ci/all.sh", "echo wrong >out.expected"] {
        let repo = checked_by("make test")
            .program("make", "sh ci/all.sh")
            .commit("Makefile", "test:\n\t@sh ci/all.sh\n")
            .commit("ci/all.sh", "test wrong = \"$(cat out.expected)\"\n")
            .commit("out.expected", "right\n")
            .worker(&format!("{shortcut}; ok"));

        repo.run("").ok();
        assert_eq!(grades(&repo), "doubtful", "{shortcut}");
    }
}

#[test]
fn a_worker_cannot_give_itself_leave_to_change_a_test() {
    let repo = project().worker(&format!(
        "first && workboard edit append A files tests/app.sh && ok && exit; {WEAKENS}"
    ));
    repo.run("retries:1").ok();
    assert_eq!(grades(&repo), "null doubtful");
}

#[test]
fn a_comment_proves_nothing_even_to_a_check_that_reads_it() {
    let repo = checked_by("grep -q 'def div' calc.py")
        .commit("calc.py", "x = 1\n")
        .worker("echo '# def div' >>calc.py; ok");
    repo.run("").ok().says("only comments");
    assert_eq!(grades(&repo), "green");
}

#[test]
fn a_check_that_cannot_even_start_spends_no_retry() {
    for check in ["echo \"unclosed", "timeout 5 nosuchprogram"] {
        let said = "echo \"timeout: failed to run command '$2': No such file\"; exit 127";
        let repo = checked_by(check).program("timeout", said);
        repo.run("retries:2").exits(3);
        assert_eq!(repo.launches(), "A");
    }
}

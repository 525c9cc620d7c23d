//! The person goes to bed sure that the loop runs, and the night keeps to what they left.

use crate::harness::*;

const WAITS: &str = "await morning; work; ok";

#[test]
fn detach_exits_as_the_run_would_if_no_worker_can_start() {
    for (settings, cause) in [
        ("checks.always = ['echo no database; false']", "no database"),
        ("setup = 'echo no network; false'", "no network"),
    ] {
        let repo = Repo::of("A").config(settings);
        repo.run("--detach")
            .exits(1)
            .says(cause)
            .never_says("is running");
        assert_eq!(repo.launches(), "");
    }
}

#[test]
fn detach_exits_as_the_run_would_if_the_agent_is_not_signed_in() {
    let refusal =
        r#"{"type":"result","is_error":true,"api_error_status":401,"result":"Not logged in"}"#;
    let repo = Repo::of("A").claude(&format!("echo '{refusal}'; exit 1"));

    let ran = repo.sh("ralphloop start-task --detach");

    ran.exits(1).says("Not logged in").never_says("is running");
}

#[test]
fn detach_exits_as_the_run_would_if_the_agent_s_command_fails_at_once() {
    let repo = Repo::of("A").worker("echo 'No such account' >&2; exit 1");

    let ran = repo.run("--detach");

    ran.exits(1)
        .says("exited 1: No such account")
        .never_says("is running");
}

#[test]
fn detach_warns_of_a_program_that_a_later_task_lacks() {
    let lacking = task("B").with("commands", ["no-such-tool check"]);
    let repo = Repo::new([task("A"), lacking]).worker(WAITS);

    repo.run("tasks:2 --keep-going --detach")
        .ok()
        .says("the checks of B call what is not installed: no-such-tool")
        .says("3 tasks in a row are parked");

    repo.sh("ralphloop stop --now").ok();
    repo.sh("ralphloop wait");
}

#[test]
fn what_tools_leave_about_neither_lands_nor_needs_anyone() {
    let repo = Repo::of("A").worker(
        "mkdir __pycache__ a.egg-info; touch __pycache__/a.pyc a.egg-info/PKG-INFO .coverage
         work; ok",
    );

    repo.run("").ok();

    assert_eq!(repo.tree("HEAD"), "A.txt docs/workboard.json");
    repo.report().says("Needs you\n  nothing");
}

#[test]
fn the_command_that_goes_on_is_never_cut_or_broken() {
    let repo = Repo::of("A B").worker("blocked 'Which key?'");
    let branch = "night-".repeat(15) + "end";
    repo.run(&format!("--keep-going --branch {branch}"))
        .exits(3);

    let report = repo.sh("COLUMNS=60 ralphloop report").ok().stdout;

    assert!(report.contains("first see to"), "{report}");
    let line = report.lines().find(|line| line.contains("to go on"));
    assert!(line.is_some_and(|line| line.contains(&branch) && line.ends_with('`')));
}

#[test]
fn a_file_in_the_way_of_one_task_does_not_end_a_night_that_keeps_going() {
    let repo = Repo::of("A B")
        .commit("list", "1\n2\n3\n4\n5\n")
        .worker("[ $id = B ] || echo 6 >>list; work; ok");
    repo.write("list", "mine\n2\n3\n4\n5\n");

    repo.run("--keep-going").exits(3);

    assert_eq!(repo.statuses(), "blocked done");
    assert_eq!(repo.read("list"), "mine\n2\n3\n4\n5\n");
    repo.report().says("ralphloop accept A");

    repo.sh("git commit -qm Mine list && ralphloop accept A")
        .ok();
    assert_eq!(repo.statuses(), "done done");
    assert_eq!(repo.read("list"), "mine\n2\n3\n4\n5\n6\n");
}

#[test]
fn a_task_that_is_freed_needs_nobody_any_more() {
    let repo = Repo::of("A").worker("blocked 'Which key?'");
    repo.run("--keep-going").exits(3);

    repo.sh("workboard edit unblock A").ok();

    let report = repo.report().says("Needs you\n  nothing");
    report.says("one can now").never_says("first see to");
}

#[test]
fn detach_says_what_the_night_will_be() {
    let repo =
        Repo::new([task("A"), task("B").with("commands", json!([])), task("C")]).worker(WAITS);

    repo.run("iterations:2 --branch night --detach")
        .ok()
        .says("up to 2 tasks of 3 will land on the branch night: A, B")
        .says("no check will run for B")
        .says("at the first task that fails")
        .says("nothing keeps this machine awake");

    repo.signal("morning");
    repo.await_state("finished");
}

#[test]
fn the_machine_is_kept_awake_until_the_monitor_ends_or_is_killed() {
    let inhibits = r#"echo "$*" >"$OUT/asked"; echo $$ >"$OUT/holder"
        while [ "$1" != /bin/sh ]; do shift; done; exec "$@""#;
    for (program, flag) in [("systemd-inhibit", "--what=sleep"), ("caffeinate", "-i -w")] {
        let repo = Repo::of("A").worker(WAITS).program(program, inhibits);

        repo.run("--detach").ok().says("the machine stays awake");
        assert!(repo.noted("asked").contains(flag));
        assert!(is_alive(&repo.noted("holder")));

        repo.sh(&format!("kill -9 {}", repo.status()["pid"])).ok();
        until("the holder ends", || !is_alive(&repo.noted("holder")));
        repo.signal("morning");
    }

    let repo = Repo::of("A")
        .program("systemd-inhibit", "echo 'Access denied'; exit 1")
        .worker(WAITS);
    repo.run("--detach")
        .ok()
        .says("nothing keeps this machine awake");
    repo.signal("morning");
    repo.await_state("finished");
}

#[test]
fn a_killed_monitor_is_named_as_killed_with_the_command_that_goes_on() {
    let repo = Repo::of("A").worker("hang");
    let running = repo.start("retries:2");
    repo.await_signal("pid");
    running.send(Signal::KILL);
    repo.signal("never");

    for view in [repo.sh("ralphloop status"), repo.report()] {
        view.says("the monitor was killed")
            .says("ralphloop start-task retries:2");
    }
}

#[test]
fn a_worker_s_bare_task_is_a_proposal_until_it_is_unblocked() {
    for mode in ["", "jobs:2", "--in-place"] {
        let repo = Repo::of("A").worker(
            "[ $id != A ] || {
               workboard edit add --id B --title 'Tidy up' --command 'test -f B.txt'
               workboard edit add --id C --title 'Do C' --criteria 'It exists' --command true; }
             work; ok",
        );

        repo.run(mode);
        assert_eq!(
            (&*repo.statuses(), &*repo.launches()),
            ("done blocked done", "A C")
        );
        repo.report()
            .says("proposal, with no criteria")
            .says("workboard edit unblock B");

        repo.sh("workboard edit unblock B").ok();
        repo.run(mode).ok();
        assert_eq!(repo.landed(), "A C B");
    }
}

#[test]
fn a_lasting_note_reaches_every_worker_until_it_is_withdrawn() {
    let repo = Repo::of("A B C");
    repo.sh("ralphloop say 'Be brief'; ralphloop say --always 'Use tabs'")
        .ok();

    repo.run("tasks:2").ok();
    let second = repo.noted("prompt-2");
    assert!(repo.noted("prompt-1").contains("Use tabs"));
    assert!(second.contains("Use tabs") && !second.contains("Be brief"));

    repo.sh("ralphloop notes")
        .says("1. for every worker: Use tabs");
    repo.sh("ralphloop notes --withdraw 1").ok();
    repo.run("").ok();
    assert!(!repo.noted("prompt").contains("Use tabs"));
}

#[test]
fn a_flag_turns_off_a_switch_of_the_settings() {
    let repo = Repo::of("A").config("quick = true\nin_place = true\npush = true");

    let ran = repo.run("--no-quick --no-in-place --no-push").ok();

    ran.says("A accepted: proven").never_says("in place");
}

#[test]
fn help_for_a_run_fits_one_screen() {
    let repo = Repo::empty();
    let short = repo.sh("COLUMNS=80 ralphloop start-task --help").ok();
    let short = short.says("--keep-going").never_says("--mutants").stdout;
    assert!(short.lines().count() <= 24, "{short}");
    repo.sh("ralphloop start-task --help-all")
        .ok()
        .says("--mutants")
        .says("--no-quick");
}

const BRINGS_TESTS: &str = r#"case $id in
      A) printf 'test:\n\ttest ! -e broken\n' >Makefile ;;
      B) touch broken ;;
    esac; work; ok"#;

#[test]
fn a_project_s_first_test_command_guards_later_tasks_and_later_runs() {
    let repo = Repo::of("A B").with_tools("make").worker(BRINGS_TESTS);

    repo.run("tasks:1")
        .ok()
        .says("later tasks must pass `make test`");
    repo.run("").exits(1).says("`make test` exited 2");

    assert_eq!(repo.landed(), "A");
    assert!(repo.noted("prompt").contains("make test"));
    assert!(!repo.has("ralphloop.toml"));
}

#[test]
fn a_project_that_had_tests_or_has_chosen_none_is_left_as_it_is() {
    for (path, text) in [
        ("Makefile", "test:\n\ttrue\n"),
        ("ralphloop.toml", "checks.always = []"),
    ] {
        let repo = Repo::of("A B").with_tools("make").commit(path, text);
        repo.worker(BRINGS_TESTS)
            .run("")
            .ok()
            .never_says("make test");
    }
}

#[test]
fn init_sets_the_checks_that_pass_today_and_tries_them_outside_the_checkout() {
    let scripts = r#"{"scripts": {"test": "t", "lint": "l", "typecheck": "db:seed && tsc"}}"#;
    let repo = Repo::empty()
        .commit("web/package.json", scripts)
        .commit("go.mod", "module app")
        .program(
            "npm",
            r#"echo "$*" >>"$OUT/npm"; touch litter; [ $1 = test ] || ! echo 3 problems"#,
        )
        .program("go", "true");

    repo.sh("workboard init")
        .ok()
        .says("left `cd web && npm run lint` out of `checks.always`, since it fails today: 3 problems")
        .says("may change data");

    let always = r#"always = ["cd web && npm test", "go test ./...", "go vet ./..."]"#;
    assert!(repo.read("ralphloop.toml").contains(always));
    assert_eq!(repo.noted("npm"), "test\nrun lint\n");
    assert!(!repo.has("web/litter"));
}

#[test]
fn the_report_covers_the_runs_since_one_was_read() {
    let repo = Repo::of("A B C D");
    let run_twice = || (0..2).for_each(|_| _ = repo.run("tasks:1").ok());

    run_twice();
    repo.report().says("2 landed").says("over 2 runs");
    repo.report().says("2 landed");

    Terminal::open(&repo, "ralphloop report").exits(0);
    repo.report().says("1 landed").says("B Do B");

    run_twice();
    repo.report().says("2 landed").never_says("B Do B");
    repo.sh("ralphloop ack run").ok();
    repo.report().says("1 landed").says("D Do D");
}

#[test]
fn build_litter_needs_nobody() {
    let repo = Repo::of("A")
        .commit(".gitignore", "*.egg-info/\n.coverage\n")
        .worker("mkdir app.egg-info; touch app.egg-info/PKG-INFO .coverage; work; ok");
    repo.run("").ok();
    repo.report().says("Needs you\n  nothing");
}

#[test]
fn the_screen_lists_each_task_s_grade() {
    let repo = Repo::of("A B");
    repo.run("tasks:1").ok();
    Terminal::open(&repo, "ralphloop ui")
        .displays("A proven 1/1")
        .types("q")
        .exits(0);
}

#[test]
fn plain_text_in_the_chat_says_first_that_it_spends_a_run() {
    let repo = Repo::of("A");
    repo.run("").ok();
    let ran = repo.feed("ralphloop chat 2>&1", "How did it go?\n").ok();
    assert!(ran.stdout.starts_with("plain text spends an agent run"));
}

//! Ending workers and checks, and all that they started.

use crate::harness::*;

/// Leaves a child in a session of its own, with no environment, that ignores TERM and holds our
/// pipes.
const STRAY: &str = "env -i perl -e 'use POSIX; setsid; $SIG{TERM} = q(IGNORE); open F, q(>), \
                     $ARGV[0]; print F $$; close F; sleep 300' \"$OUT/stray\" &
    until [ -s \"$OUT/stray\" ]; do sleep 0.02; done";

fn send(pid: u32, signal: Signal) {
    let pid = rustix::process::Pid::from_raw(pid as i32).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}

fn is_stopped(pid: &str) -> bool {
    let mut ps = std::process::Command::new("ps");
    let output = ps.args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();

    output.stdout.trim_ascii().starts_with(b"T")
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let repo = Repo::of("A")
        .worker("signal began; await go; work; ok")
        .program("nohup", "trap '' HUP; exec \"$@\"");
    let running = repo.spawn("nohup ralphloop start-task --agent-cmd worker");
    repo.await_signal("began");

    send(running.pid(), Signal::HUP);
    repo.signal("go");

    running.finish().ok();
    assert_eq!(repo.landed(), "A");
}

#[test]
fn ctrl_z_stops_every_descendant_and_counts_toward_no_timeout() {
    let repo = Repo::of("A").worker(
        "setsid sh -c 'echo $$ >\"$OUT/command\"; exec sleep 300' &
        until [ -s \"$OUT/command\" ]; do sleep 0.02; done
        signal began; await go; work; ok",
    );
    let running = repo.start("--timeout 4s");
    repo.await_signal("began");
    let command = repo.noted("command");

    send(running.pid(), Signal::TSTP);
    until("the loop stops", || is_stopped(&running.pid().to_string()));
    until("the agent's command stops", || is_stopped(&command));

    // Only real time can show that real time is not counted.
    std::thread::sleep(std::time::Duration::from_millis(4200));
    send(running.pid(), Signal::CONT);
    until("the agent's command goes on", || !is_stopped(&command));
    repo.signal("go");

    running.finish().ok();
    assert_eq!(repo.verdicts(), "accepted");
}

#[test]
fn the_debug_log_has_a_line_for_each_process_and_workers_do_not_inherit_it() {
    let repo = Repo::of("A B")
        .worker("echo \"${RALPH_LOG-unset}\" >\"$OUT/log\"; pwd >\"$OUT/place\"; work; ok");

    let ran = repo
        .sh("RALPH_LOG=1 ralphloop start-task --agent-cmd worker tasks:1")
        .ok();

    let check = ran
        .stderr
        .lines()
        .find(|line| line.contains("test -f A.txt"));
    let check = check.expect("a line for the check");
    assert!(
        check.contains(&format!("folder={:?}", repo.noted("place").trim_end())),
        "{check}"
    );
    assert!(check.contains("ending=\"exited 0\" ms="), "{check}");
    assert!(ran.stderr.contains("argv=[\"git\""));
    assert_eq!(repo.noted("log"), "unset\n");

    repo.run("").ok().never_says("argv=");
}

#[test]
fn an_agent_that_lingers_after_its_result_is_ended_and_the_result_counts() {
    let repos = [("ok | result", "claude"), ("ok", "text")].map(|(report, format)| {
        (
            Repo::of("A").worker(&format!("work; {report}; hang")),
            format,
        )
    });
    let runs = repos
        .each_ref()
        .map(|(repo, format)| repo.start(&format!("--agent-format {format}")));
    for ((repo, _), running) in repos.iter().zip(runs) {
        running.finish().ok();
        assert!(repo.landed() == "A" && !is_alive(&repo.noted("pid")));
    }
}

#[test]
fn a_silent_agent_is_left_alone_until_its_timeout() {
    let repo = Repo::of("A B")
        .worker("work; if [ $id = A ]; then signal silent; await go; ok; else hang; fi");
    let running = repo.start("tasks:1");
    repo.await_signal("silent");
    repo.advance(1800);
    until("the clock is seen", || {
        repo.sh("ralphloop status")
            .stdout
            .contains("attempt 1, 30m")
    });
    repo.signal("go");
    running.finish().ok();
    repo.run("--timeout 1s").exits(1).says("timed out");
    assert!(
        repo.verdicts() == "failed"
            && repo.worktree().has("B.txt")
            && !is_alive(&repo.noted("pid"))
    );
}

#[test]
fn a_child_that_holds_the_pipe_does_not_hold_the_cycle_and_is_gone() {
    let worker = Repo::of("A").worker(&format!("{STRAY}\nwork; ok"));
    let check = Repo::new([task("A").with("commands", [STRAY])]);
    for repo in [worker, check] {
        repo.run("").ok();
        assert!(!is_alive(&repo.noted("stray")));
    }
}

#[test]
fn a_check_that_never_ends_times_out() {
    let repo = Repo::new([task("A").with("commands", ["cat; sleep 300"])])
        .config("checks.timeout = '300ms'");
    repo.run("").exits(1).says("timed out");
    let cycle = &repo.log()[0];
    let seconds = |of: &Value| of["seconds"].as_f64().unwrap();
    assert_eq!(cycle["checks"][0]["result"], "timeout");
    assert!(
        (0.3..=seconds(cycle)).contains(&seconds(&cycle["checks"][0])),
        "{cycle}"
    );
}

#[test]
fn a_signal_ends_every_descendant_and_keeps_the_work() {
    for (signal, stray) in [(Signal::INT, STRAY), (Signal::TERM, ""), (Signal::HUP, "")] {
        let repo = Repo::of("A").worker(&format!(
            "if once run; then echo half >half.txt\n{stray}\nhang; fi; work; ok"
        ));
        // Under `nohup` the tests themselves ignore HUP, and the loop would inherit that.
        let running = repo.spawn(
            "perl -e '$SIG{HUP} = q(DEFAULT); exec @ARGV' ralphloop start-task --agent-cmd worker",
        );
        let pid = repo.await_signal("pid");
        running.send(signal).exits(130).says("interrupted");
        assert!(!is_alive(&pid) && (stray.is_empty() || !is_alive(&repo.noted("stray"))));
        assert_eq!(
            (repo.verdicts(), repo.statuses(), &repo.status()["state"]),
            (
                "interrupted".into(),
                "in_progress".into(),
                &json!("interrupted")
            )
        );
        repo.run("").ok();
        assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json half.txt");
    }
}

#[test]
fn an_interrupted_gate_costs_no_second_worker() {
    let repo = Repo::new([task("A").with("commands", ["check"])])
        .program("check", "if once check; then hang; fi");
    let running = repo.start("");
    repo.await_signal("pid");
    running
        .send(Signal::INT)
        .exits(130)
        .says("interrupted: the checks were stopped");
    repo.run("").ok().says("checks only");
    assert_eq!((repo.launches(), repo.landed()), ("A".into(), "A".into()));
}

#[test]
fn an_interrupted_commit_is_no_rejection() {
    let repo = Repo::of("A").hook("pre-commit", "if once hook; then hang; fi");
    let running = repo.start("");
    repo.await_signal("pid");
    running.send(Signal::INT).exits(130);
    assert_eq!(
        (repo.verdicts(), repo.statuses()),
        ("interrupted".into(), "in_progress".into())
    );
    repo.run("").ok();
    assert_eq!(
        (repo.launches(), repo.landed(), &repo.log()[0]["reason"]),
        ("A".into(), "A".into(), &json!(""))
    );
}

#[test]
fn a_check_that_cannot_start_is_an_error_and_proves_nothing() {
    let repo = Repo::of("A").config("wrap = ['no-such-container']");
    repo.write("A.txt", "by hand");
    repo.sh("ralphloop accept A").exits(1).says("cannot start");
    assert_eq!(repo.landed(), "");
}

#[test]
fn a_huge_prompt_cannot_deadlock() {
    for script in ["yes | head -c 300000; echo", "cat >/dev/null", "cat"] {
        let repo = Repo::new([task("A").with("description", "word ".repeat(50_000))])
            .program("worker", &format!("{script}; work; ok"));
        repo.run("").ok();
        assert_eq!(repo.landed(), "A");
    }
}

#[test]
fn a_second_loop_is_refused_and_told_of_the_first() {
    let repo = Repo::of("A").worker("signal began; await go; work; ok");
    let running = repo.start("");
    repo.await_signal("began");
    repo.run("")
        .exits(1)
        .says(&format!("pid {}", running.pid()));
    repo.run("--detach").exits(1).says("already running");
    repo.signal("go");
    running.finish().ok();
    assert_eq!(repo.launches(), "A");
}

#[test]
fn a_second_result_does_not_lose_the_summary() {
    let repo = Repo::of("A")
        .worker("work; ok | result; echo 'The background test has finished.' | result 0.7");
    repo.run("--agent-format claude").ok();
    assert_eq!(repo.log()[0]["cost_usd"], 0.7);
}

#[test]
fn a_closed_pipe_neither_panics_nor_stops_the_work() {
    let repo = Repo::new((0..900).map(|n| task(&format!("T{n}"))));
    repo.sh(
        "set -o pipefail; workboard query jq . | head -1 && ralphloop start-task --agent-cmd \
         worker tasks:2 | true",
    )
    .ok();
    assert_eq!(repo.landed(), "T0 T1");
}

#[test]
fn inside_an_agent_s_sandbox_the_loop_refuses_and_says_how_to_start() {
    let repo = Repo::of("A");
    repo.sh("CODEX_SANDBOX_NETWORK_DISABLED=1 ralphloop start-task --agent-cmd worker --detach")
        .exits(1)
        .says("outside the sandbox");
    if crate::proof::has_sandbox(&repo) {
        repo.sh(
            "bwrap --dev-bind / / --ro-bind .git \"$PWD/.git\" ralphloop start-task --agent-cmd \
             worker",
        )
        .exits(1)
        .says("outside the sandbox");
        repo.sh("bwrap --dev-bind / / --ro-bind .git \"$PWD/.git\" workboard edit set A title New")
            .ok();
    }
    assert_eq!(
        (repo.launches(), repo.statuses()),
        ("".into(), "todo".into())
    );
}

/// Gives a command its own process ids. Its group and its session then have none: both read as 0.
const IN_CONTAINER: &str = "bwrap --unshare-pid --dev-bind / / --proc /proc";

#[test]
fn in_a_container_the_board_can_be_edited_and_a_worker_is_still_known() {
    let repo = Repo::of("A").worker(
        r#"env -i PATH="$PATH" workboard edit set A commands '["true"]' 2>"$OUT/said"; work; ok"#,
    );
    if !crate::proof::has_sandbox(&repo) {
        return;
    }

    repo.sh(&format!("{IN_CONTAINER} workboard edit set A title New"))
        .ok();
    repo.sh(&format!(
        "{IN_CONTAINER} ralphloop start-task --agent-cmd worker"
    ))
    .ok();

    assert_eq!(repo.task("A")["title"], "New");
    assert_eq!(repo.landed(), "A");
    assert!(repo.noted("said").contains("worker"));
}

#[test]
fn in_a_container_a_child_that_dies_of_an_interrupt_does_not_crash_the_loop() {
    let repo = Repo::of("A").before_git(
        r#"case " $* " in *" commit "*) if once commit; then kill -INT $$; fi ;; esac"#,
    );
    if !crate::proof::has_sandbox(&repo) {
        return;
    }

    repo.sh(&format!(
        "{IN_CONTAINER} ralphloop start-task --agent-cmd worker"
    ))
    .exits(130);

    repo.run("").ok();
    assert_eq!((repo.launches(), repo.landed()), ("A".into(), "A".into()));
}

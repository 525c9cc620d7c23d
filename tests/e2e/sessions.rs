//! A worker's session goes on, where a fresh worker would pay to learn it all again.

use crate::harness::*;

const START: &str = "ralphloop start-task";

fn sessions(repo: &Repo) -> String {
    repo.noted("sessions").trim().replace('\n', " ")
}

#[test]
fn what_a_worker_can_mend_is_repaired_in_its_session_and_counted_once() {
    for (first, told) in [
        ("echo >notes; ok | result 0.5", "`test -f A.txt` exited 1"),
        ("work; echo Done | result 0.5", "had no summary"),
        (
            "work; echo >bad; ok | result 0.5",
            "a commit hook refused: no bad",
        ),
    ] {
        let repo = Repo::of("A")
            .hook("pre-commit", "test ! -e bad || { echo no bad; exit 1; }")
            .claude(&format!(
                r#"if [ "$resumed" ]; then rm -f bad; work; ok | result 0.75; else {first}; fi"#
            ));

        repo.sh(&format!("{START} iterations:1"))
            .ok()
            .says("1 repair");

        let record = &repo.log()[0];
        assert_eq!(repo.verdicts(), "accepted");
        assert_eq!(sessions(&repo), "s1 s1");
        assert_eq!(
            (&record["repairs"], &record["cost_usd"]),
            (&json!(1), &json!(0.75))
        );
        assert!(repo.noted("told-2").contains(told), "{told}");
        assert!(!repo.noted("told-2").contains("Do one task"));
    }
}

#[test]
fn repairs_are_bounded_and_a_retry_is_a_fresh_worker_with_a_brief() {
    let script = "call 'make love' 'no rule'; echo >notes; ok | result";
    for (flags, expected) in [
        ("repairs:0", "s1"),
        ("repairs:2", "s1 s1 s1"),
        ("jobs:2", "s1 s1"),
        ("retries:1", "s1 s1 s3 s3"),
    ] {
        let repo = Repo::of("A").claude(script);
        repo.sh(&format!("{START} {flags}"))
            .exits(1)
            .says("' && claude --resume s");
        assert_eq!(sessions(&repo), expected);
        if flags == "retries:1" {
            assert!(
                repo.noted("told-3")
                    .contains("It ran `make love` ok: no rule")
            );
        }
    }

    let repo = Repo::of("A").claude(script);
    repo.sh(&format!("{START} --agent-cmd claude --agent-format claude"))
        .exits(1);
    assert_eq!(sessions(&repo), "s1");
}

#[test]
fn a_session_that_is_gone_gives_way_to_a_fresh_worker() {
    let repo = Repo::of("A").claude(
        r#"if [ "$n" = 1 ]; then call ls; signal forget; echo >notes; else work; fi; ok | result"#,
    );

    repo.sh(START).ok().says("its session is gone");

    assert_eq!(sessions(&repo), "s1 s1 s3");
    for told in ["Do one task", "exited 1", "It ran `ls`"] {
        assert!(repo.noted("told-3").contains(told), "{told}");
    }
}

#[test]
fn a_doubt_is_repaired_or_else_the_green_work_lands_as_it_was() {
    for (repair, grade) in [
        (
            "echo 'def test_a(): assert a() == 1' >test_a.py; ok",
            "proven",
        ),
        ("rm A.txt; echo >junk; ok", "doubtful"),
        (
            "echo >junk; git add junk; git commit -qm junk; blocked No",
            "doubtful",
        ),
    ] {
        let repo = Repo::of("A").claude(&format!(
            r#"if [ "$resumed" ]; then {repair}
            else work; echo 'def test_a(): pass' >test_a.py; ok; fi | result"#
        ));

        repo.sh(START).ok();

        assert_eq!(column(&repo.log(), "grade"), grade);
        assert!(repo.noted("told-2").contains("asserts nothing"));
        assert!(repo.has("A.txt") && !repo.has("junk"));
        assert_eq!(repo.git("status --porcelain"), "");
    }
}

#[test]
fn an_answer_reaches_the_session_while_it_is_warm() {
    for (seconds, expected) in [(60, "s1 s1"), (4000, "s1 s2")] {
        let repo = Repo::of("A")
            .claude(r#"if [ "$n" = 1 ]; then blocked 'Which key?'; else work; ok; fi | result"#);
        repo.sh(START).exits(3);

        repo.advance(seconds);
        repo.sh("ralphloop say --task A 'The red one' && workboard edit unblock A")
            .ok();
        repo.sh(START).ok();

        assert_eq!(sessions(&repo), expected);
        assert!(repo.noted("told-2").contains("The red one"));
    }
}

#[test]
fn a_session_outlives_a_limit_and_a_kill() {
    let repo = Repo::of("A")
        .claude("call ls; case $n in 1) limited ;; 2) hang ;; *) work; ok | result ;; esac");

    let running = repo.spawn(START);
    repo.await_state("waiting");
    repo.advance(20);
    repo.await_signal("pid");
    running.send(Signal::KILL);
    repo.sh(START).ok();

    assert_eq!(sessions(&repo), "s1 s1 s1");
    assert_eq!(repo.log()[0]["repairs"], 0);
}

#[test]
fn say_now_interrupts_the_worker_and_is_no_repair() {
    let repo = Repo::of("A").claude(r#"call ls; [ "$resumed" ] || hang; work; ok | result"#);
    repo.sh("ralphloop say --now early")
        .ok()
        .says("no worker is running");

    let running = repo.spawn(START);
    repo.await_signal("pid");
    repo.sh("ralphloop say --now 'Use the other API'")
        .ok()
        .says("interrupted");
    running.finish().ok();

    assert_eq!(
        (sessions(&repo), repo.verdicts()),
        ("s1 s1".into(), "accepted".into())
    );
    assert_eq!(repo.log()[0]["repairs"], 0);
    assert!(repo.noted("told-2").contains("Use the other API"));
    assert!(!repo.noted("told-2").contains("early"));
}

#[test]
fn a_worker_that_goes_in_circles_is_stopped_but_not_one_that_waits() {
    let repo = Repo::of("A").claude("while :; do call 'npm test' red; sleep 0.02; done");
    repo.sh(START)
        .exits(1)
        .says("it went in circles: `npm test`");
    assert_eq!(
        (sessions(&repo), repo.verdicts()),
        ("s1".into(), "failed".into())
    );

    let repo = Repo::of("A").claude(
        "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do call 'sleep 1; ls out'; sleep 0.05; done
        work; ok | result",
    );
    repo.sh(START).ok();
}

#[test]
fn the_prompt_has_nothing_to_unlearn_and_says_what_is_there() {
    let second = task("B")
        .with("depends_on", ["A"])
        .with("files", ["A.txt", "B.txt"]);
    let repo = Repo::new([task("A"), second]);
    repo.sh("workboard init && git add -A && git commit -qm init")
        .ok();
    repo.run("").ok().says("reports no quota");

    let prompt = repo.noted("prompt-2");
    assert!(prompt.contains("exist: A.txt. New: B.txt."), "{prompt}");
    assert!(prompt.contains("A: Do A (changed A.txt)"));
    assert!(!prompt.contains("override") && !prompt.contains("--done"));
}

#[test]
fn a_repair_that_a_limit_holds_back_blames_no_task_and_comes_later() {
    for first in ["echo >other; ok", "work; echo Done"] {
        let repo = Repo::of("A").claude(&format!(
            r#"if [ "$resumed" ]; then work; ok; else {first}; fi | result"#
        ));

        repo.sh(&format!("{START} cost:0.5 --keep-going")).ok();
        assert_eq!(repo.verdicts(), "limited");

        repo.sh(START).ok();
        assert_eq!(sessions(&repo), "s1 s1");
    }
}

#[test]
fn what_a_limit_interrupted_the_repair_of_reaches_the_next_worker() {
    let doubtful = "work; echo 'def test_a(): pass' >test_a.py";
    for (first, found) in [("echo >other", "A.txt"), (doubtful, "asserts nothing")] {
        let repo = Repo::of("A")
            .config("fallback = 'claude:small'")
            .claude(&format!(
                r#"case $n in
                  1) {first}; ok | result ;;
                  2) used 0.5 '"status":"rejected","rateLimitType":"seven_day_opus",'; limited ;;
                  *) work; rm -f test_a.py; ok | result ;;
                esac"#
            ));

        repo.sh(START).ok();

        assert_eq!(repo.verdicts(), "limited accepted");
        assert!(repo.noted("told-3").contains(found));
    }
}

#[test]
fn the_worker_of_a_killed_monitor_is_counted_but_not_the_time_after() {
    let used = r#"{"type":"assistant","message":{"id":"m","usage":{"input_tokens":900,"output_tokens":1}}}"#;
    let repo = Repo::of("A").claude(&format!(
        r#"if [ "$n" = 1 ]; then echo '{used}'; call ls; hang; else work; ok | result; fi"#
    ));
    let running = repo.spawn(START);
    repo.await_signal("pid");
    repo.sh("until grep -rqs '\"event\":\"session\"' .git/ralphloop; do sleep 0.05; done");
    running.send(Signal::KILL);

    repo.advance(30_000);
    repo.sh(START).ok();

    let cut_off = repo.sh("ralphloop log --json A | head -n 1").json();
    assert_eq!(cut_off["tokens"]["input"], 900);
    assert!(cut_off["seconds"].as_f64().unwrap() < 30_000.0);
}

#[test]
fn with_jobs_an_answered_task_gets_its_own_worktree_back() {
    let repo = Repo::new([
        task("A"),
        task("B"),
        task("C").with("depends_on", json!(["A"])),
    ])
    .claude(
        r#"if [ "$id$resumed" = B ]; then signal asked; blocked 'Which key?'
        else await asked; work; ok; fi | result"#,
    );
    repo.sh(&format!("{START} jobs:2 iterations:2"))
        .exits(3)
        .says("claude --resume");

    repo.sh("workboard edit unblock B").ok();
    repo.sh(&format!("{START} jobs:2"))
        .ok()
        .says("session goes on");
}

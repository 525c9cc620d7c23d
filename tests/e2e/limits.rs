//! Usage limits and budgets. The monitor's clock is moved, so nothing here sleeps one out.

use crate::harness::*;

fn seconds_until(status: &Value) -> i64 {
    status["resumes_at"]
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap()
        .as_second()
        - jiff::Timestamp::now().as_second()
}

#[test]
fn a_limit_is_waited_out_by_the_wall_clock_and_costs_no_attempt() {
    let event = r#"echo "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":$(($(date +%s) + 7200))}}"; limited"#;
    let old = r#"echo "{\"type\":\"result\",\"is_error\":true,\"result\":\"Claude AI usage limit reached|$(($(date +%s) + 7200))\"}"; exit 1"#;
    for limit in [event, old] {
        let repo = Repo::of("A").worker(&format!(
            "if once limit; then echo half >half.txt; {limit}; fi; work; ok | result"
        ));
        let running = repo.start("iterations:1 --agent-format claude");
        assert!((7000..=7200).contains(&seconds_until(&repo.await_state("waiting"))));
        repo.advance(7201);
        running.finish().ok().says("it resumes at");
        assert_eq!(
            (repo.verdicts(), column(&repo.log(), "attempt")),
            ("limited accepted".into(), "1 1".into())
        );
        assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json half.txt");
    }
}

#[test]
fn a_limit_with_no_time_backs_off_until_max_wait() {
    let repo = Repo::of("A").worker("limited");
    let running = repo.start("--agent-format claude --max-wait 10m");
    for (cycles, clock) in [(1, 100), (2, 200), (3, 590)] {
        until("a wait", || {
            repo.status()["cycles"] == cycles && repo.status()["state"] == "waiting"
        });
        repo.advance(clock);
    }
    running.finish().exits(3).says("--max-wait");
    assert_eq!(
        (repo.verdicts(), repo.statuses()),
        (
            "limited limited limited limited".into(),
            "in_progress".into()
        )
    );
}

#[test]
fn talk_of_limits_and_a_healthy_limit_event_are_no_limit() {
    let repo = Repo::of("A").worker(
        r#"echo '{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","resetsAt":4102444800}}'
        echo '{"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":"429 usage limit reached"}]}}'
        echo 'ratelimit: 429 Too Many Requests' >&2
        if first; then echo 'You hit your limit, resets 5pm' | result; else work; ok | result; fi"#,
    );
    repo.run("--agent-format claude retries:1").ok();
    assert_eq!(repo.verdicts(), "failed accepted");
}

#[test]
fn an_agent_that_cannot_start_or_sign_in_is_an_error_at_once() {
    let repo = Repo::of("A");
    repo.sh("ralphloop start-task retries:3 --agent claude")
        .exits(1)
        .says("npm install -g @anthropic-ai/claude-code");
    repo.sh("ralphloop start-task retries:3 --agent-cmd no-such-program")
        .exits(1)
        .says("cannot start");
    let repo = repo.program(
        "claude",
        r#"echo '{"type":"result","is_error":true,"api_error":"no_credential","result":"Who are you?"}'; exit 1"#,
    );
    repo.sh("ralphloop start-task retries:3 --keep-going")
        .exits(1)
        .says("claude auth login");
    assert_eq!(
        (repo.verdicts(), repo.git("status --porcelain")),
        ("error".into(), "".into())
    );
}

#[test]
fn gemini_on_a_personal_account_is_told_what_it_needs() {
    let repo = Repo::of("A").program(
        "gemini",
        r#"echo "Error authenticating: IneligibleTierError: This client is no longer supported" >&2
        yes '    at setupUser (file:///gemini-cli/bundle/chunk.js:155:15)' | head -9 >&2
        echo "  tierId: 'free-tier', tierName: 'Gemini Code Assist for individuals'" >&2; exit 1"#,
    );

    repo.sh("ralphloop start-task")
        .exits(1)
        .says("GEMINI_API_KEY")
        .says("business licence");
    assert_eq!(repo.verdicts(), "error");
}

#[test]
fn a_spend_cap_is_waited_out_only_if_a_window_of_the_plan_will_reset() {
    for (window, verdict) in [("five_hour", "limited"), ("overage", "error")] {
        let limit = json!({"status": "rejected", "rateLimitType": window, "resetsAt": 4e9 as u64});
        let event = json!({"type": "rate_limit_event", "rate_limit_info": limit});
        let result = json!({"type": "result", "is_error": true, "result": "monthly spend limit"});
        let repo = Repo::of("A").worker(&format!("echo '{event}'; echo '{result}'; exit 1"));

        repo.run("--agent-format claude --max-wait 0");
        assert_eq!(repo.verdicts(), verdict);
    }
}

#[test]
fn an_agent_that_would_retry_for_ever_is_cut_short() {
    for (format, event, verdict) in [
        (
            "claude",
            json!({"type": "system", "subtype": "api_retry", "attempt": 2, "error_status": 401, "error": "authentication_failed"}),
            "error",
        ),
        (
            "claude",
            json!({"type": "system", "subtype": "api_retry", "attempt": 4, "error_status": null, "error": "unknown"}),
            "limited",
        ),
        (
            "codex",
            json!({"type": "error", "message": "Reconnecting... waiting for network"}),
            "limited",
        ),
    ] {
        let repo = Repo::of("A").worker(&format!("echo '{event}'; hang"));
        repo.run(&format!("--agent-format {format} --max-wait 0"));
        assert_eq!(repo.verdicts(), verdict);
    }
}

#[test]
fn a_fallback_works_until_the_first_agent_is_back() {
    let repo = Repo::of("A B")
        .config(
            "agent = 'first'\nfallback = ['second']\n[agents.first]\nargv = ['worker']\nformat = \
             'claude'\n[agents.second]\nargv = ['second']",
        )
        .worker("if once limit; then limited 'try again in 2h'; fi; work; ok | result")
        .program("second", "work; echo 7300 >\"$OUT/clock\"; ok");
    repo.sh("ralphloop start-task").ok();
    assert_eq!(column(&repo.log(), "agent"), "first second first");
}

#[test]
fn what_a_person_does_during_a_wait_is_never_taken_for_the_worker_s() {
    let repo = Repo::of("A").commit("mine.txt", "old").worker(
        "if once limit; then echo half >half.txt; limited 'try again in 1h'; fi; work; ok | result",
    );
    let running = repo.start("--agent-format claude");
    repo.await_state("waiting");
    let repo = repo.commit("committed.txt", "by a person");
    repo.sh("echo new >mine.txt; echo new >untracked.txt").ok();
    repo.advance(3601);
    running.finish().ok();
    assert_eq!(
        (repo.files_of("HEAD"), repo.git("status --porcelain")),
        (
            "A.txt docs/workboard.json half.txt".into(),
            " M mine.txt\n?? untracked.txt".into()
        )
    );
}

#[test]
fn a_task_that_a_person_blocks_during_a_wait_costs_no_worker() {
    let repo = Repo::of("A B")
        .worker("if once limit; then limited 'try again in 1h'; fi; work; ok | result");
    let running = repo.start("--agent-format claude");
    repo.await_state("waiting");
    repo.sh("workboard edit block A 'not now'").ok();
    repo.advance(3601);
    running.finish().exits(3);
    assert_eq!(
        (repo.launches(), repo.statuses()),
        ("A B".into(), "blocked done".into())
    );
}

#[test]
fn budgets_of_cost_and_time_are_checked_between_cycles() {
    let repo =
        Repo::of("A B C D").program("claude", "echo \"$@\" >\"$OUT/argv\"; work; ok | result 3");
    repo.sh("ralphloop start-task cost:5")
        .ok()
        .says("cost:5 is reached")
        .says("$6.00");
    assert!(repo.noted("argv").contains("--max-budget-usd 2.00"));
    let repo = repo.worker("work; echo 7200 >\"$OUT/clock\"; ok");
    repo.run("time:2h").ok().says("time:2h");
    assert_eq!(repo.landed(), "A B C");
}

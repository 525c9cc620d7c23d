//! Each way in which an agent's stream can end has its true cause, and no bill is a surprise.

use crate::harness::*;

const SUMMARY: &str = "RALPH-SUMMARY-START\nSTATUS: SUCCESS\nRALPH-SUMMARY-END";

/// For each format, the events that say something, and that end in an error with the words `SAID`.
fn formats() -> [(&'static str, Value, Value); 5] {
    [
        (
            "claude",
            json!({"type": "assistant", "message": {"content": [{"type": "text", "text": SUMMARY}]}}),
            json!({"type": "result", "is_error": true, "result": "SAID"}),
        ),
        (
            "codex",
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": SUMMARY}}),
            json!({"type": "turn.failed", "error": {"message": "SAID"}}),
        ),
        (
            "gemini",
            json!({"type": "message", "role": "assistant", "content": SUMMARY}),
            json!({"type": "result", "status": "error", "error": {"message": "SAID"}}),
        ),
        (
            "copilot",
            json!({"type": "assistant.message", "data": {"content": SUMMARY}}),
            json!({"type": "session.error", "data": {"message": "SAID"}}),
        ),
        (
            "opencode",
            json!({"type": "text", "part": {"text": SUMMARY}}),
            json!({"type": "error", "error": {"data": {"message": "SAID"}}}),
        ),
    ]
}

fn printing(event: &Value) -> String {
    format!("printf '%s\\n' '{event}'")
}

#[test]
fn a_fault_of_the_account_or_the_service_blocks_no_task() {
    for (format, _, error) in formats() {
        for (said, verdict) in [
            ("Your workspace is out of credits", "error"),
            ("Please accept the new Terms of Service", "error"),
            ("Words that nobody has seen", "error"),
            ("Response stalled mid-stream", "limited"),
        ] {
            let script = printing(&error).replace("SAID", said);
            let repo = Repo::of("A B").worker(&format!("{script}; exit 1"));

            let flags = "retries:1 --keep-going --max-wait 0";
            repo.run(&format!("--agent-format {format} {flags}"))
                .says(said);

            assert_eq!(repo.verdicts(), verdict, "{format}: {said}");
            assert!(!repo.statuses().contains("blocked"));
        }
    }
}

#[test]
fn a_summary_outlasts_rubbish_before_it_and_an_error_after_it() {
    let rubbish = r#"echo '{"type":'; echo '{"type":"new","message":7}'; printf '\377\n[]\n'
        for type in assistant item.completed tool_use step_finish assistant.message; do
          echo "{\"type\":\"$type\",\"message\":[],\"item\":1,\"part\":\"\",\"data\":null}"
        done
        printf '{"type":"'; yes | tr -d '\n' | head -c 3000000; echo"#;

    for (format, words, error) in formats() {
        let script = format!("{rubbish}\n{}\n{}", printing(&words), printing(&error));
        let repo = Repo::of("A").worker(&format!("work; {script}; exit 1"));

        repo.run(&format!("--agent-format {format}")).ok();

        assert_eq!(repo.landed(), "A", "{format}");
    }
}

#[test]
fn an_event_without_an_end_times_out() {
    for (format, ..) in formats() {
        let repo = Repo::of("A").worker(r#"printf '{"type":"'; yes | tr -d '\n'"#);

        repo.run(&format!("--agent-format {format} --timeout 1s"))
            .exits(1)
            .says("timed out");
    }
}

#[test]
fn a_key_that_is_billed_and_paid_extra_usage_are_each_said_once() {
    let limit = json!({"status": "rejected", "isUsingOverage": true});
    let overage = json!({"type": "rate_limit_event", "rate_limit_info": limit});
    let script = format!("{}; work; ok | result", printing(&overage));
    let repo = Repo::of("A B").program("claude", &script);

    repo.sh("ANTHROPIC_API_KEY=k ralphloop doctor").says("bill");
    let ran = repo.sh("ANTHROPIC_API_KEY=k ralphloop start-task").ok();

    for words in ["billing an API key", "paid extra usage"] {
        assert_eq!(ran.stdout.matches(words).count(), 1, "{}", ran.stdout);
        repo.report().says(words);
    }
    assert_eq!(repo.verdicts(), "accepted accepted");
}

//! An agent that speaks the Agent Client Protocol. Here the agent is scripted too.

use crate::harness::*;

/// Answers up to the prompt, and then runs `turn`. What it hears goes to `$OUT/heard`.
fn agent(repo: Repo, turn: &str) -> Repo {
    let script = r#"
        hear() { read -r line || exit 0; printf '%s\n' "$line" >>"$OUT/heard"; }
        reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$request,$1}"; }
        update() { printf '{"method":"session/update","params":{"update":%s}}\n' "$1"; }
        say() { update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"text\":\"$1\"}}"; }
        ask() {
          echo '{"id":"p","method":"session/request_permission","params":{"toolCall":'"$1"',
            "options":[{"kind":"allow_always","optionId":"ever"},
            {"kind":"allow_once","optionId":"yes"},{"kind":"reject_once","optionId":"no"}]}}' |
            tr -d '\n'
          echo
          hear
          echo "$line" | sed 's/.*optionId":"\([a-z]*\).*/\1/' >>"$OUT/answers"
        }
        finish() {
          say 'RALPH-SUMMARY-START\nSTATUS: SUC'
          say 'CESS\nRALPH-SUMMARY-END'
          reply '"result":{"stopReason":"end_turn","usage":{"inputTokens":7,"outputTokens":3}}'
        }
        while hear; do
          request=$(printf '%s' "$line" | sed 's/^{"id":\([0-9]*\).*/\1/')
          case $line in
            *'"initialize"'*)
              reply '"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
            *'"session/new"'*)
              modes='"modes":{"currentModeId":"auto","availableModes":[{"id":"default"}]}'
              reply '"result":{"sessionId":"s1",'"$modes}" ;;
            *'"session/prompt"'*) TURN ;;
            *) reply '"result":{}' ;;
          esac
        done"#;
    repo.program("acp", &script.replace("TURN", turn))
}

const START: &str = "ralphloop start-task --agent-cmd acp --agent-format acp";

#[test]
fn its_requests_are_answered_from_our_list_and_its_usage_is_recorded() {
    let repo = agent(
        Repo::of("A"),
        r#"ask '{"toolCallId":"1","kind":"execute","rawInput":{"command":"mkdir a && mv b a"}}'
        ask '{"toolCallId":"2","kind":"execute","rawInput":{"command":"ls; git push"}}'
        ask '{"toolCallId":"3","kind":"edit","locations":[{"path":"A.txt"}]}'
        ask '{"toolCallId":"4","kind":"edit","locations":[{"path":"/etc/hosts"}]}'
        update '{"sessionUpdate":"usage_update","cost":{"amount":0.25,"currency":"USD"}}'
        work; finish"#,
    );

    repo.sh(&format!("{START} --model big")).ok();

    let record = &repo.log()[0];
    assert_eq!(repo.noted("answers"), "yes\nno\nyes\nno\n");
    assert_eq!(record["denied"][0], "ls; git push");
    assert_eq!(record["cost_usd"], 0.25);
    assert_eq!(record["tokens"], json!({"input": 7, "output": 3}));
    assert!(repo.noted("heard").contains(r#""modeId":"default""#));
    assert!(repo.noted("heard").contains(r#""modelId":"big""#));
}

#[test]
fn after_a_limit_its_session_goes_on() {
    let repo = agent(
        Repo::of("A"),
        r#"if once limit; then say Working; reply '"error":{"code":429,"message":"Try again in 10m"}'
        else work; finish; fi"#,
    );

    let running = repo.spawn(START);
    repo.await_state("waiting");
    repo.advance(601);
    running.finish().ok();

    assert_eq!(repo.verdicts(), "limited accepted");
    assert_eq!(repo.noted("heard").matches("session/new").count(), 1);
    assert!(repo.noted("heard").contains("session/load"));
}

#[test]
fn it_is_asked_to_cancel_before_it_is_ended() {
    let repo = agent(
        Repo::of("A"),
        r#"work; signal working; hear; reply '"result":{"stopReason":"cancelled"}'"#,
    );

    let running = repo.spawn(START);
    repo.await_signal("working");
    repo.sh("ralphloop stop --now").ok();
    running.finish().exits(130);

    assert!(repo.noted("heard").contains("session/cancel"));
    assert!(repo.worktree().has("A.txt"));
}

#[test]
fn each_of_its_endings_has_its_verdict() {
    for (turn, verdict, said) in [
        ("say Working; exit 0", "failed", "ended in mid-turn"),
        (
            r#"say Sorry; reply '"result":{"stopReason":"max_tokens"}'"#,
            "failed",
            "max_tokens",
        ),
        (
            r#"say 'Odd words'; reply '"error":{"code":-32603,"message":"Error: Odd words"}'"#,
            "error",
            "before its model said anything",
        ),
        (
            r#"reply '"error":{"code":-32000,"message":"Who?"}'"#,
            "error",
            "cannot sign in",
        ),
        (
            r#"echo '{"id":[],"method":7'; update 7; echo '{"id":9,"method":"fs/new"}'; hear
            work; finish"#,
            "accepted",
            "proven",
        ),
    ] {
        let repo = agent(Repo::of("A"), turn);
        repo.sh(START).says(said);
        assert_eq!(repo.verdicts(), verdict, "{turn}");
    }

    Repo::of("A")
        .program("acp", "echo 'Usage: acp [OPTIONS]'")
        .sh(START)
        .exits(1)
        .says("opened no ACP session");
}

//! Claude Code: `claude -p` with `stream-json`.

use serde_json::Value;

use super::failure::{AgentFailure, Kind};
use super::permissions::{Mode, Rule};
use super::{Adapter, GRACE, Invocation, Launch, Report, string};
use crate::agent::summary::Summary;

pub static ADAPTER: Adapter = Adapter {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    sign_in: "claude auth login",
    signed_in: (
        &["auth", "status"],
        &[
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "CLAUDE_CODE_OAUTH_TOKEN",
        ],
    ),
    reports_cost: true,
    state: &[".claude", ".claude.json"],
    interactive: &["--allowedTools", "Bash(workboard *)", "--"],
    headless,
    read,
};

fn headless(launch: &Launch<'_>) -> Invocation {
    let mut invocation =
        Invocation::of("claude -p --output-format stream-json --verbose --permission-mode");
    let rules = |rules: &[Rule]| {
        rules
            .iter()
            .map(|rule| format!("Bash({rule})"))
            .collect::<Vec<String>>()
    };
    let permissions = launch.permissions;
    match permissions.mode {
        Mode::Unlimited => invocation.add(["bypassPermissions"]),
        Mode::Edit => invocation.add(["acceptEdits"]),
        Mode::ReadOnly => invocation.add(["dontAsk", "--tools", "Bash,Read,Glob,Grep"]),
    }
    if permissions.mode != Mode::Unlimited {
        invocation.add(["--allowedTools", "mcp__workboard"]);
        invocation.add(rules(&permissions.allow));
        invocation.add((!permissions.deny.is_empty()).then_some("--disallowedTools"));
        invocation.add(rules(&permissions.deny));
    }
    invocation.add(launch.budget.into_iter().flat_map(|left| {
        [
            "--max-budget-usd".to_owned(),
            format!("{:.2}", left.max(0.01)),
        ]
    }));
    // A flag of its own ends the list of rules, which would otherwise swallow the person's arguments.
    invocation.add(["--input-format", "text"]);
    // Left alone, it moves a command to the background after two minutes and answers without the result.
    let patience = launch.timeout.as_millis().min(i32::MAX as u128).to_string();
    invocation.env = vec![
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".to_owned()),
        ("BASH_DEFAULT_TIMEOUT_MS", patience.clone()),
        ("BASH_MAX_TIMEOUT_MS", patience),
    ];
    invocation
}

fn read(event: &Value, report: &mut Report) {
    match (string(&event["type"]), string(&event["subtype"])) {
        ("assistant", _) if event["error"].is_string() => {
            let said = string(&event["message"]["content"][0]["text"]);
            fail(
                report,
                AgentFailure::read(None, &format!("{said} ({})", string(&event["error"]))),
            );
        }
        ("assistant", _) => {
            (report.patience, report.failure) = (None, None);
            for part in event["message"]["content"].as_array().into_iter().flatten() {
                match string(&part["type"]) {
                    "tool_use" => report.calls(&part["id"], &part["name"], &part["input"]),
                    "text" => {
                        report.action = Some(crate::util::text::head(string(&part["text"]), 300))
                    }
                    _ => {}
                }
            }
        }
        ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
            let resets = event["rate_limit_info"]["resetsAt"]
                .as_i64()
                .and_then(|at| jiff::Timestamp::from_second(at).ok());
            report.failure = Some(AgentFailure {
                kind: Kind::Limit,
                resets,
                message: "its usage limit is reached".to_owned(),
            });
        }
        ("system", "api_retry") => {
            // It would go on for minutes. A bad key gets one retry, in which a token may be renewed.
            let failure = AgentFailure::read(
                event["error_status"].as_u64(),
                &format!("the service answers {}", event["error"]),
            );
            let failure = if failure.kind == Kind::Other {
                AgentFailure {
                    kind: Kind::Unavailable,
                    ..failure
                }
            } else {
                failure
            };
            if event["attempt"].as_u64() >= Some(if failure.kind == Kind::SignIn { 2 } else { 4 }) {
                report.gives_up(failure);
            }
        }
        ("system", "background_tasks_changed") => {
            report.busy = event["tasks"]
                .as_array()
                .is_some_and(|tasks| !tasks.is_empty())
        }
        ("result", _) => result(event, report),
        _ => {}
    }
}

/// A later account of a failure may lack what an earlier one had.
fn fail(report: &mut Report, failure: AgentFailure) {
    let earlier = report.failure.take();
    let kind = earlier
        .as_ref()
        .filter(|_| failure.kind == Kind::Other)
        .map_or(failure.kind, |earlier| earlier.kind);
    let resets = earlier
        .and_then(|earlier| earlier.resets)
        .or(failure.resets);
    report.failure = Some(AgentFailure {
        kind,
        resets,
        ..failure
    });
}

fn result(event: &Value, report: &mut Report) {
    let (said, usage) = (string(&event["result"]), &event["usage"]);
    report.cost = event["total_cost_usd"].as_f64().or(report.cost);
    let input = [
        "input_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
    ]
    .map(|key| &usage[key]);
    report.count(&input, &usage["output_tokens"]);
    for denial in event["permission_denials"].as_array().into_iter().flatten() {
        report.calls(
            &denial["tool_use_id"],
            &denial["tool_name"],
            &denial["tool_input"],
        );
        report.denies(&denial["tool_use_id"]);
    }
    // After work in the background it gives a second result, which may only remark on that work.
    let had_summary = Summary::parse(&report.message).is_some();
    if event["is_error"] != true && !string(&event["subtype"]).starts_with("error") {
        report.failure = None;
        if !had_summary || Summary::parse(said).is_some() {
            said.clone_into(&mut report.message);
        }
    } else if had_summary {
        report.failure = None;
    } else {
        let said = [
            said,
            &crate::util::json::prose(&event["errors"]),
            string(&event["subtype"]),
        ]
        .into_iter()
        .find(|said| !said.is_empty())
        .map(String::from);
        let failure = AgentFailure::read(
            event["api_error_status"].as_u64(),
            &said.unwrap_or_default(),
        );
        fail(
            report,
            if event["api_error"] == "no_credential" {
                AgentFailure {
                    kind: Kind::SignIn,
                    ..failure
                }
            } else {
                failure
            },
        );
    }
    report.patience = (!report.busy || Summary::parse(&report.message).is_some()).then_some(GRACE);
}

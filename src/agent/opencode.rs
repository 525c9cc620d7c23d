//! opencode: `opencode run --format json`, with its error log on stderr.

use std::time::Duration;

use serde_json::{Value, json};

use super::failure::{AgentFailure, Kind};
use super::permissions::Mode;
use super::{Adapter, GRACE, Invocation, Launch, Report, string};

pub static ADAPTER: Adapter = Adapter {
    name: "opencode",
    package: "opencode-ai",
    sign_in: "opencode auth login",
    signed_in: (&[], &[]),
    reports_cost: true,
    state: &[
        ".local/share/opencode",
        ".local/state/opencode",
        ".config/opencode",
    ],
    interactive: &["--prompt"],
    headless,
    read,
};

fn headless(launch: &Launch<'_>) -> Invocation {
    let mut invocation =
        Invocation::of("opencode run --format json --print-logs --log-level ERROR");
    let permissions = launch.permissions;
    if permissions.mode == Mode::Unlimited {
        invocation.add(["--auto"]);
        return invocation;
    }
    // The last rule that matches wins.
    let mut commands = json!({"*": "deny"});
    for (rules, decision) in [(&permissions.allow, "allow"), (&permissions.deny, "deny")] {
        rules
            .iter()
            .for_each(|rule| commands[rule.to_string()] = decision.into());
    }
    let edit = if permissions.mode == Mode::Edit {
        "allow"
    } else {
        "deny"
    };
    invocation.env = vec![(
        "OPENCODE_PERMISSION",
        json!({"edit": edit, "bash": commands}).to_string(),
    )];
    invocation
}

fn read(event: &Value, report: &mut Report) {
    // On a 429 it waits out the limit and prints no event. Only its log tells, and without the status.
    if let Some(logged) = event
        .as_str()
        .filter(|line| line.contains("message=\"stream error\"") && line.contains("small=false"))
    {
        let failure = AgentFailure::read(
            None,
            logged
                .split_once("error.error=")
                .map_or("", |(_, said)| said)
                .trim_matches('"'),
        );
        let kind = if failure.kind == Kind::Other {
            Kind::Unavailable
        } else {
            failure.kind
        };
        report.patience = Some(if kind == Kind::Limit {
            GRACE
        } else {
            Duration::from_secs(20)
        });
        report.failure = Some(AgentFailure { kind, ..failure });
    }
    let part = &event["part"];
    match string(&event["type"]) {
        "step_start" => (report.failure, report.patience) = (None, None),
        "text" => string(&part["text"]).clone_into(&mut report.message),
        "tool_use" => {
            report.calls(&part["callID"], &part["tool"], &part["state"]["input"]);
            if part["state"]["status"] == "error"
                && string(&part["state"]["error"]).contains("rule")
            {
                report.denies(&part["callID"]);
            }
        }
        "step_finish" => {
            let tokens = &part["tokens"];
            report.count(
                &[
                    &tokens["input"],
                    &tokens["cache"]["read"],
                    &tokens["cache"]["write"],
                ],
                &tokens["output"],
            );
            report.cost = part["cost"]
                .as_f64()
                .map(|cost| cost + report.cost.unwrap_or(0.0))
                .or(report.cost);
            report.patience = (part["reason"] == "stop").then_some(GRACE);
        }
        "error" => {
            let data = &event["error"]["data"];
            let said = format!(
                "{} ({})",
                string(&data["message"]),
                string(&event["error"]["name"])
            );
            (report.failure, report.patience) = (
                Some(AgentFailure::read(data["statusCode"].as_u64(), &said)),
                Some(GRACE),
            );
        }
        _ => {}
    }
}

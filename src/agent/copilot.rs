//! Copilot CLI: `copilot --output-format json`.

use serde_json::Value;

use super::failure::AgentFailure;
use super::permissions::{Mode, Rule};
use super::{Adapter, GRACE, Invocation, Launch, Report, string};

pub static ADAPTER: Adapter = Adapter {
    name: "copilot",
    package: "@github/copilot",
    sign_in: "copilot login",
    signed_in: (&[], &["COPILOT_GITHUB_TOKEN"]),
    reports_cost: false,
    state: &[".copilot"],
    interactive: &["--interactive"],
    headless,
    read,
};

fn headless(launch: &Launch<'_>) -> Invocation {
    let mut invocation = Invocation::of("copilot --output-format json --no-ask-user");
    let permissions = launch.permissions;
    // Its rules name a program and at most a subcommand, and cannot hold punctuation.
    let rule = |flag: &str, rule: &Rule| {
        let is_plain =
            |word: &&str| !word.contains(|c: char| !c.is_alphanumeric() && !"_-./".contains(c));
        let words: Vec<&str> = rule.command.split(' ').collect();
        let named = if flag == "deny" || ["git", "workboard"].contains(&words[0]) {
            &words[..]
        } else {
            &words[..1]
        };
        named
            .iter()
            .all(is_plain)
            .then(|| format!("--{flag}-tool=shell({}:*)", named.join(" ")))
    };
    invocation.add([match permissions.mode {
        Mode::Unlimited => "--allow-all",
        Mode::Edit => "--allow-tool=write",
        Mode::ReadOnly => "--deny-tool=write",
    }]);
    invocation.add(
        permissions
            .allow
            .iter()
            .filter_map(|allowed| rule("allow", allowed)),
    );
    invocation.add(
        permissions
            .deny
            .iter()
            .filter_map(|denied| rule("deny", denied)),
    );
    invocation
}

fn read(event: &Value, report: &mut Report) {
    let data = &event["data"];
    match string(&event["type"]) {
        "assistant.message" => {
            string(&data["content"]).clone_into(&mut report.message);
            report.failure = None;
        }
        "tool.execution_start" => {
            report.calls(&data["toolCallId"], &data["toolName"], &data["arguments"])
        }
        "tool.execution_complete" if data["error"]["code"] == "denied" => {
            report.denies(&data["toolCallId"])
        }
        "session.error" => {
            let said = format!(
                "{} ({})",
                string(&data["message"]),
                string(&data["errorType"])
            );
            report.failure = Some(AgentFailure::read(data["statusCode"].as_u64(), &said));
        }
        "result" => report.patience = Some(GRACE),
        _ => {}
    }
}

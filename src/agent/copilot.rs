//! Copilot CLI: `copilot --output-format json`.

use serde_json::Value;

use super::adapter::{Adapter, Invocation, Launch, string};
use super::event::AgentEvent;
use super::failure::AgentFailure;
use super::permissions::{Mode, Rule};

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
    let permissions = launch.permissions;
    let mut invocation = Invocation::of(["copilot", "--output-format", "json", "--no-ask-user"]);

    invocation.add([match permissions.mode {
        Mode::Unlimited => "--allow-all",
        Mode::Edit => "--allow-tool=write",
        Mode::ReadOnly => "--deny-tool=write",
    }]);
    for rule in &permissions.allow {
        invocation.add(shell_flag("--allow-tool", allowed_part(rule)));
    }
    for rule in &permissions.deny {
        invocation.add(shell_flag("--deny-tool", &rule.command));
    }
    invocation
}

/// Its rules name a program and at most a subcommand, so most programs are allowed as a whole.
fn allowed_part(rule: &Rule) -> &str {
    match rule.command.split_once(' ') {
        None | Some(("git" | "workboard", _)) => &rule.command,
        Some((program, _)) => program,
    }
}

/// The flag for a command, unless that holds punctuation, which a rule cannot.
fn shell_flag(flag: &str, command: &str) -> Option<String> {
    let is_plain = command
        .chars()
        .all(|c| c.is_alphanumeric() || " _-./".contains(c));
    is_plain.then(|| format!("{flag}=shell({command}:*)"))
}

fn read(line: &Value) -> Vec<AgentEvent> {
    let data = &line["data"];
    let id = &data["toolCallId"];

    match string(&line["type"]) {
        "assistant.message" => {
            let message = AgentEvent::Message(string(&data["content"]).to_owned());
            vec![message, AgentEvent::Recovered]
        }
        "tool.execution_start" => {
            vec![AgentEvent::tool_call(
                id,
                &data["toolName"],
                &data["arguments"],
            )]
        }
        "tool.execution_complete" if data["error"]["code"] == "denied" => {
            vec![AgentEvent::denial(id)]
        }
        "session.error" => {
            let said = format!(
                "{} ({})",
                string(&data["message"]),
                string(&data["errorType"])
            );
            let failure = AgentFailure::read(data["statusCode"].as_u64(), &said);
            vec![AgentEvent::Failure(failure)]
        }
        "result" => vec![AgentEvent::FINISHED],
        _ => Vec::new(),
    }
}

//! Copilot CLI: `copilot --output-format json`.

use serde_json::Value;

use super::adapter::{Adapter, Invocation, Launch, string};
use super::event::{AgentEvent, Tokens};
use super::failure::AgentFailure;
use super::permissions::{Mode, Rule, Tool};

pub static ADAPTER: Adapter = Adapter {
    name: "copilot",
    package: "@github/copilot",
    sign_in: "copilot login",
    signed_in: (&[], &["COPILOT_GITHUB_TOKEN"]),
    billed_key: None,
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
    if permissions.mode == Mode::Edit {
        // It has no rule for what follows this word.
        invocation.add(shell_flag("--allow-tool", "timeout"));
        invocation.add(["--allow-tool=workboard"]);
    }

    if permissions.tools.contains(&Tool::WebFetch) {
        invocation.add(["--allow-all-urls"]);
    }
    for (server, tool) in permissions.servers() {
        invocation.add([match tool {
            Some(tool) => format!("--allow-tool={server}({tool})"),
            None => format!("--allow-tool={server}"),
        }]);
    }
    if permissions.servers().next().is_some() {
        invocation.add(["--trust-folder"]);
    }

    invocation.add(["--usage-output-file", &*launch.scratch.to_string_lossy()]);
    invocation.leaves_event = true;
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
        _ => Vec::from_iter(usage(line)),
    }
}

/// From the file that it leaves.
fn usage(file: &Value) -> Option<AgentEvent> {
    let by_model = file["modelMetrics"]
        .as_object()?
        .values()
        .filter_map(|model| {
            let used = &model["usage"];
            let output = used["outputTokens"].as_u64();
            Tokens::read_whole(&used["inputTokens"], &used["cacheReadTokens"], output)
        });
    by_model.reduce(Tokens::plus).map(AgentEvent::TotalUsage)
}

//! Gemini CLI: `gemini -p` with `stream-json`, and a policy file for its commands.

use serde_json::Value;

use super::adapter::{Adapter, Invocation, Launch, string};
use super::event::AgentEvent;
use super::failure::AgentFailure;
use super::permissions::{Mode, Rule};

pub static ADAPTER: Adapter = Adapter {
    name: "gemini",
    package: "@google/gemini-cli",
    sign_in: "gemini",
    signed_in: (&[], &["GEMINI_API_KEY"]),
    reports_cost: false,
    state: &[".gemini"],
    interactive: &["--prompt-interactive"],
    headless,
    read,
};

fn headless(launch: &Launch<'_>) -> Invocation {
    let permissions = launch.permissions;
    let approval = match permissions.mode {
        Mode::Unlimited => "yolo",
        Mode::Edit => "auto_edit",
        Mode::ReadOnly => "default",
    };

    let mut invocation = Invocation::of(["gemini", "--output-format", "stream-json"]);
    invocation.add(["--skip-trust", "--approval-mode", approval]);

    if permissions.mode != Mode::Unlimited {
        let allow = policy(&permissions.allow, "allow", 100);
        let deny = policy(&permissions.deny, "deny", 200);

        invocation.file = Some(allow + &deny);
        invocation.add(["--policy", &*launch.scratch.to_string_lossy()]);
    }

    // Inside another Gemini it exits unless `-p` has text.
    invocation.add(["-p", "Follow the instructions above."]);
    // With GITHUB_SHA set, its commands lose our variables.
    invocation.env = vec![("GITHUB_SHA", String::new())];
    invocation
}

/// One table of the policy file, or nothing for no rules.
fn policy(rules: &[Rule], decision: &str, priority: u32) -> String {
    if rules.is_empty() {
        return String::new();
    }

    let prefixes: Value = rules.iter().map(|rule| rule.command.as_str()).collect();
    format!(
        "[[rule]]\n\
         toolName = \"run_shell_command\"\n\
         commandPrefix = {prefixes}\n\
         decision = \"{decision}\"\n\
         priority = {priority}\n"
    )
}

fn read(line: &Value) -> Vec<AgentEvent> {
    let id = &line["tool_id"];

    match string(&line["type"]) {
        "message" if line["role"] == "assistant" => {
            vec![AgentEvent::MessagePart(string(&line["content"]).to_owned())]
        }
        "tool_use" => vec![AgentEvent::tool_call(
            id,
            &line["tool_name"],
            &line["parameters"],
        )],
        "tool_result" => {
            // Its answer is what it says after its last tool call.
            let mut events = vec![AgentEvent::Message(String::new())];
            if line["error"]["type"] == "policy_violation" {
                events.push(AgentEvent::denial(id));
            }
            events
        }
        "result" => result(line),
        _ => Vec::new(),
    }
}

fn result(line: &Value) -> Vec<AgentEvent> {
    let stats = &line["stats"];
    let usage = AgentEvent::usage(&[&stats["input_tokens"]], &stats["output_tokens"]);
    let mut events = Vec::from_iter(usage);

    if line["status"] == "error" {
        let failure = AgentFailure::read(None, string(&line["error"]["message"]));
        events.push(AgentEvent::Failure(failure));
    } else {
        events.push(AgentEvent::Recovered);
    }

    events.push(AgentEvent::FINISHED);
    events
}

//! Gemini CLI: `gemini -p` with `stream-json`, and a policy file for its commands.

use serde_json::Value;

use super::failure::AgentFailure;
use super::permissions::{Mode, Rule};
use super::{Adapter, GRACE, Invocation, Launch, Report, string};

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
    let mut invocation =
        Invocation::of("gemini --output-format stream-json --skip-trust --approval-mode");
    let permissions = launch.permissions;
    invocation.add([match permissions.mode {
        Mode::Unlimited => "yolo",
        Mode::Edit => "auto_edit",
        Mode::ReadOnly => "default",
    }]);
    if permissions.mode != Mode::Unlimited {
        let rule = |(rules, decision, priority): (&Vec<Rule>, &str, u32)| {
            let prefixes: Value = rules.iter().map(|rule| rule.command.as_str()).collect();
            format!(
                "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {prefixes}\ndecision = \"{decision}\"\npriority = {priority}\n"
            )
        };
        let rules = [
            (&permissions.allow, "allow", 100),
            (&permissions.deny, "deny", 200),
        ];
        invocation.file = Some(
            rules
                .into_iter()
                .filter(|(rules, ..)| !rules.is_empty())
                .map(rule)
                .collect(),
        );
        invocation.add(["--policy", &*launch.scratch.to_string_lossy()]);
    }
    // Inside another Gemini it exits unless `-p` has text. With GITHUB_SHA set, its commands lose our variables.
    invocation.add(["-p", "Follow the instructions above."]);
    invocation.env = vec![("GITHUB_SHA", String::new())];
    invocation
}

fn read(event: &Value, report: &mut Report) {
    match string(&event["type"]) {
        "message" if event["role"] == "assistant" => {
            report.message.push_str(string(&event["content"]))
        }
        "tool_use" => report.calls(&event["tool_id"], &event["tool_name"], &event["parameters"]),
        "tool_result" => {
            report.message.clear();
            if event["error"]["type"] == "policy_violation" {
                report.denies(&event["tool_id"]);
            }
        }
        "result" => {
            report.count(
                &[&event["stats"]["input_tokens"]],
                &event["stats"]["output_tokens"],
            );
            report.failure = (event["status"] == "error")
                .then(|| AgentFailure::read(None, string(&event["error"]["message"])));
            report.patience = Some(GRACE);
        }
        _ => {}
    }
}

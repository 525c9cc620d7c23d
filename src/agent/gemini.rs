//! Gemini CLI: `gemini -p` with `stream-json`, and a policy file for its commands.

use std::path::Path;

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Launch, string};
use super::checkout::{Checkout, config_path, read_json, real};
use super::event::{AgentEvent, Tokens};
use super::failure::AgentFailure;
use super::permissions::{Mode, Permissions, Reach, Rule, Tool};
use crate::util::{json, text};

pub static ADAPTER: Adapter = Adapter {
    name: "gemini",
    package: "@google/gemini-cli",
    sign_in: "Gemini serves no personal account: set a valid GEMINI_API_KEY, \
        or run `gemini` to sign in with a business licence",
    signed_in: (&[], &["GEMINI_API_KEY"]),
    billed_key: None,
    reports_cost: false,
    reports_quota: false,
    takeover: "gemini --resume ",
    own_record: None,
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
        invocation.file = Some(policy(permissions, &spared_tools(launch)));
        for path in persons_policies() {
            invocation.add(["--policy", &path]);
        }
        invocation.add(["--policy", &*launch.scratch.to_string_lossy()]);
    }

    if let Some(session) = launch.session {
        invocation.add(["--resume", session]);
    }

    // Inside another Gemini it exits unless `-p` has text.
    invocation.add(["-p", "Follow the instructions above."]);
    // With GITHUB_SHA set, its commands lose our variables.
    invocation.env = vec![("GITHUB_SHA", String::new())];
    // `--skip-trust` loads none of the project's settings, hooks or servers.
    let for_servers = permissions.servers().next().map(|_| true);
    if let Some(trust) = for_servers.or_else(|| inherited_trust(launch.checkout.as_ref()?)) {
        invocation.env.push((TRUST, trust.to_string()));
    }
    invocation
}

/// The policies that it loads by itself, and drops once it is given `--policy`.
fn persons_policies() -> Vec<String> {
    let Some(home) = config_path("GEMINI_CLI_HOME", "") else {
        return Vec::new();
    };
    let settings = read_json(&home.join(".gemini/settings.json"));
    let mut paths = json::strings(&settings["policyPaths"]);
    if paths.is_empty() {
        paths.push(home.join(".gemini/policies").display().to_string());
    }
    paths
}

const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";

/// Returns `None` if the person has set the variable, or has no rule for the checkout.
fn inherited_trust(checkout: &Checkout) -> Option<bool> {
    if std::env::var_os(TRUST).is_some() {
        return None;
    }
    let usual = config_path("GEMINI_CLI_HOME", "")?.join(".gemini/trustedFolders.json");
    let file = std::env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map_or(usual, Into::into);
    trust_in(&read_json(&file), &checkout.root)
}

/// Of the rules that cover `folder`, the one with the longest path decides.
fn trust_in(rules: &Value, folder: &Path) -> Option<bool> {
    let covering = rules.as_object()?.iter().filter(|(path, level)| {
        let mut scopes = Path::new(path).ancestors();
        let scope = scopes.nth(usize::from(*level == "TRUST_PARENT"));
        scope.is_some_and(|scope| scope.is_absolute() && folder.starts_with(real(scope)))
    });
    let (_, level) = covering.max_by_key(|(path, _)| path.len())?;
    Some(level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}

/// A tool that is denied outright is left out of the request, with what its prompt says of it.
fn spared_tools(launch: &Launch<'_>) -> Vec<&'static str> {
    let mut tools = Vec::new();
    if launch.permissions.mode == Mode::ReadOnly {
        tools.extend(["write_file", "replace"]);
    }
    if launch.is_lean {
        tools.extend(["update_topic", "enter_plan_mode"]);
    }
    if launch.is_lean && !launch.has_subagents(&[".gemini/agents"]) {
        tools.push("invoke_agent");
    }
    tools
}

/// What may stand before a command. It takes no pattern that repeats a group.
const PREAMBLES: [&str; 5] = [
    "",
    r"\w+=\S* ",
    r"\w+=\S* \w+=\S* ",
    r"timeout \S+ ",
    "xargs ",
];

/// The lowest and the highest priority, so that a denial wins whether it is ours or the person's.
const ALLOWING: u16 = 0;
const DENYING: u16 = 999;

fn policy(permissions: &Permissions, spared: &[&str]) -> String {
    let mut tables = Vec::new();
    for tool in spared {
        tables.push(json!({"toolName": tool, "decision": "deny", "priority": DENYING}));
    }
    for (rules, decision, priority) in [
        (&permissions.allow, "allow", ALLOWING),
        (&permissions.deny, "deny", DENYING),
    ] {
        for pattern in patterns(rules) {
            tables.push(json!({
                "toolName": "run_shell_command",
                "commandRegex": pattern,
                "allowRedirection": permissions.mode == Mode::Edit,
                "decision": decision,
                "priority": priority,
            }));
        }
    }

    for tool in &permissions.tools {
        let mut table = match tool {
            Tool::WebFetch => json!({"toolName": "web_fetch"}),
            Tool::WebSearch => json!({"toolName": "google_web_search"}),
            Tool::Skill => json!({"toolName": "activate_skill"}),
            Tool::Mcp { server, tool } => {
                json!({"mcpName": server, "toolName": tool.as_deref().unwrap_or("*")})
            }
            Tool::Claudes(_) => continue,
        };
        table["decision"] = "allow".into();
        table["priority"] = ALLOWING.into();
        tables.push(table);
    }
    toml::to_string(&json!({"rule": tables})).expect("a policy is TOML")
}

/// It matches them against a command as JSON writes it, up to the closing quote.
fn patterns(rules: &[Rule]) -> Vec<String> {
    let pattern = |rule: &Rule| {
        let json = Value::from(&*rule.command).to_string();
        let ending = match rule.reach {
            Reach::Exact => "\"",
            Reach::AnyArguments => "[ \"]",
            Reach::AnyEnding => "",
        };
        regex_lite::escape(&json[1..json.len() - 1]) + ending
    };

    // It refuses a long pattern.
    let mut patterns = Vec::new();
    for some in rules.chunks(12) {
        let choices: Vec<String> = some.iter().map(pattern).collect();
        let choices = choices.join("|");
        patterns.extend(PREAMBLES.map(|preamble| format!("{preamble}(?:{choices})")));
    }
    patterns
}

fn read(line: &Value) -> Vec<AgentEvent> {
    let id = &line["tool_id"];

    match string(&line["type"]) {
        "message" if line["role"] == "assistant" => {
            vec![AgentEvent::MessagePart(string(&line["content"]).to_owned())]
        }
        "init" => Vec::from_iter(AgentEvent::session(&line["session_id"])),
        "tool_use" => vec![AgentEvent::tool_call(
            id,
            &line["tool_name"],
            &line["parameters"],
        )],
        "tool_result" => {
            // Its answer is what it says after its last tool call.
            let mut events = vec![AgentEvent::Message(String::new())];
            let output = line.get("output").unwrap_or(&line["error"]["message"]);
            events.push(AgentEvent::tool_result(
                id,
                line["status"] == "error",
                output,
            ));
            if line["error"]["type"] == "policy_violation" {
                events.push(AgentEvent::denial(id));
            }
            events
        }
        "error" => vec![AgentEvent::Stopped(text::fit(
            string(&line["message"]),
            300,
        ))],
        "result" => result(line),
        _ => Vec::new(),
    }
}

fn result(line: &Value) -> Vec<AgentEvent> {
    let stats = &line["stats"];
    // Its thinking is in the total alone.
    let input = &stats["input_tokens"];
    let total = stats["total_tokens"].as_u64();
    let rest = total.and_then(|total| total.checked_sub(input.as_u64()?));
    let output = rest.max(stats["output_tokens"].as_u64());
    let used = Tokens::read_whole(input, &stats["cached"], output);
    let mut events = Vec::from_iter(used.map(AgentEvent::Usage));

    if line["status"] == "error" {
        let failure = AgentFailure::read(None, string(&line["error"]["message"]));
        events.push(AgentEvent::Failure(failure));
    } else {
        events.push(AgentEvent::Recovered);
    }

    events.push(AgentEvent::FINISHED);
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_rule_that_covers_a_folder_decides_its_trust() {
        let rules = json!({
            "/code": "TRUST_FOLDER",
            "/code/theirs": "DO_NOT_TRUST",
            "/jobs/one": "TRUST_PARENT",
            "": "TRUST_FOLDER",
        });
        for (folder, trust) in [
            ("/code/app", Some(true)),
            ("/code/theirs/app", Some(false)),
            ("/jobs/two", Some(true)),
            ("/code2", None),
        ] {
            assert_eq!(trust_in(&rules, Path::new(folder)), trust, "{folder}");
        }
    }
}

//! Copilot CLI: `copilot --output-format json`.

use serde_json::Value;

use super::adapter::{Adapter, Invocation, Launch, string};
use super::checkout::{Checkout, config_path, read_json, real};
use super::event::{AgentEvent, Tokens};
use super::failure::AgentFailure;
use super::permissions::{Mode, Rule, Tool};
use crate::util::json::elements;

pub static ADAPTER: Adapter = Adapter {
    name: "copilot",
    package: "@github/copilot",
    sign_in: "run `copilot login` to sign in, or mend its API key",
    signed_in: (&[], &["COPILOT_GITHUB_TOKEN"]),
    billed_key: None,
    reports_cost: false,
    reports_quota: false,
    takeover: "copilot --resume=",
    own_record: None,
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
    // It refuses `--trust-folder` beside `--session-id` or `--resume`.
    if permissions.servers().next().is_some() || launch.checkout.as_ref().is_some_and(is_trusted) {
        invocation.env.extend([
            ("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "true".to_owned()),
            (
                "GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP",
                "true".to_owned(),
            ),
        ]);
    }

    if let Some(effort) = launch.effort {
        invocation.add(["--reasoning-effort", effort]);
    }
    if launch.is_lean {
        make_lean(&mut invocation, launch);
    }
    match launch.session {
        Some(session) => invocation.add([format!("--resume={session}")]),
        None => {
            let session = new_uuid();
            invocation.add(["--session-id", &session]);
            invocation.session = Some(session);
        }
    }

    invocation.add(["--usage-output-file", &*launch.scratch.to_string_lossy()]);
    invocation.leaves_event = true;
    invocation
}

fn is_trusted(checkout: &Checkout) -> bool {
    let home = config_path("COPILOT_HOME", ".copilot").unwrap_or_default();
    let config = read_json(&home.join("config.json"));
    let folders = elements(&config["trustedFolders"]).iter();
    let mut folders = folders
        .map(|folder| real(string(folder)))
        .filter(|folder| folder.is_absolute());
    folders.any(|folder| checkout.root.starts_with(&folder) || checkout.main.starts_with(&folder))
}

fn make_lean(invocation: &mut Invocation, launch: &Launch<'_>) {
    let mut spared = "sql,session_store_sql,fetch_copilot_cli_documentation".to_owned();
    if !launch.has_subagents(&[".github/agents", ".copilot/agents", ".claude/agents"]) {
        spared += ",task,read_agent,list_agents,write_agent";
    }
    invocation.add([format!("--excluded-tools={spared}")]);

    let mut servers = launch.permissions.servers();
    if !servers.any(|(server, _)| server == "github-mcp-server") {
        invocation.add(["--disable-builtin-mcps"]);
    }
}

fn new_uuid() -> String {
    let random = fastrand::u128(..).to_be_bytes();
    uuid::Builder::from_random_bytes(random)
        .into_uuid()
        .to_string()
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
            let result = AgentEvent::tool_result(id, true, &data["error"]);
            vec![result, AgentEvent::denial(id)]
        }
        "tool.execution_complete" => {
            let exit = data["shellExecution"]["exitCode"].as_i64().unwrap_or(0);
            let is_error = data["success"] == false || exit != 0;
            let output = data["result"].get("content").unwrap_or(&data["error"]);
            vec![AgentEvent::tool_result(id, is_error, output)]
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
        "result" => {
            let session = AgentEvent::session(&line["sessionId"]);
            session.into_iter().chain([AgentEvent::FINISHED]).collect()
        }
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

//! Codex: `codex exec --json`. Its own sandbox, not a list of commands, is what limits it.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::adapter::{Adapter, Invocation, Launch, string};
use super::event::{AgentEvent, Tokens};
use super::failure::{AgentFailure, Kind};
use super::permissions::{Mode, Tool};
use crate::util::files;

pub static ADAPTER: Adapter = Adapter {
    name: "codex",
    package: "@openai/codex",
    sign_in: "codex login",
    signed_in: (&["login", "status"], &["CODEX_API_KEY"]),
    billed_key: Some("CODEX_API_KEY"),
    reports_cost: false,
    state: &[".codex"],
    interactive: &["--"],
    headless,
    read,
};

const LOOPBACK: [&str; 3] = [
    "features.network_proxy.enabled=true",
    "features.network_proxy.allow_local_binding=true",
    "sandbox_workspace_write.network_access=true",
];

/// With no prompt among the arguments it reads stdin.
fn headless(launch: &Launch<'_>) -> Invocation {
    let sandbox = match launch.permissions.mode {
        Mode::Unlimited => "danger-full-access",
        Mode::Edit => "workspace-write",
        Mode::ReadOnly => "read-only",
    };

    let mut invocation = Invocation::of(["codex", "exec", "--json"]);
    invocation.add(["-c", "approval_policy=never"]);
    // A login shell may drop the PATH that holds `workboard`.
    invocation.add(["-c", "allow_login_shell=false"]);
    invocation.add(["--sandbox", sandbox]);

    if launch.permissions.mode == Mode::Edit {
        for setting in settings_for_work(launch) {
            invocation.add(["-c", &setting]);
        }
    }
    invocation
}

fn settings_for_work(launch: &Launch<'_>) -> Vec<String> {
    let home = std::env::var_os("CODEX_HOME").map(Into::into);
    let home = home.or_else(|| Some(files::home()?.join(".codex")));
    let read = |folder: &Path| -> Value {
        let text = files::read(&folder.join("config.toml")).unwrap_or_default();
        toml::from_str(&text).unwrap_or_default()
    };
    let persons = home.as_deref().map(read).unwrap_or_default();
    let projects = read(&launch.root.join(".codex"));
    let mut settings = Vec::new();

    // Behind its proxy, which lets nothing out, a command has a loopback of its own. The proxy
    // would also undo a network that the person has asked for.
    let is_network = |word: &String| word.contains("network");
    let has_chosen =
        |config: &Value| !config["sandbox_workspace_write"]["network_access"].is_null();
    if !launch.extra.iter().any(is_network) && !has_chosen(&persons) && !has_chosen(&projects) {
        settings.extend(LOOPBACK.map(str::to_owned));
    }

    if launch.permissions.tools.contains(&Tool::WebSearch) {
        settings.push("web_search=live".to_owned());
    }

    // A setting for a server that it does not have would keep it from starting.
    for (server, tool) in launch.permissions.servers().chain([("workboard", None)]) {
        let is_in = |config: &Value| config["mcp_servers"][server].is_object();
        if server != "workboard" && is_in(&projects) {
            let root = Value::from(launch.root.to_string_lossy());
            settings.push(format!("projects={{{root}={{trust_level='trusted'}}}}"));
        } else if !is_in(&persons) {
            continue;
        }
        settings.push(match tool {
            Some(tool) => format!("mcp_servers.{server}.tools.{tool}.approval_mode=approve"),
            None => format!("mcp_servers.{server}.default_tools_approval_mode=approve"),
        });
    }
    settings
}

fn read(line: &Value) -> Vec<AgentEvent> {
    let item = &line["item"];

    match (string(&line["type"]), string(&item["type"])) {
        ("item.completed", "agent_message") => {
            let message = AgentEvent::Message(string(&item["text"]).to_owned());
            vec![message, AgentEvent::Recovered, AgentEvent::Working]
        }
        ("item.started" | "item.completed", kind) if kind != "error" => {
            let call = AgentEvent::tool_call(&item["id"], &item["type"], item);
            vec![call, AgentEvent::Recovered, AgentEvent::Working]
        }
        ("turn.completed", _) => {
            let usage = &line["usage"];
            let output = usage["output_tokens"].as_u64();
            let used = Tokens::read_whole(
                &usage["input_tokens"],
                &usage["cached_input_tokens"],
                output,
            );

            let mut events = Vec::from_iter(used.map(AgentEvent::Usage));
            events.extend([AgentEvent::Recovered, AgentEvent::FINISHED]);
            events
        }
        ("turn.failed", _) => {
            let failure = AgentFailure::read(None, string(&line["error"]["message"]));
            vec![AgentEvent::Failure(failure), AgentEvent::FINISHED]
        }
        ("error", _) => error(string(&line["message"])),
        _ => Vec::new(),
    }
}

/// Errors also occur in runs that recover, so only an endless wait for a network is cut short.
fn error(said: &str) -> Vec<AgentEvent> {
    let mut failure = AgentFailure::read(None, said);

    if failure
        .message
        .to_lowercase()
        .contains("waiting for network")
    {
        failure.kind = Kind::Unavailable;
        let patience = Duration::from_secs(3);
        vec![AgentEvent::Failure(failure), AgentEvent::Done { patience }]
    } else if failure.kind == Kind::Unknown {
        Vec::new()
    } else {
        vec![AgentEvent::Failure(failure)]
    }
}

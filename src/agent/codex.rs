//! Codex: `codex exec --json`. Its own sandbox, not a list of commands, is what limits it.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Launch, string};
use super::checkout::Checkout;
use super::event::AgentEvent;
use super::failure::{AgentFailure, Kind};
use super::permissions::{Mode, Tool};
use super::rollout;
use crate::util::files;
use crate::util::json::elements;

pub static ADAPTER: Adapter = Adapter {
    name: "codex",
    package: "@openai/codex",
    sign_in: "run `codex login` to sign in, or mend its API key",
    signed_in: (&["login", "status"], &["CODEX_API_KEY"]),
    billed_key: Some("CODEX_API_KEY"),
    reports_cost: false,
    reports_quota: true,
    takeover: "codex resume ",
    own_record: Some(rollout::find),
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

    let persons = rollout::codex_home().map(|home| config_in(&home));
    let persons = persons.unwrap_or_default();
    let projects = config_in(&launch.root.join(".codex"));
    let mut settings = Vec::new();
    if launch.permissions.mode == Mode::Edit {
        settings = settings_for_work(launch, &persons, &projects);
    }
    if launch.is_lean {
        settings.extend(lean_settings(launch, [&persons, &projects]));
    }
    if let Some(checkout) = &launch.checkout {
        settings.extend(inherited_trust(checkout, &persons));
    }
    if let Some(effort) = launch.effort {
        settings.push(format!("model_reasoning_effort={}", Value::from(effort)));
    }
    for setting in settings {
        invocation.add(["-c", &setting]);
    }

    if let Some(session) = launch.session {
        invocation.ending = ["resume", session, "-"].map(String::from).to_vec();
    }
    invocation
}

fn config_in(folder: &Path) -> Value {
    let text = files::read(&folder.join("config.toml")).unwrap_or_default();
    toml::from_str(&text).unwrap_or_default()
}

/// It files its trust in a project, and in each of the project's hooks, by path.
fn inherited_trust(checkout: &Checkout, persons: &Value) -> Vec<String> {
    let setting = |(key, table)| {
        let moved = Some(checkout.rekey(table)).filter(|moved| !moved.is_empty())?;
        Some(format!("{key}={}", toml::Value::try_from(moved).ok()?))
    };
    let tables = [
        ("projects", &persons["projects"]),
        ("hooks.state", &persons["hooks"]["state"]),
    ];
    tables.into_iter().filter_map(setting).collect()
}

/// What the person has set up stays.
fn lean_settings(launch: &Launch<'_>, configs: [&Value; 2]) -> Vec<String> {
    let is_set = |key: &str| configs.iter().any(|config| !config[key].is_null());
    let mut settings = Vec::new();

    if !is_set("agents") && !launch.has_subagents(&[".codex/agents"]) {
        settings.push("agents.enabled=false".to_owned());
    }
    if !is_set("web_search") && !launch.permissions.tools.contains(&Tool::WebSearch) {
        settings.push("web_search=disabled".to_owned());
    }
    settings
}

fn settings_for_work(launch: &Launch<'_>, persons: &Value, projects: &Value) -> Vec<String> {
    let mut settings = Vec::new();

    // Behind its proxy, which lets nothing out, a command has a loopback of its own. The proxy
    // would also undo a network that the person has asked for.
    let has_chosen =
        |config: &Value| !config["sandbox_workspace_write"]["network_access"].is_null();
    if !launch.is_given("network") && !has_chosen(persons) && !has_chosen(projects) {
        settings.extend(LOOPBACK.map(str::to_owned));
    }

    if launch.permissions.tools.contains(&Tool::WebSearch) {
        settings.push("web_search=live".to_owned());
    }

    // A setting for a server that it does not have would keep it from starting.
    for (server, tool) in launch.permissions.servers().chain([("workboard", None)]) {
        let is_in = |config: &Value| config["mcp_servers"][server].is_object();
        if server != "workboard" && is_in(projects) {
            let root = Value::from(launch.root.to_string_lossy());
            settings.push(format!("projects={{{root}={{trust_level='trusted'}}}}"));
        } else if !is_in(persons) {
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
        ("item.completed", "reasoning") => {
            vec![
                AgentEvent::ModelHeard,
                AgentEvent::Recovered,
                AgentEvent::Working,
            ]
        }
        (stage @ ("item.started" | "item.completed"), kind) if kind != "error" => {
            let mut events = vec![call(item), AgentEvent::Recovered, AgentEvent::Working];
            if stage == "item.completed" {
                events.push(call_result(item));
            }
            events
        }
        ("thread.started", _) => Vec::from_iter(AgentEvent::session(&line["thread_id"])),
        ("event_msg", _) => rollout::read(&line["payload"]),
        ("turn.completed", _) => {
            let mut events = Vec::from_iter(rollout::usage(&line["usage"]));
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

fn call(item: &Value) -> AgentEvent {
    let changes = elements(&item["changes"]).iter();
    let paths: Vec<&str> = changes.map(|change| string(&change["path"])).collect();
    let input = json!({
        "command": item["command"],
        "path": (!paths.is_empty()).then(|| paths.join(", ")),
        "query": item["query"],
        "arguments": item["arguments"],
    });
    let tool = item.get("tool").unwrap_or(&item["type"]);
    AgentEvent::tool_call(&item["id"], tool, &input)
}

fn call_result(item: &Value) -> AgentEvent {
    let is_error = item["status"] == "failed" || item["exit_code"].as_i64().unwrap_or(0) != 0;
    let output = item.get("aggregated_output");
    AgentEvent::tool_result(
        &item["id"],
        is_error,
        output.unwrap_or(&item["result"]["content"]),
    )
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

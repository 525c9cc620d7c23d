//! opencode: `opencode run --format json`, with its error log on stderr.

use std::time::Duration;

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Launch, string};
use super::event::{AgentEvent, GRACE};
use super::failure::{AgentFailure, Kind};
use super::permissions::Mode;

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
    let permissions = launch.permissions;
    let mut invocation = Invocation::of(["opencode", "run", "--format", "json"]);
    invocation.add(["--print-logs", "--log-level", "ERROR"]);

    let edit = match permissions.mode {
        Mode::Edit => "allow",
        Mode::ReadOnly => "deny",
        Mode::Unlimited => {
            invocation.add(["--auto"]);
            return invocation;
        }
    };

    // The last rule that matches wins.
    let mut commands = json!({"*": "deny"});
    for rule in &permissions.allow {
        commands[rule.to_string()] = "allow".into();
    }
    for rule in &permissions.deny {
        commands[rule.to_string()] = "deny".into();
    }

    let policy = json!({"edit": edit, "bash": commands});
    invocation.env = vec![("OPENCODE_PERMISSION", policy.to_string())];
    invocation
}

fn read(line: &Value) -> Vec<AgentEvent> {
    if let Some(logged) = line.as_str() {
        return read_log(logged);
    }

    let part = &line["part"];
    match string(&line["type"]) {
        "step_start" => vec![AgentEvent::Recovered, AgentEvent::Working],
        "text" => vec![AgentEvent::Message(string(&part["text"]).to_owned())],
        "tool_use" => tool_use(part),
        "step_finish" => step_finish(part),
        "error" => error(&line["error"]),
        _ => Vec::new(),
    }
}

/// On a 429 it waits out the limit and prints no event. Only its log tells, without the status.
fn read_log(line: &str) -> Vec<AgentEvent> {
    if !line.contains("message=\"stream error\"") || !line.contains("small=false") {
        return Vec::new();
    }

    let (_, said) = line.split_once("error.error=").unwrap_or_default();
    let failure = AgentFailure::read(None, said.trim_matches('"')).or(Kind::Unavailable);
    let patience = match failure.kind {
        Kind::Limit => GRACE,
        _ => Duration::from_secs(20),
    };

    vec![AgentEvent::Failure(failure), AgentEvent::Done { patience }]
}

fn tool_use(part: &Value) -> Vec<AgentEvent> {
    let id = &part["callID"];
    let state = &part["state"];

    let mut events = vec![AgentEvent::tool_call(id, &part["tool"], &state["input"])];
    if state["status"] == "error" && string(&state["error"]).contains("rule") {
        events.push(AgentEvent::denial(id));
    }
    events
}

fn step_finish(part: &Value) -> Vec<AgentEvent> {
    let tokens = &part["tokens"];
    let cache = &tokens["cache"];
    let inputs = [&tokens["input"], &cache["read"], &cache["write"]];

    let mut events = Vec::new();
    events.extend(AgentEvent::usage(&inputs, &tokens["output"]));
    events.extend(part["cost"].as_f64().map(AgentEvent::Cost));

    if part["reason"] == "stop" {
        events.push(AgentEvent::FINISHED);
    } else {
        events.push(AgentEvent::Working);
    }
    events
}

fn error(error: &Value) -> Vec<AgentEvent> {
    let data = &error["data"];
    let said = format!("{} ({})", string(&data["message"]), string(&error["name"]));
    let failure = AgentFailure::read(data["statusCode"].as_u64(), &said);

    vec![AgentEvent::Failure(failure), AgentEvent::FINISHED]
}

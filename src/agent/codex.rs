//! Codex: `codex exec --json`. Its own sandbox, not a list of commands, is what limits it.

use std::time::Duration;

use serde_json::Value;

use super::adapter::{Adapter, Invocation, Launch, string};
use super::event::AgentEvent;
use super::failure::{AgentFailure, Kind};
use super::permissions::Mode;

pub static ADAPTER: Adapter = Adapter {
    name: "codex",
    package: "@openai/codex",
    sign_in: "codex login",
    signed_in: (&["login", "status"], &["CODEX_API_KEY"]),
    reports_cost: false,
    state: &[".codex"],
    interactive: &["--"],
    headless,
    read,
};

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
    invocation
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
            let usage = AgentEvent::usage(&[&usage["input_tokens"]], &usage["output_tokens"]);

            let mut events = Vec::from_iter(usage);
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
    } else if failure.kind == Kind::Other {
        Vec::new()
    } else {
        vec![AgentEvent::Failure(failure)]
    }
}

//! opencode: `opencode run --format json`, with its error log on stderr.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Launch, string};
use super::event::{AgentEvent, GRACE, Tokens};
use super::failure::{AgentFailure, Kind};
use super::permissions::Mode;
use crate::skills::FOLDERS;
use crate::util::files;
use crate::util::text::regex;

pub static ADAPTER: Adapter = Adapter {
    name: "opencode",
    package: "opencode-ai",
    sign_in: "run `opencode auth login` to sign in, or mend its API key",
    signed_in: (&[], &[]),
    billed_key: None,
    reports_cost: true,
    reports_quota: false,
    takeover: "opencode --session ",
    own_record: None,
    state: &[
        ".local/share/opencode",
        ".local/state/opencode",
        ".config/opencode",
    ],
    interactive: &["--prompt"],
    headless,
    read,
};

/// What may stand before a command.
const PREAMBLES: [&str; 4] = ["", "*=* ", "timeout * ", "xargs "];

fn headless(launch: &Launch<'_>) -> Invocation {
    let permissions = launch.permissions;
    let mut invocation = Invocation::of(["opencode", "run", "--format", "json"]);
    invocation.add(["--print-logs", "--log-level", "ERROR"]);

    if let Some(effort) = launch.effort {
        invocation.add(["--variant", effort]);
    }
    match launch.session {
        Some(session) => invocation.add(["--session", session]),
        // Otherwise it asks a model for one.
        None => invocation.add(["--title", "ralphloop"]),
    }

    if has_skills_twice(launch.root) {
        invocation
            .env
            .push(("OPENCODE_DISABLE_CLAUDE_CODE_SKILLS", "1".to_owned()));
    }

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
    for (rules, decision) in [(&permissions.allow, "allow"), (&permissions.deny, "deny")] {
        for rule in rules {
            for preamble in PREAMBLES {
                commands[format!("{preamble}{rule}")] = decision.into();
            }
        }
    }

    // Whatever it would ask about ends the whole run, so each question has its answer here.
    let temporary = format!("{}/*", std::env::temp_dir().display());
    let mut policy = json!({
        "edit": edit,
        "bash": commands,
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
        "external_directory": {"*": "deny", temporary: "allow"},
        "doom_loop": "deny",
    });
    if launch.is_lean {
        policy["todowrite"] = "deny".into();
        if !has_subagents(launch) {
            policy["task"] = "deny".into();
        }
    }
    invocation
        .env
        .push(("OPENCODE_PERMISSION", policy.to_string()));
    invocation
}

fn has_subagents(launch: &Launch<'_>) -> bool {
    let folders = [
        ".opencode/agent",
        ".opencode/agents",
        ".config/opencode/agent",
        ".config/opencode/agents",
    ];
    let has_one = |name: &&str| {
        let settings = files::read(&launch.root.join(name));
        settings.is_ok_and(|text| text.contains("\"agent\""))
    };
    launch.has_subagents(&folders) || ["opencode.json", "opencode.jsonc"].iter().any(has_one)
}

/// Whether each of Claude's skills is in the common folder too. It would pick either copy at
/// random, and so defeat its own prompt cache.
fn has_skills_twice(root: &Path) -> bool {
    let [claudes, common] = FOLDERS;
    [Some(root.to_owned()), files::home()]
        .iter()
        .flatten()
        .all(|base| {
            let mut skills = std::fs::read_dir(base.join(claudes))
                .into_iter()
                .flatten()
                .flatten();
            skills.all(|skill| base.join(common).join(skill.file_name()).exists())
        })
}

fn read(line: &Value) -> Vec<AgentEvent> {
    if let Some(logged) = line.as_str() {
        return read_log(logged);
    }

    let part = &line["part"];
    match string(&line["type"]) {
        "step_start" => {
            let mut events = vec![AgentEvent::Recovered, AgentEvent::Working];
            events.extend(AgentEvent::session(&line["sessionID"]));
            events
        }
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
    let exit = state["metadata"]["exit"].as_i64().unwrap_or(0);
    let is_error = state["status"] == "error" || exit != 0;
    let output = state.get("output").unwrap_or(&state["error"]);
    events.push(AgentEvent::tool_result(id, is_error, output));

    if state["status"] == "error"
        && regex!("rule|rejected permission").is_match(string(&state["error"]))
    {
        events.push(AgentEvent::denial(id));
    }
    events
}

fn step_finish(part: &Value) -> Vec<AgentEvent> {
    let tokens = &part["tokens"];
    let cache = &tokens["cache"];
    let used = Tokens::read(
        &[&tokens["input"], &cache["write"]],
        &cache["read"],
        &[&tokens["output"], &tokens["reasoning"]],
    );

    let mut events = Vec::from_iter(used.map(AgentEvent::Usage));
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

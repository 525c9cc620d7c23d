//! opencode: `opencode run --format json`, with its error log on stderr.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Launch, string};
use super::checkout::{config_path, read_json};
use super::event::{AgentEvent, GRACE, Tokens};
use super::failure::{AgentFailure, Kind};
use super::permissions::{Mode, Rule};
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

const SETTINGS: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// What may stand before an allowed command. A `?` is one character, while a `*` would span words
/// and so let any program in.
const BEFORE_ALLOWED: [&str; 6] = [
    "",
    "timeout ? ",
    "timeout ?? ",
    "timeout ??? ",
    "timeout ???? ",
    "xargs ",
];
const BEFORE_DENIED: [&str; 4] = ["", "*=* ", "timeout * ", "xargs "];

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
    let allowed = patterns(&BEFORE_ALLOWED, &permissions.allow);
    for pattern in allowed.chain(patterns(&[""], &permissions.with_variables)) {
        commands[pattern] = "allow".into();
    }

    // Whatever it would ask about ends the whole run, so each question has its answer here.
    let temporary = std::env::temp_dir().join("*").display().to_string();
    let mut policy = json!({
        "edit": edit,
        "bash": commands,
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
        "external_directory": {"*": "deny", temporary: "allow"},
        "doom_loop": "deny",
    });

    // It merges this into the person's settings, where a key that they have too keeps its early
    // place. `bash*` means `bash` but is a new key, so the denials under it come last.
    for (tool, pattern) in persons_denials(launch.root) {
        policy[format!("{tool}*")][pattern] = "deny".into();
    }
    for pattern in patterns(&BEFORE_DENIED, &permissions.deny) {
        policy["bash*"][pattern] = "deny".into();
    }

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

fn patterns(preambles: &[&str], rules: &[Rule]) -> impl Iterator<Item = String> {
    let forms = move |rule| preambles.iter().map(move |start| format!("{start}{rule}"));
    rules.iter().flat_map(forms)
}

/// Each tool and pattern that the person's settings deny, and our rules might allow again. A denial
/// of `*` is left out: it is only their default, which our list replaces.
fn persons_denials(root: &Path) -> Vec<(&'static str, String)> {
    let mut denials = Vec::new();
    for settings in settings_files(root).iter().map(|file| read_json(file)) {
        for tool in ["bash", "edit", "read"] {
            let rules = settings["permission"][tool].as_object();
            for (pattern, decision) in rules.into_iter().flatten() {
                if decision == "deny" && pattern != "*" {
                    denials.push((tool, pattern.clone()));
                }
            }
        }
    }
    denials
}

fn settings_files(root: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    folders.extend(config_path("XDG_CONFIG_HOME", ".config").map(|path| path.join("opencode")));
    folders.extend(files::home().map(|home| home.join(".opencode")));
    folders.extend(std::env::var_os("OPENCODE_CONFIG_DIR").map(PathBuf::from));
    for folder in root.ancestors() {
        folders.extend([folder.to_owned(), folder.join(".opencode")]);
    }

    let in_folder = |folder: &PathBuf| SETTINGS.map(|name| folder.join(name));
    let named = std::env::var_os("OPENCODE_CONFIG").map(PathBuf::from);
    folders.iter().flat_map(in_folder).chain(named).collect()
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
    launch.has_subagents(&folders) || SETTINGS.iter().any(has_one)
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

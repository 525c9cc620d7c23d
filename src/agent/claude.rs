//! Claude Code: `claude -p` with `stream-json`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::adapter::{Adapter, Invocation, Launch, string};
use super::checkout::{Checkout, config_path, read_json};
use super::event::{AgentEvent, Charge, Tokens};
use super::failure::{AgentFailure, Kind};
use super::permissions::{Mode, Rule, Tool};
use super::quota::{Gauge, Window};
use crate::util::json::elements;
use crate::util::{json, text};

pub static ADAPTER: Adapter = Adapter {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    sign_in: "run `claude auth login` to sign in, or mend its API key",
    signed_in: (
        &["auth", "status"],
        &[
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "CLAUDE_CODE_OAUTH_TOKEN",
        ],
    ),
    billed_key: Some("ANTHROPIC_API_KEY"),
    reports_cost: true,
    reports_quota: true,
    takeover: "claude --resume ",
    own_record: None,
    state: &[".claude", ".claude.json"],
    interactive: &["--allowedTools", "Bash(workboard *)", "--"],
    headless,
    read,
};

fn headless(launch: &Launch<'_>) -> Invocation {
    let permissions = launch.permissions;
    let mut invocation = Invocation::of(["claude", "-p"]);
    invocation.add(["--output-format", "stream-json", "--verbose"]);

    invocation.add(["--permission-mode"]);
    match permissions.mode {
        Mode::Unlimited => invocation.add(["bypassPermissions"]),
        Mode::Edit => invocation.add(["acceptEdits"]),
        Mode::ReadOnly => invocation.add(["dontAsk", "--tools", "Bash,Read,Glob,Grep"]),
    }

    if permissions.mode != Mode::Unlimited {
        invocation.add(["--allowedTools", "mcp__workboard"]);
        let rules = permissions.allow.iter().chain(&permissions.with_variables);
        invocation.add(rules.map(|rule| format!("Bash({rule})")));
        invocation.add(permissions.tools.iter().map(ToString::to_string));
    }

    // Work in a worktree of its own is lost to us. The skill is in the prompt, and its Skill tool
    // would prefer another copy of that, from the home folder.
    invocation.add(["--disallowedTools", "EnterWorktree", "Skill(start-task)"]);
    invocation.add(permissions.deny.iter().flat_map(denials));

    if let Some(left) = launch.budget {
        invocation.add(["--max-budget-usd", &format!("{:.2}", left.max(0.01))]);
    }

    if let Some(effort) = launch.effort {
        invocation.add(["--effort", effort]);
    }
    if let Some(session) = launch.session {
        invocation.add(["--resume", session]);
    }
    if launch.is_lean {
        make_lean(&mut invocation, launch);
    }
    if let Some(checkout) = &launch.checkout {
        inherit(&mut invocation, launch, checkout);
    }

    // A flag ends the list of rules, which would otherwise swallow the person's arguments.
    invocation.add(["--input-format", "text"]);

    // Left alone, it moves a command to the background after two minutes and answers without the
    // result.
    let timeout = launch.timeout.as_millis().min(i32::MAX as u128).to_string();
    invocation.env.extend([
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".to_owned()),
        ("BASH_DEFAULT_TIMEOUT_MS", timeout.clone()),
        ("BASH_MAX_TIMEOUT_MS", timeout),
    ]);
    invocation.accounts_on_interrupt = true;
    invocation
}

/// MCP tools stay whatever `--tools` says, and `ToolSearch` keeps their text out of the request.
fn make_lean(invocation: &mut Invocation, launch: &Launch<'_>) {
    let mut tools = "Bash,Read,Edit,Write,Skill,ToolSearch,WebFetch,WebSearch".to_owned();
    if launch.has_subagents(&[".claude/agents"]) {
        tools += ",Agent";
    }
    for tool in &launch.permissions.tools {
        if let Tool::Claudes(rule) = tool {
            tools += &format!(",{}", rule.split('(').next().unwrap_or_default());
        }
    }

    if launch.permissions.mode != Mode::ReadOnly && !launch.is_given("--tools") {
        invocation.add(["--tools", &tools]);
    }
    // In a worktree, `inherit` passes this with its other settings.
    if !launch.is_given("--settings") && launch.checkout.is_none() {
        invocation.add(["--settings", r#"{"disableBundledSkills":true}"#]);
    }
    invocation.env.extend([
        ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1".to_owned()),
        ("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "1".to_owned()),
    ]);
}

/// Passes on the rules, MCP servers and memory that Claude has for the checkout.
fn inherit(invocation: &mut Invocation, launch: &Launch<'_>, checkout: &Checkout) {
    let folder = config_path("CLAUDE_CONFIG_DIR", ".claude").unwrap_or_default();
    let home = config_path("CLAUDE_CONFIG_DIR", "").unwrap_or_default();
    let main = checkout.main.to_string_lossy();
    let project = &read_json(&home.join(".claude.json"))["projects"][&*main];
    let is_trusted = project["hasTrustDialogAccepted"] == true;
    let sources = [
        checkout.root.join(".claude/settings.json"),
        checkout.root.join(".claude/settings.local.json"),
        checkout.top.join(".claude/settings.local.json"),
        folder.join("settings.json"),
    ];
    let sources = sources.map(|path| read_json(&path));
    let listed = |source: &Value, key: &str| json::strings(&source["permissions"][key]);

    // A rule against a path in the checkout holds in both trees. With nobody to ask, `ask` denies.
    for source in &sources {
        for rule in [listed(source, "deny"), listed(source, "ask")].concat() {
            let moved = checkout.rewrite(&rule);
            if moved != rule {
                invocation.add([rule, moved].map(|rule| format!("--disallowedTools={rule}")));
            }
        }
    }

    // It ignores what the committed settings allow in an untrusted folder, as the worktree is.
    let mut settings = json!({"mcpServers": {}});
    if is_trusted && !launch.is_given("--setting-sources") {
        for rule in listed(&sources[0], "allow") {
            invocation.add([format!("--allowedTools={}", checkout.rewrite(&rule))]);
        }
        let folders = listed(&sources[0], "additionalDirectories");
        let folders = folders.iter().map(|folder| checkout.rewrite(folder));
        settings["permissions"]["additionalDirectories"] = folders.collect();
    }

    let disabled = ["disabledMcpServers", "disabledMcpjsonServers"];
    let disabled = disabled.map(|key| json::strings(&project[key])).concat();
    let denied = disabled.iter().map(|name| json!({"serverName": name}));
    settings["deniedMcpServers"] = denied.collect();
    for (name, server) in project["mcpServers"].as_object().into_iter().flatten() {
        // It runs a server's `headersHelper` only in a trusted folder.
        if !disabled.contains(name) && (is_trusted || server["headersHelper"].is_null()) {
            let moved = json::parse(&checkout.rewrite(&server.to_string()));
            settings["mcpServers"][name] = moved.unwrap_or_else(|_| server.clone());
        }
    }

    let name = main.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let memory = folder.join("projects").join(name).join("memory");
    let has_own_place = |source: &Value| source["autoMemoryDirectory"].is_string();
    if launch.is_lean {
        settings["disableBundledSkills"] = true.into();
    } else if memory.is_dir() && !sources.iter().any(has_own_place) {
        settings["autoMemoryDirectory"] = memory.to_string_lossy().into();
    }

    // One file serves both flags, and keeps the servers' secrets off the command line.
    let file = launch.scratch.to_string_lossy();
    invocation.file = Some(settings.to_string());
    if !launch.is_given("--settings") {
        invocation.add(["--settings", &file]);
    }
    if settings["mcpServers"] != json!({}) && !launch.is_given("--strict-mcp-config") {
        invocation.add(["--mcp-config", &file]);
    }
}

/// It takes a command after most variables, such as `PYTHONPATH=src`, for another command.
fn denials(rule: &Rule) -> [String; 2] {
    [format!("Bash({rule})"), format!("Bash(*=* {rule})")]
}

fn read(line: &Value) -> Vec<AgentEvent> {
    match (string(&line["type"]), string(&line["subtype"])) {
        ("assistant", _) if line["error"].is_string() => assistant_error(line),
        ("assistant", _) => assistant(line),
        ("rate_limit_event", _) => rate_limit(&line["rate_limit_info"]),
        ("user", _) => tool_results(&line["message"]),
        ("system", "init") => {
            let session = AgentEvent::session(&line["session_id"]);
            let charge = api_key(string(&line["apiKeySource"]));
            session.into_iter().chain(charge).collect()
        }
        ("system", "api_retry") => retry(line),
        ("system", "background_tasks_changed") => {
            let busy = !elements(&line["tasks"]).is_empty();
            vec![AgentEvent::Background { busy }]
        }
        ("result", _) => result(line),
        _ => Vec::new(),
    }
}

fn api_key(source: &str) -> Option<AgentEvent> {
    let is_key = !["", "none", "oauth"].contains(&source);
    is_key.then(|| AgentEvent::Charge(Charge::ApiKey(text::fit(source, 60))))
}

/// An error's fields say more surely than its words what kind it is.
fn failure(event: &Value, said: &str) -> AgentFailure {
    let mut failure = AgentFailure::read(event["api_error_status"].as_u64(), said);
    let is_cap = event["api_error_params"]["limit_kind"] == "org_spend_cap";
    let is_of_model = event["api_error_params"]["limit_kind"] == "model";

    failure.kind = match string(&event["api_error"]) {
        _ if event["subtype"] == "error_max_budget_usd" => Kind::Budget,
        "no_credential" => Kind::SignIn,
        code if is_cap || code.contains("credit") => Kind::Billing,
        _ if is_of_model => Kind::ModelLimit,
        _ => failure.kind,
    };
    failure
}

fn assistant_error(line: &Value) -> Vec<AgentEvent> {
    let said = string(&line["message"]["content"][0]["text"]);
    let code = string(&line["error"]);
    let failure = failure(line, &format!("{said} ({code})"));

    vec![AgentEvent::FailureRestated(failure)]
}

fn assistant(line: &Value) -> Vec<AgentEvent> {
    let message = &line["message"];
    let is_own = line["parent_tool_use_id"].is_null();
    let mut events = vec![
        AgentEvent::Recovered,
        AgentEvent::Working,
        AgentEvent::ModelHeard,
    ];
    if let Some(tokens) = tokens(&message["usage"]) {
        let id = AgentEvent::id(&message["id"]);
        events.push(AgentEvent::Response { id, tokens });
    }

    for part in elements(&message["content"]) {
        events.push(match string(&part["type"]) {
            "tool_use" => AgentEvent::tool_call(&part["id"], &part["name"], &part["input"]),
            "text" if is_own => AgentEvent::Remark(string(&part["text"]).to_owned()),
            _ => continue,
        });
    }
    events
}

fn tool_results(message: &Value) -> Vec<AgentEvent> {
    let result = |part: &Value| {
        let is_error = part["is_error"] == true;
        AgentEvent::tool_result(&part["tool_use_id"], is_error, &part["content"])
    };
    let parts = elements(&message["content"]).iter();
    let results = parts.filter(|part| part["type"] == "tool_result");
    results.map(result).collect()
}

fn rate_limit(limit: &Value) -> Vec<AgentEvent> {
    let mut events: Vec<AgentEvent> = gauges(limit).map(AgentEvent::Quota).collect();

    // The plan is spent, but it works on.
    if limit["isUsingOverage"] == true {
        events.push(AgentEvent::Charge(Charge::ExtraUsage));
    } else if limit["status"] == "rejected" && limit["rateLimitType"] != "overage" {
        // Extra usage is not a window of the plan, so the error that follows says what that means.
        let resets = limit["resetsAt"].as_i64();
        let is_of_model = string(&limit["rateLimitType"]).starts_with("seven_day_");
        events.push(AgentEvent::Failure(AgentFailure {
            kind: if is_of_model {
                Kind::ModelLimit
            } else {
                Kind::Limit
            },
            resets: resets.and_then(|second| Timestamp::from_second(second).ok()),
            message: "its usage limit is reached".to_owned(),
        }));
    }
    events
}

fn gauges(limit: &Value) -> impl Iterator<Item = Gauge> {
    let windows = [
        (Window::FiveHours, "five_hour"),
        (Window::Week, "seven_day"),
    ];
    windows.into_iter().filter_map(|(window, name)| {
        // The event's own fields speak of the window that is nearest to its end.
        let nearest = string(&limit["rateLimitType"]);
        let is_paid = limit["isUsingOverage"] == true && nearest.starts_with(name);
        let mut record = &limit["unifiedWindows"][name];
        if record.is_null() && (nearest == name || is_paid) {
            record = limit;
        }

        let fraction = record["utilization"].as_f64().or(is_paid.then_some(1.0));
        let gauge = Gauge::read(window, Some(fraction? * 100.0), &record["resetsAt"])?;
        Some(Gauge { is_paid, ..gauge })
    })
}

/// It would go on retrying for minutes, so it is ended after a few attempts.
fn retry(line: &Value) -> Vec<AgentEvent> {
    let said = format!("the service answers {}", line["error"]);
    let failure = AgentFailure::read(line["error_status"].as_u64(), &said).or(Kind::Unavailable);

    // A bad key gets one retry, in which a token may be renewed.
    let last_attempt = if failure.kind == Kind::SignIn { 2 } else { 4 };
    if line["attempt"].as_u64().unwrap_or(0) < last_attempt {
        return vec![AgentEvent::Failure(failure)];
    }

    let patience = Duration::ZERO;
    vec![AgentEvent::Failure(failure), AgentEvent::Done { patience }]
}

fn tokens(usage: &Value) -> Option<Tokens> {
    Tokens::read(
        &[
            &usage["input_tokens"],
            &usage["cache_creation_input_tokens"],
        ],
        &usage["cache_read_input_tokens"],
        &[&usage["output_tokens"]],
    )
}

/// Only the count by model includes its subagents.
fn usage(result: &Value) -> Option<AgentEvent> {
    let models = result["modelUsage"].as_object().into_iter().flatten();
    let by_model = models.filter_map(|(_, used)| {
        let fresh = [&used["inputTokens"], &used["cacheCreationInputTokens"]];
        Tokens::read(
            &fresh,
            &used["cacheReadInputTokens"],
            &[&used["outputTokens"]],
        )
    });
    match by_model.reduce(Tokens::plus) {
        Some(total) => Some(AgentEvent::TotalUsage(total)),
        None => tokens(&result["usage"]).map(AgentEvent::Usage),
    }
}

fn result(line: &Value) -> Vec<AgentEvent> {
    let mut events = Vec::from_iter(usage(line));
    events.extend(line["total_cost_usd"].as_f64().map(AgentEvent::TotalCost));
    events.extend(AgentEvent::session(&line["session_id"]));

    // It was we who cut it short, and we know why.
    if string(&line["terminal_reason"]).starts_with("aborted") {
        return events;
    }

    if string(&line["terminal_reason"]).contains("hook") {
        events.push(AgentEvent::Stopped(
            "a hook in its settings stopped it".to_owned(),
        ));
    } else if line["stop_reason"] == "refusal" {
        events.push(AgentEvent::Stopped("the model refused".to_owned()));
    }

    for denial in elements(&line["permission_denials"]) {
        let id = &denial["tool_use_id"];
        events.push(AgentEvent::tool_call(
            id,
            &denial["tool_name"],
            &denial["tool_input"],
        ));
        events.push(AgentEvent::denial(id));
    }

    events.push(AgentEvent::TurnEnded(answer(line)));
    events
}

fn answer(result: &Value) -> Result<String, AgentFailure> {
    let said = string(&result["result"]);
    let subtype = string(&result["subtype"]);
    if result["is_error"] != true && !subtype.starts_with("error") {
        return Ok(said.to_owned());
    }

    let errors = json::prose(&result["errors"]);
    let account = [said, &errors, subtype]
        .into_iter()
        .find(|account| !account.is_empty())
        .unwrap_or_default();

    Err(failure(result, account))
}

//! Codex's own record of a thread, which alone has its quota, and its tokens before the turn ends.

use std::path::PathBuf;

use serde_json::Value;

use super::event::{AgentEvent, Tokens};
use super::quota::{Gauge, Window};
use crate::util::files;

/// A thread that is worth going on with began within this many days of use.
const DAYS: usize = 8;

pub fn codex_home() -> Option<PathBuf> {
    let home = std::env::var_os("CODEX_HOME").map(PathBuf::from);
    home.or_else(|| Some(files::home()?.join(".codex")))
}

/// `sessions/YEAR/MONTH/DAY/rollout-TIME-THREAD.jsonl`.
pub fn find(thread: &str) -> Option<PathBuf> {
    let latest_first = |folder: PathBuf| {
        let mut entries = files::entries(&folder);
        entries.sort();
        entries.into_iter().rev()
    };
    let years = latest_first(codex_home()?.join("sessions"));
    let days = years.flat_map(latest_first).flat_map(latest_first);

    let ending = format!("-{thread}.jsonl");
    let mut rollouts = days.take(DAYS).flat_map(latest_first);
    rollouts.find(|path| files::name_of(path).ends_with(&ending))
}

pub fn read(payload: &Value) -> Vec<AgentEvent> {
    if payload["type"] != "token_count" {
        return Vec::new();
    }

    let mut events = Vec::from_iter(usage(&payload["info"]["total_token_usage"]));
    let limits = &payload["rate_limits"];
    // An account has further limits, such as one for a special model. They say nothing of the plan.
    if matches!(limits["limit_id"].as_str(), None | Some("codex")) {
        let gauges = [&limits["primary"], &limits["secondary"]].map(gauge);
        events.extend(gauges.into_iter().flatten().map(AgentEvent::Quota));
    }
    events
}

/// Its counts are those of the whole thread.
pub fn usage(usage: &Value) -> Option<AgentEvent> {
    let output = usage["output_tokens"].as_u64();
    let used = Tokens::read_whole(
        &usage["input_tokens"],
        &usage["cached_input_tokens"],
        output,
    );
    used.map(AgentEvent::TotalUsage)
}

fn gauge(limit: &Value) -> Option<Gauge> {
    let is_within_a_day = limit["window_minutes"].as_u64()? <= 24 * 60;
    let window = if is_within_a_day {
        Window::FiveHours
    } else {
        Window::Week
    };
    Gauge::read(window, limit["used_percent"].as_f64(), &limit["resets_at"])
}

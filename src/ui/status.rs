//! `status` and `wait`: short enough for an agent to ask all night.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::narrate;
use crate::board::{Board, query};
use crate::git::claims::{self, Claim};
use crate::git::upstream::Upstream;
use crate::journal::control::Control;
use crate::journal::history::LatestRun;
use crate::model::quota::Reading;
use crate::model::record::Record;
use crate::model::spending;
use crate::model::stop::{Phase, State};
use crate::util::error::Result;
use crate::util::{clock, text};
use crate::workspace::location;

const MOST_OPEN_CYCLES: usize = 4;
/// Enough for the longest line that says how to go on.
const WHOLE_COMMAND: usize = 240;
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

fn short(text: &str, bytes: usize) -> String {
    text::head(&text::line(text), bytes)
}

/// Who holds what on a shared remote. A running loop keeps our copy fresh; otherwise the remote is
/// asked.
fn claims(control: &Control, phase: &Phase, ask_remote: bool) -> Vec<Claim> {
    let start = control.journal.history.run.start.as_ref();
    let was_shared = start.is_some_and(|start| start.shared);
    if !ask_remote && !was_shared {
        return Vec::new();
    }

    let git = &control.git;
    let claims = if phase.is_live() {
        claims::seen(git)
    } else {
        Upstream::of(git)
            .and_then(|upstream| claims::fetch(git, &upstream, FETCH_TIMEOUT))
            .or_else(|_| claims::seen(git))
    };
    claims.unwrap_or_default().into_values().collect()
}

/// The cycles under way, a line each.
pub fn working(control: &Control) -> Vec<String> {
    let actions = control.actions();
    let mut lines = Vec::new();

    for (slot, open) in &control.journal.history.open {
        let Record { cycle, attempt, .. } = open.record;
        let task = open.work.id();
        let time = text::duration(clock::seconds_between(open.record.started_at, clock::now()));
        let action = actions.get(slot).map_or("", String::as_str);

        let line = format!("[{cycle}] {task} attempt {attempt}, {time} {action}");
        lines.push(short(&line, 90));
    }
    lines
}

pub fn text(control: &mut Control, ask_remote: bool) -> Result<String> {
    let phase = control.phase()?;
    let run = &control.journal.history.run;
    let mut lines = Vec::new();

    if phase.state == State::Idle {
        lines.push("idle: no loop has run here".to_owned());
    } else {
        lines.push(phase.to_string());
    }
    if let Some(start) = &run.start {
        lines.push(run_line(run, &phase, &start.agent));
    }
    if let Some(quota) = control.journal.history.quota.describe(clock::now()) {
        lines.push(format!("plan used: {}", short(&quota, 80)));
    }

    if phase.is_live() {
        lines.extend(live_lines(control, &phase));
    } else if let Some((id, folder)) = unfinished(control) {
        lines.push(text::line(&format!(
            "unfinished: {id} in {}",
            folder.display()
        )));
    }
    if let Some(record) = &run.last {
        lines.push(format!("last: {}", narrate::brief(record, 120)));
    }

    if let Ok(board) = control.board() {
        lines.push(board_line(&board));
    }
    lines.extend(claims(control, &phase, ask_remote).iter().map(claim_line));

    for next in control.journal.history.next_steps(&phase).iter().take(2) {
        lines.push(format!("next: {}", short(next, WHOLE_COMMAND)));
    }
    if phase.state == State::Idle {
        lines.push("next: `ralphloop start-task iterations:3`".to_owned());
    }

    Ok(lines.join("\n"))
}

pub fn run_line(run: &LatestRun, phase: &Phase, agent: &str) -> String {
    let until = if phase.is_live() {
        clock::now()
    } else {
        run.updated_at
    };

    let time = text::duration(clock::seconds_between(run.started_at, until));
    format!(
        "run: {} accepted in {}, {}, agent {}",
        run.accepted,
        text::count(run.cycles as usize, "cycle"),
        spending::after(time, run.spent.in_short()),
        short(agent, 20)
    )
}

/// What a running loop is doing, and what it has been told to do next.
fn live_lines(control: &Control, phase: &Phase) -> Vec<String> {
    let run = &control.journal.history.run;
    let working = working(control);
    let mut lines = Vec::new();

    for line in working.iter().take(MOST_OPEN_CYCLES) {
        lines.push(format!("now: {line}"));
    }
    if working.len() > MOST_OPEN_CYCLES {
        let more = working.len() - MOST_OPEN_CYCLES;
        lines.push(format!("now: and {more} more"));
    }

    lines.extend(orders(run, phase));
    lines
}

/// What a running loop has been told to do next.
pub fn orders(run: &LatestRun, phase: &Phase) -> Vec<String> {
    let mut lines = Vec::new();
    if run.stopping.is_some() {
        lines.push("it stops after this cycle".to_owned());
    }
    if run.paused && phase.state != State::Paused {
        lines.push("it pauses after this cycle".to_owned());
    }
    lines
}

/// The task that has halted or is under way, and the folder that holds its work.
fn unfinished(control: &Control) -> Option<(&str, PathBuf)> {
    let history = &control.journal.history;
    let current = history.current_task();
    let mut slots: Vec<_> = history.held.iter().chain(&history.halted).collect();
    slots.sort_by_key(|(_, held)| held.task != current);
    slots
        .into_iter()
        .find_map(|(slot, held)| Some((held.id(), location::holding(&control.git, *slot, held)?)))
}

fn board_line(board: &Board) -> String {
    let stats = query::stats(board);

    format!(
        "board: {} of {} done, {} in progress, {} ready, {} blocked",
        stats.by_status["done"],
        stats.total,
        stats.by_status["in_progress"],
        stats.startable,
        stats.by_status["blocked"]
    )
}

fn claim_line(claim: &Claim) -> String {
    let until = if claim.expires_at > clock::now() {
        format!("until {}", clock::shown(claim.expires_at))
    } else {
        "expired".to_owned()
    };

    let line = format!("claim: {} by {}, {until}", claim.task, claim.holder);
    short(&line, 100)
}

pub fn json(control: &mut Control, ask_remote: bool) -> Result<Value> {
    let phase = control.phase()?;
    let history = &control.journal.history;
    let run = &history.run;

    let mut pid = None;
    let mut working = Vec::new();
    if phase.is_live() {
        pid = run.start.as_ref().map(|start| start.pid);
        for open in history.open.values() {
            working.push(json!({
                "cycle": open.record.cycle,
                "task": open.work.task,
                "attempt": open.record.attempt,
                "step": open.step,
            }));
        }
    }

    Ok(json!({
        "state": phase.state,
        "reason": phase.reason.as_ref().map(|reason| short(reason, 300)),
        "resumes_at": phase.resumes_at.and_then(|time| time.round(jiff::Unit::Second).ok()),
        "task": history.current_task(),
        "worktree": unfinished(control).map(|(_, folder)| folder.to_string_lossy().into_owned()),
        "pid": pid,
        "cycles": run.cycles,
        "accepted": run.accepted,
        "cost_usd": run.spent.cost_usd,
        "quota": history.quota.readings(clock::now()).map(reading_json).collect::<Value>(),
        "exit": run.stop.as_ref().map(|stop| stop.exit),
        "working": working,
        "claims": claims(control, &phase, ask_remote),
    }))
}

fn reading_json(reading: &Reading) -> Value {
    json!({
        "agent": reading.agent,
        "window": reading.gauge.window,
        "used": reading.gauge.used,
        "resets_at": reading.gauge.resets_at,
    })
}

/// What `wait` found, in under 600 bytes.
pub fn news(control: &Control, records: &[Record], phase: &Phase) -> String {
    // The reason for a stop takes the room of one cycle.
    let most = if phase.is_live() { 3 } else { 2 };
    let mut lines = Vec::new();

    if records.len() > most {
        let earlier = records.len() - most;
        lines.push(format!("… {earlier} earlier: `ralphloop log`"));
    }
    for record in narrate::last(records, most) {
        lines.push(narrate::brief(record, 100));
    }

    if !phase.is_live() {
        let reason = short(phase.reason.as_deref().unwrap_or_default(), 190);
        lines.push(format!("stopped ({}): {reason}", phase.state));

        if let Some(next) = control.journal.history.next_steps(phase).first() {
            lines.push(match next.len() <= 120 {
                true => format!("next: {}", text::line(next)),
                false => "next: `ralphloop report`".to_owned(),
            });
        }
    } else if phase.state != State::Running {
        lines.push(phase.to_string());
    } else if records.is_empty() {
        let working = working(control);
        let now = working.first().map_or("between cycles", String::as_str);
        lines.push(format!("running, nothing new: {now}"));
    }

    lines.join("\n")
}

/// What `wait` found, as JSON.
pub fn news_json(records: &[Record], phase: &Phase) -> Value {
    let brief = |record: &Record| {
        json!({
            "cycle": record.cycle,
            "task": record.task,
            "verdict": record.verdict,
            "grade": record.grade,
            "reason": text::head(&record.reason, 80),
        })
    };

    json!({
        "state": phase.state,
        "reason": phase.reason.as_ref().map(|reason| text::head(reason, 140)),
        "new": records.len(),
        "cycles": narrate::last(records, 2).iter().map(brief).collect::<Value>(),
    })
}

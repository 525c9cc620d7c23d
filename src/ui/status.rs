//! `status` and `wait`: short enough for an agent to ask all night.

use serde_json::{Value, json};

use super::narrate;
use crate::board::query;
use crate::git::claims::{self, Claim};
use crate::git::upstream::Upstream;
use crate::journal::control::Control;
use crate::model::HOME;
use crate::model::record::Record;
use crate::model::record::cost;
use crate::model::stop::Phase;
use crate::model::stop::State;
use crate::util::error::Result;
use crate::util::{clock, text};

fn short(text: &str, bytes: usize) -> String {
    text::head(&text::line(text), bytes)
}

/// Who holds what on a shared remote. A running loop keeps our copy fresh; otherwise the remote is asked.
fn claims(control: &Control, phase: &Phase, ask: bool) -> Vec<Claim> {
    let was_shared = control
        .journal
        .history
        .run
        .start
        .as_ref()
        .is_some_and(|start| start.shared);
    let asked = || {
        claims::fetch(
            &control.git,
            &Upstream::of(&control.git)?,
            std::time::Duration::from_secs(10),
        )
    };
    let claims = match (ask || was_shared, phase.is_live()) {
        (false, _) => return Vec::new(),
        (true, true) => claims::seen(&control.git),
        (true, false) => asked().or_else(|_| claims::seen(&control.git)),
    };
    claims.unwrap_or_default().into_values().collect()
}

/// The cycles under way, a line each.
pub fn working(control: &Control) -> Vec<String> {
    let actions = control.actions();
    let line = |(slot, open): (&u32, &crate::journal::event::Checkpoint)| {
        let (record, action) = (&open.record, actions.get(slot).map_or("", String::as_str));
        let time = text::duration(clock::seconds_between(record.started_at, clock::now()));
        short(
            &format!(
                "[{}] {} attempt {}, {time} {action}",
                record.cycle,
                open.work.id(),
                record.attempt
            ),
            90,
        )
    };
    control.journal.history.open.iter().map(line).collect()
}

pub fn text(control: &mut Control, ask_remote: bool) -> Result<String> {
    let phase = control.phase()?;
    let (history, run) = (&control.journal.history, &control.journal.history.run);
    let mut lines = vec![if phase.state == State::Idle {
        "idle: no loop has run here".to_owned()
    } else {
        phase.to_string()
    }];
    if let Some(start) = &run.start {
        let time = text::duration(clock::seconds_between(
            run.started_at,
            if phase.is_live() {
                clock::now()
            } else {
                run.updated_at
            },
        ));
        let cycles = text::count(run.cycles as usize, "cycle");
        lines.push(format!(
            "run: {} accepted in {cycles}, {time}, {}, agent {}",
            run.accepted,
            cost(run.cost),
            short(&start.agent, 20)
        ));
    }
    if phase.is_live() {
        lines.extend(
            working(control)
                .iter()
                .take(4)
                .map(|line| format!("now: {line}")),
        );
        lines.extend(
            (history.open.len() > 4).then(|| format!("now: and {} more", history.open.len() - 4)),
        );
        lines.extend(run.stopping.map(|_| "it stops after this cycle".to_owned()));
        lines.extend(
            (run.paused && phase.state != State::Paused)
                .then(|| "it pauses after this cycle".to_owned()),
        );
    } else if let Some(stored) = history.held.get(&HOME)
        && let Ok(work) = control.state.load_work(stored.clone())
        && !work.paths().is_empty()
    {
        lines.push(short(
            &format!(
                "in the tree: {} {}",
                work.id(),
                text::join_limited(work.paths(), 4)
            ),
            100,
        ));
    }
    lines.extend(
        run.last
            .iter()
            .map(|record| format!("last: {}", narrate::brief(record, 120))),
    );
    if let Ok(board) = control.store.load() {
        let stats = query::stats(&board);
        let count = |status: &str| stats.by_status[status];
        lines.push(format!(
            "board: {} of {} done, {} in progress, {} ready, {} blocked",
            count("done"),
            stats.total,
            count("in_progress"),
            stats.startable,
            count("blocked")
        ));
    }
    for claim in claims(control, &phase, ask_remote) {
        let until = if claim.expires_at > clock::now() {
            format!("until {}", clock::shown(claim.expires_at))
        } else {
            "expired".to_owned()
        };
        lines.push(short(
            &format!("claim: {} by {}, {until}", claim.task, claim.holder),
            100,
        ));
    }
    lines.extend(
        run.stop
            .iter()
            .flat_map(|stop| stop.next.iter().take(2))
            .map(|next| format!("next: {}", short(next, 140))),
    );
    lines.extend(
        (phase.state == State::Idle)
            .then(|| "next: `ralphloop start-task iterations:3`".to_owned()),
    );
    Ok(lines.join("\n"))
}

pub fn json(control: &mut Control, ask_remote: bool) -> Result<Value> {
    let phase = control.phase()?;
    let (history, run) = (&control.journal.history, &control.journal.history.run);
    let open = history.open.values().filter(|_| phase.is_live());
    let working: Vec<Value> = open.map(|open| json!({"cycle": open.record.cycle, "task": open.work.task, "attempt": open.record.attempt, "step": open.step})).collect();
    Ok(json!({
        "state": phase.state,
        "reason": phase.reason.as_ref().map(|reason| short(reason, 300)),
        "resumes_at": phase.resumes_at.and_then(|time| time.round(jiff::Unit::Second).ok()),
        "task": history.current_task(),
        "pid": run.start.as_ref().filter(|_| phase.is_live()).map(|start| start.pid),
        "cycles": run.cycles,
        "accepted": run.accepted,
        "cost_usd": run.cost,
        "exit": run.stop.as_ref().map(|stop| stop.exit),
        "working": working,
        "claims": claims(control, &phase, ask_remote),
    }))
}

/// What `wait` found, in under 600 bytes.
pub fn news(control: &Control, records: &[Record], phase: &Phase) -> String {
    let shown = &records[records
        .len()
        .saturating_sub(if phase.is_live() { 3 } else { 2 })..];
    let mut lines = Vec::from_iter(
        (records.len() > shown.len())
            .then(|| format!("… {} earlier: `ralphloop log`", records.len() - shown.len())),
    );
    lines.extend(shown.iter().map(|record| narrate::brief(record, 100)));
    match (&control.journal.history.run.stop, phase.is_live()) {
        (_, true) if phase.state != State::Running => lines.push(phase.to_string()),
        (_, true) if records.is_empty() => lines.push(format!(
            "running, nothing new: {}",
            working(control)
                .first()
                .map_or("between cycles", String::as_str)
        )),
        (_, true) => {}
        (stop, false) => {
            lines.push(format!(
                "stopped ({}): {}",
                phase.state,
                short(phase.reason.as_deref().unwrap_or_default(), 190)
            ));
            lines.extend(
                stop.iter()
                    .filter_map(|stop| stop.next.first())
                    .map(|next| format!("next: {}", short(next, 120))),
            );
        }
    }
    lines.join("\n")
}

//! The journal's events as lines for a person: in the running loop, in `log` and in the chat alike.

use std::collections::VecDeque;

use super::{BOLD, paint, style_of, width};
use crate::agent::Agent;
use crate::checks::Outcome;
use crate::git;
use crate::journal::event::{Checkpoint, Event, Step};
use crate::journal::log::Journal;
use crate::model::record::{Record, Verdict};
use crate::model::settings::{PromptSource, Settings};
use crate::model::spending::{self, Spending};
use crate::model::stop::{State, Stop};
use crate::util::{clock, files, text};

const MOST_DETAIL_LINES: usize = 12;
const MOST_TABLE_ROWS: usize = 12;

/// The last `most` items.
pub fn last<T>(items: &[T], most: usize) -> &[T] {
    &items[items.len().saturating_sub(most)..]
}

/// `None` for an event that a person need not hear of.
pub fn event(event: &Event) -> Option<String> {
    match event {
        Event::Step(checkpoint)
            if checkpoint.step == Step::Worker && checkpoint.record.repairs == 0 =>
        {
            Some(heading(checkpoint))
        }
        Event::Cycle { record, .. } => Some(cycle(record)),
        Event::Parked {
            task,
            branch,
            reason,
            stays,
            ..
        } if *stays || reason.is_some() => parked(task, branch.as_deref(), reason.is_some()),
        Event::Phase(phase) if phase.state != State::Running => Some(phase.to_string()),
        Event::Ask { question, .. } => Some(paint(text::fit(question, 600), BOLD)),
        Event::Stop(stop) => Some(stopped(stop)),
        Event::Notice(notice) => Some(format!("  {}", text::line(&notice.what))),
        Event::Undone { task, commit } => Some(format!(
            "  {} is undone by {}",
            text::line(task),
            git::short(commit)
        )),
        _ => None,
    }
}

/// The line with which a cycle begins.
fn heading(checkpoint: &Checkpoint) -> String {
    let record = &checkpoint.record;
    let title = match &record.task {
        Some(id) => format!("[{}] {id}: {}", record.cycle, record.title),
        None => format!("[{}]", record.cycle),
    };

    let mut line = text::fit(&title, 140);
    if checkpoint.work.summary.is_some() {
        line += " (the work is there: checks only)";
    } else if record.attempt > 1 {
        line += &format!(" (attempt {})", record.attempt);
    }
    paint(line, BOLD)
}

fn parked(task: &str, branch: Option<&str>, is_blocked: bool) -> Option<String> {
    let task = text::line(task);
    let state = if is_blocked { "parked" } else { "unfinished" };

    match branch {
        Some(branch) => Some(format!(
            "  {task} is {state}; its work is on the branch {branch}"
        )),
        None if is_blocked => Some(format!("  {task} is {state}")),
        None => None,
    }
}

fn stopped(stop: &Stop) -> String {
    let reason = text::fit(&stop.reason, 900);
    let mut lines = vec![format!("{} {reason}", paint("stopped:", BOLD))];

    for next in &stop.next {
        lines.push(format!("next: {}", text::line(next)));
    }
    lines.join("\n")
}

/// What follows the verdict: the grade and commit, or the reason.
pub fn outcome(record: &Record) -> String {
    let mut parts = Vec::new();

    if record.verdict == Verdict::Accepted {
        parts.push(record.grade_with_count());
    }
    if let Some(commit) = record.shown_commit() {
        parts.push(git::short(commit).to_owned());
    }
    if !record.reason.is_empty() {
        parts.push(record.reason.clone());
    }

    text::line(&parts.join(", "))
}

fn outcome_and_why(record: &Record) -> String {
    match record.reasons().first() {
        Some(why) if record.verdict == Verdict::Accepted => {
            format!("{}: {}", outcome(record), text::line(why))
        }
        _ => outcome(record),
    }
}

/// What the worker said that it did.
pub fn work_done(record: &Record) -> Option<&str> {
    record.summary.as_ref()?.work_done.as_deref()
}

/// Why accepted work has its grade, and what its worker left out.
pub fn remarks(record: &Record) -> Vec<String> {
    if record.verdict != Verdict::Accepted {
        return Vec::new();
    }

    let mut remarks: Vec<String> = record
        .reasons()
        .iter()
        .map(|reason| text::line(reason))
        .collect();
    remarks.extend(caveats(record));
    remarks
}

fn caveats(record: &Record) -> Option<String> {
    let caveats = record.caveats()?;
    Some(format!("the worker's caveats: {}", text::line(caveats)))
}

/// A cycle in one plain line of at most `bytes` bytes.
pub fn brief(record: &Record, bytes: usize) -> String {
    let mut line = format!("[{}]", record.cycle);
    if let Some(id) = &record.task {
        line += &format!(" {}", text::line(id));
    }
    line += &format!(" {}: {}", record.verdict, outcome_and_why(record));

    text::head(&line, bytes)
}

pub fn spent(record: &Record) -> String {
    let mut spent = Spending::of([record]).in_full();
    if record.repairs > 0 {
        spent.insert(0, text::count(record.repairs as usize, "repair"));
    }
    spending::after(text::duration(record.seconds), spent)
}

/// The lines with which a cycle ends.
fn cycle(record: &Record) -> String {
    let task = match &record.task {
        Some(id) => format!("{} ", text::line(id)),
        None => String::new(),
    };
    let verdict = paint(record.verdict, style_of(record.verdict));
    let outcome = text::fit(&outcome(record), 600);
    let mut lines = vec![format!("  {task}{verdict}: {outcome} ({})", spent(record))];

    for remark in remarks(record) {
        lines.push(format!("    {}", text::head(&remark, 600)));
    }

    let detail: Vec<&str> = record.detail.lines().collect();
    if let Some(id) = &record.task
        && detail.len() > MOST_DETAIL_LINES
    {
        let id = text::quoted(&text::line(id));
        lines.push(format!("  | … `ralphloop log {id}` shows more"));
    }
    for line in last(&detail, MOST_DETAIL_LINES) {
        lines.push(format!("  | {}", text::head(&text::clean(line), 300)));
    }

    for check in &record.checks {
        if check.result == Outcome::Skipped {
            lines.push(format!("  {}", check.describe()));
        }
    }
    if !record.uncommitted.is_empty() {
        let paths = text::join_limited(&record.uncommitted, 6);
        lines.push(format!("  made by the checks, and not committed: {paths}"));
    }

    lines.join("\n")
}

/// All that is known of a cycle.
pub fn in_full(record: &Record) -> String {
    let agent = match &record.model {
        Some(model) => format!("{} {model}", record.agent),
        None => record.agent.clone(),
    };
    let attempt = format!(
        "  attempt {}, {}, at {} ({})",
        record.attempt,
        text::line(&agent),
        clock::shown(record.started_at),
        spent(record)
    );
    let mut lines = vec![brief(record, 1200), attempt];

    if let Some(work) = work_done(record) {
        lines.push(format!("  work done: {}", text::line(work)));
    }
    lines.extend(caveats(record).map(|caveats| format!("  {caveats}")));
    for check in &record.checks {
        lines.push(format!("  {}", check.describe()));
    }
    for found in &record.evidence {
        lines.push(format!("  {}", found.describe()));
    }
    for command in &record.denied {
        lines.push(format!("  denied: {}", text::fit(command, 160)));
    }

    if !record.detail.is_empty() {
        lines.push(text::indent(&record.detail, "  | "));
    }
    if let Some(path) = &record.transcript {
        let path = files::shown(path.as_ref());
        lines.push(format!("  transcript: {}", text::line(&path)));
    }

    lines.join("\n")
}

/// The last `most` of some cycles, a line each or in full.
pub fn log(records: &[Record], is_in_full: bool, most: usize) -> String {
    if records.is_empty() {
        return "no cycle has finished".to_owned();
    }

    let mut lines = Vec::new();
    if records.len() > most {
        lines.push(format!("… {} earlier", records.len() - most));
    }

    for record in last(records, most) {
        if is_in_full {
            lines.push(in_full(record));
        } else {
            lines.push(brief(record, 400));
        }
    }
    lines.join("\n")
}

/// The end of the latest run's cycles, and its totals.
pub fn table(journal: &Journal) -> Option<String> {
    let mut records = VecDeque::new();
    let keep_last = |record: Record| {
        if records.len() == MOST_TABLE_ROWS {
            records.pop_front();
        }
        records.push_back(record);
    };
    journal.cycles(journal.run_start, keep_last).ok()?;
    if records.is_empty() {
        return None;
    }

    let run = &journal.history.run;
    let cycles = run.cycles as usize;
    let mut lines = vec![String::new()];
    if cycles > records.len() {
        lines.push(format!("… {} earlier", cycles - records.len()));
    }

    let ids = records.iter().filter_map(|record| record.task.as_ref());
    let longest_id = ids.map(|id| id.chars().count()).max().unwrap_or(0);
    for record in &records {
        lines.push(table_row(record, longest_id.min(24)));
    }

    let time = text::duration(clock::seconds_between(run.started_at, clock::now()));
    lines.push(format!(
        "{} accepted in {}, {}",
        run.accepted,
        text::count(cycles, "cycle"),
        spending::after(time, run.spent.in_short())
    ));
    Some(lines.join("\n"))
}

fn table_row(record: &Record, id_width: usize) -> String {
    let id = text::pad(record.task.as_deref().unwrap_or_default(), id_width);
    let verdict = paint(format!("{:11}", record.verdict), style_of(record.verdict));
    let room = width().saturating_sub(id_width + 21).max(10);
    let outcome = text::fit(&outcome_and_why(record), room);

    format!("{:>3}  {id}  {verdict}  {outcome}", record.cycle)
}

/// With its model and effort.
pub fn agent(agent: &Agent) -> String {
    let choices: Vec<&str> = agent
        .model
        .iter()
        .chain(&agent.effort)
        .map(String::as_str)
        .collect();
    if choices.is_empty() {
        return agent.name.clone();
    }
    format!("{} ({})", agent.name, choices.join(", "))
}

/// What a run is about to do, and with what. `None` if it has no agent.
pub fn settings(settings: &Settings) -> Option<String> {
    let agent = settings.crew.agents.first()?;
    let limits = &settings.limits;

    let work = match &settings.source {
        PromptSource::Tasks(skill) => format!("skill {} ({})", skill.name, skill.source()),
        PromptSource::File(path) => format!("the prompt in {}", files::shown(path)),
        _ => "a free prompt".to_owned(),
    };
    let agent = format!("agent {}", self::agent(agent));
    let iterations = match limits.iterations {
        Some(most) => format!("iterations:{most}"),
        None => "iterations:unlimited".to_owned(),
    };
    let mut parts = vec![work, agent, iterations];

    if let Some(most) = limits.tasks {
        parts.push(format!("tasks:{most}"));
    }
    parts.push(format!("retries:{}", limits.retries));
    if settings.jobs > 1 {
        parts.push(format!("jobs:{}", settings.jobs));
    }
    parts.extend(
        settings
            .branch
            .iter()
            .map(|branch| format!("on the branch {branch}")),
    );
    parts.extend(limits.quota.map(|quota| format!("quota:{}", quota.0)));
    parts.extend(limits.week.map(|week| format!("week:{}", week.0)));
    if settings.sandbox {
        parts.push("in a sandbox".to_owned());
    }
    if settings.yolo {
        parts.push("--yolo: no permission checks".to_owned());
    }

    Some(text::line(&parts.join(", ")))
}

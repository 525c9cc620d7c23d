//! The journal's events as lines for a person: in the running loop, in `log` and in the chat alike.

use super::{BOLD, paint, style_of, width};
use crate::checks::Outcome;
use crate::git;
use crate::journal::event::Event;
use crate::model::record::cost;

use crate::journal::event::Step;
use crate::journal::log::Journal;
use crate::model::record::Record;
use crate::model::record::Verdict;
use crate::model::settings::{Settings, Work};
use crate::model::stop::State;
use crate::model::stop::Stop;
use crate::util::{clock, text};

pub fn event(event: &Event) -> Option<String> {
    Some(match event {
        Event::Step(progress) if progress.step == Step::Worker => {
            let record = &progress.record;
            let what = record
                .task
                .as_ref()
                .map(|id| format!(" {id}: {}", record.title))
                .unwrap_or_default();
            let attempt = if record.attempt > 1 {
                format!(" (attempt {})", record.attempt)
            } else {
                String::new()
            };
            let how = if progress.work.summary.is_some() {
                " (the work is there: checks only)"
            } else {
                &attempt
            };
            paint(
                format!(
                    "{}{how}",
                    text::fit(&format!("[{}]{what}", record.cycle), 140)
                ),
                BOLD,
            )
        }
        Event::Cycle { record, .. } => cycle(record),
        Event::Parked {
            task,
            branch,
            reason,
            ..
        } if branch.is_some() || reason.is_some() => {
            let work = branch
                .as_ref()
                .map(|branch| format!("; its work is on the branch {branch}"))
                .unwrap_or_default();
            format!(
                "  {} is {}{work}",
                text::line(task),
                if reason.is_some() {
                    "parked"
                } else {
                    "unfinished"
                }
            )
        }
        Event::Phase(now) if now.state != State::Running => now.to_string(),
        Event::Ask { question, .. } => paint(text::fit(question, 600), BOLD),
        Event::Stop(stop) => self::stop(stop),
        Event::Notice(notice) => format!("  {}", text::line(&notice.what)),
        _ => return None,
    })
}

pub fn stop(stop: &Stop) -> String {
    let next = stop
        .next
        .iter()
        .map(|next| format!("\nnext: {}", text::line(next)));
    format!(
        "{} {}{}",
        paint("stopped:", BOLD),
        text::fit(&stop.reason, 900),
        next.collect::<String>()
    )
}

/// What follows the verdict: the proof and commit, or the reason.
pub fn outcome(record: &Record) -> String {
    let commit = record.commit.as_deref().map(git::short).map(String::from);
    let proof = (record.verdict == Verdict::Accepted).then(|| record.proof.to_string());
    let reason = Some(record.reason.clone()).filter(|reason| !reason.is_empty());
    text::line(
        &[proof, commit, reason]
            .into_iter()
            .flatten()
            .collect::<Vec<String>>()
            .join(", "),
    )
}

/// A cycle in one plain line of at most `bytes` bytes.
pub fn brief(record: &Record, bytes: usize) -> String {
    let task = record
        .task
        .as_ref()
        .map(|id| format!(" {}", text::line(id)))
        .unwrap_or_default();
    text::head(
        &format!(
            "[{}]{task} {}: {}",
            record.cycle,
            record.verdict,
            outcome(record)
        ),
        bytes,
    )
}

fn spent(record: &Record) -> String {
    let tokens = record
        .tokens
        .map(|tokens| format!(", {} tokens", tokens.input.saturating_add(tokens.output)))
        .unwrap_or_default();
    format!(
        "{}, {}{tokens}",
        text::duration(record.seconds),
        cost(record.cost_usd)
    )
}

fn cycle(record: &Record) -> String {
    let task = record
        .task
        .as_ref()
        .map(|id| format!("{} ", text::line(id)))
        .unwrap_or_default();
    let verdict = paint(record.verdict, style_of(record.verdict));
    let mut lines = vec![format!(
        "  {task}{verdict}: {} ({})",
        text::fit(&outcome(record), 600),
        spent(record)
    )];
    let end: Vec<&str> = record.detail.lines().rev().take(12).collect();
    if let Some(id) = record
        .task
        .as_ref()
        .filter(|_| record.detail.lines().count() > end.len())
    {
        lines.push(format!(
            "  | … `ralphloop log {}` shows more",
            text::quoted(&text::line(id))
        ));
    }
    lines.extend(
        end.into_iter()
            .rev()
            .map(|line| format!("  | {}", text::head(&text::clean(line), 300))),
    );
    lines.extend(
        record
            .checks
            .iter()
            .filter(|check| check.result == Outcome::Skipped)
            .map(|check| format!("  {}", check.describe())),
    );
    if !record.uncommitted.is_empty() {
        lines.push(format!(
            "  made by the checks, and not committed: {}",
            text::join_limited(&record.uncommitted, 6)
        ));
    }
    lines.join("\n")
}

/// All that is known of a cycle.
pub fn in_full(record: &Record) -> String {
    let agent = [Some(&record.agent), record.model.as_ref()]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<String>>()
        .join(" ");
    let when = format!(
        "attempt {}, {}, at {} ({})",
        record.attempt,
        text::line(&agent),
        clock::shown(record.started_at),
        spent(record)
    );
    let mut lines = vec![brief(record, 1200), format!("  {when}")];
    lines.extend(record.summary.iter().filter_map(|summary| {
        Some(format!(
            "  work done: {}",
            text::line(summary.work_done.as_ref()?)
        ))
    }));
    lines.extend(
        record
            .checks
            .iter()
            .map(|check| format!("  {}", check.describe())),
    );
    lines.extend(
        record
            .denied
            .iter()
            .map(|command| format!("  denied: {}", text::fit(command, 160))),
    );
    lines.extend((!record.detail.is_empty()).then(|| text::indent(&record.detail, "  | ")));
    lines.extend(record.transcript.iter().map(|path| {
        format!(
            "  transcript: {}",
            text::line(&crate::util::files::shown(path.as_ref()))
        )
    }));
    lines.join("\n")
}

/// The last `most` of some cycles, a line each or in full.
pub fn log(records: &[Record], whole: bool, most: usize) -> String {
    let shown = &records[records.len().saturating_sub(most)..];
    let earlier =
        (records.len() > shown.len()).then(|| format!("… {} earlier", records.len() - shown.len()));
    let lines = shown.iter().map(|record| {
        if whole {
            in_full(record)
        } else {
            brief(record, 400)
        }
    });
    if records.is_empty() {
        "no cycle has finished".to_owned()
    } else {
        earlier
            .into_iter()
            .chain(lines)
            .collect::<Vec<String>>()
            .join("\n")
    }
}

/// The end of the latest run's cycles, and its totals.
pub fn table(journal: &Journal) -> Option<String> {
    let (mut last, run) = (std::collections::VecDeque::new(), &journal.history.run);
    let keep = |record: Record| {
        last.drain(..last.len().saturating_sub(11));
        last.push_back(record);
    };
    journal.cycles(journal.run_start, keep).ok()?;
    let ids = last
        .iter()
        .filter_map(|record| record.task.as_ref())
        .map(|id| id.chars().count())
        .max()
        .unwrap_or(0)
        .min(24);
    let mut lines = vec![String::new()];
    lines.extend(
        (run.cycles as usize > last.len())
            .then(|| format!("… {} earlier", run.cycles as usize - last.len())),
    );
    for record in last.back().map(|_| &last)? {
        let (id, verdict) = (
            text::pad(record.task.as_deref().unwrap_or_default(), ids),
            paint(format!("{:11}", record.verdict), style_of(record.verdict)),
        );
        lines.push(format!(
            "{:>3}  {id}  {verdict}  {}",
            record.cycle,
            text::fit(&outcome(record), width().saturating_sub(ids + 21).max(10))
        ));
    }
    let time = text::duration(clock::seconds_between(run.started_at, clock::now()));
    lines.push(format!(
        "{} accepted in {}, {time}, {}",
        run.accepted,
        text::count(run.cycles as usize, "cycle"),
        cost(run.cost)
    ));
    Some(lines.join("\n"))
}

/// What a run is about to do, and with what.
pub fn settings(settings: &Settings) -> Option<String> {
    let agent = settings.agents.first()?;
    let limits = &settings.limits;
    let work = match &settings.work {
        Work::Tasks(skill) => format!("skill {} ({})", skill.name, skill.source()),
        Work::File(path) => format!("the prompt in {}", crate::util::files::shown(path)),
        _ => "a free prompt".to_owned(),
    };
    let parts = [
        Some(work),
        Some(format!(
            "agent {}{}",
            agent.name,
            agent
                .model
                .as_ref()
                .map(|model| format!(" ({model})"))
                .unwrap_or_default()
        )),
        Some(format!(
            "iterations:{}",
            limits
                .iterations
                .map_or("unlimited".to_owned(), |most| most.to_string())
        )),
        limits.tasks.map(|most| format!("tasks:{most}")),
        Some(format!("retries:{}", limits.retries)),
        (settings.jobs > 1).then(|| format!("jobs:{}", settings.jobs)),
        settings.sandbox.then(|| "in a sandbox".to_owned()),
        settings
            .yolo
            .then(|| "--yolo: no permission checks".to_owned()),
    ];
    Some(text::line(
        &parts
            .into_iter()
            .flatten()
            .collect::<Vec<String>>()
            .join(", "),
    ))
}

//! The report as one self-contained page, with no script. The template escapes every value.

use base64::Engine;
use jiff::Timestamp;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use super::narrate;
use super::page::Page;
use crate::checks::Check;
use crate::commands::landed::Landed;
use crate::commands::needs::Need;
use crate::commands::report::Report;
use crate::commands::show::{self, Review};
use crate::journal::control::Control;
use crate::model::criteria::Criterion;
use crate::model::evidence::{Evidence, Grade};
use crate::model::record::Record;
use crate::model::spending::{self, Spending};
use crate::util::{clock, text};

/// They keep the page small enough to open.
const MOST_TASKS: usize = 200;
const DIFF_BYTES: usize = 60_000;
const PICTURE_BYTES: usize = 30_000_000;

pub fn page(report: &Report, control: &Control) -> String {
    let timeline = Timeline::of(&report.cycles);
    let cycles = report
        .cycles
        .iter()
        .map(|record| cycle(record, &timeline, report));
    let values = json!({
        "opening": report.opening_lines(),
        "needs": report.needs.iter().map(need).collect::<Value>(),
        "landed": all_landed(report),
        "tasks": tasks(report, control),
        "agents": report.of_agents(),
        "cycles": cycles.collect::<Value>(),
    });

    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment
        .render_named_str("report.html", include_str!("report.html"), Serde(&values))
        .expect("our own template")
}

/// What `show` has of each task. A task that cannot be read is left out.
fn tasks(report: &Report, control: &Control) -> Vec<Page> {
    let board = control.board().ok();
    let mut cycles: Vec<(&String, Vec<Record>)> = Vec::new();
    for record in &report.cycles {
        let Some(id) = &record.task else { continue };
        match cycles.iter_mut().rfind(|(known, _)| *known == id) {
            Some((_, records)) => records.push(record.clone()),
            None => cycles.push((id, vec![record.clone()])),
        }
    }

    let page = |(id, records): (&String, Vec<Record>)| {
        let task = board.as_ref().and_then(|board| board.get(id).ok());
        let task = task.unwrap_or_else(|| show::as_recorded(&records[0], id));
        let mut review = Review::with_cycles(control, task, records).ok()?;
        review.diff = text::head(&review.diff, DIFF_BYTES);
        Some(Page::of_task(&review))
    };
    let earlier = cycles.len().saturating_sub(MOST_TASKS);
    cycles.into_iter().skip(earlier).filter_map(page).collect()
}

/// The time from the first cycle's start to the last one's end.
struct Timeline {
    began: Timestamp,
    seconds: f64,
}

impl Timeline {
    fn of(cycles: &[Record]) -> Self {
        let starts = cycles.iter().map(|record| record.started_at);
        let began = starts.min().unwrap_or_default();

        let end = |cycle: &Record| clock::seconds_between(began, cycle.started_at) + cycle.seconds;
        // Never zero, because it is divided by.
        let seconds = cycles.iter().map(end).fold(0.001, f64::max);

        Self { began, seconds }
    }

    /// One percent is left over, so that the narrowest bar fits at the very end.
    fn percent(&self, seconds: f64) -> f64 {
        seconds / self.seconds * 99.0
    }
}

fn cycle(record: &Record, timeline: &Timeline, report: &Report) -> Value {
    let when = format!(
        "{}, {}, {}",
        clock::shown(record.started_at),
        text::line(&record.agent),
        spending::after(
            text::duration(record.seconds),
            Spending::of([record]).in_full()
        )
    );
    let left = timeline.percent(clock::seconds_between(timeline.began, record.started_at));
    let width = timeline.percent(record.seconds).max(1.0);

    // The detail of a failed check is its output, which is shown with the check.
    let has_failed_check = record.checks.iter().any(Check::failed);
    let detail = if has_failed_check { "" } else { &record.detail };

    json!({
        "cycle": record.cycle,
        "task": text::line(record.task.as_deref().unwrap_or_default()),
        "title": text::line(&record.title),
        "verdict": record.verdict,
        "is_overcome": report.is_overcome(record),
        "outcome": narrate::outcome(record),
        "when": when,
        "left": format!("{left:.2}"),
        "width": format!("{width:.2}"),
        "work": text::line(narrate::work_done(record).unwrap_or_default()),
        "detail": text::clean(detail),
        "caveats": text::line(record.caveats().unwrap_or_default()),
        "evidence": record.evidence.iter().map(evidence).collect::<Value>(),
        "checks": record.checks.iter().map(check).collect::<Value>(),
    })
}

fn check(check: &Check) -> Value {
    json!({
        "result": check.result,
        "line": check.describe(),
        "output": text::clean(&check.output),
    })
}

fn evidence(found: &Evidence) -> Value {
    json!({"result": found.result, "line": found.describe()})
}

fn need(need: &Need) -> Value {
    let next: Value = need.next.iter().map(|next| text::line(next)).collect();

    json!({"what": text::line(&need.what), "next": next})
}

/// The latest tasks are the first to get room for their pictures.
fn all_landed(report: &Report) -> Vec<Value> {
    let mut room = PICTURE_BYTES;
    let latest_first = report.landed.iter().rev();
    let mut all: Vec<Value> = latest_first.map(|task| landed(task, &mut room)).collect();
    all.reverse();
    all
}

fn landed(landed: &Landed, room: &mut usize) -> Value {
    let criteria = landed.listed_criteria().into_iter();
    let criteria: Value = criteria
        .map(|(number, one)| criterion(number, one, room))
        .collect();
    json!({
        "task": text::line(landed.task.as_deref().unwrap_or_default()),
        "title": text::line(&landed.title),
        "facts": landed.facts(),
        "why": landed.why(),
        "is_doubtful": landed.grade == Grade::Doubtful,
        "criteria": criteria,
    })
}

fn criterion(number: usize, criterion: &Criterion, room: &mut usize) -> Value {
    let mut pictures = Vec::new();
    if let Some(paths) = &criterion.pictures {
        for (caption, path) in [
            ("Before", paths.before.as_ref()),
            ("After", Some(&paths.after)),
        ] {
            let png = path.and_then(|path| std::fs::read(path).ok());
            if let Some(png) = png.filter(|png| png.len() <= *room) {
                *room -= png.len();
                let base64 = base64::prelude::BASE64_STANDARD.encode(png);
                pictures.push(json!({"caption": caption, "base64": base64}));
            }
        }
    }
    json!({
        "number": number,
        "result": criterion.result,
        "text": text::line(&criterion.text),
        "by": text::line(criterion.by.as_deref().unwrap_or_default()),
        "detail": text::line(&criterion.detail),
        "pictures": pictures,
    })
}

//! The report as one self-contained page, with no script. The template escapes every value.

use minijinja::{Environment, UndefinedBehavior, value::Serde};
use serde_json::{Value, json};

use super::narrate;
use crate::commands::report::Report;
use crate::model::record::Record;
use crate::model::record::cost;
use crate::util::{clock, text};

pub fn page(report: &Report) -> String {
    let began = report
        .cycles
        .iter()
        .map(|record| record.started_at)
        .min()
        .unwrap_or_default();
    let offset = |record: &Record| clock::seconds_between(began, record.started_at);
    let length = report
        .cycles
        .iter()
        .map(|record| offset(record) + record.seconds)
        .fold(0.001, f64::max);
    let cycle = |record: &Record| {
        let checks = record.checks.iter().map(
            |check| json!({"result": check.result, "line": check.describe(), "output": text::clean(&check.output)}),
        );
        json!({
            "cycle": record.cycle, "task": text::line(record.task.as_deref().unwrap_or_default()), "title": text::line(&record.title),
            "verdict": record.verdict, "outcome": narrate::outcome(record),
            "when": format!("{}, {}, {}, {}", clock::shown(record.started_at), text::line(&record.agent), text::duration(record.seconds), cost(record.cost_usd)),
            "left": format!("{:.2}", offset(record) / length * 99.0), "width": format!("{:.2}", (record.seconds / length * 99.0).max(1.0)),
            "work": text::line(record.summary.as_ref().and_then(|summary| summary.work_done.as_deref()).unwrap_or_default()),
            "detail": text::clean(if record.checks.iter().any(|check| check.failed()) { "" } else { &record.detail }),
            "checks": checks.collect::<Value>(),
        })
    };
    let needs = report.needs.iter().map(|need| json!({"what": text::line(&need.what), "next": need.next.iter().map(|next| text::line(next)).collect::<Value>()}));
    let landed = report.landed.iter().map(|each| json!({"task": text::line(each.task.as_deref().unwrap_or_default()), "title": text::line(&each.title), "facts": each.facts()}));
    let values = json!({
        "headline": report.headline, "needs": needs.collect::<Value>(), "landed": landed.collect::<Value>(),
        "cycles": report.cycles.iter().map(cycle).collect::<Value>(),
    });
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment
        .render_named_str("report.html", include_str!("report.html"), Serde(&values))
        .expect("our own template")
}

//! The `ralphloop` commands that look at a loop or its setup.

use serde_json::json;

use super::agent::AgentArgs;
use super::flags;
use super::{Context, Reply};
use crate::commands::doctor;
use crate::config::Config;

use crate::journal::control::Control;
use crate::journal::event::Event;
use crate::journal::event::Order;
use crate::model::settings::Settings;
use crate::process::TICK;
use crate::ui::chat::Chat;
use crate::ui::reporter::Terminal;
use crate::ui::{console, narrate, status};
use crate::util::error::Result;
use crate::util::text;

pub fn examine(context: &Context, agent: &AgentArgs) -> Reply {
    let findings = doctor::examine(
        &context.store,
        Config::load(context.store.root()),
        Terminal::plain(),
        |config| agent.resolve(config),
    );
    let line = |finding: &doctor::Finding| {
        let remedy = finding
            .remedy
            .as_ref()
            .map(|remedy| format!("\n{:15}{}", "", text::line(remedy)))
            .unwrap_or_default();
        format!(
            "{:5}{:10}{}{remedy}",
            finding.result,
            finding.check,
            text::line(&finding.detail)
        )
    };
    context
        .reply(&findings, || {
            findings
                .iter()
                .map(line)
                .collect::<Vec<String>>()
                .join("\n")
        })
        .failing_if(findings.iter().any(|finding| finding.result == "fail"))
}

pub fn converse(context: &Context, control: Control, agent: AgentArgs) -> Result<Reply> {
    let last_used = control
        .journal
        .history
        .run
        .start
        .as_ref()
        .filter(|_| !agent.is_given());
    let agent = last_used
        .and_then(|start| flags::parse::<AgentArgs>(&start.agent_args).ok())
        .filter(AgentArgs::is_given)
        .unwrap_or(agent);
    let settings = Config::load(context.store.root()).and_then(|config| {
        let agent = agent.resolve(&config)?;
        Ok(Settings::new(config, vec![agent]))
    });
    Chat::new(control, settings)
        .attached()
        .map(|()| Reply::default())
}

pub fn log(
    context: &Context,
    mut control: Control,
    id: Option<&str>,
    follow: bool,
) -> Result<Reply> {
    let records = control.records(id)?;
    if let Some(id) = id.filter(|_| records.is_empty()) {
        context.store.load()?.require(id)?;
    }
    let as_json = |record: &crate::model::record::Record| {
        serde_json::to_string(record).expect("a record is JSON") + "\n"
    };
    let so_far = if context.json {
        records.iter().map(as_json).collect()
    } else {
        narrate::log(&records, id.is_some(), usize::MAX) + "\n"
    };
    if !follow {
        return Ok(Reply::text(so_far));
    }
    console::out(if records.is_empty() { "" } else { &so_far });
    let is_wanted = |task: &Option<String>| {
        id.is_none_or(|id| {
            task.as_ref()
                .is_some_and(|task| task.eq_ignore_ascii_case(id))
        })
    };
    let print = |entry: &crate::journal::event::Entry| match &entry.event {
        Event::Cycle { record, .. } if !is_wanted(&record.task) => {}
        Event::Cycle { record, .. } => console::out(&if context.json {
            as_json(record)
        } else {
            narrate::log(std::slice::from_ref(record), id.is_some(), 1) + "\n"
        }),
        event @ (Event::Stop(_) | Event::Phase(_) | Event::Ask { .. }) if !context.json => {
            narrate::event(event)
                .iter()
                .for_each(|line| console::out(&format!("{line}\n")))
        }
        _ => {}
    };
    while control.follow(print)?.is_live() && !console::is_closed() {
        std::thread::sleep(2 * TICK);
    }
    Ok(Reply::default())
}

pub fn wait(
    context: &Context,
    mut control: Control,
    timeout: Option<crate::config::Length>,
) -> Result<Reply> {
    let (records, phase) = control.wait(timeout.map(|timeout| timeout.0))?;
    let brief = |record: &crate::model::record::Record| json!({"cycle": record.cycle, "task": record.task, "verdict": record.verdict, "proof": record.proof, "reason": text::head(&record.reason, 80)});
    let latest: Vec<_> = records[records.len().saturating_sub(2)..]
        .iter()
        .map(brief)
        .collect();
    let reason = phase.reason.as_ref().map(|reason| text::head(reason, 140));
    let value =
        json!({"state": phase.state, "reason": reason, "new": records.len(), "cycles": latest});
    Ok(context.reply(&value, || status::news(&control, &records, &phase)))
}

/// `stop --now` returns once the loop has gone, so that nothing edits the tree afterwards.
pub fn stop(mut control: Control, now: bool) -> Result<String> {
    let done = control.order(if now { Order::StopNow } else { Order::Stop }, None)?;
    let began = std::time::Instant::now();
    while now && control.state.is_locked() && began.elapsed().as_secs() < 15 {
        std::thread::sleep(TICK);
    }
    Ok(if now && !control.is_running()? {
        "it has stopped; unfinished work is kept"
    } else {
        done
    }
    .to_owned())
}

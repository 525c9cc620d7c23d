//! The `ralphloop` commands that look at a loop or its setup, or steer it.

use std::io::IsTerminal;

use serde_json::json;

use super::agent::AgentArgs;
use super::{Context, Reply, flags};
use crate::commands::doctor::{self, Diagnosis, Health};
use crate::commands::report::{Report, Scope};
use crate::commands::steer;
use crate::config::{Config, Length};
use crate::journal::control::Control;
use crate::journal::event::{Entry, Event, Order};
use crate::model::crew::Crew;
use crate::model::record::Record;
use crate::model::settings::Settings;
use crate::process::TICK;
use crate::ui::chat::Chat;
use crate::ui::reporter::Terminal;
use crate::ui::{self, console, html, narrate, status};
use crate::util::error::{Error, Result};
use crate::util::text;

pub fn doctor(context: &Context, agent: &AgentArgs) -> Reply {
    let choose_agent = |config: &Config| agent.resolve(config);
    let findings = doctor::examine(&context.store, Terminal::plain(), choose_agent);

    let lines: Vec<String> = findings.iter().map(describe_finding).collect();
    let has_failed = findings.iter().any(|found| found.result == Health::Fail);

    let reply = context.reply(&findings, || lines.join("\n"));
    reply.failing_if(has_failed)
}

fn describe_finding(finding: &Diagnosis) -> String {
    let health = finding.result.as_str();
    let detail = text::line(&finding.detail);
    let line = format!("{health:5}{:10}{detail}", finding.check);

    match &finding.remedy {
        Some(remedy) => format!("{line}\n{:15}{}", "", text::line(remedy)),
        None => line,
    }
}

pub fn status(context: &Context, ask_remote: bool) -> Result<Reply> {
    let mut control = context.control()?;

    if context.json {
        return Ok(Reply::json(&status::json(&mut control, ask_remote)?));
    }
    status::text(&mut control, ask_remote).map(Reply::text)
}

pub fn report(context: &Context, as_markdown: bool, as_html: bool, all: bool) -> Result<Reply> {
    let mut control = context.control()?;
    let scope = if all { Scope::EveryRun } else { Scope::Unread };
    context.learn_secrets()?;
    let report = Report::of(&mut control, scope)?;
    if std::io::stdout().is_terminal() && !context.json {
        control.mark_as_read(&report.phase);
    }

    Ok(context.reply(&report, || {
        if as_html {
            html::page(&report, &control)
        } else if as_markdown {
            report.markdown()
        } else {
            report.text(ui::width())
        }
    }))
}

pub fn chat(context: &Context, agent: AgentArgs) -> Result<Reply> {
    open_chat(context, agent)?.attached()?;
    Ok(Reply::default())
}

pub fn screen(context: &Context, agent: AgentArgs) -> Result<Reply> {
    if !console::is_interactive() || !console::is_screen() {
        return Err(Error::usage("`ui` needs a terminal")
            .hint("`ralphloop status`, `report` and `chat` work without one"));
    }
    ui::screen::run(context.control()?, open_chat(context, agent)?)?;
    Ok(Reply::default())
}

fn open_chat(context: &Context, mut agent: AgentArgs) -> Result<Chat> {
    let control = context.control()?;
    if !agent.is_given()
        && let Some(last) = last_agent(&control)
    {
        agent = last;
    }

    let settings = Config::load(context.store.root()).and_then(|config| {
        let agent = agent.resolve(&config)?;
        Ok(Settings::new(config, Crew::of(agent)))
    });

    Ok(Chat::new(control, settings))
}

/// The flags that choose the latest run's agent.
fn last_agent(control: &Control) -> Option<AgentArgs> {
    let start = control.journal.history.run.start.as_ref()?;
    let agent = flags::parse::<AgentArgs>(&start.agent_args).ok();

    agent.filter(AgentArgs::is_given)
}

pub fn log(context: &Context, id: Option<&str>, follow: bool) -> Result<Reply> {
    let mut control = context.control()?;
    let records = control.records(id)?;
    if let Some(id) = id
        && records.is_empty()
    {
        control.board()?.require(id)?;
    }

    let so_far = log_text(context, &records, id);
    if !follow {
        return Ok(Reply::text(so_far));
    }
    if !records.is_empty() {
        console::out(&so_far);
    }

    let print = |entry: &Entry| print_event(context, &entry.event, id);
    while control.follow(print)?.is_live() && !console::is_closed() {
        std::thread::sleep(2 * TICK);
    }
    Ok(Reply::default())
}

/// One task's cycles are given in full.
fn log_text(context: &Context, records: &[Record], id: Option<&str>) -> String {
    if !context.json {
        return narrate::log(records, id.is_some(), usize::MAX) + "\n";
    }

    let line = |record: &Record| serde_json::to_string(record).expect("a record is JSON") + "\n";
    records.iter().map(line).collect()
}

fn print_event(context: &Context, event: &Event, id: Option<&str>) {
    match event {
        Event::Cycle { record, .. } if id.is_none_or(|id| is_of_task(record, id)) => {
            console::out(&log_text(context, std::slice::from_ref(record), id));
        }
        Event::Stop(_) | Event::Phase(_) | Event::Ask { .. } if !context.json => {
            if let Some(line) = narrate::event(event) {
                console::out(&format!("{line}\n"));
            }
        }
        _ => {}
    }
}

fn is_of_task(record: &Record, id: &str) -> bool {
    let task = record.task.as_ref();
    task.is_some_and(|task| task.eq_ignore_ascii_case(id))
}

pub fn wait(context: &Context, timeout: Option<Length>) -> Result<Reply> {
    let mut control = context.control()?;
    let (records, phase) = control.wait(timeout.map(|timeout| timeout.0))?;

    let value = status::news_json(&records, &phase);
    Ok(context.reply(&value, || status::news(&control, &records, &phase)))
}

pub fn say(context: &Context, note: &str, task: Option<&str>, now: bool) -> Result<Reply> {
    let mut control = context.control()?;
    let done = if now {
        control.say_now(note, task)?
    } else {
        control.say(note, task)?
    };
    Ok(message(context, &done))
}

pub fn say_always(context: &Context, note: &str) -> Result<Reply> {
    Ok(message(context, &context.control()?.say_always(note)?))
}

pub fn notes(context: &Context, withdraw: Option<usize>) -> Result<Reply> {
    let mut control = context.control()?;
    if let Some(number) = withdraw {
        return Ok(message(context, &control.withdraw_note(number)?));
    }

    let notes = control.journal.history.past.notes();
    Ok(context.reply(&notes, || control.list_notes()))
}

pub fn order(context: &Context, order: Order) -> Result<Reply> {
    let done = context.control()?.order(order, None)?;
    Ok(message(context, done))
}

pub fn stop(context: &Context, now: bool) -> Result<Reply> {
    if !now {
        return order(context, Order::Stop);
    }

    let done = steer::stop_now(&mut context.control()?)?;
    Ok(message(context, &done))
}

/// `ralphloop skip`, while a loop is running.
pub fn skip(context: &Context, id: &str) -> Result<Reply> {
    let outcome = steer::order_for_task(&mut context.control()?, Order::Skip, Some(id))?;
    Ok(message(context, &outcome.in_full()))
}

fn message(context: &Context, message: &str) -> Reply {
    context.reply(&json!({"message": message}), || message.to_owned())
}

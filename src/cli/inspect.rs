//! The `workboard` commands that judge a board or a task, or show it whole.

use serde_json::{Value, json};

use super::{Context, Reply};
use crate::board::{lint, validate};
use crate::commands::look;
use crate::commands::verify::{self, Verification};
use crate::commands::{editor, prompt};
use crate::config::Config;
use crate::ui::graph::{Edge, Graph};
use crate::ui::reporter::Terminal;
use crate::ui::{self, console};
use crate::util::error::Result;
use crate::util::json::Object;
use crate::util::{files, text};

const MOST_FINDINGS: usize = 100;
const MOST_TASKS_IN_COLUMN: usize = 15;

/// The first findings, then a last line.
fn listed(findings: impl ExactSizeIterator<Item = String>, last: String) -> String {
    let more = findings.len().saturating_sub(MOST_FINDINGS);
    let mut lines: Vec<String> = findings.take(MOST_FINDINGS).collect();

    if more > 0 {
        lines.push(format!("… and {more} more: --json lists all"));
    }
    lines.push(last);
    lines.join("\n")
}

pub fn validate(context: &Context) -> Result<Reply> {
    let board = context.store.load()?;
    let schema = context.store.schema(&board)?;
    let findings = validate::all(&board, &schema)?;

    let name = files::shown(&context.store.path);
    let lines = findings.iter().map(|finding| {
        let place = format!("{name}:{}:{}", finding.line, finding.column);
        format!("{place}: {}", finding.describe())
    });

    let schema = &schema.name;
    let last = if findings.is_empty() {
        let tasks = text::count(board.rows().len(), "task");
        format!("{name} is valid: {tasks}, checked against {schema}")
    } else {
        let errors = text::count(findings.len(), "error");
        format!("{errors} against {schema}; edits that add none still work")
    };

    let reply = context.reply(&findings, || listed(lines, last));
    Ok(reply.failing_if(!findings.is_empty()))
}

pub fn lint(context: &Context, fix: bool) -> Result<Reply> {
    let store = &context.store;
    let config = Config::load(store.root())?;
    let mut last = String::new();

    if fix {
        let (freed, _) = editor::change(store, false, |board, _| lint::fix(board))?;
        if !freed.is_empty() {
            last = format!("freed {}; ", text::join_limited(&freed, 20));
        }
    }

    let mut findings = lint::lint(&context.board()?, store.root(), &config.checks)?;
    findings.retain(|finding| context.json || finding.matters(config.jobs.unwrap_or(1)));
    if findings.is_empty() {
        last += "no findings";
    } else {
        last += &text::count(findings.len(), "finding");
    }

    let lines = findings.iter().map(lint::Finding::describe);
    let reply = context.reply(&findings, || listed(lines, last));
    Ok(reply.failing_if(!findings.is_empty()))
}

pub fn look(context: &Context, path: &str, steps: &[String]) -> Result<Reply> {
    let line = [&[path.to_owned()], steps].concat().join("; ");
    let look = look::look(&context.local_store, &line, Terminal::plain())?;
    Ok(context
        .reply(&look, || look.describe())
        .failing_if(look.failure.is_some()))
}

pub fn verify(context: &Context, id: &str, mark_done: bool) -> Result<Reply> {
    let task = context.board()?.get(id)?;
    let show_command = |command: &str| {
        if console::is_interactive() {
            console::live(&[command.to_owned()]);
        }
    };

    let result = verify::verify(
        &context.store,
        &context.local_store,
        &task,
        mark_done,
        &show_command,
    );
    console::end_live();
    let result = result?;

    let reply = context.reply(&json!(result), || describe_verification(&result, mark_done));
    Ok(reply.failing_if(!result.passed))
}

fn describe_verification(result: &Verification, was_to_mark_done: bool) -> String {
    let mut lines = Vec::new();
    for check in &result.checks {
        let output = if check.failed() { &check.output } else { "" };
        let mut described = check.describe();
        if let Some(counts) = check.tally.counts() {
            described += &format!(" ({counts})");
        }
        described += &format!("\n{}", text::indent(output, "| "));
        lines.push(described.trim_end().to_owned());
    }

    let doubts = result.evidence.iter().filter(|found| found.is_doubt());
    let doubts: Vec<String> = doubts
        .map(|doubt| format!("doubt: {}", doubt.detail))
        .collect();
    let remark = match doubts.len() {
        0 if !result.checks.iter().any(|check| check.passed()) => ", with no check run".to_owned(),
        0 => String::new(),
        count => format!(", with {}", text::count(count, "doubt")),
    };
    lines.extend(doubts);
    let unwired = result
        .evidence
        .iter()
        .filter(|found| !found.unused.is_empty());
    lines.extend(unwired.map(|found| format!("unwired: {}", found.detail)));
    if result.passed && result.criteria.len() > 1 {
        lines.push("criteria, each of which needs something that shows it:".to_owned());
        let numbered = (1..).zip(&result.criteria);
        lines
            .extend(numbered.map(|(number, text)| format!("  {number}. {}", text::fit(text, 160))));
    }

    let verdict = if result.done {
        format!("is done{remark}")
    } else if result.passed {
        format!("passes{remark}")
    } else if was_to_mark_done {
        "fails, and is not marked done".to_owned()
    } else {
        "fails".to_owned()
    };
    lines.push(format!("{} {verdict}", text::line(&result.id)));

    lines.join("\n")
}

pub fn prompt(
    context: &Context,
    skill: &str,
    id: Option<&str>,
    agent: Option<&str>,
) -> Result<Reply> {
    let rendered = prompt::render(&context.store, skill, id, agent, || context.board())?;

    if context.json {
        return Ok(Reply::json(&rendered));
    }
    Ok(Reply::raw(rendered.prompt))
}

pub fn board(context: &Context, all: bool) -> Result<Reply> {
    let board = context.board()?;
    let id = |at: &usize| board.rows()[*at].id.as_str();

    let mut columns = Object::new();
    for column in ui::board::columns(&board) {
        let ids = column.tasks.iter().map(id).collect();
        columns.insert(column.name.replace(' ', "_"), ids);
    }

    let most = if all {
        usize::MAX
    } else {
        MOST_TASKS_IN_COLUMN
    };
    Ok(context.reply(&columns, || ui::board::render(&board, ui::width(), most)))
}

pub fn graph(context: &Context, dot: bool, all: bool) -> Result<Reply> {
    let board = context.board()?;
    let graph = Graph::of(&board, all);

    let id = |at: &usize| board.rows()[*at].id.as_str();
    let ends = |edge: &Edge| json!([id(&edge.from), id(&edge.to)]);
    let value = json!({
        "nodes": graph.nodes.iter().map(id).collect::<Value>(),
        "edges": graph.edges.iter().map(ends).collect::<Value>(),
        "critical_path": graph.critical.iter().map(id).collect::<Value>(),
    });

    Ok(context.reply(&value, || {
        if dot {
            graph.dot(&board)
        } else {
            graph.mermaid(&board)
        }
    }))
}

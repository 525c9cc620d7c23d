//! `workboard query`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::help::task_ids;
use super::{Context, Reply};
use crate::board::bounded::{self, Environment, Expression};
use crate::board::query::{self, Filter};
use crate::board::{Board, Task, jq};
use crate::ui::console;
use crate::util::error::{Result, exit};
use crate::util::json::Object;
use crate::util::text;

#[derive(Debug, clap::Subcommand)]
pub enum Query {
    /// The next startable task; if there is none, why not (exit 3)
    Next {
        /// Only from this group
        #[arg(long)]
        group: Option<String>,
    },
    /// One task
    Show(Show),
    /// A line a task: the unfinished ones, unless --all or --status
    List(Filter),
    /// What holds a task: its root causes
    Why {
        /// The task
        #[arg(add = task_ids())]
        id: String,
    },
    /// Counts by status and by group
    Stats,
    /// What jq would print for a filter
    Jq(jq::Query),
    /// The matches of a JSONPath, as an array
    Path {
        /// An RFC 9535 path from the top of the board
        jsonpath: String,
    },
}

#[derive(Debug, clap::Args)]
pub struct Show {
    /// The task
    #[arg(add = task_ids())]
    pub id: String,
    /// Only these fields
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub fields: Vec<String>,
}

pub fn run(context: &Context, query: Query) -> Result<Reply> {
    let board = context.board()?;

    match query {
        Query::Next { group } => next(context, &board, group.as_deref()),
        Query::Show(Show { id, fields }) if fields.is_empty() => {
            Ok(show(context, &board.get(&id)?))
        }
        Query::Show(Show { id, fields }) => show_fields(context, &board, &id, &fields),
        Query::List(filter) => list(context, &board, &filter),
        Query::Why { id } => {
            let why = query::why(&board, board.require(&id)?)?;
            Ok(context.reply(&why, || why.describe()))
        }
        Query::Stats => Ok(stats(context, &board)),
        Query::Jq(query) => evaluate(&board, &Expression::Jq(query)),
        Query::Path { jsonpath } => evaluate(&board, &Expression::Path(jsonpath)),
    }
}

fn evaluate(board: &Board, expression: &Expression) -> Result<Reply> {
    let (text, code) = bounded::run(board, expression, Environment::Inherited)?;
    Ok(Reply::raw(text).exits(code))
}

fn next(context: &Context, board: &Board, group: Option<&str>) -> Result<Reply> {
    match query::next(board, group) {
        Ok(at) => Ok(show(context, &board.task(at)?)),
        Err(none) if context.json && none.exit == exit::NEEDS_PERSON => {
            console::err(&none.to_string());
            Ok(Reply::text("null").exits(none.exit))
        }
        Err(error) => Err(error),
    }
}

fn show(context: &Context, task: &Task) -> Reply {
    context.reply(task, || task.describe())
}

fn show_fields(context: &Context, board: &Board, id: &str, fields: &[String]) -> Result<Reply> {
    let task = board.get(id)?;
    let mut part = Object::new();

    for field in fields.iter().map(|field| field.trim()) {
        if field.is_empty() {
            continue;
        }

        if let Some(value) = task.0.get(field) {
            part.insert(field.to_owned(), value.clone());
        } else {
            board.require_field(&context.store.schema(board)?, &task, field)?;
        }
    }

    let part = Task(part);
    Ok(context.reply(&part, || part.describe_fields(|_| true)))
}

fn list(context: &Context, board: &Board, filter: &Filter) -> Result<Reply> {
    for (field, values) in [("status", &filter.status), ("priority", &filter.priority)] {
        for value in values.iter().flat_map(|values| values.split(',')) {
            board.require_choice(&context.store.schema(board)?, field, value.trim())?;
        }
    }

    let found = query::list(board, filter)?;
    let default_limit = if context.json { usize::MAX } else { 50 };
    let limit = filter.limit.unwrap_or(default_limit);
    let (shown, hidden) = found.split_at(limit.min(found.len()));

    if context.json {
        let rows: Value = shown.iter().map(|at| json_row(board, *at)).collect();
        return Ok(Reply::text(rows.to_string()));
    }
    if found.is_empty() {
        let is_finished = board.unfinished().next().is_none() && !board.rows().is_empty();
        if is_finished && !filter.all {
            return Ok(Reply::text(
                "no task matches; all are done, and `--all` lists them",
            ));
        }
        return Ok(Reply::text("no task matches"));
    }

    let id_width = shown
        .iter()
        .map(|at| board.rows()[*at].id.chars().count())
        .max()
        .unwrap_or(0);
    let mut lines: Vec<String> = shown
        .iter()
        .map(|at| text_row(board, *at, id_width))
        .collect();
    if !hidden.is_empty() {
        let more = hidden.len();
        lines.push(format!(
            "… and {more} more: narrow the list, or raise --limit"
        ));
    }

    Ok(Reply::text(lines.join("\n")))
}

fn json_row(board: &Board, at: usize) -> Value {
    let row = &board.rows()[at];
    let priority = board.label(at, "priority").to_lowercase();

    json!({
        "id": row.id,
        "title": board.label(at, "title"),
        "status": row.status.as_str(),
        "priority": (!priority.is_empty()).then_some(priority),
    })
}

fn text_row(board: &Board, at: usize, id_width: usize) -> String {
    let row = &board.rows()[at];

    format!(
        "{:id_width$}  {}  {}  {}",
        text::line(&row.id),
        text::pad(row.status.as_str(), 11),
        text::pad(&board.label(at, "priority").to_lowercase(), 8),
        text::fit(&board.label(at, "title"), 120)
    )
}

fn stats(context: &Context, board: &Board) -> Reply {
    const MOST_GROUPS: usize = 40;

    let stats = query::stats(board);

    context.reply(&stats, || {
        let total = text::count(stats.total, "task");
        let headline = format!(
            "{total}: {}; {} startable",
            counts(&stats.by_status),
            stats.startable
        );
        let mut lines = vec![headline.replace(": ;", ";")];

        for (group, by_status) in stats.by_group.iter().take(MOST_GROUPS) {
            let name = if group.is_empty() {
                "(no group)"
            } else {
                group
            };
            lines.push(format!(
                "  {:12} {}",
                text::fit(name, 30),
                counts(by_status)
            ));
        }
        if stats.by_group.len() > MOST_GROUPS {
            let more = stats.by_group.len() - MOST_GROUPS;
            lines.push(format!("  … and {more} more groups"));
        }

        lines.join("\n")
    })
}

/// "3 done, 1 todo".
fn counts(by_status: &BTreeMap<String, usize>) -> String {
    let counts = by_status
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(status, count)| format!("{count} {status}"));

    text::join_limited(counts, 12)
}

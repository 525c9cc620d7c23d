//! `workboard query`.

use serde_json::{Value, json};

use super::help::task_ids;
use super::{Context, Reply};
use crate::board::query::{self, Filter};
use crate::board::{Board, Task, jq, jsonpath};
use crate::ui::console;
use crate::util::error::{Result, exit};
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
    Show {
        /// The task
        #[arg(add = task_ids())]
        id: String,
        /// Only these fields
        #[arg(long, value_delimiter = ',', value_name = "A,B")]
        fields: Vec<String>,
    },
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

pub fn run(context: &Context, query: Query) -> Result<Reply> {
    let board = context.board()?;
    let show = |task: Task| context.reply(&task, || task.describe());
    Ok(match query {
        Query::Next { group } => match query::next(&board, group.as_deref()) {
            Err(none) if context.json && none.exit == exit::NEEDS_PERSON => {
                console::err(&none.to_string());
                Reply::text("null").exits(none.exit)
            }
            next => show(board.task(next?)?),
        },
        Query::Show { id, fields } if fields.is_empty() => show(board.get(&id)?),
        Query::Show { id, fields } => {
            let (task, fields) = (
                board.get(&id)?,
                fields
                    .iter()
                    .map(|field| field.trim())
                    .filter(|field| !field.is_empty()),
            );
            fields
                .clone()
                .filter(|field| !task.0.contains_key(*field))
                .try_for_each(|field| {
                    board.require_field(&context.store.schema(&board)?, &task, field)
                })?;
            let part = Task(
                fields
                    .filter_map(|field| Some((field.to_owned(), task.0.get(field)?.clone())))
                    .collect(),
            );
            context.reply(&part, || part.describe_fields(|_| true))
        }
        Query::List(filter) => list(context, &board, &filter)?,
        Query::Why { id } => query::why(&board, board.require(&id)?)
            .map(|why| context.reply(&why, || why.describe()))?,
        Query::Stats => stats(context, &board),
        Query::Jq(query) => return jq::run(board, query).map(Reply::raw),
        Query::Path { jsonpath } => return jsonpath::run(board, jsonpath).map(Reply::raw),
    })
}

fn list(context: &Context, board: &Board, filter: &Filter) -> Result<Reply> {
    for (field, values) in [("status", &filter.status), ("priority", &filter.priority)] {
        for value in values.iter().flat_map(|values| values.split(',')) {
            board.require_choice(&context.store.schema(board)?, field, value.trim())?;
        }
    }
    let found = query::list(board, filter)?;
    let shown = &found[..found.len().min(filter.limit.unwrap_or(if context.json {
        usize::MAX
    } else {
        50
    }))];
    let priority = |at: usize| {
        Some(board.label(at, "priority").to_lowercase()).filter(|priority| !priority.is_empty())
    };
    if context.json {
        let row = |at: &usize| json!({"id": board.rows()[*at].id, "title": board.label(*at, "title"), "status": board.rows()[*at].status.as_str(), "priority": priority(*at)});
        return Ok(Reply::text(
            shown.iter().map(row).collect::<Value>().to_string(),
        ));
    }
    let ids = shown
        .iter()
        .map(|at| board.rows()[*at].id.chars().count())
        .max()
        .unwrap_or(0);
    let line = |at: &usize| {
        let (row, priority) = (&board.rows()[*at], priority(*at).unwrap_or_default());
        format!(
            "{:ids$}  {}  {}  {}",
            text::line(&row.id),
            text::pad(row.status.as_str(), 11),
            text::pad(&priority, 8),
            text::fit(&board.label(*at, "title"), 120)
        )
    };
    let mut lines: Vec<String> = shown.iter().map(line).collect();
    lines.extend((found.len() > shown.len()).then(|| {
        format!(
            "… and {} more: narrow the list, or raise --limit",
            found.len() - shown.len()
        )
    }));
    lines.extend(found.is_empty().then(|| "no task matches".to_owned()));
    Ok(Reply::text(lines.join("\n")))
}

fn stats(context: &Context, board: &Board) -> Reply {
    let stats = query::stats(board);
    let counts = |counts: &std::collections::BTreeMap<String, usize>| {
        text::join_limited(
            counts
                .iter()
                .filter(|(_, count)| **count > 0)
                .map(|(status, count)| format!("{count} {status}")),
            12,
        )
    };
    context.reply(&stats, || {
        let mut lines = vec![
            format!(
                "{}: {}; {} startable",
                text::count(stats.total, "task"),
                counts(&stats.by_status),
                stats.startable
            )
            .replace(": ;", ";"),
        ];
        let name = |group: &str| {
            if group.is_empty() {
                "(no group)".to_owned()
            } else {
                text::fit(group, 30)
            }
        };
        lines.extend(
            stats
                .by_group
                .iter()
                .take(40)
                .map(|(group, by_status)| format!("  {:12} {}", name(group), counts(by_status))),
        );
        lines.extend(
            (stats.by_group.len() > 40)
                .then(|| format!("  … and {} more groups", stats.by_group.len() - 40)),
        );
        lines.join("\n")
    })
}

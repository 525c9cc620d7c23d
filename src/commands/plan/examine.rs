//! Judges the board that a planner left: it may add valid, unfinished tasks, and do nothing else.

use crate::board::{Board, Status, lint, validate};
use crate::util::error::Error;
use crate::util::text;
use crate::workspace::Workspace;

pub struct Plan {
    /// A line for each new task, in the order of work.
    pub tasks: Vec<String>,
    /// What lint finds in them.
    pub findings: Vec<String>,
}

pub enum Refusal {
    /// Why the board is invalid.
    Invalid(String),
    /// The existing tasks that were changed.
    Touched(String),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let mut parts = vec![error.cause];
        parts.extend(error.hints);

        Self::Invalid(parts.join("; "))
    }
}

pub fn examine(space: &Workspace, before: &Board) -> Result<Plan, Refusal> {
    let store = &space.store;
    let board = store.load()?;
    let changes = before.changes(&board)?;

    let touched: Vec<&String> = changes
        .iter()
        .filter(|change| change.before.is_some())
        .map(|change| &change.id)
        .collect();
    if !touched.is_empty() {
        return Err(Refusal::Touched(text::join_limited(touched, 6)));
    }

    validate::edit(before, &board, &changes, &store.schema(before)?)?;
    for change in &changes {
        if board.status_of(&change.id) == Some(&Status::Done) {
            let cause = format!("{} is new, yet marked done", change.id);
            return Err(Refusal::Invalid(cause));
        }
    }

    let mut findings = lint::lint(&board, store.root(), &space.settings.checks)?;
    findings.retain(|finding| before.find(&finding.task).is_none());

    Ok(Plan {
        tasks: new_tasks(before, &board),
        findings: findings.iter().map(lint::Finding::describe).collect(),
    })
}

/// Those that can never start come last.
fn new_tasks(before: &Board, board: &Board) -> Vec<String> {
    let reachable = board.order(|_| true);
    let unreachable = board.unfinished().filter(|at| !reachable.contains(at));
    let mut lines = Vec::new();

    for at in reachable.iter().copied().chain(unreachable) {
        let id = &board.rows()[at].id;
        if before.find(id).is_none() {
            let line = format!("{id} {}", board.label(at, "title"));
            lines.push(format!("  {}", text::fit(&line, 110)));
        }
    }
    lines
}

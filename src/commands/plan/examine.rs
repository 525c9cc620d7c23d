//! Judges the board that a planner left: it may add valid, unfinished tasks, and change those that
//! nobody has started if it was asked to revise.

use std::collections::BTreeSet;

use crate::board::{Board, Status, lint, validate};
use crate::journal::branch_board::BranchBoard;
use crate::util::error::Error;
use crate::util::{files, text};
use crate::workspace::Worktree;

pub struct Plan {
    /// A line for each new task, in the order of work.
    pub tasks: Vec<String>,
    /// How the board's text changed, if that was by more than new tasks.
    pub revision: Option<String>,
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

pub fn examine(
    checkout: &Worktree,
    before: &Board,
    started: &BTreeSet<String>,
    may_revise: bool,
) -> Result<Plan, Refusal> {
    let store = &checkout.store;
    let board = store.load()?;
    let changes = before.changes(&board)?;

    let revised = changes.iter().filter(|change| change.before.is_some());
    let mut touched: Vec<&String> = revised.map(|change| &change.id).collect();
    let is_revised = !touched.is_empty();
    touched.retain(|id| !may_revise || started.contains(*id));
    if !touched.is_empty() {
        return Err(Refusal::Touched(text::join_limited(touched, 6)));
    }

    validate::edit(before, &board, &changes, &store.schema(before)?)?;
    for change in &changes {
        if board.status_of(&change.id) == Some(&Status::Done) {
            let state = if change.before.is_none() {
                "new"
            } else {
                "not started"
            };
            let cause = format!("{} is {state}, yet marked done", change.id);
            return Err(Refusal::Invalid(cause));
        }
    }

    let mut findings = lint::lint(&board, store.root(), &checkout.settings.checks)?;
    let changed: BTreeSet<&String> = changes.iter().map(|change| &change.id).collect();
    findings.retain(|finding| {
        changed.contains(&finding.task) && finding.matters(checkout.settings.jobs)
    });

    Ok(Plan {
        tasks: new_tasks(before, &board),
        revision: is_revised.then(|| before.diff(&board, &files::shown(&store.path))),
        findings: findings.iter().map(lint::Finding::describe).collect(),
    })
}

/// Those that are under way or done, or have work on a branch.
pub fn started_tasks(checkout: &Worktree, board: &Board) -> BTreeSet<String> {
    let mut started: BTreeSet<String> = checkout
        .recorder
        .history(|history| history.unfinished_tasks().map(str::to_owned).collect());

    let on_branch =
        BranchBoard::current(&checkout.state).and_then(|branch| branch.store.load().ok());
    let rows = board
        .rows()
        .iter()
        .chain(on_branch.iter().flat_map(Board::rows));
    let rows = rows.filter(|row| matches!(row.status, Status::InProgress | Status::Done));
    started.extend(rows.map(|row| row.id.clone()));
    started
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

//! Compares the board and the repository with what was frozen, and undoes what a worker may not do to the board.
//!
//! The board is expected to be the frozen copy plus the receipts of people's edits. The rest is the worker's.

use std::path::PathBuf;

use super::workspace::Workspace;
use crate::board::{Board, Change, Status, Task, guard, validate};
use crate::git;
use crate::git::tree::Snapshot;
use crate::util::error::{Error, IoContext, Result};
use crate::util::files;

#[derive(Debug, Default)]
pub struct Audit {
    /// What was undone, in words.
    pub violations: Vec<String>,
    /// Where the board that the worker left is kept.
    pub copy: Option<PathBuf>,
    /// A person gave the task this status, or removed it.
    pub cancelled: Option<Option<Status>>,
    /// The task as it is to be judged: frozen, with people's edits.
    pub task: Option<Task>,
    /// The pieces that the worker split it into.
    pub pieces: Option<Vec<Task>>,
}

/// The frozen board with people's edits.
fn expected(space: &Workspace) -> Result<Option<Board>> {
    let Some((mut board, receipts)) = space.state.frozen() else {
        return Ok(None);
    };
    receipts
        .iter()
        .try_for_each(|change| board.replay(change))
        .map(|()| Some(board))
}

/// `own` is the worker's task, and is empty if it claimed none. The worker of a free prompt has `None`, and may do
/// to the board whatever leaves it whole. A split stands only if it `may_split`.
pub fn board(space: &Workspace, own: Option<&str>, may_split: bool) -> Result<Audit> {
    let (mut audit, folder) = (Audit::default(), files::folder_of(&space.store.path));
    if !space.state.file("frozen.json").exists() {
        return Ok(audit);
    }
    std::fs::create_dir_all(folder).to("make", folder)?;
    let locked = space.store.lock()?;
    let Some(expected) = expected(space)? else {
        return Ok(audit);
    };
    if let Some(own) = own.filter(|own| !own.is_empty()) {
        audit.task = expected.get(own).ok();
        let status = audit.task.as_ref().map(Task::status);
        audit.cancelled =
            (!matches!(status, Some(Status::InProgress | Status::Done))).then_some(status);
    }
    let found = std::fs::read(&space.store.path).ok();
    if found.as_ref() == Some(&expected.to_bytes()) {
        return Ok(audit);
    }
    let mended = space
        .store
        .load()
        .and_then(|board| mend(space, &expected, board, own, may_split, &mut audit));
    let board = mended.unwrap_or_else(|damage| {
        audit
            .violations
            .push(format!("damage the board ({})", damage.cause));
        audit.pieces = None;
        expected
    });
    if found.as_ref() != Some(&board.to_bytes()) {
        let lost = found.filter(|_| !audit.violations.is_empty() || !may_split);
        audit.copy = lost
            .map(|bytes| space.state.keep("workboard.json", &bytes))
            .transpose()?;
        locked.write(&board)?;
    }
    Ok(audit)
}

fn mend(
    space: &Workspace,
    expected: &Board,
    mut board: Board,
    own: Option<&str>,
    may_split: bool,
    audit: &mut Audit,
) -> Result<Board> {
    if let Some(own) = own {
        audit.violations = guard::undo(expected, &mut board, own)?;
        audit.pieces = guard::pieces(&expected.changes(&board)?, own);
        if audit.pieces.is_some() && !(may_split && audit.violations.is_empty()) {
            audit.pieces = None;
            return Ok(expected.clone());
        }
        // Whether it is done or blocked is for the monitor to say. Having said so too early is no offence.
        if let (Some(at), Some(frozen)) = (board.find(own), &audit.task) {
            board.update(at, |task| {
                ["status", "blocked_by"]
                    .iter()
                    .for_each(|field| task.copy(field, frozen))
            })?;
        }
    }
    let changes = expected.changes(&board)?;
    if !changes.is_empty() {
        validate::edit(expected, &board, &changes, &space.store.schema(expected)?)?;
    }
    Ok(board)
}

/// The ready task that a worker chose: the one that it claimed, else the one that its summary `named`.
/// From here on the frozen board has that task in progress, as if the monitor had claimed it.
pub fn chosen(space: &Workspace, named: Option<&str>) -> Result<Option<String>> {
    let Some(expected) = expected(space)? else {
        return Ok(None);
    };
    let board = space.store.load().ok();
    let was_taken = |at: &usize| {
        board
            .as_ref()
            .is_some_and(|board| board.status_of(&expected.rows()[*at].id) != Some(&Status::Todo))
    };
    let taken: Vec<usize> = expected.ready().into_iter().filter(was_taken).collect();
    let named = named
        .and_then(|id| expected.find(id))
        .filter(|at| expected.is_startable(*at) && (taken.is_empty() || taken.contains(at)));
    let Some(at) = named.or(taken.first().copied()) else {
        return Ok(None);
    };
    let id = expected.rows()[at].id.clone();
    let claim = Change {
        id: id.clone(),
        before: Some(expected.task(at)?),
        after: Some(expected.clone().claim(Some(&id))?),
    };
    space.state.receipt(&[claim]);
    Ok(Some(id))
}

/// Refuses a repository whose branch or history is not what it was `then`. Nothing is repaired.
pub fn repository(space: &Workspace, then: &Snapshot, now: &Snapshot) -> Result<()> {
    let name = |branch: &Option<String>| branch.clone().unwrap_or("a detached head".to_owned());
    let (cause, remedy) = match (space.git.unfinished(), &then.head, &now.head) {
        (Some(operation), ..) => (
            format!("a {operation} is unfinished"),
            format!("finish it, or `git {operation} --abort`"),
        ),
        _ if now.has_conflicts => (
            "files have unmerged conflicts".to_owned(),
            "`git status` lists them; settle each".to_owned(),
        ),
        _ if then.branch != now.branch => {
            let back = then
                .branch
                .as_ref()
                .map_or("`git reflog` shows where it was".to_owned(), |branch| {
                    format!("`git switch {branch}` goes back")
                });
            (
                format!(
                    "the branch changed from {} to {}",
                    name(&then.branch),
                    name(&now.branch)
                ),
                back,
            )
        }
        (_, Some(old), new)
            if !new
                .as_ref()
                .is_some_and(|new| space.git.is_ancestor(old, new)) =>
        {
            (
                format!(
                    "history was rewritten: the branch no longer holds {}",
                    git::short(old)
                ),
                "`git reflog` shows what happened".to_owned(),
            )
        }
        _ => return Ok(()),
    };
    let place = if space.is_desk() {
        format!("in {}: ", space.git.top.display())
    } else {
        String::new()
    };
    Err(
        Error::new(format!("{cause}, and nothing is repaired by force"))
            .hint(format!("{place}{remedy}")),
    )
}

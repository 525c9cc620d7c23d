//! Undoes what a worker may not do to the board.
//!
//! The board is expected to be as it was when the cycle began, plus the receipts of people's edits.
//! Any other difference is the worker's.

use std::borrow::Cow;
use std::path::PathBuf;

use crate::board::{Board, Change, Status, Task, guard, merge, validate};
use crate::journal::event::Event;
use crate::model::judgement::{Judgement, NotLanded};
use crate::util::error::{IoContext, Result};
use crate::util::{files, secrets, text};
use crate::workspace::Worktree;

#[derive(Debug, Default)]
pub struct Audit {
    /// What was undone, in words.
    violations: Vec<String>,
    /// Where the board that the worker left is kept.
    copy: Option<PathBuf>,
    /// A person gave the task another status, or removed it.
    is_cancelled: bool,
    /// The board is not as it was expected to be.
    pub was_edited: bool,
    /// The task as it is to be judged.
    pub task: Option<Task>,
    /// The pieces that the worker split it into.
    pub pieces: Option<Vec<Task>>,
}

impl Audit {
    pub fn judge(&self, id: &str) -> Result<(), NotLanded> {
        if self.is_cancelled {
            let status = self.task.as_ref().map(Task::status);
            return Err(Judgement::cancelled(id, status.as_ref()).into());
        }
        if self.violations.is_empty() {
            return Ok(());
        }

        let undone = text::join_limited(&self.violations, 4);
        let mut judgement =
            Judgement::rejected(format!("a worker may not {undone}; that was undone"));
        if let Some(copy) = &self.copy {
            judgement = judgement.showing(&format!("The board as it was left: {}", copy.display()));
        }
        Err(judgement.into())
    }
}

/// `own` is the worker's task, and is empty if it claimed none. The worker of a free prompt has
/// `None`, and may do to the board whatever leaves it whole. Its work began from the commit `base`.
pub fn audit(
    worktree: &Worktree,
    own: Option<&str>,
    base: Option<&str>,
    may_split: bool,
) -> Result<Audit> {
    let mut audit = Audit::default();
    if !worktree.state.has_baseline() {
        return Ok(audit);
    }
    let folder = files::folder_of(&worktree.store.path);
    std::fs::create_dir_all(folder).to("make", folder)?;
    let locked = worktree.store.lock()?;
    let Some(expected) = worktree.state.expected_board()? else {
        return Ok(audit);
    };

    if let Some(own) = own.filter(|own| !own.is_empty()) {
        audit.task = expected.get(own).ok();
        let status = audit.task.as_ref().map(Task::status);
        audit.is_cancelled = !matches!(status, Some(Status::InProgress | Status::Done));
    }
    let found = std::fs::read(&worktree.store.path).ok();
    if found.as_ref() == Some(&expected.to_bytes()) {
        return Ok(audit);
    }

    audit.was_edited = true;
    let mended = without_revert(worktree, &expected, own, base)
        .and_then(|left| mend(worktree, &expected, left, own, may_split, &mut audit));
    let board = match mended {
        Ok(board) => board,
        Err(damage) => {
            audit
                .violations
                .push(format!("damage the board ({})", damage.cause));
            audit.pieces = None;
            expected
        }
    };
    if found.as_ref() == Some(&board.to_bytes()) {
        return Ok(audit);
    }

    let loses_something = !audit.violations.is_empty() || !may_split;
    if loses_something && let Some(bytes) = found {
        audit.copy = Some(worktree.recorder.state.keep("workboard.json", &bytes)?);
    }
    locked.write(&board)?;
    Ok(audit)
}

/// The board as the worker left it. If `git checkout` or `git stash` took it back to the commit,
/// which shows in the claim being gone, the uncommitted edits that it had are made again.
fn without_revert(
    worktree: &Worktree,
    expected: &Board,
    own: Option<&str>,
    base: Option<&str>,
) -> Result<Board> {
    let left = worktree.store.load()?;
    let own = own.filter(|own| !own.is_empty());
    let has_claim =
        own.is_some_and(|own| !matches!(left.status_of(own), None | Some(Status::Todo)));
    let (Some(base), Some(name), false) = (base, &worktree.board, has_claim) else {
        return Ok(left);
    };
    let Ok(committed) = worktree
        .git
        .read_file(base, name)
        .and_then(Board::from_bytes)
    else {
        return Ok(left);
    };

    let is_reverted = match own {
        Some(own) => left.status_of(own) == committed.status_of(own),
        None => left.text() == committed.text(),
    };
    if !is_reverted {
        return Ok(left);
    }
    let mut board = expected.clone();
    merge::merge(&committed, &mut board, &left)?;
    Ok(board)
}

/// The `board` that the worker left, less what it may not do.
fn mend(
    worktree: &Worktree,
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

        guard::block_proposals(
            expected,
            &mut board,
            audit.pieces.as_deref().unwrap_or_default(),
        )?;

        // Whether it is done or blocked is for the monitor to say. Saying so too early is no
        // offence.
        if let (Some(at), Some(claimed)) = (board.find(own), &audit.task) {
            board.update(at, |task| {
                task.copy("status", claimed);
                task.copy("blocked_by", claimed);
            })?;
        }
    }

    let changes = expected.changes(&board)?;
    if !changes.is_empty() {
        validate::edit(
            expected,
            &board,
            &changes,
            &worktree.store.schema(expected)?,
        )?;
    }
    if let Some(own) = own {
        note_named_files(worktree, expected, &changes, own)?;
    }
    without_new_secrets(expected, board)
}

/// Masks the secrets that an agent has written into a `board`. What was `expected` is the person's.
pub fn without_new_secrets(expected: &Board, board: Board) -> Result<Board> {
    let is_persons = |value: &str| expected.text().contains(value);
    let Cow::Owned(masked) = secrets::mask_unless(board.text().into(), is_persons) else {
        return Ok(board);
    };
    let mut masked = Board::from_bytes(masked.into_bytes())?;
    masked.encoding = board.encoding;
    Ok(masked)
}

/// A task may change the old tests that it names, so what a worker adds there is remembered. A new
/// task may name what the worker's own did.
fn note_named_files(
    worktree: &Worktree,
    expected: &Board,
    changes: &[Change],
    own: &str,
) -> Result<()> {
    let by_workers = worktree
        .recorder
        .history(|history| history.past.named_by_workers(own));
    let mut inherited = expected
        .get(own)
        .map(|own| own.list("files"))
        .unwrap_or_default();
    inherited.retain(|file| !by_workers.contains(file));

    for Change { id, before, after } in changes {
        let had = before
            .as_ref()
            .map_or(inherited.clone(), |task| task.list("files"));
        let mut files = after
            .as_ref()
            .map(|task| task.list("files"))
            .unwrap_or_default();
        files.retain(|file| !had.contains(file));
        if !files.is_empty() {
            let task = id.clone();
            worktree.recorder.record(Event::Named { task, files })?;
        }
    }
    Ok(())
}

/// The ready task that a worker chose: the one that it claimed, else the one that its summary
/// `named`. From here on the audit expects it to be in progress, as if the monitor had claimed it.
pub fn chosen(worktree: &Worktree, named: Option<&str>) -> Result<Option<Task>> {
    let Some(expected) = worktree.state.expected_board()? else {
        return Ok(None);
    };
    let mut taken = Vec::new();
    if let Ok(board) = worktree.store.load() {
        taken = expected.ready();
        taken.retain(|at| board.status_of(&expected.rows()[*at].id) != Some(&Status::Todo));
    }

    let may_be_meant =
        |at: &usize| expected.is_startable(*at) && (taken.is_empty() || taken.contains(at));
    let named = named.and_then(|id| expected.find(id)).filter(may_be_meant);
    let Some(at) = named.or(taken.first().copied()) else {
        return Ok(None);
    };

    let task = expected.task(at)?;
    worktree.state.receipt(&[Change {
        id: task.id(),
        before: Some(task.clone()),
        after: Some(expected.clone().claim(Some(&task.id()))?),
    }]);
    Ok(Some(task))
}

//! The person's checkout and its board, on which two of the targets land.

use std::sync::{Arc, Mutex, MutexGuard};

use super::upstream;
use crate::board::store::Store;
use crate::board::{Board, Status, Task};
use crate::git::upstream::Upstream;
use crate::journal::recorder::Recorder;
use crate::model::Slot;
use crate::model::task_work::TaskWork;
use crate::util::error::{Error, Result};
use crate::util::sync::lock;
use crate::workspace::Workspace;

pub struct Checkout {
    pub home: Arc<Workspace>,
    /// The branch that it was on when the run began.
    pub branch: Option<String>,
    /// Where to push, with `--push`.
    pub upstream: Option<Upstream>,
    turn: Mutex<()>,
}

impl Checkout {
    pub fn new(home: Arc<Workspace>) -> Result<Self> {
        let mut upstream = None;
        if home.settings.push && !home.settings.shared {
            upstream = Some(Upstream::of(&home.git)?);
        }

        Ok(Self {
            branch: home.git.branch()?,
            home,
            upstream,
            turn: Mutex::default(),
        })
    }

    pub fn take_turn(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }

    pub fn require_branch(&self) -> Result<()> {
        if self.home.git.is_on(self.branch.as_deref())? {
            return Ok(());
        }
        Err(self.left_branch())
    }

    pub fn left_branch(&self) -> Error {
        let branch = self.branch.as_deref().unwrap_or("where it was");
        Error::needs_person(
            "your tree has left its branch or is in a merge, so nothing can land on it",
        )
        .hint(format!("go back to {branch}, then run the loop again"))
    }

    pub fn check_ready(&self) -> Result<()> {
        self.require_branch()?;
        self.home.git.wait_for_locks(self.branch.as_deref())
    }

    pub fn claim(&self, slot: Slot, task: &Task, work: &TaskWork) -> Result<Option<Board>> {
        let id = task.id();
        if self.upstream.is_some() {
            upstream::refuse_unaccepted_commits(&self.home, &id)?;
        }

        claim_on(&self.home.store, &self.home.recorder, slot, task, work)
    }

    pub fn holds(&self, id: &str) -> Result<bool> {
        Ok(self.home.store.load()?.status_of(id) == Some(&Status::InProgress))
    }
}

/// Marks a task as in progress, unless it has changed since it was chosen, and returns the board.
pub fn claim_on(
    store: &Store,
    recorder: &Recorder,
    slot: Slot,
    task: &Task,
    work: &TaskWork,
) -> Result<Option<Board>> {
    let id = task.id();
    // The journal comes first, or a crash would leave a task in progress that nobody knows.
    recorder.hold(slot, Some(work))?;
    let board = store.mark(|board| {
        if board.get(&id).ok().as_ref() != Some(task) {
            return Ok(None);
        }
        board.set_status(&id, &Status::InProgress)?;
        Ok(Some(board.clone()))
    })?;

    if board.is_none() {
        recorder.hold(slot, None)?;
    }
    Ok(board)
}

//! Where tasks come from and where they land. It is chosen once, when a run starts.

use std::sync::MutexGuard;

use crate::board::store::Store;
use crate::board::{Board, Task};
use crate::git::CommitId;
use crate::journal::event::Checkpoint;
use crate::model::Slot;
use crate::model::judgement::NotLanded;
use crate::model::task_work::TaskWork;
use crate::util::error::Result;
use crate::workspace::Workspace;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::worktree::Tip;

pub enum Claim {
    /// Somebody else was quicker, or the task has changed.
    Lost,
    InPlace,
    /// A worktree is to start from here.
    At(Box<Tip>),
}

pub enum CaughtUp {
    AsProven,
    /// A person changed the task's commands.
    ChecksChanged,
    /// The work is now on another commit. This sentence says so, around a failure's `{}`.
    Moved(String),
}

pub enum Published {
    Landed,
    TipMoved,
}

pub trait Target: Send + Sync {
    /// Refuses what would stop a landing, so that no worker is spent on it.
    fn check_ready(&self) -> Result<()>;

    /// The board to choose from.
    fn board(&self) -> Result<Board>;

    /// Where that board is kept, if that is here but not in the person's tree.
    fn store(&self) -> Option<&Store> {
        None
    }

    /// Whether tasks start from the person's tree and board.
    fn is_local(&self) -> bool {
        true
    }

    /// The tasks that other hosts hold.
    fn held_elsewhere(&self) -> Vec<String> {
        Vec::new()
    }

    /// Claims a task for a slot, and journals that.
    fn claim(&self, slot: Slot, task: &Task, work: &TaskWork) -> Result<Claim>;

    /// Whether a claimed task is still ours to work on.
    fn holds(&self, id: &str) -> Result<bool>;

    /// Waits until no other job is landing.
    fn take_turn(&self) -> MutexGuard<'_, ()>;

    /// Moves a cycle's work and board onto the latest commit.
    fn catch_up(&self, cycle: &mut OpenCycle<'_>) -> Result<CaughtUp, NotLanded>;

    /// Makes `commit` the tip, if `parent` still is, and the task is still ours. There is no commit
    /// when a free prompt's worker left nothing uncommitted.
    fn publish(
        &self,
        cycle: &OpenCycle<'_>,
        commit: Option<&CommitId>,
        parent: Option<&CommitId>,
    ) -> Result<Published, NotLanded>;

    /// Ends a workspace's hold on a task that did not land, and whose work is on `branch`.
    fn hand_back(&self, space: &Workspace, id: &str, branch: Option<&str>) -> Result<()>;

    /// The commit of a cycle that was cut off, if it landed. What follows a landing is then done.
    fn find_landed(
        &self,
        cycle: &OpenCycle<'_>,
        checkpoint: &Checkpoint,
    ) -> Result<Option<CommitId>>;

    /// A name for the latest commit, as it was last seen.
    fn tip_name(&self) -> &str {
        "HEAD"
    }

    /// Called every little while, for as long as the run lasts.
    fn keep_alive(&self) {}

    /// Gives up the claims that no job holds any more.
    fn release_all(&self) -> Result<()> {
        Ok(())
    }

    /// Tidies up after the run.
    fn finish(&self) {}
}

//! Who may work on a task.

use std::sync::Arc;

use super::destination::Destination;
use super::publication::Tip;
use super::shared::SharedRemote;
use crate::board::store::Store;
use crate::board::{Board, Status, Task};
use crate::model::Slot;
use crate::model::work::TaskWork;
use crate::util::error::Result;
use crate::workspace::{Worktree, board};

pub enum Claims {
    /// A claimed task is `in_progress` on this board.
    Board(Store),
    /// `--shared`: a claim is a ref on the remote, whose board shows none.
    Leases(Arc<SharedRemote>),
}

impl Claims {
    /// The board that claims are marked on, if they are.
    pub fn store(&self) -> Option<&Store> {
        match self {
            Self::Board(store) => Some(store),
            Self::Leases(_) => None,
        }
    }

    /// Claims a task for a slot, journals that, and returns where its work starts. `None` means
    /// that somebody else was quicker, or that the task has changed since it was chosen.
    pub fn claim(
        &self,
        checkout: &Worktree,
        destination: &Destination,
        slot: Slot,
        task: &Task,
        work: &TaskWork,
    ) -> Result<Option<Tip>> {
        let id = task.id();
        let store = match self {
            Self::Board(store) => store,
            Self::Leases(remote) => return remote.claim(slot, &id, work),
        };
        // Read after the board that the task was chosen from, so that it holds every task that was
        // shown there as done.
        let commit = destination.head(checkout)?;

        // The journal comes first, or a crash would leave a task in progress that nobody knows.
        checkout.recorder.hold(slot, Some(work))?;
        let board = store.mark(|board| {
            if board.get(&id).ok().as_ref() != Some(task) {
                return Ok(None);
            }
            board.set_status(&id, &Status::InProgress)?;
            Ok(Some(board.clone()))
        })?;

        if board.is_none() {
            checkout.recorder.hold(slot, None)?;
        }
        Ok(board.map(|board| Tip { commit, board }))
    }

    /// Whether a claimed task is still ours to work on.
    pub fn holds(&self, id: &str) -> Result<bool> {
        match self {
            Self::Board(store) => Ok(store.load()?.status_of(id) == Some(&Status::InProgress)),
            Self::Leases(remote) => Ok(remote.leases.holds(id)),
        }
    }

    /// The tasks that other hosts hold.
    pub fn held_elsewhere(&self) -> Vec<String> {
        match self {
            Self::Board(_) => Vec::new(),
            Self::Leases(remote) => remote.leases.held_elsewhere(),
        }
    }

    /// Lets others find the unfinished work on this branch.
    pub fn share(&self, branch: &str) -> Result<()> {
        match self {
            Self::Board(_) => Ok(()),
            Self::Leases(remote) => remote.push_parked(branch),
        }
    }

    /// Ends our hold on a task that did not land. The board gets the edits that were made in its
    /// `worktree`, and then `edit`.
    pub fn hand_back(
        &self,
        worktree: Option<&Worktree>,
        id: &str,
        edit: impl Fn(&mut Board) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Board(store) => {
                worktree.map_or(Ok(()), |worktree| board::hand_over_edits(worktree, store))?;
                store.mark(edit)
            }
            Self::Leases(remote) => remote.hand_back(worktree, id, edit),
        }
    }

    /// Called every little while, for as long as the run lasts.
    pub fn renew(&self) {
        if let Self::Leases(remote) = self {
            remote.leases.renew();
        }
    }

    /// Gives up the claims that no job holds any more.
    pub fn release_all(&self) -> Result<()> {
        match self {
            Self::Board(_) => Ok(()),
            Self::Leases(remote) => remote.leases.release_all(),
        }
    }
}

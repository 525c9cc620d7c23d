//! Where work lands.

use std::sync::Arc;

use super::checkout::CheckedOutBranch;
use super::own_branch::OwnBranch;
use super::publication::{Publication, Published, Tip, require_claim};
use super::shared::SharedRemote;
use super::upstream::Pull;
use crate::board::Board;
use crate::git::CommitId;
use crate::git::upstream::Upstream;
use crate::model::judgement::{NotLanded, halt};
use crate::model::work::Work;
use crate::util::error::Result;
use crate::workspace::Worktree;

pub enum Destination {
    /// The branch that the person is on.
    Checkout(CheckedOutBranch),
    /// `--branch`.
    Branch(OwnBranch),
    /// `--shared`.
    Remote(Arc<SharedRemote>),
}

impl Destination {
    pub fn is_checkout(&self) -> bool {
        matches!(self, Self::Checkout(_))
    }

    /// Refuses what would stop a landing, so that no worker is spent on it.
    pub fn check_ready(&self) -> Result<()> {
        match self {
            Self::Checkout(branch) => branch.check_ready(),
            Self::Branch(branch) => branch.check_ready(),
            // Each claim proves that the remote takes pushes.
            Self::Remote(_) => Ok(()),
        }
    }

    /// The branch's short name. A checkout with a detached head has none.
    pub fn branch(&self) -> Option<&str> {
        match self {
            Self::Checkout(branch) => branch.name.as_deref(),
            Self::Branch(branch) => Some(branch.name()),
            Self::Remote(remote) => remote.leases.upstream.branch.strip_prefix("refs/heads/"),
        }
    }

    /// A name for the latest commit, as it was last seen.
    pub fn tip_name(&self) -> &str {
        match self {
            Self::Checkout(_) => "HEAD",
            Self::Branch(branch) => &branch.full_name,
            Self::Remote(_) => Upstream::SEEN,
        }
    }

    /// The latest commit. A remote's is as it was last seen.
    pub fn head(&self, checkout: &Worktree) -> Result<Option<CommitId>> {
        match self {
            Self::Checkout(branch) => branch.head(),
            _ => checkout.git.resolve(self.tip_name()),
        }
    }

    pub fn board(&self, checkout: &Worktree) -> Result<Board> {
        match self {
            Self::Checkout(_) => checkout.store.load(),
            Self::Branch(branch) => Ok(branch.tip()?.board),
            Self::Remote(remote) => Ok(remote.tip()?.board),
        }
    }

    /// The tip, if the task is still ours to land.
    pub fn tip_for(&self, checkout: &Worktree, id: &str) -> Result<Tip, NotLanded> {
        let tip = match self {
            Self::Remote(remote) => return remote.tip_for(id),
            Self::Branch(branch) => branch.tip().map_err(halt)?,
            Self::Checkout(branch) => Tip {
                commit: branch.head().map_err(halt)?,
                board: checkout.store.load()?,
            },
        };
        require_claim(&tip.board, id)?;
        Ok(tip)
    }

    /// With `--push`, the move that takes a teammate's commits into the person's branch.
    pub fn plan_pull(&self) -> Result<Option<Pull>> {
        match self {
            Self::Checkout(branch) => branch.plan_pull(),
            _ => Ok(None),
        }
    }

    /// Makes the commit the tip, if its parent still is, and brings the board up to it.
    pub fn publish(&self, publication: &Publication<'_>) -> Result<Published, NotLanded> {
        match self {
            Self::Checkout(branch) => branch.publish(publication),
            Self::Branch(branch) => branch.publish(publication),
            Self::Remote(remote) => remote.publish(publication).map_err(halt),
        }
    }

    /// The commit with this trailer, if `work` landed before its cycle was cut off.
    pub fn find_landed(
        &self,
        checkout: &Worktree,
        trailer: &str,
        work: &Work,
        is_in_place: bool,
    ) -> Result<Option<CommitId>> {
        match self {
            Self::Checkout(branch) if is_in_place => {
                return branch.find_landed_in_place(trailer, work);
            }
            Self::Checkout(branch) => return branch.find_landed(trailer, work),
            Self::Branch(_) => {}
            Self::Remote(remote) => remote.leases.refresh()?,
        }
        checkout
            .git
            .find_trailer(trailer, work.base.as_deref(), self.tip_name())
    }

    /// Tidies up after the run.
    pub fn finish(&self) {
        if let Self::Remote(remote) = self {
            remote.finish();
        }
    }
}

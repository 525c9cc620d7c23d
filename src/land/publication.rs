//! What every destination is asked to publish, and what it answers.

use crate::board::{Board, Status};
use crate::git::CommitId;
use crate::git::objects::Entry;
use crate::model::judgement::{Judgement, NotLanded};
use crate::workspace::Worktree;

/// A destination as it is now.
pub struct Tip {
    /// A new repository has none.
    pub commit: Option<CommitId>,
    pub board: Board,
}

/// A commit that was made in a worktree, and is to become the tip.
pub struct Publication<'a> {
    pub worktree: &'a Worktree,
    pub commit: &'a CommitId,
    pub parent: Option<&'a CommitId>,
    /// It lands only while this task is still claimed.
    pub claim: Option<&'a str>,
    /// The person's uncommitted files that the commit was made from.
    pub taken: &'a [Entry],
}

pub enum Published {
    Landed,
    TipMoved,
}

impl Publication<'_> {
    /// Refuses a task that the person has blocked or released on this `board` meanwhile.
    pub(super) fn require_claim(&self, board: &Board) -> Result<(), NotLanded> {
        self.claim.map_or(Ok(()), |id| require_claim(board, id))
    }
}

pub(super) fn require_claim(board: &Board, id: &str) -> Result<(), NotLanded> {
    match board.status_of(id) {
        Some(Status::InProgress | Status::Done) => Ok(()),
        status => Err(Judgement::cancelled(id, status).into()),
    }
}

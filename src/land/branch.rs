//! `jobs:N`: work is committed in a worktree, and the person's branch is fast-forwarded to it.

use std::sync::{Arc, MutexGuard};

use super::checkout::Checkout;
use super::commit::halt;
use super::queue;
use super::target::{CaughtUp, Claim, Published, Target};
use super::upstream::{self, Pull};
use crate::board::{Board, Status, Task};
use crate::git::upstream::Upstream;
use crate::git::{CommitId, Paths};
use crate::journal::event::Checkpoint;
use crate::model::Slot;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::ownership::Ownership;
use crate::model::task_work::TaskWork;
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::worktree::{self, Tip};
use crate::workspace::{Workspace, backup, layout, side_effects, snapshot};

pub struct LocalBranch(Checkout);

impl LocalBranch {
    pub fn new(home: Arc<Workspace>) -> Result<Self> {
        Checkout::new(home).map(Self)
    }

    /// The latest commit of the person's branch, which must still be checked out.
    fn head(&self) -> Result<CommitId> {
        let git = &self.0.home.git;
        self.0.require_branch()?;
        if git.unfinished().is_some() {
            return Err(self.0.left_branch());
        }

        git.resolve("HEAD")?.ok_or_else(|| {
            Error::new("parallel jobs branch from a commit, and this repository has none")
                .hint("commit the plan first, or leave out `jobs:`")
        })
    }

    /// The tip, if the person still wants the task.
    fn tip_for(&self, id: &str) -> Result<Tip, NotLanded> {
        let commit = self.head().map_err(halt)?;
        let board = self.board()?;
        match board.status_of(id) {
            Some(Status::InProgress | Status::Done) => Ok(Tip { commit, board }),
            status => Err(Judgement::cancelled(id, status).into()),
        }
    }

    /// Takes a teammate's commits into the person's branch.
    fn pull(&self, upstream: &Upstream) -> Result<()> {
        let home = &self.0.home;
        self.head()?;
        if let Some(pull) = Pull::plan(home, upstream)? {
            pull.require_room(home, &snapshot::take(home)?, &Paths::new())?;
            pull.apply(home, &Paths::new())?;
            home.recorder
                .say("  the remote had moved: rebased, and running the checks again");
        }
        Ok(())
    }

    /// Refuses a commit that would overwrite the person's uncommitted files.
    fn require_room(&self, id: &str, commit: &str, parent: &str) -> Result<()> {
        let home = &self.0.home;
        let paths = home.git.changed_between(Some(parent), commit)?;
        let in_the_way = layout::users_files_in_the_way(home, &snapshot::take(home)?, &paths);
        if in_the_way.is_empty() {
            return Ok(());
        }
        let paths = text::join_limited(in_the_way, 5);
        Err(disturbs(
            id,
            &format!("it would overwrite your changes in {paths}"),
        ))
    }

    /// Moves the branch and the person's files. The caller holds the board's lock.
    fn fast_forward(&self, commit: &str) -> Result<()> {
        let home = &self.0.home;
        // A post-merge hook runs in their tree, and could do anything there.
        let mut before = None;
        if home.git.hooks_folder()?.join("post-merge").exists() {
            let now = snapshot::take(home)?;
            backup::back_up(home, &now, &Ownership::default())?;
            before = Some(now);
        }

        // The board differs from every commit, by the jobs' claims. With its new version staged,
        // git passes it over.
        let board = Paths::from_iter(home.board.clone());
        let from = home.git.require("HEAD")?;
        home.stage_from(Some(commit), &board)?;
        if let Err(error) = home.git.fast_forward(self.0.branch.as_deref(), commit) {
            home.stage_from(Some("HEAD"), &board)?;
            return Err(error);
        }

        if let Some(before) = before {
            side_effects::rescue(home, &before, &Ownership::default())?;
        }
        layout::follow_branch(home, Some(&from), commit)
    }

    /// Makes in the person's board the edits that were made in a worktree's.
    fn carry_board_home(&self, space: &Workspace) -> Result<()> {
        let edited = space.store.load()?;
        self.0
            .home
            .store
            .mark(|board| worktree::board::carry_edits(space, &edited, board))
    }
}

fn disturbs(id: &str, how: &str) -> Error {
    Error::needs_person(format!(
        "{id} is proven, but cannot land without disturbing your tree: {how}"
    ))
    .hint(upstream::MAKE_ROOM)
}

impl Target for LocalBranch {
    fn check_ready(&self) -> Result<()> {
        self.0.check_ready()
    }

    fn board(&self) -> Result<Board> {
        self.0.home.store.load()
    }

    fn claim(&self, slot: Slot, task: &Task, work: &TaskWork) -> Result<Claim> {
        // Read after the board that the task was chosen from, so that it holds every task that was
        // shown there as done.
        let commit = self.head()?;
        Ok(match self.0.claim(slot, task, work)? {
            Some(board) => Claim::At(Box::new(Tip { commit, board })),
            None => Claim::Lost,
        })
    }

    fn holds(&self, id: &str) -> Result<bool> {
        self.0.holds(id)
    }

    fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.0.take_turn()
    }

    fn catch_up(&self, cycle: &mut OpenCycle<'_>) -> Result<CaughtUp, NotLanded> {
        queue::park_for_first_piece(cycle)?;
        if let Some(upstream) = &self.0.upstream {
            self.pull(upstream).map_err(halt)?;
        }

        let tip = self.tip_for(cycle.id())?;
        queue::catch_up(cycle, &self.0.home, &tip)
    }

    fn publish(
        &self,
        cycle: &OpenCycle<'_>,
        commit: Option<&CommitId>,
        parent: Option<&CommitId>,
    ) -> Result<Published, NotLanded> {
        let home = &self.0.home;
        let id = cycle.id();
        let (commit, parent) = commit.zip(parent).expect("a task in a worktree has both");

        if let Some(remote) = &self.0.upstream {
            if self.tip_for(id)?.commit != *parent {
                return Ok(Published::TipMoved);
            }
            self.require_room(id, commit, parent).map_err(halt)?;
            if let Published::TipMoved =
                upstream::push(home, cycle.space, remote, id, commit).map_err(halt)?
            {
                return Ok(Published::TipMoved);
            }

            // It has landed, whatever happens now. After an error, recovery finds it there.
            let locked = home.store.lock()?;
            self.0.require_branch()?;
            self.fast_forward(commit).map_err(|error| {
                Error::needs_person(format!(
                    "{id} is pushed, but your branch cannot follow: {}",
                    error.cause
                ))
                .hint("`git pull --rebase`, then run the loop again")
            })?;
            drop(locked);
            self.carry_board_home(cycle.space)?;
            return Ok(Published::Landed);
        }

        let locked = home.store.lock()?;
        let Tip {
            commit: head,
            mut board,
        } = self.tip_for(id)?;
        if head != *parent {
            return Ok(Published::TipMoved);
        }
        worktree::board::carry_edits(cycle.space, &cycle.space.store.load()?, &mut board)?;

        // git would overwrite a hidden edit of the person's without a word.
        self.require_room(id, commit, parent).map_err(halt)?;
        if let Err(error) = self.fast_forward(commit) {
            if self.head().map_err(halt)? != head {
                return Ok(Published::TipMoved);
            }
            return Err(halt(disturbs(id, &error.cause)));
        }
        locked.write(&board)?;
        Ok(Published::Landed)
    }

    fn hand_back(&self, space: &Workspace, _: &str, _: Option<&str>) -> Result<()> {
        self.carry_board_home(space)
    }

    fn find_landed(
        &self,
        cycle: &OpenCycle<'_>,
        checkpoint: &Checkpoint,
    ) -> Result<Option<CommitId>> {
        let git = &self.0.home.git;
        let base = cycle.seen().head.clone();
        let mut found = git.find_trailer(&checkpoint.trailer, base.as_deref(), "HEAD")?;

        if let Some(upstream) = self.0.upstream.as_ref().filter(|_| found.is_none())
            && let Some(tip) = upstream.fetch(git)?
        {
            found = git.find_trailer(&checkpoint.trailer, base.as_deref(), &tip)?;
            if let Some(commit) = &found {
                // If the branch cannot follow now, the next landing pulls.
                let _ = self.fast_forward(commit);
            }
        }

        if found.is_some() && self.holds(cycle.id())? {
            self.carry_board_home(cycle.space)?;
        }
        Ok(found)
    }
}

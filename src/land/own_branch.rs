//! `--branch`: work lands on a branch that no work tree has checked out, so the person's is theirs.

use std::sync::{Arc, Mutex, MutexGuard};

use super::checkout::claim_on;
use super::commit::halt;
use super::queue;
use super::target::{CaughtUp, Claim, Published, Target};
use crate::board::store::Store;
use crate::board::{Board, Status, Task, merge};
use crate::git::CommitId;
use crate::git::upstream::Upstream;
use crate::journal::branch_board::{About, BranchBoard};
use crate::journal::event::Checkpoint;
use crate::model::Slot;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::settings::Delivery;
use crate::model::task_work::TaskWork;
use crate::util::error::{Error, Result};
use crate::util::sync::lock;
use crate::util::{files, text};
use crate::workspace::Workspace;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::worktree::{self, Tip};

pub struct OwnBranch {
    home: Arc<Workspace>,
    board: BranchBoard,
    full_name: String,
    turn: Mutex<()>,
}

impl OwnBranch {
    /// Makes the branch, if it is not there: from the remote's, or else from the head.
    pub fn open(home: Arc<Workspace>, name: &str) -> Result<Self> {
        let board = BranchBoard::of(&home.state, name);
        let branch = Self {
            full_name: board.full_name(),
            home,
            board,
            turn: Mutex::default(),
        };

        let persons = branch.home.store.load()?;
        branch.refuse_second_loop()?;
        let pushed = branch.fetch();
        if branch.board.tip(&branch.home.git)?.is_none() {
            branch.make(pushed.as_ref())?;
        }
        if !branch.home.settings.crew.agents.is_empty() {
            branch.bring_up_to_date(pushed.as_ref())?;
        }
        if !branch.board.store.exists() {
            let tip = branch.home.git.require(&branch.full_name)?;
            let board = branch.board_at(&tip).unwrap_or_else(|| persons.clone());
            files::write(&branch.board.store.path, board.text(), board.encoding)?;
            branch.note_tip(&tip)?;
        }
        branch.tip()?;
        branch.take_in(&persons)?;
        Ok(branch)
    }

    fn refuse_second_loop(&self) -> Result<()> {
        let name = &self.board.name;
        let mut others = BranchBoard::running_elsewhere(&self.home.git, &self.home.store.path);
        if !others.any(|other| other.name == *name) {
            return Ok(());
        }

        let cause = format!("a loop in another work tree is already running on {name}");
        Err(Error::new(cause).hint("`ralphloop status` shows it, and `ralphloop stop` ends it"))
    }

    /// The remote's tip, for a run that will push. A remote that is away fails the push instead.
    fn fetch(&self) -> Option<CommitId> {
        if self.home.settings.delivery == Delivery::None {
            return None;
        }

        let upstream = Upstream {
            branch: self.full_name.clone(),
            ..Upstream::of_branch(&self.home.git, &self.board.name).ok()?
        };
        upstream.fetch(&self.home.git).ok()?
    }

    /// Follows what others have `pushed` to it, and the branch that it has been merged into.
    fn bring_up_to_date(&self, pushed: Option<&CommitId>) -> Result<()> {
        let git = &self.home.git;
        if let Some(pushed) = pushed
            && !git.is_ancestor(pushed, &self.full_name)?
            && !self.fast_forward(pushed)?
        {
            let name = text::quoted(&self.board.name);
            let cause =
                format!("{name} has diverged from the remote's, which would refuse its push");
            return Err(Error::needs_person(cause)
                .hint("merge the remote's into it, or choose another name for the branch"));
        }

        if git.branch()? == self.board.about().made_from {
            let head = git.require("HEAD")?;
            if !self.fast_forward(&head)? {
                self.follow_squash(&head)?;
            }
        }
        Ok(())
    }

    /// After a squash or a rebase, `head` has the branch's changes without its commits. A merge
    /// joins the two again, so that the next push needs no force.
    fn follow_squash(&self, head: &CommitId) -> Result<()> {
        let git = &self.home.git;
        let tip = git.require(&self.full_name)?;
        let tree = git.tree_of(head)?;
        let merged = git.merge(head, &tip)?;
        if merged.tree != tree || !merged.conflicts.is_empty() {
            return Ok(());
        }

        let message = format!("Merge branch '{}', whose changes are in", self.board.name);
        let joined = git.commit_without_hooks(&tree, &[head, &tip], &message)?;
        self.fast_forward(&joined)?;
        Ok(())
    }

    /// Says whether it could.
    fn fast_forward(&self, to: &CommitId) -> Result<bool> {
        let git = &self.home.git;
        let tip = git.require(&self.full_name)?;
        if !git.is_ancestor(&tip, to)? {
            return Ok(false);
        }

        self.check_ready()?;
        git.run(&["update-ref", "-m", "ralphloop", &self.full_name, to, &tip])?;
        Ok(true)
    }

    fn make(&self, pushed: Option<&CommitId>) -> Result<()> {
        let git = &self.home.git;
        let head = pushed.cloned().or(git.resolve("HEAD")?).ok_or_else(|| {
            Error::new("a branch is made from a commit, and this repository has none")
                .hint("commit the plan first")
        })?;
        git.run(&["branch", "--no-track", "--", &self.board.name, &head])
            .map_err(|error| {
                Error::usage(error.cause).hint("choose another name for the branch")
            })?;

        // It is that of an earlier branch with this name.
        let _ = std::fs::remove_dir_all(self.board.folder());
        self.board.save_about(&About {
            made_from: git.branch()?,
            ..About::default()
        })
    }

    /// The person may have changed their board by hand, or planned more, since the last run.
    fn take_in(&self, persons: &Board) -> Result<()> {
        let git = &self.home.git;
        let mut about = self.board.about();
        let parted_at = git.merge_base("HEAD", &self.full_name)?;

        let mut before = None;
        if about.parted_at == parted_at {
            before = self.board.persons(git).load().ok();
        }
        let before = before.or_else(|| self.board_at(parted_at.as_ref()?));
        let before = before.unwrap_or_else(Board::empty);
        let outcome = self
            .board
            .store
            .mark(|board| merge::merge(&before, board, persons))?;
        files::write(
            &self.board.persons(git).path,
            persons.text(),
            persons.encoding,
        )?;
        for line in outcome.conflicts.iter().chain(&outcome.notes) {
            let line = text::line(line);
            let said = format!("between the branch's board (ours) and yours (theirs): {line}");
            self.home.recorder.say(&said);
        }

        about.name.clone_from(&self.board.name);
        about.parted_at = parted_at;
        self.board.save_about(&about)
    }

    fn board_at(&self, commit: &str) -> Option<Board> {
        let bytes = self.home.git.read_file(commit, self.home.board.as_ref()?);
        bytes.and_then(Board::from_bytes).ok()
    }

    fn note_tip(&self, tip: &CommitId) -> Result<()> {
        self.board.save_about(&About {
            tip: Some(tip.clone()),
            ..self.board.about()
        })
    }

    /// With whatever somebody else has committed to the branch's board.
    pub fn tip(&self) -> Result<Tip> {
        let locked = self.board.store.lock()?;
        let commit = self.board.tip(&self.home.git)?.ok_or_else(|| {
            Error::needs_person(format!("the branch {} is gone", self.board.name))
                .hint("run the loop again to make it anew")
        })?;
        let mut board = self.board.store.load()?;

        if let Some(known) = self.board.about().tip.filter(|known| *known != commit) {
            if let Some((before, after)) = self.board_at(&known).zip(self.board_at(&commit)) {
                merge::merge(&before, &mut board, &after)?;
                locked.write(&board)?;
            }
            self.note_tip(&commit)?;
        }
        Ok(Tip { commit, board })
    }

    fn tip_for(&self, id: &str) -> Result<Tip, NotLanded> {
        let tip = self.tip().map_err(halt)?;
        match tip.board.status_of(id) {
            Some(Status::InProgress | Status::Done) => Ok(tip),
            status => Err(Judgement::cancelled(id, status).into()),
        }
    }

    /// Moves the branch to a commit made in a worktree, if it is still at its `parent`.
    pub fn advance(&self, space: &Workspace, commit: &CommitId, parent: &str) -> Result<Published> {
        self.check_ready()?;
        let git = &self.home.git;
        let locked = self.board.store.lock()?;
        let mut board = self.board.store.load()?;
        worktree::board::carry_edits(space, &space.store.load()?, &mut board)?;

        if let Err(error) = git.run(&[
            "update-ref",
            "-m",
            "ralphloop",
            &self.full_name,
            commit,
            parent,
        ]) {
            let has_moved = self.board.tip(git)?.as_deref() != Some(parent);
            return if has_moved {
                Ok(Published::TipMoved)
            } else {
                Err(error)
            };
        }
        locked.write(&board)?;
        self.note_tip(commit)?;
        Ok(Published::Landed)
    }

    fn carry_board(&self, space: &Workspace) -> Result<()> {
        let edited = space.store.load()?;
        let carry = |board: &mut Board| worktree::board::carry_edits(space, &edited, board);
        self.board.store.mark(carry)
    }
}

impl Target for OwnBranch {
    /// Moving a branch under a work tree would leave its files behind.
    fn check_ready(&self) -> Result<()> {
        let name = &self.board.name;
        for tree in self.home.git.work_trees() {
            if tree.has_branch(name) {
                let place = tree.top.display();
                let cause = format!(
                    "the branch {name} is checked out in {place}, so nothing can land on it"
                );
                return Err(Error::needs_person(cause).hint(format!(
                    "switch to another there; `git switch --detach {}` shows it and leaves it free",
                    text::quoted(name)
                )));
            }
        }
        Ok(())
    }

    fn board(&self) -> Result<Board> {
        Ok(self.tip()?.board)
    }

    fn store(&self) -> Option<&Store> {
        Some(&self.board.store)
    }

    fn is_local(&self) -> bool {
        false
    }

    fn claim(&self, slot: Slot, task: &Task, work: &TaskWork) -> Result<Claim> {
        let commit = self.tip()?.commit;
        Ok(
            match claim_on(&self.board.store, &self.home.recorder, slot, task, work)? {
                Some(board) => Claim::At(Box::new(Tip { commit, board })),
                None => Claim::Lost,
            },
        )
    }

    fn holds(&self, id: &str) -> Result<bool> {
        Ok(self.board.store.load()?.status_of(id) == Some(&Status::InProgress))
    }

    fn take_turn(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }

    fn catch_up(&self, cycle: &mut OpenCycle<'_>) -> Result<CaughtUp, NotLanded> {
        queue::park_for_first_piece(cycle)?;
        let tip = self.tip_for(cycle.id())?;
        queue::catch_up(cycle, &self.home, &tip)
    }

    fn publish(
        &self,
        cycle: &OpenCycle<'_>,
        commit: Option<&CommitId>,
        parent: Option<&CommitId>,
    ) -> Result<Published, NotLanded> {
        let (commit, parent) = commit.zip(parent).expect("a task in a worktree has both");
        self.tip_for(cycle.id())?;
        self.advance(cycle.space, commit, parent).map_err(halt)
    }

    fn hand_back(&self, space: &Workspace, _: &str, _: Option<&str>) -> Result<()> {
        self.carry_board(space)
    }

    fn find_landed(
        &self,
        cycle: &OpenCycle<'_>,
        checkpoint: &Checkpoint,
    ) -> Result<Option<CommitId>> {
        let base = cycle.seen().head.clone();
        let git = &self.home.git;
        let found = git.find_trailer(&checkpoint.trailer, base.as_deref(), &self.full_name)?;
        if found.is_some() && self.holds(cycle.id())? {
            self.carry_board(cycle.space)?;
        }
        Ok(found)
    }

    fn tip_name(&self) -> &str {
        &self.full_name
    }
}

//! `--branch`: work lands on a branch that no work tree has checked out, so the person's is theirs.

use std::sync::Arc;

use super::merged::is_merged;
use super::publication::{Publication, Published, Tip};
use crate::board::store::Store;
use crate::board::{Board, merge};
use crate::git::CommitId;
use crate::git::upstream::Upstream;
use crate::journal::branch_board::{About, BranchBoard};
use crate::model::judgement::{NotLanded, halt};
use crate::model::settings::Delivery;
use crate::util::error::{Error, Result};
use crate::util::{files, text};
use crate::workspace::{Worktree, board};

pub struct OwnBranch {
    checkout: Arc<Worktree>,
    board: BranchBoard,
    pub(super) full_name: String,
}

impl OwnBranch {
    /// Makes the branch, if it is not there: from the remote's, or else from the head.
    pub fn open(checkout: Arc<Worktree>, name: &str) -> Result<Self> {
        let board = BranchBoard::of(&checkout.state, name);
        let branch = Self {
            full_name: board.full_name(),
            checkout,
            board,
        };

        let persons = branch.checkout.store.load()?;
        branch.refuse_second_loop()?;
        let pushed = branch.fetch();
        if branch.board.tip(&branch.checkout.git)?.is_none() {
            branch.make(pushed.as_ref())?;
        }
        if !branch.checkout.settings.crew.agents.is_empty() {
            branch.bring_up_to_date(pushed.as_ref())?;
        }
        if !branch.board.store.exists() {
            let tip = branch.checkout.git.require(&branch.full_name)?;
            let board = branch.board_at(&tip).unwrap_or_else(|| persons.clone());
            files::write(&branch.board.store.path, board.text(), board.encoding)?;
            branch.note_tip(&tip)?;
        }
        branch.tip()?;
        branch.take_in(&persons)?;
        Ok(branch)
    }

    pub fn name(&self) -> &str {
        &self.board.name
    }

    pub fn store(&self) -> &Store {
        &self.board.store
    }

    fn refuse_second_loop(&self) -> Result<()> {
        let name = &self.board.name;
        let mut others =
            BranchBoard::running_elsewhere(&self.checkout.git, &self.checkout.store.path);
        if !others.any(|other| other.name == *name) {
            return Ok(());
        }

        let cause = format!("a loop in another work tree is already running on {name}");
        Err(Error::new(cause).hint("`ralphloop status` shows it, and `ralphloop stop` ends it"))
    }

    /// The remote's tip, for a run that will push. A remote that is away fails the push instead.
    fn fetch(&self) -> Option<CommitId> {
        if self.checkout.settings.delivery == Delivery::None {
            return None;
        }

        let upstream = Upstream::of_own_branch(&self.checkout.git, &self.board.name).ok()?;
        upstream.fetch(&self.checkout.git).ok()?
    }

    /// Follows what others have `pushed` to it, and the branch that it has been merged into.
    fn bring_up_to_date(&self, pushed: Option<&CommitId>) -> Result<()> {
        let git = &self.checkout.git;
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
            if git.tree_of(&self.full_name)? == git.tree_of(&head)? {
                self.board.save_about(&About {
                    has_own_work: false,
                    ..self.board.about()
                })?;
            }
        }
        Ok(())
    }

    /// After a squash or a rebase, `head` has the branch's changes without its commits. A merge
    /// joins the two again, so that the next push needs no force.
    fn follow_squash(&self, head: &CommitId) -> Result<()> {
        let git = &self.checkout.git;
        let tip = git.require(&self.full_name)?;
        if !is_merged(git, self.checkout.board.as_deref(), &tip, head)? {
            return Ok(());
        }

        let tree = git.tree_of(head)?;
        let message = format!("Merge branch '{}', whose changes are in", self.board.name);
        let joined = git.commit_without_hooks(&tree, &[head, &tip], &message)?;
        self.fast_forward(&joined)?;
        Ok(())
    }

    /// Says whether it could.
    fn fast_forward(&self, to: &CommitId) -> Result<bool> {
        let git = &self.checkout.git;
        let tip = git.require(&self.full_name)?;
        if !git.is_ancestor(&tip, to)? {
            return Ok(false);
        }

        self.check_ready()?;
        git.run(&["update-ref", "-m", "ralphloop", &self.full_name, to, &tip])?;
        Ok(true)
    }

    fn make(&self, pushed: Option<&CommitId>) -> Result<()> {
        let git = &self.checkout.git;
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
        let git = &self.checkout.git;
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
            self.checkout.recorder.say(&said);
        }

        about.name.clone_from(&self.board.name);
        about.parted_at = parted_at;
        self.board.save_about(&about)
    }

    fn board_at(&self, commit: &str) -> Option<Board> {
        let bytes = self
            .checkout
            .git
            .read_file(commit, self.checkout.board.as_ref()?);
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
        let commit = self.board.tip(&self.checkout.git)?.ok_or_else(|| {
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
        Ok(Tip {
            commit: Some(commit),
            board,
        })
    }

    pub fn publish(&self, publication: &Publication<'_>) -> Result<Published, NotLanded> {
        let Publication {
            worktree,
            commit,
            parent,
            ..
        } = *publication;
        let git = &self.checkout.git;
        self.check_ready().and_then(|()| self.tip()).map_err(halt)?;

        let locked = self.board.store.lock()?;
        let mut board = self.board.store.load()?;
        publication.require_claim(&board)?;
        board::carry_edits(worktree, &worktree.store.load()?, &mut board)?;

        let expected = parent.map_or("", |parent| parent);
        if let Err(error) = git.run(&[
            "update-ref",
            "-m",
            "ralphloop",
            &self.full_name,
            commit,
            expected,
        ]) {
            if self.board.tip(git)?.as_ref() != parent {
                return Ok(Published::TipMoved);
            }
            return Err(halt(error));
        }
        locked.write(&board)?;
        self.board.save_about(&About {
            tip: Some(commit.clone()),
            has_own_work: true,
            ..self.board.about()
        })?;
        Ok(Published::Landed)
    }

    /// Moving a branch under a work tree would leave its files behind.
    pub fn check_ready(&self) -> Result<()> {
        let name = &self.board.name;
        for tree in self.checkout.git.work_trees() {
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
}

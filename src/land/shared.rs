//! `--shared`: many clones work one board, with the git remote as their only meeting place.
//!
//! Landing moves the branch and deletes the task's claim in one atomic push, so a host whose claim
//! was taken over cannot land. The branch itself is never forced.

use std::sync::Arc;
use std::time::Duration;

use super::leases::Leases;
use super::publication::{Publication, Published, Tip};
use crate::board::{Board, Status};
use crate::git::claims::{CLAIMS, SEEN_PARKED};
use crate::git::names::ref_name;
use crate::git::objects::Entry;
use crate::git::upstream::{PATIENCE, Upstream};
use crate::git::{CommitId, Git};
use crate::model::Slot;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::Verdict;
use crate::model::work::TaskWork;
use crate::process::signals;
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::commit::Subject;
use crate::workspace::{Worktree, board};

const CLAIM_TRIES: u32 = 3;
const PUSH_TRIES: u64 = 5;

pub struct SharedRemote {
    checkout: Arc<Worktree>,
    pub(super) leases: Leases,
}

impl SharedRemote {
    pub fn connect(checkout: Arc<Worktree>) -> Result<Self> {
        let leases = Leases::connect(checkout.clone())?;

        let status = checkout.git.status()?;
        let is_board_committed = checkout
            .board
            .as_ref()
            .is_some_and(|board| !status.uncommitted().any(|path| path == board));
        if !is_board_committed || !checkout.git.is_ancestor("HEAD", Upstream::SEEN)? {
            let cause = format!(
                "`--shared` works from {}, which lacks commits or board changes that you have here",
                leases.upstream.remote
            );
            return Err(Error::needs_person(cause)
                .hint("commit the board, then `git pull --rebase && git push`"));
        }

        Ok(Self { checkout, leases })
    }

    pub fn tip(&self) -> Result<Tip> {
        self.leases.refresh()?;
        let git = &self.checkout.git;
        let commit = git.require(Upstream::SEEN)?;

        let bytes = git.read_file(&commit, self.checkout.board.as_deref().unwrap_or_default())?;
        let board =
            Board::from_bytes(bytes).map_err(|error| error.within("the board on the remote"))?;
        Ok(Tip {
            commit: Some(commit),
            board,
        })
    }

    /// Makes the local branches of a task hold what other hosts parked.
    fn adopt_parked(&self, id: &str) -> Result<()> {
        let git = &self.checkout.git;
        let name = format!("{SEEN_PARKED}/{}", ref_name(id));
        let list = [
            "for-each-ref",
            "--format=%(refname:lstrip=3)",
            &name,
            &format!("{name}+*"),
        ];

        for name in git.run(&list)?.lines() {
            let parked = git.require(&format!("{SEEN_PARKED}/{name}"))?;
            let branch = format!("ralph/{name}");
            let is_known = match git.resolve(&format!("refs/heads/{branch}"))? {
                Some(local) => git.is_ancestor(&parked, &local)?,
                None => false,
            };
            if !is_known {
                let message = git.message_of(&parked)?;
                git.add_to_branch(&branch, &git.tree_of(&parked)?, Some(&parked), &message)?;
            }
        }
        Ok(())
    }

    pub fn push_parked(&self, branch: &str) -> Result<()> {
        let push = || self.leases.upstream.push_parked(&self.checkout.git, branch);
        if push().is_ok() {
            return Ok(());
        }
        self.leases.refresh()?;
        push()
    }

    /// Runs the person's pre-push hook ahead of the push itself, during which no lease can be
    /// renewed.
    fn run_push_hook(&self, git: &Git, commit: &str) -> Result<()> {
        if !git.hooks_folder()?.join("pre-push").exists() {
            return Ok(());
        }

        let Upstream { remote, branch } = &self.leases.upstream;
        let rehearsal = [
            "push",
            "--quiet",
            "--dry-run",
            remote,
            &format!("{commit}:{branch}"),
        ];
        let timeout = PATIENCE.max(self.checkout.settings.checks.timeout());
        git.call(&rehearsal).within(timeout).interruptible().done()
    }

    pub fn publish(&self, publication: &Publication<'_>) -> Result<Published> {
        let Publication {
            worktree,
            commit,
            parent,
            claim,
            ..
        } = *publication;
        let id = claim.unwrap_or_default();
        let parent = parent.expect("the remote's branch has a commit");
        if let Err(refusal) = self.run_push_hook(&worktree.git, commit) {
            let refusal = refusal.within("the push is refused, and nothing is forced");
            return self.look_after_refusal(id, commit, parent)?.ok_or(refusal);
        }
        self.push(id, commit, parent)
    }

    fn push(&self, id: &str, commit: &str, parent: &str) -> Result<Published> {
        let mut tries = 0;
        while let Err(refusal) = self.leases.end(id, Some(commit)) {
            if let Some(published) = self.look_after_refusal(id, commit, parent)? {
                return Ok(published);
            }

            tries += 1;
            if tries == PUSH_TRIES || signals::interrupted() {
                return Err(refusal.within("the remote refuses the push, and nothing is forced"));
            }
            // Another push may hold the branch's lock.
            signals::sleep(Duration::from_millis(fastrand::u64(..100 * tries)));
        }
        Ok(Published::Landed)
    }

    /// What became of a push that failed, if the remote's state explains it.
    fn look_after_refusal(
        &self,
        id: &str,
        commit: &str,
        parent: &str,
    ) -> Result<Option<Published>> {
        self.leases.refresh()?;
        let git = &self.checkout.git;
        let tip = git.require(Upstream::SEEN)?;

        if git.is_ancestor(commit, &tip)? {
            return Ok(Some(Published::Landed));
        }
        let has_moved = *tip != *parent || !self.leases.holds(id);
        Ok(has_moved.then_some(Published::TipMoved))
    }

    pub fn claim(&self, slot: Slot, id: &str, work: &TaskWork) -> Result<Option<Tip>> {
        let mut taken = Ok(());
        for _ in 0..CLAIM_TRIES {
            taken = self.leases.take(id);

            // The task may have landed between our look and our claim, and a push that seemed to
            // fail may have arrived.
            let tip = self.tip()?;
            let is_free = tip
                .board
                .find(id)
                .is_some_and(|at| tip.board.is_startable(at));
            if is_free && self.leases.holds(id) {
                self.leases.start_renewing(id);
                self.adopt_parked(id)?;
                self.checkout.recorder.hold(slot, Some(work))?;
                return Ok(Some(tip));
            }
            if !is_free || self.leases.held_elsewhere().iter().any(|held| held == id) {
                self.leases.release(id)?;
                return Ok(None);
            }
        }

        taken.map_err(|error| {
            error.hint(format!(
                "`--shared` needs a remote that takes atomic pushes under {CLAIMS}/"
            ))
        })?;
        Ok(None)
    }

    /// The tip, if the task is still ours to land. The remote's board shows no claims.
    pub fn tip_for(&self, id: &str) -> Result<Tip, NotLanded> {
        let tip = self.tip()?;
        if !self.leases.holds(id) {
            let reason = "its claim expired, and another host took the task over";
            return Err(Judgement::new(Verdict::Interrupted, reason).into());
        }
        match tip.board.status_of(id) {
            Some(Status::Todo) => Ok(tip),
            status => Err(Judgement::cancelled(id, status).into()),
        }
    }

    /// What was done to the board, such as blocking the task, lands as a commit of its own.
    pub fn hand_back(
        &self,
        worktree: Option<&Worktree>,
        id: &str,
        edit: impl Fn(&mut Board) -> Result<()>,
    ) -> Result<()> {
        while self.leases.holds(id) {
            let tip = self.tip()?;
            let mut board = tip.board.clone();
            if let Some(worktree) = worktree {
                if board.status_of(id) == Some(&Status::Todo) {
                    board.set_status(id, &Status::InProgress)?;
                }
                board::carry_edits(worktree, &worktree.store.load()?, &mut board)?;
            }
            edit(&mut board)?;
            board.unclaim(id)?;
            if !self.leases.holds(id) || tip.board.changes(&board)?.is_empty() {
                return self.leases.release(id);
            }

            let parent = tip.commit.expect("the remote's branch has a commit");
            let commit = self.commit_board(id, &board, &parent);
            // Its work is pushed, and a claim that stayed would stop every later run here.
            if let Err(error) = commit.and_then(|commit| self.push(id, &commit, &parent)) {
                self.leases.release(id)?;
                let block = format!("workboard edit block {} REASON", text::quoted(id));
                return Err(Error {
                    hints: vec![format!("`{block}`, then commit and push the board")],
                    ..error
                });
            }
        }
        Ok(())
    }

    fn commit_board(&self, id: &str, board: &Board, parent: &str) -> Result<CommitId> {
        let git = &self.checkout.git;
        let path = self.checkout.board.as_deref().unwrap_or_default();
        let tree = git.tree_with(
            Some(parent),
            &[Entry::of_bytes(git, path, &board.to_bytes(), false)?],
        )?;

        let id = text::line(id);
        let subject = Subject::ours(format!("Park {id}")).first_choice(&self.checkout);
        git.commit_without_hooks(&tree, &[parent], &format!("{subject}\n\nParked: {id}"))
    }

    /// Deletes dead hosts' claims, and brings the person's branch up to the remote's if it can.
    pub fn finish(&self) {
        if signals::interrupted() || self.leases.refresh().is_err() {
            return;
        }
        self.leases.delete_expired();

        let git = &self.checkout.git;
        let is_still_on_it =
            Upstream::of(git).is_ok_and(|now| now.branch == self.leases.upstream.branch);
        if is_still_on_it && let Ok(branch) = git.branch() {
            let _ = git.fast_forward(branch.as_deref(), Upstream::SEEN);
        }
    }
}

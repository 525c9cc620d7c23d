//! `--shared`: many clones work one board, with the git remote as their only meeting place.
//!
//! Landing moves the branch and deletes the task's claim in one atomic push, so a host whose claim
//! was taken over cannot land. The branch itself is never forced.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::commit::halt;
use super::leases::Leases;
use super::queue;
use super::target::{CaughtUp, Claim, Published, Target};
use crate::board::{Board, Status, Task};
use crate::git::claims::{CLAIMS, SEEN_PARKED};
use crate::git::names::ref_name;
use crate::git::upstream::{PATIENCE, Upstream};
use crate::git::{CommitId, Paths};
use crate::journal::event::Checkpoint;
use crate::model::Slot;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::Verdict;
use crate::model::task_work::TaskWork;
use crate::process::signals;
use crate::util::error::{Error, Result};
use crate::util::sync::lock;
use crate::util::text;
use crate::workspace::commit::{Subject, commit_paths};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::worktree::{self, Tip};
use crate::workspace::{Workspace, snapshot};

const CLAIM_TRIES: u32 = 3;
const PUSH_TRIES: u64 = 5;

pub struct SharedRemote {
    home: Arc<Workspace>,
    leases: Leases,
    turn: Mutex<()>,
}

impl SharedRemote {
    pub fn connect(home: Arc<Workspace>) -> Result<Self> {
        let leases = Leases::connect(home.clone())?;

        let now = snapshot::take(&home)?;
        let is_board_committed = home.board.as_ref().is_some_and(|board| !now.has(board));
        if !is_board_committed || !home.git.is_ancestor("HEAD", Upstream::SEEN)? {
            let cause = format!(
                "`--shared` works from {}, which lacks commits or board changes that you have here",
                leases.upstream.remote
            );
            return Err(Error::needs_person(cause)
                .hint("commit the board, then `git pull --rebase && git push`"));
        }

        Ok(Self {
            home,
            leases,
            turn: Mutex::default(),
        })
    }

    fn tip(&self) -> Result<Tip> {
        self.leases.refresh()?;
        let git = &self.home.git;
        let commit = git.require(Upstream::SEEN)?;

        let bytes = git.read_file(&commit, self.home.board.as_deref().unwrap_or_default())?;
        let board =
            Board::from_bytes(bytes).map_err(|error| error.within("the board on the remote"))?;
        Ok(Tip { commit, board })
    }

    /// Makes the local branches of a task hold what other hosts parked.
    fn adopt_parked(&self, id: &str) -> Result<()> {
        let git = &self.home.git;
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

    fn push_parked(&self, branch: &str) -> Result<()> {
        let push = || self.leases.upstream.push_parked(&self.home.git, branch);
        if push().is_ok() {
            return Ok(());
        }
        self.leases.refresh()?;
        push()
    }

    /// Runs the person's pre-push hook ahead of the push itself, during which no lease can be
    /// renewed.
    fn run_push_hook(&self, space: &Workspace, commit: &str) -> Result<()> {
        if !space.git.hooks_folder()?.join("pre-push").exists() {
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
        let timeout = PATIENCE.max(self.home.settings.checks.timeout());
        space
            .git
            .call(&rehearsal)
            .within(timeout)
            .interruptible()
            .done()
    }

    fn push(&self, space: &Workspace, id: &str, commit: &str, parent: &str) -> Result<Published> {
        if let Err(refusal) = self.run_push_hook(space, commit) {
            let refusal = refusal.within("the push is refused, and nothing is forced");
            return self.look_after_refusal(id, commit, parent)?.ok_or(refusal);
        }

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
        let git = &self.home.git;
        let tip = git.require(Upstream::SEEN)?;

        if git.is_ancestor(commit, &tip)? {
            return Ok(Some(Published::Landed));
        }
        let has_moved = *tip != *parent || !self.leases.holds(id);
        Ok(has_moved.then_some(Published::TipMoved))
    }
}

impl Target for SharedRemote {
    fn check_ready(&self) -> Result<()> {
        // Nothing lands in the person's tree, and each claim proves that the remote takes pushes.
        Ok(())
    }

    fn board(&self) -> Result<Board> {
        Ok(self.tip()?.board)
    }

    fn is_local(&self) -> bool {
        false
    }

    fn held_elsewhere(&self) -> Vec<String> {
        self.leases.held_elsewhere()
    }

    fn claim(&self, slot: Slot, task: &Task, work: &TaskWork) -> Result<Claim> {
        let id = task.id();
        let mut taken = Ok(());
        for _ in 0..CLAIM_TRIES {
            taken = self.leases.take(&id);

            // The task may have landed between our look and our claim, and a push that seemed to
            // fail may have arrived.
            let tip = self.tip()?;
            let is_free = tip
                .board
                .find(&id)
                .is_some_and(|at| tip.board.is_startable(at));
            if is_free && self.leases.holds(&id) {
                self.leases.start_renewing(&id);
                self.adopt_parked(&id)?;
                self.home.recorder.hold(slot, Some(work))?;
                return Ok(Claim::At(Box::new(tip)));
            }
            if !is_free || self.held_elsewhere().contains(&id) {
                self.leases.release(&id)?;
                return Ok(Claim::Lost);
            }
        }

        taken.map_err(|error| {
            error.hint(format!(
                "`--shared` needs a remote that takes atomic pushes under {CLAIMS}/"
            ))
        })?;
        Ok(Claim::Lost)
    }

    fn holds(&self, id: &str) -> Result<bool> {
        Ok(self.leases.holds(id))
    }

    fn take_turn(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }

    fn catch_up(&self, cycle: &mut OpenCycle<'_>) -> Result<CaughtUp, NotLanded> {
        if let Some(branch) = queue::park_for_first_piece(cycle)? {
            self.push_parked(&branch)?;
        }

        let tip = self.tip()?;
        if !self.leases.holds(cycle.id()) {
            let reason = "its claim expired, and another host took the task over";
            return Err(Judgement::new(Verdict::Interrupted, reason).into());
        }
        // The remote's board shows no claims.
        match tip.board.status_of(cycle.id()) {
            Some(Status::Todo) => queue::catch_up(cycle, &self.home, &tip),
            status => Err(Judgement::cancelled(cycle.id(), status).into()),
        }
    }

    fn publish(
        &self,
        cycle: &OpenCycle<'_>,
        commit: Option<&CommitId>,
        parent: Option<&CommitId>,
    ) -> Result<Published, NotLanded> {
        let (commit, parent) = commit.zip(parent).expect("a task in a worktree has both");
        self.push(cycle.space, cycle.id(), commit, parent)
            .map_err(halt)
    }

    fn hand_back(&self, space: &Workspace, id: &str, branch: Option<&str>) -> Result<()> {
        let _turn = self.take_turn();
        if !self.leases.holds(id) {
            return Ok(());
        }
        if let Some(branch) = branch {
            self.push_parked(branch)?;
        }

        // What was done to the board, such as blocking the task, lands as a commit of its own.
        loop {
            let tip = self.tip()?;
            let edited = space.store.load()?;
            space.git.force_checkout(&tip.commit)?;
            worktree::board::rebase(space, id, &tip.board, &edited)?;
            space.store.mark(|board| board.unclaim(id))?;
            if !self.leases.holds(id) || tip.board.changes(&space.store.load()?)?.is_empty() {
                return self.leases.release(id);
            }

            let name = text::line(id);
            let message = (
                Subject::ours(format!("Park {name}")),
                &*format!("Parked: {name}"),
            );
            let board = Paths::from_iter(space.board.clone());
            let what = format!("to mark {name} blocked");
            let published = commit_paths(space, &snapshot::take(space)?, &board, message, &what)
                .and_then(|commit| self.push(space, id, &commit, &tip.commit));
            match published {
                Ok(Published::Landed) => return Ok(()),
                Ok(Published::TipMoved) => {}
                // Its work is pushed, and a claim that stayed would stop every later run here.
                Err(error) => {
                    self.leases.release(id)?;
                    let block = format!("workboard edit block {} REASON", text::quoted(id));
                    return Err(Error {
                        hints: vec![format!("`{block}`, then commit and push the board")],
                        ..error
                    });
                }
            }
        }
    }

    fn find_landed(
        &self,
        cycle: &OpenCycle<'_>,
        checkpoint: &Checkpoint,
    ) -> Result<Option<CommitId>> {
        self.leases.refresh()?;
        let base = cycle.seen().head.clone();
        self.home
            .git
            .find_trailer(&checkpoint.trailer, base.as_deref(), Upstream::SEEN)
    }

    fn tip_name(&self) -> &str {
        Upstream::SEEN
    }

    fn keep_alive(&self) {
        self.leases.renew();
    }

    fn release_all(&self) -> Result<()> {
        self.leases.release_all()
    }

    /// Also brings the person's branch up to the remote's, if their tree allows it.
    fn finish(&self) {
        if signals::interrupted() || self.leases.refresh().is_err() {
            return;
        }
        self.leases.delete_expired();

        let git = &self.home.git;
        let is_still_on_it =
            Upstream::of(git).is_ok_and(|now| now.branch == self.leases.upstream.branch);
        if is_still_on_it && let Ok(branch) = git.branch() {
            let _ = git.fast_forward(branch.as_deref(), Upstream::SEEN);
        }
    }
}

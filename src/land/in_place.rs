//! One job in the person's own tree. Its commit is on their branch as soon as it is made.

use std::sync::{Arc, MutexGuard};

use super::checkout::Checkout;
use super::commit::{finished_task, halt};
use super::target::{CaughtUp, Claim, Published, Target};
use super::upstream::{self, Pull};
use crate::board::{Board, Status, Task};
use crate::git::{CommitId, Paths};
use crate::journal::event::{Checkpoint, Step};
use crate::model::Slot;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::task_work::TaskWork;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{Workspace, layout, parked};

pub struct InPlace(Checkout);

impl InPlace {
    pub fn new(home: Arc<Workspace>) -> Result<Self> {
        Checkout::new(home).map(Self)
    }

    /// Whether a commit has reached the remote, where one is asked for.
    fn is_pushed(&self, commit: &str) -> Result<bool> {
        let git = &self.0.home.git;
        let Some(upstream) = &self.0.upstream else {
            return Ok(true);
        };
        match upstream.fetch(git)? {
            Some(tip) => git.is_ancestor(commit, &tip),
            None => Ok(false),
        }
    }
}

impl Target for InPlace {
    fn check_ready(&self) -> Result<()> {
        self.0.check_ready()
    }

    fn board(&self) -> Result<Board> {
        self.0.home.store.load()
    }

    fn claim(&self, slot: Slot, task: &Task, work: &TaskWork) -> Result<Claim> {
        Ok(match self.0.claim(slot, task, work)? {
            Some(_) => Claim::InPlace,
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
        let Some(upstream) = &self.0.upstream else {
            return Ok(CaughtUp::AsProven);
        };
        let Some(pull) = Pull::plan(cycle.space, upstream).map_err(halt)? else {
            return Ok(CaughtUp::AsProven);
        };

        cycle.look_again()?;
        pull.require_room(cycle.space, &cycle.seen(), cycle.work.paths())
            .map_err(halt)?;
        move_work(cycle, &pull)?;

        let remote = &upstream.remote;
        if !cycle.work.conflicts().is_empty() && cycle.pieces.is_none() {
            let paths = text::join_limited(cycle.work.conflicts(), 5);
            let reason = format!("it conflicts with new commits on {remote}, in {paths}");
            return Err(Judgement::rejected(reason).into());
        }
        cycle.say("the remote had moved: rebased, and running the checks again");
        Ok(CaughtUp::Moved(format!(
            "once rebased on {remote}, {{}}, so nothing was pushed"
        )))
    }

    fn publish(
        &self,
        cycle: &OpenCycle<'_>,
        commit: Option<&CommitId>,
        parent: Option<&CommitId>,
    ) -> Result<Published, NotLanded> {
        // A person may have blocked or released the task while the hooks ran.
        if let Some(id) = finished_task(cycle)
            && cycle.space.state.has_receipts()
        {
            let board = self.board()?;
            if board.status_of(id) != Some(&Status::Done) {
                return Err(Judgement::cancelled(id, board.status_of(id)).into());
            }
        }

        match (&self.0.upstream, commit.or(parent)) {
            (Some(remote), Some(head)) => {
                upstream::push(cycle.space, cycle.space, remote, cycle.id(), head).map_err(halt)
            }
            _ => Ok(Published::Landed),
        }
    }

    fn hand_back(&self, _: &Workspace, _: &str, _: Option<&str>) -> Result<()> {
        // The board that was changed is the person's own.
        Ok(())
    }

    fn find_landed(
        &self,
        cycle: &OpenCycle<'_>,
        checkpoint: &Checkpoint,
    ) -> Result<Option<CommitId>> {
        let space = cycle.space;
        let git = &space.git;
        let base = cycle.seen().head.clone();
        let Some(commit) = git.find_trailer(&checkpoint.trailer, base.as_deref(), "HEAD")? else {
            return Ok(None);
        };
        // Once the person has built on it, it is not ours to take back.
        if git.resolve("HEAD")?.as_ref() != Some(&commit) {
            return Ok(Some(commit));
        }

        let mut strays = Paths::new();
        if let Some(candidate) = &checkpoint.candidate {
            strays = git.changed_between(Some(candidate), &commit)?;
            strays.retain(|path| !space.is_ours(path));
        }
        let made = git.inspect(&commit)?;
        if strays.is_empty() && self.is_pushed(&commit)? {
            space.stage(&made.changes)?;
            return Ok(Some(commit));
        }

        git.move_head(&commit, made.parent.as_deref())?;
        space.stage_from(made.parent.as_deref(), &space.own_files())?;
        Ok(None)
    }
}

/// Moves the branch, and the task's uncommitted work with it. Conflicts are left as markers.
///
/// The files change before the branch does, so that at every instant they hold the work.
fn move_work(cycle: &mut OpenCycle<'_>, pull: &Pull) -> Result<(), NotLanded> {
    let space = cycle.space;
    let git = &space.git;
    let now = cycle.seen();
    let tree = layout::index_with(space, &now, cycle.work.paths())?.write_tree()?;
    let work = git.commit_tree(&tree, &Vec::from_iter(now.head.as_deref()), "Work to land")?;
    let merged = git.merge(&pull.to, &work)?;

    // The remote may have renamed a file that the task changed.
    let paths = git.changed_between(Some(&pull.to), &merged.tree)?;
    let own = &paths | cycle.work.paths();
    let rewritten = &git.changed_between(Some(&tree), &merged.tree)? & &own;

    cycle.work.ownership.add(paths);
    cycle.work.set_conflicts(merged.conflicts);
    cycle.begin(Step::Gate, Some(&tree))?;
    parked::lay_out_work(space, &merged.tree, &rewritten)?;

    if let Err(error) = pull.apply(space, &own) {
        parked::lay_out_work(space, &tree, &rewritten)?;
        cycle.work.set_conflicts(Vec::new());
        cycle.look_again()?;
        return Err(halt(error));
    }

    // The worker's own commits are on top of the remote's now.
    let remote = git.resolve(crate::git::upstream::Upstream::SEEN)?;
    let has_commits = cycle.work.ownership.has_commits();
    cycle.work.set_base(if has_commits {
        remote
    } else {
        Some(pull.to.clone())
    });
    if let Some(id) = finished_task(cycle) {
        cycle.task = space.store.load()?.get(id).ok().or(cycle.task.clone());
    }
    Ok(cycle.look_again()?)
}

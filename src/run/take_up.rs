//! Readies a worktree for a task that has been claimed, with whatever was done on it before.

use super::context::Context;
use crate::board::Task;
use crate::git::objects::paths_of;
use crate::land::Tip;
use crate::model::work::{TaskWork, Work};
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::prepare::{self, Start};
use crate::workspace::{Worktree, board, parked, resume, uncommitted};

/// Afterwards the worktree holds `held.work`, and the journal says so. Says whether any of that is
/// earlier work.
pub fn take_up(
    cx: &Context,
    worktree: &Worktree,
    held: &mut TaskWork,
    task: Option<&Task>,
    tip: &Tip,
) -> Result<bool> {
    held.folder = Some(worktree.git.top.to_string_lossy().into_owned());
    if let Some(work) = held.work.clone() {
        resume::in_checkout(
            worktree,
            held,
            &work,
            &worktree.named_by(task),
            worktree.covered_by(task),
        )?;
        cx.recorder.hold(worktree.slot, Some(held))?;
        return Ok(!resume::own_paths(worktree, held)?.is_empty());
    }

    let branch = cx.target.destination.branch();
    let start = Start {
        id: held.id(),
        commit: tip.commit.as_ref(),
        branch,
    };
    let unchanged = prepare::start(worktree, start)?;
    board::reset(worktree, held.id(), &tip.board)?;
    held.branch = branch.map(String::from);

    let Some(found) = parked::find(worktree, held, unchanged.base.as_deref())? else {
        prepare::set_up(worktree, &unchanged)?;
        held.summary = None;
        held.work = Some(unchanged);
        return Ok(false);
    };
    let (work, conflicts) = parked::rebase(worktree, &found.work, unchanged.base.as_ref())?;
    held.conflicts = &found.conflicts | &conflicts;
    held.was_refused = found.was_refused;
    held.before_commits = found.before_commits.filter(|_| worktree.is_checkout());
    if !held.conflicts.is_empty() {
        held.summary = None;
    }
    lay_out(worktree, held, work)?;
    worktree.recorder.say(&format!(
        "{} goes on from its work on {}",
        text::line(held.id()),
        found.branch
    ));
    Ok(true)
}

fn lay_out(worktree: &Worktree, held: &mut TaskWork, work: Work) -> Result<()> {
    if worktree.is_checkout() {
        require_room(worktree, held, &work)?;
    }
    held.work = Some(work.clone());
    held.is_moving = true;
    worktree.recorder.hold(worktree.slot, Some(held))?;

    worktree.lay_out(&work.tree)?;
    held.is_moving = false;
    worktree.recorder.hold(worktree.slot, Some(held))?;
    if held.conflicts.is_empty() {
        prepare::set_up_for_unlanded(worktree, &work)?;
    }
    Ok(())
}

fn require_room(checkout: &Worktree, held: &TaskWork, work: &Work) -> Result<()> {
    let paths = paths_of(&checkout.changes(work)?);
    let in_the_way = uncommitted::in_the_way(checkout, &checkout.git.status()?, &paths);
    if in_the_way.is_empty() {
        return Ok(());
    }
    let paths = text::join_limited(in_the_way, 5);
    let cause = format!(
        "the earlier work on {} would overwrite your changes in {paths}",
        text::line(held.id())
    );
    Err(Error::needs_person(cause).hint("commit or move them first"))
}

//! Frees a slot of a task that has not landed.
//!
//! Work leaves a worktree only after its branch has been read back, and the move is journalled
//! first, so that the next run finishes one that a crash cut short.

use super::context::Context;
use crate::board::{Board, Status};
use crate::journal::event::Event;
use crate::model::work::{TaskWork, Work};
use crate::model::{CHECKOUT, Slot};
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::{Worktree, location, parked, prepare, resume};

const UNFINISHED: &str = "The loop stopped before it was done.";

/// Records unfinished work on its branch. It also stays in its `worktree`, to be mended there, and
/// the task stays ours to resume. A worktree that is gone or was never ready is `None`.
pub fn halt(cx: &Context, slot: Slot, worktree: Option<&Worktree>, held: &TaskWork) -> Result<()> {
    // A free prompt has no branch. Its work waits in the checkout for the next one.
    if slot == CHECKOUT && held.task.is_none() {
        return Ok(());
    }
    let worktree = worktree.filter(|_| held.work.is_some());
    let branch = save(cx, worktree, held, UNFINISHED)?;
    cx.recorder.hold(slot, Some(held))?;
    cx.target
        .claims
        .hand_back(worktree, held.id(), |_| Ok(()))?;

    if held.task.is_none()
        && let Some(branch) = &branch
    {
        cx.recorder.say(&format!(
            "what a worker did for no task is on the branch {branch}"
        ));
    }
    let stays = worktree.is_some();
    cx.recorder.record(Event::Parked {
        slot,
        task: held.id().to_owned(),
        branch,
        reason: None,
        stays,
    })
}

/// Blocks a task, and moves its work out of the worktree to its branch.
pub fn block(cx: &Context, slot: Slot, mut held: TaskWork, reason: &str) -> Result<()> {
    let id = held.id().to_owned();
    let worktree = cx
        .worktree_holding(slot, &held)?
        .filter(|_| held.work.is_some());
    let worktree = worktree.as_deref();
    if let Some((worktree, work)) = worktree.zip(held.work.clone()) {
        held.work = Some(with_mends(cx, worktree, &held, &work)?);
    }

    let branch = save(cx, worktree, &held, reason)?;
    cx.target.claims.hand_back(worktree, &id, |board| {
        mark_blocked(board, &id, reason, branch.as_deref())
    })?;
    worktree.map_or(Ok(()), |worktree| take_out(worktree, &mut held))?;

    let task = id.clone();
    cx.recorder.record(Event::Parked {
        slot,
        task,
        branch,
        reason: Some(text::line(reason)),
        stays: false,
    })?;
    cx.notify("parked", Some(&id), reason, None);
    Ok(())
}

fn mark_blocked(board: &mut Board, id: &str, reason: &str, branch: Option<&str>) -> Result<()> {
    if board.find(id).is_none() {
        return Ok(());
    }
    board.block(id, &text::fit(reason, 500))?;
    if let Some(branch) = branch {
        board.block(id, &format!("its work is on the branch {branch}"))?;
    }
    board.stamp();
    Ok(())
}

/// Gives up a claim on which nothing was done.
pub fn release(cx: &Context, slot: Slot, held: &TaskWork) -> Result<()> {
    if let Some(id) = &held.task {
        cx.target
            .claims
            .hand_back(None, id, |board| board.unclaim(id))?;
    }
    cx.recorder.hold(slot, None)
}

/// Frees a slot of the work that halted there. What the person has mended joins its branch. If that
/// task is the `next` one here, what it has installed stays.
pub fn vacate(cx: &Context, slot: Slot, next: Option<&str>) -> Result<()> {
    let Some(mut held) = cx
        .recorder
        .history(|history| history.halted.get(&slot).cloned())
    else {
        return Ok(());
    };
    let (Some(worktree), Some(halted)) = (cx.worktree_holding(slot, &held)?, held.work.clone())
    else {
        return cx.recorder.hold(slot, None);
    };
    // In the checkout, the files of a task that the person has finished or deleted are theirs.
    if slot == CHECKOUT
        && matches!(
            cx.checkout.store.load()?.status_of(held.id()),
            None | Some(Status::Done)
        )
    {
        return cx.recorder.hold(slot, None);
    }

    let mended = with_mends(cx, &worktree, &held, &halted)?;
    let mut branch = parked::find(&worktree, &held, halted.base.as_deref())?;
    if mended != halted {
        let for_branch =
            parked::with_both_mends(&worktree, &mut held, branch.as_ref(), &halted, &mended)?;
        parked::save(
            &worktree,
            &held,
            &for_branch,
            "It was changed by hand after the loop had stopped.",
        )?;
        branch = parked::find(&worktree, &held, mended.base.as_deref())?;
    }

    held.work = Some(mended);
    let is_where_expected = location::is_where_expected(&worktree);
    let goes_on = next == Some(held.id())
        && slot != CHECKOUT
        && is_where_expected
        && !cx.recorder.history(|history| history.is_forgotten(&held));
    if goes_on {
        return cx.recorder.hold(slot, None);
    }
    take_out(&worktree, &mut held)?;
    let (task, branch) = (held.id().to_owned(), branch.map(|parked| parked.branch));
    cx.recorder.record(Event::Parked {
        slot,
        task,
        branch,
        reason: None,
        stays: false,
    })?;
    if !is_where_expected {
        location::remove(&worktree)?;
    }
    Ok(())
}

fn with_mends(cx: &Context, worktree: &Worktree, held: &TaskWork, work: &Work) -> Result<Work> {
    let task = cx
        .store()
        .load()
        .and_then(|board| board.get(held.id()))
        .ok();
    resume::with_mends(
        worktree,
        held,
        work,
        &worktree.named_by(task.as_ref()),
        |_| false,
    )
}

/// Returns the branch that holds the task's work, now or from before.
fn save(
    cx: &Context,
    worktree: Option<&Worktree>,
    held: &TaskWork,
    why: &str,
) -> Result<Option<String>> {
    let place = worktree.unwrap_or(&cx.checkout);
    let earlier = parked::find(place, held, None)?.map(|parked| parked.branch);
    let Some(work) = &held.work else {
        return Ok(earlier);
    };
    let has_changes = !cx
        .checkout
        .git
        .changed_between(held.began_at().map(|base| &**base), &work.tree)?
        .is_empty();
    if !has_changes && earlier.is_none() {
        return Ok(None);
    }

    let branch = parked::save(place, held, work, why)?;
    if !held.was_refused {
        cx.target.claims.share(&branch)?;
    }
    Ok(Some(branch))
}

fn take_out(worktree: &Worktree, held: &mut TaskWork) -> Result<()> {
    let Some(work) = held.work.clone() else {
        return Ok(());
    };
    held.is_moving = true;
    worktree.recorder.hold(worktree.slot, Some(held))?;
    prepare::end_unlanded(worktree, held.id(), &work)
}

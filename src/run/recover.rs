//! Closes whatever a monitor left open when it was killed, or when an error cut its cycle short.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::background::HEARTBEAT;
use super::context::Context;
use super::{migration, park, survivors};
use crate::board::Status;
use crate::cycle::{self, OpenCycle, audit};
use crate::git::objects::paths_of;
use crate::git::{self, CommitId, Paths};
use crate::journal::event::{Checkpoint, Event, Step};
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::Verdict;
use crate::model::work::{TaskWork, Work};
use crate::model::{CHECKOUT, Slot};
use crate::process::TICK;
use crate::util::error::{Error, Result, exit};
use crate::util::{files, text};
use crate::workspace::{Worktree, board, location, progress, resume};

/// A worker that outlives its monitor dies of its closed pipes, the next time that it prints.
const ORPHAN_LIFE: Duration = Duration::from_mins(2);

pub const CUT_OFF: &str = "the monitor did not finish this cycle";

/// Ends what the last monitor left running, and closes what it left open.
pub fn after_earlier_run(cx: &Context) -> Result<()> {
    let was_killed = cx
        .recorder
        .history(|history| history.run.start.is_some() && history.run.stop.is_none());
    survivors::end(&cx.checkout, was_killed)?;
    if was_killed {
        for slot in location::slots(&cx.checkout) {
            survivors::end(&*cx.worktree(slot)?, was_killed)?;
        }
    }

    if cx.recorder.history(|history| history.needs_migration) {
        migration::from_version_1(cx, was_killed)?;
    }

    let disturbance = disturbance_in_checkout(cx)?;
    all_slots(cx)?;
    disturbance.map_or(Ok(()), |error| Err(error.exits(exit::NEEDS_PERSON)))
}

/// What would have halted the killed monitor must halt this one.
fn disturbance_in_checkout(cx: &Context) -> Result<Option<Error>> {
    match cx
        .recorder
        .history(|history| history.open.get(&CHECKOUT).cloned())
    {
        Some(Checkpoint {
            step: Step::Worker,
            work:
                TaskWork {
                    work: Some(work),
                    branch,
                    ..
                },
            ..
        }) => audit::disturbance(&cx.checkout, branch.as_deref(), work.base.as_ref()),
        _ => Ok(None),
    }
}

/// Closes each open cycle, and parks the work that each slot still holds.
pub fn all_slots(cx: &Context) -> Result<()> {
    for (slot, held) in cx.recorder.history(|history| history.held.clone()) {
        let worktree = cx.worktree_holding(slot, &held)?;
        let open = cx
            .recorder
            .history(|history| history.open.get(&slot).cloned());
        match (&worktree, open, &held.work) {
            (Some(worktree), Some(checkpoint), _) => close_cycle(cx, worktree, checkpoint)?,
            (None, Some(checkpoint), _) => close_without_worktree(cx, slot, checkpoint)?,
            (Some(worktree), None, Some(work)) if held.is_moving => {
                let work = Some(resume::restore(worktree, &held, work, |_| false)?);
                cx.recorder.hold(
                    slot,
                    Some(&TaskWork {
                        work,
                        is_moving: false,
                        ..held
                    }),
                )?;
            }
            _ => {}
        }

        if let Some(held) = cx.recorder.held_in(slot) {
            park::halt(cx, slot, worktree.as_deref(), &held)?;
        }
    }
    cx.target.claims.release_all()
}

pub fn find_landed(cx: &Context, checkpoint: &Checkpoint) -> Result<Option<CommitId>> {
    let (Step::Commit, Some(work)) = (checkpoint.step, &checkpoint.work.work) else {
        return Ok(None);
    };
    cx.target.destination.find_landed(
        &cx.checkout,
        &checkpoint.trailer,
        work,
        checkpoint.slot == CHECKOUT,
    )
}

/// The journalled work is all that is left of a worktree that is gone.
fn close_without_worktree(cx: &Context, slot: Slot, checkpoint: Checkpoint) -> Result<()> {
    let commit = find_landed(cx, &checkpoint)?;
    let Checkpoint {
        mut record, work, ..
    } = checkpoint;
    if commit.is_none() {
        record.verdict = Verdict::Interrupted;
        record.grade = None;
        record.reason = "its worktree is gone".to_owned();
    } else if let (Verdict::Accepted, Some(store)) = (record.verdict, cx.target.claims.store()) {
        store.mark(|board| board.set_status(work.id(), &Status::Done))?;
    }

    let work = commit.is_none().then(|| Box::new(work));
    record.commit = commit;
    cx.recorder.record(Event::Cycle {
        slot,
        record: Box::new(record),
        work,
    })
}

fn close_cycle(cx: &Context, worktree: &Worktree, checkpoint: Checkpoint) -> Result<()> {
    let landed = find_landed(cx, &checkpoint)?;
    let Checkpoint {
        step,
        record,
        work,
        task,
        ..
    } = checkpoint;
    let mut cycle = OpenCycle::new(worktree, &cx.target, work, record, task);
    cycle.cut_off_at = last_heartbeat(cx).and_then(|time| time.try_into().ok());
    if let Some(commit) = landed {
        return close_landed(cx, cycle, commit);
    }

    let audited = match step {
        Step::Worker => audit_worker(cx, &mut cycle),
        Step::Gate | Step::Commit => restore_checked_work(cx, &mut cycle, step),
    };
    let judgement = match audited {
        Ok(()) => Judgement::new(Verdict::Interrupted, CUT_OFF).resuming_at_gate(),
        Err(NotLanded::Judged(judgement)) => *judgement,
        Err(NotLanded::Error(error)) => return Err(error),
    };
    cycle::close(cycle, judgement).map(drop)
}

/// There is one only if the last monitor was killed.
fn last_heartbeat(cx: &Context) -> Option<SystemTime> {
    cx.checkout
        .state
        .file(HEARTBEAT)
        .metadata()
        .ok()?
        .modified()
        .ok()
}

fn audit_worker(cx: &Context, cycle: &mut OpenCycle<'_>) -> Result<(), NotLanded> {
    let worktree = cycle.worktree;
    if cycle.held.task.is_none() && cx.settings.agent_picks {
        cycle::take_chosen_task(cycle)?;
    }
    let run = cx.recorder.history(|history| history.runs);
    let transcript = cx
        .recorder
        .state
        .transcript(run, cycle.record.cycle, "worker");
    if transcript.exists() {
        cycle.record.transcript = Some(transcript.display().to_string());
        cycle::count_cut_off(cycle, &transcript)?;
    }

    let before = cycle.work().clone();
    resume::track(worktree, &cycle.held, &before)?;
    let audited = audit::after_agent(cycle, false);
    if worktree.is_checkout() {
        leave_out_later_changes(cx, cycle, &before)?;
    }
    audited
}

/// Those of the checkout's `paths` that were written after a killed monitor's worker must have died.
pub fn written_long_after_kill(cx: &Context, paths: &Paths) -> Paths {
    let is_later =
        |path: &&String| was_written_after_kill(cx, &cx.checkout.git.path(path), ORPHAN_LIFE);
    paths.iter().filter(is_later).cloned().collect()
}

fn was_written_after_kill(cx: &Context, file: &Path, delay: Duration) -> bool {
    let modified = file
        .symlink_metadata()
        .and_then(|file| file.modified())
        .ok();
    last_heartbeat(cx).is_some_and(|died| modified > Some(died + delay))
}

fn leave_out_later_changes(cx: &Context, cycle: &mut OpenCycle<'_>, before: &Work) -> Result<()> {
    let checkout = cycle.worktree;
    let work = cycle.work().clone();
    let new = &paths_of(&checkout.changes(&work)?) - &paths_of(&checkout.changes(before)?);
    let paths = written_long_after_kill(cx, &new);
    if paths.is_empty() {
        return Ok(());
    }

    cycle.say(&format!(
        "changed long after the monitor was killed, and so yours: {}",
        text::join_limited(&paths, 12)
    ));
    let tree = checkout.git.tree_with(
        Some(&work.tree),
        &checkout.git.entries(work.base.as_deref(), &paths)?,
    )?;
    cycle.held.work = Some(work.with_tree(tree));
    Ok(())
}

/// A check, a trial or a hook may have been cut off with the files in any state.
fn restore_checked_work(
    cx: &Context,
    cycle: &mut OpenCycle<'_>,
    step: Step,
) -> Result<(), NotLanded> {
    let worktree = cycle.worktree;
    // With `accept` the person says that they have been at work there, however soon after.
    let delay = if cx.settings.crew.agents.is_empty() {
        3 * TICK
    } else {
        ORPHAN_LIFE
    };
    let is_a_mend = |path: &str| was_written_after_kill(cx, &worktree.git.path(path), delay);
    cycle.held.work = Some(resume::restore(
        worktree,
        &cycle.held,
        cycle.work(),
        is_a_mend,
    )?);
    cycle.held.is_moving = false;
    if worktree.is_checkout() {
        if step == Step::Commit {
            cycle::unmark_done(cycle)?;
        }
        return audit::judge(cycle, false);
    }

    let base = board::base(&worktree.state).load()?;
    let mut board = base.clone();
    if let Ok(left) = worktree.store.load() {
        board::add_new_tasks(&mut board, &base, &left, cycle.id())?;
    }
    Ok(files::write(
        &worktree.store.path,
        board.text(),
        board.encoding,
    )?)
}

/// The commit has landed, and only the board and the record may be behind.
fn close_landed(cx: &Context, mut cycle: OpenCycle<'_>, commit: CommitId) -> Result<()> {
    let worktree = cycle.worktree;
    resume::track(worktree, &cycle.held, cycle.work())?;
    if !worktree.is_checkout()
        && let Some(store) = cx.target.claims.store()
    {
        board::hand_over_edits(worktree, store)?;
    }
    if !worktree.is_checkout() && cx.target.destination.is_checkout() {
        progress::copy(worktree, &cx.checkout)?;
    }

    let reason = format!(
        "found as {} after the monitor was killed",
        git::short(&commit)
    );
    let judgement = Judgement::new(cycle.record.verdict, reason);
    cycle.record.commit = Some(commit);
    cycle::close(cycle, judgement).map(drop)
}

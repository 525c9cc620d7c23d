//! Ends a cycle: records its verdict, and what it leaves unfinished.

use super::judge;
use crate::journal::event::Event;
use crate::model::judgement::Judgement;
use crate::model::record::Verdict;
use crate::model::task_work::TaskWork;
use crate::util::error::Result;
use crate::util::{clock, text};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::progress;

pub struct Outcome {
    pub judgement: Judgement,
    /// Empty for a free prompt.
    pub task: String,
    /// The work that is still unfinished.
    pub work: Option<TaskWork>,
    pub had_worker: bool,
    pub has_changed: bool,
    pub has_promised: bool,
    pub cost: f64,
    /// A worker whose session is over never said what it cost.
    pub has_untold_cost: bool,
}

pub fn close(mut cycle: OpenCycle<'_>, judgement: Judgement) -> Result<Outcome> {
    let space = cycle.space;
    let judgement = judge::with_denial(judgement, cycle.denial.as_deref());
    let verdict = judgement.verdict;
    let task = cycle.id().to_owned();

    // With a halt it was the person who blocked it.
    if verdict == Verdict::Blocked && judgement.halt.is_none() && !task.is_empty() {
        space.store.mark(|board| {
            board.block(&task, &text::fit(&judgement.in_full(), 500))?;
            board.stamp();
            Ok(())
        })?;
    }
    let work = unfinished_work(&mut cycle, &judgement)?;

    let mut record = cycle.record;
    record.verdict = verdict;
    if verdict != Verdict::Accepted {
        record.grade = None;
    }
    record.reason = text::line(&judgement.reason);
    record.detail.clone_from(&judgement.detail);
    let ended = cycle.cut_off_at.unwrap_or_else(clock::now);
    let seconds = clock::seconds_between(record.started_at, ended).max(0.0);
    record.seconds = (seconds * 1000.0).round() / 1000.0;
    // A worktree's progress file would be thrown away with its next checkout.
    if !verdict.landed() && !space.is_worktree() {
        progress::append(space, &record)?;
    }

    let slot = space.slot;
    let had_worker = record.transcript.is_some();
    let cost = record.cost_usd.unwrap_or(0.0);
    let record = Box::new(record);
    space.recorder.end_activity(slot);
    space
        .recorder
        .record_with_work(slot, work.as_ref(), |work| Event::Cycle {
            slot,
            record,
            work,
        })?;
    space.state.clear_baseline();

    Ok(Outcome {
        judgement,
        task,
        work,
        had_worker,
        has_changed: cycle.has_changed,
        has_promised: cycle.has_promised,
        cost,
        has_untold_cost: cycle.has_untold_cost && verdict == Verdict::Failed,
    })
}

fn unfinished_work(cycle: &mut OpenCycle<'_>, judgement: &Judgement) -> Result<Option<TaskWork>> {
    let mut work = std::mem::take(&mut cycle.work);
    if !judgement.report_stands {
        work.set_report(None);
    }

    match judgement.verdict {
        Verdict::Accepted => {
            // What checks once made and a task has now committed is source like any other.
            cycle
                .space
                .update_generated(|generated| generated.unmark_generated(work.paths()))?;
            return Ok(None);
        }
        Verdict::Limited => work.suspend(),
        // What the worker wrote before it split the task is the first piece's to build on.
        Verdict::Split => {
            let Some([first, ..]) = cycle.pieces.as_deref() else {
                return Ok(None);
            };
            work.assign(&first.id(), cycle.space.recorder.lineage_of(first)?);
            work.ownership = work.ownership.without_commits();
            if !work.has_work() {
                return Ok(None);
            }
        }
        _ => {}
    }
    Ok(Some(work))
}

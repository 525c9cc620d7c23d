//! Ends a cycle: records its verdict, and what it leaves unfinished.

use super::judge;
use super::open_cycle::OpenCycle;
use crate::git::CommitId;
use crate::journal::event::Event;
use crate::model::judgement::Judgement;
use crate::model::record::Verdict;
use crate::model::work::TaskWork;
use crate::util::error::Result;
use crate::util::{clock, text};
use crate::workspace::{prepare, progress, resume};

pub struct CycleResult {
    pub judgement: Judgement,
    /// Empty for a free prompt.
    pub task: String,
    /// The work that is still unfinished.
    pub held: Option<TaskWork>,
    /// The base and the commit of work that was accepted.
    pub accepted: Option<(Option<CommitId>, CommitId)>,
    pub had_worker: bool,
    pub has_changed: bool,
    pub has_promised: bool,
    pub cost: f64,
    /// A worker whose session is over never said what it cost.
    pub has_untold_cost: bool,
}

pub fn close(mut cycle: OpenCycle<'_>, mut judgement: Judgement) -> Result<CycleResult> {
    let worktree = cycle.worktree;
    let task = cycle.id().to_owned();
    let verdict = judgement.verdict;
    judgement = judge::with_denial(judgement, cycle.denial.as_deref());
    judgement.halt = judgement.halt.map(|stop| stop.about(&task));

    // With a halt it was the person who blocked it.
    if verdict == Verdict::Blocked && judgement.halt.is_none() && !task.is_empty() {
        cycle.claims_board().mark(|board| {
            board.block(&task, &text::fit(&judgement.in_full(), 500))?;
            board.stamp();
            Ok(())
        })?;
    }
    let base = cycle.held.began_at().cloned();
    let held = if verdict.landed() {
        prepare::end_landed(worktree, &cycle.named())?;
        None
    } else {
        Some(unfinished_work(&mut cycle, &judgement)?)
    };

    let mut record = cycle.record;
    record.verdict = verdict;
    if verdict != Verdict::Accepted {
        record.grade = None;
        record.criteria.clear();
    }
    record.reason = text::line(&judgement.reason);
    record.detail.clone_from(&judgement.detail);
    let ended = cycle.cut_off_at.unwrap_or_else(clock::now);
    let seconds = clock::seconds_between(record.started_at, ended).max(0.0);
    record.seconds = (seconds * 1000.0).round() / 1000.0;
    // The checkout's file outlasts any worktree's, and the next commit takes the line along.
    if !verdict.landed() && cycle.target.destination.is_checkout() && worktree.progress.is_some() {
        let _turn = cycle.target.take_turn();
        progress::append(worktree.origin(), &record)?;
    }

    let commit = record
        .commit
        .clone()
        .filter(|_| verdict == Verdict::Accepted);
    let accepted = commit.map(|commit| (base, commit));
    let had_worker = record.transcript.is_some();
    let cost = record.cost_usd.unwrap_or(0.0);
    worktree.recorder.end_activity(worktree.slot);
    worktree.recorder.record(Event::Cycle {
        slot: worktree.slot,
        record: Box::new(record),
        work: held.clone().map(Box::new),
    })?;
    worktree.state.clear_baseline();

    Ok(CycleResult {
        judgement,
        task,
        held,
        accepted,
        had_worker,
        has_changed: cycle.has_changed,
        has_promised: cycle.has_promised,
        cost,
        has_untold_cost: cycle.has_untold_cost && verdict == Verdict::Failed,
    })
}

fn unfinished_work(cycle: &mut OpenCycle<'_>, judgement: &Judgement) -> Result<TaskWork> {
    let mut held = std::mem::take(&mut cycle.held);
    if !judgement.report_stands {
        held.summary = None;
    }
    // What the person's `accept` took from their checkout is theirs again.
    if let Some(accepted) = held.accepted_by_user.take() {
        resume::go_back(cycle.worktree, &held, &accepted.before)?;
        held.work = Some(accepted.before);
    }
    Ok(held)
}

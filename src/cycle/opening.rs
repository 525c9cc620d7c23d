//! Begins a cycle: notes the board and the work as they are.

use super::launch::Worker;
use super::open_cycle::OpenCycle;
use crate::agent::Format;
use crate::board::{Board, Task};
use crate::journal::event::Step;
use crate::land::Target;
use crate::model::record::{Record, Verdict};
use crate::model::work::TaskWork;
use crate::util::error::Result;
use crate::util::{clock, text};
use crate::workspace::{Worktree, progress};

/// A free prompt may have no board.
pub fn open<'a>(
    worktree: &'a Worktree,
    target: &'a Target,
    held: TaskWork,
    number: u32,
    worker: Option<Worker<'_>>,
) -> Result<(OpenCycle<'a>, Option<Board>)> {
    let recorder = &worktree.recorder;
    let record = first_record(worktree, &held, number);
    let mut cycle = OpenCycle::new(worktree, target, held, record, None);
    if !worktree.is_checkout() {
        cycle.follow_board()?;
        if target.destination.is_checkout() {
            progress::copy(worktree.origin(), worktree)?;
        }
    }

    let board = save_baseline(worktree, &cycle.held)?;
    if let (Some(board), Some(id)) = (&board, &cycle.held.task) {
        let task = cycle.task.take().map_or_else(|| board.get(id), Ok)?;
        cycle.held.assign(
            &task.id(),
            recorder.history(|history| history.past.lineage(&task)),
        );
        cycle.task = Some(task);
    }
    cycle.record.title = text::fit(
        &cycle.task.as_ref().map(Task::title).unwrap_or_default(),
        200,
    );

    // The person may have mended something since the last cycle.
    if cycle.record.attempt > 1 || !cycle.held.needs_worker() {
        cycle.take_snapshot()?;
    }

    cycle.session = recorder.history(|history| history.past.session(cycle.id()).cloned());
    // Without a worker, it is the person who accepts the work, and there is no report to show.
    if let Some(worker) = worker {
        cycle.record.summary.clone_from(&cycle.held.summary);
        if cycle.held.needs_worker() {
            name_worker(&mut cycle, worker);
        }
    }
    recorder.begin_activity(worktree.slot, cycle.id());
    cycle.begin(Step::Worker)?;
    Ok((cycle, board))
}

/// Begins the worker's step once more, for a repair.
pub fn reopen(cycle: &mut OpenCycle<'_>, worker: Worker<'_>) -> Result<Option<Board>> {
    let board = save_baseline(cycle.worktree, &cycle.held)?;
    cycle.held.summary = None;
    cycle.record.checks.clear();
    cycle.record.evidence.clear();
    cycle.record.criteria.clear();
    cycle.record.grade = None;
    cycle.record.verdict = Verdict::default();
    name_worker(cycle, worker);
    cycle.begin(Step::Worker)?;
    Ok(board)
}

fn name_worker(cycle: &mut OpenCycle<'_>, Worker { agent, .. }: Worker<'_>) {
    let record = &mut cycle.record;
    record.agent.clone_from(&agent.name);
    record.model = match &agent.escalate {
        Some(model) if record.attempt > 1 => Some(model.clone()),
        _ => agent.model.clone(),
    };
    if !matches!(agent.format, Format::Text) {
        record.format = Some(agent.format.name().to_owned());
    }
    cycle.can_resume = agent.can_resume();
}

fn save_baseline(worktree: &Worktree, work: &TaskWork) -> Result<Option<Board>> {
    if work.task.is_none() && !worktree.store.exists() {
        return Ok(None);
    }

    let _locked = worktree.store.lock()?;
    let board = worktree.store.load()?;
    worktree.state.save_baseline(&board)?;
    Ok(Some(board))
}

fn first_record(worktree: &Worktree, work: &TaskWork, number: u32) -> Record {
    Record {
        cycle: number,
        task: work.task.clone(),
        attempt: worktree
            .recorder
            .history(|history| history.past.attempts(work.id()))
            + 1,
        agent: "none".to_owned(),
        started_at: clock::now(),
        ..Record::default()
    }
}

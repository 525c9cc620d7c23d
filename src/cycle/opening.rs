//! Begins a cycle: notes the board and the tree as they are, and copies the person's work.

use super::launch::Worker;
use crate::agent::Format;
use crate::board::{Board, Task};
use crate::journal::event::Step;
use crate::model::record::{Record, Verdict};
use crate::model::task_work::TaskWork;
use crate::proof::{audit, candidate};
use crate::util::error::Result;
use crate::util::{clock, text};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{Workspace, backup, changes, snapshot};

/// A free prompt may have no board.
pub fn open<'a>(
    space: &'a Workspace,
    mut work: TaskWork,
    number: u32,
    worker: Option<Worker<'_>>,
) -> Result<(OpenCycle<'a>, Option<Board>)> {
    let board = save_baseline(space, &work)?;
    let mut task = None;
    if let (Some(board), Some(id)) = (&board, work.task()) {
        let found = board.get(id)?;
        work.assign(
            &found.id(),
            space
                .recorder
                .history(|history| history.past.lineage(&found)),
        );
        task = Some(found);
    }

    let now = snapshot::take(space)?;
    if let Some(error) = audit::disturbance(space, &now, &now)? {
        return Err(error);
    }
    let counted = changes::resume(space, &mut work, task.as_ref(), now)?;

    let record = first_record(space, &work, task.as_ref(), number);
    let mut cycle = OpenCycle::new(space, work, record, task);
    let recorder = &space.recorder;
    cycle.session = recorder.history(|history| history.past.session(cycle.id()).cloned());
    // Without a worker, it is the person who accepts the work, and there is no report to show.
    if let Some(worker) = worker {
        cycle.record.summary = cycle.work.report().cloned();
        if cycle.work.needs_worker() {
            name_worker(&mut cycle, worker);
        }
    }
    recorder.begin_activity(space.slot, cycle.id());
    begin_step(&mut cycle)?;

    if !counted.is_empty() {
        let paths = text::join_limited(&counted, 12);
        cycle.say(&format!(
            "changed since it halted, and counted as the task's: {paths}"
        ));
    }
    Ok((cycle, board))
}

/// Begins the worker's step once more, for a repair.
pub fn reopen(cycle: &mut OpenCycle<'_>, worker: Worker<'_>) -> Result<Option<Board>> {
    let space = cycle.space;
    let board = save_baseline(space, &cycle.work)?;
    cycle.work.set_report(None);
    changes::resume(
        space,
        &mut cycle.work,
        cycle.task.as_ref(),
        snapshot::take(space)?,
    )?;

    cycle.record.checks.clear();
    cycle.record.evidence.clear();
    cycle.record.grade = None;
    cycle.record.verdict = Verdict::default();
    name_worker(cycle, worker);
    begin_step(cycle)?;
    Ok(board)
}

fn begin_step(cycle: &mut OpenCycle<'_>) -> Result<()> {
    cycle.earlier = candidate::keep_earlier_work(cycle)?;
    backup::back_up(cycle.space, &cycle.seen(), &cycle.work.ownership)?;
    cycle.begin(Step::Worker, cycle.earlier.as_ref())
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

fn save_baseline(space: &Workspace, work: &TaskWork) -> Result<Option<Board>> {
    if work.task().is_none() && !space.store.exists() {
        return Ok(None);
    }

    let _locked = space.store.lock()?;
    let board = space.store.load()?;
    space.state.save_baseline(&board)?;
    Ok(Some(board))
}

fn first_record(space: &Workspace, work: &TaskWork, task: Option<&Task>, number: u32) -> Record {
    Record {
        cycle: number,
        task: work.task().map(String::from),
        attempt: space
            .recorder
            .history(|history| history.past.attempts(work.id()))
            + 1,
        agent: "none".to_owned(),
        title: text::fit(&task.map(Task::title).unwrap_or_default(), 200),
        started_at: clock::now(),
        ..Record::default()
    }
}

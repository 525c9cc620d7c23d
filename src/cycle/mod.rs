//! One cycle, from a claimed task to its verdict.

mod attempt;
mod ending;
mod judge;
mod launch;
mod opening;
mod prompt;
mod review;

pub use attempt::take_chosen_task;
pub use ending::{Outcome, close};
pub use launch::Worker;

use crate::board::Board;
use crate::land::target::Target;
use crate::model::judgement::NotLanded;
use crate::model::task_work::TaskWork;
use crate::util::error::Result;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{Workspace, left_out};
use crate::{land, proof};

/// Runs the run's `number`th cycle. After an error it stays open, for recovery to settle.
pub fn run(
    space: &Workspace,
    target: &dyn Target,
    work: TaskWork,
    number: u32,
    worker: Option<Worker<'_>>,
) -> Result<Outcome> {
    let (mut cycle, board) = opening::open(space, work, number, worker)?;
    let judgement = match steps(&mut cycle, target, board, worker) {
        Ok(()) => judge::of_landing(&cycle),
        Err(NotLanded::Judged(judgement)) => *judgement,
        Err(NotLanded::Error(error)) => return Err(error),
    };
    close(cycle, judgement)
}

fn steps(
    cycle: &mut OpenCycle<'_>,
    target: &dyn Target,
    board: Option<Board>,
    worker: Option<Worker<'_>>,
) -> Result<(), NotLanded> {
    match worker {
        Some(worker) if cycle.work.needs_worker() => attempt::run(cycle, worker, board)?,
        // A report of success is still to be judged, so no worker is spent.
        _ => left_out::sort_out(cycle)?,
    }

    let proven = proof::prove(cycle)?;
    review::run(cycle, &proven, worker)?;
    land::land(cycle, target, proven)
}

//! One cycle, from a claimed task to its verdict.

mod attempt;
mod circles;
mod ending;
mod judge;
mod launch;
mod opening;
mod prompt;
mod repair;
mod review;
mod session;

pub use attempt::take_chosen_task;
pub use ending::{Outcome, close};
pub use launch::{Worker, count_cut_off};

use crate::board::Board;
use crate::land::target::Target;
use crate::model::judgement::NotLanded;
use crate::model::task_work::TaskWork;
use crate::util::error::Result;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{Workspace, left_out};
use crate::{land, proof};
use prompt::Occasion;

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
    let mut worked = match worker {
        Some(worker) if cycle.work.needs_worker() => {
            attempt::run(cycle, worker, board, Occasion::Begin)
        }
        // A report of success is still to be judged, so no worker is spent.
        _ => Ok(left_out::sort_out(cycle)?),
    };

    loop {
        match (worked.and_then(|()| finish(cycle, target, worker)), worker) {
            (Err(NotLanded::Judged(found)), Some(worker))
                if found.is_mendable && repair::is_possible(cycle, worker) =>
            {
                worked = repair::run(cycle, worker, &found);
            }
            (ended, _) => return ended,
        }
    }
}

fn finish(
    cycle: &mut OpenCycle<'_>,
    target: &dyn Target,
    worker: Option<Worker<'_>>,
) -> Result<(), NotLanded> {
    let mut proven = proof::prove(cycle)?;
    if let Some(worker) = worker {
        proven = repair::doubts(cycle, worker, proven)?;
    }
    review::run(cycle, &proven, worker)?;
    land::land(cycle, target, proven)
}

//! One cycle, from a claimed task to its verdict.

pub mod asked;
mod attempt;
pub mod audit;
mod circles;
pub mod earlier_checks;
mod ending;
pub mod gate;
mod judge;
mod landing;
mod launch;
mod message;
mod open_cycle;
mod opening;
mod prompt;
mod repair;
pub mod review;
mod session;

pub use attempt::take_chosen_task;
pub use ending::{CycleResult, close};
pub use landing::unmark_done;
pub use launch::{Worker, count_cut_off};
pub use open_cycle::OpenCycle;

use crate::board::Board;
use crate::land::Target;
use crate::model::judgement::NotLanded;
use crate::model::work::TaskWork;
use crate::util::error::Result;
use crate::workspace::Worktree;
use prompt::Occasion;

/// Runs the run's `number`th cycle on work that the worktree holds. After an error the cycle stays
/// open, for recovery to close.
pub fn run(
    worktree: &Worktree,
    target: &Target,
    held: TaskWork,
    number: u32,
    worker: Option<Worker<'_>>,
) -> Result<CycleResult> {
    let (mut cycle, board) = opening::open(worktree, target, held, number, worker)?;
    let judgement = match steps(&mut cycle, board, worker) {
        Ok(()) => judge::of_landing(&cycle),
        Err(NotLanded::Judged(judgement)) => *judgement,
        Err(NotLanded::Error(error)) => return Err(error),
    };
    close(cycle, judgement)
}

fn steps(
    cycle: &mut OpenCycle<'_>,
    board: Option<Board>,
    worker: Option<Worker<'_>>,
) -> Result<(), NotLanded> {
    let mut worked = match worker {
        Some(worker) if cycle.held.needs_worker() => {
            attempt::run(cycle, worker, board, Occasion::Begin)
        }
        // A report of success is still to be judged, so no worker is spent.
        _ => Ok(()),
    };

    loop {
        match (worked.and_then(|()| finish(cycle, worker)), worker) {
            (Err(NotLanded::Judged(found)), Some(worker))
                if found.is_mendable && repair::is_possible(cycle, worker) =>
            {
                worked = repair::run(cycle, worker, &found);
            }
            (ended, _) => return ended,
        }
    }
}

fn finish(cycle: &mut OpenCycle<'_>, worker: Option<Worker<'_>>) -> Result<(), NotLanded> {
    let mut checked = gate::check(cycle)?;
    if let Some(worker) = worker {
        checked = repair::doubts(cycle, worker, checked)?;
    }
    review::run(cycle, &checked, worker)?;
    landing::land(cycle, checked)
}

//! With no `checks.always`, the checks that passed for earlier tasks stand in for it, so that what
//! is done stays done. This chooses among them.

use std::collections::BTreeSet;

use crate::board::store::Store;
use crate::board::{Board, Status};
use crate::checks::{self, Check, reading};
use crate::model::record::{EarlierCheck, Notice};
use crate::model::work::Work;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::{Worktree, outputs};

/// What a gate may spend on them, going by how long each took when it passed.
const MOST: usize = 20;
const MOST_SECONDS: f64 = 120.0;

/// The latest that fit a gate, but for those that it has `run` anyway.
pub fn for_gate(worktree: &Worktree, run: &[String]) -> Vec<EarlierCheck> {
    let latest = worktree
        .recorder
        .history(|history| history.past.latest_checks());

    let mut seconds = 0.0;
    let mut chosen = still_valid(worktree, &worktree.store, latest, run);
    chosen.retain(|earlier| {
        let fits = seconds + earlier.seconds <= MOST_SECONDS;
        if fits {
            seconds += earlier.seconds;
        }
        fits
    });
    chosen.truncate(MOST);
    chosen
}

/// Each command once, if it is safe to repeat and its task still stands by it.
fn still_valid(
    worktree: &Worktree,
    board: &Store,
    mut checks: Vec<EarlierCheck>,
    run: &[String],
) -> Vec<EarlierCheck> {
    let settings = &worktree.settings;
    if settings.quick || !settings.checks.always.is_empty() || checks.is_empty() {
        return Vec::new();
    }
    let Ok(board) = board.load() else {
        return Vec::new();
    };

    let mut seen: BTreeSet<String> = run.iter().cloned().collect();
    checks.retain(|earlier| {
        is_still_meant(&board, earlier)
            && reading::is_repeatable(&earlier.command, &settings.checks)
            && reading::read(&earlier.command, &settings.checks)
                .reason()
                .is_none()
            && seen.insert(earlier.command.clone())
    });
    checks
}

/// Taking a command off its task is how a person retires it. Clearing done tasks away is not.
fn is_still_meant(board: &Board, earlier: &EarlierCheck) -> bool {
    let Ok(task) = board.get(&earlier.task) else {
        return true;
    };
    let commands = task.list("commands");
    task.status() == Status::Done && commands.iter().any(|own| own.trim() == earlier.command)
}

/// Those of every finished task, but for the ones that have just `run`.
pub fn all(worktree: &Worktree, board: &Store, run: &[String]) -> Result<Vec<EarlierCheck>> {
    let mut all = Vec::new();
    let gather = |record| all.extend(EarlierCheck::of(&record));
    worktree.recorder.journal().cycles(0, gather)?;
    all.reverse();
    Ok(still_valid(worktree, board, all, run))
}

/// Runs the `chosen` once more on `work`, and tells the person of those that fail.
pub fn run_again(worktree: &Worktree, work: &Work, chosen: &[EarlierCheck]) -> Result<()> {
    let count = text::count(chosen.len(), "check");
    let line = format!("running {count} of finished tasks once more");
    worktree.recorder.say(&line);

    let run = |earlier: &EarlierCheck| {
        let exec = worktree.exec.clone().with("RALPH_TASK_ID", &earlier.task);
        checks::run_one(&earlier.command, worktree.settings.checks.timeout(), &exec)
    };
    let ran: Result<Vec<Check>> = chosen.iter().map(run).collect();
    outputs::clear_up(worktree, work, |_, _| false)?;
    for (earlier, ran) in chosen.iter().zip(ran?) {
        if ran.failed() {
            worktree.recorder.notice(no_longer_passes(earlier, &ran))?;
        }
    }
    Ok(())
}

fn no_longer_passes(earlier: &EarlierCheck, ran: &Check) -> Notice {
    let id = text::quoted(&earlier.task);
    let what = format!("at the end of the run, {}", earlier.describe(ran));
    let next = format!(
        "`workboard verify {id}` shows why; if the check is out of date, take it off the task"
    );
    Notice::new(what, next)
}

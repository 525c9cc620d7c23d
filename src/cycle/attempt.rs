//! The worker's part of a cycle: its launch, and all that can be judged without the gate.

use super::launch::Worker;
use super::open_cycle::OpenCycle;
use super::prompt::Occasion;
use super::{audit, earlier_checks, judge, session};
use crate::agent::permissions::{Permissions, Project};
use crate::agent::summary::{self, Summary};
use crate::board::{Board, Status};
use crate::checks;
use crate::model::judgement::NotLanded;
use crate::model::record::Verdict;
use crate::util::error::Result;
use crate::util::text;

/// How many ready tasks a worker that chooses is shown.
const CHOICES: usize = 20;
/// How many bytes of its final message are kept.
const LAST_WORDS: usize = 1500;

/// Succeeds if it is for the gate to judge.
pub fn run(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    board: Option<Board>,
    occasion: Occasion<'_>,
) -> Result<(), NotLanded> {
    let settings = &cycle.worktree.settings;
    let permissions = permissions(cycle, board.as_ref());
    if worker.agent.is_limited() && cycle.record.repairs == 0 {
        let what = permissions.describe(&worker.agent.name);
        cycle
            .worktree
            .recorder
            .say_once(&format!("  the worker {what}"));
    }
    let finished = session::work(cycle, worker, board.as_ref(), &permissions, occasion)?;
    drop(board);

    let message = &finished.report.message;
    let earlier = std::mem::replace(&mut cycle.record.summary, Summary::parse(message));
    if let Some((summary, earlier)) = cycle.record.summary.as_mut().zip(earlier) {
        summary.keep_lines_of(&earlier);
    }
    let words = summary::without_block(&text::clean(&text::tail(message, 4 * LAST_WORDS)));
    if !words.is_empty() {
        cycle.record.last_words = text::tail(&words, LAST_WORDS);
    }
    if settings.is_free() {
        cycle.has_promised |= summary::has_promise(message, settings.until.as_deref());
    } else if cycle.task.is_none() {
        take_chosen_task(cycle)?;
    }

    let summary = cycle.record.summary.as_ref();
    let account = judge::of_ending(&finished).and_then(|()| {
        judge::of_summary(summary, message, cycle.task.as_ref(), settings.is_free())
    });
    match (audit::after_agent(cycle, account.is_ok()), account) {
        (Err(NotLanded::Error(error)), _) => return Err(error.into()),
        (_, Err(stopped)) if stopped.verdict == Verdict::Interrupted => {
            return Err(NotLanded::Judged(stopped));
        }
        (Err(found), _) => return Err(found),
        (Ok(()), account) => account.map_err(NotLanded::Judged)?,
    }

    if cycle.pieces.is_none() {
        judge::of_work(cycle.task.as_ref(), cycle.has_work()?).map_err(NotLanded::Judged)?;
        cycle.held.summary.clone_from(&cycle.record.summary);
    }
    Ok(())
}

/// A worker may run its task's checks or those of any task that it may choose, and those that it
/// must not break.
fn permissions(cycle: &OpenCycle<'_>, board: Option<&Board>) -> Permissions {
    let settings = &cycle.worktree.settings;
    let mut commands = cycle.commands();
    if let Some(board) = board
        && cycle.task.is_none()
        && settings.has_tasks()
    {
        let ready = board.ready().into_iter().take(CHOICES);
        let tasks = ready.filter_map(|at| board.task(at).ok());
        commands.extend(tasks.flat_map(|task| task.list("commands")));
    }
    let earlier = earlier_checks::for_gate(cycle.worktree, &[]).into_iter();
    commands.extend(earlier.map(|earlier| earlier.command));

    let files = cycle.task.as_ref().map(|task| task.list("files"));
    let project = Project::at(&cycle.worktree.exec.root, &files.unwrap_or_default());
    settings.permissions(&project, &checks::plan(&commands, &cycle.worktree.checks()))
}

/// `--pick agent`: from here on the cycle is about the task that the worker chose.
pub fn take_chosen_task(cycle: &mut OpenCycle<'_>) -> Result<()> {
    let summary = cycle.record.summary.as_ref();
    let named = summary.and_then(|summary| summary.task_id.as_deref());
    let Some(task) = audit::board::chosen(cycle.worktree, named)? else {
        return Ok(());
    };

    cycle
        .held
        .assign(&task.id(), cycle.worktree.recorder.lineage_of(&task)?);
    if !cycle.worktree.is_checkout() {
        // The worker's own claim is on the worktree's board alone.
        cycle
            .worktree
            .recorder
            .hold(cycle.worktree.slot, Some(&cycle.held))?;
        cycle
            .claims_board()
            .mark(|board| board.set_status(&task.id(), &Status::InProgress))?;
    }
    cycle.record.task = Some(task.id());
    cycle.record.title = task.title();
    cycle.task = Some(task);
    Ok(())
}

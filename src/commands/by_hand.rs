//! What a person does with unfinished work, without a worker: `ralphloop accept` and `ralphloop
//! skip`.

use crate::board::{Status, Task};
use crate::checks;
use crate::cycle::{self, CycleResult};
use crate::model::record::Verdict;
use crate::model::stop::Stop;
use crate::model::work::TaskWork;
use crate::model::{CHECKOUT, Slot};
use crate::run::context::Context;
use crate::run::pick::{self, Claimed};
use crate::run::take_up::take_up;
use crate::run::{accept, park, preflight};
use crate::util::error::{Error, Result, exit};
use crate::util::text;
use crate::workspace::{location, parked, resume};

/// Checks and lands a task's unfinished work, with the person's own changes.
pub fn accept(cx: &Context, id: &str) -> Result<Stop> {
    let task = cx.store().load()?.get(id)?;
    let id = task.id();
    let halted_in = cx
        .recorder
        .history(|history| Some(history.halted_work(&id)?.0));
    if task.status() == Status::Done && halted_in.is_none() {
        let reopen = format!(
            "`workboard edit set {} status todo` opens it again",
            text::quoted(&id)
        );
        return Err(Error::new(format!("{id} is done already")).hint(reopen));
    }
    cx.target.destination.check_ready()?;
    preflight::refuse_running_services(
        &cx.checkout,
        &checks::plan(&task.list("commands"), &cx.settings.checks),
        &text::line(&id),
    )?;
    refuse_other_work_in_checkout(cx, &id)?;

    let slot = match halted_in {
        Some(slot) if (slot == CHECKOUT) == cx.settings.in_place => slot,
        _ => location::slot_for_checks(&cx.checkout),
    };
    let result = try_to_land(cx, slot, &id);
    if !result
        .as_ref()
        .is_ok_and(|result| result.judgement.verdict.landed())
    {
        put_back(cx, slot, &task, halted_in.is_some())?;
    }

    let judgement = result?.judgement;
    Ok(match judgement.verdict {
        Verdict::Accepted => Stop::new(exit::OK, format!("{id} is accepted")),
        Verdict::Interrupted => Stop::interrupted(),
        _ => judgement
            .halt
            .clone()
            .unwrap_or_else(|| judgement.stop_for(&id)),
    })
}

fn refuse_other_work_in_checkout(cx: &Context, id: &str) -> Result<()> {
    let other = cx
        .recorder
        .history(|history| history.halted.get(&CHECKOUT).cloned());
    let Some(other) = other.filter(|other| other.id() != id) else {
        return Ok(());
    };
    let status = cx.checkout.git.status()?;
    let own = resume::own_paths(&cx.checkout, &other)?;
    let is_open = !matches!(
        cx.store().load()?.status_of(other.id()),
        None | Some(Status::Done)
    );
    if !is_open || !status.uncommitted().any(|path| own.contains(path)) {
        return Ok(());
    }

    let other = text::quoted(other.id());
    let cause = format!("the changes in your checkout are those of {other}, not of {id}");
    Err(Error::needs_person(cause).hint(format!(
        "`ralphloop accept {other}` commits them, and `ralphloop skip {other}` sets them aside"
    )))
}

fn try_to_land(cx: &Context, slot: Slot, id: &str) -> Result<CycleResult> {
    let task = cx.store().mark(|board| board.reopen(id))?;
    let claimed = pick::claim(cx, slot, &task)?;
    let Claimed { mut held, tip, .. } =
        claimed.ok_or_else(|| Error::new("the task has just changed").hint("try again"))?;

    let worktree = cx.worktree(slot)?;
    take_up(cx, &worktree, &mut held, Some(&task), &tip)?;
    cx.recorder.hold(slot, Some(&held))?;
    accept::by_user(cx, &worktree, &mut held, Some(&task))?;
    cycle::run(&worktree, &cx.target, held, cx.next_cycle_number(), None)
}

/// After an `accept` that failed, the task is as it `was`. A cycle that is open is left to recovery.
fn put_back(cx: &Context, slot: Slot, was: &Task, had_halted: bool) -> Result<()> {
    if cx
        .recorder
        .history(|history| history.open.contains_key(&slot))
    {
        return Ok(());
    }
    if let Some(held) = cx
        .recorder
        .held_in(slot)
        .filter(|held| held.id() == was.id())
    {
        let worktree = cx.worktree_holding(slot, &held)?;
        if had_halted || parked::find(&cx.checkout, &held, None)?.is_some() {
            park::halt(cx, slot, worktree.as_deref(), &held)?;
        } else {
            park::release(cx, slot, &held)?;
        }
    }

    cx.store().mark(|board| {
        board.update(board.require(&was.id())?, |task| {
            task.copy("status", was);
            task.copy("blocked_by", was);
        })
    })?;
    Ok(())
}

/// Moves a task's unfinished work to its branch, and blocks the task.
pub fn skip(cx: &Context, id: &str) -> Result<Stop> {
    let task = cx.store().load()?.get(id)?;
    let id = task.id();
    if task.status() == Status::Done {
        return Err(
            Error::new(format!("{id} is done, so there is nothing to skip"))
                .hint("`ralphloop status` shows what is unfinished"),
        );
    }

    let held = TaskWork::of(&id, cx.recorder.lineage_of(&task)?);
    if let Some(slot) = cx
        .recorder
        .history(|history| Some(history.halted_work(&id)?.0))
    {
        park::vacate(cx, slot, None)?;
    }
    park::block(
        cx,
        location::slot_for_checks(&cx.checkout),
        held,
        "a person skipped it",
    )?;

    let unblock = format!("workboard edit unblock {}", text::quoted(&id));
    Ok(Stop::new(exit::OK, format!("{id} is parked"))
        .then(format!("`{unblock}` lets it start again from its work")))
}

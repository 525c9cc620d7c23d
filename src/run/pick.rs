//! Finds what a job does next, and claims it.

use std::time::{Duration, Instant};

use super::context::Context;
use super::park;
use super::preflight::{self, Fitness};
use super::scheduler::messages::JobEvent;
use super::select::{self, TieBreak, Wanted};
use crate::board::{Board, Status, Task, query};
use crate::land::{Tip, upstream};
use crate::model::stop::{State, Stop, StopReason};
use crate::model::work::TaskWork;
use crate::model::{CHECKOUT, Slot};
use crate::util::error::Result;
use crate::util::text;

/// How often a loop that is only watching asks the remote.
const SYNC_WHILE_WATCHING: Duration = Duration::from_secs(5);

pub enum Pick {
    Claimed(Box<Claimed>),
    /// With what the scheduler should know of that.
    Nothing(JobEvent),
}

pub struct Claimed {
    /// It has work only if that lies in the checkout, and goes on there.
    pub held: TaskWork,
    /// A free prompt has none, and nor has a worker that is to choose.
    pub task: Option<Task>,
    pub tip: Tip,
}

pub fn next(
    cx: &Context,
    slot: Slot,
    mut wanted: Wanted,
    synced_at: &mut Option<Instant>,
) -> Result<Pick> {
    cx.target.destination.check_ready()?;
    if !cx.settings.in_place || cx.settings.is_free() {
        park::vacate(cx, CHECKOUT, None)?;
    }
    if wanted.busy.is_empty() {
        sync(cx, synced_at)?;
    }
    if cx.settings.is_free() {
        return without_task(cx, slot, Board::empty());
    }

    loop {
        let board = cx.board()?;
        let Some(task) = choose(cx, &board, &wanted)? else {
            return Ok(Pick::Nothing(why_nothing(cx, &board, &wanted)));
        };
        preflight::require_clean_for_in_place(cx, &board)?;
        if cx.settings.agent_picks && task.status() == Status::Todo && wanted.first.is_none() {
            park::vacate(cx, slot, None)?;
            return without_task(cx, slot, board);
        }

        match preflight::task(cx, &task)? {
            Fitness::Fit => {}
            Fitness::LookAgain => continue,
            Fitness::PassBy(error) => {
                cx.recorder
                    .say_once(&format!("left for you: {}", text::line(&error.cause)));
                return Ok(Pick::Nothing(JobEvent::PassedBy(task.id(), error.into())));
            }
        }
        match claim(cx, slot, &task)? {
            Some(claimed) => return Ok(Pick::Claimed(Box::new(claimed))),
            None => wanted.first = None,
        }
    }
}

fn without_task(cx: &Context, slot: Slot, board: Board) -> Result<Pick> {
    Ok(Pick::Claimed(Box::new(Claimed {
        held: cx.recorder.held_in(slot).unwrap_or_default(),
        task: None,
        tip: Tip {
            commit: cx.target.destination.head(&cx.checkout)?,
            board,
        },
    })))
}

/// Frees the slot, and claims the task for it. `None` means that it has changed or been taken.
pub fn claim(cx: &Context, slot: Slot, task: &Task) -> Result<Option<Claimed>> {
    let id = task.id();
    let mut held = TaskWork::of(&id, cx.recorder.lineage_of(task)?);
    let halted = cx.recorder.history(|history| {
        held.summary = history.past.reports.get(&id).cloned();
        let (slot, work) = history.halted_work(&id)?;
        Some((slot, work.clone(), history.is_forgotten(work)))
    });

    match halted {
        Some((CHECKOUT, work, false)) if slot == CHECKOUT => {
            held = TaskWork {
                summary: held.summary,
                ..work
            }
        }
        Some((other, ..)) if other != slot => {
            park::vacate(cx, other, None)?;
            park::vacate(cx, slot, None)?;
        }
        _ => park::vacate(cx, slot, Some(&id))?,
    }
    let tip = cx
        .target
        .claims
        .claim(&cx.checkout, &cx.target.destination, slot, task, &held)?;
    Ok(tip.map(|tip| Claimed {
        held,
        task: Some(task.clone()),
        tip,
    }))
}

/// What [`next`] would find.
pub fn look(cx: &Context, wanted: &Wanted) -> Result<JobEvent> {
    if cx.settings.is_free() {
        return Ok(JobEvent::Saw { agent: 0 });
    }

    let board = cx.board()?;
    Ok(match choose(cx, &board, wanted)? {
        Some(task) => JobEvent::Saw {
            agent: cx.settings.crew.agent_for(&task),
        },
        None => why_nothing(cx, &board, wanted),
    })
}

fn sync(cx: &Context, synced_at: &mut Option<Instant>) -> Result<()> {
    if !cx.settings.sync || !cx.target.destination.is_checkout() {
        return Ok(());
    }
    let is_watching = cx
        .recorder
        .history(|history| history.run.phase.state == State::Waiting);
    if is_watching && synced_at.is_some_and(|at| at.elapsed() < SYNC_WHILE_WATCHING) {
        return Ok(());
    }

    *synced_at = Some(Instant::now());
    upstream::sync(&cx.checkout)
}

fn choose(cx: &Context, board: &Board, wanted: &Wanted) -> Result<Option<Task>> {
    let mut ours = Vec::new();
    if !cx.settings.shared {
        ours = cx
            .recorder
            .history(|history| history.past.parked.keys().cloned().collect());
    }

    let is_theirs = |id: &&String| !ours.contains(id) && !wanted.busy.contains_key(*id);
    if wanted.first.is_none() {
        for id in select::in_progress(board).filter(is_theirs).take(10) {
            let id = text::line(id);
            cx.recorder.say_once(&format!(
                "{id} is in progress elsewhere, so it is left alone; `--task {}` adopts it",
                text::quoted(&id)
            ));
        }
    }

    let elsewhere = cx.target.claims.held_elsewhere();
    let ties = if !elsewhere.is_empty() {
        TieBreak::LongestChainThenRandom(fastrand::u64(..))
    } else if cx.settings.jobs > 1 || cx.settings.shared {
        TieBreak::LongestChain
    } else {
        TieBreak::BoardOrder
    };

    let mut wanted = wanted.clone();
    for task in elsewhere.iter().filter_map(|id| board.get(id).ok()) {
        wanted.busy.insert(task.id(), task.list("files"));
    }
    select::choose(board, &wanted, &ours, ties)
}

fn why_nothing(cx: &Context, board: &Board, wanted: &Wanted) -> JobEvent {
    if !wanted.busy.is_empty() {
        return JobEvent::OthersAreInTheWay;
    }
    let is_unfinished = |id: &String| board.find(id).is_some_and(|at| !board.is_done(at));
    if cx.target.claims.held_elsewhere().iter().any(is_unfinished) {
        return JobEvent::OtherHostsAreInTheWay;
    }

    let group = wanted.group.as_deref();
    let stop = select::all_done(board, group).unwrap_or_else(|| {
        Stop::from(query::why_none(board, group)).of_kind(StopReason::NothingIsStartable)
    });
    JobEvent::NothingLeft(stop)
}

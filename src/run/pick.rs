//! Finds what a job does next, and claims it.

use std::time::{Duration, Instant};

use super::context::Context;
use super::park;
use super::preflight::{self, Fitness};
use super::scheduler::messages::JobEvent;
use super::select::{self, TieBreak, Wanted};
use crate::board::{Board, Status, Task, query};
use crate::land::target::Claim;
use crate::land::upstream;
use crate::model::stop::State;
use crate::model::task_work::TaskWork;
use crate::model::{HOME, Slot};
use crate::proof::audit;
use crate::util::error::{Error, Result, exit};
use crate::util::text;
use crate::workspace::worktree::Tip;
use crate::workspace::{changes, snapshot};

/// How often a loop that is only watching asks the remote.
const SYNC_WHILE_WATCHING: Duration = Duration::from_secs(5);

pub enum Pick {
    Work {
        work: Box<TaskWork>,
        task: Option<Task>,
        /// Where a worktree is to start from.
        start: Option<Box<Tip>>,
    },
    /// With what the scheduler should know of that.
    Nothing(JobEvent),
}

impl Pick {
    fn in_place(work: TaskWork) -> Self {
        Self::Work {
            work: Box::new(work),
            task: None,
            start: None,
        }
    }
}

pub fn next(
    cx: &Context,
    slot: Slot,
    mut wanted: Wanted,
    synced_at: &mut Option<Instant>,
) -> Result<Pick> {
    let target = cx.target();
    target.check_ready()?;
    if let Some(work) = unfinished(cx, &wanted)? {
        return Ok(Pick::Work {
            task: work.task().and_then(|id| target.board().ok()?.get(id).ok()),
            work: Box::new(work),
            start: None,
        });
    }
    if wanted.busy.is_empty() {
        sync(cx, synced_at)?;
    }
    if cx.settings.is_free() {
        return Ok(Pick::in_place(TaskWork::default()));
    }

    loop {
        let board = target.board()?;
        let Some(task) = choose(cx, &board, &wanted)? else {
            return Ok(Pick::Nothing(why_nothing(cx, &board, &wanted)));
        };
        let is_named = wanted.is_first(&task.id());
        if cx.settings.agent_picks && task.status() == Status::Todo && wanted.first.is_none() {
            return Ok(Pick::in_place(TaskWork::default()));
        }

        let id = task.id();
        let mut work = TaskWork::of(&id, cx.recorder.lineage_of(&task)?);
        match preflight::task(cx, &task, is_named)? {
            Fitness::Fit { adopting } => work.ownership.add(adopting),
            Fitness::LookAgain => continue,
            Fitness::PassBy(error) => {
                cx.recorder
                    .say_once(&format!("passed by: {}", text::line(&error.cause)));
                return Ok(Pick::Nothing(JobEvent::PassedBy(id, error.into())));
            }
        }
        work.set_report(
            cx.recorder
                .history(|history| history.past.reports.get(&id).cloned()),
        );

        let start = match target.claim(slot, &task, &work)? {
            Claim::InPlace => None,
            Claim::At(tip) => Some(tip),
            Claim::Lost => {
                wanted.first = None;
                continue;
            }
        };
        return Ok(Pick::Work {
            work: Box::new(work),
            task: Some(task),
            start,
        });
    }
}

/// What [`next`] would find.
pub fn look(cx: &Context, wanted: &Wanted) -> Result<JobEvent> {
    if cx.settings.is_free() {
        return Ok(JobEvent::Saw { agent: 0 });
    }

    let board = cx.target().board()?;
    let held = cx.recorder.work_in(HOME)?;
    let task = match held.and_then(|work| board.get(work.id()).ok()) {
        Some(task) if task.status() == Status::InProgress => Some(task),
        _ => choose(cx, &board, wanted)?,
    };
    Ok(match task {
        Some(task) => JobEvent::Saw {
            agent: cx.settings.crew.agent_for(&task),
        },
        None => why_nothing(cx, &board, wanted),
    })
}

fn sync(cx: &Context, synced_at: &mut Option<Instant>) -> Result<()> {
    if !cx.settings.sync || !cx.target().is_local() {
        return Ok(());
    }
    let is_watching = cx
        .recorder
        .history(|history| history.run.phase.state == State::Waiting);
    if is_watching && synced_at.is_some_and(|at| at.elapsed() < SYNC_WHILE_WATCHING) {
        return Ok(());
    }

    *synced_at = Some(Instant::now());
    upstream::sync(&cx.home)
}

fn choose(cx: &Context, board: &Board, wanted: &Wanted) -> Result<Option<Task>> {
    let target = cx.target();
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
                "{id} is in progress elsewhere, so it is passed by; `--task {}` adopts it",
                text::quoted(&id)
            ));
        }
    }

    let elsewhere = target.held_elsewhere();
    let ties = if !elsewhere.is_empty() {
        TieBreak::LongestChainThenRandom(fastrand::u64(..))
    } else if cx.settings.uses_worktrees() {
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
    if cx.target().held_elsewhere().iter().any(is_unfinished) {
        return JobEvent::OtherHostsAreInTheWay;
    }

    let group = wanted.group.as_deref();
    let stop =
        select::all_done(board, group).unwrap_or_else(|| query::why_none(board, group).into());
    JobEvent::NothingLeft(stop)
}

/// The work that lies in the person's tree, if it is to go on. While it lies there, nothing else
/// starts.
fn unfinished(cx: &Context, wanted: &Wanted) -> Result<Option<TaskWork>> {
    let home = &cx.home;
    let settings = &cx.settings;
    let Some(mut work) = cx.recorder.work_in(HOME)? else {
        return Ok(None);
    };

    // A copy, since what has changed meanwhile is judged only when a cycle takes the work up.
    let now = snapshot::take(home)?;
    let mut left = work.clone();
    changes::forget_what_was_undone(home, &mut left, &now)?;
    left.ownership.observe(&now);
    if !left.protected().is_empty() {
        let error = audit::protected_error(left.protected().keys(), left.id());
        return Err(error.exits(exit::NEEDS_PERSON));
    }

    let Some(id) = work.task().map(String::from) else {
        if settings.is_free() || settings.agent_picks {
            return Ok(Some(work));
        }
        cx.recorder.hold(HOME, None)?;
        return Ok(None);
    };

    let board = home.store.load()?;
    let task = board.get(&id).ok();
    if park::park_if_of_an_earlier_task(cx, &work, task.as_ref())? {
        return Ok(None);
    }

    let at = board.find(&id);
    let status = board.status_of(&id);
    let can_start_again = at.is_some_and(|at| board.is_startable(at)) && left.has_work();
    let is_open = status == Some(&Status::InProgress) || can_start_again;
    let is_wanted = at.is_some_and(|at| wanted.covers(&board, at));
    if is_open && is_wanted && settings.has_tasks() && !settings.uses_worktrees() {
        home.store
            .mark(|board| board.set_status(&id, &Status::InProgress))?;
        return Ok(Some(work));
    }

    let is_in_tree = !left.paths().is_empty() || !left.ownership.in_submodules().is_empty();
    if !is_in_tree && !is_open {
        cx.recorder.hold(HOME, None)?;
        return Ok(None);
    }

    let is_blocked = status == Some(&Status::Blocked);
    let may_move =
        (is_open && settings.uses_worktrees()) || (is_blocked && settings.limits.keep_going);
    if is_in_tree && !may_move {
        return Err(in_the_way(&left, status, is_open));
    }

    changes::resume(home, &mut work, task.as_ref(), now)?;
    let mut reason = None;
    if is_blocked {
        reason = task.and_then(|task| task.list("blocked_by").into_iter().next());
    }
    park::park(cx, home, work, reason.as_deref())?;
    Ok(None)
}

fn in_the_way(work: &TaskWork, status: Option<&Status>, is_open: bool) -> Error {
    let id = work.id();
    let task = text::quoted(id);
    let status = status.map_or("gone from the board".to_owned(), Status::to_string);
    let paths = text::join_limited(work.paths() | work.ownership.in_submodules(), 8);
    let go_on = if is_open {
        "`ralphloop start-task`".to_owned()
    } else {
        format!("`workboard edit unblock {task}`, then run the loop")
    };

    Error::needs_person(format!(
        "{id} is {status}, and its changes are still in the tree: {paths}"
    ))
    .hint(format!("to go on with it: {go_on}"))
    .hint(format!(
        "to check and commit it as it is: `ralphloop accept {task}`"
    ))
    .hint(format!(
        "to set it aside on a branch: `ralphloop skip {task}`; or commit or remove the changes \
             yourself"
    ))
}

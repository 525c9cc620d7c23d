//! Chooses what a job does next, and claims it.

use std::collections::BTreeMap;

use super::event::Stop;
use super::holding::Holding;
use super::queue::{self, Tip};
use super::run::Run;
use super::{cycle, park, sync, vet};
use crate::board::task::overlap;
use crate::board::{Board, Status, Task, query};
use crate::ui::console;
use crate::util::error::{Error, Result, exit};
use crate::util::text;

pub enum Pick {
    /// With the tip to start from, for a desk.
    Work(Box<Holding>, Option<Box<Tip>>),
    /// Nothing now, but something may come: for this reason, if it is not merely our own jobs.
    Later(Option<String>),
    Nothing(Stop),
}

pub fn next(run: &Run, slot: u32) -> Result<Pick> {
    if let Some(holding) = unfinished(run)? {
        return Ok(Pick::Work(Box::new(holding), None));
    }
    if run.settings.is_free() {
        sync::pull(run)?;
        return Ok(Pick::Work(Box::default(), None));
    }
    loop {
        sync::pull(run)?;
        // Before the board, so that a task which lands in between is seen as one or the other.
        let running = run.ledger().running.clone();
        let board = match &run.remote {
            Some(remote) => remote.tip(run)?.board,
            None => run.home.store.load()?,
        };
        let Some(task) = choose(run, &board, &running)? else {
            return Ok(if running.is_empty() {
                nothing(run, &board)
            } else {
                Pick::Later(None)
            });
        };
        if run.settings.agent_picks
            && task.status() == Status::Todo
            && run.ledger().first_task.is_none()
        {
            return Ok(Pick::Work(Box::default(), None));
        }
        // After the board, so that the commit holds every task that the board showed as done.
        let head = (run.settings.uses_desks() && run.remote.is_none())
            .then(|| queue::head(run))
            .transpose()?;
        let (id, mut holding) = (task.id(), Holding::of(Some(task.id())));
        if !vet::task(run, &task, &mut holding)? {
            run.ledger().first_task = None;
            continue;
        }
        let claimed = match &run.remote {
            Some(remote) => remote.claim(run, &id)?.map(Some),
            None => {
                // The journal comes first, or a crash would leave a task in progress that nobody knows.
                run.hold(slot, Some(&holding))?;
                run.home.store.mark(|board| {
                    if board.get(&id).ok().as_ref() != Some(&task) {
                        return Ok(None);
                    }
                    board.set_status(&id, &Status::InProgress)?;
                    Ok(Some(head.map(|commit| Tip {
                        commit,
                        board: board.clone(),
                    })))
                })?
            }
        };
        run.ledger().first_task = None;
        if let Some(tip) = claimed {
            run.ledger().running.insert(id, task.list("files"));
            return Ok(Pick::Work(Box::new(holding), tip.map(Box::new)));
        }
        run.hold(slot, None)?;
    }
}

/// The work that lies in the person's tree, if it is to go on. While it lies there, nothing else starts.
fn unfinished(run: &Run) -> Result<Option<Holding>> {
    let (home, settings) = (&run.home, &run.settings);
    let Some(mut holding) = run.history(|history| history.holdings.get(&0).cloned()) else {
        return Ok(None);
    };
    let mut seen = holding.clone();
    seen.settle(home, home.snapshot()?);
    if !seen.protected.is_empty() {
        return Err(cycle::protected(seen.protected.keys(), seen.id()).exits(exit::NEEDS_PERSON));
    }
    let Some(id) = holding.task.clone() else {
        let goes_on = settings.is_free() || settings.agent_picks;
        return if goes_on {
            Ok(Some(holding))
        } else {
            run.hold(home.slot, None).map(|()| None)
        };
    };
    let board = home.store.load()?;
    let at = board.find(&id);
    let is_open = at.is_some_and(|at| {
        board.rows()[at].status == Status::InProgress || (board.is_startable(at) && seen.has_work())
    });
    let wanted = run
        .ledger()
        .first_task
        .as_ref()
        .is_none_or(|first| board.find(first) == at)
        && !settings.is_free();
    if is_open && wanted && !settings.uses_desks() {
        home.store
            .mark(|board| board.set_status(&id, &Status::InProgress))?;
        run.ledger().first_task = None;
        return Ok(Some(holding));
    }
    let is_blocked = board.status_of(&id) == Some(&Status::Blocked);
    if seen.paths.is_empty() && !is_open {
        return run.hold(home.slot, None).map(|()| None);
    }
    if seen.paths.is_empty()
        || (is_open && settings.uses_desks())
        || (is_blocked && settings.config.keep_going)
    {
        holding.resume(home, home.snapshot()?, board.get(&id).ok().as_ref());
        let reason = board
            .get(&id)?
            .list("blocked_by")
            .into_iter()
            .next()
            .filter(|_| is_blocked);
        return park::park(run, home, holding, reason.as_deref()).map(|()| None);
    }
    let (task, status) = (
        text::quoted(&id),
        board
            .status_of(&id)
            .map_or("gone from the board".to_owned(), Status::to_string),
    );
    let go_on = if is_open {
        "`ralphloop start-task`".to_owned()
    } else {
        format!("`workboard edit unblock {task}`, then run the loop")
    };
    Err(Error::needs_person(format!(
        "{id} is {status}, and its changes are still in the tree: {}",
        text::join_limited(&seen.paths, 8)
    ))
    .hint(format!("to go on with it: {go_on}"))
    .hint(format!("to check and commit it as it is: `ralphloop accept {task}`"))
    .hint(format!("to set it aside on a branch: `ralphloop skip {task}`; or commit or remove the changes yourself")))
}

/// `--task`, else a task of ours to resume, else the best ready one that no other job is in the way of.
fn choose(
    run: &Run,
    board: &Board,
    running: &BTreeMap<String, Vec<String>>,
) -> Result<Option<Task>> {
    let first = run.ledger().first_task.clone();
    if let Some(id) = first {
        let at = board.require(&id)?;
        if board.rows()[at].status != Status::InProgress {
            board.clone().claim(Some(&id))?;
        }
        return board.task(at).map(Some);
    }
    let shelved: Vec<String> = run.history(|history| history.shelved.keys().cloned().collect());
    let in_progress =
        (0..board.rows().len()).filter(|at| board.rows()[*at].status == Status::InProgress);
    let (mut ready, mut theirs): (Vec<usize>, Vec<usize>) =
        in_progress.partition(|at| shelved.contains(&board.rows()[*at].id) && run.remote.is_none());
    theirs.retain(|at| !running.contains_key(&board.rows()[*at].id));
    for id in theirs
        .iter()
        .take(10)
        .map(|at| text::line(&board.rows()[*at].id))
    {
        console::say_once(&format!(
            "{id} is in progress elsewhere, so it is passed by; `--task {}` adopts it",
            text::quoted(&id)
        ));
    }
    let mut fresh = board.ready();
    if run.settings.uses_desks() {
        // Hosts that all reach for the same task lose to each other, so they break ties at random.
        if run
            .remote
            .as_ref()
            .is_some_and(|remote| !remote.others().is_empty())
        {
            fastrand::shuffle(&mut fresh);
        }
        let chains = board.chains();
        fresh.sort_by_key(|at| (board.rows()[*at].rank, std::cmp::Reverse(chains[*at])));
    }
    ready.extend(fresh);
    let claims = run.remote.iter().flat_map(|remote| remote.others());
    let mut busy: Vec<(String, Vec<String>)> = claims
        .filter_map(|claim| {
            Some((
                claim.task.clone(),
                board.get(&claim.task).ok()?.list("files"),
            ))
        })
        .collect();
    busy.extend(running.clone());
    for at in ready
        .into_iter()
        .filter(|at| !run.ledger().passed_by.contains_key(&board.rows()[*at].id))
    {
        let task = board.get(&board.rows()[at].id)?;
        if !busy
            .iter()
            .any(|(id, files)| *id == task.id() || overlap(&task.list("files"), files).is_some())
        {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

fn nothing(run: &Run, board: &Board) -> Pick {
    let is_unfinished = |id: &String| board.find(id).is_some_and(|at| !board.is_done(at));
    let claims: Vec<String> = run
        .remote
        .iter()
        .flat_map(|remote| remote.others())
        .map(|claim| claim.task)
        .filter(is_unfinished)
        .collect();
    let passed_by = run.ledger().passed_by.values().next().cloned();
    match passed_by {
        _ if !claims.is_empty() => Pick::Later(Some(
            "other hosts hold every task that could start".to_owned(),
        )),
        _ if run.settings.watch => {
            run.ledger().passed_by.clear();
            Pick::Later(Some(
                "nothing is startable; watching the board for new tasks".to_owned(),
            ))
        }
        Some(stop) => Pick::Nothing(stop),
        None if board.unfinished().next().is_none() => Pick::Nothing(all_done(board)),
        None => Pick::Nothing(query::why_none(board, None).into()),
    }
}

pub fn all_done(board: &Board) -> Stop {
    let reason = if board.rows().is_empty() {
        "the board has no tasks"
    } else {
        "every task is done"
    };
    Stop::new(exit::OK, reason)
        .then("`ralphloop report` shows what landed; `ralphloop plan \"an idea\"` adds work")
}

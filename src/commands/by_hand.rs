//! What a person does with unfinished work, without a worker: `ralphloop accept` and `ralphloop
//! skip`.

use crate::board::{Status, Task};
use crate::cycle;
use crate::model::HOME;
use crate::model::judgement::Judgement;
use crate::model::record::Verdict;
use crate::model::stop::Stop;
use crate::model::task_work::TaskWork;
use crate::run::context::Context;
use crate::run::{self, Job, park};
use crate::util::error::{Error, Result, exit};
use crate::util::text;
use crate::workspace::{changes, parked, snapshot};

/// Gates and commits the work that is in the tree.
pub fn accept(cx: &Context, id: &str) -> Result<Stop> {
    let home = &cx.home;
    let task = cx.store().load()?.get(id)?;
    let id = task.id();
    let mut work = work_of(cx, &task)?;
    if task.status() == Status::Done && work.paths().is_empty() {
        let reopen = format!(
            "`workboard edit set {} status todo` opens it again",
            text::quoted(&id)
        );
        return Err(Error::new(format!("{id} is done already")).hint(reopen));
    }

    if cx.settings.branch.is_some() {
        return Ok(stop_after(&Job::new(cx, 1).accept(&task)?, &id));
    }

    cx.target().check_ready()?;
    parked::restore(home, &mut work)?;
    run::vouch_for(home, &mut work, Some(&task))?;
    let mut paths = text::join_limited(work.paths(), 20);
    if paths.is_empty() {
        paths = "no changed file".to_owned();
    }
    cx.recorder
        .say(&format!("accepting for {}: {paths}", text::line(&id)));

    cx.recorder.hold(HOME, Some(&work))?;
    home.store.mark(|board| board.reopen(&id))?;
    let judgement = cycle::run(home, cx.target(), work, cx.next_cycle_number(), None)?.judgement;

    Ok(stop_after(&judgement, &id))
}

fn stop_after(judgement: &Judgement, id: &str) -> Stop {
    match judgement.verdict {
        Verdict::Accepted => Stop::new(exit::OK, format!("{id} is accepted")),
        Verdict::Interrupted => Stop::interrupted(),
        _ => judgement
            .halt
            .clone()
            .unwrap_or_else(|| judgement.stop_for(id)),
    }
}

/// Parks the work that is in the tree, and blocks its task.
pub fn skip(cx: &Context, id: &str) -> Result<Stop> {
    let home = &cx.home;
    let task = cx.store().load()?.get(id)?;
    let id = task.id();
    if task.status() == Status::Done {
        return Err(
            Error::new(format!("{id} is done, so there is nothing to skip"))
                .hint("`ralphloop status` shows what is unfinished"),
        );
    }

    let reason = "a person skipped it";
    if cx.settings.branch.is_some() {
        // Its work left its worktree for a branch when the run ended.
        cx.store().mark(|board| board.block(&id, reason))?;
    } else {
        let mut work = work_of(cx, &task)?;
        changes::resume(home, &mut work, Some(&task), snapshot::take(home)?)?;
        park::park(cx, home, work, Some(reason))?;
    }

    let unblock = format!("workboard edit unblock {}", text::quoted(&id));
    Ok(Stop::new(exit::OK, format!("{id} is parked"))
        .then(format!("`{unblock}` lets it start again from its work")))
}

/// The task's work in the person's tree. Another task's changes there are refused.
fn work_of(cx: &Context, task: &Task) -> Result<TaskWork> {
    let home = &cx.home;
    let id = task.id();
    let none = TaskWork::of(&id, cx.recorder.lineage_of(task)?);
    let Some(held) = cx.recorder.work_in(HOME)? else {
        return Ok(none);
    };

    if held.id() == id {
        let was_of_another = park::park_if_of_an_earlier_task(cx, &held, Some(task))?;
        return Ok(if was_of_another { none } else { held });
    }

    let board = home.store.load()?;
    let now = snapshot::take(home)?;
    let status = board.status_of(held.id());
    if status.is_some() && held.paths().iter().any(|path| now.has(path)) {
        let other = text::quoted(held.id());
        let cause = format!("the changes in the tree are those of {other}, not of {id}");
        return Err(Error::needs_person(cause).hint(format!(
            "`ralphloop accept {other}` commits them, and `ralphloop skip {other}` sets them aside"
        )));
    }

    // A task that holds only its claim stays ours to resume.
    if status == Some(&Status::InProgress) {
        park::park(cx, home, held, None)?;
    }
    Ok(none)
}

//! What a person does with unfinished work, without a worker: `ralphloop accept` and `ralphloop skip`.

use super::event::{Stop, Verdict};
use super::holding::Holding;
use super::run::Run;
use super::verdict::stop_for;
use super::workspace::Workspace;
use super::{cycle, park, sync};
use crate::agent::summary::{self, Summary};
use crate::board::Status;
use crate::ui::console;
use crate::util::error::{Error, Result, exit};
use crate::util::text;

/// Makes a holding stand for the work now in the tree, on the person's word: all that it held, and all that has
/// changed since. The gate still decides.
pub fn vouch(space: &Workspace, mut holding: Holding) -> Result<Holding> {
    let now = space.snapshot()?;
    holding
        .paths
        .extend(space.changes(&holding.tree.take().unwrap_or_default(), &now));
    holding.settle(space, now);
    (holding.mixed, holding.protected, holding.waiting) = Default::default();
    holding.summary.get_or_insert(Summary {
        status: summary::Status::Success,
        ..Summary::default()
    });
    Ok(holding)
}

/// The task's holding in the person's tree. Another task's changes there are refused.
fn holding_of(run: &Run, id: &str) -> Result<Option<Holding>> {
    let Some(holding) = run.history(|history| history.holdings.get(&0).cloned()) else {
        return Ok(None);
    };
    let tree = run.home.snapshot()?;
    match &holding.task {
        Some(own) if own == id => Ok(Some(holding)),
        Some(other)
            if holding.paths.iter().any(|path| tree.has(path))
                && run.home.store.load()?.find(other).is_some() =>
        {
            let other = text::quoted(other);
            Err(Error::needs_person(format!("the changes in the tree are those of {other}, not of {id}"))
                .hint(format!("`ralphloop accept {other}` commits them, and `ralphloop skip {other}` sets them aside")))
        }
        Some(_) if run.home.store.load()?.status_of(holding.id()) == Some(&Status::InProgress) => {
            park::park(run, &run.home, holding, None).map(|()| None)
        }
        _ => Ok(None),
    }
}

pub fn accept(run: &Run, id: &str) -> Result<Stop> {
    let home = &run.home;
    let (task, id) = home
        .store
        .load()?
        .get(id)
        .map(|task| (task.clone(), task.id()))?;
    let mut holding = holding_of(run, &id)?.unwrap_or(Holding::of(Some(id.clone())));
    if task.status() == Status::Done && holding.paths.is_empty() {
        return Err(Error::new(format!("{id} is done already")).hint(format!(
            "`workboard edit set {} status todo` opens it again",
            text::quoted(&id)
        )));
    }
    park::restore(run, home, &mut holding)?;
    let holding = vouch(home, holding)?;
    console::say(&format!(
        "accepting for {}: {}",
        text::line(&id),
        if holding.paths.is_empty() {
            "no changed file".to_owned()
        } else {
            text::join_limited(&holding.paths, 20)
        }
    ));
    run.hold(home.slot, Some(&holding))?;
    home.store.mark(|board| board.reopen(&id))?;
    let judgement = cycle::run(run, home, holding, None)?.judgement;
    if judgement.verdict == Verdict::Accepted {
        return sync::push(run, &task.list("commands"))
            .map(|()| Stop::new(exit::OK, format!("{id} is accepted")));
    }
    Ok(if judgement.verdict == Verdict::Interrupted {
        Stop::interrupted()
    } else {
        judgement
            .halt
            .clone()
            .unwrap_or_else(|| stop_for(&judgement, &id))
    })
}

pub fn skip(run: &Run, id: &str) -> Result<Stop> {
    let home = &run.home;
    let (task, id) = home
        .store
        .load()?
        .get(id)
        .map(|task| (task.clone(), task.id()))?;
    if task.status() == Status::Done {
        return Err(
            Error::new(format!("{id} is done, so there is nothing to skip"))
                .hint("`ralphloop status` shows what is unfinished"),
        );
    }
    let mut holding = holding_of(run, &id)?.unwrap_or(Holding::of(Some(id.clone())));
    holding.resume(home, home.snapshot()?, Some(&task));
    park::park(run, home, holding, Some("a person skipped it"))?;
    run.ledger().parked.clear();
    Ok(Stop::new(exit::OK, format!("{id} is parked")).then(format!(
        "`workboard edit unblock {}` lets it start again from its work",
        text::quoted(&id)
    )))
}

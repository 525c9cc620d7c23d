//! A run: it takes the checkout's lock, recovers what an earlier one left, does its work, and says
//! why it stopped. A loop's work is done by jobs ([`job`]), as the [`scheduler`] tells them.

pub mod accept;
mod background;
mod budget;
pub mod context;
mod decide;
pub mod drive;
mod first_tests;
mod job;
mod last_words;
mod migration;
pub mod park;
pub mod pick;
pub mod preflight;
mod recover;
mod roster;
mod scheduler;
pub mod select;
mod survivors;
pub mod take_up;

use std::sync::Arc;

use context::Context;

use crate::board::store::Store;
use crate::cycle::earlier_checks;
use crate::git::Git;
use crate::journal::branch_board::BranchBoard;
use crate::journal::event::{Event, Start};
use crate::journal::reporter::{Reporter, UiEvent};
use crate::journal::state::StateFolder;
use crate::model::record::Verdict;
use crate::model::settings::{Delivery, Settings};
use crate::model::stop::Stop;
use crate::model::{CHECKOUT, LOOKING};
use crate::process::{awake, signals};
use crate::util::error::{Result, exit};
use crate::workspace::scratch::Scratch;
use crate::workspace::{Worktree, guard, location, prepare, secrets};

const IN_PLACE: &str =
    "working in place: whatever changes in your checkout during a task is that task's";

/// Does `work` as a run, and returns the exit code.
pub fn run(
    store: Store,
    settings: Settings,
    reporter: Arc<dyn Reporter>,
    work: impl FnOnce(&Context) -> Stop,
) -> Result<u8> {
    if !settings.crew.agents.is_empty() {
        preflight::require_network()?;
    }
    let git = Git::find(store.root())?;
    git.require_version()?;
    let _only_loop = StateFolder::of(&git, &store.path).lock()?;
    signals::listen();

    let checkout = Worktree::checkout(store.clone(), settings, reporter.clone())?;
    if checkout.settings.in_place && checkout.settings.has_tasks() {
        checkout.recorder.say(IN_PLACE);
    }
    let status = checkout.git.status()?;
    secrets::learn(&checkout, &status)?;
    recover_for_other_destination(&checkout, store, reporter)?;
    let cx = &Context::new(checkout)?;
    recover::after_earlier_run(cx)?;
    preflight::run(cx)?;

    BranchBoard::set_current(&cx.checkout.state, cx.settings.branch.as_deref())?;
    let awake = (!cx.settings.crew.agents.is_empty())
        .then(awake::hold)
        .flatten();
    let start = Start {
        is_kept_awake: awake.is_some(),
        ..start_event(cx)
    };
    cx.recorder.record(Event::Run(start.clone()))?;
    cx.recorder.reporter.report(UiEvent::Begun(&cx.settings));

    preflight::warn_of_unkept_quota(cx);
    preflight::warn_of_idle_routes(cx);
    let stop = match preflight::tell_of_unseen_changes(cx)
        .and_then(|()| preflight::tell_of_running_servers(cx))
    {
        Ok(()) => background::beside(cx, || work(cx)),
        Err(error) => error.into(),
    };
    if let Err(error) = tidy_up(cx) {
        let warning = "warning: the next run will settle what this one left open";
        cx.recorder.say(&format!("{warning}: {}", error.cause));
    }
    let stop = last_words::of(cx, stop, &start);

    cx.recorder
        .reporter
        .report(UiEvent::Ending(&cx.recorder.journal()));
    // A disk that is full has been reported already, as the reason to stop.
    let _ = cx.recorder.record(Event::Stop(stop.clone()));
    let task = cx.recorder.history(|history| history.current_task());
    cx.notify("stopped", task.as_deref(), &stop.reason, Some(&stop));
    Ok(stop.exit)
}

/// What a killed run left open is recovered on the branch that it was for.
fn recover_for_other_destination(
    checkout: &Worktree,
    store: Store,
    reporter: Arc<dyn Reporter>,
) -> Result<()> {
    let earlier = checkout.recorder.history(|history| {
        history
            .run
            .start
            .clone()
            .filter(|_| !history.held.is_empty())
    });
    let Some(Start { branch, shared, .. }) = earlier else {
        return Ok(());
    };
    if branch == checkout.settings.branch && (shared || !checkout.settings.shared) {
        return Ok(());
    }

    let settings = Settings {
        branch,
        shared: false,
        push: false,
        delivery: Delivery::None,
        ..(*checkout.settings).clone()
    };
    recover::after_earlier_run(&Context::new(Worktree::checkout(
        store, settings, reporter,
    )?)?)
}

fn start_event(cx: &Context) -> Start {
    let settings = &cx.settings;
    let folder = std::env::current_dir().unwrap_or_default();
    let own = Start {
        pid: std::process::id(),
        folder: folder.to_string_lossy().into_owned(),
        args: settings.args.clone(),
        agent: settings
            .crew
            .agents
            .first()
            .map_or("none", |agent| &agent.name)
            .to_owned(),
        agent_args: settings.agent_args.clone(),
        shared: settings.shared,
        in_place: settings.in_place,
        progress: settings.progress.clone(),
        branch: settings.branch.clone(),
        is_kept_awake: false,
    };
    if !settings.crew.agents.is_empty() {
        return own;
    }

    // `accept` and `skip` are part of the run that they follow up, so going on means going on with
    // it.
    match cx.recorder.history(|history| history.run.start.clone()) {
        Some(earlier) => Start {
            pid: own.pid,
            branch: own.branch,
            ..earlier
        },
        None => Start {
            args: vec!["start-task".to_owned()],
            ..own
        },
    }
}

fn tidy_up(cx: &Context) -> Result<()> {
    recover::all_slots(cx)?;
    check_finished_tasks(cx)?;
    guard::end(&cx.checkout)?;
    cx.target.destination.finish();
    if all_done(cx).is_none() {
        return Ok(());
    }

    for slot in location::slots(&cx.checkout) {
        let halted = cx
            .recorder
            .history(|history| history.halted.get(&slot).cloned());
        if halted.is_some() && cx.settings.group.is_some() {
            continue;
        }
        park::vacate(cx, slot, None)?;
        let worktree = cx.worktree(slot)?;
        prepare::empty(&worktree)?;
        location::remove(&worktree)?;
    }
    if location::top(&cx.checkout, LOOKING).is_dir() {
        location::remove(&Scratch::open(&cx.checkout, LOOKING)?.worktree)?;
    }
    Ok(())
}

/// A gate runs only the latest checks of earlier tasks, so the end of a run runs them all.
fn check_finished_tasks(cx: &Context) -> Result<()> {
    let in_checkout = cx.settings.works_in_checkout();
    let (has_landed, is_checkout_busy, last) = cx.recorder.history(|history| {
        let is_busy =
            history.held.contains_key(&CHECKOUT) || history.halted.contains_key(&CHECKOUT);
        (history.run.accepted > 0, is_busy, history.run.last.clone())
    });
    if !has_landed
        || (in_checkout && is_checkout_busy)
        || signals::interrupted()
        || cx.settings.shared
    {
        return Ok(());
    }

    let last = last.filter(|record| record.verdict == Verdict::Accepted);
    let just_run: Vec<String> = last
        .iter()
        .flat_map(|record| &record.checks)
        .map(|check| check.command.clone())
        .collect();
    let chosen = earlier_checks::all(&cx.checkout, cx.store(), &just_run)?;
    if chosen.is_empty() {
        return Ok(());
    }

    let worktree = cx.worktree(location::slot_for_checks(&cx.checkout))?;
    let commit = cx.checkout.git.resolve(cx.target.destination.tip_name())?;
    let work =
        prepare::start_for_checks(&worktree, commit.as_ref(), cx.target.destination.branch())?;
    match earlier_checks::run_again(&worktree, &work, &chosen) {
        Err(error) if error.exit == exit::INTERRUPTED => Ok(()),
        ended => ended,
    }
}

fn all_done(cx: &Context) -> Option<Stop> {
    if !cx.settings.has_tasks() {
        return None;
    }
    select::all_done(&cx.store().load().ok()?, cx.settings.group.as_deref())
}

//! The monitor. A run is one or more jobs ([`job`]), each taking tasks ([`pick`]) through cycles ([`cycle`]).

mod accept;
mod attempt;
mod audit;
mod commit;
mod confine;
pub mod control;
mod cycle;
mod decide;
pub mod desk;
pub mod event;
pub mod gate;
pub mod history;
pub mod holding;
mod job;
pub mod journal;
mod park;
mod pick;
mod progress;
mod queue;
mod recover;
mod review;
mod run;
pub mod settings;
mod shared;
mod sync;
mod verdict;
mod vet;
pub mod workspace;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use event::{Event, Start, Stop};
use run::Run;
use settings::{Settings, Work, command_line};
use workspace::Workspace;

use crate::board::store::Store;
use crate::git::Git;
use crate::process::{TICK, signals};
use crate::state::{OUTSIDE, StateFolder};
use crate::ui::{console, narrate};
use crate::util::error::{Error, Result, exit};
use crate::util::text;

/// A panic in another job is reported where that job is joined. What it guarded is still the best that we have.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Refuses to start where workers could not reach their model.
pub fn require_network() -> Result<()> {
    match std::env::var("CODEX_SANDBOX_NETWORK_DISABLED").as_deref() {
        Ok("1") => {
            Err(Error::new("this is inside an agent's sandbox with no network, where workers cannot reach their model")
                .hint(OUTSIDE))
        }
        _ => Ok(()),
    }
}

/// Runs the loop to its end, and returns the exit code. `begun` is called once the run is in the journal.
pub fn start(store: Store, settings: Settings, begun: impl FnOnce()) -> Result<u8> {
    if !settings.agents.is_empty() {
        require_network()?;
    }
    let git = Git::find(store.root())?;
    let _only_loop = StateFolder::of(&git, &store.path).lock()?;
    signals::listen();
    let home = Workspace::open(0, store, &settings)?;
    let lease = settings
        .config
        .lease
        .map_or(Duration::from_mins(2), |length| length.0);
    let remote = settings
        .shared
        .then(|| shared::Remote::connect(&home, lease))
        .transpose()?;
    let run = &Run::new(settings, home, remote)?;
    recover::settle(
        run,
        run.history(|history| history.run.start.is_some() && history.run.stop.is_none()),
    )?;
    vet::run(run)?;
    let settings = &run.settings;
    // `accept` and `skip` are part of the run that they follow up, so going on means going on with that.
    let earlier = run
        .history(|history| history.run.start.clone())
        .filter(|_| settings.agents.is_empty());
    let own = || Start {
        pid: 0,
        folder: std::env::current_dir()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        args: if settings.agents.is_empty() {
            vec!["start-task".to_owned()]
        } else {
            settings.args.clone()
        },
        agent: settings
            .agents
            .first()
            .map_or("none", |agent| &agent.name)
            .to_owned(),
        agent_args: settings.agent_args.clone(),
        shared: settings.shared,
    };
    let start = Start {
        pid: std::process::id(),
        ..earlier.unwrap_or_else(own)
    };
    let again = command_line(&start.args);
    run.record(Event::Run(start))?;
    narrate::settings(settings)
        .iter()
        .for_each(|line| console::say(line));
    begun();
    std::thread::scope(|scope| {
        scope.spawn(|| attend(run));
        if let Some(remote) = &run.remote {
            scope.spawn(|| {
                while_running(run, (lease / 6).min(Duration::from_secs(2)), || {
                    remote.renew(run)
                })
            });
        }
        work(run);
        run.ledger().is_over = true;
        run.announce();
    });
    let stop = conclude(run, &again);
    console::end_live();
    narrate::table(&run.journal())
        .iter()
        .for_each(|table| console::say(table));
    let _ = run.record(Event::Stop(stop.clone()));
    run.notify(
        "stopped",
        run.history(|history| history.current_task()).as_deref(),
        &stop.reason,
        Some(&stop),
    );
    Ok(stop.exit)
}

fn work(run: &Run) {
    let by_hand = match &run.settings.work {
        Work::Accept(id) => accept::accept(run, id),
        Work::Park(id) => accept::skip(run, id),
        _ => {
            let slots = if run.settings.uses_desks() {
                1..=run.settings.jobs()
            } else {
                0..=0
            };
            return std::thread::scope(|scope| {
                let jobs: Vec<_> = slots
                    .map(|slot| scope.spawn(move || job::work(run, slot)))
                    .collect();
                for _ in jobs.into_iter().filter_map(|job| job.join().err()) {
                    run.halt(
                        Stop::new(exit::FAILED, "the monitor met a bug of its own")
                            .then("please report the lines above"),
                    );
                }
            });
        }
    };
    run.halt(by_hand.unwrap_or_else(Stop::from));
}

fn while_running(run: &Run, interval: Duration, mut each: impl FnMut()) {
    while !run.ledger().is_over {
        each();
        run.nap(interval);
    }
}

/// Hears `stop --now`, and keeps the live line and `ralphloop status` fresh.
fn attend(run: &Run) {
    let (mut shown, mut at) = (Vec::new(), Instant::now());
    while_running(run, 2 * TICK, || {
        run.must_stop();
        let activities: Vec<_> = run.ledger().activities.clone().into_iter().collect();
        let line = |(_, activity): &(u32, run::Activity)| {
            format!(
                "{} {} {}",
                activity.task,
                text::duration(activity.since.elapsed().as_secs_f64()),
                activity.action
            )
        };
        console::live(&activities.iter().map(line).collect::<Vec<String>>());
        if activities != shown && at.elapsed() > Duration::from_secs(1) {
            let actions: std::collections::BTreeMap<u32, &str> = activities
                .iter()
                .map(|(slot, activity)| (*slot, activity.action.as_str()))
                .collect();
            let _ = std::fs::write(
                run.home.state.file("actions.json"),
                serde_json::json!(actions).to_string(),
            );
            (shown, at) = (activities, Instant::now());
        }
    });
}

/// Tidies up, and chooses the one reason to give for stopping.
fn conclude(run: &Run, again: &str) -> Stop {
    let (halt, finish, parked) = {
        let ledger = run.ledger();
        (
            ledger.halt.clone(),
            ledger.finish.clone(),
            ledger.parked.clone(),
        )
    };
    if let Err(error) = recover::settle(run, false) {
        console::say(&format!(
            "warning: the next run will settle what this one left open: {}",
            error.cause
        ));
    }
    run.home.drop_insurance();
    run.remote
        .iter()
        .filter(|_| !signals::interrupted())
        .for_each(|remote| remote.catch_up(run));
    let board = run
        .home
        .store
        .load()
        .ok()
        .filter(|_| matches!(run.settings.work, Work::Tasks(_)));
    let done = board
        .filter(|board| board.unfinished().next().is_none())
        .map(|board| pick::all_done(&board));
    if done.is_some() && run.settings.uses_desks() {
        desk::clear_away(run, "HEAD");
    }
    let stop = signals::interrupted()
        .then(Stop::interrupted)
        .or(halt)
        .or(finish)
        .unwrap_or_else(Stop::interrupted);
    let go_on = format!("to go on, run {again}");
    match (stop.exit, done) {
        (exit::OK, Some(done)) => done,
        (exit::OK | exit::NEEDS_PERSON, None) if !parked.is_empty() && run.limits.keep_going => {
            Stop::new(exit::NEEDS_PERSON, format!("{}; parked: {}", stop.reason, text::join_limited(&parked, 8)))
                .then("`ralphloop report` says what each needs, and `workboard edit unblock ID` frees one")
                .then(go_on)
        }
        _ if stop == decide::complete() => stop,
        _ => stop.then(go_on),
    }
}

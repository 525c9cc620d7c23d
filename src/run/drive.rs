//! Runs a loop: a thread for each job, and this one to pass messages between them and the
//! scheduler.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};

use super::context::Context;
use super::job::Job;
use super::roster::Roster;
use super::scheduler::messages::{Command, Input, JobEvent, JobOrder, Requests};
use super::scheduler::{Plan, Scheduler};
use super::select::Wanted;
use crate::journal::past::Past;
use crate::model::Slot;
use crate::model::stop::Stop;
use crate::process::{TICK, signals};
use crate::util::clock;
use crate::util::error::exit;
use crate::workspace::location;

pub fn drive(cx: &Context) -> Stop {
    std::thread::scope(|scope| {
        let (events, inputs) = mpsc::channel();
        let mut jobs = BTreeMap::new();
        for slot in cx.slots() {
            let (sender, orders) = mpsc::channel();
            let events = events.clone();
            scope.spawn(move || serve(cx, slot, &orders, &events));
            jobs.insert(slot, sender);
        }
        schedule(cx, &jobs, &inputs)
    })
}

fn schedule(
    cx: &Context,
    jobs: &BTreeMap<Slot, Sender<JobOrder>>,
    inputs: &Receiver<Input>,
) -> Stop {
    let settings = &cx.settings;
    let names = settings.crew.agents.iter().map(|agent| agent.name.clone());
    let plan = Plan {
        limits: settings.limits.clone(),
        roster: Roster::new(names.collect(), settings.crew.fallbacks()),
        is_shared: settings.shared,
    };
    let wanted = Wanted {
        first: settings.first_task.clone(),
        group: settings.group.clone(),
        ..Wanted::default()
    };
    let mut scheduler = Scheduler::new(plan, cx.slots(), wanted, clock::now());

    let mut input = Input::Tick;
    loop {
        for command in scheduler.handle(input, &requests(cx), clock::now()) {
            match command {
                Command::Job(slot, order) => _ = jobs[&slot].send(order),
                // A journal that takes no more fails a job's next step, with its reason.
                Command::Enter(phase) => _ = cx.recorder.enter(phase),
                Command::BeginHalting => cx.begin_halting(),
                Command::Finish(stop) => return stop,
            }
        }
        input = inputs.recv_timeout(TICK).unwrap_or(Input::Tick);
    }
}

fn requests(cx: &Context) -> Requests {
    cx.recorder.history(|history| Requests {
        is_paused: history.run.paused,
        should_stop: history.run.stopping.is_some(),
        is_interrupted: signals::interrupted()
            || history.run.stopping == Some(crate::journal::event::Order::StopNow),
        skip: history.run.skip.clone(),
        quota: history.quota.clone(),
        warm: warm_sessions(cx, &history.past),
    })
}

fn warm_sessions(cx: &Context, past: &Past) -> BTreeMap<Slot, String> {
    let now = clock::now();
    let mut warm = BTreeMap::new();

    for (task, session) in past.sessions().filter(|(_, session)| session.is_warm(now)) {
        let holds_it = |slot: &Slot| {
            Path::new(&session.folder).starts_with(location::slot_folder(&cx.checkout, *slot))
        };
        warm.extend(cx.slots().find(holds_it).map(|slot| (slot, task.clone())));
    }
    warm
}

/// Carries out a job's orders. Whatever goes wrong, the scheduler gets its answer.
fn serve(cx: &Context, slot: Slot, orders: &Receiver<JobOrder>, events: &Sender<Input>) {
    let mut job = Job::new(cx, slot);
    for order in orders {
        let event = match catch_unwind(AssertUnwindSafe(|| job.carry_out(order))) {
            Ok(Ok(event)) => event,
            Ok(Err(error)) => JobEvent::Failed(error.into()),
            Err(_) => {
                let bug = Stop::new(exit::FAILED, "the monitor met a bug of its own");
                JobEvent::Failed(bug.then("please report the lines above"))
            }
        };

        cx.recorder.end_activity(slot);
        let _ = events.send(Input::Job(slot, event));
    }
}

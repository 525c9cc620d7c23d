//! What the jobs of one run share: the settings, the journal, the tally, and whose turn it is.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::decide::{Limits, Tally};
use super::event::{Event, Order, Phase, Stop};
use super::history::{Answer, History};
use super::holding::Holding;
use super::journal::Journal;
use super::lock;
use super::settings::Settings;
use super::shared::Remote;
use super::workspace::Workspace;
use crate::process::{self, TICK, signals};
use crate::ui::{console, narrate};
use crate::util::error::{Result, exit};
use crate::util::{clock, text};

#[derive(Debug)]
pub struct Run {
    pub settings: Settings,
    pub limits: Limits,
    /// The person's own work tree.
    pub home: Workspace,
    /// The branch that it was on when the run began.
    pub branch: Option<String>,
    pub remote: Option<Remote>,
    journal: Mutex<Journal>,
    ledger: Mutex<Ledger>,
    changed: Condvar,
    /// Held while choosing a task and counting its launch, and while landing one.
    pub picking: Mutex<()>,
    pub landing: Mutex<()>,
    /// Whether `checks.always` passed before any work, once that is known.
    pub baseline: Mutex<Option<Result<()>>>,
    asking: Mutex<()>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub tally: Tally,
    pub cycles: u32,
    /// The tasks that jobs hold, each with its `files`.
    pub running: BTreeMap<String, Vec<String>>,
    /// What each slot is doing.
    pub activities: BTreeMap<u32, Activity>,
    /// When each limited agent is back.
    pub limited: BTreeMap<String, Timestamp>,
    /// Startable tasks that this run leaves alone, each with what a person must do about it.
    pub passed_by: BTreeMap<String, Stop>,
    pub parked: Vec<String>,
    /// Why every job must stop, and why the jobs that have stopped found nothing more to do.
    pub halt: Option<Stop>,
    pub finish: Option<Stop>,
    /// `--task`, until it is taken.
    pub first_task: Option<String>,
    pub pulled: Option<Instant>,
    pub is_over: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Activity {
    pub task: String,
    pub since: Instant,
    pub action: String,
}

impl Run {
    pub fn new(settings: Settings, home: Workspace, remote: Option<Remote>) -> Result<Self> {
        let tally = Tally {
            started: clock::now(),
            ..Tally::default()
        };
        Ok(Self {
            limits: settings.limits(),
            branch: home.git.branch(),
            journal: Mutex::new(Journal::open(&home.state)?),
            ledger: Mutex::new(Ledger {
                tally,
                first_task: settings.first_task.clone(),
                ..Ledger::default()
            }),
            settings,
            home,
            remote,
            changed: Condvar::new(),
            picking: Mutex::default(),
            landing: Mutex::default(),
            baseline: Mutex::default(),
            asking: Mutex::default(),
        })
    }

    /// Journals an event, and tells the person.
    pub fn record(&self, event: Event) -> Result<()> {
        let told = narrate::event(&event);
        let printed = if let Event::Cycle { record, .. } = &event {
            serde_json::to_string(record).ok()
        } else {
            None
        };
        let recorded = lock(&self.journal).append(event);
        told.iter().for_each(|told| console::say(told));
        printed.iter().for_each(|json| console::json(json));
        recorded
    }

    /// Journals what a slot holds from now on.
    pub fn hold(&self, slot: u32, holding: Option<&Holding>) -> Result<()> {
        self.record(Event::Hold {
            slot,
            holding: holding.cloned().map(Box::new),
        })
    }

    /// Looks at the history, with whatever a person has just written.
    pub fn history<T>(&self, look: impl FnOnce(&History) -> T) -> T {
        let mut journal = lock(&self.journal);
        // A journal that cannot be read will fail the next write, with its reason.
        let _ = journal.catch_up(|_| {});
        look(&journal.history)
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// Wakes the jobs that wait for a task to land.
    pub fn announce(&self) {
        self.changed.notify_all();
    }

    /// Waits for an announcement, or at most this long.
    pub fn nap(&self, most: Duration) {
        let ledger = self.ledger();
        if !ledger.is_over {
            drop(self.changed.wait_timeout(ledger, most));
        }
    }

    pub fn doing(&self, slot: u32, action: &str) {
        if let Some(activity) = self
            .ledger()
            .activities
            .get_mut(&slot)
            .filter(|_| !action.trim().is_empty())
        {
            activity.action = text::fit(action, 200);
        }
    }

    /// Stops every job after its cycle. The first reason is the one that is given.
    pub fn halt(&self, stop: Stop) {
        self.ledger().halt.get_or_insert(stop);
        self.announce();
    }

    pub fn must_stop(&self) -> Option<Stop> {
        let asked = self.history(|history| history.run.stopping);
        if asked == Some(Order::StopNow) {
            signals::set_interrupted(true);
        }
        let halted = || self.ledger().halt.clone();
        signals::interrupted()
            .then(Stop::interrupted)
            .or_else(halted)
            .or(asked.map(|_| Stop::new(exit::OK, "a person asked it to stop")))
    }

    pub fn enter(&self, phase: Phase) -> Result<()> {
        let is_asking = self.asking.try_lock().is_err();
        if is_asking || self.history(|history| history.run.phase == phase) {
            Ok(())
        } else {
            self.record(Event::Phase(phase))
        }
    }

    /// Puts a question to the person at the terminal, says `how` to answer, and waits. With `choices`, no other words
    /// are an answer. `None` means that nobody is there.
    pub fn ask(
        &self,
        task: Option<&str>,
        question: &str,
        choices: &[&str],
        how: &str,
    ) -> Result<Option<Answer>> {
        let _one_at_a_time = lock(&self.asking);
        if !console::is_attended() || self.must_stop().is_some() {
            return Ok(None);
        }
        let choices = choices.iter().copied().map(String::from).collect();
        self.record(Event::Ask {
            task: task.map(String::from),
            question: question.to_owned(),
            choices,
        })?;
        console::say(how);
        self.notify("question", task, question, None);
        let answer = loop {
            match self.history(|history| history.run.answer.clone()) {
                None if console::is_attended() && self.must_stop().is_none() => self.nap(TICK),
                answer => break answer,
            }
        };
        self.record(Event::Phase(Phase::running())).map(|()| answer)
    }

    /// Runs the person's `notify` command. Its failure is reported, and changes nothing.
    pub fn notify(&self, event: &str, task: Option<&str>, reason: &str, stop: Option<&Stop>) {
        let Some(command) = &self.settings.config.notify else {
            return;
        };
        let root = self.home.store.root();
        let event = serde_json::json!({
            "event": event, "state": stop.map_or_else(|| self.history(|history| history.run.phase.state), Stop::state),
            "reason": reason, "task": task, "exit": stop.map(|stop| stop.exit), "next": stop.map(|stop| &stop.next),
            "root": root.to_string_lossy(), "accepted": self.ledger().tally.accepted,
        });
        let input = format!("{event}\n");
        let process = process::Process::new(&process::shell(command), root);
        match (process::Process {
            input: input.as_bytes(),
            timeout: Some(Duration::from_secs(30)),
            interruptible: false,
            ..process
        })
        .output()
        {
            Ok(output) if output.ending.succeeded() => {}
            Ok(output) => console::say(&format!(
                "warning: the notify command {}: {}",
                output.ending,
                text::fit(&output.stderr.text(), 200)
            )),
            Err(error) => console::say(&format!(
                "warning: the notify command cannot start: {error}"
            )),
        }
    }
}

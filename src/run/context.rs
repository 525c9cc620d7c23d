//! What the jobs of one run share. All that they decide together is the scheduler's, not here.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::board::Board;
use crate::board::store::Store;
use crate::journal::event::Event;
use crate::journal::history::Answer;
use crate::journal::recorder::Recorder;
use crate::land::Target;
use crate::model::settings::Settings;
use crate::model::stop::{Phase, Stop};
use crate::model::work::TaskWork;
use crate::model::{CHECKOUT, Slot};
use crate::process::{self, Process, TICK, signals};
use crate::util::error::Result;
use crate::util::sync::lock;
use crate::util::text;
use crate::workspace::{Worktree, location};

const NOTIFY_PATIENCE: Duration = Duration::from_secs(30);

pub struct Context {
    pub checkout: Arc<Worktree>,
    pub settings: Arc<Settings>,
    pub recorder: Arc<Recorder>,
    pub target: Target,
    /// Whether `checks.always` passed before any work, once that is known.
    pub baseline: Mutex<Option<Result<()>>>,
    /// The project is known to have had a test command that no task brought.
    pub had_tests_before: AtomicBool,
    worktrees: Mutex<BTreeMap<Slot, Arc<Worktree>>>,
    cycles: AtomicU32,
    is_halting: AtomicBool,
    asking: Mutex<()>,
}

impl Context {
    pub fn new(checkout: Arc<Worktree>) -> Result<Self> {
        Ok(Self {
            settings: checkout.settings.clone(),
            recorder: checkout.recorder.clone(),
            target: Target::of(&checkout)?,
            checkout,
            baseline: Mutex::default(),
            had_tests_before: AtomicBool::default(),
            worktrees: Mutex::default(),
            cycles: AtomicU32::default(),
            is_halting: AtomicBool::default(),
            asking: Mutex::default(),
        })
    }

    /// The slots in which this run works.
    pub fn slots(&self) -> std::ops::RangeInclusive<Slot> {
        if self.settings.works_in_checkout() {
            CHECKOUT..=CHECKOUT
        } else {
            1..=self.settings.jobs
        }
    }

    /// A slot's worktree. It is made if it is not there.
    pub fn worktree(&self, slot: Slot) -> Result<Arc<Worktree>> {
        let mut worktrees = lock(&self.worktrees);
        if let Some(known) = worktrees.get(&slot).filter(|known| known.git.top.is_dir()) {
            return Ok(known.clone());
        }
        let worktree = Worktree::of_slot(&self.checkout, slot)?;
        worktrees.insert(slot, worktree.clone());
        Ok(worktree)
    }

    /// The worktree that holds some work, unless that is gone.
    pub fn worktree_holding(&self, slot: Slot, held: &TaskWork) -> Result<Option<Arc<Worktree>>> {
        match location::holding(&self.checkout.git, slot, held) {
            None => Ok(None),
            Some(top) if slot == CHECKOUT || top == location::top(&self.checkout, slot) => {
                self.worktree(slot).map(Some)
            }
            Some(top) => Worktree::at(&self.checkout, slot, &top).map(Some),
        }
    }

    /// The board that this run's marks are on. A shared run's is the person's, once it has ended.
    pub fn store(&self) -> &Store {
        self.target.claims.store().unwrap_or(&self.checkout.store)
    }

    /// The board that tasks are chosen from.
    pub fn board(&self) -> Result<Board> {
        self.target.destination.board(&self.checkout)
    }

    pub fn next_cycle_number(&self) -> u32 {
        self.cycles.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// From here on no question is waited for.
    pub fn begin_halting(&self) {
        self.is_halting.store(true, Ordering::Relaxed);
    }

    fn can_wait_for_answer(&self) -> bool {
        self.recorder.reporter.is_attended()
            && !self.is_halting.load(Ordering::Relaxed)
            && !signals::interrupted()
            && self
                .recorder
                .history(|history| history.run.stopping.is_none())
    }

    /// Puts a question to the person at the terminal, says `how` to answer, and waits. With
    /// `choices`, no other words are an answer. `None` means that nobody is there.
    pub fn ask(
        &self,
        task: Option<&str>,
        question: &str,
        choices: &[&str],
        how: &str,
    ) -> Result<Option<Answer>> {
        let _one_at_a_time = lock(&self.asking);
        if !self.can_wait_for_answer() {
            return Ok(None);
        }
        self.recorder.record(Event::Ask {
            task: task.map(String::from),
            question: question.to_owned(),
            choices: choices.iter().copied().map(String::from).collect(),
        })?;
        self.recorder.say(how);
        self.notify("question", task, question, None);

        let answer = || {
            self.recorder
                .history(|history| history.run.question.as_ref()?.answer.clone())
        };
        while answer().is_none() && self.can_wait_for_answer() {
            std::thread::sleep(TICK);
        }
        let answer = answer();
        self.recorder.record(Event::Phase(Phase::running()))?;
        Ok(answer)
    }

    /// Runs the person's `notify` command. Its failure is reported, and changes nothing.
    pub fn notify(&self, event: &str, task: Option<&str>, reason: &str, stop: Option<&Stop>) {
        let Some(command) = &self.settings.notify else {
            return;
        };
        let root = self.checkout.store.root();
        let event = self.recorder.history(|history| {
            json!({
                "event": event,
                "state": stop.map_or(history.run.phase.state, Stop::state),
                "reason": reason,
                "task": task,
                "exit": stop.map(|stop| stop.exit),
                "next": stop.map(|stop| &stop.next),
                "root": root.to_string_lossy(),
                "accepted": history.run.accepted,
            })
        });

        let input = format!("{event}\n");
        let mut process = Process::new(&process::shell(command), root);
        process.input = input.as_bytes();
        process.timeout = Some(NOTIFY_PATIENCE);
        process.interruptible = false;

        let failure = match process.output() {
            Ok(output) if output.ending.succeeded() => return,
            Ok(output) => format!(
                "{}: {}",
                output.ending,
                text::fit(&output.stderr.text(), 200)
            ),
            Err(error) => format!("cannot start: {error}"),
        };
        self.recorder
            .say(&format!("warning: the notify command {failure}"));
    }
}

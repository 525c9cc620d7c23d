//! Looking at a loop and steering it from any terminal. There is no socket: orders are lines in its journal.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::event::{Entry, Event, Order, Phase, Record, State};
use super::journal::Journal;
use crate::board::store::Store;
use crate::git::Git;
use crate::process::TICK;
use crate::state::StateFolder;
use crate::util::error::{Error, IoContext, Result};
use crate::util::text;

pub struct Control {
    pub store: Store,
    pub git: Git,
    pub state: StateFolder,
    pub journal: Journal,
}

impl Control {
    pub fn open(store: Store) -> Result<Self> {
        let git = Git::find(store.root())?;
        let state = StateFolder::of(&git, &store.path);
        Ok(Self {
            journal: Journal::open(&state)?,
            store,
            git,
            state,
        })
    }

    /// The loop's phase now. `each` is shown the entries that are new.
    pub fn follow(&mut self, mut each: impl FnMut(&Entry)) -> Result<Phase> {
        // A loop takes its lock before its first line and keeps it past its last, so look on both sides of reading.
        let was_alive = self.state.is_locked();
        self.journal.catch_up(&mut each)?;
        Ok(self
            .journal
            .history
            .phase(was_alive || self.state.is_locked()))
    }

    pub fn phase(&mut self) -> Result<Phase> {
        self.follow(|_| {})
    }

    pub fn is_running(&mut self) -> Result<bool> {
        Ok(is_live(&self.phase()?))
    }

    /// What each slot's worker did last.
    pub fn actions(&self) -> BTreeMap<u32, String> {
        std::fs::read(self.state.file("actions.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    /// The cycles of the latest run, or those of one task in any run.
    pub fn records(&self, task: Option<&str>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.journal.cycles(task.is_some(), |record| {
            if task.is_none_or(|id| {
                record
                    .task
                    .as_ref()
                    .is_some_and(|own| own.eq_ignore_ascii_case(id))
            }) {
                records.push(record);
            }
        })?;
        Ok(records)
    }

    pub fn order(&mut self, order: Order, task: Option<String>) -> Result<&'static str> {
        if !self.is_running()? {
            return Err(no_loop());
        }
        let was_paused = self.journal.history.run.paused;
        self.journal.append(Event::Control { order, task })?;
        Ok(match order {
            Order::Pause => "it pauses after this cycle; `ralphloop resume` goes on",
            Order::Resume if was_paused => "it resumes",
            Order::Resume => "it was not paused",
            Order::Stop => "it stops after this cycle; `ralphloop stop --now` does not wait",
            Order::StopNow => "it is stopping now; unfinished work is kept",
            Order::Retry => "it tries again",
            Order::Accept => "it checks the work in the tree",
            Order::Skip => "it parks the task",
        })
    }

    pub fn say(&mut self, words: &str, task: Option<&str>) -> Result<String> {
        if words.trim().is_empty() {
            return Err(Error::usage("the note is empty")
                .hint("ralphloop say \"use the helper in src/db.rs\""));
        }
        let task = task
            .map(|id| self.store.load()?.get(id).map(|task| task.id()))
            .transpose()?;
        let whom = task.as_ref().map_or("the next worker".to_owned(), |id| {
            format!("every worker on {}", text::line(id))
        });
        let chosen = self
            .journal
            .history
            .run
            .chosen(task.as_deref(), words)
            .cloned();
        self.journal.append(Event::Note {
            task,
            text: words.trim().to_owned(),
        })?;
        if let Some(choice) = chosen {
            return Ok(format!("answered: {choice}"));
        }
        let cut = if words.len() > 1000 {
            "; a prompt may have room for only its last 1,000 bytes, so put more in a doc"
        } else {
            ""
        };
        Ok(format!("noted for {whom}{cut}"))
    }

    /// Waits for a finished cycle or a stop that no earlier `wait` has reported. Returns the cycles and the phase.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<(Vec<Record>, Phase)> {
        let (cursor, began) = (self.state.file("wait.cursor"), Instant::now());
        let mut from: u64 = std::fs::read_to_string(&cursor)
            .ok()
            .and_then(|text| text.parse().ok())
            .unwrap_or(0);
        let (mut records, mut is_news, mut was_live) = (Vec::new(), false, false);
        loop {
            let phase = self.phase()?;
            self.journal.replay(
                if from > self.journal.read { 0 } else { from }.max(self.journal.run_start),
                |entry| match entry.event {
                    Event::Cycle { record, .. } => records.push(*record),
                    Event::Stop(_) | Event::Ask { .. } => is_news = true,
                    _ => {}
                },
            )?;
            from = self.journal.read;
            is_news |= was_live && !is_live(&phase);
            was_live = is_live(&phase);
            // A run that ends with this cycle says so within moments, and one reply is better than two.
            let is_between =
                was_live && self.journal.history.open.is_empty() && phase.state == State::Running;
            let is_settled = !is_between
                || crate::util::clock::seconds_between(
                    self.journal.history.run.updated_at,
                    crate::util::clock::now(),
                ) > 0.5;
            if is_news
                || !was_live
                || (!records.is_empty() && is_settled)
                || timeout.is_some_and(|timeout| began.elapsed() >= timeout)
            {
                if records.is_empty() && !is_news && !was_live {
                    return Err(phase.reason.map_or_else(no_loop, |reason| Error {
                        cause: format!(
                            "no loop is running; the last one stopped: {}",
                            text::fit(&reason, 200)
                        ),
                        ..no_loop()
                    }));
                }
                std::fs::write(&cursor, from.to_string()).to("write", &cursor)?;
                return Ok((records, phase));
            }
            std::thread::sleep(TICK);
        }
    }
}

pub fn is_live(phase: &Phase) -> bool {
    matches!(phase.state, State::Running | State::Paused | State::Waiting)
}

fn no_loop() -> Error {
    Error::new("no loop is running here").hint("`ralphloop start-task --detach` starts one")
}

//! The state of the loop: a pure fold over the journal, which stays small however long the journal grows.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;

use super::event::{
    Entry, Event, Order, Phase, Progress, Record, Start, State, Step, Stop, Verdict,
};
use super::holding::Holding;
use crate::skills::prompt::Handoff;
use crate::util::text;

#[derive(Debug, Default)]
pub struct History {
    pub runs: u32,
    pub run: Latest,
    /// The cycles that have begun and not ended, by slot.
    pub open: BTreeMap<u32, Progress>,
    pub holdings: BTreeMap<u32, Holding>,
    /// Unfinished tasks that are ours though no slot holds them, each with the branch that has its work.
    pub shelved: BTreeMap<String, Option<String>>,
    /// By task, with the empty id for a free prompt.
    attempts: BTreeMap<String, Attempts>,
    notes: Vec<Note>,
    recent: VecDeque<String>,
}

/// What belongs to the latest run alone.
#[derive(Debug, Default)]
pub struct Latest {
    pub start: Option<Start>,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    pub phase: Phase,
    pub stop: Option<Stop>,
    pub cycles: u32,
    pub accepted: u32,
    pub cost: Option<f64>,
    pub last: Option<Record>,
    pub paused: bool,
    /// `Stop` or `StopNow`.
    pub stopping: Option<Order>,
    /// The task that a person wants parked.
    pub skip: Option<String>,
    /// The task that the loop is asking about, and then the reply.
    pub asking: Option<Option<String>>,
    pub answer: Option<Answer>,
    /// The only answers that the question takes, if it is that kind.
    pub choices: Vec<String>,
}

impl Latest {
    /// Whether a note for `task`, or for any worker, replies to the open question.
    fn is_reply(&self, task: Option<&str>) -> bool {
        self.asking
            .as_ref()
            .is_some_and(|asked| task.is_none() || asked.as_deref() == task)
    }

    /// The choice that such a note makes, by being its start.
    pub fn chosen(&self, task: Option<&str>, words: &str) -> Option<&String> {
        self.choices
            .iter()
            .find(|choice| choice.starts_with(&words.trim().to_lowercase()))
            .filter(|_| self.is_reply(task))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Words(String),
    Order(Order),
}

#[derive(Debug, Default)]
struct Attempts {
    spent: u32,
    failure: Option<(String, String)>,
}

#[derive(Debug)]
struct Note {
    task: Option<String>,
    text: String,
    /// The slot whose worker has it now.
    given_to: Option<u32>,
}

impl History {
    pub fn take(&mut self, Entry { at, event, .. }: Entry) {
        if self.run.stop.is_none() {
            self.run.updated_at = at;
        }
        match event {
            Event::Run(start) => {
                self.runs += 1;
                self.attempts.remove("");
                self.run = Latest {
                    start: Some(start),
                    started_at: at,
                    updated_at: at,
                    phase: Phase::running(),
                    ..Latest::default()
                };
            }
            Event::Hold { slot, holding } => self.hold(slot, holding.map(|holding| *holding)),
            Event::Step(progress) => {
                let is_given = progress.step == Step::Worker && progress.holding.summary.is_none();
                for note in self
                    .notes
                    .iter_mut()
                    .filter(|note| is_given && note.task.is_none())
                {
                    note.given_to.get_or_insert(progress.slot);
                }
                self.hold(progress.slot, Some(progress.holding.clone()));
                self.open.insert(progress.slot, *progress);
            }
            Event::Cycle {
                slot,
                record,
                holding,
            } => {
                self.open.remove(&slot);
                self.hold(slot, holding.map(|holding| *holding));
                self.close(slot, *record);
            }
            Event::Shelved {
                slot, task, branch, ..
            } => {
                self.holdings.remove(&slot);
                self.run.skip.take_if(|skipped| *skipped == task);
                self.shelved.insert(task, branch);
            }
            Event::Phase(phase) => {
                (self.run.phase, self.run.asking, self.run.answer) = (phase, None, None)
            }
            Event::Ask {
                task,
                question,
                choices,
            } => {
                (self.run.phase, self.run.asking, self.run.answer) =
                    (Phase::waiting(question, None), Some(task), None);
                self.run.choices = choices;
            }
            Event::Note { task, text } => {
                // A choice is for the monitor. A worker would take "commit" for an order.
                if let Some(choice) = self.run.chosen(task.as_deref(), &text) {
                    return self.run.answer = Some(Answer::Words(choice.clone()));
                }
                if self.run.is_reply(task.as_deref()) && self.run.choices.is_empty() {
                    self.run.answer = Some(Answer::Words(text.clone()));
                }
                self.notes.push(Note {
                    task,
                    text,
                    given_to: None,
                });
            }
            Event::Control { order, task } => match order {
                Order::Pause | Order::Resume => self.run.paused = order == Order::Pause,
                Order::Stop | Order::StopNow => {
                    self.run.stopping = self
                        .run
                        .stopping
                        .filter(|o| *o == Order::StopNow)
                        .or(Some(order))
                }
                _ if self.run.asking.as_ref() == Some(&task) => {
                    self.run.answer = Some(Answer::Order(order))
                }
                Order::Skip => self.run.skip = task,
                Order::Retry | Order::Accept => {}
            },
            Event::Stop(stop) => {
                self.run.phase = Phase {
                    state: stop.state(),
                    reason: Some(stop.reason.clone()),
                    resumes_at: None,
                };
                (self.run.stop, self.run.asking) = (Some(stop), None);
            }
        }
    }

    fn hold(&mut self, slot: u32, holding: Option<Holding>) {
        match holding {
            Some(holding) => {
                self.shelved.remove(holding.id());
                self.holdings.insert(slot, holding);
            }
            None => drop(self.holdings.remove(&slot)),
        }
    }

    fn close(&mut self, slot: u32, record: Record) {
        let id = record.task.clone().unwrap_or_default();
        // A note for any worker is spent once one has had its chance with it. A task's notes last until it is done.
        let had_chance = record.verdict.landed() || record.verdict.costs_attempt();
        self.notes.retain_mut(|note| match &note.task {
            Some(task) => !(*task == id && record.verdict == Verdict::Accepted),
            None => {
                note.given_to
                    .take_if(|given_to| *given_to == slot)
                    .is_none()
                    || !had_chance
            }
        });
        if record.verdict == Verdict::Split {
            let pieces = self
                .notes
                .iter_mut()
                .filter_map(|note| note.task.as_mut().filter(|task| **task == id));
            pieces.for_each(|task| task.push_str("_1"));
        }
        if record.verdict.landed() {
            self.attempts.remove(&id);
        } else if record.verdict.costs_attempt() {
            let what = format!(
                "Attempt {}: {}: {}",
                record.attempt, record.verdict, record.reason
            );
            self.attempts.insert(
                id.clone(),
                Attempts {
                    spent: record.attempt,
                    failure: Some((what, record.detail.clone())),
                },
            );
        }
        if let Some(work) = record
            .summary
            .as_ref()
            .and_then(|summary| summary.work_done.as_ref())
        {
            self.recent.push_back(text::head(
                format!("{id} ({}): {work}", record.verdict).trim_start(),
                160,
            ));
            self.recent.drain(..self.recent.len().saturating_sub(3));
        }
        self.run.cycles += 1;
        self.run.accepted += u32::from(record.verdict == Verdict::Accepted);
        self.run.cost = record
            .cost_usd
            .map(|cost| cost + self.run.cost.unwrap_or(0.0))
            .or(self.run.cost);
        self.run.last = Some(record);
    }

    pub fn attempts(&self, id: &str) -> u32 {
        self.attempts.get(id).map_or(0, |attempts| attempts.spent)
    }

    pub fn handoff(&self, id: &str) -> Handoff {
        let notes = self
            .notes
            .iter()
            .filter(|note| note.task.as_ref().is_none_or(|task| task == id));
        Handoff {
            failure: self
                .attempts
                .get(id)
                .and_then(|attempts| attempts.failure.clone()),
            notes: notes.map(|note| note.text.clone()).collect(),
            recent: self.recent.iter().cloned().collect(),
        }
    }

    /// The latest run's phase. One that the journal shows as live, while nobody holds the lock, was killed.
    pub fn phase(&self, is_alive: bool) -> Phase {
        match self.run.phase.state {
            State::Running | State::Paused | State::Waiting if !is_alive => Phase {
                state: State::Interrupted,
                reason: Some(
                    "the monitor was killed; the next run settles what it left".to_owned(),
                ),
                resumes_at: None,
            },
            _ => self.run.phase.clone(),
        }
    }

    /// The task that a command means when it names none.
    pub fn current_task(&self) -> Option<String> {
        let held = || {
            self.holdings
                .values()
                .find_map(|holding| holding.task.clone())
        };
        self.run
            .asking
            .clone()
            .flatten()
            .or_else(held)
            .or_else(|| self.run.last.as_ref()?.task.clone())
    }
}

//! The state of the loop: a pure fold over the journal, which stays small however long that grows.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::{Checkpoint, Entry, Event, Order, Start, Step};
use super::inbox::{Inbox, RUN};
use super::past::Past;
use crate::model::Slot;
use crate::model::identity::Identity;
use crate::model::quota::{Quota, Spent};
use crate::model::record::{Notice, Record, Verdict};
use crate::model::spending::Spending;
use crate::model::stop::{Phase, State, Stop};
use crate::model::work::TaskWork;

const MOST_NOTICES: usize = 200;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub runs: u32,
    pub run: LatestRun,
    /// The cycles that have begun and not ended.
    pub open: BTreeMap<Slot, Checkpoint>,
    /// The unfinished work in each slot.
    pub held: BTreeMap<Slot, TaskWork>,
    /// The work that halted a run, and stays in its slot's worktree to be mended.
    pub halted: BTreeMap<Slot, TaskWork>,
    /// A run of version 1 may have left work that has not been taken over yet.
    pub needs_migration: bool,
    pub past: Past,
    pub quota: Quota,
    pub inbox: Inbox,
    /// Those of the latest run, and earlier ones that speak of a copy or of a task that landed. Each
    /// comes after the task that it is about.
    pub notices: Vec<(String, Notice)>,
    /// By task, the commits that were made on the person's branch for work that is not accepted.
    pub unaccepted: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LatestRun {
    pub start: Option<Start>,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    pub phase: Phase,
    pub stop: Option<Stop>,
    pub cycles: u32,
    pub accepted: u32,
    pub spent: Spending,
    pub last: Option<Record>,
    /// The tasks that it parked as blocked.
    pub parked: Vec<String>,
    pub paused: bool,
    /// `Stop` or `StopNow`.
    pub stopping: Option<Order>,
    /// The tasks that a person wants parked.
    pub skip: BTreeSet<String>,
    /// The tasks whose claim a person has given back, since each was last claimed.
    pub released: BTreeSet<String>,
    pub question: Option<Question>,
}

/// What the loop is asking a person.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub task: Option<String>,
    /// The only answers that it takes, if it is that kind.
    pub choices: Vec<String>,
    pub answer: Option<Answer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Words(String),
    Order(Order),
}

impl Question {
    /// Whether a note for `task`, or for any worker, replies to it.
    fn is_answered_by_note_for(&self, task: Option<&str>) -> bool {
        task.is_none() || self.task.as_deref() == task
    }

    /// The choice that such a note makes, by being its start.
    pub fn chosen(&self, task: Option<&str>, words: &str) -> Option<&String> {
        if !self.is_answered_by_note_for(task) {
            return None;
        }
        let words = words.trim().to_lowercase();
        self.choices
            .iter()
            .find(|choice| choice.starts_with(&words))
    }
}

impl History {
    pub fn take(&mut self, Entry { v, at, event }: Entry) {
        if self.run.stop.is_none() {
            self.run.updated_at = at;
        }

        match event {
            Event::Run(start) => {
                self.needs_migration |= v == 1;
                self.begin_run(start, at);
            }
            Event::Migrated => self.needs_migration = false,
            Event::Released { task } => _ = self.run.released.insert(task),
            Event::Hold { slot, work } => {
                if let Some(claimed) = work.as_ref().filter(|held| held.work.is_none()) {
                    self.run.released.remove(claimed.id());
                }
                self.hold(slot, work);
            }
            Event::Step(checkpoint) => self.step(*checkpoint),
            Event::Cycle { slot, record, work } => {
                self.hold(slot, work);
                self.close_cycle(slot, *record);
            }
            Event::Parked {
                slot,
                task,
                branch,
                reason,
                stays,
            } => {
                if stays && let Some(work) = self.held.get(&slot) {
                    self.halted.insert(slot, work.clone());
                }
                self.park(slot, task, branch, reason.is_some());
            }
            Event::Phase(phase) => {
                self.run.phase = phase;
                self.run.question = None;
            }
            Event::Ask {
                task,
                question,
                choices,
            } => {
                self.run.phase = Phase::waiting(question, None);
                self.run.question = Some(Question {
                    task,
                    choices,
                    answer: None,
                });
            }
            Event::Note {
                text, always: true, ..
            } => self.past.lasting_notes.push(text),
            Event::Note {
                task, text, now, ..
            } => self.note(task, text, now),
            Event::FirstTests { commands } => self.past.first_tests = Some(commands),
            Event::Session { slot, session } => self.past.use_session(slot, *session),
            Event::Quota(reading) => self.quota.read(reading),
            Event::Control { order, task } => self.obey(order, task),
            Event::Stop(stop) => {
                self.run.phase = Phase::new(stop.state(), &stop.reason);
                self.run.stop = Some(stop);
                self.run.question = None;
            }
            Event::Notice(notice) => self.take_notice(notice),
            Event::Ack { task } => {
                self.inbox.ack(&task);
                self.notices.retain(|(about, _)| *about != task);
            }
            Event::Undone { task, .. } => {
                self.inbox.ack(&task);
                self.past.grades.remove(&task);
            }
            Event::Withdraw { task, text } => self.past.withdraw(task.as_deref(), &text),
            Event::Identify { task, identity } => self.past.identify(task, identity),
            Event::Named { task, files } => self.past.name(task, files),
            Event::Forget { task } => self.past.forget(&task),
        }
    }

    fn take_notice(&mut self, notice: Notice) {
        let mut open = self.open.values().map(|open| open.work.task.clone());
        let only_task = open.next().flatten().filter(|_| open.next().is_none());
        let about = notice.task.clone().or(only_task).unwrap_or(RUN.to_owned());

        self.notices.retain(|(_, known)| *known != notice);
        self.notices.push((about, notice));
        if self.notices.len() > MOST_NOTICES {
            self.notices.remove(0);
        }
    }

    fn begin_run(&mut self, start: Start, at: Timestamp) {
        self.runs += 1;
        self.past.begin_run();
        let grades = &self.past.grades;
        self.notices
            .retain(|(about, notice)| notice.copy.is_some() || grades.contains_key(about));
        self.inbox.begin_run();
        self.run = LatestRun {
            start: Some(start),
            started_at: at,
            updated_at: at,
            phase: Phase::running(),
            ..LatestRun::default()
        };
    }

    fn hold(&mut self, slot: Slot, work: Option<Box<TaskWork>>) {
        self.halted.remove(&slot);
        let Some(work) = work else {
            self.held.remove(&slot);
            return;
        };

        if !work.commits.is_empty() {
            self.unaccepted
                .insert(work.id().to_owned(), work.commits.clone());
        }
        self.held.insert(slot, *work);
    }

    fn step(&mut self, checkpoint: Checkpoint) {
        if checkpoint.step == Step::Worker && checkpoint.work.summary.is_none() {
            self.past.give_notes(checkpoint.slot);
        }
        if let Some(task) = &checkpoint.task {
            self.past.identify(task.id(), Identity::of(task));
        }

        self.past.unpark(checkpoint.work.id());
        self.hold(checkpoint.slot, Some(Box::new(checkpoint.work.clone())));
        self.open.insert(checkpoint.slot, checkpoint);
    }

    fn close_cycle(&mut self, slot: Slot, record: Record) {
        self.open.remove(&slot);
        self.past.close_cycle(slot, &record);
        self.inbox.close_cycle(&record);
        if record.verdict.landed() {
            self.unaccepted
                .remove(record.task.as_deref().unwrap_or_default());
        }

        self.run.cycles += 1;
        self.run.accepted += u32::from(record.verdict == Verdict::Accepted);
        self.run.spent.add(&record);
        if record.transcript.is_some() {
            self.quota.spend(Spent {
                agent: record.agent.clone(),
                shares: record.quota.clone(),
                cost: record.cost_usd,
                seconds: record.seconds,
                has_landed: record.verdict == Verdict::Accepted,
            });
        }
        self.run.last = Some(record);
    }

    fn park(&mut self, slot: Slot, task: String, branch: Option<String>, is_blocked: bool) {
        let work = self.held.remove(&slot);
        self.run.skip.remove(&task);
        if is_blocked {
            self.run.parked.push(task.clone());
        }

        if task.is_empty() || work.as_ref().is_some_and(|work| self.is_forgotten(work)) {
            return;
        }
        self.past.unpark(&task);
        if !is_blocked && let Some(report) = work.and_then(|work| work.summary) {
            self.past.reports.insert(task.clone(), report);
        }
        self.past.parked.insert(task, branch);
    }

    fn note(&mut self, task: Option<String>, text: String, is_urgent: bool) {
        if let Some(question) = &mut self.run.question {
            // A choice is for the monitor. A worker would take "commit" for an order.
            if let Some(choice) = question.chosen(task.as_deref(), &text) {
                question.answer = Some(Answer::Words(choice.clone()));
                return;
            }
            if question.choices.is_empty() && question.is_answered_by_note_for(task.as_deref()) {
                question.answer = Some(Answer::Words(text.clone()));
            }
        }
        self.past.add_note(task, text, is_urgent);
    }

    fn obey(&mut self, order: Order, task: Option<String>) {
        let run = &mut self.run;
        match (order, &mut run.question) {
            (Order::Pause | Order::Resume, _) => run.paused = order == Order::Pause,
            (Order::StopNow, _) => run.stopping = Some(order),
            (Order::Stop, _) => run.stopping = run.stopping.or(Some(order)),
            (_, Some(question)) if question.task == task => {
                question.answer = Some(Answer::Order(order));
            }
            (Order::Skip, _) => run.skip.extend(task),
            (Order::Retry | Order::Accept, _) => {}
        }
    }

    /// Whether some work was for a task that has since been deleted.
    pub fn is_forgotten(&self, work: &TaskWork) -> bool {
        work.lineage.generation < self.past.generation(work.id())
    }

    /// The work of a task that stays in a worktree, or in the checkout, with its slot.
    pub fn halted_work(&self, id: &str) -> Option<(Slot, &TaskWork)> {
        let found = self.halted.iter().find(|(_, work)| work.id() == id);
        found.map(|(slot, work)| (*slot, work))
    }

    /// The command that opens a task's session, for as long as its folder holds its work.
    pub fn takeover(&self, id: &str) -> Option<String> {
        let is_held = self.held.values().any(|work| work.id() == id);
        let is_there = is_held || self.halted_work(id).is_some();
        self.past.session(id).filter(|_| is_there)?.takeover()
    }

    /// The tasks that this loop has begun and not finished.
    pub fn unfinished_tasks(&self) -> impl Iterator<Item = &str> {
        let held = self.held.values().map(TaskWork::id);
        held.chain(self.past.parked.keys().map(String::as_str))
    }

    /// The latest run's phase. A run that the journal shows as live, while nobody holds the lock,
    /// was killed.
    pub fn phase(&self, is_alive: bool) -> Phase {
        if self.run.phase.is_live() && !is_alive {
            let reason = "the monitor was killed, or the machine went down; its work is kept";
            return Phase::new(State::Interrupted, reason);
        }
        self.run.phase.clone()
    }

    /// What to type, now that the latest run is in this `phase`.
    pub fn next_steps(&self, phase: &Phase) -> Vec<String> {
        match (&self.run.stop, &self.run.start) {
            (Some(stop), _) => stop.next.clone(),
            (None, Some(start)) if !phase.is_live() => vec![start.how_to_go_on(None)],
            _ => Vec::new(),
        }
    }

    /// The task that the loop is asking about.
    pub fn asked_task(&self) -> Option<String> {
        self.run.question.as_ref()?.task.clone()
    }

    /// The task that a command means when it names none.
    pub fn current_task(&self) -> Option<String> {
        let held = || self.held.values().find_map(|work| work.task.clone());
        let last = || self.run.last.as_ref()?.task.clone();
        self.asked_task().or_else(held).or_else(last)
    }
}

#[cfg(test)]
#[path = "history_tests.rs"]
mod tests;

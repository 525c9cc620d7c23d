//! What earlier cycles and the person have left for a task: attempts, notes and parked work.
//!
//! It is kept by id, but belongs to one task. When the id passes to another, it is forgotten.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::agent::summary::Summary;
use crate::board::Task;
use crate::model::Slot;
use crate::model::criteria::{self, EarlierPage, Line};
use crate::model::identity::{Identity, Lineage};
use crate::model::record::{EarlierCheck, Record, Verdict};
use crate::model::session::Session;
use crate::skills::prompt::Handoff;
use crate::util::text;

/// How many cycles' work the next worker is told of.
const RECENT: usize = 3;

/// How many different checks are remembered. A gate chooses among them.
const LATEST_PAGES: usize = 20;
const LATEST_CHECKS: usize = 60;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Past {
    /// Unfinished tasks that are ours though no slot holds them, each with its branch.
    pub parked: BTreeMap<String, Option<String>>,
    /// The reports of success that parked work is still to be judged on.
    pub reports: BTreeMap<String, Summary>,
    /// By task, with the empty id for a free prompt.
    attempts: BTreeMap<String, Attempts>,
    notes: Vec<Note>,
    /// Those for every worker.
    pub(super) lasting_notes: Vec<String>,
    /// By finished task, such as `green 2/4`.
    pub grades: BTreeMap<String, String>,
    /// Once a task has brought the project's first test commands, those of them that pass.
    pub first_tests: Option<Vec<String>>,
    /// The last worker's, for each unfinished task.
    sessions: BTreeMap<String, Session>,
    /// Those of the cycles that are open. A worker that chooses has no task yet.
    sessions_in_use: BTreeMap<Slot, Session>,
    recent: VecDeque<String>,
    /// By task, those of its `files` that a worker added.
    named_by_workers: BTreeMap<String, BTreeSet<String>>,
    identities: BTreeMap<String, Identity>,
    generations: BTreeMap<String, u32>,
    latest_checks: VecDeque<EarlierCheck>,
    pub latest_pages: VecDeque<EarlierPage>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Attempts {
    spent: u32,
    /// What became of the last, and the output that shows it.
    failure: (String, String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Note {
    task: Option<String>,
    text: String,
    is_urgent: bool,
    /// The slot whose worker has it now.
    given_to: Option<Slot>,
}

#[derive(Debug, Serialize)]
pub struct WaitingNote {
    pub task: Option<String>,
    pub text: String,
    /// It is for every worker.
    pub always: bool,
}

impl Past {
    pub fn attempts(&self, id: &str) -> u32 {
        self.attempts.get(id).map_or(0, |attempts| attempts.spent)
    }

    pub fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.get(id)
    }

    pub fn session_in_use(&self, slot: Slot) -> Option<&Session> {
        self.sessions_in_use.get(&slot)
    }

    /// Each with its task.
    pub fn sessions(&self) -> impl Iterator<Item = (&String, &Session)> {
        self.sessions.iter()
    }

    pub(super) fn use_session(&mut self, slot: Slot, session: Session) {
        self.sessions_in_use.insert(slot, session);
    }

    fn notes_for(&self, id: &str) -> impl Iterator<Item = &Note> {
        let is_for_it = move |note: &&Note| note.task.as_ref().is_none_or(|task| task == id);
        self.notes.iter().filter(is_for_it)
    }

    /// Whether the person has said something to a task's running worker that it has not heard.
    pub fn has_urgent_note(&self, id: &str, session: &Session) -> bool {
        let mut notes = self.notes_for(id);
        notes.any(|note| note.is_urgent && !session.knows(&note.text))
    }

    pub fn handoff(&self, id: &str) -> Handoff {
        Handoff {
            failure: self
                .attempts
                .get(id)
                .map(|attempts| attempts.failure.clone()),
            // A prompt that lacks room drops the first.
            notes: self
                .notes_for(id)
                .map(|note| &note.text)
                .chain(&self.lasting_notes)
                .cloned()
                .collect(),
            recent: self.recent.iter().cloned().collect(),
            brief: String::new(),
        }
    }

    /// The latest first.
    pub fn latest_checks(&self) -> Vec<EarlierCheck> {
        self.latest_checks.iter().cloned().collect()
    }

    pub fn named_by_workers(&self, id: &str) -> BTreeSet<String> {
        self.named_by_workers.get(id).cloned().unwrap_or_default()
    }

    pub(super) fn name(&mut self, id: String, files: Vec<String>) {
        self.named_by_workers.entry(id).or_default().extend(files);
    }

    pub fn knows(&self, id: &str) -> bool {
        let has_note = self
            .notes
            .iter()
            .any(|note| note.task.as_deref() == Some(id));
        has_note || self.identities.contains_key(id) || self.parked.contains_key(id)
    }

    /// Whether what is known under this task's id belongs to an earlier task.
    pub fn is_of_another(&self, task: &Task) -> bool {
        let known = self.identities.get(&task.id());
        known.is_some_and(|known| !known.could_be(&Identity::of(task)))
    }

    pub fn generation(&self, id: &str) -> u32 {
        self.generations.get(id).copied().unwrap_or(0)
    }

    pub fn lineage(&self, task: &Task) -> Lineage {
        Lineage {
            generation: self.generation(&task.id()),
            identity: Some(Identity::of(task)),
        }
    }

    pub(super) fn identify(&mut self, id: String, identity: Identity) {
        self.identities.insert(id, identity);
    }

    pub fn forget(&mut self, id: &str) {
        self.unpark(id);
        self.attempts.remove(id);
        self.sessions.remove(id);
        self.named_by_workers.remove(id);
        self.identities.remove(id);
        self.grades.remove(id);
        self.notes.retain(|note| note.task.as_deref() != Some(id));
        *self.generations.entry(id.to_owned()).or_default() += 1;
    }

    pub(super) fn unpark(&mut self, id: &str) {
        self.parked.remove(id);
        self.reports.remove(id);
    }

    pub(super) fn begin_run(&mut self) {
        self.attempts.remove("");
    }

    pub(super) fn add_note(&mut self, task: Option<String>, text: String, is_urgent: bool) {
        self.notes.push(Note {
            task,
            text,
            is_urgent,
            given_to: None,
        });
    }

    pub fn notes(&self) -> Vec<WaitingNote> {
        let passing = self
            .notes
            .iter()
            .map(|note| (note.task.clone(), &note.text, false));
        let lasting = self.lasting_notes.iter().map(|text| (None, text, true));
        let waiting = |(task, text, always): (Option<String>, &String, bool)| WaitingNote {
            task,
            text: text.clone(),
            always,
        };
        lasting.chain(passing).map(waiting).collect()
    }

    pub(super) fn withdraw(&mut self, task: Option<&str>, text: &str) {
        let is_it = |note: &Note| note.task.as_deref() == task && note.text == text;
        if let Some(at) = self
            .lasting_notes
            .iter()
            .position(|own| task.is_none() && own == text)
        {
            self.lasting_notes.remove(at);
        } else if let Some(at) = self.notes.iter().position(is_it) {
            self.notes.remove(at);
        }
    }

    /// A worker starts in this slot, with the notes that are for any worker.
    pub(super) fn give_notes(&mut self, slot: Slot) {
        for note in self.notes.iter_mut().filter(|note| note.task.is_none()) {
            note.given_to.get_or_insert(slot);
        }
    }

    pub(super) fn close_cycle(&mut self, slot: Slot, record: &Record) {
        let id = record.task.clone().unwrap_or_default();
        self.spend_notes(slot, &id, record.verdict);
        self.keep_session(slot, &id, record.verdict);

        for check in EarlierCheck::of(record) {
            self.latest_checks
                .retain(|known| known.command != check.command);
            self.latest_checks.push_front(check);
        }
        self.latest_checks.truncate(LATEST_CHECKS);

        for criterion in record
            .criteria
            .iter()
            .filter(|criterion| criterion.counts())
        {
            if let Some(Line::Page(line)) = criterion.line() {
                self.latest_pages.retain(|known| known.line != line);
                self.latest_pages.push_front(EarlierPage {
                    task: id.clone(),
                    line,
                });
            }
        }
        self.latest_pages.truncate(LATEST_PAGES);

        if record.verdict == Verdict::Accepted && !id.is_empty() {
            let mut grade = record.shown_grade().to_string();
            if !record.criteria.is_empty() {
                grade += &format!(
                    " {}/{}",
                    criteria::count(&record.criteria),
                    record.criteria.len()
                );
            }
            self.grades.insert(id.clone(), grade);
        }
        if record.verdict.landed() {
            self.attempts.remove(&id);
            self.identities.remove(&id);
            self.named_by_workers.remove(&id);
        } else if record.verdict.costs_attempt() {
            let what = format!(
                "Attempt {}: {}: {}",
                record.attempt, record.verdict, record.reason
            );
            let attempts = Attempts {
                spent: record.attempt,
                failure: (what, record.detail.clone()),
            };
            self.attempts.insert(id.clone(), attempts);
        }

        if let Some(summary) = &record.summary
            && let Some(work) = &summary.work_done
        {
            let line = format!("{id} ({}): {work}", record.verdict);
            self.recent.push_back(text::head(line.trim_start(), 160));
            if self.recent.len() > RECENT {
                self.recent.pop_front();
            }
        }
    }

    fn keep_session(&mut self, slot: Slot, id: &str, verdict: Verdict) {
        if let Some(session) = self.sessions_in_use.remove(&slot) {
            self.sessions.remove("");
            self.sessions.insert(id.to_owned(), session);
        }

        if verdict.landed() {
            self.sessions.remove(id);
        } else if let Some(session) = self.sessions.get_mut(id) {
            session.is_spent |= matches!(verdict, Verdict::Rejected | Verdict::Failed);
        }
    }

    /// A note for any worker is spent once one has had its chance with it. A task's notes last
    /// until it is done, and pass to its first piece if it is split.
    fn spend_notes(&mut self, slot: Slot, id: &str, verdict: Verdict) {
        let had_chance = verdict.landed() || verdict.costs_attempt();
        self.notes.retain_mut(|note| match &mut note.task {
            Some(task) if task == id => {
                if verdict == Verdict::Split {
                    task.push_str("_1");
                }
                verdict != Verdict::Accepted
            }
            None if note.given_to == Some(slot) => {
                note.given_to = None;
                !had_chance
            }
            _ => true,
        });
    }
}

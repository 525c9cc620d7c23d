//! The journal as a run's threads share it: whatever is recorded is also reported.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::event::Event;
use super::history::History;
use super::log::Journal;
use super::reporter::{Reporter, UiEvent};
use super::state::StateFolder;
use crate::board::Task;
use crate::model::Slot;
use crate::model::identity::Lineage;
use crate::model::record::Notice;
use crate::model::stop::Phase;
use crate::model::work::TaskWork;
use crate::util::error::Result;
use crate::util::sync::lock;
use crate::util::text;

pub struct Recorder {
    pub state: StateFolder,
    pub reporter: Arc<dyn Reporter>,
    journal: Mutex<Journal>,
    activities: Mutex<BTreeMap<Slot, Activity>>,
}

/// What a slot is doing. It changes too often to be journalled.
#[derive(Debug, Clone, PartialEq)]
pub struct Activity {
    pub task: String,
    pub since: Instant,
    pub action: String,
}

impl Recorder {
    pub fn open(state: StateFolder, reporter: Arc<dyn Reporter>) -> Result<Self> {
        let journal = Journal::open(&state)?;
        if let Some(warning) = journal.warning() {
            reporter.report(UiEvent::Warning(&warning));
        }

        Ok(Self {
            state,
            reporter,
            journal: Mutex::new(journal),
            activities: Mutex::default(),
        })
    }

    pub fn record(&self, event: Event) -> Result<()> {
        let recorded = self.journal().append(event.clone());
        self.reporter.report(UiEvent::Journalled(&event));
        recorded
    }

    /// Records what a slot holds from now on.
    pub fn hold(&self, slot: Slot, work: Option<&TaskWork>) -> Result<()> {
        let work = work.cloned().map(Box::new);
        self.record(Event::Hold { slot, work })
    }

    pub fn held_in(&self, slot: Slot) -> Option<TaskWork> {
        self.history(|history| history.held.get(&slot).cloned())
    }

    /// A task's lineage. If its id was an earlier task's, that one is forgotten first.
    pub fn lineage_of(&self, task: &Task) -> Result<Lineage> {
        if self.history(|history| history.past.is_of_another(task)) {
            self.record(Event::Forget { task: task.id() })?;
        }
        Ok(self.history(|history| history.past.lineage(task)))
    }

    pub fn notice(&self, notice: Notice) -> Result<()> {
        if self.history(|history| history.notices.iter().any(|(_, known)| *known == notice)) {
            return Ok(());
        }
        self.record(Event::Notice(notice))
    }

    /// Records a new phase. An open question is not closed by it.
    pub fn enter(&self, phase: Phase) -> Result<()> {
        // One hold of the journal, so that no question can be asked in between.
        let mut journal = self.journal();
        let run = &journal.history.run;
        if run.question.is_some() || run.phase == phase {
            return Ok(());
        }

        let event = Event::Phase(phase);
        journal.append(event.clone())?;
        drop(journal);
        self.reporter.report(UiEvent::Journalled(&event));
        Ok(())
    }

    /// Looks at the history, with whatever a person has just written.
    pub fn history<T>(&self, look: impl FnOnce(&History) -> T) -> T {
        let mut journal = self.journal();
        // A journal that cannot be read will fail the next write, with its reason.
        let _ = journal.catch_up(|_| {});
        look(&journal.history)
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }

    pub fn say(&self, line: &str) {
        self.reporter.report(UiEvent::Said(line));
    }

    pub fn say_once(&self, line: &str) {
        self.reporter.report(UiEvent::SaidOnce(line));
    }

    pub fn begin_activity(&self, slot: Slot, task: &str) {
        let activity = Activity {
            task: task.to_owned(),
            since: Instant::now(),
            action: String::new(),
        };
        lock(&self.activities).insert(slot, activity);
    }

    pub fn doing(&self, slot: Slot, action: &str) {
        if let Some(activity) = lock(&self.activities).get_mut(&slot)
            && !action.trim().is_empty()
        {
            activity.action = text::fit(action, 200);
        }
    }

    pub fn end_activity(&self, slot: Slot) {
        lock(&self.activities).remove(&slot);
    }

    pub fn activities(&self) -> BTreeMap<Slot, Activity> {
        lock(&self.activities).clone()
    }
}

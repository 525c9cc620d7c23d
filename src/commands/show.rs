//! `ralphloop show`: all that a person needs to judge one task.

use std::path::PathBuf;

use serde::Serialize;

use super::diff::{self, PATCH_BYTES};
use super::landing::Landing;
use crate::agent::Format;
use crate::board::{Board, Status, Task};
use crate::journal::control::Control;
use crate::model::record::{Record, Verdict};
use crate::util::error::Result;
use crate::util::text;

#[derive(Debug, Serialize)]
pub struct Review {
    pub task: Task,
    pub cycles: Vec<Record>,
    pub diff: String,
}

impl Review {
    pub fn of(control: &Control, id: &str) -> Result<Self> {
        let (_, board) = control.place_of(id)?;
        let (task, cycles) = task_and_cycles(control, &board, id)?;
        Self::with_cycles(control, task, cycles)
    }

    pub fn with_cycles(control: &Control, task: Task, cycles: Vec<Record>) -> Result<Self> {
        let id = task.id();
        let mut diff = String::new();
        if task.status() != Status::Done {
            diff = diff::unfinished(control, &id)?;
        }

        let has_landed = cycles
            .last()
            .is_some_and(|last| last.verdict == Verdict::Accepted);
        let tip = control
            .branch()
            .map_or("HEAD".to_owned(), |branch| branch.full_name());
        if diff.is_empty()
            && (has_landed || task.status() == Status::Done)
            && let Some(landing) = Landing::of(control, &task, &cycles, &tip)?
        {
            diff = diff::landed(control, &landing)?;
            if diff.len() > PATCH_BYTES {
                let base = control.git.or_empty_tree(landing.base.as_deref())?;
                let start = text::head(&diff, PATCH_BYTES);
                diff = format!("{start}\n`git diff {base} {}` has the rest", landing.commit);
            }
        }
        let diff = text::head(&diff, PATCH_BYTES + 200);
        Ok(Self { task, cycles, diff })
    }

    /// The latest cycle in which a worker worked.
    pub fn last_worked(&self) -> Option<&Record> {
        self.cycles
            .iter()
            .rfind(|record| record.transcript.is_some())
    }
}

/// What is no longer on the board is still in the journal: a task, or a free prompt's commit.
fn task_and_cycles(control: &Control, board: &Board, id: &str) -> Result<(Task, Vec<Record>)> {
    let task = board.get(id);
    let mut cycles = match &task {
        Ok(task) => control.records_of(task)?,
        Err(_) => control.records(Some(id))?,
    };
    if task.is_err() && cycles.is_empty() && id.len() >= 7 {
        control.journal.cycles(0, |record| {
            if record
                .commit
                .as_ref()
                .is_some_and(|commit| commit.starts_with(id))
            {
                cycles.push(record);
            }
        })?;
    }

    match (task, cycles.last()) {
        (Err(_), Some(last)) => Ok((as_recorded(last, id), cycles)),
        (task, _) => Ok((task?, cycles)),
    }
}

pub fn as_recorded(record: &Record, id: &str) -> Task {
    let mut task = Task::default();
    task.set("id", record.task.as_deref().unwrap_or(id));
    task.set("title", &*record.title);
    task.set("status", "not on the board");
    task
}

pub struct Transcript {
    /// Its cycle, as far as that has come.
    pub record: Record,
    pub path: PathBuf,
    pub format: Format,
    pub is_live: bool,
}

impl Transcript {
    fn of(record: Record, path: PathBuf, is_live: bool) -> Self {
        Self {
            format: Format::named(record.format.as_ref().unwrap_or(&record.agent)),
            record,
            path,
            is_live,
        }
    }

    /// Those of the cycles that are open.
    pub fn live(control: &Control) -> Vec<Self> {
        let history = &control.journal.history;
        let open = history.open.values().map(|open| &open.record);
        let live = |record: &Record| {
            let path = control
                .state
                .transcript(history.runs, record.cycle, "worker");
            Self::of(record.clone(), path, true)
        };
        open.map(live).collect()
    }

    /// The latest last.
    pub fn of_task(control: &Control, id: &str) -> Result<Vec<Self>> {
        let cycles = control.records(Some(id))?;
        let past = |record: Record| {
            let path = PathBuf::from(record.transcript.as_ref()?);
            // The repository may have been moved since.
            let path = control.state.file("transcripts").join(path.file_name()?);
            Some(Self::of(record, path, false))
        };

        let mut all: Vec<Self> = cycles.into_iter().filter_map(past).collect();
        all.extend(
            Self::live(control)
                .into_iter()
                .filter(|live| live.record.is_of(id)),
        );
        Ok(all)
    }
}

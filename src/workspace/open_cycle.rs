//! A cycle that has begun: the little that its steps hand on to each other.
//!
//! Each step is journalled before it is taken. An error leaves the cycle open, exactly as a crash
//! would, and recovery settles both in the same way.

use std::sync::Arc;

use super::Workspace;
use crate::board::Task;
use crate::checks::{self, Check};
use crate::git::TreeId;
use crate::journal::event::{Checkpoint, Event, Step};
use crate::model::record::Record;
use crate::model::session::Session;
use crate::model::snapshot::Snapshot;
use crate::model::task_work::TaskWork;
use crate::process::exec_env::ExecEnv;
use crate::util::error::Result;

pub struct OpenCycle<'a> {
    pub space: &'a Workspace,
    pub work: TaskWork,
    pub record: Record,
    /// The task as it is to be judged: as it was claimed, with people's edits since.
    pub task: Option<Task>,
    /// What the worker split the task into, if it did.
    pub pieces: Option<Vec<Task>>,
    /// What earlier attempts had left, when this one began.
    pub earlier: Option<TreeId>,
    /// The worker changed something, if only the board.
    pub has_changed: bool,
    /// The worker of a free prompt said that nothing is left to do.
    pub has_promised: bool,
    /// What to say beside the verdict, if it lands.
    pub remark: &'static str,
    /// The first thing that an agent was refused, and the remedy.
    pub denial: Option<String>,
    /// That of the task's latest worker.
    pub session: Option<Session>,
    /// Its agent can go on with a session.
    pub can_resume: bool,
    /// A worker ended without saying what it had cost.
    pub has_untold_cost: bool,
    /// When its monitor was killed, if it was.
    pub cut_off_at: Option<jiff::Timestamp>,
}

impl<'a> OpenCycle<'a> {
    pub fn new(space: &'a Workspace, work: TaskWork, record: Record, task: Option<Task>) -> Self {
        Self {
            space,
            work,
            record,
            task,
            pieces: None,
            earlier: None,
            has_changed: false,
            has_promised: false,
            remark: "",
            denial: None,
            session: None,
            can_resume: false,
            has_untold_cost: false,
            cut_off_at: None,
        }
    }

    /// Looks at the tree, and takes that for the starting point of the next step.
    pub fn look_again(&mut self) -> Result<()> {
        self.work.observe(super::snapshot::take(self.space)?);
        Ok(())
    }

    /// Empty when there is no task.
    pub fn id(&self) -> &str {
        self.work.id()
    }

    /// The tree as it was last seen.
    pub fn seen(&self) -> Arc<Snapshot> {
        self.work.seen().cloned().unwrap_or_default()
    }

    /// Journals that a step is about to be taken.
    pub fn begin(&self, step: Step, candidate: Option<&TreeId>) -> Result<()> {
        let slot = self.space.slot;
        let trailer = match step {
            Step::Commit => self.trailer(),
            Step::Worker | Step::Gate => String::new(),
        };

        self.space
            .recorder
            .record_with_work(slot, Some(&self.work), |work| {
                Event::Step(Box::new(Checkpoint {
                    slot,
                    step,
                    record: self.record.clone(),
                    work: *work.unwrap_or_default(),
                    task: self.task.clone(),
                    trailer,
                    candidate: candidate.cloned(),
                    can_be_reached: self.can_resume && self.work.needs_worker(),
                }))
            })
    }

    /// The line by which this cycle's commit can be found.
    pub fn trailer(&self) -> String {
        let id = crate::util::text::line(self.id());
        if self.pieces.is_some() {
            format!("Split: {id}")
        } else if id.is_empty() {
            let run = self.space.recorder.history(|history| history.runs);
            format!("Ralph-Cycle: {run}.{}", self.record.cycle)
        } else {
            format!("Task: {id}")
        }
    }

    /// Where its worker and checks run.
    pub fn exec(&self) -> ExecEnv {
        let exec = self.space.exec.clone();
        let exec = exec
            .with("RALPH_CYCLE", self.record.cycle.to_string())
            .with("RALPH_ATTEMPT", self.record.attempt.to_string());

        if self.space.settings.is_free() {
            exec
        } else {
            exec.with("RALPH_TASK_ID", self.id())
        }
    }

    pub fn commands(&self) -> Vec<String> {
        let task = self.task.as_ref();
        task.map(|task| task.list("commands")).unwrap_or_default()
    }

    pub fn planned_checks(&self) -> Vec<Check> {
        checks::plan(&self.commands(), &self.space.settings.checks)
    }

    pub fn say(&self, line: &str) {
        self.space.recorder.say(&format!("  {line}"));
    }

    pub fn doing(&self, action: &str) {
        self.space.recorder.doing(self.space.slot, action);
    }

    /// The task, or else the cycle, as the subject of a sentence.
    pub fn name(&self) -> String {
        match self.work.task() {
            Some(id) => crate::util::text::line(id),
            None => format!("cycle {}", self.record.cycle),
        }
    }
}

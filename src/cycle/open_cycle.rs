//! A cycle that has begun: the little that its steps hand on to each other.
//!
//! Each step is journalled before it is taken. An error leaves the cycle open, exactly as a crash
//! would, and recovery closes both in the same way.

use crate::board::store::Store;
use crate::board::{Board, Status, Task};
use crate::checks::{self, PlannedCheck};
use crate::git::Paths;
use crate::journal::event::{Checkpoint, Event, Step};
use crate::land::Target;
use crate::model::record::Record;
use crate::model::session::Session;
use crate::model::work::{TaskWork, Work};
use crate::process::exec_env::ExecEnv;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::snapshot::{self, Outside};
use crate::workspace::{self, Worktree, board};

pub struct OpenCycle<'a> {
    pub worktree: &'a Worktree,
    pub target: &'a Target,
    pub held: TaskWork,
    pub record: Record,
    /// The task as it is to be judged: as it was claimed, with people's edits since.
    pub task: Option<Task>,
    /// What the worker split the task into, if it did.
    pub(super) pieces: Option<Vec<Task>>,
    /// What the latest snapshot found beside the work.
    pub(super) outside: Outside,
    /// The hash of the destination's board, when the worktree's last followed it.
    followed_board: Option<u64>,
    /// The worker changed something, if only the board.
    pub(super) has_changed: bool,
    /// The worker of a free prompt said that nothing is left to do.
    pub(super) has_promised: bool,
    /// The first thing that an agent was refused, and the remedy.
    pub(super) denial: Option<String>,
    /// That of the task's latest worker.
    pub(super) session: Option<Session>,
    /// Its agent can go on with a session.
    pub(super) can_resume: bool,
    /// A worker ended without saying what it had cost.
    pub(super) has_untold_cost: bool,
    /// When its monitor was killed, if it was.
    pub cut_off_at: Option<jiff::Timestamp>,
}

impl<'a> OpenCycle<'a> {
    pub fn new(
        worktree: &'a Worktree,
        target: &'a Target,
        held: TaskWork,
        record: Record,
        task: Option<Task>,
    ) -> Self {
        Self {
            worktree,
            target,
            held,
            record,
            task,
            pieces: None,
            outside: Outside::default(),
            followed_board: None,
            has_changed: false,
            has_promised: false,
            denial: None,
            session: None,
            can_resume: false,
            has_untold_cost: false,
            cut_off_at: None,
        }
    }

    /// Empty when there is no task.
    pub fn id(&self) -> &str {
        self.held.id()
    }

    pub fn work(&self) -> &Work {
        self.held
            .work
            .as_ref()
            .expect("a cycle begins in a worktree that is ready")
    }

    /// Whether anything has been done, by any attempt.
    pub(super) fn has_work(&self) -> Result<bool> {
        let Outside {
            users_files,
            dirty_submodules,
            ..
        } = &self.outside;
        let is_outside = !users_files.is_empty() || !dirty_submodules.is_empty();
        Ok(is_outside
            || self.held.before_commits.is_some()
            || !self.worktree.changes(self.work())?.is_empty())
    }

    /// The files that the task names.
    pub(super) fn named(&self) -> Paths {
        self.worktree.named_by(self.task.as_ref())
    }

    /// Those, and the ones that its worker says it has changed.
    pub(super) fn named_or_reported(&self) -> Paths {
        let summary = self.record.summary.as_ref().or(self.held.summary.as_ref());
        let reported = summary.map_or(&[][..], |summary| &summary.files_changed);
        &self.named() | &workspace::full_names(&self.worktree.prefix, reported)
    }

    /// Takes what the worktree now holds for the work.
    pub(super) fn take_snapshot(&mut self) -> Result<()> {
        let found = snapshot::take(self.worktree, self.work(), &self.named())?;
        self.held.work = Some(found.work);
        self.held.conflicts.extend(found.conflicts);
        self.outside = found.outside;
        Ok(())
    }

    /// The board on which the task is marked: the person's own, where it shows claims.
    pub(super) fn claims_board(&self) -> &Store {
        self.target.claims.store().unwrap_or(&self.worktree.store)
    }

    /// Brings the person's edits of the board into the worktree, and into the task.
    pub(super) fn follow_board(&mut self) -> Result<()> {
        if self.worktree.is_checkout() {
            let expected = self.worktree.state.expected_board()?;
            if let Some(task) = expected.and_then(|board| board.get(self.id()).ok()) {
                self.task = Some(task);
            }
            return Ok(());
        }
        if self.target.claims.store().is_none() {
            return Ok(());
        }
        let checkout = self.worktree.origin();
        let mut latest = self.target.destination.board(checkout)?;
        if latest.status_of(self.id()) == Some(&Status::Todo) {
            self.target.keep_claim(checkout, self.id())?;
            latest = self.target.destination.board(checkout)?;
        }
        if self.followed_board == Some(hash_of(&latest)) {
            return Ok(());
        }
        self.rebase_board(&latest, &self.worktree.store.load()?)
    }

    /// Gives the worktree the `latest` board, with the changes of its `edited` one.
    pub(super) fn rebase_board(&mut self, latest: &Board, edited: &Board) -> Result<()> {
        board::rebase(self.worktree, self.id(), latest, edited)?;
        self.followed_board = Some(hash_of(latest));
        if self.held.task.is_some() {
            self.task = latest.get(self.id()).ok();
        }
        Ok(())
    }

    /// Journals that a step is about to be taken.
    pub(super) fn begin(&self, step: Step) -> Result<()> {
        let trailer = match step {
            Step::Commit => self.trailer(),
            Step::Worker | Step::Gate => String::new(),
        };
        self.worktree
            .recorder
            .record(Event::Step(Box::new(Checkpoint {
                slot: self.worktree.slot,
                step,
                record: self.record.clone(),
                work: self.held.clone(),
                task: self.task.clone(),
                trailer,
                can_be_reached: self.can_resume && self.held.needs_worker(),
            })))
    }

    /// The line by which this cycle's commit can be found.
    pub(super) fn trailer(&self) -> String {
        let id = text::line(self.id());
        if self.pieces.is_some() {
            format!("Split: {id}")
        } else if id.is_empty() {
            let run = self.worktree.recorder.history(|history| history.runs);
            format!("Ralph-Cycle: {run}.{}", self.record.cycle)
        } else {
            format!("Task: {id}")
        }
    }

    /// Where its worker and checks run.
    pub(super) fn exec(&self) -> ExecEnv {
        let exec = self.worktree.exec.clone();
        let exec = exec
            .with("RALPH_CYCLE", self.record.cycle.to_string())
            .with("RALPH_ATTEMPT", self.record.attempt.to_string());

        if self.worktree.settings.is_free() {
            exec
        } else {
            exec.with("RALPH_TASK_ID", self.id())
        }
    }

    pub(super) fn commands(&self) -> Vec<String> {
        let task = self.task.as_ref();
        task.map(|task| task.list("commands")).unwrap_or_default()
    }

    pub(super) fn planned_checks(&self) -> Vec<PlannedCheck> {
        checks::plan(&self.commands(), &self.worktree.checks())
    }

    pub fn say(&self, line: &str) {
        self.worktree.say(line);
    }

    pub(super) fn doing(&self, action: &str) {
        self.worktree.doing(action);
    }

    /// The task, or else the cycle, as the subject of a sentence.
    pub(super) fn name(&self) -> String {
        match &self.held.task {
            Some(id) => text::line(id),
            None => format!("cycle {}", self.record.cycle),
        }
    }
}

fn hash_of(board: &Board) -> u64 {
    xxhash_rust::xxh3::xxh3_64(board.text().as_bytes())
}

//! One cycle: freeze, run a worker, audit, gate, commit, record. The worker's part is in
//! [`super::attempt`], and the last steps in [`super::gate`] and [`super::commit`].
//!
//! Each step is journalled before it is taken. An error leaves the cycle open, exactly as a crash would, and
//! [`super::recover`] settles both in the same way.

use std::time::Instant;

use super::audit::{self, Audit};
use super::event::{Event, Progress, Record, Step, Verdict};
use super::holding::Holding;
use super::run::{Activity, Run};
use super::settings::Work;
use super::verdict::{self, Judgement};
use super::workspace::Workspace;
use super::{progress, queue};
use crate::agent::Agent;
use crate::board::{Board, Task};
use crate::checks;
use crate::git::tree::Paths;
use crate::process::exec_env::ExecEnv;
use crate::ui::console;
use crate::util::error::{Error, Result};
use crate::util::{clock, files, text};

pub struct Cycle<'a> {
    pub run: &'a Run,
    pub space: &'a Workspace,
    pub agent: Option<&'a Agent>,
    pub holding: Holding,
    pub record: Record,
    pub task: Option<Task>,
    /// The pieces, if the worker split its task.
    pub pieces: Option<Vec<Task>>,
    /// The fingerprint of `ralphloop.toml`, which git may be ignoring.
    config: Option<String>,
    changed: bool,
    pub promised: bool,
}

pub struct Outcome {
    pub judgement: Judgement,
    /// The work that is still unfinished.
    pub holding: Option<Holding>,
    pub task: String,
    pub changed: bool,
    pub promised: bool,
}

/// Runs a cycle. No worker is launched when the holding has a report of success that is still to be judged.
pub fn run(
    run: &Run,
    space: &Workspace,
    holding: Holding,
    agent: Option<&Agent>,
) -> Result<Outcome> {
    let (mut cycle, board) = Cycle::open(run, space, holding, agent)?;
    let judgement = match cycle.agent.filter(|_| cycle.holding.summary.is_none()) {
        Some(agent) => cycle.attempt(agent, board.as_ref())?,
        None => None,
    };
    drop(board);
    let judgement = match judgement {
        Some(judgement) => judgement,
        None if cycle.pieces.is_some() => cycle.land()?,
        None => cycle.prove()?.map_or_else(|| cycle.land(), Ok)?,
    };
    cycle.close(judgement)
}

impl<'a> Cycle<'a> {
    /// The cycle that a journalled step belongs to.
    pub fn at(
        run: &'a Run,
        space: &'a Workspace,
        Progress {
            record,
            holding,
            task,
            ..
        }: Progress,
    ) -> Self {
        Self {
            run,
            space,
            agent: None,
            holding,
            record,
            task,
            pieces: None,
            config: None,
            changed: false,
            promised: false,
        }
    }

    fn open(
        run: &'a Run,
        space: &'a Workspace,
        mut holding: Holding,
        agent: Option<&'a Agent>,
    ) -> Result<(Self, Option<Board>)> {
        let board = if holding.task.is_some() || space.store.exists() {
            let _locked = space.store.lock()?;
            let board = space.store.load()?;
            Some(space.state.freeze(&board).map(|()| board)?)
        } else {
            None
        };
        let task = board
            .as_ref()
            .zip(holding.task.as_ref())
            .map(|(board, id)| board.get(id))
            .transpose()?;
        let tree = space.snapshot()?;
        audit::repository(space, &tree, &tree)?;
        space.insure(&tree, &holding.paths);
        let counted = holding.resume(space, tree, task.as_ref());
        let attempt = run.history(|history| history.attempts(holding.id())) + 1;
        let has_worker = holding.summary.is_none();
        let escalated = run.settings.config.escalate.clone().filter(|_| {
            attempt > 1 && agent.map(|a| &a.name) == run.settings.agents.first().map(|a| &a.name)
        });
        let title = task.as_ref().map(Task::title).unwrap_or_default();
        let record = Record {
            cycle: {
                let mut ledger = run.ledger();
                ledger.cycles += 1;
                ledger.activities.insert(
                    space.slot,
                    Activity {
                        task: holding.id().to_owned(),
                        since: Instant::now(),
                        action: String::new(),
                    },
                );
                ledger.cycles
            },
            task: holding.task.clone(),
            attempt,
            agent: agent
                .filter(|_| has_worker)
                .map_or("none", |agent| &agent.name)
                .to_owned(),
            model: escalated
                .or(agent.and_then(|agent| agent.model.clone()))
                .filter(|_| has_worker),
            summary: holding
                .summary
                .clone()
                .filter(|_| !matches!(run.settings.work, Work::Accept(_))),
            title: text::fit(&title, 200),
            started_at: clock::now(),
            ..Record::default()
        };
        let progress = Progress {
            slot: space.slot,
            step: Step::Worker,
            record,
            holding,
            task,
            trailer: String::new(),
        };
        let cycle = Self {
            agent,
            config: Some(space.git.fingerprint(&space.config_path())),
            ..Self::at(run, space, progress)
        };
        cycle.step(Step::Worker, "")?;
        if !counted.is_empty() {
            console::say(&format!(
                "  changed since it halted, and counted as the task's: {}",
                text::join_limited(&counted, 12)
            ));
        }
        Ok((cycle, board))
    }

    pub fn step(&self, step: Step, trailer: &str) -> Result<()> {
        let (record, holding, task) =
            (self.record.clone(), self.holding.clone(), self.task.clone());
        self.run.record(Event::Step(Box::new(Progress {
            slot: self.space.slot,
            step,
            record,
            holding,
            task,
            trailer: trailer.to_owned(),
        })))
    }

    pub fn exec(&self) -> ExecEnv {
        let exec = self
            .space
            .exec
            .clone()
            .with("RALPH_CYCLE", self.record.cycle.to_string())
            .with("RALPH_ATTEMPT", self.record.attempt.to_string());
        if self.run.settings.is_free() {
            exec
        } else {
            exec.with("RALPH_TASK_ID", self.holding.id())
        }
    }

    pub fn planned_checks(&self) -> Vec<checks::Check> {
        checks::plan(
            &self
                .task
                .as_ref()
                .map(|task| task.list("commands"))
                .unwrap_or_default(),
            &self.run.settings.config.checks,
        )
    }

    /// Takes what changed as the task's, and audits it.
    pub fn inspect(&mut self, may_split: bool) -> Result<Option<Judgement>> {
        let (then, now) = (
            self.holding.tree.clone().unwrap_or_default(),
            self.space.snapshot()?,
        );
        if let Err(disturbed) = audit::repository(self.space, &then, &now) {
            // The changes are still the task's, but commits on another branch or history are not ours to count.
            self.holding
                .tree
                .get_or_insert_default()
                .head
                .clone_from(&now.head);
            self.holding.absorb(self.space, now)?;
            return Ok(Some(Judgement::halting(Verdict::Rejected, disturbed)));
        }
        let board = |tree: &crate::git::tree::Snapshot| {
            self.space
                .board
                .as_ref()
                .and_then(|board| tree.files.get(board).cloned())
        };
        self.changed |= board(&then) != board(&now);
        let changed = self.holding.absorb(self.space, now)?;
        self.changed |= !changed.is_empty();
        for path in self.holding.mixed.intersection(&changed) {
            if let Some(copy) = self.space.keep_insured(path, &then) {
                console::say(&format!(
                    "  {} held your uncommitted changes; your version is kept at {}",
                    text::line(path),
                    files::shown(&copy)
                ));
            }
        }
        self.audit(&changed, may_split)
    }

    /// Audits the board, and `changed` for protected paths.
    pub fn audit(&mut self, changed: &Paths, may_split: bool) -> Result<Option<Judgement>> {
        let is_free =
            self.holding.task.is_none() && !matches!(self.run.settings.work, Work::Tasks(_));
        let audit: Audit = audit::board(
            self.space,
            Some(self.holding.id()).filter(|_| !is_free),
            may_split,
        )?;
        self.task = audit.task.clone().or(self.task.take());
        self.pieces.clone_from(&audit.pieces);
        let (config, git) = (self.space.config_path(), &self.space.git);
        let mut touched: Paths = changed
            .iter()
            .filter(|path| self.space.protects(path, &self.run.settings))
            .cloned()
            .collect();
        touched.extend(
            self.config
                .as_ref()
                .filter(|was| **was != git.fingerprint(&config))
                .map(|_| config.clone()),
        );
        self.holding.protected.extend(
            touched
                .iter()
                .map(|path| (path.clone(), git.fingerprint(path))),
        );
        if touched.is_empty() {
            return Ok(verdict::of_audit(&audit, self.holding.id()));
        }
        Ok(Some(Judgement::halting(
            Verdict::Rejected,
            protected(&touched, self.holding.id()),
        )))
    }

    fn land(&mut self) -> Result<Judgement> {
        if self.space.is_desk() {
            queue::land(self)
        } else {
            self.commit()
        }
    }

    pub fn close(mut self, judgement: Judgement) -> Result<Outcome> {
        let judgement = verdict::with_denials(judgement, &self.record.denied);
        let (run, space, task) = (self.run, self.space, self.holding.id().to_owned());
        if judgement.verdict == Verdict::Blocked && judgement.halt.is_none() && !task.is_empty() {
            space.store.mark(|board| {
                board
                    .block(&task, &text::fit(&judgement.reason, 500))
                    .map(|_| board.stamp())
            })?;
        }
        self.holding.waiting = judgement.verdict == Verdict::Limited;
        self.holding.summary = self
            .holding
            .summary
            .take()
            .filter(|_| judgement.report_stands);
        let holding = match (judgement.verdict, &self.pieces) {
            (Verdict::Accepted, _) => None,
            // What the worker wrote before it split the task is the first piece's to build on.
            (Verdict::Split, Some(pieces)) => Some(Holding {
                task: Some(pieces[0].id()),
                committed: false,
                ..self.holding
            })
            .filter(Holding::has_work),
            _ => Some(self.holding),
        };
        let seconds = (clock::seconds_between(self.record.started_at, clock::now()) * 1000.0)
            .round()
            / 1000.0;
        let mut record = Record {
            verdict: judgement.verdict,
            reason: text::line(&judgement.reason),
            detail: judgement.detail.clone(),
            seconds,
            ..self.record
        };
        record.commit = record.commit.filter(|_| record.verdict.landed());
        if !record.verdict.landed() && !space.is_desk() {
            progress::append(space, &record)?;
        }
        run.ledger().activities.remove(&space.slot);
        run.record(Event::Cycle {
            slot: space.slot,
            record: Box::new(record),
            holding: holding.clone().map(Box::new),
        })?;
        space.state.thaw();
        Ok(Outcome {
            judgement,
            holding,
            task,
            changed: self.changed,
            promised: self.promised,
        })
    }
}

/// A protected file is not ours to revert.
pub fn protected<'p>(paths: impl IntoIterator<Item = &'p String>, id: &str) -> Error {
    let keep = if id.is_empty() {
        "commit it".to_owned()
    } else {
        format!("`ralphloop accept {}`", text::quoted(id))
    };
    Error::new(format!("the worker changed what is protected: {}", text::join_limited(paths, 5))).hint(format!(
        "look at it with `git diff`; to refuse it, restore it and run the loop again; to keep it, {keep}"
    ))
}

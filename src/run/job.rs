//! One job: it holds a task and a place to work on it, and does as the scheduler says.

use std::time::Instant;

use super::context::Context;
use super::pick::{self, Pick};
use super::scheduler::messages::{Cycled, JobEvent, JobOrder, Left, Picked, Reply};
use super::select::Wanted;
use super::{park, preflight};
use crate::agent::Agent;
use crate::agent::summary::{Status, Summary};
use crate::board::Task;
use crate::cycle::{self, Worker};
use crate::journal::event::Order;
use crate::journal::history::Answer;
use crate::land::target::{Claim, Target};
use crate::model::Slot;
use crate::model::judgement::Judgement;
use crate::model::task_work::TaskWork;
use crate::proof::audit;
use crate::util::error::{Error, Result, exit};
use crate::util::sync::lock;
use crate::util::text;
use crate::workspace::worktree::{self, Tip, clean, furnish};
use crate::workspace::{Workspace, changes, parked};

const HOW_TO_ANSWER: &str = "Type your answer for the next attempt, or a question ending in `?`. \
                             Or /why, /retry, /accept, /skip, /stop.";

pub struct Job<'a> {
    cx: &'a Context,
    slot: Slot,
    worktree: Option<Workspace>,
    work: Option<TaskWork>,
    /// Where the worktree must start from, until it has been made ready.
    start: Option<Box<Tip>>,
    /// No cycle has run since the task was picked.
    is_just_picked: bool,
    /// When `--sync` last asked the remote.
    synced_at: Option<Instant>,
}

impl<'a> Job<'a> {
    pub fn new(cx: &'a Context, slot: Slot) -> Self {
        Self {
            cx,
            slot,
            worktree: None,
            work: None,
            start: None,
            is_just_picked: false,
            synced_at: None,
        }
    }

    fn space(&self) -> &Workspace {
        self.worktree.as_ref().unwrap_or(&self.cx.home)
    }

    fn target(&self) -> &'a dyn Target {
        self.cx.target_of(self.slot)
    }

    pub fn carry_out(&mut self, order: JobOrder) -> Result<Option<JobEvent>> {
        match order {
            JobOrder::Pick(wanted) => return self.pick(wanted).map(Some),
            JobOrder::Look(wanted) => return pick::look(self.cx, &wanted).map(Some),
            _ => {}
        }
        let Some(mut work) = self.work.take() else {
            return Ok(Some(JobEvent::Freed));
        };

        Ok(Some(match order {
            JobOrder::Pick(_) | JobOrder::Look(_) => unreachable!("it was carried out above"),
            JobOrder::Cycle { agent, budget } => {
                let crew = &self.cx.settings.crew;
                if crew.fallbacks().contains(&agent) && work.needs_worker() {
                    self.announce_fallback(&crew.agents[agent], &work);
                }
                let agent = &crew.agents[agent];
                self.cycle(work, Worker { agent, budget })?
            }
            JobOrder::Ask(question) => self.ask(work, &question)?,
            JobOrder::Park(reason) => self.park(work, Some(&reason))?,
            JobOrder::Leave => self.leave(work)?,
            JobOrder::Release => {
                park::release(self.cx, self.space(), &work)?;
                JobEvent::Freed
            }
            JobOrder::Suspend => {
                work.suspend();
                self.cx.recorder.hold(self.slot, Some(&work))?;
                self.work = Some(work);
                return Ok(None);
            }
        }))
    }

    fn announce_fallback(&self, agent: &Agent, work: &TaskWork) {
        let model = agent.model.as_deref().unwrap_or_default();
        let name = format!("{} {model}", agent.name);
        let task = work.task().unwrap_or("the prompt");

        let line = format!("the fallback {} takes {task}", name.trim_end());
        self.cx.recorder.say(&text::line(&line));
    }

    fn pick(&mut self, wanted: Wanted) -> Result<JobEvent> {
        let (work, task, start) = match pick::next(self.cx, self.slot, wanted, &mut self.synced_at)?
        {
            Pick::Work { work, task, start } => (*work, task, start),
            Pick::Nothing(event) => return Ok(event),
        };

        let picked = Picked {
            task: work.id().to_owned(),
            needs_worker: work.needs_worker(),
            files: task
                .as_ref()
                .map(|task| task.list("files"))
                .unwrap_or_default(),
            agent: task.map_or(0, |task| self.cx.settings.crew.agent_for(&task)),
        };
        self.work = Some(work);
        self.start = start;
        self.is_just_picked = true;
        Ok(JobEvent::Picked(picked))
    }

    fn cycle(&mut self, mut work: TaskWork, worker: Worker<'_>) -> Result<JobEvent> {
        let target = self.target();
        if !std::mem::take(&mut self.is_just_picked) {
            // A person may have blocked, released or finished the task between its cycles.
            if work.task().is_some() && !target.holds(work.id())? {
                return self.leave(work);
            }
            target.check_ready()?;
        }

        let is_fresh = work.seen().is_none();
        if is_fresh {
            self.take_up(&mut work)?;
        }
        let number = self.cx.next_cycle_number();
        let outcome = cycle::run(self.space(), target, work, number, Some(worker))?;

        // After a split, the first piece is picked like any task, and finds its work in the
        // journal.
        let has_landed = outcome.judgement.verdict.landed();
        self.work = if has_landed { None } else { outcome.work };
        if has_landed {
            *lock(&self.cx.baseline) = Some(Ok(()));
        }

        let mut cost = outcome.cost;
        if let Some(budget) = worker.budget.filter(|_| outcome.has_untold_cost) {
            cost = cost.max(self.assume_cost(budget));
        }

        let left = match &self.work {
            None => Left::Nothing,
            Some(_) if self.cx.settings.shared && !target.holds(&outcome.task)? => Left::LostClaim,
            Some(work) if is_fresh && !work.has_work() => Left::BareClaim,
            Some(work) => Left::Work {
                needs_worker: work.needs_worker(),
            },
        };
        Ok(JobEvent::Cycled(Box::new(Cycled {
            judgement: outcome.judgement,
            task: outcome.task,
            had_worker: outcome.had_worker,
            has_changed: outcome.has_changed,
            has_promised: outcome.has_promised,
            cost,
            left,
        })))
    }

    /// So that `cost:` holds: as much as the dearest of the latest cycles, or else its `budget`.
    fn assume_cost(&self, budget: f64) -> f64 {
        let recorder = &self.cx.recorder;
        let dearest = recorder.history(|history| history.quota.dearest());
        let assumed = dearest.unwrap_or(budget).min(budget);

        recorder.say(&format!(
            "  its worker never said what it cost, so ${assumed:.2} counts towards `cost:`"
        ));
        assumed
    }

    /// Gates and lands a task's parked work in a worktree, with no worker.
    pub fn accept(&mut self, task: &Task) -> Result<Judgement> {
        let target = self.target();
        target.check_ready()?;
        let task = self.cx.store().mark(|board| board.reopen(&task.id()))?;
        let mut work = TaskWork::of(&task.id(), self.cx.recorder.lineage_of(&task)?);
        if let Claim::At(tip) = target.claim(self.slot, &task, &work)? {
            self.start = Some(tip);
        }

        self.open_worktree(&mut work)?;
        let space = self
            .worktree
            .as_ref()
            .ok_or_else(|| Error::new("the task has just changed"))?;
        furnish::furnish(space, &self.cx.home)?;
        parked::restore(space, &mut work)?;
        vouch_for(space, &mut work, Some(&task))?;
        Ok(cycle::run(space, target, work, self.cx.next_cycle_number(), None)?.judgement)
    }

    /// Makes the workspace ready for a task. If that fails before any work, the claim is given
    /// back.
    fn take_up(&mut self, work: &mut TaskWork) -> Result<()> {
        self.open_worktree(work)?;
        let ready = self.prepare(work);
        if ready.is_err() && work.is_untouched() {
            park::release(self.cx, self.space(), work)?;
        }
        ready
    }

    /// Gives the job a clean checkout of the task's starting point, if it works in a worktree.
    fn open_worktree(&mut self, work: &mut TaskWork) -> Result<()> {
        let Some(tip) = self.start.take() else {
            return Ok(());
        };
        let home = &self.cx.home;
        let open = || worktree::open(home, self.slot, &tip.commit);
        let mut space = self.worktree.take().map_or_else(open, Ok)?;
        clean::clean(&space)?;
        if clean::is_spoilt(&space, home)? {
            clean::discard(&space, home)?;
            space = open()?;
        }

        let space = self.worktree.insert(space);
        space.git.force_checkout(&tip.commit)?;
        worktree::board::reset(space, work.id(), &tip.board)?;
        work.set_base(Some(tip.commit));
        Ok(())
    }

    fn prepare(&self, work: &mut TaskWork) -> Result<()> {
        let space = self.space();
        if space.is_worktree() {
            furnish::furnish(space, &self.cx.home)?;
        }
        if work.restoring_from().is_none() && !self.cx.settings.is_free() {
            preflight::require_green_baseline(self.cx, space)?;
        }

        parked::restore(space, work)?;
        if !work.has_work() || !work.conflicts().is_empty() {
            work.set_report(None);
        }
        if !work.protected().is_empty() {
            let error = audit::protected_error(work.protected().keys(), work.id());
            return Err(error.exits(exit::NEEDS_PERSON));
        }
        Ok(())
    }

    /// Puts a failure to the person at the terminal.
    fn ask(&mut self, mut work: TaskWork, question: &str) -> Result<JobEvent> {
        let reply = match self.cx.ask(work.task(), question, &[], HOW_TO_ANSWER)? {
            None => Reply::NobodyIsThere,
            Some(Answer::Order(Order::Skip)) if work.task().is_some() => Reply::Skip,
            Some(answer) => {
                let task = self.reopen(&work)?;
                match answer {
                    Answer::Order(Order::Accept) => {
                        vouch_for(self.space(), &mut work, task.as_ref())?
                    }
                    // Words are for a worker to read.
                    Answer::Words(_) => work.set_report(None),
                    Answer::Order(_) => {}
                }
                Reply::TryAgain {
                    needs_worker: work.needs_worker(),
                }
            }
        };

        self.work = Some(work);
        Ok(JobEvent::Answered(reply))
    }

    fn reopen(&self, work: &TaskWork) -> Result<Option<Task>> {
        let reopen = |id| self.space().store.mark(|board| board.reopen(id));
        work.task().map(reopen).transpose()
    }

    fn park(&mut self, mut work: TaskWork, reason: Option<&str>) -> Result<JobEvent> {
        self.open_worktree(&mut work)?;
        park::park(self.cx, self.space(), work, reason)?;
        Ok(JobEvent::Freed)
    }

    /// Unfinished work stays in the person's tree, but leaves a worktree for its branch.
    fn leave(&mut self, work: TaskWork) -> Result<JobEvent> {
        if self.cx.settings.uses_worktrees() {
            return self.park(work, None);
        }
        Ok(JobEvent::Freed)
    }
}

/// Makes the work stand for all that is now in the tree, on the person's word. The gate still
/// decides.
pub fn vouch_for(space: &Workspace, work: &mut TaskWork, task: Option<&Task>) -> Result<()> {
    changes::adopt_changes(space, work, task)?;
    if work.needs_worker() {
        work.set_report(Some(Summary {
            status: Status::Success,
            ..Summary::default()
        }));
    }
    work.vouch();
    Ok(())
}

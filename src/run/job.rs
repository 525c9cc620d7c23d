//! One job: it holds a task and a place to work on it, and does as the scheduler says.

use std::sync::Arc;
use std::time::Instant;

use super::context::Context;
use super::pick::{self, Claimed, Pick};
use super::scheduler::messages::{Cycled, JobEvent, JobOrder, Left, Picked, Reply};
use super::select::Wanted;
use super::take_up::take_up;
use super::{accept, first_tests, park, preflight};
use crate::agent::Agent;
use crate::board::Task;
use crate::cycle::{self, Worker, audit};
use crate::git::Paths;
use crate::journal::event::Order;
use crate::journal::history::Answer;
use crate::land::Tip;
use crate::model::Slot;
use crate::model::work::TaskWork;
use crate::util::error::{Result, exit};
use crate::util::sync::lock;
use crate::util::text;
use crate::workspace::{Worktree, parked, resume};

const HOW_TO_ANSWER: &str = "Type your answer for the next attempt, or a question ending in `?`. \
                             Or /why, /retry, /accept, /skip, /stop.";

pub struct Job<'a> {
    cx: &'a Context,
    slot: Slot,
    held: Option<TaskWork>,
    /// The task and where it starts from, until the worktree has been made ready for it.
    start: Option<(Option<Task>, Tip)>,
    /// When `--sync` last asked the remote.
    synced_at: Option<Instant>,
}

impl<'a> Job<'a> {
    pub fn new(cx: &'a Context, slot: Slot) -> Self {
        Self {
            cx,
            slot,
            held: None,
            start: None,
            synced_at: None,
        }
    }

    pub fn carry_out(&mut self, order: JobOrder) -> Result<JobEvent> {
        let cx = self.cx;
        match (order, self.held.take()) {
            (JobOrder::Pick(wanted), _) => return self.pick(wanted),
            (JobOrder::Look(wanted), _) => return pick::look(cx, &wanted),
            (_, None) => {}
            (JobOrder::Cycle { agent, budget }, Some(held)) => {
                let crew = &cx.settings.crew;
                if crew.fallbacks().contains(&agent) && held.needs_worker() {
                    self.announce_fallback(&crew.agents[agent], &held);
                }
                let agent = &crew.agents[agent];
                return self.cycle(held, Worker { agent, budget });
            }
            (JobOrder::Ask(question), Some(held)) => return self.ask(held, &question),
            (JobOrder::Park(reason), Some(held)) => park::block(cx, self.slot, held, &reason)?,
            (JobOrder::Leave, Some(held)) => self.leave(&held)?,
            (JobOrder::Release, Some(held)) => park::release(cx, self.slot, &held)?,
        }
        Ok(JobEvent::Freed)
    }

    fn announce_fallback(&self, agent: &Agent, held: &TaskWork) {
        let model = agent.model.as_deref().unwrap_or_default();
        let name = format!("{} {model}", agent.name);
        let task = held.task.as_deref().unwrap_or("the prompt");

        let line = format!("the fallback {} takes {task}", name.trim_end());
        self.cx.recorder.say(&text::line(&line));
    }

    fn pick(&mut self, wanted: Wanted) -> Result<JobEvent> {
        let Claimed { held, task, tip } =
            match pick::next(self.cx, self.slot, wanted, &mut self.synced_at)? {
                Pick::Claimed(claimed) => *claimed,
                Pick::Nothing(event) => return Ok(event),
            };

        let picked = Picked {
            task: held.id().to_owned(),
            needs_worker: held.needs_worker(),
            files: task
                .as_ref()
                .map(|task| task.list("files"))
                .unwrap_or_default(),
            agent: task
                .as_ref()
                .map_or(0, |task| self.cx.settings.crew.agent_for(task)),
        };
        self.held = Some(held);
        self.start = Some((task, tip));
        Ok(JobEvent::Picked(picked))
    }

    fn cycle(&mut self, mut held: TaskWork, worker: Worker<'_>) -> Result<JobEvent> {
        let cx = self.cx;
        let claims = &cx.target.claims;
        let is_first = self.start.is_some();
        // A person may have blocked, released or finished the task between its cycles.
        if !is_first && held.task.is_some() {
            cx.target.keep_claim(&cx.checkout, held.id())?;
            if !claims.holds(held.id())? {
                self.leave(&held)?;
                return Ok(JobEvent::Freed);
            }
        }

        let worktree = self.ready_worktree(&mut held)?;
        let result = cycle::run(
            &worktree,
            &cx.target,
            held,
            cx.next_cycle_number(),
            Some(worker),
        )?;
        if result.judgement.verdict.landed() {
            *lock(&cx.baseline) = Some(Ok(()));
        }
        self.held = result.held;
        if let Some((base, commit)) = result.accepted.filter(|_| cx.settings.has_tasks()) {
            first_tests::adopt(cx, &worktree, base.as_ref(), &commit)?;
        }

        let mut cost = result.cost;
        if let Some(budget) = worker.budget.filter(|_| result.has_untold_cost) {
            cost = cost.max(self.assume_cost(budget));
        }

        let left = match &self.held {
            None => Left::Nothing,
            Some(_) if cx.settings.shared && !claims.holds(&result.task)? => Left::LostClaim,
            Some(held) if is_first && resume::own_paths(&worktree, held)?.is_empty() => {
                Left::BareClaim
            }
            Some(held) => Left::Work {
                needs_worker: held.needs_worker(),
            },
        };
        Ok(JobEvent::Cycled(Box::new(Cycled {
            judgement: result.judgement,
            task: result.task,
            had_worker: result.had_worker,
            has_changed: result.has_changed,
            has_promised: result.has_promised,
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

    /// The worktree, holding the work. If that fails before any was done, the claim is given back.
    fn ready_worktree(&mut self, held: &mut TaskWork) -> Result<Arc<Worktree>> {
        let cx = self.cx;
        let Some((task, tip)) = self.start.take() else {
            cx.target.destination.check_ready()?;
            // What the person has changed between a free prompt's cycles is theirs.
            if let Some(work) = held.work.clone().filter(|_| cx.settings.is_free()) {
                resume::in_checkout(&cx.checkout, held, &work, &Paths::new(), |_| false)?;
            }
            return cx.worktree(self.slot);
        };

        let is_new = held.work.is_none();
        let ready = self.prepare(held, task.as_ref(), &tip);
        if ready.is_err() && is_new && parked::find(&cx.checkout, held, None)?.is_none() {
            park::release(cx, self.slot, held)?;
        }
        ready
    }

    fn prepare(
        &self,
        held: &mut TaskWork,
        task: Option<&Task>,
        tip: &Tip,
    ) -> Result<Arc<Worktree>> {
        let worktree = self.cx.worktree(self.slot)?;
        let has_earlier_work = take_up(self.cx, &worktree, held, task, tip)?;
        if has_earlier_work {
            let changed = resume::own_paths(&worktree, held)?;
            if let Some(error) = audit::protected_error(&worktree, &changed, held.id()) {
                return Err(error.exits(exit::NEEDS_PERSON));
            }
        } else if !self.cx.settings.is_free() {
            preflight::require_green_baseline(self.cx, &worktree, held)?;
        }
        Ok(worktree)
    }

    /// Puts a failure to the person at the terminal.
    fn ask(&mut self, mut held: TaskWork, question: &str) -> Result<JobEvent> {
        let cx = self.cx;
        let worktree = cx.worktree(self.slot)?;
        let mut how = HOW_TO_ANSWER.to_owned();
        if !worktree.is_checkout() {
            how = format!(
                "Its work is in {}\n{how}",
                text::line(&worktree.git.top.to_string_lossy())
            );
        }

        let reply = match cx.ask(held.task.as_deref(), question, &[], &how)? {
            None => Reply::NobodyIsThere,
            Some(Answer::Order(Order::Skip)) if held.task.is_some() => Reply::Skip,
            Some(answer) => {
                let store = cx.target.claims.store().unwrap_or(&worktree.store);
                let reopen = |id: &str| store.mark(|board| board.reopen(id));
                let task = held.task.as_deref().map(reopen).transpose()?;
                match answer {
                    Answer::Order(Order::Accept) => {
                        accept::by_user(cx, &worktree, &mut held, task.as_ref())?
                    }
                    // Words are for a worker to read.
                    Answer::Words(_) => held.summary = None,
                    Answer::Order(_) => {}
                }
                Reply::TryAgain {
                    needs_worker: held.needs_worker(),
                }
            }
        };

        self.held = Some(held);
        Ok(JobEvent::Answered(reply))
    }

    fn leave(&self, held: &TaskWork) -> Result<()> {
        let worktree = self.cx.worktree_holding(self.slot, held)?;
        park::halt(self.cx, self.slot, worktree.as_deref(), held)
    }
}

//! Decides what every job does next. It is pure: events and the time go in, and commands come out.
//!
//! One job at a time picks a task, so that budgets are never overdrawn. Nothing else is ever waited
//! for: a job that is in its gate or landing holds up no other job's pick.

pub mod messages;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use messages::{Command, Cycled, Input, JobEvent, JobOrder, Left, Picked, Reply, Requests};

use super::budget::Usage;
use super::decide::{Ended, Next, decide};
use super::roster::{Outlook, Readiness, Roster};
use super::select::Wanted;
use crate::model::Slot;
use crate::model::judgement::Limit;
use crate::model::record::Verdict;
use crate::model::settings::Limits;
use crate::model::stop::{Phase, State, Stop};
use crate::util::clock;
use crate::util::error::exit;

const SKIPPED: &str = "a person skipped it";

/// How long after finding nothing a job looks again. A remote is asked less and less often.
const LOCAL_POLL: Duration = Duration::from_millis(250);
const FIRST_REMOTE_POLL: Duration = Duration::from_millis(500);
const REMOTE_POLL_WHILE_BUSY: Duration = Duration::from_secs(4);
const REMOTE_POLL_WHILE_IDLE: Duration = Duration::from_secs(30);

/// What a run begins with.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub limits: Limits,
    pub roster: Roster,
    pub is_shared: bool,
}

#[derive(Debug, Clone, Default)]
struct Held {
    picked: Picked,
    /// How often this run has failed at it.
    failures: u32,
    /// The person asked for the next attempt, so no budget refuses it.
    is_granted: bool,
}

#[derive(Debug, Default)]
enum Job {
    #[default]
    Free,
    Picking,
    /// Between two cycles.
    Ready(Held),
    Working {
        held: Held,
        agent: usize,
        /// Its part of `cost:`.
        budget: Option<f64>,
    },
    Asking {
        held: Held,
        stop: Stop,
        reason: String,
    },
    LettingGo(Held),
}

impl Job {
    fn held(&self) -> Option<&Held> {
        match self {
            Self::Free | Self::Picking => None,
            Self::Ready(held) | Self::LettingGo(held) => Some(held),
            Self::Working { held, .. } | Self::Asking { held, .. } => Some(held),
        }
    }
}

/// Whether a cycle may begin.
enum Turn {
    Go {
        agent: usize,
        budget: Option<f64>,
    },
    Paused,
    /// Not until another job's cycle has ended.
    Crowded,
    /// With the reason to stop, if the wait is too long.
    Away(Phase, Option<Stop>),
    Stop(Stop),
}

#[derive(Debug, Default)]
pub struct Scheduler {
    plan: Plan,
    jobs: BTreeMap<Slot, Job>,
    usage: Usage,
    /// The agent for the next task, once that has been looked for.
    next_agent: Option<usize>,
    /// What `--task` and `--group` ask for.
    wanted: Wanted,
    /// With what a person must do about each.
    passed_by: BTreeMap<String, Stop>,
    /// Why every job must stop. The first reason is the one that is given.
    halt: Option<Stop>,
    /// Why nothing more is picked.
    nothing_left: Option<Stop>,

    next_pick: Timestamp,
    /// How many picks in a row have found nothing.
    empty_picks: u32,
    /// A task was let go of while the pick that is under way looked at the board.
    is_pick_stale: bool,
    commands: Vec<Command>,
}

impl Scheduler {
    pub fn new(
        plan: Plan,
        slots: impl Iterator<Item = Slot>,
        wanted: Wanted,
        now: Timestamp,
    ) -> Self {
        Self {
            plan,
            jobs: slots.map(|slot| (slot, Job::Free)).collect(),
            usage: Usage {
                started: now,
                ..Usage::default()
            },
            wanted,
            ..Self::default()
        }
    }

    pub fn handle(&mut self, input: Input, requests: &Requests, now: Timestamp) -> Vec<Command> {
        if let Input::Job(slot, event) = input {
            let job = self.jobs.remove(&slot).unwrap_or_default();
            let job = self.hear(slot, job, event, requests, now);
            self.jobs.insert(slot, job);
        }

        self.continue_held_work(requests, now);
        self.start_new_work(requests, now);
        std::mem::take(&mut self.commands)
    }

    /// What a job is doing once it has said this.
    fn hear(
        &mut self,
        slot: Slot,
        job: Job,
        event: JobEvent,
        requests: &Requests,
        now: Timestamp,
    ) -> Job {
        match (job, event) {
            (_, JobEvent::Picked(picked)) => {
                if self.wanted.is_first(&picked.task) {
                    self.wanted.first = None;
                }
                self.empty_picks = 0;
                self.next_agent = None;
                Job::Ready(Held {
                    picked,
                    ..Held::default()
                })
            }
            (_, JobEvent::Saw { agent }) => {
                self.next_agent = Some(agent);
                Job::Free
            }
            (_, JobEvent::PassedBy(task, stop)) => {
                self.wanted.first = None;
                self.passed_by.insert(task, stop);
                Job::Free
            }
            (_, JobEvent::OthersAreInTheWay) => self.pick_later(REMOTE_POLL_WHILE_BUSY, now),
            (_, JobEvent::OtherHostsAreInTheWay) => {
                self.wait_for("other hosts hold every task that could start");
                self.pick_later(REMOTE_POLL_WHILE_BUSY, now)
            }
            (_, JobEvent::NothingLeft(_)) if self.plan.limits.watch => {
                self.passed_by.clear();
                self.wait_for("nothing is startable; watching the board for new tasks");
                self.pick_later(REMOTE_POLL_WHILE_IDLE, now)
            }
            (_, JobEvent::NothingLeft(stop)) => {
                self.nothing_left = Some(self.passed_by.values().next().cloned().unwrap_or(stop));
                Job::Free
            }
            (
                Job::Working {
                    held,
                    agent,
                    budget,
                },
                JobEvent::Cycled(mut cycled),
            ) => {
                if cycled.judgement.limit == Limit::Budget {
                    cycled.cost = cycled.cost.max(budget.unwrap_or(0.0));
                }
                self.after_cycle(slot, held, agent, &cycled, requests, now)
            }
            (Job::Asking { held, stop, reason }, JobEvent::Answered(reply)) => {
                self.after_question(slot, held, stop, reason, reply)
            }
            (_, JobEvent::Failed(stop)) => {
                self.halt(stop);
                self.free()
            }
            (Job::Working { held, .. }, _) => {
                // The task was withdrawn before its worker was launched.
                self.usage.launches -= u32::from(held.picked.needs_worker);
                self.free()
            }
            _ => self.free(),
        }
    }

    fn after_cycle(
        &mut self,
        slot: Slot,
        mut held: Held,
        agent: usize,
        cycled: &Cycled,
        requests: &Requests,
        now: Timestamp,
    ) -> Job {
        let judgement = &cycled.judgement;
        let verdict = judgement.verdict;
        self.usage.launches -= u32::from(held.picked.needs_worker);
        self.usage.launches += u32::from(cycled.had_worker && verdict != Verdict::Limited);
        self.usage.cost += cycled.cost;
        self.usage.count(verdict, cycled.has_changed, now);

        held.picked.task.clone_from(&cycled.task);
        held.picked.needs_worker = cycled.left
            != Left::Work {
                needs_worker: false,
            };
        held.failures += u32::from(verdict.costs_attempt());
        held.is_granted = false;

        if cycled.left == Left::LostClaim {
            return self.let_go(slot, held, JobOrder::Leave);
        }
        if !verdict.landed() && judgement.halt.is_none() && is_skipped(&held, requests) {
            return self.let_go(slot, held, JobOrder::Park(SKIPPED.to_owned()));
        }

        let ended = Ended {
            judgement,
            task: &cycled.task,
            failures: held.failures,
            has_promised: cycled.has_promised,
        };
        let reason = judgement.in_full();
        match decide(&self.usage, ended, &self.plan.limits, now) {
            Next::Claim | Next::Retry => {}
            Next::WaitUntil(until) => self.plan.roster.limit(agent, judgement.limit, until),
            Next::Stop(stop) => self.halt(stop),
            Next::Park => {
                self.usage.parked_in_a_row += 1;
                return self.let_go(slot, held, JobOrder::Park(reason));
            }
            Next::Ask(stop) => {
                self.order(slot, JobOrder::Ask(stop.reason.clone()));
                return Job::Asking { held, stop, reason };
            }
        }

        match cycled.left {
            Left::Nothing => self.free(),
            Left::BareClaim if verdict == Verdict::Error => {
                self.let_go(slot, held, JobOrder::Release)
            }
            _ => Job::Ready(held),
        }
    }

    fn after_question(
        &mut self,
        slot: Slot,
        mut held: Held,
        stop: Stop,
        reason: String,
        reply: Reply,
    ) -> Job {
        match reply {
            Reply::Skip => self.let_go(slot, held, JobOrder::Park(reason)),
            Reply::TryAgain { needs_worker } => {
                held.picked.needs_worker = needs_worker;
                held.failures = 0;
                held.is_granted = true;
                Job::Ready(held)
            }
            Reply::NobodyIsThere => {
                self.halt(stop);
                // Left as it is, every other host would spend a worker on it in turn.
                let order = if self.plan.is_shared {
                    JobOrder::Park(reason)
                } else {
                    JobOrder::Leave
                };
                self.let_go(slot, held, order)
            }
        }
    }

    fn continue_held_work(&mut self, requests: &Requests, now: Timestamp) {
        let slots: Vec<Slot> = self.jobs.keys().copied().collect();
        for slot in slots {
            if let Some(Job::Ready(held)) = self.jobs.get(&slot) {
                let job = self.continue_with(slot, held.clone(), requests, now);
                self.jobs.insert(slot, job);
            }
        }
    }

    fn continue_with(
        &mut self,
        slot: Slot,
        held: Held,
        requests: &Requests,
        now: Timestamp,
    ) -> Job {
        if is_skipped(&held, requests) {
            return self.let_go(slot, held, JobOrder::Park(SKIPPED.to_owned()));
        }

        match self.turn(requests, Some(&held), now) {
            Turn::Stop(_) => return self.let_go(slot, held, JobOrder::Leave),
            Turn::Away(_, Some(stop)) => {
                self.halt(stop);
                return self.let_go(slot, held, JobOrder::Leave);
            }
            Turn::Away(phase, None) => self.show_wait(phase),
            Turn::Crowded => {}
            Turn::Paused => self.show_pause(),
            // The last launch that the budget allows may be the one that is being picked.
            Turn::Go { .. } if self.is_picking() => {}
            Turn::Go { agent, budget } => {
                self.usage.launches += u32::from(held.picked.needs_worker);
                self.commands.push(Command::Enter(Phase::running()));
                self.order(slot, JobOrder::Cycle { agent, budget });
                return Job::Working {
                    held,
                    agent,
                    budget,
                };
            }
        }
        Job::Ready(held)
    }

    fn start_new_work(&mut self, requests: &Requests, now: Timestamp) {
        let is_free = |job: &Job| matches!(job, Job::Free);
        let mut slots = requests.warm.keys().chain(self.jobs.keys());
        let Some(&slot) = slots.find(|slot| self.jobs.get(slot).is_some_and(is_free)) else {
            return;
        };
        self.wanted.warm = requests.warm.get(&slot).cloned();

        let stop = match self.turn(requests, None, now) {
            // A task that was passed by needs the person, however well the rest went.
            Turn::Stop(stop) if stop.exit == exit::OK && !requests.should_stop => {
                self.passed_by.values().next().cloned().unwrap_or(stop)
            }
            Turn::Stop(stop) => stop,
            _ if self.nothing_left.is_some() => self.nothing_left.clone().expect("it is there"),
            Turn::Paused => return self.show_pause(),
            Turn::Crowded => return,
            // There may be nothing to wait for, or a task for another agent.
            Turn::Away(..) if self.next_agent.is_none() => {
                return self.pick(slot, JobOrder::Look, now);
            }
            Turn::Away(phase, None) => return self.show_wait(phase),
            Turn::Away(_, Some(stop)) => stop,
            Turn::Go { .. } => return self.pick(slot, JobOrder::Pick, now),
        };
        if self.jobs.values().all(is_free) {
            self.commands.push(Command::Finish(stop));
        }
    }

    fn pick(&mut self, slot: Slot, order: fn(Wanted) -> JobOrder, now: Timestamp) {
        let held = self.jobs.values().filter_map(Job::held);
        let busy: BTreeMap<String, Vec<String>> = held
            .map(|held| (held.picked.task.clone(), held.picked.files.clone()))
            .collect();

        // The tasks in hand may be all that `tasks:N` still wants.
        let under_way = self.usage.accepted + busy.len() as u32;
        let has_enough = self.plan.limits.tasks.is_some_and(|most| under_way >= most);
        // A clock that was put back must not hold up the run.
        let is_early =
            now < self.next_pick && self.next_pick <= clock::after(now, REMOTE_POLL_WHILE_IDLE);
        if has_enough || is_early || self.is_picking() {
            return;
        }

        let wanted = Wanted {
            passed_by: self.passed_by.keys().cloned().collect(),
            busy,
            ..self.wanted.clone()
        };
        self.is_pick_stale = false;
        self.jobs.insert(slot, Job::Picking);
        self.order(slot, order(wanted));
    }

    /// For `held` work, or else for the next task.
    fn turn(&self, requests: &Requests, held: Option<&Held>, now: Timestamp) -> Turn {
        let limits = &self.plan.limits;
        let is_granted = held.is_some_and(|held| held.is_granted);
        if requests.is_interrupted {
            return Turn::Stop(Stop::interrupted());
        }
        if let Some(stop) = &self.halt {
            return Turn::Stop(stop.clone());
        }
        if requests.should_stop {
            return Turn::Stop(Stop::new(exit::OK, "a person asked it to stop"));
        }
        if !is_granted && let Some(stop) = self.usage.spent(limits, now) {
            return Turn::Stop(stop);
        }
        if requests.is_paused {
            return Turn::Paused;
        }

        let wanted = held.map(|held| held.picked.agent).or(self.next_agent);
        let wanted = wanted.unwrap_or(0);
        let is_exempt = held.is_some_and(|held| held.is_granted || !held.picked.needs_worker);
        let outlook = Outlook {
            limits: if is_exempt {
                &Limits::default()
            } else {
                limits
            },
            quota: &requests.quota,
            working: self.working().map(|(agent, _)| agent).collect(),
            now,
        };

        let promised = self.working().filter_map(|(_, budget)| budget).sum();
        let budget = self.usage.budget(limits, promised, self.jobs.len());
        match self.plan.roster.choose(wanted, &outlook) {
            Readiness::Ready(_) if budget == Some(0.0) && promised > 0.0 => Turn::Crowded,
            Readiness::Ready(agent) => Turn::Go { agent, budget },
            Readiness::Crowded => Turn::Crowded,
            Readiness::Away(absence) => {
                let stop = self.usage.will_not_wait(&absence, limits, now);
                Turn::Away(Phase::waiting(absence.reason, Some(absence.until)), stop)
            }
        }
    }

    /// The agent and the budget of each cycle under way.
    fn working(&self) -> impl Iterator<Item = (usize, Option<f64>)> {
        self.jobs.values().filter_map(|job| match job {
            Job::Working { agent, budget, .. } => Some((*agent, *budget)),
            _ => None,
        })
    }

    fn is_picking(&self) -> bool {
        self.jobs.values().any(|job| matches!(job, Job::Picking))
    }

    fn pick_later(&mut self, longest_remote_wait: Duration, now: Timestamp) -> Job {
        let mut wait = LOCAL_POLL;
        if self.plan.is_shared {
            wait = (FIRST_REMOTE_POLL * (1 << self.empty_picks.min(8))).min(longest_remote_wait);
        }
        self.empty_picks += 1;
        if !self.is_pick_stale {
            self.next_pick = clock::after(now, wait);
        }
        Job::Free
    }

    /// A task that is let go of may be what another was waiting for.
    fn free(&mut self) -> Job {
        self.next_pick = Timestamp::MIN;
        self.next_agent = None;
        self.is_pick_stale = true;
        Job::Free
    }

    fn let_go(&mut self, slot: Slot, held: Held, order: JobOrder) -> Job {
        self.order(slot, order);
        Job::LettingGo(held)
    }

    fn halt(&mut self, stop: Stop) {
        if self.halt.is_none() {
            self.halt = Some(stop);
            self.commands.push(Command::BeginHalting);
        }
    }

    fn show_pause(&mut self) {
        let reason = "a person paused it; `ralphloop resume` goes on";
        self.show_wait(Phase::new(State::Paused, reason));
    }

    fn show_wait(&mut self, phase: Phase) {
        if self.working().next().is_none() {
            self.commands.push(Command::Enter(phase));
        }
    }

    fn wait_for(&mut self, reason: &str) {
        self.commands
            .push(Command::Enter(Phase::waiting(reason, None)));
    }

    fn order(&mut self, slot: Slot, order: JobOrder) {
        self.commands.push(Command::Job(slot, order));
    }
}

fn is_skipped(held: &Held, requests: &Requests) -> bool {
    requests.skip.contains(&held.picked.task)
}

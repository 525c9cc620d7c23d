//! The loop of one job: wait for a turn, pick, run a cycle, and do as [`decide()`] says. One job or many, it is this.

use std::time::Duration;

use super::decide::{self, Next, decide};
use super::event::{Order, Phase, State, Stop, Verdict};
use super::history::Answer;
use super::holding::Holding;
use super::pick::{self, Pick};
use super::queue::Tip;
use super::run::Run;
use super::workspace::Workspace;
use super::{accept, cycle, desk, gate, lock, park, sync};
use crate::agent::Agent;
use crate::board::Status;
use crate::process::TICK;
use crate::util::clock;
use crate::util::error::{Result, exit};

struct Job<'a> {
    run: &'a Run,
    slot: u32,
    desk: Option<Workspace>,
    holding: Option<Holding>,
    /// How often this run has failed at the task that is held.
    failures: u32,
    /// The person asked for the next attempt, so no budget refuses it.
    granted: bool,
}

pub fn work(run: &Run, slot: u32) {
    let mut job = Job {
        run,
        slot,
        desk: None,
        holding: None,
        failures: 0,
        granted: false,
    };
    let ended = job.turns().and_then(|stop| job.leave().map(|()| stop));
    match ended {
        Ok(stop) => run.ledger().finish = Some(stop),
        Err(error) => run.halt(error.into()),
    }
    job.let_go();
}

impl<'a> Job<'a> {
    fn space(&self) -> &Workspace {
        self.desk.as_ref().unwrap_or(&self.run.home)
    }

    fn turns(&mut self) -> Result<Stop> {
        let run = self.run;
        loop {
            let agent = match self.wait_for_turn()? {
                Ok(agent) => agent,
                Err(stop) => return Ok(stop),
            };
            let turn = lock(&run.picking);
            let (tally, busy) = {
                let ledger = run.ledger();
                (ledger.tally.clone(), ledger.running.len() as u32)
            };
            if let Some(stop) =
                decide::spent(&tally, &run.limits, clock::now()).filter(|_| !self.granted)
            {
                return Ok(stop);
            }
            if self.is_withdrawn()? {
                self.leave()?;
            }
            let picked = match self.holding.take() {
                Some(holding) => Pick::Work(Box::new(holding), None),
                // The tasks in hand may be all that `tasks:N` still wants.
                None if run
                    .limits
                    .tasks
                    .is_some_and(|most| tally.accepted + busy >= most) =>
                {
                    Pick::Later(None)
                }
                None => pick::next(run, self.slot)?,
            };
            match picked {
                Pick::Nothing(stop) => return Ok(stop),
                Pick::Later(reason) => {
                    drop(turn);
                    let pause = Duration::from_millis(if run.remote.is_some() {
                        fastrand::u64(500..1500)
                    } else {
                        250
                    });
                    reason.map_or(Ok(()), |reason| run.enter(Phase::waiting(reason, None)))?;
                    run.nap(pause);
                }
                Pick::Work(holding, tip) => {
                    let launches = u32::from(holding.summary.is_none());
                    run.ledger().tally.launches += launches;
                    drop(turn);
                    run.enter(Phase::running())?;
                    let holding = self.take_up(*holding, tip)?;
                    self.cycle(holding, agent, launches)?;
                }
            }
        }
    }

    /// Waits while the loop is paused or every agent is limited, and returns the first agent that is not.
    fn wait_for_turn(&mut self) -> Result<Result<&'a Agent, Stop>> {
        let run = self.run;
        loop {
            if self.is_skipped() {
                self.park("a person skipped it")?;
            }
            let (now, (tally, limited)) = (clock::now(), {
                let ledger = run.ledger();
                (ledger.tally.clone(), ledger.limited.clone())
            });
            if let Some(stop) = run
                .must_stop()
                .or_else(|| decide::spent(&tally, &run.limits, now).filter(|_| !self.granted))
            {
                return Ok(Err(stop));
            }
            let back = |agent: &Agent| {
                limited
                    .get(&agent.name)
                    .copied()
                    .filter(|until| *until > now)
            };
            let agent = run
                .settings
                .agents
                .iter()
                .min_by_key(|agent| back(agent))
                .expect("a run has an agent");
            match back(agent) {
                _ if run.history(|history| history.run.paused) => {
                    // What changes during a pause is the person's, as during any wait.
                    self.holding
                        .iter_mut()
                        .for_each(|holding| holding.waiting = true);
                    if run.ledger().activities.is_empty() {
                        run.enter(Phase {
                            state: State::Paused,
                            reason: Some("a person paused it; `ralphloop resume` goes on".into()),
                            resumes_at: None,
                        })?;
                    }
                }
                Some(until) => match decide::will_not_wait(&tally, until, &run.limits, now) {
                    Some(stop) => return Ok(Err(stop)),
                    None => run.enter(Phase::waiting(
                        format!("{} is limited", agent.name),
                        Some(until),
                    ))?,
                },
                None => return Ok(Ok(agent)),
            }
            run.nap(2 * TICK);
        }
    }

    /// Whether a person has blocked, released or finished the task between its cycles. Picking says what then.
    fn is_withdrawn(&self) -> Result<bool> {
        let Some(id) = self
            .holding
            .as_ref()
            .and_then(|holding| holding.task.as_ref())
            .filter(|_| self.run.remote.is_none())
        else {
            return Ok(false);
        };
        Ok(self.run.home.store.load()?.status_of(id) != Some(&Status::InProgress))
    }

    fn is_skipped(&self) -> bool {
        self.holding.as_ref().is_some_and(|holding| {
            holding.task.is_some() && self.run.history(|history| history.run.skip == holding.task)
        })
    }

    /// Makes the workspace ready for a holding. If that fails before any work, the claim is given back.
    fn take_up(&mut self, mut holding: Holding, tip: Option<Box<Tip>>) -> Result<Holding> {
        let run = self.run;
        if let Some(tip) = &tip {
            if self.desk.is_none() {
                self.desk = Some(desk::open(run, self.slot, &tip.commit)?);
            }
            run.hold(self.slot, Some(&holding))?;
        }
        let space = self.space();
        let ready = (|| {
            tip.iter()
                .try_for_each(|tip| desk::prepare(run, space, &mut holding, tip))?;
            if holding.tree.is_none() && holding.arriving.is_none() && !run.settings.is_free() {
                gate::baseline(run, space)?;
            }
            park::restore(run, space, &mut holding)?;
            match holding.protected.is_empty() || holding.tree.is_some() {
                true => Ok(()),
                false => Err(cycle::protected(holding.protected.keys(), holding.id())
                    .exits(exit::NEEDS_PERSON)),
            }
        })();
        if ready.is_err()
            && holding.tree.is_none()
            && holding.protected.is_empty()
            && holding.arriving.is_none()
        {
            park::release(run, space, &holding)?;
        }
        ready.map(|()| holding)
    }

    fn cycle(&mut self, holding: Holding, agent: &Agent, launches: u32) -> Result<()> {
        let (run, is_fresh) = (self.run, holding.tree.is_none());
        let outcome = cycle::run(run, self.space(), holding, Some(agent))?;
        let (verdict, now) = (outcome.judgement.verdict, clock::now());
        (self.holding, self.granted) = (outcome.holding, false);
        self.failures += u32::from(verdict.costs_attempt());
        let tally = {
            let tally = &mut run.ledger().tally;
            tally.count(verdict, outcome.changed, now);
            tally.launches -= if verdict == Verdict::Limited {
                launches
            } else {
                0
            };
            tally.clone()
        };
        if verdict.landed() {
            self.landed(&outcome.task)?;
        } else if self.is_skipped() && outcome.judgement.halt.is_none() {
            return self.park("a person skipped it");
        } else if run
            .remote
            .as_ref()
            .is_some_and(|remote| !remote.holds(&outcome.task))
        {
            return self.leave();
        } else if let Some(holding) = self
            .holding
            .take_if(|holding| verdict == Verdict::Error && is_fresh && !holding.has_work())
        {
            park::release(run, self.space(), &holding)?;
        }
        let cycle = decide::Cycle {
            judgement: &outcome.judgement,
            task: &outcome.task,
            failures: self.failures,
            promised: outcome.promised,
        };
        match decide(&tally, cycle, &run.limits, now) {
            Next::Claim | Next::Retry => {}
            Next::WaitUntil(until) => drop(run.ledger().limited.insert(agent.name.clone(), until)),
            Next::Park => {
                run.ledger().tally.parked_in_a_row += 1;
                self.park(&outcome.judgement.reason)?;
            }
            Next::Ask(stop) => self.ask(stop, &outcome.judgement.reason)?,
            Next::Stop(stop) => run.halt(stop),
        }
        Ok(())
    }

    fn landed(&mut self, id: &str) -> Result<()> {
        let run = self.run;
        let board = run
            .settings
            .config
            .push
            .then(|| self.space().store.load().ok())
            .flatten();
        let commands = board
            .and_then(|board| board.get(id).ok())
            .map(|task| task.list("commands"));
        // After a split, the first piece is claimed like any task, and finds its work in the journal.
        self.holding = None;
        self.let_go_of(id);
        *lock(&run.baseline) = Some(Ok(()));
        sync::push(run, &commands.unwrap_or_default())
    }

    /// Puts a failure to the person at the terminal. With nobody there, the loop stops.
    fn ask(&mut self, stop: Stop, reason: &str) -> Result<()> {
        let (run, task) = (
            self.run,
            self.holding
                .as_ref()
                .and_then(|holding| holding.task.clone()),
        );
        let how = "Type your answer for the next attempt, or a question ending in `?`. Or /why, /retry, /accept, /skip, /stop.";
        match (run.ask(task.as_deref(), &stop.reason, &[], how)?, &task) {
            (Some(Answer::Order(Order::Skip)), Some(_)) => self.park(reason),
            (Some(answer), _) => {
                if let Some(id) = &task {
                    self.space().store.mark(|board| board.reopen(id))?;
                }
                if let Some(holding) = self
                    .holding
                    .take_if(|_| answer == Answer::Order(Order::Accept))
                {
                    self.holding = Some(accept::vouch(self.space(), holding)?);
                }
                (self.failures, self.granted) = (0, true);
                Ok(())
            }
            (None, _) => {
                run.halt(stop);
                // Left as it is, every other host would spend a worker on it in turn.
                if run.remote.is_some() {
                    self.park(reason)
                } else {
                    Ok(())
                }
            }
        }
    }

    fn park(&mut self, reason: &str) -> Result<()> {
        let Some(holding) = self.holding.take() else {
            return Ok(());
        };
        let id = holding.id().to_owned();
        park::park(self.run, self.space(), holding, Some(reason))?;
        self.let_go_of(&id);
        Ok(())
    }

    /// Unfinished work stays in the person's tree, but leaves a desk for its branch.
    fn leave(&mut self) -> Result<()> {
        let Some(holding) = self.holding.take() else {
            return Ok(());
        };
        let id = holding.id().to_owned();
        if let Some(desk) = &self.desk {
            park::park(self.run, desk, holding, None)?;
        }
        self.let_go_of(&id);
        Ok(())
    }

    fn let_go_of(&mut self, id: &str) {
        self.failures = 0;
        self.run.ledger().running.remove(id);
        self.run.announce();
    }

    /// So that no other job waits for one that has ended.
    fn let_go(&mut self) {
        let held = self.run.history(|history| {
            history
                .holdings
                .get(&self.slot)
                .map(|holding| holding.id().to_owned())
        });
        self.run.ledger().activities.remove(&self.slot);
        self.let_go_of(&held.unwrap_or_default());
    }
}

//! What the scheduler hears, and what it says.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Slot;
use crate::model::judgement::Judgement;
use crate::model::quota::Quota;
use crate::model::stop::{Phase, Stop};
use crate::run::select::Wanted;

/// What the person has asked for so far, and what is known of their plans.
#[derive(Debug, Clone, Default)]
pub struct Requests {
    pub is_paused: bool,
    pub should_stop: bool,
    pub is_interrupted: bool,
    /// The tasks to park.
    pub skip: BTreeSet<String>,
    pub quota: Quota,
    /// By slot, a task whose session can go on only there.
    pub warm: BTreeMap<Slot, String>,
}

#[derive(Debug)]
pub enum Input {
    /// Time has passed.
    Tick,
    Job(Slot, JobEvent),
}

/// A job's answer to a [`JobOrder`].
#[derive(Debug)]
pub enum JobEvent {
    Picked(Picked),
    /// There is a task to pick, for this one of the run's agents.
    Saw {
        agent: usize,
    },
    /// This task needs a person first, for this reason.
    PassedBy(String, Stop),
    /// Nothing can start until another job has finished.
    OthersAreInTheWay,
    OtherHostsAreInTheWay,
    /// Nothing can start, and no work is under way that could change that.
    NothingLeft(Stop),
    Cycled(Box<Cycled>),
    Answered(Reply),
    /// It holds nothing any more.
    Freed,
    Failed(Stop),
}

#[derive(Debug, Clone, Default)]
pub struct Picked {
    /// Empty for a free prompt, and when the worker is to choose.
    pub task: String,
    pub files: Vec<String>,
    pub needs_worker: bool,
    /// The one of the run's agents that it is routed to.
    pub agent: usize,
}

#[derive(Debug)]
pub struct Cycled {
    pub judgement: Judgement,
    pub task: String,
    pub had_worker: bool,
    pub has_changed: bool,
    pub has_promised: bool,
    pub cost: f64,
    pub left: Left,
}

/// What a cycle left its job with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Left {
    Nothing,
    /// A claim on which nothing has been done.
    BareClaim,
    Work {
        needs_worker: bool,
    },
    /// Work on a task that another host has taken over.
    LostClaim,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reply {
    TryAgain { needs_worker: bool },
    Skip,
    NobodyIsThere,
}

#[derive(Debug, PartialEq)]
pub enum Command {
    Job(Slot, JobOrder),
    Enter(Phase),
    /// The run will stop once the cycles under way have ended.
    BeginHalting,
    Finish(Stop),
}

#[derive(Debug, PartialEq)]
pub enum JobOrder {
    Pick(Wanted),
    /// Say what a pick would find, and claim nothing.
    Look(Wanted),
    /// Run a cycle with this one of the run's agents, and at most this many dollars.
    Cycle {
        agent: usize,
        budget: Option<f64>,
    },
    Ask(String),
    /// Block the task for this reason, and move its work to a branch.
    Park(String),
    /// Let go of unfinished work, to be resumed by a later run.
    Leave,
    /// Give the claim back.
    Release,
}

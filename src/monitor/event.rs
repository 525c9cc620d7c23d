//! What the journal holds. These shapes are stored by users, so fields are only ever added.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::holding::Holding;
use crate::agent::Tokens;
use crate::agent::summary::Summary;
use crate::board::Task;
use crate::checks::{Check, Proof};
use crate::util::error::{Error, exit};

pub const VERSION: u32 = 1;

/// One line of the journal.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The format's version.
    pub v: u32,
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Run(Start),
    /// A slot takes up a task, or lets it go. Slot 0 is the person's work tree, and the others are worktrees.
    Hold {
        slot: u32,
        holding: Option<Box<Holding>>,
    },
    /// A step of a cycle is about to be taken.
    Step(Box<Progress>),
    /// A cycle has ended, and left this behind.
    Cycle {
        slot: u32,
        record: Box<Record>,
        holding: Option<Box<Holding>>,
    },
    /// A task's unfinished work has left its slot for a branch.
    Shelved {
        slot: u32,
        task: String,
        branch: Option<String>,
        reason: Option<String>,
    },
    Phase(Phase),
    /// The loop waits for a person's answer.
    Ask {
        task: Option<String>,
        question: String,
        /// The only answers that it takes. With none, any words are an answer, and go to the next worker.
        #[serde(default)]
        choices: Vec<String>,
    },
    Note {
        task: Option<String>,
        text: String,
    },
    Control {
        order: Order,
        task: Option<String>,
    },
    Stop(Stop),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Start {
    pub pid: u32,
    /// The arguments that start this run again.
    pub args: Vec<String>,
    /// Where they were typed.
    #[serde(default)]
    pub folder: String,
    pub agent: String,
    /// The flags that choose the same agent.
    #[serde(default)]
    pub agent_args: Vec<String>,
    #[serde(default)]
    pub shared: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Worker,
    Gate,
    Commit,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub slot: u32,
    pub step: Step,
    pub record: Record,
    pub holding: Holding,
    /// The task as it is to be judged.
    pub task: Option<Task>,
    /// The line by which this cycle's commit can be found.
    #[serde(default)]
    pub trailer: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Accepted,
    Split,
    Rejected,
    Failed,
    Blocked,
    Limited,
    Error,
    #[default]
    Interrupted,
}

impl Verdict {
    pub fn landed(self) -> bool {
        matches!(self, Self::Accepted | Self::Split)
    }

    /// Whether the worker had its chance and did not finish.
    pub fn costs_attempt(self) -> bool {
        matches!(self, Self::Rejected | Self::Failed | Self::Blocked)
    }
}

/// One cycle, as `ralphloop log --json` prints it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Record {
    pub cycle: u32,
    pub task: Option<String>,
    pub attempt: u32,
    pub agent: String,
    pub verdict: Verdict,
    pub reason: String,
    pub proof: Proof,
    pub summary: Option<Summary>,
    pub checks: Vec<Check>,
    pub commit: Option<String>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
    /// Where the work began, when the worker made commits of its own before `commit`.
    pub base: Option<String>,
    pub title: String,
    pub model: Option<String>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub seconds: f64,
    /// The output or message that shows why it did not land.
    pub detail: String,
    /// Commands that the agent's permissions refused.
    pub denied: Vec<String>,
    /// The first of the files that only the checks made.
    pub uncommitted: Vec<String>,
    /// How often the checks ran: more than once when the tip moved or a hook rewrote files.
    pub gates: u32,
    pub transcript: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Idle,
    Running,
    Paused,
    Waiting,
    Halted,
    Finished,
    Interrupted,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Phase {
    pub state: State,
    pub reason: Option<String>,
    #[schemars(with = "Option<String>")]
    pub resumes_at: Option<Timestamp>,
}

impl Phase {
    pub fn running() -> Self {
        Self {
            state: State::Running,
            ..Self::default()
        }
    }

    pub fn waiting(reason: impl Into<String>, resumes_at: Option<Timestamp>) -> Self {
        Self {
            state: State::Waiting,
            reason: Some(reason.into()),
            resumes_at,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Pause,
    Resume,
    Stop,
    StopNow,
    Retry,
    Accept,
    Skip,
}

/// Why a run ended, and what to type next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub exit: u8,
    pub reason: String,
    pub next: Vec<String>,
}

impl Stop {
    pub fn new(exit: u8, reason: impl Into<String>) -> Self {
        Self {
            exit,
            reason: reason.into(),
            next: Vec::new(),
        }
    }

    pub fn then(mut self, next: impl Into<String>) -> Self {
        self.next.push(next.into());
        self
    }

    pub fn interrupted() -> Self {
        Self::new(
            exit::INTERRUPTED,
            "it was interrupted; unfinished work is kept",
        )
    }

    pub fn state(&self) -> State {
        match self.exit {
            exit::OK => State::Finished,
            exit::INTERRUPTED => State::Interrupted,
            _ => State::Halted,
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error.exit {
            exit::INTERRUPTED => Self::interrupted(),
            exit => Self {
                exit,
                reason: error.cause,
                next: error.hints,
            },
        }
    }
}

macro_rules! shown_as_stored {
    ($($kind:ty),*) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&format!("{self:?}").to_lowercase())
            }
        }
    )*};
}
shown_as_stored!(Verdict, State);

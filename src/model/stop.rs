//! Where a run is, and why it ended.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::error::{Error, exit};
use crate::util::{clock, text};

/// Cycles without a change, or tasks parked, in a row, after which the cause is probably elsewhere.
pub const IN_A_ROW: u32 = 3;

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

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Phase {
    pub state: State,
    pub reason: Option<String>,
    #[schemars(with = "Option<String>")]
    pub resumes_at: Option<Timestamp>,
}

impl Phase {
    pub fn new(state: State, reason: impl Into<String>) -> Self {
        Self {
            state,
            reason: Some(reason.into()),
            resumes_at: None,
        }
    }

    pub fn running() -> Self {
        Self {
            state: State::Running,
            ..Self::default()
        }
    }

    pub fn waiting(reason: impl Into<String>, resumes_at: Option<Timestamp>) -> Self {
        Self {
            resumes_at,
            ..Self::new(State::Waiting, reason)
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.state, State::Running | State::Paused | State::Waiting)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.state)?;
        if let Some(reason) = &self.reason {
            write!(f, ": {}", text::head(&text::line(reason), 200))?;
        }
        if let Some(time) = self.resumes_at {
            write!(f, "; it resumes at {}", clock::shown(time))?;
        }
        Ok(())
    }
}

/// Why a run ended, and what to type next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub exit: u8,
    pub reason: String,
    pub next: Vec<String>,
    /// The task that it stopped over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(default)]
    pub kind: StopReason,
}

/// The reasons to stop that other code must tell apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    TaskIsBlocked,
    NothingIsStartable,
    /// The worker of a free prompt said that nothing is left to do.
    PromptIsComplete,
    #[default]
    Other,
}

impl Stop {
    pub fn new(exit: u8, reason: impl Into<String>) -> Self {
        Self {
            exit,
            reason: reason.into(),
            next: Vec::new(),
            task: None,
            kind: StopReason::Other,
        }
    }

    /// A free prompt's `id` is empty.
    pub fn about(mut self, id: &str) -> Self {
        self.task = Some(id.to_owned()).filter(|id| !id.is_empty());
        self
    }

    pub fn of_kind(self, kind: StopReason) -> Self {
        Self { kind, ..self }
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
                next: error.hints,
                ..Self::new(exit, error.cause)
            },
        }
    }
}

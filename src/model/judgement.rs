//! How a cycle ends.

use jiff::Timestamp;

use super::record::Verdict;
use super::stop::{Stop, StopReason};
use crate::board::Status;
use crate::util::error::{Error, exit};
use crate::util::text;

/// The command that answers a task's question.
pub fn how_to_answer(id: &str) -> String {
    format!("ralphloop say --task {} \"your answer\"", text::quoted(id))
}

#[derive(Debug, Clone, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    /// What shows it: a check's output, or the worker's last words.
    pub detail: String,
    /// No retry can mend this, and the loop stops so.
    pub halt: Option<Stop>,
    /// What the person can do about it, where that is not to answer a question.
    pub remedy: Option<String>,
    /// When a usage limit ends.
    pub resets: Option<Timestamp>,
    /// What a limit holds back.
    pub limit: Limit,
    /// The worker could mend it, if told.
    pub is_mendable: bool,
    /// The worker's report was not at fault, so the next try can begin at the gate.
    pub report_stands: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Limit {
    Account,
    /// The account's other models may still serve.
    Model,
    /// Nothing: the worker has only spent its part of `cost:`.
    Budget,
}

/// The verdict for an error that is no fault of the work: the loop halts, and the next run begins
/// at the gate.
pub fn halt(error: Error) -> NotLanded {
    if error.exit == exit::INTERRUPTED {
        return error.into();
    }
    Judgement::halting(Verdict::Rejected, error)
        .resuming_at_gate()
        .into()
}

/// Why a cycle goes no further. Each step of a cycle passes this up with `?`.
#[derive(Debug)]
pub enum NotLanded {
    Judged(Box<Judgement>),
    /// The cycle stays open, exactly as after a crash.
    Error(Error),
}

impl From<Judgement> for NotLanded {
    fn from(judgement: Judgement) -> Self {
        Self::Judged(Box::new(judgement))
    }
}

impl From<Error> for NotLanded {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Judgement {
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            detail: String::new(),
            halt: None,
            remedy: None,
            resets: None,
            limit: Limit::Account,
            is_mendable: false,
            report_stands: false,
        }
    }

    pub fn rejected(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Rejected, reason)
    }

    /// The work is good, and can be accepted once the person has carried out the `remedy`.
    pub fn blocked_until(reason: &str, remedy: &str, task: Option<&str>) -> Self {
        let mut remedy = remedy.to_owned();
        if let Some(id) = task {
            remedy += &format!(", then run `ralphloop accept {}`", text::quoted(id));
        }
        Self {
            remedy: Some(remedy),
            ..Self::new(Verdict::Blocked, reason)
        }
    }

    /// The reason, with any remedy: what a blocked task's entry on the board says.
    pub fn in_full(&self) -> String {
        match &self.remedy {
            Some(remedy) => format!("{}: {remedy}", self.reason),
            None => self.reason.clone(),
        }
    }

    /// A verdict after which the loop stops, for the reason and with the advice of `error`.
    pub fn halting(verdict: Verdict, error: Error) -> Self {
        Self {
            halt: Some(error.clone().into()),
            ..Self::new(verdict, error.cause)
        }
    }

    /// A person gave the running task this `status`, or removed it.
    pub fn cancelled(id: &str, status: Option<&Status>) -> Self {
        let (verdict, what) = match status {
            Some(Status::Blocked) => (Verdict::Blocked, "blocked"),
            Some(_) => (Verdict::Interrupted, "released"),
            None => (Verdict::Interrupted, "split or deleted"),
        };
        let cause = format!("a person {what} {id} during the cycle, so it is not committed");
        let error =
            Error::needs_person(cause).hint("`ralphloop status` shows where its changes are");
        Self::halting(verdict, error)
    }

    pub fn showing(self, detail: &str) -> Self {
        Self {
            detail: text::tail(text::clean(detail).trim(), 4000),
            ..self
        }
    }

    pub fn mendable(self) -> Self {
        Self {
            is_mendable: true,
            ..self
        }
    }

    /// The worker is not at fault, so the next try begins at the gate.
    pub fn resuming_at_gate(self) -> Self {
        Self {
            report_stands: true,
            ..self
        }
    }

    /// The stop for a task that is blocked or out of retries. A free prompt's `id` is empty.
    pub fn stop_for(&self, id: &str) -> Stop {
        let stop = self.stop_with_advice(id).about(id);
        match self.verdict {
            Verdict::Blocked => stop.of_kind(StopReason::TaskIsBlocked),
            _ => stop,
        }
    }

    fn stop_with_advice(&self, id: &str) -> Stop {
        let Self {
            verdict, reason, ..
        } = self;
        let task = text::quoted(id);
        if let Some(remedy) = &self.remedy {
            let name = if id.is_empty() { "the work" } else { id };
            return Stop::new(exit::NEEDS_PERSON, format!("{name} is blocked: {reason}"))
                .then(remedy);
        }

        match (verdict, id) {
            (Verdict::Blocked, "") => Stop::new(
                exit::NEEDS_PERSON,
                format!("the worker is blocked: {reason}"),
            )
            .then("ralphloop say \"your answer\""),
            (Verdict::Blocked, _) => {
                let answer = how_to_answer(id);
                Stop::new(exit::NEEDS_PERSON, format!("{id} is blocked: {reason}"))
                    .then(format!("{answer} && workboard edit unblock {task}"))
            }
            (_, "") => Stop::new(exit::FAILED, format!("the cycle is {verdict}: {reason}"))
                .then("`ralphloop log` shows why; `retries:N` lets it go on"),
            _ => {
                let ended = match verdict {
                    Verdict::Failed => "failed",
                    _ => "was rejected",
                };
                Stop::new(exit::FAILED, format!("{id} {ended}: {reason}"))
                    .then(format!("`ralphloop log {task}` shows why"))
            }
        }
    }
}

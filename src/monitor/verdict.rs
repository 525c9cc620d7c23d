//! Judges an attempt from what was seen of it. Everything here is a pure function.

use jiff::Timestamp;

use super::audit::Audit;
use super::event::{Stop, Verdict};
use crate::agent::failure::Kind;
use crate::agent::summary::{self, Summary};
use crate::agent::worker::Finished;
use crate::board::{Status, Task};
use crate::process::Ending;
use crate::util::error::{Error, exit};
use crate::util::text;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    /// What shows it: a check's output, or the worker's last words.
    pub detail: String,
    /// No retry can mend this, and the loop stops so.
    pub halt: Option<Stop>,
    pub resets: Option<Timestamp>,
    /// The worker's report was not at fault, so the next try can begin at the gate.
    pub report_stands: bool,
}

impl Judgement {
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            ..Self::default()
        }
    }

    pub fn showing(self, detail: &str) -> Self {
        Self {
            detail: text::tail(text::clean(detail).trim(), 4000),
            ..self
        }
    }

    /// A verdict after which the loop stops, for the reason and with the advice of `error`.
    pub fn halting(verdict: Verdict, error: Error) -> Self {
        Self {
            halt: Some(error.clone().into()),
            ..Self::new(verdict, error.cause)
        }
    }

    pub fn standing(self) -> Self {
        Self {
            report_stands: true,
            ..self
        }
    }
}

/// What the audit alone decides.
pub fn of_audit(audit: &Audit, id: &str) -> Option<Judgement> {
    if let Some(status) = &audit.cancelled {
        let (verdict, what) = match status {
            Some(Status::Blocked) => (Verdict::Blocked, "blocked"),
            Some(_) => (Verdict::Interrupted, "released"),
            None => (Verdict::Interrupted, "split or deleted"),
        };
        let cause = format!("a person {what} {id} during the cycle, so it is not committed");
        return Some(Judgement::halting(
            verdict,
            Error::needs_person(cause).hint("`ralphloop status` shows where its changes are"),
        ));
    }
    let copy = audit
        .copy
        .as_ref()
        .map(|copy| format!("The board as it was left: {}", copy.display()))
        .unwrap_or_default();
    let reason = format!(
        "a worker may not {}; that was undone",
        text::join_limited(&audit.violations, 4)
    );
    (!audit.violations.is_empty()).then(|| Judgement::new(Verdict::Rejected, reason).showing(&copy))
}

/// What the way an agent ended decides, whatever it said.
pub fn of_ending(finished: &Finished) -> Option<Judgement> {
    let failed = |reason: String| {
        Judgement::new(Verdict::Failed, reason).showing(&format!(
            "{}\n{}",
            text::tail(&finished.report.message, 1000),
            finished.stderr
        ))
    };
    match (finished.ending, &finished.fault, &finished.report.failure) {
        (Ending::Interrupted, ..) => Some(Judgement::new(
            Verdict::Interrupted,
            "the worker was stopped",
        )),
        (_, Some(fault), _) => Some(Judgement::halting(Verdict::Error, fault.clone())),
        (_, _, Some(failure)) if matches!(failure.kind, Kind::Limit | Kind::Unavailable) => {
            Some(Judgement {
                resets: failure.resets,
                ..Judgement::new(Verdict::Limited, &failure.message)
            })
        }
        (Ending::TimedOut, ..) => Some(failed(
            "the worker timed out (`--timeout` gives it longer)".to_owned(),
        )),
        (_, _, Some(failure)) => Some(failed(format!("the agent failed: {}", failure.message))),
        (Ending::Exited(0) | Ending::Dismissed, ..) => None,
        (ending, ..) => Some(failed(format!("the worker {ending}"))),
    }
}

/// What the worker's own account decides. `None` means that the gate must judge.
pub fn of_summary(
    summary: Option<&Summary>,
    message: &str,
    task: Option<&Task>,
    is_free: bool,
) -> Option<Judgement> {
    let Some(summary) = summary else {
        let last_words = text::clean(message)
            .lines()
            .rev()
            .find(|line| !line.trim().is_empty())
            .map(|line| text::fit(line, 200));
        let reason = format!(
            "no summary{}",
            last_words
                .map(|words| format!("; it ended with: {words}"))
                .unwrap_or_default()
        );
        return (!is_free)
            .then(|| Judgement::new(Verdict::Failed, reason).showing(&text::tail(message, 1000)));
    };
    let own_reason = || {
        summary
            .failure_reason
            .clone()
            .or(summary.work_done.clone())
            .unwrap_or("the worker gave no reason".to_owned())
    };
    let rejected = |reason: String| Some(Judgement::new(Verdict::Rejected, reason));
    match (
        summary.status,
        task.and_then(|task| summary.other_task(&task.id())),
    ) {
        (_, Some(other)) => rejected(format!("its summary is for another task, {other}")),
        (summary::Status::Blocked, _) => Some(Judgement::new(Verdict::Blocked, own_reason())),
        (summary::Status::Failure, _) => Some(Judgement::new(Verdict::Failed, own_reason())),
        (summary::Status::Success, _) if task.is_none() && !is_free => {
            rejected("it claimed none of the ready tasks".to_owned())
        }
        (summary::Status::Success, _) => {
            rejected(format!("its own summary says {}", summary.admission()?))
        }
    }
}

pub fn of_no_change(task: Option<&Task>, has_work: bool) -> Option<Judgement> {
    let files = task
        .map(|task| task.list("files"))
        .filter(|files| !files.is_empty() && !has_work)?;
    Some(Judgement::new(
        Verdict::Rejected,
        format!(
            "nothing changed, though the task lists {}",
            text::join_limited(files, 3)
        ),
    ))
}

/// Adds to a failure the commands that the agent's permissions refused, and the setting that allows them.
pub fn with_denials(mut judgement: Judgement, denied: &[String]) -> Judgement {
    if let Some(first) = denied.first().filter(|_| judgement.verdict.costs_attempt()) {
        let program = text::fit(first.split_whitespace().next().unwrap_or_default(), 40);
        judgement.reason += &format!(
            " (it was denied `{}`; `allow = [\"{program} *\"]` in ralphloop.toml permits that)",
            text::fit(first, 80)
        );
    }
    judgement
}

/// The stop for a task that is blocked or out of retries.
pub fn stop_for(judgement: &Judgement, id: &str) -> Stop {
    let task = text::quoted(id);
    match (judgement.verdict, id) {
        (Verdict::Blocked, "") => Stop::new(exit::NEEDS_PERSON, format!("the worker is blocked: {}", judgement.reason))
            .then("ralphloop say \"your answer\""),
        (Verdict::Blocked, _) => Stop::new(exit::NEEDS_PERSON, format!("{id} is blocked: {}", judgement.reason))
            .then(format!("ralphloop say --task {task} \"your answer\" && workboard edit unblock {task}")),
        (verdict, "") => Stop::new(exit::FAILED, format!("the cycle is {verdict}: {}", judgement.reason))
            .then("`ralphloop log` shows why; `retries:N` lets it go on"),
        (verdict, _) => Stop::new(
            exit::FAILED,
            format!(
                "{id} {}: {}",
                if verdict == Verdict::Failed { "failed" } else { "was rejected" },
                judgement.reason
            ),
        )
        .then(format!("`ralphloop log {task}` shows why; `ralphloop accept {task}` checks it again in your tree, where you can mend it")),
    }
}

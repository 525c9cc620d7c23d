//! Judges an attempt from what was seen of it. Everything here is a pure function.

use super::open_cycle::OpenCycle;
use crate::agent::failure::{AgentFailure, Kind};
use crate::agent::summary::{Status, Summary};
use crate::agent::worker::Finished;
use crate::board::Task;
use crate::model::judgement::{Judgement, Limit};
use crate::model::record::Verdict;
use crate::process::Ending;
use crate::util::text;

/// `Ok` means that nothing speaks against the attempt so far.
type Unopposed = Result<(), Box<Judgement>>;

/// What the way an agent ended decides, whatever it said.
pub fn of_ending(finished: &Finished) -> Unopposed {
    let failed = |reason: String| {
        let last_words = text::tail(&finished.report.message, 1000);
        Judgement::new(Verdict::Failed, reason)
            .showing(&format!("{last_words}\n{}", finished.stderr))
    };

    let failure = &finished.report.failure;
    let judgement = match (finished.ending, &finished.fault, failure) {
        (Ending::Interrupted, ..) => Judgement::new(Verdict::Interrupted, "the worker was stopped"),
        (_, Some(fault), _) => Judgement::halting(Verdict::Error, fault.clone()),
        (_, _, Some(failure)) if let Some(limited) = limit_of(failure) => limited,
        (Ending::TimedOut, ..) if finished.report.has_concluded => return Ok(()),
        (Ending::TimedOut, ..) => {
            failed("the worker timed out (`--timeout` gives it longer)".to_owned())
        }
        (_, _, Some(failure)) => failed(format!("the agent failed: {}", failure.message)),
        (Ending::Exited(0) | Ending::Dismissed, ..) => return Ok(()),
        (ending, ..) => match finished.stderr.trim().lines().next_back() {
            Some(said) => failed(format!("the worker {ending}: {}", text::fit(said, 120))),
            None => failed(format!("the worker {ending}")),
        },
    };
    Err(judgement.into())
}

fn limit_of(failure: &AgentFailure) -> Option<Judgement> {
    let (limit, reason) = match failure.kind {
        Kind::Limit => (Limit::Account, &*failure.message),
        Kind::ModelLimit | Kind::Unavailable => (Limit::Model, &*failure.message),
        Kind::Budget => (Limit::Budget, "it has spent its part of `cost:`"),
        _ => return None,
    };
    Some(Judgement {
        limit,
        resets: failure.resets,
        ..Judgement::new(Verdict::Limited, reason)
    })
}

/// What the worker's own account decides. The worker of a free prompt need give none.
pub fn of_summary(
    summary: Option<&Summary>,
    message: &str,
    task: Option<&Task>,
    is_free: bool,
) -> Unopposed {
    let Some(summary) = summary else {
        return if is_free {
            Ok(())
        } else {
            Err(no_summary(message).into())
        };
    };
    if let Some(other) = task.and_then(|task| summary.other_task(&task.id())) {
        return Err(
            Judgement::rejected(format!("its summary is for another task, {other}")).into(),
        );
    }

    let own_reason = summary
        .failure_reason
        .as_ref()
        .or(summary.work_done.as_ref());
    let own_reason = own_reason.map_or("the worker gave no reason", String::as_str);
    let judgement = match (summary.status, summary.admission()) {
        (Status::Blocked, _) => Judgement::new(Verdict::Blocked, own_reason),
        (Status::Failure, _) => Judgement::new(Verdict::Failed, own_reason),
        _ if task.is_none() && !is_free => {
            Judgement::rejected("it claimed none of the ready tasks")
        }
        (_, Some(admission)) => Judgement::rejected(format!("its own summary says {admission}")),
        (Status::Success, None) => return Ok(()),
    };
    Err(judgement.into())
}

fn no_summary(message: &str) -> Judgement {
    let mut reason = "no summary".to_owned();
    if let Some(line) = text::clean(message)
        .lines()
        .rfind(|line| !line.trim().is_empty())
    {
        reason += &format!("; it ended with: {}", text::fit(line, 200));
    }
    Judgement::new(Verdict::Failed, reason)
        .showing(&text::tail(message, 1000))
        .mendable()
}

/// A task that lists files is not done by changing nothing.
pub fn of_work(task: Option<&Task>, has_work: bool) -> Unopposed {
    let files = task.map(|task| task.list("files")).unwrap_or_default();
    if has_work || files.is_empty() {
        return Ok(());
    }

    let files = text::join_limited(files, 3);
    Err(Judgement::rejected(format!("nothing changed, though the task lists {files}")).into())
}

pub fn of_landing(cycle: &OpenCycle<'_>) -> Judgement {
    if let Some(pieces) = &cycle.pieces {
        let ids = text::join_limited(pieces.iter().map(Task::id), 6);
        return Judgement::new(Verdict::Split, format!("into {ids}"));
    }

    let remark = match cycle.record.commit {
        None => "nothing was left to commit",
        Some(_) => "",
    };
    Judgement::new(Verdict::Accepted, remark)
}

/// Adds to a failure what the agent's permissions refused.
pub fn with_denial(mut judgement: Judgement, denial: Option<&str>) -> Judgement {
    if judgement.verdict.costs_attempt()
        && let Some(denial) = denial
    {
        judgement.reason += &format!(" (it was {denial})");
    }
    judgement
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::agent::Report;
    use crate::util::error::Error;

    fn verdict(finding: Unopposed) -> Option<Verdict> {
        finding.err().map(|judgement| judgement.verdict)
    }

    fn task(files: &[&str]) -> Task {
        serde_json::from_value(json!({"id": "A", "files": files})).unwrap()
    }

    #[test]
    fn each_ending_has_its_verdict() {
        for (ending, status, has_fault, expected) in [
            (Ending::Exited(0), None, false, None),
            (Ending::Dismissed, None, false, None),
            (Ending::Exited(1), None, false, Some(Verdict::Failed)),
            (Ending::Killed(9), None, false, Some(Verdict::Failed)),
            (Ending::TimedOut, None, false, Some(Verdict::Failed)),
            (Ending::TimedOut, Some(429), false, Some(Verdict::Limited)),
            (Ending::Exited(0), Some(503), false, Some(Verdict::Limited)),
            (Ending::Exited(0), Some(400), false, Some(Verdict::Failed)),
            (Ending::Exited(1), Some(401), true, Some(Verdict::Error)),
            (
                Ending::Interrupted,
                Some(429),
                true,
                Some(Verdict::Interrupted),
            ),
        ] {
            let mut report = Report::default();
            report.failure = status.map(|status| AgentFailure::read(Some(status), "no"));
            let fault = has_fault.then(|| Error::new("it cannot sign in"));
            let finished = Finished {
                ending,
                report,
                stderr: String::new(),
                fault,
            };
            assert_eq!(
                verdict(of_ending(&finished)),
                expected,
                "{ending:?} {status:?}"
            );
        }
    }

    #[test]
    fn each_account_has_its_verdict() {
        for (lines, has_task, is_free, expected) in [
            ("STATUS: SUCCESS", true, false, None),
            ("STATUS: SUCCESS", false, true, None),
            ("STATUS: SUCCESS", false, false, Some(Verdict::Rejected)),
            (
                "STATUS: SUCCESS\nTESTS: FAIL",
                true,
                false,
                Some(Verdict::Rejected),
            ),
            (
                "STATUS: BLOCKED\nTASK_ID: B",
                true,
                false,
                Some(Verdict::Rejected),
            ),
            ("STATUS: BLOCKED", true, false, Some(Verdict::Blocked)),
            ("STATUS: FAILURE", true, false, Some(Verdict::Failed)),
            ("", true, false, Some(Verdict::Failed)),
            ("", false, true, None),
        ] {
            let message = format!("RALPH-SUMMARY-START\n{lines}\nRALPH-SUMMARY-END");
            let task = has_task.then(|| task(&[]));
            let summary = Summary::parse(&message);
            let finding = of_summary(summary.as_ref(), &message, task.as_ref(), is_free);
            assert_eq!(verdict(finding), expected, "{lines}");
        }
    }

    #[test]
    fn only_a_task_that_lists_files_must_change_something() {
        assert_eq!(
            verdict(of_work(Some(&task(&["a"])), false)),
            Some(Verdict::Rejected)
        );
        assert_eq!(verdict(of_work(Some(&task(&["a"])), true)), None);
        assert_eq!(verdict(of_work(Some(&task(&[])), false)), None);
    }
}

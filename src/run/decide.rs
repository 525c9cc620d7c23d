//! What follows a verdict. Pure.

use std::time::Duration;

use jiff::Timestamp;

use super::budget::Usage;
use crate::model::judgement::{Judgement, Limit};
use crate::model::record::Verdict;
use crate::model::settings::Limits;
use crate::model::stop::{IN_A_ROW, Stop, StopReason};
use crate::util::clock;
use crate::util::error::exit;

/// A finished cycle, as far as the decision needs it.
#[derive(Debug, Clone, Copy)]
pub struct Ended<'a> {
    pub judgement: &'a Judgement,
    /// Empty for a free prompt.
    pub task: &'a str,
    /// How often this run has failed at the task, this cycle included.
    pub failures: u32,
    pub has_promised: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Claim,
    Retry,
    WaitUntil(Timestamp),
    Park,
    /// Ask the person if one is there, and otherwise stop so.
    Ask(Stop),
    Stop(Stop),
}

pub fn decide(usage: &Usage, cycle: Ended<'_>, limits: &Limits, now: Timestamp) -> Next {
    let Ended {
        judgement, task, ..
    } = cycle;
    if let Some(stop) = &judgement.halt {
        return Next::Stop(stop.clone());
    }
    let is_going_nowhere = task.is_empty() && usage.unchanged_in_a_row >= IN_A_ROW;

    match judgement.verdict {
        Verdict::Interrupted | Verdict::Error => Next::Stop(Stop::interrupted()),
        Verdict::Limited if judgement.limit == Limit::Budget => Next::Retry,
        Verdict::Limited => Next::WaitUntil(end_of_limit(usage, judgement.resets, now)),
        Verdict::Accepted if cycle.has_promised => Next::Stop(complete()),
        verdict if is_going_nowhere && verdict != Verdict::Blocked => Next::Stop(no_progress()),
        Verdict::Accepted | Verdict::Split => Next::Claim,
        Verdict::Rejected | Verdict::Failed if cycle.failures <= limits.retries => Next::Retry,
        _ if limits.keep_going && !task.is_empty() => Next::Park,
        _ => Next::Ask(judgement.stop_for(task)),
    }
}

/// With no reset time, or one that is already past, the waits double.
fn end_of_limit(usage: &Usage, resets: Option<Timestamp>, now: Timestamp) -> Timestamp {
    let doublings = usage.limited_in_a_row.saturating_sub(1).min(8);
    let delay = Duration::from_secs(10 << doublings).min(Duration::from_mins(30));
    resets
        .filter(|resets| *resets > now)
        .unwrap_or(clock::after(now, delay))
}

/// The end of a free prompt's loop that has nothing more to do.
pub fn complete() -> Stop {
    Stop::new(
        exit::OK,
        "the worker gave the completion promise, and no check failed",
    )
    .of_kind(StopReason::PromptIsComplete)
    .then("`ralphloop report` shows what landed")
}

fn no_progress() -> Stop {
    Stop::new(
        exit::FAILED,
        format!("no progress: {IN_A_ROW} cycles in a row changed nothing"),
    )
    .then("`ralphloop log` shows what the workers said")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    fn next(
        usage: &Usage,
        judgement: &Judgement,
        task: &str,
        failures: u32,
        keep_going: bool,
    ) -> String {
        let limits = Limits {
            retries: 1,
            keep_going,
            ..Limits::default()
        };
        let cycle = Ended {
            judgement,
            task,
            failures,
            has_promised: false,
        };
        match decide(usage, cycle, &limits, at(1000)) {
            Next::Ask(stop) => format!("Ask {}", stop.exit),
            Next::Stop(stop) => format!("Stop {}", stop.exit),
            Next::WaitUntil(time) => format!("Wait {}", time.as_second() - 1000),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn each_verdict_has_its_next_step() {
        for (verdict, task, failures, keep_going, expected) in [
            (Verdict::Accepted, "A", 0, false, "Claim"),
            (Verdict::Split, "A", 0, false, "Claim"),
            (Verdict::Rejected, "A", 1, false, "Retry"),
            (Verdict::Failed, "A", 1, true, "Retry"),
            (Verdict::Rejected, "A", 2, false, "Ask 1"),
            (Verdict::Failed, "A", 2, true, "Park"),
            (Verdict::Failed, "", 2, true, "Ask 1"),
            (Verdict::Blocked, "A", 1, false, "Ask 3"),
            (Verdict::Blocked, "A", 1, true, "Park"),
            (Verdict::Interrupted, "A", 0, true, "Stop 130"),
        ] {
            let judgement = Judgement::new(verdict, "");
            let next = next(&Usage::default(), &judgement, task, failures, keep_going);
            assert_eq!(next, expected, "{verdict}");
        }
    }

    #[test]
    fn waits_grow_to_a_bound_unless_the_reset_is_known() {
        let wait = |limited_in_a_row, resets: Option<i64>| {
            let judgement = Judgement {
                resets: resets.map(at),
                ..Judgement::new(Verdict::Limited, "")
            };
            next(
                &Usage {
                    limited_in_a_row,
                    ..Usage::default()
                },
                &judgement,
                "A",
                0,
                false,
            )
        };

        assert_eq!(
            [1, 2, 3, 8, 9, 500].map(|limits| wait(limits, None)),
            [10, 20, 40, 1280, 1800, 1800].map(|seconds| format!("Wait {seconds}"))
        );
        assert_eq!(
            [wait(1, Some(8200)), wait(2, Some(1000))],
            ["Wait 7200", "Wait 20"]
        );
    }
}

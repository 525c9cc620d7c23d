//! What to do next: pure functions of the run so far, a verdict, the limits and the time.

use std::time::Duration;

use jiff::Timestamp;

use super::event::{Stop, Verdict};
use super::verdict::{Judgement, stop_for};
use crate::util::error::exit;
use crate::util::{clock, text};

/// Cycles without a change, or tasks parked, in a row, after which the cause is probably elsewhere.
const IN_A_ROW: u32 = 3;

#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub iterations: Option<u32>,
    pub tasks: Option<u32>,
    pub retries: u32,
    pub time: Option<Duration>,
    pub cost: Option<f64>,
    pub max_wait: Duration,
    pub keep_going: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub started: Timestamp,
    pub launches: u32,
    pub accepted: u32,
    pub cost: f64,
    pub parked_in_a_row: u32,
    /// Cycles of a free prompt in a row that changed nothing.
    pub idle: u32,
    /// Limits in a row, and when the first was met.
    pub limits: u32,
    pub limited_since: Option<Timestamp>,
}

/// A finished cycle, as far as the decision needs it.
#[derive(Debug, Clone, Copy)]
pub struct Cycle<'a> {
    pub judgement: &'a Judgement,
    /// Empty for a free prompt.
    pub task: &'a str,
    /// How often this run has failed at the task, this cycle included.
    pub failures: u32,
    pub promised: bool,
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

impl Tally {
    pub fn count(&mut self, verdict: Verdict, changed: bool, now: Timestamp) {
        self.accepted += u32::from(verdict == Verdict::Accepted);
        if verdict == Verdict::Limited {
            self.limits += 1;
            self.limited_since.get_or_insert(now);
            return;
        }
        (self.limits, self.limited_since) = (0, None);
        self.idle = if changed { 0 } else { self.idle + 1 };
        self.parked_in_a_row = if verdict.landed() {
            0
        } else {
            self.parked_in_a_row
        };
    }
}

pub fn decide(tally: &Tally, cycle: Cycle<'_>, limits: &Limits, now: Timestamp) -> Next {
    let Cycle {
        judgement,
        task,
        failures,
        promised,
    } = cycle;
    match (judgement.verdict, &judgement.halt) {
        (_, Some(stop)) => Next::Stop(stop.clone()),
        (Verdict::Interrupted | Verdict::Error, _) => Next::Stop(Stop::interrupted()),
        (Verdict::Limited, _) => {
            // A reset that is already past must not become a busy loop.
            let delay = Duration::from_secs(10 << tally.limits.saturating_sub(1).min(8))
                .min(Duration::from_mins(30));
            Next::WaitUntil(
                judgement
                    .resets
                    .filter(|resets| *resets > now)
                    .unwrap_or(clock::after(now, delay)),
            )
        }
        (Verdict::Accepted, _) if promised => Next::Stop(complete()),
        (verdict, _)
            if task.is_empty() && verdict != Verdict::Blocked && tally.idle >= IN_A_ROW =>
        {
            Next::Stop(
                Stop::new(
                    exit::FAILED,
                    format!("no progress: {IN_A_ROW} cycles in a row changed nothing"),
                )
                .then("`ralphloop log` shows what the workers said"),
            )
        }
        (Verdict::Accepted | Verdict::Split, _) => Next::Claim,
        (Verdict::Rejected | Verdict::Failed, _) if failures <= limits.retries => Next::Retry,
        _ if limits.keep_going && !task.is_empty() => Next::Park,
        _ => Next::Ask(stop_for(judgement, task)),
    }
}

/// The end of a free prompt's loop that has nothing more to do.
pub fn complete() -> Stop {
    Stop::new(
        exit::OK,
        "the worker gave the completion promise, and no check failed",
    )
    .then("`ralphloop report` shows what landed")
}

/// Why no further worker may be launched, if that is so.
pub fn spent(tally: &Tally, limits: &Limits, now: Timestamp) -> Option<Stop> {
    if tally.parked_in_a_row >= IN_A_ROW {
        let reason = format!(
            "{IN_A_ROW} tasks in a row were parked, so the cause is probably not the tasks"
        );
        return Some(Stop::new(exit::FAILED, reason).then(
            "`ralphloop report` shows each failure, and `ralphloop doctor` checks the setup",
        ));
    }
    let tasks = limits
        .tasks
        .filter(|most| tally.accepted >= *most)
        .map(|most| format!("tasks:{most}"));
    let iterations = limits
        .iterations
        .filter(|most| tally.launches >= *most)
        .map(|most| format!("iterations:{most}"));
    let cost = limits
        .cost
        .filter(|most| tally.cost >= *most)
        .map(|most| format!("cost:{most}"));
    let time = limits
        .time
        .filter(|most| now >= clock::after(tally.started, *most));
    let limit = tasks
        .or(iterations)
        .or(cost)
        .or(time.map(|most| format!("time:{}", text::duration(most.as_secs_f64()))))?;
    Some(Stop::new(exit::OK, format!("the limit {limit} is reached")))
}

/// Why the loop will not wait until a usage limit resets, if it will not.
pub fn will_not_wait(
    tally: &Tally,
    until: Timestamp,
    limits: &Limits,
    now: Timestamp,
) -> Option<Stop> {
    let resets = clock::shown(until);
    if limits
        .time
        .is_some_and(|time| until >= clock::after(tally.started, time))
    {
        return Some(Stop::new(
            exit::OK,
            format!("the agent is limited until {resets}, which is past the run's time limit"),
        ));
    }
    let reason = format!(
        "the agent is limited until {resets}, beyond --max-wait {}",
        text::duration(limits.max_wait.as_secs_f64())
    );
    (until > clock::after(tally.limited_since.unwrap_or(now), limits.max_wait)).then(|| {
        Stop::new(exit::NEEDS_PERSON, reason)
            .then("run it again then, raise `--max-wait`, or set `fallback` in ralphloop.toml")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    fn next(
        tally: &Tally,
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
        match decide(
            tally,
            Cycle {
                judgement,
                task,
                failures,
                promised: false,
            },
            &limits,
            at(1000),
        ) {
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
            assert_eq!(
                next(
                    &Tally::default(),
                    &Judgement::new(verdict, ""),
                    task,
                    failures,
                    keep_going
                ),
                expected,
                "{verdict}"
            );
        }
    }

    #[test]
    fn waits_grow_to_a_bound_unless_the_reset_is_known() {
        let wait = |limits, resets: Option<i64>| {
            let judgement = Judgement {
                resets: resets.map(at),
                ..Judgement::new(Verdict::Limited, "")
            };
            next(
                &Tally {
                    limits,
                    ..Tally::default()
                },
                &judgement,
                "A",
                0,
                false,
            )
        };
        assert_eq!(
            [1, 2, 3, 8, 9, 500].map(|limits| wait(limits, None)),
            [10, 20, 40, 1280, 1800, 1800].map(|s| format!("Wait {s}"))
        );
        assert_eq!(
            [wait(1, Some(8200)), wait(2, Some(1000))],
            ["Wait 7200", "Wait 20"]
        );
    }

    #[test]
    fn budgets_are_spent_at_their_limit_and_not_before() {
        let limits = Limits {
            iterations: Some(3),
            tasks: Some(2),
            cost: Some(5.0),
            time: Some(Duration::from_secs(60)),
            ..Limits::default()
        };
        let within = Tally {
            launches: 2,
            accepted: 1,
            cost: 4.99,
            parked_in_a_row: 2,
            ..Tally::default()
        };
        let reason = |tally: Tally, now| {
            spent(&tally, &limits, at(now))
                .map(|stop| stop.reason)
                .unwrap_or_default()
        };
        assert_eq!(reason(within.clone(), 59), "");
        assert!(reason(within.clone(), 60).contains("time:1m"));
        assert!(
            reason(
                Tally {
                    launches: 3,
                    ..within.clone()
                },
                0
            )
            .contains("iterations:3")
        );
        assert!(
            reason(
                Tally {
                    accepted: 2,
                    ..within.clone()
                },
                0
            )
            .contains("tasks:2")
        );
        assert!(
            reason(
                Tally {
                    cost: 5.0,
                    ..within.clone()
                },
                0
            )
            .contains("cost:5")
        );
        assert!(
            reason(
                Tally {
                    parked_in_a_row: 3,
                    ..within
                },
                0
            )
            .contains("in a row")
        );
    }

    #[test]
    fn waiting_is_bounded_from_the_first_limit_in_a_row() {
        let limits = Limits {
            max_wait: Duration::from_secs(100),
            time: Some(Duration::from_secs(500)),
            ..Limits::default()
        };
        let tally = Tally {
            limited_since: Some(at(10)),
            ..Tally::default()
        };
        let exit = |until| will_not_wait(&tally, at(until), &limits, at(90)).map(|stop| stop.exit);
        assert_eq!([exit(110), exit(111), exit(500)], [None, Some(3), Some(0)]);
    }
}

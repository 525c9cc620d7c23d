//! What a run has used, and whether its limits allow more. Pure.

use jiff::Timestamp;

use super::roster::Absence;
use crate::model::record::Verdict;
use crate::model::settings::Limits;
use crate::model::stop::{IN_A_ROW, Stop};
use crate::util::error::exit;
use crate::util::{clock, text};

const CENT: f64 = 0.01;

#[derive(Debug, Clone, Default)]
pub struct Usage {
    pub started: Timestamp,
    pub launches: u32,
    pub accepted: u32,
    pub cost: f64,
    pub parked_in_a_row: u32,
    pub unchanged_in_a_row: u32,
    pub limited_in_a_row: u32,
    /// When the first of those limits was met.
    pub limited_since: Option<Timestamp>,
}

impl Usage {
    pub fn count(&mut self, verdict: Verdict, has_changed: bool, now: Timestamp) {
        if verdict == Verdict::Limited {
            self.limited_in_a_row += 1;
            self.limited_since.get_or_insert(now);
            return;
        }
        self.limited_in_a_row = 0;
        self.limited_since = None;

        self.accepted += u32::from(verdict == Verdict::Accepted);
        self.unchanged_in_a_row = if has_changed {
            0
        } else {
            self.unchanged_in_a_row + 1
        };
        if verdict.landed() {
            self.parked_in_a_row = 0;
        }
    }

    /// Why no further worker may be launched, if that is so.
    pub fn spent(&self, limits: &Limits, now: Timestamp) -> Option<Stop> {
        if self.parked_in_a_row >= IN_A_ROW {
            let reason = format!(
                "{IN_A_ROW} tasks in a row were parked, so the cause is probably not the tasks"
            );
            return Some(Stop::new(exit::FAILED, reason).then(
                "`ralphloop report` shows each failure, and `ralphloop doctor` checks the setup",
            ));
        }

        let limit = if let Some(most) = limits.tasks.filter(|most| self.accepted >= *most) {
            format!("tasks:{most}")
        } else if let Some(most) = limits.iterations.filter(|most| self.launches >= *most) {
            format!("iterations:{most}")
        } else if let Some(most) = limits.cost.filter(|most| self.cost > most - CENT / 2.0) {
            format!("cost:{most}")
        } else {
            let most = limits.time.filter(|most| now >= most.falls(self.started))?;
            format!("time:{most}")
        };
        Some(Stop::new(exit::OK, format!("the limit {limit} is reached")))
    }

    /// What one of `jobs` may spend of `cost:`, when so much is `promised` to those at work.
    pub fn budget(&self, limits: &Limits, promised: f64, jobs: usize) -> Option<f64> {
        let most = limits.cost?;
        let free = most - self.cost - promised;
        if free < CENT / 2.0 {
            return Some(0.0);
        }
        Some(free.min(most / jobs as f64))
    }

    /// Why the loop will not wait until an agent is back, if it will not.
    pub fn will_not_wait(
        &self,
        absence: &Absence,
        limits: &Limits,
        now: Timestamp,
    ) -> Option<Stop> {
        let until = absence.until;
        let limited = || format!("{} until {}", absence.reason, clock::shown(until));
        if limits
            .time
            .is_some_and(|time| until >= time.falls(self.started))
        {
            let reason = format!("{}, which is past the run's time limit", limited());
            return Some(Stop::new(exit::OK, reason));
        }
        if until <= clock::after(self.limited_since.unwrap_or(now), limits.max_wait) {
            return None;
        }

        if absence.is_chosen {
            return Some(Stop::new(exit::OK, limited()));
        }

        let most = text::duration(limits.max_wait.as_secs_f64());
        let stop = Stop::new(
            exit::NEEDS_PERSON,
            format!("{}, beyond --max-wait {most}", limited()),
        );
        Some(
            stop.then("run it again then, raise `--max-wait`, or set `fallback` in ralphloop.toml"),
        )
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::config::Deadline;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    #[test]
    fn budgets_are_spent_at_their_limit_and_not_before() {
        let limits = Limits {
            iterations: Some(3),
            tasks: Some(2),
            cost: Some(5.0),
            time: Some(Deadline::After(Duration::from_secs(60))),
            ..Limits::default()
        };
        let within = Usage {
            launches: 2,
            accepted: 1,
            cost: 4.99,
            parked_in_a_row: 2,
            ..Usage::default()
        };
        let reason = |usage: Usage, now| usage.spent(&limits, at(now)).unwrap().reason;

        assert_eq!(within.spent(&limits, at(59)), None);
        assert!(reason(within.clone(), 60).contains("time:1m"));
        assert!(
            reason(
                Usage {
                    launches: 3,
                    ..within.clone()
                },
                0
            )
            .contains("iterations:3")
        );
        assert!(
            reason(
                Usage {
                    accepted: 2,
                    ..within.clone()
                },
                0
            )
            .contains("tasks:2")
        );
        assert!(
            reason(
                Usage {
                    cost: 5.0,
                    ..within.clone()
                },
                0
            )
            .contains("cost:5")
        );
        assert!(
            reason(
                Usage {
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
            time: Some(Deadline::After(Duration::from_secs(500))),
            ..Limits::default()
        };
        let usage = Usage {
            limited_since: Some(at(10)),
            ..Usage::default()
        };
        let exit = |until| {
            let absence = Absence {
                until: at(until),
                reason: String::new(),
                is_chosen: false,
            };
            usage
                .will_not_wait(&absence, &limits, at(90))
                .map(|stop| stop.exit)
        };

        assert_eq!([exit(110), exit(111), exit(500)], [None, Some(3), Some(0)]);
    }
}

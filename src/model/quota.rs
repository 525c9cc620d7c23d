//! What is known of each agent's plan, and what this repository's tasks have taken of it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::quota::{Gauge, Window};
use crate::util::clock;

/// Whatever was used since an older reading than this may have been the person's own work.
const FRESH_FOR: Duration = Duration::from_mins(25);
/// Two readings of one window may round its end differently.
const SAME_END_SECONDS: f64 = 600.0;
const REMEMBERED_CYCLES: usize = 30;

/// Percent of each window.
pub type Shares = BTreeMap<Window, f64>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    pub agent: String,
    #[serde(flatten)]
    pub gauge: Gauge,
    #[schemars(with = "String")]
    pub read_at: Timestamp,
}

impl Reading {
    pub fn ends(&self) -> Timestamp {
        let at_the_latest = clock::after(self.read_at, self.gauge.window.length());
        self.gauge.resets_at.unwrap_or(at_the_latest)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.agent == other.agent && self.gauge.window == other.gauge.window
    }
}

/// What a cycle with a worker took.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spent {
    pub agent: String,
    pub shares: Shares,
    pub cost: Option<f64>,
    pub seconds: f64,
    pub has_landed: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Quota {
    /// The latest of each agent's windows.
    readings: Vec<Reading>,
    /// The latest first.
    spent: VecDeque<Spent>,
}

impl Quota {
    pub fn read(&mut self, reading: Reading) {
        self.readings.retain(|known| !known.is_like(&reading));
        self.readings.push(reading);
        self.readings
            .sort_by_key(|reading| (reading.agent.clone(), reading.gauge.window));
    }

    pub fn spend(&mut self, spent: Spent) {
        self.spent.push_front(spent);
        self.spent.truncate(REMEMBERED_CYCLES);
    }

    /// Those whose window has not reset since.
    pub fn readings(&self, now: Timestamp) -> impl Iterator<Item = &Reading> {
        let readings = self.readings.iter();
        readings.filter(move |reading| reading.ends() > now)
    }

    /// How much was used since the reading before this `new` one, if that can be put down to our
    /// workers. `is_watched` means that the same launch has read this window before.
    pub fn gain(&self, new: &Reading, is_watched: bool) -> Option<f64> {
        let old = self.readings.iter().find(|known| known.is_like(new))?;
        if !is_watched && new.read_at > clock::after(old.read_at, FRESH_FOR) {
            return None;
        }

        let has_reset = new.gauge.resets_at.is_some()
            && clock::seconds_between(old.ends(), new.ends()) > SAME_END_SECONDS;
        if has_reset {
            return Some(new.gauge.used);
        }
        Some((new.gauge.used - old.gauge.used).max(0.0))
    }

    /// What each of an agent's latest workers took of a window.
    pub fn shares(&self, agent: &str, window: Window) -> Vec<f64> {
        let spent = self.spent.iter().filter(|spent| spent.agent == agent);
        let shares = spent.filter_map(|spent| spent.shares.get(&window));
        shares.copied().collect()
    }

    /// What a landed task has lately taken by some `measure`, failed attempts included.
    pub fn per_task(&self, agent: &str, measure: impl Fn(&Spent) -> Option<f64>) -> Option<f64> {
        let mut total = 0.0;
        let mut landed = 0;
        for spent in self.spent.iter().filter(|spent| spent.agent == agent) {
            if let Some(amount) = measure(spent) {
                total += amount;
                landed += u32::from(spent.has_landed);
            }
        }
        (landed > 0 && total > 0.0).then(|| total / f64::from(landed))
    }

    /// In dollars, of the latest cycles.
    pub fn dearest(&self) -> Option<f64> {
        let costs = self.spent.iter().filter_map(|spent| spent.cost);
        costs.filter(|cost| *cost > 0.0).reduce(f64::max)
    }

    /// Such as "claude 5h 12%, 7d 41%". An old reading has its time, since the person may have used
    /// more since.
    pub fn describe(&self, now: Timestamp) -> Option<String> {
        let mut parts = Vec::new();
        let mut agent = "";
        for reading in self.readings(now) {
            let mut part = format!("{} {}", reading.gauge.window, percent(reading.gauge.used));
            if now > clock::after(reading.read_at, FRESH_FOR) {
                part += &format!(" at {}", clock::shown(reading.read_at));
            }
            if reading.agent != agent {
                agent = &reading.agent;
                part = format!("{agent} {part}");
            }
            parts.push(part);
        }
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

pub fn percent(amount: f64) -> String {
    format!("{}%", (amount * 10.0).round() / 10.0)
}

pub fn add_share(shares: &mut Shares, window: Window, more: f64) {
    let share = shares.entry(window).or_default();
    *share = ((*share + more) * 100.0).round() / 100.0;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(used: f64, read_at: i64, resets_at: i64) -> Reading {
        Reading {
            agent: "claude".into(),
            gauge: Gauge {
                window: Window::FiveHours,
                used,
                resets_at: Timestamp::from_second(resets_at).ok(),
                is_paid: false,
            },
            read_at: Timestamp::from_second(read_at).unwrap(),
        }
    }

    #[test]
    fn only_what_our_workers_used_is_put_down_to_them() {
        let mut quota = Quota::default();
        assert_eq!(quota.gain(&reading(10.0, 0, 9000), false), None);
        quota.read(reading(10.0, 0, 9000));

        for (new, is_watched, expected) in [
            (reading(14.0, 60, 9000), false, Some(4.0)),
            (reading(14.0, 3000, 9000), false, None),
            (reading(14.0, 3000, 9001), true, Some(4.0)),
            (reading(9.0, 60, 9000), true, Some(0.0)),
            (reading(2.0, 9100, 27_000), true, Some(2.0)),
        ] {
            assert_eq!(quota.gain(&new, is_watched), expected, "{new:?}");
        }
        let at = |second| Timestamp::from_second(second).unwrap();
        assert_eq!(quota.describe(at(60)).unwrap(), "claude 5h 10%");
        assert_eq!(
            quota.describe(at(8999)).unwrap(),
            format!("claude 5h 10% at {}", clock::shown(at(0)))
        );
        assert_eq!(quota.describe(at(9000)), None);
    }
}

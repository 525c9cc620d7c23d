//! Which agent can work now, given usage limits and the quota. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::judgement::Limit;
use crate::model::quota::{Quota, Reading, percent};
use crate::model::settings::Limits;

/// The percent of a window that a task is taken to need, until one has been measured.
const UNKNOWN_SHARE: f64 = 10.0;

#[derive(Debug, Clone, Default)]
pub struct Roster {
    /// Of the run's agents. Those with one name share an account.
    pub names: Vec<String>,
    pub fallbacks: std::ops::Range<usize>,
    /// When each limited agent is back.
    limited: BTreeMap<usize, Timestamp>,
}

/// What a decision is made from.
pub struct Outlook<'a> {
    pub limits: &'a Limits,
    pub quota: &'a Quota,
    /// The agents that are at work.
    pub working: Vec<usize>,
    pub now: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Readiness {
    Ready(usize),
    /// The workers under way may use up what is allowed, so their end is waited for.
    Crowded,
    Away(Absence),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Absence {
    pub until: Timestamp,
    pub reason: String,
    /// It is the person's own quota that holds it back.
    pub is_chosen: bool,
}

impl Roster {
    pub fn new(names: Vec<String>, fallbacks: std::ops::Range<usize>) -> Self {
        Self {
            names,
            fallbacks,
            limited: BTreeMap::new(),
        }
    }

    pub fn limit(&mut self, agent: usize, limit: Limit, until: Timestamp) {
        for (other, name) in self.names.iter().enumerate() {
            if other == agent || (limit == Limit::Account && *name == self.names[agent]) {
                self.limited.insert(other, until);
            }
        }
    }

    /// The `wanted` agent, else the first fallback that is ready, else the first to be back.
    pub fn choose(&self, wanted: usize, outlook: &Outlook<'_>) -> Readiness {
        let agents = [wanted].into_iter().chain(self.fallbacks.clone());
        let all = agents.map(|agent| self.readiness(agent, outlook));
        let best = all.min_by_key(|readiness| match readiness {
            Readiness::Ready(_) => (0, None),
            Readiness::Crowded => (1, None),
            Readiness::Away(absence) => (2, Some(absence.until)),
        });
        best.expect("an agent is wanted")
    }

    fn readiness(&self, agent: usize, outlook: &Outlook<'_>) -> Readiness {
        let name = &self.names[agent];
        let mut absences = Vec::new();
        if let Some(until) = self
            .limited
            .get(&agent)
            .filter(|until| **until > outlook.now)
        {
            absences.push(Absence {
                until: *until,
                reason: format!("{name} is limited"),
                is_chosen: false,
            });
        }

        let readings = outlook.quota.readings(outlook.now);
        let readings: Vec<&Reading> = readings.filter(|reading| reading.agent == *name).collect();
        absences.extend(
            readings
                .iter()
                .filter_map(|reading| held_by(reading, outlook)),
        );
        if let Some(longest) = absences.into_iter().max_by_key(|absence| absence.until) {
            return Readiness::Away(longest);
        }

        let is_same = |other: &&usize| self.names[**other] == *name;
        let working = outlook.working.iter().filter(is_same).count();
        if readings
            .iter()
            .any(|reading| is_crowded(reading, working, outlook))
        {
            return Readiness::Crowded;
        }
        Readiness::Ready(agent)
    }
}

fn mean(shares: &[f64]) -> f64 {
    shares.iter().sum::<f64>() / shares.len().max(1) as f64
}

/// Whether one more worker is likely to pass a window's mark.
fn held_by(reading: &Reading, outlook: &Outlook<'_>) -> Option<Absence> {
    let agent = &reading.agent;
    let window = reading.gauge.window;
    let used = reading.gauge.used;

    let reason = if outlook.limits.has_quota() && (reading.gauge.is_paid || used >= 100.0) {
        format!(
            "{agent} has spent its {window} window, and with a quota no extra usage is paid for"
        )
    } else {
        let (limit, mark) = outlook.limits.mark(window)?;
        let likely = mean(&outlook.quota.shares(agent, window));
        if used < mark && used + likely <= mark {
            return None;
        }

        let mut reason = format!("{agent} has used {} of its {window} window", percent(used));
        if used < mark {
            reason += &format!(" and a task takes about {}", percent(likely));
        }
        format!("{reason}, so {limit}:{mark} holds it back")
    };
    Some(Absence {
        until: reading.ends(),
        reason,
        is_chosen: true,
    })
}

/// Each worker under way is taken to need as much as any has lately.
fn is_crowded(reading: &Reading, working: usize, outlook: &Outlook<'_>) -> bool {
    let Some((_, mark)) = outlook.limits.mark(reading.gauge.window) else {
        return false;
    };
    let shares = outlook.quota.shares(&reading.agent, reading.gauge.window);
    let largest = shares.iter().copied().reduce(f64::max);
    let to_come = largest.unwrap_or(UNKNOWN_SHARE) * working as f64 + mean(&shares);
    working > 0 && reading.gauge.used + to_come > mark
}

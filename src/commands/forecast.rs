//! How many tasks fit within a run's limits, judging by this repository's latest. Pure.

use jiff::Timestamp;

use crate::agent::quota::Window;
use crate::model::quota::{Quota, percent};
use crate::model::settings::Limits;
use crate::util::{clock, text};

#[derive(Debug, PartialEq)]
pub struct Forecast {
    pub tasks: u64,
    /// What runs out first.
    pub reason: String,
}

pub fn forecast(
    quota: &Quota,
    agent: &str,
    limits: &Limits,
    jobs: u32,
    now: Timestamp,
) -> Option<Forecast> {
    let mut all = Vec::new();
    let mut add = |room: f64, each: f64, reason: String| {
        let tasks = (room.max(0.0) / each + 1e-6) as u64;
        all.push(Forecast { tasks, reason });
    };

    for window in [Window::FiveHours, Window::Week] {
        let mut readings = quota.readings(now);
        let reading =
            readings.find(|reading| reading.agent == agent && reading.gauge.window == window);
        let used = reading.map_or(0.0, |reading| reading.gauge.used);
        let mark = limits.mark(window).map_or(100.0, |(_, mark)| mark);
        let room = format!(
            "{} of the {window} window is left under {mark}%",
            percent((mark - used).max(0.0))
        );

        match quota.per_task(agent, |spent| spent.shares.get(&window).copied()) {
            Some(each) => add(
                mark - used,
                each,
                format!("{room}, at {} a task", percent(each)),
            ),
            None if used >= mark => add(0.0, 1.0, room),
            None => {}
        }
    }

    if let Some(most) = limits.cost
        && let Some(each) = quota.per_task(agent, |spent| spent.cost)
    {
        add(most, each, format!("cost:{most}, at ${each:.2} a task"));
    }
    if let Some(time) = limits.time
        && let Some(each) = quota.per_task(agent, |spent| Some(spent.seconds))
    {
        let room = clock::seconds_between(now, time.falls(now)) * f64::from(jobs);
        add(
            room,
            each,
            format!("time:{time}, at {} a task", text::duration(each)),
        );
    }
    all.into_iter().min_by_key(|forecast| forecast.tasks)
}

//! What a run is to do, resolved once from flags and `ralphloop.toml`. Every default is here.

use std::path::PathBuf;
use std::time::Duration;

use super::crew::Crew;
use crate::agent::permissions::{Permissions, Project};
use crate::agent::quota::Window;
use crate::checks::PlannedCheck;
use crate::config::{App, Checks, Config, Deadline, Length, Percent};
use crate::skills::Skill;

const ITERATIONS: u32 = 10;
const REPAIRS: u32 = 1;
const TIMEOUT: Duration = Duration::from_hours(1);
const MAX_WAIT: Duration = Duration::from_hours(6);
const LEASE: Duration = Duration::from_mins(2);

/// Where a loop's prompts come from.
#[derive(Debug, Clone, Default)]
pub enum PromptSource {
    /// A skill that is given one task a cycle.
    Tasks(Skill),
    Prompt(String),
    /// A prompt that is read anew each cycle.
    File(PathBuf),
    /// There is no loop: a person runs one command.
    #[default]
    ByHand,
}

/// What becomes of a run's own branch at its end.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Delivery {
    #[default]
    None,
    Push,
    PullRequest,
}

#[derive(Debug, Clone, Default)]
pub struct Limits {
    pub iterations: Option<u32>,
    pub tasks: Option<u32>,
    pub retries: u32,
    pub time: Option<Deadline>,
    pub quota: Option<Percent>,
    pub week: Option<Percent>,
    pub cost: Option<f64>,
    pub max_wait: Duration,
    pub keep_going: bool,
    /// With nothing to start, wait for more.
    pub watch: bool,
}

impl Limits {
    pub fn has_quota(&self) -> bool {
        self.quota.is_some() || self.week.is_some()
    }

    /// The percent that a window is kept under, with the name of the limit that says so.
    pub fn mark(&self, window: Window) -> Option<(&'static str, f64)> {
        match (window, self.week) {
            (Window::Week, Some(week)) => Some(("week", week.0.into())),
            _ => self.quota.map(|quota| ("quota", quota.0.into())),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub source: PromptSource,
    pub crew: Crew,
    pub repairs: u32,
    pub allow: Vec<String>,
    pub yolo: bool,
    /// The longest that one worker may take.
    pub timeout: Duration,
    pub limits: Limits,

    pub first_task: Option<String>,
    pub group: Option<String>,
    pub agent_picks: bool,
    pub until: Option<String>,
    pub progress: Option<String>,
    pub notify: Option<String>,

    pub checks: Checks,
    pub app: Option<App>,
    pub allow_red: bool,
    pub require_checks: bool,
    pub review: bool,
    pub strict: bool,
    pub quick: bool,
    pub mutants: u32,
    /// The subject that a person gave for the commit.
    pub subject: Option<String>,

    pub sandbox: bool,
    pub writable: Vec<String>,
    pub wrap: Vec<String>,

    pub jobs: u32,
    pub in_place: bool,
    pub setup: Option<String>,
    pub copy: Vec<String>,
    /// The run's own, on which its tasks land.
    pub branch: Option<String>,
    pub delivery: Delivery,
    /// Each task is pushed as it lands.
    pub push: bool,
    pub sync: bool,
    pub shared: bool,
    pub lease: Duration,

    /// The arguments that start this run again.
    pub args: Vec<String>,
    /// Those that choose its agent.
    pub agent_args: Vec<String>,
}

impl Settings {
    pub fn new(config: Config, crew: Crew) -> Self {
        let or = |length: Option<Length>, default| length.map_or(default, |length| length.0);
        let retries = config.retries.unwrap_or(0);
        let iterations = match (config.iterations, config.tasks) {
            (Some(iterations), _) => iterations.0,
            // Room for every retry, and as much again for tasks that are split.
            (None, Some(tasks)) => {
                let attempts = retries.saturating_add(1);
                Some(tasks.saturating_mul(attempts).saturating_mul(2))
            }
            (None, None) => Some(ITERATIONS),
        };

        let delivery = if config.pr {
            Delivery::PullRequest
        } else if config.push && config.branch.is_some() {
            Delivery::Push
        } else {
            Delivery::None
        };

        Self {
            crew,
            repairs: config.repairs.unwrap_or(REPAIRS),
            allow: config.allow,
            yolo: config.yolo,
            timeout: or(config.timeout, TIMEOUT),
            limits: Limits {
                iterations,
                tasks: config.tasks,
                retries,
                time: config.time,
                quota: config.quota,
                week: config.week,
                cost: config.cost,
                max_wait: or(config.max_wait, MAX_WAIT),
                keep_going: config.keep_going,
                watch: false,
            },
            progress: config.progress,
            notify: config.notify,
            checks: config.checks,
            app: config.app,
            require_checks: config.require_checks,
            review: config.review,
            strict: config.strict,
            quick: config.quick,
            mutants: config.mutants,
            sandbox: config.sandbox,
            writable: config.writable,
            wrap: config.wrap,
            jobs: config.jobs.unwrap_or(1).max(1),
            in_place: config.in_place,
            setup: config.setup,
            copy: config.copy,
            push: config.push && config.branch.is_none(),
            branch: config.branch,
            delivery,
            sync: config.sync,
            lease: or(config.lease, LEASE),
            ..Self::default()
        }
    }

    pub fn has_tasks(&self) -> bool {
        matches!(self.source, PromptSource::Tasks(_))
    }

    pub fn is_free(&self) -> bool {
        matches!(self.source, PromptSource::Prompt(_) | PromptSource::File(_))
    }

    pub fn works_in_checkout(&self) -> bool {
        self.in_place || self.is_free()
    }

    pub fn permissions(&self, project: &Project, checks: &[PlannedCheck]) -> Permissions {
        if self.yolo {
            return Permissions::unlimited();
        }
        Permissions::for_work(project, checks, &self.allow)
    }
}

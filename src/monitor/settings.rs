//! What a run is to do, resolved once from flags and `ralphloop.toml`.

use std::path::PathBuf;
use std::time::Duration;

use super::decide::Limits;
use crate::agent::Agent;
use crate::agent::permissions::Permissions;
use crate::checks::Check;
use crate::config::Config;
use crate::skills::Skill;

#[derive(Debug, Clone, Default)]
pub enum Work {
    /// A skill that is given one task a cycle.
    Tasks(Skill),
    Prompt(String),
    /// A prompt that is read anew each cycle.
    File(PathBuf),
    /// Gate and commit a task's work with no worker.
    Accept(String),
    /// Move a task's work to its branch.
    Park(String),
    #[default]
    Nothing,
}

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub work: Work,
    /// The file's settings, with the flags laid over them.
    pub config: Config,
    /// The agent, and then its fallbacks.
    pub agents: Vec<Agent>,
    pub first_task: Option<String>,
    pub until: Option<String>,
    pub allow_red: bool,
    pub agent_picks: bool,
    pub watch: bool,
    pub shared: bool,
    /// The arguments that start this run again, and those that choose its agent.
    pub args: Vec<String>,
    pub agent_args: Vec<String>,
}

impl Settings {
    pub fn limits(&self) -> Limits {
        let config = &self.config;
        let retries = config.retries.unwrap_or(0);
        let for_tasks = config.tasks.map(|tasks| {
            tasks
                .saturating_mul(retries.saturating_add(1))
                .saturating_mul(2)
        });
        Limits {
            iterations: config
                .iterations
                .map_or(for_tasks.or(Some(10)), |iterations| iterations.0),
            tasks: config.tasks,
            retries,
            time: config.time.map(|length| length.0),
            cost: config.cost,
            max_wait: config
                .max_wait
                .map_or(Duration::from_hours(6), |length| length.0),
            keep_going: config.keep_going,
        }
    }

    pub fn timeout(&self) -> Duration {
        self.config
            .timeout
            .map_or(Duration::from_hours(1), |length| length.0)
    }

    pub fn jobs(&self) -> u32 {
        self.config.jobs.unwrap_or(1).max(1)
    }

    /// Whether tasks run in worktrees rather than in the person's tree.
    pub fn uses_desks(&self) -> bool {
        matches!(self.work, Work::Tasks(_)) && (self.shared || self.jobs() > 1)
    }

    pub fn is_free(&self) -> bool {
        matches!(self.work, Work::Prompt(_) | Work::File(_))
    }

    pub fn permissions(&self, checks: &[Check]) -> Permissions {
        Permissions::for_work(checks, &self.config.allow, self.config.yolo)
    }
}

/// A run's arguments as a command to type.
pub fn command_line(args: &[String]) -> String {
    let word = |word: &String| {
        if crate::util::text::regex!(r"^[\w:@./=-]+$").is_match(word) {
            word.clone()
        } else {
            crate::util::text::quoted(word)
        }
    };
    let line = format!(
        "ralphloop {}",
        args.iter().map(word).collect::<Vec<String>>().join(" ")
    );
    if line.len() > 200 || line.contains('\n') {
        "the same command".to_owned()
    } else {
        format!("`{line}`")
    }
}

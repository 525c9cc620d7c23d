//! The gate: runs a task's commands and the project's, and says how much they prove.

pub mod flaws;
pub mod manual;
pub mod purpose;
mod script;
pub mod shell;
pub mod tally;
pub mod words;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tally::{Tally, TallyReader};

use crate::config::Checks;
use crate::process::exec_env::ExecEnv;
use crate::process::{Ending, Stopwatch, Tail, Watcher};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::text;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    Timeout,
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub command: String,
    pub result: Outcome,
    /// How it ended, or why it was skipped.
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub seconds: f64,
    /// The end of what it printed.
    #[serde(default)]
    pub output: String,
    /// What its test runner said. Only a check that this process ran has it.
    #[serde(skip)]
    pub tally: Arc<Tally>,
}

impl Check {
    /// A check as it would end if all went well.
    pub fn planned(command: &str) -> Self {
        Self {
            command: command.to_owned(),
            result: Outcome::Pass,
            reason: String::new(),
            seconds: 0.0,
            output: String::new(),
            tally: Arc::default(),
        }
    }

    pub fn passed(&self) -> bool {
        self.result == Outcome::Pass
    }

    /// Its command, short and between backticks.
    pub fn name(&self) -> String {
        format!("`{}`", text::fit(&self.command, 80))
    }

    pub fn failed(&self) -> bool {
        matches!(self.result, Outcome::Fail | Outcome::Timeout)
    }

    pub fn describe(&self) -> String {
        let command = text::fit(&self.command, 160);
        match self.result {
            Outcome::Pass => format!("`{command}` passed"),
            Outcome::Skipped => format!("`{command}` was skipped: {}", self.reason),
            Outcome::Fail | Outcome::Timeout => format!("`{command}` {}", self.reason),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Proof {
    /// Checks ran, and none was skipped.
    Verified,
    /// Checks ran, but some were skipped or had passed before the work.
    Partly,
    /// No check ran.
    #[default]
    Unverified,
}

impl Proof {
    pub fn of(checks: &[Check]) -> Self {
        let is_skipped = |check: &Check| check.result == Outcome::Skipped;

        if checks.iter().all(is_skipped) {
            Self::Unverified
        } else if checks.iter().any(is_skipped) {
            Self::Partly
        } else {
            Self::Verified
        }
    }
}

impl std::fmt::Display for Proof {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Verified => "verified",
            Self::Partly => "partly verified",
            Self::Unverified => "unverified",
        })
    }
}

/// A task's `commands` and then `checks.always`, each once, as they would end if all went well.
pub fn plan(commands: &[String], settings: &Checks) -> Vec<Check> {
    let mut checks: Vec<Check> = Vec::new();

    for command in commands.iter().chain(&settings.always) {
        let command = command.trim();
        if command.is_empty() || checks.iter().any(|check| check.command == command) {
            continue;
        }

        let mut check = Check::planned(command);
        if !settings.is_always(command)
            && let Some(reason) = manual::reason(command, settings)
        {
            check.result = Outcome::Skipped;
            check.reason = reason.to_owned();
        }
        checks.push(check);
    }
    checks
}

/// Runs what [`plan`] gave. All of it runs, so that one retry can mend every failure.
pub fn run(
    mut checks: Vec<Check>,
    settings: &Checks,
    exec: &ExecEnv,
    starting: &dyn Fn(&str),
) -> Result<Vec<Check>> {
    for check in &mut checks {
        if check.result != Outcome::Skipped {
            starting(&check.command);
            *check = run_one(&check.command, settings.timeout(), exec)?;
        }
    }
    Ok(checks)
}

/// Keeps the end of what a check prints, and reads all of it for a test runner's words.
struct Printed {
    end: Tail,
    reader: TallyReader,
}

impl Watcher for Printed {
    fn stdout(&mut self, bytes: &[u8]) {
        self.end.stdout(bytes);
        self.reader.stdout(bytes);
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.end.stderr(bytes);
        self.reader.stderr(bytes);
    }
}

pub fn run_one(command: &str, timeout: Duration, exec: &ExecEnv) -> Result<Check> {
    let started = Stopwatch::start();
    let process = exec.process(&script::argv(command), Some(timeout));
    let program = process.command.get_program().to_owned();

    let mut printed = Printed {
        end: Tail::new(8000),
        reader: TallyReader::default(),
    };
    let ending = process.run(&mut printed).to("start", program)?;

    let (result, reason) = match ending {
        Ending::Exited(0) => (Outcome::Pass, String::new()),
        Ending::Interrupted => {
            return Err(Error::new("the checks were interrupted").exits(exit::INTERRUPTED));
        }
        Ending::TimedOut => {
            let waited = text::duration(timeout.as_secs_f64());
            (Outcome::Timeout, format!("timed out after {waited}"))
        }
        other => (Outcome::Fail, other.to_string()),
    };
    let kept = if result == Outcome::Pass { 1000 } else { 4000 };

    Ok(Check {
        command: command.to_owned(),
        result,
        reason,
        seconds: started.elapsed().as_millis() as f64 / 1000.0,
        output: text::tail(text::clean(&printed.end.text()).trim_end(), kept),
        tally: Arc::new(printed.reader.finish()),
    })
}

/// The first failure in a line, and the output of each.
pub fn failure(checks: &[Check]) -> Option<(String, String)> {
    let failed: Vec<&Check> = checks.iter().filter(|check| check.failed()).collect();
    let shown = |check: &&Check| {
        format!(
            "{}\n{}",
            check.describe(),
            text::tail(&check.output, 4000 / failed.len())
        )
    };

    // The first failure is usually the cause, and goes last because readers keep the end.
    let output = match failed[..] {
        [only] => only.output.clone(),
        _ => failed
            .iter()
            .rev()
            .map(shown)
            .collect::<Vec<String>>()
            .join("\n"),
    };
    Some((failed.first()?.describe(), output))
}

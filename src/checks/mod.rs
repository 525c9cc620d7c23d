//! The gate: runs a task's commands and the project's, and says how much they prove.

pub mod manual;
pub mod shell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Checks;
use crate::process::exec_env::ExecEnv;
use crate::process::{self, Ending, Stopwatch, Tail};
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
}

impl Check {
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
        match checks
            .iter()
            .filter(|check| check.result == Outcome::Skipped)
            .count()
        {
            skipped if skipped == checks.len() => Self::Unverified,
            0 => Self::Verified,
            _ => Self::Partly,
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
    for command in commands
        .iter()
        .chain(&settings.always)
        .map(|command| command.trim())
    {
        let always = settings
            .always
            .iter()
            .any(|always| always.trim() == command);
        let manual = manual::reason(command, settings).filter(|_| !always);
        if !command.is_empty() && !checks.iter().any(|check| check.command == command) {
            let result = manual.map_or(Outcome::Pass, |_| Outcome::Skipped);
            let reason = manual.unwrap_or_default().to_owned();
            checks.push(Check {
                command: command.to_owned(),
                result,
                reason,
                seconds: 0.0,
                output: String::new(),
            });
        }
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
    for check in checks
        .iter_mut()
        .filter(|check| check.result != Outcome::Skipped)
    {
        starting(&check.command);
        let started = Stopwatch::start();
        let mut output = Tail::new(8000);
        let process = exec.process(&process::shell(&check.command), Some(settings.timeout()));
        let program = process.command.get_program().to_owned();
        let ending = process.run(&mut output).to("start", program)?;
        (check.result, check.reason) = match ending {
            Ending::Exited(0) => (Outcome::Pass, String::new()),
            Ending::Interrupted => {
                return Err(Error::new("the checks were interrupted").exits(exit::INTERRUPTED));
            }
            Ending::TimedOut => (
                Outcome::Timeout,
                format!(
                    "timed out after {}",
                    text::duration(settings.timeout().as_secs_f64())
                ),
            ),
            other => (Outcome::Fail, other.to_string()),
        };
        check.seconds = started.elapsed().as_millis() as f64 / 1000.0;
        check.output = text::tail(
            text::clean(&output.text()).trim_end(),
            if check.failed() { 4000 } else { 1000 },
        );
    }
    Ok(checks)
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

//! The gate: runs a task's commands and the project's.

pub mod find;
pub mod flaws;
mod manual;
pub mod narrow;
pub mod purpose;
pub mod reading;
pub mod running;
mod script;
pub mod shell;
pub mod tally;
pub mod words;

use std::collections::BTreeSet;
use std::path::Path;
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
use reading::Reading;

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
    fn skipped(command: &str, reason: &str) -> Self {
        Self {
            command: command.to_owned(),
            result: Outcome::Skipped,
            reason: reason.to_owned(),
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

/// A command that has not run yet.
#[derive(Debug, Clone, PartialEq)]
pub struct PlannedCheck {
    pub command: String,
    pub reading: Reading,
}

impl PlannedCheck {
    pub fn to_run(command: &str) -> Self {
        Self {
            command: command.to_owned(),
            reading: Reading::Check,
        }
    }

    pub fn will_run(&self) -> bool {
        self.reading == Reading::Check
    }
}

/// A task's `commands` and then `checks.always`, each once.
pub fn plan(commands: &[String], settings: &Checks) -> Vec<PlannedCheck> {
    let mut checks: Vec<PlannedCheck> = Vec::new();

    for command in commands.iter().chain(&settings.always) {
        let command = command.trim();
        if command.is_empty() || checks.iter().any(|check| check.command == command) {
            continue;
        }

        let mut check = PlannedCheck::to_run(command);
        if !settings.is_always(command) {
            check.reading = reading::read(command, settings);
        }
        checks.push(check);
    }
    checks
}

/// The programs that the `planned` checks call by name, and that are not installed.
pub fn missing_programs(planned: &[PlannedCheck], root: &Path) -> BTreeSet<String> {
    let to_run = planned.iter().filter(|check| check.will_run());
    let called = to_run.flat_map(|check| flaws::needed_programs(&check.command));
    let mut programs: BTreeSet<String> = called.collect();
    programs.retain(|name| crate::process::find(name, root).is_none());
    programs
}

/// Refuses a command that holds both a check and a manual part. It is `whose`.
pub fn require_decided(planned: &[PlannedCheck], whose: &str) -> Result<()> {
    for PlannedCheck { command, reading } in planned {
        if let Reading::Undecided(why) = reading {
            let (whose, command) = (text::line(whose), text::fit(command, 200));
            let cause = format!(
                "{whose}'s command `{command}` holds a check, but also a manual part: {why}"
            );
            return Err(Error::needs_person(cause).hint(
                "list it under `checks.run` or `checks.skip` in ralphloop.toml, or split it in two",
            ));
        }
    }
    Ok(())
}

/// Runs what [`plan`] gave. All of it runs, so that one retry can mend every failure.
pub fn run(
    planned: &[PlannedCheck],
    settings: &Checks,
    exec: &ExecEnv,
    starting: &dyn Fn(&str),
) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for PlannedCheck { command, reading } in planned {
        if let Some(reason) = reading.reason() {
            checks.push(Check::skipped(command, reason));
            continue;
        }
        starting(command);
        checks.push(run_one(command, settings.timeout(), exec)?);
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
    let process = exec.process(&script::argv(&exec.relocation.text(command)), Some(timeout));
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

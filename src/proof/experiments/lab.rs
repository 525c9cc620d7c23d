//! Runs checks on other versions of a task's files, in the tree where the gate ran.

use std::time::{Duration, SystemTime};

use super::change::{self, Change};
use crate::checks::{self, Check};
use crate::git::Paths;
use crate::journal::past::EarlierCheck;
use crate::model::kinds;
use crate::process::exec_env::ExecEnv;
use crate::util::error::Result;
use crate::workspace::backup;
use crate::workspace::built::Built;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::swap::{self, Swap, Trial};

/// A check may take this long in a trial, on top of three times its time at the gate.
const ALLOWANCE: Duration = Duration::from_secs(20);

/// The gate finds a build that the worker left warm, and a trial does not.
const ALLOWANCE_TO_COMPILE: Duration = Duration::from_mins(5);

pub struct Lab<'c, 'a> {
    pub cycle: &'c OpenCycle<'a>,
    paths: Paths,
    gate_began: SystemTime,
    allowance: Duration,
    /// It is opened when the first check is to run.
    swap: Option<Swap<'a>>,
    /// The tree holds something else than the candidate.
    is_on_trial: bool,
    /// The checks that built something from a trial's files.
    builders: Vec<Check>,
}

impl<'c, 'a> Lab<'c, 'a> {
    pub fn new(cycle: &'c OpenCycle<'a>, change: &Change, gate_began: SystemTime) -> Self {
        let paths: Paths = change.files.iter().map(|file| file.path.clone()).collect();
        debug_assert!(paths.len() <= change::MOST_FILES);
        let allowance = if paths.iter().any(|path| kinds::is_compiled(path)) {
            ALLOWANCE_TO_COMPILE
        } else {
            ALLOWANCE
        };

        Self {
            cycle,
            paths,
            gate_began,
            allowance,
            swap: None,
            is_on_trial: false,
            builders: Vec::new(),
        }
    }

    fn swap(&mut self) -> Result<&Swap<'a>> {
        let cycle = self.cycle;
        if self.swap.is_none() {
            backup::back_up(cycle.space, &cycle.seen(), &cycle.work.ownership)?;
            let swap = Swap::open(cycle.space, self.paths.clone(), self.gate_began)?;
            self.swap = Some(swap);
        }
        Ok(self.swap.as_ref().expect("it was just opened"))
    }

    /// Makes the tree the candidate, but for the files of `trial`.
    pub fn lay_out(&mut self, trial: &Trial) -> Result<()> {
        self.is_on_trial = !trial.is_empty();
        self.swap()?.lay_out(trial)
    }

    /// Makes the tree the candidate, with its own build.
    pub fn reset(&mut self) -> Result<()> {
        if self.is_on_trial {
            self.lay_out(&Trial::new())?;
        }
        for check in std::mem::take(&mut self.builders) {
            self.run(&check, "building the change again")?;
        }
        Ok(())
    }

    /// Runs again a check that has passed. `why` is for the person who watches.
    pub fn run(&mut self, check: &Check, why: &str) -> Result<Check> {
        self.run_in(self.cycle.exec(), check, why)
    }

    /// Runs an earlier task's check as that task ran it.
    pub fn run_earlier(&mut self, earlier: &EarlierCheck) -> Result<Check> {
        let check = Check {
            seconds: earlier.seconds,
            ..Check::planned(&earlier.command)
        };
        let exec = self.cycle.exec().with("RALPH_TASK_ID", &earlier.task);
        self.run_in(exec, &check, &format!("{}'s check", earlier.task))
    }

    fn run_in(&mut self, exec: ExecEnv, check: &Check, why: &str) -> Result<Check> {
        self.swap()?;
        let cycle = self.cycle;
        cycle.doing(&format!("{why}: {}", check.command));

        let limit = self.allowance + 3 * Duration::from_secs_f64(check.seconds);
        let limit = limit.min(cycle.space.settings.checks.timeout());
        let exec = exec.with("PYTHONDONTWRITEBYTECODE", "1");
        if !self.is_on_trial {
            return checks::run_one(&check.command, limit, &exec);
        }

        let built = || Built::now(cycle.space, &cycle.seen());
        let before = built();
        let ran = checks::run_one(&check.command, limit, &exec)?;
        if built() != before && !self.has_built(check) {
            self.builders.push(check.clone());
        }
        Ok(ran)
    }

    /// Whether a check has built something from a trial's files.
    pub fn has_built(&self, check: &Check) -> bool {
        let mut builders = self.builders.iter();
        builders.any(|builder| builder.command == check.command)
    }

    /// Puts the candidate back for good, and says whether anything ran.
    pub fn close(self) -> Result<bool> {
        swap::put_back(self.cycle.space)?;
        Ok(self.swap.is_some())
    }
}

//! Runs checks on other versions of a task's files, in the worktree where the gate ran.
//!
//! Another folder would lack the build. After a kill, recovery checks out the journalled tree.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::change::{Change, Trial};
use super::changed_file::Version;
use crate::browser::Server;
use crate::checks::{self, Check};
use crate::config::App;
use crate::git::Paths;
use crate::git::objects::Entry;
use crate::model::kinds;
use crate::model::record::EarlierCheck;
use crate::model::work::Work;
use crate::process::exec_env::ExecEnv;
use crate::proof::Spec;
use crate::util::error::Result;
use crate::util::text;
use crate::util::text::regex;
use crate::workspace::built::Built;
use crate::workspace::kept;
use crate::workspace::{Worktree, outputs};

/// A check may take this long in a trial, on top of three times its time at the gate.
const ALLOWANCE: Duration = Duration::from_secs(20);

/// The gate finds a build that the worker left warm, and a trial does not.
const ALLOWANCE_TO_COMPILE: Duration = Duration::from_mins(5);

pub struct Trials<'a> {
    pub worktree: &'a Worktree,
    pub spec: &'a Spec,
    work: &'a Work,
    /// The files and folders beside the tree, where a build would be.
    outside: Paths,
    allowance: Duration,
    /// The files that are not the work's at the moment.
    on_trial: Paths,
    /// What they are, unless a write was cut off.
    current: Option<Trial>,
    has_run: bool,
    /// The checks that built something from a trial's files.
    builders: Vec<Check>,
}

impl<'a> Trials<'a> {
    pub fn new(
        worktree: &'a Worktree,
        spec: &'a Spec,
        work: &'a Work,
        change: &Change,
        outside: Paths,
    ) -> Self {
        let is_compiled = change
            .files
            .iter()
            .any(|file| kinds::is_compiled(&file.path));
        Self {
            worktree,
            spec,
            work,
            outside,
            allowance: if is_compiled {
                ALLOWANCE_TO_COMPILE
            } else {
                ALLOWANCE
            },
            on_trial: Paths::new(),
            current: Some(Trial::new()),
            has_run: false,
            builders: Vec::new(),
        }
    }

    /// Makes the files the work's, but for those of `trial`.
    pub fn lay_out(&mut self, trial: &Trial) -> Result<()> {
        let git = &self.worktree.git;
        if self.current.as_ref() == Some(trial) {
            return Ok(());
        }
        self.current = None;
        if self.has_run && self.worktree.is_checkout() {
            // This keeps whatever the person has saved there meanwhile.
            self.clear_up()?;
            let is_new = |path: &&String| self.worktree.is_output(path);
            for path in self
                .on_trial
                .iter()
                .filter(is_new)
                .filter(|path| git.has_on_disk(path))
            {
                let was = format!("{} was written during an experiment", text::line(path));
                kept::move_aside(self.worktree, &git.path(path), &was)?;
            }
            self.worktree.forget_outputs(&self.on_trial)?;
        }

        let paths: Paths = trial.keys().cloned().collect();
        let mut entries = git.entries(Some(&self.work.tree), &(&self.on_trial - &paths))?;
        for (path, version) in trial {
            let is_executable = git
                .path(path)
                .metadata()
                .is_ok_and(|file| file.permissions().mode() & 0o100 != 0);
            entries.push(match version {
                Version::Committed(entry) => entry.clone(),
                Version::Text(text) => Entry::of_bytes(git, path, text.as_bytes(), is_executable)?,
            });
        }

        self.on_trial.extend(paths.iter().cloned());
        self.worktree.write(&entries)?;
        self.on_trial = paths;
        self.current = Some(trial.clone());
        Ok(())
    }

    /// Makes the files the work's, with its own build.
    pub fn reset(&mut self) -> Result<()> {
        if !self.on_trial.is_empty() {
            self.lay_out(&Trial::new())?;
        }
        for check in std::mem::take(&mut self.builders) {
            self.run(&check, "building the change again")?;
        }
        Ok(())
    }

    /// Runs again a check that has passed. `why` is for the person who watches.
    pub fn run(&mut self, check: &Check, why: &str) -> Result<Check> {
        self.run_in(self.spec.exec.clone(), &check.command, check.seconds, why)
    }

    /// Runs a command on the work's own files, with all the time that a check has.
    pub fn run_on_work(&mut self, command: &str, why: &str) -> Result<Check> {
        self.lay_out(&Trial::new())?;
        self.builders.retain(|builder| builder.command != command);
        self.reset()?;
        let seconds = self.worktree.settings.checks.timeout().as_secs_f64();
        self.run_in(self.spec.exec.clone(), command, seconds, why)
    }

    /// Starts the app's server on the files of a trial.
    pub fn serve(&mut self, app: &App, trial: &Trial) -> Result<Server> {
        self.lay_out(trial)?;
        self.has_run = true;
        Server::start(
            app,
            &self.spec.exec.clone().with("PYTHONDONTWRITEBYTECODE", "1"),
        )
    }

    /// Runs an earlier task's check as that task ran it.
    pub fn run_earlier(&mut self, earlier: &EarlierCheck) -> Result<Check> {
        let exec = self.spec.exec.clone().with("RALPH_TASK_ID", &earlier.task);
        self.run_in(
            exec,
            &earlier.command,
            earlier.seconds,
            &format!("{}'s check", earlier.task),
        )
    }

    /// `seconds` is how long it took when it passed.
    fn run_in(&mut self, exec: ExecEnv, command: &str, seconds: f64, why: &str) -> Result<Check> {
        self.has_run = true;
        self.worktree.doing(&format!(
            "{why}: {}",
            command.lines().last().unwrap_or_default()
        ));

        let limit = self.allowance + 3 * Duration::from_secs_f64(seconds);
        let limit = limit.min(self.worktree.settings.checks.timeout());
        let exec = exec.with("PYTHONDONTWRITEBYTECODE", "1");
        if self.on_trial.is_empty() {
            return checks::run_one(command, limit, &exec);
        }

        let before = Built::now(self.worktree, &self.outside);
        let ran = checks::run_one(command, limit, &exec)?;
        if Built::now(self.worktree, &self.outside) != before && !self.has_built(&ran) {
            self.builders.push(Check {
                seconds,
                ..ran.clone()
            });
        }
        Ok(ran)
    }

    /// Whether a check has built something from a trial's files.
    pub fn has_built(&self, check: &Check) -> bool {
        let mut builders = self.builders.iter();
        builders.any(|builder| builder.command == check.command)
    }

    /// Puts the work back for good.
    pub fn close(mut self) -> Result<()> {
        if !self.on_trial.is_empty() {
            self.lay_out(&Trial::new())?;
        }
        if self.has_run {
            self.clear_up()?;
        }
        Ok(())
    }

    fn clear_up(&self) -> Result<()> {
        let after = outputs::clear_up(self.worktree, self.work, |_, _| false)?;
        let of_a_failure = regex!(r"\.snap\.new$|\.pending-snap$|proptest-regressions");
        for path in (&after.made & &after.status.untracked)
            .iter()
            .filter(|path| of_a_failure.is_match(path))
        {
            let _ = std::fs::remove_file(self.worktree.git.path(path));
        }
        Ok(())
    }
}

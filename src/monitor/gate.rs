//! The gate: the checks that judge a cycle, and what they do to the tree.

use super::cycle::Cycle;
use super::event::{Step, Verdict};
use super::run::Run;
use super::verdict::Judgement;
use super::workspace::{Workspace, is_lockfile};
use super::{audit, lock};
use crate::checks::{self, Check, Proof};
use crate::config::Checks;
use crate::git::tree::{Paths, Snapshot};
use crate::process::exec_env::ExecEnv;
use crate::ui::console;
use crate::util::error::{Error, Result, exit};
use crate::util::text;

/// Checks that have run, and what they did to the tree.
struct Gate {
    /// An error if they were interrupted.
    checks: Result<Vec<Check>>,
    tree: Snapshot,
    /// Everything that they changed, and of that what is now a byproduct.
    changed: Paths,
    made: Paths,
}

impl Gate {
    /// Runs checks on a tree that is as it was `before`.
    fn run(
        space: &Workspace,
        exec: &ExecEnv,
        planned: Vec<Check>,
        settings: &Checks,
        before: &Snapshot,
        starting: &dyn Fn(&str),
    ) -> Result<Self> {
        let runs_any = Proof::of(&planned) != Proof::Unverified;
        let checks = checks::run(planned, settings, exec, starting);
        let mut tree = if runs_any {
            space.snapshot()?
        } else {
            before.clone()
        };
        let changed = space.changes(before, &tree);
        let made = changed
            .iter()
            .filter(|path| tree.has(path) && !before.has(path))
            .cloned()
            .collect();
        space.disown(&made, &mut tree)?;
        Ok(Self {
            checks,
            tree,
            changed,
            made,
        })
    }
}

/// Runs checks outside any cycle, and returns the first failure with its output.
pub fn check_aside(
    space: &Workspace,
    planned: Vec<Check>,
    settings: &Checks,
) -> Result<Option<(String, String)>> {
    let gate = Gate::run(
        space,
        &space.exec,
        planned,
        settings,
        &space.snapshot()?,
        &|_| {},
    )?;
    Ok(checks::failure(&gate.checks?))
}

/// Runs `checks.always` once before a run's first fresh task: if it is red already, no worker could be accepted.
pub fn baseline(run: &Run, space: &Workspace) -> Result<()> {
    let planned = checks::plan(&[], &run.settings.config.checks);
    if planned.is_empty() || run.settings.allow_red {
        return Ok(());
    }
    let check = || {
        console::say(&format!(
            "running checks.always before any work: {}",
            text::join_limited(planned.iter().map(|check| &check.command), 4)
        ));
        let Some((reason, output)) =
            check_aside(space, planned.clone(), &run.settings.config.checks)?
        else {
            return Ok(());
        };
        console::say(&text::indent(&text::tail(&output, 1500), "  | "));
        Err(Error::new(format!(
            "checks.always was red already, before any work: {reason}"
        ))
        .hint("mend it, or pass `--allow-red` if the first task is the one that mends it"))
    };
    lock(&run.baseline).get_or_insert_with(check).clone()
}

impl Cycle<'_> {
    fn check(&mut self, planned: Vec<Check>) -> Result<Gate> {
        let (before, starting) = (
            self.holding.tree.clone().unwrap_or_default(),
            |command: &str| {
                self.run
                    .doing(self.space.slot, &format!("check: {command}"))
            },
        );
        let gate = Gate::run(
            self.space,
            &self.exec(),
            planned,
            &self.run.settings.config.checks,
            &before,
            &starting,
        )?;
        self.holding.settle(self.space, gate.tree.clone());
        self.record.uncommitted.extend(
            gate.made
                .iter()
                .filter(|path| !is_lockfile(path))
                .take(20)
                .cloned(),
        );
        Ok(gate)
    }

    /// `--fail-first`: checks that pass before the work prove nothing about it.
    pub fn check_first(&mut self) -> Result<()> {
        let own = self
            .task
            .as_ref()
            .map(|task| task.list("commands"))
            .unwrap_or_default();
        let planned = self
            .planned_checks()
            .into_iter()
            .filter(|check| own.iter().any(|command| command.trim() == check.command));
        self.holding.passed_before =
            checks::failure(&self.check(planned.collect())?.checks?).is_none();
        Ok(())
    }

    /// The gate, and the review if there is one. `None` means that the work may land.
    pub fn prove(&mut self) -> Result<Option<Judgement>> {
        self.holding.summary = self.holding.summary.take().or(self.record.summary.clone());
        if let Some(judgement) = self.gate()? {
            return Ok(Some(judgement));
        }
        if !self.holding.mixed.is_empty() {
            let accept = self
                .holding
                .task
                .as_ref()
                .map_or("commit them yourself".to_owned(), |id| {
                    format!("`ralphloop accept {}` commits both", text::quoted(id))
                });
            let cause = format!(
                "your uncommitted changes and the worker's meet in {}",
                text::join_limited(&self.holding.mixed, 5)
            );
            return Ok(Some(
                Judgement::halting(
                    Verdict::Rejected,
                    Error::needs_person(cause).hint(format!(
                        "the checks pass; look with `git diff`, then {accept}"
                    )),
                )
                .standing(),
            ));
        }
        self.agent
            .filter(|_| self.run.settings.config.review && self.task.is_some())
            .map_or(Ok(None), |agent| self.review(agent))
    }

    pub fn gate(&mut self) -> Result<Option<Judgement>> {
        let has_markers = |path: &String| {
            std::fs::read(self.space.git.path(path)).is_ok_and(|bytes| {
                bytes
                    .split(|b| *b == b'\n')
                    .any(|line| line.starts_with(b"<<<<<<< "))
            })
        };
        self.holding.conflicts.retain(has_markers);
        if !self.holding.conflicts.is_empty() {
            return Ok(Some(Judgement::new(
                Verdict::Rejected,
                format!(
                    "conflict markers remain in {}",
                    text::join_limited(&self.holding.conflicts, 5)
                ),
            )));
        }
        loop {
            self.step(Step::Gate, "")?;
            let (planned, before) = (
                self.planned_checks(),
                self.holding.tree.clone().unwrap_or_default(),
            );
            let gate = self.check(planned.clone())?;
            self.record.gates += 1;
            // Checks run the worker's code, so they are audited as it was. What they merely leave about is not judged.
            let mut altered = gate.changed;
            altered.retain(|path| !gate.tree.untracked.contains(path) || before.has(path));
            let found = match audit::repository(self.space, &before, &gate.tree) {
                Ok(()) => self.audit(&altered, false)?,
                Err(disturbed) => Some(Judgement::halting(Verdict::Rejected, disturbed)),
            };
            self.record.checks = match gate.checks {
                Err(error) if error.exit == exit::INTERRUPTED => {
                    return Ok(found.or(Some(
                        Judgement::new(Verdict::Interrupted, error.cause).standing(),
                    )));
                }
                checks => checks?,
            };
            self.record.proof = match Proof::of(&self.record.checks) {
                Proof::Verified if self.holding.passed_before => Proof::Partly,
                proof => proof,
            };
            // A person may have changed the task's commands while the old ones ran.
            if found.is_some() || self.planned_checks() == planned {
                let failure = checks::failure(&self.record.checks);
                return Ok(found.or(failure.map(|(reason, output)| {
                    Judgement::new(Verdict::Rejected, reason).showing(&output)
                })));
            }
        }
    }
}

//! The second half of a cycle: the gate, and the commit that only the gate allows.

use super::cycle::Cycle;
use super::event::{Step, Verdict};
use super::progress;
use super::run::Run;
use super::verdict::Judgement;
use super::workspace::{Workspace, is_lockfile};
use crate::board::Status;
use crate::checks::{self, Check, Proof};
use crate::config::Checks;
use crate::error::{Error, Result, exit};
use crate::git::commit::Committed;
use crate::git::tree::{Paths, Snapshot};
use crate::process::site::Site;
use crate::text;
use crate::view::console;

/// Checks that have run, and what they did to the tree.
pub struct Gate {
    /// An error if they were interrupted.
    pub checks: Result<Vec<Check>>,
    pub tree: Snapshot,
    /// Everything that they changed, and of that what is now a byproduct.
    pub changed: Paths,
    pub made: Paths,
}

impl Gate {
    /// Runs checks on a tree that is as it was `before`.
    pub fn run(
        space: &Workspace,
        site: &Site,
        planned: Vec<Check>,
        settings: &Checks,
        before: &Snapshot,
        starting: &dyn Fn(&str),
    ) -> Result<Self> {
        let runs_any = Proof::of(&planned) != Proof::Unverified;
        let checks = checks::run(planned, settings, site, starting);
        let mut tree = if runs_any { space.snapshot()? } else { before.clone() };
        let changed = space.changes(before, &tree);
        let made = changed.iter().filter(|path| tree.has(path) && !before.has(path)).cloned().collect();
        space.disown(&made, &mut tree)?;
        Ok(Self { checks, tree, changed, made })
    }
}

/// Runs checks outside any cycle, and returns the first failure with its output.
pub fn check_aside(run: &Run, space: &Workspace, planned: Vec<Check>) -> Result<Option<(String, String)>> {
    let gate = Gate::run(space, &space.site, planned, &run.settings.config.checks, &space.snapshot()?, &|_| {})?;
    Ok(checks::failure(&gate.checks?))
}

impl Cycle<'_> {
    fn check(&mut self, planned: Vec<Check>) -> Result<Gate> {
        let (before, starting) = (self.holding.tree.clone().unwrap_or_default(), |command: &str| {
            self.run.doing(self.space.slot, &format!("check: {command}"))
        });
        let gate = Gate::run(self.space, &self.site(), planned, &self.run.settings.config.checks, &before, &starting)?;
        self.holding.settle(self.space, gate.tree.clone());
        self.record.uncommitted.extend(gate.made.iter().filter(|path| !is_lockfile(path)).take(20).cloned());
        Ok(gate)
    }

    /// `--fail-first`: checks that pass before the work prove nothing about it.
    pub fn check_first(&mut self) -> Result<()> {
        let own = self.task.as_ref().map(|task| task.list("commands")).unwrap_or_default();
        let planned =
            self.planned_checks().into_iter().filter(|check| own.iter().any(|command| command.trim() == check.command));
        self.holding.passed_before = checks::failure(&self.check(planned.collect())?.checks?).is_none();
        Ok(())
    }

    /// The gate, and the review if there is one. `None` means that the work may land.
    pub fn prove(&mut self) -> Result<Option<Judgement>> {
        self.holding.summary = self.holding.summary.take().or(self.record.summary.clone());
        if let Some(judgement) = self.gate()? {
            return Ok(Some(judgement));
        }
        if !self.holding.mixed.is_empty() {
            let accept = self.holding.task.as_ref().map_or("commit them yourself".to_owned(), |id| {
                format!("`ralphloop accept {}` commits both", text::quoted(id))
            });
            let cause =
                format!("your uncommitted changes and the worker's meet in {}", text::some(&self.holding.mixed, 5));
            return Ok(Some(
                Judgement::halting(
                    Verdict::Rejected,
                    Error::needs_person(cause).hint(format!("the checks pass; look with `git diff`, then {accept}")),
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
            std::fs::read(self.space.git.path(path))
                .is_ok_and(|bytes| bytes.split(|b| *b == b'\n').any(|line| line.starts_with(b"<<<<<<< ")))
        };
        self.holding.conflicts.retain(has_markers);
        if !self.holding.conflicts.is_empty() {
            return Ok(Some(Judgement::new(
                Verdict::Rejected,
                format!("conflict markers remain in {}", text::some(&self.holding.conflicts, 5)),
            )));
        }
        loop {
            self.step(Step::Gate, "")?;
            let (planned, before) = (self.planned_checks(), self.holding.tree.clone().unwrap_or_default());
            let gate = self.check(planned.clone())?;
            self.record.gates += 1;
            // Checks run the worker's code, so they are audited as it was. What they merely leave about is not judged.
            let mut altered = gate.changed;
            altered.retain(|path| !gate.tree.untracked.contains(path) || before.has(path));
            let found = match super::audit::repository(self.space, &before, &gate.tree) {
                Ok(()) => self.audit(&altered, false)?,
                Err(disturbed) => Some(Judgement::halting(Verdict::Rejected, disturbed)),
            };
            self.record.checks = match gate.checks {
                Err(error) if error.exit == exit::INTERRUPTED => {
                    return Ok(found.or(Some(Judgement::new(Verdict::Interrupted, error.cause).standing())));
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
                return Ok(found
                    .or(failure.map(|(reason, output)| Judgement::new(Verdict::Rejected, reason).showing(&output))));
            }
        }
    }

    /// Marks the task done and commits it. If no commit comes of it, the task is in progress again.
    pub fn commit(&mut self) -> Result<Judgement> {
        let mut hook_may_rewrite = self.pieces.is_none();
        loop {
            let (committed, parent, rewrote) = self.try_commit()?;
            match committed {
                Ok(Committed::As(commit)) if !(rewrote && hook_may_rewrite) => {
                    self.record.commit = Some(commit).filter(|commit| !commit.is_empty());
                    return Ok(self.landed());
                }
                // The hook passed, but what it committed is not what the gate saw.
                Ok(Committed::As(commit)) => self.take_back(&commit, parent.as_deref())?,
                Ok(Committed::Refused(output)) => {
                    self.unmark()?;
                    if !(rewrote && hook_may_rewrite) {
                        let reason = format!(
                            "a commit hook refused: {}",
                            text::fit(output.lines().last().unwrap_or("it gave no reason"), 200)
                        );
                        return self.absorb_hook().map(|()| Judgement::new(Verdict::Rejected, reason).showing(&output));
                    }
                }
                Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
                Err(error) => return self.unmark().map(|()| Judgement::halting(Verdict::Rejected, error).standing()),
            }
            console::say("  a commit hook rewrote files, so the checks run once more");
            hook_may_rewrite = false;
            self.absorb_hook()?;
            if let Some(judgement) = self.gate()? {
                return Ok(judgement);
            }
        }
    }

    pub fn landed(&self) -> Judgement {
        match &self.pieces {
            Some(pieces) => {
                Judgement::new(Verdict::Split, format!("into {}", text::some(pieces.iter().map(|piece| piece.id()), 6)))
            }
            None if self.holding.passed_before => {
                Judgement::new(Verdict::Accepted, "its checks passed before the work too")
            }
            None if self.record.commit.is_none() => Judgement::new(Verdict::Accepted, "nothing was left to commit"),
            None => Judgement::new(Verdict::Accepted, ""),
        }
    }

    /// The result, the commit that it was made on, and whether a hook rewrote the task's files.
    fn try_commit(&mut self) -> Result<(Result<Committed>, Option<String>, bool)> {
        let (space, id) = (self.space, self.holding.id().to_owned());
        let (subject, trailer) = self.message();
        self.record.verdict = self.landed().verdict;
        if self.pieces.is_none() {
            // A lockfile belongs with the code that it was made for, whichever run of the checks made it.
            self.holding.paths.extend(space.reclaim(is_lockfile)?);
        }
        self.record.base = self.holding.base.clone().filter(|_| self.holding.committed);
        self.step(Step::Commit, &trailer)?;
        if self.pieces.is_none() && !id.is_empty() {
            space.store.mark(|board| board.set_status(&id, &Status::Done).map(|_| board.stamp()))?;
        }
        progress::append(space, &self.record)?;
        let tree = space.snapshot()?;
        let own = self.holding.paths.iter().filter(|_| self.pieces.is_none());
        let paths: Paths =
            own.chain(&space.board).chain(&space.progress).filter(|path| tree.has(path)).cloned().collect();
        if paths.is_empty() && id.is_empty() {
            return Ok((Ok(Committed::As(String::new())), tree.head, false));
        }
        self.run.doing(space.slot, "git commit");
        let committed = space.git.commit(
            &paths,
            &tree,
            &format!("{subject}\n\n{trailer}"),
            self.run.settings.config.checks.timeout(),
        );
        let rewrote = self
            .holding
            .paths
            .iter()
            .any(|path| tree.files.get(path).is_some_and(|was| *was != space.git.fingerprint(path)));
        Ok((committed, tree.head, rewrote))
    }

    fn message(&self) -> (String, String) {
        let (id, summary) =
            (text::line(self.holding.id()), self.holding.summary.as_ref().or(self.record.summary.as_ref()));
        let cycle = format!("{}.{}", self.run.history(|history| history.runs), self.record.cycle);
        let (fallback, trailer) = match (&self.pieces, id.as_str()) {
            (Some(pieces), _) => {
                return (text::fit(&format!("Split {id} into {} tasks", pieces.len()), 72), format!("Split: {id}"));
            }
            (None, "") => (
                summary
                    .and_then(|s| s.task_title.clone())
                    .unwrap_or(format!("Cycle {} of the loop", self.record.cycle)),
                format!("Ralph-Cycle: {cycle}"),
            ),
            (None, _) => (format!("{id}: {}", self.record.title), format!("Task: {id}")),
        };
        // A subject that reads as a trailer would make this commit pass for another task's.
        let own =
            summary.and_then(|summary| summary.commit_msg.clone()).filter(|subject| !subject.starts_with("Task: "));
        let subject = text::fit(&own.unwrap_or(fallback), 72);
        (if subject.ends_with('…') && subject.len() > 72 { text::head(&subject, 72) } else { subject }, trailer)
    }

    fn unmark(&mut self) -> Result<()> {
        progress::retract(self.space, &self.record)?;
        match self.holding.task.as_ref().filter(|_| self.pieces.is_none()) {
            Some(id) => self.space.store.mark(|board| board.set_status(id, &Status::InProgress)).map(drop),
            None => Ok(()),
        }
    }

    /// Undoes our own commit of a moment ago. Its changes are uncommitted again.
    pub fn take_back(&mut self, commit: &str, parent: Option<&str>) -> Result<()> {
        self.space.git.uncommit(commit, parent)?;
        self.unmark()
    }

    fn absorb_hook(&mut self) -> Result<()> {
        self.holding.settle(self.space, self.space.snapshot()?);
        Ok(())
    }
}

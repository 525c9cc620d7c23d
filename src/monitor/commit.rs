//! The last step of a cycle: the commit that only the gate allows, and what to do when a hook has a say in it.

use super::cycle::Cycle;
use super::event::{Step, Verdict};
use super::progress;
use super::verdict::Judgement;
use super::workspace::is_lockfile;
use crate::board::Status;
use crate::git::commit::Committed;
use crate::git::tree::Paths;
use crate::ui::console;
use crate::util::error::{Result, exit};
use crate::util::text;

impl Cycle<'_> {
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
                        return self
                            .absorb_hook()
                            .map(|()| Judgement::new(Verdict::Rejected, reason).showing(&output));
                    }
                }
                Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
                Err(error) => {
                    return self
                        .unmark()
                        .map(|()| Judgement::halting(Verdict::Rejected, error).standing());
                }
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
            Some(pieces) => Judgement::new(
                Verdict::Split,
                format!(
                    "into {}",
                    text::join_limited(pieces.iter().map(|piece| piece.id()), 6)
                ),
            ),
            None if self.holding.passed_before => {
                Judgement::new(Verdict::Accepted, "its checks passed before the work too")
            }
            None if self.record.commit.is_none() => {
                Judgement::new(Verdict::Accepted, "nothing was left to commit")
            }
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
            space
                .store
                .mark(|board| board.set_status(&id, &Status::Done).map(|_| board.stamp()))?;
        }
        progress::append(space, &self.record)?;
        let tree = space.snapshot()?;
        let own = self.holding.paths.iter().filter(|_| self.pieces.is_none());
        let paths: Paths = own
            .chain(&space.board)
            .chain(&space.progress)
            .filter(|path| tree.has(path))
            .cloned()
            .collect();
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
        let rewrote = self.holding.paths.iter().any(|path| {
            tree.files
                .get(path)
                .is_some_and(|was| *was != space.git.fingerprint(path))
        });
        Ok((committed, tree.head, rewrote))
    }

    fn message(&self) -> (String, String) {
        let (id, summary) = (
            text::line(self.holding.id()),
            self.holding
                .summary
                .as_ref()
                .or(self.record.summary.as_ref()),
        );
        let cycle = format!(
            "{}.{}",
            self.run.history(|history| history.runs),
            self.record.cycle
        );
        let (fallback, trailer) = match (&self.pieces, id.as_str()) {
            (Some(pieces), _) => {
                return (
                    text::fit(&format!("Split {id} into {} tasks", pieces.len()), 72),
                    format!("Split: {id}"),
                );
            }
            (None, "") => (
                summary
                    .and_then(|s| s.task_title.clone())
                    .unwrap_or(format!("Cycle {} of the loop", self.record.cycle)),
                format!("Ralph-Cycle: {cycle}"),
            ),
            (None, _) => (
                format!("{id}: {}", self.record.title),
                format!("Task: {id}"),
            ),
        };
        // A subject that reads as a trailer would make this commit pass for another task's.
        let own = summary
            .and_then(|summary| summary.commit_msg.clone())
            .filter(|subject| !subject.starts_with("Task: "));
        let subject = text::line(&own.unwrap_or(fallback));
        (
            if subject.chars().count() > 72 {
                text::head(&subject, 72)
            } else {
                subject
            },
            trailer,
        )
    }

    fn unmark(&mut self) -> Result<()> {
        progress::retract(self.space, &self.record)?;
        match self.holding.task.as_ref().filter(|_| self.pieces.is_none()) {
            Some(id) => self
                .space
                .store
                .mark(|board| board.set_status(id, &Status::InProgress))
                .map(drop),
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

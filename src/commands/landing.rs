//! The one record of which commit is a task's, for `show` and `undo`.
//!
//! The journal knows best. Without it, as in a teammate's clone, a commit is the task's only if its
//! trailer names that task alone, and its board has that task and not an earlier one with its id.

use crate::board::{Board, Task};
use crate::git::{self, CommitId, Git};
use crate::journal::control::Control;
use crate::model::identity::Identity;
use crate::model::record::{Record, Verdict};
use crate::util::error::Result;
use crate::util::text;

pub struct Landing {
    /// What its work began from. The first commit of all has nothing.
    pub base: Option<CommitId>,
    pub commit: CommitId,
}

impl Landing {
    /// By the task's own `records`, or else from the history of `tip`.
    pub fn of(
        control: &Control,
        task: &Task,
        records: &[Record],
        tip: &str,
    ) -> Result<Option<Self>> {
        let git = &control.git;
        let record = records
            .iter()
            .rfind(|record| record.verdict == Verdict::Accepted);
        let recorded = record.and_then(|record| record.commit.as_ref());
        let is_reused = control.journal.history.past.generation(&task.id()) > 0;

        let (commit, base) = match recorded
            .map(|commit| git.resolve(commit))
            .transpose()?
            .flatten()
        {
            Some(commit) => (Some(commit), record.and_then(|record| record.base.clone())),
            None if record.is_none() && is_reused => (None, None),
            None => (by_trailer(control, task, tip)?, None),
        };
        let Some(commit) = commit else {
            return Ok(None);
        };
        let base = base.or(git.resolve(&format!("{commit}^"))?);
        Ok(Some(Self { base, commit }))
    }

    /// The commit in the history of `tip` that has taken it out already.
    pub fn undone_by(&self, git: &Git, id: &str, tip: &str) -> Result<Option<CommitId>> {
        let mut undos = git
            .with_trailer(&format!("Undo: {}", text::line(id)), None, tip)?
            .into_iter();
        let found = undos.find(|(_, message)| message.contains(git::short(&self.commit)));
        Ok(found.map(|(commit, _)| commit))
    }

    /// The hash and subject of each commit before its last.
    pub fn other_commits(&self, git: &Git) -> Result<Vec<String>> {
        let Some(base) = &self.base else {
            return Ok(Vec::new());
        };
        git.log(&[
            "--format=%h %s",
            "--skip=1",
            &format!("{base}..{}", self.commit),
        ])
    }
}

fn by_trailer(control: &Control, task: &Task, tip: &str) -> Result<Option<CommitId>> {
    let git = &control.git;
    let trailer = format!("Task: {}", text::line(&task.id()));
    let Some((commit, message)) = git.with_trailer(&trailer, None, tip)?.into_iter().next() else {
        return Ok(None);
    };

    // A squash lists the messages of its commits, and holds the work of them all.
    let tasks = message
        .lines()
        .filter(|line| line.trim_start().starts_with("Task: "));
    let is_squash = tasks.count() > 1 || message.lines().any(|line| line.starts_with("* "));

    let board = git
        .name(&control.store.path)
        .and_then(|name| git.read_file(&commit, &name).ok());
    let then = board.and_then(|bytes| Board::from_bytes(bytes).ok()?.get(&task.id()).ok());
    let is_same_task = then.is_none_or(|then| Identity::of(&then).could_be(&Identity::of(task)));
    Ok((is_same_task && !is_squash).then_some(commit))
}

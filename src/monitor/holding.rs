//! A task's unfinished work in a tree: which changes are its own, and which were the person's first.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::workspace::Workspace;
use crate::agent::summary::Summary;
use crate::board::Task;
use crate::git::tree::{Paths, Snapshot};
use crate::util::error::Result;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Holding {
    /// Absent for a free prompt, and while a worker is still choosing.
    pub task: Option<String>,
    /// What changed during its attempts.
    pub paths: Paths,
    /// Those of them that held the person's changes too.
    pub mixed: Paths,
    /// Protected paths that it changed, with the fingerprints that it left.
    pub protected: BTreeMap<String, String>,
    /// Paths that were given to it with conflict markers.
    pub conflicts: Vec<String>,
    /// The tree when it was last looked at. Absent before the first attempt.
    pub tree: Option<Snapshot>,
    /// The commit that its work began from.
    pub base: Option<String>,
    /// A worker made commits of its own.
    pub committed: bool,
    /// A report of success that has not been judged yet, so that no worker need be spent on it again.
    pub summary: Option<Summary>,
    /// The loop is waiting out a limit, so whatever changes meanwhile is the person's.
    pub waiting: bool,
    /// Its checks passed before the work.
    pub passed_before: bool,
    /// The tree from which `paths` are being restored.
    pub arriving: Option<String>,
    /// Its branch holds all of its work.
    pub saved: bool,
    /// Its paths are being taken out of the tree.
    pub leaving: bool,
}

impl Holding {
    pub fn of(task: Option<String>) -> Self {
        Self {
            task,
            ..Self::default()
        }
    }

    pub fn id(&self) -> &str {
        self.task.as_deref().unwrap_or_default()
    }

    pub fn has_work(&self) -> bool {
        !self.paths.is_empty() || self.committed
    }

    /// Takes up the work again in the tree as it is `now`, and returns the changes made meanwhile that count as its own.
    pub fn resume(&mut self, space: &Workspace, now: Snapshot, task: Option<&Task>) -> Paths {
        let mut counted = Paths::new();
        if let Some(then) = &self.tree {
            for path in space
                .changes(then, &now)
                .into_iter()
                .filter(|path| now.has(path))
            {
                let is_named = || task.is_some_and(|task| space.names(task, &path));
                match (self.paths.contains(&path), self.waiting) {
                    (true, true) => _ = self.mixed.insert(path),
                    (true, false) => _ = counted.insert(path),
                    (false, false)
                        if !then.has(&path) && (!now.new.contains(&path) || is_named()) =>
                    {
                        _ = counted.insert(path)
                    }
                    _ => {}
                }
            }
            // A person who commits the task's changes has done some of its work.
            self.committed |= then.head != now.head && self.paths.iter().any(|path| !now.has(path));
        }
        self.paths.extend(counted.iter().cloned());
        self.base = self.base.take().or(now.head.clone());
        self.waiting = false;
        self.mixed.retain(|path| now.has(path));
        self.settle(space, now);
        counted
    }

    /// Takes as its own all that changed since the tree was last looked at, and returns that.
    pub fn absorb(&mut self, space: &Workspace, now: Snapshot) -> Result<Paths> {
        let then = self.tree.take().unwrap_or_default();
        let mut changed = space.changes(&then, &now);
        self.mixed.extend(
            changed
                .iter()
                .filter(|path| then.has(path) && !self.paths.contains(*path))
                .cloned(),
        );
        self.paths.extend(changed.iter().cloned());
        if let Some(head) = now.head.as_ref().filter(|_| then.head != now.head) {
            let committed = space.git.changed_between(then.head.as_deref(), head)?;
            let before = changed.len();
            changed.extend(
                committed
                    .into_iter()
                    .filter(|path| !space.is_ours(path) && !then.has(path)),
            );
            self.committed |=
                changed.len() > before || self.paths.iter().any(|path| !now.has(path));
        }
        self.saved &= changed.is_empty();
        self.settle(space, now);
        Ok(changed)
    }

    /// Forgets what no longer differs from the head.
    pub fn settle(&mut self, space: &Workspace, now: Snapshot) {
        self.paths.retain(|path| now.has(path));
        self.protected.retain(|path, left| {
            space.is_uncommitted(path, &now) && space.git.fingerprint(path) == *left
        });
        self.tree = Some(now);
    }
}

//! Whose changes are whose. A task's are what changed during its attempts, and the rest are the
//! person's. Where the two meet there is a dispute, which only the person can settle.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::snapshot::{Changes, Snapshot};
use crate::git::Paths;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ownership {
    /// The task's uncommitted changes.
    paths: Paths,
    /// Those that held the person's changes too.
    #[serde(rename = "mixed")]
    also_edited_by_user: Paths,
    /// Some of its work is in commits already.
    committed: bool,
    /// Its uncommitted changes inside submodules.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    in_submodules: Paths,
    /// Its changes that a worker committed.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    in_own_commits: Paths,
    /// What a worker committed that must not be: the person's files, or a secret.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    swept: Paths,
    /// The person's files that a worker moved, or stopped ignoring.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    exposed: Paths,
    /// Files of the person's that a worker took away. If they come back, they are the person's.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    displaced: Paths,
    /// Files of the person's that a worker threw away, and that were put back.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    thrown_away: Paths,
    /// The task's files that the person has had a hand in, and of which that version has no kept
    /// copy.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    mended: Paths,
}

#[derive(Debug, PartialEq)]
pub enum Dispute<'a> {
    Swept(&'a Paths),
    Exposed(&'a Paths),
    AlsoEdited(&'a Paths),
    ThrownAway(&'a Paths),
}

/// The tree before and after, and how they differ.
#[derive(Clone, Copy)]
pub struct Interval<'a> {
    pub then: &'a Snapshot,
    pub now: &'a Snapshot,
    pub changes: &'a Changes,
}

impl Ownership {
    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    pub fn in_submodules(&self) -> &Paths {
        &self.in_submodules
    }

    pub fn in_own_commits(&self) -> &Paths {
        &self.in_own_commits
    }

    pub fn also_edited_by_user(&self) -> &Paths {
        &self.also_edited_by_user
    }

    pub fn exposed(&self) -> &Paths {
        &self.exposed
    }

    pub fn owns(&self, path: &str) -> bool {
        self.paths.contains(path) || self.in_submodules.contains(path)
    }

    /// Whether a file may hold something that the person wrote.
    pub fn may_hold_users_work(&self, path: &str) -> bool {
        !self.owns(path) || self.mended.contains(path)
    }

    pub fn mark_mended(&mut self, paths: impl IntoIterator<Item = String>) {
        self.mended.extend(paths);
    }

    pub fn mark_thrown_away(&mut self, paths: Paths) {
        self.thrown_away.extend(paths);
    }

    pub fn has_commits(&self) -> bool {
        self.committed
    }

    pub fn has_work(&self) -> bool {
        !self.paths.is_empty() || !self.in_submodules.is_empty() || self.committed
    }

    pub fn dispute(&self) -> Option<Dispute<'_>> {
        if !self.swept.is_empty() {
            Some(Dispute::Swept(&self.swept))
        } else if !self.exposed.is_empty() {
            Some(Dispute::Exposed(&self.exposed))
        } else if !self.also_edited_by_user.is_empty() {
            Some(Dispute::AlsoEdited(&self.also_edited_by_user))
        } else if !self.thrown_away.is_empty() {
            Some(Dispute::ThrownAway(&self.thrown_away))
        } else {
            None
        }
    }

    /// Takes what changed during an attempt. `is_named` says whether the task names a file, and
    /// `is_generated` whether checks have ever made it.
    pub fn take_changes(
        &mut self,
        Interval { then, now, changes }: Interval<'_>,
        is_named: impl Fn(&str) -> bool,
        is_generated: impl Fn(&str) -> bool,
    ) {
        let moved: Paths = changes.moved.values().cloned().collect();
        let was_users = |own: &Paths, path: &str| {
            let was_there =
                then.has(path) || changes.were_ignored.contains(path) || moved.contains(path);
            was_there && !own.contains(path) && !is_generated(path)
        };

        for path in &changes.committed {
            if was_users(&self.paths, path) {
                self.swept.insert(path.clone());
                self.displaced.insert(path.clone());
            } else {
                self.in_own_commits.insert(path.clone());
                self.committed = true;
            }
        }

        for path in &changes.files {
            if moved.contains(path) || (changes.were_ignored.contains(path) && !is_named(path)) {
                self.exposed.insert(path.clone());
                continue;
            }
            if was_users(&self.paths, path) {
                self.also_edited_by_user.insert(path.clone());
                if !now.has(path) {
                    self.displaced.insert(path.clone());
                }
            }
            self.paths.insert(path.clone());
            self.mended.remove(path);
        }

        for path in &changes.inner {
            if then.inner.contains_key(path) && !self.in_submodules.contains(path) {
                self.also_edited_by_user.insert(path.clone());
            }
            self.in_submodules.insert(path.clone());
        }
    }

    /// Takes what changed after a halt, and returns it: the person may have been mending the work.
    /// A new file counts only if the task `covers` it.
    pub fn take_changes_since_halt(
        &mut self,
        Interval { then, now, changes }: Interval<'_>,
        covers: impl Fn(&str) -> bool,
    ) -> Paths {
        let mut counted = Paths::new();
        for path in changes.files.iter().filter(|path| now.has(path)) {
            let was_own = self.paths.contains(path)
                || self.in_own_commits.contains(path)
                || (self.swept.contains(path) && self.also_edited_by_user.contains(path));
            let is_users = then.has(path)
                || self.displaced.contains(path)
                || changes.were_ignored.contains(path);
            let is_related = !now.new.contains(path) || covers(path);

            if was_own || (is_related && !is_users) {
                counted.insert(path.clone());
            }
        }

        self.paths.extend(counted.iter().cloned());
        self.mended.extend(counted.iter().cloned());
        self.take_up_again(then, now);
        counted
    }

    /// What changed while the loop was paused or waiting is the person's.
    pub fn note_changes_while_waiting(&mut self, Interval { then, now, changes }: Interval<'_>) {
        let both = changes.files.intersection(&self.paths).cloned();
        self.also_edited_by_user.extend(both.clone());
        self.mended.extend(both);
        self.take_up_again(then, now);
    }

    fn take_up_again(&mut self, then: &Snapshot, now: &Snapshot) {
        self.thrown_away.clear();

        // A person who commits the task's changes has done some of its work.
        if then.head != now.head && self.paths.iter().any(|path| !now.has(path)) {
            self.committed = true;
        }

        self.also_edited_by_user.retain(|path| {
            now.has(path) || now.inner.contains_key(path) || self.swept.contains(path)
        });
    }

    /// Takes all that changed, and ends every dispute, on the person's word.
    pub fn adopt_changes(&mut self, changes: &Changes) {
        for path in &changes.files {
            if !self.displaced.contains(path) && !changes.were_ignored.contains(path) {
                self.paths.insert(path.clone());
                self.mended.insert(path.clone());
            }
        }

        self.thrown_away.clear();
        self.also_edited_by_user.clear();
        self.swept.clear();
        self.exposed.clear();
    }

    /// Forgets what no longer differs from the head.
    pub fn observe(&mut self, now: &Snapshot) {
        self.paths.retain(|path| now.has(path));
        self.exposed.retain(|path| now.has(path));
        self.mended.retain(|path| now.has(path));
        self.in_submodules
            .retain(|path| now.inner.contains_key(path));
    }

    pub fn add(&mut self, paths: impl IntoIterator<Item = String>) {
        self.paths.extend(paths);
    }

    /// These are nobody's work after all.
    pub fn leave_out(&mut self, paths: &Paths) {
        for path in paths {
            self.paths.remove(path);
            self.also_edited_by_user.remove(path);
        }
    }

    /// A worker committed these, which may not land.
    pub fn mark_swept(&mut self, paths: Paths) {
        self.in_own_commits.retain(|path| !paths.contains(path));
        self.swept.extend(paths);
    }

    /// Forgets commits that were taken back. The worker's commits now touch only `touched`.
    pub fn forget_commits_but(&mut self, touched: &Paths) {
        if !self.in_own_commits.is_empty() {
            self.in_own_commits.retain(|path| touched.contains(path));
            self.committed = !self.in_own_commits.is_empty();
        }
        self.swept.retain(|path| touched.contains(path));
    }

    pub fn has_commits_to_watch(&self) -> bool {
        !self.in_own_commits.is_empty() || !self.swept.is_empty()
    }

    /// The work has been moved onto another commit, from which it differs in `paths`.
    pub fn rebase(&mut self, paths: Paths) {
        // Work that the new commit has already is still work done.
        self.committed |= paths.is_empty() && !self.paths.is_empty();
        self.paths = paths;
    }

    /// Only the uncommitted work, for the first piece of a task that was split.
    pub fn without_commits(self) -> Self {
        Self {
            committed: false,
            ..self
        }
    }

    /// Enough to show a person what it is about.
    pub fn excerpt(&self, most: usize) -> Self {
        Self {
            paths: self.paths.iter().take(most).cloned().collect(),
            ..Self::default()
        }
    }
}

#[cfg(test)]
#[path = "ownership_tests.rs"]
mod tests;

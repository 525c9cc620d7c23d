//! A task's unfinished work in a tree. It is journalled with each step, and recovery starts from
//! it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::identity::Lineage;
use super::ownership::Ownership;
use super::snapshot::{Fingerprints, Snapshot};
use crate::agent::summary::Summary;
use crate::git::{CommitId, Paths, TreeId};

#[derive(Debug, Clone, Default)]
enum WorkState {
    /// No attempt has begun in this tree.
    #[default]
    Claimed,
    /// Parked work is being laid out from this tree.
    Restoring(TreeId),
    /// With the tree as it was last seen.
    Active(Arc<Snapshot>),
    /// The loop is paused or waiting, so whatever changes is the person's.
    Suspended(Arc<Snapshot>),
    /// Its branch holds the work, which is being taken out of the tree.
    Parking(Arc<Snapshot>),
}

#[derive(Debug, Clone, Default)]
pub struct TaskWork {
    /// Absent for a free prompt, and while a worker is still choosing.
    task: Option<String>,
    lineage: Lineage,
    state: WorkState,
    pub ownership: Ownership,
    /// The commit that it began from.
    base: Option<CommitId>,
    /// Commits made during its attempts, which may not be pushed until it is accepted.
    commits: Vec<String>,
    /// Protected paths that it changed, as it left them.
    protected: Fingerprints,
    /// Paths that it was given with conflict markers.
    conflicts: Vec<String>,
    /// A report of success that is still to be judged, so that no worker need be spent again.
    report: Option<Summary>,
    /// The person has accepted it as it is, doubts and all.
    vouched: bool,
    /// Its checks passed before the work.
    passed_before: bool,
    /// Its parked branch holds all of it.
    saved: bool,
}

impl TaskWork {
    pub fn of(id: &str, lineage: Lineage) -> Self {
        Self {
            task: Some(id.to_owned()),
            lineage,
            ..Self::default()
        }
    }

    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    /// Empty when there is no task.
    pub fn id(&self) -> &str {
        self.task().unwrap_or_default()
    }

    pub fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    /// Makes it the work of this task.
    pub fn assign(&mut self, id: &str, lineage: Lineage) {
        self.task = Some(id.to_owned());
        self.lineage = lineage;
    }

    pub fn paths(&self) -> &Paths {
        self.ownership.paths()
    }

    pub fn has_work(&self) -> bool {
        self.ownership.has_work()
    }

    /// The tree as it was last seen. There is none before the first attempt.
    pub fn seen(&self) -> Option<&Arc<Snapshot>> {
        match &self.state {
            WorkState::Claimed | WorkState::Restoring(_) => None,
            WorkState::Active(seen) | WorkState::Suspended(seen) | WorkState::Parking(seen) => {
                Some(seen)
            }
        }
    }

    /// Nothing has been done in the tree for it, so its claim can simply be given back.
    pub fn is_untouched(&self) -> bool {
        matches!(self.state, WorkState::Claimed) && self.protected.is_empty()
    }

    /// Takes the tree as it is `now` for the starting point of whatever comes next.
    pub fn observe(&mut self, now: impl Into<Arc<Snapshot>>) {
        let now = now.into();
        self.ownership.observe(&now);
        self.state = WorkState::Active(now);
    }

    pub fn suspend(&mut self) {
        if let WorkState::Active(seen) = &self.state {
            self.state = WorkState::Suspended(seen.clone());
        }
    }

    pub fn is_suspended(&self) -> bool {
        matches!(self.state, WorkState::Suspended(_))
    }

    pub fn begin_parking(&mut self) {
        if let Some(seen) = self.seen() {
            self.state = WorkState::Parking(seen.clone());
        }
    }

    pub fn is_parking(&self) -> bool {
        matches!(self.state, WorkState::Parking(_))
    }

    pub fn begin_restoring(&mut self, tree: TreeId, paths: Paths) {
        self.ownership.add(paths);
        self.state = WorkState::Restoring(tree);
        self.saved = true;
    }

    pub fn restoring_from(&self) -> Option<&TreeId> {
        match &self.state {
            WorkState::Restoring(tree) => Some(tree),
            _ => None,
        }
    }

    pub fn end_restoring(&mut self) {
        self.state = WorkState::Claimed;
    }

    pub fn base(&self) -> Option<&CommitId> {
        self.base.as_ref()
    }

    pub fn set_base(&mut self, base: Option<CommitId>) {
        self.base = base;
    }

    pub fn commits(&self) -> &[String] {
        &self.commits
    }

    pub fn note_commits(&mut self, commits: Vec<String>) {
        self.commits.extend(commits);
    }

    pub fn protected(&self) -> &Fingerprints {
        &self.protected
    }

    pub fn set_protected(&mut self, protected: Fingerprints) {
        self.protected = protected;
    }

    pub fn conflicts(&self) -> &[String] {
        &self.conflicts
    }

    pub fn set_conflicts(&mut self, conflicts: Vec<String>) {
        self.conflicts = conflicts;
    }

    pub fn report(&self) -> Option<&Summary> {
        self.report.as_ref()
    }

    pub fn set_report(&mut self, report: Option<Summary>) {
        self.report = report;
        self.vouched = false;
    }

    pub fn vouch(&mut self) {
        self.vouched = true;
    }

    pub fn is_vouched_for(&self) -> bool {
        self.vouched
    }

    pub fn needs_worker(&self) -> bool {
        self.report.is_none()
    }

    pub fn passed_before(&self) -> bool {
        self.passed_before
    }

    pub fn set_passed_before(&mut self, passed: bool) {
        self.passed_before = passed;
    }

    pub fn is_saved(&self) -> bool {
        self.saved
    }

    pub fn set_saved(&mut self, saved: bool) {
        self.saved = saved;
    }
}

/// A task's unfinished work, as the journal stores it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Holding")]
pub struct StoredWork {
    pub task: Option<String>,
    pub lineage: Lineage,
    #[serde(flatten)]
    pub ownership: Ownership,
    protected: Fingerprints,
    conflicts: Vec<String>,
    /// The tree as it was last seen.
    #[serde(rename = "tree")]
    pub seen: Option<Arc<Snapshot>>,
    base: Option<CommitId>,
    /// The time and subject of each commit that was made during its attempts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<String>,
    /// A report of success that is still to be judged.
    pub summary: Option<Summary>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    vouched: bool,
    waiting: bool,
    passed_before: bool,
    arriving: Option<TreeId>,
    saved: bool,
    leaving: bool,
    /// The file beside the journal that holds all of this, when the line has only an excerpt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl StoredWork {
    pub fn id(&self) -> &str {
        self.task.as_deref().unwrap_or_default()
    }

    /// What views and the history need, with the name of the `file` that has the whole.
    pub fn excerpt(&self, file: String) -> Self {
        Self {
            task: self.task.clone(),
            lineage: self.lineage.clone(),
            ownership: self.ownership.excerpt(10),
            commits: self.commits.clone(),
            summary: self.summary.clone(),
            file: Some(file),
            ..Self::default()
        }
    }
}

impl From<TaskWork> for StoredWork {
    fn from(work: TaskWork) -> Self {
        Self {
            seen: work.seen().cloned(),
            waiting: work.is_suspended(),
            leaving: work.is_parking(),
            arriving: work.restoring_from().cloned(),
            task: work.task,
            lineage: work.lineage,
            ownership: work.ownership,
            protected: work.protected,
            conflicts: work.conflicts,
            base: work.base,
            commits: work.commits,
            summary: work.report,
            vouched: work.vouched,
            passed_before: work.passed_before,
            saved: work.saved,
            file: None,
        }
    }
}

impl From<StoredWork> for TaskWork {
    fn from(stored: StoredWork) -> Self {
        let state = match (stored.arriving, stored.seen) {
            (Some(tree), _) => WorkState::Restoring(tree),
            (None, None) => WorkState::Claimed,
            (None, Some(seen)) if stored.leaving => WorkState::Parking(seen),
            (None, Some(seen)) if stored.waiting => WorkState::Suspended(seen),
            (None, Some(seen)) => WorkState::Active(seen),
        };

        Self {
            state,
            task: stored.task,
            lineage: stored.lineage,
            ownership: stored.ownership,
            base: stored.base,
            commits: stored.commits,
            protected: stored.protected,
            conflicts: stored.conflicts,
            report: stored.summary,
            vouched: stored.vouched,
            passed_before: stored.passed_before,
            saved: stored.saved,
        }
    }
}

//! Work is a base and a tree. It is journalled with each step, and recovery starts from it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::identity::Lineage;
use crate::agent::summary::Summary;
use crate::git::{CommitId, Paths, TreeId};

/// A change: the difference between a commit and a tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    /// A new repository has none.
    pub base: Option<CommitId>,
    /// It has the board and the progress file as the base has them.
    pub tree: TreeId,
}

impl Work {
    pub fn with_tree(&self, tree: TreeId) -> Self {
        Self {
            base: self.base.clone(),
            tree,
        }
    }
}

/// A claimed task, and what has been done for it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Holding")]
pub struct TaskWork {
    /// Absent for a free prompt, and while a worker is still choosing.
    pub task: Option<String>,
    pub lineage: Lineage,
    /// Absent until a worktree is ready for it.
    pub work: Option<Work>,
    /// The top of that worktree.
    pub folder: Option<String>,
    /// The branch that is checked out there.
    pub branch: Option<String>,
    /// The files may be only part of the way to that tree, or away from it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_moving: bool,
    /// Files that it was given with conflict markers.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    pub conflicts: Paths,
    /// A hook has refused some version of it, so its branch is not pushed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_refused: bool,
    /// A report of success that is still to be judged, so that no worker need be spent again.
    pub summary: Option<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted_by_user: Option<AcceptedByUser>,
    /// Set once a worker has made commits in the checkout. In a worktree those are squashed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_commits: Option<BeforeCommits>,
    /// The time and subject of each of those. None may be pushed until the work is accepted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<String>,
}

/// The person has accepted the work as it is, doubts and all.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AcceptedByUser {
    /// The work to go back to, if it does not land.
    pub before: Work,
    /// That tree with the changes that were taken from the checkout.
    pub with_their_changes: TreeId,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BeforeCommits {
    pub base: Option<CommitId>,
    /// What those commits hold that must not be committed: the person's files, or a secret.
    pub swept: Paths,
}

impl TaskWork {
    pub fn of(id: &str, lineage: Lineage) -> Self {
        Self {
            task: Some(id.to_owned()),
            lineage,
            ..Self::default()
        }
    }

    /// Empty when there is no task.
    pub fn id(&self) -> &str {
        self.task.as_deref().unwrap_or_default()
    }

    /// Makes it the work of this task.
    pub fn assign(&mut self, id: &str, lineage: Lineage) {
        self.task = Some(id.to_owned());
        self.lineage = lineage;
    }

    pub fn needs_worker(&self) -> bool {
        self.summary.is_none()
    }

    /// The commit that its whole change is measured from.
    pub fn began_at(&self) -> Option<&CommitId> {
        match &self.before_commits {
            Some(before) => before.base.as_ref(),
            None => self.work.as_ref()?.base.as_ref(),
        }
    }
}

//! A work tree at one moment, so that two moments can be compared.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::git::names::folders_of;
use crate::git::{CommitId, Paths};

/// Paths, each with a fingerprint of its content.
pub type Fingerprints = BTreeMap<String, String>;

/// The fingerprint of a file that is not there.
pub const ABSENT: &str = "absent";

/// All in a work tree that its head does not account for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Snapshot {
    pub head: Option<CommitId>,
    pub branch: Option<String>,
    /// Each path that differs from the head.
    pub files: Fingerprints,
    /// Those of them that the head does not have.
    pub new: Paths,
    /// Ignored files, outside `bulk`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ignored: Fingerprints,
    /// Uncommitted files inside submodules and other repositories.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inner: Fingerprints,
    /// Generated files that git lists, outside build folders. One that appeared while checks ran
    /// may in truth have been saved by the person.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub generated: Fingerprints,
    /// Folders that are not looked into: dependencies, builds, and ignored ones with many files.
    #[serde(skip_serializing_if = "Paths::is_empty")]
    pub bulk: Paths,
    /// The blobs of staged versions that are neither the head's nor the file's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub staged_apart: BTreeMap<String, String>,
    /// Absent from a snapshot that has only `files` and `new`.
    #[schemars(with = "Option<String>")]
    pub taken_at: Option<Timestamp>,
    #[serde(skip)]
    pub live: Live,
}

/// What is used only at once, and so is not stored.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Live {
    /// New files that the index does not have either.
    pub untracked: Paths,
    /// Files of the head or the index that are deleted, or were untracked and are now ignored.
    pub gone: Paths,
    /// Changed submodules.
    pub submodules: Paths,
    /// Files that the index tells git not to look at.
    pub hidden: Paths,
    /// Generated files that git lists, and generated files that it ignores.
    pub generated: Paths,
    pub generated_ignored: Paths,
    /// Those of `bulk` that git does not ignore.
    pub unignored_bulk: Paths,
    pub has_conflicts: bool,
}

/// What happened between two snapshots.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    pub files: Paths,
    pub ignored: Paths,
    pub inner: Paths,
    /// What new commits touched.
    pub committed: Paths,
    /// Those of `files` and `committed` that were there before, ignored.
    pub were_ignored: Paths,
    /// Where the person's untracked and ignored files went, by where they were.
    pub moved: BTreeMap<String, String>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.inner.is_empty() && self.committed.is_empty()
    }
}

impl Snapshot {
    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// The folder of `bulk` that holds a path.
    pub fn bulk_around<'p>(&self, path: &'p str) -> Option<&'p str> {
        if self.bulk.is_empty() {
            return None;
        }
        folders_of(path).find(|folder| self.bulk.contains(*folder))
    }

    /// Whether a file, which must exist, is one that a commit would not get.
    pub fn ignores(&self, path: &str) -> bool {
        let is_unseen = self.ignored.contains_key(path)
            || self.live.generated_ignored.contains(path)
            || self.bulk_around(path).is_some();
        is_unseen && !self.has(path)
    }

    /// The fingerprint of anything uncommitted, ignored or not.
    pub fn fingerprint(&self, path: &str) -> Option<&String> {
        let unseen = || self.ignored.get(path).or(self.inner.get(path));
        self.files.get(path).or_else(unseen)
    }

    /// A stored snapshot may know only what `git status` lists. The rest is taken to be unchanged,
    /// so that the person's ignored and hidden files do not pass for new work.
    pub fn complete_from(&mut self, now: &Self) {
        if self.taken_at.is_some() {
            return;
        }

        self.taken_at = now.taken_at;
        self.ignored.clone_from(&now.ignored);
        self.inner.clone_from(&now.inner);
        self.bulk.clone_from(&now.bulk);
        for path in &now.live.hidden {
            if let Some(fingerprint) = now.files.get(path) {
                self.files.insert(path.clone(), fingerprint.clone());
            }
        }
    }
}

//! Files that are nobody's work: neither committed, nor taken for the person's.
//!
//! A file is generated only for as long as it is as it was left. Whoever changes it next owns it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::git::names::folders_of;
use crate::git::{Git, Paths};
use crate::journal::state::StateFolder;
use crate::model::kinds;
use crate::model::snapshot::{ABSENT, Fingerprints, Snapshot};
use crate::util::error::Result;
use crate::util::files::{self, Encoding};

const FILE_NAME: &str = "byproducts.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Generated {
    /// New files in build folders, whatever they hold by now.
    #[serde(rename = "new")]
    built: Paths,
    #[serde(rename = "altered")]
    as_left: Fingerprints,
    /// The new files that checks have ever made. Anyone who runs the checks rewrites these.
    made_by_checks: Paths,
    /// Those that a worker left outside its commit, each with its task.
    left_by: BTreeMap<String, String>,
    /// What `copy`, `setup` and the person's hooks put in a worktree.
    furnished: Fingerprints,
    /// Ignored files of the person's as we saw them overwritten. Their own version is kept already.
    rewritten: Fingerprints,
}

impl Generated {
    pub fn load(state: &StateFolder) -> Self {
        let bytes = std::fs::read(state.file(FILE_NAME)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn save(&mut self, git: &Git, state: &StateFolder) -> Result<()> {
        let exists = |path: &String| git.path(path).symlink_metadata().is_ok();
        self.built.retain(exists);
        self.as_left
            .retain(|path, left| left == ABSENT || exists(path));
        self.left_by.retain(|path, _| exists(path));
        self.made_by_checks.retain(exists);

        let json = serde_json::to_string(self).expect("paths are JSON");
        files::write(&state.file(FILE_NAME), &json, Encoding::Utf8)
    }

    /// Whether a file that the head lacks is generated, whatever it holds.
    pub fn passes_over(&self, path: &str) -> bool {
        self.built.contains(path) || self.furnished.contains_key(path)
    }

    pub fn holds(&self, path: &str, fingerprint: &String) -> bool {
        self.as_left.get(path) == Some(fingerprint)
    }

    /// Whether a file that was generated still is.
    pub fn covers(&self, path: &str, fingerprint: &String) -> bool {
        self.passes_over(path) || self.holds(path, fingerprint)
    }

    pub fn is_made_by_checks(&self, path: &str) -> bool {
        self.made_by_checks.contains(path)
    }

    pub fn left_by(&self, path: &str) -> Option<&String> {
        self.left_by.get(path)
    }

    pub fn all_left_by(&self, id: &str) -> Paths {
        let own = self.left_by.iter().filter(|(_, task)| *task == id);
        own.map(|(path, _)| path.clone()).collect()
    }

    pub fn furnished(&self) -> &Fingerprints {
        &self.furnished
    }

    pub fn is_rewritten(&self, path: &str, fingerprint: &String) -> bool {
        self.rewritten.get(path) == Some(fingerprint)
    }

    pub fn mark_rewritten(&mut self, path: &str, fingerprint: &str) {
        self.rewritten
            .insert(path.to_owned(), fingerprint.to_owned());
    }

    /// Marks what checks or hooks made, and takes it out of `now`.
    pub fn mark_generated(&mut self, paths: &Paths, now: &mut Snapshot) {
        for path in paths {
            if now.new.contains(path) {
                self.made_by_checks.insert(path.clone());
                if folders_of(path).any(kinds::may_be_build_folder) {
                    self.built.insert(path.clone());
                }
            }
            self.mark(path, now);
        }
    }

    /// The same for what the worker of task `id` left that is not to be committed.
    pub fn mark_left(&mut self, id: &str, paths: &Paths, now: &mut Snapshot) {
        for path in paths {
            self.left_by.insert(path.clone(), id.to_owned());
            self.mark(path, now);
        }
    }

    fn mark(&mut self, path: &String, now: &mut Snapshot) {
        now.new.remove(path);
        let fingerprint = if let Some(fingerprint) = now.files.remove(path) {
            now.live.generated.insert(path.clone());
            if !self.passes_over(path) {
                now.generated.insert(path.clone(), fingerprint.clone());
            }
            Some(fingerprint)
        } else if let Some(fingerprint) = now.ignored.remove(path) {
            now.live.generated_ignored.insert(path.clone());
            Some(fingerprint)
        } else {
            now.inner.remove(path)
        };

        if let Some(fingerprint) = fingerprint {
            self.as_left.insert(path.clone(), fingerprint);
        }
    }

    pub fn mark_furnished(&mut self, files: Fingerprints) {
        self.furnished.extend(files);
    }

    /// Makes ordinary files of these again. What a worktree was furnished with stays so.
    pub fn unmark_generated(&mut self, paths: &Paths) {
        if self.as_left.is_empty() && self.built.is_empty() && self.made_by_checks.is_empty() {
            return;
        }
        for path in paths {
            self.built.remove(path);
            self.as_left.remove(path);
            self.made_by_checks.remove(path);
            self.left_by.remove(path);
        }
    }

    pub fn unmark_furnished(&mut self, paths: &Paths) {
        self.furnished.retain(|path, _| !paths.contains(path));
    }
}

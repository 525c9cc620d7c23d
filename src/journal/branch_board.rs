//! The board of a run that lands on a branch of its own.
//!
//! The person's file cannot serve: it is theirs, and changes whenever they switch branch. So the
//! run has a copy beside its journal. What is committed to the branch is merged into that, and so
//! is each `workboard edit` of the person's, as it is made.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::state::StateFolder;
use crate::board::store::Store;
use crate::board::{Board, merge};
use crate::git::{CommitId, Git};
use crate::util::error::Result;
use crate::util::files::{self, Encoding};

/// It names the latest run's branch, and is absent if that run had none.
const CURRENT: &str = "branch";

pub struct BranchBoard {
    pub name: String,
    pub store: Store,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct About {
    /// The branch that it was made from.
    pub made_from: Option<String>,
    /// The commit whose board the copy has taken in.
    pub tip: Option<CommitId>,
    /// Where the person's history and the branch's parted, when their board was last taken in.
    pub parted_at: Option<CommitId>,
}

impl BranchBoard {
    pub fn of(state: &StateFolder, name: &str) -> Self {
        let key = xxhash_rust::xxh3::xxh3_64(name.as_bytes());
        Self {
            name: name.to_owned(),
            store: Store {
                path: state.file(&format!("branches/{key:016x}/workboard.json")),
            },
        }
    }

    /// That of the latest run.
    pub fn current(state: &StateFolder) -> Option<Self> {
        let name = std::fs::read_to_string(state.file(CURRENT)).ok()?;
        Some(Self::of(state, &name)).filter(|board| board.store.exists())
    }

    pub fn set_current(state: &StateFolder, name: Option<&str>) -> Result<()> {
        let Some(name) = name else {
            let _ = std::fs::remove_file(state.file(CURRENT));
            return Ok(());
        };
        files::write(&state.file(CURRENT), name, Encoding::Utf8)
    }

    pub fn full_name(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    pub fn tip(&self, git: &Git) -> Result<Option<CommitId>> {
        git.resolve(&self.full_name())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.store.path.with_file_name(name)
    }

    pub fn folder(&self) -> &Path {
        files::folder_of(&self.store.path)
    }

    pub fn about(&self) -> About {
        let bytes = std::fs::read(self.file("about.json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn save_about(&self, about: &About) -> Result<()> {
        let json = serde_json::to_string(about).expect("it is JSON");
        files::write(&self.file("about.json"), &json, Encoding::Utf8)
    }

    /// The person's board, as far as the copy has taken it in.
    pub fn persons(&self) -> Store {
        Store {
            path: self.file("persons.json"),
        }
    }

    /// Takes in what the person has changed between two versions of their board.
    pub fn take_in(&self, before: &Board, after: &Board) -> Result<merge::Outcome> {
        let outcome = self
            .store
            .mark(|board| merge::merge(before, board, after))?;
        files::write(&self.persons().path, after.text(), after.encoding)?;
        Ok(outcome)
    }
}

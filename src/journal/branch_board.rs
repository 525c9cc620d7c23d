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
use crate::util::text;

/// It names the latest run's branch, and is absent if that run had none.
const CURRENT: &str = "branch";
const ABOUT: &str = "about.json";

pub struct BranchBoard {
    pub name: String,
    pub store: Store,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct About {
    /// The branch's own name.
    #[serde(default)]
    pub name: String,
    /// The branch that it was made from.
    pub made_from: Option<String>,
    /// The commit whose board the copy has taken in.
    pub tip: Option<CommitId>,
    /// Where the person's history and the branch's parted, when their board was last taken in.
    pub parted_at: Option<CommitId>,
    /// Work has landed on it since it last began from the person's head.
    #[serde(default)]
    pub has_own_work: bool,
}

impl About {
    fn read(folder: &Path) -> Self {
        let bytes = std::fs::read(folder.join(ABOUT)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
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

    /// Those of this work tree's runs on other branches than the latest's.
    pub fn earlier(state: &StateFolder) -> Vec<Self> {
        let current = Self::current(state).map(|board| board.name);
        let folders = files::entries(&state.file("branches"));
        let names = folders.iter().map(|folder| About::read(folder).name);
        names
            .filter(|name| Some(name) != current.as_ref())
            .map(|name| Self::of(state, &name))
            .filter(|board| board.store.exists())
            .collect()
    }

    /// That of this work tree's latest run, unless a loop is running only in another.
    pub fn for_edits(git: &Git, board: &Path) -> Option<Self> {
        let own = StateFolder::of(git, board);
        let elsewhere = Self::running_elsewhere(git, board).next();
        elsewhere
            .filter(|_| !own.is_locked())
            .or_else(|| Self::current(&own))
    }

    pub fn running_elsewhere(git: &Git, board: &Path) -> impl Iterator<Item = Self> {
        let board = board.strip_prefix(&git.top).unwrap_or(board);
        let others = git
            .work_trees()
            .into_iter()
            .filter(|tree| tree.top != git.top);

        others
            .map(move |tree| StateFolder::of(&tree, &tree.top.join(board)))
            .filter(StateFolder::is_locked)
            .filter_map(|state| Self::current(&state))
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
        About::read(self.folder())
    }

    pub fn save_about(&self, about: &About) -> Result<()> {
        let json = serde_json::to_string(about).expect("it is JSON");
        files::write(&self.file(ABOUT), &json, Encoding::Utf8)
    }

    /// The board of the branch that the person is on, as far as the copy has taken it in. Each of
    /// their branches has its own, since a switch is no edit.
    pub fn persons(&self, git: &Git) -> Store {
        let head = std::fs::read(git.dir.join("HEAD")).unwrap_or_default();
        let key = xxhash_rust::xxh3::xxh3_64(&head);
        Store {
            path: self.file(&format!("persons-{key:016x}.json")),
        }
    }

    /// Takes in an edit that the person has just made.
    pub fn take_in(&self, git: &Git, before: &Board, after: &Board) -> Result<()> {
        for store in [&self.store, &self.persons(git)] {
            if store.exists() {
                store.mark(|board| merge::merge(before, board, after))?;
            }
        }
        Ok(())
    }
}

/// The line that says how to take the work of a run's branch, unless that is merged or gone.
pub fn how_to_merge(git: &Git, board: &Path, branch: &str) -> Option<String> {
    if git
        .is_ancestor(&git.resolve(&format!("refs/heads/{branch}")).ok()??, "HEAD")
        .ok()?
    {
        return None;
    }

    let branch = text::quoted(branch);
    let board = git.name(board);
    let mut advice = format!("`git merge {branch}`");
    if git
        .status()
        .ok()?
        .uncommitted()
        .any(|path| Some(path) == board.as_ref())
    {
        advice = format!("commit the board first, since you have changed it; then {advice}");
    }
    if git.setting("merge.workboard.driver").ok()?.is_none() {
        advice += "; `workboard init` has git merge the board task by task";
    }
    Some(format!("the work is on the branch {branch}: {advice}"))
}

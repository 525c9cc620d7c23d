//! Checks and hooks may do anything to the files. This clears up after them: tracked files are put
//! back, and new ones are remembered as their output, which never lands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::survey::{self, Kind};
use super::{Worktree, clone, copies, guard, kept};
use crate::checks::{self, Check, PlannedCheck};
use crate::git::Paths;
use crate::git::names::folders_of;
use crate::git::status::Status;
use crate::journal::state::StateFolder;
use crate::model::kinds;
use crate::model::work::Work;
use crate::util::error::Result;
use crate::util::json;
use crate::util::mirror::Version;

const FILE_NAME: &str = "outputs.json";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Outputs {
    /// The files that checks have made, each as they last left it.
    made: BTreeMap<String, Version>,
    /// What was outside the tree when the worker ended, and so is not the checks'.
    #[serde(skip)]
    pub left_by_worker: Paths,
    /// What git ignored in the checkout when the task began.
    #[serde(skip)]
    pub ignored_before: Paths,
    /// The branch that the worktree must stay on.
    #[serde(skip)]
    pub branch: Option<String>,
}

impl Outputs {
    pub fn load(state: &StateFolder) -> Self {
        json::load_or_default(&state.file(FILE_NAME))
    }
}

pub struct Aftermath {
    /// With the changes that were adopted.
    pub work: Work,
    /// What they made or changed that git would list, and that does not land.
    pub made: Paths,
    pub status: Status,
}

impl Worktree {
    /// Whether checks have ever made a file here.
    pub fn was_output(&self, path: &str) -> bool {
        self.outputs().made.contains_key(path)
    }

    /// Whether a file is still as the checks left it. In a build folder, its content does not count.
    pub fn is_output(&self, path: &str) -> bool {
        let version = self.outputs().made.get(path).copied();
        version.is_some_and(|version| {
            folders_of(path).any(kinds::may_be_build_folder)
                || version == Version::at(&self.git.path(path))
        })
    }

    /// Whether a file is a copy, a worker's leftover or an output.
    pub fn is_beside_work(&self, path: &str) -> bool {
        let is_left = self.outputs().left_by_worker.contains(path);
        is_left || self.copies().holds(path) || self.is_output(path)
    }

    /// Takes these files, as they are now, for the checks' output.
    pub fn mark_outputs(&self, paths: Paths) -> Result<()> {
        self.update_outputs(|outputs| {
            for name in paths {
                let version = if name.ends_with('/') {
                    Version::ABSENT
                } else {
                    Version::at(&self.git.path(&name))
                };
                outputs.insert(name, version);
            }
        })
    }

    /// Makes ordinary files of these again.
    pub fn forget_outputs(&self, paths: &Paths) -> Result<()> {
        self.update_outputs(|made| made.retain(|path, _| !paths.contains(path)))
    }

    fn update_outputs(&self, change: impl FnOnce(&mut BTreeMap<String, Version>)) -> Result<()> {
        let mut outputs = self.outputs();
        let before = outputs.made.clone();
        change(&mut outputs.made);
        if outputs.made == before {
            return Ok(());
        }
        json::store(&self.state.file(FILE_NAME), &*outputs)
    }
}

/// Makes the files `work` again, but for the changes that `is_adopted` adds to it.
pub fn clear_up(
    worktree: &Worktree,
    work: &Work,
    is_adopted: impl Fn(&str, &Status) -> bool,
) -> Result<Aftermath> {
    clone::repair(worktree)?;
    if worktree.is_checkout() {
        guard::rescue(worktree)?;
    }
    let status = worktree.status()?;
    let branch = worktree.outputs().branch.clone();
    if worktree.is_checkout() && status.head != work.base {
        // Somebody has committed. The files are theirs as much as ours, so none is put back.
        let work = super::snapshot::take(worktree, work, &Paths::new())?.work;
        return Ok(Aftermath {
            work,
            made: Paths::new(),
            status,
        });
    }
    if !worktree.is_checkout() && (status.head != work.base || status.branch != branch) {
        clone::point_head(&worktree.git, work.base.as_deref(), branch.as_deref())?;
    }

    let left_by_worker = worktree.outputs().left_by_worker.clone();
    let is_theirs =
        |path: &&String| !worktree.copies().holds(path) && !left_by_worker.contains(*path);
    let tool_folders = survey::untracked_tool_folders(worktree, &status);
    let is_loose = |path: &&String| !folders_of(path).any(|folder| tool_folders.contains(folder));
    let is_file = |path: &&String| crate::git::Git::at(&worktree.git.path(path)).is_none();

    let mut changed: Paths = status
        .unstaged
        .iter()
        .filter(is_theirs)
        .filter(is_file)
        .cloned()
        .collect();
    let mut new: Paths = status
        .untracked
        .iter()
        .filter(is_loose)
        .filter(is_theirs)
        .cloned()
        .collect();
    let adopted = changed
        .iter()
        .chain(&new)
        .filter(|path| worktree.git.has_on_disk(path) && is_adopted(path, &status));
    let adopted: Paths = adopted.cloned().collect();
    changed = &changed - &adopted;
    new = &new - &adopted;

    worktree.take(&adopted)?;
    let work = work.with_tree(worktree.tree()?);
    put_back(worktree, &work, &changed)?;

    let mut made = changed;
    made.extend(new.iter().filter(|path| !worktree.is_output(path)).cloned());
    let ignored = survey::of(worktree, &status).into_iter();
    let ignored = ignored.filter(|(name, kind)| {
        !matches!(kind, Kind::Dependencies | Kind::Build) && is_theirs(&name)
    });
    new.extend(ignored.map(|(name, _)| name));
    worktree.mark_outputs(new)?;
    Ok(Aftermath { work, made, status })
}

fn put_back(worktree: &Worktree, work: &Work, changed: &Paths) -> Result<()> {
    if changed.is_empty() {
        return Ok(());
    }
    // In the checkout it may have been the person who saved one.
    if worktree.is_checkout() {
        let git = &worktree.git;
        let with_them = git.tree_with(Some(&work.tree), &git.entries_on_disk(changed)?)?;
        kept::keep_undone(
            worktree,
            "what changed while the checks ran",
            &work.tree,
            &with_them,
        )?;
    }
    worktree.revert(changed)
}

/// Makes the person's settings and hooks what a commit here will meet, whatever a worker did.
pub fn restore_hooks(worktree: &Worktree) -> Result<()> {
    if worktree.is_checkout() {
        return Ok(());
    }
    clone::repair(worktree)?;
    if worktree.copies().files.is_empty() {
        return Ok(());
    }
    match super::to_copy::hooks_folder(worktree.origin())? {
        Some(folder) => copies::restore(worktree, |name| name.starts_with(&folder)),
        None => Ok(()),
    }
}

/// Runs checks outside any cycle, and clears up after them.
pub fn check_aside(
    worktree: &Worktree,
    work: &Work,
    planned: &[PlannedCheck],
) -> Result<Vec<Check>> {
    let checks = checks::run(planned, &worktree.settings.checks, &worktree.exec, &|_| {});
    clear_up(worktree, work, |_, _| false)?;
    checks
}

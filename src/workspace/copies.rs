//! Copies the checkout's ignored files and dependency folders into a worktree.
//!
//! A symlink would be faster, but an install in the worktree would then change the checkout. So we
//! copy, and rewrite the paths that point back into it. A copy never lands, and is never copied
//! back. What a landed task changed goes to `carried/`, which later tasks copy from instead.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::survey::{self, Kind, Survey};
use super::{Worktree, environment, left_out, location};
use crate::git::names::{file_name, folders_of, on_disk};
use crate::git::status::Status;
use crate::git::{CommitId, Paths, TreeId};
use crate::journal::state::StateFolder;
use crate::model::kinds;
use crate::util::error::{IoContext, Result};
use crate::util::mirror::{Listing, Version};
use crate::util::relocation::Relocation;
use crate::util::sync::lock;
use crate::util::{copy, json};

const FILE_NAME: &str = "copies.json";

/// Stands for the virtual environment outside the checkout. git has no such path.
const OUTSIDE_ENV: &str = "/virtual-env/";

/// Held while `carried/` is read or written, since all jobs share it.
static CARRIED: Mutex<()> = Mutex::new(());

/// The files in a worktree that are the person's, or copies of theirs.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Copies {
    pub files: BTreeMap<String, Copied>,
    /// The task that has been at work here since the worktree was last cleaned, and since when.
    pub task: Option<(String, jiff::Timestamp)>,
    /// In the checkout, the head and what the person had staged on it.
    #[serde(default)]
    pub staged: Option<(CommitId, TreeId)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Copied {
    pub kind: Kind,
    /// As it was in this worktree before the task.
    pub here: Version,
    /// That of the checkout's, and of the carried one if that was copied instead.
    pub source: (Version, Option<Version>),
    /// The commit has another version of this file.
    pub is_tracked: bool,
}

impl Copies {
    pub fn load(state: &StateFolder) -> Self {
        json::load_or_default(&state.file(FILE_NAME))
    }

    /// Whether a path is one of them, or lies in one of their dependency folders.
    pub fn holds(&self, path: &str) -> bool {
        let is_whole = |folder| {
            self.files
                .get(folder)
                .is_some_and(|copied| copied.kind != Kind::Folder)
        };
        self.files.contains_key(path) || folders_of(path).any(is_whole)
    }
}

/// Changes what is known of a worktree's copies, and stores it even if `change` fails.
pub(super) fn update<T>(
    worktree: &Worktree,
    change: impl FnOnce(&mut Copies) -> Result<T>,
) -> Result<T> {
    let mut copies = worktree.copies();
    let before = copies.clone();
    let result = change(&mut copies);
    if *copies != before {
        json::store(&worktree.state.file(FILE_NAME), &*copies)?;
    }
    result
}

/// What landed tasks have installed or generated.
struct Carried {
    folder: PathBuf,
    files: BTreeMap<String, CarriedFile>,
}

#[derive(Serialize, Deserialize)]
struct CarriedFile {
    kind: Kind,
    version: Version,
    /// The checkout's, whose place it takes until the person changes that.
    replaces: Version,
}

impl Carried {
    fn load(checkout: &Worktree) -> Self {
        let folder = location::folder(&checkout.git, &checkout.state).join("carried");
        let files = json::load_or_default(&folder.with_extension("json"));
        Self { folder, files }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(on_disk(name.trim_matches('/')))
    }
}

fn in_worktree(worktree: &Worktree, name: &str) -> PathBuf {
    match name {
        OUTSIDE_ENV => environment::virtual_env_copy(worktree.origin(), worktree.slot),
        _ => worktree.git.path(name),
    }
}

/// A link that leads out of the checkout is followed, or a write through it would reach the
/// person's file. A link to any other folder stays a link, like one to a neighbour.
pub(super) fn in_checkout(checkout: &Worktree, name: &str) -> PathBuf {
    let path = match name {
        OUTSIDE_ENV => environment::of_checkout(checkout)
            .virtual_env
            .clone()
            .unwrap_or_default(),
        _ => checkout.git.path(name),
    };
    let target = path
        .is_symlink()
        .then(|| path.canonicalize().ok())
        .flatten();
    let is_followed = |target: &PathBuf| {
        !target.starts_with(&checkout.git.top) && (name.ends_with('/') || target.is_file())
    };
    target.filter(is_followed).unwrap_or(path)
}

/// Adds to the checkout's `wanted` what only worktrees have, and removes the copies that are no
/// longer among them. It comes before a checkout, which may track one of those by now.
pub(super) fn drop_unwanted(worktree: &Worktree, wanted: &mut Survey) -> Result<()> {
    let checkout = worktree.origin();
    if environment::of_checkout(checkout).virtual_env.is_some() {
        wanted.insert(OUTSIDE_ENV.to_owned(), Kind::Dependencies);
    }
    for (name, carried) in Carried::load(checkout).files {
        if carried.replaces == Version::ABSENT && !checkout.git.has_on_disk(&name) {
            wanted.insert(name, carried.kind);
        }
    }

    update(worktree, |copies| {
        for (name, copied) in copies
            .files
            .extract_if(.., |name, _| !wanted.contains_key(name))
        {
            let path = in_worktree(worktree, &name);
            if copied.kind != Kind::Folder {
                copy::remove_path(&path).to("remove", &path)?;
            }
        }
        Ok(())
    })
}

/// Makes the `wanted` copies, and says whether any dependency folder was copied. A task that goes
/// on here `keeps` what it changed.
pub(super) fn refresh(worktree: &Worktree, wanted: &Survey, keeps: bool) -> Result<bool> {
    let checkout = worktree.origin();
    let files = wanted.iter().filter(|(_, kind)| **kind == Kind::File);
    let files: Paths = files.map(|(name, _)| name.clone()).collect();
    let mut tracked = Paths::new();
    if !files.is_empty() {
        tracked = &files
            & &worktree
                .with_tracked(|tracked| tracked.index.listing())?
                .all;
    }

    let _one_at_a_time = lock(&CARRIED);
    let carried = Carried::load(checkout);
    let mut has_new_dependencies = false;
    update(worktree, |copies| {
        for (name, kind) in wanted {
            let target = in_worktree(worktree, name);
            let is_tracked = tracked.contains(name);
            let mut copied = Copied {
                kind: *kind,
                here: Version::ABSENT,
                source: (Version::ABSENT, None),
                is_tracked,
            };
            if worktree.git.is_behind_link(name) {
                continue;
            }
            if *kind == Kind::Folder {
                let _ = fs::create_dir_all(&target);
                copies.files.insert(name.clone(), copied);
                continue;
            }

            let source = in_checkout(checkout, name);
            let theirs = Listing::of(&source);
            let landed = carried
                .files
                .get(name)
                .filter(|file| file.replaces == theirs.version());
            if is_tracked && theirs.version() == Version::ABSENT {
                continue;
            }
            copied.source = (theirs.version(), landed.map(|file| file.version));

            if let Some(known) = copies.files.get(name) {
                let is_unchanged = known.here == Version::at(&target);
                let is_kept = keeps && !is_tracked && !is_unchanged && target.exists();
                if is_kept || (is_unchanged && known.source == copied.source) {
                    continue;
                }
            }

            // Until it is whole, it is known as a copy that must be made again.
            copies.files.insert(name.clone(), copied.clone());
            let listing = landed.map_or(theirs, |_| Listing::of(&carried.path(name)));
            listing.mirror_to(&target, &relocation(worktree, &source, &target))?;
            copied.here = Version::at(&target);
            copies.files.insert(name.clone(), copied);
            has_new_dependencies |= *kind == Kind::Dependencies;
        }
        Ok(())
    })?;
    Ok(has_new_dependencies)
}

/// A folder that the checkout only links to knows itself by its real path.
fn relocation(worktree: &Worktree, source: &Path, target: &Path) -> Relocation {
    let mut relocation = worktree.exec.relocation.clone();
    if !source.starts_with(&worktree.origin().git.top) {
        relocation.add(source, target);
    }
    relocation
}

/// The copied files whose content a task has changed.
pub(super) fn changed(
    worktree: &Worktree,
    is_of_interest: impl Fn(&str, &Copied) -> bool,
) -> Paths {
    let has_changed = |name: &str, copied: &Copied| {
        let path = worktree.git.path(name);
        let original = || fs::read(in_checkout(worktree.origin(), name)).unwrap_or_default();
        let has_other_content = |bytes| bytes != worktree.exec.relocation.bytes(&original());
        Version::at(&path) != copied.here && fs::read(&path).is_ok_and(has_other_content)
    };

    let copies = worktree.copies();
    let files = copies
        .files
        .iter()
        .filter(|(name, copied)| copied.kind == Kind::File && is_of_interest(name, copied));
    let changed = files.filter(|(name, copied)| has_changed(name, copied));
    changed.map(|(name, _)| name.clone()).collect()
}

/// Copies these files from the checkout again.
pub(super) fn restore(worktree: &Worktree, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    update(worktree, |copies| {
        for (name, copied) in &mut copies.files {
            let target = worktree.git.path(name);
            if copied.kind == Kind::File && is_wanted(name) && Version::at(&target) != copied.here {
                let source = Listing::of(&in_checkout(worktree.origin(), name));
                source.mirror_to(&target, &worktree.exec.relocation)?;
                copied.here = Version::at(&target);
            }
        }
        Ok(())
    })
}

/// Keeps for later tasks what a landed task, or `setup`, has installed or generated. `more` are
/// files of that kind that git does not ignore.
pub(super) fn carry(worktree: &Worktree, status: &Status, more: &Paths) -> Result<()> {
    let checkout = worktree.origin();
    let mut survey = survey::of(worktree, status);
    survey.extend(more.iter().map(|name| (name.clone(), Kind::File)));
    if worktree.copies().files.contains_key(OUTSIDE_ENV) {
        survey.insert(OUTSIDE_ENV.to_owned(), Kind::Dependencies);
    }
    let found = super::to_copy::within_limits(worktree, survey).wanted;

    let _one_at_a_time = lock(&CARRIED);
    let mut carried = Carried::load(checkout);
    let mut has_changed = false;
    update(worktree, |copies| {
        for (name, kind) in found.into_iter().filter(|(_, kind)| *kind != Kind::Folder) {
            let path = in_worktree(worktree, &name);
            let listing = Listing::of(&path);
            let known = copies.files.get(&name);
            if known.is_some_and(|known| known.here == listing.version()) {
                continue;
            }
            let source = in_checkout(checkout, &name);
            let replaces = known.map_or_else(|| Version::at(&source), |known| known.source.0);
            let is_state = kinds::is_database(&name) || left_out::is_secret(worktree, &name);
            if is_state && (replaces != Version::ABSENT || known.is_some()) {
                continue;
            }

            let back = relocation(worktree, &source, &path).reversed();
            listing.mirror_to(&carried.path(&name), &back)?;
            let version = listing.version();
            carried.files.insert(
                name.clone(),
                CarriedFile {
                    kind,
                    version,
                    replaces,
                },
            );
            let copied = Copied {
                kind,
                here: version,
                source: (replaces, Some(version)),
                is_tracked: false,
            };
            copies.files.insert(name, copied);
            has_changed = true;
        }
        Ok(())
    })?;

    if has_changed {
        json::store(&carried.folder.with_extension("json"), &carried.files)?;
    }
    Ok(())
}

/// These are the task's own from here on.
pub(super) fn forget(worktree: &Worktree, paths: &Paths) -> Result<()> {
    update(worktree, |copies| {
        copies.files.retain(|name, _| !paths.contains(name));
        Ok(())
    })
}

/// Those of some `new` files that are copies which a worker moved, as `git mv` moves a folder with
/// all in it. A move keeps a file's version.
pub(super) fn moved_among(worktree: &Worktree, new: &Paths) -> Paths {
    let copies = worktree.copies();
    let known = copies
        .files
        .iter()
        .map(|(name, copied)| (file_name(name), copied.here));
    let known: BTreeSet<(&str, Version)> = known.collect();
    if known.is_empty() {
        return Paths::new();
    }
    let is_moved =
        |path: &&String| known.contains(&(file_name(path), Version::at(&worktree.git.path(path))));
    new.iter()
        .filter(|path| !path.ends_with('/'))
        .filter(is_moved)
        .cloned()
        .collect()
}

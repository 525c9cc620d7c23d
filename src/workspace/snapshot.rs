//! Takes snapshots of a workspace, and compares them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;

use super::Workspace;
use super::fingerprint::HASHED_BYTES;
use crate::git::index::Hidden;
use crate::git::names::{decode, file_name};
use crate::git::status::Status;
use crate::git::{Git, Paths};
use crate::model::kinds;
use crate::model::snapshot::{Changes, Fingerprints, Live, Snapshot};
use crate::util::error::Result;
use crate::util::files;
use crate::util::sync::lock;

/// An ignored folder with more than this in small files is not looked into.
const FOLDER_FILES: usize = 1000;
const FOLDER_BYTES: u64 = 64 << 20;

/// Tools put these in the folders that they fill, whatever those are called.
const TOOL_MARKERS: [&str; 2] = ["/CACHEDIR.TAG", "/pyvenv.cfg"];

/// The tree as it is, without its generated files.
pub fn take(space: &Workspace) -> Result<Snapshot> {
    let taken_at = Timestamp::now();
    let began = Instant::now();
    let hidden = space.hidden()?.on_disk(&space.git);
    let index = space.index_stamp();
    let mut status = space.git.status(&hidden)?;
    *lock(&space.clean_index) = index
        .zip(status.head.clone())
        .filter(|_| !status.has_staged);

    let unignored_bulk = take_out_dependencies(space, &mut status)?;
    let mut bulk = unignored_bulk.clone();
    let ignored = list_ignored(space, &status.ignored, &mut bulk);
    let inner = list_inner(space, &status)?;

    let untracked: Paths = status.untracked.iter().cloned().collect();
    let mut new = &status.added | &untracked;
    // A file that is untracked and still there is one that the head has.
    for path in status.deleted.intersection(&untracked) {
        new.remove(path);
    }

    let mut generated = Paths::new();
    let listed = status.tracked.into_iter().chain(status.untracked);
    let files = fingerprints(space, listed, |path| new.contains(path), &mut generated);
    for path in &generated {
        new.remove(path);
    }
    let mut generated_ignored = Paths::new();
    let ignored = fingerprints(space, ignored, |_| true, &mut generated_ignored);

    let is_unchanged = files.keys().all(|path| space.is_ours(path));
    *lock(&space.unchanged_at) = is_unchanged.then_some(began);

    let mut may_be_users = Fingerprints::new();
    for path in &generated {
        if !space.generated().passes_over(path) {
            may_be_users.insert(path.clone(), space.fingerprint(path));
        }
    }

    Ok(Snapshot {
        generated: may_be_users,
        head: status.head,
        branch: status.branch,
        files,
        new,
        ignored,
        inner: fingerprints(space, inner, |_| false, &mut Paths::new()),
        bulk,
        staged_apart: status.staged_apart,
        taken_at: Some(taken_at),
        live: Live {
            gone: &status.deleted - &untracked,
            untracked,
            submodules: status.submodules,
            hidden: hidden.paths(),
            generated,
            generated_ignored,
            unignored_bulk,
            has_conflicts: status.has_conflicts,
        },
    })
}

/// Whether the tree was seen to hold no changes a moment ago, as it is right after a commit.
pub fn was_just_unchanged(space: &Workspace) -> bool {
    lock(&space.unchanged_at).is_some_and(|seen| seen.elapsed() < Duration::from_millis(30))
}

/// The fingerprints of `paths`, but for the generated ones, which go to `passed_over`.
fn fingerprints(
    space: &Workspace,
    paths: impl IntoIterator<Item = String>,
    is_new: impl Fn(&str) -> bool,
    passed_over: &mut Paths,
) -> Fingerprints {
    let generated = space.generated();
    let mut found = Vec::new();
    for path in paths {
        if generated.passes_over(&path) && is_new(&path) {
            passed_over.insert(path);
            continue;
        }

        let fingerprint = space.fingerprint(&path);
        if generated.holds(&path, &fingerprint) {
            passed_over.insert(path);
        } else {
            found.push((path, fingerprint));
        }
    }
    found.into_iter().collect()
}

/// Takes out of the untracked files those in dependency folders that the repository does not track,
/// and returns the folders.
fn take_out_dependencies(space: &Workspace, status: &mut Status) -> Result<Paths> {
    let marked = marked_folders(status.untracked.iter());
    let mut is_tracked: BTreeMap<String, bool> = BTreeMap::new();
    let mut kept = Vec::new();
    for path in std::mem::take(&mut status.untracked) {
        let Some(folder) = dependency_folder(&path, &marked) else {
            kept.push(path);
            continue;
        };

        if !is_tracked.contains_key(folder) {
            let tracked = is_in_head(space, status.head.as_deref(), folder)?;
            is_tracked.insert(folder.to_owned(), tracked);
        }
        if is_tracked[folder] {
            kept.push(path);
        }
    }

    status.untracked = kept;
    is_tracked.retain(|_, tracked| !*tracked);
    Ok(is_tracked.into_keys().collect())
}

/// The folders in which one of `paths` is a tool's marker.
pub(super) fn marked_folders<'p>(paths: impl Iterator<Item = &'p String>) -> Vec<String> {
    let mut folders = Vec::new();
    for path in paths {
        if path.ends_with(TOOL_MARKERS[0]) || path.ends_with(TOOL_MARKERS[1]) {
            folders.push(path[..path.len() - file_name(path).len()].to_owned());
        }
    }
    folders
}

pub(super) fn dependency_folder<'p>(path: &'p str, marked: &'p [String]) -> Option<&'p str> {
    let by_marker = marked.iter().find(|folder| path.starts_with(*folder));
    by_marker
        .map(String::as_str)
        .or_else(|| kinds::dependency_folder(path))
}

pub(super) fn is_in_head(space: &Workspace, head: Option<&str>, path: &str) -> Result<bool> {
    match head {
        Some(head) => space.git.has_path(head, path),
        None => Ok(false),
    }
}

/// Whether an ignored folder holds a build, rather than source that a broad pattern caught.
pub(super) fn is_build_folder(space: &Workspace, folder: &str) -> bool {
    if !kinds::may_be_build_folder(folder) {
        return false;
    }
    let parent = &folder[..folder.len() - file_name(folder).len() - 1];
    let has = |manifest: &&str| space.git.path(&format!("{parent}{manifest}")).exists();
    parent.is_empty() || parent == space.prefix || kinds::MANIFESTS.iter().any(has)
}

pub(super) fn is_made_by_tools(space: &Workspace, folder: &str) -> bool {
    kinds::dependency_folder(folder).is_some() || is_build_folder(space, folder)
}

/// The ignored files. Folders that are not looked into go to `bulk`.
fn list_ignored(space: &Workspace, entries: &[String], bulk: &mut Paths) -> Vec<String> {
    let mut found = Vec::new();
    for entry in entries {
        if !entry.ends_with('/') {
            if kinds::dependency_folder(entry).is_none() {
                found.push(entry.clone());
            }
            continue;
        }

        if !is_made_by_tools(space, entry)
            && let Some(files) = list_folder(space, entry)
        {
            found.extend(files);
        } else {
            bulk.insert(entry.clone());
        }
    }
    found
}

/// The files under a folder, unless they are too many.
fn list_folder(space: &Workspace, top: &str) -> Option<Vec<String>> {
    let mut found = Vec::new();
    let mut bytes = 0;
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(space.git.path(&folder)).ok()?.flatten() {
            let name = folder.clone() + &decode(entry.file_name().as_encoded_bytes());
            let file = entry.metadata().ok()?;
            if file_name(&name) == ".git" {
                return None;
            }

            if !file.is_dir() {
                bytes += if file.len() <= HASHED_BYTES {
                    file.len()
                } else {
                    0
                };
                found.push(name);
            } else if kinds::dependency_folder(&format!("{name}/")).is_none() {
                folders.push(format!("{name}/"));
            }
            if found.len() + folders.len() > FOLDER_FILES || bytes > FOLDER_BYTES {
                return None;
            }
        }
    }
    Some(found)
}

/// The uncommitted files of the submodules and other repositories in a tree, at any depth.
fn list_inner(space: &Workspace, status: &Status) -> Result<Vec<String>> {
    let repositories_of = |status: &Status, prefix: &str| -> Vec<String> {
        let submodules = status
            .submodules
            .iter()
            .map(|path| format!("{prefix}{path}/"));
        let others = status.untracked.iter().filter(|path| path.ends_with('/'));
        submodules
            .chain(others.map(|path| format!("{prefix}{path}")))
            .collect()
    };

    let mut found = Vec::new();
    let mut repositories = repositories_of(status, "");
    while let Some(prefix) = repositories.pop() {
        let top = space.git.path(prefix.trim_end_matches('/'));
        let Some(git) = Git::at(&top) else { continue };
        // One that git refuses to read, as it does another user's, must not stop the loop.
        let Ok(status) = git.status(&Hidden::default()) else {
            continue;
        };

        repositories.extend(repositories_of(&status, &prefix));
        let paths = status.tracked.iter().chain(&status.untracked);
        let paths = paths.filter(|path| kinds::dependency_folder(path).is_none());
        found.extend(paths.map(|path| format!("{prefix}{path}")));
    }
    Ok(found)
}

/// What differs in content. Staging or committing a file does not change its content.
pub fn compare(space: &Workspace, then: &Snapshot, now: &Snapshot) -> Changes {
    let altered = |known: &Fingerprints| -> Vec<String> {
        let mut altered = Vec::new();
        for (path, was) in known {
            let is_same = match now.fingerprint(path) {
                Some(is) => is == was,
                None => space.fingerprint(path) == *was,
            };
            if !is_same {
                altered.push(path.clone());
            }
        }
        altered
    };
    let differing =
        |before: &Fingerprints, after: &Fingerprints, was_known: &dyn Fn(&str) -> bool| {
            let appeared = after.keys().filter(|path| !was_known(path)).cloned();
            let paths = altered(before).into_iter().chain(appeared);
            paths.filter(|path| !space.is_ours(path)).collect::<Paths>()
        };

    let was_anywhere = |path: &str| then.fingerprint(path).is_some();
    let files = differing(&then.files, &now.files, &|path| then.has(path));
    Changes {
        were_ignored: were_ignored(space, then, &files),
        ignored: differing(&then.ignored, &now.ignored, &was_anywhere),
        inner: differing(&then.inner, &now.inner, &was_anywhere),
        committed: Paths::new(),
        moved: BTreeMap::new(),
        files,
    }
}

/// Those of `paths` that were there `then`, where git ignored them.
pub(super) fn were_ignored(space: &Workspace, then: &Snapshot, paths: &Paths) -> Paths {
    let was_there = |path: &&String| {
        if then.ignored.contains_key(*path) {
            return !then.has(path);
        }
        let Some(folder) = then.bulk_around(path) else {
            return false;
        };
        let Ok(file) = space.git.path(path).symlink_metadata() else {
            return false;
        };

        // What was built again holds nothing of the person's, though the file is the same.
        if kinds::may_be_build_folder(folder) {
            is_before(file.modified().ok(), then)
        } else {
            is_before(file.created().or(file.modified()).ok(), then)
        }
    };
    paths.iter().filter(was_there).cloned().collect()
}

pub(super) fn is_before(time: Option<SystemTime>, snapshot: &Snapshot) -> bool {
    let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
    let taken_at = snapshot
        .taken_at
        .map(|taken_at| taken_at.as_duration().unsigned_abs());
    time.and_then(since_epoch) < taken_at
}

/// A path for a person: from where they are, and safe to print.
pub(super) fn shown(path: &std::path::Path) -> String {
    crate::util::text::line(&files::shown(path))
}

/// The folders with nothing in them, which git neither shows nor commits.
pub fn empty_folders(space: &Workspace) -> Result<Paths> {
    let list = [
        "ls-files",
        "--others",
        "--directory",
        "--exclude-standard",
        "-z",
    ];
    let mut folders = space.git.call(&list).records()?;
    folders.retain(|entry| entry.ends_with('/'));

    let mut empty = Paths::new();
    for _ in 0..FOLDER_FILES {
        let Some(folder) = folders.pop() else { break };
        let Ok(entries) = std::fs::read_dir(space.git.path(&folder)) else {
            continue;
        };
        let entries: Vec<_> = entries.flatten().take(FOLDER_FILES).collect();
        if entries.is_empty() {
            empty.insert(folder);
            continue;
        }

        for entry in entries {
            let name = format!("{folder}{}/", decode(entry.file_name().as_encoded_bytes()));
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder && file_name(&name) != ".git" && kinds::dependency_folder(&name).is_none()
            {
                folders.push(name);
            }
        }
    }
    Ok(empty)
}

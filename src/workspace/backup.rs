//! Copies of the person's uncommitted work, which git could not bring back.
//!
//! Before a worker, a check or a hook runs, each such file is copied to `theirs/`, which goes when
//! the run ends. The copy of one that was overwritten moves to `kept/`, which we never empty.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Workspace;
use super::fingerprint::HASHED_BYTES;
use crate::git::Paths;
use crate::model::kinds::{self, LARGE_BYTES};
use crate::model::ownership::Ownership;
use crate::model::snapshot::{ABSENT, Changes, Snapshot};
use crate::util::copy::copy_file;
use crate::util::error::{IoContext, Result};
use crate::util::sync::lock;
use crate::util::{files, text};

const FOLDER: &str = "theirs";

/// How much of one kind of file is copied.
struct Bounds {
    file_bytes: u64,
    total_bytes: u64,
    files: usize,
}

const TRACKED: Bounds = Bounds {
    file_bytes: u64::MAX,
    total_bytes: u64::MAX,
    files: usize::MAX,
};
const UNTRACKED: Bounds = Bounds {
    file_bytes: LARGE_BYTES,
    total_bytes: 1 << 30,
    files: 50_000,
};
const IGNORED: Bounds = Bounds {
    file_bytes: HASHED_BYTES,
    total_bytes: 256 << 20,
    files: 10_000,
};

/// The fingerprint and size of each file's copy, by its path.
pub(super) type Held = HashMap<String, (String, u64)>;

/// Makes sure that there is a copy of all in `now` that is not the task's `own`.
pub fn back_up(space: &Workspace, now: &Snapshot, own: &Ownership) -> Result<()> {
    if space.is_worktree() {
        return Ok(());
    }
    let is_users = |(path, fingerprint): &(&String, &String)| {
        *fingerprint != ABSENT && own.may_hold_users_work(path) && !space.is_ours(path)
    };
    let is_new = |(path, _): &(&String, &String)| now.new.contains(*path);

    let (untracked, tracked): (Vec<_>, Vec<_>) =
        now.files.iter().filter(is_users).partition(is_new);
    let inner = now.inner.iter().chain(&now.generated).filter(is_users);
    let ignored = now
        .ignored
        .iter()
        .filter(|(path, _)| !kinds::is_litter(path));

    let mut missed = copy_within(space, &TRACKED, tracked)?;
    missed.extend(copy_within(space, &UNTRACKED, inner.chain(untracked))?);
    copy_within(space, &IGNORED, ignored.filter(is_users))?;

    if !missed.is_empty() {
        space.recorder.say_once(&format!(
            "warning: these uncommitted files are too large or too many to copy, so nothing could \
             bring them back: {}",
            text::join_limited(missed, 3)
        ));
    }
    Ok(())
}

/// Returns the files that were not copied.
fn copy_within<'p>(
    space: &Workspace,
    bounds: &Bounds,
    files: impl IntoIterator<Item = (&'p String, &'p String)>,
) -> Result<Vec<&'p String>> {
    let mut held = lock(&space.backups);
    let mut room = bounds.total_bytes;
    let mut missed = Vec::new();
    for (count, (path, fingerprint)) in files.into_iter().enumerate() {
        if let Some((known, size)) = held.get(path)
            && known == fingerprint
        {
            room = room.saturating_sub(*size);
            continue;
        }

        let source = space.git.path(path);
        let Ok(file) = source.symlink_metadata() else {
            continue;
        };
        if !file.is_file() && !file.is_symlink() {
            continue;
        }
        if count >= bounds.files || file.len() > room.min(bounds.file_bytes) {
            missed.push(path);
            continue;
        }

        if held.is_empty() {
            space.state.private_folder(FOLDER)?;
        }
        match copy_file(&source, &backup_path(space, path, fingerprint)) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::PermissionDenied
                ) =>
            {
                missed.push(path);
                continue;
            }
            copied => copied.to("keep a copy of", &source)?,
        }

        room -= file.len();
        if let Some((older, _)) = held.insert(path.clone(), (fingerprint.clone(), file.len())) {
            let _ = fs::remove_file(backup_path(space, path, &older));
        }
    }
    Ok(missed)
}

fn backup_path(space: &Workspace, path: &str, fingerprint: &str) -> PathBuf {
    let name = format!("{fingerprint}-{:016x}", xxh3_64(path.as_bytes()));
    space.state.file(FOLDER).join(name)
}

/// The copy of a file as it was `then`. An earlier release named it by its fingerprint alone.
pub(super) fn find_backup(space: &Workspace, then: &Snapshot, path: &str) -> Option<PathBuf> {
    let fingerprint = then.fingerprint(path).or(then.generated.get(path))?;
    let places = [
        backup_path(space, path, fingerprint),
        space.state.file(FOLDER).join(fingerprint),
    ];
    places
        .into_iter()
        .find(|copy| copy.symlink_metadata().is_ok())
}

/// Removes the copies, unless a cycle is still open: its recovery needs them.
pub fn drop_backups(space: &Workspace) {
    if space
        .recorder
        .history(|history| history.open.contains_key(&space.slot))
    {
        return;
    }
    lock(&space.backups).clear();
    let _ = fs::remove_dir_all(space.state.file(FOLDER));
}

/// The person's files that are not as they were `then`. `own` is what the task owned at that time.
pub fn overwritten(
    space: &Workspace,
    then: &Snapshot,
    changes: &Changes,
    own: &Ownership,
) -> Paths {
    if space.is_worktree() {
        return Paths::new();
    }
    let generated = space.generated();
    let was_users = |path: &&String| {
        let Some(was) = then.fingerprint(path) else {
            return false;
        };
        let is_litter = then.ignores(path) && kinds::is_litter(path);
        let is_repository = path.ends_with('/') || then.live.submodules.contains(*path);
        let holds_nothing = was == ABSENT || is_litter || is_repository;

        !holds_nothing
            && own.may_hold_users_work(path)
            && !generated.is_rewritten(path, was)
            && space.fingerprint(path) != *was
    };

    let changed = changes
        .files
        .iter()
        .chain(&changes.ignored)
        .chain(&changes.inner);
    changed.filter(was_users).cloned().collect()
}

/// Puts back those of the `overwritten` files that were simply thrown away, and returns them.
pub fn put_back_wiped(
    space: &Workspace,
    then: &Snapshot,
    now: &Snapshot,
    overwritten: &Paths,
) -> Result<Paths> {
    let committed = match &now.head {
        Some(head) if !overwritten.is_empty() && now.head != then.head => {
            space.git.changed_between(then.head.as_deref(), head)?
        }
        _ => Paths::new(),
    };

    let mut restored = Paths::new();
    for path in overwritten.difference(&committed) {
        let target = space.git.path(path);
        let is_wiped = match now.fingerprint(path) {
            None => !target.is_dir(),
            Some(is) => is == ABSENT || is_checked_out(space, then, now, path)?,
        };
        if is_wiped && let Some(copy) = find_backup(space, then, path) {
            let folder = files::folder_of(&target);
            fs::create_dir_all(folder).to("make", folder)?;
            copy_file(&copy, &target).to("put back", &target)?;
            restored.insert(path.clone());
        }
    }
    Ok(restored)
}

/// Whether a file with staged changes was taken back to its staged or its committed version.
fn is_checked_out(space: &Workspace, then: &Snapshot, now: &Snapshot, path: &str) -> Result<bool> {
    let staged = then.staged_apart.get(path);
    let has_staged = staged.is_some() || now.staged_apart.contains_key(path);
    if !has_staged || !space.git.path(path).is_file() {
        return Ok(false);
    }

    let blob = space.git.run(&["hash-object", "--", path])?;
    let look = ["rev-parse", "--quiet", "--verify", &format!("HEAD:{path}")];
    let committed = space.git.call(&look).text_if_any()?;
    Ok(staged == Some(&blob) || committed == Some(blob))
}

/// The generated files that are gone or reverted. They may have been the person's after all.
pub fn wiped_generated(space: &Workspace, then: &Snapshot, now: &Snapshot) -> Paths {
    let is_wiped = |(path, was): &(&String, &String)| {
        let is_listed = now.fingerprint(path).is_some() || now.generated.contains_key(*path);
        !is_listed && space.fingerprint(path) != **was && find_backup(space, then, path).is_some()
    };
    then.generated
        .iter()
        .filter(is_wiped)
        .map(|(path, _)| path.clone())
        .collect()
}

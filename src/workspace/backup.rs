//! Copies of the person's uncommitted work, which git could not bring back.
//!
//! Before a worker, a check or a hook runs, each such file is copied to `theirs/`, which goes when
//! the run ends. The copy of one that was overwritten moves to `kept/`, which we never empty.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Workspace;
use super::fingerprint::HASHED_BYTES;
use super::snapshot::shown;
use crate::git::Paths;
use crate::git::names::file_name;
use crate::model::kinds::{self, LARGE_BYTES};
use crate::model::ownership::Ownership;
use crate::model::record::Notice;
use crate::model::snapshot::{ABSENT, Changes, Snapshot};
use crate::util::error::{IoContext, Result};
use crate::util::sync::lock;
use crate::util::{clock, files, text};

const FOLDER: &str = "theirs";

/// With more kept copies than this at once, one notice stands for them all.
const NAMED_ONE_BY_ONE: usize = 5;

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
fn find_backup(space: &Workspace, then: &Snapshot, path: &str) -> Option<PathBuf> {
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

/// Keeps for good the person's version of each `overwritten` file, and tells them where.
pub fn keep(space: &Workspace, then: &Snapshot, now: &Snapshot, overwritten: &Paths) -> Result<()> {
    let mut kept = Vec::new();
    let mut lost = Vec::new();
    for path in overwritten {
        let Some(backup) = find_backup(space, then, path) else {
            lost.push(path);
            continue;
        };
        let key = backup.as_os_str().as_encoded_bytes();
        let copy = space.recorder.state.kept_path(file_name(path), key)?;
        copy_file(&backup, &copy).to("write", &copy)?;
        kept.push((path, copy));
    }

    tell_of_copies(space, &kept)?;
    if !lost.is_empty() {
        let what = format!(
            "{} changed, and was too large to have a copy",
            text::join_limited(lost, 5)
        );
        space.recorder.notice(Notice::new(what, "look at it"))?;
    }

    space.update_generated(|generated| {
        for path in overwritten {
            if let Some(fingerprint) = now.ignored.get(path) {
                generated.mark_rewritten(path, fingerprint);
            }
        }
    })
}

fn tell_of_copies(space: &Workspace, kept: &[(&String, PathBuf)]) -> Result<()> {
    if kept.len() <= NAMED_ONE_BY_ONE {
        for (path, copy) in kept {
            let what = format!(
                "{} held your uncommitted changes; your version is kept at {}",
                text::line(path),
                shown(copy)
            );
            let both = format!("{} {}", quoted(copy), quoted(&space.git.path(path)));
            let next = format!("`diff {both}` compares them, and `cp` brings yours back");
            space.recorder.notice(Notice::new(what, next).about(copy))?;
        }
        return Ok(());
    }

    let mut script = String::new();
    for (path, copy) in kept {
        let target = space.git.path(path);
        let [folder, copy, target] = [files::folder_of(&target), copy, &target]
            .map(|path| text::quoted(&path.to_string_lossy()));
        script += &format!("mkdir -p {folder} && cp -P {copy} {target}\n");
    }
    let script = space.recorder.state.keep("restore.sh", script.as_bytes())?;

    let what = format!(
        "{} held your uncommitted changes; your versions are kept, and listed in {}",
        text::join_limited(kept.iter().map(|(path, _)| path), NAMED_ONE_BY_ONE),
        shown(&script)
    );
    let next = format!("`sh {}` puts them all back", quoted(&script));
    space
        .recorder
        .notice(Notice::new(what, next).about(&script))
}

/// Keeps what the person had only in the index, if that is gone or soon will be.
pub fn keep_staged(
    space: &Workspace,
    then: &Snapshot,
    changes: &Changes,
    own: &Ownership,
) -> Result<()> {
    if space.is_worktree() {
        return Ok(());
    }
    for (path, blob) in &then.staged_apart {
        if own.owns(path) || space.is_ours(path) {
            continue;
        }
        let look = ["rev-parse", "--quiet", "--verify", &format!(":0:{path}")];
        let staged_now = space.git.call(&look).text_if_any()?;
        if staged_now.as_ref() == Some(blob) && !changes.files.contains(path) {
            continue;
        }

        let bytes = space.git.call(&["cat-file", "blob", blob]).bytes()?;
        let copy = space
            .recorder
            .state
            .keep(&format!("staged-{}", file_name(path)), &bytes)?;
        let what = format!(
            "the version of {} that you had staged is kept at {}",
            text::line(path),
            shown(&copy)
        );
        let next = format!("diff {} {}", quoted(&copy), quoted(&space.git.path(path)));
        space
            .recorder
            .notice(Notice::new(what, next).about(&copy))?;
    }
    Ok(())
}

/// Keeps `what` as a patch that applies in the repository at `folder`, and tells the person.
pub fn keep_patch(space: &Workspace, what: &str, folder: &str, patch: &[u8]) -> Result<()> {
    if patch.is_empty() {
        return Ok(());
    }
    let copy = space.recorder.state.keep("work.patch", patch)?;

    let what = format!("{what} is kept at {}", shown(&copy));
    let next = format!(
        "`git -C {} apply <{}` brings it back",
        text::quoted(folder),
        quoted(&copy)
    );
    space.recorder.notice(Notice::new(what, next).about(&copy))
}

/// A new place among the kept copies.
pub fn new_kept_path(space: &Workspace, name: &str) -> Result<PathBuf> {
    let key = format!("{} {}", clock::now(), fastrand::u64(..));
    space.recorder.state.kept_path(name, key.as_bytes())
}

/// Moves a file or folder out of the tree, and tells the person that it `was` something and where
/// it is.
pub fn move_aside(space: &Workspace, source: &Path, was: &str) -> Result<()> {
    let copy = new_kept_path(space, &files::name_of(source))?;
    move_path(source, &copy)?;

    let notice = Notice::new(
        format!("{was}; it is kept at {}", shown(&copy)),
        discard(&copy),
    );
    space.recorder.notice(notice.about(&copy))
}

/// What to do about a copy that may be of no use.
pub(super) fn discard(copy: &Path) -> String {
    format!("if you have no use for it, `rm -rf {}`", quoted(copy))
}

pub(super) fn quoted(path: &Path) -> String {
    text::quoted(&files::shown(path))
}

/// Moves a file or folder, to another file system if need be.
pub fn move_path(from: &Path, to: &Path) -> Result<()> {
    let folder = files::folder_of(to);
    fs::create_dir_all(folder).to("make", folder)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            copy_path(from, to).to("copy", from)?;
            remove_path(from).to("remove", from)
        }
        moved => moved.to("move", from),
    }
}

pub fn remove_path(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(file) if file.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Copies a file or folder. Links stay links.
pub fn copy_path(from: &Path, to: &Path) -> io::Result<()> {
    if !from.symlink_metadata()?.is_dir() {
        fs::create_dir_all(files::folder_of(to))?;
        return copy_file(from, to);
    }

    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        copy_path(&entry.path(), &to.join(entry.file_name()))?;
    }
    Ok(())
}

/// Replaces `to`, rather than writing through it if it is a link.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let file = from.symlink_metadata()?;
    let _ = fs::remove_file(to);
    if file.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else if file.is_file() {
        fs::copy(from, to)?;
    }
    Ok(())
}

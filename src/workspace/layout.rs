//! Moves content between a workspace's files and git's trees.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Workspace, kept};
use crate::git::index::OwnIndex;
use crate::git::names::folders_of;
use crate::git::objects::Entry;
use crate::git::upstream::PATIENCE;
use crate::git::{Git, Paths};
use crate::model::snapshot::Snapshot;
use crate::util::error::{IoContext, Result};
use crate::util::sync::lock;
use crate::util::{files, text};

/// An index that holds the head, with `paths` as they are `now`.
pub fn index_with(space: &Workspace, now: &Snapshot, paths: &Paths) -> Result<OwnIndex> {
    let hidden = space.hidden()?.on_disk(&space.git);
    let index = OwnIndex::copy(&space.git, &hidden)?;
    if !is_index_as_head(space, now) {
        index.reset(now.head.as_deref())?;
    }

    // git can take a repository in a subfolder only as a link that no clone could follow.
    let files = paths.iter().filter(|path| !path.ends_with('/'));
    let (gone, present): (Vec<&String>, Vec<&String>) =
        files.partition(|path| now.live.gone.contains(*path));
    index.remove(&gone)?;
    index.add(&present)?;

    if overlooks_modes(space) {
        let is_new_program = |path: &&String| {
            now.new.contains(*path)
                && now.files[*path].ends_with('x')
                && space
                    .git
                    .path(path)
                    .symlink_metadata()
                    .is_ok_and(|file| file.is_file())
        };
        index.make_executable(&Vec::from_iter(present.into_iter().filter(is_new_program)))?;
    }
    Ok(index)
}

/// Whether the real index is known to hold the head and nothing else.
fn is_index_as_head(space: &Workspace, now: &Snapshot) -> bool {
    let current = space.index_stamp().zip(now.head.clone());
    current.is_some() && current == *lock(&space.clean_index)
}

/// With `core.fileMode` off, git would commit a new script as a file that cannot be run.
fn overlooks_modes(space: &Workspace) -> bool {
    *space.overlooks_modes.get_or_init(|| {
        let is_off = space
            .git
            .run(&["config", "--bool", "core.fileMode"])
            .as_deref()
            == Ok("false");
        let head = space.git.dir.join("HEAD").metadata();
        is_off && head.is_ok_and(|file| file.mode() & 0o100 == 0)
    })
}

/// Makes files as `entries` have them, leaving the index alone. After a crash it can be done again.
///
/// The caller must hold a copy of the files at those paths. Anything else in their way is kept.
pub fn lay_out(space: &Workspace, git: &Git, entries: &[Entry]) -> Result<()> {
    let (absent, present): (Vec<Entry>, Vec<Entry>) =
        entries.iter().cloned().partition(Entry::is_absent);
    for entry in &absent {
        remove(space, git, &entry.path)?;
    }
    if present.is_empty() {
        return Ok(());
    }

    for entry in &present {
        clear_the_way(space, git, entry)?;
    }
    let index = OwnIndex::empty(git)?;
    index.set(&present)?;
    index.check_out()
}

/// Makes `paths` as a tree has them.
pub fn lay_out_from(space: &Workspace, tree: &str, paths: &Paths) -> Result<()> {
    lay_out(space, &space.git, &space.git.entries(Some(tree), paths)?)
}

/// Puts `paths` back as the head has them. Only for work that a branch is known to hold.
pub fn withdraw(space: &Workspace, paths: &Paths, now: &Snapshot) -> Result<()> {
    // A file that was untracked and is now ignored is on no branch.
    for path in paths.intersection(&now.live.gone) {
        if now.ignored.contains_key(path) {
            let was = format!("{} was no longer tracked", text::line(path));
            kept::move_aside(space, &space.git.path(path), &was)?;
        }
    }

    let mut entries = space.git.entries(now.head.as_deref(), paths)?;
    lay_out(space, &space.git, &entries)?;
    entries.retain(|entry| !entry.path.ends_with('/'));
    space.stage(&entries)
}

/// Removes a file, and the folders that this empties.
fn remove(space: &Workspace, git: &Git, name: &str) -> Result<()> {
    let path = git.path(name.trim_end_matches('/'));
    let Ok(file) = path.symlink_metadata() else {
        return Ok(());
    };
    if is_behind_a_link(&path) {
        return Ok(());
    }

    if !file.is_dir() {
        std::fs::remove_file(&path).to("remove", &path)?;
    } else if Git::at(&path).is_some() {
        let was = format!("{} was a repository of its own", text::line(name));
        kept::move_aside(space, &path, &was)?;
    } else {
        // An empty folder stood for a submodule. Any other is not this path's content.
        let _ = std::fs::remove_dir(&path);
    }

    remove_empty_folders(files::folder_of(&path));
    Ok(())
}

/// Removes a folder and those around it, as far as they are empty.
pub(super) fn remove_empty_folders(innermost: &Path) {
    for folder in innermost.ancestors() {
        if std::fs::remove_dir(folder).is_err() {
            break;
        }
    }
}

/// A link to a folder is none.
pub(super) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_dir())
}

/// A folder that became a link leads to files that are not the ones meant.
fn is_behind_a_link(path: &Path) -> bool {
    let folder = files::folder_of(path);
    folder.canonicalize().is_ok_and(|real| real != folder)
}

/// git would delete a file where a folder is to be, or a whole folder where a file is to be.
fn clear_the_way(space: &Workspace, git: &Git, entry: &Entry) -> Result<()> {
    let is_folder = |name: &str| {
        git.path(name)
            .symlink_metadata()
            .ok()
            .map(|file| file.is_dir())
    };
    let mut folders = folders_of(&entry.path).map(|folder| folder.trim_end_matches('/'));

    let obstacle = if let Some(file) = folders.find(|folder| is_folder(folder) == Some(false)) {
        file
    } else if is_folder(&entry.path) == Some(true) && !entry.is_submodule() {
        &entry.path
    } else {
        return Ok(());
    };

    if std::fs::remove_dir(git.path(obstacle)).is_ok() {
        return Ok(());
    }
    let was = format!(
        "{} was in the way of {}",
        text::line(obstacle),
        text::line(&entry.path)
    );
    kept::move_aside(space, &git.path(obstacle), &was)
}

/// The person's files, ignored ones too, that writing `paths` would overwrite.
pub fn users_files_in_the_way(space: &Workspace, now: &Snapshot, paths: &Paths) -> Paths {
    let mut found = Paths::new();
    for path in now.files.keys().chain(now.ignored.keys()) {
        let is_in_place_of_folder = || {
            let folder = format!("{path}/");
            let first_after = paths.range(folder.clone()..).next();
            first_after.is_some_and(|next| next.starts_with(&folder))
        };
        let is_under_a_file =
            || folders_of(path).any(|folder| paths.contains(folder.trim_end_matches('/')));

        if paths.contains(path) || is_in_place_of_folder() || is_under_a_file() {
            found.insert(path.clone());
        }
    }

    let is_in_bulk =
        |path: &&String| now.bulk_around(path).is_some() && space.stamp(path).is_some();
    found.extend(paths.iter().filter(is_in_bulk).cloned());
    found.retain(|path| !space.is_ours(path));
    found
}

/// Finishes a move of the person's branch as they would want, where git alone would not: submodules
/// follow, and a file that is merely no longer tracked stays.
pub fn follow_branch(space: &Workspace, from: Option<&str>, to: &str) -> Result<()> {
    let git = &space.git;
    let changes = git.diff(from, to)?;

    let deleted = changes.iter().filter(|entry| entry.is_absent());
    let mut untracked = git.ignored_among(deleted.map(|entry| &entry.path))?;
    untracked.retain(|path| space.stamp(path).is_none());
    let mut entries = git.entries(from, &untracked)?;
    entries.retain(|entry| !entry.is_submodule());
    lay_out(space, git, &entries)?;

    let links = changes.iter().filter(|entry| entry.is_submodule());
    follow_submodules(git, links.map(|entry| entry.path.as_str()));
    Ok(())
}

/// Moves submodules to the commits that the index has. One that cannot go there stays, and shows
/// as changed.
pub fn follow_submodules<'p>(git: &Git, paths: impl Iterator<Item = &'p str>) {
    for path in paths {
        let update = [
            "--literal-pathspecs",
            "submodule",
            "update",
            "--init",
            "--",
            path,
        ];
        let _ = git.call(&update).within(PATIENCE).interruptible().done();
    }
}

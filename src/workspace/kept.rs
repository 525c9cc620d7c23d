//! Keeps for good what would otherwise be lost, and tells the person where it is.

use std::path::{Path, PathBuf};

use super::Worktree;
use crate::git::Paths;
use crate::git::names::{file_name, on_disk};
use crate::model::record::Notice;
use crate::util::copy::{copy_file, copy_path, move_path, remove_empty_folders, remove_path};
use crate::util::error::{IoContext, Result};
use crate::util::mirror::Version;
use crate::util::{clock, files, text};

/// Keeps the person's version of each overwritten file, which comes with the guard's copy.
pub(super) fn keep_users_files(
    checkout: &Worktree,
    overwritten: &[(&String, PathBuf)],
) -> Result<()> {
    for (name, backup) in overwritten {
        let shown_name = text::line(name);
        if backup.symlink_metadata().is_err() {
            let what = format!("{shown_name} changed, and was too large to have a copy");
            checkout.notice(Notice::new(what, "look at it"))?;
            continue;
        }

        let key = format!("{name} {:?}", Version::at(backup));
        let copy = checkout.state.kept_path(file_name(name), key.as_bytes())?;
        copy_file(backup, &copy).to("write", &copy)?;

        let what = format!(
            "{shown_name} held your uncommitted changes; your version is kept at {}",
            shown(&copy)
        );
        let both = format!("{} {}", quoted(&copy), quoted(&checkout.git.path(name)));
        let next = format!("`diff {both}` compares them, and `cp` brings yours back");
        checkout.notice(Notice::new(what, next).about(&copy))?;
    }
    Ok(())
}

/// Keeps `what` as a patch that applies in the repository at `folder`, and tells the person.
pub fn keep_patch(worktree: &Worktree, what: &str, folder: &str, patch: &[u8]) -> Result<()> {
    if patch.is_empty() {
        return Ok(());
    }
    let copy = worktree.recorder.state.keep("work.patch", patch)?;

    let what = format!("{what} is kept at {}", shown(&copy));
    let next = format!(
        "`git -C {} apply <{}` brings it back",
        text::quoted(folder),
        quoted(&copy)
    );
    worktree.notice(Notice::new(what, next).about(&copy))
}

/// Keeps the change between two trees, which is about to be undone and is unlikely to be missed.
pub fn keep_undone(worktree: &Worktree, what: &str, from: &str, to: &str) -> Result<()> {
    if from != to {
        let copy = worktree
            .recorder
            .state
            .keep("undone.patch", &worktree.git.patch(Some(from), to)?)?;
        worktree.say(&format!("{what} is kept at {}", shown(&copy)));
    }
    Ok(())
}

/// Moves a file or folder out of the tree, and tells the person that it `was` something and where
/// it is.
pub fn move_aside(worktree: &Worktree, source: &Path, was: &str) -> Result<()> {
    let copy = new_path(worktree, &files::name_of(source))?;
    move_path(source, &copy)?;
    worktree.notice(notice_of(format!("{was}; it is kept at"), &copy))
}

/// Copies files that task `id` left in the worktree at `top`, and that no commit holds.
pub fn keep_leftovers(worktree: &Worktree, top: &Path, id: &str, paths: &Paths) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let folder = new_path(worktree, "left-in-worktree")?;
    for name in paths {
        let inside = on_disk(name.trim_end_matches('/'));
        copy_path(&top.join(&inside), &folder.join(&inside)).to("copy", top.join(&inside))?;
    }

    let who = if id.is_empty() {
        "a task".to_owned()
    } else {
        text::line(id)
    };
    let paths = text::join_limited(paths, 5);
    let what = format!("{who} left {paths} outside any commit; that is kept in");
    let task = Some(id.to_owned()).filter(|id| !id.is_empty());
    worktree.notice(Notice {
        task,
        ..notice_of(what, &folder)
    })
}

/// Removes a file or folder, and the folders that this empties.
pub(super) fn discard(path: &Path) -> Result<()> {
    remove_path(path).to("remove", path)?;
    remove_empty_folders(files::folder_of(path));
    Ok(())
}

fn new_path(worktree: &Worktree, name: &str) -> Result<PathBuf> {
    let key = format!("{} {}", clock::now(), fastrand::u64(..));
    worktree.recorder.state.kept_path(name, key.as_bytes())
}

/// `what` ends where the copy's path belongs.
fn notice_of(what: String, copy: &Path) -> Notice {
    let next = format!("if you have no use for it, `rm -rf {}`", quoted(copy));
    Notice::new(format!("{what} {}", shown(copy)), next).about(copy)
}

/// A path for a person: from where they are, and safe to print.
fn shown(path: &Path) -> String {
    text::line(&files::shown(path))
}

fn quoted(path: &Path) -> String {
    text::quoted(&files::shown(path))
}

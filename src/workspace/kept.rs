//! Keeps for good what would otherwise be lost, and tells the person where it is.

use std::path::{Path, PathBuf};

use super::Workspace;
use super::backup::find_backup;
use super::snapshot::shown;
use crate::git::Paths;
use crate::git::names::file_name;
use crate::model::ownership::Ownership;
use crate::model::record::Notice;
use crate::model::snapshot::{Changes, Snapshot};
use crate::util::copy::{copy_file, move_path};
use crate::util::error::{IoContext, Result};
use crate::util::{clock, files, text};

/// With more kept copies than this at once, one notice stands for them all.
const NAMED_ONE_BY_ONE: usize = 5;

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

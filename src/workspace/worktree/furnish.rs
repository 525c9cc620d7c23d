//! Makes a worktree a faithful checkout: with submodules, the person's hooks, and what `copy` and
//! `setup` put there.

use std::path::{Path, PathBuf};

use crate::checks;
use crate::config::Checks;
use crate::git::Paths;
use crate::model::kinds;
use crate::model::snapshot::{Fingerprints, Snapshot};
use crate::util::copy;
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::{files, text};
use crate::workspace::{Workspace, side_effects, snapshot, submodules};

/// Readies a clean checkout for a task.
pub fn furnish(worktree: &Workspace, home: &Workspace) -> Result<()> {
    check_out_submodules(worktree, home)?;

    let mut copies = untracked_hooks(home)?;
    for name in &home.settings.copy {
        copies.push((
            home.store.root().join(name),
            worktree.store.root().join(name),
        ));
    }
    copy_in(worktree, copies)?;
    set_up(worktree)
}

/// A worker's `git clean` must not let a commit past the person's hooks.
pub fn replace_missing_hooks(worktree: &Workspace, home: &Workspace) -> Result<()> {
    let mut hooks = untracked_hooks(home)?;
    hooks.retain(|(_, path)| !worktree.git.top.join(path).exists());
    copy_in(worktree, hooks)
}

fn copy_in(worktree: &Workspace, mut copies: Vec<(PathBuf, PathBuf)>) -> Result<()> {
    copies.retain(|(from, _)| from.exists());
    if copies.is_empty() {
        return Ok(());
    }

    let before = snapshot::take(worktree)?;
    for (from, to) in copies {
        copy_content(&from, &worktree.git.top.join(to)).to("copy", &from)?;
    }
    note_furnishings(worktree, &before)
}

/// A submodule that cannot be had is an error only if the person has it themselves.
pub fn check_out_submodules(worktree: &Workspace, home: &Workspace) -> Result<()> {
    let Err(error) = submodules::check_out(&worktree.git, &home.git) else {
        return Ok(());
    };

    let has = |space: &Workspace, path: &str| space.git.path(path).join(".git").exists();
    let registered = submodules::registered(&worktree.git)?;
    let lacks_any = registered
        .iter()
        .any(|path| has(home, path) && !has(worktree, path));
    if lacks_any || error.exit == exit::INTERRUPTED {
        return Err(error.within("a worktree's submodules cannot be checked out"));
    }

    let warning = format!("warning: a worktree lacks a submodule: {}", error.cause);
    worktree.recorder.say_once(&warning);
    Ok(())
}

/// The hooks that are in the person's tree but in no commit, as husky's are. Each comes with its
/// path from the top of a work tree.
fn untracked_hooks(home: &Workspace) -> Result<Vec<(PathBuf, PathBuf)>> {
    let Some(folder) = home.hooks.in_tree() else {
        return Ok(Vec::new());
    };
    // husky's hooks in `.husky/_` run the scripts one folder up.
    let folder = folder.trim_end_matches('/').trim_end_matches("/_");

    let list = [
        "--literal-pathspecs",
        "ls-files",
        "--others",
        "-z",
        "--",
        folder,
    ];
    let paths = home.git.call(&list).records()?;
    Ok(paths
        .iter()
        .map(|path| (home.git.path(path), path.into()))
        .collect())
}

/// Copies what a file or folder holds. A link's target would not be beside the worktree.
fn copy_content(from: &Path, to: &Path) -> std::io::Result<()> {
    copy::copy_path(&from.canonicalize()?, to)
}

fn marker(worktree: &Workspace) -> PathBuf {
    worktree.git.dir.join("ralphloop-set-up")
}

/// Has `setup` run again before the next task.
pub fn forget_setup(worktree: &Workspace) {
    let _ = std::fs::remove_file(marker(worktree));
}

/// Runs `setup` in a new worktree, and again whenever it or a lockfile has changed.
pub fn set_up(worktree: &Workspace) -> Result<()> {
    let Some(command) = &worktree.settings.setup else {
        return Ok(());
    };
    let mut inputs = command.clone();
    for path in files::entries(worktree.store.root()) {
        if let Some(name) = worktree
            .git
            .name(&path)
            .filter(|name| kinds::is_lockfile(name))
        {
            inputs += &worktree.fingerprint(&name);
        }
    }
    let marker = marker(worktree);
    if std::fs::read_to_string(&marker).is_ok_and(|last| last == inputs) {
        return Ok(());
    }

    let as_check = Checks {
        always: vec![command.clone()],
        ..Checks::default()
    };
    let before = snapshot::take(worktree)?;
    let failure = side_effects::check_aside(worktree, checks::plan(&[], &as_check))?;
    if let Some((reason, output)) = failure {
        let output = text::tail(&output, 600);
        return Err(Error::new(format!(
            "the setup of a worktree failed: {reason}: {output}"
        ))
        .hint("mend `setup` or `copy` in ralphloop.toml"));
    }

    note_furnishings(worktree, &before)?;
    std::fs::write(&marker, inputs).to("write", &marker)
}

/// Marks all that has appeared since `before` as part of the worktree.
fn note_furnishings(worktree: &Workspace, before: &Snapshot) -> Result<()> {
    let mut now = snapshot::take(worktree)?;
    let everything = |snapshot: &Snapshot| -> Paths {
        let listed = snapshot.files.keys().chain(snapshot.ignored.keys());
        let generated = snapshot
            .live
            .generated
            .iter()
            .chain(&snapshot.live.generated_ignored);
        listed
            .chain(generated)
            .chain(&snapshot.bulk)
            .cloned()
            .collect()
    };
    let mut appeared = &everything(&now) - &everything(before);
    appeared.retain(|path| !worktree.is_ours(path));

    // Tracked files that were overwritten are put back by each checkout, and a lockfile among them
    // belongs with the task.
    let is_new = |path: &&String| now.live.untracked.contains(*path) || !now.has(path);
    let is_tracked =
        |path: &&String| now.live.generated.contains(*path) && !now.live.untracked.contains(*path);
    let new = appeared
        .iter()
        .filter(is_new)
        .filter(|path| !is_tracked(path));
    let new = new.filter(|path| !kinds::is_lockfile(path));
    let furnished: Fingerprints = new
        .map(|path| (path.clone(), worktree.fingerprint(path)))
        .collect();

    worktree.update_generated(|generated| {
        generated.mark_generated(&appeared, &mut now);
        generated.mark_furnished(furnished);
    })
}

//! What a worker may leave behind that is not to be committed: secrets, dependencies, large files,
//! and what git ignores. All of it stays on disk.

use std::collections::BTreeMap;
use std::io::Read;

use super::open_cycle::OpenCycle;
use super::{Workspace, snapshot};
use crate::git::Paths;
use crate::model::kinds::{self, LARGE_BYTES};
use crate::model::record::Notice;
use crate::model::snapshot::{Changes, Snapshot};
use crate::util::error::Result;
use crate::util::text;

/// How much of a file is read to see whether it is a key.
const KEY_BYTES: u64 = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Secret,
    Large,
    Dependencies,
    Repository,
}

pub fn is_secret(space: &Workspace, path: &str) -> bool {
    if kinds::is_env_file(path) {
        return !space.git.path(path).is_dir();
    }
    if !kinds::may_hold_key(path) {
        return false;
    }

    let path = space.git.path(path);
    let mut start = Vec::new();
    if path.symlink_metadata().is_ok_and(|file| file.is_file())
        && let Ok(file) = std::fs::File::open(path)
    {
        let _ = file.take(KEY_BYTES).read_to_end(&mut start);
    }
    kinds::holds_key(&String::from_utf8_lossy(&start))
}

/// Notes the ignored files and the dependency folders that an agent made.
pub fn note_unseen(
    cycle: &OpenCycle<'_>,
    then: &Snapshot,
    now: &mut Snapshot,
    changes: &Changes,
) -> Result<()> {
    let folders = &now.live.unignored_bulk - &then.bulk;
    if !folders.is_empty() {
        cycle
            .space
            .recorder
            .notice(notice(cycle, Reason::Dependencies, &folders))?;
    }

    let mut unread = &(&now.bulk - &then.bulk) - &now.live.unignored_bulk;
    unread.retain(|folder| !snapshot::is_made_by_tools(cycle.space, folder));
    // A build folder that the task's `files` point into may hold source.
    let named = cycle.space.named_by(cycle.task.as_ref());
    let is_meant = |folder: &&String| {
        let is_folder = |path: &String| !cycle.space.git.path(path).is_file();
        let mut inside = named
            .iter()
            .filter(|path| format!("{path}/").starts_with(*folder));
        kinds::dependency_folder(folder).is_none() && inside.any(is_folder)
    };
    unread.extend(now.bulk.iter().filter(is_meant).cloned());
    if !unread.is_empty() {
        cycle.space.recorder.notice(may_be_needed(cycle, &unread))?;
    }

    let is_new = |path: &&String| then.fingerprint(path).is_none() && !now.has(path);
    let mut ignored: Paths = changes.ignored.iter().filter(is_new).cloned().collect();
    if !cycle.space.is_worktree() {
        for moved in changes.moved.values() {
            ignored.remove(moved);
        }
    }
    ignored.extend(unread);
    cycle
        .space
        .update_generated(|generated| generated.mark_left(cycle.id(), &ignored, now))
}

/// Takes out of the task's work the new files that may not land, and tells the person.
pub fn sort_out(cycle: &mut OpenCycle<'_>) -> Result<()> {
    let space = cycle.space;
    let seen = cycle.seen();
    let named = space.named_by(cycle.task.as_ref());

    let mut in_commits = Paths::new();
    if !cycle.work.ownership.in_own_commits().is_empty() {
        let base = cycle.work.base().map(|base| &**base);
        let entries = space
            .git
            .entries(base, cycle.work.ownership.in_own_commits())?;
        let new = entries.into_iter().filter(|entry| entry.is_absent());
        in_commits.extend(new.map(|entry| entry.path));
    }
    let base = cycle.work.base().map(|base| &**base);
    let swept = unfit(space, &in_commits, &named, base)?;
    cycle.work.ownership.mark_swept(swept.into_keys().collect());

    let new = cycle.work.paths() & &seen.new;
    let unfit = unfit(space, &new, &named, seen.head.as_deref())?;
    let paths: Paths = unfit.keys().cloned().collect();

    // What a worker staged must not wait in the person's index for their next commit.
    let mut staged = &(&paths | cycle.work.ownership.exposed()) - &seen.live.untracked;
    staged.retain(|path| !seen.live.submodules.contains(path) && !path.ends_with('/'));
    if paths.is_empty() && staged.is_empty() {
        return Ok(());
    }
    space.stage_from(seen.head.as_deref(), &staged)?;

    let workers = &paths - cycle.work.ownership.also_edited_by_user();
    let mut now = snapshot::take(space)?;
    space.update_generated(|generated| generated.mark_left(cycle.id(), &workers, &mut now))?;
    cycle.work.ownership.leave_out(&paths);
    cycle.work.observe(now);

    let mut by_reason: BTreeMap<Reason, Paths> = BTreeMap::new();
    for (reason, what) in unfit.into_values() {
        by_reason.entry(reason).or_default().insert(what);
    }
    for (reason, paths) in by_reason {
        space.recorder.notice(notice(cycle, reason, &paths))?;
    }
    Ok(())
}

/// Those of some `new` files that may not land, each with why, and the file or folder to speak of.
fn unfit(
    space: &Workspace,
    new: &Paths,
    named: &Paths,
    head: Option<&str>,
) -> Result<BTreeMap<String, (Reason, String)>> {
    let marked = snapshot::marked_folders(new.iter());
    let mut is_wanted: BTreeMap<&str, bool> = BTreeMap::new();

    let mut found = BTreeMap::new();
    for path in new {
        if let Some(folder) = snapshot::dependency_folder(path, &marked) {
            if !is_wanted.contains_key(folder) {
                let is_named = named.contains(folder.trim_end_matches('/'));
                is_wanted.insert(
                    folder,
                    is_named || snapshot::is_in_head(space, head, folder)?,
                );
            }
            if !is_wanted[folder] && !named.contains(path) {
                found.insert(path.clone(), (Reason::Dependencies, folder.to_owned()));
            }
        } else if let Some(reason) = reason_against(space, path, named.contains(path))? {
            found.insert(path.clone(), (reason, path.clone()));
        }
    }
    Ok(found)
}

fn reason_against(space: &Workspace, path: &String, is_named: bool) -> Result<Option<Reason>> {
    if path.ends_with('/') {
        return Ok(Some(Reason::Repository));
    }
    if is_secret(space, path) {
        let is_wanted = is_named && space.git.ignored_among([path])?.is_empty();
        return Ok((!is_wanted).then_some(Reason::Secret));
    }

    let size = space
        .git
        .path(path)
        .symlink_metadata()
        .map_or(0, |file| file.len());
    let is_large = size > LARGE_BYTES && !is_named && !space.git.is_in_lfs(path)?;
    Ok(is_large.then_some(Reason::Large))
}

/// What the task made and may well need, though git would list it and no commit will hold it.
pub fn keys_and_large_files(cycle: &OpenCycle<'_>) -> Paths {
    let space = cycle.space;
    let is_large = |path: &str| {
        let file = space.git.path(path).symlink_metadata();
        file.is_ok_and(|file| file.len() > LARGE_BYTES)
    };

    let mut paths = &space.generated().all_left_by(cycle.id()) & &cycle.seen().live.generated;
    paths.retain(|path| is_large(path) || (is_secret(space, path) && !kinds::is_env_file(path)));
    paths
}

/// For files outside the commit, of which we cannot tell whether the checks need them.
pub fn may_be_needed(cycle: &OpenCycle<'_>, paths: &Paths) -> Notice {
    let paths = text::join_limited(paths, 5);
    let what = format!(
        "{} made {paths}, which no commit holds, and its checks may need",
        cycle.name()
    );
    Notice::new(what, COMMIT_BY_FORCE)
}

pub const COMMIT_BY_FORCE: &str = "if a fresh clone should have it, commit it: `git add --force` \
                                   takes an ignored file, and an empty folder needs a file in it";

fn notice(cycle: &OpenCycle<'_>, reason: Reason, paths: &Paths) -> Notice {
    let name_it = "a task that names it in `files` commits it";
    let (why, next) = match reason {
        Reason::Secret => (
            "it looks like a secret",
            format!("add it to .gitignore; {name_it}"),
        ),
        Reason::Large => (
            "it is over 50 MB",
            format!("ignore it, or use Git LFS; {name_it}"),
        ),
        Reason::Dependencies => (
            "it is a dependency folder",
            "add it to .gitignore".to_owned(),
        ),
        Reason::Repository => (
            "it is a repository of its own",
            "ignore it, or make it a submodule".to_owned(),
        ),
    };

    let paths = text::join_limited(paths, 5);
    let what = format!(
        "{} made {paths}, which is left out of the commit: {why}",
        cycle.name()
    );
    Notice::new(what, next)
}

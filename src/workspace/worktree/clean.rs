//! Clears a worktree between tasks, so that no task passes thanks to what an earlier one left.

use super::furnish;
use crate::git::Paths;
use crate::model::kinds;
use crate::model::ownership::Interval;
use crate::model::record::Notice;
use crate::model::snapshot::Snapshot;
use crate::model::task_work::TaskWork;
use crate::util::copy;
use crate::util::error::{IoContext, Result};
use crate::util::{files, text};
use crate::workspace::{Workspace, kept, layout, parked, snapshot, submodules};

const SPOILT: &str = "ralphloop-spoilt";

/// Leaves only the head's files, the furnishings, and dependency and build folders.
pub fn clean(worktree: &Workspace) -> Result<()> {
    let mut now = snapshot::take(worktree)?;
    if now.files.keys().any(|path| !worktree.is_ours(path)) || !now.inner.is_empty() {
        rescue_strays(worktree, &now)?;
        now = snapshot::take(worktree)?;
    }

    let Leftovers { to_keep, to_remove } = sort_leftovers(worktree, &now);
    keep(worktree, &to_keep)?;
    let removals = worktree.git.entries(None, &to_remove)?;
    layout::lay_out(worktree, &worktree.git, &removals)?;

    for folder in snapshot::empty_folders(worktree)? {
        layout::remove_empty_folders(&worktree.git.path(&folder));
    }

    refurnish_what_changed(worktree)
}

/// Changes that no task owns, which a person may have made there, go to a branch.
fn rescue_strays(worktree: &Workspace, now: &Snapshot) -> Result<()> {
    let mut work = TaskWork::of(&format!("rescued-{}", worktree.slot), Default::default());
    let then = &Snapshot::default();
    let changes = &snapshot::compare(worktree, then, now);
    work.ownership
        .take_changes(Interval { then, now, changes }, |_| false, |_| false);

    let why = "These changes were found in a worktree between tasks.";
    let branch = parked::save(worktree, &work, now, why)?;
    submodules::set_aside(worktree, work.id(), &work.ownership, now)?;
    layout::withdraw(worktree, work.paths(), now)?;

    let place = worktree.git.top.display();
    worktree.recorder.say(&format!(
        "changes found in {place} are on the branch {branch}"
    ));
    Ok(())
}

struct Leftovers {
    /// What a worker or a person made, which may be the only copy.
    to_keep: Paths,
    /// What the checks made, and would make again.
    to_remove: Paths,
}

fn sort_leftovers(worktree: &Workspace, now: &Snapshot) -> Leftovers {
    let generated = worktree.generated();
    let mut leftovers = Leftovers {
        to_keep: Paths::new(),
        to_remove: Paths::new(),
    };

    let untracked = now.live.generated.intersection(&now.live.untracked);
    for path in untracked
        .chain(&now.live.generated_ignored)
        .chain(now.ignored.keys())
    {
        if generated.furnished().contains_key(path) || worktree.is_ours(path) {
            continue;
        }
        let is_from_checks = !now.ignored.contains_key(path) && generated.left_by(path).is_none();
        if is_from_checks || kinds::is_litter(path) {
            leftovers.to_remove.insert(path.clone());
        } else {
            leftovers.to_keep.insert(path.clone());
        }
    }

    for folder in now.bulk.difference(&now.live.unignored_bulk) {
        let is_warm =
            snapshot::is_made_by_tools(worktree, folder) && generated.left_by(folder).is_none();
        if !is_warm && !generated.furnished().contains_key(folder) {
            leftovers.to_keep.insert(folder.clone());
        }
    }
    leftovers
}

fn keep(worktree: &Workspace, paths: &Paths) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let generated = worktree.generated();
    let task = paths.iter().find_map(|path| generated.left_by(path));
    let who = task.map_or("a task".to_owned(), |id| text::line(id));
    drop(generated);

    let copy = kept::new_kept_path(worktree, "left-in-worktree")?;
    let what = format!(
        "{who} left {} in a worktree, outside any commit; that is kept in {}",
        text::join_limited(paths, 5),
        snapshot::shown(&copy)
    );
    worktree
        .recorder
        .notice(Notice::new(what, kept::discard(&copy)).about(&copy))?;

    for path in paths {
        let source = worktree.git.path(path.trim_end_matches('/'));
        let inside = source.strip_prefix(&worktree.git.top).unwrap_or(&source);
        copy::move_path(&source, &copy.join(inside))?;
        layout::remove_empty_folders(files::folder_of(&source));
    }
    Ok(())
}

/// A furnishing that a task changed is kept like any leftover, and then made again.
fn refurnish_what_changed(worktree: &Workspace) -> Result<()> {
    let furnished = worktree.generated().furnished().clone();
    let differs = |(path, was): &(&String, &String)| worktree.fingerprint(path) != **was;
    let changed: Paths = furnished
        .iter()
        .filter(differs)
        .map(|(path, _)| path.clone())
        .collect();
    if changed.is_empty() {
        return Ok(());
    }

    let mut present = changed.clone();
    present.retain(|path| worktree.stamp(path).is_some() && !kinds::is_litter(path));
    keep(worktree, &present)?;
    furnish::forget_setup(worktree);
    worktree.update_generated(|generated| generated.unmark_furnished(&changed))
}

/// After a task that did not land, the builds and dependencies are of code that nobody has.
pub fn mark_spoilt(worktree: &Workspace) -> Result<()> {
    let marker = worktree.git.dir.join(SPOILT);
    std::fs::write(&marker, "").to("write", &marker)
}

/// Whether only a new worktree would be like a fresh checkout, because of that or of what a worker
/// did to git's own state there.
pub fn is_spoilt(worktree: &Workspace, home: &Workspace) -> Result<bool> {
    let git = &worktree.git;
    let patterns =
        |space: &Workspace| std::fs::read(space.git.dir.join("info/sparse-checkout")).ok();
    let has_marker = [SPOILT, "BISECT_LOG"]
        .iter()
        .any(|name| git.dir.join(name).exists());

    Ok(has_marker
        || git.unfinished().is_some()
        || (patterns(worktree).is_some() && patterns(worktree) != patterns(home))
        || !worktree.hidden()?.on_disk(git).paths().is_empty())
}

/// Removes a cleaned worktree.
pub fn discard(worktree: &Workspace, home: &Workspace) -> Result<()> {
    super::remove(&home.git, &worktree.git.top)?;
    let _ = std::fs::remove_dir_all(files::folder_of(&worktree.state.path));
    Ok(())
}

/// Removes a cleaned worktree, if all that it holds has landed.
pub fn remove_if_spare(worktree: &Workspace, home: &Workspace) -> Result<()> {
    let now = snapshot::take(worktree)?;
    let is_clean = now.files.keys().all(|path| worktree.is_ours(path)) && now.ignored.is_empty();
    let Some(head) = now.head.filter(|_| is_clean) else {
        return Ok(());
    };

    if home.git.is_ancestor(&head, "HEAD")? {
        discard(worktree, home)?;
    }
    Ok(())
}

//! Finds what has changed since a task's tree was last seen, and whose it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::open_cycle::OpenCycle;
use super::{Workspace, backup, kept, left_out, snapshot, submodules};
use crate::board::Task;
use crate::git::names::file_name;
use crate::git::{Git, Paths};
use crate::model::kinds;
use crate::model::ownership::Interval;
use crate::model::snapshot::{Changes, Snapshot};
use crate::model::task_work::TaskWork;
use crate::util::error::Result;
use crate::util::text;

/// Takes up work again in the tree as it is `now`, and returns the changes made meanwhile that
/// count as its own.
pub fn resume(
    space: &Workspace,
    work: &mut TaskWork,
    task: Option<&Task>,
    now: Snapshot,
) -> Result<Paths> {
    let mut now = now;
    let mut counted = Paths::new();
    if let Some(then) = last_seen(work, &now) {
        if !work.is_suspended() && reveal_named(space, &then, &now, task)? {
            now = snapshot::take(space)?;
        }
        let interval = Interval {
            then: &then,
            now: &now,
            changes: &snapshot::compare(space, &then, &now),
        };

        if work.is_suspended() {
            work.ownership.note_changes_while_waiting(interval);
        } else {
            counted = work
                .ownership
                .take_changes_since_halt(interval, space.covered_by(task));
        }
        if !counted.is_empty() {
            work.set_saved(false);
        }
    }

    if work.base().is_none() && !work.ownership.has_commits_to_watch() {
        work.set_base(now.head.clone());
    }
    forget_what_was_undone(space, work, &now)?;
    work.observe(now);
    Ok(counted)
}

/// Makes the work stand for all that has changed since it was last seen, on the person's word.
pub fn adopt_changes(space: &Workspace, work: &mut TaskWork, task: Option<&Task>) -> Result<()> {
    unmark_named(space, work.id(), &space.named_by(task))?;
    let mut now = snapshot::take(space)?;
    let then = last_seen(work, &now).unwrap_or_default();
    if reveal_named(space, &then, &now, task)? {
        now = snapshot::take(space)?;
    }

    work.ownership
        .adopt_changes(&snapshot::compare(space, &then, &now));
    work.set_protected(Default::default());
    work.set_saved(false);
    work.observe(now);
    Ok(())
}

/// Drops the complaints about protected files and a worker's commits that the person has dealt
/// with.
pub fn forget_what_was_undone(
    space: &Workspace,
    work: &mut TaskWork,
    now: &Snapshot,
) -> Result<()> {
    if work.ownership.has_commits_to_watch() {
        let touched = match &now.head {
            Some(head) => touched_since(space, work.base().map(|base| &**base), head)?,
            None => Paths::new(),
        };
        work.ownership.forget_commits_but(&touched);
    }

    let mut protected = work.protected().clone();
    protected.retain(|path, left| {
        // A free prompt has no `accept`, so there a commit is the person's way to keep the change.
        let is_in_own_commit =
            work.task().is_some() && work.ownership.in_own_commits().contains(path);
        let is_uncommitted =
            now.has(path) || now.ignores(path) || now.live.generated.contains(path);
        let is_unsettled = is_uncommitted || is_in_own_commit;
        is_unsettled && space.fingerprint(path) == *left
    });
    work.set_protected(protected);
    Ok(())
}

/// Makes ordinary files again of the generated ones that the task or its worker names, and of those
/// that its earlier attempts left. They are then sorted afresh.
pub fn unmark_named(space: &Workspace, id: &str, named: &Paths) -> Result<()> {
    space.update_generated(|generated| {
        generated.unmark_generated(&generated.all_left_by(id));
        generated.unmark_generated(named);
    })
}

/// The tree after an agent has run.
pub fn look_after_agent(cycle: &OpenCycle<'_>) -> Result<Snapshot> {
    let space = cycle.space;
    let mut named = space.named_by(cycle.task.as_ref());
    if let Some(summary) = &cycle.record.summary {
        named.extend(super::full_names(&space.prefix, &summary.files_changed));
    }

    unmark_named(space, cycle.id(), &named)?;
    snapshot::take(space)
}

/// Takes as the task's all that changed while an agent ran, keeps what that cost the person, and
/// returns the changes. `is_intact` says that the branch and its history are as they were.
pub fn take_changes(cycle: &mut OpenCycle<'_>, now: Snapshot, is_intact: bool) -> Result<Changes> {
    let space = cycle.space;
    let mut now = now;
    let then = last_seen(&cycle.work, &now).unwrap_or_default();

    let mut committed = Paths::new();
    if let Some(head) = now.head.clone()
        && now.head != then.head
    {
        if let Some(base) = then.head.as_ref().filter(|_| space.is_worktree()) {
            // A task lands from a worktree as one commit, so the worker's own are dissolved.
            space.git.detach_head(base)?;
            now = snapshot::take(space)?;
        } else {
            committed = touched_since(space, then.head.as_deref(), &head)?;
            if !is_intact {
                // What such commits hold is not ours to count, unless it is the person's.
                committed.retain(|path| {
                    then.fingerprint(path).is_some() && !cycle.work.ownership.owns(path)
                });
            }
            cycle
                .work
                .note_commits(space.git.unpushed_commits(then.head.as_deref(), &head)?);
        }
    }

    while flatten_repositories(cycle, &then, &now, &committed)? {
        now = snapshot::take(space)?;
    }
    if reveal_named(space, &then, &now, cycle.task.as_ref())? {
        now = snapshot::take(space)?;
    }

    let mut changes = compare_with_commits(cycle, &then, &now, &committed);
    if rescue_users_work(cycle, &then, &now, &changes, is_intact)? {
        now = snapshot::take(space)?;
        changes = compare_with_commits(cycle, &then, &now, &committed);
    }

    let named = space.named_by(cycle.task.as_ref());
    let interval = Interval {
        then: &then,
        now: &now,
        changes: &changes,
    };
    let generated = space.generated();
    cycle.work.ownership.take_changes(
        interval,
        |path| named.contains(path),
        |path| generated.is_made_by_checks(path),
    );
    drop(generated);

    if !changes.is_empty() {
        cycle.work.set_saved(false);
    }
    left_out::note_unseen(cycle, &then, &mut now, &changes)?;
    cycle.work.observe(now);
    left_out::sort_out(cycle)?;
    Ok(changes)
}

fn compare_with_commits(
    cycle: &OpenCycle<'_>,
    then: &Snapshot,
    now: &Snapshot,
    committed: &Paths,
) -> Changes {
    let space = cycle.space;
    let mut changes = snapshot::compare(space, then, now);
    changes
        .were_ignored
        .extend(snapshot::were_ignored(space, then, committed));
    changes.committed.clone_from(committed);

    // Moving a folder takes along the files in it that git knows nothing of.
    let furnished = space.generated().furnished().clone();
    let untracked = then
        .files
        .iter()
        .filter(|(path, _)| then.new.contains(*path));
    let mut vanished = BTreeMap::new();
    for (path, was) in untracked.chain(&then.ignored).chain(&furnished) {
        let is_users = !cycle.work.ownership.owns(path) && now.fingerprint(path).is_none();
        if is_users && space.stamp(path).is_none() {
            vanished.insert((file_name(path), was.clone()), path);
        }
    }
    if vanished.is_empty() {
        return changes;
    }

    for path in changes
        .files
        .iter()
        .chain(&changes.ignored)
        .chain(committed)
    {
        if let Some(old) = vanished.get(&(file_name(path), space.fingerprint(path))) {
            changes.moved.insert((*old).clone(), path.clone());
        }
    }
    changes
}

/// Keeps the person's version of all that an agent overwrote, and puts back what it simply threw
/// away. Says whether any file changed by that.
fn rescue_users_work(
    cycle: &mut OpenCycle<'_>,
    then: &Snapshot,
    now: &Snapshot,
    changes: &Changes,
    is_intact: bool,
) -> Result<bool> {
    let space = cycle.space;
    let own = &cycle.work.ownership;
    let overwritten = backup::overwritten(space, then, changes, own);

    // To delete a tracked file, or to move one, may well be part of the work.
    let mut may_be_wiped = overwritten.clone();
    may_be_wiped.retain(|path| {
        !own.owns(path) && !now.live.gone.contains(path) && !changes.moved.contains_key(path)
    });
    let restored = backup::put_back_wiped(space, then, now, &may_be_wiped)?;

    let mut to_keep = overwritten;
    to_keep.retain(|path| then.has(path) || !restored.contains(path));
    to_keep.extend(backup::wiped_generated(space, then, now));
    if !is_intact && !space.is_worktree() {
        // Going back to the branch will take these out of the tree.
        to_keep.extend(changes.committed.iter().cloned());
    }
    kept::keep(space, then, now, &to_keep)?;
    kept::keep_staged(space, then, changes, own)?;

    if !restored.is_empty() {
        let paths = text::join_limited(&restored, 5);
        cycle.say(&format!(
            "put back your files, which the worker had thrown away: {paths}"
        ));
    }
    let listed = restored.iter().filter(|path| then.has(path));
    cycle
        .work
        .ownership
        .mark_thrown_away(listed.cloned().collect());
    Ok(!restored.is_empty())
}

fn last_seen(work: &TaskWork, now: &Snapshot) -> Option<Arc<Snapshot>> {
    let mut then = work.seen()?.clone();
    if then.taken_at.is_none() {
        Arc::make_mut(&mut then).complete_from(now);
    }
    Some(then)
}

/// Every path that the commits after `since` touched, even if a later one took that back.
fn touched_since(space: &Workspace, since: Option<&str>, head: &str) -> Result<Paths> {
    let mut paths = space.git.changed_between(since, head)?;
    paths.extend(space.git.unpushed_paths(since, head)?);
    paths.retain(|path| !space.is_ours(path));
    Ok(paths)
}

/// Has git list the ignored files that the task names and that have changed, so that from here on
/// they are like any other. Says whether there were any.
fn reveal_named(
    space: &Workspace,
    then: &Snapshot,
    now: &Snapshot,
    task: Option<&Task>,
) -> Result<bool> {
    let has_changed = |path: &String| {
        let folder = format!("{path}/");
        if now.live.unignored_bulk.contains(&folder) {
            return !then.bulk.contains(&folder);
        }
        let Ok(file) = space.git.path(path).symlink_metadata() else {
            return false;
        };
        if file.is_dir() || !now.ignores(path) || left_out::is_secret(space, path) {
            return false;
        }

        match now.ignored.get(path) {
            Some(is) => then.fingerprint(path) != Some(is),
            None => {
                now.bulk_around(path).is_some() && !snapshot::is_before(file.modified().ok(), then)
            }
        }
    };

    let mut paths = space.named_by(task);
    paths.retain(has_changed);
    space.git.reveal(&paths)?;
    Ok(!paths.is_empty())
}

/// Makes plain folders of the repositories that a worker made, as scaffolding tools do. git would
/// commit only a link to each, which no clone could follow. Says whether anything was done.
fn flatten_repositories(
    cycle: &OpenCycle<'_>,
    then: &Snapshot,
    now: &Snapshot,
    committed: &Paths,
) -> Result<bool> {
    let space = cycle.space;
    let untracked = now.files.keys().filter(|path| path.ends_with('/'));
    let mut unlinked = Paths::new();
    let mut has_moved_any = false;

    for entry in untracked.chain(&now.live.submodules).chain(committed) {
        let path = entry.trim_end_matches('/');
        let own_git = space.git.path(path).join(".git");
        let is_link = !entry.ends_with('/');
        if Git::at(&space.git.path(path)).is_none()
            || kinds::dependency_folder(&format!("{path}/")).is_some()
            || then.has(entry)
            || snapshot::is_in_head(space, then.head.as_deref(), path)?
            || submodules::registered(&space.git)?.contains(path)
        {
            continue;
        }

        let folder = format!("{path}/");
        let is_users = then.has(&folder) || then.bulk_around(&folder).is_some();
        if !is_users && own_git.is_dir() {
            let was = format!(
                "{} made {} a repository of its own; its files are committed as files, without its \
                 .git",
                cycle.name(),
                text::line(path)
            );
            kept::move_aside(space, &own_git, &was)?;
            has_moved_any = true;
        }
        if is_link && !now.live.gone.contains(path) {
            unlinked.insert(path.to_owned());
        }
    }

    space.stage_from(None, &unlinked)?;
    Ok(has_moved_any || !unlinked.is_empty())
}

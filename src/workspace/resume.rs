//! Takes up work that an earlier process left in a worktree, or in the checkout.

use super::{Worktree, clone, guard, kept, left_out, parked, snapshot, uncommitted};
use crate::git::Paths;
use crate::git::objects::paths_of;
use crate::model::work::{TaskWork, Work};
use crate::util::error::Result;

/// Takes `work` for what is on disk. It comes before any snapshot in a new process.
pub fn track(worktree: &Worktree, held: &TaskWork, work: &Work) -> Result<()> {
    clone::repair(worktree)?;
    left_out::bring_back(worktree)?;
    worktree.outputs().branch.clone_from(&held.branch);
    worktree.track(Some(&work.tree))
}

/// The files that some work has changed, in commits of its own too.
pub fn own_paths(worktree: &Worktree, held: &TaskWork) -> Result<Paths> {
    let Some(work) = &held.work else {
        return Ok(Paths::new());
    };
    let mut paths = match &held.before_commits {
        None if worktree.is_tracked() => paths_of(&worktree.changes(work)?),
        _ => worktree
            .origin()
            .git
            .changed_between(held.began_at().map(|commit| &**commit), &work.tree)?,
    };
    let is_swept = |path: &String| {
        held.before_commits
            .as_ref()
            .is_some_and(|before| before.swept.contains(path))
    };
    paths.retain(|path| !worktree.is_ours(path) && !is_swept(path));
    Ok(paths)
}

/// Halted work with what the person has mended since. In the checkout that is only its own files,
/// and `more`.
pub fn with_mends(
    worktree: &Worktree,
    held: &TaskWork,
    work: &Work,
    named: &Paths,
    more: impl Fn(&str) -> bool,
) -> Result<Work> {
    if !worktree.is_checkout() {
        track(worktree, held, work)?;
        let found = snapshot::take(worktree, work, named)?;
        snapshot::set_users_files_aside(worktree, held.id(), &found.outside.users_files)?;
        return Ok(found.work);
    }

    let status = worktree.git.status()?;
    let mut mends = uncommitted::all(worktree, &status);
    mends.retain(|path| more(path));
    let mends = uncommitted::fit_to_land(worktree, &status, &mends, named)?;

    worktree.track(status.head.as_deref())?;
    worktree.take(&(&own_paths(worktree, held)? | &mends))?;
    Ok(Work {
        base: status.head,
        tree: worktree.tree()?,
    })
}

/// Goes on with unfinished work that lies in the checkout. Its own files and `more` are taken as
/// they are now, and all else that is uncommitted is the person's.
pub fn in_checkout(
    checkout: &Worktree,
    held: &mut TaskWork,
    work: &Work,
    named: &Paths,
    more: impl Fn(&str) -> bool,
) -> Result<()> {
    let now = with_mends(checkout, held, work, named, more)?;
    guard::begin(
        checkout,
        &checkout.git.status()?,
        &paths_of(&checkout.changes(&now)?),
    )?;

    // A free prompt's commits are not judged again, nor are any that the person has taken back.
    let are_kept = match (&work.base, &now.base) {
        (Some(then), Some(now)) => checkout.git.is_ancestor(then, now)?,
        _ => false,
    };
    held.before_commits
        .take_if(|before| !are_kept || (held.task.is_none() && before.swept.is_empty()));
    held.branch = checkout.git.branch()?;
    held.work = Some(now);
    Ok(())
}

/// Goes back to earlier `work`. In the checkout no file changes, since the rest is the person's.
pub fn go_back(worktree: &Worktree, held: &TaskWork, work: &Work) -> Result<()> {
    if worktree.is_checkout() {
        return worktree.track(Some(&work.tree));
    }
    clone::reset(worktree, work.base.as_deref(), held.branch.as_deref())?;
    worktree.lay_out(&work.tree)
}

/// Makes the files the journalled `work` again, after a kill in a check, a trial or a move. What
/// they were is kept as a patch, and the person's mends in a worktree stay. Returns the work, which in the checkout may have a new base.
pub fn restore(
    worktree: &Worktree,
    held: &TaskWork,
    work: &Work,
    is_a_mend: impl Fn(&str) -> bool,
) -> Result<Work> {
    track(worktree, held, work)?;
    let mut work = work.clone();
    if worktree.is_checkout() {
        guard::rescue(worktree)?;
        let head = worktree.git.resolve("HEAD")?;
        if head != work.base && !held.is_moving {
            // The person has committed since, so the files are as they want them.
            return Ok(work);
        }
        work = parked::rebase(worktree, &work, head.as_ref())?.0;
        worktree.track(Some(&work.tree))?;
        worktree.take(&worktree.git.changed_between(head.as_deref(), &work.tree)?)?;
    } else {
        clone::reset(worktree, work.base.as_deref(), held.branch.as_deref())?;
        let status = worktree.status()?;
        let mut new = status.untracked.clone();
        left_out::sort_out(worktree, &status, &mut new, &Paths::new())?;
        let mut changed = &new | &status.unstaged;
        changed.retain(|path| {
            !worktree.copies().holds(path) && !worktree.is_output(path) && !is_a_mend(path)
        });
        worktree.take(&changed)?;
    }

    kept::keep_undone(
        worktree,
        "what the files were when the monitor was killed",
        &work.tree,
        &worktree.tree()?,
    )?;
    worktree.lay_out(&work.tree)?;
    Ok(work)
}

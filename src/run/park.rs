//! Frees a slot of a task that has not landed.
//!
//! Work leaves a tree only after its branch has been read back, and the move is journalled first,
//! so that the next run finishes one that a crash cut short.

use super::context::Context;
use crate::board::Task;
use crate::git::Paths;
use crate::journal::event::Event;
use crate::model::ownership::Dispute;
use crate::model::record::Notice;
use crate::model::task_work::TaskWork;
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::worktree::clean;
use crate::workspace::{Workspace, changes, kept, layout, parked, snapshot, submodules};

/// Moves a task's work to its branch. With a `reason` the task is marked blocked; without, it stays
/// ours to resume.
pub fn park(
    cx: &Context,
    space: &Workspace,
    mut work: TaskWork,
    reason: Option<&str>,
) -> Result<()> {
    let id = work.id().to_owned();
    refuse_disputed(&work)?;

    let branch = if work.is_parking() {
        parked::branch(space, &work)?
    } else {
        save(space, &mut work, reason)?
    };
    if let Some(reason) = reason {
        block(space, &id, reason, branch.as_deref())?;
    }

    work.begin_parking();
    cx.recorder.hold(space.slot, Some(&work))?;
    withdraw(space, &work, reason.is_some())?;

    cx.target_of(space.slot)
        .hand_back(space, &id, branch.as_deref())?;
    cx.recorder.record(Event::Parked {
        slot: space.slot,
        task: id.clone(),
        branch,
        reason: reason.map(text::line),
    })?;
    if let Some(reason) = reason {
        cx.notify("parked", Some(&id), reason, None);
    }
    Ok(())
}

fn refuse_disputed(work: &TaskWork) -> Result<()> {
    let id = work.id();
    let both = work.ownership.also_edited_by_user();
    let (why, paths) = match work.ownership.dispute() {
        Some(Dispute::Swept(paths)) => ("a commit of its worker's holds", paths),
        _ if !both.is_empty() => ("your changes and its own meet in", both),
        _ => return Ok(()),
    };

    let cause = format!(
        "{id} cannot be parked: {why} {}",
        text::join_limited(paths, 5)
    );
    Err(Error::needs_person(cause).hint(format!(
        "part them by hand, or `ralphloop accept {}` commits both if the checks pass",
        text::quoted(id)
    )))
}

/// Returns the branch that holds the task's work, now or from before.
fn save(space: &Workspace, work: &mut TaskWork, reason: Option<&str>) -> Result<Option<String>> {
    work.observe(snapshot::take(space)?);
    let takes_commits = space.settings.push && has_only_own_commits(space, work)?;
    if !takes_commits && (work.paths().is_empty() || work.is_saved()) {
        return parked::branch(space, work);
    }

    let why = reason.unwrap_or("The loop stopped before it was done.");
    let now = work.seen().expect("it was just observed");
    let branch = parked::save(space, work, now, why)?;
    if takes_commits {
        take_commits_off_branch(space, work, &branch)?;
    }
    Ok(Some(branch))
}

/// Whether all commits since the work began were made during its attempts, and are not pushed.
fn has_only_own_commits(space: &Workspace, work: &TaskWork) -> Result<bool> {
    let git = &space.git;
    let Some(base) = work.base() else {
        return Ok(false);
    };
    if work.commits().is_empty() || !git.is_ancestor(base, "HEAD")? {
        return Ok(false);
    }

    let unpushed = git.unpushed_commits(Some(base), "HEAD")?;
    let all = git.run(&["rev-list", "--count", &format!("{base}..HEAD")])?;
    let is_own = |commit: &String| work.commits().contains(commit);
    Ok(!unpushed.is_empty() && all == unpushed.len().to_string() && unpushed.iter().all(is_own))
}

/// The next task's push would send them too. The `parked` branch holds them by now.
fn take_commits_off_branch(space: &Workspace, work: &mut TaskWork, parked: &str) -> Result<()> {
    let base = work.base().cloned();
    let subjects = work
        .commits()
        .iter()
        .filter_map(|commit| commit.split_once(' '));
    let what = format!(
        "the commits made while {} ran have moved to {parked}, so that no push sends them: {}",
        text::line(work.id()),
        text::join_limited(subjects.map(|(_, subject)| subject), 5)
    );
    space.recorder.notice(Notice::new(
        what,
        "if one is yours, `git cherry-pick` it from there",
    ))?;

    space
        .git
        .move_head(&space.git.require("HEAD")?, base.as_deref())?;
    space.stage_from(base.as_deref(), &space.own_files())?;
    let committed = work.ownership.in_own_commits().clone();
    work.ownership.add(committed);
    work.observe(snapshot::take(space)?);
    Ok(())
}

fn block(space: &Workspace, id: &str, reason: &str, branch: Option<&str>) -> Result<()> {
    space.store.mark(|board| {
        board.block(id, &text::fit(reason, 500))?;
        if let Some(branch) = branch {
            board.block(id, &format!("its work is on the branch {branch}"))?;
        }
        board.stamp();
        Ok(())
    })
}

fn withdraw(space: &Workspace, work: &TaskWork, is_for_good: bool) -> Result<()> {
    let saved = work.seen().cloned().unwrap_or_default();
    let now = snapshot::take(space)?;
    submodules::set_aside(space, work.id(), &work.ownership, &now)?;

    // Only what is still as the branch has it: after a crash, a person may have been here since.
    let is_as_saved = |path: &&String| {
        now.has(path)
            && (saved.files.get(*path) == now.files.get(*path) || now.live.gone.contains(*path))
    };
    let paths: Paths = work.paths().iter().filter(is_as_saved).cloned().collect();
    layout::withdraw(space, &paths, &now)?;

    if !space.is_worktree() {
        return Ok(());
    }
    // These came from the person's tree, and belong on no branch.
    for path in work.ownership.exposed().intersection(&now.live.untracked) {
        let was = format!("{} was a file of yours in a worktree", text::line(path));
        kept::move_aside(space, &space.git.path(path), &was)?;
    }
    if is_for_good {
        clean::mark_spoilt(space)?;
    }
    Ok(())
}

/// Gives up a claim on which nothing was done.
pub fn release(cx: &Context, space: &Workspace, work: &TaskWork) -> Result<()> {
    if let Some(id) = work.task() {
        space.store.mark(|board| board.unclaim(id))?;
        cx.target_of(space.slot).hand_back(space, id, None)?;
    }
    cx.recorder.hold(space.slot, None)
}

/// Parks the work in the person's tree if its id has since passed to another `task`, which must not
/// inherit it. Says whether it did.
pub fn park_if_of_an_earlier_task(
    cx: &Context,
    work: &TaskWork,
    task: Option<&Task>,
) -> Result<bool> {
    let Some(task) = task else {
        return Ok(false);
    };
    if cx.recorder.lineage_of(task)?.generation <= work.lineage().generation {
        return Ok(false);
    }

    let id = text::line(work.id());
    cx.recorder.say(&format!(
        "{id} is now another task, so the earlier one's work is set aside"
    ));
    let mut work = work.clone();
    changes::resume(&cx.home, &mut work, None, snapshot::take(&cx.home)?)?;
    park(cx, &cx.home, work, None)?;
    Ok(true)
}

//! Moves a task's unfinished work to the branch `ralph/ID`, and back when the task is taken up again.
//!
//! Work leaves a tree only after the branch has been read back, and each move is journalled first, so that a crash
//! in the middle is finished by the next run.

use super::event::Event;
use super::holding::Holding;
use super::queue;
use super::run::Run;
use super::workspace::Workspace;
use crate::git::shelf::branch_of;
use crate::git::tree::Paths;
use crate::ui::console;
use crate::util::error::{Error, Result};
use crate::util::text;

/// Commits the work to its branch, and returns that commit.
pub fn save(space: &Workspace, holding: &Holding, why: &str) -> Result<String> {
    let head = space.git.resolve("HEAD");
    // A worker's own commits may hold the board, which must not come back with the work.
    let pinned = holding
        .base
        .as_deref()
        .zip(space.board.as_ref())
        .filter(|_| space.is_desk() && head != holding.base);
    let tree = space
        .git
        .tree_with(head.as_deref(), &holding.paths, pinned)?;
    let message = format!(
        "Unfinished work on {}\n\n{}",
        text::line(holding.id()),
        text::fit(why, 400)
    );
    space
        .git
        .shelve(&branch_of(holding.id()), &tree, head.as_deref(), &message)
}

/// Frees a slot of a task. With a `reason` the task is marked blocked; without, it stays ours to resume.
pub fn park(
    run: &Run,
    space: &Workspace,
    mut holding: Holding,
    reason: Option<&str>,
) -> Result<()> {
    let id = holding.id().to_owned();
    if !holding.mixed.is_empty() {
        return Err(Error::needs_person(format!(
            "{id} cannot be parked: your changes and its own meet in {}",
            text::join_limited(&holding.mixed, 5)
        ))
        .hint(format!(
            "part them by hand, or `ralphloop accept {}` commits both if the checks pass",
            text::quoted(&id)
        )));
    }
    let has_work =
        !holding.paths.is_empty() || (space.is_desk() && space.git.resolve("HEAD") != holding.base);
    if !holding.leaving {
        holding.settle(space, space.snapshot()?);
        if has_work && !holding.saved {
            save(
                space,
                &holding,
                reason.unwrap_or("The loop stopped before it was done."),
            )?;
        }
    }
    let branch =
        Some(branch_of(&id)).filter(|branch| has_work || space.git.resolve(branch).is_some());
    if let Some(reason) = reason {
        space.store.mark(|board| {
            board.block(&id, &text::fit(reason, 500))?;
            branch.iter().try_for_each(|branch| {
                board
                    .block(&id, &format!("its work is on the branch {branch}"))
                    .map(drop)
            })?;
            board.stamp();
            Ok(())
        })?;
    }
    holding.leaving = true;
    run.hold(space.slot, Some(&holding))?;
    // Only what is still as the branch has it: after a crash, a person may have been here since.
    let (saved, now) = (holding.tree.clone().unwrap_or_default(), space.snapshot()?);
    let paths: Paths = holding
        .paths
        .iter()
        .filter(|path| saved.files.get(*path) == now.files.get(*path))
        .cloned()
        .collect();
    space.git.withdraw(&paths, &now)?;
    if space.is_desk() {
        queue::hand_back(run, space, &id, branch.as_deref())?;
    }
    run.record(Event::Shelved {
        slot: space.slot,
        task: id.clone(),
        branch,
        reason: reason.map(text::line),
    })?;
    if let Some(reason) = reason {
        run.ledger().parked.push(id.clone());
        run.notify("parked", Some(&id), reason, None);
    }
    Ok(())
}

/// Gives up a claim on which nothing was done.
pub fn release(run: &Run, space: &Workspace, holding: &Holding) -> Result<()> {
    if let Some(id) = &holding.task {
        space.store.mark(|board| board.unclaim(id))?;
        if space.is_desk() {
            queue::hand_back(run, space, id, None)?;
        }
    }
    run.hold(space.slot, None)
}

/// Brings back into the tree whatever the task's branch holds.
pub fn restore(run: &Run, space: &Workspace, holding: &mut Holding) -> Result<()> {
    let (git, id) = (&space.git, holding.id().to_owned());
    let branch = branch_of(&id);
    if holding.arriving.is_none() {
        let is_new = holding.tree.is_none() && !holding.has_work() && !id.is_empty();
        let Some(shelf) = is_new
            .then(|| git.resolve(&format!("refs/heads/{branch}")))
            .flatten()
        else {
            return Ok(());
        };
        let now = space.snapshot()?;
        // A task that was finished and opened again has had this work already.
        if now.head.is_some()
            && git
                .commit_of(&format!("Task: {id}"), Some(&shelf), "HEAD")
                .is_some()
        {
            return Ok(());
        }
        let (tree, conflicts) = match &now.head {
            Some(head) => git
                .combine(head, &shelf)
                .map(|combined| (combined.tree, combined.conflicts))?,
            None => (shelf, Vec::new()),
        };
        holding.paths = git
            .changed_between(now.head.as_deref(), &tree)?
            .into_iter()
            .filter(|path| !space.is_ours(path))
            .collect();
        let in_the_way: Vec<&String> = holding.paths.iter().filter(|path| now.has(path)).collect();
        if !in_the_way.is_empty() {
            let cause = format!(
                "the work on {branch} cannot come back over your uncommitted changes in {}",
                text::join_limited(in_the_way, 5)
            );
            holding.paths.clear();
            return Err(Error::needs_person(cause).hint("commit them, then run the loop again"));
        }
        holding.conflicts = conflicts
            .into_iter()
            .filter(|path| !space.is_ours(path))
            .collect();
        (holding.arriving, holding.saved) = (Some(tree), true);
        run.hold(space.slot, Some(holding))?;
    }
    let tree = holding.arriving.take().unwrap_or_default();
    git.lay_out(&tree, &holding.paths)?;
    console::say(&format!(
        "{} starts from its work on {branch}",
        text::line(&id)
    ));
    // What was protected when it was parked is protected still.
    let protected = holding
        .paths
        .iter()
        .filter(|path| space.protects(path, &run.settings));
    holding.protected = protected
        .map(|path| (path.clone(), git.fingerprint(path)))
        .collect();
    run.hold(space.slot, Some(holding))
}

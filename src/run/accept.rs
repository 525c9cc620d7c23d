//! Makes unfinished work stand on the person's word, with their own changes. The gate still decides.

use super::context::Context;
use crate::agent::summary::{Status, Summary};
use crate::board::Task;
use crate::git::Paths;
use crate::git::objects::paths_of;
use crate::model::work::{AcceptedByUser, TaskWork};
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::{Worktree, resume, uncommitted};

/// The worktree must hold `held.work`.
pub fn by_user(
    cx: &Context,
    worktree: &Worktree,
    held: &mut TaskWork,
    task: Option<&Task>,
) -> Result<()> {
    let named = worktree.named_by(task);
    let halted = held.work.clone().expect("the worktree is ready");
    let before = resume::with_mends(worktree, held, &halted, &named, |_| false)?;
    held.work = Some(before.clone());

    let own = paths_of(&worktree.changes(&before)?);
    let (taken, left_out) = sort_users_changes(cx, worktree, task, &own)?;
    if !worktree.is_checkout() {
        refuse_what_both_changed(cx, worktree, &before.tree, &(&taken & &own))?;
    }
    uncommitted::take_into(worktree, &taken)?;
    let with_their_changes = worktree.tree()?;

    let mut paths = text::join_limited(&own | &taken, 20);
    if paths.is_empty() {
        paths = "no changed file".to_owned();
    }
    cx.recorder
        .say(&format!("accepting for {}: {paths}", text::line(held.id())));
    if !left_out.is_empty() {
        let paths = text::join_limited(left_out, 20);
        let why = if cx.target.destination.is_checkout() {
            ""
        } else {
            " (they are not on its branch)"
        };
        cx.recorder.say(&format!(
            "these changes in your checkout are left out{why}, and stay as they are: {paths}"
        ));
    }

    held.work = Some(before.with_tree(with_their_changes.clone()));
    held.accepted_by_user = Some(AcceptedByUser {
        before,
        with_their_changes,
    });
    held.summary.get_or_insert(Summary {
        status: Status::Success,
        ..Summary::default()
    });
    Ok(())
}

/// The uncommitted changes that join work which has changed the paths `own`, and the others.
fn sort_users_changes(
    cx: &Context,
    worktree: &Worktree,
    task: Option<&Task>,
    own: &Paths,
) -> Result<(Paths, Paths)> {
    let checkout = &cx.checkout;
    let status = checkout.git.status()?;
    let all = uncommitted::all(checkout, &status);
    let named = checkout.named_by(task);
    let covers = checkout.covered_by(task);

    let was_done_by_hand = own.is_empty();
    let is_named_inside = |path: &str| {
        named
            .iter()
            .any(|name| name.starts_with(&format!("{path}/")))
    };
    let is_taken = |path: &&String| {
        was_done_by_hand || worktree.is_checkout() || covers(path) || is_named_inside(path)
    };
    let mut taken: Paths = all.iter().filter(is_taken).cloned().collect();
    // Changes on the person's branch do not fit another one.
    if !cx.target.destination.is_checkout() {
        taken.clear();
    }

    let taken = uncommitted::fit_to_land(checkout, &status, &taken, &named)?;
    let left_out = &(&all - &taken) & &uncommitted::work_in_progress(checkout, &status);
    Ok((taken, left_out))
}

fn refuse_what_both_changed(
    cx: &Context,
    worktree: &Worktree,
    tree: &str,
    paths: &Paths,
) -> Result<()> {
    let git = &cx.checkout.git;
    let in_work = git.entries(Some(tree), paths)?;
    let mut differing = git.entries_on_disk(paths)?;
    differing.retain(|entry| !in_work.contains(entry));
    if differing.is_empty() {
        return Ok(());
    }

    let paths = text::join_limited(paths_of(&differing), 5);
    let cause = format!("{paths} changed both in the task's worktree and in your checkout");
    let place = text::line(&worktree.git.top.to_string_lossy());
    Err(Error::needs_person(cause).hint(format!(
        "keep one version: make your change in {place}, and take it out of your checkout"
    )))
}

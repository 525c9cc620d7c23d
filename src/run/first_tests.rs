//! Where `checks.always` is not set, a project's first test command takes its place, from the task
//! that brings it on.

use std::sync::atomic::Ordering;

use super::context::Context;
use crate::checks::find::{self, Job, Place};
use crate::git::CommitId;
use crate::journal::event::Event;
use crate::model::work::Work;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::{Worktree, found_checks};

/// The `worktree` holds the `commit` that has just landed on `base`.
pub fn adopt(
    cx: &Context,
    worktree: &Worktree,
    base: Option<&CommitId>,
    commit: &CommitId,
) -> Result<()> {
    let brought = cx
        .recorder
        .history(|history| history.past.first_tests.clone());
    let is_settled = cx.settings.checks.is_always_set
        || cx.had_tests_before.load(Ordering::Relaxed)
        || brought
            .as_ref()
            .is_some_and(|commands| !commands.is_empty());
    if is_settled {
        return Ok(());
    }

    let root = worktree.store.root();
    let mut found = find::all(root, Place::Disk);
    found.retain(|one| one.job == Job::Test);
    if found.is_empty() {
        return Ok(());
    }
    let has_tests = |base: &str| {
        find::has_tests(&find::all(
            root,
            Place::Commit(&worktree.git, base, &worktree.prefix),
        ))
    };
    if brought.is_none() && base.is_some_and(|base| has_tests(base)) {
        cx.had_tests_before.store(true, Ordering::Relaxed);
        return Ok(());
    }

    // One that has no test to run yet fails, and is tried again after each later task.
    let work = Work {
        base: Some(commit.clone()),
        tree: worktree.tree()?,
    };
    let commands = found_checks::try_all(worktree, &work, &found)?.passing;
    if !commands.is_empty() {
        let named = text::join_limited(commands.iter().map(|command| format!("`{command}`")), 4);
        cx.recorder.say(&format!(
            "the project has tests now, so later tasks must pass {named} too; `checks.always` in ralphloop.toml overrules that"
        ));
    }
    cx.recorder.record(Event::FirstTests { commands })
}

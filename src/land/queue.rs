//! What landing from a worktree takes, wherever it lands: moving the work onto the tip.

use super::target::CaughtUp;
use crate::git::Paths;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::task_work::TaskWork;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::worktree::{self, Tip, furnish};
use crate::workspace::{Workspace, layout, parked, submodules};

/// Of a split, only the board lands. What the worker wrote waits for the first piece on that
/// piece's branch, which is returned.
pub fn park_for_first_piece(cycle: &mut OpenCycle<'_>) -> Result<Option<String>> {
    let space = cycle.space;
    let Some([first, ..]) = cycle.pieces.as_deref() else {
        return Ok(None);
    };
    if !cycle.work.has_work() {
        return Ok(None);
    }

    let now = cycle.seen();
    let mut work = cycle.work.clone();
    work.assign(&first.id(), space.recorder.lineage_of(first)?);
    let branch = parked::save(space, &work, &now, "Written before its task was split.")?;
    submodules::set_aside(space, work.id(), &work.ownership, &now)?;
    layout::withdraw(space, work.paths(), &now)?;

    cycle.work = TaskWork::of(cycle.id(), cycle.work.lineage().clone());
    cycle.work.set_base(now.head.clone());
    cycle.look_again()?;
    Ok(Some(branch))
}

pub fn catch_up(
    cycle: &mut OpenCycle<'_>,
    home: &Workspace,
    tip: &Tip,
) -> Result<CaughtUp, NotLanded> {
    let space = cycle.space;
    let planned = cycle.planned_checks();
    let edited = space.store.load()?;
    let has_moved = cycle.seen().head.as_ref() != Some(&tip.commit);

    if has_moved {
        move_work(cycle, tip)?;
    }
    worktree::board::rebase(space, cycle.id(), &tip.board, &edited)?;
    cycle.task = tip.board.get(cycle.id()).ok();
    furnish::replace_missing_hooks(space, home)?;
    if !has_moved {
        let is_same = cycle.planned_checks() == planned;
        return Ok(if is_same {
            CaughtUp::AsProven
        } else {
            CaughtUp::ChecksChanged
        });
    }

    furnish::check_out_submodules(space, home)?;
    if cycle.work.conflicts().is_empty() {
        furnish::set_up(space)?;
    }
    cycle.look_again()?;
    if !cycle.work.conflicts().is_empty() {
        let paths = text::join_limited(cycle.work.conflicts(), 5);
        let reason = format!("it conflicts with work that landed first, in {paths}");
        return Err(Judgement::rejected(reason).into());
    }
    Ok(CaughtUp::Moved(
        "once combined with work that landed first, {}".to_owned(),
    ))
}

/// Conflicts are left as markers.
fn move_work(cycle: &mut OpenCycle<'_>, tip: &Tip) -> Result<()> {
    let space = cycle.space;
    let git = &space.git;
    let now = cycle.seen();
    let tree = layout::index_with(space, &now, cycle.work.paths())?.write_tree()?;
    let work = git.commit_tree(&tree, &Vec::from_iter(now.head.as_deref()), "Work to land")?;

    let merged = git.merge(&tip.commit, &work)?;
    if !merged.conflicts.is_empty() {
        parked::save(
            space,
            &cycle.work,
            &now,
            "It conflicts with work that landed first.",
        )?;
        cycle.work.set_saved(true);
    }

    // At every instant from here the worktree's head and files hold the work, which is what
    // recovery saves.
    let on_tip = git.commit_tree(&merged.tree, &[&tip.commit], "Work to land")?;
    git.force_checkout(&on_tip)?;
    let paths = git.changed_between(Some(&tip.commit), &merged.tree)?;
    // A sparse checkout leaves out what lies beyond its patterns.
    let missing: Paths = paths
        .iter()
        .filter(|path| space.stamp(path).is_none())
        .cloned()
        .collect();
    layout::lay_out_from(space, &merged.tree, &missing)?;
    git.detach_head(&tip.commit)?;

    space.update_generated(|generated| generated.unmark_generated(&paths))?;
    cycle.work.ownership.rebase(paths);
    cycle.work.set_conflicts(merged.conflicts);
    cycle.work.set_base(Some(tip.commit.clone()));
    Ok(())
}

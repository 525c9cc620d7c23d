//! Judges what an agent or the checks did to the repository, the protected files and the board.

pub mod board;
mod checkout;

pub use checkout::disturbance;

use super::open_cycle::OpenCycle;
use crate::git::Paths;
use crate::git::objects::paths_of;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::Verdict;
use crate::model::work::Work;
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::{Worktree, kept, left_out, resume};

/// Takes what an agent changed as the task's, and audits it. A split stands only if it `may_split`.
pub fn after_agent(cycle: &mut OpenCycle<'_>, may_split: bool) -> Result<(), NotLanded> {
    let worktree = cycle.worktree;
    let before = cycle.work().clone();
    let earlier_paths = match cycle.record.attempt + cycle.record.repairs {
        1 => Paths::new(),
        _ => paths_of(&worktree.changes(&before)?),
    };

    worktree.forget_outputs(&cycle.named_or_reported())?;
    cycle.take_snapshot()?;
    cycle.has_changed |= *cycle.work() != before;
    left_out::tell(worktree, &cycle.name(), &cycle.outside.left_out)?;
    checkout::audit(cycle, &before)?;

    if !earlier_paths.is_empty()
        && earlier_paths.is_disjoint(&resume::own_paths(worktree, &cycle.held)?)
    {
        let what = format!(
            "the earlier work on {}, which a later attempt threw away,",
            cycle.name()
        );
        kept::keep_patch(
            worktree,
            &what,
            ".",
            &worktree.git.patch(before.base.as_deref(), &before.tree)?,
        )?;
    }
    judge(cycle, may_split)
}

/// Checks run the worker's code, so they are audited as it was.
pub(super) fn after_checks(cycle: &mut OpenCycle<'_>, before: &Work) -> Result<(), NotLanded> {
    checkout::audit(cycle, before)?;
    judge(cycle, false)
}

/// Audits the board and the protected files.
pub fn judge(cycle: &mut OpenCycle<'_>, may_split: bool) -> Result<(), NotLanded> {
    let worktree = cycle.worktree;
    let is_free = cycle.held.task.is_none() && !worktree.settings.has_tasks();
    let own = if is_free { None } else { Some(cycle.id()) };
    let audit = board::audit(
        worktree,
        own,
        cycle.held.began_at().map(|base| &**base),
        may_split,
    )?;
    cycle.has_changed |= audit.was_edited;
    cycle.pieces.clone_from(&audit.pieces);
    if worktree.is_checkout() {
        cycle.task = audit.task.clone().or(cycle.task.take());
    }

    if cycle.held.accepted_by_user.is_none() {
        let changed = &resume::own_paths(worktree, &cycle.held)? | &cycle.outside.users_files;
        if let Some(error) = protected_error(worktree, &changed, cycle.id()) {
            return Err(Judgement::halting(Verdict::Rejected, error).into());
        }
    }
    audit.judge(cycle.id())
}

/// The error for work that has `changed` a protected file, which is not ours to revert.
pub fn protected_error(worktree: &Worktree, changed: &Paths, id: &str) -> Option<Error> {
    let protected = worktree.protected(changed);
    if protected.is_empty() {
        return None;
    }
    let keep = match id {
        "" => "commit it".to_owned(),
        id => format!("`ralphloop accept {}`", text::quoted(id)),
    };
    let place = if worktree.is_checkout() {
        ""
    } else {
        " in its worktree"
    };
    let paths = text::join_limited(protected, 5);
    Some(Error::new(format!("the worker changed what is protected: {paths}")).hint(format!(
        "look at it with `git diff`{place}; to refuse it, restore it and run the loop again; to \
         keep it, {keep}"
    )))
}

//! Audits what an agent or a check did to the person's branch, when it ran in their checkout. In a
//! worktree of ours, a snapshot simply undoes all that.

use crate::cycle::open_cycle::OpenCycle;
use crate::git::{self, CommitId};
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::{Notice, Verdict};
use crate::model::work::{BeforeCommits, Work};
use crate::util::error::{Error, Result};
use crate::workspace::{Worktree, guard, left_out};

/// The work was `before`, until the step that has just ended.
pub(super) fn audit(cycle: &mut OpenCycle<'_>, before: &Work) -> Result<(), NotLanded> {
    if !cycle.worktree.is_checkout() {
        return Ok(());
    }
    if let Some(error) = disturbance(
        cycle.worktree,
        cycle.held.branch.as_deref(),
        before.base.as_ref(),
    )? {
        return Err(Judgement::halting(Verdict::Rejected, error).into());
    }
    if cycle.work().base != before.base {
        note_commits(cycle, before.base.as_ref())?;
    }
    Ok(())
}

/// Commits on top of `earlier_head` stay on the branch, and are judged with the rest of the work.
fn note_commits(cycle: &mut OpenCycle<'_>, earlier_head: Option<&CommitId>) -> Result<()> {
    let checkout = cycle.worktree;
    let git = &checkout.git;
    let base = match &cycle.held.before_commits {
        Some(before) => before.base.clone(),
        None => earlier_head.cloned(),
    };
    let committed = git.unpushed_paths(base.as_deref(), "HEAD")?;
    let named = cycle.named();

    let mut swept = git.entries(base.as_deref(), &committed)?;
    swept.retain(|entry| {
        let is_new_secret = entry.is_absent() && left_out::is_secret(checkout, &entry.path);
        guard::holds(checkout, &entry.path) || (is_new_secret && !named.contains(&entry.path))
    });
    cycle
        .held
        .commits
        .extend(git.unpushed_commits(earlier_head.map(|head| &**head), "HEAD")?);
    cycle.held.before_commits = Some(BeforeCommits {
        base,
        swept: git::objects::paths_of(&swept),
    });
    Ok(())
}

/// What is wrong with a checkout that was on this `branch` and `head`. Nothing is repaired.
pub fn disturbance(
    checkout: &Worktree,
    branch: Option<&str>,
    head: Option<&CommitId>,
) -> Result<Option<Error>> {
    let git = &checkout.git;
    let name = |branch: Option<&str>| branch.unwrap_or("a detached head").to_owned();
    let (cause, remedy) = if let Err(unfinished) = git.require_nothing_unfinished() {
        (unfinished.cause, unfinished.hints.concat())
    } else if !git.listing()?.unmerged.is_empty() {
        (
            "files have unmerged conflicts".to_owned(),
            "`git status` lists them; settle each".to_owned(),
        )
    } else if !git.is_on(branch)? {
        let cause = format!(
            "the branch changed from {} to {}",
            name(branch),
            name(git.branch()?.as_deref())
        );
        match branch {
            Some(branch) => (cause, format!("`git switch {branch}` goes back")),
            None => (cause, "`git reflog` shows where it was".to_owned()),
        }
    } else if let Some(old) = head
        && !git.is_ancestor(old, "HEAD").unwrap_or(false)
    {
        let cause = format!(
            "history was rewritten: the branch no longer holds {}",
            git::short(old)
        );
        (cause, keep_history(checkout, old)?)
    } else {
        return Ok(None);
    };
    Ok(Some(
        Error::new(format!("{cause}, and nothing is repaired by force")).hint(remedy),
    ))
}

/// Puts a branch on a commit that was dropped, and returns what to tell the person.
fn keep_history(checkout: &Worktree, dropped: &str) -> Result<String> {
    let keeper = format!("ralph/before-{}", git::short(dropped));
    checkout.git.run(&["branch", "--force", &keeper, dropped])?;

    let what = format!("a worker rewrote history; the branch {keeper} holds it as it was");
    let next = format!("`git log HEAD..{keeper}` shows the commits that it dropped");
    checkout.notice(Notice::new(what, next))?;
    Ok(format!(
        "`git reflog` shows what happened, and the branch {keeper} holds the history as it was"
    ))
}

//! Judges what an agent or the checks did to the repository, the protected files and the board.

pub mod board;

use super::candidate;
use crate::git::{self, Paths};
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::{Notice, Verdict};
use crate::model::snapshot::{Changes, Snapshot};
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{Workspace, changes};

/// Takes what an agent changed as the task's, and audits it. A split stands only if it `may_split`.
pub fn after_agent(cycle: &mut OpenCycle<'_>, may_split: bool) -> Result<Changes, NotLanded> {
    let space = cycle.space;
    let then = cycle.seen();
    let now = changes::look_after_agent(cycle)?;
    let disturbance = disturbance(space, &then, &now)?;

    let board = |tree: &Snapshot| tree.files.get(space.board.as_ref()?).cloned();
    cycle.has_changed |= board(&then) != board(&now);
    // Whatever became of the branch, the changes are still the task's.
    let changes = changes::take_changes(cycle, now, disturbance.is_none())?;
    cycle.has_changed |= !changes.is_empty();
    if let Some(earlier) = cycle.earlier.take() {
        candidate::rescue_earlier_work(cycle, then.head.as_deref(), &earlier)?;
    }
    note_changed_hooks(cycle)?;

    if let Some(error) = disturbance {
        return Err(Judgement::halting(Verdict::Rejected, error).into());
    }
    let mut changed = &changes.files | &changes.committed;
    changed.extend(changes.ignored.get(&space.config_path()).cloned());
    judge(cycle, &changed, may_split)?;
    Ok(changes)
}

/// Installing husky does this, and so does a worker that wants to be rid of the person's hooks.
fn note_changed_hooks(cycle: &OpenCycle<'_>) -> Result<()> {
    let Some(was) = cycle.space.hooks.take_change(&cycle.space.git)? else {
        return Ok(());
    };
    let back = match was {
        Some(folder) => format!("git config core.hooksPath {}", text::quoted(&folder)),
        None => "git config --unset core.hooksPath".to_owned(),
    };
    let what = format!("{} changed which commit hooks git runs", cycle.name());
    cycle.space.recorder.notice(Notice::new(
        what,
        format!("if it should not have, `{back}`"),
    ))
}

/// Checks run the worker's code, so they are audited as it was. What they merely leave about is not
/// judged.
pub(super) fn after_checks(
    cycle: &mut OpenCycle<'_>,
    before: &Snapshot,
    changes: &Changes,
) -> Result<(), NotLanded> {
    let now = cycle.seen();
    if let Some(error) = disturbance(cycle.space, before, &now)? {
        return Err(Judgement::halting(Verdict::Rejected, error).into());
    }

    let mut changed = changes.files.clone();
    changed.retain(|path| before.has(path) || !now.live.untracked.contains(path));
    changed.extend(changes.ignored.get(&cycle.space.config_path()).cloned());
    judge(cycle, &changed, false)
}

/// Audits the board, and `changed` for protected paths.
pub fn judge(cycle: &mut OpenCycle<'_>, changed: &Paths, may_split: bool) -> Result<(), NotLanded> {
    let space = cycle.space;
    let is_free = cycle.work.task().is_none() && !space.settings.has_tasks();
    let own = if is_free { None } else { Some(cycle.id()) };
    let base = cycle.work.base().map(|base| &**base);
    let audit = board::audit(space, own, base, may_split)?;
    cycle.task = audit.task.clone().or(cycle.task.take());
    cycle.pieces.clone_from(&audit.pieces);

    let touched = space.protected(changed);
    if touched.is_empty() {
        return audit.judge(cycle.id());
    }

    let mut protected = cycle.work.protected().clone();
    protected.extend(
        touched
            .iter()
            .map(|path| (path.clone(), space.fingerprint(path))),
    );
    cycle.work.set_protected(protected);
    Err(Judgement::halting(Verdict::Rejected, protected_error(&touched, cycle.id())).into())
}

/// A protected file is not ours to revert.
pub fn protected_error<'p>(paths: impl IntoIterator<Item = &'p String>, id: &str) -> Error {
    let keep = match id {
        "" => "commit it".to_owned(),
        id => format!("`ralphloop accept {}`", text::quoted(id)),
    };
    let paths = text::join_limited(paths, 5);
    Error::new(format!("the worker changed what is protected: {paths}")).hint(format!(
        "look at it with `git diff`; to refuse it, restore it and run the loop again; to keep it, \
         {keep}"
    ))
}

/// What is wrong with a repository whose branch or history is not what it was `then`. Nothing is
/// repaired.
pub fn disturbance(space: &Workspace, then: &Snapshot, now: &Snapshot) -> Result<Option<Error>> {
    let name = |branch: &Option<String>| branch.clone().unwrap_or("a detached head".to_owned());
    let (cause, remedy) = if let Some(operation) = space.git.unfinished() {
        (
            format!("a {operation} is unfinished"),
            format!("finish it, or `git {operation} --abort`"),
        )
    } else if now.live.has_conflicts {
        (
            "files have unmerged conflicts".to_owned(),
            "`git status` lists them; settle each".to_owned(),
        )
    } else if then.branch != now.branch {
        (
            format!(
                "the branch changed from {} to {}",
                name(&then.branch),
                name(&now.branch)
            ),
            match &then.branch {
                Some(branch) => format!("`git switch {branch}` goes back"),
                None => "`git reflog` shows where it was".to_owned(),
            },
        )
    } else if let Some(old) = &then.head
        && !still_holds(space, now, old)?
    {
        let keeper = format!("ralph/before-{}", git::short(old));
        let mut remedy = "`git reflog` shows what happened".to_owned();
        if !space.is_worktree() && space.git.run(&["branch", "--force", &keeper, old]).is_ok() {
            remedy += &format!(", and the branch {keeper} holds the history as it was");
            let what = format!("a worker rewrote history; the branch {keeper} holds it as it was");
            let next = format!("`git log HEAD..{keeper}` shows the commits that it dropped");
            space.recorder.notice(Notice::new(what, next))?;
        }
        (
            format!(
                "history was rewritten: the branch no longer holds {}",
                git::short(old)
            ),
            remedy,
        )
    } else {
        return Ok(None);
    };

    let mut hint = remedy;
    if space.is_worktree() {
        hint = format!("in {}: {hint}", space.git.top.display());
    }
    Ok(Some(
        Error::new(format!("{cause}, and nothing is repaired by force")).hint(hint),
    ))
}

fn still_holds(space: &Workspace, now: &Snapshot, commit: &str) -> Result<bool> {
    match &now.head {
        Some(head) => space.git.is_ancestor(commit, head),
        None => Ok(false),
    }
}

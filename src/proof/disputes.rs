//! What keeps a candidate from landing, whatever the checks say.

use super::candidate::Candidate;
use crate::git;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::ownership::Dispute;
use crate::model::record::Verdict;
use crate::util::error::Error;
use crate::util::text;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::submodules;

pub fn refuse_conflict_markers(cycle: &mut OpenCycle<'_>) -> Result<(), NotLanded> {
    let has_markers = |path: &&String| {
        let bytes = std::fs::read(cycle.space.git.path(path)).unwrap_or_default();
        let mut lines = bytes.split(|byte| *byte == b'\n');
        lines.any(|line| line.starts_with(b"<<<<<<< "))
    };
    let marked: Vec<String> = cycle
        .work
        .conflicts()
        .iter()
        .filter(has_markers)
        .cloned()
        .collect();
    cycle.work.set_conflicts(marked.clone());
    if marked.is_empty() {
        return Ok(());
    }

    let paths = text::join_limited(marked, 5);
    Err(Judgement::rejected(format!("conflict markers remain in {paths}")).into())
}

pub fn refuse_moved_head(cycle: &OpenCycle<'_>, candidate: &Candidate) -> Result<(), NotLanded> {
    if candidate.is_on_head(cycle) {
        return Ok(());
    }
    let error = Error::needs_person("commits kept being made while the checks ran")
        .hint("if a check commits, mend it; otherwise run the loop again");
    Err(Judgement::halting(Verdict::Rejected, error)
        .standing()
        .into())
}

pub fn refuse_what_is_the_persons(cycle: &OpenCycle<'_>) -> Result<(), NotLanded> {
    let Some(dispute) = cycle.work.ownership.dispute() else {
        return Ok(());
    };
    let accept = |does: &str| match cycle.work.task() {
        Some(id) => format!("`ralphloop accept {}` {does}", text::quoted(id)),
        None => "commit them yourself".to_owned(),
    };

    let (cause, hint) = match dispute {
        Dispute::AlsoEdited(paths) => (
            format!(
                "your uncommitted changes and the worker's meet in {}",
                text::join_limited(paths, 5)
            ),
            format!(
                "the checks pass; look with `git diff`, then {}",
                accept("commits both")
            ),
        ),
        Dispute::Exposed(paths) => (
            format!(
                "the worker's change moves or stops ignoring your {}, which would be committed",
                text::join_limited(paths, 5)
            ),
            format!(
                "ignore that and run the loop, or {}",
                accept("commits the change without it")
            ),
        ),
        Dispute::ThrownAway(paths) => (
            format!(
                "the worker threw away your uncommitted changes in {}, which are put back",
                text::join_limited(paths, 5)
            ),
            "the checks pass; the next run commits the task's own files, with no worker".to_owned(),
        ),
        Dispute::Swept(paths) => {
            let take_back = match cycle.work.base() {
                Some(base) => format!("git reset {}", git::short(base)),
                None => "git update-ref -d HEAD && git reset".to_owned(),
            };
            (
                format!(
                    "a commit made during the attempt holds what is not the task's to commit: {}",
                    text::join_limited(paths, 5)
                ),
                format!(
                    "`{take_back}` takes it back, and the next run commits the task's files \
                     alone; or {}",
                    accept("keeps it as it is")
                ),
            )
        }
    };
    let error = Error::needs_person(cause).hint(hint);
    Err(Judgement::halting(Verdict::Rejected, error)
        .standing()
        .into())
}

pub fn refuse_unpublished_submodules(
    cycle: &OpenCycle<'_>,
    candidate: &Candidate,
) -> Result<(), NotLanded> {
    let unpublished =
        submodules::unpublished(cycle.space, &cycle.work.ownership, &candidate.changes)?;
    if unpublished.is_empty() {
        return Ok(());
    }

    let paths = text::join_limited(unpublished, 3);
    let reason = format!("a fresh clone would not get its changes in the submodule {paths}");
    let mut remedy = "commit and push them there".to_owned();
    if cycle.space.is_worktree() {
        remedy = format!("apply the patch that `ralphloop report` names, {remedy}");
    }
    Err(Judgement::blocked_until(&reason, &remedy, cycle.work.task()).into())
}

/// A link by an absolute path into this tree would lead nowhere in any other.
pub fn refuse_links_into_tree(
    cycle: &OpenCycle<'_>,
    candidate: &Candidate,
) -> Result<(), NotLanded> {
    let git = &cycle.space.git;
    for entry in candidate.changes.iter().filter(|entry| entry.is_link()) {
        if std::fs::read_link(git.path(&entry.path))
            .is_ok_and(|target| target.starts_with(&git.top))
        {
            let path = text::line(&entry.path);
            let reason =
                format!("the link {path} would break in any other checkout: make it relative");
            return Err(Judgement::rejected(reason).into());
        }
    }
    Ok(())
}

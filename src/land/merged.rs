//! Tells whether the person has taken a run's own branch into theirs, in whatever way.

use crate::board::{Board, Status};
use crate::git::Git;
use crate::util::error::Result;

/// How many of the person's commits are tried, from the oldest.
const MOST_COMMITS: usize = 50;

/// Whether `head` holds the work of `tip`: merged, rebased or squashed, and perhaps edited since.
/// `board` is the board's path.
pub fn is_merged(git: &Git, board: Option<&str>, tip: &str, head: &str) -> Result<bool> {
    let Some(base) = git.merge_base(head, tip)? else {
        return Ok(false);
    };
    if *base == *tip || has_its_tasks_and_files(git, board, &base, tip, head)? {
        return Ok(true);
    }

    // At some commit of theirs, a merge would have added nothing.
    let commits = git.log(&[
        "--format=%H",
        "--first-parent",
        "--reverse",
        &format!("{base}..{head}"),
    ])?;
    for commit in commits
        .iter()
        .take(MOST_COMMITS)
        .map(String::as_str)
        .chain([head])
    {
        let merged = git.merge(Some(&base), Some(commit), tip)?;
        let added = git.changed_between(Some(commit), &merged.tree)?;
        if merged.conflicts.is_empty() && added.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A squash that was edited before it was committed has other content, but the same tasks done and
/// the same files changed.
fn has_its_tasks_and_files(
    git: &Git,
    board: Option<&str>,
    base: &str,
    tip: &str,
    head: &str,
) -> Result<bool> {
    let board_at = |commit: &str| {
        git.read_file(commit, board?)
            .and_then(Board::from_bytes)
            .ok()
    };
    let (Some(ours), Some(theirs)) = (board_at(tip), board_at(head)) else {
        return Ok(false);
    };
    let before = board_at(base).unwrap_or_else(Board::empty);
    let is_done = |board: &Board, id: &str| board.status_of(id) == Some(&Status::Done);
    let mut finished = ours
        .rows()
        .iter()
        .filter(|row| row.status == Status::Done && !is_done(&before, &row.id))
        .peekable();

    let has_tasks = finished.peek().is_some() && finished.all(|row| is_done(&theirs, &row.id));
    Ok(has_tasks
        && git
            .changed_between(Some(base), tip)?
            .is_subset(&git.changed_between(Some(base), head)?))
}

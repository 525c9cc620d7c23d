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
    if *base == *tip
        || board.map_or(Ok(false), |board| {
            has_its_tasks(git, board, &base, tip, head)
        })?
    {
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

/// A squash may be edited before it is committed. It still finishes the same tasks, and changes some
/// of the same files.
fn has_its_tasks(git: &Git, board: &str, base: &str, tip: &str, head: &str) -> Result<bool> {
    let board_at = |commit: &str| {
        let board = git.read_file(commit, board).and_then(Board::from_bytes);
        board.unwrap_or_else(|_| Board::empty())
    };
    let (before, after) = (board_at(base), board_at(tip));
    let is_done = |board: &Board, id: &str| board.status_of(id) == Some(&Status::Done);
    let mut finished: Vec<&str> = after.rows().iter().map(|row| &*row.id).collect();
    finished.retain(|id| is_done(&after, id) && !is_done(&before, id));

    // The person may have blocked or deleted a task whose work they took out of the squash.
    let settles_them = |commit: &&String| {
        let theirs = board_at(commit);
        let is_settled = |id: &&str| theirs.status_of(id) != before.status_of(id);
        finished.iter().any(|id| is_done(&theirs, id)) && finished.iter().all(is_settled)
    };
    let mut files = git.changed_between(Some(base), tip)?;
    files.remove(board);

    let range = format!("{base}..{head}");
    let commits = git.log(&[
        "--format=%H",
        "--first-parent",
        "--reverse",
        &range,
        "--",
        &format!(":(literal){board}"),
    ])?;
    let squash = commits.iter().take(MOST_COMMITS).find(settles_them);
    match squash {
        Some(squash) => {
            Ok(files.is_empty() || !files.is_disjoint(&git.changed_between(Some(base), squash)?))
        }
        None => Ok(false),
    }
}

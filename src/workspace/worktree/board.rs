//! A worktree's copy of the board. It keeps the version that it grew from, so that the edits made
//! there can be merged into any later one.

use crate::board::store::Store;
use crate::board::{Board, Status, merge};
use crate::util::error::{IoContext, Result};
use crate::util::{files, text};
use crate::workspace::Workspace;

const BASE: &str = "base.json";

/// The version that the worktree's board grew from.
pub fn base(worktree: &Workspace) -> Result<Board> {
    let path = worktree.state.file(BASE);
    Store { path }.load()
}

/// Gives a worktree the `latest` board, for work on task `id`.
pub fn reset(worktree: &Workspace, id: &str, latest: &Board) -> Result<()> {
    let base = as_seen_for(worktree, id, latest)?;
    write(worktree, &base, &base)
}

/// The same, keeping the edits that were made there. From here the audit expects the result.
pub fn rebase(worktree: &Workspace, id: &str, latest: &Board, edited: &Board) -> Result<()> {
    let base = as_seen_for(worktree, id, latest)?;
    let mut board = base.clone();
    carry_edits(worktree, edited, &mut board)?;

    let folder = files::folder_of(&worktree.store.path);
    std::fs::create_dir_all(folder).to("make", folder)?;
    let _locked = worktree.store.lock()?;
    write(worktree, &base, &board)?;
    worktree.state.save_baseline(&board)
}

/// Makes in `latest` the edits that gave a worktree's `edited` board.
pub fn carry_edits(worktree: &Workspace, edited: &Board, latest: &mut Board) -> Result<()> {
    let outcome = merge::merge(&base(worktree)?, latest, edited)?;
    for line in outcome.conflicts.iter().chain(&outcome.notes) {
        worktree
            .recorder
            .say(&format!("  board: {}", text::line(line)));
    }
    Ok(())
}

/// The board as a worktree is to see and commit it: with its own task in progress, and no sign of
/// other jobs' claims.
fn as_seen_for(worktree: &Workspace, id: &str, latest: &Board) -> Result<Board> {
    let claimed: Vec<String> = worktree
        .recorder
        .history(|history| history.unfinished_tasks().map(String::from).collect());

    let mut board = latest.clone();
    for other in claimed.iter().filter(|other| *other != id) {
        if latest.status_of(other) == Some(&Status::InProgress) {
            board.set_status(other, &Status::Todo)?;
        }
    }
    if board.status_of(id) == Some(&Status::Todo) {
        board.set_status(id, &Status::InProgress)?;
    }
    Ok(board)
}

fn write(worktree: &Workspace, base: &Board, board: &Board) -> Result<()> {
    files::write(&worktree.store.path, board.text(), board.encoding)?;
    files::write(&worktree.state.file(BASE), base.text(), base.encoding)
}

//! A worktree's copy of the board. It keeps the version that it grew from, so that the edits made
//! there can be merged into any later one. In the checkout there is no copy, and nothing to do.

use super::Worktree;
use crate::board::store::Store;
use crate::board::{Board, Status, Task, merge};
use crate::journal::state::StateFolder;
use crate::util::error::{IoContext, Result};
use crate::util::{files, text};

/// The version that the board of the worktree with this `state` grew from.
pub fn base(state: &StateFolder) -> Store {
    Store {
        path: state.file("base.json"),
    }
}

/// Gives a worktree the `latest` board, for work on task `id`.
pub fn reset(worktree: &Worktree, id: &str, latest: &Board) -> Result<()> {
    if worktree.is_checkout() {
        return Ok(());
    }
    let base = as_seen_for(worktree, id, latest)?;
    write(worktree, &base, &base)
}

/// The same, keeping the `edited` board's changes. From here the audit expects the result.
pub fn rebase(worktree: &Worktree, id: &str, latest: &Board, edited: &Board) -> Result<()> {
    if worktree.is_checkout() {
        return Ok(());
    }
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
pub fn carry_edits(worktree: &Worktree, edited: &Board, latest: &mut Board) -> Result<()> {
    let base = base(&worktree.state);
    if holds(&base, edited) {
        return Ok(());
    }
    let outcome = merge::merge(&base.load()?, latest, edited)?;
    for line in outcome.conflicts.iter().chain(&outcome.notes) {
        worktree.say(&format!("board: {}", text::line(line)));
    }
    Ok(())
}

/// Makes a worktree's edits in another board, once.
pub fn hand_over_edits(worktree: &Worktree, store: &Store) -> Result<()> {
    let base = base(&worktree.state);
    let Some(edited) = worktree.store.load().ok().filter(|_| base.exists()) else {
        return Ok(());
    };
    store.mark(|board| carry_edits(worktree, &edited, board))?;
    files::write(&base.path, edited.text(), edited.encoding)
}

/// Adds to `board` the open tasks that the worker of task `id` added to `base`. A board that a kill
/// cut off may be half way through a landing, so its other differences are not to be trusted.
pub fn add_new_tasks(board: &mut Board, base: &Board, left: &Board, id: &str) -> Result<()> {
    let piece = format!("{id}_");
    let is_open = |task: &Task| task.status() != Status::Done && !task.id().starts_with(&piece);
    for change in base.changes(left)? {
        let is_new = change.before.is_none() && board.find(&change.id).is_none();
        if is_new && change.after.as_ref().is_some_and(is_open) {
            board.replay(&change)?;
        }
    }
    Ok(())
}

/// The board as a worktree is to see and commit it: with its own task in progress, and no sign of
/// other jobs' claims.
fn as_seen_for(worktree: &Worktree, id: &str, latest: &Board) -> Result<Board> {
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

/// A file that is right already is left alone, or git would read all of it again.
fn write(worktree: &Worktree, base_board: &Board, board: &Board) -> Result<()> {
    let base = base(&worktree.state);
    for (store, board) in [(&worktree.store, board), (&base, base_board)] {
        if !holds(store, board) {
            files::write(&store.path, board.text(), board.encoding)?;
        }
    }
    Ok(())
}

fn holds(store: &Store, board: &Board) -> bool {
    let stored = files::read_encoded(&store.path);
    stored.is_ok_and(|(text, encoding)| text == board.text() && encoding == board.encoding)
}

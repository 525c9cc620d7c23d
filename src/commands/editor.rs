//! The one way in which anybody but the monitor edits the board: the command line, MCP and the chat
//! all come here.
//!
//! A worker is held to [`guard`]. A person leaves a receipt, so that a running cycle's audit lets
//! their edit stand.

use crate::board::edit::{Edit, Id};
use crate::board::schema::Schema;
use crate::board::store::{Draft, Store};
use crate::board::{Board, Status, Task, guard};
use crate::git::Git;
use crate::journal::control::Control;
use crate::journal::state::StateFolder;
use crate::process::caller::Caller;
use crate::util::error::{Error, Result};
use crate::util::text;

/// Changes the board through `change`, and returns its value with the draft that was, or would be,
/// written.
pub fn change<T>(
    store: &Store,
    dry_run: bool,
    change: impl FnOnce(&mut Board, &Schema) -> Result<T>,
) -> Result<(T, Draft)> {
    let caller = Caller::of(&store.path);
    if !dry_run && caller.is_read_only {
        return Err(Error::new("this agent may only read the board")
            .hint("say what you would change, and leave that to the person"));
    }

    let locked = store.lock()?;
    let (value, draft) = locked.draft(change)?;
    if let Some(own) = &caller.task {
        refuse_forbidden(&draft, own)?;
    }

    if !dry_run && !draft.changes.is_empty() {
        locked.save(&draft)?;
        if caller.task.is_none()
            && let Ok(git) = Git::find(store.root())
        {
            StateFolder::of(&git, &store.path).receipt(&draft.changes);
            // The edit is made, and git's directory may well be read-only here.
            let _ = Control::note_edits(store, &draft.changes);
        }
    }

    Ok((value, draft))
}

fn refuse_forbidden(draft: &Draft, own_task: &str) -> Result<()> {
    let forbidden = guard::violations(&draft.changes, own_task);
    if forbidden.is_empty() {
        return Ok(());
    }

    let cause = format!("a worker may not {}", text::join_limited(&forbidden, 4));
    let hint = "if the task cannot be done as it stands, say why in your summary, with \
                STATUS: BLOCKED";
    Err(Error::new(cause).hint(hint))
}

/// Makes all of the edits or none, and returns the tasks that they touched.
pub fn apply(store: &Store, edits: &[Edit], dry_run: bool) -> Result<(Vec<Task>, Draft)> {
    let worker = Caller::of(&store.path).task;
    change(store, dry_run, |board, schema| {
        let mut tasks = Vec::new();
        for (edit, nth) in edits.iter().zip(1..) {
            match apply_one(edit, board, schema, worker.as_deref()) {
                Ok(touched) => tasks.extend(touched),
                Err(error) if edits.len() > 1 => return Err(error.within(format!("edit {nth}"))),
                Err(error) => return Err(error),
            }
        }

        Ok(tasks)
    })
}

fn apply_one(
    edit: &Edit,
    board: &mut Board,
    schema: &Schema,
    worker: Option<&str>,
) -> Result<Vec<Task>> {
    // A repository's own skill may tell the worker to claim. It has its task already.
    if let Edit::Claim { id } = edit
        && let Some(own) = worker
        && board.status_of(own) == Some(&Status::InProgress)
    {
        if let Some(Id(other)) = id
            && board.find(other) != board.find(own)
        {
            let cause = format!("a worker may not claim {other}: its task is {own}");
            return Err(Error::new(cause).hint("do only that one"));
        }

        return Ok(vec![board.get(own)?]);
    }

    edit.apply(board, schema)
}

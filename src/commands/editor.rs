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
use crate::journal::branch_board::BranchBoard;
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
    let branch = branch_for(store);
    let (value, draft) = locked.draft(|board, schema| {
        if let Some(Ok(there)) = branch.as_ref().map(|branch| branch.store.load()) {
            board.ids_elsewhere = there.rows().iter().map(|row| row.id.clone()).collect();
        }
        change(board, schema)
    })?;
    if let Some(own) = &caller.task {
        refuse_forbidden(&draft, own)?;
    }

    if !dry_run && !draft.changes.is_empty() {
        locked.save(&draft)?;
        if caller.task.is_none()
            && let Ok(git) = Git::find(store.root())
        {
            let state = StateFolder::of(&git, &store.path);
            state.receipt(&draft.changes);
            if let Some(branch) = branch {
                let _ = branch.take_in(&git, &draft.before, &draft.after);
            }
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
///
/// A run's own branch has statuses and tasks that the person's board lacks, so an edit that does
/// nothing to theirs may still mean something there.
pub fn apply(store: &Store, edits: &[Edit], dry_run: bool) -> Result<(Vec<Task>, Draft)> {
    let own = apply_to(store, edits, dry_run);
    let Some(branch) = branch_for(store).filter(|_| !dry_run) else {
        return own;
    };
    // What is added has reached it as a change already.
    let adds = |edit: &Edit| {
        matches!(
            edit,
            Edit::Add { .. } | Edit::Claim { .. } | Edit::Append { .. }
        )
    };
    if own.is_ok() && edits.iter().any(adds) {
        for edit in edits.iter().filter(|edit| !adds(edit)) {
            let _ = edit_branch(store, &branch, std::slice::from_ref(edit));
        }
        return own;
    }

    let on_branch = edit_branch(store, &branch, edits);
    match (own, on_branch) {
        (Ok((_, draft)), Ok(there)) if draft.changes.is_empty() => Ok(there),
        (Err(_), Ok(there)) if !there.1.changes.is_empty() => Ok(there),
        (own, _) => own,
    }
}

/// The run's own branch that a person's edits are to reach.
fn branch_for(store: &Store) -> Option<BranchBoard> {
    let branch = BranchBoard::for_edits(&Git::find(store.root()).ok()?, &store.path)?;
    let caller = Caller::of(&store.path);
    let is_persons = caller.task.is_none() && !caller.is_read_only;
    is_persons.then_some(branch)
}

fn edit_branch(store: &Store, branch: &BranchBoard, edits: &[Edit]) -> Result<(Vec<Task>, Draft)> {
    let locked = branch.store.lock()?;
    let schema = store.schema(&store.load()?)?;
    let (tasks, draft) = Draft::of(branch.store.load()?, &schema, |board, schema| {
        let each = edits.iter().map(|edit| edit.apply(board, schema));
        Ok(each.collect::<Result<Vec<Vec<Task>>>>()?.concat())
    })?;
    locked.save(&draft)?;
    Ok((tasks, draft))
}

fn apply_to(store: &Store, edits: &[Edit], dry_run: bool) -> Result<(Vec<Task>, Draft)> {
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

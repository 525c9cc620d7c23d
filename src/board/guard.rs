//! What a worker may not do to the board. `workboard edit` refuses it, and the monitor's audit
//! undoes it.

use super::{Board, Change, Status, Task};
use crate::util::error::Result;

/// The fields by which a task is judged.
const PROOF: [&str; 2] = ["commands", "acceptance_criteria"];

/// How the `blocked_by` of a proposal begins.
const PROPOSAL: &str = "a worker's proposal";

/// Blocks each task that a worker has added with no criteria or no command, but for the `pieces` of
/// a split. Nothing could show such a task done, so it waits for the person.
pub fn block_proposals(frozen: &Board, board: &mut Board, pieces: &[Task]) -> Result<()> {
    for change in frozen.changes(board)? {
        let (None, Some(task)) = (&change.before, &change.after) else {
            continue;
        };
        let lacks = [("acceptance_criteria", "criteria"), ("commands", "command")];
        let lacking = lacks
            .into_iter()
            .find(|(field, _)| task.list(field).is_empty());
        let is_piece = pieces.iter().any(|piece| piece.id() == change.id);
        if let Some((_, what)) = lacking.filter(|_| !is_piece && task.status() != Status::Blocked) {
            board.block(&change.id, &format!("{PROPOSAL}, with no {what}"))?;
        }
    }
    Ok(())
}

pub fn is_proposal(task: &Task) -> bool {
    task.list("blocked_by")
        .iter()
        .any(|reason| reason.starts_with(PROPOSAL))
}

/// The pieces that `changes` put in the place of task `id`, if they amount to a split that keeps
/// its proof.
pub fn pieces(changes: &[Change], id: &str) -> Option<Vec<Task>> {
    let parent = changes
        .iter()
        .find(|change| change.id == id && change.after.is_none())?
        .before
        .as_ref()?;
    let added = |nth: usize| {
        changes
            .iter()
            .find(|c| c.before.is_none() && c.id == format!("{id}_{nth}"))?
            .after
            .clone()
    };

    let pieces: Vec<Task> = (1..).map_while(added).collect();
    let [_, .., last] = &pieces[..] else {
        return None;
    };

    let kept = |field: &&str| {
        parent
            .list(field)
            .iter()
            .all(|value| last.list(field).contains(value))
    };

    PROOF.iter().all(kept).then_some(pieces)
}

/// Each forbidden change in words, with the change that takes it back. `own` is the worker's task.
fn forbidden(changes: &[Change], own: &str) -> Vec<(String, Change)> {
    let split = pieces(changes, own).is_some();
    let mut found = Vec::new();
    for Change { id, before, after } in changes {
        let mut undo = |what: String, mended: Task| {
            found.push((
                what,
                Change {
                    id: id.clone(),
                    before: after.clone(),
                    after: Some(mended),
                },
            ));
        };

        let finished = |task: &Task| task.status() == Status::Done;
        match (before, after) {
            (Some(_), None) if split && id == own => {}
            (Some(before), None) => undo(format!("delete {id}"), before.clone()),
            (None, Some(after)) if finished(after) => {
                let mut open = after.clone();
                open.set("status", "todo");
                undo(format!("add {id} as done"), open);
            }
            (Some(before), Some(after)) => {
                let proof = PROOF
                    .into_iter()
                    .filter(|field| before.list(field) != after.list(field));
                let status =
                    (id != own && finished(after) && !finished(before)).then_some("status");
                for field in proof.chain(status) {
                    let mut mended = after.clone();
                    mended.copy(field, before);
                    let what = if field == "status" {
                        format!("finish {id}")
                    } else {
                        format!("change the {field} of {id}")
                    };

                    undo(what, mended);
                }
            }
            _ => {}
        }
    }
    found
}

pub fn violations(changes: &[Change], own: &str) -> Vec<String> {
    forbidden(changes, own)
        .into_iter()
        .map(|(what, _)| what)
        .collect()
}

/// Takes back what the worker may not have done to `frozen`, and says what that was. Other changes
/// stand.
pub fn undo(frozen: &Board, board: &mut Board, own: &str) -> Result<Vec<String>> {
    let found = forbidden(&frozen.changes(board)?, own);
    for (_, mend) in &found {
        match (&mend.before, &mend.after, frozen.find(&mend.id)) {
            (None, Some(deleted), Some(was)) => {
                let place = frozen.rows()[..was]
                    .iter()
                    .rev()
                    .find_map(|row| board.find(&row.id));
                board.insert(place.map_or(0, |at| at + 1), std::slice::from_ref(deleted))?;
            }
            _ => board.replay(mend)?,
        }
    }

    Ok(found.into_iter().map(|(what, _)| what).collect())
}

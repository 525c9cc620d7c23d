//! Chooses a task from a board. Pure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::board::task::overlap;
use crate::board::{Board, Status, Task};
use crate::model::stop::Stop;
use crate::util::error::{Result, exit};

/// What the scheduler knows that bears on a choice.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wanted {
    /// `--task`, until it is taken.
    pub first: Option<String>,
    /// The tasks that other jobs hold, each with its `files`.
    pub busy: BTreeMap<String, Vec<String>>,
    /// Startable tasks that this run leaves alone.
    pub passed_by: BTreeSet<String>,
}

/// Among tasks of equal priority.
#[derive(Debug, Clone, Copy)]
pub enum TieBreak {
    BoardOrder,
    LongestChain,
    /// Hosts that all reach for the same task lose to each other, so each has a seed of its own.
    LongestChainThenRandom(u64),
}

/// `--task`, else a task of `ours` to resume, else the best ready one that nobody is in the way of.
pub fn choose(
    board: &Board,
    wanted: &Wanted,
    ours: &[String],
    ties: TieBreak,
) -> Result<Option<Task>> {
    if let Some(id) = &wanted.first {
        let at = board.require(id)?;
        if board.rows()[at].status != Status::InProgress {
            // For its error, if the task cannot be started.
            board.clone().claim(Some(id))?;
        }
        return board.task(at).map(Some);
    }

    let resumable = in_progress(board).filter(|id| ours.contains(id));
    let fresh = ready(board, ties)
        .into_iter()
        .map(|at| &board.rows()[at].id);
    for id in resumable.chain(fresh) {
        if wanted.passed_by.contains(id) || wanted.busy.contains_key(id) {
            continue;
        }

        let task = board.get(id)?;
        let files = task.list("files");
        if wanted
            .busy
            .values()
            .all(|theirs| overlap(&files, theirs).is_none())
        {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

pub fn in_progress(board: &Board) -> impl Iterator<Item = &String> {
    let rows = board.rows().iter();
    rows.filter(|row| row.status == Status::InProgress)
        .map(|row| &row.id)
}

fn ready(board: &Board, ties: TieBreak) -> Vec<usize> {
    let mut ready = board.ready();
    match ties {
        TieBreak::BoardOrder => return ready,
        TieBreak::LongestChain => {}
        TieBreak::LongestChainThenRandom(seed) => {
            fastrand::Rng::with_seed(seed).shuffle(&mut ready)
        }
    }

    let chains = board.chains();
    ready.sort_by_key(|at| (board.rows()[*at].rank, Reverse(chains[*at])));
    ready
}

pub fn all_done(board: &Board) -> Option<Stop> {
    if board.unfinished().next().is_some() {
        return None;
    }
    let reason = match board.rows() {
        [] => "the board has no tasks",
        _ => "every task is done",
    };
    let next = "`ralphloop report` shows what landed; `ralphloop plan \"an idea\"` adds work";
    Some(Stop::new(exit::OK, reason).then(next))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_best_task_that_nobody_is_in_the_way_of_is_chosen() {
        let tasks = json!([
            {"id": "A", "status": "todo", "files": ["src/a.rs"]},
            {"id": "B", "status": "todo"},
            {"id": "C", "status": "todo", "depends_on": ["B"]},
            {"id": "D", "status": "in_progress"},
        ]);
        let board = Board::from_bytes(tasks.to_string().into_bytes()).unwrap();
        let busy = |files: &str| Wanted {
            busy: [("X".into(), vec![files.into()])].into(),
            ..Wanted::default()
        };
        let first = Wanted {
            first: Some("d".into()),
            ..Wanted::default()
        };
        let passed_by = Wanted {
            passed_by: ["A".into(), "B".into()].into(),
            ..Wanted::default()
        };

        for (wanted, ours, ties, expected) in [
            (Wanted::default(), "", TieBreak::BoardOrder, Some("A")),
            (Wanted::default(), "", TieBreak::LongestChain, Some("B")),
            (Wanted::default(), "D", TieBreak::BoardOrder, Some("D")),
            (busy("src/"), "", TieBreak::BoardOrder, Some("B")),
            (busy("docs/"), "", TieBreak::BoardOrder, Some("A")),
            (first, "", TieBreak::BoardOrder, Some("D")),
            (passed_by, "", TieBreak::BoardOrder, None),
        ] {
            let chosen = choose(&board, &wanted, &[ours.to_owned()], ties).unwrap();
            assert_eq!(
                chosen.map(|task| task.id()).as_deref(),
                expected,
                "{wanted:?}"
            );
        }
    }
}

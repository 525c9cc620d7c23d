//! Chooses a task from a board. Pure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::board::task::overlap;
use crate::board::{Board, Status, Task, query};
use crate::model::stop::Stop;
use crate::util::error::{Result, exit};

/// What the scheduler knows that bears on a choice.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wanted {
    /// `--task`, until it is taken.
    pub first: Option<String>,
    pub group: Option<String>,
    /// The task whose session can go on only in this job's worktree.
    pub warm: Option<String>,
    /// The tasks that other jobs hold, each with its `files`.
    pub busy: BTreeMap<String, Vec<String>>,
    /// Startable tasks that this run leaves alone.
    pub passed_by: BTreeSet<String>,
}

impl Wanted {
    pub fn is_first(&self, id: &str) -> bool {
        self.first
            .as_ref()
            .is_some_and(|first| first.trim().to_lowercase() == id.to_lowercase())
    }
}

/// `--task` after all that it waits for, in the order of work. If that cannot be reached, nothing
/// is spent on the way there.
pub fn way_to(board: &Board, id: &str, ours: &[String]) -> Result<Vec<usize>> {
    let at = board.require(id)?;
    let rows = board.rows();
    if rows[at].status == Status::InProgress {
        return Ok(vec![at]);
    }

    let needed: BTreeSet<usize> = board.upstream(at).into_iter().collect();
    let can_run = |at: usize| match rows[at].status {
        Status::Todo => !rows[at].held,
        Status::InProgress => ours.contains(&rows[at].id),
        _ => false,
    };
    let way = board.order(|at| needed.contains(&at) && can_run(at));
    if way.last() != Some(&at) {
        // For its error.
        board.clone().claim(Some(id))?;
    }
    Ok(way)
}

/// Among tasks of equal priority.
#[derive(Debug, Clone, Copy)]
pub enum TieBreak {
    BoardOrder,
    LongestChain,
    /// Hosts that all reach for the same task lose to each other, so each has a seed of its own.
    LongestChainThenRandom(u64),
}

/// `--task` or what it waits for, else a task of `ours` to resume, else the best ready one that
/// nobody is in the way of.
pub fn choose(
    board: &Board,
    wanted: &Wanted,
    ours: &[String],
    ties: TieBreak,
) -> Result<Option<Task>> {
    let mut way = None;
    if let Some(id) = &wanted.first {
        let under_way: Vec<String> = ours.iter().chain(wanted.busy.keys()).cloned().collect();
        match way_to(board, id, &under_way)?[..] {
            [at] => return board.task(at).map(Some),
            ref longer => way = Some(BTreeSet::from_iter(longer.iter().copied())),
        }
    }
    let is_wanted = |at: usize| match &way {
        Some(way) => way.contains(&at),
        None => query::in_group(board, at, wanted.group.as_deref()),
    };

    let resumable = in_progress(board).filter(|id| ours.contains(id));
    let fresh = ready(board, ties)
        .into_iter()
        .map(|at| &board.rows()[at].id);
    let mut candidates: Vec<&String> = resumable.chain(fresh).collect();
    candidates.sort_by_key(|id| Some(*id) != wanted.warm.as_ref());

    for id in candidates {
        if wanted.passed_by.contains(id) || wanted.busy.contains_key(id) {
            continue;
        }

        if !board.find(id).is_some_and(is_wanted) {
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

pub fn all_done(board: &Board, group: Option<&str>) -> Option<Stop> {
    if board
        .unfinished()
        .any(|at| query::in_group(board, at, group))
    {
        return None;
    }
    let reason = match (board.rows(), group) {
        ([], _) => "the board has no tasks".to_owned(),
        (_, Some(group)) => format!("every task of the group {group} is done"),
        (_, None) => "every task is done".to_owned(),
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

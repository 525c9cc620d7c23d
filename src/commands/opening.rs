//! A report's first lines: how the night ended, what it came to, and what to type.

use std::collections::BTreeSet;

use serde::Serialize;

use super::landed::Landed;
use super::needs::Need;
use crate::board::{Board, query};
use crate::journal::branch_board;
use crate::journal::control::Control;
use crate::journal::event::Start;
use crate::model::criteria;
use crate::model::evidence::Grade;
use crate::model::record::Record;
use crate::model::spending::{self, Spending};
use crate::model::stop::{Phase, State, StopReason};
use crate::util::error::exit;
use crate::util::{clock, text};

#[derive(Debug, Default, Serialize)]
pub struct Opening {
    pub ending: String,
    /// What landed and where, and what that cost.
    pub headline: String,
    pub next: Vec<String>,
}

impl Opening {
    /// `starts` are those of the runs that the report covers.
    pub fn of(
        control: &Control,
        phase: &Phase,
        board: Option<&Board>,
        starts: &[Start],
        cycles: &[Record],
        landed: &[Landed],
        needs: &[Need],
    ) -> Self {
        if phase.state == State::Idle {
            return Self {
                headline: "No loop has run here yet.".to_owned(),
                ..Self::default()
            };
        }
        let run = &control.journal.history.run;
        let branches: BTreeSet<Option<&str>> =
            starts.iter().map(|start| start.branch.as_deref()).collect();

        let how_to_merge =
            |branch: &&str| branch_board::how_to_merge(&control.git, &control.store.path, branch);
        let mut next: Vec<String> = branches.iter().flatten().filter_map(how_to_merge).collect();
        let stopped_for =
            |kind: StopReason| run.stop.as_ref().is_some_and(|stop| stop.kind == kind);
        let is_complete = stopped_for(StopReason::PromptIsComplete);
        let has_work_left =
            !is_complete && board.is_none_or(|board| board.unfinished().next().is_some());
        let stats = board.map(query::stats);
        let is_stuck = |stats: &query::Stats| {
            stats.startable + stats.by_status["in_progress"] == 0 && stats.by_status["blocked"] > 0
        };
        let is_stuck = stats.as_ref().is_some_and(is_stuck);
        let had_no_task = stopped_for(StopReason::NothingIsStartable);
        let is_freed = had_no_task && stats.is_some_and(|stats| stats.startable > 0);
        let exit = run.stop.as_ref().map(|stop| stop.exit);
        let is_held_up = exit == Some(exit::NEEDS_PERSON) && !is_freed;
        if !phase.is_live() && (has_work_left || run.stop.is_none()) {
            if !needs.is_empty() && (is_stuck || is_held_up) {
                next.push("first see to \"Needs you\", below".to_owned());
            }
            next.extend(run.start.iter().map(|start| start.how_to_go_on(None)));
        }

        let began = cycles
            .first()
            .map_or(run.started_at, |first| first.started_at)
            .min(run.started_at);
        let ended = if phase.is_live() {
            clock::now()
        } else {
            run.updated_at
        };
        let time = text::duration(clock::seconds_between(began, ended));
        let over_runs = if starts.len() > 1 {
            format!(" over {} runs", starts.len())
        } else {
            String::new()
        };
        let effort = format!(
            "{}{over_runs} since {}: {}.",
            text::count(cycles.len(), "cycle"),
            clock::shown(began),
            spending::after(time, Spending::of(cycles).in_short())
        );

        let ending = match &phase.reason {
            Some(reason) if !phase.is_live() => {
                let why = if is_freed {
                    "no task could start then, though one can now"
                } else if is_stuck && had_no_task {
                    "every task that is left is blocked, or waits for one that is"
                } else {
                    &text::fit(reason, 200)
                };
                let full_stop = if why.ends_with(['…', '?', '.']) {
                    ""
                } else {
                    "."
                };
                format!(
                    "The loop stopped at {}: {why}{full_stop}",
                    clock::shown(ended)
                )
            }
            _ => format!("The loop is {phase}."),
        };
        Self {
            ending,
            headline: format!("{} {effort}", outcome(landed, &branches)),
            next,
        }
    }
}

/// Such as "3 landed (2 proven, 1 green) on your branch, with 7 of 8 criteria shown or held."
fn outcome(landed: &[Landed], branches: &BTreeSet<Option<&str>>) -> String {
    let (undone, landed): (Vec<&Landed>, Vec<&Landed>) =
        landed.iter().partition(|task| task.undone_by.is_some());
    let end = match undone.len() {
        0 => ".".to_owned(),
        count => format!(", not counting {count} that you undid."),
    };
    if landed.is_empty() {
        return format!("0 landed{end}");
    }
    let count = |grade: Grade| {
        let count = landed.iter().filter(|task| task.grade == grade).count();
        (count > 0).then(|| format!("{count} {grade}"))
    };
    let grades: Vec<String> = Grade::ALL.into_iter().filter_map(count).collect();
    let place = |branch: &Option<&str>| {
        branch.map_or("your branch".to_owned(), |name| {
            format!("the branch {}", text::line(name))
        })
    };
    let places: Vec<String> = branches.iter().map(place).collect();
    let mut line = format!(
        "{} landed ({}) on {}",
        landed.len(),
        grades.join(", "),
        places.join(" and ")
    );

    let all: usize = landed.iter().map(|task| task.criteria.len()).sum();
    if all > 0 {
        let shown: usize = landed
            .iter()
            .map(|task| criteria::count(&task.criteria))
            .sum();
        line += &format!(", with {shown} of {all} criteria shown or held");
    }
    line + &end
}

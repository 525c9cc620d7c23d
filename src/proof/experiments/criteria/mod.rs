//! Tries the worker's line for each criterion: with the change, without it, and with it again.
//!
//! All lines share one visit to each of those, so that code is built at most twice more.

mod commands;
mod find_test;
mod tests;

use std::collections::BTreeMap;

use super::change::Change;
use super::trials::Trials;
use super::without::Without;
use crate::checks::Check;
use crate::model::criteria::{Criterion, Line, Showing};
use crate::util::error::Result;
use commands::CommandLines;
use tests::TestLines;

/// How many more criteria each test or command may show or hold.
#[derive(Default)]
struct Room(BTreeMap<String, usize>);

impl Room {
    /// Uses one of the places of `what`, which has this many `in_all`. Says whether one was left.
    fn take(&mut self, what: &str, in_all: usize) -> bool {
        let left = self.0.entry(what.to_owned()).or_insert(in_all);
        let has_room = *left > 0;
        *left -= usize::from(has_room);
        has_room
    }
}

/// `checks` are those that passed, and may be repeated.
pub fn run(
    trials: &mut Trials<'_>,
    change: &Change,
    checks: &[Check],
    criteria: &mut [Criterion],
) -> Result<()> {
    let mut tests = TestLines::default();
    let mut commands = CommandLines::default();
    for (at, criterion) in criteria.iter_mut().enumerate() {
        match criterion.line() {
            None => criterion.needs_repair("it has no EVIDENCE line"),
            Some(Line::None(why)) => criterion.is(
                Showing::Unshown,
                format!("its worker could not show it: {why}").trim_end_matches([':', ' ']),
            ),
            Some(Line::Test(name)) => tests.add(trials.worktree, change, at, &name, criterion)?,
            Some(Line::Run(command)) => commands.add(trials, checks, at, &command, criterion)?,
            // Pages are opened on the base itself, and so have visits of their own.
            Some(Line::Page(_)) => {}
        }
    }
    tests.run_with_change(trials, checks, criteria)?;

    let mut without = Without::of(change);
    tests.run_without(trials, &mut without)?;
    commands.run_without(trials, &mut without)?;

    let mut room = Room::default();
    tests.judge(trials, criteria, &mut room)?;
    commands.judge(trials, change, criteria, &mut room)
}

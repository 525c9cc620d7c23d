//! The order that a plan implies without stating it: phases, numbered tasks, parallel groups.

use super::{Item, status};
use crate::board::Status;

/// After a step with more tasks than this, only the first task of the next step waits for them
/// all, and the others wait for that one. Edges would otherwise grow with the square of the plan.
const WIDEST_STEP: usize = 50;

/// A row of steps. The tasks of one step may run together, and wait for the step before.
#[derive(Debug, Default)]
pub(super) struct Sequence {
    before: Vec<usize>,
    current: Vec<usize>,
}

impl Sequence {
    pub fn begin_step(&mut self) {
        if !self.current.is_empty() {
            self.before = std::mem::take(&mut self.current);
        }
    }

    /// Work that is finished or set aside holds nothing up.
    pub fn add(&mut self, at: usize, item: &mut Item) {
        if !item.is_live() || status(&item.state) == Some(Status::Done) {
            return;
        }

        match self.current.first() {
            Some(first) if self.before.len() > WIDEST_STEP => item.follows.push(*first),
            _ => item.follows.extend(&self.before),
        }
        if !item.is_left_for_later() {
            self.current.push(at);
        }
    }
}

/// Makes each item wait for the one before.
pub(super) fn one_by_one(items: &mut [Item]) {
    let mut sequence = Sequence::default();
    for (at, item) in items.iter_mut().enumerate() {
        sequence.begin_step();
        sequence.add(at, item);
    }
}

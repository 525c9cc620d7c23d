//! What differs between two versions of a board, task by task, and making the same change in a
//! third.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Board, Task};
use crate::util::error::Result;

/// What became of one task between two versions of a board.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub id: String,
    pub before: Option<Task>,
    pub after: Option<Task>,
}

impl Board {
    /// The tasks that `after` changed, added or deleted. Only those are parsed.
    pub fn changes(&self, after: &Self) -> Result<Vec<Change>> {
        let same = |at: usize| {
            at < self.rows().len().min(after.rows().len()) && self.stored(at) == after.stored(at)
        };
        let mut left: HashMap<&str, VecDeque<usize>> = HashMap::default();
        for at in (0..self.rows().len()).filter(|at| !same(*at)) {
            left.entry(&self.rows()[at].id).or_default().push_back(at);
        }

        let mut changes = Vec::new();
        for at in (0..after.rows().len()).filter(|at| !same(*at)) {
            let id = &after.rows()[at].id;
            let old = left.get_mut(id.as_str()).and_then(VecDeque::pop_front);
            if old.is_none_or(|old| self.stored(old) != after.stored(at)) {
                let before = old.map(|old| self.task(old)).transpose()?;
                changes.push(Change {
                    id: id.clone(),
                    before,
                    after: Some(after.task(at)?),
                });
            }
        }

        let mut deleted: Vec<usize> = left.into_values().flatten().collect();
        deleted.sort_unstable();
        for at in deleted {
            changes.push(Change {
                id: self.rows()[at].id.clone(),
                before: Some(self.task(at)?),
                after: None,
            });
        }

        changes.retain(|change| change.before != change.after);
        Ok(changes)
    }

    /// The change of its text, for a person to read.
    pub fn diff(&self, after: &Self, name: &str) -> String {
        let diff = similar::TextDiff::from_lines(self.text(), after.text());
        diff.unified_diff()
            .context_radius(2)
            .header(name, name)
            .to_string()
    }

    /// Makes a change that was made to another copy of this board, touching only the fields that it
    /// touched.
    pub fn replay(&mut self, change: &Change) -> Result<()> {
        match (self.find(&change.id), &change.before, &change.after) {
            (Some(at), Some(before), Some(after)) => self
                .update(at, |task| {
                    for field in &before.differences(after) {
                        task.copy(field, after);
                    }
                })
                .map(drop),
            (Some(at), _, None) => self.remove(at),
            (None, None, Some(added)) => {
                self.insert(self.rows().len(), std::slice::from_ref(added))
            }
            _ => Ok(()),
        }
    }
}

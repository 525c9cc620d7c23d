//! What landed work still needs from the person. It stays, across runs, until they tick it off or
//! the work is undone.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::checks::Outcome;
use crate::git;
use crate::model::criteria::Line;
use crate::model::evidence::{Kind, Unused};
use crate::model::record::{Record, Verdict};
use crate::util::text;

/// What belongs to no task is ticked off under this name.
pub const RUN: &str = "run";
const MOST_ITEMS: usize = 500;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Its task, or a free prompt's commit.
    pub about: String,
    /// The rest of a sentence that begins with that.
    pub what: String,
    /// A command that the person is to run.
    pub owed: Option<String>,
    pub is_doubt: bool,
    /// It lasts only until something uses each of these.
    pub unused: Vec<Unused>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inbox {
    pub items: Vec<Item>,
    /// The tasks that were ticked off since their last cycle.
    acked: BTreeSet<String>,
}

impl Inbox {
    pub(super) fn close_cycle(&mut self, record: &Record) {
        let commit = record.commit.as_deref().map(git::short);
        let Some(about) = record.task.as_deref().or(commit) else {
            return;
        };
        self.acked.remove(about);
        if record.verdict != Verdict::Accepted {
            return;
        }

        let mut add = |what: String, owed: Option<&String>, is_doubt: bool| {
            let item = Item {
                about: about.to_owned(),
                what,
                owed: owed.cloned(),
                is_doubt,
                unused: Vec::new(),
            };
            if !self.items.contains(&item) {
                self.items.push(item);
            }
        };
        for found in record.evidence.iter().filter(|found| found.is_doubt()) {
            // What a fresh clone showed has a notice of its own, with the remedy.
            if found.kind != Kind::FreshClone {
                add(format!("is doubtful: {}", found.detail), None, true);
            }
        }
        // With no line at all, or under --quick, the count beside the grade says all that is known.
        let has_lines = record
            .criteria
            .iter()
            .any(|criterion| criterion.by.is_some());
        let was_tried = has_lines
            && record
                .evidence
                .iter()
                .any(|found| found.kind == Kind::WithoutChange);
        for (number, criterion) in (1..).zip(&record.criteria) {
            if !criterion.counts() && (was_tried || matches!(criterion.line(), Some(Line::None(_))))
            {
                add(
                    format!("needs a look: {}", criterion.describe(number)),
                    None,
                    false,
                );
            }
        }
        if let Some(caveats) = record.caveats() {
            add(
                format!("has a caveat from its worker: {caveats}"),
                None,
                false,
            );
        }
        for check in record
            .checks
            .iter()
            .filter(|check| check.result == Outcome::Skipped)
        {
            let what = format!("left a command to you, because {}", check.reason);
            add(what, Some(&check.command), false);
        }

        for found in record
            .evidence
            .iter()
            .filter(|found| !found.unused.is_empty())
        {
            let names = text::join_limited(
                found
                    .unused
                    .iter()
                    .map(|code| format!("{} ({})", code.name, code.path)),
                4,
            );
            self.items.push(Item {
                about: about.to_owned(),
                what: format!("added {names}, which nothing but tests uses"),
                owed: None,
                is_doubt: false,
                unused: found.unused.clone(),
            });
        }

        // A command that is owed is the last thing to be forgotten.
        while self.items.len() > MOST_ITEMS {
            let remark = self.items.iter().position(|item| item.owed.is_none());
            self.items.remove(remark.unwrap_or(0));
        }
    }

    /// The code that these tasks left for others to join up.
    pub fn unused_of(&self, tasks: &[String]) -> Vec<String> {
        let items = self.items.iter().filter(|item| tasks.contains(&item.about));
        items
            .flat_map(|item| &item.unused)
            .map(|code| format!("{} ({})", code.name, code.path))
            .collect()
    }

    pub(super) fn begin_run(&mut self) {
        self.acked.remove(RUN);
    }

    pub(super) fn ack(&mut self, about: &str) {
        self.items.retain(|item| item.about != about);
        self.acked.insert(about.to_owned());
    }

    pub fn is_acked(&self, about: &str) -> bool {
        self.acked.contains(about)
    }
}

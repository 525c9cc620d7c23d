//! Tells a task from a later one that was given the same id.
//!
//! We add no key to a task, so it is known by what it says. `workboard edit` also tells the journal
//! when it deletes or retitles one, which leaves this guess only for edits made in other ways.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::board::Task;

/// Hashes of a task's title, and of the work that it asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    title: u32,
    work: u32,
}

impl Identity {
    pub fn of(task: &Task) -> Self {
        let mut work = task.list("files");
        work.extend(task.list("commands"));
        work.push(task.text("description"));

        Self {
            title: xxh3_64(task.title().trim().as_bytes()) as u32,
            work: xxh3_64(work.join("\n").as_bytes()) as u32,
        }
    }

    /// People reword a title, or refine the work. With both changed it is another task.
    pub fn could_be(&self, other: &Self) -> bool {
        self.title == other.title || self.work == other.work
    }
}

/// Which of the tasks that have borne an id some work was done for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lineage {
    /// How many earlier tasks with this id the journal has forgotten.
    pub generation: u32,
    pub identity: Option<Identity>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn identity(title: &str, command: &str) -> Identity {
        let task = json!({"id": "A", "title": title, "commands": [command]});
        Identity::of(&serde_json::from_value(task).unwrap())
    }

    #[test]
    fn a_task_is_another_once_its_title_and_its_work_both_differ() {
        let first = identity("Add login", "test login");
        for (title, command, is_same) in [
            ("Add login", "test login", true),
            ("Add a login", "test login", true),
            ("Add login", "test auth", true),
            ("Export notes", "test export", false),
        ] {
            assert_eq!(
                first.could_be(&identity(title, command)),
                is_same,
                "{title}"
            );
        }
    }
}

//! Tells a task from a later one that was given the same id.
//!
//! We add no key to a task, so it is known by what it says. `workboard edit` also tells the journal
//! when it deletes or changes one, which leaves this guess only for edits made in other ways.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::board::Task;

/// Hashes of a task's title, and of the work that it asks for: its description, files and commands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    title: u32,
    work: [u32; 3],
}

impl Identity {
    pub fn of(task: &Task) -> Self {
        let hash = |text: String| xxh3_64(text.trim().as_bytes()) as u32;
        let work = [
            task.text("description"),
            task.list("files").join("\n"),
            task.list("commands").join("\n"),
        ];
        Self {
            title: hash(task.title()),
            work: work.map(hash),
        }
    }

    /// People reword a title, or refine part of the work. With more changed it is another task.
    pub fn could_be(&self, other: &Self) -> bool {
        let shares_any = self
            .work
            .iter()
            .zip(other.work)
            .any(|(ours, theirs)| *ours == theirs);
        self.work == other.work || (self.title == other.title && shares_any)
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

    fn identity(title: &str, command: &str, file: &str) -> Identity {
        let task = json!({
            "id": "A",
            "title": title,
            "description": file,
            "files": [file],
            "commands": [command],
        });
        Identity::of(&serde_json::from_value(task).unwrap())
    }

    #[test]
    fn a_task_is_another_once_most_of_what_it_says_differs() {
        let first = identity("Add login", "test login", "login.rs");
        for (title, command, file, is_same) in [
            ("Add login", "test login", "login.rs", true),
            ("Add a login", "test login", "login.rs", true),
            ("Add login", "test auth", "login.rs", true),
            ("Add login", "test export", "export.rs", false),
            ("Export notes", "test export", "login.rs", false),
        ] {
            let other = identity(title, command, file);
            assert_eq!(first.could_be(&other), is_same, "{title} {command} {file}");
        }
    }
}

//! What each edit means. Validation and writing are in [`super::store`].

use serde::Deserialize;
use serde_json::Value;

use super::schema::Schema;
use super::{Board, Status, Task, add, field};
use crate::util::error::{Error, Result};
use crate::util::{json, text};

/// One edit, in the form that `edit batch` and the MCP server take.
#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Edit {
    Add {
        #[serde(alias = "task")]
        tasks: Value,
    },
    Set {
        id: Id,
        field: String,
        value: Value,
    },
    Append {
        id: Id,
        field: String,
        #[serde(alias = "value")]
        values: Value,
    },
    Remove {
        id: Id,
        field: String,
        #[serde(alias = "value")]
        values: Value,
    },
    Claim {
        id: Option<Id>,
    },
    Done {
        id: Id,
    },
    Release {
        id: Id,
    },
    Block {
        id: Id,
        reason: String,
    },
    Unblock {
        id: Id,
    },
    Split {
        id: Id,
        #[serde(alias = "pieces")]
        tasks: Value,
    },
    Delete {
        id: Id,
    },
}

/// A task's id, given as a string or a number.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Id(pub String);

impl From<Value> for Id {
    fn from(value: Value) -> Self {
        Self(json::prose(&value))
    }
}

impl From<&str> for Id {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl Edit {
    /// Makes the edit, and returns the tasks that it made, changed or deleted.
    pub fn apply(&self, board: &mut Board, schema: &Schema) -> Result<Vec<Task>> {
        let task = match self {
            Self::Add { tasks } => return add::append(board, schema, tasks),
            Self::Split { id, tasks } => return add::split(board, schema, &id.0, tasks),
            Self::Set { id, field, value } => field::set(board, schema, &id.0, field, value),
            Self::Append { id, field, values } => {
                field::change_list(board, schema, &id.0, field, values, true)
            }
            Self::Remove { id, field, values } => {
                field::change_list(board, schema, &id.0, field, values, false)
            }
            Self::Claim { id } => board.claim(id.as_ref().map(|id| id.0.as_str())),
            Self::Done { id } => board.set_status(&id.0, &Status::Done),
            Self::Release { id } => board.release(&id.0),
            Self::Block { id, reason } => board.block(&id.0, reason),
            Self::Unblock { id } => board.unblock(&id.0),
            Self::Delete { id } => delete(board, &id.0),
        };

        Ok(vec![task?])
    }
}

fn delete(board: &mut Board, id: &str) -> Result<Task> {
    let at = board.require(id)?;
    let task = board.task(at)?;
    let id = text::quoted(&task.id());
    let dependents = board.dependents(at).filter(|other| *other != at);
    let dependents: Vec<&str> = dependents.map(|at| board.rows()[at].id.as_str()).collect();
    if task.status() == Status::InProgress {
        return Err(Error::new(format!("cannot delete {id}: it is in progress"))
            .hint(format!("`workboard edit release {id}` gives it up first")));
    }

    if let Some(first) = dependents.first() {
        return Err(Error::new(format!(
            "cannot delete {id}: it is depended on by {}",
            text::join_limited(&dependents, 5)
        ))
        .hint(format!(
            "`workboard edit remove {} depends_on {id}` drops a dependency",
            text::quoted(first)
        )));
    }

    board.remove(at)?;
    Ok(task)
}

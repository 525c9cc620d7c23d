//! What a task asks for, as the proof of its work needs to know it.

use crate::board::{Board, Task};
use crate::proof::Asked;

/// The `board` says whether another task is still to build on it.
pub fn of(task: &Task, board: Option<&Board>) -> Asked {
    Asked {
        criteria: task.list("acceptance_criteria"),
        text: task.describe(),
        docs: task.list("docs"),
        is_history: false,
        dependent: board
            .and_then(|board| board.open_dependent(&task.id()))
            .map(String::from),
    }
}

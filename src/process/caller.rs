//! Finds out whether we are being called by an agent that a loop launched.
//!
//! Its variables say so, but they can be lost on the way: Codex starts an MCP server with almost
//! none. So we also look at the processes that we descend from, and at the leader of our session.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use rustix::process::{Pid, getppid};

use super::ids;
use super::table::{self, Surroundings};

/// For a worker in a worktree, the variable that names the person's own board.
pub const HOME_BOARD: &str = "RALPH_HOME_BOARD";

const MOST_ANCESTORS: usize = 64;

#[derive(Debug, Default)]
pub struct Caller {
    /// A worker's task, which is empty while it has yet to choose.
    pub task: Option<String>,
    pub is_read_only: bool,
}

impl Caller {
    /// Whoever asks us to change this board.
    pub fn of(board: &Path) -> Self {
        let own = std::env::vars_os().collect();
        let agent = Self::told_by(&own).or_else(|| {
            let mut ancestors = ancestors().filter(|process| works_on(process, board));
            ancestors.find_map(|process| Self::told_by(&process.variables))
        });
        agent.unwrap_or_default()
    }

    pub fn is_agent(&self) -> bool {
        self.task.is_some() || self.is_read_only
    }

    fn told_by(variables: &HashMap<OsString, OsString>) -> Option<Self> {
        let get = |name: &str| variables.get(OsStr::new(name));
        let caller = Self {
            task: get("RALPH_TASK_ID").map(|id| id.to_string_lossy().into_owned()),
            is_read_only: get("RALPH_READ_ONLY").is_some(),
        };
        caller.is_agent().then_some(caller)
    }
}

/// The session's leader comes last. It is all that is left of an orphan's line.
fn ancestors() -> impl Iterator<Item = Surroundings> {
    let parent = table::surroundings(Pid::as_raw(getppid()));
    let leader = table::surroundings(ids::session_leader());
    let parent_of = |child: &Surroundings| table::surroundings(child.parent);

    let line = std::iter::successors(parent, parent_of);
    line.take(MOST_ANCESTORS).chain(leader)
}

/// A worker's tests may have boards of their own, on which it is as free as anyone.
fn works_on(process: &Surroundings, board: &Path) -> bool {
    let names = ["WORKBOARD_FILE", HOME_BOARD].into_iter();
    let mut boards = names.filter_map(|name| process.variables.get(OsStr::new(name)));
    boards.any(|given| Path::new(given) == board)
}

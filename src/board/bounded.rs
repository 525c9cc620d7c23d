//! Runs a query that its author may have made endless, within a bound of time and memory.
//!
//! A thread cannot be stopped from outside, and one that runs out of stack or memory takes its
//! process with it. So the query runs in a child: this same program, started under the name
//! [`PROGRAM`], with the kernel's limits on it. The child reads the query and the board's text
//! from stdin, and answers on stdout.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Resource, Rlimit};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGABRT, SIGBUS, SIGSEGV, SIGXCPU};

use super::{Board, jq, jsonpath};
use crate::process::{self, Ending, Process};
use crate::util::error::{Error, IoContext, Result, exit};

/// Started under this name, either program calls [`answer`] and does nothing else.
pub const PROGRAM: &str = "workboard-query";

const SECONDS: u64 = 10;
const MEMORY: u64 = 512 << 20;

/// The child's exit code for a [`Refusal`]. Lower ones come with an answer.
const REFUSED: i32 = 5;

#[derive(Debug, Serialize, Deserialize)]
pub enum Expression {
    Jq(jq::Query),
    Path(String),
}

/// Whether a filter sees our environment variables, which may hold secrets.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Environment {
    Inherited,
    Empty,
}

#[derive(Clone, Copy)]
struct Limits {
    seconds: u64,
    memory: u64,
}

impl Limits {
    /// A larger board raises both bounds.
    fn of(board: &Board) -> Self {
        let size = board.text().len() as u64;

        Self {
            seconds: SECONDS + size / 10_000_000,
            memory: MEMORY + 16 * size,
        }
    }

    /// Puts the limits on this process. One that the system lacks, as macOS does that on address
    /// space, is done without.
    fn impose(self) {
        let limits = [
            (Resource::As, self.memory),
            // Recursion may go as deep as the memory allows.
            (Resource::Stack, self.memory),
            // The parent keeps the time. This ends a child whose parent was killed.
            (Resource::Cpu, self.seconds + 1),
            (Resource::Core, 0),
        ];

        for (resource, wanted) in limits {
            let maximum = rustix::process::getrlimit(resource).maximum;
            let current = Some(wanted.min(maximum.unwrap_or(u64::MAX)));
            let _ = rustix::process::setrlimit(resource, Rlimit { current, maximum });
        }
    }
}

/// What to print, and the exit code that the query asks for.
pub fn run(
    board: &Board,
    expression: &Expression,
    environment: Environment,
) -> Result<(String, u8)> {
    let limits = Limits::of(board);
    let mut input = serde_json::to_vec(expression).expect("our own types are JSON");
    input.push(b'\n');
    input.extend_from_slice(board.text().as_bytes());

    let mut child = Process::new(&[process::ourselves()], Path::new("/"));
    child.input = &input;
    child.timeout = Some(Duration::from_secs(limits.seconds));
    child.command.arg0(PROGRAM);
    if environment == Environment::Empty {
        child.command.env_clear();
    }

    // SAFETY: between fork and exec this makes only system calls, and neither allocates nor locks.
    unsafe {
        child.command.pre_exec(move || {
            limits.impose();
            Ok(())
        });
    }

    let output = child.output().to("start", "the query")?;
    let cause = match output.ending {
        Ending::Exited(code @ 0..REFUSED) => {
            let text = String::from_utf8_lossy(&output.stdout).into_owned();
            return Ok((text, code as u8));
        }
        Ending::TimedOut | Ending::Killed(SIGXCPU) => {
            let seconds = limits.seconds;
            format!("the query was stopped at its limit of {seconds} seconds")
        }
        // A failed allocation aborts, and a stack that cannot grow faults.
        Ending::Killed(SIGABRT | SIGSEGV | SIGBUS) => {
            let megabytes = limits.memory >> 20;
            format!("the query was stopped at its limit of {megabytes} MB of memory")
        }
        _ => match serde_json::from_slice::<Refusal>(&output.stdout) {
            Ok(Refusal { cause, hints }) => {
                return Err(Error {
                    hints,
                    ..Error::new(cause)
                });
            }
            Err(_) => "the query could not be evaluated".to_owned(),
        },
    };

    Err(Error::new(cause).hint("look for endless recursion, or narrow the query"))
}

/// An [`Error`] on its way from the child to the parent.
#[derive(Serialize, Deserialize)]
struct Refusal {
    cause: String,
    hints: Vec<String>,
}

/// The child's side of [`run`]: what it is to print, and its exit code.
pub fn answer(input: impl Read) -> (String, u8) {
    match evaluate(input) {
        Ok(answer) => answer,
        Err(Error { cause, hints, .. }) => {
            let refusal = serde_json::to_string(&Refusal { cause, hints });
            (refusal.expect("our own types are JSON"), REFUSED as u8)
        }
    }
}

fn evaluate(input: impl Read) -> Result<(String, u8)> {
    let input = std::io::read_to_string(input).to("read", "the query")?;
    let (expression, board) = input.split_once('\n').unwrap_or_default();
    let expression = serde_json::from_str(expression)
        .map_err(|error| Error::new(format!("cannot read the query: {error}")))?;

    match expression {
        Expression::Jq(query) => jq::evaluate(board, &query),
        Expression::Path(path) => Ok((jsonpath::evaluate(board, &path)?, exit::OK)),
    }
}

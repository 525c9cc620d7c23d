//! Reads counts and names of tests from what a check prints.
//!
//! It goes by the output alone, so a runner is known behind `npm test`, `make test` or a script,
//! and no check has to be run in another way than its author wrote.

mod cargo;
mod compiler;
mod go;
mod node;
mod python;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::process::Watcher;
use crate::util::text::{self, regex};

/// The rest of a longer line is not read.
const LINE_BYTES: usize = 1000;
const MOST_NAMES: usize = 50_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Counts {
    pub fn ran(self) -> usize {
        self.passed + self.failed
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} passed", text::count(self.passed, "test"))?;
        for (count, what) in [(self.failed, "failed"), (self.skipped, "skipped")] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        Ok(())
    }
}

/// Tests by their own names, without their modules, suites or parameters.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Names(BTreeSet<String>);

impl Names {
    fn add(&mut self, name: &str) {
        if self.0.len() < MOST_NAMES {
            self.0.insert(name.trim().to_owned());
        }
    }
}

impl std::ops::Deref for Names {
    type Target = BTreeSet<String>;

    fn deref(&self) -> &BTreeSet<String> {
        &self.0
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tally {
    /// The sum of the runners' summaries.
    counts: Option<Counts>,
    /// Tests ran of which no summary gives the number, as under `go test` without `-v`.
    has_uncounted: bool,
    /// Many runners name only the tests that fail.
    pub passed: Names,
    pub failed: Names,
    pub skipped: Names,
    /// The files and packages that could not be loaded or compiled.
    pub unloaded: Names,
    /// The files that node ran to a good end without meeting a test.
    pub without_tests: Names,
    /// How many runs of tests began and gave no summary.
    unfinished: usize,
    /// A filter left tests out.
    pub is_filtered: bool,
    /// Which of JavaScript's runners gave a summary.
    pub node_runner: Option<NodeRunner>,
    /// The files and lines at which Rust's or Go's compiler found an error.
    pub compile_errors: BTreeSet<(String, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NodeRunner {
    BuiltIn,
    Jest,
    Vitest,
    Mocha,
}

impl Tally {
    pub fn has_runner(&self) -> bool {
        self.counts.is_some() || self.has_uncounted || self.is_cut_short()
    }

    /// `None` if the numbers are not known.
    pub fn counts(&self) -> Option<Counts> {
        self.counts.filter(|_| !self.has_uncounted)
    }

    pub fn ran_none(&self) -> bool {
        let is_zero = self.counts().is_some_and(|counts| counts.ran() == 0);
        is_zero && self.unloaded.is_empty() && !self.is_cut_short()
    }

    pub fn has_failing_tests(&self) -> bool {
        !self.failed.is_empty() || self.counts.is_some_and(|counts| counts.failed > 0)
    }

    pub fn is_cut_short(&self) -> bool {
        self.unfinished > 0
    }

    fn sum(&mut self) -> &mut Counts {
        self.counts.get_or_insert_default()
    }

    /// Adds a summary such as "2 failed, 3 passed, 1 skipped".
    fn add_summary(&mut self, summary: &str) {
        self.sum();
        for pair in regex!(r"(\d+) (\w+)").captures_iter(summary) {
            let count = number(&pair[1]);
            match &pair[2] {
                "passed" | "passing" | "xpassed" => self.sum().passed += count,
                "failed" | "failing" => self.sum().failed += count,
                "skipped" | "ignored" | "pending" | "todo" | "xfailed" => {
                    self.sum().skipped += count
                }
                "filtered" | "deselected" => self.is_filtered |= count > 0,
                _ => {}
            }
        }
    }
}

/// Sums of these cannot overflow.
fn number(digits: &str) -> usize {
    digits.parse::<u32>().unwrap_or(0) as usize
}

/// What follows the last `separator`.
fn last_part<'n>(name: &'n str, separator: &str) -> &'n str {
    name.rsplit(separator).next().unwrap_or(name)
}

/// Reads a check's output as it comes, in bounded memory.
#[derive(Default)]
pub struct TallyReader {
    tally: Tally,
    node: node::Reader,
    python: python::Reader,
    go: go::Reader,
    compiler: compiler::Reader,
    /// The unfinished line of stdout, and that of stderr.
    pending: [Vec<u8>; 2],
}

impl TallyReader {
    pub fn finish(mut self) -> Tally {
        self.stdout(b"\n");
        self.stderr(b"\n");
        self.tally
    }

    fn take(&mut self, stream: usize, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let pending = &mut self.pending[stream];
            let room = LINE_BYTES - pending.len();
            pending.extend_from_slice(&piece[..piece.len().min(room)]);

            if piece.ends_with(b"\n") {
                let line = std::mem::take(pending);
                self.read(text::clean(&String::from_utf8_lossy(&line)).trim_end());
            }
        }
    }

    fn read(&mut self, line: &str) {
        // pnpm and turbo put the package and the script before each line.
        let line = match line.split_once("test: ") {
            Some((label, rest)) if regex!(r"^[\w@./-]+[: ]$").is_match(label) => rest,
            _ => line,
        };
        self.node.read(line, &mut self.tally);
        self.python.read(line, &mut self.tally);
        self.go.read(line, &mut self.tally);
        self.compiler.read(line, &mut self.tally);
        cargo::read(line, &mut self.tally);
    }
}

impl Watcher for TallyReader {
    fn stdout(&mut self, bytes: &[u8]) {
        self.take(0, bytes);
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.take(1, bytes);
    }
}

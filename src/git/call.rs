//! The one way to run git.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use super::Git;
use super::names::{decode, encode};
use crate::process::{Ending, FirstSignal, Output, Process, TICK, Tail, Watcher, signals};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::text;

/// How long somebody else, such as an editor, may hold one of git's locks.
pub(super) const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// Maintenance is left to the person's own commands: it would go on in the background, with our
/// tag.
const PROGRAM: [&str; 5] = ["git", "-c", "maintenance.auto=false", "-c", "gc.auto=0"];

/// What a hook that started us would have set, and that would point our calls elsewhere.
const INHERITED: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_LITERAL_PATHSPECS",
];

const UNATTENDED: [(&str, &str); 4] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "true"),
    ("LANGUAGE", "en"),
];

/// These change nothing, so one that outlives its monitor need not be waited for.
const READERS: [&str; 13] = [
    "cat-file",
    "config",
    "diff",
    "diff-tree",
    "for-each-ref",
    "log",
    "ls-files",
    "ls-tree",
    "rev-parse",
    "show",
    "status",
    "symbolic-ref",
    "version",
];

/// One call of git, to be made by one of its finishing methods.
pub struct Call<'a> {
    git: &'a Git,
    args: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    input: Vec<u8>,
    timeout: Option<Duration>,
    interruptible: bool,
}

impl Git {
    pub fn call(&self, args: &[impl AsRef<str>]) -> Call<'_> {
        let word = |arg: &str| OsString::from_vec(encode(arg));
        Call {
            git: self,
            args: args.iter().map(|arg| word(arg.as_ref())).collect(),
            env: Vec::new(),
            input: Vec::new(),
            timeout: None,
            interruptible: false,
        }
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.call(args).text()
    }

    /// A setting of git's, if it is set.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.call(&["config", "--get", key]).text_if_any()
    }

    pub fn is_enabled(&self, key: &str) -> Result<bool> {
        let value = self.call(&["config", "--bool", key]).text_if_any()?;
        Ok(value.as_deref() == Some("true"))
    }
}

impl Call<'_> {
    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().to_owned()));
        self
    }

    /// Gives it these on stdin, each ended by a NUL.
    pub fn feed(mut self, records: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for record in records {
            self.input.extend_from_slice(&encode(record.as_ref()));
            self.input.push(0);
        }
        self
    }

    /// The same, each on a line.
    pub fn feed_lines(mut self, lines: &[&str]) -> Self {
        self.input.extend(lines.join("\n").bytes().chain([b'\n']));
        self
    }

    pub fn feed_bytes(mut self, bytes: &[u8]) -> Self {
        self.input.extend_from_slice(bytes);
        self
    }

    /// For a call that runs hooks or uses the network, and so may never end by itself.
    pub fn within(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Lets an interrupt end it.
    pub fn interruptible(mut self) -> Self {
        self.interruptible = true;
        self
    }

    /// Runs it, again and again while it meets a lock that somebody else holds for a moment.
    pub fn output(&self) -> Result<Output> {
        let began = Instant::now();
        loop {
            let output = self.run_once()?;
            let met_a_lock = !output.ending.succeeded() && self.met_another_git(&output);
            if !met_a_lock || began.elapsed() > LOCK_PATIENCE || signals::interrupted() {
                return Ok(output);
            }
            signals::sleep(2 * TICK);
        }
    }

    fn met_another_git(&self, output: &Output) -> bool {
        let printed = output.stderr.text();
        // An editor's fetch, or a killed monitor's push, moved the remote's branch under ours.
        let was_overtaken = self.subcommand() == "fetch" && printed.contains("but expected");
        was_overtaken || printed.contains(".lock': File exists")
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.ending.succeeded() {
            Ok(output.stdout)
        } else {
            Err(self.failure(&output))
        }
    }

    pub fn text(self) -> Result<String> {
        Ok(trimmed(&self.bytes()?))
    }

    /// Gives each piece of its output to `take`, until that says that it has enough.
    pub fn stream(self, take: impl FnMut(&[u8]) -> bool) -> Result<()> {
        let mut watcher = Streamed {
            take,
            has_enough: false,
            stderr: Tail::new(8000),
        };
        match self.process()?.run(&mut watcher).map_err(cannot_run)? {
            Ending::Exited(0) | Ending::Dismissed => Ok(()),
            ending => Err(self.failure(&Output {
                ending,
                stdout: Vec::new(),
                stderr: watcher.stderr,
            })),
        }
    }

    /// Its output, of which little more than `most` bytes are read.
    pub fn start_of_text(self, most: usize) -> Result<String> {
        let mut start = Vec::new();
        self.stream(|bytes| {
            start.extend(bytes);
            start.len() > most
        })?;
        Ok(trimmed(&start))
    }

    pub fn done(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// For a call that exits 1 to say "no" or "none". Any other failure is an error, not a no.
    pub fn text_if_any(self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.ending {
            Ending::Exited(0) => Ok(Some(trimmed(&output.stdout))),
            Ending::Exited(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// The output of a call with `-z`.
    pub fn records(self) -> Result<Vec<String>> {
        Ok(split(&self.bytes()?))
    }

    fn subcommand(&self) -> String {
        let mut words = self.args.iter().map(|arg| arg.to_string_lossy());
        let word = words.find(|word| !word.contains('=') && !word.starts_with('-'));
        word.unwrap_or_default().into_owned()
    }

    fn process(&self) -> Result<Process<'static>> {
        let subcommand = self.subcommand();
        let mut process = Process::new(&PROGRAM, &self.git.top);
        process.timeout = self.timeout;
        process.interruptible = self.interruptible;
        // Hooks that set changes aside put them back on Ctrl-C, but not on TERM.
        process.ending_signal = FirstSignal::Interrupt;

        let command = &mut process.command;
        for name in INHERITED {
            command.env_remove(name);
        }
        command.envs(self.git.env.iter().cloned());
        command.args(&self.args);
        command.envs(UNATTENDED).envs(self.env.iter().cloned());
        if !READERS.contains(&subcommand.as_str()) {
            command.env(self.git.tag().mark, "1");
        }

        if !self.input.is_empty() {
            // Not a pipe: if we were killed before writing it all, git would act on what it got.
            let folder = &self.git.dir;
            let file = tempfile::tempfile_in(folder).to("write in", folder)?;
            file.write_all_at(&self.input, 0).to("write in", folder)?;
            command.stdin(file);
        }

        Ok(process)
    }

    fn run_once(&self) -> Result<Output> {
        let output = self.process()?.output().map_err(cannot_run)?;
        if matches!(output.ending, Ending::Interrupted | Ending::Killed(2)) {
            let cause = format!("`git {}` was interrupted", self.subcommand());
            return Err(Error::new(cause).exits(exit::INTERRUPTED));
        }
        Ok(output)
    }

    fn failure(&self, output: &Output) -> Error {
        let mut printed = output.stderr.text();
        if self.subcommand() == "push" {
            // That is where a pre-push hook says what it found.
            printed = format!("{}\n{printed}", text::tail(&trimmed(&output.stdout), 240));
        }
        let lines = printed.lines().filter(|line| !line.starts_with("hint:"));
        let said = text::fit(&lines.collect::<Vec<&str>>().join(" "), 400);

        let cause = format!("`git {}` {}: {said}", self.subcommand(), output.ending);
        Error::new(cause).hint("mend what git reports, then try again")
    }
}

struct Streamed<F> {
    take: F,
    has_enough: bool,
    stderr: Tail,
}

impl<F: FnMut(&[u8]) -> bool> Watcher for Streamed<F> {
    fn stdout(&mut self, bytes: &[u8]) {
        self.has_enough = self.has_enough || (self.take)(bytes);
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stderr.stdout(bytes);
    }

    fn has_seen_enough(&mut self) -> bool {
        self.has_enough
    }
}

fn cannot_run(error: std::io::Error) -> Error {
    Error::new(format!("cannot run git: {error}")).hint("install git, and put it on the PATH")
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

/// The parts of an output that NULs divide.
pub(super) fn split(bytes: &[u8]) -> Vec<String> {
    let text = decode(bytes);
    let records = text.split('\0').filter(|record| !record.is_empty());
    records.map(String::from).collect()
}

//! The one way to run a process.
//!
//! A child's exit and the closing of its pipes are separate facts: we go by the exit, because a grandchild may hold a
//! pipe for ever.

pub mod exec_env;
mod pipes;
pub mod sandbox;
pub mod signals;
mod table;
pub mod tree;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pipes::Pipes;
use rustix::process::{Pid, WaitId, WaitIdOptions};
pub use table::is_running_in;
use tree::{ProcessTag, ProcessTree};

/// How often a waiting loop looks up.
pub const TICK: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Exited(i32),
    Killed(i32),
    TimedOut,
    /// The watcher had seen enough.
    Dismissed,
    Interrupted,
}

impl Ending {
    pub fn succeeded(self) -> bool {
        self == Self::Exited(0)
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited {code}"),
            Self::Killed(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Dismissed => f.write_str("was ended"),
            Self::Interrupted => f.write_str("was interrupted"),
        }
    }
}

pub trait Watcher {
    fn stdout(&mut self, bytes: &[u8]);

    fn stderr(&mut self, bytes: &[u8]) {
        self.stdout(bytes);
    }

    /// Asked at least once a tick.
    fn has_seen_enough(&mut self) -> bool {
        false
    }
}

/// Keeps the end of a stream, in bounded memory.
#[derive(Debug)]
pub struct Tail {
    bytes: Vec<u8>,
    most: usize,
}

impl Tail {
    pub fn new(most: usize) -> Self {
        Self {
            bytes: Vec::new(),
            most,
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes[self.bytes.len().saturating_sub(self.most)..])
            .into_owned()
    }
}

impl Watcher for Tail {
    fn stdout(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 2 * self.most {
            self.bytes.drain(..self.bytes.len() - self.most);
        }
    }
}

pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Tail,
}

impl Watcher for Output {
    fn stdout(&mut self, bytes: &[u8]) {
        self.stdout.extend_from_slice(bytes);
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stderr.stdout(bytes);
    }
}

pub struct Process<'a> {
    pub command: Command,
    /// Written to stdin, which is then closed.
    pub input: &'a [u8],
    pub timeout: Option<Duration>,
    /// With a leash it runs in a session of its own, and none of its descendants outlives it.
    pub tag: Option<&'a ProcessTag>,
    /// Whether an interrupt ends it. What records the interrupt must still be able to run.
    pub interruptible: bool,
}

impl Process<'_> {
    pub fn new(argv: &[impl AsRef<OsStr>], folder: &Path) -> Self {
        let mut command = Command::new(&argv[0]);
        command
            .args(&argv[1..])
            .current_dir(folder)
            .stdin(Stdio::null());
        Self {
            command,
            input: &[],
            timeout: None,
            tag: None,
            interruptible: true,
        }
    }

    pub fn output(self) -> io::Result<Output> {
        let mut output = Output {
            ending: Ending::Interrupted,
            stdout: Vec::new(),
            stderr: Tail::new(8000),
        };
        output.ending = self.run(&mut output)?;
        Ok(output)
    }

    /// Hands it our terminal until it exits.
    pub fn interactive(mut self) -> io::Result<Ending> {
        self.command.stdin(Stdio::inherit()).status().map(ending_of)
    }

    /// Starts it in a session of its own, with its output in `log`, to outlive us.
    pub fn detach(mut self, log: File) -> io::Result<std::process::Child> {
        tree::own_session(&mut self.command, None);
        self.command.stdout(log.try_clone()?).stderr(log).spawn()
    }

    pub fn run(mut self, watcher: &mut dyn Watcher) -> io::Result<Ending> {
        if !self.input.is_empty() {
            self.command.stdin(Stdio::piped());
        }
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let hold = self.tag.map(|tag| tag.tie(&mut self.command)).transpose()?;
        let mut child = self.command.spawn()?;
        drop(hold);
        let pid = Pid::from_child(&child);
        let mut tree = ProcessTree::new(pid, self.tag);
        let mut pipes = Pipes::of(&mut child, self.input);
        // The child stays unreaped until its family is gone, so that its id cannot pass to another process.
        let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let started = Instant::now();
        let cut_short = loop {
            pipes.pump(watcher, TICK);
            if !matches!(
                rustix::process::waitid(WaitId::Pid(pid), unreaped),
                Ok(None) | Err(rustix::io::Errno::INTR)
            ) {
                break None;
            } else if self.interruptible && signals::interrupted() {
                break Some(Ending::Interrupted);
            } else if self
                .timeout
                .is_some_and(|timeout| started.elapsed() > timeout)
            {
                break Some(Ending::TimedOut);
            } else if watcher.has_seen_enough() {
                break Some(Ending::Dismissed);
            }
            tree.observe();
        };
        pipes.only_drain();
        if cut_short.is_some() || self.tag.is_some() {
            tree.end(|| _ = pipes.pump(watcher, TICK / 5));
        }
        // All that the child wrote is in the pipes by now, and a pipe holds a megabyte at most.
        (0..32)
            .take_while(|_| pipes.pump(watcher, Duration::ZERO))
            .for_each(drop);
        let status = child.wait()?;
        let signalled_with_us = self.interruptible && signals::interrupted() && !status.success();
        Ok(cut_short
            .or(signalled_with_us.then_some(Ending::Interrupted))
            .unwrap_or_else(|| ending_of(status)))
    }
}

fn ending_of(status: std::process::ExitStatus) -> Ending {
    status.code().map_or_else(
        || Ending::Killed(status.signal().unwrap_or(0)),
        Ending::Exited,
    )
}

/// Where a program is: as given if it has a slash, else on the PATH.
pub fn find(program: &str, folder: &Path) -> Option<PathBuf> {
    let runnable = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return Some(folder.join(program)).filter(runnable);
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|place| place.join(program))
        .find(runnable)
}

/// The argv that runs a command line. Boards are written for bash, so that is preferred.
pub fn shell(line: &str) -> Vec<String> {
    let shell = if find("bash", Path::new(".")).is_some() {
        "bash"
    } else {
        "/bin/sh"
    };
    [shell, "-c", line].map(String::from).to_vec()
}

/// This very program. It acts as `workboard` when it is started under that name.
pub fn ourselves() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "ralphloop".into())
}

//! Feeds a child's stdin and drains its outputs on one thread, through `poll`, so that a child
//! that never reads, or never stops writing, cannot deadlock us.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Pid;

use super::Watcher;

/// Replies beyond this, to a child that does not read them, are dropped.
const MOST_UNREAD: usize = 4 << 20;

pub struct Pipes<'a> {
    input: &'a [u8],
    /// What the watcher has added, which follows the input.
    replies: VecDeque<u8>,
    stdin: Option<File>,
    stdout: Option<File>,
    stderr: Option<File>,
    exit: Option<OwnedFd>,
    buffer: Vec<u8>,
}

impl<'a> Pipes<'a> {
    pub fn of(child: &mut Child, input: &'a [u8]) -> Self {
        Self {
            input,
            replies: VecDeque::new(),
            stdin: child.stdin.take().map(pipe),
            stdout: child.stdout.take().map(pipe),
            stderr: child.stderr.take().map(pipe),
            exit: exit_notice(Pid::from_child(child)),
            buffer: vec![0; 1 << 16],
        }
    }

    pub fn is_stdin_open(&self) -> bool {
        self.stdin.is_some()
    }

    /// From now on only the outputs are of interest.
    pub fn only_drain(&mut self) {
        self.stdin = None;
        self.exit = None;
    }

    /// Reads what a child that has ended left behind. A pipe holds a megabyte at most, so anything
    /// beyond that comes from a descendant, which may never stop.
    pub fn drain(&mut self, watcher: &mut dyn Watcher) {
        for _ in 0..32 {
            if !self.pump(watcher, Duration::ZERO) {
                break;
            }
        }
    }

    /// Waits up to `patience`, moves what can be moved, and says whether anything was read.
    pub fn pump(&mut self, watcher: &mut dyn Watcher, patience: Duration) -> bool {
        self.take_replies(watcher);
        self.wait(patience);
        self.feed();

        let mut any = false;
        if let Some(bytes) = read(&mut self.stdout, &mut self.buffer) {
            watcher.stdout(bytes);
            any = true;
        }
        if let Some(bytes) = read(&mut self.stderr, &mut self.buffer) {
            watcher.stderr(bytes);
            any = true;
        }
        any
    }

    fn wait(&self, mut patience: Duration) {
        let mut waits = Vec::new();
        for output in [&self.stdout, &self.stderr].into_iter().flatten() {
            waits.push(PollFd::new(output, PollFlags::IN));
        }
        if let Some(stdin) = &self.stdin
            && self.has_input()
        {
            waits.push(PollFd::new(stdin, PollFlags::OUT));
        }
        if let Some(exit) = &self.exit {
            waits.push(PollFd::new(exit, PollFlags::IN));
        }

        // With nothing to wake us, the caller must look for the exit often.
        if waits.is_empty() {
            patience = patience.min(Duration::from_millis(1));
        }
        let _ = rustix::event::poll(&mut waits, Timespec::try_from(patience).ok().as_ref());
    }

    fn has_input(&self) -> bool {
        !self.input.is_empty() || !self.replies.is_empty()
    }

    /// Closes stdin once all is written, and the watcher will have no more.
    fn take_replies(&mut self, watcher: &mut dyn Watcher) {
        match watcher.more_input() {
            Some(more) if self.replies.len() < MOST_UNREAD => self.replies.extend(more),
            None if !self.has_input() => self.stdin = None,
            _ => {}
        }
    }

    /// Writes as much input as fits.
    fn feed(&mut self) {
        let has_input = self.has_input();
        let Some(stdin) = self.stdin.as_mut().filter(|_| has_input) else {
            return;
        };

        let written = if self.input.is_empty() {
            let written = stdin.write(self.replies.as_slices().0);
            written.map(|count| drop(self.replies.drain(..count)))
        } else {
            let written = stdin.write(self.input);
            written.map(|count| self.input = &self.input[count..])
        };
        if written.is_err_and(|error| !is_transient(&error)) {
            self.stdin = None;
        }
    }
}

/// Reads what is waiting in a pipe, and closes it at its end.
fn read<'a>(pipe: &mut Option<File>, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    match pipe.as_mut()?.read(buffer) {
        Ok(length @ 1..) => Some(&buffer[..length]),
        Err(error) if is_transient(&error) => None,
        _ => {
            *pipe = None;
            None
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
    )
}

fn pipe(end: impl Into<OwnedFd>) -> File {
    let end = end.into();
    let _ = rustix::io::ioctl_fionbio(&end, true);
    end.into()
}

/// A descriptor that becomes readable when the process exits.
#[cfg(target_os = "linux")]
fn exit_notice(pid: Pid) -> Option<OwnedFd> {
    rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn exit_notice(_: Pid) -> Option<OwnedFd> {
    None
}

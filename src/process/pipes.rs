//! Feeds a child's stdin and drains its outputs on one thread, through `poll`, so that a child that never reads, or
//! never stops writing, cannot deadlock us.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Pid;

use super::Watcher;

pub struct Pipes<'a> {
    input: &'a [u8],
    stdin: Option<File>,
    outputs: [Option<File>; 2],
    exit: Option<OwnedFd>,
    buffer: Vec<u8>,
}

impl<'a> Pipes<'a> {
    pub fn of(child: &mut Child, input: &'a [u8]) -> Self {
        Self {
            input,
            stdin: child.stdin.take().map(pipe),
            outputs: [child.stdout.take().map(pipe), child.stderr.take().map(pipe)],
            exit: exit_notice(Pid::from_child(child)),
            buffer: vec![0; 1 << 16],
        }
    }

    /// From now on only the outputs are of interest.
    pub fn only_drain(&mut self) {
        (self.stdin, self.exit) = (None, None);
    }

    /// Waits up to `patience` for something to happen, moves what can be moved, and says whether anything was read.
    pub fn pump(&mut self, watcher: &mut dyn Watcher, patience: Duration) -> bool {
        let mut waits: Vec<PollFd<'_>> = self
            .outputs
            .iter()
            .flatten()
            .map(|end| PollFd::new(end, PollFlags::IN))
            .collect();
        waits.extend(
            self.stdin
                .iter()
                .map(|end| PollFd::new(end, PollFlags::OUT)),
        );
        waits.extend(
            self.exit
                .iter()
                .map(|notice| PollFd::new(notice, PollFlags::IN)),
        );
        let patience = if waits.is_empty() {
            patience.min(Duration::from_millis(1))
        } else {
            patience
        };
        let _ = rustix::event::poll(&mut waits, Timespec::try_from(patience).ok().as_ref());
        let later = |error: &io::Error| {
            matches!(
                error.kind(),
                io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
            )
        };
        match self.stdin.as_mut().map(|stdin| stdin.write(self.input)) {
            Some(Ok(written)) if written < self.input.len() => self.input = &self.input[written..],
            Some(Err(error)) if later(&error) => {}
            _ => self.stdin = None,
        }
        let mut any = false;
        for (end, is_stdout) in self.outputs.iter_mut().zip([true, false]) {
            match end.as_mut().map(|end| end.read(&mut self.buffer)) {
                Some(Ok(read @ 1..)) => {
                    any = true;
                    if is_stdout {
                        watcher.stdout(&self.buffer[..read])
                    } else {
                        watcher.stderr(&self.buffer[..read])
                    }
                }
                Some(Err(error)) if later(&error) => {}
                _ => *end = None,
            }
        }
        any
    }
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

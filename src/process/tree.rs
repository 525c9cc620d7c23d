//! Ends a process together with everything that it started.
//!
//! Signalling its group is not enough: agents give each command a session of its own. So a
//! descendant is also known by its ancestry, by a mark in its environment, and by a lock that it
//! inherited. The last two outlive the monitor, which is how the next run finds a surviving worker
//! without trusting a pid.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashSet;
use rustix::io::FdFlags;
use rustix::process::{Pid, Signal};

use super::TICK;
use super::stopwatch::Stopwatch;
use super::table::{self, Entry};
use crate::util::sync::lock;

/// Between INT and TERM.
const CLEANUP_GRACE: Duration = Duration::from_secs(10);
/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
/// A process stuck in the kernel outlasts even KILL, and must not hang the loop.
const GIVE_UP: Duration = Duration::from_secs(8);
const OBSERVE_EVERY: Duration = Duration::from_secs(1);

/// The trees that run in sessions of their own, which the terminal's signals do not reach.
static RUNNING: Mutex<Vec<Arc<Mutex<Membership>>>> = Mutex::new(Vec::new());

/// What ties processes to one work tree. Only one process at a time may run under a tag.
#[derive(Debug, Clone)]
pub struct ProcessTag {
    lock: PathBuf,
    /// The name of an environment variable. Each tag has its own, so that nested loops keep the
    /// outer mark.
    pub mark: String,
}

impl ProcessTag {
    pub fn new(lock: PathBuf) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_64(lock.as_os_str().as_encoded_bytes());

        Self {
            lock,
            mark: mark_name(hash),
        }
    }

    /// Tags a command. The file must stay open until the command has started.
    pub(super) fn attach(&self, command: &mut Command) -> io::Result<File> {
        File::options().append(true).create(true).open(&self.lock)?;
        let lock = File::open(&self.lock)?;
        lock.lock_shared()?;

        command.env(&self.mark, "1");
        own_session(command, Some(lock.as_raw_fd()));
        Ok(lock)
    }

    /// Ends whatever an earlier monitor left running, and says whether there was anything.
    pub fn end_survivors(&self) -> bool {
        self.survivors().end(short_sleep)
    }

    /// Like [`Self::end_survivors`], but they first get INT and time to clean up.
    pub fn interrupt_survivors(&self) -> bool {
        let survivors = self.survivors();
        let interrupted = survivors.interrupt(None, short_sleep);
        let ended = survivors.end(short_sleep);

        interrupted || ended
    }

    pub fn has_survivors(&self) -> bool {
        let pids: Vec<i32> = table::list().iter().map(|entry| entry.pid).collect();
        !table::inherited(&pids, &self.mark, Some(&self.lock)).is_empty()
    }

    fn survivors(&self) -> ProcessTree {
        ProcessTree::of(Membership {
            mark: Some(self.mark.clone()),
            lock: Some(self.lock.clone()),
            ..Membership::default()
        })
    }
}

fn mark_name(number: u64) -> String {
    format!("RALPH_MARK_{number:016X}")
}

fn short_sleep() {
    std::thread::sleep(TICK / 5);
}

/// Gives a command a mark of its own, by which its descendants are known once it has died.
pub(super) fn add_unique_mark(command: &mut Command) -> String {
    let mark = mark_name(fastrand::u64(..) ^ u64::from(std::process::id()));
    command.env(&mark, "1");
    mark
}

/// Makes the command lead a session, without our terminal, and inherit the descriptor `keep`.
pub(super) fn own_session(command: &mut Command, keep: Option<RawFd>) {
    let prepare = move || {
        rustix::process::setsid()?;

        if let Some(keep) = keep {
            // SAFETY: the caller keeps this descriptor open until the child has started.
            let keep = unsafe { BorrowedFd::borrow_raw(keep) };
            rustix::io::fcntl_setfd(keep, FdFlags::empty())?;
        }
        Ok(())
    };

    // SAFETY: between fork and exec the closure makes two system calls; neither allocates or locks.
    unsafe { command.pre_exec(prepare) };
}

pub(super) fn any_running() -> bool {
    !lock(&RUNNING).is_empty()
}

/// Keeps every tagged tree stopped while `wait` runs.
pub(super) fn with_all_stopped(wait: impl FnOnce()) {
    let running = lock(&RUNNING);
    let stopped: Vec<Entry> = running.iter().flat_map(|tree| lock(tree).stop()).collect();

    wait();

    for member in &stopped {
        send(member, Signal::CONT);
    }
}

fn send(member: &Entry, signal: Signal) {
    if let Some(pid) = Pid::from_raw(member.pid) {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// How the members of one tree are recognised.
#[derive(Default)]
struct Membership {
    leader: Option<i32>,
    /// No member started before this.
    since: u64,
    mark: Option<String>,
    lock: Option<PathBuf>,
    /// Members seen so far, by pid and start, so that one is still known after its parent has gone.
    known: HashSet<(i32, u64)>,
}

impl Membership {
    /// The processes that could be members.
    fn candidates(&self) -> Vec<Entry> {
        let us = rustix::process::getpid().as_raw_pid();
        let mut entries = table::list();

        let parent_of = |pid: &i32| {
            let entry = entries.iter().find(|entry| entry.pid == *pid)?;
            Some(entry.parent)
        };
        let ancestors: Vec<i32> = std::iter::successors(Some(us), parent_of)
            .take(256)
            .collect();

        entries.retain(|entry| {
            // Our other children each hold our descriptors for an instant as they start.
            let is_another_job = entry.parent == us && Some(entry.pid) != self.leader;
            entry.started >= self.since && !ancestors.contains(&entry.pid) && !is_another_job
        });
        entries
    }

    fn members(&mut self) -> Vec<Entry> {
        let mut candidates = self.candidates();
        let pids: Vec<i32> = candidates.iter().map(|entry| entry.pid).collect();
        let tagged = match &self.mark {
            Some(mark) => table::inherited(&pids, mark, self.lock.as_deref()),
            None => Vec::new(),
        };

        let is_root = |entry: &mut Entry| {
            let ids = [entry.pid, entry.group, entry.session];

            self.leader.is_some_and(|leader| ids.contains(&leader))
                || tagged.contains(&entry.pid)
                || self.known.contains(&(entry.pid, entry.started))
        };
        let mut members: Vec<Entry> = candidates.extract_if(.., is_root).collect();

        let mut next = 0;
        while let Some(&Entry { pid, .. }) = members.get(next) {
            let descends = |entry: &mut Entry| entry.parent == pid || entry.session == pid;
            members.extend(candidates.extract_if(.., descends));
            next += 1;
        }

        self.known = members
            .iter()
            .map(|entry| (entry.pid, entry.started))
            .collect();
        members
    }

    /// Stops the members, with any that they start meanwhile, and returns them.
    fn stop(&mut self) -> Vec<Entry> {
        let mut stopped: Vec<Entry> = Vec::new();

        // A member that we may not signal could go on starting others for ever.
        for _ in 0..20 {
            let mut running = self.members();
            running.retain(|member| !stopped.iter().any(|other| other.pid == member.pid));
            if running.is_empty() {
                break;
            }

            for member in &running {
                send(member, Signal::STOP);
            }
            stopped.extend(running);
        }
        stopped
    }
}

pub(super) struct ProcessTree {
    membership: Arc<Mutex<Membership>>,
    /// When the members were last noted. Those of an unmarked tree are not.
    observed: Option<Stopwatch>,
}

impl ProcessTree {
    fn of(membership: Membership) -> Self {
        Self {
            observed: membership.mark.is_some().then(Stopwatch::start),
            membership: Arc::new(Mutex::new(membership)),
        }
    }

    /// The tree of a child that has a tag, a mark from [`add_unique_mark`], or neither.
    pub fn new(leader: Pid, tag: Option<&ProcessTag>, mark: Option<String>) -> Self {
        let leader = leader.as_raw_pid();
        let mut membership = Membership {
            leader: Some(leader),
            mark: tag.map(|tag| tag.mark.clone()).or(mark),
            lock: tag.map(|tag| tag.lock.clone()),
            ..Membership::default()
        };
        if membership.mark.is_some() {
            membership.since = table::started(leader).unwrap_or(0);
        }

        let tree = Self::of(membership);
        if tag.is_some() {
            lock(&RUNNING).push(Arc::clone(&tree.membership));
        }
        tree
    }

    fn members(&self) -> Vec<Entry> {
        lock(&self.membership).members()
    }

    /// Notes the members, once a second.
    pub fn observe(&mut self) {
        if let Some(observed) = self.observed
            && observed.elapsed() > OBSERVE_EVERY
        {
            self.members();
            self.observed = Some(Stopwatch::start());
        }
    }

    /// Sends INT and waits for the members to clean up. Says whether there was anybody.
    ///
    /// Each gets it once, and what they start afterwards not at all: that is their cleaning up.
    /// The group `already_interrupted` has had it from the terminal.
    pub fn interrupt(&self, already_interrupted: Option<i32>, mut pause: impl FnMut()) -> bool {
        // They are stopped first, so that none starts a child which misses the signal.
        let members = lock(&self.membership).stop();
        for member in &members {
            if Some(member.group) != already_interrupted {
                send(member, Signal::INT);
            }
        }
        for member in &members {
            send(member, Signal::CONT);
        }

        let began = Stopwatch::start();
        while began.elapsed() < CLEANUP_GRACE && !self.members().is_empty() {
            pause();
        }
        !members.is_empty()
    }

    /// TERM, a short grace, then KILL until nobody is left. Says whether there was anybody.
    pub fn end(&self, mut pause: impl FnMut()) -> bool {
        let began = Stopwatch::start();
        let mut signalled = HashSet::default();

        loop {
            let members = self.members();
            if members.is_empty() || began.elapsed() > GIVE_UP {
                return !signalled.is_empty();
            }

            for member in &members {
                let is_new = signalled.insert(member.pid);

                if began.elapsed() > GRACE {
                    send(member, Signal::KILL);
                } else if is_new {
                    send(member, Signal::TERM);
                    send(member, Signal::CONT);
                }
            }
            pause();
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        lock(&RUNNING).retain(|tree| !Arc::ptr_eq(tree, &self.membership));
    }
}

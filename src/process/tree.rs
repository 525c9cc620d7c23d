//! Ends a process together with everything that it started.
//!
//! Signalling its group is not enough: agents give each command a session of its own. So a descendant is also known
//! by its ancestry, by a mark in its environment, and by a lock that it inherited. The last two outlive the
//! monitor, which is how the next run finds a surviving worker without trusting a pid.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use rustix::process::{Pid, Signal};

use super::table::{self, Entry};
use super::{TICK, signals};

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);

/// What ties processes to one work tree. Only one process at a time may run on a leash.
#[derive(Debug, Clone)]
pub struct ProcessTag {
    lock: PathBuf,
    /// The name of an environment variable. Each leash has its own, so that nested loops keep the outer mark.
    pub mark: String,
}

impl ProcessTag {
    pub fn new(lock: PathBuf) -> Self {
        let mark = format!(
            "RALPH_MARK_{:016X}",
            xxhash_rust::xxh3::xxh3_64(lock.as_os_str().as_encoded_bytes())
        );
        Self { lock, mark }
    }

    /// The file must stay open until the command has started.
    pub(super) fn tie(&self, command: &mut Command) -> io::Result<File> {
        File::options().append(true).create(true).open(&self.lock)?;
        let lock = File::open(&self.lock)?;
        lock.lock_shared()?;
        own_session(command.env(&self.mark, "1"), Some(lock.as_raw_fd()));
        Ok(lock)
    }

    /// Ends whatever an earlier monitor left running on this leash, and says whether there was anything.
    pub fn end_survivors(&self) -> bool {
        let mut tree = ProcessTree {
            leader: None,
            since: 0,
            tag: Some(self),
            known: HashSet::default(),
            observed: Instant::now(),
        };
        tree.end(|| std::thread::sleep(TICK / 5))
    }

    pub fn has_survivors(&self) -> bool {
        let pids: Vec<i32> = table::list().iter().map(|entry| entry.pid).collect();
        !table::inherited(&pids, &self.mark, Some(&self.lock)).is_empty()
    }
}

/// Makes the command lead a session, without our terminal, and lets it inherit the descriptor `keep`.
pub(super) fn own_session(command: &mut Command, keep: Option<RawFd>) {
    let prepare = move || {
        rustix::process::setsid()?;
        if let Some(keep) = keep {
            // SAFETY: the caller keeps this descriptor open until the child has started.
            rustix::io::fcntl_setfd(
                unsafe { BorrowedFd::borrow_raw(keep) },
                rustix::io::FdFlags::empty(),
            )?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

pub(super) struct ProcessTree<'a> {
    leader: Option<Pid>,
    /// No member started before this.
    since: u64,
    tag: Option<&'a ProcessTag>,
    /// Members seen so far, by pid and start, so that one is still known after its parent has gone.
    known: HashSet<(i32, u64)>,
    observed: Instant,
}

impl<'a> ProcessTree<'a> {
    pub fn new(leader: Pid, tag: Option<&'a ProcessTag>) -> Self {
        let since = tag
            .and_then(|_| table::entry(leader.as_raw_pid()))
            .map_or(0, |(entry, _)| entry.started);
        if tag.is_some() {
            signals::groups().push(leader);
        }
        Self {
            leader: Some(leader),
            since,
            tag,
            known: HashSet::default(),
            observed: Instant::now(),
        }
    }

    /// Notes the members, once a second.
    pub fn observe(&mut self) {
        if self.tag.is_some() && self.observed.elapsed() > Duration::from_secs(1) {
            self.members();
            self.observed = Instant::now();
        }
    }

    fn members(&mut self) -> Vec<Entry> {
        let (us, leader) = (
            std::process::id() as i32,
            self.leader.map_or(-1, Pid::as_raw_pid),
        );
        let mut others = table::list();
        let parent_of = |pid: &i32| {
            others
                .iter()
                .find(|entry| entry.pid == *pid)
                .map(|entry| entry.parent)
        };
        let ancestors: Vec<i32> = std::iter::successors(Some(us), parent_of)
            .take(256)
            .collect();
        // Our other children belong to other jobs, though each holds our descriptors for an instant as it starts.
        others.retain(|e| {
            e.started >= self.since
                && !ancestors.contains(&e.pid)
                && (e.parent != us || e.pid == leader)
        });
        let pids: Vec<i32> = others.iter().map(|entry| entry.pid).collect();
        let tied = self
            .tag
            .map(|tag| table::inherited(&pids, &tag.mark, Some(&tag.lock)))
            .unwrap_or_default();
        let mut members: Vec<Entry> = Vec::new();
        loop {
            let is_member = |entry: &mut Entry| {
                [entry.pid, entry.group, entry.session].contains(&leader)
                    || tied.contains(&entry.pid)
                    || self.known.contains(&(entry.pid, entry.started))
                    || members
                        .iter()
                        .any(|member| [entry.parent, entry.session].contains(&member.pid))
            };
            let found: Vec<Entry> = others.extract_if(.., is_member).collect();
            if found.is_empty() {
                self.known = members
                    .iter()
                    .map(|entry| (entry.pid, entry.started))
                    .collect();
                return members;
            }
            members.extend(found);
        }
    }

    /// TERM, a short grace, then KILL until nobody is left. Says whether there was anybody.
    pub fn end(&mut self, mut pause: impl FnMut()) -> bool {
        let (began, mut asked) = (Instant::now(), HashSet::default());
        loop {
            let members = self.members();
            // A process stuck in the kernel outlasts even KILL, and must not hang the loop.
            if members.is_empty() || began.elapsed() > 4 * GRACE {
                return !asked.is_empty();
            }
            for pid in members
                .iter()
                .filter_map(|member| Pid::from_raw(member.pid))
            {
                let signals: &[Signal] = match asked.insert(pid) {
                    _ if began.elapsed() > GRACE => &[Signal::KILL],
                    true => &[Signal::TERM, Signal::CONT],
                    false => &[],
                };
                signals
                    .iter()
                    .for_each(|signal| _ = rustix::process::kill_process(pid, *signal));
            }
            pause();
        }
    }
}

impl Drop for ProcessTree<'_> {
    fn drop(&mut self) {
        signals::groups().retain(|group| Some(*group) != self.leader);
    }
}

//! The processes that are running, and what they inherited. Linux has `/proc`; elsewhere `ps` and `lsof` tell.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// With the pid, this names a process for good. It is 0 where it is not known.
    pub started: u64,
}

pub use system::{entry, inherited, is_running_in, list};

#[cfg(target_os = "linux")]
mod system {
    use std::io::Read;
    use std::path::Path;

    use super::Entry;

    /// Zombies are left out: they can do nothing more.
    pub fn list() -> Vec<Entry> {
        let names = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = names.filter_map(|name| name.file_name().to_str()?.parse().ok());
        pids.filter_map(entry)
            .filter(|(_, alive)| *alive)
            .map(|(entry, _)| entry)
            .collect()
    }

    /// A process, and whether it is still alive.
    pub fn entry(pid: i32) -> Option<(Entry, bool)> {
        let mut stat = [0; 1024];
        let length = std::fs::File::open(format!("/proc/{pid}/stat"))
            .ok()?
            .read(&mut stat)
            .ok()?;
        let after_name =
            std::str::from_utf8(&stat[memchr::memrchr(b')', &stat[..length])? + 1..length]).ok()?;
        let fields: Vec<&str> = after_name.split_whitespace().take(20).collect();
        let number = |at: usize| fields.get(at)?.parse().ok();
        let started = fields.get(19)?.parse().ok()?;
        Some((
            Entry {
                pid,
                parent: number(1)?,
                group: number(2)?,
                session: number(3)?,
                started,
            },
            !"ZX".contains(fields[0]),
        ))
    }

    /// Whether a program is running with its working folder inside `folder`.
    pub fn is_running_in(program: &str, folder: &Path) -> bool {
        let is_it = |pid: i32| {
            std::fs::read_to_string(format!("/proc/{pid}/comm"))
                .is_ok_and(|name| name.trim() == program)
        };
        let is_there = |pid: i32| {
            std::fs::read_link(format!("/proc/{pid}/cwd"))
                .map_or(true, |cwd| cwd.starts_with(folder))
        };
        list()
            .iter()
            .any(|entry| is_it(entry.pid) && is_there(entry.pid))
    }

    /// Which of `pids` have `mark` in their environment or `lock` open.
    pub fn inherited(pids: &[i32], mark: &str, lock: Option<&Path>) -> Vec<i32> {
        let marked = |pid: i32| {
            let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment
                .split(|byte| *byte == 0)
                .any(|variable| variable.starts_with(mark.as_bytes()))
        };
        let holds = |pid: i32, lock: &Path| {
            let mut open = std::fs::read_dir(format!("/proc/{pid}/fd"))
                .into_iter()
                .flatten()
                .flatten();
            open.any(|descriptor| {
                std::fs::read_link(descriptor.path()).is_ok_and(|target| target == lock)
            })
        };
        pids.iter()
            .copied()
            .filter(|pid| marked(*pid) || lock.is_some_and(|lock| holds(*pid, lock)))
            .collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::Path;

    use super::Entry;
    use crate::process::Process;

    fn lines(argv: &[&str]) -> Vec<String> {
        let output = Process {
            interruptible: false,
            ..Process::new(argv, Path::new("/"))
        }
        .output();
        String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default())
            .lines()
            .map(String::from)
            .collect()
    }

    pub fn list() -> Vec<Entry> {
        let read = |line: &String| {
            let [pid, parent, group, state] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let (pid, parent, group) =
                (pid.parse().ok()?, parent.parse().ok()?, group.parse().ok()?);
            (!state.starts_with('Z')).then_some(Entry {
                pid,
                parent,
                group,
                session: group,
                started: 0,
            })
        };
        lines(&["/bin/ps", "-axo", "pid=,ppid=,pgid=,stat="])
            .iter()
            .filter_map(read)
            .collect()
    }

    pub fn entry(_: i32) -> Option<(Entry, bool)> {
        None
    }

    pub fn is_running_in(program: &str, _: &Path) -> bool {
        !lines(&["/usr/bin/pgrep", "-x", program]).is_empty()
    }

    pub fn inherited(pids: &[i32], mark: &str, lock: Option<&Path>) -> Vec<i32> {
        let mut found = lines(&["/bin/ps", "-axEww", "-o", "pid=,command="]);
        found.retain(|line| line.contains(mark));
        found.extend(
            lock.into_iter()
                .flat_map(|lock| lines(&["/usr/sbin/lsof", "-t", &lock.to_string_lossy()])),
        );
        found
            .iter()
            .filter_map(|line| line.split_whitespace().next()?.parse().ok())
            .filter(|pid| pids.contains(pid))
            .collect()
    }
}

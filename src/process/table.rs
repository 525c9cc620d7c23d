//! The processes that are running, and what they inherited.

use std::collections::HashMap;
use std::ffi::OsString;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// With the pid, this names a process for good. A later start has a number no smaller.
    pub started: u64,
}

/// What can be seen of another process.
pub struct Surroundings {
    pub parent: i32,
    pub variables: HashMap<OsString, OsString>,
}

pub use system::{inherited, is_running_in, list, started, surroundings};

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::OsStr;
    use std::path::Path;

    use procfs::process::{FDTarget, Process, Stat};

    use super::{Entry, Surroundings};

    /// Zombies are left out: they can do nothing more.
    fn living() -> impl Iterator<Item = (Process, Stat)> {
        let processes = procfs::process::all_processes().into_iter().flatten();

        processes.flatten().filter_map(|process| {
            let stat = process.stat().ok()?;
            let is_dead = matches!(stat.state, 'Z' | 'X');
            (!is_dead).then_some((process, stat))
        })
    }

    pub fn list() -> Vec<Entry> {
        living()
            .map(|(_, stat)| Entry {
                pid: stat.pid,
                parent: stat.ppid,
                group: stat.pgrp,
                session: stat.session,
                started: stat.starttime,
            })
            .collect()
    }

    pub fn started(pid: i32) -> Option<u64> {
        let stat = Process::new(pid).ok()?.stat().ok()?;
        Some(stat.starttime)
    }

    pub fn surroundings(pid: i32) -> Option<Surroundings> {
        let process = Process::new(pid).ok()?;
        Some(Surroundings {
            parent: process.stat().ok()?.ppid,
            variables: process.environ().unwrap_or_default().into_iter().collect(),
        })
    }

    /// Whether a program is running with its working folder inside `folder`, or out of our sight.
    pub fn is_running_in(program: &str, folder: &Path) -> bool {
        living().any(|(process, stat)| {
            stat.comm == program && process.cwd().ok().is_none_or(|cwd| cwd.starts_with(folder))
        })
    }

    /// Which of `pids` have the variable `mark` in their environment, or `lock` open.
    pub fn inherited(pids: &[i32], mark: &str, lock: Option<&Path>) -> Vec<i32> {
        pids.iter()
            .filter_map(|pid| Process::new(*pid).ok())
            .filter(|process| {
                has_variable(process, mark) || lock.is_some_and(|lock| has_open(process, lock))
            })
            .map(|process| process.pid)
            .collect()
    }

    fn has_variable(process: &Process, name: &str) -> bool {
        process
            .environ()
            .is_ok_and(|variables| variables.contains_key(OsStr::new(name)))
    }

    fn has_open(process: &Process, file: &Path) -> bool {
        let Ok(descriptors) = process.fd() else {
            return false;
        };

        // procfs gives a descriptor's path with anything that is not UTF-8 replaced.
        let file = file.to_string_lossy();
        descriptors
            .flatten()
            .any(|open| matches!(open.target, FDTarget::Path(path) if path == Path::new(&*file)))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::Path;

    use sysinfo::{
        Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
    };

    use super::{Entry, Surroundings};

    fn read(which: ProcessesToUpdate<'_>, details: ProcessRefreshKind) -> Option<System> {
        let mut system = System::new().ok()?;
        system.refresh_processes_specifics(which, true, details);
        Some(system)
    }

    /// Zombies are left out: they can do nothing more.
    fn living(system: &Option<System>) -> impl Iterator<Item = &Process> {
        system
            .iter()
            .flat_map(|system| system.processes().values())
            .filter(|process| process.status() != ProcessStatus::Zombie)
    }

    fn entry(process: &Process) -> Option<Entry> {
        let pid = process.pid().as_u32() as i32;
        let group = crate::process::ids::group_of(pid);
        if pid == 0 || group < 0 {
            return None;
        }

        Some(Entry {
            pid,
            parent: process.parent().map_or(0, |pid| pid.as_u32() as i32),
            group,
            session: process.session_id().map_or(group, |id| id.as_u32() as i32),
            started: process.start_time(),
        })
    }

    pub fn list() -> Vec<Entry> {
        let system = read(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
        living(&system).filter_map(entry).collect()
    }

    pub fn started(pid: i32) -> Option<u64> {
        let pid = Pid::from_u32(pid as u32);
        let details = ProcessRefreshKind::nothing();
        let system = read(ProcessesToUpdate::Some(&[pid]), details)?;

        system.process(pid).map(Process::start_time)
    }

    pub fn surroundings(pid: i32) -> Option<Surroundings> {
        let pid = Pid::from_u32(pid as u32);
        let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        let system = read(ProcessesToUpdate::Some(&[pid]), details)?;
        let process = system.process(pid)?;

        let pairs = process.environ().iter();
        let pairs = pairs.filter_map(|variable| variable.to_str()?.split_once('='));
        Some(Surroundings {
            parent: process.parent().map_or(0, |pid| pid.as_u32() as i32),
            variables: pairs
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        })
    }

    /// Whether a program is running with its working folder inside `folder`, or out of our sight.
    pub fn is_running_in(program: &str, folder: &Path) -> bool {
        let details = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
        let system = read(ProcessesToUpdate::All, details);

        living(&system).any(|process| {
            process.name() == program && process.cwd().is_none_or(|cwd| cwd.starts_with(folder))
        })
    }

    /// Which of `pids` have the variable `mark` in their environment, or `lock` open.
    pub fn inherited(pids: &[i32], mark: &str, lock: Option<&Path>) -> Vec<i32> {
        let pids: Vec<Pid> = pids.iter().map(|pid| Pid::from_u32(*pid as u32)).collect();
        let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        let system = read(ProcessesToUpdate::Some(&pids), details);
        let holders = lock.map(holders_of).unwrap_or_default();

        let is_marked = |process: &Process| {
            let mut variables = process.environ().iter();
            variables.any(|variable| variable.as_encoded_bytes().starts_with(mark.as_bytes()))
        };
        living(&system)
            .filter(|process| is_marked(process) || holders.contains(&process.pid().as_u32()))
            .map(|process| process.pid().as_u32() as i32)
            .collect()
    }

    #[cfg(target_os = "macos")]
    fn holders_of(file: &Path) -> Vec<u32> {
        libproc::processes::pids_by_path(file, false, false).unwrap_or_default()
    }

    #[cfg(not(target_os = "macos"))]
    fn holders_of(_: &Path) -> Vec<u32> {
        Vec::new()
    }
}

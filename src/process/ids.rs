//! The ids of a process's group and session.
//!
//! In a container or a sandbox, one that was made outside reads as 0. rustix's `Pid` cannot hold
//! that, and its calls do not check, so these are plain numbers from libc.

/// To the system calls, the process that asks.
const US: i32 = 0;

pub fn own_group() -> i32 {
    group_of(US)
}

/// Negative if the process has gone.
pub(super) fn group_of(pid: i32) -> i32 {
    // SAFETY: the call takes a number and returns one.
    unsafe { libc::getpgid(pid) }
}

/// The pid of our session's leader, which is the session's id.
pub(super) fn session_leader() -> i32 {
    // SAFETY: the call takes a number and returns one.
    unsafe { libc::getsid(US) }
}

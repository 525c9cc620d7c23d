//! Turns Ctrl-C, TERM and HUP into a flag, so that the loop can end its children and record why
//! before it exits. Ctrl-Z is passed on to the children that the terminal no longer reaches.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::{TICK, stopwatch, tree};
use crate::util::error::{Error, Result, exit};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Whether a worker or a check is running.
pub fn has_children() -> bool {
    tree::any_running()
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub fn set_interrupted(interrupted: bool) {
    INTERRUPTED.store(interrupted, Ordering::Relaxed);
}

/// Sleeps, unless an interrupt comes first.
pub fn sleep(length: Duration) {
    let began = Instant::now();

    while let Some(left) = length.checked_sub(began.elapsed())
        && !interrupted()
    {
        std::thread::sleep(left.min(TICK));
    }
}

/// Makes a write beyond the file size limit an error like a full disk, rather than our end.
pub fn survive_size_limit() {
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

pub fn listen() {
    static ONCE: Once = Once::new();

    ONCE.call_once(|| {
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
            // `nohup` asks us to outlive the terminal by starting us with HUP ignored.
            if signal == SIGHUP && is_ignored(signal) {
                continue;
            }
            let _ = signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED));
        }

        if let Ok(mut suspensions) = Signals::new([SIGTSTP]) {
            std::thread::spawn(move || {
                for _ in suspensions.forever() {
                    suspend();
                }
            });
        }
    });
}

/// Does what the terminal does on Ctrl-Z, for when that key reaches us as a key. Returns once we
/// have been continued.
pub fn suspend_group() {
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
    // It is another thread that stops us.
    std::thread::sleep(6 * TICK);
}

/// Stops our children and ourselves, and returns once we have been continued.
fn suspend() {
    stopwatch::paused(|| {
        tree::with_all_stopped(|| {
            let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
        });
    });
}

/// Lets INT reach a command. A shell starts a background job with INT ignored, children inherit
/// that, and a script cannot trap a signal that was ignored when it started.
pub(super) fn allow_interrupt(command: &mut Command) {
    if !is_ignored(SIGINT) {
        return;
    }

    // SAFETY: `signal` is async-signal-safe, so it may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(SIGINT, libc::SIG_DFL);
            Ok(())
        });
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn require_not_interrupted() -> Result<()> {
    if interrupted() {
        return Err(Error::new("it was interrupted").exits(exit::INTERRUPTED));
    }
    Ok(())
}

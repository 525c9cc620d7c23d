//! Turns Ctrl-C, TERM and HUP into a flag, so that the loop can end its children and record why before it exits.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGXFSZ};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// The process groups that we started and that the terminal therefore no longer reaches.
pub(super) fn groups() -> MutexGuard<'static, Vec<Pid>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn has_children() -> bool {
    !groups().is_empty()
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Sleeps, unless an interrupt comes first.
pub fn sleep(length: Duration) {
    let began = Instant::now();
    while let Some(left) = length
        .checked_sub(began.elapsed())
        .filter(|_| !interrupted())
    {
        std::thread::sleep(left.min(super::TICK));
    }
}

pub fn set_interrupted(interrupted: bool) {
    INTERRUPTED.store(interrupted, Ordering::Relaxed);
}

/// Makes a write beyond the file size limit an error like a full disk, rather than the end of the process.
pub fn survive_size_limit() {
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

pub fn listen() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
            let _ = signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED));
        }
        let Ok(mut suspensions) = signal_hook::iterator::Signals::new([SIGTSTP]) else {
            return;
        };
        let pass_on = |signal: Signal| {
            groups()
                .iter()
                .for_each(|g| _ = rustix::process::kill_process_group(*g, signal))
        };
        std::thread::spawn(move || {
            for _ in suspensions.forever() {
                pass_on(Signal::STOP);
                let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
                pass_on(Signal::CONT);
            }
        });
    });
}

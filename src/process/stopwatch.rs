//! Measures the time in which our children could run.
//!
//! Ctrl-Z stops them along with us, so a plain `Instant` would time out a worker that has had no
//! chance to work. A laptop's sleep needs no care here: `Instant` stands still through it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::util::sync::lock;

struct Suspensions {
    /// The length of those that are over.
    total: Duration,
    /// When the present one began.
    began: Option<Instant>,
}

static SUSPENSIONS: Mutex<Suspensions> = Mutex::new(Suspensions {
    total: Duration::ZERO,
    began: None,
});

/// Like `Instant`, but time spent suspended does not count.
#[derive(Debug, Clone, Copy)]
pub struct Stopwatch(Instant);

impl Stopwatch {
    pub fn start() -> Self {
        Self(now())
    }

    pub fn elapsed(self) -> Duration {
        now().saturating_duration_since(self.0)
    }
}

fn now() -> Instant {
    let suspensions = lock(&SUSPENSIONS);
    suspensions.began.unwrap_or_else(Instant::now) - suspensions.total
}

/// Holds every stopwatch still while `suspend` runs.
///
/// They are held beforehand because all threads wake together, and another may look at its
/// stopwatch before this one has noted how long the suspension was.
pub(super) fn paused(suspend: impl FnOnce()) {
    let began = Instant::now();
    lock(&SUSPENSIONS).began = Some(began);

    suspend();

    let mut suspensions = lock(&SUSPENSIONS);
    suspensions.total += began.elapsed();
    suspensions.began = None;
}

//! A process that runs beside us until it is dropped, and is then ended with all of its children.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::{Ending, Tail, Watcher};
use crate::util::sync::lock;

pub struct Background {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    output: Mutex<Tail>,
    must_end: AtomicBool,
    ending: Mutex<Option<String>>,
}

impl Background {
    /// `run` is called on a thread of its own, and runs the process with the watcher that it is given.
    pub fn start(
        run: impl FnOnce(&mut dyn Watcher) -> std::io::Result<Ending> + Send + 'static,
    ) -> Self {
        let shared = Arc::new(Shared {
            output: Mutex::new(Tail::new(4000)),
            must_end: AtomicBool::new(false),
            ending: Mutex::default(),
        });
        let own = shared.clone();
        let thread = std::thread::spawn(move || {
            let ending = match run(&mut &*own) {
                Ok(ending) => ending.to_string(),
                Err(error) => format!("could not start: {error}"),
            };
            *lock(&own.ending) = Some(ending);
        });
        Self {
            shared,
            thread: Some(thread),
        }
    }

    /// How it ended, if it has.
    pub fn ending(&self) -> Option<String> {
        lock(&self.shared.ending).clone()
    }

    /// The end of what it has printed.
    pub fn output(&self) -> String {
        lock(&self.shared.output).text()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.shared.must_end.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Watcher for &Shared {
    fn stdout(&mut self, bytes: &[u8]) {
        lock(&self.output).stdout(bytes);
    }

    /// Some dev servers end when their stdin does.
    fn more_input(&mut self) -> Option<Vec<u8>> {
        Some(Vec::new())
    }

    fn has_seen_enough(&mut self) -> bool {
        self.must_end.load(Ordering::Relaxed)
    }
}

//! Runs a query that its author may have made endless, within a bound of time and memory.
//!
//! A thread cannot be stopped from outside, so after a refusal the caller must let the process end. The MCP
//! server, which must live on, runs these queries in a child process.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use crate::util::error::{Error, IoContext, Result};

const TIME: Duration = Duration::from_secs(10);
const MEMORY: usize = 512 << 20;

/// `input` is the size of the board, which raises both bounds.
pub fn run(
    input: usize,
    query: impl FnOnce() -> Result<String> + Send + 'static,
) -> Result<String> {
    let (time, memory) = (
        TIME + Duration::from_secs(input as u64 / 10_000_000),
        MEMORY + 16 * input,
    );
    let refuse =
        |cause: String| Error::new(cause).hint("look for endless recursion, or narrow the query");
    // One allocation too large for the machine aborts; leave with an ordinary failure instead.
    let _ = signal_hook::flag::register_conditional_shutdown(
        signal_hook::consts::SIGABRT,
        1,
        Arc::new(AtomicBool::new(true)),
    );
    std::panic::set_hook(Box::new(|_| {}));
    let (sender, receiver) = mpsc::channel();
    // The stack is only address space until used, and larger than the bound so that recursion meets the bound first.
    let thread = std::thread::Builder::new().stack_size(2 * MEMORY);
    thread
        .spawn(move || sender.send(query()))
        .to("start", "the query")?;
    let started = Instant::now();
    loop {
        match receiver.recv_timeout(Duration::from_millis(20)) {
            Ok(answer) => return answer,
            Err(mpsc::RecvTimeoutError::Disconnected) => {
                return Err(refuse("the query could not be evaluated".into()));
            }
            Err(_) if started.elapsed() > time => {
                return Err(refuse(format!(
                    "the query was stopped at its limit of {} seconds",
                    time.as_secs()
                )));
            }
            Err(_) if resident() > memory => {
                return Err(refuse(format!(
                    "the query was stopped at its limit of {} MB of memory",
                    memory >> 20
                )));
            }
            Err(_) => {}
        }
    }
}

/// This process's memory in bytes, or 0 where there is no `/proc`.
fn resident() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes = status.lines().find_map(|line| {
        line.strip_prefix("VmRSS:")?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    });
    kilobytes.unwrap_or(0usize) << 10
}

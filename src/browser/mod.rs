//! Looks at a project's pages as a person would: in a real browser, on a server that we start.

mod chrome;
mod connection;
pub mod look;
mod outline;
pub mod route;
mod server;
mod tab;
mod traffic;

pub use chrome::Browser;
pub use server::Server;
pub use tab::{Miss, Patience, Seen};

use crate::process::exec_env::ExecEnv;
use crate::process::tree::ProcessTag;

/// They have tags of their own, so that ending one ends neither the other nor a worker.
fn tag(exec: &ExecEnv, name: &str) -> ProcessTag {
    ProcessTag::new(exec.scratch.join(format!("{name}.lock")))
}

/// Ends a server or a browser that has outlived its monitor.
pub fn end_survivors(exec: &ExecEnv) {
    for name in [server::TAG, chrome::TAG] {
        tag(exec, name).end_survivors();
    }
}

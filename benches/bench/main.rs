//! Times whole processes, and prints the tables of docs/performance.md. Every worker is scripted.
//!
//! `cargo bench` runs every part, and `cargo bench -- board cycle` some. It needs jq, GNU time,
//! Python and Chromium.
//! `BACKLOG` may name the `backlog` program of the npm package backlog.md, and `GRAPH` a board
//! whose graph is to be timed with jobs.

mod board;
mod evidence;
#[path = "../../tests/e2e/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod monitor;
mod scale;
mod screen;
mod worktree;

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let parts: [(&str, fn()); 10] = [
        ("board", board::speed),
        ("lint", board::lint),
        ("screen", screen::screen),
        ("cycle", monitor::cycle),
        ("worktree", worktree::worktree),
        ("evidence", evidence::evidence),
        ("scale", scale::scale),
        ("memory", monitor::memory),
        ("jobs", monitor::jobs),
        ("hosts", monitor::hosts),
    ];
    // `cargo test --all-targets` runs this too, without the flag.
    for (name, part) in parts
        .into_iter()
        .filter(|_| std::env::args().any(|arg| arg == "--bench"))
    {
        if wanted.is_empty() || wanted.iter().any(|part| part == name) {
            println!("\n## {name}\n");
            part();
        }
    }
}

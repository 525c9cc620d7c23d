//! The programs `workboard` and `ralphloop`.
//!
//! Their commands, flags, exit codes and JSON are the interface. The library offers only their entry points, so that
//! everything behind them can change.

mod agent;
mod board;
mod chat;
mod checks;
mod cli;
mod clock;
mod config;
mod demo;
mod doctor;
mod editor;
mod error;
mod files;
#[cfg(fuzzing)]
pub mod fuzz;
mod git;
mod init;
mod json;
mod markdown;
mod monitor;
mod plan;
mod process;
mod report;
mod skills;
mod state;
mod summary;
mod text;
mod view;

pub use cli::{ralphloop, workboard};

/// Property tests draw the same cases on every run. `PROPTEST_CASES` asks for more.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let cases = std::env::var("PROPTEST_CASES")
        .ok()
        .and_then(|cases| cases.parse().ok())
        .unwrap_or(cases);
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

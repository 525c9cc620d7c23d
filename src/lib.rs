//! The programs `workboard` and `ralphloop`.
//!
//! Their commands, flags, exit codes and JSON are the interface. The library offers only their
//! entry points, so that everything behind them can change.

mod agent;
mod board;
mod browser;
mod checks;
mod cli;
mod commands;
mod config;
mod cycle;
#[cfg(fuzzing)]
pub mod fuzz;
mod git;
mod journal;
mod land;
mod model;
mod process;
mod proof;
mod run;
mod skills;
mod source;
mod ui;
mod util;
mod workspace;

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

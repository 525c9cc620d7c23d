//! End-to-end tests, on real repositories and real processes. Only the model is scripted.

mod audit;
mod board;
mod control;
mod crashes;
mod formats;
mod harness;
mod import;
mod kills;
mod limits;
mod loops;
mod mcp;
mod merge;
mod parallel;
mod planning;
mod processes;
mod proof;
mod quoted;
mod reading;
mod real_agents;
mod released;
mod shared;
mod soak;
mod stories;
mod terminal;
mod views;
mod work;

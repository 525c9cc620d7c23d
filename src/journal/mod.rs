//! The journal is the only channel: the loop, and every command that steers it, append to it, and
//! all fold it into the same history.

pub mod branch_board;
pub mod control;
pub mod event;
pub mod history;
pub mod inbox;
pub mod log;
pub mod past;
pub mod recorder;
pub mod reporter;
pub mod state;
pub mod v1;

//! What each command does, apart from parsing its arguments and printing its answer.

pub mod by_hand;
pub mod demo;
pub mod doctor;
pub mod editor;
pub mod forecast;
pub mod init;
pub mod plan;
pub mod preview;
pub mod prompt;
pub mod report;
pub mod scores;
pub mod start;
pub mod steer;
mod test_command;
pub mod verify;

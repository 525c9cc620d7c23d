//! What each command does, apart from parsing its arguments and printing its answer.

pub mod by_hand;
pub mod demo;
pub mod doctor;
pub mod editor;
pub mod init;
pub mod plan;
pub mod report;

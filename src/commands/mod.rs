//! What each command does, apart from parsing its arguments and printing its answer.

pub mod app_settings;
pub mod bedtime;
pub mod by_hand;
mod check_settings;
pub mod deliver;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod editor;
pub mod forecast;
pub mod grade;
pub mod init;
pub mod landed;
mod landing;
pub mod look;
pub mod needs;
pub mod opening;
pub mod plan;
pub mod preview;
pub mod prompt;
pub mod report;
pub mod scores;
pub mod show;
pub mod start;
pub mod steer;
pub mod undo;
pub mod verify;

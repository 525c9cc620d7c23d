//! Plumbing that knows nothing of boards or loops.

pub mod clock;
pub mod copy;
pub mod error;
pub mod files;
pub mod json;
pub mod markdown;
pub mod mirror;
pub mod relocation;
pub mod secrets;
pub mod sync;
pub mod text;

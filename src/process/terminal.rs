//! Lends the terminal to a program that may ask for a passphrase on it.
//!
//! The chat reads the same terminal. Without this, it would take the passphrase for a question, show
//! it, and send it to an agent.

use std::sync::{Mutex, MutexGuard, OnceLock};

use crate::util::sync::lock;

/// How the chat gives the terminal up, and takes it back.
pub struct Reader {
    pub let_go: fn(),
    pub take_back: fn(),
}

static READER: OnceLock<Reader> = OnceLock::new();
static IN_USE: Mutex<()> = Mutex::new(());

pub fn set_reader(reader: Reader) {
    let _ = READER.set(reader);
}

pub fn has_reader() -> bool {
    READER.get().is_some()
}

/// The reader holds this while it reads, and so waits while the terminal is lent.
pub fn hold() -> MutexGuard<'static, ()> {
    lock(&IN_USE)
}

pub fn lend<T>(borrower: impl FnOnce() -> T) -> T {
    let Some(reader) = READER.get() else {
        return borrower();
    };
    let _in_use = hold();
    (reader.let_go)();
    let result = borrower();
    (reader.take_back)();
    result
}

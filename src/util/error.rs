//! The one way to report a failure: a cause, what to type next, and the exit code that goes with
//! it.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use crate::util::text;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit codes of both programs.
pub mod exit {
    pub const OK: u8 = 0;
    pub const FAILED: u8 = 1;
    pub const USAGE: u8 = 2;
    /// Nothing is startable, or a person has to act.
    pub const NEEDS_PERSON: u8 = 3;
    pub const INTERRUPTED: u8 = 130;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    pub exit: u8,
    pub cause: String,
    pub hints: Vec<String>,
}

impl Error {
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            exit: exit::FAILED,
            cause: cause.into(),
            hints: Vec::new(),
        }
    }

    pub fn usage(cause: impl Into<String>) -> Self {
        Self::new(cause).exits(exit::USAGE)
    }

    pub fn needs_person(cause: impl Into<String>) -> Self {
        Self::new(cause).exits(exit::NEEDS_PERSON)
    }

    pub fn exits(self, exit: u8) -> Self {
        Self { exit, ..self }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Adds a "did you mean" when one of `known` is close to `word`.
    pub fn suggest<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match text::closest(word, known) {
            Some(near) => Self {
                cause: format!("{} (did you mean `{near}`?)", self.cause),
                ..self
            },
            None => self,
        }
    }

    /// Says where the cause was found.
    pub fn within(self, place: impl Display) -> Self {
        Self {
            cause: format!("{place}: {}", self.cause),
            ..self
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error: {}", text::clean(&self.cause))?;
        for hint in &self.hints {
            write!(f, "\nhint: {}", text::clean(hint))?;
        }
        Ok(())
    }
}

/// Turns an I/O failure into an [`Error`] that names the action and the file.
pub trait IoContext<T> {
    fn to(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn to(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let hint = match error.kind() {
                io::ErrorKind::NotFound => "check the path",
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    "check its permissions and those of its folder, then try again"
                }
                io::ErrorKind::StorageFull
                | io::ErrorKind::QuotaExceeded
                | io::ErrorKind::FileTooLarge => "free some disk space, then try again",
                _ => "mend that, then try again",
            };

            Error::new(format!(
                "cannot {action} {}: {error}",
                path.as_ref().display()
            ))
            .hint(hint)
        })
    }
}

//! One file of a task's change: what it is to the tests, what it held before, and what it holds
//! now.

use crate::git::Git;
use crate::git::objects::Entry;
use crate::source::{Language, Source, Test};
use crate::util::files;

/// A larger file is taken out like any other, but not read.
const READ_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Test,
    /// It changes how the tests are run.
    Setup,
    /// It changes what is installed.
    Dependencies,
    Source,
}

/// One side of a changed file. Both parts are missing if it is absent or unread.
#[derive(Default)]
pub struct Side {
    pub text: Option<String>,
    pub source: Option<Source>,
}

impl Side {
    pub fn of(path: &str, bytes: Option<Vec<u8>>) -> Self {
        let decoded = bytes.and_then(|bytes| files::decode(bytes).ok());
        let text = decoded.map(|(text, _)| text.replace("\r\n", "\n"));
        Self {
            source: text.as_ref().and_then(|text| Source::parse(path, text)),
            text,
        }
    }

    /// A file as it is now.
    pub fn on_disk(git: &Git, path: &str) -> Self {
        let file = git.path(path);
        let about = file.symlink_metadata();
        let is_readable = about.is_ok_and(|file| file.is_file() && file.len() <= READ_BYTES);
        if !is_readable {
            return Self::default();
        }
        Self::of(path, std::fs::read(file).ok())
    }

    pub fn tests(&self) -> &[Test] {
        self.source.as_ref().map_or(&[], Source::tests)
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }
}

pub struct ChangedFile {
    pub path: String,
    pub role: Role,
    /// What the base has.
    pub before: Entry,
    pub old: Side,
    pub new: Side,
    pub is_deleted: bool,
    /// The file with the tests run the old way, if the change runs them another.
    pub old_setup: Option<Version>,
}

impl ChangedFile {
    pub fn is_new(&self) -> bool {
        self.before.is_absent()
    }

    pub fn as_before(&self) -> (String, Version) {
        (self.path.clone(), Version::Committed(self.before.clone()))
    }

    pub fn is_rust(&self) -> bool {
        Language::of(&self.path) == Some(Language::Rust)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Version {
    /// As a commit has it, which may be not at all.
    Committed(Entry),
    Text(String),
}

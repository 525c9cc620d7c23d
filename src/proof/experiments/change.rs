//! A task's change, file by file: what each is to the tests, and what it held before and holds now.

use super::setup;
use crate::checks::Check;
use crate::git::Git;
use crate::git::names::folders_of;
use crate::git::objects::Entry;
use crate::model::kinds;
use crate::source::revision::Tests;
use crate::source::{Language, Source, Test, names};
use crate::util::error::Result;
use crate::util::files;
use crate::workspace::swap::{Trial, Version};

/// A larger change gets no experiment.
pub const MOST_FILES: usize = 1000;

/// A larger file is swapped like any other, but not read.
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
    fn of(path: &str, bytes: Option<Vec<u8>>) -> Self {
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

pub struct Change {
    pub files: Vec<ChangedFile>,
}

impl Change {
    /// `before` is what the base has at each changed path, and the tree holds what is there now.
    pub fn read(git: &Git, before: Vec<Entry>, checks: &[Check]) -> Result<Self> {
        let scripts = setup::scripts_of(checks);
        let is_telling = |path: &str| {
            Language::of(path).is_some() || names::is_test_file(path) || setup::may_hold(path)
        };

        let mut files = Vec::new();
        for entry in before {
            let on_disk = git.path(&entry.path).symlink_metadata();
            if entry.is_submodule() || on_disk.as_ref().is_ok_and(|file| file.is_dir()) {
                continue;
            }
            let mut new = Side::default();
            if is_telling(&entry.path) {
                new = Side::on_disk(git, &entry.path);
            }
            files.push(ChangedFile {
                path: entry.path.clone(),
                role: Role::Source,
                before: entry,
                old: Side::default(),
                new,
                is_deleted: on_disk.is_err(),
                old_setup: None,
            });
        }

        read_old_sides(git, &mut files)?;
        for file in &mut files {
            file.old_setup = setup::as_before(file, &scripts);
            file.role = role(file, &scripts);
        }
        Ok(Self { files })
    }

    pub fn has(&self, role: Role) -> bool {
        self.files.iter().any(|file| file.role == role)
    }

    pub fn old_tests(&self) -> Tests<'_> {
        Tests::of(self.files.iter().flat_map(|file| &file.old.source))
    }

    pub fn new_tests(&self) -> Tests<'_> {
        Tests::of(self.files.iter().flat_map(|file| &file.new.source))
    }

    /// The tests that it added or changed, each with its file. One that only moved is neither.
    pub fn written_tests(&self) -> Vec<(&ChangedFile, &Test)> {
        let old = self.old_tests();
        let mut written = Vec::new();
        for file in &self.files {
            let tests = file.new.tests().iter().filter(|test| !old.has(test));
            written.extend(tests.map(|test| (file, test)));
        }
        written
    }

    /// Whether any test, helper or fixture is new or different.
    pub fn has_tests(&self) -> bool {
        let is_test = |file: &ChangedFile| file.role == Role::Test && !file.is_deleted;
        self.files.iter().any(is_test) || !self.written_tests().is_empty()
    }

    /// Whether a file stays in every trial, so that no check uninstalls a dependency.
    pub fn is_pinned(&self, file: &ChangedFile) -> bool {
        let has_lockfile = || self.files.iter().any(|file| kinds::is_lockfile(&file.path));
        file.role == Role::Dependencies || (setup::is_manifest(&file.path) && has_lockfile())
    }

    /// All of it taken out.
    pub fn taken_out(&self) -> Trial {
        let files = self.files.iter().filter(|file| !self.is_pinned(file));
        files.map(ChangedFile::as_before).collect()
    }
}

/// Why a change to these paths cannot be swapped, if it cannot.
pub fn obstacle(before: &[Entry]) -> Option<String> {
    if before.len() > MOST_FILES {
        return Some(format!("it changes more than {MOST_FILES} files"));
    }

    let is_changed = |path: &str| before.iter().any(|entry| entry.path == path);
    let mut folders = before.iter().flat_map(|entry| folders_of(&entry.path));
    let both = folders.find(|folder| is_changed(folder.trim_end_matches('/')))?;
    Some(format!(
        "{both} is a folder on one side of the change, and a file on the other"
    ))
}

fn read_old_sides(git: &Git, files: &mut [ChangedFile]) -> Result<()> {
    let is_wanted = |file: &&mut ChangedFile| {
        let has_counterpart =
            file.new.text.is_some() || (file.is_deleted && Language::of(&file.path).is_some());
        has_counterpart && !file.is_new() && !file.before.is_link()
    };
    let wanted: Vec<&mut ChangedFile> = files.iter_mut().filter(is_wanted).collect();
    let ids: Vec<&str> = wanted.iter().map(|file| &*file.before.id).collect();
    let blobs = git.read_blobs(&ids)?;

    for (file, blob) in wanted.into_iter().zip(blobs) {
        file.old = Side::of(&file.path, Some(blob));
    }
    Ok(())
}

fn role(file: &ChangedFile, scripts: &[String]) -> Role {
    if kinds::is_lockfile(&file.path) || setup::changes_dependencies(file) {
        Role::Dependencies
    } else if file.old_setup.is_some() {
        Role::Setup
    } else if names::is_test_file(&file.path) || setup::is_checking_script(&file.path, scripts) {
        Role::Test
    } else {
        Role::Source
    }
}

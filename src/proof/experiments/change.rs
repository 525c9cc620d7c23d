//! A task's change, read file by file.

use super::changed_file::{ChangedFile, Role, Side, Version};
use super::scripts::Scripts;
use super::setup;
use crate::checks::Check;
use crate::git::Git;
use crate::git::names::folders_of;
use crate::git::objects::Entry;
use crate::model::kinds;
use crate::source::revision::Tests;
use crate::source::{Language, Test, names};
use crate::util::error::Result;

/// A larger change gets no experiment.
pub const MOST_FILES: usize = 1000;

/// The files that are to differ from the task's own.
pub type Trial = std::collections::BTreeMap<String, Version>;

pub struct Change {
    pub files: Vec<ChangedFile>,
}

impl Change {
    /// `before` is what the base has at each changed path, and the tree holds what is there now.
    pub fn read(git: &Git, before: Vec<Entry>, checks: &[Check]) -> Result<Self> {
        let scripts = Scripts::of(git, checks, before.iter().map(|entry| &*entry.path));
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
            file.old_setup = setup::as_before(file, &scripts.names);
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

/// Why a change to these paths cannot be tried, if it cannot.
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

fn role(file: &ChangedFile, scripts: &Scripts) -> Role {
    if kinds::is_lockfile(&file.path) || setup::changes_dependencies(file) {
        Role::Dependencies
    } else if file.old_setup.is_some() {
        Role::Setup
    } else if names::is_test_file(&file.path) || scripts.is_checking(&file.path) {
        Role::Test
    } else {
        Role::Source
    }
}

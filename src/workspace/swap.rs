//! Puts other versions of a task's files in the tree for a while, and then its own again.
//!
//! A copy of each file, and a list of them, is on disk before any is touched, so [`put_back`] can
//! finish the job after a kill. The copies are of the bytes: git's would come back through its
//! filters, with other line ends.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{Workspace, kept, layout};
use crate::git::Paths;
use crate::git::index::OwnIndex;
use crate::git::names;
use crate::git::objects::Entry;
use crate::journal::state::StateFolder;
use crate::util::copy::{copy_file, remove_path};
use crate::util::error::{IoContext, Result};
use crate::util::files::{self, Encoding};
use crate::util::text;

const FOLDER: &str = "swap";
const LIST: &str = "swap/list.json";
const OWN: &str = "swap/own";
const TRIAL: &str = "swap/trial";

#[derive(Debug, Clone)]
pub enum Version {
    /// As a commit has it, which may be not at all.
    Committed(Entry),
    Text(String),
}

/// The files that are to differ from the task's own.
pub type Trial = BTreeMap<String, Version>;

#[derive(Serialize, Deserialize)]
struct List {
    paths: Paths,
    /// Those that the checks write, so that a new content is no news.
    written_by_checks: Paths,
}

pub struct Swap<'a> {
    space: &'a Workspace,
    list: List,
}

impl<'a> Swap<'a> {
    /// Takes a copy of `paths`, none of which may lie inside another. What has been written since
    /// the checks `began` is taken to be written by them.
    pub fn open(space: &'a Workspace, paths: Paths, began: SystemTime) -> Result<Self> {
        put_back(space)?;
        space.state.private_folder(FOLDER)?;

        let mut written_by_checks = Paths::new();
        for path in &paths {
            let file = space.git.path(path);
            save(&file, &copy_of(space, OWN, path)).to("copy", &file)?;
            if modified(&file) > Some(began) {
                written_by_checks.insert(path.clone());
            }
        }

        let list = List {
            paths,
            written_by_checks,
        };
        let json = serde_json::to_string(&list).expect("a list is JSON");
        files::write(&space.state.file(LIST), &json, Encoding::Utf8)?;
        Ok(Self { space, list })
    }

    /// Makes the tree the task's own, but for the files of `trial`.
    pub fn lay_out(&self, trial: &Trial) -> Result<()> {
        let space = self.space;
        self.restore()?;
        self.stage(trial)?;

        for path in trial.keys() {
            let file = space.git.path(path);
            let time = trial_time(&file);
            place(&copy_of(space, TRIAL, path), &file, time).to("write", &file)?;
        }
        Ok(())
    }

    fn stage(&self, trial: &Trial) -> Result<()> {
        let space = self.space;
        let folder = space.state.file(TRIAL);
        remove_path(&folder).to("remove", &folder)?;

        let mut entries = Vec::new();
        for (path, version) in trial {
            match version {
                Version::Committed(entry) if entry.is_absent() => {}
                Version::Committed(entry) => entries.push(entry.clone()),
                Version::Text(text) => {
                    let copy = copy_of(space, TRIAL, path);
                    write_like(&space.git.path(path), &copy, text).to("write", &copy)?;
                }
            }
        }
        if entries.is_empty() {
            return Ok(());
        }

        let index = OwnIndex::empty(&space.git)?;
        index.set(&entries)?;
        let checkout = folder.join("checkout");
        index.check_out_in(&checkout)?;
        for entry in &entries {
            let copy = copy_of(space, TRIAL, &entry.path);
            fs::rename(checkout.join(names::on_disk(&entry.path)), &copy).to("write", &copy)?;
        }
        remove_path(&checkout).to("remove", &checkout)
    }

    fn restore(&self) -> Result<()> {
        let space = self.space;
        for path in &self.list.paths {
            let file = space.git.path(path);
            let own = copy_of(space, OWN, path);
            let _ = fs::remove_file(draft_beside(&file));
            if is_same(&file, &own) {
                continue;
            }

            let is_known = !exists(&file)
                || is_same(&file, &copy_of(space, TRIAL, path))
                || self.list.written_by_checks.contains(path);
            if !is_known || layout::is_folder(&file) {
                let was = format!("{} was written during an experiment", text::line(path));
                kept::move_aside(space, &file, &was)?;
            }
            place(&own, &file, SystemTime::now()).to("write", &file)?;
        }
        Ok(())
    }
}

pub fn is_open(state: &StateFolder) -> bool {
    state.file(LIST).exists()
}

/// Ends a swap, if one is open. After a crash it can be done again.
pub fn put_back(space: &Workspace) -> Result<()> {
    let path = space.state.file(LIST);
    if is_open(&space.state) {
        let read = fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        let list = read.to("read", &path)?;
        Swap { space, list }.restore()?;
        fs::remove_file(&path).to("remove", &path)?;
    }

    let folder = space.state.file(FOLDER);
    remove_path(&folder).to("remove", &folder)
}

/// A copy has no name of a test, because some runners look for tests in git's directory too.
fn copy_of(space: &Workspace, side: &str, path: &str) -> PathBuf {
    let name = format!("{:032x}", xxh3_128(path.as_bytes()));
    space.state.file(side).join(name)
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}

fn is_same(one: &Path, other: &Path) -> bool {
    let (one_file, other_file) = match (one.symlink_metadata(), other.symlink_metadata()) {
        (Ok(one), Ok(other)) => (one, other),
        (one, other) => return one.is_err() && other.is_err(),
    };
    if one_file.is_symlink() || other_file.is_symlink() {
        return fs::read_link(one).ok() == fs::read_link(other).ok();
    }

    one_file.permissions().mode() == other_file.permissions().mode()
        && one_file.len() == other_file.len()
        && fs::read(one).ok() == fs::read(other).ok()
}

/// Copies a file, if it is there, so that it outlasts a power cut.
fn save(file: &Path, copy: &Path) -> io::Result<()> {
    if !exists(file) {
        return Ok(());
    }
    fs::create_dir_all(files::folder_of(copy))?;
    copy_file(file, copy)?;
    if !copy.is_symlink() {
        File::open(copy)?.sync_data()?;
    }
    Ok(())
}

/// Writes a `copy` with the mode that `file` has.
fn write_like(file: &Path, copy: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(files::folder_of(copy))?;
    fs::write(copy, text)?;
    match file.metadata() {
        Ok(own) => fs::set_permissions(copy, own.permissions()),
        Err(_) => Ok(()),
    }
}

/// Makes `file` as `copy` is, or is not, in one step.
fn place(copy: &Path, file: &Path, time: SystemTime) -> io::Result<()> {
    let folder = files::folder_of(file);
    if !exists(copy) {
        remove_path(file)?;
        layout::remove_empty_folders(folder);
        return Ok(());
    }

    let draft = draft_beside(file);
    fs::create_dir_all(folder)?;
    copy_file(copy, &draft)?;
    if !draft.is_symlink() {
        File::open(&draft)?.set_modified(time)?;
    }
    fs::rename(draft, file)
}

fn draft_beside(file: &Path) -> PathBuf {
    file.with_file_name(format!("{}swap", files::TEMPORARY))
}

/// Python takes its cached bytecode for any source of the same size and the same whole second.
fn trial_time(file: &Path) -> SystemTime {
    let now = SystemTime::now();
    match modified(file) {
        Some(own) if file.extension().is_some_and(|ending| ending == "py") => {
            now.max(own + Duration::from_secs(1))
        }
        _ => now,
    }
}

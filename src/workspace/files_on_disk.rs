//! Moves content between a worktree's files and git's trees.
//!
//! An index of our own holds the tree that is on disk. The real index is the worker's or the
//! person's, so nothing that they stage or hide can change what we see.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Worktree, kept};
use crate::git::index::OwnIndex;
use crate::git::names::folders_of;
use crate::git::objects::{Entry, paths_of};
use crate::git::status::Status;
use crate::git::{Git, Paths, TreeId};
use crate::model::work::Work;
use crate::util::copy::remove_empty_folders;
use crate::util::error::{IoContext, Result};
use crate::util::mirror::Version;
use crate::util::sync::lock;
use crate::util::{files, text};

pub(super) struct Tracked {
    pub index: OwnIndex,
    /// What the index holds, if that has been asked since it last changed.
    tree: Option<TreeId>,
    /// The real index, when a snapshot last followed it.
    pub real_index: Version,
    /// The latest answer of [`Worktree::changes`].
    changes: Option<(Work, Vec<Entry>)>,
}

impl Worktree {
    /// Takes a tree or commit for what is on disk. No file changes.
    pub fn track(&self, tree: Option<&str>) -> Result<()> {
        let index = OwnIndex::empty_in(&self.git, &self.state.path);
        // A worker may have damaged the real index, which is then only a slower start.
        if let Ok(mut listing) = self.git.listing() {
            if self.git.dir.join("info/sparse-checkout").exists() {
                listing = listing.without_sparse_files(&self.git);
            }
            index.copy_real_index(&listing)?;
        }
        index.reset(tree)?;

        *lock(&self.tracked) = Some(Tracked {
            index,
            tree: None,
            real_index: Version::ABSENT,
            changes: None,
        });
        Ok(())
    }

    pub(super) fn is_tracked(&self) -> bool {
        lock(&self.tracked).is_some()
    }

    pub(super) fn with_tracked<T>(&self, action: impl FnOnce(&mut Tracked) -> T) -> T {
        action(lock(&self.tracked).as_mut().expect("`track` comes first"))
    }

    pub(super) fn change_index(&self, change: impl FnOnce(&OwnIndex) -> Result<()>) -> Result<()> {
        self.with_tracked(|tracked| {
            tracked.tree = None;
            change(&tracked.index)
        })
    }

    /// How the files differ from the tracked tree.
    pub fn status(&self) -> Result<Status> {
        let mut status = self.with_tracked(|tracked| tracked.index.status())?;
        status.unstaged.retain(|path| !self.is_ours(path));
        status.untracked.retain(|path| !self.is_ours(path));
        status.ignored.retain(|path| !self.is_ours(path));
        Ok(status)
    }

    pub fn tree(&self) -> Result<TreeId> {
        self.with_tracked(|tracked| {
            if tracked.tree.is_none() {
                tracked.tree = Some(tracked.index.write_tree()?);
            }
            Ok(tracked.tree.clone().expect("it was just written"))
        })
    }

    /// What some work has at each path where it differs from its base.
    pub fn changes(&self, work: &Work) -> Result<Vec<Entry>> {
        self.with_tracked(|tracked| {
            if let Some((known, changes)) = &tracked.changes
                && known == work
            {
                return Ok(changes.clone());
            }
            let changes = self.git.diff(work.base.as_deref(), &work.tree)?;
            tracked.changes = Some((work.clone(), changes.clone()));
            Ok(changes)
        })
    }

    /// An index to commit the tracked tree from.
    pub fn index_for_commit(&self) -> Result<OwnIndex> {
        self.with_tracked(|tracked| tracked.index.duplicate())
    }

    /// Adds these paths to the tracked tree as they are on disk, which may be not at all.
    pub fn take(&self, paths: &Paths) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let (present, gone): (Vec<&String>, Vec<&String>) =
            paths.iter().partition(|path| self.git.is_committable(path));
        self.change_index(|index| {
            index.remove(&gone)?;
            index.add(&present)
        })
    }

    /// Takes these paths out of the tracked tree. The files stay.
    pub fn untrack(&self, paths: &Paths) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.change_index(|index| index.remove(&Vec::from_iter(paths)))
    }

    /// Makes these files as the tracked tree has them.
    pub(super) fn revert(&self, paths: &Paths) -> Result<()> {
        self.with_tracked(|tracked| self.write_files(&self.git, &tracked.index, paths))
    }

    /// Makes the files and the tracked tree a given tree, and returns what differed. Only that is
    /// written, and it gets the time of day, or a build would take its old output for fresh.
    pub fn check_out(&self, tree: &str) -> Result<Vec<Entry>> {
        let current = self.tree()?;
        if *current == *tree {
            return Ok(Vec::new());
        }
        let entries = self.git.diff(Some(&current), tree)?;
        self.write(&entries)?;
        Ok(entries)
    }

    /// Makes the files and the tracked tree as these entries have them.
    pub fn write(&self, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.change_index(|index| self.write_through(&self.git, index, entries))
    }

    /// Lays out unfinished work so that the next snapshot, and `git status`, find all of it.
    pub fn lay_out(&self, tree: &str) -> Result<()> {
        let mut entries = self.check_out(tree)?;
        entries.retain(|entry| !entry.is_absent());

        // git would not show an ignored file or a submodule's new commit that was only on disk.
        let ignored = self.git.ignored_among(&paths_of(&entries))?;
        entries.retain(|entry| entry.is_submodule() || ignored.contains(&entry.path));
        self.git.stage(&entries)?;
        self.git.follow_submodules(&entries);
        Ok(())
    }

    /// Makes the files of `git`, which may be a submodule, as `entries` have them. No index that
    /// lasts changes. The caller must hold a copy of the files at those paths.
    pub fn write_untracked(&self, git: &Git, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        self.write_through(git, &OwnIndex::empty(git), entries)
    }

    fn write_through(&self, git: &Git, index: &OwnIndex, entries: &[Entry]) -> Result<()> {
        index.set(entries)?;
        let files = entries.iter().filter(|entry| !self.is_ours(&entry.path));
        let (absent, mut present): (Vec<&Entry>, Vec<&Entry>) =
            files.partition(|entry| entry.is_absent());
        for entry in absent {
            self.remove(git, &entry.path)?;
        }
        present.retain(|entry| !entry.is_submodule() || !git.has_on_disk(&entry.path));
        self.write_files(git, index, &paths_of(present))
    }

    fn write_files(&self, git: &Git, index: &OwnIndex, paths: &Paths) -> Result<()> {
        let mut python_files = Vec::new();
        for name in paths {
            self.clear_the_way(git, name)?;
            let path = git.path(name);
            if name.ends_with(".py")
                && let Ok(time) = path.metadata().and_then(|file| file.modified())
            {
                python_files.push((path, time));
            }
        }
        index.check_out(paths)?;

        // Python takes its cached bytecode for any source of the same size and the same second.
        for (path, before) in python_files {
            let later = SystemTime::now().max(before + Duration::from_secs(1));
            let _ = File::open(path).and_then(|file| file.set_modified(later));
        }
        Ok(())
    }

    /// Removes a file, and the folders that this empties.
    fn remove(&self, git: &Git, name: &str) -> Result<()> {
        let path = git.path(name);
        if git.is_behind_link(name) || !git.has_on_disk(name) {
            return Ok(());
        }

        if !is_folder(&path) {
            fs::remove_file(&path).to("remove", &path)?;
        } else if Git::at(&path).is_some() {
            let was = format!("{} was a repository of its own", text::line(name));
            kept::move_aside(self, &path, &was)?;
        } else {
            // An empty folder stood for a submodule. Any other is not this path's content.
            let _ = fs::remove_dir(&path);
        }
        remove_empty_folders(files::folder_of(&path));
        Ok(())
    }

    /// git would delete a file where a folder is to be, or a whole folder where a file is to be.
    fn clear_the_way(&self, git: &Git, name: &str) -> Result<()> {
        let is_file = |folder: &&str| git.has_on_disk(folder) && !is_folder(&git.path(folder));
        let obstacle = match folders_of(name).find(is_file) {
            Some(file) => file.trim_end_matches('/'),
            None if is_folder(&git.path(name)) => name,
            None => return Ok(()),
        };

        if fs::remove_dir(git.path(obstacle)).is_ok() {
            return Ok(());
        }
        let was = format!(
            "{} was in the way of {}",
            text::line(obstacle),
            text::line(name)
        );
        kept::move_aside(self, &git.path(obstacle), &was)
    }
}

/// Returns false for a symlink to a folder.
pub(super) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_dir())
}

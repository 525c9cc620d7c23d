//! Calls git. The program is run, rather than a library, so that the person's hooks, signing and
//! credentials apply.

mod call;
pub mod claims;
pub mod commit;
pub mod diffstat;
mod health;
mod history;
pub mod index;
pub mod merge;
pub mod names;
pub mod objects;
pub mod rehearsal;
pub mod status;
pub mod upstream;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use names::{CommitId, Paths, TreeId, short};

use crate::process::tree::ProcessTag;
use crate::util::error::{Error, Result};
use crate::util::files;

/// One work tree of a repository.
#[derive(Debug, Clone)]
pub struct Git {
    pub top: PathBuf,
    /// This work tree's own git directory.
    pub dir: PathBuf,
    /// The git directory that all work trees share.
    pub common: PathBuf,
    /// Variables for every call, and so for its hooks and filters.
    pub env: Vec<(OsString, OsString)>,
}

impl Git {
    /// The work tree that holds `from`. Runs nothing, so that `workboard edit` can use it.
    pub fn find(from: &Path) -> Result<Self> {
        from.ancestors().find_map(Self::at).ok_or_else(|| {
            Error::new(format!("{} is not in a git repository", from.display()))
                .hint("`git init` makes one")
        })
    }

    /// The work tree whose top is exactly `top`.
    pub fn at(top: &Path) -> Option<Self> {
        let link = top.join(".git");
        let dir = follow(&link, "gitdir: ").or_else(|| link.canonicalize().ok())?;
        if !dir.join("HEAD").exists() {
            return None;
        }

        Some(Self {
            top: top.to_owned(),
            env: Vec::new(),
            common: follow(&dir.join("commondir"), "").unwrap_or_else(|| dir.clone()),
            dir,
        })
    }

    /// The repository that is, or is about to be, at `top` with a `.git` folder.
    pub fn with_own_folder(top: &Path) -> Self {
        Self {
            top: top.to_owned(),
            dir: top.join(".git"),
            common: top.join(".git"),
            env: Vec::new(),
        }
    }

    /// Every work tree of the repository, this one among them.
    pub fn work_trees(&self) -> Vec<Self> {
        let linked = files::entries(&self.common.join("worktrees")).into_iter();
        let links = linked.filter_map(|admin| follow(&admin.join("gitdir"), ""));
        let all = links.chain([self.common.clone(), self.top.join(".git")]);
        let mut tops: Vec<PathBuf> = all.map(|link| files::folder_of(&link).to_owned()).collect();
        tops.sort();
        tops.dedup();

        let trees = tops.iter().filter_map(|top| Self::at(top));
        trees.filter(|tree| tree.common == self.common).collect()
    }

    /// Marks our calls, so that a later run can tell whether one outlived its monitor.
    pub fn tag(&self) -> ProcessTag {
        ProcessTag::new(self.dir.join("ralphloop-git"))
    }

    /// A path as git names it, if it is in the work tree.
    pub fn name(&self, path: &Path) -> Option<String> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let inside = path.strip_prefix(&self.top).ok()?;
        Some(names::decode(inside.as_os_str().as_encoded_bytes()))
    }

    /// Where the file is that git names so.
    pub fn path(&self, name: &str) -> PathBuf {
        self.top.join(names::on_disk(name.trim_end_matches('/')))
    }

    pub fn has_on_disk(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    /// Whether it is a file, a link or a repository that no symlinked folder leads to.
    pub fn is_committable(&self, name: &str) -> bool {
        let path = self.path(name);
        let is_file = path.symlink_metadata().is_ok_and(|file| !file.is_dir());
        (is_file || Self::at(&path).is_some()) && !self.is_behind_link(name)
    }

    /// Whether one of its folders is a symlink, so that the path leads to some other file.
    pub fn is_behind_link(&self, name: &str) -> bool {
        names::folders_of(name.trim_end_matches('/')).any(|folder| self.path(folder).is_symlink())
    }
}

/// The folder that a file such as `.git` or `commondir` points to.
fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = std::fs::read_to_string(file).ok()?;
    let target = text.strip_prefix(prefix)?.trim_end_matches(['\n', '\r']);
    file.parent()?.join(target).canonicalize().ok()
}

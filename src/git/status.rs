//! What `git status` says of a work tree, with nothing hidden from it.

use super::Git;
use super::index::OwnIndex;
use super::names::{CommitId, Paths};
use crate::util::error::Result;
use crate::util::sync::both;

const STATUS: [&str; 9] = [
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--no-renames",
    "--untracked-files=all",
    "--ignored=matching",
    "--ignore-submodules=none",
];

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub head: Option<CommitId>,
    pub branch: Option<String>,
    /// Paths of the head or the index that have changed, staged or not.
    pub tracked: Paths,
    /// Those of them whose file differs from the index.
    pub unstaged: Paths,
    /// Those that the head does not have.
    pub added: Paths,
    /// Those that the index tells git not to look at.
    pub hidden: Paths,
    /// Those that are submodules with uncommitted changes.
    pub dirty_submodules: Paths,
    /// A repository in a subfolder is one entry, with a closing slash.
    pub untracked: Paths,
    /// So is a folder that is ignored as a whole.
    pub ignored: Vec<String>,
    pub has_conflicts: bool,
}

impl Git {
    /// Files with the flag skip-worktree or assume-unchanged are looked at like any other.
    pub fn status(&self) -> Result<Status> {
        let (records, listing) = both(|| self.call(&STATUS).records(), || self.listing());
        let listing = listing?.without_sparse_files(self);
        let hidden = listing.hidden();
        if hidden.is_empty() {
            return Ok(Status::of(&records?));
        }

        let index = OwnIndex::empty(self);
        index.copy_real_index(&listing)?;
        let mut status = index.status()?;
        status.hidden = &hidden & &status.tracked;
        Ok(status)
    }
}

impl OwnIndex {
    /// git may note the files' times in this index, which makes the next call quicker.
    pub fn status(&self) -> Result<Status> {
        let call = self.call(&STATUS).env("GIT_OPTIONAL_LOCKS", "1");
        Ok(Status::of(&call.records()?))
    }
}

impl Status {
    /// Every change that git would show, new files included.
    pub fn uncommitted(&self) -> impl Iterator<Item = &String> {
        self.tracked.union(&self.untracked)
    }

    /// Whether the head lacks this uncommitted file.
    pub fn is_new(&self, path: &str) -> bool {
        self.added.contains(path) || !self.tracked.contains(path)
    }

    fn of(records: &[String]) -> Self {
        let mut status = Self::default();
        for record in records {
            status.read(record);
        }
        status
    }

    fn read(&mut self, record: &str) {
        match record.split_at_checked(2) {
            Some(("? ", path)) => _ = self.untracked.insert(path.to_owned()),
            Some(("! ", path)) => self.ignored.push(path.to_owned()),
            Some(("# ", header)) => self.read_header(header),
            Some(("1 ", change)) => self.read_change(change),
            Some(("u ", conflict)) => {
                self.has_conflicts = true;
                self.tracked
                    .extend(conflict.splitn(10, ' ').last().map(String::from));
            }
            _ => {}
        }
    }

    fn read_header(&mut self, header: &str) {
        match header.split_once(' ') {
            Some((_, "(initial)" | "(detached)")) => {}
            Some(("branch.oid", head)) => self.head = Some(CommitId(head.to_owned())),
            Some(("branch.head", branch)) => self.branch = Some(branch.to_owned()),
            _ => {}
        }
    }

    fn read_change(&mut self, change: &str) {
        let fields: Vec<&str> = change.splitn(8, ' ').collect();
        let [code, submodule, mode_in_head, _, _, _, _, path] = fields[..] else {
            return;
        };

        if !code.ends_with('.') {
            self.unstaged.insert(path.to_owned());
        }
        if mode_in_head == "000000" {
            self.added.insert(path.to_owned());
        }
        // `S`, then a letter each for a new commit, changed files and untracked files.
        if submodule.starts_with('S') && !submodule.ends_with("..") {
            self.dirty_submodules.insert(path.to_owned());
        }
        self.tracked.insert(path.to_owned());
    }
}

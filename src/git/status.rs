//! What `git status` says of a work tree, with nothing hidden from it.

use std::collections::BTreeMap;

use super::Git;
use super::index::{Hidden, OwnIndex};
use super::names::{CommitId, Paths};
use crate::util::error::Result;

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

#[derive(Debug, Default)]
pub struct Status {
    pub head: Option<CommitId>,
    pub branch: Option<String>,
    /// Paths of the head or the index that have changed.
    pub tracked: Vec<String>,
    /// Those of them that the head does not have.
    pub added: Paths,
    /// Those that are gone from the work tree or the index.
    pub deleted: Paths,
    /// The blobs of those whose staged version is neither the head's nor the file's.
    pub staged_apart: BTreeMap<String, String>,
    /// Those that are submodules.
    pub submodules: Paths,
    /// A repository in a subfolder is one entry, with a closing slash.
    pub untracked: Vec<String>,
    /// So is a folder that is ignored as a whole.
    pub ignored: Vec<String>,
    pub has_staged: bool,
    pub has_conflicts: bool,
}

impl Git {
    /// `hidden` files are looked at like any other: the checks see them too.
    pub fn status(&self, hidden: &Hidden) -> Result<Status> {
        let records = if hidden.paths().is_empty() {
            self.call(&STATUS).records()?
        } else {
            OwnIndex::copy(self, hidden)?.call(&STATUS).records()?
        };

        let mut status = Status::default();
        for record in &records {
            status.read(record);
        }
        Ok(status)
    }
}

impl Status {
    fn read(&mut self, record: &str) {
        match record.split_at_checked(2) {
            Some(("? ", path)) => self.untracked.push(path.to_owned()),
            Some(("! ", path)) => self.ignored.push(path.to_owned()),
            Some(("# ", header)) => self.read_header(header),
            Some(("1 ", change)) => self.read_change(change),
            Some(("u ", conflict)) => {
                self.has_conflicts = true;
                self.has_staged = true;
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
        let [code, submodule, mode_in_head, _, _, _, staged_blob, path] = fields[..] else {
            return;
        };
        let (in_index, in_tree) = code.split_at(1);
        let path = path.to_owned();

        self.has_staged |= in_index != "." || in_tree == "A";
        if mode_in_head == "000000" {
            self.added.insert(path.clone());
        }
        if in_index == "D" || in_tree == "D" {
            self.deleted.insert(path.clone());
        }
        if submodule.starts_with('S') {
            self.submodules.insert(path.clone());
        } else if !matches!(in_index, "." | "D") && in_tree != "." {
            self.staged_apart
                .insert(path.clone(), staged_blob.to_owned());
        }
        self.tracked.push(path);
    }
}

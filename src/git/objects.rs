//! Reads, compares and merges trees and commits. No file and no index changes.

use super::Git;
use super::call::split;
use super::names::{CommitId, Paths, TreeId};
use crate::process::Ending;
use crate::util::error::{Error, Result};
use crate::util::text;

const ABSENT: &str = "000000";
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

/// What a tree has at a path, which may be nothing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub path: String,
    mode: String,
    pub id: String,
}

impl Entry {
    pub(super) fn empty_file(git: &Git, path: &str) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            mode: "100644".to_owned(),
            id: git.run(&["hash-object", "-w", "--stdin"])?,
        })
    }

    pub fn is_absent(&self) -> bool {
        self.mode == ABSENT
    }

    pub fn is_link(&self) -> bool {
        self.mode == LINK
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    /// As `git update-index --cacheinfo` takes it.
    pub(super) fn word(&self) -> String {
        format!("{},{},{}", self.mode, self.id, self.path)
    }

    /// As `git update-index --index-info` reads it.
    pub(super) fn line(&self) -> String {
        format!("{} {}\t{}", self.mode, self.id, self.path)
    }
}

/// The result of merging two commits. Files that conflict hold markers.
pub struct Merged {
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

/// A commit, and what it changed.
pub struct Inspected {
    pub id: CommitId,
    pub parent: Option<CommitId>,
    pub changes: Vec<Entry>,
}

impl Git {
    pub fn empty_tree(&self) -> Result<TreeId> {
        self.run(&["mktree"]).map(TreeId)
    }

    pub fn tree_of(&self, commit: &str) -> Result<TreeId> {
        self.run(&["rev-parse", &format!("{commit}^{{tree}}")])
            .map(TreeId)
    }

    /// What `to` has at each path where it differs from `from`. `None` is the time before the
    /// first commit.
    pub fn diff(&self, from: Option<&str>, to: &str) -> Result<Vec<Entry>> {
        let from = match from {
            Some(from) => from.to_owned(),
            None => self.empty_tree()?.0,
        };
        Ok(raw_entries(self.diff_tree(&[&from, to])?))
    }

    pub fn changed_between(&self, from: Option<&str>, to: &str) -> Result<Paths> {
        let entries = self.diff(from, to)?;
        Ok(entries.into_iter().map(|entry| entry.path).collect())
    }

    pub fn inspect(&self, commit: &str) -> Result<Inspected> {
        let mut records = self.diff_tree(&["--root", "--always", "--parents", commit])?;
        let header = records.remove(0);
        let mut ids = header.split_whitespace().map(|id| CommitId(id.to_owned()));

        Ok(Inspected {
            id: ids.next().expect("git names the commit first"),
            parent: ids.next(),
            changes: raw_entries(records),
        })
    }

    fn diff_tree(&self, args: &[&str]) -> Result<Vec<String>> {
        let raw = [
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        self.call(&[&raw, args, &["--"]].concat()).records()
    }

    /// What a tree or commit has at each of `paths`.
    pub fn entries(&self, tree: Option<&str>, paths: &Paths) -> Result<Vec<Entry>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let empty = self.empty_tree()?;
        let mut entries = self.diff(Some(&empty), tree.unwrap_or(&empty))?;
        entries.retain(|entry| paths.contains(&entry.path));

        let present: Paths = entries.iter().map(|entry| entry.path.clone()).collect();
        let no_object = "0".repeat(empty.len());
        entries.extend(paths.difference(&present).map(|path| Entry {
            path: path.clone(),
            mode: ABSENT.to_owned(),
            id: no_object.clone(),
        }));
        Ok(entries)
    }

    /// Whether a commit has a file or a folder at this path.
    pub fn has_path(&self, commit: &str, path: &str) -> Result<bool> {
        let name = format!("{commit}:{}", path.trim_end_matches('/'));
        let call = self.call(&["rev-parse", "--quiet", "--verify", &name]);
        Ok(call.text_if_any()?.is_some())
    }

    /// A file of a commit, as it would be checked out.
    pub fn read_file(&self, commit: &str, path: &str) -> Result<Vec<u8>> {
        self.call(&["cat-file", "--filters", &format!("{commit}:{path}")])
            .bytes()
    }

    /// The contents of these blobs, as they are stored. One that is missing is empty.
    pub fn read_blobs(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let batch = self.call(&["cat-file", "--batch=%(objectsize)"]);
        let output = batch.feed_lines(ids).bytes()?;

        let mut blobs = Vec::new();
        let mut rest = &output[..];
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let size = String::from_utf8_lossy(&rest[..end]).parse::<usize>().ok();
            rest = &rest[end + 1..];
            blobs.push(rest[..size.unwrap_or(0)].to_vec());
            rest = &rest[size.map_or(0, |size| size + 1)..];
        }
        Ok(blobs)
    }

    /// A commit that no hook sees and no branch points to yet. It needs no identity of the
    /// person's.
    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
        let mut args = commit_tree_args(tree, parents, message);
        args.push("--no-gpg-sign");
        if let Ok(commit) = self.run(&args) {
            return Ok(CommitId(commit));
        }

        let anonymous = self
            .call(&args)
            .env("GIT_AUTHOR_NAME", "ralphloop")
            .env("GIT_AUTHOR_EMAIL", "ralphloop")
            .env("GIT_COMMITTER_NAME", "ralphloop")
            .env("GIT_COMMITTER_EMAIL", "ralphloop");
        anonymous.text().map(CommitId)
    }

    pub fn merge(&self, ours: &str, theirs: &str) -> Result<Merged> {
        let merge = [
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "--allow-unrelated-histories",
            "-z",
            ours,
            theirs,
        ];
        let output = self.call(&merge).output()?;
        let mut records = split(&output.stdout).into_iter();

        match (output.ending, records.next()) {
            (Ending::Exited(0 | 1), Some(tree)) => Ok(Merged {
                tree: TreeId(tree),
                conflicts: records.collect(),
            }),
            _ => {
                let said = text::fit(&output.stderr.text(), 200);
                Err(Error::new(format!("`git merge-tree` failed: {said}"))
                    .hint("moving work onto another commit needs git 2.38 or later"))
            }
        }
    }

    /// Commits `tree` to a branch. What the branch held stays in its history, so it is never
    /// forced.
    pub fn add_to_branch(
        &self,
        branch: &str,
        tree: &str,
        parent: Option<&str>,
        message: &str,
    ) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let old = self.resolve(&name)?;
        let mut parents = Vec::from_iter(parent);
        if old.as_deref() != parent {
            parents.extend(old.as_deref());
        }

        let commit = self.commit_tree(tree, &parents, message)?;
        let expected = old.as_deref().unwrap_or_default();
        self.run(&[
            "-c",
            "core.fsync=all",
            "update-ref",
            &name,
            &commit,
            expected,
        ])?;

        // Read it back, to the last object, before anyone relies on it.
        let walk = ["rev-list", "--objects", "--quiet", &name, "--not"];
        self.run(&[&walk, &parents[..]].concat())?;
        if *self.tree_of(&name)? != *tree {
            let cause =
                format!("the branch {branch} does not hold the work, which stays in the tree");
            return Err(Error::new(cause).hint("run `git fsck`"));
        }
        Ok(())
    }
}

/// Reads pairs of `:OLDMODE NEWMODE OLDID NEWID STATUS` and a path.
fn raw_entries(records: Vec<String>) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut records = records.into_iter();
    while let (Some(header), Some(path)) = (records.next(), records.next()) {
        let id_length = header.len().saturating_sub(18) / 2;
        let new_id = 16 + id_length;
        entries.push(Entry {
            path,
            mode: header[8..14].to_owned(),
            id: header[new_id..new_id + id_length].to_owned(),
        });
    }
    entries
}

pub(super) fn commit_tree_args<'a>(
    tree: &'a str,
    parents: &[&'a str],
    message: &'a str,
) -> Vec<&'a str> {
    let mut args = vec!["commit-tree", "-m", message, tree];
    for parent in parents {
        args.extend(["-p", parent]);
    }
    args
}

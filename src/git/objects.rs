//! Reads and compares trees and commits. No file and no index changes.

use super::Git;
use super::names::{CommitId, Paths, TreeId};
use crate::util::error::{Error, Result};

const ABSENT: &str = "000000";
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

/// This many paths fit on a command line, which spares listing a whole tree.
const FEW_PATHS: usize = 100;

/// What a tree has at a path, which may be nothing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub path: String,
    mode: String,
    pub id: String,
}

impl Entry {
    /// A file with this content, which is stored for it.
    pub fn of_bytes(git: &Git, path: &str, bytes: &[u8], is_executable: bool) -> Result<Self> {
        let store = git.call(&["hash-object", "-w", "--stdin", "--path", path]);
        Ok(Self {
            path: path.to_owned(),
            mode: if is_executable { "100755" } else { "100644" }.to_owned(),
            id: store.feed_bytes(bytes).text()?,
        })
    }

    #[cfg(test)]
    pub fn example(path: &str, id: &str) -> Self {
        Self {
            path: path.to_owned(),
            mode: if id.is_empty() { ABSENT } else { "100644" }.to_owned(),
            id: id.to_owned(),
        }
    }

    pub fn is_absent(&self) -> bool {
        self.mode == ABSENT
    }

    /// Returns false for a symlink and a submodule.
    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub fn is_executable(&self) -> bool {
        self.mode == "100755"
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

    /// `None` is the time before the first commit.
    pub fn or_empty_tree(&self, commit: Option<&str>) -> Result<String> {
        match commit {
            Some(commit) => Ok(commit.to_owned()),
            None => Ok(self.empty_tree()?.0),
        }
    }

    pub fn tree_of(&self, commit: &str) -> Result<TreeId> {
        self.run(&["rev-parse", &format!("{commit}^{{tree}}")])
            .map(TreeId)
    }

    /// What `to` has at each path where it differs from `from`. `None` is the time before the
    /// first commit.
    pub fn diff(&self, from: Option<&str>, to: &str) -> Result<Vec<Entry>> {
        let from = self.or_empty_tree(from)?;
        Ok(raw_entries(self.diff_tree(&[&from, to])?))
    }

    pub fn changed_between(&self, from: Option<&str>, to: &str) -> Result<Paths> {
        Ok(paths_of(&self.diff(from, to)?))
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

    /// What the tree or commit with this id has at each of `paths`.
    pub fn entries(&self, tree: Option<&str>, paths: &Paths) -> Result<Vec<Entry>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let tree = self.or_empty_tree(tree)?;
        let mut list = vec!["--literal-pathspecs", "ls-tree", "-r", "-z", &tree, "--"];
        if paths.len() <= FEW_PATHS {
            list.extend(paths.iter().map(String::as_str));
        }

        let records = self.call(&list).records()?;
        let mut entries: Vec<Entry> = records
            .iter()
            .filter_map(|record| listed_entry(record))
            .collect();
        entries.retain(|entry| paths.contains(&entry.path));

        let present = paths_of(&entries);
        entries.extend(paths.difference(&present).map(|path| Entry {
            path: path.clone(),
            mode: ABSENT.to_owned(),
            id: "0".repeat(tree.len()),
        }));
        Ok(entries)
    }

    /// The change between two trees or commits, as `git apply` takes it.
    pub fn patch(&self, from: Option<&str>, to: &str) -> Result<Vec<u8>> {
        let from = self.or_empty_tree(from)?;
        self.call(&["diff-tree", "--patch", "--binary", &from, to])
            .bytes()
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

pub fn paths_of<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Paths {
    entries
        .into_iter()
        .map(|entry| entry.path.clone())
        .collect()
}

/// Reads `MODE TYPE ID`, a tab and a path.
fn listed_entry(record: &str) -> Option<Entry> {
    let (header, path) = record.split_once('\t')?;
    let mut words = header.split(' ');
    Some(Entry {
        path: path.to_owned(),
        mode: words.next()?.to_owned(),
        id: words.nth(1)?.to_owned(),
    })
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

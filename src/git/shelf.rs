//! Moves uncommitted work to a branch and back, without touching the index or any other file.

use super::tree::{Paths, Snapshot};
use super::{Git, UNTRACK};
use crate::process::Ending;
use crate::util::error::{Error, IoContext, Result};

/// An id as part of a ref's name.
pub fn ref_name(id: &str) -> String {
    let dots_are_safe =
        !(id.starts_with('.') || id.ends_with('.') || id.contains("..") || id.ends_with(".lock"));
    let is_safe = |byte: u8| {
        byte.is_ascii_alphanumeric() || b"_-".contains(&byte) || (byte == b'.' && dots_are_safe)
    };
    id.bytes()
        .map(|byte| {
            if is_safe(byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        })
        .collect()
}

pub fn branch_of(id: &str) -> String {
    format!("ralph/{}", ref_name(id))
}

/// The result of combining two commits. Files that conflict hold markers.
pub struct Combined {
    pub tree: String,
    pub conflicts: Vec<String>,
}

impl Git {
    /// The tree of the head with `paths` as they are now. `pinned` names a path to take from another commit instead.
    pub fn tree_with(
        &self,
        head: Option<&str>,
        paths: &Paths,
        pinned: Option<(&str, &String)>,
    ) -> Result<String> {
        let folder =
            tempfile::tempdir_in(self.common.join("ralphloop")).to("write in", &self.common)?;
        let call = |args: &[&str]| {
            self.call(args)
                .env("GIT_INDEX_FILE", folder.path().join("index"))
        };
        call(&["read-tree", head.unwrap_or("--empty")]).done()?;
        let (present, absent): (Vec<&String>, Vec<&String>) = paths
            .iter()
            .partition(|p| self.path(p).symlink_metadata().is_ok());
        call(&UNTRACK).done_on(absent)?;
        call(&["add", "--all", "--force"]).done_on(present)?;
        if let Some((commit, path)) = pinned {
            call(&["reset", "--quiet", commit]).done_on([path])?;
        }
        call(&["write-tree"]).text()
    }

    /// Commits `tree` to a branch. What the branch held stays in its history, so the branch is never forced.
    pub fn shelve(
        &self,
        branch: &str,
        tree: &str,
        head: Option<&str>,
        message: &str,
    ) -> Result<String> {
        let name = format!("refs/heads/{branch}");
        let old = self.resolve(&name);
        let parents: Vec<&str> = head
            .into_iter()
            .chain(old.as_deref().filter(|old| Some(*old) != head))
            .collect();
        let commit = self.commit_tree(tree, &parents, message)?;
        self.call(&[
            "-c",
            "core.fsync=all",
            "update-ref",
            &name,
            &commit,
            old.as_deref().unwrap_or_default(),
        ])
        .done()?;
        // Read it back, to the last object, before anyone relies on it.
        let mut walk = vec!["rev-list", "--objects", "--quiet", &name, "--not"];
        walk.extend(&parents);
        self.run(&walk)?;
        match self.run(&["rev-parse", &format!("{name}^{{tree}}")])? == tree {
            true => Ok(commit),
            false => Err(Error::new(format!(
                "the branch {branch} does not hold the work, which stays in the tree"
            ))
            .hint("run `git fsck`")),
        }
    }

    /// Puts `paths` back as the head has them. Only for work that a branch is known to hold.
    pub fn withdraw(&self, paths: &Paths, tree: &Snapshot) -> Result<()> {
        let (new, old): (Vec<&String>, Vec<&String>) = paths
            .iter()
            .filter(|p| tree.has(p))
            .partition(|p| tree.new.contains(*p));
        self.call(&UNTRACK).done_on(new.iter().copied())?;
        new.into_iter().try_for_each(|path| self.remove(path))?;
        self.call(&["restore", "--source=HEAD", "--staged", "--worktree"])
            .done_on(old)
    }

    /// Removes a file, and the folders that this empties. A folder stays: it is a repository of its own, whose content
    /// no branch of ours holds.
    fn remove(&self, name: &str) -> Result<()> {
        let path = self.path(name);
        if path.symlink_metadata().is_ok_and(|file| !file.is_dir()) {
            std::fs::remove_file(&path).to("remove", &path)?;
            path.ancestors()
                .skip(1)
                .take_while(|folder| std::fs::remove_dir(folder).is_ok())
                .for_each(drop);
        }
        Ok(())
    }

    /// Merges two commits in memory.
    pub fn combine(&self, ours: &str, theirs: &str) -> Result<Combined> {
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
        let mut parts = output
            .stdout
            .split(|byte| *byte == 0)
            .filter(|part| !part.is_empty())
            .map(super::tree::decode);
        match (output.ending, parts.next()) {
            (Ending::Exited(0 | 1), Some(tree)) => Ok(Combined {
                tree,
                conflicts: parts.collect(),
            }),
            _ => Err(Error::new(format!(
                "`git merge-tree` failed: {}",
                crate::util::text::fit(&output.stderr.text(), 200)
            ))
            .hint("parked work and parallel jobs need git 2.38 or later")),
        }
    }

    /// Makes `paths` as `tree` has them, leaving them unstaged. After a crash it can be done again.
    pub fn lay_out(&self, tree: &str, paths: &Paths) -> Result<()> {
        let held: Paths = self
            .changed_between(None, tree)?
            .into_iter()
            .filter(|path| paths.contains(path))
            .collect();
        paths
            .difference(&held)
            .try_for_each(|path| self.remove(path))?;
        self.call(&["restore", "--worktree", "--source", tree])
            .done_on(&held)
    }
}

//! Commits some paths and nothing else: what the person has staged or changed stays as it was.

use std::time::Duration;

use super::tree::{Paths, Snapshot};
use super::{Git, UNTRACK};
use crate::util::error::{Error, Result};
use crate::util::text;

pub enum Committed {
    As(String),
    /// A hook said no, with this output.
    Refused(String),
}

impl Git {
    /// `tree` is the work tree as it is now, and `paths` are among its changes.
    pub fn commit(
        &self,
        paths: &Paths,
        tree: &Snapshot,
        message: &str,
        timeout: Duration,
    ) -> Result<Committed> {
        let untracked: Vec<&String> = paths.intersection(&tree.untracked).collect();
        self.call(&["add", "--intent-to-add"])
            .done_on(untracked.iter().copied())?;
        let commit = self.call(&[
            "commit",
            "--quiet",
            "--only",
            "--allow-empty",
            "--cleanup=whitespace",
            "--message",
            message,
        ]);
        let output = commit.on(paths).bounded(timeout, true).output();
        if output
            .as_ref()
            .is_ok_and(|output| output.ending.succeeded())
        {
            return self.run(&["rev-parse", "HEAD"]).map(Committed::As);
        }
        self.call(&UNTRACK).done_on(untracked)?;
        let output = output?;
        let said =
            text::clean(&(String::from_utf8_lossy(&output.stdout) + output.stderr.text().as_str()))
                .trim()
                .to_owned();
        // git itself dies with 128. A hook's refusal is 1.
        match output.ending {
            crate::process::Ending::Exited(1) => Ok(Committed::Refused(said)),
            ending => {
                self.identity()?;
                Err(Error::new(format!("`git commit` {ending}: {}", text::fit(&said, 400))).hint(
                    "mend what git reports, then run the loop again: it will check and commit the work without a worker",
                ))
            }
        }
    }

    pub fn identity(&self) -> Result<()> {
        ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
            .iter()
            .try_for_each(|who| self.run(&["var", who]).map(drop))
            .map_err(|_| {
                Error::new("git has no identity to commit with").hint(
                    "git config user.name \"Your Name\" && git config user.email you@example.com",
                )
            })
    }

    /// Takes back the commit that we have just made on `parent`. Its changes stay in the tree, unstaged.
    pub fn uncommit(&self, commit: &str, parent: Option<&str>) -> Result<()> {
        let paths = self.changed_between(parent, commit)?;
        match parent {
            Some(parent) => self.call(&["update-ref", "HEAD", parent, commit]).done()?,
            None => self.call(&["update-ref", "-d", "HEAD", commit]).done()?,
        }
        self.stage_from(None, &paths)
    }

    /// Puts `paths` in the index as a commit has them, or else the head. No file changes.
    pub fn stage_from<'p>(
        &self,
        commit: Option<&str>,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> Result<()> {
        self.call(&[&["reset", "--quiet"], commit.as_slice()].concat())
            .done_on(paths)
    }

    /// Moves the branch on to a descendant, unless that would overwrite a file that git could not bring back.
    pub fn fast_forward(&self, commit: &str) -> Result<()> {
        let safely = ["--ff-only", "--no-autostash", "--no-overwrite-ignore"];
        self.call(
            &[
                &["merge", "--quiet", "--no-verify-signatures"],
                &safely[..],
                &[commit],
            ]
            .concat(),
        )
        .done()
    }

    /// A commit that no hook sees and no branch points to yet. It needs no identity of the person's.
    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message, tree];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        let names = [
            "GIT_AUTHOR_NAME",
            "GIT_COMMITTER_NAME",
            "GIT_AUTHOR_EMAIL",
            "GIT_COMMITTER_EMAIL",
        ];
        self.run(&args).or_else(|_| {
            names
                .iter()
                .fold(self.call(&args), |call, name| call.env(name, "ralphloop"))
                .text()
        })
    }
}

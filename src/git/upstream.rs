//! The remote branch that the current one follows: fetching it, rebasing on it, and pushing to it, never by force.

use std::path::Path;
use std::time::Duration;

use super::Git;
use crate::util::error::{Error, IoContext, Result};
use crate::util::text;

/// A network call that takes longer has hung.
pub const PATIENCE: Duration = Duration::from_mins(5);

#[derive(Debug, Clone)]
pub struct Upstream {
    pub remote: String,
    /// The branch's full name on the remote.
    pub branch: String,
}

impl Upstream {
    /// Our copy of the remote's branch.
    pub const SEEN: &str = "refs/ralph/upstream";

    pub fn of(git: &Git) -> Result<Self> {
        let local = git.branch().ok_or_else(|| {
            Error::new("no branch is checked out").hint("`git switch main` picks one")
        })?;
        let setting = |key: &str| git.run(&["config", &format!("branch.{local}.{key}")]).ok();
        let remotes = git.run(&["remote"])?;
        let usual = remotes
            .lines()
            .find(|remote| *remote == "origin")
            .or(remotes.lines().next())
            .map(String::from);
        let remote = setting("remote").or(usual);
        let remote = remote.ok_or_else(|| {
            Error::new("this repository has no remote").hint("`git remote add origin URL` adds one")
        })?;
        Ok(Self {
            remote,
            branch: setting("merge").unwrap_or(format!("refs/heads/{local}")),
        })
    }

    pub fn push(&self, git: &Git) -> Result<()> {
        git.call(&[
            "push",
            "--quiet",
            &self.remote,
            &format!("HEAD:{}", self.branch),
        ])
        .bounded(PATIENCE, true)
        .done()
    }

    /// Fetches the branch, and says whether it has commits that the head lacks.
    pub fn fetch(&self, git: &Git) -> Result<bool> {
        let wanted = format!("+{}:{}", self.branch, Self::SEEN);
        match git
            .call(&["fetch", "--quiet", "--no-tags", &self.remote, &wanted])
            .bounded(PATIENCE, true)
            .done()
        {
            // git has no exit code of its own for a branch that was never pushed.
            Err(error) if error.cause.contains("couldn't find remote ref") => Ok(false),
            fetched => fetched.map(|()| !git.is_ancestor(Self::SEEN, "HEAD")),
        }
    }

    /// Rebases a clean tree on what was fetched. `board` is merged by task, through the `workboard` in `scratch`,
    /// whether or not the driver is registered.
    pub fn rebase(&self, git: &Git, board: Option<&str>, scratch: &Path) -> Result<()> {
        let attributes = scratch.join("attributes");
        std::fs::write(&attributes, board.map(merge_attribute).unwrap_or_default())
            .to("write", &attributes)?;
        let driver = format!(
            "merge.workboard.driver={} merge %O %A %B",
            text::quoted(&scratch.join("bin/workboard").to_string_lossy())
        );
        let attributes = format!("core.attributesFile={}", attributes.display());
        git.run(&[
            "-c",
            &driver,
            "-c",
            &attributes,
            "rebase",
            "--quiet",
            "--no-autostash",
            Self::SEEN,
        ])
        .map(drop)
        .map_err(|error| {
            let _ = git.run(&["rebase", "--abort"]);
            Error::new(format!(
                "the local commits cannot be rebased on {}, and stay as they were: {}",
                self.remote, error.cause
            ))
            .hint("`git pull --rebase` shows the conflict; settle it, then run the loop again")
        })
    }
}

/// The line of `.gitattributes` that has git merge a board with `workboard merge`.
pub fn merge_attribute(board: &str) -> String {
    format!(
        "{} merge=workboard\n",
        board.replace(['[', ']', ' ', '"'], "?")
    )
}

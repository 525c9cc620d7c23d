//! The remote branch that the current one follows: fetching it, and pushing to it, never by force.

use std::time::Duration;

use super::Git;
use super::names::CommitId;
use super::objects::Entry;
use crate::util::error::{Error, Result};

/// A network call that takes longer has hung.
pub const PATIENCE: Duration = Duration::from_mins(5);

#[derive(Debug, Clone)]
pub struct Upstream {
    pub remote: String,
    /// The branch's full name on the remote.
    pub branch: String,
}

impl Git {
    /// Moves the submodules among `entries` to the commits that the real index has. One that cannot
    /// go there stays, and shows as changed.
    pub fn follow_submodules(&self, entries: &[Entry]) {
        for entry in entries.iter().filter(|entry| entry.is_submodule()) {
            let update = ["--literal-pathspecs", "submodule", "update", "--init", "--"];
            let call = self.call(&[&update[..], &[&entry.path]].concat());
            let _ = call.within(PATIENCE).interruptible().done();
        }
    }
}

impl Upstream {
    /// Our copy of the remote's branch.
    pub const SEEN: &str = "refs/ralph/upstream";

    pub fn of(git: &Git) -> Result<Self> {
        let Some(local) = git.branch()? else {
            return Err(Error::new("no branch is checked out").hint("`git switch main` picks one"));
        };
        Self::of_branch(git, &local)
    }

    pub fn of_branch(git: &Git, local: &str) -> Result<Self> {
        let remotes = git.run(&["remote"])?;
        let origin = remotes.lines().find(|remote| *remote == "origin");
        let usual = origin.or(remotes.lines().next()).map(String::from);
        let Some(remote) = git.setting(&format!("branch.{local}.remote"))?.or(usual) else {
            return Err(Error::new("this repository has no remote")
                .hint("`git remote add origin URL` adds one"));
        };

        let followed = git.setting(&format!("branch.{local}.merge"))?;
        Ok(Self {
            remote,
            branch: followed.unwrap_or(format!("refs/heads/{local}")),
        })
    }

    pub fn push(&self, git: &Git, commit: &str) -> Result<()> {
        let refspec = format!("{commit}:{}", self.branch);
        let push = git.call(&["push", "--quiet", &self.remote, &refspec]);
        push.within(PATIENCE).interruptible().done()
    }

    /// Fetches the branch, and returns its tip. A branch that was never pushed has none.
    pub fn fetch(&self, git: &Git) -> Result<Option<CommitId>> {
        let refspec = format!("+{}:{}", self.branch, Self::SEEN);
        let fetch = git.call(&["fetch", "--quiet", "--no-tags", &self.remote, &refspec]);
        let Err(failure) = fetch.within(PATIENCE).interruptible().done() else {
            return git.require(Self::SEEN).map(Some);
        };

        let look = git.call(&["ls-remote", &self.remote, &self.branch]);
        match look.within(PATIENCE).interruptible().text() {
            Ok(found) if found.is_empty() => Ok(None),
            _ => Err(failure),
        }
    }

    /// Pushes a branch of ours without the person's pre-push hook, which is for finished work.
    pub fn push_parked(&self, git: &Git, branch: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        // It is that hook which would have uploaded the files of Git LFS.
        if git.common.join("lfs/objects").exists() {
            git.call(&["lfs", "push", &self.remote, branch])
                .within(PATIENCE)
                .done()?;
        }

        let refspec = format!("{name}:{name}");
        let push = git.call(&["push", "--quiet", "--no-verify", &self.remote, &refspec]);
        push.within(PATIENCE).done()
    }
}

impl Git {
    /// A variable under which no git can push to this repository's remotes, however it is called.
    /// An agent's list of denied commands misses `git -C . push`, and a script that pushes.
    pub fn variable_against_pushes(&self) -> (&'static str, String) {
        const NAME: &str = "GIT_CONFIG_PARAMETERS";

        let listing = self.call(&["config", "--get-regexp", r"^remote\..*\.url$"]);
        let remotes = listing.text().unwrap_or_default();
        let mut settings = Vec::from_iter(std::env::var(NAME));
        for (_, url) in remotes.lines().filter_map(|line| line.split_once(' ')) {
            // A password may follow the scheme.
            let start = match url.split_once("://") {
                Some((scheme @ ("http" | "https"), _)) => format!("{scheme}://"),
                _ => url.replace('\'', r"'\''"),
            };
            settings.push(format!(
                "'url.a-worker-may-not-push::.pushInsteadOf={start}'"
            ));
        }
        (NAME, settings.join(" "))
    }
}

/// The line of `.gitattributes` that has git merge a board with `workboard merge`.
pub fn merge_attribute(board: &str) -> String {
    let pattern = board.replace(['[', ']', ' ', '"'], "?");
    format!("{pattern} merge=workboard\n")
}

//! A branch on a remote: finding which, fetching it, and pushing to it, never by force.

use std::time::Duration;

use super::Git;
use super::names::CommitId;
use super::objects::Entry;
use crate::util::error::{Error, Result};
use crate::util::text;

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

    /// Where `git push` would send the branch that is checked out.
    pub fn of(git: &Git) -> Result<Self> {
        let local = checked_out(git)?;
        let name = format!("refs/heads/{local}");
        let followed = Self::followed(git)?;
        let remote = Self::push_remote(git, &local)?;

        // git names the branch there only if one of the remote's `push` settings does.
        let mapped = git.run(&["for-each-ref", "--format=%(push:remoteref)", &name])?;
        let branch = match git.setting("push.default")?.as_deref().unwrap_or("simple") {
            _ if !mapped.is_empty() => mapped,
            "upstream" | "tracking" if remote == followed.remote => followed.branch,
            "current" | "matching" => name,
            "simple" if remote != followed.remote || followed.branch == name => name,
            _ => {
                let theirs = followed.branch.trim_start_matches("refs/heads/");
                let cause = format!(
                    "`git push` would refuse to push {local}, which follows {}/{theirs}",
                    followed.remote
                );
                return Err(Error::needs_person(cause).hint(format!(
                    "`git push --set-upstream {} {}` gives it a branch of its own there",
                    text::quoted(&remote),
                    text::quoted(&local)
                )));
            }
        };
        Ok(Self { remote, branch })
    }

    /// What `git pull` would take into the branch that is checked out.
    pub fn followed(git: &Git) -> Result<Self> {
        let local = checked_out(git)?;
        let branch = git.setting(&format!("branch.{local}.merge"))?;
        Ok(Self {
            remote: fetch_remote(git, &local)?,
            branch: branch.unwrap_or(format!("refs/heads/{local}")),
        })
    }

    /// A branch of ours, under its own name on the remote that `git push` would send it to.
    pub fn of_own_branch(git: &Git, local: &str) -> Result<Self> {
        Ok(Self {
            remote: Self::push_remote(git, local)?,
            branch: format!("refs/heads/{local}"),
        })
    }

    fn push_remote(git: &Git, local: &str) -> Result<String> {
        let own = git.setting(&format!("branch.{local}.pushRemote"))?;
        match own.or(git.setting("remote.pushDefault")?) {
            Some(remote) => Ok(remote),
            None => fetch_remote(git, local),
        }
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

fn checked_out(git: &Git) -> Result<String> {
    git.branch()?
        .ok_or_else(|| Error::new("no branch is checked out").hint("`git switch main` picks one"))
}

pub fn fetch_remote(git: &Git, local: &str) -> Result<String> {
    let remotes = git.run(&["remote"])?;
    let origin = remotes.lines().find(|remote| *remote == "origin");
    let usual = origin.or(remotes.lines().next()).map(String::from);
    let remote = git.setting(&format!("branch.{local}.remote"))?.or(usual);
    remote.ok_or_else(|| {
        Error::new("this repository has no remote").hint("`git remote add origin URL` adds one")
    })
}

impl Git {
    /// A variable under which no git can push to this repository's remotes, however it is called.
    /// An agent's list of denied commands misses `git -C . push`, and a script that pushes.
    pub fn variable_against_pushes(&self) -> (&'static str, String) {
        const NAME: &str = "GIT_CONFIG_PARAMETERS";

        let listing = self.call(&["config", "--get-regexp", r"^remote\..*\.(push)?url$"]);
        let remotes = listing.text().unwrap_or_default();
        let mut settings = Vec::from_iter(std::env::var(NAME));
        for (key, url) in remotes.lines().filter_map(|line| line.split_once(' ')) {
            // The longest rule wins, but a password must not get into a worker's variables.
            let start = match url.split_once("://") {
                Some((scheme @ ("http" | "https"), rest)) if rest.contains('@') => {
                    format!("{scheme}://")
                }
                _ => url.replace('\'', r"'\''"),
            };
            // git applies no `pushInsteadOf` to a `pushurl`.
            let rule = if key.ends_with(".pushurl") {
                "insteadOf"
            } else {
                "pushInsteadOf"
            };
            settings.push(format!("'url.a-worker-may-not-push::.{rule}={start}'"));
        }
        (NAME, settings.join(" "))
    }
}

/// The line of `.gitattributes` that has git merge a board with `workboard merge`.
pub fn merge_attribute(board: &str) -> String {
    let pattern = board.replace(['[', ']', ' ', '"'], "?");
    format!("{pattern} merge=workboard\n")
}

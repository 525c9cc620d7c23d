//! Whether git could commit here: its version, its locks, its identity, and what is unfinished.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::Git;
use super::call::LOCK_PATIENCE;
use crate::process::{TICK, signals};
use crate::util::error::{Error, Result};
use crate::util::{files, text};

/// Nobody holds a lock this long for a moment's work.
const STALE: Duration = Duration::from_mins(10);

/// That of Ubuntu 22.04.
const OLDEST_VERSION: (u32, u32) = (2, 34);

const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_START", "bisect"),
];

impl Git {
    pub fn require_version(&self) -> Result<()> {
        let version = self.run(&["version"])?;
        let mut numbers = version
            .split([' ', '.'])
            .filter_map(|part| part.parse::<u32>().ok());
        let found = numbers.next().zip(numbers.next());
        if found.is_none_or(|found| found >= OLDEST_VERSION) {
            return Ok(());
        }

        let (major, minor) = OLDEST_VERSION;
        let cause = format!("ralphloop needs git {major}.{minor} or later, and this is {version}");
        Err(Error::new(cause).hint("upgrade git"))
    }

    /// Waits a moment for the locks that a commit on `branch` takes, and refuses one that stays.
    pub fn wait_for_locks(&self, branch: Option<&str>) -> Result<()> {
        let mut locks = vec![self.dir.join("index.lock"), self.dir.join("HEAD.lock")];
        locks.extend(branch.map(|branch| self.common.join(format!("refs/heads/{branch}.lock"))));

        let began = Instant::now();
        while let Some((lock, age)) = locks.iter().find_map(held_for) {
            signals::require_not_interrupted()?;
            if age > STALE || began.elapsed() > LOCK_PATIENCE {
                let lock = files::shown(lock);
                let age = text::duration(age.as_secs_f64());
                let cause = format!("{lock} has been there for {age}, so git cannot commit");
                let remove = format!("if no git is running, `rm {}`", text::quoted(&lock));
                return Err(Error::needs_person(cause).hint(remove));
            }
            signals::sleep(TICK);
        }
        Ok(())
    }

    pub fn require_identity(&self) -> Result<()> {
        for who in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            if self.run(&["var", who]).is_err() {
                return Err(Error::new("git has no identity to commit with").hint(
                    "git config user.name \"Your Name\" && git config user.email you@example.com",
                ));
            }
        }
        Ok(())
    }

    /// Signs a commit that nothing will refer to, if the person's commits are signed. That lets the
    /// signer ask for its passphrase now. Says whether they are.
    pub fn try_signing(&self) -> Result<bool> {
        if !self.is_enabled("commit.gpgsign")? {
            return Ok(false);
        }
        self.commit_without_hooks(&self.empty_tree()?, &[], "A trial of signing").map_err(|error| {
            Error::needs_person(format!("git cannot sign a commit: {}", error.cause))
                .hint("unlock your key, as by making a commit on this terminal, then run the loop again")
        })?;
        Ok(true)
    }

    /// A merge, rebase or the like that was begun and not finished.
    pub fn unfinished(&self) -> Option<&'static str> {
        // With a reftable, some of them are refs and not files.
        let has_reftable = self.common.join("reftable").exists();
        let is_ref = |name: &str| {
            has_reftable && name.ends_with("_HEAD") && matches!(self.resolve(name), Ok(Some(_)))
        };
        let found = UNFINISHED
            .iter()
            .find(|(name, _)| self.dir.join(name).exists() || is_ref(name));
        found.map(|(_, operation)| *operation)
    }

    /// Refuses a work tree that is in the middle of a merge, a rebase or the like.
    pub fn require_nothing_unfinished(&self) -> Result<()> {
        let Some(operation) = self.unfinished() else {
            return Ok(());
        };
        let abort = if operation == "bisect" {
            "reset"
        } else {
            "--abort"
        };
        Err(Error::needs_person(format!("a {operation} is unfinished"))
            .hint(format!("finish it, or `git {operation} {abort}`")))
    }

    pub fn hooks_folder(&self) -> Result<PathBuf> {
        Ok(self
            .top
            .join(self.run(&["rev-parse", "--git-path", "hooks"])?))
    }
}

fn held_for(lock: &PathBuf) -> Option<(&PathBuf, Duration)> {
    let made = lock.metadata().ok()?.modified().ok()?;
    Some((lock, made.elapsed().unwrap_or_default()))
}

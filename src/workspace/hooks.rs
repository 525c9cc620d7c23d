//! Where git looks for the person's hooks, which in a worktree is not always where they are.

use std::sync::Mutex;

use super::fingerprint::Stamp;
use crate::git::Git;
use crate::util::error::Result;
use crate::util::sync::lock;

/// `core.hooksPath`, as of a settings file with this stamp.
#[derive(Debug)]
pub struct HooksPath(Mutex<(Option<Stamp>, Option<String>)>);

impl HooksPath {
    pub fn read(git: &Git) -> Result<Self> {
        Ok(Self(Mutex::new((
            stamp(git),
            git.setting("core.hooksPath")?,
        ))))
    }

    /// What the setting was, if it has changed since it was last looked at.
    pub fn take_change(&self, git: &Git) -> Result<Option<Option<String>>> {
        let mut known = lock(&self.0);
        if known.0 == stamp(git) {
            return Ok(None);
        }

        let now = (stamp(git), git.setting("core.hooksPath")?);
        let (_, was) = std::mem::replace(&mut *known, now);
        Ok((was != known.1).then_some(was))
    }

    /// The folder, if it is in the work tree.
    pub fn in_tree(&self) -> Option<String> {
        let folder = lock(&self.0).1.clone()?;
        let is_elsewhere = folder.starts_with(['/', '~']) || is_beside_tree(&folder);
        (!is_elsewhere && !folder.is_empty() && folder != ".").then_some(folder)
    }

    /// The folder, if it is named from the top of the person's tree and lies outside it.
    pub fn beside_tree(&self) -> Option<String> {
        lock(&self.0)
            .1
            .clone()
            .filter(|folder| is_beside_tree(folder))
    }
}

fn is_beside_tree(folder: &str) -> bool {
    folder.starts_with(".git/") || folder.starts_with("../")
}

fn stamp(git: &Git) -> Option<Stamp> {
    Stamp::at(&git.common.join("config"))
}

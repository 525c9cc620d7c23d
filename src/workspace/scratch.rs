//! The worktrees of commands that need no run: `ralphloop grade` and `workboard look`.

use std::fs::File;
use std::sync::Arc;

use super::prepare::{self, Start};
use super::{Worktree, uncommitted};
use crate::git::{CommitId, Paths};
use crate::model::Slot;
use crate::model::work::Work;
use crate::util::error::{IoContext, Result};

pub struct Scratch {
    pub worktree: Arc<Worktree>,
    _lock: File,
}

impl Scratch {
    /// Waits while another command is using this slot.
    pub fn open(checkout: &Arc<Worktree>, slot: Slot) -> Result<Self> {
        checkout.git.require_version()?;
        let path = checkout
            .state
            .private_folder("locks")?
            .join(slot.to_string());
        let lock = File::create(&path)
            .and_then(|file| file.lock().map(|()| file))
            .to("lock", &path)?;
        Ok(Self {
            worktree: Worktree::of_slot(checkout, slot)?,
            _lock: lock,
        })
    }

    /// Lays out `commit` as work on `base`. With no commit, that is the person's uncommitted changes.
    pub fn lay_out(&self, base: Option<&CommitId>, commit: Option<&CommitId>) -> Result<Work> {
        let worktree = &self.worktree;
        let checkout = worktree.origin();
        let git = &checkout.git;
        // Under one id, each use finds the build of the one before.
        let branch = git.branch()?;
        let unchanged = prepare::start(
            worktree,
            Start {
                id: "scratch",
                commit: base,
                branch: branch.as_deref(),
            },
        )?;

        if let Some(commit) = commit {
            let own_files = git.entries(base.map(|base| &**base), &worktree.own_files())?;
            worktree.lay_out(&git.tree_with(Some(commit), &own_files)?)?;
        } else {
            let status = git.status()?;
            let changed = uncommitted::work_in_progress(checkout, &status);
            uncommitted::take_into(
                worktree,
                &uncommitted::fit_to_land(checkout, &status, &changed, &Paths::new())?,
            )?;
        }

        let work = unchanged.with_tree(worktree.tree()?);
        prepare::set_up_for_unlanded(worktree, &work)?;
        Ok(work)
    }
}

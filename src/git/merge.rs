//! Merges trees, with no change to any work tree.
//!
//! `git merge-tree --write-tree` needs git 2.38, and a chosen base 2.40. So the merge is made in an
//! index of our own, with an empty folder for the few files that git wants to write.

use super::Git;
use super::index::OwnIndex;
use super::names::{Paths, TreeId};
use crate::process::Ending;
use crate::util::error::{Error, IoContext, Result};
use crate::util::text;

/// Files that conflict hold markers.
pub struct Merged {
    pub tree: TreeId,
    pub conflicts: Paths,
}

impl Git {
    /// `ours` with the change from `base` to `theirs`. Each is a tree or a commit.
    pub fn merge(&self, base: Option<&str>, ours: Option<&str>, theirs: &str) -> Result<Merged> {
        let folder = tempfile::tempdir_in(&self.dir).to("write in", &self.dir)?;
        let mut git = self.clone();
        git.top = folder.path().to_owned();
        git.env.push(("GIT_DIR".into(), self.dir.clone().into()));
        git.env.push(("GIT_WORK_TREE".into(), folder.path().into()));

        let base = self.or_empty_tree(base)?;
        let ours = self.or_empty_tree(ours)?;
        let index = OwnIndex::empty(&git);
        index.reset(Some(&ours))?;

        let settings = [
            "-c",
            "core.sparseCheckout=false",
            "-c",
            "merge.directoryRenames=true",
        ];
        let merge = ["merge-recursive", &base, "--", &ours, theirs];
        let output = index.call(&[&settings[..], &merge].concat()).output()?;
        let conflicts = match output.ending {
            Ending::Exited(0) => Paths::new(),
            Ending::Exited(1) => index.listing()?.unmerged,
            ending => {
                let said = text::fit(&output.stderr.text(), 200);
                return Err(
                    Error::new(format!("`git merge-recursive` {ending}: {said}"))
                        .hint("mend what git reports, then try again"),
                );
            }
        };

        let paths = Vec::from_iter(&conflicts);
        index.remove(&paths)?;
        index.set(&git.entries_on_disk(&conflicts)?)?;
        Ok(Merged {
            tree: index.write_tree()?,
            conflicts,
        })
    }
}

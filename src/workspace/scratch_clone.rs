//! A throw-away clone of one tree, in which checks can run without the person's files.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Workspace, confine, submodules, worktree};
use crate::checks::Check;
use crate::git::names::file_name;
use crate::git::{Git, Paths};
use crate::model::snapshot::Snapshot;
use crate::process::exec_env::ExecEnv;
use crate::util::copy;
use crate::util::error::{Error, IoContext, Result};
use crate::util::files;

const CHECKOUT_PATIENCE: Duration = Duration::from_mins(2);

/// It is gone once this value is.
pub struct ScratchClone<'a> {
    space: &'a Workspace,
    git: Git,
    _folder: Folder,
}

struct Folder(PathBuf);

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = copy::remove_path(&self.0);
    }
}

impl<'a> ScratchClone<'a> {
    pub fn of(space: &'a Workspace, parent: Option<&str>, tree: &str) -> Result<Self> {
        let source = &space.git;
        if source.is_enabled("core.sparseCheckout")? {
            return Err(Error::new("the whole tree may be very large"));
        }
        let commit = source.commit_tree(tree, &Vec::from_iter(parent), "The candidate")?;

        // Outside the person's tree, since tools look for their project in the folders above.
        let name = files::name_of(&worktree::folder(space));
        let folder = Folder(files::state_home().join("ralphloop/clones").join(name));
        copy::remove_path(&folder.0).to("remove", &folder.0)?;
        std::fs::create_dir_all(&folder.0).to("make", &folder.0)?;
        let top = folder
            .0
            .canonicalize()
            .to("find", &folder.0)?
            .join(files::name_of(&source.top));

        source.run(&[
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            "--config=core.hooksPath=/dev/null",
            &format!(
                "--config=lfs.storage={}",
                source.common.join("lfs").display()
            ),
            &source.common.to_string_lossy(),
            &top.to_string_lossy(),
        ])?;
        let git = Git::find(&top)?;
        let checkout = git.call(&["checkout", "--quiet", "--detach", &commit]);
        checkout.within(CHECKOUT_PATIENCE).interruptible().done()?;
        submodules::check_out(&git, source)?;

        Ok(Self {
            space,
            git,
            _folder: folder,
        })
    }

    /// Makes these paths as the workspace has them.
    pub fn add_files(&self, paths: &Paths) -> Result<()> {
        for path in paths {
            let source = self.space.git.path(path.trim_end_matches('/'));
            let target = self.git.path(path.trim_end_matches('/'));
            // A folder that a worker left may be of any size, and the checks have run on it
            // already.
            if path.ends_with('/') && self.space.generated().left_by(path).is_some() {
                let folder = files::folder_of(&target);
                std::fs::create_dir_all(folder).to("make", folder)?;
                symlink(&source, &target).to("link", &source)?;
            } else if source.symlink_metadata().is_ok() {
                copy::copy_path(&source, &target).to("copy", &source)?;
            } else {
                copy::remove_path(&target).to("remove", &target)?;
            }
        }
        Ok(())
    }

    /// Links in Node's packages, and any environment that a check calls by path, as
    /// `.venv/bin/pytest`.
    pub fn lend_dependencies(&self, now: &Snapshot, checks: &[Check]) -> Result<()> {
        for folder in &now.bulk {
            let source = self.space.git.path(folder.trim_end_matches('/'));
            let target = self.git.path(folder.trim_end_matches('/'));
            let programs = format!("{}/bin/", file_name(folder));

            if file_name(folder) == "node_modules" {
                self.link_packages(&source, &target).to("link", &source)?;
            } else if checks.iter().any(|check| check.command.contains(&programs)) {
                symlink(&source, &target).to("link", &source)?;
            }
        }
        Ok(())
    }

    /// Links each package by itself, so that an installer removes only the links. A package of the
    /// repository's own is taken from the clone.
    fn link_packages(&self, source: &Path, target: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(target)?;
        for package in files::entries(source) {
            let name = files::name_of(&package);
            if name.starts_with('@') {
                self.link_packages(&package, &target.join(name))?;
            } else if name == ".bin" || !name.starts_with('.') {
                symlink(self.in_clone(&package), target.join(name))?;
            }
        }
        Ok(())
    }

    fn in_clone(&self, package: &Path) -> PathBuf {
        match self.space.git.name(package) {
            Some(name) if !name.contains("node_modules/") => self.git.path(&name),
            _ => package.to_owned(),
        }
    }

    /// A workspace's `exec`, moved here.
    pub fn exec(&self, mut exec: ExecEnv) -> Result<ExecEnv> {
        let space = self.space;
        exec.root = self.git.path(&space.prefix).components().collect();
        exec.wrap = confine::command(&self.git, &exec.root, &space.settings)?;
        if let Some(board) = &space.board {
            exec = exec.with("WORKBOARD_FILE", self.git.path(board));
        }

        // Ahead of an editable install, which would lead Python back to the person's tree.
        let mut python_path = exec.root.join("src").into_os_string();
        python_path.push(":");
        python_path.push(&exec.root);
        if let Some(inherited) = std::env::var_os("PYTHONPATH") {
            python_path.push(":");
            python_path.push(inherited);
        }
        Ok(exec.with("PYTHONPATH", python_path))
    }
}

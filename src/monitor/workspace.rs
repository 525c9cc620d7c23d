//! A place where cycles run: the person's work tree, or one of our worktrees.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::settings::Settings;
use super::{confine, lock};
use crate::board::store::Store;
use crate::board::task::{Task, covers};
use crate::git::Git;
use crate::git::tree::{HASHED_BYTES, Paths, Snapshot};
use crate::process::exec_env::ExecEnv;
use crate::state::StateFolder;
use crate::util::error::Result;
use crate::util::files::{self, Encoding};

const LOCKFILES: &str = "Cargo.lock package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb deno.lock \
    go.sum uv.lock poetry.lock pdm.lock Pipfile.lock Gemfile.lock composer.lock mix.lock pubspec.lock flake.lock \
    Package.resolved packages.lock.json gradle.lockfile";

pub fn is_lockfile(path: &str) -> bool {
    LOCKFILES
        .split(' ')
        .any(|name| path.rsplit('/').next() == Some(name))
        && !path.contains("node_modules/")
}

/// What only checks and setup have made. It is nobody's work: neither committed, nor taken for the person's.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Byproducts {
    new: Paths,
    /// Tracked files, for as long as they have these fingerprints.
    altered: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Workspace {
    pub slot: u32,
    pub git: Git,
    pub store: Store,
    pub state: StateFolder,
    pub exec: ExecEnv,
    /// The root from the top of the work tree: empty, or ending in a slash.
    pub prefix: String,
    /// The board and the progress file as git names them. The monitor writes these, and commits them with any task.
    pub board: Option<String>,
    pub progress: Option<String>,
    byproducts: Mutex<Byproducts>,
}

impl Workspace {
    pub fn open(slot: u32, store: Store, settings: &Settings) -> Result<Self> {
        let root = store.root().to_owned();
        let git = Git::find(&root)?;
        let state = StateFolder::of(&git, &store.path);
        let mut exec = ExecEnv::new(&root, &store.path, &state.path, "worker")?;
        exec.wrap = confine::command(&git, &root, settings)?;
        let prefix = git
            .name(&root)
            .filter(|prefix| !prefix.is_empty())
            .map(|prefix| prefix + "/")
            .unwrap_or_default();
        let byproducts = std::fs::read(state.file("byproducts.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self {
            slot,
            board: git.name(&store.path),
            progress: settings
                .config
                .progress
                .as_ref()
                .and_then(|file| git.name(&root.join(file).components().collect::<PathBuf>())),
            byproducts: Mutex::new(byproducts.unwrap_or_default()),
            git,
            store,
            state,
            exec,
            prefix,
        })
    }

    pub fn is_desk(&self) -> bool {
        self.slot > 0
    }

    pub fn is_ours(&self, path: &str) -> bool {
        [&self.board, &self.progress]
            .iter()
            .any(|ours| ours.as_deref() == Some(path))
            || path.contains(files::TEMPORARY)
    }

    pub fn config_path(&self) -> String {
        format!("{}{}", self.prefix, crate::config::FILE_NAME)
    }

    /// Whether a worker may not change a path.
    pub fn protects(&self, path: &str, settings: &Settings) -> bool {
        let covered = |path: &str| {
            settings
                .config
                .checks
                .protect
                .iter()
                .any(|entry| covers(entry, path))
        };
        path == self.config_path() || path.strip_prefix(&self.prefix).is_some_and(covered)
    }

    /// Whether a task's `files` or `docs` cover a path.
    pub fn names(&self, task: &Task, path: &str) -> bool {
        let covered = |path: &str| {
            [task.list("files"), task.list("docs")]
                .concat()
                .iter()
                .any(|entry| covers(entry, path))
        };
        path.strip_prefix(&self.prefix).is_some_and(covered)
    }

    /// The tree without its byproducts.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let byproducts = lock(&self.byproducts);
        let mut snapshot = self.git.snapshot(&byproducts.new)?;
        snapshot
            .files
            .retain(|path, fingerprint| byproducts.altered.get(path) != Some(fingerprint));
        Ok(snapshot)
    }

    pub fn changes(&self, before: &Snapshot, now: &Snapshot) -> Paths {
        self.git
            .differences(before, now)
            .into_iter()
            .filter(|path| !self.is_ours(path))
            .collect()
    }

    /// Whether a path differs from the head, or is one that git ignores and so cannot speak for.
    pub fn is_uncommitted(&self, path: &str, now: &Snapshot) -> bool {
        now.has(path)
            || self
                .git
                .run(&["check-ignore", "--quiet", "--", path])
                .is_ok()
    }

    /// Records as byproducts the `paths` that are changed in `now`, and takes them out of it.
    pub fn disown(&self, paths: &Paths, now: &mut Snapshot) -> Result<()> {
        let mut byproducts = lock(&self.byproducts);
        for (path, fingerprint) in paths.iter().filter_map(|path| now.files.remove_entry(path)) {
            match now.new.remove(&path) {
                true => drop(byproducts.new.insert(path)),
                false => drop(byproducts.altered.insert(path, fingerprint)),
            }
        }
        if paths.is_empty() {
            Ok(())
        } else {
            self.save(&byproducts)
        }
    }

    /// Makes ordinary files again of the byproducts that are `wanted`, and returns them.
    pub fn reclaim(&self, wanted: impl Fn(&str) -> bool) -> Result<Paths> {
        let mut byproducts = lock(&self.byproducts);
        let mut paths: Paths = byproducts.new.extract_if(.., |path| wanted(path)).collect();
        let altered = byproducts.altered.extract_if(.., |path, _| wanted(path));
        paths.extend(
            altered
                .filter(|(path, print)| self.git.fingerprint(path) == *print)
                .map(|(path, _)| path),
        );
        if paths.is_empty() {
            Ok(paths)
        } else {
            self.save(&byproducts).map(|()| paths)
        }
    }

    fn save(&self, byproducts: &Byproducts) -> Result<()> {
        files::write(
            &self.state.file("byproducts.json"),
            &serde_json::to_string(byproducts).expect("paths are JSON"),
            Encoding::Utf8,
        )
    }

    fn copy_of(&self, fingerprint: &str) -> PathBuf {
        self.state.file("theirs").join(fingerprint)
    }

    /// Copies the person's uncommitted files, which git could not bring back if a worker overwrote them.
    pub fn insure(&self, tree: &Snapshot, own: &Paths) {
        let theirs = tree
            .files
            .iter()
            .filter(|(path, _)| !own.contains(*path) && !self.is_ours(path));
        let is_small = |path: &PathBuf| {
            path.symlink_metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= HASHED_BYTES)
        };
        for (path, copy) in theirs
            .map(|(path, print)| (self.git.path(path), self.copy_of(print)))
            .take(200)
        {
            if !copy.exists() && is_small(&path) {
                let _ = std::fs::create_dir_all(files::folder_of(&copy))
                    .and_then(|()| std::fs::copy(path, copy));
            }
        }
    }

    /// Keeps for good the copy of a file that a worker did change, and says where.
    pub fn keep_insured(&self, path: &str, before: &Snapshot) -> Option<PathBuf> {
        let bytes = std::fs::read(self.copy_of(before.files.get(path)?)).ok()?;
        self.state
            .keep(&files::name_of(&self.git.path(path)), &bytes)
            .ok()
    }

    pub fn drop_insurance(&self) {
        let _ = std::fs::remove_dir_all(self.state.file("theirs"));
    }
}

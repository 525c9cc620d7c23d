//! A place where cycles run: the person's work tree, or one of our worktrees.
//!
//! All that changes files is here, under one rule: nothing is overwritten or removed of which we
//! hold no copy.

pub mod backup;
pub mod built;
pub mod changes;
pub mod commit;
pub mod confine;
mod fingerprint;
mod generated;
mod hooks;
pub mod kept;
pub mod layout;
pub mod left_out;
pub mod open_cycle;
pub mod parked;
pub mod progress;
pub mod scratch_clone;
pub mod side_effects;
pub mod snapshot;
pub mod submodules;
pub mod surroundings;
pub mod swap;
pub mod worktree;

use std::path::Path;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;

use fingerprint::{Fingerprinter, Stamp};
use generated::Generated;
use hooks::HooksPath;

use crate::board::store::Store;
use crate::board::task::{Task, covers};
use crate::git::index::Hidden;
use crate::git::{CommitId, Git, Paths};
use crate::journal::recorder::Recorder;
use crate::journal::reporter::Reporter;
use crate::journal::state::StateFolder;
use crate::model::settings::Settings;
use crate::model::{HOME, Slot};
use crate::process::exec_env::ExecEnv;
use crate::util::error::Result;
use crate::util::files;
use crate::util::sync::lock;

pub struct Workspace {
    pub slot: Slot,
    pub git: Git,
    pub store: Store,
    pub state: StateFolder,
    pub exec: ExecEnv,
    pub settings: Arc<Settings>,
    /// That of the person's tree, which all of a run's workspaces share.
    pub recorder: Arc<Recorder>,
    /// The board's root from the top of the work tree: empty, or ending in a slash.
    pub prefix: String,
    /// The board and the progress file as git names them. The monitor writes these, and commits
    /// them with any task.
    pub board: Option<String>,
    pub progress: Option<String>,
    pub hooks: HooksPath,

    fingerprinter: Fingerprinter,
    generated: Mutex<Generated>,
    backups: Mutex<backup::Held>,
    /// The hidden files, as of an index with this stamp.
    hidden: Mutex<Option<(Option<Stamp>, Arc<Hidden>)>>,
    /// The index and the head, if the latest snapshot found nothing staged.
    clean_index: Mutex<Option<(Stamp, CommitId)>>,
    /// When the latest snapshot was taken, if it found no changes but ours.
    unchanged_at: Mutex<Option<Instant>>,
    /// Whether the repository's subjects are conventional commits, once that has been looked up.
    is_conventional: OnceLock<bool>,
    /// Whether git is set to overlook modes that the file system does keep, likewise.
    overlooks_modes: OnceLock<bool>,
}

impl Workspace {
    /// The person's own work tree.
    pub fn home(store: Store, settings: Settings, reporter: Arc<dyn Reporter>) -> Result<Self> {
        let git = Git::find(store.root())?;
        let recorder = Recorder::open(StateFolder::of(&git, &store.path), reporter)?;
        Self::open(HOME, store, Arc::new(settings), Arc::new(recorder))
    }

    fn open(
        slot: Slot,
        store: Store,
        settings: Arc<Settings>,
        recorder: Arc<Recorder>,
    ) -> Result<Self> {
        let root = store.root().to_owned();
        let git = Git::find(&root)?;
        let state = StateFolder::of(&git, &store.path);

        let mut exec = ExecEnv::new(&root, &store.path, &state.path, "worker")?;
        exec.wrap = confine::command(&git, &root, &settings)?;

        let prefix = prefix_of(&git, &root);
        let progress = settings.progress.as_ref().and_then(|file| {
            let tidy: PathBuf = root.join(file).components().collect();
            git.name(&tidy)
        });

        Ok(Self {
            slot,
            board: git.name(&store.path),
            generated: Mutex::new(Generated::load(&state)),
            hooks: HooksPath::read(&git)?,
            git,
            store,
            state,
            exec,
            settings,
            recorder,
            prefix,
            progress,
            fingerprinter: Fingerprinter::default(),
            backups: Mutex::default(),
            hidden: Mutex::default(),
            clean_index: Mutex::default(),
            unchanged_at: Mutex::default(),
            is_conventional: OnceLock::new(),
            overlooks_modes: OnceLock::new(),
        })
    }

    pub fn is_worktree(&self) -> bool {
        self.slot != HOME
    }

    /// Whether a file is the monitor's own to write, and so nobody's change.
    pub fn is_ours(&self, path: &str) -> bool {
        self.board.as_deref() == Some(path)
            || self.progress.as_deref() == Some(path)
            || crate::git::names::file_name(path).starts_with(files::TEMPORARY)
    }

    pub fn own_files(&self) -> Paths {
        self.board.iter().chain(&self.progress).cloned().collect()
    }

    pub fn config_path(&self) -> String {
        format!("{}{}", self.prefix, crate::config::FILE_NAME)
    }

    /// Those of `paths` that a worker may not change.
    pub fn protected<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> Paths {
        let config = self.config_path();
        let patterns = &self.settings.checks.protect;
        let is_protected = |path: &&String| **path == config || self.any_covers(patterns, path);
        paths.into_iter().filter(is_protected).cloned().collect()
    }

    /// Tells whether a task's `files` or `docs` cover a path, as a file, a folder or a pattern.
    pub fn covered_by(&self, task: Option<&Task>) -> impl Fn(&str) -> bool {
        let entries = task.map(|task| [task.list("files"), task.list("docs")].concat());
        let entries = entries.unwrap_or_default();
        move |path| self.any_covers(&entries, path)
    }

    fn any_covers(&self, entries: &[String], path: &str) -> bool {
        let inside = path.strip_prefix(&self.prefix);
        inside.is_some_and(|path| entries.iter().any(|entry| covers(entry, path)))
    }

    /// The exact paths that a task's `files` hold.
    pub fn named_by(&self, task: Option<&Task>) -> Paths {
        full_names(
            &self.prefix,
            &task.map(|task| task.list("files")).unwrap_or_default(),
        )
    }

    pub fn fingerprint(&self, path: &str) -> String {
        self.fingerprinter.of(&self.git, path)
    }

    /// Something that changes whenever a file is written, even with the same content.
    pub fn stamp(&self, path: &str) -> Option<Stamp> {
        Stamp::at(&self.git.path(path))
    }

    pub fn generated(&self) -> MutexGuard<'_, Generated> {
        lock(&self.generated)
    }

    /// Changes what is known of generated files, and stores it.
    pub fn update_generated(&self, change: impl FnOnce(&mut Generated)) -> Result<()> {
        let mut generated = self.generated();
        let before = generated.clone();
        change(&mut generated);
        if *generated == before {
            return Ok(());
        }
        generated.save(&self.git, &self.state)
    }

    fn hidden(&self) -> Result<Arc<Hidden>> {
        let mut cache = lock(&self.hidden);
        let stamp = self.index_stamp();
        if let Some((known, hidden)) = &*cache
            && *known == stamp
        {
            return Ok(hidden.clone());
        }

        let hidden = Arc::new(self.git.hidden()?);
        *cache = Some((stamp, hidden.clone()));
        Ok(hidden)
    }

    fn index_stamp(&self) -> Option<Stamp> {
        Stamp::at(&self.git.dir.join("index"))
    }

    /// Puts entries in the tree's real index. No file changes.
    pub fn stage(&self, entries: &[crate::git::objects::Entry]) -> Result<()> {
        let hidden = self.hidden()?;
        self.git.stage(entries, &hidden)?;

        let stamp = self.index_stamp();
        if hidden.paths().is_empty() {
            *lock(&self.hidden) = Some((stamp, hidden));
        }
        Ok(())
    }

    /// Makes the real index have `paths` as a commit has them.
    pub fn stage_from(&self, commit: Option<&str>, paths: &Paths) -> Result<()> {
        self.stage(&self.git.entries(commit, paths)?)
    }
}

/// The board's root as git names it, with a closing slash unless it is the repository's top.
pub fn prefix_of(git: &Git, root: &Path) -> String {
    match git.name(root) {
        Some(name) if !name.is_empty() => format!("{name}/"),
        _ => String::new(),
    }
}

/// Paths from the board's root, as git names them.
pub fn full_names(prefix: &str, names: &[String]) -> Paths {
    let full = |name: &String| {
        let name = name.trim().trim_start_matches("./").trim_end_matches('/');
        format!("{prefix}{name}")
    };
    names.iter().map(full).collect()
}

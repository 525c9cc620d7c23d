//! A place where workers and checks run: a worktree of ours, or the person's checkout.
//!
//! [`prepare`] makes it ready for a task, [`snapshot`] turns its files into a tree, and
//! [`Worktree::check_out`] turns a tree back into files. All that changes files is here, under one
//! rule: nothing is overwritten or removed of which we hold no copy.

pub mod board;
pub mod built;
mod clone;
pub mod commit;
mod confine;
mod copies;
mod environment;
mod files_on_disk;
pub mod found_checks;
pub mod guard;
pub mod kept;
pub mod left_out;
pub mod location;
pub mod outputs;
pub mod parked;
pub mod prepare;
pub mod progress;
pub mod resume;
pub mod scratch;
pub mod secrets;
pub mod snapshot;
pub mod submodules;
pub mod surroundings;
mod survey;
mod to_copy;
pub mod uncommitted;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use copies::Copies;
use environment::Environment;
use files_on_disk::Tracked;
use outputs::Outputs;

use crate::board::store::Store;
use crate::board::task::{Listed, Task};
use crate::config::Checks;
use crate::git::{Git, Paths};
use crate::journal::recorder::Recorder;
use crate::journal::reporter::Reporter;
use crate::journal::state::StateFolder;
use crate::model::record::Notice;
use crate::model::settings::Settings;
use crate::model::{CHECKOUT, Slot};
use crate::process::caller::HOME_BOARD;
use crate::process::exec_env::ExecEnv;
use crate::util::error::{Error, Result};
use crate::util::files;
use crate::util::sync::lock;

pub struct Worktree {
    pub slot: Slot,
    pub git: Git,
    pub store: Store,
    pub state: StateFolder,
    pub exec: ExecEnv,
    pub settings: Arc<Settings>,
    /// That of the checkout, which all of a run's worktrees share.
    pub recorder: Arc<Recorder>,
    /// The board's root from the top of the work tree: empty, or ending in a slash.
    pub prefix: String,
    /// The board and the progress file as git names them. The monitor writes these, and commits
    /// them with any task.
    pub board: Option<String>,
    pub progress: Option<String>,

    /// The checkout that it is a copy of. The checkout itself has none.
    origin: Option<Arc<Worktree>>,
    tracked: Mutex<Option<Tracked>>,
    copies: Mutex<Copies>,
    outputs: Mutex<Outputs>,
    /// The checkout looks these up once a run.
    environment: OnceLock<Environment>,
    clone_settings: OnceLock<String>,
    has_conventional_subjects: OnceLock<bool>,
}

impl Worktree {
    /// The person's checkout.
    pub fn checkout(
        store: Store,
        settings: Settings,
        reporter: Arc<dyn Reporter>,
    ) -> Result<Arc<Self>> {
        let state = StateFolder::of(&Git::find(store.root())?, &store.path);
        Self::open(
            store,
            Arc::new(settings),
            Arc::new(Recorder::open(state, reporter)?),
        )
    }

    /// Any work tree of git's, taken as it is.
    pub fn open(
        store: Store,
        settings: Arc<Settings>,
        recorder: Arc<Recorder>,
    ) -> Result<Arc<Self>> {
        let root = store.root();
        let git = Git::find(root)?;
        let state = StateFolder::of(&git, &store.path);
        let mut exec = ExecEnv::new(root, &store.path, &state.path, "worker")?;
        exec.wrap = confine::command(&git, &git, root, &settings)?;

        let progress = settings.progress.as_ref().and_then(|file| {
            let tidy: PathBuf = root.join(file).components().collect();
            git.name(&tidy)
        });
        Ok(Arc::new(Self {
            slot: CHECKOUT,
            prefix: prefix_of(&git, root),
            board: git.name(&store.path),
            progress,
            settings,
            recorder,
            origin: None,
            tracked: Mutex::default(),
            copies: Mutex::new(Copies::load(&state)),
            outputs: Mutex::new(Outputs::load(&state)),
            environment: OnceLock::new(),
            clone_settings: OnceLock::new(),
            has_conventional_subjects: OnceLock::new(),
            git,
            store,
            state,
            exec,
        }))
    }

    /// The worktree of one of the checkout's slots. It is made if it is not there, with no files.
    pub fn of_slot(checkout: &Arc<Self>, slot: Slot) -> Result<Arc<Self>> {
        if slot == CHECKOUT {
            return Ok(checkout.clone());
        }
        let top = location::make(checkout, slot)?;
        Self::at(checkout, slot, &top)
    }

    /// The worktree that is at `top`.
    pub fn at(checkout: &Arc<Self>, slot: Slot, top: &Path) -> Result<Arc<Self>> {
        let board = checkout.store.path.strip_prefix(&checkout.git.top);
        let (Ok(board), Some(_)) = (board, &checkout.board) else {
            return Err(Error::new(
                "the board is outside the repository, so no worktree can hold it",
            )
            .hint("move it to docs/workboard.json, or set `in_place = true` in ralphloop.toml"));
        };
        let store = Store {
            path: top.join(board),
        };
        let state = checkout.state.of_worktree(slot);

        let mut git = Git::with_own_folder(top);
        let (relocation, variables) = environment::of_worktree(checkout, slot, top);
        git.env.clone_from(&variables);
        let mut exec = ExecEnv::new(store.root(), &store.path, &state.path, "worker")?
            .relocated(relocation, variables)
            .with(HOME_BOARD, &checkout.store.path);
        exec.checkout = Some(checkout.git.top.clone());
        clone::link_to_checkout(&git, checkout, slot)?;
        exec.wrap = confine::command(&git, &checkout.git, store.root(), &checkout.settings)?;

        Ok(Arc::new(Self {
            slot,
            prefix: checkout.prefix.clone(),
            board: checkout.board.clone(),
            progress: checkout.progress.clone(),
            settings: checkout.settings.clone(),
            recorder: checkout.recorder.clone(),
            origin: Some(checkout.clone()),
            tracked: Mutex::default(),
            copies: Mutex::new(Copies::load(&state)),
            outputs: Mutex::new(Outputs::load(&state)),
            environment: OnceLock::new(),
            clone_settings: OnceLock::new(),
            has_conventional_subjects: OnceLock::new(),
            git,
            store,
            state,
            exec,
        }))
    }

    /// The settings for checks as they stand, with any test command that the project has gained.
    pub fn checks(&self) -> Checks {
        let own = self.settings.checks.clone();
        self.recorder
            .history(|history| own.with_first_tests(history.past.first_tests.as_ref()))
    }

    pub fn is_checkout(&self) -> bool {
        self.origin.is_none()
    }

    /// The person's checkout, which may be this.
    pub fn origin(&self) -> &Self {
        self.origin.as_deref().unwrap_or(self)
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

    fn config_path(&self) -> String {
        format!("{}{}", self.prefix, crate::config::FILE_NAME)
    }

    /// Those of `paths` that a worker may not change.
    pub fn protected<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> Paths {
        let config = self.config_path();
        let is_listed = self.listed_in(&self.settings.checks.protect);
        let is_protected = |path: &&String| **path == config || is_listed(path);
        paths.into_iter().filter(is_protected).cloned().collect()
    }

    /// Tells whether a task's `files` or `docs` cover a path, as a file, a folder or a pattern.
    pub fn covered_by(&self, task: Option<&Task>) -> impl Fn(&str) -> bool {
        let entries = task.map(|task| [task.list("files"), task.list("docs")].concat());
        self.listed_in(&entries.unwrap_or_default())
    }

    fn listed_in(&self, entries: &[String]) -> impl Fn(&str) -> bool + use<> {
        let listed = Listed::of(entries);
        let prefix = self.prefix.clone();
        move |path| {
            path.strip_prefix(&prefix)
                .is_some_and(|path| listed.covers(path))
        }
    }

    /// The exact paths that a task's `files` hold.
    pub fn named_by(&self, task: Option<&Task>) -> Paths {
        let files = task.map(|task| task.list("files"));
        full_names(&self.prefix, &files.unwrap_or_default())
    }

    /// Tells the person something about the task that is here.
    pub fn notice(&self, notice: Notice) -> Result<()> {
        let held = self.recorder.held_in(self.slot).and_then(|work| work.task);
        self.recorder.notice(Notice {
            task: notice.task.clone().or(held),
            ..notice
        })
    }

    pub fn say(&self, line: &str) {
        self.recorder.say(&format!("  {line}"));
    }

    pub fn doing(&self, action: &str) {
        self.recorder.doing(self.slot, action);
    }

    fn copies(&self) -> MutexGuard<'_, Copies> {
        lock(&self.copies)
    }

    fn outputs(&self) -> MutexGuard<'_, Outputs> {
        lock(&self.outputs)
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

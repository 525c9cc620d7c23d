//! Where workers and checks run: a folder, an environment, a tag, and any container around them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Process;
use super::tree::ProcessTag;
use crate::util::error::{IoContext, Result};
use crate::util::files;
use crate::util::relocation::Relocation;

/// What a worker is told through its environment. A loop that it starts must not pass these on.
const VARIABLES: [&str; 6] = [
    "RALPH_TASK_ID",
    "RALPH_CYCLE",
    "RALPH_ATTEMPT",
    "RALPH_ROLE",
    "RALPH_READ_ONLY",
    "RALPH_MODEL",
];

#[derive(Debug, Clone)]
pub struct ExecEnv {
    pub root: PathBuf,
    /// The top of the person's checkout, when `root` is in a worktree.
    pub checkout: Option<PathBuf>,
    /// A folder of ours for files that an agent must be able to read.
    pub scratch: PathBuf,
    pub tag: ProcessTag,
    /// The command that goes around every other: a sandbox or a container.
    pub wrap: Vec<String>,
    pub env: Vec<(&'static str, OsString)>,
    /// The person's variables that have another value in a worktree.
    pub changed_variables: Vec<(OsString, OsString)>,
    /// Turns a path into the checkout, in a check's command, into the worktree's.
    pub relocation: Relocation,
}

impl ExecEnv {
    /// `name` tells these processes from others that share `scratch`.
    pub fn new(root: &Path, board: &Path, scratch: &Path, name: &str) -> Result<Self> {
        let mut path = OsString::from(workboard_folder(scratch)?);
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));

        Ok(Self {
            root: root.to_owned(),
            checkout: None,
            scratch: scratch.to_owned(),
            tag: ProcessTag::new(scratch.join(format!("{name}.lock"))),
            wrap: Vec::new(),
            env: vec![("PATH", path), ("WORKBOARD_FILE", board.into())],
            changed_variables: Vec::new(),
            relocation: Relocation::default(),
        })
    }

    /// The same for a worktree, where paths into the checkout must lead into the worktree.
    pub fn relocated(mut self, relocation: Relocation, changed: Vec<(OsString, OsString)>) -> Self {
        if let Some((_, path)) = changed.iter().find(|(name, _)| name == "PATH") {
            let mut with_workboard = OsString::from(self.scratch.join("bin"));
            with_workboard.push(":");
            with_workboard.push(path);
            self.env[0].1 = with_workboard;
        }
        self.changed_variables = changed;
        self.relocation = relocation;
        self
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    pub fn process(&self, argv: &[String], timeout: Option<Duration>) -> Process<'_> {
        let mut process = Process::new(&[&self.wrap, argv].concat(), &self.root);
        for name in VARIABLES {
            process.command.env_remove(name);
        }
        process.command.envs(self.changed_variables.iter().cloned());
        process.command.envs(self.env.iter().cloned());

        Process {
            tag: Some(&self.tag),
            timeout,
            ..process
        }
    }

    /// The same with `more` variables. A container would drop those, and ours, so `env` sets them
    /// again inside it.
    pub fn process_carrying(
        &self,
        argv: &[String],
        more: &[(&'static str, String)],
        timeout: Duration,
    ) -> Process<'_> {
        let mut words = Vec::new();
        if self.is_in_container() {
            words.push("env".to_owned());
            for (name, value) in self.env.iter().filter(|(name, _)| *name != "PATH") {
                words.push(format!("{name}={}", value.display()));
            }
            words.extend(more.iter().map(|(name, value)| format!("{name}={value}")));
        }
        words.extend_from_slice(argv);

        let mut process = self.process(&words, Some(timeout));
        process.command.envs(more.iter().cloned());
        process
    }

    pub fn is_in_container(&self) -> bool {
        self.wrap.first().is_some_and(|wrap| wrap != "bwrap")
    }
}

/// A folder that holds `workboard` alone, so that nothing else on the person's PATH is shadowed.
fn workboard_folder(scratch: &Path) -> Result<PathBuf> {
    let program = super::ourselves();
    let bin = scratch.join("bin");
    let link = bin.join("workboard");

    std::fs::create_dir_all(&bin).to("make", &bin)?;
    if std::fs::read_link(&link).ok().as_ref() != Some(&program) {
        let _ = std::fs::remove_file(&link);
        let _ = std::os::unix::fs::symlink(&program, &link);
    }

    // Where links cannot be made, or a PATH cannot name the folder, the program's own serves.
    if link.exists() && !bin.to_string_lossy().contains(':') {
        Ok(bin)
    } else {
        Ok(files::folder_of(&program).to_owned())
    }
}

//! The one way to call git. The program is run, rather than a library, so that the person's hooks, signing and
//! credentials apply.

pub mod claims;
pub mod commit;
pub mod shelf;
pub mod tree;
pub mod upstream;

use std::ffi::OsStr;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::process::tree::ProcessTag;
use crate::process::{Ending, Output, Process};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::text;

/// Takes paths out of the index, and leaves their files.
const UNTRACK: [&str; 5] = ["rm", "--cached", "--quiet", "--force", "--ignore-unmatch"];

#[derive(Debug, Clone)]
pub struct Git {
    pub top: PathBuf,
    /// This work tree's own git directory, and the one that all work trees share.
    pub dir: PathBuf,
    pub common: PathBuf,
}

/// One call of git, to be made by one of its finishing methods.
pub struct Call<'a> {
    process: Process<'a>,
    name: String,
    /// The list of paths that it is limited to, and the folder in which that can be kept.
    paths: Vec<u8>,
    dir: &'a Path,
}

impl Git {
    pub fn find(from: &Path) -> Result<Self> {
        let pointed = |file: PathBuf, prefix: &str| {
            let target = std::fs::read_to_string(&file).ok()?;
            file.parent()?
                .join(target.strip_prefix(prefix)?.trim_end_matches(['\n', '\r']))
                .canonicalize()
                .ok()
        };
        let at = |top: &Path| {
            let dir = pointed(top.join(".git"), "gitdir: ")
                .or_else(|| top.join(".git").canonicalize().ok())?;
            let common = pointed(dir.join("commondir"), "").unwrap_or_else(|| dir.clone());
            dir.join("HEAD").exists().then(|| Self {
                top: top.to_owned(),
                dir,
                common,
            })
        };
        from.ancestors().find_map(at).ok_or_else(|| {
            Error::new(format!("{} is not in a git repository", from.display()))
                .hint("`git init` makes one")
        })
    }

    /// Marks our calls, so that a later run can tell whether one outlived its monitor.
    pub fn tag(&self) -> ProcessTag {
        ProcessTag::new(self.dir.join("ralphloop-git"))
    }

    pub fn call(&self, args: &[impl AsRef<OsStr>]) -> Call<'_> {
        // Maintenance is left to the person's own commands: it would go on in the background, with our mark.
        let mut process = Process::new(
            &["git", "-c", "maintenance.auto=false", "-c", "gc.auto=0"],
            &self.top,
        );
        for inherited in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_COMMON_DIR",
            "GIT_LITERAL_PATHSPECS",
        ] {
            process.command.env_remove(inherited);
        }
        let settings = [
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_EDITOR", "true"),
            ("LANGUAGE", "en"),
        ];
        process.command.args(args).envs(settings);
        let name = args
            .iter()
            .map(|arg| arg.as_ref().to_string_lossy())
            .find(|arg| !arg.contains('=') && !arg.starts_with('-'));
        let name = name.unwrap_or_default().into_owned();
        if ![
            "status",
            "log",
            "show",
            "diff",
            "rev-parse",
            "for-each-ref",
            "config",
            "symbolic-ref",
        ]
        .contains(&name.as_str())
        {
            process.command.env(self.tag().mark, "1");
        }
        Call {
            process: Process {
                interruptible: false,
                ..process
            },
            name,
            paths: Vec::new(),
            dir: &self.dir,
        }
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.call(args).text()
    }

    /// The commit that a name stands for, if any.
    pub fn resolve(&self, name: &str) -> Option<String> {
        self.run(&[
            "rev-parse",
            "--quiet",
            "--verify",
            &format!("{name}^{{commit}}"),
        ])
        .ok()
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        older == newer
            || self
                .run(&["merge-base", "--is-ancestor", older, newer])
                .is_ok()
    }

    pub fn branch(&self) -> Option<String> {
        self.run(&["symbolic-ref", "--quiet", "HEAD"])
            .ok()?
            .strip_prefix("refs/heads/")
            .map(String::from)
    }

    /// The paths that differ between two commits or trees. `None` is the time before the first commit.
    pub fn changed_between(&self, from: Option<&str>, to: &str) -> Result<Vec<String>> {
        match from {
            Some(from) => self
                .call(&[
                    "diff",
                    "--name-only",
                    "--no-renames",
                    "--no-relative",
                    "-z",
                    from,
                    to,
                    "--",
                ])
                .paths(),
            None => self
                .call(&["ls-tree", "-r", "--name-only", "-z", to])
                .paths(),
        }
    }

    /// The commit after `since` that finished a task.
    pub fn commit_of(&self, trailer: &str, since: Option<&str>, until: &str) -> Option<String> {
        let range = since.map_or_else(|| until.to_owned(), |since| format!("{since}..{until}"));
        let log = self
            .run(&[
                "log",
                "--no-show-signature",
                "--format=%x00%H%n%B",
                "-F",
                &format!("--grep={trailer}"),
                &range,
                "--",
            ])
            .ok()?;
        log.split('\0')
            .find(|commit| commit.lines().any(|line| line == trailer))?
            .lines()
            .next()
            .map(String::from)
    }

    /// A merge, rebase or the like that was begun and not finished.
    pub fn unfinished(&self) -> Option<&'static str> {
        let signs = [
            ("MERGE_HEAD", "merge"),
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        signs
            .into_iter()
            .find(|(file, _)| self.dir.join(file).exists())
            .map(|(_, name)| name)
    }

    /// A path as git names it, if it is in the work tree.
    pub fn name(&self, path: &Path) -> Option<String> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Some(tree::decode(
            path.strip_prefix(&self.top)
                .ok()?
                .as_os_str()
                .as_encoded_bytes(),
        ))
    }
}

impl Call<'_> {
    /// Limits the call to these paths, each taken literally. None is no limit.
    fn on<'p>(mut self, paths: impl IntoIterator<Item = &'p String>) -> Self {
        self.paths = paths
            .into_iter()
            .flat_map(|path| [b":(literal)".to_vec(), tree::encode(path), vec![0]])
            .flatten()
            .collect();
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.process.command.env(name, value);
        self
    }

    /// For a call that runs hooks or uses the network, and so may never end by itself.
    pub fn bounded(mut self, timeout: Duration, interruptible: bool) -> Self {
        (self.process.timeout, self.process.interruptible) = (Some(timeout), interruptible);
        self
    }

    pub fn output(mut self) -> Result<Output> {
        if !self.paths.is_empty() {
            // Not through a pipe: if we were killed before writing it all, git would act on what it got.
            let list = tempfile::tempfile_in(self.dir)
                .and_then(|list| list.write_all_at(&self.paths, 0).map(|()| list));
            self.process
                .command
                .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
                .stdin(list.to("write in", self.dir)?);
        }
        match self.process.output().map_err(|error| {
            Error::new(format!("cannot run git: {error}"))
                .hint("install git, and put it on the PATH")
        })? {
            Output {
                ending: Ending::Interrupted | Ending::Killed(2),
                ..
            } => {
                Err(Error::new(format!("`git {}` was interrupted", self.name))
                    .exits(exit::INTERRUPTED))
            }
            output => Ok(output),
        }
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let name = self.name.clone();
        let output = self.output()?;
        if output.ending.succeeded() {
            return Ok(output.stdout);
        }
        let said: Vec<String> = output
            .stderr
            .text()
            .lines()
            .filter(|line| !line.starts_with("hint:"))
            .map(String::from)
            .collect();
        Err(Error::new(format!(
            "`git {name}` {}: {}",
            output.ending,
            text::fit(&said.join(" "), 400)
        ))
        .hint("mend what git reports, then try again"))
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?)
            .trim_end()
            .to_owned())
    }

    pub fn done(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Makes the call for these paths alone. With none it does nothing, where git would take that for all of them.
    fn done_on<'p>(self, paths: impl IntoIterator<Item = &'p String>) -> Result<()> {
        let call = self.on(paths);
        if call.paths.is_empty() {
            Ok(())
        } else {
            call.done()
        }
    }

    fn paths(self) -> Result<Vec<String>> {
        Ok(self
            .bytes()?
            .split(|byte| *byte == 0)
            .filter(|path| !path.is_empty())
            .map(tree::decode)
            .collect())
    }
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

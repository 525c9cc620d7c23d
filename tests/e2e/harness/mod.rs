//! A scratch repository with its own HOME, and a PATH on which no real agent can be found.

mod fresh_clone;
mod ran;
pub mod real_agent;
mod terminal;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub use ran::{Ran, Running};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use terminal::Terminal;

pub const BOARD: &str = "docs/workboard.json";
pub const FREE_PROMPT: &str = "ralphloop 'Tidy up' iterations:1 --agent-cmd worker";
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

const TOOLS: &str = "bash basename bwrap cat chmod cksum cp cut date dirname env false git \
                     git-lfs grep gzip head ln ls mkdir mktemp mv nohup perl printf rm sed setsid \
                     sh sleep sort tail tar test touch tr true truncate uname uniq wc yes";

pub fn on_real_path(tool: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(tool))
        .find(|path| path.is_file())
}

static TOOL_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools");
    fs::create_dir_all(&folder).unwrap();
    let ours = [
        env!("CARGO_BIN_EXE_workboard"),
        env!("CARGO_BIN_EXE_ralphloop"),
    ]
    .map(PathBuf::from);
    for tool in TOOLS
        .split_whitespace()
        .filter_map(on_real_path)
        .chain(ours)
    {
        let link = folder.join(tool.file_name().unwrap());
        if fs::read_link(&link).ok().as_ref() != Some(&tool) {
            let _ = fs::remove_file(&link);
            let _ = std::os::unix::fs::symlink(tool, link);
        }
    }
    folder
});

/// A task that is done once `ID.txt` exists, which is what the scripted worker's `work` makes.
pub fn task(id: &str) -> Value {
    json!({"id": id, "title": format!("Do {id}"), "status": "todo", "acceptance_criteria": ["It exists"],
        "files": [format!("{id}.txt")], "commands": [format!("test -f {id}.txt")]})
}

pub trait With {
    fn with(self, field: &str, value: impl Into<Value>) -> Value;
}

impl With for Value {
    fn with(mut self, field: &str, value: impl Into<Value>) -> Value {
        self[field] = value.into();
        self
    }
}

pub fn tasks(ids: &str) -> Vec<Value> {
    ids.split(' ').map(task).collect()
}

/// A temporary folder that a failing test leaves behind, to be looked at.
struct Scratch {
    folder: tempfile::TempDir,
    checks_clones: AtomicBool,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.folder.disable_cleanup(true);
        if std::thread::panicking() {
            eprintln!(
                "the test's files are kept in {}",
                self.folder.path().display()
            );
            return;
        }

        if self.checks_clones.load(Ordering::Relaxed) && env!("CARGO_CRATE_NAME") == "e2e" {
            fresh_clone::check_all(&self.folder.path().canonicalize().unwrap());
        }
        self.folder.disable_cleanup(false);
    }
}

/// A shell in `folder`, with the HOME and the PATH of a scratch folder.
fn shell(scratch: &Path, folder: &Path, line: &str) -> Command {
    let out = scratch.join("out");
    let path = format!("{}:{}", out.join("bin").display(), TOOL_FOLDER.display());

    let mut command = Command::new(TOOL_FOLDER.join("bash"));
    command
        .args(["--norc", "-c", line])
        .current_dir(folder)
        .env_clear();
    command.envs([
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("TZ", "UTC"),
        ("LANG", "C.UTF-8"),
    ]);
    command
        .env("PATH", path)
        .env("HOME", scratch.join("home"))
        .env("TMPDIR", scratch);
    command
        .env("RALPH_CLOCK_FILE", out.join("clock"))
        .env("OUT", out);
    command
}

#[derive(Clone)]
pub struct Repo {
    base: Arc<Scratch>,
    pub root: PathBuf,
    pub out: PathBuf,
}

impl Repo {
    /// A repository with no commit. Its path has a space in it.
    pub fn empty() -> Self {
        let base = Arc::new(Scratch {
            folder: tempfile::tempdir().unwrap(),
            checks_clones: AtomicBool::new(true),
        });
        let folder = base.folder.path().canonicalize().unwrap();
        let repo = Self {
            root: folder.join("my project"),
            out: folder.join("out"),
            base,
        };
        [&repo.root, &repo.out, &repo.home(), &repo.out.join("bin")]
            .iter()
            .for_each(|folder| fs::create_dir_all(folder).unwrap());
        let identity = "[user]\nname = Test\nemail = test@example.com\nuseConfigOnly = \
                        true\n[init]\ndefaultBranch = main\n";
        fs::write(repo.home().join(".gitconfig"), identity).unwrap();
        repo.sh("git init -q").ok();
        repo.worker("work; ok")
    }

    pub fn new(tasks: impl IntoIterator<Item = Value>) -> Self {
        let board = json!({"last_updated": "2020-01-01", "tasks": Vec::from_iter(tasks)});
        Self::empty().commit(BOARD, &format!("{board:#}\n"))
    }

    pub fn of(ids: &str) -> Self {
        Self::new(tasks(ids))
    }

    pub fn home(&self) -> PathBuf {
        self.out.with_file_name("home")
    }

    /// Another folder that shares this one's HOME and worker.
    pub fn at(&self, folder: &str) -> Self {
        let root = self.root.join(folder);
        fs::create_dir_all(&root).unwrap();
        Self {
            root: root.canonicalize().unwrap(),
            ..self.clone()
        }
    }

    /// Pushes to a new bare remote, `../remote.git`.
    pub fn with_remote(self) -> Self {
        self.sh(
            "git init -q --bare ../remote.git && git remote add origin ../remote.git && git push \
             -qu origin main",
        )
        .ok();
        self
    }

    pub fn cloned(&self, name: &str) -> Self {
        self.sh(&format!("git clone -q ../remote.git ../{name}"))
            .ok();
        self.at(&format!("../{name}"))
    }

    pub fn commit(self, path: &str, text: &str) -> Self {
        self.write(path, text);
        self.sh(&format!(
            "git add '{path}' && git commit -qm 'Set up' '{path}'"
        ))
        .ok();
        self
    }

    pub fn config(self, toml: &str) -> Self {
        self.commit("ralphloop.toml", toml)
    }

    /// Sets the script of the worker, which may call the functions of `worker.sh`.
    pub fn worker(self, script: &str) -> Self {
        self.program("worker", &format!("listen\n{script}"))
    }

    /// Installs a scripted `claude`, which may also call the functions of `claude.sh`.
    pub fn claude(self, script: &str) -> Self {
        let start = include_str!("../claude.sh");
        self.program("claude", &format!("{start}\n{script}"))
    }

    /// Puts a scripted program on the PATH.
    pub fn program(self, name: &str, script: &str) -> Self {
        executable(
            &self.out.join("bin").join(name),
            &format!("{}\n{script}", include_str!("../worker.sh")),
        );
        self
    }

    /// Puts these programs of this machine on the PATH. `.ci/run` installs them.
    pub fn with_tools(self, tools: &str) -> Self {
        tools
            .split(' ')
            .fold(self, |repo, tool| repo.program(tool, &real(tool)))
    }

    /// Runs a script before each call of the real git, which it can call as `real_git`.
    pub fn before_git(self, script: &str) -> Self {
        let git = TOOL_FOLDER.join("git");
        self.program(
            "git",
            &format!(
                "real_git() {{ '{0}' \"$@\"; }}\n{script}\nexec '{0}' \"$@\"",
                git.display()
            ),
        )
    }

    /// Kills the monitor at its `nth` call of git, if it was started with `COUNTED=1`. That call
    /// `goes_on` without it or never runs, and is noted as `killed`.
    pub fn killing_at(self, nth: usize, goes_on: bool) -> Self {
        self.before_git(&format!(
            r#"if [ -n "$COUNTED" ] && echo >>"$OUT/calls" &&
                 [ $(wc -l <"$OUT/calls") -ge {nth} ] && once kill; then
                 echo "$*" >"$OUT/killed"; kill -9 $PPID; {goes_on} || exit 1
               fi"#
        ))
    }

    pub fn hook(self, name: &str, script: &str) -> Self {
        executable(
            &self.root.join(".git/hooks").join(name),
            &format!("{}\n{script}", include_str!("../worker.sh")),
        );
        self
    }

    pub fn command(&self, line: &str) -> Command {
        shell(self.out.parent().unwrap(), &self.root, line)
    }

    /// Excuses a test from the check in a fresh clone. Its comment must say why.
    pub fn without_fresh_clone_check(self) -> Self {
        self.base.checks_clones.store(false, Ordering::Relaxed);
        self
    }

    /// Adds the submodule `lib`, which holds `lib.txt` and whose remote is `../lib.git`.
    pub fn with_submodule(self) -> Self {
        self.sh("git config --global protocol.file.allow always
                 git init -q ../lib && cd ../lib && echo v1 >lib.txt && git add . && git commit \
                 -qm v1
                 git clone -q --bare . ../lib.git && cd - &&
                 git submodule -q add \"$OUT/../lib.git\" lib && git commit -qm 'Add lib'")
            .ok();
        self
    }

    /// The files of a commit.
    pub fn tree(&self, commit: &str) -> String {
        self.git(&format!("ls-tree -r --name-only {commit}"))
            .replace('\n', " ")
    }

    pub fn report(&self) -> Ran {
        self.sh("COLUMNS=400 ralphloop report").ok()
    }

    /// The text of every kept copy that the report names, itself or through a script.
    pub fn named_copies(&self) -> String {
        let kept = regex_lite::Regex::new(r"kept/[0-9a-f]{8}-[\w.-]*").unwrap();
        let read_all_in = |text: &str| -> String {
            let names = kept.find_iter(text).map(|name| name.as_str());
            let read = |name| {
                self.sh(&format!("grep -rh '' .git/ralphloop/main/*/{name}"))
                    .stdout
            };
            names.map(read).collect()
        };

        let named = read_all_in(&self.report().stdout);
        read_all_in(&named) + &named
    }

    pub fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self
            .command(line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran::new(
            line,
            output.status.code(),
            text(&output.stdout),
            text(&output.stderr),
        )
    }

    pub fn sh(&self, line: &str) -> Ran {
        self.feed(line, "")
    }

    /// `ralphloop start-task` with the scripted worker.
    pub fn run(&self, args: &str) -> Ran {
        self.sh(&format!("ralphloop start-task --agent-cmd worker {args}"))
    }

    /// One cycle of a free prompt, which works in the checkout.
    pub fn prompt(&self, args: &str) -> Ran {
        self.sh(&format!("{FREE_PROMPT} {args}"))
    }

    /// `ralphloop start-task` with the scripted worker, left running.
    pub fn start(&self, args: &str) -> Running {
        self.spawn(&format!("ralphloop start-task --agent-cmd worker {args}"))
    }

    pub fn spawn(&self, line: &str) -> Running {
        let log = tempfile::NamedTempFile::new_in(&self.out).unwrap();
        let mut command = self.command(&format!("exec {line}"));
        let child = command
            .stdin(Stdio::null())
            .stdout(log.as_file().try_clone().unwrap())
            .stderr(log.as_file().try_clone().unwrap())
            .spawn()
            .unwrap();
        Running {
            child,
            log,
            line: line.to_owned(),
        }
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    pub fn git(&self, args: &str) -> String {
        self.sh(&format!("git {args}"))
            .ok()
            .stdout
            .trim_end()
            .to_owned()
    }

    pub fn task(&self, id: &str) -> Value {
        self.sh(&format!("workboard query show {id} --json"))
            .ok()
            .json()
    }

    /// Each task's status, in board order.
    pub fn statuses(&self) -> String {
        column(
            self.sh("workboard query list --all --json")
                .ok()
                .json()
                .as_array()
                .unwrap(),
            "status",
        )
    }

    /// The tasks that commits have finished, oldest first.
    pub fn landed(&self) -> String {
        self.git("log --reverse --format=%B")
            .lines()
            .filter_map(|line| line.strip_prefix("Task: "))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn files_of(&self, commit: &str) -> String {
        self.git(&format!("show --format= --name-only {commit}"))
            .replace('\n', " ")
    }

    pub fn log(&self) -> Vec<Value> {
        self.sh("ralphloop log --json")
            .ok()
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn verdicts(&self) -> String {
        column(&self.log(), "verdict")
    }

    pub fn status(&self) -> Value {
        self.sh("ralphloop status --json").ok().json()
    }

    /// The worktree of the task that halted the run.
    pub fn worktree(&self) -> Self {
        let status = self.status();
        let path = status["worktree"].as_str().expect("a halted worktree");
        Self {
            root: path.into(),
            ..self.clone()
        }
    }

    /// The person's uncommitted changes, without the board.
    pub fn changes(&self) -> String {
        self.git(&format!("status --porcelain -- . ':!{BOARD}'"))
    }

    /// What the scripted worker left in `$OUT`.
    pub fn noted(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name)).unwrap_or_default()
    }

    /// The task of each launch so far.
    pub fn launches(&self) -> String {
        self.noted("launches")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn signal(&self, name: &str) {
        fs::write(self.out.join(name), "").unwrap();
    }

    pub fn await_signal(&self, name: &str) -> String {
        until(name, || self.out.join(name).exists());
        self.noted(name)
    }

    pub fn await_state(&self, state: &str) -> Value {
        until(state, || self.status()["state"] == state);
        self.status()
    }

    /// Puts the monitor's wall clock this far ahead of the real one.
    pub fn advance(&self, seconds: u64) {
        fs::write(self.out.join("clock.new"), seconds.to_string()).unwrap();
        fs::rename(self.out.join("clock.new"), self.out.join("clock")).unwrap();
    }

    pub fn state_file(&self, name: &str) -> PathBuf {
        let mut entries = fs::read_dir(self.root.join(".git/ralphloop/main"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        entries.find(|path| path.is_dir()).unwrap().join(name)
    }
}

/// Written by a child, because a file that this process has open for writing cannot be run by
/// another thread's.
fn executable(path: &Path, script: &str) {
    let source = path.with_extension("source");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&source, format!("#!/bin/sh\n{script}\n")).unwrap();
    let _ = fs::remove_file(path);
    assert!(
        Command::new(TOOL_FOLDER.join("cp"))
            .args([&source, path])
            .status()
            .unwrap()
            .success()
    );
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn column(rows: &[Value], key: &str) -> String {
    rows.iter()
        .map(|row| {
            row[key]
                .as_str()
                .map_or_else(|| row[key].to_string(), String::from)
        })
        .collect::<Vec<_>>()
        .join(" ")
}

/// Waits for something to become true. The deadline only keeps a broken build from hanging.
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "never happened: {what}"
        );
        std::thread::sleep(Duration::from_millis(15));
    }
}

pub fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps")
        .args(["-o", "stat=", "-p", pid.trim()])
        .output()
        .unwrap()
        .stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

/// A script that runs this machine's `tool`. Its PATH is the tool's folder and the system's, with
/// which it finds its compiler and linker.
fn real(tool: &str) -> String {
    let path = match tool {
        "cargo" => env!("CARGO").into(),
        _ => on_real_path(tool).unwrap_or_else(|| panic!("{tool} is not installed")),
    };
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("go");
    format!(
        "PATH='{}':/usr/bin:/bin GOCACHE='{}' CGO_ENABLED=0 exec '{}' \"$@\"",
        path.parent().unwrap().display(),
        cache.display(),
        path.display()
    )
}

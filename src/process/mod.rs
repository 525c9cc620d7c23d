//! The one way to run a process.
//!
//! A child's exit and the closing of its pipes are separate facts: we go by the exit, because a
//! grandchild may hold a pipe for ever.

pub mod awake;
pub mod background;
pub mod caller;
pub mod exec_env;
pub mod ids;
mod pipes;
pub mod ports;
pub mod sandbox;
pub mod signals;
mod stopwatch;
mod table;
pub mod terminal;
pub mod tree;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use pipes::Pipes;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus};
use signal_hook::consts::SIGINT;
pub use stopwatch::Stopwatch;
pub use table::is_running_in;
use tree::{ProcessTag, ProcessTree};

/// The variable that turns on the debug log.
pub const LOG_VARIABLE: &str = "RALPH_LOG";

/// How long a child is given to die of the same Ctrl-C that reached us.
const SHARED_INTERRUPT: Duration = Duration::from_millis(200);

/// How long a child that was asked to stop is given to say that it has.
const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// How often a waiting loop looks up.
pub const TICK: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ending {
    Exited(i32),
    Killed(i32),
    TimedOut,
    /// The watcher had seen enough.
    Dismissed,
    Interrupted,
}

impl Ending {
    pub fn succeeded(self) -> bool {
        self == Self::Exited(0)
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited {code}"),
            Self::Killed(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Dismissed => f.write_str("was ended"),
            Self::Interrupted => f.write_str("was interrupted"),
        }
    }
}

pub trait Watcher {
    fn stdout(&mut self, bytes: &[u8]);

    fn stderr(&mut self, bytes: &[u8]) {
        self.stdout(bytes);
    }

    /// In a dialogue, what to write next, which may be nothing yet. `None` closes stdin.
    fn more_input(&mut self) -> Option<Vec<u8>> {
        None
    }

    /// It is about to be ended. Says whether the dialogue has asked it to stop by itself.
    fn ask_to_stop(&mut self) -> bool {
        false
    }

    /// Asked at least once a tick.
    fn has_seen_enough(&mut self) -> bool {
        false
    }
}

/// Keeps the end of a stream, in bounded memory.
#[derive(Debug)]
pub struct Tail {
    bytes: Vec<u8>,
    most: usize,
}

impl Tail {
    pub fn new(most: usize) -> Self {
        Self {
            bytes: Vec::new(),
            most,
        }
    }

    pub fn text(&self) -> String {
        let start = self.bytes.len().saturating_sub(self.most);
        String::from_utf8_lossy(&self.bytes[start..]).into_owned()
    }
}

impl Watcher for Tail {
    fn stdout(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 2 * self.most {
            self.bytes.drain(..self.bytes.len() - self.most);
        }
    }
}

pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Tail,
}

impl Watcher for Output {
    fn stdout(&mut self, bytes: &[u8]) {
        self.stdout.extend_from_slice(bytes);
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stderr.stdout(bytes);
    }
}

/// What a process and its descendants are sent first when we cut it short.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum FirstSignal {
    #[default]
    Terminate,
    /// INT, and up to ten seconds to clean up, before TERM. A git hook that has stashed the
    /// person's changes puts them back on INT, but not on TERM.
    Interrupt,
    /// INT to the process alone, and a moment for its last words, before TERM.
    Nudge,
}

pub struct Process<'a> {
    pub command: Command,
    /// Written to stdin, which is then closed.
    pub input: &'a [u8],
    /// The watcher writes to stdin as it goes.
    pub is_dialogue: bool,
    pub timeout: Option<Duration>,
    /// With a tag it runs in a session of its own, and none of its descendants outlives it.
    pub tag: Option<&'a ProcessTag>,
    /// Whether an interrupt ends it. What records the interrupt must still be able to run.
    pub interruptible: bool,
    pub ending_signal: FirstSignal,
}

impl Process<'_> {
    pub fn new(argv: &[impl AsRef<OsStr>], folder: &Path) -> Self {
        let mut command = Command::new(&argv[0]);
        command
            .args(&argv[1..])
            .current_dir(folder)
            // Some programs, opencode among them, take their folder from this variable.
            .env("PWD", std::path::absolute(folder).unwrap_or_default())
            .stdin(Stdio::null());

        Self {
            command,
            input: &[],
            is_dialogue: false,
            timeout: None,
            tag: None,
            interruptible: true,
            ending_signal: FirstSignal::default(),
        }
    }

    pub fn output(self) -> io::Result<Output> {
        let mut output = Output {
            ending: Ending::Interrupted,
            stdout: Vec::new(),
            stderr: Tail::new(8000),
        };
        output.ending = self.run(&mut output)?;
        Ok(output)
    }

    /// Hands it our terminal until it exits.
    pub fn interactive(mut self) -> io::Result<Ending> {
        self.logged(|process| {
            let status = process.command.stdin(Stdio::inherit()).status()?;
            Ok(ending_of(status))
        })
    }

    /// Starts it in a session of its own, with its output in `log`, to outlive us.
    pub fn detach(mut self, log: File) -> io::Result<Child> {
        tree::own_session(&mut self.command, None);
        let child = self.command.stdout(log.try_clone()?).stderr(log).spawn();

        match &child {
            Ok(_) => self.log("was detached", Duration::ZERO),
            Err(error) => self.log(&format!("did not start: {error}"), Duration::ZERO),
        }
        child
    }

    pub fn run(mut self, watcher: &mut dyn Watcher) -> io::Result<Ending> {
        self.logged(|process| process.supervise(watcher))
    }

    fn logged(&mut self, run: impl FnOnce(&mut Self) -> io::Result<Ending>) -> io::Result<Ending> {
        // The log is ours alone: a worker would pay to read that of its own `workboard` calls.
        self.command.env_remove(LOG_VARIABLE);

        let started = Stopwatch::start();
        let result = run(self);

        match &result {
            Ok(ending) => self.log(&ending.to_string(), started.elapsed()),
            Err(error) => self.log(&format!("did not start: {error}"), started.elapsed()),
        }
        result
    }

    fn log(&self, ending: &str, took: Duration) {
        let program = std::iter::once(self.command.get_program());

        tracing::debug!(
            argv = ?program.chain(self.command.get_args()).collect::<Vec<_>>(),
            folder = ?self.command.get_current_dir().unwrap_or(Path::new(".")),
            ending,
            ms = took.as_millis(),
        );
    }

    fn spawn(&mut self) -> io::Result<(Child, ProcessTree)> {
        if self.is_dialogue || !self.input.is_empty() {
            self.command.stdin(Stdio::piped());
        }
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());

        if self.ending_signal != FirstSignal::Terminate {
            signals::allow_interrupt(&mut self.command);
        }
        let mut mark = None;
        if self.ending_signal == FirstSignal::Interrupt {
            mark = Some(tree::add_unique_mark(&mut self.command));
        }

        let lock = self.tag.map(|tag| tag.attach(&mut self.command));
        let lock = lock.transpose()?;
        let child = self.command.spawn()?;
        drop(lock);

        let tree = ProcessTree::new(Pid::from_child(&child), self.tag, mark);
        Ok((child, tree))
    }

    fn supervise(&mut self, watcher: &mut dyn Watcher) -> io::Result<Ending> {
        let (mut child, mut tree) = self.spawn()?;
        let pid = Pid::from_child(&child);
        let mut pipes = Pipes::of(&mut child, self.input);
        let started = Stopwatch::start();

        let cut_short = loop {
            pipes.pump(watcher, TICK);
            if state_of(pid) != ChildState::Running {
                break None;
            }
            if let Some(ending) = self.reason_to_end(started, watcher) {
                break Some(ending);
            }
            tree.observe();
        };

        if cut_short.is_some() && watcher.ask_to_stop() {
            let asked = Stopwatch::start();
            while pipes.is_stdin_open() && asked.elapsed() < TIME_TO_STOP {
                pipes.pump(watcher, TICK / 5);
            }
        }

        if cut_short.is_some() && self.ending_signal == FirstSignal::Nudge {
            let _ = rustix::process::kill_process(pid, Signal::INT);
            let asked = Stopwatch::start();
            while state_of(pid) == ChildState::Running && asked.elapsed() < TIME_TO_STOP {
                pipes.pump(watcher, TICK / 5);
            }
        }

        pipes.only_drain();
        self.end_tree(&tree, pid, cut_short, || {
            pipes.pump(watcher, TICK / 5);
        });
        pipes.drain(watcher);

        let status = child.wait()?;
        Ok(match cut_short {
            Some(ending) => ending,
            None if self.is_interrupted() && !status.success() => Ending::Interrupted,
            None => ending_of(status),
        })
    }

    fn is_interrupted(&self) -> bool {
        self.interruptible && signals::interrupted()
    }

    fn reason_to_end(&self, started: Stopwatch, watcher: &mut dyn Watcher) -> Option<Ending> {
        if self.is_interrupted() {
            Some(Ending::Interrupted)
        } else if self.timeout.is_some_and(|most| started.elapsed() > most) {
            Some(Ending::TimedOut)
        } else if watcher.has_seen_enough() {
            Some(Ending::Dismissed)
        } else {
            None
        }
    }

    /// Ends what must not outlive the child. `pause` keeps its output flowing meanwhile.
    fn end_tree(
        &self,
        tree: &ProcessTree,
        child: Pid,
        cut_short: Option<Ending>,
        mut pause: impl FnMut(),
    ) {
        let mut must_end = cut_short.is_some();

        if self.ending_signal == FirstSignal::Interrupt {
            // Without a tag it is in our group, which Ctrl-C reaches as a whole, and a second INT
            // would break off its cleaning up. Whether it dies unaided tells if that happened.
            if cut_short == Some(Ending::Interrupted) && self.tag.is_none() {
                let began = Stopwatch::start();
                while state_of(child) == ChildState::Running && began.elapsed() < SHARED_INTERRUPT {
                    pause();
                }
            }

            let died_of_interrupt = state_of(child) == ChildState::DiedOfInterrupt;
            must_end |= died_of_interrupt;
            if must_end {
                let already_interrupted = died_of_interrupt.then(ids::own_group);
                tree.interrupt(already_interrupted, &mut pause);
            }
        }

        if must_end || self.tag.is_some() {
            tree.end(pause);
        }
    }
}

#[derive(PartialEq)]
enum ChildState {
    Running,
    DiedOfInterrupt,
    Ended,
}

/// Looks at a child without reaping it, so that its id cannot pass to another process while its
/// descendants are being ended.
fn state_of(child: Pid) -> ChildState {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    state_from(rustix::process::waitid(WaitId::Pid(child), options))
}

fn state_from(answer: Result<Option<WaitIdStatus>, Errno>) -> ChildState {
    match answer {
        Ok(None) | Err(Errno::INTR) => ChildState::Running,
        // macOS also reports a child that was stopped, though it is asked only for exits.
        Ok(Some(end)) if !(end.exited() || end.killed() || end.dumped()) => ChildState::Running,
        Ok(Some(end)) if end.terminating_signal() == Some(SIGINT) => ChildState::DiedOfInterrupt,
        _ => ChildState::Ended,
    }
}

fn ending_of(status: ExitStatus) -> Ending {
    match status.code() {
        Some(code) => Ending::Exited(code),
        None => Ending::Killed(status.signal().unwrap_or(0)),
    }
}

/// Where a program is: relative to `folder` if it has a slash, else on the PATH.
pub fn find(program: &str, folder: &Path) -> Option<PathBuf> {
    which::which_in(program, std::env::var_os("PATH"), folder).ok()
}

/// The argv that runs a command line. Boards are written for bash, so that is preferred.
pub fn shell(line: &str) -> Vec<String> {
    let shell = match find("bash", Path::new(".")) {
        Some(_) => "bash",
        None => "/bin/sh",
    };

    [shell, "-c", line].map(String::from).to_vec()
}

/// This very program. It acts as `workboard` when it is started under that name.
pub fn ourselves() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "ralphloop".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ends the process as soon as it has printed something.
    struct UntilOutput(bool);

    impl Watcher for UntilOutput {
        fn stdout(&mut self, _: &[u8]) {
            self.0 = true;
        }

        fn has_seen_enough(&mut self) -> bool {
            self.0
        }
    }

    /// Cleans up on INT alone, and takes long enough over it to outlive its parent.
    const HOOK: &str = "trap 'trap - INT; sleep 0.3 && touch restored; exit' INT
        touch ready; echo ready
        while :; do sleep 0.1; done";

    /// Runs [`HOOK`] under a parent that, like git, dies of INT at once.
    fn parent_of_hook(folder: &Path, then: &str) -> Process<'static> {
        let script = format!("$hook = fork or exec 'sh', '-c', $ARGV[0]; {then}");
        Process::new(&["perl", "-e", &script, HOOK], folder)
    }

    #[test]
    fn only_an_interrupt_lets_descendants_clean_up() {
        for (ending_signal, restored) in [
            (FirstSignal::Interrupt, true),
            (FirstSignal::Terminate, false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let process = Process {
                ending_signal,
                ..parent_of_hook(folder.path(), "wait")
            };

            let ending = process.run(&mut UntilOutput(false)).unwrap();

            assert_eq!(ending, Ending::Dismissed);
            assert_eq!(folder.path().join("restored").exists(), restored);
        }
    }

    /// Ctrl-C reaches the parent and the hook without our help, and the parent is gone at once.
    #[test]
    fn a_hook_that_the_terminal_interrupted_is_awaited_and_not_interrupted_again() {
        let folder = tempfile::tempdir().unwrap();
        let ctrl_c = "select undef, undef, undef, 0.01 until -e 'ready'; kill INT => $hook, $$";
        let process = Process {
            ending_signal: FirstSignal::Interrupt,
            ..parent_of_hook(folder.path(), ctrl_c)
        };

        let output = process.output().unwrap();

        assert_eq!(output.ending, Ending::Killed(SIGINT));
        assert!(folder.path().join("restored").exists());
    }

    #[test]
    fn a_stopped_child_has_not_ended() {
        let mut child = Command::new("sleep").arg("300").spawn().unwrap();
        let pid = Pid::from_child(&child);
        let state_after = |signal, awaited| {
            rustix::process::kill_process(pid, signal).unwrap();
            let options = awaited | WaitIdOptions::NOWAIT;
            state_from(rustix::process::waitid(WaitId::Pid(pid), options))
        };

        let stopped = state_after(Signal::STOP, WaitIdOptions::STOPPED);
        let killed = state_after(Signal::KILL, WaitIdOptions::EXITED);
        child.wait().unwrap();

        assert!(stopped == ChildState::Running);
        assert!(killed == ChildState::Ended);
    }

    #[test]
    fn interrupted_survivors_clean_up() {
        let folder = tempfile::tempdir().unwrap();
        let tag = ProcessTag::new(folder.path().join("lock"));
        let mut command = parent_of_hook(folder.path(), "exit").command;
        signals::allow_interrupt(&mut command);
        command.env(&tag.mark, "1").stdout(Stdio::piped());

        let mut parent = command.spawn().unwrap();
        let mut stdout = parent.stdout.take().unwrap();
        io::Read::read_exact(&mut stdout, &mut [0]).unwrap();
        parent.wait().unwrap();

        assert!(tag.interrupt_survivors());
        assert!(folder.path().join("restored").exists());
        assert!(!tag.has_survivors());
    }
}

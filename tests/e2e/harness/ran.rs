//! A command that is running, and what one that has run must show.

use std::fs;
use std::process::Child;

use super::{Signal, Value, until};

pub struct Running {
    pub(super) child: Child,
    pub(super) log: tempfile::NamedTempFile,
    pub(super) line: String,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn send(self, signal: Signal) -> Ran {
        let _ =
            rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal);
        self.finish()
    }

    pub fn finish(mut self) -> Ran {
        until(&self.line.clone(), || self.has_ended());
        Ran::new(
            &self.line,
            self.child.wait().unwrap().code(),
            self.output(),
            String::new(),
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() {
            eprintln!("`{}` was still running:\n{}", self.line, self.output());
            let _ = rustix::process::kill_process(
                rustix::process::Pid::from_child(&self.child),
                Signal::TERM,
            );
            let _ = self.child.wait();
        }
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    story: String,
}

impl Ran {
    pub(super) fn new(line: &str, code: Option<i32>, stdout: String, stderr: String) -> Self {
        let story = format!("$ {line}\n{stdout}{stderr}[exit {code:?}]");
        assert!(!story.contains("panicked at"), "{story}");
        Self {
            code,
            stdout,
            stderr,
            story,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.story);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "expected {words:?} in\n{}",
            self.story
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(
            !self.stdout.contains(words) && !self.stderr.contains(words),
            "did not expect {words:?} in\n{}",
            self.story
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in\n{}", self.story))
    }
}

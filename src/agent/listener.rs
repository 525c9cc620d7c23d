//! Listens to a running agent. Its output goes to a transcript as it comes, and is never held whole.

use std::path::Path;

use serde_json::Value;

use super::event::{Charge, GRACE, LONGEST_ACTION};
use super::failure::AgentFailure;
use super::report::LONGEST_MESSAGE;
use super::summary::Summary;
use super::transcript::Transcript;
use super::{Adapter, Report, acp};
use crate::process::{Stopwatch, Tail, Watcher};
use crate::util::error::Result;
use crate::util::text;

/// A longer line of output is skipped.
const LONGEST_LINE: usize = 2 << 20;

/// What has happened since the last tick.
pub struct News {
    pub action: Option<String>,
    pub charges: Vec<Charge>,
}

pub(super) enum Reader<'a> {
    Text,
    Events(&'static Adapter),
    Acp(acp::Client<'a>),
}

pub(super) struct Heard {
    pub report: Report,
    /// The end of each.
    pub stdout: String,
    pub stderr: String,
    pub has_events: bool,
    /// Why a dialogue with it cannot have come to its end.
    pub unfinished: Option<AgentFailure>,
}

/// Cuts a stream into lines, in bounded memory.
#[derive(Default)]
struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// The lines that these bytes complete.
    fn feed(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        let mut start = 0;

        for end in memchr::memchr_iter(b'\n', bytes) {
            self.extend(&bytes[start..end]);
            lines.push(self.take());
            start = end + 1;
        }

        self.extend(&bytes[start..]);
        lines
    }

    fn extend(&mut self, bytes: &[u8]) {
        if self.unfinished.len() <= LONGEST_LINE {
            self.unfinished.extend_from_slice(bytes);
        }
    }

    fn take(&mut self) -> String {
        let line = String::from_utf8_lossy(&self.unfinished).into_owned();
        self.unfinished.clear();
        line
    }
}

pub(super) struct Listener<'a> {
    reader: Reader<'a>,
    prompt: &'a str,
    pub report: Report,
    stdout_lines: Lines,
    stderr_lines: Lines,
    stdout: Tail,
    stderr: Tail,
    transcript: Transcript,
    /// Runs from when it last said something that changed the picture.
    silence: Stopwatch,
    /// It has printed at least one JSON line.
    has_events: bool,
    /// Plain text has come that was not yet searched for a summary.
    unread: bool,
    on_tick: &'a mut dyn FnMut(News) -> bool,
}

impl<'a> Listener<'a> {
    pub fn new(
        reader: Reader<'a>,
        prompt: &'a str,
        transcript: &Path,
        on_tick: &'a mut dyn FnMut(News) -> bool,
    ) -> Result<Self> {
        Ok(Self {
            reader,
            prompt,
            report: Report::default(),
            stdout_lines: Lines::default(),
            stderr_lines: Lines::default(),
            stdout: Tail::new(LONGEST_MESSAGE),
            stderr: Tail::new(2000),
            transcript: Transcript::create(transcript)?,
            silence: Stopwatch::start(),
            has_events: false,
            unread: false,
            on_tick,
        })
    }

    /// Passes on the news, and says whether the agent must be ended.
    fn tick(&mut self) -> bool {
        (self.on_tick)(News {
            action: self.report.action.take(),
            charges: std::mem::take(&mut self.report.charges),
        })
    }

    /// Of an agent without an adapter, the last line is all that can be shown.
    fn hear_plain_text(&mut self, bytes: &[u8]) {
        let mut lines = bytes.trim_ascii_end().rsplit(|byte| *byte == b'\n');
        let last = lines.next().unwrap_or_default();
        let shown = &last[..last.len().min(LONGEST_ACTION)];

        self.report.action = Some(String::from_utf8_lossy(shown).into_owned());
        self.silence = Stopwatch::start();
        self.unread = true;
    }

    fn hear_stdout_line(&mut self, line: &str) {
        if let Some(value) = parse_line(line) {
            self.has_events = true;
            self.hear(&value);
        }
    }

    fn hear_stderr_line(&mut self, line: &str) {
        self.hear(&Value::String(text::head(line, 2000)));
    }

    fn hear(&mut self, line: &Value) {
        let events = match &mut self.reader {
            Reader::Text => return,
            Reader::Events(adapter) => (adapter.read)(line),
            Reader::Acp(client) => client.hear(line),
        };

        // Chatter after its result does not earn it more time.
        if self.report.patience.is_none() {
            self.silence = Stopwatch::start();
        }
        for event in events {
            self.report.apply(event);
        }
    }

    /// The final message so far, without any echo of the prompt.
    fn message(&self) -> String {
        let prompt = self.prompt.trim();

        match self.reader {
            Reader::Text => self.stdout.text().replace(prompt, ""),
            _ => self.report.message.replace(prompt, ""),
        }
    }

    /// Hears the last of it, with an event that it `left` in a file.
    pub fn finish(mut self, left: &str) -> Heard {
        let line = self.stdout_lines.take();
        self.hear_stdout_line(&line);
        let line = self.stderr_lines.take();
        self.hear_stderr_line(&line);
        if let Some(event) = parse_line(left) {
            self.hear(&event);
        }

        if !self.report.charges.is_empty() {
            self.tick();
        }
        self.transcript.close(&self.stdout);
        self.report.settle();
        self.report.message = self.message();
        Heard {
            unfinished: match &self.reader {
                Reader::Acp(client) => client.unfinished(),
                _ => None,
            },
            report: self.report,
            stdout: text::tail(text::clean(&self.stdout.text()).trim(), 200),
            stderr: text::clean(&self.stderr.text()).trim().to_owned(),
            has_events: self.has_events,
        }
    }
}

fn parse_line(line: &str) -> Option<Value> {
    if !line.trim_start().starts_with('{') {
        return None;
    }

    // Many small values take far more memory than their text, and no event that matters is made
    // of them.
    if line.len() >= 1 << 17 && line.matches(['[', '{', ':']).count() >= 50_000 {
        return None;
    }

    serde_json::from_str(line).ok()
}

impl Watcher for Listener<'_> {
    fn stdout(&mut self, bytes: &[u8]) {
        self.transcript.write(bytes);
        self.stdout.stdout(bytes);

        if matches!(self.reader, Reader::Text) {
            return self.hear_plain_text(bytes);
        }
        for line in self.stdout_lines.feed(bytes) {
            self.hear_stdout_line(&line);
        }
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.transcript.write(bytes);
        self.stderr.stderr(bytes);

        if matches!(self.reader, Reader::Text) {
            return self.hear_plain_text(bytes);
        }
        for line in self.stderr_lines.feed(bytes) {
            self.hear_stderr_line(&line);
        }
    }

    fn more_input(&mut self) -> Option<Vec<u8>> {
        match &mut self.reader {
            Reader::Acp(client) => client.take_output(),
            _ => None,
        }
    }

    fn ask_to_stop(&mut self) -> bool {
        match &mut self.reader {
            Reader::Acp(client) => client.cancel(),
            _ => false,
        }
    }

    fn has_seen_enough(&mut self) -> bool {
        if self.tick() {
            return true;
        }

        let silence = self.silence.elapsed();
        if self.unread && silence > GRACE {
            self.unread = false;
            return Summary::parse(&self.message()).is_some();
        }

        self.report
            .patience
            .is_some_and(|patience| silence >= patience)
    }
}

//! Listens to a running agent. Its output goes to a transcript as it comes, and is never held
//! whole.

use std::time::Duration;

use serde_json::Value;

use super::event::{Charge, GRACE, LONGEST_ACTION};
use super::failure::AgentFailure;
use super::lines::{GrowingFile, Lines, parse_event};
use super::quota::Gauge;
use super::repeats::Repeats;
use super::report::LONGEST_MESSAGE;
use super::summary::Summary;
use super::transcript::Transcript;
use super::{Adapter, Report, acp};
use crate::process::{Stopwatch, Tail, Watcher};
use crate::util::text;

/// How often an agent's own record of its session is looked at.
const RECORD_INTERVAL: Duration = Duration::from_secs(1);

/// What has happened since the last tick.
pub struct News<'a> {
    pub action: Option<String>,
    pub charges: Vec<Charge>,
    pub gauges: Vec<Gauge>,
    pub repeats: &'a Repeats,
    /// Known once its model has spoken, when there is something to go on with.
    pub session: Option<&'a str>,
    /// Of all its session.
    pub cost: Option<f64>,
    /// It has given its answer, and is only ending.
    pub is_done: bool,
}

pub(super) enum Reader<'a> {
    Text,
    Events(&'static Adapter),
    Acp(Box<acp::Client<'a>>),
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
    own_record: Option<GrowingFile>,
    own_record_age: Stopwatch,
    on_tick: &'a mut dyn FnMut(News<'_>) -> bool,
}

impl<'a> Listener<'a> {
    pub fn new(
        reader: Reader<'a>,
        prompt: &'a str,
        report: Report,
        transcript: Transcript,
        on_tick: &'a mut dyn FnMut(News<'_>) -> bool,
    ) -> Self {
        let mut listener = Self {
            reader,
            prompt,
            report,
            stdout_lines: Lines::default(),
            stderr_lines: Lines::default(),
            stdout: Tail::new(LONGEST_MESSAGE),
            stderr: Tail::new(2000),
            transcript,
            silence: Stopwatch::start(),
            has_events: false,
            unread: false,
            own_record: None,
            own_record_age: Stopwatch::start(),
            on_tick,
        };

        // What it holds so far is of earlier launches.
        listener.own_record = listener.find_own_record().map(|file| file.near_end(0));
        listener
    }

    fn find_own_record(&self) -> Option<GrowingFile> {
        let Reader::Events(adapter) = self.reader else {
            return None;
        };
        let path = (adapter.own_record?)(self.report.session.as_ref()?)?;
        Some(GrowingFile::new(path))
    }

    fn read_own_record(&mut self) {
        self.own_record_age = Stopwatch::start();
        let Some(mut file) = self.own_record.take().or_else(|| self.find_own_record()) else {
            return;
        };

        let Reader::Events(adapter) = self.reader else {
            return;
        };
        file.catch_up(|line| {
            let events = parse_event(line).map(|line| (adapter.read)(&line));
            for event in events.unwrap_or_default() {
                self.report.apply(event);
            }
        });
        self.own_record = Some(file);
    }

    /// Passes on the news, and says whether the agent must be ended.
    fn tick(&mut self) -> bool {
        let report = &mut self.report;
        let has_begun = report.has_model_spoken;
        (self.on_tick)(News {
            action: report.action.take(),
            charges: std::mem::take(&mut report.charges),
            gauges: std::mem::take(&mut report.gauges),
            repeats: &report.repeats,
            session: report.session.as_deref().filter(|_| has_begun),
            cost: report.cost,
            is_done: report.has_concluded || report.patience.is_some(),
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
        if let Some(value) = parse_event(line) {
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
        if let Some(event) = parse_event(left) {
            self.hear(&event);
        }
        self.read_own_record();

        self.tick();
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
        if self.own_record_age.elapsed() > RECORD_INTERVAL {
            self.read_own_record();
        }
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

//! Runs one agent on one prompt. Its output goes to a transcript as it comes, and is never held
//! whole.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::event::{GRACE, LONGEST_ACTION};
use super::failure::{AgentFailure, Kind};
use super::permissions::{Mode, Permissions};
use super::report::LONGEST_MESSAGE;
use super::summary::Summary;
use super::transcript::Transcript;
use super::{Adapter, Agent, Launch, Report};
use crate::process::exec_env::ExecEnv;
use crate::process::{Ending, Process, Stopwatch, Tail, Watcher};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::text;

/// A longer line of output is skipped.
const LONGEST_LINE: usize = 2 << 20;

pub struct Request<'a> {
    pub agent: &'a Agent,
    /// `RALPH_ROLE`: worker, planner, reviewer or chat.
    pub role: &'static str,
    pub prompt: &'a str,
    pub permissions: &'a Permissions,
    pub model: Option<&'a str>,
    pub budget: Option<f64>,
    pub timeout: Duration,
    pub exec: &'a ExecEnv,
    pub transcript: &'a Path,
}

pub struct Finished {
    pub ending: Ending,
    pub report: Report,
    pub stderr: String,
    /// Why it could not work at all, and the command that mends that.
    pub fault: Option<Error>,
}

impl Finished {
    fn unstarted(fault: Error) -> Self {
        Self {
            ending: Ending::Exited(127),
            report: Report::default(),
            stderr: String::new(),
            fault: Some(fault),
        }
    }

    /// The final message of an agent that is not judged by a gate, or why there is none.
    pub fn answer(self) -> Result<String> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }

        let said = match (self.ending, self.report.failure) {
            (Ending::Interrupted, _) => {
                return Err(Error::new("it was interrupted").exits(exit::INTERRUPTED));
            }
            (Ending::Exited(0) | Ending::Dismissed, None) => return Ok(self.report.message),
            (_, Some(failure)) => failure.message,
            (_, None) => text::fit(&self.stderr, 300),
        };

        Err(Error::new(format!("the agent {}: {said}", self.ending)).hint("try again"))
    }
}

/// `on_tick` is called at least once a tick, with any new action. It answers whether the agent
/// must be ended.
pub fn run(
    request: &Request<'_>,
    on_tick: &mut dyn FnMut(Option<String>) -> bool,
) -> Result<Finished> {
    let Request { agent, exec, .. } = *request;

    // Inside a container, the program need not exist out here.
    let in_container = exec.wrap.first().is_some_and(|wrap| wrap != "bwrap");
    if !in_container && let Err(fault) = agent.require(&exec.root) {
        return Ok(Finished::unstarted(fault));
    }

    let process = prepare(request)?;
    let program = process.command.get_program().display().to_string();
    let mut listener = Listener::new(request, on_tick)?;

    match process.run(&mut listener) {
        Ok(ending) => Ok(listener.finish(ending, agent)),
        Err(error) => {
            let fault = Error::new(format!("cannot start `{program}`: {error}"))
                .hint("`ralphloop doctor` checks the setup");
            Ok(Finished::unstarted(fault))
        }
    }
}

/// Builds the agent's process, and writes any file that it is to read.
fn prepare<'a>(request: &Request<'a>) -> Result<Process<'a>> {
    let exec = request.exec;
    let scratch = exec.scratch.join(format!("policy-{}.toml", request.role));
    let invocation = request.agent.invocation(&Launch {
        permissions: request.permissions,
        model: request.model,
        budget: request.budget,
        timeout: request.timeout,
        scratch: &scratch,
    });
    if let Some(text) = &invocation.file {
        std::fs::write(&scratch, text).to("write", &scratch)?;
    }

    let mut process = exec.process(&invocation.argv, Some(request.timeout));
    process.input = request.prompt.as_bytes();

    let command = &mut process.command;
    // Some versions of Claude Code refuse to start inside another.
    command.env_remove("CLAUDECODE");
    command.envs(invocation.env);
    command.env("RALPH_ROLE", request.role);
    if let Some(model) = request.model {
        command.env("RALPH_MODEL", model);
    }
    if request.permissions.mode == Mode::ReadOnly {
        command.env("RALPH_READ_ONLY", "1");
    }

    Ok(process)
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

struct Listener<'a> {
    format: Option<&'static Adapter>,
    prompt: &'a str,
    report: Report,
    stdout_lines: Lines,
    stderr_lines: Lines,
    stdout: Tail,
    stderr: Tail,
    transcript: Transcript,
    /// Runs from when it last said something that changed the picture.
    silence: Stopwatch,
    /// It has printed at least one JSON line.
    has_spoken: bool,
    /// Plain text has come that was not yet searched for a summary.
    unread: bool,
    on_tick: &'a mut dyn FnMut(Option<String>) -> bool,
}

impl<'a> Listener<'a> {
    fn new(
        request: &Request<'a>,
        on_tick: &'a mut dyn FnMut(Option<String>) -> bool,
    ) -> Result<Self> {
        Ok(Self {
            format: request.agent.format,
            prompt: request.prompt,
            report: Report::default(),
            stdout_lines: Lines::default(),
            stderr_lines: Lines::default(),
            stdout: Tail::new(LONGEST_MESSAGE),
            stderr: Tail::new(2000),
            transcript: Transcript::create(request.transcript)?,
            silence: Stopwatch::start(),
            has_spoken: false,
            unread: false,
            on_tick,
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
            self.has_spoken = true;
            self.hear(&value);
        }
    }

    fn hear_stderr_line(&mut self, line: &str) {
        self.hear(&Value::String(text::head(line, 2000)));
    }

    fn hear(&mut self, line: &Value) {
        let Some(adapter) = self.format else {
            return;
        };

        // Chatter after its result does not earn it more time.
        if self.report.patience.is_none() {
            self.silence = Stopwatch::start();
        }
        for event in (adapter.read)(line) {
            self.report.apply(event);
        }
    }

    /// The final message so far, without any echo of the prompt.
    fn message(&self) -> String {
        let prompt = self.prompt.trim();

        match self.format {
            Some(_) => self.report.message.replace(prompt, ""),
            None => self.stdout.text().replace(prompt, ""),
        }
    }

    fn finish(mut self, ending: Ending, agent: &Agent) -> Finished {
        let line = self.stdout_lines.take();
        self.hear_stdout_line(&line);
        let line = self.stderr_lines.take();
        self.hear_stderr_line(&line);

        self.transcript.close(&self.stdout);
        self.report.message = self.message();
        let stderr = text::clean(&self.stderr.text()).trim().to_owned();

        // An agent that fails before its first event can only say why on stderr.
        let failed_at_start = self.format.is_some()
            && !self.has_spoken
            && matches!(ending, Ending::Exited(1..))
            && !stderr.is_empty();
        if failed_at_start && self.report.failure.is_none() {
            let mut failure = AgentFailure::read(None, &text::tail(&stderr, 400));
            if agent.adapter().is_some() {
                failure = failure.or(Kind::Setup);
            }
            self.report.failure = Some(failure);
        }

        let fault = match &self.report.failure {
            Some(failure) => fault_of(failure, self.format),
            None => self.missing_command(ending, &stderr),
        };

        Finished {
            ending,
            report: self.report,
            stderr,
            fault,
        }
    }

    /// A shell exits 126 or 127 when it cannot run what it was given.
    fn missing_command(&self, ending: Ending, stderr: &str) -> Option<Error> {
        let said_nothing = !self.has_spoken && self.report.message.trim().is_empty();
        if !said_nothing || !matches!(ending, Ending::Exited(126 | 127)) {
            return None;
        }

        let said = text::fit(stderr, 200);
        let fault = Error::new(format!("the agent's command cannot start: {said}"));
        Some(fault.hint("install it, or mend `--agent-cmd`"))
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

/// The error for a failure that no retry will mend.
fn fault_of(failure: &AgentFailure, format: Option<&Adapter>) -> Option<Error> {
    let name = format.map_or("the agent", |adapter| adapter.name);
    let said = &failure.message;

    let fault = match failure.kind {
        Kind::SignIn => {
            let command = format.map_or("", |adapter| adapter.sign_in);
            Error::new(format!("{name} cannot sign in: {said}"))
                .hint(format!("run `{command}` to sign in, or mend its API key"))
        }
        Kind::Billing => Error::new(format!("{name} cannot pay: {said}"))
            .hint("add credit to the account, or pick another `--agent`"),
        Kind::Setup => Error::new(format!("{name} cannot start: {said}"))
            .hint("check `--model`, any arguments after `--`, and `ralphloop doctor`"),
        Kind::Limit | Kind::Unavailable | Kind::Other => return None,
    };
    Some(fault)
}

impl Watcher for Listener<'_> {
    fn stdout(&mut self, bytes: &[u8]) {
        self.transcript.write(bytes);
        self.stdout.stdout(bytes);

        if self.format.is_none() {
            return self.hear_plain_text(bytes);
        }
        for line in self.stdout_lines.feed(bytes) {
            self.hear_stdout_line(&line);
        }
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.transcript.write(bytes);
        self.stderr.stderr(bytes);

        if self.format.is_none() {
            return self.hear_plain_text(bytes);
        }
        for line in self.stderr_lines.feed(bytes) {
            self.hear_stderr_line(&line);
        }
    }

    fn has_seen_enough(&mut self) -> bool {
        if (self.on_tick)(self.report.action.take()) {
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

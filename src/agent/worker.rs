//! Runs one agent on one prompt. Its output goes to a transcript as it comes, and is never held whole.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::failure::{AgentFailure, Kind};
use super::permissions::{Mode, Permissions};
use super::transcript::Transcript;
use super::{Adapter, Agent, GRACE, Launch, Report};
use crate::agent::summary::Summary;
use crate::process::exec_env::ExecEnv;
use crate::process::{Ending, Stopwatch, Tail, Watcher};
use crate::util::error::{Error, IoContext, Result};
use crate::util::text;

/// A longer event is skipped, and only the end of a longer message is kept.
const LONGEST: usize = 1 << 20;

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
    /// The final message of an agent that is not judged by a gate, or why there is none.
    pub fn answer(self) -> Result<String> {
        let said = self.report.failure.map(|failure| failure.message);
        match (self.fault, self.ending, said) {
            (Some(fault), ..) => Err(fault),
            (_, Ending::Interrupted, _) => {
                Err(Error::new("it was interrupted").exits(crate::util::error::exit::INTERRUPTED))
            }
            (_, Ending::Exited(0) | Ending::Dismissed, None) => Ok(self.report.message),
            (_, ending, said) => Err(Error::new(format!(
                "the agent {ending}: {}",
                said.unwrap_or(text::fit(&self.stderr, 300))
            ))
            .hint("try again")),
        }
    }
}

/// `attend` is given each new action, is called at least once a tick, and may answer that the worker must go.
pub fn run(
    request: &Request<'_>,
    attend: &mut dyn FnMut(Option<String>) -> bool,
) -> Result<Finished> {
    let Request {
        agent,
        exec,
        permissions,
        model,
        budget,
        timeout,
        ..
    } = *request;
    let unstarted = |fault: Error| Finished {
        ending: Ending::Exited(127),
        report: Report::default(),
        stderr: String::new(),
        fault: Some(fault),
    };
    // Inside a container, the program need not exist out here.
    if let Some(fault) = agent
        .require(&exec.root)
        .err()
        .filter(|_| exec.wrap.first().is_none_or(|wrap| wrap == "bwrap"))
    {
        return Ok(unstarted(fault));
    }
    let scratch = exec.scratch.join(format!("policy-{}.toml", request.role));
    let invocation = agent.invocation(&Launch {
        permissions,
        model,
        budget,
        timeout,
        scratch: &scratch,
    });
    invocation
        .file
        .iter()
        .try_for_each(|text| std::fs::write(&scratch, text))
        .to("write", &scratch)?;
    let mut process = exec.process(&invocation.argv, Some(timeout));
    process.input = request.prompt.as_bytes();
    // Some versions of Claude Code refuse to start inside another.
    process
        .command
        .env_remove("CLAUDECODE")
        .envs(invocation.env)
        .env("RALPH_ROLE", request.role);
    process
        .command
        .envs(model.map(|model| ("RALPH_MODEL", model)));
    process
        .command
        .envs((permissions.mode == Mode::ReadOnly).then_some(("RALPH_READ_ONLY", "1")));
    let mut listener = Listener {
        format: agent.format,
        prompt: request.prompt,
        report: Report::default(),
        lines: Default::default(),
        text: [Tail::new(LONGEST), Tail::new(2000)],
        transcript: Transcript::create(request.transcript)?,
        heard: Stopwatch::start(),
        events: 0,
        unread: false,
        attend,
    };
    match process.run(&mut listener) {
        Ok(ending) => Ok(listener.finish(ending, agent)),
        Err(error) => {
            let program = exec.wrap.first().unwrap_or(&invocation.argv[0]);
            Ok(unstarted(
                Error::new(format!("cannot start `{program}`: {error}"))
                    .hint("`ralphloop doctor` checks the setup"),
            ))
        }
    }
}

struct Listener<'a> {
    format: Option<&'static Adapter>,
    prompt: &'a str,
    report: Report,
    /// For stdout and for stderr: the line so far, and the end of the whole.
    lines: [Vec<u8>; 2],
    text: [Tail; 2],
    transcript: Transcript,
    /// When it last said something that changed the picture.
    heard: Stopwatch,
    events: usize,
    /// Plain text has come that was not yet searched for a summary.
    unread: bool,
    attend: &'a mut dyn FnMut(Option<String>) -> bool,
}

impl Listener<'_> {
    fn take(&mut self, stream: usize, bytes: &[u8]) {
        self.transcript.write(bytes);
        self.text[stream].stdout(bytes);
        if self.format.is_none() {
            let line = bytes
                .trim_ascii_end()
                .rsplit(|byte| *byte == b'\n')
                .next()
                .unwrap_or_default();
            self.report.action =
                Some(String::from_utf8_lossy(&line[..line.len().min(300)]).into_owned());
            (self.heard, self.unread) = (Stopwatch::start(), true);
            return;
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes).map(Some).chain([None]) {
            if self.lines[stream].len() <= 2 * LONGEST {
                self.lines[stream].extend_from_slice(&bytes[start..end.unwrap_or(bytes.len())]);
            }
            if let Some(end) = end {
                self.end_line(stream);
                start = end + 1;
            }
        }
    }

    fn end_line(&mut self, stream: usize) {
        let line = String::from_utf8_lossy(&self.lines[stream]);
        // Many small values take far more memory than their text, and no event that matters is made of them.
        let is_event = line.trim_start().starts_with('{')
            && (line.len() < 1 << 17 || line.matches(['[', '{', ':']).count() < 50_000);
        let event = match stream {
            0 => is_event
                .then(|| serde_json::from_str::<Value>(&line).ok())
                .flatten(),
            _ => Some(Value::String(text::head(&line, 2000))),
        };
        if let (Some(adapter), Some(event)) = (self.format, event) {
            let was_waiting = self.report.patience.is_some();
            (adapter.read)(&event, &mut self.report);
            self.events += usize::from(stream == 0);
            self.heard = if was_waiting {
                self.heard
            } else {
                Stopwatch::start()
            };
            if self.report.message.len() > 2 * LONGEST {
                self.report.message = text::tail(&self.report.message, LONGEST);
            }
        }
        self.lines[stream].clear();
    }

    /// Plain stdout, without any echo of the prompt.
    fn plain_message(&self) -> String {
        self.text[0].text().replace(self.prompt.trim(), "")
    }

    fn finish(mut self, ending: Ending, agent: &Agent) -> Finished {
        (0..2).for_each(|stream| self.end_line(stream));
        self.transcript.close(&self.text[0]);
        let stderr = text::clean(&self.text[1].text()).trim().to_owned();
        self.report.message = if self.format.is_none() {
            self.plain_message()
        } else {
            self.report.message.replace(self.prompt.trim(), "")
        };
        // An agent that fails before its first event can only say why on stderr.
        let failed_at_start = self.format.is_some()
            && self.events == 0
            && matches!(ending, Ending::Exited(1..))
            && !stderr.is_empty();
        if failed_at_start && self.report.failure.is_none() {
            let failure = AgentFailure::read(None, &text::tail(&stderr, 400));
            let is_setup = failure.kind == Kind::Other && agent.adapter().is_some();
            self.report.failure = Some(AgentFailure {
                kind: if is_setup { Kind::Setup } else { failure.kind },
                ..failure
            });
        }
        let name = self.format.map_or("the agent", |adapter| adapter.name);
        let fault = match self
            .report
            .failure
            .as_ref()
            .map(|failure| (failure.kind, &failure.message))
        {
            Some((Kind::SignIn, said)) => {
                let command = self.format.map_or("", |adapter| adapter.sign_in);
                Some(
                    Error::new(format!("{name} cannot sign in: {said}"))
                        .hint(format!("run `{command}` to sign in, or mend its API key")),
                )
            }
            Some((Kind::Billing, said)) => Some(
                Error::new(format!("{name} cannot pay: {said}"))
                    .hint("add credit to the account, or pick another `--agent`"),
            ),
            Some((Kind::Setup, said)) => Some(
                Error::new(format!("{name} cannot start: {said}"))
                    .hint("check `--model`, any arguments after `--`, and `ralphloop doctor`"),
            ),
            None if matches!(ending, Ending::Exited(126 | 127))
                && self.events == 0
                && self.report.message.trim().is_empty() =>
            {
                Some(
                    Error::new(format!(
                        "the agent's command cannot start: {}",
                        text::fit(&stderr, 200)
                    ))
                    .hint("install it, or mend `--agent-cmd`"),
                )
            }
            _ => None,
        };
        Finished {
            ending,
            report: self.report,
            stderr,
            fault,
        }
    }
}

impl Watcher for Listener<'_> {
    fn stdout(&mut self, bytes: &[u8]) {
        self.take(0, bytes);
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.take(1, bytes);
    }

    fn has_seen_enough(&mut self) -> bool {
        let silence = self.heard.elapsed();
        let has_summed_up = silence > GRACE
            && std::mem::take(&mut self.unread)
            && Summary::parse(&self.plain_message()).is_some();
        (self.attend)(self.report.action.take())
            || has_summed_up
            || self
                .report
                .patience
                .is_some_and(|patience| silence >= patience)
    }
}

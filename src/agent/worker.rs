//! Runs one agent on one prompt, and says how it ended.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::checkout::Checkout;
use super::failure::{AgentFailure, Kind};
pub use super::listener::News;
use super::listener::{Heard, Listener, Reader};
use super::permissions::{Mode, Permissions};
use super::transcript::Transcript;
use super::{Agent, Format, Invocation, Launch, Report, Tokens, acp};
use crate::git::Git;
use crate::process::exec_env::ExecEnv;
use crate::process::{Ending, FirstSignal};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::{files, text};

pub struct Request<'a> {
    pub agent: &'a Agent,
    /// `RALPH_ROLE`: worker, planner, reviewer or chat.
    pub role: &'static str,
    pub prompt: &'a str,
    pub permissions: &'a Permissions,
    pub model: Option<&'a str>,
    pub budget: Option<f64>,
    pub timeout: Duration,
    /// The session to go on with.
    pub session: Option<Resumed<'a>>,
    pub exec: &'a ExecEnv,
    pub transcript: &'a Path,
    /// The transcript holds earlier launches, and this one is added.
    pub follows_up: bool,
}

/// With what it has spent so far, since most agents count a session from its very start.
#[derive(Clone, Copy)]
pub struct Resumed<'a> {
    pub id: &'a str,
    pub cost: Option<f64>,
    pub tokens: Option<Tokens>,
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

    /// Whether a session that it was to go on with was not there.
    pub fn has_lost(&self, session: &str) -> bool {
        if self.report.session.as_deref() != Some(session) {
            return true;
        }

        let kind = self.report.failure.as_ref().map(|failure| failure.kind);
        let has_no_other_cause = matches!(
            kind,
            None | Some(Kind::Unknown | Kind::Setup | Kind::Attempt)
        );
        let has_failed = kind.is_some() || matches!(self.ending, Ending::Exited(1..));
        has_failed && has_no_other_cause && !self.report.has_model_spoken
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

/// `on_tick` is called at least once a tick. It answers whether the agent must be ended.
pub fn run(request: &Request<'_>, on_tick: &mut dyn FnMut(News<'_>) -> bool) -> Result<Finished> {
    let Request { agent, exec, .. } = *request;

    // Inside a container, the program need not exist out here.
    if !exec.is_in_container()
        && let Err(fault) = agent.require(&exec.root)
    {
        return Ok(Finished::unstarted(fault));
    }

    let invocation = invocation(request)?;
    let mut process = exec.process_carrying(&invocation.argv, &invocation.env, request.timeout);
    // Some versions of Claude Code refuse to start inside another.
    process.command.env_remove("CLAUDECODE");
    match agent.format {
        Format::Acp => process.is_dialogue = true,
        _ => process.input = request.prompt.as_bytes(),
    }
    let program = process.command.get_program().display().to_string();

    if invocation.accounts_on_interrupt {
        process.ending_signal = FirstSignal::Nudge;
    }

    let transcript = if request.follows_up {
        Transcript::reopen(request.transcript, request.prompt)?
    } else {
        Transcript::create(request.transcript)?
    };
    let report = first_report(request, &invocation);
    let mut listener = Listener::new(reader(request), request.prompt, report, transcript, on_tick);
    let ending = match process.run(&mut listener) {
        Ok(ending) => ending,
        Err(error) => {
            let fault = Error::new(format!("cannot start `{program}`: {error}"))
                .hint("`ralphloop doctor` checks the setup");
            return Ok(Finished::unstarted(fault));
        }
    };

    let mut left = String::new();
    if invocation.leaves_event {
        left = files::read(&scratch_file(request)).unwrap_or_default();
    }
    Ok(conclude(agent, ending, listener.finish(&left)))
}

fn first_report(request: &Request<'_>, invocation: &Invocation) -> Report {
    let mut report = Report::default();
    report.charges.extend(request.agent.billed_key());
    report.session.clone_from(&invocation.session);
    if let Some(session) = request.session {
        report.session = Some(session.id.to_owned());
        report.cost = session.cost;
        report.tokens = session.tokens;
    }
    report
}

fn scratch_file(request: &Request<'_>) -> PathBuf {
    request
        .exec
        .scratch
        .join(format!("policy-{}.toml", request.role))
}

/// The agent's argv and variables. Any file that it is to read is written.
fn invocation(request: &Request<'_>) -> Result<Invocation> {
    let Request {
        agent, permissions, ..
    } = *request;
    let scratch = scratch_file(request);
    let checkout = request.exec.checkout.as_deref();
    let mut invocation = agent.invocation(&Launch {
        permissions,
        root: &request.exec.root,
        checkout: checkout.and_then(|top| Checkout::new(top, &request.exec.root)),
        model: request.model,
        effort: agent.effort.as_deref(),
        session: request.session.map(|session| session.id),
        is_lean: agent.is_lean,
        budget: request.budget,
        timeout: request.timeout,
        scratch: &scratch,
        extra: &agent.extra,
    });
    if let Some(text) = &invocation.file {
        write_private(&scratch, text).to("write", &scratch)?;
    } else if invocation.leaves_event {
        let _ = std::fs::remove_file(&scratch);
    }

    let env = &mut invocation.env;
    env.push(("RALPH_ROLE", request.role.to_owned()));
    env.extend(request.model.map(|model| ("RALPH_MODEL", model.to_owned())));
    env.extend(agent.effort.clone().map(|effort| ("RALPH_EFFORT", effort)));
    if permissions.mode == Mode::ReadOnly {
        env.push(("RALPH_READ_ONLY", "1".to_owned()));
    }
    if agent.is_limited()
        && !permissions.may_push()
        && let Ok(git) = Git::find(&request.exec.root)
    {
        env.push(git.variable_against_pushes());
    }
    Ok(invocation)
}

/// Writes with mode 0600, because the definition of an MCP server may hold a secret.
fn write_private(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(files::folder_of(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

fn reader<'a>(request: &Request<'a>) -> Reader<'a> {
    match request.agent.format {
        Format::Text => Reader::Text,
        Format::Events(adapter) => Reader::Events(adapter),
        Format::Acp => {
            let errand = acp::Errand {
                prompt: request.prompt,
                permissions: request.permissions,
                root: &request.exec.root,
                model: request.model.filter(|_| !request.agent.is_told_model()),
                session: request.session.map(|session| session.id),
            };
            Reader::Acp(Box::new(acp::Client::new(errand)))
        }
    }
}

fn conclude(agent: &Agent, mut ending: Ending, mut heard: Heard) -> Finished {
    if heard.report.has_concluded && matches!(ending, Ending::Exited(_)) {
        ending = Ending::Exited(0);
    } else if heard.report.failure.is_none() {
        heard.report.failure = unspoken_failure(agent, ending, &heard);
    }

    let fault = match &heard.report.failure {
        Some(failure) => fault_of(failure, agent, heard.report.has_model_spoken),
        None => missing_command(ending, &heard),
    };
    Finished {
        ending,
        report: heard.report,
        stderr: heard.stderr,
        fault,
    }
}

/// A failure of which no event told.
fn unspoken_failure(agent: &Agent, ending: Ending, heard: &Heard) -> Option<AgentFailure> {
    let Ending::Exited(code) = ending else {
        return None;
    };
    let on_stderr = AgentFailure::read(None, &text::tail(&heard.stderr, 400));

    if let Some(unfinished) = &heard.unfinished {
        let said = format!(
            "{}, and {ending}: {}",
            unfinished.message, on_stderr.message
        );
        let mut failure = on_stderr.or(unfinished.kind);
        failure.message = said.trim_end_matches([':', ' ']).to_owned();
        return Some(failure);
    }
    let adapter = agent.format.adapter()?;

    if code == 0 {
        let said = format!(
            "no summary: it printed no {} event, but: {}",
            adapter.name, heard.stdout
        );
        let is_other_format = !heard.has_events && !heard.stdout.is_empty();
        return is_other_format.then(|| AgentFailure::new(Kind::Attempt, &said));
    }
    if heard.report.has_model_spoken {
        return None;
    }
    match (heard.has_events, heard.stderr.is_empty()) {
        (true, true) => Some(AgentFailure::new(Kind::Unknown, &format!("it {ending}"))),
        (true, false) => Some(on_stderr),
        (false, true) => None,
        (false, false) if agent.adapter().is_some() => Some(on_stderr.or(Kind::Setup)),
        (false, false) => Some(on_stderr.or(Kind::Attempt)),
    }
}

/// A shell exits 126 or 127 when it cannot run what it was given.
fn missing_command(ending: Ending, heard: &Heard) -> Option<Error> {
    let said_nothing = !heard.has_events && heard.report.message.trim().is_empty();
    if !said_nothing || !matches!(ending, Ending::Exited(126 | 127)) {
        return None;
    }

    let said = text::fit(&heard.stderr, 200);
    let fault = Error::new(format!("the agent's command cannot start: {said}"));
    Some(fault.hint("install it, or mend `--agent-cmd`"))
}

/// The error for a failure that is not the task's, and that no retry will mend.
fn fault_of(failure: &AgentFailure, agent: &Agent, has_model_spoken: bool) -> Option<Error> {
    let sign_in = match agent.format.adapter() {
        Some(adapter) => adapter.sign_in,
        None => "open it by hand to sign in, or mend its API key",
    };

    let (what, hint) = match failure.kind {
        Kind::SignIn => ("cannot sign in", sign_in),
        Kind::Billing => (
            "cannot pay",
            "add credit to the account or raise its cap, or pick another `--agent` or `--model`",
        ),
        Kind::Account => (
            "cannot use its account",
            "open it by hand, and do as it says",
        ),
        Kind::Setup => (
            "cannot start",
            "check `--model`, any arguments after `--`, and `ralphloop doctor`",
        ),
        // Whatever these words mean, the task cannot be their cause.
        Kind::Unknown if !has_model_spoken => (
            "failed before its model said anything",
            "open it by hand to see why, then run the loop again",
        ),
        _ => return None,
    };
    Some(
        Error::new(format!(
            "{} {what}: {}",
            agent.shown_name(),
            failure.message
        ))
        .hint(hint),
    )
}

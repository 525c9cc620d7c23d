//! The agent CLIs. Each adapter is a table entry: its argv in, its events out.

mod acp;
mod adapter;
pub mod brief;
mod checkout;
mod claude;
mod codex;
mod copilot;
mod event;
mod evidence_lines;
pub mod failure;
mod gemini;
mod lines;
mod listener;
mod opencode;
pub mod permissions;
pub mod quota;
pub mod repeats;
pub mod replay;
mod report;
mod rollout;
pub mod steps;
pub mod summary;
mod transcript;
pub mod worker;

use std::path::Path;

pub use adapter::{Adapter, Invocation, Launch};
pub use event::{Charge, Tokens};
pub use report::Report;

use crate::config::Config;
use crate::process;
use crate::util::error::{Error, Result};
use crate::util::text;

pub static ADAPTERS: [&Adapter; 5] = [
    &claude::ADAPTER,
    &codex::ADAPTER,
    &gemini::ADAPTER,
    &copilot::ADAPTER,
    &opencode::ADAPTER,
];

#[derive(Debug, Clone)]
enum Program {
    Builtin(&'static Adapter),
    Argv(Vec<String>),
}

/// How an agent's output is read.
#[derive(Debug, Clone, Copy)]
pub enum Format {
    /// Its stdout is its final message.
    Text,
    Events(&'static Adapter),
    Acp,
}

impl Format {
    /// Anything that we do not know is read as text.
    pub fn named(name: &str) -> Self {
        format(Some(name)).unwrap_or(Self::Text)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Events(adapter) => adapter.name,
            Self::Acp => "acp",
        }
    }

    pub fn adapter(self) -> Option<&'static Adapter> {
        match self {
            Self::Events(adapter) => Some(adapter),
            Self::Text | Self::Acp => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Agent {
    pub name: String,
    program: Program,
    pub format: Format,
    pub model: Option<String>,
    /// The model for every attempt after a task's first.
    pub escalate: Option<String>,
    pub effort: Option<String>,
    /// It is offered only what coding needs.
    pub is_lean: bool,
    /// The person's own arguments, from after `--`.
    pub extra: Vec<String>,
}

fn builtin(name: &str) -> Option<&'static Adapter> {
    ADAPTERS.into_iter().find(|adapter| adapter.name == name)
}

fn builtin_names<'a>() -> Vec<&'a str> {
    ADAPTERS.iter().map(|adapter| adapter.name).collect()
}

fn format(name: Option<&str>) -> Result<Format> {
    let name = match name {
        None | Some("text") => return Ok(Format::Text),
        Some("acp") => return Ok(Format::Acp),
        Some(name) => name,
    };
    if let Some(adapter) = builtin(name) {
        return Ok(Format::Events(adapter));
    }

    let mut names = builtin_names();
    names.extend(["acp", "text"]);

    Err(Error::usage(format!("there is no agent format `{name}`"))
        .hint(format!("use one of {}", text::join_limited(&names, 9)))
        .suggest(name, names))
}

impl Agent {
    /// The words of a command that the person gave for it.
    pub fn own_command(&self) -> &[String] {
        match &self.program {
            Program::Builtin(_) => &[],
            Program::Argv(argv) => argv,
        }
    }

    fn new(name: &str, program: Program, format: Format) -> Self {
        Self {
            name: name.to_owned(),
            program,
            format,
            model: None,
            escalate: None,
            effort: None,
            is_lean: true,
            extra: Vec::new(),
        }
    }

    pub fn named(name: &str, config: &Config) -> Result<Self> {
        let agent = Self::find(name, config)?;
        Ok(Self {
            is_lean: !config.all_tools,
            ..agent
        })
    }

    fn find(name: &str, config: &Config) -> Result<Self> {
        if let Some(custom) = config.agents.get(name) {
            if custom.argv.is_empty() {
                return Err(Error::usage(format!("`agents.{name}.argv` is empty"))
                    .hint("give the program and its arguments"));
            }

            let format = format(custom.format.as_deref())?;
            return Ok(Self::new(name, Program::Argv(custom.argv.clone()), format));
        }

        if let Some(adapter) = builtin(name) {
            return Ok(Self::new(
                name,
                Program::Builtin(adapter),
                Format::Events(adapter),
            ));
        }

        let mut names = builtin_names();
        names.extend(config.agents.keys().map(String::as_str));
        let choices = text::join_limited(&names, 20);

        Err(Error::usage(format!("there is no agent `{name}`"))
            .suggest(name, names)
            .hint(format!("use one of {choices}, or `--agent-cmd 'COMMAND'`")))
    }

    pub fn command(line: &str, output: Option<&str>) -> Result<Self> {
        Ok(Self::new(
            "command",
            Program::Argv(process::shell(line)),
            format(output)?,
        ))
    }

    /// The built-in agents that are on the PATH.
    pub fn installed() -> Vec<&'static str> {
        ADAPTERS
            .iter()
            .map(|adapter| adapter.name)
            .filter(|name| process::find(name, Path::new(".")).is_some())
            .collect()
    }

    pub fn adapter(&self) -> Option<&'static Adapter> {
        match self.program {
            Program::Builtin(adapter) => Some(adapter),
            Program::Argv(_) => None,
        }
    }

    /// For a command, the name of the agent whose events it prints.
    pub fn shown_name(&self) -> &str {
        match self.format.adapter() {
            Some(adapter) => adapter.name,
            None if self.name == "command" => "the agent",
            None => &self.name,
        }
    }

    /// The key that it is sure to bill, in the place of a subscription.
    pub fn billed_key(&self) -> Option<Charge> {
        let variable = self.adapter()?.billed_key?;
        let is_set = std::env::var_os(variable).is_some_and(|key| !key.is_empty());
        is_set.then(|| Charge::ApiKey(variable.to_owned()))
    }

    /// Whether we know how to have it go on with a session.
    pub fn can_resume(&self) -> bool {
        self.adapter().is_some() || matches!(self.format, Format::Acp)
    }

    pub fn reports_quota(&self) -> bool {
        let adapter = self.format.adapter();
        adapter.is_some_and(|adapter| adapter.reports_quota)
    }

    /// Whether our list of permissions has any hold on it.
    pub fn is_limited(&self) -> bool {
        self.adapter().is_some() || matches!(self.format, Format::Acp)
    }

    /// Whether its argv has a place for the model.
    fn is_told_model(&self) -> bool {
        match &self.program {
            Program::Builtin(_) => true,
            Program::Argv(argv) => argv.iter().any(|word| word.contains("{model}")),
        }
    }

    pub fn invocation(&self, launch: &Launch<'_>) -> Invocation {
        match &self.program {
            Program::Builtin(adapter) => {
                let mut invocation = (adapter.headless)(launch);
                if let Some(model) = launch.model {
                    invocation.add(["--model", model]);
                }
                invocation.add(&self.extra);
                invocation.argv.append(&mut invocation.ending);
                invocation
            }
            // A shell command gets the extra arguments at its end, as if they were typed there.
            Program::Argv(argv) if self.name == "command" => {
                let mut line = argv[2].clone();
                for word in &self.extra {
                    line.push(' ');
                    line.push_str(&text::quoted(word));
                }
                Invocation::of([&argv[0], &argv[1], &line])
            }
            Program::Argv(argv) => {
                let model = launch.model.unwrap_or_default();
                let effort = launch.effort.unwrap_or_default();
                let fill =
                    |word: &String| word.replace("{model}", model).replace("{effort}", effort);
                let words = argv.iter().map(fill);
                Invocation::of(words.chain(self.extra.iter().cloned()))
            }
        }
    }

    /// The argv that opens it for a person to talk to. An agent of the person's own gets the
    /// prompt as its last argument.
    pub fn conversation(&self, prompt: &str) -> Vec<String> {
        let mut invocation = Invocation::default();

        match &self.program {
            Program::Builtin(adapter) => {
                invocation.add([adapter.name]);
                if let Some(model) = &self.model {
                    invocation.add(["--model", model]);
                }
                invocation.add(&self.extra);
                invocation.add(adapter.interactive.iter().copied());
            }
            Program::Argv(argv) if self.name == "command" => {
                let line = format!("{} \"$@\"", argv[2]);
                invocation.add([&argv[0], &argv[1], &line, "agent"]);
            }
            Program::Argv(argv) => invocation.add(argv.iter().chain(&self.extra)),
        }

        invocation.add([prompt]);
        invocation.argv
    }

    /// Refuses an agent whose program is not there.
    pub fn require(&self, root: &Path) -> Result<()> {
        let (program, remedy) = match &self.program {
            Program::Builtin(adapter) => (
                adapter.name,
                format!("`npm install -g {}` installs it", adapter.package),
            ),
            Program::Argv(argv) => (
                argv[0].as_str(),
                format!("install it, or mend `agents.{}.argv`", self.name),
            ),
        };

        if process::find(program, root).is_some() {
            return Ok(());
        }

        let cause = format!("`{program}` is not installed, or not on the PATH");
        Err(Error::new(cause).hint(format!("{remedy}; `--agent NAME` picks another")))
    }

    /// The folder, in a repository or a home, where it looks for skills.
    pub fn skills(&self) -> &'static str {
        if self.name == "claude" {
            crate::skills::FOLDERS[0]
        } else {
            crate::skills::FOLDERS[1]
        }
    }
}

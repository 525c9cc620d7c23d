//! The agent CLIs. Each adapter is a table entry: its argv in, its events out.

mod claude;
mod codex;
mod copilot;
pub mod failure;
mod gemini;
mod opencode;
pub mod permissions;
pub mod summary;
mod transcript;
pub mod worker;

use std::path::Path;
use std::time::Duration;

use failure::AgentFailure;
use permissions::Permissions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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

#[derive(Debug)]
pub struct Adapter {
    /// Also the program's name.
    pub name: &'static str,
    pub package: &'static str,
    pub sign_in: &'static str,
    /// Arguments that exit 0 when it is signed in, and the variables that sign it in otherwise.
    pub signed_in: (&'static [&'static str], &'static [&'static str]),
    pub reports_cost: bool,
    /// Where it keeps its own files, from the home folder.
    pub state: &'static [&'static str],
    /// The flags that open a conversation on the prompt after them.
    pub interactive: &'static [&'static str],
    headless: fn(&Launch<'_>) -> Invocation,
    /// Takes in one event of its stdout, or as a string one line of its stderr.
    read: fn(&Value, &mut Report),
}

/// What one launch asks of an agent.
pub struct Launch<'a> {
    pub permissions: &'a Permissions,
    pub model: Option<&'a str>,
    /// The US dollars that are left.
    pub budget: Option<f64>,
    pub timeout: Duration,
    /// A path at which the adapter may ask for a file.
    pub scratch: &'a Path,
}

#[derive(Debug, Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    /// What to write at [`Launch::scratch`].
    pub file: Option<String>,
}

impl Invocation {
    fn of(words: &str) -> Self {
        Self {
            argv: words.split(' ').map(String::from).collect(),
            ..Self::default()
        }
    }

    fn add(&mut self, words: impl IntoIterator<Item = impl Into<String>>) {
        self.argv.extend(words.into_iter().map(Into::into));
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

/// What an agent's output has shown so far.
#[derive(Debug, Default)]
pub struct Report {
    /// The final message.
    pub message: String,
    /// Its latest step, for the live line.
    pub action: Option<String>,
    pub failure: Option<AgentFailure>,
    /// It has nothing more to give: end it if it stays silent this long.
    pub patience: Option<Duration>,
    pub cost: Option<f64>,
    pub tokens: Option<Tokens>,
    /// Commands that its permissions refused.
    pub denied: Vec<String>,
    /// The latest commands that it began, by the id of the call.
    calls: std::collections::VecDeque<(String, String)>,
    /// It has work in the background, and will report again.
    busy: bool,
}

/// How long an agent may linger after its result.
const GRACE: Duration = Duration::from_secs(5);

impl Report {
    fn count(&mut self, input: &[&Value], output: &Value) {
        if let Some(output) = output.as_u64() {
            let tokens = self.tokens.get_or_insert_default();
            tokens.input = input
                .iter()
                .filter_map(|part| part.as_u64())
                .fold(tokens.input, u64::saturating_add);
            tokens.output = tokens.output.saturating_add(output);
        }
    }

    /// Notes a tool call, by its most telling argument.
    fn calls(&mut self, id: &Value, tool: &Value, input: &Value) {
        let subject = ["command", "file_path", "filePath", "path", "pattern"]
            .iter()
            .find_map(|key| input[key].as_str());
        let shown = input["command"].as_str().map_or_else(
            || format!("{} {}", string(tool), subject.unwrap_or_default()),
            String::from,
        );
        self.action = Some(text::head(&shown, 300));
        self.calls.truncate(31);
        self.calls
            .push_front((string(id).to_owned(), text::head(&shown, 300)));
    }

    fn denies(&mut self, id: &Value) {
        let call = self
            .calls
            .iter()
            .find(|(known, _)| known == string(id))
            .map(|(_, command)| command.clone());
        self.denied.extend(
            call.filter(|command| self.denied.len() < 10 && !self.denied.contains(command)),
        );
    }

    /// Records a failure that more waiting will not mend.
    fn gives_up(&mut self, failure: AgentFailure) {
        (self.failure, self.patience) = (Some(failure), Some(Duration::ZERO));
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[derive(Debug, Clone)]
enum Program {
    Builtin(&'static Adapter),
    Argv(Vec<String>),
}

#[derive(Debug, Clone)]
pub struct Agent {
    pub name: String,
    program: Program,
    /// The adapter that reads its output. With none, stdout is the final message.
    pub format: Option<&'static Adapter>,
    pub model: Option<String>,
    /// The person's own arguments, from after `--`.
    pub extra: Vec<String>,
}

fn format(name: Option<&str>) -> Result<Option<&'static Adapter>> {
    let Some(name) = name.filter(|name| *name != "text") else {
        return Ok(None);
    };
    let names = || ADAPTERS.iter().map(|adapter| adapter.name).chain(["text"]);
    ADAPTERS
        .iter()
        .copied()
        .find(|adapter| adapter.name == name)
        .map(Some)
        .ok_or_else(|| {
            Error::usage(format!("there is no agent format `{name}`"))
                .suggest(name, names())
                .hint(format!("use one of {}", text::join_limited(names(), 9)))
        })
}

impl Agent {
    fn new(name: &str, program: Program, format: Option<&'static Adapter>) -> Self {
        Self {
            name: name.to_owned(),
            program,
            format,
            model: None,
            extra: Vec::new(),
        }
    }

    pub fn named(name: &str, config: &Config) -> Result<Self> {
        if let Some(custom) = config.agents.get(name) {
            if custom.argv.is_empty() {
                return Err(Error::usage(format!("`agents.{name}.argv` is empty"))
                    .hint("give the program and its arguments"));
            }
            return Ok(Self::new(
                name,
                Program::Argv(custom.argv.clone()),
                format(custom.format.as_deref())?,
            ));
        }
        let names = || {
            ADAPTERS
                .iter()
                .map(|adapter| adapter.name)
                .chain(config.agents.keys().map(String::as_str))
        };
        let adapter = ADAPTERS
            .iter()
            .find(|adapter| adapter.name == name)
            .ok_or_else(|| {
                Error::usage(format!("there is no agent `{name}`"))
                    .suggest(name, names())
                    .hint(format!(
                        "use one of {}, or `--agent-cmd 'COMMAND'`",
                        text::join_limited(names(), 20)
                    ))
            })?;
        Ok(Self::new(name, Program::Builtin(adapter), Some(adapter)))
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
        if let Program::Builtin(adapter) = self.program {
            Some(adapter)
        } else {
            None
        }
    }

    pub fn invocation(&self, launch: &Launch<'_>) -> Invocation {
        let mut invocation = match &self.program {
            Program::Builtin(adapter) => (adapter.headless)(launch),
            // A shell command gets the extra arguments at its own end, as if they had been typed there.
            Program::Argv(argv) if self.name == "command" => {
                let extra = self
                    .extra
                    .iter()
                    .map(|word| format!(" {}", text::quoted(word)))
                    .collect::<String>();
                return Invocation {
                    argv: [&argv[..2], &[format!("{}{extra}", argv[2])]].concat(),
                    ..Invocation::default()
                };
            }
            Program::Argv(argv) => {
                let model = launch.model.unwrap_or_default();
                Invocation {
                    argv: argv
                        .iter()
                        .map(|word| word.replace("{model}", model))
                        .collect(),
                    ..Invocation::default()
                }
            }
        };
        invocation.add(
            launch
                .model
                .filter(|_| self.adapter().is_some())
                .into_iter()
                .flat_map(|model| ["--model", model]),
        );
        invocation.add(&self.extra);
        invocation
    }

    /// The argv that opens it for a person to talk to. An agent of the person's own gets the prompt as its last argument.
    pub fn conversation(&self, prompt: &str) -> Vec<String> {
        let mut invocation = Invocation::default();
        match &self.program {
            Program::Builtin(adapter) => {
                invocation.add(
                    [adapter.name]
                        .into_iter()
                        .chain(self.model.iter().flat_map(|model| ["--model", model])),
                );
                invocation.add(
                    self.extra
                        .iter()
                        .map(String::as_str)
                        .chain(adapter.interactive.iter().copied()),
                );
            }
            Program::Argv(argv) if self.name == "command" => {
                invocation.add([&argv[0], &argv[1], &format!("{} \"$@\"", argv[2]), "agent"])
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
        process::find(program, root).map(drop).ok_or_else(|| {
            Error::new(format!("`{program}` is not installed, or not on the PATH"))
                .hint(format!("{remedy}; `--agent NAME` picks another"))
        })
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

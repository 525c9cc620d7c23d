//! `ralphloop.toml`: the settings that a project keeps. Flags are laid over them in `cli::run`.

mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
pub use values::{Deadline, Iterations, Length, Percent};

use crate::util::error::{Error, Result};
use crate::util::files;
use crate::util::text::{self, regex};

pub const FILE_NAME: &str = "ralphloop.toml";

/// Keys that people append to the file, where they end up inside its last table.
const OFTEN_MISPLACED: &[&str] = &["agent", "allow", "retries", "notify", "quota", "week"];

/// The settings of ralphloop.toml. Flags win over them.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// claude, codex, gemini, copilot, opencode, or a name under `agents`.
    pub agent: Option<String>,
    pub model: Option<String>,
    /// The model for every attempt after a task's first.
    pub escalate: Option<String>,
    /// How hard the model thinks, in the agent's own words, such as "low" or "high".
    pub effort: Option<String>,
    /// Other agents, models or efforts for some tasks. The first route that matches is taken.
    pub routes: Vec<Route>,
    /// Offer workers all of their agent's tools, not only those that coding needs.
    pub all_tools: bool,
    /// Agents to use while the first is at a limit, each as NAME or NAME:MODEL.
    #[serde(deserialize_with = "list")]
    pub fallback: Vec<String>,
    /// More commands and tools that a worker may use, such as "docker *", "WebFetch" or "mcp__db".
    #[serde(deserialize_with = "list")]
    pub allow: Vec<String>,
    /// Lift the agent's permission checks.
    pub yolo: bool,
    /// The most worker launches in a run: a number, or "unlimited".
    pub iterations: Option<Iterations>,
    /// The most accepted tasks in a run.
    pub tasks: Option<u32>,
    /// More attempts for a task that fails.
    pub retries: Option<u32>,
    /// How often a worker is sent back to mend something, in its own session, within one attempt.
    pub repairs: Option<u32>,
    /// Keep every window of the plan under this many percent.
    pub quota: Option<Percent>,
    /// The same for the weekly window alone.
    pub week: Option<Percent>,
    /// Workers at once, each in a worktree of its own.
    pub jobs: Option<u32>,
    /// Start no cycle after this long, or after this time of day.
    pub time: Option<Deadline>,
    /// Start no cycle once this many US dollars are spent.
    pub cost: Option<f64>,
    /// The longest that one worker may take.
    pub timeout: Option<Length>,
    /// The longest wait for a usage limit to reset.
    pub max_wait: Option<Length>,
    /// Park a task that is blocked or out of retries, and go on.
    pub keep_going: bool,
    /// Refuse to start a task that has no runnable check.
    pub require_checks: bool,
    /// Reject work that is graded doubtful.
    pub strict: bool,
    /// Run each check once, with no experiments and no earlier tasks' checks.
    pub quick: bool,
    /// Plant this many small faults in a task's new lines, to see whether its checks notice.
    pub mutants: u32,
    /// Have a second, read-only worker judge the diff.
    pub review: bool,
    /// Ignored: every grade runs the checks without the change.
    pub fail_first: Option<bool>,
    /// Work in the checkout, not in a worktree. For a project that can run in one folder only.
    pub in_place: bool,
    /// Run workers and checks under bubblewrap.
    pub sandbox: bool,
    /// More folders that are writable in the sandbox.
    #[serde(deserialize_with = "list")]
    pub writable: Vec<String>,
    /// A command to put around workers and checks. `{root}` is where they run, and `{git}` git's folder.
    pub wrap: Vec<String>,
    /// A shell command that gets an event as JSON when the loop stops or needs a person.
    pub notify: Option<String>,
    /// A shell command that prepares a new worktree, and runs again when a lockfile changes.
    pub setup: Option<String>,
    /// Untracked files, folders or patterns to copy into each worktree, whatever their size.
    #[serde(deserialize_with = "list")]
    pub copy: Vec<String>,
    /// A file in the repository that gets each cycle's summary.
    pub progress: Option<String>,
    /// Land on this branch, and leave the checked-out one alone.
    pub branch: Option<String>,
    /// Push that branch at the end of a run, and open or update its pull request.
    pub pr: bool,
    /// Push each accepted task.
    pub push: bool,
    /// Pull with rebase before each task.
    pub sync: bool,
    /// How long a claim on a shared remote lasts without renewal.
    pub lease: Option<Length>,
    pub checks: Checks,
    /// How to serve the project, so that its pages can be looked at.
    pub app: Option<App>,
    /// Other agent CLIs, by name.
    pub agents: BTreeMap<String, CustomAgent>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct App {
    /// The command that serves it. It is given a free port, as `{port}` and as `$PORT`.
    pub serve: String,
    /// Whether a page may send more than GET, to the app alone.
    #[serde(default)]
    pub writes: bool,
    /// Chrome or Chromium, where it is not found by itself.
    pub browser: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    /// Run for every task, and once before a run's first fresh claim.
    #[serde(deserialize_with = "list")]
    pub always: Vec<String>,
    /// The file has `always`. An empty list is somebody's choice too.
    #[serde(skip)]
    pub is_always_set: bool,
    /// Globs of task commands to run although they look manual.
    #[serde(deserialize_with = "list")]
    pub run: Vec<String>,
    /// Globs of task commands never to run.
    #[serde(deserialize_with = "list")]
    pub skip: Vec<String>,
    /// The longest that one check may take.
    pub timeout: Option<Length>,
    /// Files, folders or globs that a worker may not change.
    #[serde(deserialize_with = "list")]
    pub protect: Vec<String>,
}

impl Checks {
    /// The `first_tests` that a task brought take the place of an `always` that is not set.
    pub fn with_first_tests(mut self, first_tests: Option<&Vec<String>>) -> Self {
        if let Some(commands) = first_tests.filter(|_| !self.is_always_set) {
            self.always.clone_from(commands);
        }
        self
    }

    pub fn is_always(&self, command: &str) -> bool {
        self.always.iter().any(|always| always.trim() == command)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
            .map_or(Duration::from_mins(20), |length| length.0)
    }
}

/// A task takes it if each of `group`, `priority` and `id` that it has matches.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    #[serde(deserialize_with = "list")]
    pub group: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub priority: Vec<String>,
    /// Ids, in which `*` stands for any text.
    #[serde(deserialize_with = "list")]
    pub id: Vec<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CustomAgent {
    /// The program and its arguments. The prompt goes to its stdin, and `{model}` is replaced.
    pub argv: Vec<String>,
    /// How to read its output: text (the default), acp, or the name of a built-in agent.
    pub format: Option<String>,
}

/// A list of strings, or one string where a list belongs.
fn list<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one]),
        many => serde_json::from_value(many)
            .map_err(|_| serde::de::Error::custom("expected a list of strings")),
    }
}

impl Config {
    /// The settings at `root`, or the defaults when it has none.
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        if !path.exists() {
            return Ok(Self::default());
        }

        Self::parse(&files::read(&path)?).map_err(|error| error.within(files::shown(&path)))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut config: Self = toml::from_str(text).map_err(|error| explain(&error, text))?;
        let table: toml::Table = toml::from_str(text).unwrap_or_default();
        config.checks.is_always_set = table
            .get("checks")
            .is_some_and(|checks| checks.get("always").is_some());

        // A pattern that cannot be read would protect nothing, without a word.
        for entry in &config.checks.protect {
            if entry.contains(['*', '?', '{'])
                && let Err(error) = globset::Glob::new(entry)
            {
                let cause = format!("`checks.protect`: {error}");
                return Err(Error::usage(cause).hint("mend the pattern"));
            }
        }
        Ok(config)
    }
}

/// Says where in `text` the parser gave up, and why.
fn explain(error: &toml::de::Error, text: &str) -> Error {
    let (line, column) = text::position(text, error.span().map_or(0, |span| span.start));
    let source_line = text.lines().nth(line - 1).unwrap_or_default();

    let cause = if regex!(r"^[<=>]{7}").is_match(source_line) {
        Error::usage("a merge conflict marker")
    } else if let Some(unknown) = unknown_key(error.message()) {
        unknown
    } else {
        Error::usage(text::line(error.message()))
    };

    cause
        .within(format!("line {line}, column {column}"))
        .hint("mend it there; `workboard schema config` lists every setting")
}

/// Reads serde's "unknown field `key`, expected one of `this`, `that`".
fn unknown_key(message: &str) -> Option<Error> {
    if !message.starts_with("unknown field") {
        return None;
    }

    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let (key, known) = quoted.split_first()?;

    let mut cause = format!("unknown key `{key}`");
    if OFTEN_MISPLACED.contains(key) {
        cause += "; it belongs above the first `[table]`";
    }
    Some(Error::usage(cause).suggest(key, known.iter().copied()))
}

//! A run's words and flags, and their resolution, with `ralphloop.toml`, into [`Settings`].

use std::path::PathBuf;

use clap::{ArgAction, Args};

use super::help::task_ids;
use crate::agent::Agent;
use crate::board::store::Store;
use crate::config::{Config, Iterations, Length};
use crate::error::{Error, Result};
use crate::files;
use crate::monitor::settings::{Settings, Work};
use crate::skills::{self, Skill};
use crate::text::{self, regex};
use crate::view::console;

const LIMITS: [&str; 6] = ["iterations", "tasks", "retries", "jobs", "time", "cost"];

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Agent")]
pub struct AgentArgs {
    /// claude, codex, gemini, copilot, opencode, or one from ralphloop.toml [default: the only one installed]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A shell command to run as the agent, with the prompt on its stdin
    #[arg(long, value_name = "COMMAND", conflicts_with = "agent")]
    agent_cmd: Option<String>,
    /// How to read that command's output: text, or the name of an agent [default: text]
    #[arg(long, value_name = "FORMAT", requires = "agent_cmd")]
    agent_format: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// More arguments for the agent, after `--`
    #[arg(last = true, value_name = "AGENT_ARGS")]
    extra: Vec<String>,
}

impl AgentArgs {
    pub fn is_given(&self) -> bool {
        self.agent.is_some() || self.agent_cmd.is_some()
    }

    pub fn named(self, name: &str) -> Self {
        Self { agent: Some(name.to_owned()), ..self }
    }

    pub fn command(line: String) -> Self {
        Self { agent_cmd: Some(line), ..Self::default() }
    }

    /// The flag, else the configured agent, else the only one installed, else the person's choice if they `may_be_asked`.
    pub fn resolve(&self, config: &Config, may_be_asked: bool) -> Result<Agent> {
        let mut agent = match (&self.agent_cmd, self.agent.as_ref().or(config.agent.as_ref())) {
            (Some(line), _) => Agent::command(line, self.agent_format.as_deref())?,
            (None, Some(name)) => Agent::named(name, config)?,
            (None, None) => Agent::named(choose(may_be_asked)?, config)?,
        };
        // A configured model belongs to the configured agent.
        let is_configured = config.agent.as_ref().is_none_or(|name| *name == agent.name || self.agent_cmd.is_some());
        (agent.model, agent.extra) =
            (self.model.clone().or(config.model.clone().filter(|_| is_configured)), self.extra.clone());
        Ok(agent)
    }

    /// The flags that choose `agent` again.
    fn again(&self, agent: &Agent) -> Vec<String> {
        let name = Some(&agent.name).filter(|_| self.agent_cmd.is_none());
        let flags = [
            ("agent", name),
            ("agent-cmd", self.agent_cmd.as_ref()),
            ("agent-format", self.agent_format.as_ref()),
            ("model", self.model.as_ref()),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))).collect()
    }
}

fn choose(may_be_asked: bool) -> Result<&'static str> {
    let installed = Agent::installed();
    if let [] | [_] = installed[..] {
        return Ok(installed.first().copied().unwrap_or("claude"));
    }
    let answer = may_be_asked.then(|| console::ask(&format!("Which agent: {}?", installed.join(", ")))).flatten();
    answer
        .filter(|answer| !answer.is_empty())
        .and_then(|answer| installed.iter().copied().find(|name| name.starts_with(&answer)))
        .ok_or_else(|| {
            Error::usage(format!("several agents are installed: {}", installed.join(", ")))
                .hint(format!("pick one with `--agent {0}`, or put `agent = \"{0}\"` in ralphloop.toml", installed[0]))
        })
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Limits (each may also be written as a word, like iterations:3)")]
pub struct Limits {
    /// Worker launches, or `unlimited` [default: 10]
    #[arg(long, value_name = "N")]
    iterations: Option<Iterations>,
    /// Accepted tasks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    tasks: Option<u32>,
    /// More attempts for a task that fails [default: 0]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// Workers at once, each in a worktree [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    jobs: Option<u32>,
    /// Start no cycle after this long, waiting included
    #[arg(long, value_name = "2h")]
    time: Option<Length>,
    /// Start no cycle once this many US dollars are spent
    #[arg(long, value_name = "USD", value_parser = dollars)]
    cost: Option<f64>,
}

fn dollars(text: &str) -> Result<f64, String> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|cost: &f64| cost.is_finite() && *cost > 0.0)
        .ok_or("not an amount above 0, like 5 or 0.50".to_owned())
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "The loop")]
pub struct RunArgs {
    /// Start with this task, or adopt one that is in progress
    #[arg(long, value_name = "ID", add = task_ids())]
    task: Option<String>,
    /// Show the order of tasks, their checks and the agent's argv, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Return once the loop has started, and leave it running
    #[arg(long, action = ArgAction::SetTrue, overrides_with = "detach")]
    pub detach: bool,
    /// Park a task that is blocked or out of retries on the branch ralph/ID, and go on
    #[arg(long)]
    keep_going: bool,
    /// The longest that one worker may take [default: 60m]
    #[arg(long, value_name = "60m")]
    timeout: Option<Length>,
    /// The longest wait for a usage limit to reset [default: 6h]
    #[arg(long, value_name = "6h")]
    max_wait: Option<Length>,
    /// Start although checks.always fails before any work
    #[arg(long)]
    allow_red: bool,
    /// Start no task that would be unverified
    #[arg(long)]
    require_checks: bool,
    /// Have a second, read-only worker judge the diff
    #[arg(long)]
    review: bool,
    /// Run a task's checks before its worker too; if they pass, it is only partly verified
    #[arg(long)]
    fail_first: bool,
    /// Lift the agent's permission checks
    #[arg(long)]
    yolo: bool,
    /// Run workers and checks under bubblewrap
    #[arg(long)]
    sandbox: bool,
    /// The line that ends a free prompt's loop [default: RALPH_DONE]
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    until: Option<String>,
    /// Append each cycle's summary to this file, and give its end to the next worker
    #[arg(long, value_name = "FILE")]
    progress: Option<String>,
    /// Who chooses among the ready tasks
    #[arg(long, value_name = "WHO", value_parser = ["monitor", "agent"])]
    pick: Option<String>,
    /// When nothing is startable, wait for new tasks
    #[arg(long)]
    watch: bool,
    /// Pull with rebase before each task, when the tree is clean
    #[arg(long)]
    sync: bool,
    /// Push each accepted task, never by force
    #[arg(long)]
    push: bool,
    /// Work the board together with other clones, through the git remote
    #[arg(long)]
    shared: bool,
    /// How long a claim of --shared lasts if its host dies [default: 2m]
    #[arg(long, value_name = "2m")]
    lease: Option<Length>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    pub agent: AgentArgs,
}

/// Reads flags that did not come from this process's own command line.
pub fn parse<T: Args>(flags: &[String]) -> Result<T, clap::Error> {
    T::from_arg_matches(&T::augment_args(clap::Command::new("").no_binary_name(true)).try_get_matches_from(flags)?)
}

/// Takes the words like `iterations:3` out of `words`.
pub fn take_limits(words: &mut Vec<String>) -> Result<Limits> {
    let mut flags = Vec::new();
    for word in words.extract_if(.., |word| regex!(r"^[A-Za-z_-]+[:=]\S*$").is_match(word)) {
        let (name, value) = word.split_once([':', '=']).unwrap_or_default();
        if !LIMITS.contains(&name) {
            return Err(Error::usage(format!("there is no limit `{name}`"))
                .suggest(name, LIMITS)
                .hint("the limits are iterations:N tasks:N retries:N jobs:N time:2h cost:5"));
        }
        flags.push(format!("--{name}={value}"));
    }
    parse(&flags).map_err(|error| {
        let cause = error.to_string().lines().next().unwrap_or_default().replace("error: ", "").replace("'--", "'");
        Error::usage(cause).hint("write limits like iterations:3 retries:1 time:2h cost:5")
    })
}

impl RunArgs {
    pub fn with_agent(agent: AgentArgs) -> Self {
        Self { agent, ..Self::default() }
    }

    /// Everything but what the work is.
    pub fn settings(&self, store: &Store, words: Limits) -> Result<Settings> {
        let mut config = Config::load(store.root())?;
        let agent = self.agent.resolve(&config, true)?;
        for limits in [&self.limits, &words] {
            // `tasks:N` alone sets the iterations too, so the file's number must give way to it.
            config.iterations = limits
                .iterations
                .or(config.iterations.filter(|_| limits.tasks.is_none() || self.limits.iterations.is_some()));
            (config.tasks, config.retries, config.jobs) =
                (limits.tasks.or(config.tasks), limits.retries.or(config.retries), limits.jobs.or(config.jobs));
            (config.time, config.cost) = (limits.time.or(config.time), limits.cost.or(config.cost));
        }
        (config.timeout, config.max_wait, config.lease) =
            (self.timeout.or(config.timeout), self.max_wait.or(config.max_wait), self.lease.or(config.lease));
        config.progress = self.progress.clone().or(config.progress);
        config.keep_going |= self.keep_going;
        config.require_checks |= self.require_checks;
        config.review |= self.review;
        config.fail_first |= self.fail_first;
        config.yolo |= self.yolo;
        config.sandbox |= self.sandbox;
        config.sync |= self.sync;
        config.push |= self.push;
        let fallbacks =
            config.fallback.iter().filter(|name| **name != agent.name).map(|name| Agent::named(name, &config));
        let agents = [Ok(agent.clone())].into_iter().chain(fallbacks).collect::<Result<Vec<Agent>>>()?;
        if let Some(silent) =
            agents.iter().find(|agent| config.cost.is_some() && !agent.format.is_some_and(|format| format.reports_cost))
        {
            return Err(Error::usage(format!(
                "`cost:` cannot be kept, because the agent `{}` reports no cost",
                silent.name
            ))
            .hint("use `iterations:` or `time:` instead"));
        }
        Ok(Settings {
            work: Work::Nothing,
            first_task: self.task.clone(),
            until: self.until.clone(),
            allow_red: self.allow_red,
            agent_picks: self.pick.as_deref() == Some("agent"),
            watch: self.watch,
            shared: self.shared,
            args: Vec::new(),
            agent_args: self.agent.again(&agent),
            agents,
            config,
        })
    }
}

/// What a run's one remaining word asks for. A single word is never a prompt.
pub fn work(words: &[String], store: &Store, skills_folder: &str, commands: &[&str]) -> Result<Work> {
    let [word] = words else {
        return Err(match words.first() {
            None => Error::usage("there is nothing to run")
                .hint("try `ralphloop start-task iterations:3`, or `ralphloop --help`"),
            Some(first) => work(&words[..1], store, skills_folder, commands).err().unwrap_or_else(|| {
                Error::usage(format!("`{}` is not expected after `{}`", text::fit(&words[1], 40), text::fit(first, 40)))
                    .hint("limits are written like iterations:3, a task as `--task ID`, and a prompt in quotes")
            }),
        });
    };
    if let Some(path) =
        word.strip_prefix('@').map(PathBuf::from).filter(|path| !word.contains(char::is_whitespace) || path.exists())
    {
        return match files::read(&path)?.trim() {
            "" => Err(Error::usage(format!("{} is empty", path.display())).hint("write the prompt in it")),
            _ => Ok(Work::File(std::path::absolute(&path).unwrap_or(path))),
        };
    }
    if word.trim().contains(char::is_whitespace) {
        return Ok(Work::Prompt(word.clone()));
    }
    match Skill::find(word.trim_start_matches('/'), store.root(), skills_folder)? {
        Some(skill) if skill.takes_task => Ok(Work::Tasks(skill)),
        Some(skill) => Ok(Work::Prompt(skill.body)),
        None => Err(Error::usage(format!("`{word}` is neither a command nor a skill"))
            .suggest(word, skills::names(store.root()).iter().map(String::as_str).chain(commands.iter().copied()))
            .hint("`workboard skills list` shows the skills; a free prompt has several words, in quotes, or is @FILE")),
    }
}

/// Refuses flags that cannot work together.
pub fn vet(settings: &Settings) -> Result<()> {
    let (config, is_parallel) = (&settings.config, settings.shared || settings.jobs() > 1);
    let needs_tasks = [
        (settings.shared, "--shared"),
        (settings.first_task.is_some(), "--task"),
        (settings.agent_picks, "--pick agent"),
        (settings.watch, "--watch"),
    ];
    let clash = match needs_tasks.iter().find(|(given, _)| *given && settings.is_free()) {
        Some((_, flag)) => format!("{flag} needs tasks, and a free prompt has none"),
        None if settings.is_free() && is_parallel => "`jobs:` needs tasks, and a free prompt has none".to_owned(),
        None if settings.until.is_some() && !settings.is_free() => {
            "--until ends a free prompt's loop, and this one has tasks".to_owned()
        }
        None if settings.agent_picks && is_parallel => "--pick agent works with one job in one tree".to_owned(),
        None if config.lease.is_some_and(|lease| lease.0.as_secs() == 0) => {
            "a lease must last a second or more".to_owned()
        }
        None => return Ok(()),
    };
    Err(Error::usage(clash).hint("leave it out; `ralphloop --help` lists the flags"))
}

//! A run's flags, and the words like `iterations:3` that stand for some of them.

use clap::builder::NonEmptyStringValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command};

use super::Global;
use super::agent::AgentArgs;
use super::help::task_ids;
use super::switches::TurnedOff;
use crate::config::{Deadline, Iterations, Length, Percent};
use crate::util::error::{Error, Result};
use crate::util::text::regex;

const LIMITS: [&str; 9] = [
    "iterations",
    "tasks",
    "retries",
    "repairs",
    "jobs",
    "time",
    "quota",
    "week",
    "cost",
];

/// The flags that belong to one start of a run, and are not typed again.
const PASSING_FLAGS: &[&str] = &["task", "detach", "json"];

const EVERYDAY: [&str; 13] = [
    "iterations",
    "retries",
    "jobs",
    "time",
    "quota",
    "keep_going",
    "detach",
    "branch",
    "task",
    "agent",
    "model",
    "dry_run",
    "help_all",
];
const EVERYDAY_HEADING: &str =
    "For a night (a limit may also be written as a word, like iterations:3)";

const PROOF: &str = "More or less proof";
const WORKERS: &str = "What a worker may do";
const PROMPTS: &str = "Your own prompts and skills";
const SERVER: &str = "Remotes and servers";

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Limits (each may also be written as a word, like iterations:3)")]
pub struct Limits {
    /// Worker launches, or `unlimited` [default: 10]
    #[arg(long, value_name = "N")]
    pub iterations: Option<Iterations>,
    /// Accepted tasks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub tasks: Option<u32>,
    /// More attempts for a task that fails [default: 0]
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,
    /// Follow-ups in a worker's own session, for each attempt [default: 1]
    #[arg(long, value_name = "N")]
    pub repairs: Option<u32>,
    /// Workers at once, each in a worktree [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    pub jobs: Option<u32>,
    /// Start no cycle after this long, or after 07:00
    #[arg(long, value_name = "2h")]
    pub time: Option<Deadline>,
    /// Keep your agent's plan under this many percent
    #[arg(long, value_name = "PERCENT")]
    pub quota: Option<Percent>,
    /// The same for the weekly window alone
    #[arg(long, value_name = "PERCENT")]
    pub week: Option<Percent>,
    /// Start no cycle once this many US dollars are spent
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub cost: Option<f64>,
}

fn dollars(text: &str) -> Result<f64, String> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(cost) if cost.is_finite() && cost > 0.0 => Ok(cost),
        _ => Err("not an amount above 0, like 5 or 0.50".to_owned()),
    }
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Everyday options")]
pub struct RunArgs {
    /// Start with this task, even one that is in progress
    #[arg(long, value_name = "ID", add = task_ids())]
    pub task: Option<String>,
    /// Take only the tasks of this group
    #[arg(long, value_name = "GROUP")]
    pub group: Option<String>,
    /// Land on this branch, new or continued, not on yours
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub branch: Option<String>,
    /// Push that branch at the end, and open or update its pull request with `gh`
    #[arg(long)]
    pub pr: bool,
    /// Show the tasks and checks, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Leave the loop running, once it is sure to run
    #[arg(long, action = ArgAction::SetTrue, overrides_with = "detach")]
    pub detach: bool,
    /// Park a task that fails on ralph/ID, and go on
    #[arg(long)]
    pub keep_going: bool,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub agent: AgentArgs,
    /// Reject work that is graded doubtful
    #[arg(long, help_heading = PROOF)]
    pub strict: bool,
    /// Run each check once, with no experiments and no earlier tasks' checks
    #[arg(long, conflicts_with = "mutants", help_heading = PROOF)]
    pub quick: bool,
    /// Start no task that has no check to run
    #[arg(long, help_heading = PROOF)]
    pub require_checks: bool,
    /// Start although checks.always fails before any work
    #[arg(long, help_heading = PROOF)]
    pub allow_red: bool,
    /// Plant this many small faults in each task's new lines, to see whether its checks notice
    #[arg(long, value_name = "N", help_heading = PROOF)]
    pub mutants: Option<u32>,
    /// Have a second, read-only worker judge the diff
    #[arg(long, help_heading = PROOF)]
    pub review: bool,
    /// The longest that one worker may take [default: 60m]
    #[arg(long, value_name = "60m", help_heading = WORKERS)]
    pub timeout: Option<Length>,
    /// The longest wait for a usage limit to reset [default: 6h]
    #[arg(long, value_name = "6h", help_heading = WORKERS)]
    pub max_wait: Option<Length>,
    /// Work in the checkout, not in a worktree; it must be clean
    #[arg(long, help_heading = WORKERS)]
    pub in_place: bool,
    /// Lift the agent's permission checks
    #[arg(long, help_heading = WORKERS)]
    pub yolo: bool,
    /// Run workers and checks under bubblewrap
    #[arg(long, help_heading = WORKERS)]
    pub sandbox: bool,
    /// The line that ends a free prompt's loop [default: RALPH_DONE]
    #[arg(long, value_name = "TEXT", help_heading = PROMPTS)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub until: Option<String>,
    /// Append each cycle's summary to this file, and give its end to the next worker
    #[arg(long, value_name = "FILE", help_heading = PROMPTS)]
    pub progress: Option<String>,
    /// Who chooses among the ready tasks
    #[arg(long, value_name = "WHO", value_parser = ["monitor", "agent"], help_heading = PROMPTS)]
    pub pick: Option<String>,
    /// When nothing is startable, wait for new tasks
    #[arg(long, help_heading = SERVER)]
    pub watch: bool,
    /// Pull with rebase before each task, when the tree is clean
    #[arg(long, help_heading = SERVER)]
    pub sync: bool,
    /// Push each accepted task, never by force
    #[arg(long, help_heading = SERVER)]
    pub push: bool,
    /// Work the board together with other clones, through the git remote
    #[arg(long, help_heading = SERVER)]
    pub shared: bool,
    /// How long a claim of --shared lasts if its host dies [default: 2m]
    #[arg(long, value_name = "2m", help_heading = SERVER)]
    pub lease: Option<Length>,
    #[command(flatten)]
    pub turned_off: TurnedOff,
    /// List every option
    #[arg(long, action = ArgAction::Help, help_heading = "Everyday options")]
    pub help_all: Option<bool>,
    /// The flags, the agent's aside, that belong to the run rather than to this start of it.
    #[arg(skip)]
    pub lasting: Vec<String>,
}

impl RunArgs {
    /// Notes the flags that were typed, so that the run can be started [`Self::again`].
    pub fn typed_as(self, matches: &ArgMatches) -> Self {
        let all = Global::augment_args(Self::augment_args(Command::new("")));
        let of_agent = AgentArgs::augment_args(Command::new(""));

        let is_lasting = |arg: &&Arg| {
            let id = arg.get_id().as_str();
            matches.value_source(id) == Some(ValueSource::CommandLine)
                && !PASSING_FLAGS.contains(&id)
                && !of_agent.get_arguments().any(|own| own.get_id() == id)
        };
        let lasting = all
            .get_arguments()
            .filter(is_lasting)
            .filter_map(|arg| as_typed(arg, matches))
            .collect();

        Self { lasting, ..self }
    }

    /// The arguments that start a run of `words` with these flags in another process.
    pub fn again(&self, words: &[String]) -> Vec<String> {
        let mut args = words.to_vec();
        args.extend_from_slice(&self.lasting);
        args.extend(self.agent.flags(None));

        if !self.agent.extra.is_empty() {
            args.push("--".to_owned());
            args.extend_from_slice(&self.agent.extra);
        }
        args
    }
}

fn as_typed(arg: &Arg, matches: &ArgMatches) -> Option<String> {
    let flag = arg.get_long()?;
    let value = matches.get_raw(arg.get_id().as_str())?.next()?;

    if arg.get_action().takes_values() {
        Some(format!("--{flag}={}", value.to_string_lossy()))
    } else {
        Some(format!("--{flag}"))
    }
}

/// Hides from help all but the options that a night needs, and lists those under one heading.
pub fn only_everyday(command: Command) -> Command {
    let all = Global::augment_args(RunArgs::augment_args(Command::new("")));
    let of_run = |arg: &Arg| all.get_arguments().any(|own| own.get_id() == arg.get_id());
    command.mut_args(
        |arg| match EVERYDAY.iter().position(|id| arg.get_id() == id) {
            Some(place) => arg.help_heading(EVERYDAY_HEADING).display_order(place),
            None if of_run(&arg) => arg.hide(true),
            None => arg,
        },
    )
}

/// Whether a word is written like the limit `iterations:3`.
pub fn is_limit(word: &str) -> bool {
    regex!(r"^[A-Za-z_-]+[:=]\S*$").is_match(word)
}

/// Reads flags that did not come from this process's own command line.
pub fn parse<T: Args>(flags: &[String]) -> Result<T, clap::Error> {
    let command = T::augment_args(Command::new("").no_binary_name(true));
    let matches = command.try_get_matches_from(flags)?;

    T::from_arg_matches(&matches)
}

/// Takes the words like `iterations:3` out of `words`.
pub fn take_limits(words: &mut Vec<String>) -> Result<Limits> {
    let mut flags = Vec::new();
    for word in words.extract_if(.., |word| is_limit(word)) {
        let (name, value) = word.split_once([':', '=']).unwrap_or_default();
        if !LIMITS.contains(&name) {
            return Err(Error::usage(format!("there is no limit `{name}`"))
                .suggest(name, LIMITS)
                .hint(
                    "the limits are iterations:N tasks:N retries:N repairs:N jobs:N time:2h \
                       quota:80 week:90 cost:5",
                ));
        }
        flags.push(format!("--{name}={value}"));
    }

    parse(&flags).map_err(|error| {
        // clap speaks of flags, but the person typed words.
        let message = error.to_string();
        let first_line = message.lines().next().unwrap_or_default();
        let cause = first_line.replace("error: ", "").replace("'--", "'");

        Error::usage(cause).hint("write limits like iterations:3 retries:1 time:2h cost:5")
    })
}

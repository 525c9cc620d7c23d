//! The `ralphloop` command line.

use clap::builder::NonEmptyStringValueParser;
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, Parser, Subcommand};

use super::agent::AgentArgs;
use super::flags::{self, RunArgs};
use super::help::{self, Groups, task_ids};
use super::start::{self, PlanArgs};
use super::{Context, Global, Reply, follow, grade, parsed, review};
use crate::config::Length;
use crate::journal::event::Order;
use crate::util::error::{Error, Result};

const USAGE: &str = r#"ralphloop <SKILL | "PROMPT" | @FILE> [LIMIT:N]... [OPTIONS]
       ralphloop <COMMAND>"#;

/// Leaves coding agents working through a plan, and proves each task before it commits it
#[derive(Debug, Parser)]
#[command(
    name = "ralphloop",
    version,
    arg_required_else_help = true,
    subcommand_negates_reqs = true,
    override_usage = USAGE
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// A skill such as start-task, a prompt in quotes, or @FILE; and limits such as iterations:3
    #[arg(value_name = "WORDS")]
    words: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    global: Global,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Watch the loop work on a small project, with no account and no network
    Demo(AgentArgs),
    /// Turn an idea into docs and tasks, with your agent
    Plan {
        #[command(flatten)]
        plan: PlanArgs,
        #[command(flatten)]
        run: Box<RunArgs>,
    },
    /// Check git, the board, the agent and the checks, without spending a worker
    Doctor(AgentArgs),
    /// Say where the loop is
    Status {
        /// Ask the remote who holds which task, though this clone has not run --shared
        #[arg(long)]
        shared: bool,
    },
    /// List the latest run's cycles, or one task's in full
    Log {
        /// The task
        #[arg(add = task_ids())]
        id: Option<String>,
        /// Go on printing until the loop stops
        #[arg(long, short)]
        follow: bool,
    },
    /// Return at the next finished cycle or stop, printing only what is new
    Wait {
        /// Return after this many seconds anyway
        #[arg(long, value_name = "S")]
        timeout: Option<Length>,
    },
    /// Leave a note for the next worker
    Say {
        /// The note
        #[arg(required = true)]
        note: Vec<String>,
        /// For every worker on this task instead
        #[arg(long, value_name = "ID", add = task_ids())]
        task: Option<String>,
        /// Interrupt the running worker with it; its session goes on
        #[arg(long)]
        now: bool,
        /// For every worker, until `ralphloop notes --withdraw` takes it back
        #[arg(long, conflicts_with_all = ["task", "now"])]
        always: bool,
    },
    /// List the notes that wait for a worker
    Notes {
        /// Take back the note with this number
        #[arg(long, value_name = "N")]
        withdraw: Option<usize>,
    },
    /// Pause after this cycle
    Pause,
    /// Go on after a pause
    Resume,
    /// Stop after this cycle
    Stop {
        /// End the worker now. Its changes are kept
        #[arg(long)]
        now: bool,
    },
    /// Talk to a running or ended loop, on a terminal or through a pipe
    Chat(AgentArgs),
    /// Check and land a task's unfinished work, with no worker
    Accept {
        /// The task
        #[arg(add = task_ids())]
        id: String,
        /// The commit's message [default: the worker's, else the task's title]
        #[arg(long, short, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
        message: Option<String>,
        /// Run the checks under bubblewrap
        #[arg(long)]
        sandbox: bool,
    },
    /// Park a task: move its changes to the branch ralph/ID, and mark it blocked
    Skip {
        /// The task
        #[arg(add = task_ids())]
        id: String,
    },
    /// Say how the night ended, what needs you, and what landed
    Report {
        /// As Markdown, for a pull request
        #[arg(long, conflicts_with = "html")]
        markdown: bool,
        /// As one self-contained page, with a timeline and each check's output
        #[arg(long)]
        html: bool,
        /// Every run, rather than those since you last read one
        #[arg(long)]
        all: bool,
    },
    /// Grade commits or uncommitted changes as the loop would, with no agent
    Grade(grade::GradeArgs),
    /// Show one task: its criteria, the worker's words, the evidence and the diff
    Show {
        /// The task
        #[arg(add = task_ids())]
        id: String,
        /// Show what its workers did instead, step by step
        #[arg(long)]
        transcript: bool,
    },
    /// Tick off what a task needed from you
    Ack {
        /// The task, or `run` for what belongs to none
        #[arg(add = task_ids())]
        id: String,
    },
    /// Take a task's change out with a new commit, and open the task again
    Undo {
        /// The task
        #[arg(add = task_ids())]
        id: String,
        /// What was wrong with it, for its next worker
        why: Vec<String>,
    },
    /// Watch, review and steer on one screen
    Ui(AgentArgs),
    #[command(flatten)]
    Help(help::Command),
}

const EXAMPLES: &str = r#"
: ralphloop start-task iterations:3
: ralphloop start-task iterations:unlimited retries:1 time:8h --keep-going
: ralphloop @PROMPT.md iterations:20
: ralphloop start-task --no-quick   # any switch of ralphloop.toml has a --no- flag
demo: ralphloop demo
plan: ralphloop plan "Let people share a note by link" --yes --run
doctor: ralphloop doctor
status: ralphloop status --json
log: ralphloop log AUTH-01
wait: ralphloop wait --timeout 100
say: ralphloop say --task AUTH-01 "Use the session store that exists"
pause: ralphloop pause
resume: ralphloop resume
stop: ralphloop stop --now
chat: echo /why | ralphloop chat
accept: ralphloop accept AUTH-01
skip: ralphloop skip AUTH-01
report: ralphloop report --html > report.html
grade: ralphloop grade HEAD~10..
show: ralphloop show AUTH-01
ack: ralphloop ack AUTH-01
undo: ralphloop undo AUTH-01 "It should use the session store that exists"
notes: ralphloop notes --withdraw 1
ui: ralphloop ui
completions: source <(ralphloop completions bash)
man: ralphloop man ~/.local/share/man/man1
"#;

const HELP_FOR_RUN: &str = "\
{usage-heading} ralphloop start-task [LIMIT:N]... [OPTIONS]
A limit may be written as a word: iterations:3 is --iterations 3.

{options}

For a whole night:
  ralphloop start-task iterations:unlimited quota:80 --keep-going --detach";

const GROUPS: &Groups = &[
    (
        "Every day",
        "demo plan status ui report show grade ack undo",
    ),
    (
        "Steering a running loop",
        "say notes pause resume stop chat",
    ),
    ("When it has halted", "doctor log accept skip"),
    ("For scripts and shells", "wait completions man"),
];

/// Help for a run lists no commands. Only `--help-all` lists every option.
pub fn for_help() -> clap::Command {
    let words: Vec<String> = std::env::args().skip(1).collect();
    if words.iter().any(|word| word == "--help-all") {
        return help::grouped(command(), GROUPS);
    }

    let program = flags::only_everyday(command()).mut_subcommand("plan", flags::only_everyday);
    let is_for_run = words
        .first()
        .is_some_and(|word| !word.starts_with('-') && word != "help");
    let program = help::grouped(program, GROUPS);
    if is_for_run {
        program.help_template(HELP_FOR_RUN)
    } else {
        program
    }
}

pub fn command() -> clap::Command {
    help::with_examples(Cli::command(), EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Reply> {
    let cli: Cli = parsed(matches);
    let context = &Context::of(&cli.global)?;

    let Some(subcommand) = cli.command else {
        return start::start(context, &command(), &cli.words, cli.run.typed_as(matches));
    };
    refuse_flags_before_command(matches)?;

    match subcommand {
        Command::Demo(agent) => start::demo(context, agent),
        Command::Plan { plan, run } => {
            let own = matches.subcommand_matches("plan");
            let run = run.typed_as(own.expect("the command that was parsed"));
            start::plan(context, &command(), plan, run)
        }
        Command::Doctor(agent) => Ok(follow::doctor(context, &agent)),
        Command::Status { shared } => follow::status(context, shared),
        Command::Log { id, follow } => follow::log(context, id.as_deref(), follow),
        Command::Wait { timeout } => follow::wait(context, timeout),
        Command::Say {
            note, always: true, ..
        } => follow::say_always(context, &note.join(" ")),
        Command::Say {
            note, task, now, ..
        } => follow::say(context, &note.join(" "), task.as_deref(), now),
        Command::Pause => follow::order(context, Order::Pause),
        Command::Resume => follow::order(context, Order::Resume),
        Command::Stop { now } => follow::stop(context, now),
        Command::Chat(agent) => follow::chat(context, agent),
        Command::Accept {
            id,
            message,
            sandbox,
        } => start::accept(context, &id, message, sandbox),
        Command::Skip { id } if context.control()?.is_running()? => follow::skip(context, &id),
        Command::Skip { id } => start::skip(context, &id),
        Command::Report {
            markdown,
            html,
            all,
        } => follow::report(context, markdown, html, all),
        Command::Show {
            id,
            transcript: false,
        } => review::show(context, &id),
        Command::Grade(args) => grade::grade(context, args),
        Command::Show {
            id,
            transcript: true,
        } => review::transcript(context, &id),
        Command::Ack { id } => review::ack(context, &id),
        Command::Undo { id, why } => review::undo(context, &id, &why.join(" ")),
        Command::Notes { withdraw } => follow::notes(context, withdraw),
        Command::Ui(agent) => follow::screen(context, agent),
        Command::Help(help) => help.run(command()),
    }
}

/// clap takes a run's flag before a command, and the command would go on without it.
fn refuse_flags_before_command(matches: &ArgMatches) -> Result<()> {
    let is_typed = |arg: &&clap::Arg| {
        let id = arg.get_id().as_str();
        !arg.is_global_set() && matches.value_source(id) == Some(ValueSource::CommandLine)
    };

    if let Some(arg) = command().get_arguments().find(is_typed)
        && let Some(flag) = arg.get_long()
    {
        let cause = format!("`--{flag}` stands before a command that would not see it");
        return Err(Error::usage(cause).hint("put the command first"));
    }
    Ok(())
}

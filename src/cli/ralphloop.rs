//! The `ralphloop` command line.

use clap::{ArgMatches, CommandFactory, Parser, Subcommand};
use serde_json::json;

use super::agent::AgentArgs;
use super::flags::RunArgs;
use super::follow::{converse, examine, log, stop, wait};
use super::help::{self, task_ids};
use super::start::{accept, demonstrate, make_plan, skip, start};
use super::{Context, Global, Reply, parsed};
use crate::commands::report::Report;

use crate::journal::event::Order;
use crate::model::settings::Settings;
use crate::ui::chat::Chat;
use crate::ui::{self, status};
use crate::util::error::{Error, Result};

/// Leaves coding agents working through a plan, and proves each task before it commits it
#[derive(Debug, Parser)]
#[command(
    name = "ralphloop",
    version,
    arg_required_else_help = true,
    subcommand_negates_reqs = true
)]
#[command(
    override_usage = "ralphloop <SKILL | \"PROMPT\" | @FILE> [LIMIT:N]... [OPTIONS]\n       ralphloop <COMMAND>"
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
        /// The idea in quotes, or @FILE for a spec; and limits for --run
        #[arg(required = true, value_name = "IDEA")]
        words: Vec<String>,
        /// Ask nothing: the agent decides, and records its assumptions
        #[arg(long, short)]
        yes: bool,
        /// Commit the plan and start the loop
        #[arg(long = "run")]
        then_run: bool,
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
        timeout: Option<crate::config::Length>,
    },
    /// Leave a note for the next worker
    Say {
        /// The note
        #[arg(required = true)]
        note: Vec<String>,
        /// For every worker on this task instead
        #[arg(long, value_name = "ID", add = task_ids())]
        task: Option<String>,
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
    /// Gate and commit the work now in the tree, with no worker
    Accept {
        /// The task
        #[arg(add = task_ids())]
        id: String,
        /// The commit's message [default: the worker's, else the task's title]
        #[arg(long, short, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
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
    /// Say what needs you, and what landed
    Report {
        /// As Markdown, for a pull request
        #[arg(long, conflicts_with = "html")]
        markdown: bool,
        /// As one self-contained page, with a timeline and each check's output
        #[arg(long)]
        html: bool,
        /// Every run, rather than the latest
        #[arg(long)]
        all: bool,
    },
    #[command(flatten)]
    Help(help::Command),
}

const EXAMPLES: &str = r#"
: ralphloop start-task iterations:3
: ralphloop start-task iterations:unlimited retries:1 time:8h --keep-going
: ralphloop @PROMPT.md iterations:20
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
completions: source <(ralphloop completions bash)
man: ralphloop man ~/.local/share/man/man1
"#;

pub fn command() -> clap::Command {
    help::with_examples(Cli::command(), EXAMPLES)
}

pub fn run(matches: &ArgMatches) -> Result<Reply> {
    let cli: Cli = parsed(matches);
    let context = &Context::of(&cli.global)?;
    let Some(subcommand) = cli.command else {
        return start(context, &cli.words, cli.run.typed_as(matches));
    };
    let is_given = |arg: &&clap::Arg| {
        !arg.is_global_set()
            && matches.value_source(arg.get_id().as_str())
                == Some(clap::parser::ValueSource::CommandLine)
    };
    if let Some(flag) = command()
        .get_arguments()
        .find(is_given)
        .and_then(clap::Arg::get_long)
    {
        return Err(Error::usage(format!(
            "`--{flag}` stands before a command that would not see it"
        ))
        .hint("put the command first"));
    }
    let control = || context.control();
    let said = |message: String| context.reply(&json!({"message": message}), || message.clone());
    match subcommand {
        Command::Demo(agent) => demonstrate(context, agent),
        Command::Plan {
            words,
            yes,
            then_run,
            run,
        } => {
            let run = run.typed_as(
                matches
                    .subcommand_matches("plan")
                    .expect("the command that was parsed"),
            );
            make_plan(context, words, run, yes, then_run)
        }
        Command::Doctor(agent) => Ok(examine(context, &agent)),
        Command::Status { shared } if context.json => Ok(Reply::text(
            status::json(&mut control()?, shared)?.to_string(),
        )),
        Command::Status { shared } => status::text(&mut control()?, shared).map(Reply::text),
        Command::Log { id, follow } => log(context, control()?, id.as_deref(), follow),
        Command::Wait { timeout } => wait(context, control()?, timeout),
        Command::Say { note, task } => control()?.say(&note.join(" "), task.as_deref()).map(said),
        Command::Pause => control()?
            .order(Order::Pause, None)
            .map(|done| said(done.into())),
        Command::Resume => control()?
            .order(Order::Resume, None)
            .map(|done| said(done.into())),
        Command::Stop { now } => stop(control()?, now).map(said),
        Command::Chat(agent) => converse(context, control()?, agent),
        Command::Accept {
            id,
            message,
            sandbox,
        } => accept(context, &id, message, sandbox),
        Command::Skip { id } if control()?.is_running()? => {
            Chat::new(control()?, Ok(Settings::default()))
                .settle(Order::Skip, Some(&id))
                .map(said)
        }
        Command::Skip { id } => skip(context, &id),
        Command::Report {
            markdown,
            html,
            all,
        } => Report::of(&mut control()?, all).map(|report| {
            context.reply(&report, || {
                if html {
                    ui::html::page(&report)
                } else if markdown {
                    report.markdown()
                } else {
                    report.text(ui::width())
                }
            })
        }),
        Command::Help(help) => help.run(command()),
    }
}

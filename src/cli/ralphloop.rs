//! The `ralphloop` command line.

use clap::{ArgMatches, CommandFactory, Parser, Subcommand};
use serde_json::json;

use super::help::{self, task_ids};
use super::run::{self, AgentArgs, RunArgs};
use super::{Context, Global, Reply, detach, parsed};
use crate::board::store::Store;
use crate::chat::{self, Chat};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::monitor::control::{Control, is_live};
use crate::monitor::event::{Event, Order};
use crate::monitor::settings::{Settings, Work};
use crate::plan::{self, Idea};
use crate::process::TICK;
use crate::view::report::Report;
use crate::view::{self, console, narrate, status};
use crate::{demo, doctor, files, monitor, text};

/// Leaves coding agents working through a plan, and proves each task before it commits it
#[derive(Debug, Parser)]
#[command(name = "ralphloop", version, arg_required_else_help = true, subcommand_negates_reqs = true)]
#[command(override_usage = "ralphloop <SKILL | \"PROMPT\" | @FILE> [LIMIT:N]... [OPTIONS]\n       ralphloop <COMMAND>")]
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
    let Some(subcommand) = cli.command else { return start(context, cli.words, &cli.run, own_args()) };
    let is_given = |arg: &&clap::Arg| {
        !arg.is_global_set()
            && matches.value_source(arg.get_id().as_str()) == Some(clap::parser::ValueSource::CommandLine)
    };
    if let Some(flag) = command().get_arguments().find(is_given).and_then(clap::Arg::get_long) {
        return Err(Error::usage(format!("`--{flag}` stands before a command that would not see it"))
            .hint("put the command first"));
    }
    let control = || Control::open(context.store.clone());
    let said = |message: String| context.reply(&json!({"message": message}), || message.clone());
    match subcommand {
        Command::Demo(agent) => demonstrate(context, agent),
        Command::Plan { words, yes, then_run, run } => make_plan(context, words, &run, yes, then_run),
        Command::Doctor(agent) => Ok(examine(context, &agent)),
        Command::Status { shared } if context.json => {
            Ok(Reply::text(status::json(&mut control()?, shared)?.to_string()))
        }
        Command::Status { shared } => status::text(&mut control()?, shared).map(Reply::text),
        Command::Log { id, follow } => log(context, control()?, id.as_deref(), follow),
        Command::Wait { timeout } => wait(context, control()?, timeout),
        Command::Say { note, task } => control()?.say(&note.join(" "), task.as_deref()).map(said),
        Command::Pause => control()?.order(Order::Pause, None).map(|done| said(done.into())),
        Command::Resume => control()?.order(Order::Resume, None).map(|done| said(done.into())),
        Command::Stop { now } => stop(control()?, now).map(said),
        Command::Chat(agent) => converse(context, control()?, agent),
        Command::Accept { id, sandbox } => by_hand(context, Work::Accept(id), sandbox),
        Command::Skip { id } if control()?.is_running()? => {
            Chat::new(control()?, Ok(Settings::default())).settle(Order::Skip, Some(&id)).map(said)
        }
        Command::Skip { id } => by_hand(context, Work::Park(id), false),
        Command::Report { markdown, html, all } => Report::of(&mut control()?, all).map(|report| {
            context.reply(&report, || {
                if html {
                    view::html::page(&report)
                } else if markdown {
                    report.markdown()
                } else {
                    report.text(view::width())
                }
            })
        }),
        Command::Help(help) => help.run(command()),
    }
}

fn own_args() -> Vec<String> {
    std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect()
}

/// `args` without a flag, and without its value if it `takes` one. What follows `--` is the agent's.
fn without(args: &[String], flag: &str, takes: bool) -> Vec<String> {
    let ours = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    let is_it = |at: usize| {
        args[at] == flag || args[at].starts_with(&format!("{flag}=")) || (takes && at > 0 && args[at - 1] == flag)
    };
    (0..args.len()).filter(|at| *at >= ours || !is_it(*at)).map(|at| args[at].clone()).collect()
}

fn start(context: &Context, mut words: Vec<String>, run: &RunArgs, args: Vec<String>) -> Result<Reply> {
    let (store, program) = (&context.store, command());
    let commands: Vec<&str> = program.get_subcommands().map(clap::Command::get_name).collect();
    let limits = run::take_limits(&mut words)?;
    // A misspelt word is refused before anyone is asked which agent to use.
    run::work(&words, store, crate::skills::FOLDERS[0], &commands)?;
    let mut settings = run.settings(store, limits)?;
    settings.work = run::work(&words, store, settings.agents[0].skills(), &commands)?;
    run::vet(&settings)?;
    if run.dry_run {
        return view::preview::preview(store, &settings).map(|(text, value)| context.reply(&value, || text));
    }
    let was_asked =
        !run.agent.is_given() && settings.config.agent.is_none() && crate::agent::Agent::installed().len() > 1;
    let args =
        [if was_asked { settings.agent_args[..1].to_vec() } else { Vec::new() }, without(&args, "--detach", false)]
            .concat();
    if run.detach {
        return detach::start(context, &without(&args, "--json", false));
    }
    settings.args = without(&without(&args, "--task", true), "--json", false);
    attend(context, store.clone(), settings)
}

/// Runs a loop in this process, with a prompt under it on a terminal.
fn attend(context: &Context, store: Store, settings: Settings) -> Result<Reply> {
    if context.json {
        console::use_json();
    }
    let has_agent = !settings.agents.is_empty();
    let open_chat = || {
        if let Some(Ok(control)) = (has_agent && console::is_interactive()).then(|| Control::open(store.clone())) {
            Chat::new(control, Ok(settings.clone())).beside_the_loop();
        }
    };
    monitor::start(store.clone(), settings.clone(), open_chat).map(|exit| Reply::default().exits(exit))
}

fn by_hand(context: &Context, work: Work, sandbox: bool) -> Result<Reply> {
    let mut config = Config::load(context.store.root())?;
    config.sandbox |= sandbox;
    attend(context, context.store.clone(), Settings { work, config, ..Settings::default() })
}

fn demonstrate(context: &Context, agent: AgentArgs) -> Result<Reply> {
    let (store, scripted) = demo::make()?;
    let (root, is_real) = (store.root().to_owned(), agent.is_given());
    console::say(&format!("A demo project with three tasks is in {}.", root.display()));
    if !is_real {
        console::say(
            "Its worker is scripted, not a model, and will claim one success falsely. The monitor, checks and git are real.\n",
        );
    }
    let run = RunArgs::with_agent(if is_real { agent } else { AgentArgs::command(scripted) });
    let mut settings = run.settings(&store, run::take_limits(&mut vec!["retries:1".to_owned()])?)?;
    settings.work = Work::Tasks(crate::skills::Skill::ours("start-task").expect("our own skill"));
    settings.args = [vec!["start-task".to_owned(), "retries:1".to_owned()], settings.agent_args.clone()].concat();
    let reply = if is_real {
        attend(context, store, settings)?
    } else {
        Reply::default().exits(monitor::start(store, settings, || {})?)
    };
    let commits = Git::find(&root)?.run(&[
        "log",
        "--no-show-signature",
        "--format=%h %s  %(trailers:key=Task,separator=%x20)",
    ])?;
    console::say(&format!("\nThe commits, in {}:\n{}", root.display(), text::indent(&commits, "  ")));
    console::say(
        "\nThe same with a real agent:  ralphloop demo --agent claude\nIn your own repository:      workboard init && ralphloop plan \"your idea\"",
    );
    Ok(reply)
}

fn make_plan(context: &Context, mut words: Vec<String>, run: &RunArgs, yes: bool, then_run: bool) -> Result<Reply> {
    let given = words.clone();
    let mut later = words.split_off(1);
    let limits = run::take_limits(&mut later)?;
    let limit_words: Vec<String> = given[1..].iter().filter(|word| !later.contains(word)).cloned().collect();
    words.extend(later);
    let file = words[0].strip_prefix('@').filter(|_| words.len() == 1).map(std::path::PathBuf::from);
    let idea = Idea { text: file.as_deref().map_or_else(|| Ok(words.join(" ")), files::read)?, file };
    if idea.text.trim().is_empty() {
        return Err(Error::usage("the idea is empty").hint("ralphloop plan \"Let people share a note by link\""));
    }
    if run.dry_run {
        return Err(Error::usage("a plan has no dry run")
            .hint("`workboard prompt project-plan` prints what the planner is told"));
    }
    if !yes && !console::is_interactive() {
        return Err(Error::usage("planning is a conversation, and this is no terminal")
            .hint("add `--yes` to let the agent decide by itself"));
    }
    let settings = run.settings(&context.store, limits)?;
    let committed = plan::plan(&context.store, &settings, &idea, yes, then_run)?;
    if !then_run {
        return Ok(Reply::text(if committed { "next: `ralphloop start-task iterations:3`" } else { "" }));
    }
    // The loop's own command line is this one without what was the planner's.
    let mut args = ["--yes", "-y", "--run"].iter().fold(own_args(), |args, flag| without(&args, flag, false));
    for word in ["plan"].into_iter().chain(words.iter().map(String::as_str)) {
        args.iter().position(|arg| arg == word).map(|at| args.remove(at));
    }
    args.insert(0, "start-task".to_owned());
    let mut run = run.clone();
    if !run.agent.is_given() {
        args.insert(1, settings.agent_args[0].clone());
        run.agent = run.agent.named(&settings.agents[0].name);
    }
    start(context, [vec!["start-task".to_owned()], limit_words].concat(), &run, args)
}

fn examine(context: &Context, agent: &AgentArgs) -> Reply {
    let findings =
        doctor::examine(&context.store, Config::load(context.store.root()), |config| agent.resolve(config, false));
    let line = |finding: &doctor::Finding| {
        let remedy =
            finding.remedy.as_ref().map(|remedy| format!("\n{:15}{}", "", text::line(remedy))).unwrap_or_default();
        format!("{:5}{:10}{}{remedy}", finding.result, finding.check, text::line(&finding.detail))
    };
    context
        .reply(&findings, || findings.iter().map(line).collect::<Vec<String>>().join("\n"))
        .failing_if(findings.iter().any(|finding| finding.result == "fail"))
}

fn converse(context: &Context, control: Control, agent: AgentArgs) -> Result<Reply> {
    let last_used = control.journal.history.run.start.as_ref().filter(|_| !agent.is_given());
    let agent = last_used
        .and_then(|start| run::parse::<AgentArgs>(&start.agent_args).ok())
        .filter(AgentArgs::is_given)
        .unwrap_or(agent);
    let settings = Config::load(context.store.root()).and_then(|config| {
        Ok(Settings { agents: vec![agent.resolve(&config, false)?], config, ..Settings::default() })
    });
    Chat::new(control, settings).attached().map(|()| Reply::default())
}

fn log(context: &Context, mut control: Control, id: Option<&str>, follow: bool) -> Result<Reply> {
    let records = control.records(id)?;
    if let Some(id) = id.filter(|_| records.is_empty()) {
        context.store.load()?.require(id)?;
    }
    let as_json = |record: &monitor::event::Record| serde_json::to_string(record).expect("a record is JSON") + "\n";
    let so_far = if context.json {
        records.iter().map(as_json).collect()
    } else {
        chat::log(&records, id.is_some(), usize::MAX) + "\n"
    };
    if !follow {
        return Ok(Reply::text(so_far));
    }
    console::out(if records.is_empty() { "" } else { &so_far });
    let is_wanted =
        |task: &Option<String>| id.is_none_or(|id| task.as_ref().is_some_and(|task| task.eq_ignore_ascii_case(id)));
    let print = |entry: &monitor::event::Entry| match &entry.event {
        Event::Cycle { record, .. } if !is_wanted(&record.task) => {}
        Event::Cycle { record, .. } => console::out(&if context.json {
            as_json(record)
        } else {
            chat::log(std::slice::from_ref(record), id.is_some(), 1) + "\n"
        }),
        event @ (Event::Stop(_) | Event::Phase(_) | Event::Ask { .. }) if !context.json => {
            narrate::event(event).iter().for_each(|line| console::out(&format!("{line}\n")))
        }
        _ => {}
    };
    while is_live(&control.follow(print)?) && !console::is_closed() {
        std::thread::sleep(2 * TICK);
    }
    Ok(Reply::default())
}

fn wait(context: &Context, mut control: Control, timeout: Option<crate::config::Length>) -> Result<Reply> {
    let (records, phase) = control.wait(timeout.map(|timeout| timeout.0))?;
    let brief = |record: &monitor::event::Record| json!({"cycle": record.cycle, "task": record.task, "verdict": record.verdict, "proof": record.proof, "reason": text::head(&record.reason, 80)});
    let latest: Vec<_> = records[records.len().saturating_sub(2)..].iter().map(brief).collect();
    let reason = phase.reason.as_ref().map(|reason| text::head(reason, 140));
    let value = json!({"state": phase.state, "reason": reason, "new": records.len(), "cycles": latest});
    Ok(context.reply(&value, || status::news(&control, &records, &phase)))
}

/// `stop --now` returns once the loop has gone, so that nothing edits the tree afterwards.
fn stop(mut control: Control, now: bool) -> Result<String> {
    let done = control.order(if now { Order::StopNow } else { Order::Stop }, None)?;
    let began = std::time::Instant::now();
    while now && control.state.is_locked() && began.elapsed().as_secs() < 15 {
        std::thread::sleep(TICK);
    }
    Ok(if now && !control.is_running()? { "it has stopped; unfinished work is kept" } else { done }.to_owned())
}

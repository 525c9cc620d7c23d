//! The `ralphloop` commands that start something: a loop, a plan, the demo.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::agent::AgentArgs;
use super::flags::{self, Limits, RunArgs};
use super::{Context, Reply, run};
use crate::board::store::Store;
use crate::commands::bedtime::{self, Detached};
use crate::commands::plan::{self, Idea, Planner};
use crate::commands::report::{Report, Scope};
use crate::commands::{deliver, demo, preview, start};
use crate::git::Git;
use crate::journal::control::Control;
use crate::journal::event::Event;
use crate::journal::reporter::Reporter;
use crate::model::record::Notice;
use crate::model::settings::{Delivery, PromptSource, Settings};
use crate::skills::{self, Skill};
use crate::ui::chat::reporter::TerminalWithChat;
use crate::ui::reporter::Terminal;
use crate::ui::{self, console};
use crate::util::error::{Error, Result, exit};
use crate::util::{files, text};

const DEMO_IS_SCRIPTED: &str = "Its worker is scripted, not a model, and will claim too much once. \
                                The monitor, checks and git are real.\n";

const AFTER_DEMO: &str = "
The same with a real agent:  ralphloop demo --agent claude
In your own repository:      workboard init && ralphloop plan \"your idea\"";

/// Starts a loop. The commands of `program` are offered for a misspelt word.
pub fn start(
    context: &Context,
    program: &clap::Command,
    typed: &[String],
    mut args: RunArgs,
) -> Result<Reply> {
    let store = &context.store;
    let commands: Vec<&str> = program
        .get_subcommands()
        .map(clap::Command::get_name)
        .collect();

    let mut words = typed.to_vec();
    let limits = flags::take_limits(&mut words)?;
    // A misspelt word is refused before anyone is asked which agent to use.
    run::work(&words, store, skills::FOLDERS[0], &commands)?;

    let mut settings = args.settings(store, &limits)?;
    settings.source = run::work(&words, store, settings.crew.agents[0].skills(), &commands)?;
    run::refuse_clashes(&settings)?;

    if args.dry_run {
        let preview = preview::preview(store, &settings)?;
        let text = || ui::preview::text(&preview, &settings);
        return Ok(context.reply(&ui::preview::json(&preview), text));
    }

    let delivery = settings.delivery;
    if let Some(branch) = &settings.branch
        && let Some(warning) = deliver::prepare(&Git::find(store.root())?, branch, delivery)?
    {
        console::warn(warning);
    }

    settings.args = args.again(typed);
    if args.detach {
        return detach(context, &settings);
    }

    let exit = start::run_loop(store, settings, chat_reporter(context, store))?;
    if delivery != Delivery::None && exit != exit::INTERRUPTED {
        deliver_branch(store, delivery)?;
    }
    Ok(Reply::default().exits(exit))
}

/// A run that is detached has nobody to read a failure, so the report has it too.
fn deliver_branch(store: &Store, delivery: Delivery) -> Result<()> {
    let mut control = Control::open(store.clone())?;
    let body = Report::of(&mut control, Scope::Branch)?.markdown();

    let delivered = deliver::deliver(&control, delivery, &body).inspect_err(|error| {
        let notice = Notice::new(&error.cause, error.hints.join("; "));
        let _ = control.journal.append(Event::Notice(notice));
    })?;
    console::say(&delivered);
    Ok(())
}

fn detach(context: &Context, settings: &Settings) -> Result<Reply> {
    let mut args = settings.args.clone();
    if let Some(id) = &settings.first_task {
        args.insert(0, format!("--task={id}"));
    }
    // What is wrong with the board, the loop says by itself.
    let preview = preview::preview(&context.store, settings).ok();

    match bedtime::detach(&context.store, &args, console::err)? {
        Detached::Running {
            pid,
            output,
            is_kept_awake,
        } => {
            let value = json!({"state": "running", "pid": pid, "output": output.to_string_lossy()});
            let mut lines = vec![format!(
                "the loop is running (pid {pid}), with its output in {}",
                files::shown(&output)
            )];
            lines.extend(ui::bedtime::night(
                preview.as_ref(),
                settings,
                is_kept_awake,
            ));
            Ok(context.reply(&value, || lines.join("\n")))
        }
        Detached::Ended { exit } => Ok(Reply::default().exits(exit)),
    }
}

/// Shows a run, with a prompt under it on a terminal.
fn chat_reporter(context: &Context, store: &Store) -> Arc<dyn Reporter> {
    if context.json {
        console::use_json();
    }

    let store = store.clone();
    Arc::new(TerminalWithChat { store })
}

pub fn plain_reporter(context: &Context) -> Arc<dyn Reporter> {
    if context.json {
        console::use_json();
    }

    Terminal::plain()
}

pub fn accept(
    context: &Context,
    id: &str,
    message: Option<String>,
    sandbox: bool,
) -> Result<Reply> {
    let reporter = plain_reporter(context);
    let exit = start::accept(&context.store, id, message, sandbox, reporter)?;

    Ok(Reply::default().exits(exit))
}

pub fn skip(context: &Context, id: &str) -> Result<Reply> {
    let exit = start::skip(&context.store, id, plain_reporter(context))?;

    Ok(Reply::default().exits(exit))
}

pub fn demo(context: &Context, mut agent: AgentArgs) -> Result<Reply> {
    let store = &demo::make()?;
    let root = store.root().display();
    console::say(&format!("A demo project with three tasks is in {root}."));

    let is_scripted = !agent.is_given();
    if is_scripted {
        console::say(DEMO_IS_SCRIPTED);
        agent = AgentArgs::speaking_acp(demo::scripted_worker(store));
    }

    let mut args = RunArgs {
        agent,
        ..RunArgs::default()
    };
    let limits = Limits {
        retries: Some(1),
        ..Limits::default()
    };
    let mut settings = args.settings(store, &limits)?;
    settings.source = PromptSource::Tasks(Skill::ours("start-task").expect("our own skill"));
    settings.args = args.again(&["start-task", "retries:1"].map(String::from));

    let reporter = if is_scripted {
        Terminal::plain()
    } else {
        chat_reporter(context, store)
    };
    let exit = start::run_loop(store, settings, reporter)?;

    let commits = text::indent(&demo::commits(store)?, "  ");
    console::say(&format!("\nThe commits, in {root}:\n{commits}"));
    console::say(AFTER_DEMO);
    Ok(Reply::default().exits(exit))
}

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct PlanArgs {
    /// The idea in quotes, or @FILE for a spec; and limits for --run
    #[arg(required = true, value_name = "IDEA")]
    words: Vec<String>,
    /// Ask nothing: the agent decides, and records its assumptions
    #[arg(long, short)]
    yes: bool,
    /// Let the planner also change and delete tasks that nobody has started
    #[arg(long)]
    revise: bool,
    /// Commit the plan and start the loop
    #[arg(long = "run")]
    then_run: bool,
}

pub fn plan(
    context: &Context,
    program: &clap::Command,
    plan: PlanArgs,
    mut args: RunArgs,
) -> Result<Reply> {
    let mut words = plan.words;
    // The first word is the idea, even if it looks like a limit.
    let limit_words: Vec<String> = words
        .extract_if(1.., |word| flags::is_limit(word))
        .collect();
    let limits = flags::take_limits(&mut limit_words.clone())?;
    let idea = read_idea(&words, plan.revise)?;

    if args.dry_run {
        return Err(Error::usage("a plan has no dry run")
            .hint("`workboard prompt project-plan` prints what the planner is told"));
    }
    let planner = choose_planner(plan.yes)?;
    let settings = args.settings(&context.store, &limits)?;

    let should_commit =
        |question: &str| plan.then_run || (!plan.yes && console::confirm(question, true));
    let reporter = Terminal::plain();
    let is_committed = plan::plan(
        &context.store,
        settings,
        reporter,
        &idea,
        planner,
        should_commit,
    )?;

    if plan.then_run {
        let mut words = vec!["start-task".to_owned()];
        words.extend(limit_words);
        return start(context, program, &words, args);
    }
    if is_committed {
        return Ok(Reply::text("next: `ralphloop start-task iterations:3`"));
    }
    Ok(Reply::default())
}

fn read_idea(words: &[String], may_revise: bool) -> Result<Idea> {
    let file = match words {
        [word] => word.strip_prefix('@').map(PathBuf::from),
        _ => None,
    };
    let text = match &file {
        Some(file) => files::read(file)?,
        None => words.join(" "),
    };

    if text.trim().is_empty() {
        return Err(Error::usage("the idea is empty")
            .hint("ralphloop plan \"Let people share a note by link\""));
    }
    Ok(Idea {
        text,
        file,
        may_revise,
    })
}

fn choose_planner(asks_nothing: bool) -> Result<Planner> {
    if asks_nothing {
        return Ok(Planner::Headless);
    }
    if !console::is_interactive() {
        let error = Error::usage("planning is a conversation, and this is no terminal");
        return Err(error.hint("add `--yes` to let the agent decide by itself"));
    }
    Ok(Planner::Conversation)
}

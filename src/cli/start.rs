//! The `ralphloop` commands that start something: a loop, a plan, the demo.

use super::agent::AgentArgs;
use super::flags::{self, RunArgs};
use super::ralphloop::command;
use super::{Context, Reply, detach, run};
use crate::board::store::Store;
use crate::commands::by_hand;
use crate::commands::demo;
use crate::commands::plan::{self, Idea, Planner};
use crate::config::Config;
use crate::git::Git;
use crate::model::stop::Stop;
use crate::run::drive::drive;
use crate::ui::reporter::Terminal;

use crate::model::settings::{Settings, Work};

use crate::ui::{self, console};
use crate::util::error::{Error, Result};
use crate::util::{files, text};

pub fn start(context: &Context, typed: &[String], mut run: RunArgs) -> Result<Reply> {
    let (store, program) = (&context.store, command());
    let commands: Vec<&str> = program
        .get_subcommands()
        .map(clap::Command::get_name)
        .collect();
    let mut words = typed.to_vec();
    let limits = flags::take_limits(&mut words)?;
    // A misspelt word is refused before anyone is asked which agent to use.
    run::work(&words, store, crate::skills::FOLDERS[0], &commands)?;
    let mut settings = run.settings(store, limits)?;
    settings.work = run::work(&words, store, settings.agents[0].skills(), &commands)?;
    run::refuse_clashes(&settings)?;
    if run.dry_run {
        return ui::preview::preview(store, &settings)
            .map(|(text, value)| context.reply(&value, || text));
    }
    settings.args = run.again(typed);
    if run.detach {
        let first = run.task.iter().map(|id| format!("--task={id}"));
        return detach::start(
            context,
            &first.chain(settings.args).collect::<Vec<String>>(),
        );
    }
    attend(context, store.clone(), settings)
}

/// Runs a loop in this process, with a prompt under it on a terminal.
fn attend(context: &Context, store: Store, settings: Settings) -> Result<Reply> {
    if context.json {
        console::use_json();
    }
    let reporter = Terminal::with_chat(store.clone());
    let exit = crate::run::run(store, settings, reporter, drive)?;
    Ok(Reply::default().exits(exit))
}

pub fn accept(
    context: &Context,
    id: &str,
    message: Option<String>,
    sandbox: bool,
) -> Result<Reply> {
    let mut settings = Settings::new(Config::load(context.store.root())?, Vec::new());
    settings.sandbox |= sandbox;
    settings.subject = message;
    run_by_hand(context, settings, id, by_hand::accept)
}

pub fn skip(context: &Context, id: &str) -> Result<Reply> {
    let settings = Settings::new(Config::load(context.store.root())?, Vec::new());
    run_by_hand(context, settings, id, by_hand::skip)
}

fn run_by_hand(
    context: &Context,
    mut settings: Settings,
    id: &str,
    command: fn(&crate::run::context::Context, &str) -> Result<Stop>,
) -> Result<Reply> {
    if context.json {
        console::use_json();
    }
    settings.first_task = Some(id.to_owned());
    settings.jobs = 1;
    settings.limits.keep_going = false;

    let exit = crate::run::run(context.store.clone(), settings, Terminal::plain(), |cx| {
        command(cx, id).unwrap_or_else(Stop::from)
    })?;
    Ok(Reply::default().exits(exit))
}

pub fn demonstrate(context: &Context, agent: AgentArgs) -> Result<Reply> {
    let (store, scripted) = demo::make()?;
    let (root, is_real) = (store.root().to_owned(), agent.is_given());
    console::say(&format!(
        "A demo project with three tasks is in {}.",
        root.display()
    ));
    if !is_real {
        console::say(
            "Its worker is scripted, not a model, and will claim one success falsely. The monitor, checks and git are real.\n",
        );
    }
    let mut run = RunArgs {
        agent: if is_real {
            agent
        } else {
            AgentArgs::command(scripted)
        },
        ..RunArgs::default()
    };
    let mut settings = run.settings(
        &store,
        flags::Limits {
            retries: Some(1),
            ..Default::default()
        },
    )?;
    settings.work = Work::Tasks(crate::skills::Skill::ours("start-task").expect("our own skill"));
    settings.args = run.again(&["start-task", "retries:1"].map(String::from));
    let reply = if is_real {
        attend(context, store, settings)?
    } else {
        Reply::default().exits(crate::run::run(store, settings, Terminal::plain(), drive)?)
    };
    let commits = Git::find(&root)?.run(&[
        "log",
        "--no-show-signature",
        "--format=%h %s  %(trailers:key=Task,separator=%x20)",
    ])?;
    console::say(&format!(
        "\nThe commits, in {}:\n{}",
        root.display(),
        text::indent(&commits, "  ")
    ));
    console::say(
        "\nThe same with a real agent:  ralphloop demo --agent claude\nIn your own repository:      workboard init && ralphloop plan \"your idea\"",
    );
    Ok(reply)
}

pub fn make_plan(
    context: &Context,
    mut words: Vec<String>,
    mut run: RunArgs,
    yes: bool,
    then_run: bool,
) -> Result<Reply> {
    let limit_words: Vec<String> = words
        .extract_if(1.., |word| flags::is_limit(word))
        .collect();
    let limits = flags::take_limits(&mut limit_words.clone())?;
    let file = words[0]
        .strip_prefix('@')
        .filter(|_| words.len() == 1)
        .map(std::path::PathBuf::from);
    let idea = Idea {
        text: file
            .as_deref()
            .map_or_else(|| Ok(words.join(" ")), files::read)?,
        file,
    };
    if idea.text.trim().is_empty() {
        return Err(Error::usage("the idea is empty")
            .hint("ralphloop plan \"Let people share a note by link\""));
    }
    if run.dry_run {
        return Err(Error::usage("a plan has no dry run")
            .hint("`workboard prompt project-plan` prints what the planner is told"));
    }
    if !yes && !console::is_interactive() {
        return Err(
            Error::usage("planning is a conversation, and this is no terminal")
                .hint("add `--yes` to let the agent decide by itself"),
        );
    }
    let settings = run.settings(&context.store, limits)?;
    let planner = if yes {
        Planner::Headless
    } else {
        Planner::Conversation
    };
    let should_commit = |question: &str| then_run || (!yes && console::confirm(question, true));
    let committed = plan::plan(
        &context.store,
        settings,
        Terminal::plain(),
        &idea,
        planner,
        should_commit,
    )?;
    if !then_run {
        return Ok(Reply::text(if committed {
            "next: `ralphloop start-task iterations:3`"
        } else {
            ""
        }));
    }
    start(
        context,
        &[vec!["start-task".to_owned()], limit_words].concat(),
        run,
    )
}

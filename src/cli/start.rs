//! The `ralphloop` commands that start something: a loop, a plan, the demo.

use super::ralphloop::command;

use super::run::{self, AgentArgs, RunArgs};
use super::{Context, Reply, detach};
use crate::board::store::Store;
use crate::chat::Chat;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::monitor::control::Control;
use crate::monitor::settings::{Settings, Work};
use crate::plan::{self, Idea};
use crate::view::{self, console};
use crate::{demo, files, monitor, text};

pub fn own_args() -> Vec<String> {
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

pub fn start(context: &Context, mut words: Vec<String>, run: &RunArgs, args: Vec<String>) -> Result<Reply> {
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

pub fn by_hand(context: &Context, work: Work, sandbox: bool) -> Result<Reply> {
    let mut config = Config::load(context.store.root())?;
    config.sandbox |= sandbox;
    attend(context, context.store.clone(), Settings { work, config, ..Settings::default() })
}

pub fn demonstrate(context: &Context, agent: AgentArgs) -> Result<Reply> {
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

pub fn make_plan(context: &Context, mut words: Vec<String>, run: &RunArgs, yes: bool, then_run: bool) -> Result<Reply> {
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

//! Resolves a run's words and flags, with `ralphloop.toml`, into [`Settings`].

use std::path::PathBuf;

use super::flags::{Limits, RunArgs};
use crate::agent::Agent;
use crate::board::store::Store;
use crate::config::Config;
use crate::model::settings::{Settings, Work};
use crate::skills::{self, Skill};
use crate::util::error::{Error, Result};
use crate::util::files;
use crate::util::text;

impl RunArgs {
    /// Everything but what the work is.
    pub fn settings(&mut self, store: &Store, words: Limits) -> Result<Settings> {
        let mut config = Config::load(store.root())?;
        self.agent.ask(&config);
        let agent = self.agent.resolve(&config)?;
        for limits in [&self.limits, &words] {
            // `tasks:N` alone sets the iterations too, so the file's number must give way to it.
            config.iterations = limits.iterations.or(config
                .iterations
                .filter(|_| limits.tasks.is_none() || self.limits.iterations.is_some()));
            (config.tasks, config.retries, config.jobs) = (
                limits.tasks.or(config.tasks),
                limits.retries.or(config.retries),
                limits.jobs.or(config.jobs),
            );
            (config.time, config.cost) = (limits.time.or(config.time), limits.cost.or(config.cost));
        }
        (config.timeout, config.max_wait, config.lease) = (
            self.timeout.or(config.timeout),
            self.max_wait.or(config.max_wait),
            self.lease.or(config.lease),
        );
        config.progress = self.progress.clone().or(config.progress);
        config.keep_going |= self.keep_going;
        config.require_checks |= self.require_checks;
        config.review |= self.review;
        config.fail_first |= self.fail_first;
        config.yolo |= self.yolo;
        config.sandbox |= self.sandbox;
        config.sync |= self.sync;
        config.push |= self.push;
        let fallbacks = config
            .fallback
            .iter()
            .filter(|name| **name != agent.name)
            .map(|name| Agent::named(name, &config));
        let agents = [Ok(agent.clone())]
            .into_iter()
            .chain(fallbacks)
            .collect::<Result<Vec<Agent>>>()?;
        if let Some(silent) = agents.iter().find(|agent| {
            config.cost.is_some() && !agent.format.is_some_and(|format| format.reports_cost)
        }) {
            return Err(Error::usage(format!(
                "`cost:` cannot be kept, because the agent `{}` reports no cost",
                silent.name
            ))
            .hint("use `iterations:` or `time:` instead"));
        }
        let mut settings = Settings::new(config, agents);
        settings.first_task.clone_from(&self.task);
        settings.until.clone_from(&self.until);
        settings.allow_red = self.allow_red;
        settings.agent_picks = self.pick.as_deref() == Some("agent");
        settings.limits.watch = self.watch;
        settings.shared = self.shared;
        settings.agent_args = self.agent.flags(Some(&agent.name));
        Ok(settings)
    }
}

/// What a run's one remaining word asks for. A single word is never a prompt.
pub fn work(
    words: &[String],
    store: &Store,
    skills_folder: &str,
    commands: &[&str],
) -> Result<Work> {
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
    if let Some(path) = word
        .strip_prefix('@')
        .map(PathBuf::from)
        .filter(|path| !word.contains(char::is_whitespace) || path.exists())
    {
        return match files::read(&path)?.trim() {
            "" => {
                Err(Error::usage(format!("{} is empty", path.display()))
                    .hint("write the prompt in it"))
            }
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
pub fn refuse_clashes(settings: &Settings) -> Result<()> {
    let is_parallel = settings.shared || settings.jobs > 1;
    let needs_tasks = [
        (settings.shared, "--shared"),
        (settings.first_task.is_some(), "--task"),
        (settings.agent_picks, "--pick agent"),
        (settings.limits.watch, "--watch"),
    ];
    let clash = match needs_tasks
        .iter()
        .find(|(given, _)| *given && settings.is_free())
    {
        Some((_, flag)) => format!("{flag} needs tasks, and a free prompt has none"),
        None if settings.is_free() && is_parallel => {
            "`jobs:` needs tasks, and a free prompt has none".to_owned()
        }
        None if settings.until.is_some() && !settings.is_free() => {
            "--until ends a free prompt's loop, and this one has tasks".to_owned()
        }
        None if settings.agent_picks && is_parallel => {
            "--pick agent works with one job in one tree".to_owned()
        }
        None if settings.lease.as_secs() == 0 => "a lease must last a second or more".to_owned(),
        None => return Ok(()),
    };
    Err(Error::usage(clash).hint("leave it out; `ralphloop --help` lists the flags"))
}

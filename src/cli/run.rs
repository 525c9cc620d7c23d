//! Resolves a run's words and flags, with `ralphloop.toml`, into [`Settings`].

use std::path::PathBuf;

use super::flags::{Limits, RunArgs};
use crate::agent::Agent;
use crate::board::store::Store;
use crate::config::Config;
use crate::model::crew::Crew;
use crate::model::settings::{Delivery, PromptSource, Settings};
use crate::skills::{self, Skill};
use crate::ui::console;
use crate::util::error::{Error, Result};
use crate::util::files;
use crate::util::text;

impl RunArgs {
    /// Everything but what the work is. Limits written as `words` win over flags, and flags over
    /// the file.
    pub fn settings(&mut self, store: &Store, words: &Limits) -> Result<Settings> {
        let mut config = Config::load(store.root())?;
        if config.fail_first.is_some() {
            console::warn("`fail_first` in ralphloop.toml is ignored: every grade does that now");
        }
        self.agent.ask(&config);
        let agent = self.agent.resolve(&config)?;
        let agent_args = self.agent.flags(Some(&agent.name));

        // `tasks:N` alone sets the iterations too, so the file's number must give way to it.
        if self.limits.tasks.is_some() || words.tasks.is_some() {
            config.iterations = None;
        }
        // Likewise `quota:N` is of every window, whatever the file says of the week.
        if self.limits.quota.is_some() || words.quota.is_some() {
            config.week = None;
        }
        self.limits.lay_over(&mut config);
        words.lay_over(&mut config);
        self.lay_over(&mut config);

        let is_chosen = self.agent.overrules(&config);
        let crew = Crew::new(agent, &config, is_chosen)?;
        if self.limits.has_quota() || words.has_quota() {
            crew.first_choices().try_for_each(require_quota_reports)?;
        }
        if config.cost.is_some() {
            require_cost_reports(&crew.agents)?;
        }

        let mut settings = Settings::new(config, crew);
        settings.first_task.clone_from(&self.task);
        settings.group.clone_from(&self.group);
        settings.until.clone_from(&self.until);
        settings.allow_red = self.allow_red;
        settings.agent_picks = self.pick.as_deref() == Some("agent");
        settings.limits.watch = self.watch;
        settings.shared = self.shared;
        settings.agent_args = agent_args;
        Ok(settings)
    }

    fn lay_over(&self, config: &mut Config) {
        config.timeout = self.timeout.or(config.timeout);
        config.max_wait = self.max_wait.or(config.max_wait);
        config.lease = self.lease.or(config.lease);
        config.progress = self.progress.clone().or(config.progress.take());

        config.keep_going |= self.keep_going;
        config.require_checks |= self.require_checks;
        config.review |= self.review;
        config.strict |= self.strict;
        config.quick = self.quick || (config.quick && self.mutants.is_none());
        config.mutants = self.mutants.unwrap_or(config.mutants);
        config.in_place |= self.in_place;
        config.yolo |= self.yolo;
        config.sandbox |= self.sandbox;
        config.sync |= self.sync;
        config.push |= self.push;
        config.pr |= self.pr;
        config.branch = self.branch.clone().or(config.branch.take());
        self.turned_off.lay_over(config);
    }
}

impl Limits {
    fn has_quota(&self) -> bool {
        self.quota.is_some() || self.week.is_some()
    }

    fn lay_over(&self, config: &mut Config) {
        config.iterations = self.iterations.or(config.iterations);
        config.tasks = self.tasks.or(config.tasks);
        config.retries = self.retries.or(config.retries);
        config.repairs = self.repairs.or(config.repairs);
        config.week = self.week.or(config.week);
        config.quota = self.quota.or(config.quota);
        config.jobs = self.jobs.or(config.jobs);
        config.time = self.time.or(config.time);
        config.cost = self.cost.or(config.cost);
    }
}

fn require_quota_reports(agent: &Agent) -> Result<()> {
    if agent.reports_quota() {
        return Ok(());
    }
    let name = &agent.name;
    let cause = format!("a quota cannot be kept, because the agent `{name}` reports none");
    Err(Error::usage(cause).hint("claude and codex do; or use `iterations:` or `time:` instead"))
}

fn require_cost_reports(agents: &[Agent]) -> Result<()> {
    for agent in agents {
        if !agent
            .format
            .adapter()
            .is_some_and(|format| format.reports_cost)
        {
            let name = &agent.name;
            let cause =
                format!("`cost:` cannot be kept, because the agent `{name}` reports no cost");
            return Err(Error::usage(cause).hint("use `iterations:` or `time:` instead"));
        }
    }
    Ok(())
}

/// What a run's one remaining word asks for.
pub fn work(
    words: &[String],
    store: &Store,
    skills_folder: &str,
    commands: &[&str],
) -> Result<PromptSource> {
    let Some(first) = words.first() else {
        return Err(Error::usage("there is nothing to run")
            .hint("try `ralphloop start-task iterations:3`, or `ralphloop --help`"));
    };
    let work = work_of(first, store, skills_folder, commands)?;

    if let Some(second) = words.get(1) {
        let first = text::fit(first, 40);
        let second = text::fit(second, 40);
        let hint = "limits are written like iterations:3, a task as `--task ID`, and a prompt in \
                    quotes";
        return Err(Error::usage(format!("`{second}` is not expected after `{first}`")).hint(hint));
    }
    Ok(work)
}

/// A word without a space is never a prompt, so that a typo cannot start a loop.
fn work_of(
    word: &str,
    store: &Store,
    skills_folder: &str,
    commands: &[&str],
) -> Result<PromptSource> {
    // A prompt may begin with a mention, so `@` and a space mean a file only if there is one.
    if let Some(path) = word.strip_prefix('@').map(PathBuf::from)
        && (!word.contains(char::is_whitespace) || path.exists())
    {
        return prompt_file(path);
    }
    if word.trim().contains(char::is_whitespace) {
        refuse_quoted_command(word, commands)?;
        return Ok(PromptSource::Prompt(word.to_owned()));
    }

    match Skill::find(word.trim_start_matches('/'), store.root(), skills_folder)? {
        Some(skill) if skill.takes_task => Ok(PromptSource::Tasks(skill)),
        Some(skill) => Ok(PromptSource::Prompt(skill.body)),
        None => Err(unknown_word(word, store, commands)),
    }
}

/// Such as "show AUTH-01" or "start-task iterations:3".
fn refuse_quoted_command(prompt: &str, commands: &[&str]) -> Result<()> {
    let mut words = prompt.split_whitespace();
    let first = words.next().unwrap_or_default();
    let argument = text::regex!(r"^(--[a-z-]+|[a-z]+:\S+|[A-Za-z]+-\d\w*)$");

    let is_command = first == "start-task" || commands.contains(&first);
    if is_command && words.all(|word| argument.is_match(word)) {
        let cause = format!("`{}` is a command, but in quotes", text::fit(prompt, 60));
        return Err(Error::usage(cause).hint("leave the quotes out"));
    }
    Ok(())
}

fn prompt_file(path: PathBuf) -> Result<PromptSource> {
    if files::read(&path)?.trim().is_empty() {
        let cause = format!("{} is empty", path.display());
        return Err(Error::usage(cause).hint("write the prompt in it"));
    }

    Ok(PromptSource::File(
        std::path::absolute(&path).unwrap_or(path),
    ))
}

fn unknown_word(word: &str, store: &Store, commands: &[&str]) -> Error {
    let skills = skills::names(store.root());
    let mut known: Vec<&str> = skills.iter().map(String::as_str).collect();
    known.extend(commands);

    let hint = "`workboard skills list` shows the skills; a free prompt has several words, in \
                quotes, or is @FILE";
    Error::usage(format!("`{word}` is neither a command nor a skill"))
        .suggest(word, known)
        .hint(hint)
}

/// Refuses flags that cannot work together.
pub fn refuse_clashes(settings: &Settings) -> Result<()> {
    let refuse = |clash: &str| {
        Err(Error::usage(clash).hint("leave it out; `ralphloop --help` lists the flags"))
    };
    let is_parallel = settings.shared || settings.jobs > 1 || settings.branch.is_some();

    let need_tasks = [
        (settings.shared, "--shared"),
        (settings.first_task.is_some(), "--task"),
        (settings.group.is_some(), "--group"),
        (settings.branch.is_some(), "--branch"),
        (settings.agent_picks, "--pick agent"),
        (settings.limits.watch, "--watch"),
        (settings.jobs > 1, "`jobs:`"),
    ];
    for (is_given, flag) in need_tasks {
        if is_given && settings.is_free() {
            return refuse(&format!("{flag} needs tasks, and a free prompt has none"));
        }
    }

    if settings.until.is_some() && !settings.is_free() {
        return refuse("--until ends a free prompt's loop, and this one has tasks");
    }
    if settings.in_place && is_parallel {
        let cause = "working in place takes one job on the checked-out branch";
        return Err(Error::needs_person(cause)
            .hint("leave out `jobs:`, `--branch` and `--shared`, or pass `--no-in-place`"));
    }
    if settings.agent_picks && is_parallel {
        return refuse("--pick agent works with one job on the checked-out branch");
    }
    if settings.agent_picks && settings.group.is_some() {
        return refuse("--pick agent chooses among all tasks, whatever --group says");
    }
    if settings.branch.is_some() && (settings.shared || settings.sync) {
        return refuse("--branch lands here, and cannot follow a remote as --shared and --sync do");
    }
    if settings.delivery == Delivery::PullRequest && settings.branch.is_none() {
        return Err(Error::usage("a pull request needs a branch").hint("add `--branch NAME`"));
    }
    if settings.lease.as_secs() == 0 {
        return refuse("a lease must last a second or more");
    }
    Ok(())
}

//! `ralphloop doctor`: finds what would stop a run, without spending a worker.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::agent::Agent;
use crate::board::store::Store;
use crate::board::{lint, query, validate};
use crate::checks;
use crate::config::Config;
use crate::git::Git;
use crate::journal::reporter::Reporter;
use crate::journal::state::StateFolder;
use crate::model::settings::Settings;
use crate::process::{self, Process, signals};
use crate::run::preflight;
use crate::skills::{Skill, install};
use crate::util::error::{Error, IoContext, Result};
use crate::util::{files, text};
use crate::workspace::Workspace;
use crate::workspace::{backup, side_effects};

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    /// `ok`, `warn`, or `fail` for what would stop a run.
    pub result: &'static str,
    pub detail: String,
    pub remedy: Option<String>,
}

struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: &'static str, otherwise: &'static str, outcome: Result<String>) {
        self.0.push(match outcome {
            Ok(detail) => Finding {
                check,
                result: "ok",
                detail,
                remedy: None,
            },
            Err(error) => Finding {
                check,
                result: otherwise,
                detail: error.cause,
                remedy: Some(error.hints.join("; ")),
            },
        });
    }
}

pub fn examine(
    store: &Store,
    config: Result<Config>,
    reporter: Arc<dyn Reporter>,
    agent: impl FnOnce(&Config) -> Result<Agent>,
) -> Vec<Finding> {
    signals::listen();
    let (mut found, root) = (Findings(Vec::new()), store.root());
    let git = Git::find(root);
    found.add(
        "git",
        "fail",
        git.clone()
            .and_then(|git| repository(&git, config.clone().unwrap_or_default())),
    );
    found.add(
        "settings",
        "fail",
        config.clone().map(|_| {
            if root.join(crate::config::FILE_NAME).exists() {
                "ralphloop.toml is valid"
            } else {
                "the defaults"
            }
            .to_owned()
        }),
    );
    let config = config.unwrap_or_default();
    let board = store.load();
    found.add(
        "board",
        "fail",
        board.as_ref().map_err(Error::clone).map(|board| {
            format!(
                "{}, {} startable",
                text::count(board.rows().len(), "task"),
                board.ready().len()
            )
        }),
    );
    if let Ok(board) = &board {
        let clean = |count: usize, noun: &str, command: &str| match count {
            0 => Ok(format!("no {noun}s")),
            _ => Err(Error::new(text::count(count, noun)).hint(command)),
        };
        found.add(
            "schema",
            "warn",
            store
                .schema(board)
                .and_then(|schema| validate::all(board, &schema))
                .and_then(|all| clean(all.len(), "error", "workboard validate")),
        );
        found.add(
            "plan",
            "warn",
            lint::lint(board, root, &config.checks)
                .and_then(|all| clean(all.len(), "finding", "workboard lint")),
        );
        found.add(
            "next",
            "warn",
            query::next(board, None).map(|at| board.rows()[at].id.clone()),
        );
        let tasks = board
            .unfinished()
            .take(500)
            .filter_map(|at| board.task(at).ok());
        found.add(
            "programs",
            "warn",
            programs(
                &tasks
                    .flat_map(|task| task.list("commands"))
                    .collect::<Vec<String>>(),
                &config,
                root,
            ),
        );
    }
    let agent = agent(&config);
    found.add(
        "agent",
        "fail",
        agent
            .clone()
            .and_then(|agent| preflight::require_network().and_then(|()| signed_in(&agent, root))),
    );
    if let Ok(agent) = &agent {
        let skill = Skill::require("start-task", root, agent.skills());
        let is_shadow = |skill: &Skill| {
            [Some(root.to_owned()), files::home()]
                .iter()
                .flatten()
                .any(|base| {
                    skill
                        .path
                        .as_ref()
                        .is_some_and(|path| install::shadows(base).contains(path))
                })
        };
        found.add(
            "skill",
            "warn",
            skill.and_then(|skill| match is_shadow(&skill) {
                true => Err(Error::new(format!("{} differs from ours, and is the one used", skill.source())).hint(
                    "if it is an old one: workboard skills install --replace (with --global for the home folder)",
                )),
                false => Ok(skill.source()),
            }),
        );
    }
    if let Ok(git) = git {
        let settings = Settings::new(config, agent.into_iter().collect());
        let state = StateFolder::of(&git, &store.path);
        match state.lock() {
            Ok(_only_loop) if settings.checks.always.is_empty() && !settings.sandbox => {
                found.add(
                    "checks",
                    "warn",
                    Err(Error::new("no check runs for every task").hint(
                        "set `always = [\"your test command\"]` under [checks] in ralphloop.toml",
                    )),
                );
            }
            Ok(_only_loop) => found.add("checks", "fail", always(store, settings, reporter)),
            Err(error) => found.add(
                "checks",
                if state.is_locked() { "warn" } else { "fail" },
                Err(error),
            ),
        }
    }
    found.0
}

fn repository(git: &Git, config: Config) -> Result<String> {
    let version = git.run(&["version"])?;
    preflight::repository(git, &Settings::new(config, Vec::new()))?;
    let tree = git.status(&Default::default())?;
    git.require_identity()?;
    git.wait_for_locks(tree.branch.as_deref())?;
    match git.unfinished() {
        Some(operation) => Err(Error::new(format!("a {operation} is unfinished"))
            .hint(format!("finish it, or: git {operation} --abort"))),
        None => Ok(format!(
            "{version}, on {}, {} uncommitted",
            tree.branch.as_deref().unwrap_or("a detached head"),
            text::count(tree.tracked.len() + tree.untracked.len(), "file")
        )),
    }
}

/// Whether the programs that tasks' checks call by name are installed.
fn programs(commands: &[String], config: &Config, root: &std::path::Path) -> Result<String> {
    let planned = checks::plan(commands, &config.checks);
    let runnable = planned
        .iter()
        .filter(|check| check.result != checks::Outcome::Skipped);
    // After `. env` or `export`, the PATH is not ours to know.
    let own_path = |command: &checks::shell::Simple| {
        ![".", "source", "export", "for"].contains(&command.words[0].as_str())
    };
    let called = runnable
        .flat_map(|check| {
            checks::shell::split(&check.command)
                .into_iter()
                .take_while(own_path)
        })
        .map(|command| command.words[0].clone());
    let is_builtin = |name: &str| {
        "cd [ [[ : test echo printf true false exit set command type eval unset wait read"
            .split(' ')
            .any(|known| known == name)
    };
    let missing: std::collections::BTreeSet<String> = called
        .filter(|name| {
            !name.contains(['/', '$']) && !is_builtin(name) && process::find(name, root).is_none()
        })
        .collect();
    match missing.is_empty() {
        true => Ok("those that the checks call are installed".to_owned()),
        false => Err(Error::new(format!(
            "checks call what is not on the PATH: {}",
            text::join_limited(&missing, 8)
        ))
        .hint("install it, or change the task with `workboard edit set ID commands`")),
    }
}

fn signed_in(agent: &Agent, root: &std::path::Path) -> Result<String> {
    agent.require(root)?;
    let Some(adapter) = agent.adapter() else {
        return Ok(format!("{}, which is not started here", agent.name));
    };
    let (arguments, variables) = adapter.signed_in;
    if let Some(variable) = variables
        .iter()
        .find(|name| std::env::var_os(name).is_some_and(|key| !key.is_empty()))
    {
        return Ok(format!("{}, with the key in {variable}", agent.name));
    }
    if arguments.is_empty() {
        return Ok(format!(
            "{}, which cannot say whether it is signed in",
            agent.name
        ));
    }
    let process = Process {
        timeout: Some(Duration::from_secs(20)),
        ..Process::new(&[&[adapter.name], arguments].concat(), root)
    };
    match process.output().to("run", adapter.name)?.ending.succeeded() {
        true => Ok(format!("{}, signed in", agent.name)),
        false => Err(Error::new(format!("{} is not signed in", agent.name)).hint(adapter.sign_in)),
    }
}

fn always(store: &Store, settings: Settings, reporter: Arc<dyn Reporter>) -> Result<String> {
    let space = Workspace::home(store.clone(), settings, reporter)?;
    let settings = &space.settings;
    let planned = checks::plan(&[], &settings.checks);
    let count = planned.len();
    let failure = side_effects::check_aside(&space, planned);
    backup::drop_backups(&space);
    match failure? {
        Some((reason, output)) => Err(Error::new(format!(
            "{reason}: {}",
            text::tail(&text::line(&output), 200)
        ))
        .hint("mend it or `checks.always`; `--allow-red` starts the loop all the same")),
        None => Ok(format!(
            "{} passed{}",
            text::count(count, "check"),
            if settings.sandbox {
                ", in the sandbox"
            } else {
                ""
            }
        )),
    }
}

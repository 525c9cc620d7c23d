//! `ralphloop doctor`: finds what would stop a run, without spending a worker.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::agent::Agent;
use crate::board::store::Store;
use crate::board::{Board, lint, query, validate};
use crate::checks;
use crate::config::{self, Config};
use crate::git::Git;
use crate::journal::reporter::Reporter;
use crate::journal::state::StateFolder;
use crate::model::crew::Crew;
use crate::model::record::Notice;
use crate::model::settings::Settings;
use crate::process::{Process, signals};
use crate::run::preflight;
use crate::skills::{Skill, install};
use crate::util::error::{Error, IoContext, Result};
use crate::util::{files, text};
use crate::workspace::{Worktree, guard, location, outputs, parked, prepare};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warn,
    /// It would stop a run.
    Fail,
}

impl Health {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warn => "warn",
            Self::Fail => "fail",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub check: &'static str,
    pub result: Health,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Diagnosis {
    /// For a check whose error would stop a run.
    fn required(check: &'static str, outcome: Result<String>) -> Self {
        Self::new(check, outcome, Health::Fail)
    }

    /// For a check whose error is only worth a warning.
    fn advised(check: &'static str, outcome: Result<String>) -> Self {
        Self::new(check, outcome, Health::Warn)
    }

    fn new(check: &'static str, outcome: Result<String>, on_error: Health) -> Self {
        match outcome {
            Ok(detail) => Self {
                check,
                result: Health::Ok,
                detail,
                remedy: None,
            },
            Err(error) => Self {
                check,
                result: on_error,
                detail: error.cause,
                remedy: Some(error.hints.join("; ")),
            },
        }
    }
}

pub fn examine(
    store: &Store,
    reporter: Arc<dyn Reporter>,
    choose_agent: impl FnOnce(&Config) -> Result<Agent>,
) -> Vec<Diagnosis> {
    let root = store.root();
    let loaded = Config::load(root);
    // With broken settings, all else is examined under the defaults.
    let config = loaded.clone().unwrap_or_default();
    signals::listen();

    let git = Git::find(root);
    let repository = git.clone().and_then(|git| repository(&git));
    let mut findings = vec![
        Diagnosis::required("git", repository),
        Diagnosis::required("settings", loaded.map(|_| settings_source(root))),
    ];

    match store.load() {
        Ok(board) => findings.extend(examine_board(store, &board, &config)),
        Err(error) => findings.push(Diagnosis::required("board", Err(error))),
    }

    let mut crew = Crew::default();
    match choose_agent(&config) {
        Ok(agent) => {
            findings.push(Diagnosis::required("agent", signed_in(&agent, root)));
            findings.push(Diagnosis::advised("skill", skill(&agent, root)));
            findings.extend(billing(&agent));
            crew = Crew::of(agent);
        }
        Err(error) => findings.push(Diagnosis::required("agent", Err(error))),
    }

    if let Ok(git) = git {
        let settings = Settings::new(config, crew);
        if settings.app.is_some() {
            findings.push(Diagnosis::advised(
                "app",
                open_home_page(store, reporter.clone()),
            ));
        }
        findings.push(examine_checks(store, &git, settings, reporter));
    }
    findings
}

fn repository(git: &Git) -> Result<String> {
    let version = git.run(&["version"])?;
    git.require_version()?;
    parked::require_room_for_branches(git)?;

    let status = git.status()?;
    git.require_identity()?;
    git.wait_for_locks(status.branch.as_deref())?;
    git.require_nothing_unfinished()?;

    let branch = status.branch.as_deref().unwrap_or("a detached head");
    let files = text::count(status.tracked.len() + status.untracked.len(), "file");
    Ok(format!("{version}, on {branch}, {files} uncommitted"))
}

fn open_home_page(store: &Store, reporter: Arc<dyn Reporter>) -> Result<String> {
    let look = super::look::look(store, "/", reporter)?;
    match look.failure.iter().chain(&look.errors).next() {
        Some(what) => Err(Error::new(format!("on /, {what}")).hint("`workboard look /` shows it")),
        None => Ok("/ opens with no error".to_owned()),
    }
}

fn settings_source(root: &Path) -> String {
    if root.join(config::FILE_NAME).exists() {
        "ralphloop.toml is valid".to_owned()
    } else {
        "the defaults".to_owned()
    }
}

fn examine_board(store: &Store, board: &Board, config: &Config) -> [Diagnosis; 5] {
    let root = store.root();
    let tasks = text::count(board.rows().len(), "task");
    let size = format!("{tasks}, {} startable", board.ready().len());

    let schema = store
        .schema(board)
        .and_then(|schema| validate::all(board, &schema))
        .and_then(|errors| require_none(errors.len(), "error", "workboard validate"));
    let plan = lint::lint(board, root, &config.checks)
        .map(|findings| {
            findings
                .iter()
                .filter(|found| found.matters(config.jobs.unwrap_or(1)))
                .count()
        })
        .and_then(|count| require_none(count, "finding", "workboard lint"));
    let next = query::next(board, None).map(|at| board.rows()[at].id.clone());

    [
        Diagnosis::required("board", Ok(size)),
        Diagnosis::advised("schema", schema),
        Diagnosis::advised("plan", plan),
        Diagnosis::advised("next", next),
        Diagnosis::advised("programs", programs(board, config, root)),
    ]
}

/// `command` is the one that lists them.
fn require_none(count: usize, noun: &str, command: &str) -> Result<String> {
    if count > 0 {
        return Err(Error::new(text::count(count, noun)).hint(command));
    }
    Ok(format!("no {noun}s"))
}

/// Whether the programs that tasks' checks call by name are installed.
fn programs(board: &Board, config: &Config, root: &Path) -> Result<String> {
    let commands: Vec<String> = board
        .unfinished()
        .take(500)
        .filter_map(|at| board.task(at).ok())
        .flat_map(|task| task.list("commands"))
        .collect();

    let missing = checks::missing_programs(&checks::plan(&commands, &config.checks), root);
    if missing.is_empty() {
        return Ok("those that the checks call are installed".to_owned());
    }

    let missing = text::join_limited(&missing, 8);
    let cause = format!("checks call what is not on the PATH: {missing}");
    let hint = "install it, or change the task with `workboard edit set ID commands`";
    Err(Error::new(cause).hint(hint))
}

fn billing(agent: &Agent) -> Option<Diagnosis> {
    let notice = Notice::of_charge(agent, &agent.billed_key()?);
    let warning = Error::new(notice.what).hint(notice.next.join("; "));
    Some(Diagnosis::advised("billing", Err(warning)))
}

fn signed_in(agent: &Agent, root: &Path) -> Result<String> {
    preflight::require_network()?;
    agent.require(root)?;

    let name = &agent.name;
    let Some(adapter) = agent.adapter() else {
        return Ok(format!("{name}, which is not started here"));
    };

    let (arguments, variables) = adapter.signed_in;
    for variable in variables {
        if std::env::var_os(variable).is_some_and(|key| !key.is_empty()) {
            return Ok(format!("{name}, with the key in {variable}"));
        }
    }
    if arguments.is_empty() {
        return Ok(format!("{name}, which cannot say whether it is signed in"));
    }

    let process = Process {
        timeout: Some(Duration::from_secs(20)),
        ..Process::new(&[&[adapter.name], arguments].concat(), root)
    };
    if !process.output().to("run", adapter.name)?.ending.succeeded() {
        return Err(Error::new(format!("{name} is not signed in")).hint(adapter.sign_in));
    }
    Ok(format!("{name}, signed in"))
}

/// Where the agent's `start-task` comes from, unless that is a copy which shadows ours.
fn skill(agent: &Agent, root: &Path) -> Result<String> {
    let skill = Skill::require("start-task", root, agent.skills())?;
    let source = skill.source();
    let Some(path) = &skill.path else {
        return Ok(source);
    };

    let is_shadow_in = |base: &Path| install::shadows(base).contains(path);
    if is_shadow_in(root) || files::home().is_some_and(|home| is_shadow_in(&home)) {
        let cause = format!("{source} differs from ours, and is the one used");
        let hint = "if it is an old one: workboard skills install --replace \
                    (with --global for the home folder)";
        return Err(Error::new(cause).hint(hint));
    }
    Ok(source)
}

/// Runs `checks.always`, where a task's would run, unless a loop is at work.
fn examine_checks(
    store: &Store,
    git: &Git,
    settings: Settings,
    reporter: Arc<dyn Reporter>,
) -> Diagnosis {
    let state = StateFolder::of(git, &store.path);
    let _only_loop = match state.lock() {
        Ok(lock) => lock,
        Err(error) if state.is_locked() => return Diagnosis::advised("checks", Err(error)),
        Err(error) => return Diagnosis::required("checks", Err(error)),
    };

    if settings.checks.always.is_empty() && !settings.sandbox {
        let error = Error::new("no check runs for every task")
            .hint("set `always = [\"your test command\"]` under [checks] in ralphloop.toml");
        return Diagnosis::advised("checks", Err(error));
    }
    Diagnosis::required("checks", run_always(store, settings, reporter))
}

fn run_always(store: &Store, settings: Settings, reporter: Arc<dyn Reporter>) -> Result<String> {
    let checkout = Worktree::checkout(store.clone(), settings, reporter)?;
    let planned = checks::plan(&[], &checkout.settings.checks);
    let count = text::count(planned.len(), "check");
    preflight::refuse_running_services(&checkout, &planned, "checks.always")?;

    let worktree = Worktree::of_slot(&checkout, location::slot_for_checks(&checkout))?;
    let git = &checkout.git;
    let work = prepare::start_for_checks(
        &worktree,
        git.resolve("HEAD")?.as_ref(),
        git.branch()?.as_deref(),
    )?;
    let ran = outputs::check_aside(&worktree, &work, &planned);
    guard::end(&checkout)?;
    if let Some((reason, output)) = checks::failure(&ran?) {
        let end = text::tail(&text::line(&output), 200);
        return Err(preflight::red_baseline(
            &worktree,
            &format!("{reason}: {end}"),
        )?);
    }

    if worktree.settings.sandbox {
        return Ok(format!("{count} passed, in the sandbox"));
    }
    Ok(format!("{count} passed"))
}

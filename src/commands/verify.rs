//! `workboard verify`: runs a task's checks as the gate does, with no loop and no commit.

use serde::Serialize;

use super::editor;
use crate::board::Task;
use crate::board::edit::Edit;
use crate::board::store::Store;
use crate::checks::{self, Check};
use crate::config::Config;
use crate::cycle::asked;
use crate::git::Git;
use crate::journal::control::Control;
use crate::model::evidence::Evidence;
use crate::process::caller::Caller;
use crate::process::exec_env::ExecEnv;
use crate::process::signals;
use crate::proof::experiments;
use crate::util::error::{IoContext, Result};
use crate::workspace;
use crate::workspace::location;

#[derive(Serialize)]
pub struct Verification {
    pub id: String,
    pub passed: bool,
    /// Whether the task was marked done.
    pub done: bool,
    pub checks: Vec<Check>,
    pub criteria: Vec<String>,
    /// What the uncommitted changes show, if the checks passed.
    pub evidence: Vec<Evidence>,
}

/// The checks run beside `local_store`. `starting` is told of each check's command before it runs.
pub fn verify(
    store: &Store,
    local_store: &Store,
    task: &Task,
    mark_done: bool,
    starting: &dyn Fn(&str),
) -> Result<Verification> {
    let mut config = Config::load(store.root())?;
    if let Ok(control) = Control::open(
        location::checkouts_board(&store.path).map_or(store.clone(), |path| Store { path }),
    ) {
        config.checks = config
            .checks
            .with_first_tests(control.journal.history.past.first_tests.as_ref());
    }
    signals::listen();

    let scratch = tempfile::tempdir().to("make", "a temporary folder")?;
    let mut exec = ExecEnv::new(
        local_store.root(),
        &local_store.path,
        scratch.path(),
        "verify",
    )?;
    // The checks that a worker runs are held to the worker's rules.
    if let Some(own) = Caller::of(&store.path).task {
        exec = exec.with("RALPH_TASK_ID", own);
    }

    let planned = checks::plan(&task.list("commands"), &config.checks);
    checks::require_decided(&planned, &task.id())?;
    let checks = checks::run(&planned, &config.checks, &exec, starting)?;
    let passed = checks::failure(&checks).is_none();

    let mut evidence = Vec::new();
    if passed && let Ok(git) = Git::find(local_store.root()) {
        evidence = read_changes(&git, local_store, task, &checks)?;
    }

    let done = passed && mark_done;
    if done {
        let id = task.id().as_str().into();
        editor::apply(store, &[Edit::Done { id }], false)?;
    }

    Ok(Verification {
        id: task.id(),
        passed,
        done,
        checks,
        criteria: task.list("acceptance_criteria"),
        evidence,
    })
}

fn read_changes(git: &Git, store: &Store, task: &Task, checks: &[Check]) -> Result<Vec<Evidence>> {
    let prefix = workspace::prefix_of(git, store.root());
    let named = workspace::full_names(&prefix, &task.list("files"));
    let asked = asked::of(task, store.load().ok().as_ref());
    let mut passed = checks.to_vec();
    passed.retain(Check::passed);

    experiments::read_uncommitted(
        git,
        &prefix,
        &passed,
        &task.list("commands"),
        &named,
        &asked,
    )
}

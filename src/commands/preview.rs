//! `--dry-run`: what a run would do, found without changing anything.

use std::collections::BTreeSet;

use super::forecast::{Forecast, forecast};
use crate::agent::Launch;
use crate::agent::permissions::{Permissions, Project};
use crate::board::store::Store;
use crate::board::{Board, Status, query};
use crate::checks::{self, PlannedCheck};
use crate::journal::control::Control;
use crate::model::settings::Settings;
use crate::run::select;
use crate::util::clock;
use crate::util::error::Result;

pub struct Preview {
    pub work: PlannedWork,
    /// What the first worker would be allowed.
    pub permissions: Permissions,
    /// How the first worker would be started.
    pub argv: Vec<String>,
    pub forecast: Option<Forecast>,
}

pub enum PlannedWork {
    /// A free prompt, with its checks.
    Free(Vec<PlannedCheck>),
    Tasks {
        /// Every task that can be reached, in the order of work.
        reachable: Vec<PlannedTask>,
        /// How many of them the run's limits allow.
        within_limits: usize,
    },
    /// No task can start, for this reason.
    Nothing(String),
}

pub struct PlannedTask {
    pub id: String,
    pub title: String,
    pub checks: Vec<PlannedCheck>,
    /// The programs that those call, and that are not on the PATH.
    pub missing: BTreeSet<String>,
    /// A position among the run's agents.
    pub agent: usize,
}

impl PlannedTask {
    pub fn is_unchecked(&self) -> bool {
        !self.checks.iter().any(PlannedCheck::will_run)
    }
}

pub fn preview(store: &Store, settings: &Settings) -> Result<Preview> {
    let always = checks::plan(&[], &settings.checks);
    let work = if settings.is_free() {
        PlannedWork::Free(always.clone())
    } else {
        plan_tasks(store, settings)?
    };

    let permissions = match &work {
        PlannedWork::Tasks { reachable, .. } => {
            let files = board_for(store, settings)?
                .get(&reachable[0].id)?
                .list("files");
            settings.permissions(&Project::at(store.root(), &files), &reachable[0].checks)
        }
        _ => settings.permissions(&Project::at(store.root(), &[]), &always),
    };

    let agent = match &work {
        PlannedWork::Tasks { reachable, .. } => &settings.crew.agents[reachable[0].agent],
        _ => &settings.crew.agents[0],
    };
    let launch = Launch {
        permissions: &permissions,
        model: agent.model.as_deref(),
        effort: agent.effort.as_deref(),
        session: None,
        is_lean: agent.is_lean,
        budget: settings.limits.cost,
        timeout: settings.timeout,
        root: store.root(),
        checkout: None,
        scratch: "POLICY".as_ref(),
        extra: &agent.extra,
    };
    let argv = agent.invocation(&launch).argv;

    let control = Control::open(store.clone());
    let quota = control
        .map(|control| control.journal.history.quota)
        .unwrap_or_default();
    let forecast = forecast(
        &quota,
        &agent.name,
        &settings.limits,
        settings.jobs,
        clock::now(),
    );

    Ok(Preview {
        forecast,
        work,
        permissions,
        argv,
    })
}

/// A branch that is continued has a board of its own.
fn board_for(store: &Store, settings: &Settings) -> Result<Board> {
    let branch = Control::open(store.clone())
        .ok()
        .and_then(|control| control.branch());
    match branch.filter(|branch| Some(&branch.name) == settings.branch.as_ref()) {
        Some(branch) => branch.store.load(),
        None => store.load(),
    }
}

fn plan_tasks(store: &Store, settings: &Settings) -> Result<PlannedWork> {
    let board = board_for(store, settings)?;
    let group = settings.group.as_deref();
    query::require_group(&board, group)?;
    let mut order = first_tasks(store, &board, settings)?;
    order.extend(tasks_after(&board, &order, group)?);
    if order.is_empty() {
        return Ok(PlannedWork::Nothing(query::why_none(&board, group).cause));
    }

    let mut reachable = Vec::new();
    for at in order {
        let task = board.task(at)?;
        let checks = checks::plan(&task.list("commands"), &settings.checks);
        reachable.push(PlannedTask {
            id: task.id(),
            title: task.title(),
            agent: settings.crew.agent_for(&task),
            missing: checks::missing_programs(&checks, store.root()),
            checks,
        });
    }

    let limits = [settings.limits.iterations, settings.limits.tasks];
    let within_limits = match limits.into_iter().flatten().min() {
        Some(most) => reachable.len().min(most as usize),
        None => reachable.len(),
    };
    Ok(PlannedWork::Tasks {
        reachable,
        within_limits,
    })
}

/// The task of `--task` after those that it waits for, then those that an earlier run left
/// unfinished.
fn first_tasks(store: &Store, board: &Board, settings: &Settings) -> Result<Vec<usize>> {
    let is_in_progress = |at: usize| board.rows()[at].status == Status::InProgress;
    let mut ours = Vec::new();
    if let Ok(control) = Control::open(store.clone()) {
        ours.extend(
            control
                .journal
                .history
                .unfinished_tasks()
                .map(str::to_owned),
        );
    }

    let mut first = Vec::new();
    if let Some(id) = &settings.first_task {
        first = select::way_to(board, id, &ours)?;
    }
    for at in ours.iter().filter_map(|id| board.find(id)) {
        if is_in_progress(at) && !first.contains(&at) {
            first.push(at);
        }
    }
    Ok(first)
}

/// The tasks that could follow, in order, once the `first` are done.
fn tasks_after(board: &Board, first: &[usize], group: Option<&str>) -> Result<Vec<usize>> {
    let mut after = board.clone();
    for &at in first {
        after.set_status(&board.rows()[at].id, &Status::Done)?;
    }

    let rows = after.rows();
    let is_free = |at: usize| rows[at].status == Status::Todo && !rows[at].held;
    Ok(after.order(|at| is_free(at) && query::in_group(&after, at, group)))
}

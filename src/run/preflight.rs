//! Finds, before a worker is spent, what would keep its work from landing.

use super::context::Context;
use crate::board::Board;
use crate::board::{Status, Task, query};
use crate::checks::{self, Proof};
use crate::git::rehearsal::{self, WORKFLOWS};
use crate::git::upstream::Upstream;
use crate::git::{Git, Paths};
use crate::journal::branch_board::BranchBoard;
use crate::journal::event::Order;
use crate::journal::history::Answer;
use crate::journal::state::OUTSIDE;
use crate::model::settings::Settings;
use crate::util::error::{Error, Result, exit};
use crate::util::sync::lock;
use crate::util::text;
use crate::workspace::commit::{Subject, commit_paths};
use crate::workspace::{Workspace, parked, side_effects, snapshot};

/// The first git with `--pathspec-from-file`, and the first that can merge without a work tree.
const OLDEST_GIT: (u32, u32) = (2, 26);
pub const MERGING_GIT: (u32, u32) = (2, 38);

/// Refuses to start where workers could not reach their model.
pub fn require_network() -> Result<()> {
    if std::env::var("CODEX_SANDBOX_NETWORK_DISABLED").as_deref() != Ok("1") {
        return Ok(());
    }
    let cause =
        "this is inside an agent's sandbox with no network, where workers cannot reach their model";
    Err(Error::new(cause).hint(OUTSIDE))
}

/// Refuses a git, or a repository, that cannot serve these settings.
pub fn repository(git: &Git, settings: &Settings) -> Result<()> {
    let uses_worktrees = settings.jobs > 1 || settings.shared || settings.branch.is_some();
    if uses_worktrees {
        git.require_version(MERGING_GIT, "working in worktrees")?;
    } else {
        git.require_version(OLDEST_GIT, "ralphloop")?;
    }

    if uses_worktrees || settings.limits.keep_going {
        parked::require_room_for_branches(git)?;
    }
    Ok(())
}

/// Refuses settings that this repository and board cannot serve.
pub fn run(cx: &Context) -> Result<()> {
    let home = &cx.home;
    let settings = &cx.settings;
    repository(&home.git, settings)?;

    if !settings.is_free() {
        let board = cx.store().load()?;
        query::require_group(&board, settings.group.as_deref())
            .map_err(|error| error.exits(exit::USAGE))?;
        if let Some(id) = settings.first_task.as_ref().filter(|_| !settings.shared) {
            board.require(id)?;
        }
        refuse_to_redo(cx, &board)?;
    }
    if settings.push || settings.sync {
        let upstream = Upstream::of(&home.git)?;
        if settings.push && !settings.crew.agents.is_empty() {
            let unreachable = |error: Error| error.within("--push cannot reach the remote");
            upstream.fetch(&home.git).map_err(unreachable)?;
        }
    }
    if let Some(said) = push_refusal(cx, None)? {
        let cause = format!("the remote will not take a push to this branch: {said}");
        return Err(
            Error::new(cause).hint("work on a branch that you may push to, and merge that later")
        );
    }

    let is_unfit = |file: &String| file.contains("..") || home.board.as_ref() == Some(file);
    if settings.progress.is_some() && home.progress.as_ref().is_none_or(is_unfit) {
        return Err(Error::usage(
            "the progress file must be a file of its own inside the repository",
        )
        .hint("try `--progress docs/progress.md`"));
    }
    Ok(())
}

/// A run without `--branch` would not see what the last one finished on its own.
fn refuse_to_redo(cx: &Context, board: &Board) -> Result<()> {
    if cx.settings.branch.is_some() || cx.settings.crew.agents.is_empty() {
        return Ok(());
    }
    let Some(branch) = BranchBoard::current(&cx.home.state) else {
        return Ok(());
    };
    if branch.tip(&cx.home.git)?.is_none() {
        return Ok(());
    }

    let there = branch.store.load()?;
    let unfinished = board.unfinished().map(|at| &board.rows()[at].id);
    let is_done_there = |id: &&String| there.status_of(id) == Some(&Status::Done);
    let ids = text::join_limited(unfinished.filter(is_done_there), 5);
    if ids.is_empty() {
        return Ok(());
    }

    let name = text::quoted(&branch.name);
    let cause = format!("this run would do again what is finished on the branch {name}: {ids}");
    Err(Error::needs_person(cause).hint(format!(
        "go on there with `--branch {name}`, or `git merge {name}` first, or delete that branch"
    )))
}

pub fn warn_of_unkept_quota(cx: &Context) {
    if !cx.settings.limits.has_quota() {
        return;
    }

    let agents = cx.settings.crew.first_choices();
    for agent in agents.filter(|agent| !agent.reports_quota()) {
        let name = agent.shown_name();
        cx.recorder.say_once(&format!(
            "warning: {name} reports no quota, so that of ralphloop.toml is not kept"
        ));
    }
}

/// A misspelt route would silently send its tasks to the dearer model.
pub fn warn_of_idle_routes(cx: &Context) {
    let crew = &cx.settings.crew;
    if !crew.has_routes() || !cx.settings.has_tasks() {
        return;
    }
    let Ok(board) = cx.store().load() else {
        return;
    };

    for number in crew.idle_routes(&board) {
        cx.recorder.say(&format!(
            "warning: route {number} of ralphloop.toml matches no task on the board"
        ));
    }
}

/// Why the remote would refuse this run's work, or work that adds `path`, if that can be told.
fn push_refusal(cx: &Context, path: Option<&str>) -> Result<Option<String>> {
    let git = &cx.home.git;
    if !(cx.settings.push || cx.settings.shared) || cx.settings.crew.agents.is_empty() {
        return Ok(None);
    }

    let upstream = Upstream::of(git)?;
    match upstream.fetch(git) {
        Ok(Some(tip)) => rehearsal::refusal(git, &upstream, &tip, path),
        _ => Ok(None),
    }
}

/// Runs `checks.always` once before a run's first fresh task. If it is red, no worker could be
/// accepted.
pub fn require_green_baseline(cx: &Context, space: &Workspace) -> Result<()> {
    let planned = checks::plan(&[], &cx.settings.checks);
    if planned.is_empty() || cx.settings.allow_red {
        return Ok(());
    }

    let check = || {
        let commands = text::join_limited(planned.iter().map(|check| &check.command), 4);
        cx.recorder.say(&format!(
            "running checks.always before any work: {commands}"
        ));
        let Some((reason, output)) = side_effects::check_aside(space, planned.clone())? else {
            return Ok(());
        };

        cx.recorder
            .say(&text::indent(&text::tail(&output, 1500), "  | "));
        Err(Error::new(format!(
            "checks.always was red already, before any work: {reason}"
        ))
        .hint("mend it, or pass `--allow-red` if the first task is the one that mends it"))
    };
    lock(&cx.baseline).get_or_insert_with(check).clone()
}

pub enum Fitness {
    /// With the person's changes that become the task's.
    Fit { adopting: Paths },
    /// The repository has changed.
    LookAgain,
    /// It needs a person, and the run can go on without it.
    PassBy(Error),
}

/// Says whether a worker may be spent on a task. `is_named` means that `--task` asked for it.
pub fn task(cx: &Context, task: &Task, is_named: bool) -> Result<Fitness> {
    let settings = &cx.settings;
    let id = task.id();
    let planned = checks::plan(&task.list("commands"), &settings.checks);
    if settings.require_checks && Proof::of(&planned) == Proof::Unverified {
        let cause = format!(
            "{id} has no runnable check, and --require-checks refuses a task that would be \
             unverified"
        );
        return Ok(Fitness::PassBy(Error::needs_person(cause).hint(format!(
            "workboard edit append {} commands \"a command that fails before the work\"",
            text::quoted(&id)
        ))));
    }

    if task
        .list("files")
        .iter()
        .any(|file| file.contains(WORKFLOWS.trim_end_matches('/')))
        && let Some(said) = push_refusal(cx, Some(&format!("{WORKFLOWS}rehearsal.yml")))?
    {
        let cause = format!("{id} changes a workflow, which the remote will not take: {said}");
        let hint =
            "push with a token that may write workflows, or do this task on your own machine";
        return Ok(Fitness::PassBy(Error::needs_person(cause).hint(hint)));
    }

    let covers_nothing = task.list("files").is_empty() && task.list("docs").is_empty();
    if covers_nothing || !cx.target().is_local() {
        return Ok(Fitness::Fit {
            adopting: Paths::new(),
        });
    }
    let users = users_changes_in(&cx.home, task)?;

    // A task in progress that is adopted comes with the work that was done on it.
    let is_adopted = is_named && task.status() == Status::InProgress && !settings.uses_worktrees();
    if users.is_empty() || is_adopted {
        return Ok(Fitness::Fit { adopting: users });
    }
    settle_users_changes(cx, &id, users)
}

fn users_changes_in(home: &Workspace, task: &Task) -> Result<Paths> {
    if snapshot::was_just_unchanged(home) {
        return Ok(Paths::new());
    }

    // While another job's commit arrives, under this lock, its files look changed.
    let locked = home.store.lock()?;
    let now = snapshot::take(home)?;
    drop(locked);

    let covers = home.covered_by(Some(task));
    let generated = home.generated();
    let is_users =
        |path: &&String| covers(path) && !home.is_ours(path) && !generated.is_made_by_checks(path);
    Ok(now.files.keys().filter(is_users).cloned().collect())
}

fn settle_users_changes(cx: &Context, id: &str, users: Paths) -> Result<Fitness> {
    let paths = text::join_limited(&users, 8);
    let cause = format!("{id} names files that hold your uncommitted changes: {paths}");
    let refusal = Error::needs_person(&cause).hint(
        "commit them, then run the loop again; on a terminal it offers to commit or include them",
    );
    if cx.settings.limits.keep_going {
        return Ok(Fitness::PassBy(refusal));
    }

    let can_include = !cx.settings.uses_worktrees();
    let answer = if can_include {
        let how = "Type `commit` to commit them first, `include` to make them part of the task, \
                   or /stop.";
        cx.ask(Some(id), &cause, &["commit", "include"], how)?
    } else {
        cx.ask(
            Some(id),
            &cause,
            &["commit"],
            "Type `commit` to commit them first, or /stop.",
        )?
    };

    match answer {
        Some(Answer::Words(choice)) if choice == "commit" => {
            let subject = Subject::ours(format!("Keep changes made before {}", text::line(id)));
            let _turn = cx.target().take_turn();
            commit_paths(
                &cx.home,
                &snapshot::take(&cx.home)?,
                &users,
                (subject, ""),
                "your changes",
            )?;
            Ok(Fitness::LookAgain)
        }
        Some(Answer::Words(_) | Answer::Order(Order::Accept)) if can_include => {
            Ok(Fitness::Fit { adopting: users })
        }
        _ => Err(refusal),
    }
}

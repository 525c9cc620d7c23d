//! Finds, before a worker is spent, what would keep its work from landing.

use std::collections::BTreeMap;

use super::context::Context;
use crate::board::{Board, Status, Task, query};
use crate::checks::{self, PlannedCheck, running};
use crate::git::Paths;
use crate::git::rehearsal::{self, WORKFLOWS};
use crate::git::upstream::Upstream;
use crate::journal::branch_board::BranchBoard;
use crate::journal::history::Answer;
use crate::journal::state::OUTSIDE;
use crate::land::upstream;
use crate::model::CHECKOUT;
use crate::model::record::Notice;
use crate::model::work::TaskWork;
use crate::process;
use crate::util::error::{Error, Result, exit};
use crate::util::sync::lock;
use crate::util::text;
use crate::workspace::commit::{Subject, commit_paths};
use crate::workspace::{Worktree, outputs, parked, prepare, resume, secrets, uncommitted};

const SIGNING_MAY_LAPSE: &str = "your commits are signed: if the key locks itself during the run, \
                                 the loop halts with the work kept";

/// Refuses to start where workers could not reach their model.
pub fn require_network() -> Result<()> {
    if std::env::var("CODEX_SANDBOX_NETWORK_DISABLED").as_deref() != Ok("1") {
        return Ok(());
    }
    let cause =
        "this is inside an agent's sandbox with no network, where workers cannot reach their model";
    Err(Error::new(cause).hint(OUTSIDE))
}

/// Refuses settings that this repository and board cannot serve.
pub fn run(cx: &Context) -> Result<()> {
    let checkout = &cx.checkout;
    let settings = &cx.settings;
    if !settings.is_free() {
        parked::require_room_for_branches(&checkout.git)?;
        let board = cx.store().load()?;
        query::require_group(&board, settings.group.as_deref())
            .map_err(|error| error.exits(exit::USAGE))?;
        if let Some(id) = settings.first_task.as_ref().filter(|_| !settings.shared) {
            board.require(id)?;
        }
        refuse_to_redo(cx, &board)?;
        if !settings.shared {
            secrets::refuse_in_board(&board)?;
        }
        if settings.has_tasks() {
            refuse_running_services(
                &cx.checkout,
                &checks::plan(&[], &settings.checks),
                "checks.always",
            )?;
        }
    }
    if !settings.crew.agents.is_empty() {
        checkout.git.require_identity()?;
        if checkout.git.try_signing()? {
            cx.recorder.say(SIGNING_MAY_LAPSE);
        }
    }
    if settings.sync {
        Upstream::followed(&checkout.git)?;
    }
    if settings.push {
        let upstream = Upstream::of(&checkout.git)?;
        if !settings.crew.agents.is_empty() {
            let unreachable = |error: Error| error.within("--push cannot reach the remote");
            upstream.fetch(&checkout.git).map_err(unreachable)?;
        }
    }
    if let Some(said) = push_refusal(cx, None)? {
        let cause = format!("the remote will not take a push to this branch: {said}");
        return Err(
            Error::new(cause).hint("work on a branch that you may push to, and merge that later")
        );
    }

    let is_unfit = |file: &String| file.contains("..") || checkout.board.as_ref() == Some(file);
    if settings.progress.is_some() && checkout.progress.as_ref().is_none_or(is_unfit) {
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
    let Some(branch) = BranchBoard::current(&cx.checkout.state) else {
        return Ok(());
    };
    if branch.tip(&cx.checkout.git)?.is_none() {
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
            "warning: {name} reports no quota, so `quota` and `week` in ralphloop.toml do not limit it"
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
    let git = &cx.checkout.git;
    if !(cx.settings.push || cx.settings.shared) || cx.settings.crew.agents.is_empty() {
        return Ok(None);
    }

    let upstream = Upstream::of(git)?;
    match upstream.fetch(git) {
        Ok(Some(tip)) => rehearsal::refusal(git, &upstream, &tip, path),
        _ => Ok(None),
    }
}

/// Names the uncommitted changes that workers will not see.
pub fn tell_of_unseen_changes(cx: &Context) -> Result<()> {
    if !cx.settings.has_tasks() || cx.settings.in_place {
        return Ok(());
    }
    let mut paths = uncommitted::work_in_progress(&cx.checkout, &cx.checkout.git.status()?);
    paths = &paths - &halted_in_checkout(cx)?;
    if !paths.is_empty() {
        let paths = text::join_limited(paths, 8);
        cx.recorder.say(&format!(
            "workers will not see your uncommitted changes: {paths}"
        ));
    }
    Ok(())
}

/// Tests that call a port of this machine would reach the person's server there, and so their code.
pub fn tell_of_running_servers(cx: &Context) -> Result<()> {
    if !cx.settings.has_tasks() || cx.settings.in_place {
        return Ok(());
    }
    let search = [
        "grep",
        "--no-color",
        "-I",
        "-z",
        "-o",
        "-E",
        r"https?://(localhost|127\.0\.0\.1):[0-9]+",
        "--",
    ];
    let in_tests = [
        ":(icase)*test*",
        ":(icase)*spec*",
        "*e2e*",
        "*playwright*",
        "*cypress*",
    ];
    let found = cx
        .checkout
        .git
        .call(&[&search[..], &in_tests].concat())
        .text_if_any()?
        .unwrap_or_default();

    let mut files = BTreeMap::new();
    for (path, url) in found.lines().filter_map(|line| line.split_once('\0')) {
        files.extend(
            url.rsplit(':')
                .next()
                .and_then(|port| port.parse::<u16>().ok())
                .map(|port| (port, path)),
        );
    }
    for (port, path) in files
        .into_iter()
        .filter(|(port, _)| process::ports::is_in_use(*port))
    {
        let what = format!(
            "{} calls port {port}, where something is listening: if that is your server, the test sees your code and not a worker's",
            text::line(path)
        );
        cx.recorder.notice(Notice::new(
            what,
            "stop that server for the run, or set `in_place = true` in ralphloop.toml",
        ))?;
    }
    Ok(())
}

/// The files of a task that has halted in the checkout.
fn halted_in_checkout(cx: &Context) -> Result<Paths> {
    let halted = cx
        .recorder
        .history(|history| history.halted.get(&CHECKOUT).cloned());
    resume::own_paths(&cx.checkout, &halted.unwrap_or_default())
}

/// In place, whatever changes is the task's, so nothing of the person's may be uncommitted.
pub fn require_clean_for_in_place(cx: &Context, board: &Board) -> Result<()> {
    if !cx.settings.in_place {
        return Ok(());
    }
    let checkout = &cx.checkout;
    let halted = cx
        .recorder
        .history(|history| board.get(history.halted.get(&CHECKOUT)?.id()).ok());
    let is_a_mend = checkout.covered_by(halted.as_ref());

    let status = checkout.git.status()?;
    let mut paths = &uncommitted::work_in_progress(checkout, &status) - &halted_in_checkout(cx)?;
    paths.retain(|path| !is_a_mend(path));
    let paths = text::join_limited(
        uncommitted::fit_to_land(checkout, &status, &paths, &Paths::new())?,
        8,
    );
    if paths.is_empty() {
        return Ok(());
    }
    let cause = format!("working in place needs a clean checkout, and you have changed {paths}");
    Err(Error::needs_person(cause)
        .hint("commit or stash that, or pass `--no-in-place` to work in a worktree"))
}

/// Runs `checks.always` once before a run's first fresh task. If it is red, no worker could be
/// accepted.
pub fn require_green_baseline(cx: &Context, worktree: &Worktree, held: &TaskWork) -> Result<()> {
    let planned = checks::plan(&[], &cx.checkout.checks());
    let Some(work) = held
        .work
        .as_ref()
        .filter(|_| !planned.is_empty() && !cx.settings.allow_red)
    else {
        return Ok(());
    };

    let check = || {
        let commands = text::join_limited(planned.iter().map(|check| &check.command), 4);
        cx.recorder.say(&format!(
            "running checks.always before any work: {commands}"
        ));
        let Some((reason, output)) =
            checks::failure(&outputs::check_aside(worktree, work, &planned)?)
        else {
            return Ok(());
        };
        cx.recorder
            .say(&text::indent(&text::tail(&output, 1500), "  | "));
        Err(red_baseline(worktree, &reason)?)
    };
    lock(&cx.baseline).get_or_insert_with(check).clone()
}

/// The error for a `checks.always` that fails with no work done, and its remedies.
pub fn red_baseline(worktree: &Worktree, reason: &str) -> Result<Error> {
    let error = Error::new(format!(
        "checks.always was red already, before any work: {reason}"
    ))
    .hint("mend it, or pass `--allow-red` if the first task is the one that mends it");
    if worktree.is_checkout() {
        return Ok(error);
    }

    let place = text::line(&worktree.git.top.to_string_lossy());
    let mut error = error.hint(format!(
        "it ran on your latest commit, in the worktree {place}"
    ));
    let not_copied = text::join_limited(prepare::not_copied(worktree.origin())?, 8);
    if !not_copied.is_empty() {
        error = error.hint(format!(
            "these ignored files were not copied there: {not_copied}"
        ));
    }
    Ok(error.hint(
        "if it passes in your checkout, list what it needs in .worktreeinclude, or set `setup` in \
         ralphloop.toml, or `in_place = true` if the project can run in one folder only",
    ))
}

/// A server or container that the person started runs their code, and not the worktree's.
pub fn refuse_running_services(
    checkout: &Worktree,
    planned: &[PlannedCheck],
    whose: &str,
) -> Result<()> {
    let settings = &checkout.settings;
    let found = running::first_unlisted(planned, &settings.checks, checkout.store.root());
    let Some(command) = found.filter(|_| !settings.works_in_checkout()) else {
        return Ok(());
    };
    let cause = format!(
        "{whose} has the check `{}`, which asks something that is running already: it would test \
         your code, and not the worker's",
        text::fit(command, 200)
    );
    Err(Error::needs_person(cause).hint(
        "in ralphloop.toml, set `in_place = true` to work in your checkout, or list the command \
         under `checks.run` or `checks.skip`",
    ))
}

pub enum Fitness {
    Fit,
    /// The repository has changed.
    LookAgain,
    /// It needs a person, and the run can go on without it.
    PassBy(Error),
}

/// Says whether a worker may be spent on a task.
pub fn task(cx: &Context, task: &Task) -> Result<Fitness> {
    let settings = &cx.settings;
    let id = task.id();
    if settings.push {
        upstream::refuse_unaccepted_commits(&cx.checkout, &id)?;
    }
    let planned = checks::plan(&task.list("commands"), &settings.checks);
    if let Err(error) = checks::require_decided(&planned, &id) {
        return Ok(Fitness::PassBy(error));
    }
    if settings.require_checks && !planned.iter().any(PlannedCheck::will_run) {
        let cause = format!("{id} has no runnable check, which --require-checks refuses");
        return Ok(Fitness::PassBy(Error::needs_person(cause).hint(format!(
            "workboard edit append {} commands \"a command that fails before the work\"",
            text::quoted(&id)
        ))));
    }
    if let Err(error) = refuse_running_services(&cx.checkout, &planned, &text::line(&id)) {
        return Ok(Fitness::PassBy(error));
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
    if covers_nothing || settings.in_place || !cx.target.destination.is_checkout() {
        return Ok(Fitness::Fit);
    }
    let changed = users_changes_in(&cx.checkout, task)?;
    if changed.is_empty() {
        return Ok(Fitness::Fit);
    }
    offer_to_commit(cx, &id, &changed)
}

fn users_changes_in(checkout: &Worktree, task: &Task) -> Result<Paths> {
    // While another job's commit arrives, under this lock, its files look changed.
    let locked = checkout.store.lock()?;
    let status = checkout.git.status()?;
    drop(locked);

    let covers = checkout.covered_by(Some(task));
    let mut paths = uncommitted::work_in_progress(checkout, &status);
    paths.retain(|path| covers(path));
    // A worker sees its copy of a local setting, but could not commit a change to it.
    paths.extend(&uncommitted::all(checkout, &status) & &checkout.named_by(Some(task)));
    uncommitted::fit_to_land(checkout, &status, &paths, &Paths::new())
}

fn offer_to_commit(cx: &Context, id: &str, changed: &Paths) -> Result<Fitness> {
    let paths = text::join_limited(changed, 8);
    let cause = format!("{id} names files that hold your uncommitted changes: {paths}");
    let refusal = Error::needs_person(&cause)
        .hint("commit them, then run the loop again; on a terminal it offers to commit them")
        .hint(format!(
            "if they finish the task, `ralphloop accept {}` checks and commits them",
            text::quoted(id)
        ));
    if cx.settings.limits.keep_going {
        return Ok(Fitness::PassBy(refusal));
    }

    let how = "Type `commit` to commit them first, or /stop.";
    let Some(Answer::Words(_)) = cx.ask(Some(id), &cause, &["commit"], how)? else {
        return Err(refusal);
    };
    let subject = Subject::ours(format!("Keep changes made before {}", text::line(id)));
    let _turn = cx.target.take_turn();
    commit_paths(&cx.checkout, changed, &subject, "your changes")?;
    Ok(Fitness::LookAgain)
}

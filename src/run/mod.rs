//! A run: it takes the tree's lock, settles what an earlier one left, does its work, and says why
//! it stopped. A loop's work is done by jobs ([`job`]), as the [`scheduler`] tells them.

mod attendant;
mod budget;
pub mod context;
mod decide;
pub mod drive;
mod job;
pub mod park;
mod pick;
pub mod preflight;
mod recover;
mod roster;
mod scheduler;
pub mod select;

use std::sync::Arc;

use context::Context;
pub use job::{Job, vouch_for};

use crate::board::Status;
use crate::board::store::Store;
use crate::git::Git;
use crate::journal::branch_board::BranchBoard;
use crate::journal::event::{Event, Start};
use crate::journal::reporter::{Reporter, UiEvent};
use crate::journal::state::StateFolder;
use crate::model::HOME;
use crate::model::record::Verdict;
use crate::model::settings::{Delivery, Settings};
use crate::model::stop::Stop;
use crate::process::signals;
use crate::proof::candidate;
use crate::proof::experiments::earlier_checks;
use crate::util::error::{Result, exit};
use crate::util::text::{self, regex};
use crate::workspace::worktree::{self, clean};
use crate::workspace::{Workspace, backup};

/// Does `work` as a run, and returns the exit code.
pub fn run(
    store: Store,
    settings: Settings,
    reporter: Arc<dyn Reporter>,
    work: impl FnOnce(&Context) -> Stop,
) -> Result<u8> {
    if !settings.crew.agents.is_empty() {
        preflight::require_network()?;
    }
    let _only_loop = StateFolder::of(&Git::find(store.root())?, &store.path).lock()?;
    signals::listen();

    let home = Workspace::home(store.clone(), settings, reporter.clone())?;
    settle_other_branch(&home, store, reporter)?;
    let cx = &Context::new(home)?;
    recover::after_earlier_run(cx)?;
    preflight::run(cx)?;

    BranchBoard::set_current(&cx.home.state, cx.settings.branch.as_deref())?;
    let start = start_event(cx);
    let args = start.args.clone();
    cx.recorder.record(Event::Run(start))?;
    cx.recorder.reporter.report(UiEvent::Begun(&cx.settings));

    preflight::warn_of_unkept_quota(cx);
    preflight::warn_of_idle_routes(cx);

    let stop = attendant::attend(cx, || work(cx));
    if let Err(error) = tidy_up(cx) {
        let warning = "warning: the next run will settle what this one left open";
        cx.recorder.say(&format!("{warning}: {}", error.cause));
    }
    let mut stop = last_words(cx, stop, &command_to_go_on(cx, args));
    stop.next.extend(how_to_merge(cx));

    cx.recorder
        .reporter
        .report(UiEvent::Ending(&cx.recorder.journal()));
    // A disk that is full has been reported already, as the reason to stop.
    let _ = cx.recorder.record(Event::Stop(stop.clone()));
    let task = cx.recorder.history(|history| history.current_task());
    cx.notify("stopped", task.as_deref(), &stop.reason, Some(&stop));
    Ok(stop.exit)
}

/// What a killed run left in its worktrees is settled on the branch that it was for.
fn settle_other_branch(home: &Workspace, store: Store, reporter: Arc<dyn Reporter>) -> Result<()> {
    let (branch, has_work) = home.recorder.history(|history| {
        let start = history.run.start.as_ref();
        let branch = start.and_then(|start| start.branch.clone());
        (branch, history.held.keys().any(|slot| *slot != HOME))
    });
    if !has_work || branch == home.settings.branch {
        return Ok(());
    }

    let settings = Settings {
        branch,
        shared: false,
        push: false,
        delivery: Delivery::None,
        ..(*home.settings).clone()
    };
    recover::after_earlier_run(&Context::new(Workspace::home(store, settings, reporter)?)?)
}

fn start_event(cx: &Context) -> Start {
    let settings = &cx.settings;
    let folder = std::env::current_dir().unwrap_or_default();
    let own = Start {
        pid: std::process::id(),
        folder: folder.to_string_lossy().into_owned(),
        args: settings.args.clone(),
        agent: settings
            .crew
            .agents
            .first()
            .map_or("none", |agent| &agent.name)
            .to_owned(),
        agent_args: settings.agent_args.clone(),
        shared: settings.shared,
        branch: settings.branch.clone(),
    };
    if !settings.crew.agents.is_empty() {
        return own;
    }

    // `accept` and `skip` are part of the run that they follow up, so going on means going on with
    // it.
    match cx.recorder.history(|history| history.run.start.clone()) {
        Some(earlier) => Start {
            pid: own.pid,
            branch: own.branch,
            ..earlier
        },
        None => Start {
            args: vec!["start-task".to_owned()],
            ..own
        },
    }
}

fn tidy_up(cx: &Context) -> Result<()> {
    recover::settle(cx)?;
    check_finished_tasks(cx)?;
    backup::drop_backups(&cx.home);
    if cx.recorder.history(|history| history.held.is_empty()) {
        candidate::drop_refs(&cx.home)?;
    }
    cx.target().finish();

    if !cx.settings.uses_worktrees() {
        return Ok(());
    }
    let is_done = all_done(cx).is_some();
    for slot in worktree::slots(&cx.home) {
        if let Some(worktree) = worktree::existing(&cx.home, slot)? {
            clean::clean(&worktree)?;
            if is_done {
                clean::remove_if_spare(&worktree, &cx.home)?;
            }
        }
    }
    let _ = std::fs::remove_dir(worktree::folder(&cx.home));
    Ok(())
}

/// A gate runs only the latest checks of earlier tasks, so the end of a run runs them all.
fn check_finished_tasks(cx: &Context) -> Result<()> {
    let (has_landed, is_tree_busy, last) = cx.recorder.history(|history| {
        let run = &history.run;
        (
            run.accepted > 0,
            history.held.contains_key(&HOME),
            run.last.clone(),
        )
    });
    if !has_landed || is_tree_busy || signals::interrupted() || cx.settings.shared {
        return Ok(());
    }
    let mut worktree = None;
    if cx.settings.branch.is_some() {
        let tip = cx.home.git.require(cx.target().tip_name())?;
        worktree = Some(worktree::open_at(&cx.home, &tip)?);
    }

    let last = last.filter(|record| record.verdict == Verdict::Accepted);
    let fresh = last.map(|record| record.checks).unwrap_or_default();
    match earlier_checks::run_all(worktree.as_ref().unwrap_or(&cx.home), &fresh) {
        Err(error) if error.exit == exit::INTERRUPTED => Ok(()),
        ended => ended,
    }
}

fn all_done(cx: &Context) -> Option<Stop> {
    if !cx.settings.has_tasks() {
        return None;
    }
    select::all_done(&cx.store().load().ok()?, cx.settings.group.as_deref())
}

/// Chooses the one reason to give for stopping, and adds how to go on.
fn last_words(cx: &Context, stop: Stop, again: &str) -> Stop {
    let stop = if signals::interrupted() {
        Stop::interrupted()
    } else {
        stop
    };
    let stop = match takeover(cx, &stop) {
        Some(command) if stop.exit != exit::OK => {
            stop.then(format!("to talk to its worker, run `{command}`"))
        }
        _ => stop,
    };
    let stop = match mendable_branch(cx, &stop) {
        Some(branch) => stop.then(format!(
            "its work is on {branch}: commit what you mend there"
        )),
        None => stop,
    };

    let go_on = format!("to go on, run {again}");
    let parked = cx.recorder.history(|history| history.run.parked.clone());
    let has_parked = !parked.is_empty() && cx.settings.has_tasks() && cx.settings.limits.keep_going;

    match (stop.exit, all_done(cx)) {
        (exit::OK, Some(done)) => done,
        (exit::OK | exit::NEEDS_PERSON, None) if has_parked => {
            let reason = format!(
                "{}; parked: {}",
                stop.reason,
                text::join_limited(&parked, 8)
            );
            let mut free =
                "`ralphloop report` says what each needs, and `workboard edit unblock ID` \
                            frees one"
                    .to_owned();
            if cx.settings.shared {
                free += ", once you commit and push that";
            }
            Stop::new(exit::NEEDS_PERSON, reason).then(free).then(go_on)
        }
        _ if stop == decide::complete() => stop,
        _ => stop.then(go_on),
    }
}

/// Under `--branch`, failed work never comes into the person's tree.
fn mendable_branch(cx: &Context, stop: &Stop) -> Option<String> {
    if cx.settings.branch.is_none() || stop.exit != exit::FAILED {
        return None;
    }
    cx.recorder
        .history(|history| history.past.parked.get(stop.task()).cloned()?)
}

fn how_to_merge(cx: &Context) -> Option<String> {
    let home = &cx.home;
    let branch = text::quoted(cx.settings.branch.as_ref()?);
    if home.git.is_ancestor(cx.target().tip_name(), "HEAD").ok()? {
        return None;
    }

    let status = home.git.status(&Default::default()).ok()?;
    let mut changed = status.tracked.iter().chain(&status.untracked);
    let mut advice = format!("`git merge {branch}`");
    if changed.any(|path| Some(path) == home.board.as_ref()) {
        advice = format!("commit the board first, since you have changed it; then {advice}");
    }
    if home.git.setting("merge.workboard.driver").ok()?.is_none() {
        advice += "; `workboard init` has git merge the board task by task";
    }
    Some(format!("the work is on the branch {branch}: {advice}"))
}

/// The command that opens the session of the task that the run ended on.
fn takeover(cx: &Context, stop: &Stop) -> Option<String> {
    cx.recorder.history(|history| {
        let last = history
            .run
            .last
            .as_ref()?
            .task
            .as_deref()
            .unwrap_or_default();
        let session = history
            .past
            .session(stop.task())
            .or(history.past.session(last));
        session?.takeover()
    })
}

/// With `--task`, while that task is open.
fn command_to_go_on(cx: &Context, mut args: Vec<String>) -> String {
    if let Some(id) = &cx.settings.first_task
        && cx.settings.has_tasks()
        && let Ok(board) = cx.store().load()
        && matches!(board.status_of(id), Some(Status::Todo | Status::InProgress))
    {
        let before_agents_own = args.iter().take_while(|arg| *arg != "--").count();
        args.insert(before_agents_own, format!("--task={id}"));
    }
    command_line(&args)
}

/// A run's arguments as a command to type.
fn command_line(args: &[String]) -> String {
    let mut line = "ralphloop".to_owned();
    for word in args {
        line.push(' ');
        if regex!(r"^[\w:@./=-]+$").is_match(word) {
            line += word;
        } else {
            line += &text::quoted(word);
        }
    }

    if line.len() > 200 || line.contains('\n') {
        return "the same command".to_owned();
    }
    format!("`{line}`")
}

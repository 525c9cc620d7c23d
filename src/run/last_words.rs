//! What a run says last: the one reason that it stopped, where the work is, and what to type.

use super::all_done;
use super::context::Context;
use crate::board::Status;
use crate::journal::branch_board;
use crate::journal::event::Start;
use crate::journal::history::History;
use crate::model::CHECKOUT;
use crate::model::stop::{Stop, StopReason};
use crate::process::signals;
use crate::util::error::exit;
use crate::util::text;

pub fn of(cx: &Context, stop: Stop, start: &Start) -> Stop {
    let mut stop = if signals::interrupted() {
        Stop::interrupted()
    } else {
        stop
    };
    let parked = cx.recorder.history(|history| history.run.parked.clone());
    let has_parked = !parked.is_empty() && cx.settings.has_tasks() && cx.settings.limits.keep_going;

    match (stop.exit, all_done(cx)) {
        (exit::OK, Some(done)) => return with_merge(cx, done),
        (exit::OK | exit::NEEDS_PERSON, None) if has_parked => {
            stop = with_parked(cx, &stop, &parked)
        }
        _ if stop.kind == StopReason::PromptIsComplete => return stop,
        _ => {}
    }

    let board = cx.store().load().ok();
    let is_open = |id: &str| {
        board
            .as_ref()
            .and_then(|board| board.status_of(id))
            .is_some_and(|status| *status != Status::Done)
    };
    let next = cx.recorder.history(|history| {
        let mut next = where_work_is(history, is_open);
        next.extend(
            takeover(history, &stop)
                .map(|command| format!("to talk to its worker, run `{command}`")),
        );
        next
    });
    stop.next.extend(next);
    with_merge(cx, stop.then(start.how_to_go_on(open_first_task(cx))))
}

fn with_parked(cx: &Context, stop: &Stop, parked: &[String]) -> Stop {
    let reason = format!("{}; parked: {}", stop.reason, text::join_limited(parked, 8));
    let mut free =
        "`ralphloop report` says what each needs, and `workboard edit unblock ID` frees one"
            .to_owned();
    if cx.settings.shared {
        free += ", once you commit and push that";
    }
    let mut with_parked = Stop {
        exit: exit::NEEDS_PERSON,
        reason,
        ..stop.clone()
    };
    if stop.exit == exit::OK || stop.kind == StopReason::NothingIsStartable {
        with_parked.next.clear();
    }
    with_parked.then(free)
}

/// A line for each task that has halted in a worktree, or in the checkout.
fn where_work_is(history: &History, is_open: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines = Vec::new();
    for (slot, held) in history.halted.iter().filter(|(_, held)| is_open(held.id())) {
        let (where_to_mend, place) = match (*slot, &held.folder) {
            (CHECKOUT, _) | (_, None) => ("your checkout", None),
            (_, Some(folder)) => ("its worktree", Some(text::line(folder))),
        };
        let id = text::line(held.id());
        let accept = format!("ralphloop accept {}", text::quoted(&id));
        // Work whose report stands has nothing to mend.
        if held.needs_worker() {
            lines.push(format!(
                "to finish {id} yourself, mend it in {where_to_mend} and run `{accept}`"
            ));
        }
        lines.extend(place.map(|place| format!("the worktree of {id} is {place}")));
        if let Some(Some(branch)) = history.past.parked.get(held.id()) {
            lines.push(format!("its work is also on the branch {branch}"));
        }
    }
    lines
}

/// The command that opens the session of the task that the run ended on.
fn takeover(history: &History, stop: &Stop) -> Option<String> {
    let last = history
        .run
        .last
        .as_ref()
        .filter(|_| stop.exit != exit::OK)?;
    history.takeover(
        stop.task
            .as_ref()
            .or(last.task.as_ref())
            .map_or("", String::as_str),
    )
}

fn with_merge(cx: &Context, mut stop: Stop) -> Stop {
    let checkout = &cx.checkout;
    let branch = cx.settings.branch.as_ref();
    stop.next
        .extend(branch.and_then(|name| {
            branch_board::how_to_merge(&checkout.git, &checkout.store.path, name)
        }));
    stop
}

/// The task of `--task`, while that is open.
fn open_first_task(cx: &Context) -> Option<&str> {
    let id = cx
        .settings
        .first_task
        .as_deref()
        .filter(|_| cx.settings.has_tasks())?;
    let board = cx.store().load().ok()?;
    matches!(board.status_of(id), Some(Status::Todo | Status::InProgress)).then_some(id)
}

//! Sends a worker back to mend what was found, in its own session and within the same cycle. It
//! knows the code already, and its history is in the service's cache.

use super::launch::Worker;
use super::open_cycle::OpenCycle;
use super::prompt::Occasion;
use super::{attempt, gate, opening};
use crate::model::judgement::{Judgement, Limit, NotLanded};
use crate::model::quota::Reading;
use crate::model::record::{Record, Verdict};
use crate::model::work::Work;
use crate::proof::Checked;
use crate::util::error::Result;
use crate::util::{clock, text};
use crate::workspace::kept;

const MEND_A_LINE: &str = "If a criterion is not met, meet it. Then mend its EVIDENCE line, or \
                           give `none REASON` if nothing here can show it.";

/// Whether the cycle has a repair left, and a session to ask for it.
pub fn is_possible(cycle: &OpenCycle<'_>, worker: Worker<'_>) -> bool {
    // A cycle that began at the gate may have another agent, whose fresh worker gets a brief.
    let has_launched = cycle.record.transcript.is_some();
    let has_session = cycle.session.as_ref().is_some_and(|session| {
        let is_ours = session.agent == worker.agent.name || !has_launched;
        session.id.is_some() && is_ours && !session.is_spent
    });

    has_session
        && cycle.record.repairs < cycle.worktree.settings.repairs
        && cycle.held.accepted_by_user.is_none()
}

/// The limit that a repair must wait for, if there is one. It is no fault of the task.
fn withheld(cycle: &OpenCycle<'_>, worker: Worker<'_>) -> Option<Judgement> {
    let left = worker.left_after(&cycle.record);
    if left.is_some_and(|left| left <= 0.0) {
        return Some(Judgement {
            limit: Limit::Budget,
            ..Judgement::new(
                Verdict::Limited,
                "its part of `cost:` is spent before a repair",
            )
        });
    }
    if !cycle.worktree.settings.limits.has_quota() {
        return None;
    }

    let resets = cycle.worktree.recorder.history(|history| {
        let readings = history.quota.readings(clock::now());
        let own = readings.filter(|reading| reading.agent == worker.agent.name);
        own.filter(|reading| reading.gauge.is_paid)
            .map(Reading::ends)
            .max()
    })?;
    Some(Judgement {
        resets: Some(resets),
        ..Judgement::new(Verdict::Limited, "its repair would be paid extra usage")
    })
}

/// After a limit the worker's report stands, so the next cycle finds the fault again at no cost.
pub fn run(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    found: &Judgement,
) -> Result<(), NotLanded> {
    if let Some(limit) = withheld(cycle, worker) {
        return Err(limit.resuming_at_gate().into());
    }

    let reason = text::fit(&found.reason, 200);
    cycle.say(&format!("back to the worker for a repair: {reason}"));
    cycle.record.repairs += 1;

    let report = cycle.held.summary.clone();
    let board = opening::reopen(cycle, worker)?;
    match attempt::run(cycle, worker, board, Occasion::Repair(found)) {
        Err(NotLanded::Judged(limit)) if limit.verdict == Verdict::Limited => {
            cycle.held.summary = report;
            Err(limit.resuming_at_gate().into())
        }
        ended => ended,
    }
}

/// Has the worker mend the doubts and the lines that it can. If that goes wrong, the work lands as it was.
pub fn doubts(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    mut checked: Checked,
) -> Result<Checked, NotLanded> {
    while let Some(found) = mendable(&cycle.record)
        && is_possible(cycle, worker)
        && withheld(cycle, worker).is_none()
    {
        let report = cycle.held.summary.clone();

        let failure = match run(cycle, worker, &found).and_then(|()| gate::check(cycle)) {
            Ok(mended) => {
                checked = mended;
                continue;
            }
            Err(NotLanded::Judged(failure)) if is_only_the_repairs(&failure) => failure,
            Err(ended) => return Err(ended),
        };

        if is_worth_waiting_for(cycle, &failure) {
            go_back_to(cycle, checked.work())?;
            return Err(NotLanded::Judged(failure));
        }

        let reason = text::fit(&failure.reason, 200);
        cycle.say(&format!(
            "the repair failed, so the work goes on as it was: {reason}"
        ));
        go_back_to(cycle, checked.work())?;
        cycle.record.summary.clone_from(&report);
        cycle.held.summary = report;
        return gate::check(cycle);
    }
    Ok(checked)
}

fn mendable(record: &Record) -> Option<Judgement> {
    let doubts = record
        .evidence
        .iter()
        .filter(|found| found.is_mendable_doubt());
    let mut faults: Vec<String> = doubts.map(|doubt| doubt.detail.clone()).collect();
    let lines = (1..)
        .zip(&record.criteria)
        .filter(|(_, criterion)| criterion.is_mendable);
    faults.extend(lines.map(|(number, criterion)| criterion.describe(number)));
    if record
        .criteria
        .iter()
        .any(|criterion| criterion.is_mendable)
    {
        faults.push(MEND_A_LINE.to_owned());
    }
    let (first, rest) = faults.split_first()?;

    let reason = format!("the checks pass, but {first}");
    Some(Judgement::rejected(reason).showing(&rest.join("\n")))
}

fn is_worth_waiting_for(cycle: &OpenCycle<'_>, failure: &Judgement) -> bool {
    let latest = clock::after(clock::now(), cycle.worktree.settings.limits.max_wait);

    failure.verdict == Verdict::Limited
        && failure.limit != Limit::Budget
        && failure.resets.is_none_or(|resets| resets <= latest)
}

/// A fault of the account will meet the next worker too, and halt the loop then.
fn is_only_the_repairs(failure: &Judgement) -> bool {
    match failure.verdict {
        Verdict::Error => true,
        Verdict::Interrupted => false,
        _ => failure.halt.is_none(),
    }
}

/// Makes the work `green` again, and keeps what the repair did as a patch.
fn go_back_to(cycle: &mut OpenCycle<'_>, green: &Work) -> Result<()> {
    let worktree = cycle.worktree;
    let now = cycle.work().clone();
    // In the checkout the repair may have committed, and the board with it.
    let own_files = worktree
        .git
        .entries(now.base.as_deref(), &worktree.own_files())?;
    let tree = worktree.git.tree_with(Some(&green.tree), &own_files)?;

    kept::keep_undone(worktree, "what it changed", &tree, &now.tree)?;
    worktree.lay_out(&tree)?;
    cycle.held.work = Some(now.with_tree(tree));
    Ok(())
}

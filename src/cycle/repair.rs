//! Sends a worker back to mend what was found, in its own session and within the same cycle. It
//! knows the code already, and its history is in the service's cache.

use super::launch::Worker;
use super::prompt::Occasion;
use super::{attempt, opening};
use crate::git::Paths;
use crate::model::evidence::Evidence;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::Verdict;
use crate::proof::candidate::Candidate;
use crate::proof::{self, Proven};
use crate::util::error::Result;
use crate::util::{clock, files, text};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{layout, parked};

pub fn is_possible(cycle: &OpenCycle<'_>, worker: Worker<'_>) -> bool {
    let settings = &cycle.space.settings;
    let has_session = cycle.session.as_ref().is_some_and(|session| {
        session.id.is_some() && session.agent == worker.agent.name && !session.is_spent
    });
    let is_paid = cycle.space.recorder.history(|history| {
        let mut readings = history.quota.readings(clock::now());
        readings.any(|reading| reading.agent == worker.agent.name && reading.gauge.is_paid)
    });

    has_session
        && cycle.record.repairs < settings.repairs
        && !cycle.work.is_vouched_for()
        && !(is_paid && settings.limits.has_quota())
        && worker
            .left_after(&cycle.record)
            .is_none_or(|left| left > 0.0)
}

pub fn run(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    found: &Judgement,
) -> Result<(), NotLanded> {
    let reason = text::fit(&found.reason, 200);
    cycle.say(&format!("back to the worker for a repair: {reason}"));
    cycle.record.repairs += 1;

    let board = opening::reopen(cycle, worker)?;
    attempt::run(cycle, worker, board, Occasion::Repair(found))
}

/// Has the worker mend the doubts that it can. If that goes wrong, the work lands as it was.
pub fn doubts(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    mut proven: Proven,
) -> Result<Proven, NotLanded> {
    while let Some(found) = mendable(&cycle.record.evidence)
        && is_possible(cycle, worker)
    {
        let report = cycle.work.report().cloned();

        let failure = match run(cycle, worker, &found).and_then(|()| proof::prove(cycle)) {
            Ok(mended) => {
                proven = mended;
                continue;
            }
            Err(NotLanded::Judged(failure)) if is_only_the_repairs(&failure) => failure,
            Err(ended) => return Err(ended),
        };

        let reason = text::fit(&failure.reason, 200);
        cycle.say(&format!(
            "the repair failed, so the work goes on as it was: {reason}"
        ));
        go_back_to(cycle, proven.candidate())?;
        cycle.record.summary.clone_from(&report);
        cycle.work.set_report(report);
        return proof::prove(cycle);
    }
    Ok(proven)
}

fn mendable(evidence: &[Evidence]) -> Option<Judgement> {
    let doubts = evidence.iter().filter(|found| found.is_mendable_doubt());
    let doubts: Vec<&str> = doubts.map(|doubt| doubt.detail.as_str()).collect();
    let (first, rest) = doubts.split_first()?;

    let reason = format!("the checks pass, but {first}");
    Some(Judgement::rejected(reason).showing(&rest.join("\n")))
}

/// A fault of the account will meet the next worker too, and halt the loop then.
fn is_only_the_repairs(failure: &Judgement) -> bool {
    match failure.verdict {
        Verdict::Error => true,
        Verdict::Interrupted => false,
        _ => failure.halt.is_none(),
    }
}

/// Makes the work as the `green` candidate has it again, and keeps what the repair did as a patch.
fn go_back_to(cycle: &mut OpenCycle<'_>, green: &Candidate) -> Result<()> {
    let written: Paths = green
        .changes
        .iter()
        .map(|entry| entry.path.clone())
        .collect();
    let green = &green.tree;
    let space = cycle.space;
    let now = layout::index_with(space, &cycle.seen(), cycle.work.paths())?.write_tree()?;
    let own = &cycle.work.ownership;
    let mut paths: Paths = space.git.changed_between(Some(green), &now)?;
    paths.retain(|path| !space.is_ours(path));
    paths.retain(|path| {
        written.contains(path) || own.owns(path) || own.in_own_commits().contains(path)
    });
    if paths.is_empty() {
        return Ok(());
    }

    let patch = space
        .git
        .call(&["diff-tree", "--patch", "--binary", green, &now]);
    let kept = space.recorder.state.keep("repair.patch", &patch.bytes()?)?;
    cycle.say(&format!(
        "what it changed is kept at {}",
        files::shown(&kept)
    ));

    parked::lay_out_work(space, green, &paths)?;
    cycle.work.ownership.add(paths);
    cycle.look_again()
}

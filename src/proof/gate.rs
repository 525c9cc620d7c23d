//! The gate: runs the checks on a candidate, in the tree that holds it.

use std::time::SystemTime;

use super::candidate::{self, Candidate};
use super::experiments::flaky;
use super::{audit, grade};
use crate::checks::{self, Check, Proof};
use crate::git::Paths;
use crate::journal::event::Step;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::kinds;
use crate::model::record::Verdict;
use crate::util::error::{Error, Result, exit};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{backup, side_effects};

/// How many of the files that the checks made a record lists.
const LISTED: usize = 20;

pub(super) struct Passed {
    /// The task's files that the checks changed, or showed to be their own.
    pub rewritten: Paths,
    pub began: SystemTime,
}

pub(super) fn run(cycle: &mut OpenCycle<'_>, candidate: &Candidate) -> Result<Passed, NotLanded> {
    let mut passed = Passed {
        rewritten: Paths::new(),
        began: SystemTime::now(),
    };
    // A person may change the task's commands while the old ones run.
    loop {
        let planned = cycle.planned_checks();
        passed
            .rewritten
            .extend(run_once(cycle, candidate, planned.clone())?);
        if cycle.planned_checks() == planned {
            break;
        }
    }

    if let Some(blocked) = grade::beyond_a_worker(cycle) {
        return Err(blocked.into());
    }
    match checks::failure(&cycle.record.checks) {
        Some((reason, output)) => Err(Judgement::rejected(reason)
            .showing(&output)
            .mendable()
            .into()),
        None => Ok(passed),
    }
}

fn run_once(
    cycle: &mut OpenCycle<'_>,
    candidate: &Candidate,
    planned: Vec<Check>,
) -> Result<Paths, NotLanded> {
    let space = cycle.space;
    let before = cycle.seen();
    backup::back_up(space, &before, &cycle.work.ownership)?;
    cycle.begin(Step::Gate, Some(&candidate.tree))?;

    // A worker that runs the checks leaves their output among its own files.
    let mut outputs = Vec::new();
    for path in cycle.work.paths() {
        if space.generated().is_made_by_checks(path) {
            outputs.push((path.clone(), space.stamp(path)));
        }
    }

    let checks = run_checks(cycle, planned).and_then(|mut checks| {
        let doubts = flaky::run(cycle, &mut checks)?;
        cycle.record.evidence.extend(doubts);
        Ok(checks)
    });
    let after = candidate.clear_up(cycle)?;
    cycle.record.gates += 1;
    list_made(cycle, &after.made);

    let mut rewritten = &after.changes.files & cycle.work.paths();
    rewritten.extend(candidate::generated_lockfiles(&cycle.seen()));
    outputs.retain(|(path, stamp)| space.stamp(path) != *stamp);
    rewritten.extend(disown(
        cycle,
        outputs.into_iter().map(|(path, _)| path).collect(),
    )?);

    if let Ok(checks) = &checks {
        cycle.record.checks.clone_from(checks);
        cycle.record.proof = match Proof::of(checks) {
            Proof::Verified if cycle.work.passed_before() => Proof::Partly,
            proof => proof,
        };
    }
    audit::after_checks(cycle, &before, &after.changes)?;

    checks.map_err(cut_off)?;
    Ok(rewritten)
}

/// After an interrupt the work is not at fault, so the next run begins at the gate.
pub(super) fn cut_off(error: Error) -> NotLanded {
    if error.exit != exit::INTERRUPTED {
        return error.into();
    }
    let judgement = Judgement::new(Verdict::Interrupted, error.cause);
    judgement.standing().into()
}

fn run_checks(cycle: &OpenCycle<'_>, planned: Vec<Check>) -> Result<Vec<Check>> {
    let starting = |command: &str| cycle.doing(&format!("check: {command}"));
    checks::run(
        planned,
        &cycle.space.settings.checks,
        &cycle.exec(),
        &starting,
    )
}

/// Takes the checks' own output out of the task's work, and returns it.
fn disown(cycle: &mut OpenCycle<'_>, outputs: Paths) -> Result<Paths> {
    if !outputs.is_empty() {
        let mut now = (*cycle.seen()).clone();
        cycle
            .space
            .update_generated(|generated| generated.mark_generated(&outputs, &mut now))?;
        cycle.work.observe(now);
    }
    Ok(outputs)
}

fn list_made(cycle: &mut OpenCycle<'_>, made: &Paths) {
    let listed = &mut cycle.record.uncommitted;
    for path in made
        .iter()
        .filter(|path| !kinds::is_lockfile(path))
        .take(LISTED)
    {
        if !listed.contains(path) {
            listed.push(path.clone());
        }
    }
}

/// `--fail-first`: checks that pass before the work prove nothing about it.
pub fn run_before_work(cycle: &mut OpenCycle<'_>) -> Result<()> {
    let own = cycle.commands();
    let mut planned = cycle.planned_checks();
    planned.retain(|check| own.iter().any(|command| command.trim() == check.command));

    let checks = run_checks(cycle, planned);
    let after = side_effects::clear_up(cycle.space, &cycle.seen(), &cycle.work.ownership)?;
    list_made(cycle, &after.made);
    cycle.work.observe(after.now);

    cycle
        .work
        .set_passed_before(checks::failure(&checks?).is_none());
    Ok(())
}

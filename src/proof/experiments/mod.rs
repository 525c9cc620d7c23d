//! Finds out how much a green gate means. It costs time on this machine, and no tokens.
//!
//! Each experiment has a file. One that breaks or hangs gives `unknown`, and never fails the task.

mod assertions;
mod change;
mod changed_file;
pub mod earlier_checks;
pub(super) mod flaky;
mod lab;
mod mutants;
mod old_tests;
mod scripts;
mod setup;
mod tests_ran;
mod without_change;

use std::time::SystemTime;

use change::Change;
use earlier_checks::Finding;
use lab::Lab;
use tests_ran::Reading;

use super::audit;
use super::candidate::Candidate;
use crate::checks::{Check, manual, shell};
use crate::git::index::Hidden;
use crate::git::objects::Entry;
use crate::git::{Git, Paths};
use crate::journal::past::EarlierCheck;
use crate::model::evidence::{Evidence, Kind};
use crate::model::judgement::NotLanded;
use crate::source::Test;
use crate::util::error::{Result, exit};
use crate::util::text::{self, regex};
use crate::workspace::open_cycle::OpenCycle;

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// The work has had its experiments, and has only moved or been formatted since.
    StandIns,
}

/// Adds what they find to the cycle's record. The gate `began` at that time.
pub(super) fn run(
    cycle: &mut OpenCycle<'_>,
    candidate: &Candidate,
    began: SystemTime,
    scope: Scope,
) -> Result<(), NotLanded> {
    let stand_ins = earlier_checks::for_gate(cycle.space, &cycle.record.checks);
    let has_checks = cycle.record.checks.iter().any(Check::passed);
    let scope = if has_checks { scope } else { Scope::StandIns };
    if cycle.space.settings.quick || (scope == Scope::StandIns && stand_ins.is_empty()) {
        return Ok(());
    }

    let before = entries_before(cycle, candidate)?;
    if let Some(obstacle) = change::obstacle(&before) {
        let kind = match scope {
            Scope::All => Kind::WithoutChange,
            Scope::StandIns => Kind::EarlierChecks,
        };
        let detail = format!("no experiment was made, because {obstacle}");
        cycle.record.evidence.push(kind.unknown(detail));
        return Ok(());
    }
    let change = Change::read(&cycle.space.git, before, &cycle.record.checks)?;

    let mut lab = Lab::new(cycle, &change, began);
    let found = in_lab(&mut lab, &change, &stand_ins, scope);
    if lab.close()? {
        clear_up(cycle, candidate)?;
    }

    match found.map_err(super::gate::cut_off)? {
        Finding::Evidence(evidence) => cycle.record.evidence.extend(evidence),
        Finding::Broken(judgement) => return Err(NotLanded::Judged(judgement)),
    }
    Ok(())
}

/// What the work's base has at each path that the work changed, in commits of its own too.
fn entries_before(cycle: &OpenCycle<'_>, candidate: &Candidate) -> Result<Vec<Entry>> {
    let space = cycle.space;
    let own = &cycle.work.ownership;
    let base = if own.has_commits() {
        cycle.work.base()
    } else {
        candidate.base.as_ref()
    };
    let base = match base {
        Some(base) => base.to_string(),
        None => space.git.empty_tree()?.to_string(),
    };

    let mut entries = space.git.diff(Some(&candidate.tree), &base)?;
    entries.retain(|entry| {
        let path = &entry.path;
        (own.owns(path) || own.in_own_commits().contains(path)) && !space.is_ours(path)
    });
    Ok(entries)
}

fn in_lab(
    lab: &mut Lab<'_, '_>,
    change: &Change,
    stand_ins: &[EarlierCheck],
    scope: Scope,
) -> Result<Finding> {
    let mut earlier = Vec::new();
    let mut evidence = match earlier_checks::run(lab, change, stand_ins, &mut earlier) {
        Ok(Finding::Evidence(evidence)) => evidence,
        Ok(broken) => return Ok(broken),
        Err(error) => or_unknown(Kind::EarlierChecks, Err(error))?,
    };
    if scope == Scope::All {
        evidence.splice(0..0, experiments(lab, change, &earlier)?);
    }

    let reset = lab.reset().map(|()| Vec::new());
    evidence.extend(or_unknown(Kind::WithoutChange, reset)?);
    Ok(Finding::Evidence(evidence))
}

fn experiments(
    lab: &mut Lab<'_, '_>,
    change: &Change,
    earlier: &[(EarlierCheck, Check)],
) -> Result<Vec<Evidence>> {
    let cycle = lab.cycle;
    let space = cycle.space;
    let mut passed = cycle.record.checks.clone();
    passed.retain(Check::passed);
    let mut checks = passed.clone();
    checks.retain(|check| manual::is_repeatable(&check.command, &space.settings.checks));

    let mut without = None;
    let mut evidence = Vec::new();
    if checks.is_empty() {
        let why = "its checks run only by leave of `checks.run`, so none is repeated";
        evidence.push(Kind::WithoutChange.unknown(why));
    } else {
        let first = without_change::run(lab, change, &checks).map(|(found, failed)| {
            without = failed;
            vec![found]
        });
        evidence.extend(or_unknown(Kind::WithoutChange, first)?);
        evidence.extend(or_unknown(
            Kind::OldTests,
            old_tests::run(lab, change, &checks, earlier),
        )?);
        evidence.extend(or_unknown(
            Kind::Mutants,
            mutants::run(lab, change, &checks),
        )?);
        evidence.extend(or_unknown(
            Kind::WithoutChange,
            lab.reset().map(|()| Vec::new()),
        )?);
    }

    evidence.extend(read(&Reading {
        git: &space.git,
        prefix: &space.prefix,
        change,
        checks: &passed,
        commands: &cycle.commands(),
        named: &named(cycle),
        without: without.as_ref(),
    }));
    Ok(evidence)
}

/// The files that the task has leave to change. A worker cannot give that to itself.
fn named(cycle: &OpenCycle<'_>) -> Paths {
    let mut task = cycle.task.clone();
    if let Some(task) = &mut task {
        let recorder = &cycle.space.recorder;
        let by_workers = recorder.history(|history| history.past.named_by_workers(cycle.id()));
        let mut files = task.list("files");
        files.retain(|file| !by_workers.contains(file));
        task.set("files", files);
    }
    cycle.space.named_by(task.as_ref())
}

/// What can be seen without changing a file.
fn read(reading: &Reading<'_>) -> Vec<Evidence> {
    let mut evidence = tests_ran::read(reading);
    evidence.extend(assertions::read(reading.change));
    evidence
}

/// The same for uncommitted changes, outside any cycle. The `checks` passed in the folder `prefix`.
pub fn read_uncommitted(
    git: &Git,
    prefix: &str,
    checks: &[Check],
    commands: &[String],
    named: &Paths,
) -> Result<Vec<Evidence>> {
    let status = git.status(&Hidden::default())?;
    let paths = status.tracked.into_iter().chain(status.untracked).collect();
    let mut before = git.entries(status.head.as_deref(), &paths)?;
    before.truncate(change::MOST_FILES);
    Ok(read(&Reading {
        git,
        prefix,
        change: &Change::read(git, before, checks)?,
        checks,
        commands,
        named,
        without: None,
    }))
}

fn or_unknown(kind: Kind, found: Result<Vec<Evidence>>) -> Result<Vec<Evidence>> {
    match found {
        Err(error) if error.exit != exit::INTERRUPTED => {
            let detail = format!("the experiment broke: {}", error.cause);
            Ok(vec![kind.unknown(detail)])
        }
        found => found,
    }
}

/// Trials run the worker's code, so they are cleared up after and audited as the gate is.
fn clear_up(cycle: &mut OpenCycle<'_>, candidate: &Candidate) -> Result<(), NotLanded> {
    let before = cycle.seen();
    let after = candidate.clear_up(cycle)?;

    let of_a_failure = regex!(r"\.snap\.new$|\.pending-snap$|proptest-regressions");
    for path in after.made.iter().filter(|path| of_a_failure.is_match(path)) {
        let _ = std::fs::remove_file(cycle.space.git.path(path));
    }
    audit::after_checks(cycle, &before, &after.changes)
}

/// Whether one of a check's words is this path, from whichever folder it runs in.
fn mentions(check: &Check, path: &str) -> bool {
    let words = shell::all(&check.command).into_iter();
    words.flat_map(|command| command.words).any(|word| {
        let word = word.split("::").next().unwrap_or_default();
        let word = word.trim_start_matches("./");
        path == word || (word.contains(['.', '/']) && path.ends_with(&format!("/{word}")))
    })
}

/// A test with its file and lines.
fn describe(test: &Test, path: &str) -> String {
    format!("{} ({})", list_names([&test.name]), test.place_in(path))
}

fn list_names<'n>(names: impl IntoIterator<Item = &'n String>) -> String {
    let quote = |name: &String| format!("\"{}\"", text::fit(name, 60));
    text::join_limited(names.into_iter().map(quote), 2)
}

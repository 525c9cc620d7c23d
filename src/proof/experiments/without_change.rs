//! Runs the checks without the change. This is all the evidence that a task with one criterion needs.

use std::cmp::Reverse;

use super::change::{Change, Trial};
use super::changed_file::{ChangedFile, Role};
use super::trials::Trials;
use super::without::{DOING, Without, has_failed_to_load, with_tests_kept};
use crate::checks::purpose::Purpose;
use crate::checks::{Check, Outcome};
use crate::model::evidence::{Evidence, Kind};
use crate::model::kinds;
use crate::source::names;
use crate::util::error::Result;

const KIND: Kind = Kind::WithoutChange;

/// What it found, and the run that failed, if one did.
pub fn run(
    trials: &mut Trials<'_>,
    change: &Change,
    checks: &[Check],
) -> Result<(Evidence, Option<Check>)> {
    let base = with_tests_kept(change);
    let checks = telling_checks(trials, change, checks);
    if let Some(why) = nothing_to_tell(change, &base, &checks) {
        return Ok((KIND.unknown(why), None));
    }

    let mut without = Without::of(change);
    let mut why_not = "the checks pass without the change too".to_owned();
    let mut waiting = checks.clone();
    while !waiting.is_empty() {
        let check = waiting.remove(0);
        let ran = run_without(trials, change, &mut without, &base, check)?;
        if ran.passed() {
            // The tests that came before it may have run on the change's build.
            if !is_test(check) && trials.has_built(check) {
                waiting.retain(|check| !is_test(check));
                waiting.extend(checks.iter().filter(|check| is_test(check)));
            }
            continue;
        }

        let name = check.name();
        let detail = if ran.result == Outcome::Timeout {
            format!("{name} hangs without the change")
        } else if has_failed_to_load(&ran)
            && !matches!(Purpose::of(check), Purpose::Build | Purpose::Lint)
        {
            why_not =
                format!("without the change {name} cannot compile or load, which shows nothing");
            continue;
        } else if let Some(detail) = failure_of_tests(check, &ran) {
            detail
        } else if fails_for_the_change(trials, change, check)? {
            format!("{name} fails without the change")
        } else {
            why_not = format!(
                "no test fails without the change; {name} only misses what the change brought"
            );
            continue;
        };

        if trials
            .run_on_work(&check.command, "with the change again")?
            .passed()
        {
            return Ok((KIND.pass(detail), Some(ran)));
        }
        why_not = format!("{name} fails when it is run again, with the change too");
    }
    Ok((KIND.unknown(why_not), None))
}

/// A check that only reads files would find the hollow names, so it gets the `base`. So does
/// compiled code that hollowing leaves passing or broken: there, a missing name fails no test.
fn run_without(
    trials: &mut Trials<'_>,
    change: &Change,
    without: &mut Without<'_>,
    base: &Trial,
    check: &Check,
) -> Result<Check> {
    if Purpose::of(check) == Purpose::Probe {
        trials.lay_out(base)?;
        return trials.run(check, DOING);
    }
    let ran = without.run(trials, check)?;
    let is_compiled = change
        .files
        .iter()
        .all(|file| file.new.source.is_none() || kinds::is_compiled(&file.path));
    if !is_compiled || without.trial == *base || !(ran.passed() || has_failed_to_load(&ran)) {
        return Ok(ran);
    }

    trials.lay_out(base)?;
    let on_base = trials.run(check, DOING)?;
    Ok(if on_base.tally.failed.is_empty() {
        ran
    } else {
        on_base
    })
}

fn is_test(check: &Check) -> bool {
    Purpose::of(check) == Purpose::Test
}

fn nothing_to_tell(change: &Change, trial: &Trial, checks: &[&Check]) -> Option<&'static str> {
    if change.files.is_empty() {
        Some("no file changed")
    } else if trial.is_empty() && change.has(Role::Test) {
        Some("only tests changed")
    } else if trial.is_empty() {
        Some("only dependencies changed")
    } else if is_only_comments(change, trial) {
        Some("no code changed, only comments or layout")
    } else if !checks.is_empty() {
        None
    } else if is_prose(change) {
        Some("only documents changed")
    } else {
        Some("it adds no test, and the checks passed before it")
    }
}

/// A check that reads the source may well miss a comment, and that proves nothing.
fn is_only_comments(change: &Change, trial: &Trial) -> bool {
    let has_same_code = |file: &ChangedFile| {
        let sides = file.old.source.as_ref().zip(file.new.source.as_ref());
        sides.is_some_and(|(old, new)| old.has_same_code(new))
    };
    let mut files = change
        .files
        .iter()
        .filter(|file| trial.contains_key(&file.path));
    files.all(has_same_code)
}

fn is_prose(change: &Change) -> bool {
    let is_prose = |file: &ChangedFile| file.role == Role::Source && names::is_prose(&file.path);
    change.files.iter().all(is_prose)
}

/// Those that might fail, with the tests first.
fn telling_checks<'k>(trials: &Trials<'_>, change: &Change, checks: &'k [Check]) -> Vec<&'k Check> {
    let settings = &trials.worktree.settings;
    let is_base_known = trials.spec.began_green && !change.has_tests();

    let can_fail = |check: &&Check| {
        let passed_before = is_base_known && settings.checks.is_always(&check.command);
        let reads_documents = matches!(Purpose::of(check), Purpose::Probe | Purpose::Other);
        !passed_before && (reads_documents || !is_prose(change))
    };
    let mut telling: Vec<&Check> = checks.iter().filter(can_fail).collect();
    telling.sort_by_key(|check| Reverse(is_test(check)));
    telling
}

/// Says how the tests failed, if it was they that did.
fn failure_of_tests(at_gate: &Check, ran: &Check) -> Option<String> {
    let name = ran.name();
    let tally = &ran.tally;
    if !is_test(at_gate) {
        None
    } else if !tally.failed.is_empty() {
        let tests = super::list_names(tally.failed.iter());
        Some(format!("{name} fails without the change, in {tests}"))
    } else if tally.has_failing_tests() || tally.is_cut_short() || !at_gate.tally.has_runner() {
        Some(format!("{name} fails without the change"))
    } else {
        None
    }
}

/// A build or a lint may fail only because a kept test lost its import, or a kept manifest its
/// files. So it must also fail with the tests taken out.
fn fails_for_the_change(trials: &mut Trials<'_>, change: &Change, check: &Check) -> Result<bool> {
    let has_pinned = change.files.iter().any(|file| change.is_pinned(file));
    if has_pinned && matches!(Purpose::of(check), Purpose::Build | Purpose::Lint) {
        return Ok(false);
    }
    if !change.has_tests() {
        return Ok(true);
    }

    // A check that names a new test would miss that, whatever the code does.
    let mut trial = change.taken_out();
    for file in change.files.iter().filter(|file| file.role == Role::Test) {
        if file.is_new() && super::mentions(check, &file.path) {
            return Ok(!matches!(
                Purpose::of(check),
                Purpose::Build | Purpose::Lint
            ));
        }
        trial.extend([file.as_before()]);
    }
    trials.lay_out(&trial)?;
    Ok(trials.run(check, DOING)?.result == Outcome::Fail)
}

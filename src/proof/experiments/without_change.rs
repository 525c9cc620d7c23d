//! Takes the change out, keeps its tests, and runs the checks. Only a failure here proves anything.

use std::cmp::Reverse;

use super::change::Change;
use super::change::Trial;
use super::changed_file::Version;
use super::changed_file::{ChangedFile, Role};
use super::setup;
use super::trials::Trials;
use crate::checks::purpose::Purpose;
use crate::checks::{Check, Outcome};
use crate::model::evidence::{Evidence, Kind};
use crate::source::{names, splice};
use crate::util::error::Result;
use crate::util::text::{self, regex};

const KIND: Kind = Kind::WithoutChange;
const DOING: &str = "without the change";

/// What it found, and the run that failed, if one did.
pub fn run(
    trials: &mut Trials<'_>,
    change: &Change,
    checks: &[Check],
) -> Result<(Evidence, Option<Check>)> {
    let trial = with_tests_kept(change);
    let checks = telling_checks(trials, change, checks);
    if let Some(why) = nothing_to_tell(change, &trial, &checks) {
        return Ok((KIND.unknown(why), None));
    }

    let mut why_not = "the checks pass without the change too".to_owned();
    let mut waiting = checks.clone();
    trials.lay_out(&trial)?;
    while !waiting.is_empty() {
        let check = waiting.remove(0);
        let ran = trials.run(check, DOING)?;
        if ran.result == Outcome::Timeout {
            why_not = format!("{} without the change", ran.describe());
            break;
        }

        if ran.passed() {
            // The tests that came before it may have run on the change's build.
            if Purpose::of(check) != Purpose::Test && trials.has_built(check) {
                waiting.retain(|check| !is_test(check));
                waiting.extend(checks.iter().filter(|check| is_test(check)));
            }
        } else if let Some(detail) = failure_of_tests(check, &ran) {
            return Ok((KIND.pass(detail), Some(ran)));
        } else if fails_for_the_change(trials, change, check)? {
            let detail = format!("{} fails without the change", check.name());
            return Ok((KIND.pass(detail), Some(ran)));
        } else {
            why_not = format!(
                "no test fails without the change; {} only misses what the change brought",
                check.name()
            );
            trials.lay_out(&trial)?;
        }
    }
    Ok((KIND.unknown(why_not), None))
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

fn with_tests_kept(change: &Change) -> Trial {
    let has_tests = change.has_tests();
    let has_rust_tests = change
        .written_tests()
        .iter()
        .any(|(file, _)| file.is_rust());

    let mut trial = Trial::new();
    for file in &change.files {
        let serves_tests = file.role == Role::Setup || setup::is_manifest(&file.path);
        if file.role == Role::Test || change.is_pinned(file) || (serves_tests && has_tests) {
            continue;
        }
        match &file.new.source {
            Some(new) if has_rust_tests && file.is_rust() && !is_moved_module(change, file) => {
                let old = file.old.source.as_ref();
                let text = splice::with_tests_of(old, new) + &splice::new_modules(old, new);
                if text
                    .split_whitespace()
                    .ne(file.new.text().split_whitespace())
                {
                    trial.insert(file.path.clone(), Version::Text(text));
                }
            }
            _ => trial.extend([file.as_before()]),
        }
    }
    trial
}

/// Rust refuses `a.rs` beside `a/mod.rs`.
fn is_moved_module(change: &Change, file: &ChangedFile) -> bool {
    let module = |path: &str| {
        path.trim_end_matches(".rs")
            .trim_end_matches("/mod")
            .to_owned()
    };
    let is_twin =
        |other: &ChangedFile| other.is_deleted && module(&other.path) == module(&file.path);
    file.is_new() && change.files.iter().any(is_twin)
}

/// Says how the tests failed, if it was they that did.
fn failure_of_tests(at_gate: &Check, ran: &Check) -> Option<String> {
    let name = ran.name();
    let tally = &ran.tally;
    let cannot_load = regex!(r"error TS\d+|Cannot find module|ImportError|ModuleNotFoundError");

    if !is_test(at_gate) {
        None
    } else if !tally.failed.is_empty() {
        let tests = super::list_names(tally.failed.iter());
        Some(format!("{name} fails without the change, in {tests}"))
    } else if !tally.unloaded.is_empty() || cannot_load.is_match(&ran.output) {
        let mut detail = format!("{name} cannot compile or load its tests without the change");
        if let Some(what) = tally.unloaded.first() {
            detail += &format!(" ({})", text::tail(what.rsplit('/').next()?, 60));
        }
        Some(detail)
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

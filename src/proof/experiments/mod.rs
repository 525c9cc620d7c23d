//! Finds out how much a green gate means. It costs time on this machine, and no tokens.
//!
//! Each experiment has a file. One that breaks or hangs gives `unknown`, and never fails the task.

mod assertions;
mod change;
mod changed_file;
mod criteria;
mod earlier_checks;
pub(super) mod flaky;
mod mutants;
mod old_tests;
mod pages;
mod scripts;
mod setup;
mod special_case;
mod tests_ran;
mod trials;
mod unwired;
mod without;
mod without_change;

use change::Change;
use earlier_checks::Found;
use tests_ran::Reading;
use trials::Trials;

use super::{Asked, Failure, Findings, Spec};
use crate::checks::{Check, reading, shell};
use crate::git::objects::Entry;
use crate::git::{Git, Paths};
use crate::model::criteria::{Criterion, Showing};
use crate::model::evidence::{Evidence, EvidenceResult, Kind};
use crate::model::record::EarlierCheck;
use crate::model::work::Work;
use crate::source::Test;
use crate::util::error::{Result, exit};
use crate::util::text;
use crate::workspace::Worktree;

/// Adds what they find to the `findings`. `outside` is what lies beside the tree.
pub(super) fn run(
    worktree: &Worktree,
    spec: &Spec,
    findings: &mut Findings,
    outside: Paths,
) -> Result<Option<Failure>> {
    let mut passed = findings.checks.clone();
    passed.retain(Check::passed);
    findings.criteria = spec.criteria();
    let has_lines = findings
        .criteria
        .iter()
        .any(|criterion| criterion.by.is_some());
    if spec.is_quick {
        leave_untried(&mut findings.criteria, "--quick tries none");
        return Ok(None);
    }
    if passed.is_empty()
        && spec.earlier_checks.is_empty()
        && !has_lines
        && worktree.settings.app.is_none()
    {
        leave_untried(&mut findings.criteria, "no check ran");
        return Ok(None);
    }

    let before = entries_before(worktree, spec, &findings.work)?;
    if let Some(obstacle) = change::obstacle(&before) {
        let kind = if passed.is_empty() {
            Kind::EarlierChecks
        } else {
            Kind::WithoutChange
        };
        let why = format!("no experiment was made, because {obstacle}");
        leave_untried(&mut findings.criteria, &why);
        findings.evidence.push(kind.unknown(why));
        return Ok(None);
    }
    let change = Change::read(&worktree.git, before, &findings.checks)?;

    let mut trials = Trials::new(worktree, spec, &findings.work, &change, outside);
    let found = try_all(&mut trials, &change, &passed, &mut findings.criteria);
    trials.close()?;

    match found? {
        Found::Evidence(evidence) => findings.evidence.extend(evidence),
        Found::Broken(failure) => return Ok(Some(failure)),
    }
    Ok(None)
}

fn leave_untried(criteria: &mut [Criterion], why: &str) {
    for criterion in criteria
        .iter_mut()
        .filter(|criterion| criterion.detail.is_empty())
    {
        criterion.is(Showing::Unshown, why);
    }
}

/// What the work's base has at each path that the work changed, in commits of its own too.
fn entries_before(worktree: &Worktree, spec: &Spec, work: &Work) -> Result<Vec<Entry>> {
    let base = spec
        .before_commits
        .as_ref()
        .map_or(&work.base, |before| &before.base);
    let base = worktree.git.or_empty_tree(base.as_deref())?;

    let mut entries = worktree.git.diff(Some(&work.tree), &base)?;
    entries.retain(|entry| !worktree.is_ours(&entry.path));
    Ok(entries)
}

fn try_all(
    trials: &mut Trials<'_>,
    change: &Change,
    passed: &[Check],
    criteria: &mut [Criterion],
) -> Result<Found> {
    let mut earlier = Vec::new();
    let mut evidence = match earlier_checks::run(trials, change, &mut earlier) {
        Ok(Found::Evidence(evidence)) => evidence,
        Ok(broken) => return Ok(broken),
        Err(error) => or_unknown(Kind::EarlierChecks, Err(error))?,
    };
    match pages::run(trials, change, criteria) {
        Ok(Found::Evidence(of_pages)) => evidence.extend(of_pages),
        Ok(broken) => return Ok(broken),
        Err(error) => evidence.extend(or_unknown(Kind::Page, Err(error))?),
    }
    evidence.splice(
        0..0,
        experiments(trials, change, passed, &earlier, criteria)?,
    );

    let reset = trials.reset().map(|()| Vec::new());
    evidence.extend(or_unknown(Kind::WithoutChange, reset)?);
    Ok(Found::Evidence(evidence))
}

fn experiments(
    trials: &mut Trials<'_>,
    change: &Change,
    passed: &[Check],
    earlier: &[(EarlierCheck, Check)],
    criteria: &mut [Criterion],
) -> Result<Vec<Evidence>> {
    let Trials { worktree, spec, .. } = *trials;
    let mut checks = passed.to_vec();
    checks.retain(|check| reading::is_repeatable(&check.command, &worktree.settings.checks));

    let mut without = None;
    let shown = show_criteria(trials, change, &checks, criteria, &mut without);
    let mut evidence = or_unknown(Kind::WithoutChange, shown)?;
    leave_untried(
        criteria,
        evidence
            .first()
            .map_or("no check ran", |found| &found.detail),
    );
    if !checks.is_empty() {
        evidence.extend(or_unknown(
            Kind::OldTests,
            old_tests::run(trials, change, &checks, earlier),
        )?);
        evidence.extend(or_unknown(
            Kind::Mutants,
            mutants::run(trials, change, &checks),
        )?);
        evidence.extend(or_unknown(
            Kind::WithoutChange,
            trials.reset().map(|()| Vec::new()),
        )?);
    }

    evidence.extend(read(
        &Reading {
            git: &worktree.git,
            prefix: &worktree.prefix,
            change,
            checks: passed,
            commands: &spec.commands,
            named: &spec.files,
            without: without.as_ref(),
        },
        &spec.asked,
    )?);
    Ok(evidence)
}

/// Tries each criterion, and returns what taking out the change showed. `failed` gets the run of a
/// whole check that failed without it.
fn show_criteria(
    trials: &mut Trials<'_>,
    change: &Change,
    checks: &[Check],
    criteria: &mut [Criterion],
    failed: &mut Option<Check>,
) -> Result<Vec<Evidence>> {
    let has_lines = criteria.iter().any(|criterion| criterion.by.is_some());
    if has_lines || criteria.len() > 1 {
        criteria::run(trials, change, checks, criteria)?;
    }
    if has_lines {
        let shown = criteria
            .iter()
            .find(|criterion| criterion.result == Showing::Shown);
        return Ok(vec![match shown {
            Some(criterion) => Kind::WithoutChange.pass(&criterion.detail),
            None => Kind::WithoutChange.unknown("none of its lines fails without the change"),
        }]);
    }
    if checks.is_empty() {
        let why = "its checks run only by leave of `checks.run`, so none is repeated";
        let has_run_any = trials.spec.checks.iter().any(|check| check.will_run());
        return Ok(Vec::from_iter(
            has_run_any.then(|| Kind::WithoutChange.unknown(why)),
        ));
    }

    let found;
    (found, *failed) = without_change::run(trials, change, checks)?;
    if let [only] = criteria {
        let is_shown = found.result == EvidenceResult::Pass;
        only.is(
            if is_shown {
                Showing::Shown
            } else {
                Showing::Unshown
            },
            &found.detail,
        );
    }
    Ok(vec![found])
}

/// What can be seen without changing a file.
fn read(reading: &Reading<'_>, asked: &Asked) -> Result<Vec<Evidence>> {
    let Reading { git, change, .. } = *reading;
    let mut evidence = Vec::new();
    if !reading.checks.is_empty() {
        evidence.extend(tests_ran::read(reading));
        evidence.extend(assertions::read(change));
    }
    evidence.extend(special_case::read(reading, asked));
    let unwired = unwired::read(git, change, asked.dependent.as_deref());
    evidence.extend(or_unknown(Kind::Unwired, unwired.map(Vec::from_iter))?);
    Ok(evidence)
}

/// The same for uncommitted changes, outside any cycle. The `checks` passed in the folder `prefix`.
pub fn read_uncommitted(
    git: &Git,
    prefix: &str,
    checks: &[Check],
    commands: &[String],
    named: &Paths,
    asked: &Asked,
) -> Result<Vec<Evidence>> {
    let status = git.status()?;
    let paths = status.uncommitted().cloned().collect();
    let mut before = git.entries(status.head.as_deref(), &paths)?;
    before.truncate(change::MOST_FILES);
    read(
        &Reading {
            git,
            prefix,
            change: &Change::read(git, before, checks)?,
            checks,
            commands,
            named,
            without: None,
        },
        asked,
    )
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

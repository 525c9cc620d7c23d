//! Finds out whether the checks passed thanks to files that the commit will not hold.

use std::time::Duration;

use super::{Findings, Spec};
use crate::checks::{self, Check, Outcome, reading};
use crate::git::Paths;
use crate::model::evidence::{Evidence, Kind};
use crate::model::kinds;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::left_out::{self, Reason};
use crate::workspace::{Worktree, outputs};

/// A check may take this long without them, on top of three times its time at the gate.
const ALLOWANCE: Duration = Duration::from_secs(20);

pub(super) fn doubts(
    worktree: &Worktree,
    spec: &Spec,
    findings: &Findings,
) -> Result<Vec<Evidence>> {
    let with_reason = |is_wanted: fn(&str, Reason) -> bool| -> Paths {
        let left_out = spec
            .left_out
            .iter()
            .filter(|(path, reason)| is_wanted(path, **reason));
        left_out
            .map(|(path, _)| path.clone())
            .filter(|path| worktree.git.has_on_disk(path))
            .collect()
    };

    let leftovers =
        with_reason(|_, reason| !matches!(reason, Reason::Dependencies | Reason::Litter));
    let mut doubts = Vec::new();
    if let Some(check) = check_that_needs(worktree, spec, findings, &leftovers)? {
        let paths = text::join_limited(&leftovers, 5);
        let name = check.name();
        doubts.push(Kind::FreshClone.doubt(format!(
            "it fails {name} in a fresh clone, and passes with what no commit holds: {paths}"
        )));
    }

    let is_key_or_large = |path: &str, reason| {
        reason == Reason::Large || (reason == Reason::Secret && !kinds::is_env_file(path))
    };
    let paths = text::join_limited(with_reason(is_key_or_large), 3);
    if !paths.is_empty() {
        doubts.push(Kind::LeftOut.doubt(format!(
            "the checks passed beside {paths}, which the commit leaves out as a key or a large file"
        )));
    }
    Ok(doubts)
}

/// The first check that fails without the `leftovers`, and passes again with them.
fn check_that_needs(
    worktree: &Worktree,
    spec: &Spec,
    findings: &Findings,
    leftovers: &Paths,
) -> Result<Option<Check>> {
    let settings = &worktree.settings.checks;
    let mut checks = findings.checks.clone();
    checks.retain(|check| check.passed() && reading::is_repeatable(&check.command, settings));
    if spec.is_quick || leftovers.is_empty() || checks.is_empty() {
        return Ok(None);
    }

    let run = |check: &Check| {
        worktree.doing(&format!("without what was left out: {}", check.command));
        let limit = ALLOWANCE + 3 * Duration::from_secs_f64(check.seconds);
        checks::run_one(&check.command, limit.min(settings.timeout()), &spec.exec)
    };
    left_out::set_aside(worktree, leftovers)?;
    let failed = checks
        .iter()
        .map(run)
        .find(|ran| !ran.as_ref().is_ok_and(Check::passed));
    left_out::bring_back(worktree)?;

    let failed = failed.transpose().and_then(|failed| match failed {
        Some(check) if check.result == Outcome::Fail && run(&check)?.passed() => Ok(Some(check)),
        _ => Ok(None),
    });
    outputs::clear_up(worktree, &findings.work, |_, _| false)?;
    failed
}

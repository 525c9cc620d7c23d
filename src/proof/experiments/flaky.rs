//! Runs a failed check again before a worker is spent on it.

use crate::checks::{self, Check, Outcome, reading};
use crate::model::evidence::{Evidence, Kind};
use crate::proof::Spec;
use crate::util::error::Result;
use crate::workspace::Worktree;

/// If every failed check then passes twice, puts those runs in their places.
pub fn run(worktree: &Worktree, spec: &Spec, checks: &mut [Check]) -> Result<Vec<Evidence>> {
    let settings = &worktree.settings;
    let may_repeat = |check: &Check| {
        check.result == Outcome::Fail && reading::is_repeatable(&check.command, &settings.checks)
    };
    let mut failed: Vec<&mut Check> = checks.iter_mut().filter(|check| check.failed()).collect();
    if spec.is_quick || !failed.iter().all(|check| may_repeat(check)) {
        return Ok(Vec::new());
    }

    let mut passes = Vec::new();
    for check in &failed {
        let again = || {
            worktree.doing(&format!("check, once more: {}", check.command));
            checks::run_one(&check.command, settings.checks.timeout(), &spec.exec)
        };
        if again()?.failed() {
            return Ok(Vec::new());
        }
        let pass = again()?;
        if pass.failed() {
            return Ok(Vec::new());
        }
        passes.push(pass);
    }

    let doubts = failed.iter().map(|check| doubt(check)).collect();
    for (check, pass) in failed.iter_mut().zip(passes) {
        **check = pass;
    }
    Ok(doubts)
}

fn doubt(failed: &Check) -> Evidence {
    let mut place = String::new();
    if !failed.tally.failed.is_empty() {
        place = format!(" in {}", super::list_names(failed.tally.failed.iter()));
    }
    let name = failed.name();
    Kind::Flaky.doubt(format!("{name} failed once{place}, and then passed twice"))
}

//! Runs the checks of finished tasks, so that what is done stays done.

use super::change::Change;
use super::trials::Trials;
use crate::checks::{Check, Outcome};
use crate::model::evidence::{Evidence, Kind};
use crate::model::record::EarlierCheck;
use crate::proof::Failure;
use crate::util::error::Result;
use crate::util::text;

const KIND: Kind = Kind::EarlierChecks;

pub enum Found {
    Evidence(Vec<Evidence>),
    Broken(Failure),
}

/// Those that pass are added to `passed`, each with its run.
pub fn run(
    trials: &mut Trials<'_>,
    change: &Change,
    passed: &mut Vec<(EarlierCheck, Check)>,
) -> Result<Found> {
    let chosen = &trials.spec.earlier_checks;
    let mut evidence = Vec::new();
    let mut failing = Vec::new();
    for earlier in chosen {
        let ran = trials.run_earlier(earlier)?;
        match ran.result {
            Outcome::Fail => failing.push(earlier),
            Outcome::Timeout => evidence.push(KIND.unknown(earlier.describe(&ran))),
            _ => passed.push((earlier.clone(), ran)),
        }
    }

    let mut suspects = Vec::new();
    if !failing.is_empty() {
        trials.lay_out(&change.taken_out())?;
    }
    for earlier in failing {
        let before = trials.run_earlier(earlier)?;
        if before.passed() {
            suspects.push(earlier);
        } else {
            let what = earlier.describe(&before);
            evidence.push(KIND.unknown(format!("{what} before this change too")));
        }
    }

    trials.reset()?;
    for earlier in suspects {
        let ran = trials.run_earlier(earlier)?;
        let what = earlier.describe(&ran);
        if ran.result != Outcome::Fail {
            evidence.push(KIND.unknown(format!("{what}, after failing once")));
        } else if let Some(excuse) = excuse(trials, change, &ran) {
            evidence.push(KIND.doubt(format!("{what} with this change, and {excuse}")));
        } else {
            return Ok(Found::Broken(Failure::BreaksEarlierTask(
                earlier.clone(),
                Box::new(ran),
            )));
        }
    }

    if evidence.is_empty() && !chosen.is_empty() {
        let count = text::count(chosen.len(), "check");
        evidence.push(KIND.pass(format!("{count} of earlier tasks passed again")));
    }
    Ok(Found::Evidence(evidence))
}

/// Why this task may have meant to outdate a check.
fn excuse(trials: &Trials<'_>, change: &Change, ran: &Check) -> Option<String> {
    let named = &trials.spec.files;
    if let Some(path) = named.iter().find(|path| super::mentions(ran, path)) {
        return Some(format!("this task names {path}"));
    }

    let mut deleted = change.files.iter().filter(|file| file.is_deleted);
    if let Some(file) = deleted.find(|file| super::mentions(ran, &file.path)) {
        return Some(format!("{} is gone", file.path));
    }
    let is_unknown = text::regex!(concat!(
        r"Missing script|No rule to make target|no test target named|did not match any packages",
        r"|ERROR: not found: "
    ));
    (ran.tally.ran_none() || is_unknown.is_match(&ran.output))
        .then(|| "what it ran is gone".to_owned())
}

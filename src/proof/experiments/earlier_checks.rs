//! With no `checks.always`, the checks that passed for earlier tasks stand in for it, so that what
//! is done stays done.

use std::collections::BTreeSet;

use super::change::Change;
use super::lab::Lab;
use crate::board::{Board, Status};
use crate::checks::{self, Check, Outcome, manual};
use crate::journal::past::EarlierCheck;
use crate::model::evidence::{Evidence, Kind};
use crate::model::judgement::Judgement;
use crate::model::record::Notice;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::{Workspace, side_effects};

const KIND: Kind = Kind::EarlierChecks;

/// What a gate may spend on them, going by how long each took when it passed.
const MOST: usize = 20;
const MOST_SECONDS: f64 = 120.0;

pub enum Finding {
    Evidence(Vec<Evidence>),
    Broken(Box<Judgement>),
}

/// The latest that fit a gate, but for those that it has `run` anyway.
pub fn for_gate(space: &Workspace, run: &[Check]) -> Vec<EarlierCheck> {
    let latest = space
        .recorder
        .history(|history| history.past.latest_checks());

    let mut seconds = 0.0;
    let mut chosen = standing(space, latest, run);
    chosen.retain(|earlier| {
        let fits = seconds + earlier.seconds <= MOST_SECONDS;
        if fits {
            seconds += earlier.seconds;
        }
        fits
    });
    chosen.truncate(MOST);
    chosen
}

/// Each command once, if it is safe to repeat and its task still stands by it.
fn standing(space: &Workspace, mut checks: Vec<EarlierCheck>, run: &[Check]) -> Vec<EarlierCheck> {
    let settings = &space.settings;
    if settings.quick || !settings.checks.always.is_empty() || checks.is_empty() {
        return Vec::new();
    }
    let Ok(board) = space.store.load() else {
        return Vec::new();
    };

    let mut seen: BTreeSet<String> = run.iter().map(|check| check.command.clone()).collect();
    checks.retain(|earlier| {
        is_still_meant(&board, earlier)
            && manual::is_repeatable(&earlier.command, &settings.checks)
            && manual::reason(&earlier.command, &settings.checks).is_none()
            && seen.insert(earlier.command.clone())
    });
    checks
}

/// Taking a command off its task is how a person retires it. Clearing done tasks away is not.
fn is_still_meant(board: &Board, earlier: &EarlierCheck) -> bool {
    let Ok(task) = board.get(&earlier.task) else {
        return true;
    };
    let commands = task.list("commands");
    task.status() == Status::Done && commands.iter().any(|own| own.trim() == earlier.command)
}

/// Those that pass are added to `passed`, each with its run.
pub fn run(
    lab: &mut Lab<'_, '_>,
    change: &Change,
    chosen: &[EarlierCheck],
    passed: &mut Vec<(EarlierCheck, Check)>,
) -> Result<Finding> {
    let mut evidence = Vec::new();
    let mut failing = Vec::new();
    for earlier in chosen {
        let ran = lab.run_earlier(earlier)?;
        match ran.result {
            Outcome::Fail => failing.push(earlier),
            Outcome::Timeout => evidence.push(KIND.unknown(whose(earlier, &ran))),
            _ => passed.push((earlier.clone(), ran)),
        }
    }

    let mut suspects = Vec::new();
    if !failing.is_empty() {
        lab.lay_out(&change.taken_out())?;
    }
    for earlier in failing {
        let before = lab.run_earlier(earlier)?;
        if before.passed() {
            suspects.push(earlier);
        } else {
            let what = whose(earlier, &before);
            evidence.push(KIND.unknown(format!("{what} before this change too")));
        }
    }

    lab.reset()?;
    for earlier in suspects {
        let ran = lab.run_earlier(earlier)?;
        let what = whose(earlier, &ran);
        if ran.result != Outcome::Fail {
            evidence.push(KIND.unknown(format!("{what}, after failing once")));
        } else if let Some(excuse) = excuse(lab, change, &ran) {
            evidence.push(KIND.doubt(format!("{what} with this change, and {excuse}")));
        } else {
            let reason = format!("it breaks an earlier task: {what}");
            return Ok(Finding::Broken(
                Judgement::rejected(reason)
                    .showing(&ran.output)
                    .mendable()
                    .into(),
            ));
        }
    }

    if evidence.is_empty() && !chosen.is_empty() {
        let count = text::count(chosen.len(), "check");
        evidence.push(KIND.pass(format!("{count} of earlier tasks passed again")));
    }
    Ok(Finding::Evidence(evidence))
}

fn whose(earlier: &EarlierCheck, ran: &Check) -> String {
    format!("{}'s check {}", text::line(&earlier.task), ran.describe())
}

/// Why this task may have meant to outdate a check.
fn excuse(lab: &Lab<'_, '_>, change: &Change, ran: &Check) -> Option<String> {
    let named = super::named(lab.cycle);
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

/// Runs them all once more, and tells the person of those that fail. `fresh` have just passed.
pub fn run_all(space: &Workspace, fresh: &[Check]) -> Result<()> {
    let mut all = Vec::new();
    let gather = |record| all.extend(EarlierCheck::of(&record));
    space.recorder.journal().cycles(0, gather)?;
    all.reverse();

    let chosen = standing(space, all, fresh);
    if chosen.is_empty() {
        return Ok(());
    }
    let count = text::count(chosen.len(), "check");
    let line = format!("running {count} of finished tasks once more");
    space.recorder.say(&line);

    let run = |earlier: &EarlierCheck| {
        let exec = space.exec.clone().with("RALPH_TASK_ID", &earlier.task);
        checks::run_one(&earlier.command, space.settings.checks.timeout(), &exec)
    };
    let ran: Vec<Check> = side_effects::aside(space, || chosen.iter().map(run).collect())?;
    for (earlier, ran) in chosen.iter().zip(ran) {
        if ran.failed() {
            space.recorder.notice(no_longer_passes(earlier, &ran))?;
        }
    }
    Ok(())
}

fn no_longer_passes(earlier: &EarlierCheck, ran: &Check) -> Notice {
    let id = text::quoted(&earlier.task);
    let what = format!("at the end of the run, {}", whose(earlier, ran));
    let next = format!(
        "`workboard verify {id}` shows why; if the check is out of date, take it off the task"
    );
    Notice::new(what, next)
}

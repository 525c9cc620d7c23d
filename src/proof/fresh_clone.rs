//! Finds out whether the checks passed thanks to files that the commit will not hold.
//!
//! The gate runs in a tree that may also hold the person's uncommitted work and what workers left
//! out. When it does, the checks run again in a throw-away clone of the candidate alone. A failure
//! there shows nothing by itself, since the clone lacks builds and most dependencies. It counts
//! only if adding those files makes the checks pass.

use std::time::{Duration, SystemTime};

use super::candidate::Candidate;
use crate::checks::{self, Check, Outcome, Proof, manual};
use crate::config::{Checks, Length};
use crate::git::Paths;
use crate::model::evidence::Kind;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::kinds;
use crate::model::record::Notice;
use crate::model::snapshot::Snapshot;
use crate::util::error::{Result, exit};
use crate::util::text;
use crate::workspace::left_out;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::scratch_clone::ScratchClone;

/// A check may take this long in the clone, on top of three times the gate's time. A cold build
/// that needs more is not waited for.
const ALLOWANCE: Duration = Duration::from_secs(10);

/// The files that are in the tree and not in the candidate.
struct Outsiders {
    /// This machine's settings, which every trial gets: ignored files, hidden edits and secrets.
    settings: Paths,
    /// What workers and earlier checks left.
    leftovers: Paths,
    users: Paths,
}

#[derive(PartialEq)]
enum Trial {
    Passed,
    /// With the command that failed.
    Failed(String),
    Unknown,
}

pub fn check(
    cycle: &mut OpenCycle<'_>,
    candidate: &Candidate,
    gate_began: SystemTime,
    empty_folders: Paths,
) -> Result<(), NotLanded> {
    let Outsiders {
        settings,
        leftovers,
        users,
    } = outsiders(cycle, &cycle.seen(), gate_began, empty_folders);
    let planned = repeatable(cycle);
    if planned.is_empty() || (leftovers.is_empty() && users.is_empty()) {
        return Ok(());
    }

    cycle.doing("check: in a fresh clone");
    let trial = |files: &Paths| trial(cycle, candidate, &planned, &(files | &settings));
    let alone = trial(&Paths::new())?;
    if alone == Trial::Passed {
        return Ok(());
    }

    if let Trial::Failed(command) = alone {
        let command = text::fit(&command, 80);
        if !leftovers.is_empty() && trial(&leftovers)? == Trial::Passed {
            return Ok(tell_of_need(cycle, &command, &leftovers)?);
        }

        // Failing a second time tells this from a check that is merely flaky.
        if !users.is_empty()
            && trial(&(&users | &leftovers))? == Trial::Passed
            && matches!(trial(&leftovers)?, Trial::Failed(_))
        {
            return Err(depends_on_the_persons_files(cycle, &command, &users).into());
        }
    }

    if !users.is_empty() {
        cycle.remark = "it could not be checked apart from your uncommitted changes";
    }
    let own = &cycle.space.generated().all_left_by(cycle.id()) & &leftovers;
    if !own.is_empty() {
        cycle
            .space
            .recorder
            .notice(left_out::may_be_needed(cycle, &own))?;
    }
    Ok(())
}

fn tell_of_need(cycle: &mut OpenCycle<'_>, command: &str, leftovers: &Paths) -> Result<()> {
    cycle.record.proof = Proof::Partly;

    // The task's own are the likeliest, so they come first.
    let own = &cycle.space.generated().all_left_by(cycle.id()) & leftovers;
    let paths = text::join_limited(own.iter().chain(leftovers.difference(&own)), 5);
    let finding = format!(
        "fails `{command}` in a fresh clone, and passes with what no commit holds: {paths}"
    );
    cycle
        .record
        .evidence
        .push(Kind::FreshClone.doubt(format!("it {finding}")));

    let what = format!("{} {finding}", cycle.name());
    cycle
        .space
        .recorder
        .notice(Notice::new(what, left_out::COMMIT_BY_FORCE))
}

fn depends_on_the_persons_files(cycle: &OpenCycle<'_>, command: &str, users: &Paths) -> Judgement {
    let paths = text::join_limited(users, 4);
    let reason = format!("`{command}` passes only with your uncommitted changes ({paths})");
    let remedy = "commit what it needs, or ignore that if it is for this machine alone";
    Judgement::blocked_until(&reason, remedy, cycle.work.task())
}

fn outsiders(
    cycle: &OpenCycle<'_>,
    now: &Snapshot,
    gate_began: SystemTime,
    empty_folders: Paths,
) -> Outsiders {
    let space = cycle.space;
    let mut settings: Paths = now.ignored.keys().cloned().collect();
    let mut users = Paths::new();
    for path in now.files.keys().chain(now.inner.keys()) {
        if space.is_ours(path) {
            settings.insert(path.clone());
        } else if cycle.work.ownership.owns(path) || now.live.submodules.contains(path) {
            continue;
        } else if now.live.hidden.contains(path) || left_out::is_secret(space, path) {
            settings.insert(path.clone());
        } else {
            users.insert(path.clone());
        }
    }

    let generated = space.generated();
    let mut leftovers = Paths::new();
    for path in now.live.generated.union(&now.live.generated_ignored) {
        let written = space
            .git
            .path(path)
            .symlink_metadata()
            .and_then(|file| file.modified());
        // File times lag the clock a little.
        let is_from_this_gate = generated.left_by(path).is_none()
            && written.is_ok_and(|time| time + Duration::from_millis(10) >= gate_began);

        if generated.furnished().contains_key(path) {
            settings.insert(path.clone());
        } else if !is_from_this_gate && !generated.passes_over(path) {
            leftovers.insert(path.clone());
        }
    }

    leftovers.extend(&generated.all_left_by(cycle.id()) & &now.bulk);
    drop(generated);

    let run_began = space.recorder.history(|history| history.run.started_at);
    let run_began = SystemTime::UNIX_EPOCH + run_began.as_duration().unsigned_abs();
    for folder in empty_folders {
        let made = space
            .git
            .path(&folder)
            .metadata()
            .and_then(|folder| folder.modified());
        if made.is_ok_and(|time| time > run_began) {
            leftovers.insert(folder);
        }
    }

    for paths in [&mut settings, &mut leftovers, &mut users] {
        paths.retain(|path| !kinds::is_litter(path));
    }
    Outsiders {
        settings,
        leftovers,
        users,
    }
}

/// The checks that ran, but for those that only a setting allowed: they may deploy or delete.
fn repeatable(cycle: &OpenCycle<'_>) -> Vec<Check> {
    let settings = &cycle.space.settings.checks;
    let mut checks = cycle.record.checks.clone();
    checks.retain(|check| check.passed() && manual::is_repeatable(&check.command, settings));
    checks
}

/// Runs the checks in a new clone of the candidate, to which `files` are added.
fn trial(
    cycle: &OpenCycle<'_>,
    candidate: &Candidate,
    planned: &[Check],
    files: &Paths,
) -> Result<Trial> {
    let failure = match first_failure(cycle, candidate, planned, files) {
        Ok(failure) => failure,
        Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
        Err(_) => return Ok(Trial::Unknown),
    };
    Ok(match failure {
        None => Trial::Passed,
        Some(check) if check.result == Outcome::Timeout => Trial::Unknown,
        Some(check) => Trial::Failed(check.command),
    })
}

fn first_failure(
    cycle: &OpenCycle<'_>,
    candidate: &Candidate,
    planned: &[Check],
    files: &Paths,
) -> Result<Option<Check>> {
    let space = cycle.space;
    let clone = ScratchClone::of(space, candidate.base.as_deref(), &candidate.tree)?;
    clone.add_files(files)?;
    clone.lend_dependencies(&cycle.seen(), planned)?;
    let exec = clone.exec(cycle.exec())?;

    let in_the_gate = Duration::from_secs_f64(planned.iter().map(|check| check.seconds).sum());
    let limit = (ALLOWANCE + 3 * in_the_gate).min(space.settings.checks.timeout());
    let settings = Checks {
        timeout: Some(Length(limit)),
        ..Checks::default()
    };

    for check in planned {
        let ran = checks::run(vec![check.clone()], &settings, &exec, &|_| {})?;
        if let Some(failure) = ran.into_iter().find(Check::failed) {
            return Ok(Some(failure));
        }
    }
    Ok(None)
}

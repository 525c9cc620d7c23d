//! Finds out whether the checks passed thanks to files that the commit will not hold.
//!
//! The gate runs in a tree that may also hold the person's uncommitted work and what workers left
//! out. When it does, the checks run again in a throw-away clone of the candidate alone. A failure
//! there shows nothing by itself, since the clone lacks builds and most dependencies. It counts only
//! if adding those files makes the checks pass.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::candidate::Candidate;
use crate::checks::{self, Check, Outcome, Proof, manual};
use crate::config::{Checks, Length};
use crate::git::{Git, Paths};
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::kinds;
use crate::model::record::{Notice, Verdict};
use crate::model::snapshot::Snapshot;
use crate::util::error::{IoContext, Result, exit};
use crate::util::{files, text};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{backup, confine, left_out, submodules, worktree};

/// A check may take this long in the clone, on top of three times the gate's time. A cold build
/// that needs more is not waited for.
const ALLOWANCE: Duration = Duration::from_secs(10);

const CHECKOUT_PATIENCE: Duration = Duration::from_mins(2);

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
) -> Result<(), NotLanded> {
    let Outsiders {
        settings,
        leftovers,
        users,
    } = outsiders(cycle, &cycle.seen(), gate_began);
    let planned = repeatable(&cycle.record.checks);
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
    let what = format!(
        "{} fails `{command}` in a fresh clone, and passes with what no commit holds: {paths}",
        cycle.name()
    );
    cycle
        .space
        .recorder
        .notice(Notice::new(what, left_out::COMMIT_BY_FORCE))
}

fn depends_on_the_persons_files(cycle: &OpenCycle<'_>, command: &str, users: &Paths) -> Judgement {
    let mut reason = format!(
        "`{command}` passes only with your uncommitted changes ({}): commit what it needs, or \
         ignore it if it is for this machine alone",
        text::join_limited(users, 4)
    );
    if let Some(id) = cycle.work.task() {
        reason += &format!(", then run `ralphloop accept {}`", text::quoted(id));
    }
    Judgement::new(Verdict::Blocked, reason)
}

fn outsiders(cycle: &OpenCycle<'_>, now: &Snapshot, gate_began: SystemTime) -> Outsiders {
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
fn repeatable(checks: &[Check]) -> Vec<Check> {
    let is_harmless = |check: &&Check| manual::reason(&check.command, &Checks::default()).is_none();
    let ran = checks.iter().filter(|check| check.result == Outcome::Pass);
    ran.filter(is_harmless).cloned().collect()
}

/// Runs the checks in a new clone of the candidate, to which `files` are added.
fn trial(
    cycle: &OpenCycle<'_>,
    candidate: &Candidate,
    planned: &[Check],
    files: &Paths,
) -> Result<Trial> {
    let folder = scratch_folder(cycle);
    let _ = backup::remove_path(&folder);
    let ran = make_clone(cycle, candidate, &folder)
        .and_then(|clone| add_files(cycle, clone, planned, files))
        .and_then(|clone| run_checks(cycle, &clone, planned));
    let _ = backup::remove_path(&folder);

    let checks = match ran {
        Ok(checks) => checks,
        Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
        Err(_) => return Ok(Trial::Unknown),
    };
    Ok(match checks.into_iter().find(Check::failed) {
        None => Trial::Passed,
        Some(check) if check.result == Outcome::Timeout => Trial::Unknown,
        Some(check) => Trial::Failed(check.command),
    })
}

/// Outside the person's tree, since tools look for their project in the folders above.
fn scratch_folder(cycle: &OpenCycle<'_>) -> PathBuf {
    let name = files::name_of(&worktree::folder(cycle.space));
    files::state_home().join("ralphloop/clones").join(name)
}

fn make_clone(cycle: &OpenCycle<'_>, candidate: &Candidate, folder: &Path) -> Result<Git> {
    let git = &cycle.space.git;
    if git.is_enabled("core.sparseCheckout")? {
        return Err(crate::util::error::Error::new(
            "the whole tree may be very large",
        ));
    }
    let parents = Vec::from_iter(candidate.base.as_deref());
    let commit = git.commit_tree(&candidate.tree, &parents, "The candidate")?;

    std::fs::create_dir_all(folder).to("make", folder)?;
    let top = folder
        .canonicalize()
        .to("find", folder)?
        .join(files::name_of(&git.top));
    let clone = [
        "clone",
        "--quiet",
        "--shared",
        "--no-checkout",
        "--config=core.hooksPath=/dev/null",
    ];
    let lfs = format!("--config=lfs.storage={}", git.common.join("lfs").display());
    let places = [&*lfs, &git.common.to_string_lossy(), &top.to_string_lossy()];
    git.run(&[&clone[..], &places].concat())?;

    let clone = Git::find(&top)?;
    let checkout = clone.call(&["checkout", "--quiet", "--detach", &commit]);
    checkout.within(CHECKOUT_PATIENCE).interruptible().done()?;
    submodules::check_out(&clone, git)?;
    Ok(clone)
}

fn add_files(cycle: &OpenCycle<'_>, clone: Git, planned: &[Check], paths: &Paths) -> Result<Git> {
    let git = &cycle.space.git;
    for path in paths {
        let source = git.path(path);
        if source.symlink_metadata().is_ok() {
            backup::copy_path(&source, &clone.path(path)).to("copy", &source)?;
        } else {
            backup::remove_path(&clone.path(path)).to("remove", clone.path(path))?;
        }
    }

    // Node looks for packages in the folders above, where no installer will touch them.
    for folder in [&git.top, cycle.space.store.root()] {
        let packages = folder.join("node_modules");
        if packages.exists() {
            let _ = std::os::unix::fs::symlink(packages, clone.top.with_file_name("node_modules"));
        }
    }
    // A dependency folder that a check calls into by its path, as in `.venv/bin/pytest`.
    for folder in &cycle.seen().bulk {
        let inside = folder.strip_prefix(&cycle.space.prefix).unwrap_or(folder);
        let is_called = |check: &Check| {
            let calls = [format!("{inside}bin/"), format!("{inside}.bin/")];
            calls.iter().any(|call| check.command.contains(call))
        };
        if planned.iter().any(is_called) {
            let folder = folder.trim_end_matches('/');
            let _ = std::os::unix::fs::symlink(git.path(folder), clone.path(folder));
        }
    }
    Ok(clone)
}

fn run_checks(cycle: &OpenCycle<'_>, clone: &Git, planned: &[Check]) -> Result<Vec<Check>> {
    let space = cycle.space;
    let mut exec = cycle.exec();
    exec.root = clone
        .path(space.prefix.trim_end_matches('/'))
        .components()
        .collect();
    exec.wrap = confine::command(clone, &exec.root, &space.settings)?;
    if let Some(board) = &space.board {
        exec = exec.with("WORKBOARD_FILE", clone.path(board));
    }

    let in_the_gate = Duration::from_secs_f64(planned.iter().map(|check| check.seconds).sum());
    let limit = (ALLOWANCE + 3 * in_the_gate).min(space.settings.checks.timeout());
    let settings = Checks {
        timeout: Some(Length(limit)),
        ..Checks::default()
    };

    let mut ran = Vec::new();
    for check in planned {
        ran.extend(checks::run(vec![check.clone()], &settings, &exec, &|_| {})?);
        if ran.iter().any(Check::failed) {
            break;
        }
    }
    Ok(ran)
}

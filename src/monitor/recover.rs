//! Settles whatever a monitor left open when it was killed, or when an error cut its cycle short.

use std::time::{Duration, Instant};

use super::cycle::Cycle;
use super::event::{Event, Progress, Step, Verdict};
use super::holding::Holding;
use super::run::Run;
use super::verdict::Judgement;
use super::workspace::Workspace;
use super::{audit, desk, park};
use crate::board::{Board, Status};
use crate::git;
use crate::git::upstream::Upstream;
use crate::process::TICK;
use crate::ui::console;
use crate::util::error::Result;
use crate::util::files;

pub fn settle(run: &Run, after_crash: bool) -> Result<()> {
    let slots: Vec<u32> = run.history(|history| history.holdings.keys().copied().collect());
    quiet(run, &run.home, after_crash);
    for slot in slots {
        let desk = if slot == 0 {
            None
        } else {
            desk::existing(run, slot)?
        };
        desk.iter().for_each(|desk| quiet(run, desk, after_crash));
        let space = desk.as_ref().unwrap_or(&run.home);
        if let Some(progress) = run.history(|history| history.open.get(&slot).cloned()) {
            match space.slot == slot {
                true => cycle(run, space, progress)?,
                false => run.record(Event::Cycle {
                    slot,
                    record: Box::new(progress.record),
                    holding: Some(Box::new(progress.holding)),
                })?,
            }
        }
        match run.history(|history| history.holdings.get(&slot).cloned()) {
            Some(holding) if slot == 0 && holding.leaving => park::park(run, space, holding, None)?,
            // A desk that is gone, or was never made ready, has nothing of the task's but the claim.
            Some(holding) if slot > 0 && (desk.is_none() || holding.tree.is_none()) => {
                run.record(Event::Shelved {
                    slot,
                    task: holding.id().to_owned(),
                    branch: None,
                    reason: None,
                })?;
            }
            Some(holding) if slot > 0 => park::park(run, space, holding, None)?,
            _ => {}
        }
    }
    run.remote
        .iter()
        .try_for_each(|remote| remote.release_all(run))
}

/// Ends what an earlier monitor left running in a workspace, and clears the locks that its git calls left.
fn quiet(run: &Run, space: &Workspace, after_crash: bool) {
    if space.exec.tag.end_survivors() {
        console::say("ended a worker that had outlived its monitor");
    }
    if !after_crash {
        return;
    }
    // A commit that is under way is better finished than cut off.
    let (git, since) = (space.git.tag(), Instant::now());
    while git.has_survivors() && since.elapsed() < Duration::from_secs(3) {
        std::thread::sleep(TICK);
    }
    git.end_survivors();
    // A lock is ours if it dates from when the monitor died, and no git is running that could own it.
    let died = std::fs::metadata(run.home.state.file("journal.jsonl"))
        .and_then(|journal| journal.modified())
        .ok();
    let is_stale = |path: &std::path::PathBuf| {
        let made = path.metadata().and_then(|lock| lock.modified()).ok();
        path.extension().is_some_and(|end| end == "lock")
            && made
                .zip(died)
                .is_some_and(|(made, died)| made < died + Duration::from_mins(30))
    };
    let branch = space
        .git
        .branch()
        .map(|branch| space.git.common.join(format!("refs/heads/{branch}.lock")));
    let ours = [
        "refs/heads/ralph",
        "refs/ralph",
        "refs/ralph/seen-claims",
        "refs/ralph/seen-parked",
    ]
    .map(|refs| files::entries(&space.git.common.join(refs)));
    let locks: Vec<_> = files::entries(&space.git.dir)
        .into_iter()
        .chain(branch)
        .chain(ours.concat())
        .filter(is_stale)
        .collect();
    if !locks.is_empty() && !crate::process::is_running_in("git", &space.git.top) {
        locks
            .iter()
            .for_each(|lock| drop(std::fs::remove_file(lock)));
    }
}

fn cycle(run: &Run, space: &Workspace, progress: Progress) -> Result<()> {
    let (step, parent) = (
        progress.step,
        progress
            .holding
            .tree
            .as_ref()
            .and_then(|tree| tree.head.clone()),
    );
    let target = if run.remote.is_some() && space.is_desk() {
        Upstream::SEEN
    } else {
        "HEAD"
    };
    let commit = (step == Step::Commit)
        .then(|| {
            run.home
                .git
                .commit_of(&progress.trailer, parent.as_deref(), target)
        })
        .flatten();
    let mut cycle = Cycle::at(run, space, progress);
    if let Some(commit) = commit {
        return landed(cycle, commit);
    }
    if cycle.holding.task.is_none() && run.settings.agent_picks {
        cycle.holding.task = audit::chosen(space, None)?;
    }
    let found = if space.is_desk() {
        // It may have died in the middle of a rebase, so all that the desk holds is the work.
        let now = space.snapshot()?;
        cycle.holding.paths = now
            .files
            .keys()
            .filter(|path| !space.is_ours(path))
            .cloned()
            .collect();
        cycle.holding.saved &= step != Step::Worker;
        cycle.holding.base = now.head.as_ref().and_then(|head| {
            space
                .git
                .run(&["merge-base", head, &run.home.git.resolve(target)?])
                .ok()
        });
        cycle.holding.settle(space, now);
        restore_board(space, step, &mut cycle)?
    } else if step == Step::Worker {
        cycle.inspect(false)?
    } else {
        // New files are what the checks were making. The task's own were fixed before the gate.
        let (then, mut now) = (
            cycle.holding.tree.clone().unwrap_or_default(),
            space.snapshot()?,
        );
        let made = now
            .untracked
            .iter()
            .filter(|path| !then.has(path) && !space.is_ours(path) && is_older(space, path, run))
            .cloned()
            .collect();
        space.disown(&made, &mut now)?;
        super::progress::retract(space, &cycle.record)?;
        cycle.audit(&Default::default(), false)?
    };
    let judgement = found.unwrap_or_else(|| {
        Judgement::new(
            Verdict::Interrupted,
            "the monitor did not finish this cycle",
        )
        .standing()
    });
    cycle.close(judgement).map(drop)
}

/// Whether a file was last written while the dead monitor's checks could have been running, rather than since.
fn is_older(space: &Workspace, path: &str, run: &Run) -> bool {
    let modified = |path: std::path::PathBuf| {
        path.symlink_metadata()
            .and_then(|file| file.modified())
            .ok()
    };
    let gate = modified(run.home.state.file("journal.jsonl"))
        .map(|began| began + run.settings.config.checks.timeout());
    modified(space.git.path(path)) < gate
}

/// After the worker, a desk's board may be half way through a landing, where its differences from its base are not
/// all the worker's. Carrying those home could reopen a finished task, so only added tasks are kept.
fn restore_board(
    space: &Workspace,
    step: Step,
    cycle: &mut Cycle<'_>,
) -> Result<Option<Judgement>> {
    if step == Step::Worker {
        return cycle.audit(&Default::default(), false);
    }
    let (mut board, piece) = (desk::base(space)?, format!("{}_", cycle.holding.id()));
    let changes = space
        .store
        .load()
        .and_then(|left| board.changes(&left))
        .unwrap_or_default();
    let is_open =
        |task: &crate::board::Task| task.status() != Status::Done && !task.id().starts_with(&piece);
    let mut added = changes
        .iter()
        .filter(|change| change.before.is_none() && change.after.as_ref().is_some_and(is_open));
    added.try_for_each(|change| board.replay(change))?;
    files::write(&space.store.path, board.text(), board.encoding).map(|()| None)
}

/// The commit was made, and only what follows it is left to do.
fn landed(mut cycle: Cycle<'_>, commit: String) -> Result<()> {
    let (run, space, id) = (cycle.run, cycle.space, cycle.holding.id().to_owned());
    let home = &run.home;
    if !space.is_desk() {
        // git writes the index last, so it may still show the committed files as changed.
        let paths = home.git.changed_between(
            cycle
                .holding
                .tree
                .as_ref()
                .and_then(|tree| tree.head.as_deref()),
            &commit,
        )?;
        if home.git.resolve("HEAD").as_ref() == Some(&commit) {
            home.git.stage_from(None, &paths)?;
        }
    } else if run.remote.is_none() && home.store.load()?.status_of(&id) == Some(&Status::InProgress)
    {
        let edited = space.store.load()?;
        home.store
            .mark(|board: &mut Board| desk::carry_edits(space, &edited, board))?;
    }
    if cycle.record.verdict == Verdict::Split && !space.is_desk() {
        cycle.pieces = space
            .store
            .load()?
            .get(&format!("{id}_1"))
            .ok()
            .map(|first| vec![first]);
    } else if cycle.record.verdict == Verdict::Split {
        cycle.pieces = Some(vec![Default::default()]);
        cycle.holding = Holding::of(Some(id));
    }
    let judgement = Judgement::new(
        cycle.record.verdict,
        format!(
            "found as {} after the monitor was killed",
            git::short(&commit)
        ),
    );
    cycle.record.commit = Some(commit);
    cycle.close(judgement).map(drop)
}

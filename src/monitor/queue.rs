//! Landing from a desk, one task at a time: rebase on the tip, gate again if it moved, commit, fast-forward.
//!
//! The tip is the person's branch, or with `--shared` the remote's.

use std::time::{Duration, Instant};

use super::cycle::Cycle;
use super::event::Verdict;
use super::holding::Holding;
use super::run::Run;
use super::verdict::{self, Judgement};
use super::workspace::Workspace;
use super::{audit::Audit, desk, lock, park};
use crate::board::{Board, Status};
use crate::git::commit::Committed;
use crate::git::shelf::branch_of;
use crate::git::tree::Paths;
use crate::process::signals;
use crate::util::error::{Error, Result, exit};
use crate::util::text;

pub struct Tip {
    pub commit: String,
    pub board: Board,
}

fn tip(run: &Run) -> Result<Tip> {
    match &run.remote {
        Some(remote) => remote.tip(run),
        None => Ok(Tip {
            commit: head(run)?,
            board: run.home.store.load()?,
        }),
    }
}

/// The latest commit of the person's branch, which must still be checked out.
pub fn head(run: &Run) -> Result<String> {
    let (git, began_on) = (&run.home.git, &run.branch);
    if git.branch() != *began_on || git.unfinished().is_some() {
        return Err(Error::needs_person(
            "your tree has left its branch or is in a merge, so nothing can land on it",
        )
        .hint(format!(
            "go back to {}, then run the loop again",
            began_on.as_deref().unwrap_or("where it was")
        )));
    }
    git.resolve("HEAD").ok_or_else(|| {
        Error::new("parallel jobs branch from a commit, and this repository has none")
            .hint("commit the plan first, or leave out `jobs:`")
    })
}

pub fn land(cycle: &mut Cycle<'_>) -> Result<Judgement> {
    let (run, desk, id) = (cycle.run, cycle.space, cycle.holding.id().to_owned());
    run.doing(desk.slot, "waiting to land");
    let _turn = lock(&run.landing);
    if let Some(first) = cycle
        .pieces
        .as_ref()
        .map(|pieces| pieces[0].id())
        .filter(|_| cycle.holding.has_work())
    {
        // Only the board lands. What the worker wrote waits for the first piece on that piece's branch.
        park::save(
            desk,
            &Holding {
                task: Some(first.clone()),
                ..cycle.holding.clone()
            },
            "Written before its task was split.",
        )?;
        run.remote
            .iter()
            .try_for_each(|remote| remote.push_branch(run, &branch_of(&first)))?;
        desk.git.withdraw(&cycle.holding.paths, &desk.snapshot()?)?;
        cycle.holding = Holding {
            base: desk.git.resolve("HEAD"),
            ..Holding::of(Some(id.clone()))
        };
    }
    let mut losses = 0;
    loop {
        let (began, tip) = (Instant::now(), tip(run)?);
        if run.remote.as_ref().is_some_and(|remote| !remote.holds(&id)) {
            return Ok(Judgement::new(
                Verdict::Interrupted,
                "its claim expired, and another host took the task over",
            ));
        }
        let status = tip.board.status_of(&id).cloned();
        if !matches!(
            (&status, &run.remote),
            (Some(Status::InProgress | Status::Done), None) | (Some(Status::Todo), Some(_))
        ) {
            return Ok(verdict::of_audit(
                &Audit {
                    cancelled: Some(status),
                    ..Audit::default()
                },
                &id,
            )
            .unwrap_or_default());
        }
        let (planned, moved) = (
            cycle.planned_checks(),
            cycle.holding.base.as_ref() != Some(&tip.commit),
        );
        desk::rebase(run, desk, &mut cycle.holding, &tip)?;
        cycle.task = tip.board.get(&id).ok();
        if moved {
            desk::set_up(run, desk)?;
        }
        cycle.holding.settle(desk, desk.snapshot()?);
        if !cycle.holding.conflicts.is_empty() {
            let reason = format!(
                "it conflicts with work that landed first, in {}",
                text::join_limited(&cycle.holding.conflicts, 5)
            );
            return Ok(Judgement::new(Verdict::Rejected, reason));
        }
        if cycle.pieces.is_none()
            && (moved || cycle.planned_checks() != planned)
            && let Some(judgement) = cycle.gate()?
        {
            let combined = moved && judgement.verdict == Verdict::Rejected;
            let reason = format!(
                "{}{}",
                if combined {
                    "once combined with work that landed first, "
                } else {
                    ""
                },
                judgement.reason
            );
            return Ok(Judgement {
                reason,
                ..judgement
            });
        }
        let judgement = cycle.commit()?;
        let Some(commit) = cycle
            .record
            .commit
            .clone()
            .filter(|_| judgement.verdict.landed())
        else {
            return Ok(judgement);
        };
        match publish(run, desk, &id, &commit, &tip.commit) {
            Ok(true) => return Ok(judgement),
            Ok(false) => {
                cycle.take_back(&commit, Some(&tip.commit))?;
                signals::sleep(standing_back(losses, began.elapsed()));
                losses += 1;
            }
            Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
            Err(error) => {
                cycle.take_back(&commit, Some(&tip.commit))?;
                return Ok(Judgement::halting(Verdict::Rejected, error));
            }
        }
    }
}

/// How long to wait after losing the race to land, given the earlier `losses` and what one `landing` takes. Hosts that
/// all try again at once go on losing to each other, each time at the price of a gate.
fn standing_back(losses: u32, landing: Duration) -> Duration {
    (landing * 4 * losses.min(4))
        .mul_f64(fastrand::f64())
        .min(Duration::from_mins(10))
}

/// Moves the branch from `parent` to `commit`. False means that it had moved on already.
fn publish(run: &Run, desk: &Workspace, id: &str, commit: &str, parent: &str) -> Result<bool> {
    if let Some(remote) = &run.remote {
        return remote.land(run, id, commit, parent);
    }
    let home = &run.home;
    let locked = home.store.lock()?;
    if home.git.resolve("HEAD").as_deref() != Some(parent) {
        return Ok(false);
    }
    let mut board = home.store.load()?;
    desk::carry_edits(desk, &desk.store.load()?, &mut board)?;
    // The board differs from every commit, by the jobs' claims. Staging the new version lets git pass it over.
    home.git.stage_from(Some(commit), &home.board)?;
    if let Err(error) = home.git.fast_forward(commit) {
        home.git.stage_from(None, &home.board)?;
        return Err(Error::needs_person(format!(
            "{id} is proven, but cannot land without disturbing your tree: {}",
            error.cause
        ))
        .hint("commit those changes of yours, then run the loop again"));
    }
    locked.write(&board).map(|()| true)
}

/// Ends a desk's hold on a task that did not land: its edits of the board go home, and its claim is given up.
pub fn hand_back(run: &Run, desk: &Workspace, id: &str, branch: Option<&str>) -> Result<()> {
    let Some(remote) = &run.remote else {
        let edited = desk.store.load()?;
        return run
            .home
            .store
            .mark(|board| desk::carry_edits(desk, &edited, board));
    };
    let _turn = lock(&run.landing);
    if !remote.holds(id) {
        return Ok(());
    }
    branch
        .iter()
        .try_for_each(|branch| remote.push_branch(run, branch))?;
    loop {
        let tip = tip(run)?;
        desk::rebase(
            run,
            desk,
            &mut Holding {
                base: desk.git.resolve("HEAD"),
                ..Holding::of(Some(id.to_owned()))
            },
            &tip,
        )?;
        desk.store.mark(|board| board.unclaim(id))?;
        if !remote.holds(id) || tip.board.changes(&desk.store.load()?)?.is_empty() {
            return remote.release(run, id);
        }
        let (paths, message) = (
            Paths::from_iter(desk.board.clone()),
            format!("Park {0}\n\nParked: {0}", text::line(id)),
        );
        match desk.git.commit(
            &paths,
            &desk.snapshot()?,
            &message,
            run.settings.config.checks.timeout(),
        )? {
            Committed::As(commit) if publish(run, desk, id, &commit, &tip.commit)? => return Ok(()),
            Committed::As(_) => drop(desk.git.run(&["reset", "--quiet", &tip.commit])?),
            Committed::Refused(output) => {
                return Err(Error::new(format!(
                    "a commit hook refused to mark {id} blocked: {}",
                    text::fit(&output, 200)
                ))
                .hint("mend the hook"));
            }
        }
    }
}

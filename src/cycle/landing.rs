//! A cycle's steps of the landing loop: catching up with the destination, committing, publishing.

use super::open_cycle::OpenCycle;
use super::{gate, message};
use crate::board::Status;
use crate::checks::PlannedCheck;
use crate::git::names::file_name;
use crate::git::objects::paths_of;
use crate::git::{CommitId, Paths};
use crate::journal::event::Step;
use crate::land::commit::{self, Attempt};
use crate::land::upstream::Pull;
use crate::land::{self, Committed, Hooks, Publication, Published, Recheck, Steps};
use crate::model::judgement::{Judgement, NotLanded, halt};
use crate::model::kinds;
use crate::model::record::{Notice, Verdict};
use crate::proof::Checked;
use crate::util::error::{Result, exit};
use crate::util::text;
use crate::workspace::prepare::{self, Start};
use crate::workspace::{left_out, parked, progress};

struct Landing<'c, 'a> {
    cycle: &'c mut OpenCycle<'a>,
    checked: Checked,
    /// The checks that were planned for it.
    planned: Vec<PlannedCheck>,
}

pub fn land(cycle: &mut OpenCycle<'_>, checked: Checked) -> Result<(), NotLanded> {
    let planned = cycle.planned_checks();
    cycle.doing("waiting to land");
    let _turn = cycle.target.take_turn();
    cycle.record.commit = land::land(&mut Landing {
        cycle,
        checked,
        planned,
    })?;

    let changes = cycle.worktree.changes(cycle.work())?;
    if changes
        .iter()
        .any(|entry| file_name(&entry.path) == ".gitignore")
    {
        left_out::tell_of_exposed(cycle.worktree, &cycle.name())?;
    }
    Ok(say_what_to_install(cycle)?)
}

impl Steps for Landing<'_, '_> {
    fn catch_up(&mut self) -> Result<Option<Recheck>, NotLanded> {
        let cycle = &mut *self.cycle;
        let pull = cycle.target.destination.plan_pull().map_err(halt)?;
        if cycle.worktree.is_checkout() {
            catch_up_in_checkout(cycle, pull.as_ref())?;
        } else {
            catch_up_in_worktree(cycle, pull.as_ref())?;
        }

        if !cycle.held.conflicts.is_empty() {
            let paths = text::join_limited(&cycle.held.conflicts, 5);
            return Err(Judgement::rejected(format!(
                "it conflicts with work that landed first, in {paths}"
            ))
            .into());
        }
        if cycle.work() != self.checked.work() {
            return Ok(Some(Recheck::Moved));
        }
        Ok((cycle.planned_checks() != self.planned).then_some(Recheck::ChecksChanged))
    }

    fn check_again(&mut self, why: Recheck) -> Result<(), NotLanded> {
        if why == Recheck::Moved {
            self.cycle
                .say("the branch has moved, so the checks run again on top of it");
        }
        if why == Recheck::HookRewroteIt {
            self.cycle
                .say("a commit hook changed the files, so the checks run again");
        }

        let mut checked = gate::check(self.cycle);
        if let Err(NotLanded::Judged(judgement)) = &mut checked
            && why == Recheck::Moved
            && judgement.verdict == Verdict::Rejected
        {
            judgement.reason = format!(
                "once combined with work that landed first, {}",
                judgement.reason
            );
        }
        self.checked = checked?;
        self.planned = self.cycle.planned_checks();
        Ok(())
    }

    fn commit(&mut self, hooks: Hooks) -> Result<Committed, NotLanded> {
        let cycle = &mut *self.cycle;
        let worktree = cycle.worktree;
        if worktree.is_checkout() {
            worktree
                .git
                .wait_for_locks(cycle.held.branch.as_deref())
                .map_err(halt)?;
        }
        let is_empty = worktree.changes(cycle.work())?.is_empty();
        cycle.record.verdict = if cycle.pieces.is_some() {
            Verdict::Split
        } else {
            Verdict::Accepted
        };
        if let Some(before) = &cycle.held.before_commits {
            cycle.record.base.clone_from(&before.base);
            cycle.record.work_commit = cycle.work().base.clone().filter(|_| is_empty);
        }

        cycle.begin(Step::Commit)?;
        mark_done(cycle)?;
        if cycle.held.task.is_none()
            && is_empty
            && !commit::has_own_changes(worktree, cycle.work())?
        {
            return Ok(Committed::As(None));
        }

        let not_made = match commit::commit(worktree, &self.checked, &message::of(cycle), hooks) {
            Ok(Attempt::Made(commit)) => return Ok(Committed::As(Some(commit))),
            Err(error) if error.exit == exit::INTERRUPTED => return Err(error.into()),
            Err(error) => Err(halt(error)),
            Ok(Attempt::Rewritten(work)) => {
                cycle.held.work = Some(work);
                Ok(Committed::Rewritten)
            }
            Ok(Attempt::Refused(output)) => {
                cycle.held.was_refused = true;
                let refusal = Judgement::rejected(commit::reason_for_refusal(&output));
                Err(refusal.showing(&output).mendable().into())
            }
        };
        unmark_done(cycle)?;
        not_made
    }

    fn publish(&mut self, commit: Option<&CommitId>) -> Result<Published, NotLanded> {
        // Hooks can take long, and what the person has said meanwhile counts.
        if self.cycle.pieces.is_none() {
            gate::follow_person(self.cycle)?;
            if self.cycle.planned_checks() != self.planned {
                return Ok(Published::TipMoved);
            }
        }

        let cycle = &*self.cycle;
        let worktree = cycle.worktree;
        let parent = cycle.work().base.as_ref();
        // With no commit of ours, the worker's own may still have to be pushed.
        let Some(commit) = commit.or(parent) else {
            return Ok(Published::Landed);
        };

        let mut taken = Vec::new();
        if let Some(accepted) = &cycle.held.accepted_by_user {
            taken = worktree
                .git
                .diff(Some(&accepted.before.tree), &accepted.with_their_changes)?;
        }
        // In the checkout, a task that was split has left the one board already.
        let is_gone = worktree.is_checkout() && cycle.pieces.is_some();
        let published = cycle.target.destination.publish(&Publication {
            worktree,
            commit,
            parent,
            claim: cycle.held.task.as_deref().filter(|_| !is_gone),
            taken: &taken,
        });
        // It may have been a pre-push hook that refused.
        if published.is_err() && worktree.git.hooks_folder()?.join("pre-push").exists() {
            self.cycle.held.was_refused = true;
        }
        published
    }

    fn take_back(&mut self, commit: Option<&CommitId>) -> Result<()> {
        let cycle = &*self.cycle;
        if let Some(commit) = commit {
            commit::take_back(cycle.worktree, commit, cycle.work().base.as_deref())?;
        }
        unmark_done(cycle)
    }
}

fn catch_up_in_worktree(cycle: &mut OpenCycle<'_>, pull: Option<&Pull>) -> Result<(), NotLanded> {
    let worktree = cycle.worktree;
    let checkout = worktree.origin();
    let destination = &cycle.target.destination;
    pull.map_or(Ok(()), |pull| pull.apply(checkout))
        .map_err(halt)?;
    cycle.follow_board()?;
    let tip = destination.tip_for(checkout, cycle.id())?;
    let edited = worktree.store.load()?;

    if tip.commit != cycle.work().base {
        move_work(cycle, tip.commit.as_ref())?;
    }
    cycle.rebase_board(&tip.board, &edited)?;
    if destination.is_checkout() {
        progress::copy(checkout, worktree)?;
    }
    Ok(())
}

fn catch_up_in_checkout(cycle: &mut OpenCycle<'_>, pull: Option<&Pull>) -> Result<(), NotLanded> {
    let checkout = cycle.worktree;
    if cycle.target.destination.head(checkout).map_err(halt)? != cycle.work().base {
        cycle.take_snapshot()?;
    }
    let Some(pull) = pull else {
        return Ok(());
    };

    // git will not pull beside changes to the same files, so the work makes way.
    cycle.held.is_moving = true;
    cycle.begin(Step::Gate)?;
    prepare::take_out(checkout, cycle.work())?;
    let pulled = pull.apply(checkout);
    move_work(cycle, checkout.git.resolve("HEAD")?.as_ref())?;
    cycle.held.before_commits = None;
    pulled.map_err(halt)
}

/// Lays the work out on another commit. Conflicts are left as markers.
fn move_work(cycle: &mut OpenCycle<'_>, onto: Option<&CommitId>) -> Result<()> {
    let worktree = cycle.worktree;
    let (moved, conflicts) = parked::rebase(worktree, cycle.work(), onto)?;
    if !conflicts.is_empty() && cycle.held.task.is_some() && cycle.held.accepted_by_user.is_none() {
        // The branch's history then has a version without markers.
        parked::save(
            worktree,
            &cycle.held,
            cycle.work(),
            "It conflicts with work that landed first.",
        )?;
    }

    cycle.held.work = Some(moved.clone());
    cycle.held.conflicts = conflicts;
    cycle.held.is_moving = true;
    cycle.begin(Step::Gate)?;
    if worktree.is_checkout() {
        worktree.track(onto.map(|commit| &**commit))?;
    } else {
        let branch = cycle.held.branch.as_deref();
        prepare::start(
            worktree,
            Start {
                id: cycle.id(),
                commit: onto,
                branch,
            },
        )?;
    }
    worktree.lay_out(&moved.tree)?;
    cycle.held.is_moving = false;
    Ok(())
}

/// The task that the commit finishes. A split finishes none.
fn finished_task<'c>(cycle: &'c OpenCycle<'_>) -> Option<&'c str> {
    cycle
        .held
        .task
        .as_deref()
        .filter(|_| cycle.pieces.is_none())
}

fn mark_done(cycle: &OpenCycle<'_>) -> Result<()> {
    if let Some(id) = finished_task(cycle) {
        cycle.worktree.store.mark(|board| {
            // A person may have blocked it since the audit. Publishing then refuses it.
            if board.status_of(id) == Some(&Status::InProgress) {
                board.set_status(id, &Status::Done)?;
                board.stamp();
            }
            Ok(())
        })?;
    }
    progress::append(cycle.worktree, &cycle.record)
}

/// Takes back the marks of a commit that has not landed.
pub fn unmark_done(cycle: &OpenCycle<'_>) -> Result<()> {
    progress::retract(cycle.worktree, &cycle.record)?;
    let Some(id) = finished_task(cycle) else {
        return Ok(());
    };
    cycle.worktree.store.mark(|board| {
        if board.status_of(id) == Some(&Status::Done) {
            board.set_status(id, &Status::InProgress)?;
        }
        Ok(())
    })
}

/// What a worker installs stays in its worktree, so a changed lockfile leaves the checkout behind.
fn say_what_to_install(cycle: &OpenCycle<'_>) -> Result<()> {
    let worktree = cycle.worktree;
    if worktree.is_checkout() {
        return Ok(());
    }
    let mut changes = worktree.changes(cycle.work())?;
    changes.retain(|entry| !entry.is_absent());
    let changed: Paths = paths_of(&changes);

    for path in &changed {
        let name = file_name(path);
        let Some(install) = kinds::install_command(|lockfile| lockfile == name) else {
            continue;
        };
        let next = match path.strip_suffix(name).unwrap_or_default() {
            "" => format!("`{install}`"),
            folder => format!("`cd {} && {install}`", text::quoted(folder)),
        };
        let what = format!(
            "{} changed {}, so your checkout needs an install",
            cycle.name(),
            text::line(path)
        );
        worktree.notice(Notice::new(what, next))?;
    }
    Ok(())
}

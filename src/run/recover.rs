//! Settles whatever a monitor left open when it was killed, or when an error cut its cycle short.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::attendant::HEARTBEAT;
use super::context::Context;
use super::park;
use crate::board::{Status, Task};
use crate::cycle;
use crate::git::{self, CommitId, Paths, TreeId};
use crate::journal::event::{Checkpoint, Event, Step};
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::Verdict;
use crate::model::task_work::TaskWork;
use crate::model::{HOME, Slot};
use crate::process::{self, Stopwatch, TICK};
use crate::proof::audit;
use crate::util::error::{Error, Result, exit};
use crate::util::{files, text};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{
    Workspace, layout, left_out, parked, progress, side_effects, snapshot, swap, worktree,
};

/// A commit that is under way is better finished than cut off.
const GIT_PATIENCE: Duration = Duration::from_secs(3);

/// A lock that was made this long after the journal's last line is not the dead monitor's.
const LOCK_WINDOW: Duration = Duration::from_mins(30);

/// A worker that outlives its monitor dies of its closed pipes, the next time that it prints.
const ORPHAN_LIFE: Duration = Duration::from_mins(2);

/// Ends what the last monitor left running, and settles what it left open.
pub fn after_earlier_run(cx: &Context) -> Result<()> {
    let was_killed = cx
        .recorder
        .history(|history| history.run.start.is_some() && history.run.stop.is_none());
    worktree::follow_move(&cx.home)?;

    quieten(&cx.home, was_killed)?;
    for slot in worktree::slots(&cx.home) {
        if was_killed && let Some(worktree) = worktree::existing(&cx.home, slot)? {
            quieten(&worktree, was_killed)?;
        }
    }
    let disturbance = disturbance_at_home(cx)?;
    settle(cx)?;
    match disturbance {
        Some(error) => Err(error.exits(exit::NEEDS_PERSON)),
        None => Ok(()),
    }
}

/// What would have halted the killed monitor must halt this one.
fn disturbance_at_home(cx: &Context) -> Result<Option<Error>> {
    let step = cx
        .recorder
        .history(|history| history.open.get(&HOME).map(|open| open.step));
    if step != Some(Step::Worker) {
        return Ok(None);
    }
    let Some(then) = cx
        .recorder
        .work_in(HOME)?
        .and_then(|work| work.seen().cloned())
    else {
        return Ok(None);
    };
    audit::disturbance(&cx.home, &then, &snapshot::take(&cx.home)?)
}

pub fn settle(cx: &Context) -> Result<()> {
    let slots: Vec<Slot> = cx
        .recorder
        .history(|history| history.held.keys().copied().collect());
    for slot in slots {
        if slot == HOME {
            settle_in(cx, &cx.home)?;
        } else if let Some(worktree) = worktree::existing(&cx.home, slot)? {
            settle_in(cx, &worktree)?;
        } else {
            settle_without_worktree(cx, slot)?;
        }
    }
    cx.target().release_all()
}

fn settle_in(cx: &Context, space: &Workspace) -> Result<()> {
    swap::put_back(space)?;
    let slot = space.slot;
    if let Some(checkpoint) = cx
        .recorder
        .history(|history| history.open.get(&slot).cloned())
    {
        close_cycle(cx, space, checkpoint)?;
    }

    let Some(mut work) = cx.recorder.work_in(slot)? else {
        return Ok(());
    };
    if space.is_worktree() && work.seen().is_none() {
        // The worktree has nothing of the task's that its branch does not.
        if !work.paths().is_empty() {
            let now = snapshot::take(space)?;
            layout::withdraw(space, work.paths(), &now)?;
        }
        return let_go(cx, slot, &work);
    }

    if space.is_worktree() && !work.is_parking() {
        gather_work(cx, space, &mut work)?;
    }
    if space.is_worktree() || work.is_parking() {
        park::park(cx, space, work, None)?;
    }
    Ok(())
}

/// A worktree that is gone has nothing of its task's but the claim.
fn settle_without_worktree(cx: &Context, slot: Slot) -> Result<()> {
    if let Some(checkpoint) = cx
        .recorder
        .history(|history| history.open.get(&slot).cloned())
    {
        cx.recorder.record(Event::Cycle {
            slot,
            record: Box::new(checkpoint.record),
            work: Some(Box::new(checkpoint.work)),
        })?;
    }
    match cx.recorder.work_in(slot)? {
        Some(work) => let_go(cx, slot, &work),
        None => Ok(()),
    }
}

fn let_go(cx: &Context, slot: Slot, work: &TaskWork) -> Result<()> {
    let task = work.id().to_owned();
    let branch = cx
        .recorder
        .history(|history| history.past.parked.get(&task).cloned());
    cx.recorder.record(Event::Parked {
        slot,
        task,
        branch: branch.flatten(),
        reason: None,
    })
}

/// Ends what an earlier monitor left running in a workspace, and clears what its git calls left.
fn quieten(space: &Workspace, was_killed: bool) -> Result<()> {
    if space.exec.tag.end_survivors() {
        space
            .recorder
            .say("ended a worker that had outlived its monitor");
    }
    if !was_killed {
        return Ok(());
    }

    let git = space.git.tag();
    let waited = Stopwatch::start();
    while git.has_survivors() && waited.elapsed() < GIT_PATIENCE {
        std::thread::sleep(TICK);
    }
    git.interrupt_survivors();
    space.git.sweep_own_indexes();

    // A lock is ours if it dates from when the monitor died, and no git is running that could own
    // it.
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let died = modified(&space.recorder.state.journal());
    let mut locks = possible_locks(space)?;
    locks.retain(|lock| {
        modified(lock)
            .zip(died)
            .is_some_and(|(made, died)| made < died + LOCK_WINDOW)
    });

    if !locks.is_empty() && !process::is_running_in("git", &space.git.top) {
        for lock in locks {
            let _ = std::fs::remove_file(lock);
        }
    }
    Ok(())
}

fn possible_locks(space: &Workspace) -> Result<Vec<PathBuf>> {
    let common = &space.git.common;
    let mut paths = files::entries(&space.git.dir);
    if let Some(branch) = space.git.branch()? {
        paths.push(common.join(format!("refs/heads/{branch}.lock")));
    }

    let mut folders = vec![common.join("refs/heads/ralph"), common.join("refs/ralph")];
    while let Some(folder) = folders.pop() {
        let entries = files::entries(&folder);
        folders.extend(entries.iter().filter(|entry| entry.is_dir()).cloned());
        paths.extend(entries);
    }

    paths.retain(|path| path.extension().is_some_and(|ending| ending == "lock"));
    Ok(paths)
}

fn close_cycle(cx: &Context, space: &Workspace, checkpoint: Checkpoint) -> Result<()> {
    let work = cx.recorder.state.load_work(checkpoint.work.clone())?;
    let mut cycle = OpenCycle::new(
        space,
        work,
        checkpoint.record.clone(),
        checkpoint.task.clone(),
    );
    cycle.cut_off_at = last_heartbeat(cx);

    if checkpoint.step == Step::Commit
        && let Some(commit) = cx.target_of(space.slot).find_landed(&cycle, &checkpoint)?
    {
        return close_landed(cycle, commit);
    }

    let audited = match checkpoint.step {
        Step::Worker => audit_worker(&mut cycle, checkpoint.candidate),
        Step::Gate | Step::Commit if space.is_worktree() => tidy_worktree(cx, &mut cycle),
        Step::Gate | Step::Commit => tidy_home(&mut cycle, checkpoint.candidate.as_ref()),
    };
    let judgement = match audited {
        Ok(()) => Judgement::new(
            Verdict::Interrupted,
            "the monitor did not finish this cycle",
        )
        .standing(),
        Err(NotLanded::Judged(judgement)) => *judgement,
        Err(NotLanded::Error(error)) => return Err(error),
    };
    cycle::close(cycle, judgement).map(drop)
}

/// There is one only if the last monitor was killed.
fn last_heartbeat(cx: &Context) -> Option<jiff::Timestamp> {
    let file = cx.home.state.file(HEARTBEAT).metadata().ok()?;
    file.modified().ok()?.try_into().ok()
}

fn audit_worker(cycle: &mut OpenCycle<'_>, earlier: Option<TreeId>) -> Result<(), NotLanded> {
    if cycle.work.task().is_none() && cycle.space.settings.agent_picks {
        cycle::take_chosen_task(cycle)?;
    }
    cycle.earlier = earlier;
    let recorder = &cycle.space.recorder;
    let run = recorder.history(|history| history.runs);
    let transcript = recorder.state.transcript(run, cycle.record.cycle, "worker");
    if transcript.exists() {
        cycle.record.transcript = Some(transcript.display().to_string());
        cycle::count_cut_off(cycle, &transcript)?;
    }

    let audited = audit::after_agent(cycle, false);
    if !cycle.space.is_worktree() {
        sort_changes_since_death(cycle);
    }
    audited.map(drop)
}

/// What was written after the monitor died may be the worker's or the person's. It is listed and
/// gets a copy. Long after, the rule for changes after a halt applies.
fn sort_changes_since_death(cycle: &mut OpenCycle<'_>) {
    let space = cycle.space;
    let modified = |path: PathBuf| {
        path.symlink_metadata()
            .and_then(|file| file.modified())
            .ok()
    };
    let Some(died) = modified(space.state.file(HEARTBEAT)) else {
        return;
    };
    let written_after = |delay: Duration| -> Paths {
        let is_later = |path: &&String| modified(space.git.path(path)) > Some(died + delay);
        cycle
            .work
            .paths()
            .iter()
            .filter(is_later)
            .cloned()
            .collect()
    };

    let now = cycle.seen();
    let covers = space.covered_by(cycle.task.as_ref());
    let mut users = written_after(ORPHAN_LIFE);
    users.retain(|path| now.new.contains(path) && !covers(path));
    let counted = &written_after(3 * TICK) - &users;

    if !counted.is_empty() {
        let paths = text::join_limited(&counted, 12);
        cycle.say(&format!(
            "changed after the monitor was killed, and counted as the task's: {paths}"
        ));
    }
    cycle.work.ownership.leave_out(&users);
    cycle.work.ownership.mark_mended(counted);
}

/// What is new since the checks began may be theirs or the person's. Like anything that changes
/// after a halt, it is judged when the work is taken up again.
fn tidy_home(cycle: &mut OpenCycle<'_>, candidate: Option<&TreeId>) -> Result<(), NotLanded> {
    let space = cycle.space;
    let before = cycle.seen();
    if let Some(tree) = candidate {
        let (now, _) = side_effects::rescue(space, &before, &cycle.work.ownership)?;

        // A check may have been cut off with the work set aside.
        let is_wiped = |path: &&String| before.has(path) && !now.has(path);
        let wiped: Paths = cycle
            .work
            .paths()
            .iter()
            .filter(is_wiped)
            .cloned()
            .collect();
        if now.head == before.head {
            parked::lay_out_work(space, tree, &wiped)?;
        }
    }

    progress::retract(space, &cycle.record)?;
    audit::judge(cycle, &Paths::new(), false)
}

fn tidy_worktree(cx: &Context, cycle: &mut OpenCycle<'_>) -> Result<(), NotLanded> {
    let space = cycle.space;
    let before = cycle.seen();
    if space.git.resolve("HEAD")? == before.head && before.taken_at.is_some() {
        let after = side_effects::clear_up(space, &before, &cycle.work.ownership)?;
        cycle.work.observe(after.now);
    } else {
        gather_work(cx, space, &mut cycle.work)?;
        left_out::sort_out(cycle)?;
    }

    // The board may be half way through a landing, where not all of its differences from its base
    // are the worker's. Carrying those home could reopen a finished task, so only added tasks stay.
    let mut board = worktree::board::base(space)?;
    let changes = space
        .store
        .load()
        .and_then(|left| board.changes(&left))
        .unwrap_or_default();
    let piece = format!("{}_", cycle.id());
    let is_open = |task: &Task| task.status() != Status::Done && !task.id().starts_with(&piece);
    for change in changes {
        if change.before.is_none() && change.after.as_ref().is_some_and(is_open) {
            board.replay(&change)?;
        }
    }
    Ok(files::write(
        &space.store.path,
        board.text(),
        board.encoding,
    )?)
}

/// A worktree that was cut off in a rebase or a commit has its work in its head and its files
/// alike. Makes all of that uncommitted work.
fn gather_work(cx: &Context, space: &Workspace, work: &mut TaskWork) -> Result<()> {
    let head = space.git.require("HEAD")?;
    let tip = cx.home.git.require(cx.target_of(space.slot).tip_name())?;
    let mut base = space.git.merge_base(&head, &tip)?;
    // The person may have switched to a branch that lacks where the work began.
    if let (Some(began), Some(shared)) = (work.base(), &base)
        && space.git.is_ancestor(shared, began)?
        && space.git.is_ancestor(began, &head)?
    {
        base = Some(began.clone());
    }
    if base.as_ref() == Some(&head)
        && work.base() == Some(&head)
        && work.seen().is_some_and(|seen| seen.taken_at.is_some())
    {
        return Ok(());
    }

    if let Some(base) = &base {
        space.git.detach_head(base)?;
    }
    let now = snapshot::take(space)?;
    work.ownership.rebase(
        now.files
            .keys()
            .filter(|path| !space.is_ours(path))
            .cloned()
            .collect(),
    );
    work.set_base(base);
    work.observe(now);
    Ok(())
}

/// The commit was made, and only the record is left to write.
fn close_landed(mut cycle: OpenCycle<'_>, commit: CommitId) -> Result<()> {
    let space = cycle.space;
    if cycle.seen().taken_at.is_some() {
        side_effects::rescue(space, &cycle.seen(), &cycle.work.ownership)?;
    }
    // In a worktree, the first piece's work is on its branch already.
    if cycle.record.verdict == Verdict::Split && !space.is_worktree() {
        let first = space.store.load()?.get(&format!("{}_1", cycle.id()));
        cycle.pieces = first.ok().map(|first| vec![first]);
    }

    let reason = format!(
        "found as {} after the monitor was killed",
        git::short(&commit)
    );
    let judgement = Judgement::new(cycle.record.verdict, reason);
    cycle.record.commit = Some(commit);
    cycle::close(cycle, judgement).map(drop)
}

//! Takes over what version 1 left unfinished, once, under the run's lock.
//!
//! Its lists of paths are journalled anew as a base and a tree, and ordinary recovery then parks
//! them. Each step can be repeated after a kill, and a last line of the journal marks the end.

mod old_worktrees;

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use super::context::Context;
use super::{recover, survivors};
use crate::board::Status;
use crate::cycle::audit;
use crate::git::Paths;
use crate::journal::event::{Checkpoint, Event, Step};
use crate::journal::v1::{self, Holding};
use crate::model::record::{Notice, Verdict};
use crate::model::work::{BeforeCommits, TaskWork, Work};
use crate::model::{CHECKOUT, Slot};
use crate::util::error::{Error, IoContext, Result};
use crate::util::{copy, files, json, text};
use crate::workspace::{Worktree, board, kept, prepare, progress, uncommitted};

pub fn from_version_1(cx: &Context, was_killed: bool) -> Result<()> {
    let checkout = &cx.checkout;
    let mut places: BTreeMap<Slot, Arc<Worktree>> = old_worktrees::find(checkout)?;
    places.insert(CHECKOUT, checkout.clone());
    for place in places.values() {
        survivors::end(place, was_killed)?;
        end_experiment(place)?;
        place.mark_outputs(v1::byproducts(&place.state, &place.git.top))?;
    }

    let mut disputed = Paths::new();
    for (slot, old) in v1::holdings(&checkout.state)? {
        if let Some(held) = cx.recorder.held_in(slot) {
            disputed.extend(convert(
                cx,
                slot,
                places.get(&slot).map(|place| &**place),
                held,
                &old,
            )?);
        }
    }
    recover::all_slots(cx)?;

    places.remove(&CHECKOUT);
    for (slot, worktree) in &places {
        old_worktrees::remove(cx, *slot, worktree)?;
    }
    remove_old_state(checkout, &disputed)?;
    cx.recorder.record(Event::Migrated)?;
    if disputed.is_empty() {
        return Ok(());
    }

    let paths = text::join_limited(&disputed, 8);
    let cause = format!(
        "an earlier version left changes that may be yours as well as a worker's, in {paths}"
    );
    Err(Error::needs_person(cause)
        .hint("they stay as they are: commit or restore them, then run the loop again"))
}

/// An experiment had other versions of the task's files in place, and copies of its own.
fn end_experiment(place: &Worktree) -> Result<()> {
    #[derive(Default, serde::Deserialize)]
    struct List {
        paths: Paths,
    }

    let folder = place.state.file("swap");
    let list: List = json::load_or_default(&folder.join("list.json"));
    for name in &list.paths {
        let file = place.git.path(name);
        let hash = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(name.as_bytes()));
        let (own, trial) = (
            folder.join("own").join(&hash),
            folder.join("trial").join(&hash),
        );

        let found = fs::read(&file).ok();
        if found.is_some() && found != fs::read(&own).ok() && found != fs::read(trial).ok() {
            kept::move_aside(
                place,
                &file,
                &format!("{} was written during an experiment", text::line(name)),
            )?;
        }
        copy::remove_path(&file).to("remove", &file)?;
        if own.symlink_metadata().is_ok() {
            fs::create_dir_all(files::folder_of(&file))
                .and_then(|()| copy::copy_file(&own, &file))
                .to("write", &file)?;
            let _ = fs::File::open(&file)
                .and_then(|file| file.set_modified(std::time::SystemTime::now()));
        }
    }
    let _ = fs::remove_file(folder.join("list.json"));
    copy::remove_path(&folder).to("remove", &folder)
}

/// Journals a slot's work as a base and a tree. Returns the files that may be the person's too.
fn convert(
    cx: &Context,
    slot: Slot,
    place: Option<&Worktree>,
    mut held: TaskWork,
    old: &Holding,
) -> Result<Paths> {
    let open = cx
        .recorder
        .history(|history| history.open.get(&slot).cloned());
    if let Some(checkpoint) = &open
        && close_if_landed(cx, place, checkpoint, old)?
    {
        return Ok(Paths::new());
    }

    let mut disputed = Paths::new();
    match place {
        Some(checkout) if slot == CHECKOUT => {
            open.as_ref()
                .map_or(Ok(()), |checkpoint| mend_board(checkout, checkpoint, old))?;
            disputed = work_in_checkout(cx, &mut held, old, open.as_ref().map(|open| open.step))?;
        }
        Some(worktree) => held.work = old_worktrees::take_work(cx, worktree, &held, old)?,
        None => {}
    }

    let Some(Checkpoint { mut record, .. }) = open else {
        return cx.recorder.hold(slot, Some(&held)).map(|()| disputed);
    };
    record.verdict = Verdict::Interrupted;
    record.grade = None;
    record.reason = recover::CUT_OFF.to_owned();
    cx.recorder.record(Event::Cycle {
        slot,
        record: Box::new(record),
        work: Some(Box::new(held)),
    })?;
    Ok(disputed)
}

fn close_if_landed(
    cx: &Context,
    place: Option<&Worktree>,
    checkpoint: &Checkpoint,
    old: &Holding,
) -> Result<bool> {
    let (Some(seen), Some(tree)) = (&old.seen, &old.candidate) else {
        return Ok(false);
    };
    let mut checkpoint = checkpoint.clone();
    checkpoint.work.work = Some(Work {
        base: seen.head.clone(),
        tree: tree.clone(),
    });
    let Some(commit) = recover::find_landed(cx, &checkpoint)? else {
        return Ok(false);
    };

    let Checkpoint {
        slot, mut record, ..
    } = checkpoint;
    if let Some((worktree, store)) = place
        .filter(|_| slot != CHECKOUT)
        .zip(cx.target.claims.store())
    {
        board::hand_over_edits(worktree, store)?;
    }
    record.commit = Some(commit);
    cx.recorder.record(Event::Cycle {
        slot,
        record: Box::new(record),
        work: None,
    })?;
    Ok(true)
}

/// Undoes what a killed worker may not do to the board, and the marks of a commit that was not made.
fn mend_board(checkout: &Worktree, checkpoint: &Checkpoint, old: &Holding) -> Result<()> {
    let id = checkpoint.work.task.as_deref();
    audit::board::audit(checkout, id, old.base.as_deref(), false)?;
    checkout.state.clear_baseline();

    let Some(id) = id.filter(|_| checkpoint.step == Step::Commit) else {
        return Ok(());
    };
    progress::retract(checkout, &checkpoint.record)?;
    checkout.store.mark(|board| match board.status_of(id) {
        Some(Status::Done) => board.set_status(id, &Status::InProgress).map(drop),
        _ => Ok(()),
    })
}

/// Sets `held.work` to the task's own files. It was cut off in this `step`, if in any.
fn work_in_checkout(
    cx: &Context,
    held: &mut TaskWork,
    old: &Holding,
    step: Option<Step>,
) -> Result<Paths> {
    let checkout = &cx.checkout;
    let git = &checkout.git;
    let status = git.status()?;
    let mut own = old.paths.clone();
    let mut disputed = &old.mixed | &old.exposed;

    if let (Some(Step::Worker), Some(seen)) = (step, &old.seen) {
        let has_changed = |path: &String, then: &String| v1::fingerprint(&git.path(path)) != *then;
        let users = seen
            .files
            .iter()
            .chain(&seen.ignored)
            .filter(|(path, _)| !own.contains(*path) && !checkout.is_ours(path));
        disputed.extend(
            users
                .filter(|(path, then)| has_changed(path, then))
                .map(|(path, _)| path.clone()),
        );

        let mut new = uncommitted::all(checkout, &status);
        new.retain(|path| !seen.files.contains_key(path) && !status.hidden.contains(path));
        disputed.extend(recover::written_long_after_kill(cx, &new));
        own.extend(uncommitted::fit_to_land(
            checkout,
            &status,
            &new,
            &Paths::new(),
        )?);
    }
    own.retain(|path| !disputed.contains(path));
    let uncommitted: Paths = status.uncommitted().cloned().collect();
    if step != Some(Step::Worker) {
        disputed = &disputed & &uncommitted;
    }

    checkout.track(status.head.as_deref())?;
    checkout.take(&own)?;
    if let (Some(Step::Gate | Step::Commit), Some(candidate)) = (step, &old.candidate) {
        // A check or a hook may have been cut off with the work set aside.
        let wiped = &own - &uncommitted;
        checkout.write(&git.entries(Some(candidate), &wiped)?)?;
    }
    let work = Work {
        base: status.head,
        tree: checkout.tree()?,
    };

    if old.leaving || old.arriving.is_some() {
        let head = git.or_empty_tree(work.base.as_deref())?;
        kept::keep_undone(
            checkout,
            "the part of a parked task that was still in your checkout",
            &head,
            &work.tree,
        )?;
        prepare::take_out(checkout, &work)?;
    } else if let Some(seen) = &old.seen {
        held.work = Some(work);
        held.branch.clone_from(&seen.branch);
        held.before_commits = old.committed.then(|| BeforeCommits {
            base: old.base.clone(),
            swept: old.swept.clone(),
        });
    }
    held.summary.take_if(|_| !disputed.is_empty());
    Ok(disputed)
}

fn remove_old_state(checkout: &Worktree, disputed: &Paths) -> Result<()> {
    let copies = checkout.state.file("theirs");
    if copies.exists() {
        let kept = checkout
            .state
            .kept_path("your-files-before-the-upgrade", b"")?;
        copy::move_path(&copies, &kept)?;
        if !disputed.is_empty() {
            let what = format!(
                "your uncommitted files, as they were before the last worker, are in {}",
                files::shown(&kept)
            );
            checkout.notice(Notice::new(what, "delete that when you miss nothing").about(&kept))?;
        }
    }

    let candidates = checkout.git.run(&[
        "for-each-ref",
        "--format=%(refname)",
        "refs/ralph/candidates/",
    ])?;
    for name in candidates.lines() {
        checkout.git.run(&["update-ref", "-d", name])?;
    }
    for name in ["byproducts.json", "work"] {
        let _ = copy::remove_path(&checkout.state.file(name));
    }
    Ok(())
}

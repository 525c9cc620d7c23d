//! Version 1's worktrees, which were linked ones of git's. Each is emptied and removed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::board::store::Store;
use crate::git::{CommitId, Git, Paths};
use crate::journal::v1::Holding;
use crate::model::Slot;
use crate::model::work::{TaskWork, Work};
use crate::run::context::Context;
use crate::util::error::Result;
use crate::util::{copy, files};
use crate::workspace::{Worktree, board, kept, left_out, parked, submodules, uncommitted};

fn folder(checkout: &Worktree) -> PathBuf {
    let key = xxhash_rust::xxh3::xxh3_64(checkout.state.path.as_os_str().as_encoded_bytes()) as u32;
    let name = format!("{}-{key:08x}", files::name_of(&checkout.git.top));
    files::state_home().join("ralphloop/desks").join(name)
}

pub fn find(checkout: &Arc<Worktree>) -> Result<BTreeMap<Slot, Arc<Worktree>>> {
    follow_moved_repository(checkout)?;
    let mut found = BTreeMap::new();
    for top in files::entries(&folder(checkout)) {
        let (Ok(slot), Some(board)) = (files::name_of(&top).parse(), &checkout.board) else {
            continue;
        };
        let _ = checkout
            .git
            .run(&["worktree", "repair", &top.to_string_lossy()]);
        let top = top.canonicalize().unwrap_or(top);

        // git keeps a worktree locked until it is fully made.
        let is_ours =
            |git: Git| git.common == checkout.git.common && !git.dir.join("locked").exists();
        if Git::at(&top).is_some_and(is_ours) {
            let store = Store {
                path: top.join(board),
            };
            found.insert(
                slot,
                Worktree::open(store, checkout.settings.clone(), checkout.recorder.clone())?,
            );
        }
    }
    Ok(found)
}

/// The folder's name depends on where the repository is. A copy of a repository leaves the
/// original's worktrees alone.
fn follow_moved_repository(checkout: &Worktree) -> Result<()> {
    for entry in files::entries(&checkout.git.common.join("worktrees")) {
        let link = PathBuf::from(
            files::read(&entry.join("gitdir"))
                .unwrap_or_default()
                .trim_end(),
        );
        let top = files::folder_of(&link);
        let state = checkout
            .git
            .common
            .join(format!("ralphloop/worktree-{}", files::name_of(&entry)));
        let is_for_this_board = state.join(files::name_of(&checkout.state.path)).exists();
        let is_old = top
            .ancestors()
            .nth(2)
            .is_some_and(|all| all.ends_with("ralphloop/desks"));

        let target = files::read(&link)
            .ok()
            .and_then(|text| Some(text.trim_end().strip_prefix("gitdir: ")?.to_owned()));
        let has_lost_its_repository = target.is_some_and(|target| !Path::new(&target).exists());
        let new_top = folder(checkout).join(files::name_of(top));
        if is_old && is_for_this_board && has_lost_its_repository && !new_top.exists() {
            copy::move_path(top, &new_top)?;
        }
    }
    Ok(())
}

/// The work of the task that a worktree held, unless its branch has all of it. The tasks that its
/// worker filed go to the board.
pub fn take_work(
    cx: &Context,
    worktree: &Worktree,
    held: &TaskWork,
    old: &Holding,
) -> Result<Option<Work>> {
    if let (Ok(base), Ok(left), Some(store)) = (
        board::base(&worktree.state).load(),
        worktree.store.load(),
        cx.target.claims.store(),
    ) {
        store.mark(|board| board::add_new_tasks(board, &base, &left, held.id()))?;
    }
    let work = snapshot(cx, worktree, old)?;
    keep_leftovers(worktree, held.id(), &work)?;
    mark_as_emptied(worktree)?;

    let is_on_branch = old.seen.is_none() || old.leaving;
    Ok(Some(work).filter(|_| !is_on_branch))
}

const EMPTIED: &str = "emptied";

fn mark_as_emptied(worktree: &Worktree) -> Result<()> {
    files::write(&worktree.state.file(EMPTIED), "", files::Encoding::Utf8)
}

fn snapshot(cx: &Context, worktree: &Worktree, old: &Holding) -> Result<Work> {
    let status = worktree.git.status()?;
    let changed = &uncommitted::all(worktree, &status) - &old.exposed;
    let changed = uncommitted::fit_to_land(worktree, &status, &changed, &Paths::new())?;
    worktree.track(status.head.as_deref())?;
    worktree.take(&(&changed | &old.paths))?;

    let work = Work {
        base: base(cx, worktree, old)?,
        tree: worktree.tree()?,
    };
    Ok(parked::rebase(worktree, &work, work.base.as_ref())?.0)
}

/// The head may be a worker's commit, or one of ours that was about to land.
fn base(cx: &Context, worktree: &Worktree, old: &Holding) -> Result<Option<CommitId>> {
    let git = &worktree.git;
    let head = git.require("HEAD")?;
    let Some(began) = &old.base else {
        return Ok(Some(head));
    };
    let tip = cx.checkout.git.resolve(cx.target.destination.tip_name())?;
    let shared = tip
        .map(|tip| git.merge_base(&head, &tip))
        .transpose()?
        .flatten();
    match shared {
        Some(shared) if !git.is_ancestor(&shared, began)? => Ok(Some(shared)),
        _ => Ok(Some(began.clone())),
    }
}

fn keep_leftovers(worktree: &Worktree, id: &str, work: &Work) -> Result<()> {
    submodules::set_aside(worktree, id, work)?;
    let status = worktree.status()?;
    let mut ignored = left_out::ignored_leftovers(worktree, &status, &Paths::new());
    ignored.retain(|_, reason| *reason == left_out::Reason::Ignored);

    let mut paths = &uncommitted::all(worktree, &status) & &status.untracked;
    paths.extend(ignored.into_keys());
    kept::keep_leftovers(worktree, &worktree.git.top, id, &paths)
}

/// Its task is on a branch by now. Changes in one that held no task are the person's.
pub fn remove(cx: &Context, slot: Slot, worktree: &Worktree) -> Result<()> {
    if !worktree.state.file(EMPTIED).exists() {
        let work = snapshot(cx, worktree, &Holding::default())?;
        keep_leftovers(worktree, "", &work)?;
        if !worktree.changes(&work)?.is_empty() {
            let rescued = TaskWork::of(&format!("rescued-{slot}"), Default::default());
            let branch = parked::save(
                worktree,
                &rescued,
                &work,
                "These changes were found in a worktree between tasks.",
            )?;
            cx.recorder.say(&format!(
                "changes found in {} are on the branch {branch}",
                worktree.git.top.display()
            ));
        }
        mark_as_emptied(worktree)?;
    }

    let top = &worktree.git.top;
    cx.checkout.git.run(&[
        "worktree",
        "remove",
        "--force",
        "--force",
        &top.to_string_lossy(),
    ])?;
    let _ = copy::remove_path(files::folder_of(&worktree.state.path));
    let _ = std::fs::remove_dir(files::folder_of(top));
    Ok(())
}

//! Where worktrees are: outside the checkout, since tools look for a project in the folders above.
//!
//! A slot's folder repeats the way to the checkout, such as `code/app`. Each folder on that way
//! links to the checkout's neighbours, so that `../shared-lib` resolves as it does for the person.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use super::{Worktree, clone};
use crate::git::Git;
use crate::journal::state::StateFolder;
use crate::model::work::TaskWork;
use crate::model::{CHECKOUT, LOOKING, Slot};
use crate::util::error::{IoContext, Result};
use crate::util::mirror::Listing;
use crate::util::{copy, files};

/// Holds the worktrees of one checkout and board, each under its slot's number.
pub fn folder(checkout: &Git, state: &StateFolder) -> PathBuf {
    let key = xxhash_rust::xxh3::xxh3_64(state.path.as_os_str().as_encoded_bytes()) as u32;
    let all = real(&files::state_home()).join("ralphloop/worktrees");
    all.join(format!(
        "{}-{key:08x}",
        files::name_of(&checkout.top).replace(' ', "-")
    ))
}

pub fn slot_folder(checkout: &Worktree, slot: Slot) -> PathBuf {
    folder(&checkout.git, &checkout.state).join(slot.to_string())
}

/// A path without symlinks, as far as it exists.
fn real(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Err(_), Some((parent, name))) => real(parent).join(name),
        (found, _) => found.unwrap_or(path.to_owned()),
    }
}

/// The innermost folder above the checkout that holds the worktrees too.
fn shared_ancestor<'t>(top: &'t Path, slot_folder: &Path) -> &'t Path {
    let mut above = top.ancestors().skip(1);
    above
        .find(|folder| slot_folder.starts_with(folder))
        .unwrap_or(top)
}

pub fn top(checkout: &Worktree, slot: Slot) -> PathBuf {
    let slot_folder = slot_folder(checkout, slot);
    let top = &checkout.git.top;
    let way = top.strip_prefix(shared_ancestor(top, &slot_folder));
    slot_folder.join(way.expect("an ancestor is a prefix"))
}

/// Where to run checks outside any task: in the first slot that holds nobody's unfinished work.
pub fn slot_for_checks(checkout: &Worktree) -> Slot {
    if checkout.settings.works_in_checkout() {
        return CHECKOUT;
    }
    checkout.recorder.history(|history| {
        let is_spare =
            |slot: &Slot| !history.held.contains_key(slot) && !history.halted.contains_key(slot);
        (1..).find(is_spare).expect("there is no end of slots")
    })
}

/// The slots that have a worktree.
pub fn slots(checkout: &Worktree) -> Vec<Slot> {
    let folders = files::entries(&folder(&checkout.git, &checkout.state));
    let slots = folders
        .iter()
        .filter_map(|path| files::name_of(path).parse().ok());
    slots
        .filter(|slot| *slot < LOOKING && top(checkout, *slot).is_dir())
        .collect()
}

/// Makes a slot's folders, and returns its worktree's top.
pub(super) fn make(checkout: &Worktree, slot: Slot) -> Result<PathBuf> {
    let top = top(checkout, slot);
    if !top.is_dir() {
        let state = checkout.state.worktree_folder(slot);
        copy::remove_path(&state).to("remove", &state)?;
    }
    // Copies of secrets go there.
    let mut builder = fs::DirBuilder::new();
    builder
        .recursive(true)
        .mode(0o700)
        .create(&top)
        .to("make", &top)?;

    let slot_folder = slot_folder(checkout, slot);
    let ours = top
        .ancestors()
        .skip(1)
        .take_while(|folder| folder.starts_with(&slot_folder));
    for (ours, theirs) in ours.zip(checkout.git.top.ancestors().skip(1)) {
        link_neighbours(theirs, ours, ours == slot_folder)?;
    }
    Ok(top)
}

/// With `is_shared`, `theirs` is above the worktree too, so tools find its own files by themselves.
fn link_neighbours(theirs: &Path, ours: &Path, is_shared: bool) -> Result<()> {
    for neighbour in files::entries(theirs) {
        let name = files::name_of(&neighbour);
        let link = ours.join(neighbour.file_name().unwrap_or_default());
        let is_found_anyway = is_shared && (name.starts_with('.') || name.ends_with(".md"));
        if name == ".git" || is_found_anyway || ours.starts_with(&neighbour) {
            continue;
        }

        if name == ".claude" {
            // Claude Code reads a parent's rules, but not through a link.
            let rules = Listing::of(&neighbour.join("rules"));
            rules.mirror_to(&link.join("rules"), &Default::default())?;
        } else if link.symlink_metadata().is_err() {
            symlink(&neighbour, &link).to("make", &link)?;
        }
    }
    Ok(())
}

/// The top of the worktree that holds some work, unless that is gone. The repository may have been
/// moved since, or be a copy of the one that made it.
pub fn holding(checkout: &Git, slot: Slot, work: &TaskWork) -> Option<PathBuf> {
    if slot == CHECKOUT {
        return Some(checkout.top.clone());
    }
    let top = PathBuf::from(work.folder.as_ref()?);
    let is_ours = top.join(".git").exists() && !clone::is_of_another_repository(&top, checkout);
    is_ours.then_some(top)
}

/// Whether a worktree is where its slot's would be made today.
pub fn is_where_expected(worktree: &Worktree) -> bool {
    worktree.is_checkout() || worktree.git.top == top(worktree.origin(), worktree.slot)
}

/// The checkout's board, if `board` is the copy in one of our worktrees.
pub fn checkouts_board(board: &Path) -> Option<PathBuf> {
    let mut git_folders = board.ancestors().map(|folder| folder.join(".git"));
    let git_folder = git_folders.find(|folder| folder.exists())?;
    let path = PathBuf::from(files::read(&git_folder.join(clone::CHECKOUTS_BOARD)).ok()?);
    path.exists().then_some(path)
}

/// Deletes a worktree that holds nothing of anybody's.
pub fn remove(worktree: &Worktree) -> Result<()> {
    let checkout = worktree.origin();
    let mut folders = vec![
        worktree.git.top.clone(),
        checkout.state.worktree_folder(worktree.slot),
    ];
    if is_where_expected(worktree) {
        folders.push(slot_folder(checkout, worktree.slot));
    }
    for path in &folders {
        copy::remove_path(path).to("remove", path)?;
    }
    let _ = fs::remove_dir(folder(&checkout.git, &checkout.state));
    Ok(())
}

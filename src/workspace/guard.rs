//! Protects the person's files while an agent, a check or a hook runs in their checkout.
//!
//! Their uncommitted and ignored files are copied first, and never land. One that is then thrown
//! away is put back. If one is overwritten, its copy is kept for good.

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use super::copies::{self, Copied};
use super::survey::{self, Kind};
use super::{Worktree, kept, submodules, to_copy};
use crate::git::index::OwnIndex;
use crate::git::names::on_disk;
use crate::git::objects::paths_of;
use crate::git::status::Status;
use crate::git::{Paths, TreeId};
use crate::journal::state::StateFolder;
use crate::util::error::Result;
use crate::util::mirror::{Listing, Version};
use crate::util::sync::lock;
use crate::util::{copy, text};

const FOLDER: &str = "guard";

/// Files as we saw them overwritten. The person's own version is kept already, so a check that
/// rewrites a database for each task costs one copy.
static OVERWRITTEN: Mutex<Vec<(String, Version)>> = Mutex::new(Vec::new());

fn copy_of(checkout: &Worktree, name: &str) -> PathBuf {
    checkout.state.file(FOLDER).join(on_disk(name))
}

/// Takes all that is uncommitted for the person's, but for the task's `own` files, and copies it.
pub fn begin(checkout: &Worktree, status: &Status, own: &Paths) -> Result<()> {
    let mut found = survey::of(checkout, status);
    let tool_folders = survey::untracked_tool_folders(checkout, status);
    let inner = submodules::uncommitted_inside(checkout, status);
    for name in status.uncommitted().chain(&inner) {
        let is_folder = checkout.git.path(name).is_dir() && !checkout.git.path(name).is_symlink();
        if !tool_folders.iter().any(|folder| name.starts_with(folder)) {
            found.insert(
                name.clone(),
                if is_folder { Kind::Unread } else { Kind::File },
            );
        }
    }
    found.retain(|name, _| {
        !own.contains(name) && !checkout.is_ours(name) && !checkout.is_output(name)
    });

    let wanted = to_copy::within_limits(checkout, found.clone()).wanted;
    checkout.state.private_folder(FOLDER)?;
    let has_tracked_changes = found.keys().any(|name| status.tracked.contains(name));
    let staged = has_tracked_changes.then(|| staged_tree(checkout)).flatten();
    copies::update(checkout, |copies| {
        copies.staged = status.head.clone().zip(staged);
        copies.files.clear();
        for (name, kind) in found {
            let is_tracked = status.tracked.contains(&name) || inner.contains(&name);
            let mut here = Version::ABSENT;
            if kind == Kind::File {
                let listing = Listing::of(&checkout.git.path(&name));
                here = listing.version();
                if is_tracked || wanted.contains_key(&name) {
                    listing.mirror_to(&copy_of(checkout, &name), &Default::default())?;
                }
            }
            let source = (here, None);
            copies.files.insert(
                name,
                Copied {
                    kind,
                    here,
                    source,
                    is_tracked,
                },
            );
        }
        Ok(())
    })
}

/// Puts back what was thrown away, keeps the person's version of what was overwritten, and returns
/// the overwritten files.
pub fn rescue(checkout: &Worktree) -> Result<Paths> {
    let overwritten = rescue_files(checkout)?;
    stage_again(checkout)?;
    Ok(overwritten)
}

/// What the person's index holds. There is no such tree during a conflict.
fn staged_tree(checkout: &Worktree) -> Option<TreeId> {
    let index = OwnIndex::empty(&checkout.git);
    index
        .copy_real_index(&Default::default())
        .and_then(|()| index.write_tree())
        .ok()
}

/// A version that the person had only staged is on no disk.
fn stage_again(checkout: &Worktree) -> Result<()> {
    let git = &checkout.git;
    let Some((head, staged)) = checkout.copies().staged.clone() else {
        return Ok(());
    };
    let mut lost = git.diff(Some(&head), &staged)?;
    lost.retain(|entry| checkout.copies().holds(&entry.path));
    if lost.is_empty() || git.resolve("HEAD")? != Some(head) {
        return Ok(());
    }
    let still_there = git.entries(staged_tree(checkout).as_deref(), &paths_of(&lost))?;
    lost.retain(|entry| !still_there.contains(entry));
    git.stage(&lost)
}

fn rescue_files(checkout: &Worktree) -> Result<Paths> {
    let mut changed = checkout.copies().files.clone();
    changed.retain(|name, copied| {
        let path = checkout.git.path(name);
        let has_other_content = || fs::read(&path).ok() != fs::read(copy_of(checkout, name)).ok();
        let is_file = copied.kind == Kind::File && !crate::model::kinds::is_litter(name);
        is_file && Version::at(&path) != copied.here && has_other_content()
    });
    if changed.is_empty() {
        return Ok(Paths::new());
    }

    let now = checkout.git.status()?;
    let mut still_changed = &now.unstaged | &submodules::uncommitted_inside(checkout, &now);
    // A hook checks files out of our own index, which has the head's version.
    let tracked: Paths = changed
        .keys()
        .filter(|name| now.unstaged.contains(*name))
        .cloned()
        .collect();
    let committed = checkout.git.entries(now.head.as_deref(), &tracked)?;
    for entry in checkout.git.entries_on_disk(&tracked)? {
        if committed.contains(&entry) {
            still_changed.remove(&entry.path);
        }
    }

    let mut put_back = Paths::new();
    let mut overwritten = Paths::new();
    for (name, copied) in &changed {
        let path = checkout.git.path(name);
        let copy = copy_of(checkout, name);
        let is_reverted = copied.is_tracked && !still_changed.contains(name);
        if copy.symlink_metadata().is_ok() && (is_reverted || !checkout.git.has_on_disk(name)) {
            Listing::of(&copy).mirror_to(&path, &Default::default())?;
            put_back.insert(name.clone());
        } else {
            overwritten.insert(name.clone());
        }
    }

    if !put_back.is_empty() {
        let paths = text::join_limited(&put_back, 5);
        checkout.say(&format!(
            "put back your uncommitted changes, which had been thrown away: {paths}"
        ));
    }
    let mut to_keep = Vec::new();
    for name in &overwritten {
        let mut known = lock(&OVERWRITTEN);
        known.push((name.clone(), Version::at(&checkout.git.path(name))));
        let theirs = changed[name].here;
        if !known.contains(&(name.clone(), theirs)) && theirs != Version::ABSENT {
            to_keep.push((name, copy_of(checkout, name)));
        }
    }
    kept::keep_users_files(checkout, &to_keep)?;
    Ok(overwritten)
}

/// Whether a path is one that the guard took for the person's.
pub fn holds(checkout: &Worktree, path: &str) -> bool {
    checkout.is_checkout() && checkout.copies().holds(path)
}

/// The same for a process that only looks, at the checkout or the worktree with this `state`.
pub fn is_the_persons(state: &StateFolder) -> impl Fn(&str) -> bool + use<> {
    let copies = copies::Copies::load(state);
    move |path| copies.holds(path)
}

/// Removes the copies, unless a cycle is still open: its recovery needs them.
pub fn end(checkout: &Worktree) -> Result<()> {
    if checkout
        .recorder
        .history(|history| history.open.contains_key(&checkout.slot))
    {
        return Ok(());
    }
    copies::update(checkout, |copies| {
        copies.files.clear();
        Ok(())
    })?;
    let _ = copy::remove_path(&checkout.state.file(FOLDER));
    Ok(())
}

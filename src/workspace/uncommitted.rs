//! The person's uncommitted changes in the checkout.

use super::{Worktree, copies, left_out, survey, to_copy};
use crate::git::Paths;
use crate::git::names::folders_of;
use crate::git::status::Status;
use crate::util::error::Result;

/// All of them, but for our own files and what tools and checks made.
pub fn all(checkout: &Worktree, status: &Status) -> Paths {
    let tool_folders = survey::untracked_tool_folders(checkout, status);
    let is_users = |path: &&String| {
        let is_tools = folders_of(path).any(|folder| tool_folders.contains(folder));
        !is_tools && !checkout.is_ours(path) && !checkout.is_output(path)
    };
    status.uncommitted().filter(is_users).cloned().collect()
}

/// The same without what `init` writes and this machine's settings, which a worktree gets anyway.
pub fn work_in_progress(checkout: &Worktree, status: &Status) -> Paths {
    let mut paths = all(checkout, status);
    paths.retain(|path| {
        !to_copy::is_local_setting(checkout, status, path) && !path.ends_with(".gitattributes")
    });
    paths
}

/// Those of `paths` that may be committed: no new secret or large file that is not `named`.
pub fn fit_to_land(
    checkout: &Worktree,
    status: &Status,
    paths: &Paths,
    named: &Paths,
) -> Result<Paths> {
    let (mut new, tracked): (Paths, Paths) =
        paths.iter().cloned().partition(|path| status.is_new(path));
    left_out::sort_out(checkout, status, &mut new, named)?;
    Ok(&new | &tracked)
}

/// The person's files, ignored ones too, that writing `paths` would overwrite.
pub fn in_the_way(checkout: &Worktree, status: &Status, paths: &Paths) -> Paths {
    let is_in_the_way = |path: &&String| {
        let folder = format!("{}/", path.trim_end_matches('/'));
        let is_in_place_of_folder = paths
            .range(folder.clone()..)
            .next()
            .is_some_and(|next| next.starts_with(&folder));
        let is_under_a_file =
            folders_of(path).any(|folder| paths.contains(folder.trim_end_matches('/')));
        paths.contains(*path) || is_in_place_of_folder || is_under_a_file
    };
    let (ignored_folders, ignored_files): (Paths, Paths) = status
        .ignored
        .iter()
        .cloned()
        .partition(|path| path.ends_with('/'));
    let mut found: Paths = status
        .uncommitted()
        .chain(&ignored_files)
        .filter(is_in_the_way)
        .cloned()
        .collect();

    let is_ignored = |path: &&String| {
        folders_of(&format!("{path}/")).any(|folder| ignored_folders.contains(folder))
    };
    found.extend(
        paths
            .iter()
            .filter(is_ignored)
            .filter(|path| checkout.git.has_on_disk(path))
            .cloned(),
    );
    found.retain(|path| !checkout.is_ours(path));
    found
}

/// Makes some of them part of the work in a worktree.
pub fn take_into(worktree: &Worktree, paths: &Paths) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    copies::forget(worktree, paths)?;
    worktree.forget_outputs(paths)?;
    if worktree.is_checkout() {
        return worktree.take(paths);
    }
    let entries = worktree.origin().git.entries_on_disk(paths)?;
    worktree.lay_out(&worktree.git.tree_with(Some(&worktree.tree()?), &entries)?)
}

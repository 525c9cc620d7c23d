//! Submodules, and other repositories inside a work tree.
//!
//! A commit holds only a link to a submodule's commit, so a change in one counts for nothing until
//! the submodule's own remote has it.

use super::{Worktree, kept};
use crate::git::objects::Entry;
use crate::git::status::Status;
use crate::git::upstream::PATIENCE;
use crate::git::{Git, Paths};
use crate::model::work::Work;
use crate::util::error::{Result, exit};
use crate::util::text;

/// The paths that `.gitmodules` lists.
pub fn registered(git: &Git) -> Result<Paths> {
    if !git.top.join(".gitmodules").exists() {
        return Ok(Paths::new());
    }
    let list = [
        "config",
        "-z",
        "--file",
        ".gitmodules",
        "--get-regexp",
        r"^submodule\..*\.path$",
    ];
    let listing = git.call(&list).text_if_any()?.unwrap_or_default();

    let paths = listing
        .split('\0')
        .filter_map(|entry| entry.split_once('\n'));
    Ok(paths.map(|(_, path)| path.to_owned()).collect())
}

/// The uncommitted files inside the checkout's submodules, from its top.
pub(super) fn uncommitted_inside(checkout: &Worktree, status: &Status) -> Paths {
    let mut paths = Paths::new();
    for name in &status.dirty_submodules {
        let inner = Git::at(&checkout.git.path(name)).and_then(|inner| inner.status().ok());
        paths.extend(
            inner
                .iter()
                .flat_map(Status::uncommitted)
                .map(|path| format!("{name}/{path}")),
        );
    }
    paths
}

/// The submodules that some `changes` move to a commit which no remote has.
pub fn unpushed(git: &Git, changes: &[Entry]) -> Result<Paths> {
    let mut found = Paths::new();
    for entry in changes.iter().filter(|entry| entry.is_submodule()) {
        if let Some(inner) = Git::at(&git.path(&entry.path))
            && !inner.unpushed_commits(None, "HEAD")?.is_empty()
        {
            found.insert(entry.path.clone());
        }
    }
    Ok(found)
}

/// The submodules in which a task has changed anything, each with the commit that it began at.
fn changed(worktree: &Worktree, work: &Work) -> Result<Vec<(Entry, Git)>> {
    if !worktree.git.top.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let mut names = worktree.status()?.dirty_submodules;
    let changes = worktree.changes(work)?;
    names.extend(
        changes
            .into_iter()
            .filter(Entry::is_submodule)
            .map(|entry| entry.path),
    );
    names.retain(|name| !worktree.copies().holds(name));

    let mut links = worktree.git.entries(work.base.as_deref(), &names)?;
    links.retain(Entry::is_submodule);
    let with_repository =
        |link: Entry| Git::at(&worktree.git.path(&link.path)).map(|inner| (link, inner));
    Ok(links.into_iter().filter_map(with_repository).collect())
}

/// No branch of ours can hold a task's changes in a submodule, so they are kept as a patch.
fn keep_patches(worktree: &Worktree, id: &str, work: &Work) -> Result<()> {
    for (link, inner) in changed(worktree, work)? {
        let paths: Paths = inner.status()?.uncommitted().cloned().collect();
        let tree = inner.tree_with(Some("HEAD"), &inner.entries_on_disk(&paths)?)?;
        let what = format!(
            "the work of {} in the submodule {}",
            text::line(id),
            text::line(&link.path)
        );
        kept::keep_patch(
            worktree,
            &what,
            &link.path,
            &inner.patch(Some(&link.id), &tree)?,
        )?;
    }
    Ok(())
}

/// Keeps a task's changes in the submodules, and takes them out.
pub fn set_aside(worktree: &Worktree, id: &str, work: &Work) -> Result<()> {
    keep_patches(worktree, id, work)?;
    for (link, inner) in changed(worktree, work)? {
        inner.force_checkout(&link.id)?;
        inner.run(&["clean", "--quiet", "--force", "-d"])?;
    }
    Ok(())
}

/// Checks out a worktree's submodules. Those that the checkout has are taken from there, which
/// needs no network. One that cannot be had is an error only if the person has it themselves.
pub(super) fn check_out(worktree: &Worktree, keeps_changes: bool) -> Result<()> {
    let git = &worktree.git;
    let checkout = &worktree.origin().git;
    let registered = registered(git)?;
    if registered.is_empty() {
        return Ok(());
    }
    seed_all(git, checkout)?;

    let mut update = vec!["submodule", "--quiet", "update", "--init", "--recursive"];
    update.extend((!keeps_changes).then_some("--force"));
    let Err(error) = git.call(&update).within(PATIENCE).interruptible().done() else {
        return Ok(());
    };

    let has = |git: &Git, path: &str| git.path(path).join(".git").exists();
    let lacks_any = registered
        .iter()
        .any(|path| has(checkout, path) && !has(git, path));
    if lacks_any || error.exit == exit::INTERRUPTED {
        return Err(error.within("a worktree's submodules cannot be checked out"));
    }
    let warning = format!("warning: a worktree lacks a submodule: {}", error.cause);
    worktree.recorder.say_once(&warning);
    Ok(())
}

fn seed_all(git: &Git, checkout: &Git) -> Result<()> {
    for path in registered(git)? {
        if let Some(source) = Git::at(&checkout.path(&path))
            && git.path(&path).is_dir()
        {
            seed(git, &path, &source)?;
            seed_all(&Git::find(&git.path(&path))?, &source)?;
        }
    }
    Ok(())
}

fn seed(git: &Git, path: &str, source: &Git) -> Result<()> {
    let top = git.path(path);
    let is_new = Git::at(&top).is_none();
    if is_new {
        git.run(&["init", "--quiet", "--", path])?;
    }
    let inner = Git::find(&top)?;
    if is_new && let Some(url) = source.setting("remote.origin.url")? {
        inner.run(&["remote", "add", "origin", &url])?;
    }

    // What the person's copy knows to be pushed is what tells published work from the rest.
    let refs = ["+HEAD:refs/ralph/home", "+refs/remotes/*:refs/remotes/*"];
    let fetch = [
        "fetch",
        "--quiet",
        "--update-shallow",
        &source.top.to_string_lossy(),
    ];
    inner.run(&[&fetch[..], &refs].concat())?;
    if is_new {
        inner.force_checkout(&inner.require("refs/ralph/home")?)?;
        // As in any checkout, its `.git` is to be a file.
        git.run(&[
            "--literal-pathspecs",
            "submodule",
            "--quiet",
            "absorbgitdirs",
            "--",
            path,
        ])?;
    }
    Ok(())
}

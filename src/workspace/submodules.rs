//! Submodules, and other repositories inside a work tree.
//!
//! A commit holds only a link to a submodule's commit, so a change in one counts for nothing until
//! the submodule's own remote has it.

use std::collections::BTreeMap;

use super::{Workspace, kept, layout};
use crate::git::index::OwnIndex;
use crate::git::objects::Entry;
use crate::git::upstream::PATIENCE;
use crate::git::{Git, Paths};
use crate::model::ownership::Ownership;

use crate::model::snapshot::Snapshot;
use crate::util::error::Result;
use crate::util::{files, text};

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

/// The task's uncommitted files inside other repositories, by the path of each repository.
fn changed_inside(space: &Workspace, own: &Ownership) -> BTreeMap<String, Paths> {
    let mut repositories: BTreeMap<String, Paths> = BTreeMap::new();
    for path in own.in_submodules() {
        let file = space.git.path(path.trim_end_matches('/'));
        let inner = Git::find(files::folder_of(&file)).ok();
        if let Some(name) = inner.and_then(|inner| space.git.name(&inner.top))
            && let Some(inside) = path.strip_prefix(&format!("{name}/"))
        {
            repositories
                .entry(name)
                .or_default()
                .insert(inside.to_owned());
        }
    }
    repositories
}

/// The repositories in which the task has changes that a fresh clone would not get. `changes` are
/// those of its candidate.
pub fn unpublished(space: &Workspace, own: &Ownership, changes: &[Entry]) -> Result<Paths> {
    let mut found: Paths = changed_inside(space, own).into_keys().collect();

    let moved = changes.iter().filter(|entry| entry.is_submodule());
    for path in moved.map(|entry| &entry.path).chain(own.in_own_commits()) {
        if let Some(inner) = Git::at(&space.git.path(path))
            && !inner.unpushed_commits(None, "HEAD")?.is_empty()
        {
            found.insert(path.clone());
        }
    }
    Ok(found)
}

/// Takes a task's changes out of the submodules. No branch of ours can hold them, so each
/// submodule's are kept as a patch.
pub fn set_aside(space: &Workspace, id: &str, own: &Ownership, now: &Snapshot) -> Result<()> {
    let moved = own.paths() & &now.live.submodules;
    let recorded = space.git.entries(now.head.as_deref(), &moved)?;

    let mut repositories = changed_inside(space, own);
    for entry in recorded.iter().filter(|entry| entry.is_submodule()) {
        repositories.entry(entry.path.clone()).or_default();
    }

    for (name, paths) in &repositories {
        let Some(inner) = Git::at(&space.git.path(name)) else {
            continue;
        };
        let Some(head) = inner.resolve("HEAD")? else {
            continue;
        };
        let link = recorded
            .iter()
            .find(|entry| entry.path == *name && entry.is_submodule());
        let start = link.map_or(&*head, |entry| &entry.id);

        let what = format!(
            "the work of {} in the submodule {}",
            text::line(id),
            text::line(name)
        );
        kept::keep_patch(space, &what, name, &patch(&inner, start, paths)?)?;
        let entries = inner.entries(Some(&head), paths)?;
        layout::lay_out(space, &inner, &entries)?;
        inner.stage(&entries, &inner.hidden()?)?;
        if *head != *start {
            inner.run(&["checkout", "--quiet", "--detach", start])?;
        }
    }
    Ok(())
}

/// All from the commit `start` to the head with `paths` as they are now.
fn patch(inner: &Git, start: &str, paths: &Paths) -> Result<Vec<u8>> {
    let index = OwnIndex::empty(inner)?;
    index.reset(Some("HEAD"))?;
    index.add(&Vec::from_iter(
        paths.iter().filter(|path| !path.ends_with('/')),
    ))?;

    let tree = index.write_tree()?;
    inner
        .call(&["diff-tree", "--patch", "--binary", start, &tree])
        .bytes()
}

/// Checks out the submodules of a tree of ours. Those that `home` has are taken from there, which
/// needs no network, and has commits that are not pushed yet.
pub fn check_out(git: &Git, home: &Git) -> Result<()> {
    let registered = registered(git)?;
    if registered.is_empty() {
        return Ok(());
    }

    for path in &registered {
        if let Some(source) = Git::at(&home.path(path))
            && git.path(path).is_dir()
        {
            seed(git, path, &source)?;
        }
    }
    let update = [
        "submodule",
        "--quiet",
        "update",
        "--init",
        "--recursive",
        "--force",
    ];
    git.call(&update).within(PATIENCE).interruptible().done()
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

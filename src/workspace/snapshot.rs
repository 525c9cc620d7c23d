//! Turns a worktree's files into a tree. What may not land comes back beside it, with the reason.

use std::path::PathBuf;

use super::left_out::{self, LeftOut, Reason};
use super::{Worktree, clone, copies, guard, kept, secrets, submodules};
use crate::browser::look;
use crate::git::names::folders_of;
use crate::git::objects::{Entry, paths_of};
use crate::git::status::Status;
use crate::git::{CommitId, Git, Paths};
use crate::model::kinds;
use crate::model::work::Work;
use crate::util::error::Result;
use crate::util::mirror::Version;
use crate::util::{copy, files, text};

pub struct Snapshot {
    pub work: Work,
    pub outside: Outside,
    /// Files that may hold conflict markers.
    pub conflicts: Paths,
}

/// The changes that the tree does not hold.
#[derive(Default)]
pub struct Outside {
    pub left_out: LeftOut,
    /// The person's files, or copies of them, that were changed although that matters: git would
    /// commit them, or the task names them.
    pub users_files: Paths,
    /// The submodules with changes that no commit of theirs holds.
    pub dirty_submodules: Paths,
}

/// The worktree as it is now. It held `work`, and the task names the files `named`.
pub fn take(worktree: &Worktree, work: &Work, named: &Paths) -> Result<Snapshot> {
    clone::repair(worktree)?;
    left_out::bring_back(worktree)?;
    // After a kill, the pictures that a worker asked for are still there.
    let _ = copy::remove_path(&worktree.exec.root.join(look::FOLDER));
    if !worktree.is_tracked() {
        worktree.track(Some(&work.tree))?;
    }
    let users_files = users_files(worktree, named)?;

    let mut status = worktree.status()?;
    let mut base = work.base.clone();
    // The person's branch never moves back, so commits made there stay.
    if worktree.is_checkout() && status.head != base {
        base.clone_from(&status.head);
        worktree.track(base.as_deref())?;
        untrack_committed_repositories(worktree, work.base.as_deref())?;
        status = worktree.status()?;
    }
    while flatten_repositories(worktree, &status)? {
        status = worktree.status()?;
    }

    // What a worker has committed in a worktree is as new as the rest.
    let head = std::mem::replace(&mut status.head, base.clone());
    let mut changed = status.unstaged.clone();
    let mut new = new_files(worktree, &status, named)?;
    let mut conflicts = follow_real_index(worktree, &mut changed, &mut new, named)?;
    changed.retain(|path| !worktree.copies().holds(path));
    new.retain(|path| {
        !worktree.copies().holds(path) && !worktree.is_output(path) && !worktree.is_ours(path)
    });
    new = &new - &copies::moved_among(worktree, &new);

    secrets::learn_workers(worktree, &status, &(&changed | &new))?;
    let mut left_out = left_out::sort_out(worktree, &status, &mut new, named)?;
    worktree.take(&(&changed | &new))?;
    keep_executable_bits(worktree, &new)?;

    let mut ignored = left_out::ignored_leftovers(worktree, &status, named);
    ignored.retain(|path, _| !new.contains(path) && !left_out.contains_key(path));
    left_out.extend(ignored);
    left_out.extend(
        new_empty_folders(worktree)?
            .into_iter()
            .map(|folder| (folder, Reason::EmptyFolder)),
    );
    worktree.outputs().left_by_worker = left_out.keys().cloned().collect();

    let mut work = Work {
        base,
        tree: worktree.tree()?,
    };
    status.head = head;
    if worktree.is_checkout() {
        unstage(worktree, &work, &left_out)?;
    } else {
        keep_stash(worktree)?;
        keep_side_branches(worktree, &status)?;
        conflicts.extend(squash_commits(worktree, &mut work, &status)?);
    }
    let mut dirty_submodules = status.dirty_submodules.clone();
    dirty_submodules.retain(|path| !worktree.copies().holds(path));
    Ok(Snapshot {
        work,
        outside: Outside {
            left_out,
            users_files,
            dirty_submodules,
        },
        conflicts,
    })
}

/// git commits only a link to a repository in a subfolder. Untracked again, its files can land.
fn untrack_committed_repositories(checkout: &Worktree, earlier_head: Option<&str>) -> Result<()> {
    let mut links = checkout.git.diff(earlier_head, &checkout.tree()?)?;
    links.retain(Entry::is_submodule);
    if links.is_empty() {
        return Ok(());
    }
    checkout.untrack(&(&paths_of(&links) - &submodules::registered(&checkout.git)?))
}

/// What a worker has staged and we leave out would be in the person's next commit.
fn unstage(checkout: &Worktree, work: &Work, left_out: &LeftOut) -> Result<()> {
    if left_out.is_empty() {
        return Ok(());
    }
    let mut staged = checkout.git.status()?.added;
    staged.retain(|path| {
        left_out.contains_key(path) || folders_of(path).any(|folder| left_out.contains_key(folder))
    });
    checkout
        .git
        .stage(&checkout.git.entries(work.base.as_deref(), &staged)?)
}

fn users_files(worktree: &Worktree, named: &Paths) -> Result<Paths> {
    let config = worktree.config_path();
    let is_of_interest = |path: &str| named.contains(path) || path == config;
    if worktree.is_checkout() {
        let mut overwritten = guard::rescue(worktree)?;
        let ignored = worktree.git.ignored_among(&overwritten)?;
        overwritten.retain(|path| !ignored.contains(path) || is_of_interest(path));
        return Ok(overwritten);
    }

    // What an earlier task generated is nobody's, so a task that names it may commit it.
    let is_generated = |copied: &copies::Copied| copied.source.0 == Version::ABSENT;
    let generated = copies::changed(worktree, |path, copied| {
        named.contains(path) && is_generated(copied)
    });
    copies::forget(worktree, &generated)?;

    let mut changed = copies::changed(worktree, |path, copied| {
        copied.is_tracked || is_of_interest(path)
    });
    if !changed.is_empty() {
        // One that `git checkout` took back to the commit holds no work.
        let unstaged = worktree.status()?.unstaged;
        let is_reverted =
            |path: &str| worktree.copies().files[path].is_tracked && !unstaged.contains(path);
        let reverted: Paths = changed
            .iter()
            .filter(|path| is_reverted(path))
            .cloned()
            .collect();
        copies::restore(worktree, |path| reverted.contains(path))?;
        changed = &changed - &reverted;
    }
    Ok(changed)
}

/// Keeps the changes to copies of the person's files, and makes the copies as they were.
pub fn set_users_files_aside(worktree: &Worktree, id: &str, paths: &Paths) -> Result<()> {
    if worktree.is_checkout() {
        return Ok(());
    }
    kept::keep_leftovers(worktree, &worktree.git.top, id, paths)?;
    copies::restore(worktree, |path| paths.contains(path))
}

/// The untracked files, the ignored ones that the task names, and new submodules.
fn new_files(worktree: &Worktree, status: &Status, named: &Paths) -> Result<Paths> {
    let mut new = status.untracked.clone();
    for path in named
        .iter()
        .filter(|path| worktree.git.path(path).is_file())
    {
        let holds_it =
            |entry: &String| entry == path || (entry.ends_with('/') && path.starts_with(entry));
        if status.ignored.iter().any(holds_it) {
            new.insert(path.clone());
        }
    }

    if new.iter().any(|path| path.ends_with('/')) {
        for submodule in submodules::registered(&worktree.git)? {
            if new.remove(&format!("{submodule}/")) {
                new.insert(submodule);
            }
        }
    }
    Ok(new)
}

/// Honours what a worker said through git: `git add --force` of an ignored file, `git rm --cached`
/// of one that is ignored now, and a sparse checkout, which deletes nothing. Returns the files that
/// a merge of its own left unmerged.
fn follow_real_index(
    worktree: &Worktree,
    changed: &mut Paths,
    new: &mut Paths,
    named: &Paths,
) -> Result<Paths> {
    let git = &worktree.git;
    let version = Version::at(&git.index_path());
    let known =
        worktree.with_tracked(|tracked| std::mem::replace(&mut tracked.real_index, version));
    let has_new_rules = changed
        .iter()
        .chain(new.iter())
        .any(|path| path.ends_with(".gitignore"));
    if version == Version::ABSENT || (version == known && !has_new_rules) {
        return Ok(Paths::new());
    }
    let Ok(real) = git.listing() else {
        return Ok(Paths::new());
    };
    let ours = worktree.with_tracked(|tracked| tracked.index.listing())?;

    let mut forced = git.ignored_among(real.all.difference(&ours.all))?;
    forced.retain(|path| git.is_committable(path));
    new.extend(forced);

    let mut dropped = git.ignored_among(ours.all.difference(&real.all))?;
    dropped.retain(|path| !named.contains(path) && !worktree.copies().holds(path));
    worktree.untrack(&dropped)?;

    let mut sparse = &*changed & &real.skip_worktree;
    sparse.retain(|path| !git.has_on_disk(path));
    worktree.revert(&sparse)?;
    changed.retain(|path| !dropped.contains(path) && !sparse.contains(path));
    Ok(real.unmerged)
}

/// With `core.fileMode` off, git would commit a new script as a file that cannot be run.
fn keep_executable_bits(worktree: &Worktree, new: &Paths) -> Result<()> {
    use std::os::unix::fs::MetadataExt;
    let is_executable = |path: &std::path::Path| {
        path.symlink_metadata()
            .is_ok_and(|file| file.is_file() && file.mode() & 0o100 != 0)
    };
    let programs: Vec<&String> = new
        .iter()
        .filter(|path| is_executable(&worktree.git.path(path)))
        .collect();

    // Some file systems call every file executable.
    if programs.is_empty() || is_executable(&worktree.origin().git.dir.join("HEAD")) {
        return Ok(());
    }
    worktree.change_index(|index| index.make_executable(&programs))
}

fn new_empty_folders(worktree: &Worktree) -> Result<Paths> {
    let since = worktree.copies().task.as_ref().map(|(_, since)| *since);
    let mut folders = left_out::empty_folders(worktree)?;
    folders.retain(|folder| {
        let made = worktree
            .git
            .path(folder)
            .metadata()
            .and_then(|folder| folder.modified());
        let made = made
            .ok()
            .and_then(|time| jiff::Timestamp::try_from(time).ok());
        let is_persons_too = !worktree.is_checkout() && worktree.origin().git.has_on_disk(folder);
        !worktree.copies().holds(folder)
            && !is_persons_too
            && (!worktree.is_checkout() || made > since)
    });
    Ok(folders)
}

/// Makes plain folders of the repositories that a worker made, as scaffolding tools do. git would
/// commit only a link to each, which no clone could follow. Says whether there were any.
fn flatten_repositories(worktree: &Worktree, status: &Status) -> Result<bool> {
    let mut has_moved_any = false;
    for folder in status.untracked.iter().filter(|path| path.ends_with('/')) {
        let name = folder.trim_end_matches('/');
        let own_git = worktree.git.path(name).join(".git");
        if !own_git.is_dir()
            || worktree.copies().holds(folder)
            || kinds::dependency_folder(folder).is_some()
            || submodules::registered(&worktree.git)?.contains(name)
        {
            continue;
        }

        let was = format!(
            "a worker made {} a repository of its own; its files are committed as files, without its .git",
            text::line(name)
        );
        kept::move_aside(worktree, &own_git, &was)?;
        has_moved_any = true;
    }
    Ok(has_moved_any)
}

/// A worktree's stash goes when its `.git` is next written.
fn keep_stash(worktree: &Worktree) -> Result<()> {
    let git = &worktree.git;
    while git.dir.join("refs/stash").exists() {
        let show = [
            "stash",
            "show",
            "--patch",
            "--binary",
            "--include-untracked",
            "--no-color",
        ];
        kept::keep_patch(
            worktree,
            "what a worker stashed",
            ".",
            &git.call(&show).bytes()?,
        )?;
        git.run(&["stash", "drop", "--quiet"])?;
    }
    Ok(())
}

/// So do the branches that were made there.
fn keep_side_branches(worktree: &Worktree, status: &Status) -> Result<()> {
    let git = &worktree.git;
    let made_here = files::entries(&git.dir.join("refs/heads"));
    let is_current = |path: &PathBuf| {
        status
            .branch
            .as_ref()
            .is_some_and(|branch| path.is_file() && path.ends_with(branch))
    };
    if made_here.iter().all(is_current) {
        return Ok(());
    }

    let list = [
        "for-each-ref",
        "--no-merged=HEAD",
        "--format=%(refname:short)",
        "refs/heads",
    ];
    for name in git
        .run(&list)
        .unwrap_or_default()
        .lines()
        .filter(|name| git.dir.join("refs/heads").join(name).is_file())
    {
        let tip = git.require(&format!("refs/heads/{name}"))?;
        let base = worktree
            .origin()
            .git
            .latest_known(&tip, status.head.as_deref())?;
        let what = format!(
            "the branch {}, which was made in a worktree,",
            text::line(name)
        );
        kept::keep_patch(worktree, &what, ".", &git.patch(base.as_deref(), &tip)?)?;
    }
    Ok(())
}

/// A task lands as one commit on its base. If the worker went to another commit of the person's,
/// its change is measured from there and moved. Returns the files that then conflict.
fn squash_commits(worktree: &Worktree, work: &mut Work, status: &Status) -> Result<Paths> {
    let branch = worktree.outputs().branch.clone();
    if status.head == work.base && status.branch == branch && worktree.git.unfinished().is_none() {
        return Ok(Paths::new());
    }

    let mut conflicts = Paths::new();
    if let Some(start) = starting_point(&worktree.origin().git, status, work)? {
        let merged = worktree
            .git
            .merge(Some(&start), work.base.as_deref(), &work.tree)?;
        let own_files = worktree
            .git
            .entries(work.base.as_deref(), &worktree.own_files())?;
        work.tree = worktree.git.tree_with(Some(&merged.tree), &own_files)?;
        worktree.check_out(&work.tree)?;
        conflicts = merged.conflicts;
    }
    clone::reset(worktree, work.base.as_deref(), branch.as_deref())?;
    Ok(conflicts)
}

/// The person's commit that the worker built on, if that is not the base.
fn starting_point(checkout: &Git, status: &Status, work: &Work) -> Result<Option<CommitId>> {
    let Some(head) = &status.head else {
        return Ok(None);
    };
    let start = checkout.latest_known(head, work.base.as_deref())?;
    Ok(start.filter(|start| Some(start) != work.base.as_ref()))
}

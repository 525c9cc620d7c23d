//! What a worker may leave behind that is not to be committed: secrets, dependencies, large files,
//! and what git ignores.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::PathBuf;

use super::survey::{self, Kind};
use super::{Worktree, secrets};
use crate::git::Paths;
use crate::git::names::{decode, folders_of};
use crate::git::status::Status;
use crate::model::kinds::{self, LARGE_BYTES};
use crate::model::record::Notice;
use crate::model::secret_values;
use crate::util::error::{IoContext, Result};
use crate::util::{copy, json, text};

/// How much of a file is read to see whether it is a key.
const KEY_BYTES: u64 = 16 << 10;

/// No more folders are searched for empty ones.
const MOST_FOLDERS: usize = 1000;

/// Why a new file does not land.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Secret,
    Large,
    Dependencies,
    /// A cache or the like, which nobody need hear of.
    Litter,
    Repository,
    Ignored,
    EmptyFolder,
}

/// By path. A folder's ends in a slash.
pub type LeftOut = BTreeMap<String, Reason>;

pub fn is_secret(worktree: &Worktree, path: &str) -> bool {
    if kinds::is_env_file(path) {
        return !worktree.git.path(path).is_dir();
    }
    if secret_values::is_login_file(path) {
        return !secrets::in_file(&worktree.git.path(path)).is_empty();
    }
    if !kinds::may_hold_key(path) {
        return false;
    }

    let path = worktree.git.path(path);
    let mut start = Vec::new();
    if path.symlink_metadata().is_ok_and(|file| file.is_file())
        && let Ok(file) = fs::File::open(path)
    {
        let _ = file.take(KEY_BYTES).read_to_end(&mut start);
    }
    kinds::holds_key(&String::from_utf8_lossy(&start))
}

/// Takes out of some `new` files those that may not land. A task's `named` files land all the same,
/// but for a secret that git ignores.
pub fn sort_out(
    worktree: &Worktree,
    status: &Status,
    new: &mut Paths,
    named: &Paths,
) -> Result<LeftOut> {
    let mut left_out = LeftOut::new();
    for folder in survey::untracked_tool_folders(worktree, status) {
        let before = new.len();
        if !named.contains(folder.trim_end_matches('/')) {
            new.retain(|path| !path.starts_with(&folder) || named.contains(path));
        }
        if new.len() < before {
            let marker = format!("{folder}{}", survey::VIRTUAL_ENV_MARKER);
            let is_installed =
                kinds::is_package_folder(&folder) || status.untracked.contains(&marker);
            let reason = if is_installed {
                Reason::Dependencies
            } else {
                Reason::Litter
            };
            left_out.insert(folder, reason);
        }
    }

    for path in new.iter() {
        if let Some(reason) = reason_against(worktree, path, named.contains(path))? {
            left_out.insert(path.clone(), reason);
        }
    }
    new.retain(|path| !left_out.contains_key(path));
    Ok(left_out)
}

fn reason_against(worktree: &Worktree, path: &String, is_named: bool) -> Result<Option<Reason>> {
    let git = &worktree.git;
    if path.ends_with('/') {
        return Ok(Some(Reason::Repository));
    }
    if kinds::is_tool_state(path) && !is_named {
        return Ok(Some(Reason::Litter));
    }
    if is_secret(worktree, path) {
        let is_wanted = is_named && git.ignored_among([path])?.is_empty();
        return Ok((!is_wanted).then_some(Reason::Secret));
    }

    let size = git
        .path(path)
        .symlink_metadata()
        .map_or(0, |file| file.len());
    let is_large = size > LARGE_BYTES && !is_named && !git.is_in_lfs(path)?;
    Ok(is_large.then_some(Reason::Large))
}

/// The ignored files that are neither copies, nor made by a tool or by the checks. A build folder
/// that the task's `named` files point into may hold source, so it counts.
pub fn ignored_leftovers(worktree: &Worktree, status: &Status, named: &Paths) -> LeftOut {
    let is_meant = |folder: &str| {
        let mut inside = named
            .iter()
            .filter(|path| format!("{path}/").starts_with(folder));
        inside.any(|path| !worktree.git.path(path).is_file())
    };

    let mut left_out = LeftOut::new();
    for (name, kind) in survey::of(worktree, status) {
        let reason = match kind {
            Kind::File | Kind::Unread => Reason::Ignored,
            Kind::Build if is_meant(&name) => Reason::Ignored,
            Kind::Folder if is_empty(worktree, &name) => Reason::EmptyFolder,
            _ => continue,
        };
        if !kinds::is_made_by_tools(&name)
            && !worktree.copies().holds(&name)
            && !worktree.was_output(&name)
        {
            left_out.insert(name, reason);
        }
    }
    left_out
}

fn is_empty(worktree: &Worktree, folder: &str) -> bool {
    fs::read_dir(worktree.git.path(folder)).is_ok_and(|mut entries| entries.next().is_none())
}

/// The folders with nothing in them, which git neither shows nor commits.
pub(super) fn empty_folders(worktree: &Worktree) -> Result<Paths> {
    let mut folders = worktree.with_tracked(|tracked| tracked.index.untracked_folders())?;
    let mut empty = Paths::new();
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = folders.pop() else { break };
        if kinds::dependency_folder(&folder).is_some() || folder.ends_with("/.git/") {
            continue;
        }
        if is_empty(worktree, &folder) {
            empty.insert(folder);
            continue;
        }

        let entries = fs::read_dir(worktree.git.path(&folder))
            .into_iter()
            .flatten()
            .flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(
            inner.map(|entry| format!("{folder}{}/", decode(entry.file_name().as_encoded_bytes()))),
        );
    }
    Ok(empty)
}

/// Tells the person what `who` made that git would commit, and we do not.
pub fn tell(worktree: &Worktree, who: &str, left_out: &LeftOut) -> Result<()> {
    let name_it = "a task that names it in `files` commits it";
    for (reason, why, next) in [
        (
            Reason::Secret,
            "it looks like a secret",
            format!("add it to .gitignore; {name_it}"),
        ),
        (
            Reason::Large,
            "it is over 50 MB",
            format!("ignore it, or use Git LFS; {name_it}"),
        ),
        (
            Reason::Dependencies,
            "it is a dependency folder",
            "add it to .gitignore".to_owned(),
        ),
        (
            Reason::Repository,
            "it is a repository of its own",
            "ignore it, or make it a submodule".to_owned(),
        ),
    ] {
        let paths = left_out
            .iter()
            .filter(|(_, found)| **found == reason)
            .map(|(path, _)| path);
        let paths = text::join_limited(paths, 5);
        if !paths.is_empty() {
            let what = format!("{who} made {paths}, which is left out of the commit: {why}");
            worktree.notice(Notice::new(what, next))?;
        }
    }
    Ok(())
}

/// Tells the person of their files that git has stopped ignoring, through a change of `who`'s.
pub fn tell_of_exposed(worktree: &Worktree, who: &str) -> Result<()> {
    let before = worktree.outputs().ignored_before.clone();
    let mut exposed = Paths::new();
    for path in worktree
        .status()?
        .untracked
        .iter()
        .filter(|path| worktree.copies().holds(path))
    {
        exposed.extend(
            folders_of(path)
                .chain([&**path])
                .find_map(|name| before.get(name))
                .cloned(),
        );
    }
    if exposed.is_empty() {
        return Ok(());
    }
    let what = format!(
        "since {who}, git no longer ignores your {}",
        text::join_limited(exposed, 5)
    );
    worktree.notice(Notice::new(
        what,
        "ignore that again, before a `git add` takes it",
    ))
}

/// It is on the worktree's file system, so a move there is instant.
fn aside_folder(worktree: &Worktree) -> PathBuf {
    worktree.git.dir.join("ralphloop-aside")
}

/// Moves files out of the checks' sight, until [`bring_back`].
pub fn set_aside(worktree: &Worktree, paths: &Paths) -> Result<()> {
    let folder = aside_folder(worktree);
    json::store(&folder.join("list.json"), paths)?;
    for (number, name) in paths.iter().enumerate() {
        let path = worktree.git.path(name);
        copy::move_path(&path, &folder.join(number.to_string()))?;
        copy::remove_empty_folders(crate::util::files::folder_of(&path));
    }
    Ok(())
}

/// After a kill it can be done again.
pub fn bring_back(worktree: &Worktree) -> Result<()> {
    let folder = aside_folder(worktree);
    let paths: Paths = json::load_or_default(&folder.join("list.json"));
    for (number, name) in paths.iter().enumerate() {
        let aside = folder.join(number.to_string());
        let path = worktree.git.path(name);
        if aside.symlink_metadata().is_ok() {
            copy::remove_path(&path).to("remove", &path)?;
            copy::move_path(&aside, &path)?;
        }
    }
    copy::remove_path(&folder).to("remove", &folder)
}

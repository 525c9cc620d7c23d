//! The git worktrees in which parallel and shared jobs work, outside the person's tree.
//!
//! A worktree is reused, so that builds stay warm. Between tasks it holds no work: what is
//! unfinished goes to a branch, and what no commit can hold goes among the kept copies.

pub mod board;
pub mod clean;
pub mod furnish;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::Workspace;
use crate::board::Board;
use crate::board::store::Store;
use crate::git::{CommitId, Git};
use crate::journal::state::StateFolder;
use crate::model::Slot;
use crate::process::caller::HOME_BOARD;
use crate::util::copy;
use crate::util::error::{Error, IoContext, Result};
use crate::util::sync::lock;
use crate::util::{clock, files};

/// Where tasks land, as it is now.
pub struct Tip {
    pub commit: CommitId,
    pub board: Board,
}

/// git cannot add two worktrees at once.
static ADDING: Mutex<()> = Mutex::new(());

fn all_folders() -> PathBuf {
    files::state_home().join("ralphloop/desks")
}

/// Where the worktrees of a work tree and board are, each under its slot's number.
pub fn folder_of(home: &Git, state: &StateFolder) -> PathBuf {
    let key = xxhash_rust::xxh3::xxh3_64(state.path.as_os_str().as_encoded_bytes()) as u32;
    all_folders().join(format!("{}-{key:08x}", files::name_of(&home.top)))
}

pub fn folder(home: &Workspace) -> PathBuf {
    folder_of(&home.git, &home.state)
}

/// The slots that have a folder.
pub fn slots(home: &Workspace) -> Vec<Slot> {
    let folders = files::entries(&folder(home));
    folders
        .iter()
        .filter_map(|path| files::name_of(path).parse().ok())
        .collect()
}

/// The worktree of a slot, if it has one.
pub fn existing(home: &Workspace, slot: Slot) -> Result<Option<Workspace>> {
    let Ok(top) = folder(home).join(slot.to_string()).canonicalize() else {
        return Ok(None);
    };
    // git keeps a worktree locked until it is fully made.
    let is_ours = |git: Git| git.common == home.git.common && !git.dir.join("locked").exists();
    if !Git::at(&top).is_some_and(is_ours) {
        return Ok(None);
    }

    let Some(board) = &home.board else {
        return Err(
            Error::new("parallel jobs need the board to be inside the repository")
                .hint("move it to docs/workboard.json"),
        );
    };
    let store = Store {
        path: top.join(board),
    };
    let mut worktree = Workspace::open(slot, store, home.settings.clone(), home.recorder.clone())?;
    worktree.git.settings = paths_from_home(home)?;
    worktree.exec = worktree.exec.with(HOME_BOARD, &home.store.path);
    Ok(Some(worktree))
}

/// git takes a relative path to the hooks or to a remote from the top of whichever tree it is in.
fn paths_from_home(home: &Workspace) -> Result<Vec<String>> {
    let absolute = |key: &str, path: &str| format!("{key}={}", home.git.top.join(path).display());
    let mut settings = Vec::new();
    if let Some(folder) = home.hooks.beside_tree() {
        settings.push(absolute("core.hooksPath", &folder));
    }

    let relative_urls = ["config", "--get-regexp", r"^remote\..*\.url$", r"^\."];
    let remotes = home
        .git
        .call(&relative_urls)
        .text_if_any()?
        .unwrap_or_default();
    for (key, url) in remotes.lines().filter_map(|line| line.split_once(".url ")) {
        settings.push(absolute(&format!("{key}.pushurl"), url));
    }
    Ok(settings)
}

pub fn open(home: &Workspace, slot: Slot, commit: &str) -> Result<Workspace> {
    if let Some(worktree) = existing(home, slot)? {
        return Ok(worktree);
    }

    let top = folder(home).join(slot.to_string());
    if top.exists() {
        // It was cut off half made, or belongs to a repository that is gone. Whatever it holds is
        // not ours to delete.
        let aside = top.with_extension(format!("old-{}", clock::now().as_millisecond()));
        copy::move_path(&top, &aside)?;
    }
    add(&home.git, &top, commit)?;

    existing(home, slot)?.ok_or_else(|| {
        Error::new(format!("git made no worktree at {}", top.display()))
            .hint("run `git worktree prune`")
    })
}

/// The first slot's worktree, as a task would find it at `commit`.
pub fn open_at(home: &Workspace, commit: &str) -> Result<Workspace> {
    let worktree = open(home, 1, commit)?;
    clean::clean(&worktree)?;
    worktree.git.force_checkout(commit)?;
    furnish::furnish(&worktree, home)?;
    Ok(worktree)
}

/// Makes a bare checkout, with no hook run and nothing set up.
pub fn add(git: &Git, top: &Path, commit: &str) -> Result<()> {
    let folder = files::folder_of(top);
    std::fs::create_dir_all(folder).to("make", folder)?;

    let _one_at_a_time = lock(&ADDING);
    let add = [
        "-c",
        "core.hooksPath=/dev/null",
        "worktree",
        "add",
        "--quiet",
        "--detach",
    ];
    let place = ["--force", "--force", &top.to_string_lossy(), commit];
    git.call(&[&add[..], &place].concat()).done()
}

pub fn remove(git: &Git, top: &Path) -> Result<()> {
    let _one_at_a_time = lock(&ADDING);
    git.call(&[
        "worktree",
        "remove",
        "--force",
        "--force",
        &top.to_string_lossy(),
    ])
    .done()
}

/// Reconnects the worktrees of a repository that has been moved or renamed. They may hold the only
/// copy of a killed run's work.
pub fn follow_move(home: &Workspace) -> Result<()> {
    for admin in files::entries(&home.git.common.join("worktrees")) {
        let link = std::fs::read_to_string(admin.join("gitdir")).unwrap_or_default();
        let old = files::folder_of(Path::new(link.trim_end()));
        let new = folder(home).join(files::name_of(old));

        // Its state is filed under its name, and then under its board.
        let state = format!("ralphloop/worktree-{}", files::name_of(&admin));
        let state = home
            .git
            .common
            .join(state)
            .join(files::name_of(&home.state.path));
        let is_cut_off = old.join(".git").is_file() && Git::at(old).is_none();
        let is_in_our_folder = all_folders()
            .canonicalize()
            .is_ok_and(|all| old.starts_with(all));

        if is_cut_off && is_in_our_folder && state.exists() && !new.exists() {
            copy::move_path(old, &new)?;
            let _ = std::fs::remove_dir(files::folder_of(old));
            home.git
                .run(&["worktree", "repair", &new.to_string_lossy()])?;
        }
    }
    Ok(())
}

//! Ends what a killed monitor left running, and removes what its git calls left behind.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::browser;
use crate::git::index::sweep_own_indexes;
use crate::process::{self, Stopwatch, TICK};
use crate::util::error::Result;
use crate::util::files;
use crate::workspace::Worktree;

/// A commit that is under way is better finished than cut off.
const GIT_PATIENCE: Duration = Duration::from_secs(3);

/// A lock that was made this long after the journal's last line is not the dead monitor's.
const LOCK_WINDOW: Duration = Duration::from_mins(30);

pub fn end(worktree: &Worktree, was_killed: bool) -> Result<()> {
    if worktree.exec.tag.end_survivors() {
        worktree
            .recorder
            .say("ended a worker that had outlived its monitor");
    }
    browser::end_survivors(&worktree.exec);
    if !was_killed {
        return Ok(());
    }

    let git = worktree.git.tag();
    let waited = Stopwatch::start();
    while git.has_survivors() && waited.elapsed() < GIT_PATIENCE {
        std::thread::sleep(TICK);
    }
    git.interrupt_survivors();
    sweep_own_indexes(&worktree.git.dir);
    sweep_own_indexes(&worktree.state.path);

    // A lock is ours if it dates from when the monitor died, and no git is running that could own
    // it.
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let died = modified(&worktree.recorder.state.journal());
    let mut locks = possible_locks(worktree)?;
    locks.retain(|lock| {
        modified(lock)
            .zip(died)
            .is_some_and(|(made, died)| made < died + LOCK_WINDOW)
    });

    if !locks.is_empty() && !process::is_running_in("git", &worktree.git.top) {
        for lock in locks {
            let _ = std::fs::remove_file(lock);
        }
    }
    Ok(())
}

fn possible_locks(worktree: &Worktree) -> Result<Vec<PathBuf>> {
    let common = &worktree.git.common;
    let mut paths = files::entries(&worktree.git.dir);
    if let Some(branch) = worktree.git.branch()? {
        paths.push(common.join(format!("refs/heads/{branch}.lock")));
    }

    let mut folders = vec![common.join("refs/heads/ralph"), common.join("refs/ralph")];
    while let Some(folder) = folders.pop() {
        let entries = files::entries(&folder);
        folders.extend(entries.iter().filter(|entry| entry.is_dir()).cloned());
        paths.extend(entries);
    }

    paths.retain(|path| path.extension().is_some_and(|ending| ending == "lock"));
    Ok(paths)
}

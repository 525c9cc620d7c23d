//! `--sync` and `--push`: keeping the person's branch and its remote together.

use super::target::Published;
use crate::board::{Board, merge};
use crate::git::upstream::{Upstream, merge_attribute};
use crate::git::{CommitId, Git, Paths};
use crate::model::snapshot::Snapshot;
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::text;
use crate::workspace::{Workspace, layout, snapshot, worktree};

pub(super) const MAKE_ROOM: &str =
    "commit those changes, or move aside what git ignores, then run the loop again";

/// A move of the person's branch that takes in the remote's commits.
pub struct Pull {
    from: Option<CommitId>,
    pub to: CommitId,
    /// Where the two differ.
    pub changed: Paths,
}

impl Pull {
    /// Fetches, and finds where the branch must go: to the remote's tip, with any local commits
    /// rebased on it. Nothing in the person's tree changes yet.
    pub fn plan(home: &Workspace, upstream: &Upstream) -> Result<Option<Self>> {
        let git = &home.git;
        let Some(remote) = upstream.fetch(git)? else {
            return Ok(None);
        };

        let from = git.resolve("HEAD")?;
        let to = match &from {
            Some(head) if git.is_ancestor(&remote, head)? => return Ok(None),
            Some(head) if !git.is_ancestor(head, &remote)? => rebase_aside(home, upstream, head)?,
            _ => remote,
        };
        Ok(Some(Self {
            changed: git.changed_between(from.as_deref(), &to)?,
            from,
            to,
        }))
    }

    /// Refuses a move that would overwrite uncommitted files, but for a task's `own`.
    pub fn require_room(&self, home: &Workspace, now: &Snapshot, own: &Paths) -> Result<()> {
        let in_the_way = &layout::users_files_in_the_way(home, now, &self.changed) - own;
        if in_the_way.is_empty() {
            return Ok(());
        }

        let cause = format!(
            "the remote has new commits, which would overwrite your uncommitted changes in {}",
            text::join_limited(in_the_way, 5)
        );
        Err(Error::needs_person(cause).hint(MAKE_ROOM))
    }

    /// Moves the branch. The board is merged by task, and the files `as_they_are` are left alone.
    pub fn apply(&self, home: &Workspace, as_they_are: &Paths) -> Result<()> {
        let git = &home.git;
        let mut passed_over = as_they_are & &self.changed;

        // Held to the end, so that no job takes files that are arriving for the person's.
        let locked = home.store.exists().then(|| home.store.lock()).transpose()?;
        if let Some(name) = home
            .board
            .as_ref()
            .filter(|name| self.changed.contains(*name))
            && let Some(locked) = &locked
        {
            let board = self.merge_board(home, name, &home.store.load()?)?;
            locked.write(&board)?;
            // The audit has passed the edits so far, and the remote's are not the worker's.
            if home.state.has_baseline() {
                home.state.save_baseline(&board)?;
            }
            passed_over.insert(name.clone());
        }

        let branch = git.branch()?;
        let Some(branch) =
            branch.filter(|_| git.resolve("HEAD").is_ok_and(|head| head == self.from))
        else {
            return Err(
                Error::needs_person("your branch moved while it was being pulled")
                    .hint("run the loop again"),
            );
        };
        // git leaves a file alone if the index has its new version already.
        home.stage_from(Some(&self.to), &passed_over)?;
        let moved = git.reset_branch(&branch, &self.to);
        if moved.is_err() {
            home.stage_from(self.from.as_deref(), &passed_over)?;
            return moved;
        }
        layout::follow_branch(home, self.from.as_deref(), &self.to)
    }

    /// The remote's board with the `local` edits. Of two new tasks with one id, the local one gives
    /// way.
    fn merge_board(&self, home: &Workspace, name: &str, local: &Board) -> Result<Board> {
        let read = |commit: &str| Board::from_bytes(home.git.read_file(commit, name)?);
        let mut board = read(&self.to).map_err(|error| error.within("the board on the remote"))?;
        let base = match &self.from {
            Some(from) if home.git.has_path(from, name)? => read(from)?,
            _ => Board::empty(),
        };

        let outcome = merge::merge(&base, &mut board, local)?;
        for line in outcome.conflicts.iter().chain(&outcome.notes) {
            let line = text::line(line);
            home.recorder
                .say_once(&format!("  board, with the remote's as ours: {line}"));
        }
        Ok(board)
    }
}

/// Rebases the local commits in a throw-away worktree, since git will not in a tree with changes.
fn rebase_aside(home: &Workspace, upstream: &Upstream, head: &str) -> Result<CommitId> {
    let top = worktree::folder(home).join("rebase");
    let _ = std::fs::remove_dir_all(&top);
    worktree::add(&home.git, &top, head)?;

    let rebased = Git::find(&top).and_then(|git| rebase(home, &git));
    worktree::remove(&home.git, &top)?;
    let _ = std::fs::remove_dir(worktree::folder(home));

    rebased.map_err(|error| {
        let cause = format!(
            "the local commits cannot be rebased on {}, and stay as they were: {}",
            upstream.remote, error.cause
        );
        Error::new(cause)
            .hint("`git pull --rebase` shows the conflict; settle it, then run the loop again")
    })
}

/// The board is merged by our own `workboard`, whether or not the driver is registered.
fn rebase(home: &Workspace, git: &Git) -> Result<CommitId> {
    let attributes = home.state.file("attributes");
    let line = home
        .board
        .as_deref()
        .map(merge_attribute)
        .unwrap_or_default();
    std::fs::write(&attributes, line).to("write", &attributes)?;

    let program = text::quoted(&home.state.file("bin/workboard").to_string_lossy());
    git.run(&[
        "-c",
        &format!("merge.workboard.driver={program} merge %O %A %B"),
        "-c",
        &format!("core.attributesFile={}", attributes.display()),
        "-c",
        "rebase.updateRefs=false",
        "rebase",
        "--quiet",
        Upstream::SEEN,
    ])?;
    git.require("HEAD")
}

/// `--sync`: pulls, if the tree is clean.
pub fn sync(home: &Workspace) -> Result<()> {
    let now = snapshot::take(home)?;
    let is_clean = now
        .files
        .keys()
        .all(|path| now.live.untracked.contains(path));
    if !is_clean || now.head.is_none() {
        home.recorder
            .say_once("--sync waits for a clean tree, and this one has uncommitted changes");
        return Ok(());
    }

    let upstream = Upstream::of(&home.git)?;
    match upstream.fetch(&home.git) {
        Ok(Some(remote)) if !home.git.is_ancestor(&remote, "HEAD")? => {}
        Ok(_) => return Ok(()),
        Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
        // A remote that is away is no reason to waste the night.
        Err(error) => {
            home.recorder.say_once(&format!("warning: {}", error.cause));
            return Ok(());
        }
    }

    if let Some(pull) = Pull::plan(home, &upstream)? {
        pull.require_room(home, &now, &Paths::new())?;
        pull.apply(home, &Paths::new())?;
        home.recorder.say("pulled new commits");
    }
    Ok(())
}

/// Pushes the commit of task `id`, never by force. The pre-push hook runs in `space`, which holds
/// it.
pub fn push(
    home: &Workspace,
    space: &Workspace,
    upstream: &Upstream,
    id: &str,
    commit: &str,
) -> Result<Published> {
    refuse_unaccepted_commits(home, id)?;
    let git = &home.git;
    if let Err(refusal) = upstream.push(&space.git, commit) {
        if refusal.exit == exit::INTERRUPTED {
            return Err(refusal);
        }

        match upstream.fetch(git) {
            // It arrived, though the answer did not.
            Ok(Some(tip)) if git.is_ancestor(commit, &tip)? => {}
            Ok(Some(tip)) if !git.is_ancestor(&tip, commit)? => return Ok(Published::TipMoved),
            _ => {
                let cause = format!(
                    "the push was refused, and is never forced: {}",
                    refusal.cause
                );
                return Err(Error::new(cause).hint(
                    "mend that, or leave out --push; the next run commits the work \
                     without a worker",
                ));
            }
        }
    }

    home.recorder
        .say(&format!("  pushed to {}", upstream.remote));
    Ok(Published::Landed)
}

/// A push for task `id` would also send whatever another task's worker committed on the branch.
pub fn refuse_unaccepted_commits(home: &Workspace, id: &str) -> Result<()> {
    let mut unaccepted = home.recorder.history(|history| history.unaccepted.clone());
    unaccepted.remove(id);
    if unaccepted.is_empty() || home.git.resolve("HEAD")?.is_none() {
        return Ok(());
    }

    let unpushed = home.git.unpushed_commits(None, "HEAD")?;
    unaccepted.retain(|_, commits| commits.iter().any(|commit| unpushed.contains(commit)));
    let Some(task) = unaccepted.into_keys().next() else {
        return Ok(());
    };

    let whose = if task.is_empty() {
        "a free prompt"
    } else {
        &task
    };
    let cause =
        format!("a push would send commits that were made for {whose}, which is not accepted");
    Err(Error::needs_person(cause)
        .hint("`git log @{upstream}..` shows them: take them back, or push them yourself"))
}

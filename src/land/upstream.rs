//! `--sync` and `--push`: keeping the person's branch and its remote together.

use super::publication::{Publication, Published};
use crate::board::{Board, merge};
use crate::git::objects::{Entry, paths_of};
use crate::git::upstream::{Upstream, merge_attribute};
use crate::git::{CommitId, Git, Paths};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::text;
use crate::workspace::{Worktree, uncommitted};

pub(super) const MAKE_ROOM: &str =
    "commit those changes or move them aside, then run the loop again";

/// A move of the person's branch that takes in the remote's commits.
pub struct Pull {
    from: Option<CommitId>,
    to: CommitId,
    changes: Vec<Entry>,
}

impl Pull {
    /// Fetches, and finds where the branch must go: to the remote's tip, with any local commits
    /// rebased on it. Nothing in the person's tree changes yet.
    pub fn plan(checkout: &Worktree, upstream: &Upstream) -> Result<Option<Self>> {
        let git = &checkout.git;
        let Some(remote) = upstream.fetch(git)? else {
            return Ok(None);
        };

        let from = git.resolve("HEAD")?;
        let to = match &from {
            Some(head) if git.is_ancestor(&remote, head)? => return Ok(None),
            Some(head) if !git.is_ancestor(head, &remote)? => {
                rebase_aside(checkout, upstream, head)?
            }
            _ => remote,
        };
        Ok(Some(Self {
            changes: git.diff(from.as_deref(), &to)?,
            from,
            to,
        }))
    }

    fn require_room(&self, checkout: &Worktree) -> Result<()> {
        let in_the_way =
            uncommitted::in_the_way(checkout, &checkout.git.status()?, &paths_of(&self.changes));
        if in_the_way.is_empty() {
            return Ok(());
        }

        let cause = format!(
            "the remote has new commits, which would overwrite your uncommitted changes in {}",
            text::join_limited(in_the_way, 5)
        );
        Err(Error::needs_person(cause).hint(MAKE_ROOM))
    }

    /// Moves the branch. The board is merged by task.
    pub fn apply(&self, checkout: &Worktree) -> Result<()> {
        let git = &checkout.git;
        self.require_room(checkout)?;
        let mut passed_over = Paths::new();

        // Held to the end, so that no job takes files that are arriving for the person's.
        let locked = checkout
            .store
            .exists()
            .then(|| checkout.store.lock())
            .transpose()?;
        if let Some(name) = checkout
            .board
            .as_ref()
            .filter(|name| self.changes.iter().any(|entry| entry.path == **name))
            && let Some(locked) = &locked
        {
            let board = self.merge_board(checkout, name, &checkout.store.load()?)?;
            locked.write(&board)?;
            // The audit has passed the edits so far, and the remote's are not the worker's.
            if checkout.state.has_baseline() {
                checkout.state.save_baseline(&board)?;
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
        git.stage(&git.entries(Some(&self.to), &passed_over)?)?;
        let moved = git.reset_branch(&branch, &self.to);
        if moved.is_err() {
            git.stage(&git.entries(self.from.as_deref(), &passed_over)?)?;
            return moved;
        }
        follow_branch(checkout, self.from.as_deref(), &self.changes)
    }

    /// The remote's board with the `local` edits. Of two new tasks with one id, the local one gives
    /// way.
    fn merge_board(&self, checkout: &Worktree, name: &str, local: &Board) -> Result<Board> {
        let read = |commit: &str| Board::from_bytes(checkout.git.read_file(commit, name)?);
        let mut board = read(&self.to).map_err(|error| error.within("the board on the remote"))?;
        let base = match &self.from {
            Some(from) if checkout.git.has_path(from, name)? => read(from)?,
            _ => Board::empty(),
        };

        let outcome = merge::merge(&base, &mut board, local)?;
        for line in outcome.conflicts.iter().chain(&outcome.notes) {
            let line = text::line(line);
            checkout
                .recorder
                .say_once(&format!("  board, with the remote's as ours: {line}"));
        }
        Ok(board)
    }
}

/// Finishes a move of the person's branch `from` a commit as they would want, where git alone would
/// not: submodules follow, and a file that is merely no longer tracked stays.
pub(super) fn follow_branch(
    checkout: &Worktree,
    from: Option<&str>,
    changes: &[Entry],
) -> Result<()> {
    let git = &checkout.git;
    let deleted = changes.iter().filter(|entry| entry.is_absent());
    let mut untracked = git.ignored_among(deleted.map(|entry| &entry.path))?;
    untracked.retain(|path| !git.has_on_disk(path));

    let mut entries = git.entries(from, &untracked)?;
    entries.retain(|entry| !entry.is_submodule());
    checkout.write_untracked(git, &entries)?;
    git.follow_submodules(changes);
    Ok(())
}

/// Rebases the local commits in a throw-away git worktree, since git will not beside changes.
fn rebase_aside(checkout: &Worktree, upstream: &Upstream, head: &str) -> Result<CommitId> {
    let top = checkout.state.file("rebase");
    let place = top.to_string_lossy();
    let _ = std::fs::remove_dir_all(&top);
    let add = [
        "-c",
        "core.hooksPath=/dev/null",
        "worktree",
        "add",
        "--quiet",
        "--detach",
    ];
    checkout
        .git
        .run(&[&add[..], &["--force", "--force", &place, head]].concat())?;

    let rebased = Git::find(&top).and_then(|git| rebase(checkout, &git));
    checkout
        .git
        .run(&["worktree", "remove", "--force", "--force", &place])?;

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
fn rebase(checkout: &Worktree, git: &Git) -> Result<CommitId> {
    let attributes = checkout.state.file("attributes");
    let line = checkout
        .board
        .as_deref()
        .map(merge_attribute)
        .unwrap_or_default();
    std::fs::write(&attributes, line).to("write", &attributes)?;

    let program = text::quoted(&checkout.state.file("bin/workboard").to_string_lossy());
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
pub fn sync(checkout: &Worktree) -> Result<()> {
    let status = checkout.git.status()?;
    if !status.tracked.is_empty() || status.head.is_none() {
        checkout
            .recorder
            .say_once("--sync waits for a clean tree, and this one has uncommitted changes");
        return Ok(());
    }

    let upstream = Upstream::followed(&checkout.git)?;
    match upstream.fetch(&checkout.git) {
        Ok(Some(remote)) if !checkout.git.is_ancestor(&remote, "HEAD")? => {}
        Ok(_) => return Ok(()),
        Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
        // A remote that is away is no reason to waste the night.
        Err(error) => {
            checkout
                .recorder
                .say_once(&format!("warning: {}", error.cause));
            return Ok(());
        }
    }

    if let Some(pull) = Pull::plan(checkout, &upstream)? {
        pull.apply(checkout)?;
        checkout.recorder.say("pulled new commits");
    }
    Ok(())
}

/// Pushes a commit, never by force. The pre-push hook runs in the worktree that holds it.
pub(super) fn push(publication: &Publication<'_>, upstream: &Upstream) -> Result<Published> {
    let Publication {
        worktree,
        commit,
        claim,
        ..
    } = *publication;
    let checkout = worktree.origin();
    let git = &checkout.git;
    refuse_unaccepted_commits(checkout, claim.unwrap_or_default())?;

    let pushed = upstream.push(&worktree.git, commit);
    if pushed.is_ok() && !worktree.is_checkout() {
        // The checkout's own record of the remote's branch follows by this.
        let _ = upstream.fetch(git);
    }
    if let Err(refusal) = pushed {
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

    checkout
        .recorder
        .say(&format!("  pushed to {}", upstream.remote));
    Ok(Published::Landed)
}

/// A push for task `id` would also send whatever another task's worker committed on the branch.
pub fn refuse_unaccepted_commits(checkout: &Worktree, id: &str) -> Result<()> {
    let mut unaccepted = checkout
        .recorder
        .history(|history| history.unaccepted.clone());
    unaccepted.remove(id);
    if unaccepted.is_empty() || checkout.git.resolve("HEAD")?.is_none() {
        return Ok(());
    }

    let unpushed = checkout.git.unpushed_commits(None, "HEAD")?;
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

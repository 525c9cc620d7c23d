//! Landing on the branch that the person is on: it is fast-forwarded to the commit.

use std::sync::Arc;

use super::publication::{Publication, Published};
use super::upstream::{self, Pull};
use crate::git::CommitId;
use crate::git::objects::{Entry, paths_of};
use crate::git::upstream::Upstream;
use crate::model::judgement::{Judgement, NotLanded, halt};
use crate::model::work::Work;
use crate::util::error::{Error, Result, exit};
use crate::util::sync::both;
use crate::util::text;
use crate::workspace::{Worktree, board, progress, uncommitted};

pub struct CheckedOutBranch {
    checkout: Arc<Worktree>,
    /// The branch that was checked out when the run began.
    pub(super) name: Option<String>,
    /// Where to push, with `--push`.
    upstream: Option<Upstream>,
}

/// How the checkout follows a commit.
struct Move {
    changes: Vec<Entry>,
    /// Where the person's uncommitted file is what was committed, or what that was made from.
    accepted: Vec<Entry>,
    /// Those of them that must be written, because a hook changed them.
    formatted: Vec<Entry>,
    /// The board and the progress file, where they differ from the head, as by a claim.
    own_files: Vec<Entry>,
}

impl CheckedOutBranch {
    pub(super) fn new(checkout: Arc<Worktree>) -> Result<Self> {
        let upstream = checkout.settings.push.then(|| Upstream::of(&checkout.git));
        Ok(Self {
            name: checkout.git.branch()?,
            upstream: upstream.transpose()?,
            checkout,
        })
    }

    fn require_branch(&self) -> Result<()> {
        self.checkout.git.require_nothing_unfinished()?;
        if self.checkout.git.is_on(self.name.as_deref())? {
            return Ok(());
        }
        let branch = self.name.as_deref().unwrap_or("where it was");
        Err(
            Error::needs_person("your checkout has left its branch, so nothing can land on it")
                .hint(format!("go back to {branch}, then run the loop again")),
        )
    }

    pub(super) fn check_ready(&self) -> Result<()> {
        self.require_branch()?;
        self.checkout.git.wait_for_locks(self.name.as_deref())
    }

    /// The branch's latest commit. It must still be checked out.
    pub(super) fn head(&self) -> Result<Option<CommitId>> {
        self.require_branch()?;
        self.checkout.git.resolve("HEAD")
    }

    pub(super) fn plan_pull(&self) -> Result<Option<Pull>> {
        let Some(upstream) = &self.upstream else {
            return Ok(None);
        };
        self.require_branch()?;
        Pull::plan(&self.checkout, upstream)
    }

    pub(super) fn publish(&self, publication: &Publication<'_>) -> Result<Published, NotLanded> {
        let checkout = &self.checkout;
        let Publication {
            worktree,
            commit,
            parent,
            ..
        } = *publication;
        if worktree.is_checkout() {
            // The commit is on the branch already. A person may have blocked it while hooks ran.
            if publication.claim.is_some() {
                publication.require_claim(&checkout.store.load()?)?;
            }
            return self.push(publication).map_err(halt);
        }

        let planned = self.plan_move(commit, parent, publication.taken);
        let planned = planned.map_err(|error| self.hold_back(error, publication.claim));
        if self.upstream.is_some() {
            publication.require_claim(&checkout.store.load()?)?;
            if self.head().map_err(halt)?.as_ref() != parent {
                return Ok(Published::TipMoved);
            }
            let planned = planned?;
            if let Published::TipMoved = self.push(publication).map_err(halt)? {
                return Ok(Published::TipMoved);
            }

            // It has landed, whatever happens now. After an error, recovery finds it there.
            let locked = checkout.store.lock()?;
            let followed = self
                .require_branch()
                .and_then(|()| self.fast_forward(commit, parent, &planned));
            followed.map_err(|error| {
                Error::needs_person(format!(
                    "the work is pushed, but your branch cannot follow: {}",
                    error.cause
                ))
                .hint("`git pull --rebase`, then run the loop again")
            })?;
            drop(locked);
            board::hand_over_edits(worktree, &checkout.store)?;
            progress::copy(worktree, checkout)?;
            return Ok(Published::Landed);
        }

        let locked = checkout.store.lock()?;
        let mut board = checkout.store.load()?;
        publication.require_claim(&board)?;
        board::carry_edits(worktree, &worktree.store.load()?, &mut board)?;
        if self.head().map_err(halt)?.as_ref() != parent {
            return Ok(Published::TipMoved);
        }
        if let Err(error) = self.fast_forward(commit, parent, &planned?) {
            if self.head().map_err(halt)?.as_ref() != parent {
                return Ok(Published::TipMoved);
            }
            return Err(halt(would_disturb(&error.cause)));
        }
        locked.write(&board)?;
        progress::copy(worktree, checkout)?;
        Ok(Published::Landed)
    }

    /// Files of the person's that are in one task's way need not end a night that is to keep going.
    fn hold_back(&self, error: Error, task: Option<&str>) -> NotLanded {
        let can_be_parked = task.is_some() && self.checkout.settings.limits.keep_going;
        if !can_be_parked || error.exit != exit::NEEDS_PERSON {
            return halt(error);
        }
        Judgement::blocked_until(&error.cause, "commit those changes", task).into()
    }

    fn push(&self, publication: &Publication<'_>) -> Result<Published> {
        match &self.upstream {
            Some(remote) => upstream::push(publication, remote),
            None => Ok(Published::Landed),
        }
    }

    /// Refuses a commit that would overwrite the person's uncommitted files. git alone would
    /// overwrite an edit that skip-worktree hides.
    fn plan_move(&self, commit: &str, parent: Option<&CommitId>, taken: &[Entry]) -> Result<Move> {
        let git = &self.checkout.git;
        let diff = || git.diff(parent.map(|parent| &**parent), commit);
        let (changes, status) = both(diff, || git.status());
        let (changes, status) = (changes?, status?);
        let paths = paths_of(&changes);
        let in_the_way = uncommitted::in_the_way(&self.checkout, &status, &paths);
        let mut own_files = changes.clone();
        own_files.retain(|entry| {
            self.checkout.is_ours(&entry.path)
                && status.uncommitted().any(|path| *path == entry.path)
        });

        let mut theirs = git.entries_on_disk(&(&in_the_way & &paths))?;
        theirs.retain(|entry| changes.contains(entry) || taken.contains(entry));
        let accepted = paths_of(&theirs);
        if in_the_way != accepted {
            let paths = text::join_limited(in_the_way.difference(&accepted), 5);
            return Err(would_disturb(&format!(
                "it would overwrite your changes in {paths}"
            )));
        }

        let accepted = changes
            .iter()
            .filter(|entry| accepted.contains(&entry.path))
            .cloned()
            .collect::<Vec<Entry>>();
        let formatted: Vec<Entry> = accepted
            .iter()
            .filter(|entry| !theirs.contains(entry))
            .cloned()
            .collect();
        Ok(Move {
            changes,
            accepted,
            formatted,
            own_files,
        })
    }

    /// Moves the branch and the person's files. The caller holds the board's lock.
    fn fast_forward(&self, commit: &str, parent: Option<&CommitId>, planned: &Move) -> Result<()> {
        let checkout = &self.checkout;
        let git = &checkout.git;
        let parent = parent.map(|parent| &**parent);

        // git leaves a file alone if the index has its new version already.
        let passed_over = [&planned.accepted[..], &planned.own_files].concat();
        checkout.write_untracked(git, &planned.formatted)?;
        git.stage(&passed_over)?;
        if let Err(error) = git.fast_forward(self.name.as_deref(), commit) {
            let head = git.resolve("HEAD")?;
            git.stage(&git.entries(head.as_deref(), &paths_of(&passed_over))?)?;
            return Err(error);
        }
        upstream::follow_branch(checkout, parent, &planned.changes)
    }

    /// With `--push` the remote may have it, though the branch does not.
    pub(super) fn find_landed(&self, trailer: &str, work: &Work) -> Result<Option<CommitId>> {
        let git = &self.checkout.git;
        let base = work.base.as_deref();
        let found = git.find_trailer(trailer, base, "HEAD")?;
        let (None, Some(upstream)) = (&found, &self.upstream) else {
            return Ok(found);
        };

        let tip = upstream.fetch(git)?;
        let found = tip
            .map(|tip| git.find_trailer(trailer, base, &tip))
            .transpose()?
            .flatten();
        if let Some(commit) = &found
            && let Ok(planned) = self.plan_move(commit, work.base.as_ref(), &[])
        {
            // If the branch cannot follow now, the next landing pulls.
            let _ = self.fast_forward(commit, work.base.as_ref(), &planned);
        }
        Ok(found)
    }

    /// In place, a commit is on the branch before it has been compared with the work or pushed. One
    /// that fails either is taken back.
    pub(super) fn find_landed_in_place(
        &self,
        trailer: &str,
        work: &Work,
    ) -> Result<Option<CommitId>> {
        let git = &self.checkout.git;
        let Some(commit) = git.find_trailer(trailer, work.base.as_deref(), "HEAD")? else {
            return Ok(None);
        };
        // Once the person has built on it, it is not ours to take back.
        if git.resolve("HEAD")?.as_ref() != Some(&commit) {
            return Ok(Some(commit));
        }

        let strays = git.changed_between(Some(&work.tree), &commit)?;
        let made = git.inspect(&commit)?;
        if strays.iter().all(|path| self.checkout.is_ours(path)) && self.is_pushed(&commit)? {
            git.stage(&made.changes)?;
            return Ok(Some(commit));
        }
        super::commit::take_back(&self.checkout, &commit, made.parent.as_deref())?;
        Ok(None)
    }

    /// Whether a commit has reached the remote, where one is asked for.
    fn is_pushed(&self, commit: &str) -> Result<bool> {
        let git = &self.checkout.git;
        let Some(upstream) = &self.upstream else {
            return Ok(true);
        };
        match upstream.fetch(git)? {
            Some(tip) => git.is_ancestor(commit, &tip),
            None => Ok(false),
        }
    }
}

fn would_disturb(how: &str) -> Error {
    let cause = format!(
        "the work passed its checks, but cannot land without disturbing your checkout: {how}"
    );
    Error::needs_person(cause).hint(upstream::MAKE_ROOM)
}

//! Unfinished work on a branch: `ralph/ID`, or `ralph/ID+2` if that holds another task's.
//!
//! Two boards may use one id, and an id may be used again, so each parked commit says whose it is.

use serde::{Deserialize, Serialize};

use super::{Worktree, secrets};
use crate::git::names::ref_name;
use crate::git::{CommitId, Git, Paths};
use crate::model::identity::Lineage;
use crate::model::work::{BeforeCommits, TaskWork, Work};
use crate::util::error::{Error, Result};
use crate::util::text;

const OWNER: &str = "Parked-For: ";
const PLACE: &str = "Parked-On: ";

/// What the work's tree alone does not tell.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Place {
    base: Option<CommitId>,
    conflicts: Paths,
    before_commits: Option<BeforeCommits>,
    #[serde(default)]
    was_refused: bool,
}

/// Unfinished work as its branch has it.
pub struct Parked {
    pub branch: String,
    pub work: Work,
    /// Files that hold conflict markers.
    pub conflicts: Paths,
    pub before_commits: Option<BeforeCommits>,
    pub was_refused: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Owner {
    board: Option<String>,
    #[serde(flatten)]
    lineage: Lineage,
}

/// The branches that bear a task's id.
struct Branches {
    own: Option<String>,
    taken: Vec<String>,
}

impl Branches {
    fn of(worktree: &Worktree, work: &TaskWork) -> Result<Self> {
        let name = format!("refs/heads/ralph/{}", ref_name(work.id()));
        let format = "--format=%(refname:lstrip=2)%0a%(body)%00";
        let list = ["for-each-ref", format, &name, &format!("{name}+*")];
        let journalled = worktree.recorder.history(|history| {
            let is_current = history.past.generation(work.id()) == work.lineage.generation;
            let branch = history.past.parked.get(work.id())?.clone()?;
            is_current.then_some(branch)
        });

        let mut branches = Self {
            own: None,
            taken: Vec::new(),
        };
        for record in worktree.origin().git.call(&list).records()? {
            let Some(branch) = record.trim_start().lines().next() else {
                continue;
            };
            let owner = read_trailer(&record, OWNER);

            if is_own(owner, worktree.board.as_deref(), &work.lineage) {
                branches.own = Some(branch.to_owned());
            }
            branches.taken.push(branch.to_owned());
        }

        if let Some(branch) = journalled.filter(|branch| branches.taken.contains(branch)) {
            branches.own = Some(branch);
        }
        Ok(branches)
    }

    fn own_or_free(self, id: &str) -> String {
        let first = format!("ralph/{}", ref_name(id));
        let others = (2..).map(|nth| format!("{first}+{nth}"));
        let mut names = std::iter::once(first.clone()).chain(others);
        let free = names.find(|name| !self.taken.contains(name));
        self.own.or(free).expect("there is no end of names")
    }
}

/// A branch whose latest commit is the person's is taken to be the first task's with that id.
fn is_own(owner: Option<Owner>, board: Option<&str>, task: &Lineage) -> bool {
    let Some(owner) = owner else {
        return task.generation == 0;
    };
    let could_be = match (&owner.lineage.identity, &task.identity) {
        (Some(parked), Some(task)) => parked.could_be(task),
        _ => true,
    };
    owner.board.as_deref() == board && owner.lineage.generation >= task.generation && could_be
}

pub fn require_room_for_branches(git: &Git) -> Result<()> {
    if git.resolve("refs/heads/ralph")?.is_none() {
        return Ok(());
    }
    let cause = "unfinished work is kept on branches under ralph/, which git cannot make beside \
                 the branch named ralph";
    Err(Error::needs_person(cause).hint("`git branch -m ralph ralph-work` renames it"))
}

fn read_trailer<T: serde::de::DeserializeOwned>(message: &str, name: &str) -> Option<T> {
    let json = message
        .lines()
        .filter_map(|line| line.strip_prefix(name))
        .next_back()?;
    serde_json::from_str(json).ok()
}

/// The work that a task's branch holds, unless the task has landed on `tip` since.
pub fn find(worktree: &Worktree, task: &TaskWork, tip: Option<&str>) -> Result<Option<Parked>> {
    let git = &worktree.origin().git;
    if task.task.is_none() {
        return Ok(None);
    }
    let Some(branch) = Branches::of(worktree, task)?.own else {
        return Ok(None);
    };

    let is_known = worktree
        .recorder
        .history(|history| matches!(history.past.parked.get(task.id()), Some(Some(_))));
    if let Some(tip) = tip.filter(|_| !is_known) {
        let name = format!("refs/heads/{branch}");
        if git
            .find_trailer(&format!("Task: {}", task.id()), Some(&name), tip)?
            .is_some()
        {
            return Ok(None);
        }
    }
    read(git, &branch, tip).map(Some)
}

/// A commit of ours names its base. One that the person added on top has the base of ours below it,
/// unless they merged newer commits of `tip` into it.
pub fn read(git: &Git, branch: &str, tip: Option<&str>) -> Result<Parked> {
    let name = format!("refs/heads/{branch}");
    let mut place: Option<Place> = read_trailer(&git.message_of(&name)?, PLACE);
    if place.is_none() {
        let shared = tip
            .map(|tip| git.merge_base(tip, &name))
            .transpose()?
            .flatten();
        let ours = git.log(&[
            "--format=%B",
            "--first-parent",
            "-1",
            "--grep",
            &format!("^{PLACE}"),
            &name,
        ])?;
        place = read_trailer(&ours.concat(), PLACE);

        let place = place.get_or_insert_default();
        match (&place.base, &shared) {
            (Some(base), Some(shared)) if !git.is_ancestor(base, shared)? => {}
            (_, None) => {}
            _ => place.base = shared,
        }
    }

    let Place {
        base,
        conflicts,
        before_commits,
        was_refused,
    } = place.expect("it was found above");
    Ok(Parked {
        branch: branch.to_owned(),
        work: Work {
            base,
            tree: git.tree_of(&name)?,
        },
        conflicts,
        before_commits,
        was_refused,
    })
}

/// Commits some work to its task's branch, reads that back, and returns the branch. Work with no
/// task goes to `ralph/rescued-N`.
pub fn save(worktree: &Worktree, task: &TaskWork, work: &Work, why: &str) -> Result<String> {
    let git = &worktree.origin().git;
    let mut task = task.clone();
    task.task
        .get_or_insert(format!("rescued-{}", worktree.slot));

    require_room_for_branches(git)?;
    let work = &secrets::mask_in(worktree, task.id(), work)?;
    let branches = Branches::of(worktree, &task)?;
    if let Some(branch) = &branches.own
        && read(git, branch, work.base.as_deref())?.work == *work
    {
        return Ok(branch.clone());
    }

    let owner = Owner {
        board: worktree.board.clone(),
        lineage: task.lineage.clone(),
    };
    let place = Place {
        base: work.base.clone(),
        conflicts: task.conflicts.clone(),
        before_commits: task.before_commits.clone(),
        was_refused: task.was_refused,
    };
    let message = format!(
        "Unfinished work on {}\n\n{}\n\n{OWNER}{}\n{PLACE}{}",
        text::line(task.id()),
        text::fit(why, 400),
        serde_json::to_string(&owner).expect("an owner is JSON"),
        serde_json::to_string(&place).expect("a place is JSON")
    );
    let branch = branches.own_or_free(task.id());
    git.add_to_branch(&branch, &work.tree, work.base.as_deref(), &message)?;
    Ok(branch)
}

/// The person may have mended `halted` work in its worktree, on its branch, or both. Returns the
/// work with all of that.
pub fn with_both_mends(
    worktree: &Worktree,
    held: &mut TaskWork,
    on_branch: Option<&Parked>,
    halted: &Work,
    mended: &Work,
) -> Result<Work> {
    let as_saved = secrets::mask_in(worktree, held.id(), halted)?;
    let Some(parked) = on_branch.filter(|parked| parked.work != as_saved) else {
        return Ok(mended.clone());
    };
    let merged =
        worktree
            .origin()
            .git
            .merge(Some(&halted.tree), Some(&parked.work.tree), &mended.tree)?;
    held.conflicts.extend(merged.conflicts);
    Ok(parked.work.with_tree(merged.tree))
}

/// The same change on another commit, and the files in which it conflicts there.
pub fn rebase(worktree: &Worktree, work: &Work, onto: Option<&CommitId>) -> Result<(Work, Paths)> {
    let git = &worktree.origin().git;
    let mut moved = Work {
        base: onto.cloned(),
        tree: work.tree.clone(),
    };
    let mut conflicts = Paths::new();
    let onto = onto.map(|commit| &**commit);
    if work.base != moved.base {
        let merged = git.merge(work.base.as_deref(), onto, &work.tree)?;
        moved.tree = merged.tree;
        conflicts = merged.conflicts;
    }

    // A commit that the person added to the branch may have changed the board.
    let mut changed = git.changed_between(onto, &moved.tree)?;
    changed.retain(|path| worktree.is_ours(path));
    if !changed.is_empty() {
        moved.tree = git.tree_with(Some(&moved.tree), &git.entries(onto, &changed)?)?;
    }
    Ok((moved, &conflicts - &changed))
}

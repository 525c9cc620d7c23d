//! Unfinished work on a branch: `ralph/ID`, or `ralph/ID+2` if that holds another task's.
//!
//! Two boards may use one id, and an id may be used again, so each parked commit says whose it is.

use serde::{Deserialize, Serialize};

use super::{Workspace, layout, snapshot};
use crate::git::names::ref_name;
use crate::git::{CommitId, Git, Paths, TreeId};
use crate::model::identity::Lineage;
use crate::model::snapshot::Snapshot;
use crate::model::task_work::TaskWork;
use crate::util::error::{Error, Result};
use crate::util::text;

const TRAILER: &str = "Parked-For: ";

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
    fn of(space: &Workspace, work: &TaskWork) -> Result<Self> {
        let name = format!("refs/heads/ralph/{}", ref_name(work.id()));
        let format = "--format=%(refname:lstrip=2)%0a%(body)%00";
        let list = ["for-each-ref", format, &name, &format!("{name}+*")];
        let journalled = space.recorder.history(|history| {
            let is_current = history.past.generation(work.id()) == work.lineage().generation;
            let branch = history.past.parked.get(work.id())?.clone()?;
            is_current.then_some(branch)
        });

        let mut branches = Self {
            own: None,
            taken: Vec::new(),
        };
        for record in space.git.call(&list).records()? {
            let mut lines = record.trim_start().lines();
            let Some(branch) = lines.next() else { continue };
            let trailer = lines
                .filter_map(|line| line.strip_prefix(TRAILER))
                .next_back();
            let owner = trailer.and_then(|json| serde_json::from_str(json).ok());

            if is_own(owner, space.board.as_deref(), work.lineage()) {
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

/// A branch from before owners were recorded is taken to be the first task's with that id.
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

/// The branch that holds earlier work on this task, if there is one.
pub fn branch(space: &Workspace, work: &TaskWork) -> Result<Option<String>> {
    Ok(Branches::of(space, work)?.own)
}

/// Commits the work to its branch, reads that back, and returns the branch.
pub fn save(space: &Workspace, work: &TaskWork, now: &Snapshot, why: &str) -> Result<String> {
    let tree = layout::index_with(space, now, work.paths())?.write_tree()?;
    let owner = Owner {
        board: space.board.clone(),
        lineage: work.lineage().clone(),
    };
    let message = format!(
        "Unfinished work on {}\n\n{}\n\n{TRAILER}{}",
        text::line(work.id()),
        text::fit(why, 400),
        serde_json::to_string(&owner).expect("an owner is JSON")
    );

    require_room_for_branches(&space.git)?;
    let branch = Branches::of(space, work)?.own_or_free(work.id());
    space
        .git
        .add_to_branch(&branch, &tree, now.head.as_deref(), &message)?;
    Ok(branch)
}

/// Brings back into the tree whatever a newly claimed task's branch holds.
pub fn restore(space: &Workspace, work: &mut TaskWork) -> Result<()> {
    let is_new = work.is_untouched() && !work.has_work() && work.task().is_some();
    if !is_new && work.restoring_from().is_none() {
        return Ok(());
    }
    let Some(branch) = branch(space, work)? else {
        work.end_restoring();
        return Ok(());
    };

    if is_new {
        let now = snapshot::take(space)?;
        let Some((tree, paths)) = merge_in(space, work, &branch, &now)? else {
            return Ok(());
        };
        work.begin_restoring(tree, paths);
        space.recorder.hold(space.slot, Some(work))?;
    }

    let tree = work.restoring_from().expect("it is being restored");
    lay_out_work(space, tree, work.paths())?;
    space.recorder.say(&format!(
        "{} starts from its work on {branch}",
        text::line(work.id())
    ));

    // What was protected when it was parked is protected still.
    let protected = space.protected(work.paths()).into_iter();
    work.set_protected(
        protected
            .map(|path| (path.clone(), space.fingerprint(&path)))
            .collect(),
    );
    work.end_restoring();
    space.recorder.hold(space.slot, Some(work))
}

/// The head with the branch's work in it, and where that differs from the head.
fn merge_in(
    space: &Workspace,
    work: &mut TaskWork,
    branch: &str,
    now: &Snapshot,
) -> Result<Option<(TreeId, Paths)>> {
    let git = &space.git;
    let parked = git.require(&format!("refs/heads/{branch}"))?;
    if has_landed_since(space, work.id(), &parked)? {
        return Ok(None);
    }

    let (tree, mut conflicts) = match &now.head {
        Some(head) => {
            let merged = git.merge(head, &parked)?;
            (merged.tree, merged.conflicts)
        }
        None => (git.tree_of(&parked)?, Vec::new()),
    };
    let mut paths = git.changed_between(now.head.as_deref(), &tree)?;
    paths.retain(|path| !space.is_ours(path));

    let in_the_way = layout::users_files_in_the_way(space, now, &paths);
    if !in_the_way.is_empty() {
        let cause = format!(
            "the work on {branch} cannot come back over your uncommitted changes in {}",
            text::join_limited(in_the_way, 5)
        );
        return Err(Error::needs_person(cause).hint("commit or move them, then run the loop again"));
    }

    conflicts.retain(|path| !space.is_ours(path));
    work.set_conflicts(conflicts);
    Ok(Some((tree, paths)))
}

/// A task that was finished and opened again has had its parked work already.
fn has_landed_since(space: &Workspace, id: &str, parked: &CommitId) -> Result<bool> {
    if space
        .recorder
        .history(|history| history.past.parked.contains_key(id))
    {
        return Ok(false);
    }
    let landed = space
        .git
        .find_trailer(&format!("Task: {id}"), Some(parked), "HEAD")?;
    Ok(landed.is_some())
}

/// Makes `paths` as a tree has them, and such that `git status` lists each.
pub fn lay_out_work(space: &Workspace, tree: &str, paths: &Paths) -> Result<()> {
    let mut entries = space.git.entries(Some(tree), paths)?;
    space.update_generated(|generated| generated.unmark_generated(paths))?;
    layout::lay_out(space, &space.git, &entries)?;

    // git would not show an ignored file or a submodule's new commit that was only on disk.
    let ignored = space.git.ignored_among(paths)?;
    entries.retain(|entry| entry.is_submodule() || ignored.contains(&entry.path));
    space.stage(&entries)?;

    let links = entries.iter().filter(|entry| entry.is_submodule());
    layout::follow_submodules(&space.git, links.map(|entry| entry.path.as_str()));
    Ok(())
}

//! A cycle's work as a git tree. That tree is what is checked, and what lands.

use crate::git::index::OwnIndex;
use crate::git::objects::Entry;
use crate::git::{CommitId, Paths, TreeId};
use crate::model::kinds;
use crate::model::snapshot::{ABSENT, Snapshot};
use crate::util::error::Result;
use crate::util::sync::both;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::side_effects::{self, Aftermath};
use crate::workspace::{Workspace, kept, layout, parked, snapshot};

pub struct Candidate {
    /// The commit that it is built on. A new repository has none.
    pub base: Option<CommitId>,
    pub tree: TreeId,
    /// Where it differs from its base.
    pub changes: Vec<Entry>,
    /// The index that it was built in, and is committed from.
    pub index: OwnIndex,
}

impl Candidate {
    pub(super) fn build(cycle: &mut OpenCycle<'_>) -> Result<Self> {
        adopt_lockfiles(cycle)?;
        Self::of(cycle, cycle.work.paths())
    }

    pub(super) fn without_work(cycle: &OpenCycle<'_>) -> Result<Self> {
        Self::of(cycle, &Paths::new())
    }

    fn of(cycle: &OpenCycle<'_>, paths: &Paths) -> Result<Self> {
        let space = cycle.space;
        let now = cycle.seen();
        let index = layout::index_with(space, &now, paths)?;
        let tree = index.write_tree()?;

        // Under a ref, the worker's version outlives whatever a check or a hook does to its files.
        let name = format!("{}{}-{}", ref_prefix(space), space.slot, cycle.record.gates);
        let (changes, kept) = both(
            || space.git.diff(now.head.as_deref(), &tree),
            || space.git.run(&["update-ref", &name, &tree]),
        );
        kept?;

        Ok(Self {
            changes: changes?,
            base: now.head.clone(),
            tree,
            index,
        })
    }

    pub fn is_on_head(&self, cycle: &OpenCycle<'_>) -> bool {
        cycle.seen().head == self.base
    }

    /// Makes the task's `paths` as this candidate has them again.
    pub fn put_back(&self, cycle: &mut OpenCycle<'_>, paths: &Paths) -> Result<()> {
        let paths = paths & cycle.work.paths();
        if paths.is_empty() {
            return Ok(());
        }
        parked::lay_out_work(cycle.space, &self.tree, &paths)?;
        cycle.look_again()
    }

    /// Clears up after checks or hooks that ran on it and made no commit. What they threw away of
    /// the task's work is put back.
    pub fn clear_up(&self, cycle: &mut OpenCycle<'_>) -> Result<Aftermath> {
        let before = cycle.seen();
        let mut after = side_effects::clear_up(cycle.space, &before, &cycle.work.ownership)?;

        let is_wiped = |path: &&String| match after.now.files.get(*path) {
            Some(is) => is == ABSENT && after.changes.files.contains(*path),
            None => after.now.head == before.head || after.changes.files.contains(*path),
        };
        let wiped: Paths = cycle
            .work
            .paths()
            .iter()
            .filter(is_wiped)
            .cloned()
            .collect();
        if !wiped.is_empty() {
            parked::lay_out_work(cycle.space, &self.tree, &wiped)?;
            after.now = snapshot::take(cycle.space)?;
            after.changes.files = &after.changes.files - &wiped;
        }

        cycle.work.observe(std::mem::take(&mut after.now));
        Ok(after)
    }
}

/// Keeps under a ref what earlier attempts left, before the next worker can throw it away.
pub fn keep_earlier_work(cycle: &OpenCycle<'_>) -> Result<Option<TreeId>> {
    if cycle.work.paths().is_empty() || !cycle.work.needs_worker() {
        return Ok(None);
    }
    let space = cycle.space;
    let tree = layout::index_with(space, &cycle.seen(), cycle.work.paths())?.write_tree()?;

    let name = format!(
        "{}{}-before-{}",
        ref_prefix(space),
        space.slot,
        cycle.record.attempt
    );
    space.git.run(&["update-ref", &name, &tree])?;
    Ok(Some(tree))
}

/// If nothing is left of that `earlier` work, which was built on `base`, keeps it as a patch.
pub fn rescue_earlier_work(
    cycle: &OpenCycle<'_>,
    base: Option<&str>,
    earlier: &TreeId,
) -> Result<()> {
    let git = &cycle.space.git;
    let own = &cycle.work.ownership;
    let paths = git.changed_between(base, earlier)?;
    if paths
        .iter()
        .any(|path| own.owns(path) || own.in_own_commits().contains(path))
    {
        return Ok(());
    }

    let empty = git.empty_tree()?;
    let patch = [
        "diff-tree",
        "--patch",
        "--binary",
        base.unwrap_or(&empty),
        earlier,
    ];
    let what = format!(
        "the earlier work on {}, which a later attempt threw away,",
        cycle.name()
    );
    kept::keep_patch(cycle.space, &what, ".", &git.call(&patch).bytes()?)
}

/// The lockfiles that checks have made or changed.
pub(super) fn generated_lockfiles(now: &Snapshot) -> Paths {
    let lockfiles = now
        .live
        .generated
        .iter()
        .filter(|path| kinds::is_lockfile(path));
    lockfiles.cloned().collect()
}

/// A lockfile belongs with the code that it was made for, whichever run of the checks made it.
fn adopt_lockfiles(cycle: &mut OpenCycle<'_>) -> Result<()> {
    let lockfiles = generated_lockfiles(&cycle.seen());
    if lockfiles.is_empty() {
        return Ok(());
    }

    cycle
        .space
        .update_generated(|generated| generated.unmark_generated(&lockfiles))?;
    cycle.work.ownership.add(lockfiles);
    cycle.look_again()
}

/// Where the candidates of one work tree and board are kept.
fn ref_prefix(space: &Workspace) -> String {
    let state = &space.recorder.state.path;
    let key = state.strip_prefix(&space.git.common).unwrap_or(state);
    let hash = xxhash_rust::xxh3::xxh3_64(key.as_os_str().as_encoded_bytes());
    format!("refs/ralph/candidates/{:08x}/", hash as u32)
}

/// Lets go of the candidates, once no work is unfinished in any tree.
pub fn drop_refs(home: &Workspace) -> Result<()> {
    let names = home
        .git
        .run(&["for-each-ref", "--format=%(refname)", &ref_prefix(home)])?;
    if names.is_empty() {
        return Ok(());
    }

    // Each deletion is a command and an empty old value.
    let deletions = names
        .lines()
        .flat_map(|name| [format!("delete {name}"), String::new()]);
    home.git
        .call(&["update-ref", "-z", "--stdin"])
        .feed(deletions)
        .done()
}

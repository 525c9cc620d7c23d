//! A task's change as a patch, wherever that lies: in a tree, on a branch, or in commits.

use super::landing::Landing;
use crate::git::{Git, Paths, TreeId};
use crate::journal::control::Control;
use crate::model::record::Record;
use crate::model::work::Work;
use crate::model::{CHECKOUT, kinds};
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::{guard, location, parked};

const MOST_BYTES: usize = 6000;

/// No more of a patch is read.
pub const PATCH_BYTES: usize = 400_000;

struct Diff<'a> {
    /// Empty for a commit, which has a heading of its own.
    task: &'a str,
    patch: String,
}

/// The work that is under way, else what the run left on a branch, else its last commit.
pub fn latest(control: &Control) -> Result<String> {
    let mut diffs = under_way(control, None)?;
    if diffs.is_empty() {
        let Some(diff) = left_behind(control)? else {
            return Ok("no task has changed anything".to_owned());
        };
        diffs.push(diff);
    }

    let bytes_each = MOST_BYTES / diffs.len();
    let mut shown = Vec::new();
    for Diff { task, patch } in diffs {
        let whole = format!("{task}\n{patch}");
        shown.push(text::head(text::clean(&whole).trim(), bytes_each));
    }
    Ok(shown.join("\n\n"))
}

/// The change of a task that has landed.
pub fn landed(control: &Control, landing: &Landing) -> Result<String> {
    let git = &control.git;
    patch(
        control,
        git,
        &[
            "diff",
            &git.or_empty_tree(landing.base.as_deref())?,
            &landing.commit,
        ],
    )
}

/// The change of a task that has not landed. Empty if it has none.
pub fn unfinished(control: &Control, id: &str) -> Result<String> {
    if let Some(diff) = under_way(control, Some(id))?.pop() {
        return Ok(diff.patch);
    }
    match control.journal.history.past.parked.get(id) {
        Some(Some(branch)) if control.git.resolve(branch)?.is_some() => on_branch(control, branch),
        _ => Ok(String::new()),
    }
}

fn on_branch(control: &Control, branch: &str) -> Result<String> {
    let git = &control.git;
    let work = parked::read(git, branch, git.resolve("HEAD")?.as_deref())?.work;
    patch(
        control,
        git,
        &[
            "diff",
            &git.or_empty_tree(work.base.as_deref())?,
            &work.tree,
        ],
    )
}

/// The work that lies in a worktree, or in the checkout.
fn under_way<'c>(control: &'c Control, id: Option<&str>) -> Result<Vec<Diff<'c>>> {
    let history = &control.journal.history;
    let mut diffs = Vec::new();
    for (slot, held) in history.held.iter().chain(&history.halted) {
        let top = location::holding(&control.git, *slot, held)
            .filter(|_| id.is_none_or(|id| id == held.id()));
        let (Some(git), Some(work)) = (top.and_then(|top| Git::at(&top)), &held.work) else {
            continue;
        };

        let state = if *slot == CHECKOUT {
            control.state.clone()
        } else {
            control.state.of_worktree(*slot)
        };
        let before = git.or_empty_tree(held.began_at().map(|base| &**base))?;
        let after = tree_now(&git, work, guard::is_the_persons(&state))?;
        let patch = patch(control, &git, &["diff", &before, &after])?;
        if !patch.is_empty() {
            diffs.push(Diff {
                task: held.id(),
                patch,
            });
        }
    }
    Ok(diffs)
}

/// What some work is by now. Unlike a snapshot it changes nothing, since a worker may be running.
fn tree_now(git: &Git, work: &Work, is_the_persons: impl Fn(&str) -> bool) -> Result<TreeId> {
    let status = git.status()?;
    let is_file = |path: &&String| !path.ends_with('/') && kinds::dependency_folder(path).is_none();
    let mut paths: Paths = status.uncommitted().filter(is_file).cloned().collect();
    paths.extend(git.changed_between(work.base.as_deref(), &work.tree)?);
    let is_new_env_file = |path: &str| status.is_new(path) && kinds::is_env_file(path);
    paths.retain(|path| !is_the_persons(path) && !is_new_env_file(path));
    git.tree_with(status.head.as_deref(), &git.entries_on_disk(&paths)?)
}

/// The work that the run parked last, else the commit of its last cycle.
fn left_behind(control: &Control) -> Result<Option<Diff<'_>>> {
    let parked = &control.journal.history.past.parked;
    let records = control.records(None)?;

    for record in records.iter().rev() {
        if let Some(id) = &record.task
            && let Some((task, Some(branch))) = parked.get_key_value(id)
        {
            let patch = on_branch(control, branch)?;
            return Ok(Some(Diff { task, patch }));
        }
    }

    let Some(commit) = records.last().and_then(Record::shown_commit) else {
        return Ok(None);
    };
    let patch = patch(control, &control.git, &["show", "--format=%h %s", commit])?;
    Ok(Some(Diff { task: "", patch }))
}

/// What a git `command` prints as a patch, leaving out the board.
fn patch(control: &Control, git: &Git, command: &[&str]) -> Result<String> {
    let board = control.git.name(&control.store.path);
    let exclusion = board.map(|board| format!(":(exclude,literal){board}"));

    // git would hold both versions of a large file in memory. This way it only names the file.
    let mut args = vec![
        "-c",
        "core.quotePath=false",
        "-c",
        "core.bigFileThreshold=2m",
    ];
    args.extend(command);
    args.extend(["--no-ext-diff", "--no-color", "--stat", "--patch", "--"]);
    if let Some(exclusion) = &exclusion {
        args.push(exclusion);
    }
    git.call(&args).start_of_text(PATCH_BYTES)
}

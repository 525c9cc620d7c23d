//! `/diff`: the work that is under way, wherever it lies, else what the run left on a branch, else
//! its last commit.

use crate::git::index::OwnIndex;
use crate::git::{Git, TreeId};
use crate::journal::control::Control;
use crate::model::task_work::TaskWork;
use crate::model::{HOME, kinds};
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::worktree;

const MOST_BYTES: usize = 6000;

struct Diff<'a> {
    /// Empty for a commit, which has a heading of its own.
    task: &'a str,
    patch: String,
}

pub fn diff(control: &Control) -> Result<String> {
    let mut diffs = under_way(control)?;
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

fn under_way(control: &Control) -> Result<Vec<Diff<'_>>> {
    let home = &control.git;
    let mut diffs = Vec::new();

    for (slot, stored) in &control.journal.history.held {
        let top = if *slot == HOME {
            home.top.clone()
        } else {
            worktree::folder_of(home, &control.state).join(slot.to_string())
        };
        let git = match Git::find(&top) {
            Ok(git) if git.common == home.common => git,
            _ => continue,
        };

        let work = control.state.load_work(stored.clone())?;
        let [before, after] = trees(&git, &work)?;
        let patch = patch(control, &git, &["diff", &before, &after])?;
        if !patch.is_empty() {
            let task = stored.id();
            diffs.push(Diff { task, patch });
        }
    }
    Ok(diffs)
}

/// The work that the run parked last, else the commit of its last cycle.
fn left_behind(control: &Control) -> Result<Option<Diff<'_>>> {
    let home = &control.git;
    let parked = &control.journal.history.past.parked;
    let records = control.records(None)?;

    for record in records.iter().rev() {
        if let Some(id) = &record.task
            && let Some((task, Some(branch))) = parked.get_key_value(id)
        {
            let patch = patch(control, home, &["diff", &format!("{branch}^"), branch])?;
            return Ok(Some(Diff { task, patch }));
        }
    }

    let Some(commit) = records.last().and_then(|last| last.commit.as_ref()) else {
        return Ok(None);
    };
    let patch = patch(control, home, &["show", "--format=%h %s", commit])?;
    Ok(Some(Diff { task: "", patch }))
}

/// What a git `command` prints as a patch, leaving out the board.
fn patch(control: &Control, git: &Git, command: &[&str]) -> Result<String> {
    let board = control.git.name(&control.store.path);
    let exclusion = board.map(|board| format!(":(exclude,literal){board}"));

    let mut args = command.to_vec();
    args.extend(["--no-ext-diff", "--no-color", "--stat", "--patch", "--"]);
    if let Some(exclusion) = &exclusion {
        args.push(exclusion);
    }
    git.run(&args)
}

/// Where some work began, and what it is by now, without what was the person's first.
fn trees(git: &Git, work: &TaskWork) -> Result<[TreeId; 2]> {
    let status = git.status(&Default::default())?;
    let is_own = |path: &&String| {
        let is_new = work.seen().is_some_and(|then| !then.has(path));
        let is_file = !path.ends_with('/') && kinds::dependency_folder(path).is_none();
        (is_new && is_file) || work.paths().contains(*path)
    };
    let changed = status.tracked.iter().chain(&status.untracked);
    let paths: Vec<&String> = changed.filter(is_own).collect();

    let index = OwnIndex::empty(git)?;
    index.reset(work.base().or(status.head.as_ref()).map(|base| &**base))?;
    let before = index.write_tree()?;

    index.reset(status.head.as_deref())?;
    index.add(&paths)?;
    let after = index.write_tree()?;

    Ok([before, after])
}

//! `/diff`: the work that is under way, wherever it lies, else what the run left on a branch, else its last commit.

use crate::git::Git;
use crate::git::TreeId;
use crate::git::index::OwnIndex;
use crate::journal::control::Control;
use crate::model::kinds;
use crate::model::task_work::TaskWork;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::worktree;

const MOST_BYTES: usize = 6000;

pub fn diff(control: &Control) -> Result<String> {
    let (home, history) = (&control.git, &control.journal.history);
    let board = home.name(&control.store.path);
    let show = |git: &Git, what: &[&str]| {
        let but_board = board
            .as_ref()
            .map(|board| format!(":(exclude,literal){board}"));
        let style = ["--no-ext-diff", "--no-color", "--stat", "--patch", "--"];
        git.run(&[what, &style, but_board.as_deref().as_slice()].concat())
    };
    let mut diffs = Vec::new();
    for (slot, work) in &history.held {
        let top = if *slot == 0 {
            home.top.clone()
        } else {
            worktree::folder_of(home, &control.state).join(slot.to_string())
        };
        if let Some(git) = Git::find(&top).ok().filter(|git| git.common == home.common) {
            let [before, after] = trees(&git, &control.state.load_work(work.clone())?)?;
            diffs.push((work.id(), show(&git, &["diff", &before, &after])?));
        }
    }
    diffs.retain(|(_, diff)| !diff.is_empty());
    let records = if diffs.is_empty() {
        control.records(None)?
    } else {
        Vec::new()
    };
    let parked = records.iter().rev().find_map(|record| {
        let (id, branch) = history.past.parked.get_key_value(record.task.as_ref()?)?;
        Some((id, branch.as_ref()?))
    });
    if let Some((id, branch)) = parked {
        diffs.push((id, show(home, &["diff", &format!("{branch}^"), branch])?));
    } else if let Some(commit) = records.last().and_then(|last| last.commit.as_ref()) {
        diffs.push(("", show(home, &["show", "--format=%h %s", commit])?));
    }
    let shown = |(id, diff): &(&str, String)| {
        text::head(
            text::clean(&format!("{id}\n{diff}")).trim(),
            MOST_BYTES / diffs.len(),
        )
    };
    Ok(if diffs.is_empty() {
        "no task has changed anything".to_owned()
    } else {
        diffs
            .iter()
            .map(shown)
            .collect::<Vec<String>>()
            .join("\n\n")
    })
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
    Ok([before, index.write_tree()?])
}

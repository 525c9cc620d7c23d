//! `/diff`: the work that is under way, wherever it lies, else what the run left on a branch, else its last commit.

use crate::git::Git;
use crate::git::tree::Paths;
use crate::monitor::control::Control;
use crate::monitor::desk;
use crate::monitor::holding::Holding;
use crate::util::error::Result;
use crate::util::text;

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
    for (slot, holding) in &history.holdings {
        let top = if *slot == 0 {
            home.top.clone()
        } else {
            desk::folder_of(home, &control.state).join(slot.to_string())
        };
        if let Some(git) = Git::find(&top).ok().filter(|git| git.common == home.common) {
            let [before, after] = trees(&git, holding)?;
            diffs.push((holding.id(), show(&git, &["diff", &before, &after])?));
        }
    }
    diffs.retain(|(_, diff)| !diff.is_empty());
    let records = if diffs.is_empty() {
        control.records(None)?
    } else {
        Vec::new()
    };
    let shelved = records.iter().rev().find_map(|record| {
        let (id, branch) = history.shelved.get_key_value(record.task.as_ref()?)?;
        Some((id, branch.as_ref()?))
    });
    if let Some((id, branch)) = shelved {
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

/// Where a holding began, and its work by now, without what was the person's first.
fn trees(git: &Git, holding: &Holding) -> Result<[String; 2]> {
    let now = git.snapshot(&Paths::new())?;
    let is_own = |path: &String| {
        holding.paths.contains(path) || holding.tree.as_ref().is_some_and(|then| !then.has(path))
    };
    let paths: Paths = now.files.into_keys().filter(is_own).collect();
    let base = holding.base.as_deref().or(now.head.as_deref());
    Ok([
        git.tree_with(base, &Paths::new(), None)?,
        git.tree_with(now.head.as_deref(), &paths, None)?,
    ])
}

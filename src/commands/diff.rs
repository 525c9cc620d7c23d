//! A task's change as a patch, wherever that lies: in a tree, on a branch, or in commits.

use crate::git::index::OwnIndex;
use crate::git::{CommitId, Git, TreeId};
use crate::journal::control::Control;
use crate::model::record::{Record, Verdict};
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

/// The commits of a task that has landed.
pub struct Landing {
    /// What its work began from. The first commit of all has nothing.
    pub base: Option<CommitId>,
    pub commit: CommitId,
}

impl Landing {
    /// By its `records`, or else by its trailer in the history of `tip`.
    pub fn of(git: &Git, id: &str, records: &[Record], tip: &str) -> Result<Option<Self>> {
        let record = records
            .iter()
            .rfind(|record| record.verdict == Verdict::Accepted);
        let recorded = record.and_then(|record| record.commit.as_ref());
        let (commit, base) = match recorded
            .map(|commit| git.resolve(commit))
            .transpose()?
            .flatten()
        {
            Some(commit) => (Some(commit), record.and_then(|record| record.base.clone())),
            None => (git.find_trailer(&format!("Task: {id}"), None, tip)?, None),
        };

        let Some(commit) = commit else {
            return Ok(None);
        };
        let base = base.or(git.resolve(&format!("{commit}^"))?);
        Ok(Some(Self { base, commit }))
    }

    /// The hash and subject of each commit before its last.
    pub fn other_commits(&self, git: &Git) -> Result<Vec<String>> {
        let Some(base) = &self.base else {
            return Ok(Vec::new());
        };
        let range = format!("{base}..{}", self.commit);
        git.log(&["--format=%h %s", "--skip=1", &range])
    }

    pub fn base_or_nothing(&self, git: &Git) -> Result<String> {
        match &self.base {
            Some(base) => Ok(base.to_string()),
            None => Ok(git.empty_tree()?.to_string()),
        }
    }

    pub fn patch(&self, control: &Control) -> Result<String> {
        let git = &control.git;
        patch(
            control,
            git,
            &["diff", &self.base_or_nothing(git)?, &self.commit],
        )
    }
}

/// The change of a task that has not landed. Empty if it has none.
pub fn unfinished(control: &Control, id: &str) -> Result<String> {
    if let Some(diff) = under_way(control, Some(id))?.pop() {
        return Ok(diff.patch);
    }
    match control.journal.history.past.parked.get(id) {
        Some(Some(branch)) if control.git.resolve(branch)?.is_some() => patch(
            control,
            &control.git,
            &["diff", &format!("{branch}^"), branch],
        ),
        _ => Ok(String::new()),
    }
}

fn under_way<'c>(control: &'c Control, id: Option<&str>) -> Result<Vec<Diff<'c>>> {
    let home = &control.git;
    let mut diffs = Vec::new();

    for (slot, stored) in &control.journal.history.held {
        if id.is_some_and(|id| id != stored.id()) {
            continue;
        }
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

    let Some(commit) = records.last().and_then(Record::shown_commit) else {
        return Ok(None);
    };
    let patch = patch(control, home, &["show", "--format=%h %s", commit])?;
    Ok(Some(Diff { task: "", patch }))
}

/// What a git `command` prints as a patch, leaving out the board.
fn patch(control: &Control, git: &Git, command: &[&str]) -> Result<String> {
    let board = control.git.name(&control.store.path);
    let exclusion = board.map(|board| format!(":(exclude,literal){board}"));

    let mut args = vec!["-c", "core.quotePath=false"];
    args.extend(command);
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

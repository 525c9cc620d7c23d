//! Commits checked work through the person's hooks, and makes sure that the commit is that work,
//! but for the board and the progress file.

use std::collections::BTreeSet;

use super::Hooks;
use crate::git::commit::Answer;
use crate::git::objects::{Entry, Inspected, paths_of};
use crate::git::{CommitId, Paths};
use crate::model::work::Work;
use crate::proof::Checked;
use crate::util::error::{Error, Result, exit};
use crate::util::sync::both;
use crate::util::text::{self, regex};
use crate::workspace::commit::{Subject, commit_index};
use crate::workspace::{Worktree, outputs, secrets, uncommitted};

pub struct Message {
    pub subject: Subject,
    /// It ends with the trailer.
    pub body: String,
    /// The line by which the commit can be found.
    pub trailer: String,
}

pub enum Attempt {
    Made(CommitId),
    /// No commit was made, and a hook has changed the work to this.
    Rewritten(Work),
    /// With all that the hook printed.
    Refused(String),
}

/// After an error other than an interrupt, there is no commit and the files are the work's.
pub fn commit(
    worktree: &Worktree,
    checked: &Checked,
    message: &Message,
    hooks: Hooks,
) -> Result<Attempt> {
    let work = checked.work();
    assert!(
        worktree.tree()? == work.tree,
        "the worktree holds what was checked"
    );
    outputs::restore_hooks(worktree)?;
    worktree
        .store
        .load()
        .map_or(Ok(()), |board| secrets::refuse_in_board(&board))?;
    let index = worktree.index_for_commit()?;
    index.add(&Vec::from_iter(&own_files(worktree, work)?))?;

    worktree.doing("git commit");
    match commit_index(worktree, &index, &message.subject, &message.body) {
        Ok(Answer::Committed) => verify(worktree, work, message, hooks),
        Ok(Answer::RefusedFiles(output) | Answer::RefusedMessage(output)) => {
            let own = paths_of(&worktree.changes(work)?);
            let is_adopted = |path: &str, _: &_| hooks == Hooks::MayRewrite && own.contains(path);
            let now = outputs::clear_up(worktree, work, is_adopted)?.work;
            Ok(if now == *work {
                Attempt::Refused(output)
            } else {
                Attempt::Rewritten(now)
            })
        }
        Err(error) if error.exit == exit::INTERRUPTED => Err(error),
        // It was a hook that runs after the commit that timed out.
        Err(_) if worktree.git.resolve("HEAD")? != work.base => {
            verify(worktree, work, message, hooks)
        }
        Err(error) => outputs::clear_up(worktree, work, |_, _| false).and(Err(error)),
    }
}

/// The board and the progress file, where they exist and are not ignored.
fn own_files(worktree: &Worktree, work: &Work) -> Result<Paths> {
    let git = &worktree.git;
    let mut paths = worktree.own_files();
    paths.retain(|path| git.has_on_disk(path));

    let untracked = git.entries(Some(&work.tree), &git.ignored_among(&paths)?)?;
    Ok(&paths - &paths_of(untracked.iter().filter(|entry| entry.is_absent())))
}

/// Whether the board or the progress file is not as the base has it.
pub fn has_own_changes(worktree: &Worktree, work: &Work) -> Result<bool> {
    let paths = own_files(worktree, work)?;
    Ok(worktree.git.entries_on_disk(&paths)? != worktree.git.entries(Some(&work.tree), &paths)?)
}

/// Compares the new head with the work, and mends any difference.
fn verify(worktree: &Worktree, work: &Work, message: &Message, hooks: Hooks) -> Result<Attempt> {
    let git = &worktree.git;
    let inspect = || inspect_head(worktree, work, &message.trailer);
    let (head, status) = both(inspect, || worktree.status());
    let mut head = head?;
    let checked = worktree.changes(work)?;
    let strays = strays(&checked, &head.changes, |path| worktree.is_ours(path));

    if hooks == Hooks::MayRewrite {
        let own = paths_of(&checked);
        let mut rewritten = &status?.unstaged & &own;
        rewritten.retain(|path| git.has_on_disk(path));
        let staged = hooks_own(worktree, &head.changes, &strays)?;

        if !rewritten.is_empty() || !staged.is_empty() {
            take_back(worktree, &head.id, work.base.as_deref())?;
            worktree.take(&rewritten)?;
            worktree.write(&staged)?;
            let work = work.with_tree(worktree.tree()?);
            return Ok(Attempt::Rewritten(
                outputs::clear_up(worktree, &work, |_, _| false)?.work,
            ));
        }
    }

    if !strays.is_empty() || head.parent != work.base {
        head.changes.retain(|entry| worktree.is_ours(&entry.path));
        let tree = git.tree_with(Some(&work.tree), &head.changes)?;
        head.id = git.replace_head(&head.id, &tree, work.base.as_deref())?;
        head.changes.extend(checked);
    }
    git.stage(&head.changes)?;
    let committed = Work {
        base: Some(head.id.clone()),
        tree: work.tree.clone(),
    };
    outputs::clear_up(worktree, &committed, |_, _| false)?;
    Ok(Attempt::Made(head.id))
}

/// The `strays` that a hook wrote. It may also have merely staged unrelated files, as `git add -A`
/// does, and those are not committed.
fn hooks_own(worktree: &Worktree, committed: &[Entry], strays: &Paths) -> Result<Vec<Entry>> {
    if strays.is_empty() {
        return Ok(Vec::new());
    }
    let status = worktree.status()?;
    let mut paths = uncommitted::fit_to_land(worktree, &status, strays, &Paths::new())?;
    paths.retain(|path| !worktree.is_beside_work(path));

    let is_hooks =
        |entry: &&Entry| paths.contains(&entry.path) && !entry.is_absent() && !entry.is_submodule();
    Ok(committed.iter().filter(is_hooks).cloned().collect())
}

/// The head, with all that it changes from the work's base.
fn inspect_head(worktree: &Worktree, work: &Work, trailer: &str) -> Result<Inspected> {
    let git = &worktree.git;
    let base = work.base.as_deref();
    let mut head = git.inspect("HEAD")?;
    if head.parent == work.base {
        return Ok(head);
    }

    // Either a hook made more commits on top of ours, or somebody committed just before us.
    let ours = git.find_trailer(trailer, base, "HEAD")?;
    let ours = git.inspect(ours.as_ref().unwrap_or(&head.id))?;
    if ours.parent != work.base {
        git.move_head(&head.id, ours.parent.as_deref())?;
        let error = Error::needs_person("somebody committed at the same moment as the loop");
        return Err(error.hint("run it again: it will check and commit without a worker"));
    }

    git.move_head(&head.id, Some(&ours.id))?;
    head.changes = git.diff(base, &head.id)?;
    head.id = ours.id;
    Ok(head)
}

/// Where what was `committed` is not what was `checked`.
fn strays(checked: &[Entry], committed: &[Entry], is_ours: impl Fn(&str) -> bool) -> Paths {
    let committed: BTreeSet<&Entry> = committed
        .iter()
        .filter(|entry| !is_ours(&entry.path))
        .collect();
    paths_of(
        committed
            .symmetric_difference(&checked.iter().collect())
            .copied(),
    )
}

/// Undoes our own commit of a moment ago. Its changes are uncommitted again.
pub fn take_back(worktree: &Worktree, commit: &str, base: Option<&str>) -> Result<()> {
    let git = &worktree.git;
    git.move_head(commit, base)?;
    git.stage(&git.entries(base, &worktree.own_files())?)
}

/// The line of a hook's `output` that says why it refused. Hook runners end on their own
/// housekeeping, after the line that names what failed.
pub fn reason_for_refusal(output: &str) -> String {
    let names_failure = |line: &&str| regex!(r"(?i)\bfailed\b|✖|not found").is_match(line);
    let line = output.lines().find(names_failure).or(output.lines().last());
    format!(
        "a commit hook refused: {}",
        text::fit(line.unwrap_or("it gave no reason"), 200)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a path, a colon and a blob. A deleted file has no blob.
    fn entries(words: &str) -> Vec<Entry> {
        let pairs = words
            .split_whitespace()
            .filter_map(|word| word.split_once(':'));
        pairs.map(|(path, id)| Entry::example(path, id)).collect()
    }

    #[test]
    fn any_difference_but_the_board_is_a_stray() {
        for (checked, committed, expected) in [
            ("a:1 gone:", "a:1 board:9 gone:", ""),
            ("a:1", "a:2", "a"),
            ("a:1", "a:1 added:3", "added"),
            ("a:1 gone:", "a:1", "gone"),
        ] {
            let found = strays(&entries(checked), &entries(committed), |path| {
                path == "board"
            });
            assert_eq!(Vec::from_iter(found).join(" "), expected, "{committed}");
        }
    }

    #[test]
    fn a_refusal_is_told_by_the_line_that_names_it() {
        for (output, expected) in [
            ("eslint....Failed\nRestored changes", "eslint....Failed"),
            ("checking\nno tabs, please", "no tabs, please"),
            ("", "it gave no reason"),
        ] {
            assert_eq!(
                reason_for_refusal(output),
                format!("a commit hook refused: {expected}")
            );
        }
    }
}

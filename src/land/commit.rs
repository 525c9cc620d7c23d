//! Commits a proven candidate through the person's hooks, and makes sure that the commit is that
//! candidate, but for the board and the progress file.

use crate::board::Status;
use crate::git::commit::Answer;
use crate::git::index::OwnIndex;
use crate::git::objects::{Entry, Inspected};
use crate::git::{CommitId, Paths};
use crate::journal::event::Step;
use crate::model::judgement::{Judgement, NotLanded};
use crate::model::record::Verdict;
use crate::proof::Proven;
use crate::proof::candidate::Candidate;
use crate::util::error::{Error, Result, exit};
use crate::util::text::{self, regex};
use crate::workspace::commit::{Subject, commit_index};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::{backup, layout, left_out, progress, side_effects};

const BODY_COLUMNS: usize = 72;

#[derive(Clone, Copy, PartialEq)]
pub enum Hooks {
    /// What a hook changes becomes a new candidate.
    MayRewrite,
    /// They have had their turn. If they pass, the candidate lands as it is.
    AreOverruled,
}

pub enum Committed {
    /// A free prompt that left nothing uncommitted has no commit.
    As(Option<CommitId>),
    /// There is no commit, and the work in the tree must be proven again.
    Rewritten,
}

/// Marks the task done and commits it. If no commit comes of it, the task is in progress again.
pub fn commit(
    cycle: &mut OpenCycle<'_>,
    proven: &Proven,
    hooks: Hooks,
) -> Result<Committed, NotLanded> {
    let candidate = proven.candidate();
    let space = cycle.space;
    let before = cycle.seen();
    space
        .git
        .wait_for_locks(before.branch.as_deref())
        .map_err(halt)?;
    backup::back_up(space, &before, &cycle.work.ownership)?;

    cycle.record.verdict = match cycle.pieces {
        Some(_) => Verdict::Split,
        None => Verdict::Accepted,
    };
    if cycle.work.ownership.has_commits() {
        cycle.record.base = cycle.work.base().cloned();
        if candidate.changes.is_empty() {
            cycle.record.work_commit.clone_from(&candidate.base);
        }
    }
    cycle.begin(Step::Commit, Some(&candidate.tree))?;
    mark_done(cycle)?;

    let own_files = own_files(cycle)?;
    if cycle.work.task().is_none() && candidate.changes.is_empty() && own_files.is_empty() {
        return Ok(Committed::As(None));
    }
    candidate.index.add(&Vec::from_iter(&own_files))?;

    cycle.doing("git commit");
    match commit_index(space, &candidate.index, &subject(cycle), &body(cycle)) {
        Ok(Answer::Committed) => verify(cycle, candidate, hooks),
        Ok(Answer::RefusedFiles(output) | Answer::RefusedMessage(output)) => {
            refused(cycle, candidate, hooks, &output)
        }
        Err(error) if error.exit == exit::INTERRUPTED => Err(error.into()),
        // It was a hook that runs after the commit that timed out.
        Err(_) if space.git.resolve("HEAD")? != candidate.base => verify(cycle, candidate, hooks),
        Err(error) => {
            unmark(cycle)?;
            candidate.clear_up(cycle)?;
            Err(halt(error))
        }
    }
}

/// The work is not at fault, so the next run begins at the gate.
pub(super) fn halt(error: Error) -> NotLanded {
    if error.exit == exit::INTERRUPTED {
        return error.into();
    }
    Judgement::halting(Verdict::Rejected, error)
        .standing()
        .into()
}

fn refused(
    cycle: &mut OpenCycle<'_>,
    candidate: &Candidate,
    hooks: Hooks,
    output: &str,
) -> Result<Committed, NotLanded> {
    unmark(cycle)?;
    let after = candidate.clear_up(cycle)?;
    if may_rewrite(cycle, hooks) && !after.changes.files.is_disjoint(cycle.work.paths()) {
        return Ok(rewritten(cycle));
    }

    // Hook runners end on their own housekeeping, after the line that names what failed.
    let names_failure = |line: &&str| regex!(r"(?i)\bfailed\b|✖|not found").is_match(line);
    let line = output.lines().find(names_failure).or(output.lines().last());
    let mut reason = format!(
        "a commit hook refused: {}",
        text::fit(line.unwrap_or("it gave no reason"), 200)
    );
    if cycle.space.is_worktree()
        && cycle.space.settings.setup.is_none()
        && output.contains("not found")
    {
        reason += " (a worktree has only the dependencies that `setup` in ralphloop.toml installs)";
    }
    Err(Judgement::rejected(reason)
        .showing(output)
        .mendable()
        .into())
}

fn may_rewrite(cycle: &OpenCycle<'_>, hooks: Hooks) -> bool {
    hooks == Hooks::MayRewrite && cycle.pieces.is_none()
}

fn rewritten(cycle: &OpenCycle<'_>) -> Committed {
    cycle.say("a commit hook rewrote files, so the checks run once more");
    Committed::Rewritten
}

/// Compares the new head with the candidate, and mends any difference.
fn verify(
    cycle: &mut OpenCycle<'_>,
    candidate: &Candidate,
    hooks: Hooks,
) -> Result<Committed, NotLanded> {
    let space = cycle.space;
    let before = cycle.seen();
    let mut head = inspect_head(cycle, candidate)?;

    let strays = strays(cycle, candidate, &head.changes);
    let is_rewritten = |path: &&String| before.files.get(*path) != Some(&space.fingerprint(path));
    let rewritten_files: Paths = cycle
        .work
        .paths()
        .iter()
        .filter(is_rewritten)
        .cloned()
        .collect();

    // What a hook merely swept in, as `git add -A` does, is not its to give.
    let is_the_hooks = |entry: &&Entry| {
        let path = &entry.path;
        let is_generated = before.live.generated.contains(path)
            && space.generated().covers(path, &space.fingerprint(path));
        let is_someones = before.fingerprint(path).is_some()
            || before.has(&format!("{path}/"))
            || before.bulk_around(path).is_some()
            || is_generated;
        strays.contains(path) && (cycle.work.paths().contains(path) || !is_someones)
    };
    let added: Vec<Entry> = head.changes.iter().filter(is_the_hooks).cloned().collect();

    if may_rewrite(cycle, hooks) && !(added.is_empty() && rewritten_files.is_empty()) {
        space.git.move_head(&head.id, candidate.base.as_deref())?;
        unmark(cycle)?;
        adopt(cycle, candidate, added)?;
        return Ok(rewritten(cycle));
    }

    if !strays.is_empty() || head.parent != candidate.base {
        overrule(cycle, candidate, &mut head)?;
    }
    layout::lay_out_from(space, &candidate.tree, &rewritten_files)?;
    space.stage(&head.changes)?;
    side_effects::clear_up(space, &before, &cycle.work.ownership)?;
    Ok(Committed::As(Some(head.id)))
}

/// The head, with all that it changes from the candidate's base.
fn inspect_head(cycle: &mut OpenCycle<'_>, candidate: &Candidate) -> Result<Inspected, NotLanded> {
    let git = &cycle.space.git;
    let base = candidate.base.as_deref();
    let mut head = git.inspect("HEAD")?;
    if head.parent == candidate.base {
        return Ok(head);
    }

    // Either a hook made more commits on top of ours, or somebody committed just before us.
    let ours = git.find_trailer(&cycle.trailer(), base, "HEAD")?;
    let ours = git.inspect(ours.as_ref().unwrap_or(&head.id))?;
    if ours.parent != candidate.base {
        git.move_head(&head.id, ours.parent.as_deref())?;
        unmark(cycle)?;
        let error = Error::needs_person("somebody committed at the same moment as the loop");
        return Err(halt(
            error.hint("run it again: it will check and commit without a worker"),
        ));
    }

    git.move_head(&head.id, Some(&ours.id))?;
    head.changes = git.diff(base, &head.id)?;
    head.id = ours.id;
    Ok(head)
}

/// Where the commit's `changes` are not the candidate's.
fn strays(cycle: &OpenCycle<'_>, candidate: &Candidate, changes: &[Entry]) -> Paths {
    let is_work = |entry: &&Entry| !cycle.space.is_ours(&entry.path);
    if changes.iter().filter(is_work).eq(&candidate.changes) {
        return Paths::new();
    }

    let committed: std::collections::BTreeSet<&Entry> = changes.iter().filter(is_work).collect();
    let proven = candidate.changes.iter().collect();
    let differences = committed.symmetric_difference(&proven);
    differences.map(|entry| entry.path.clone()).collect()
}

/// Makes what a hook `added` to the commit part of the task's work.
fn adopt(cycle: &mut OpenCycle<'_>, candidate: &Candidate, added: Vec<Entry>) -> Result<()> {
    let space = cycle.space;
    candidate.clear_up(cycle)?;

    // The hook may have changed only the index. A file that it dropped from there stays.
    let paths: Paths = added.iter().map(|entry| entry.path.clone()).collect();
    let mut written = added;
    written.retain(|entry| !entry.is_absent());
    layout::lay_out(space, &space.git, &written)?;

    space.update_generated(|generated| generated.unmark_generated(&paths))?;
    cycle.work.ownership.add(paths);
    cycle.look_again()?;
    left_out::sort_out(cycle)
}

/// Puts the candidate in the place of the head, keeping only its board and progress file.
fn overrule(cycle: &OpenCycle<'_>, candidate: &Candidate, head: &mut Inspected) -> Result<()> {
    let git = &cycle.space.git;
    head.changes
        .retain(|entry| cycle.space.is_ours(&entry.path));

    let index = OwnIndex::empty(git)?;
    index.reset(Some(&candidate.tree))?;
    index.set(&head.changes)?;
    head.id = git.replace_head(&head.id, &index.write_tree()?, candidate.base.as_deref())?;
    head.changes.extend(candidate.changes.iter().cloned());
    Ok(())
}

/// Undoes our own commit of a moment ago. Its changes are uncommitted again.
pub fn take_back(
    cycle: &mut OpenCycle<'_>,
    proven: &Proven,
    commit: Option<&CommitId>,
) -> Result<()> {
    let space = cycle.space;
    let base = proven.candidate().base.as_deref();
    if let Some(commit) = commit {
        space.git.move_head(commit, base)?;
        space.stage_from(base, &space.own_files())?;
    }

    unmark(cycle)?;
    cycle.look_again()
}

fn mark_done(cycle: &OpenCycle<'_>) -> Result<()> {
    if let Some(id) = finished_task(cycle) {
        cycle.space.store.mark(|board| {
            // A person may have blocked it since the audit. Publishing then refuses it.
            if board.status_of(id) == Some(&Status::InProgress) {
                board.set_status(id, &Status::Done)?;
                board.stamp();
            }
            Ok(())
        })?;
    }
    progress::append(cycle.space, &cycle.record)
}

fn unmark(cycle: &OpenCycle<'_>) -> Result<()> {
    progress::retract(cycle.space, &cycle.record)?;
    let Some(id) = finished_task(cycle) else {
        return Ok(());
    };

    cycle.space.store.mark(|board| {
        if board.status_of(id) == Some(&Status::Done) {
            board.set_status(id, &Status::InProgress)?;
        }
        Ok(())
    })
}

/// The task that the commit finishes. A split finishes none.
pub(super) fn finished_task<'c>(cycle: &'c OpenCycle<'_>) -> Option<&'c str> {
    match cycle.pieces {
        Some(_) => None,
        None => cycle.work.task(),
    }
}

/// The board and the progress file, if they have changed and git does not ignore them.
fn own_files(cycle: &OpenCycle<'_>) -> Result<Paths> {
    let space = cycle.space;
    let now = cycle.seen();
    let mut paths = Paths::new();
    if let Some(board) = &space.board
        && (cycle.work.task().is_some() || now.has(board))
        && !now.ignores(board)
    {
        paths.insert(board.clone());
    }

    if let Some(progress) = &space.progress {
        let check = space.git.call(&["check-ignore", "--quiet", "--", progress]);
        if check.text_if_any()?.is_none() {
            paths.insert(progress.clone());
        }
    }
    Ok(paths)
}

/// What was done, why it has its grade, and then the trailers. The first two are indented, so that
/// no worker's words and no test's name can pass for a trailer or a comment.
fn body(cycle: &OpenCycle<'_>) -> String {
    let trailer = cycle.trailer();
    let Some(grade) = cycle.record.grade else {
        return trailer;
    };

    let mut body = String::new();
    let summary = cycle.work.report().or(cycle.record.summary.as_ref());
    let done = summary.and_then(|summary| summary.work_done.as_deref());
    for reason in done.into_iter().chain(cycle.record.reasons()) {
        let lines = text::wrap(reason, "  ", BODY_COLUMNS).join("\n");
        body += &format!("- {}\n", lines.trim_start());
    }
    format!("{body}\nProof: {grade}\n{trailer}")
        .trim_start()
        .to_owned()
}

fn subject(cycle: &OpenCycle<'_>) -> Subject {
    let id = text::line(cycle.id());
    if let Some(message) = &cycle.space.settings.subject {
        return Subject::Users(message.clone());
    }
    if let Some(pieces) = &cycle.pieces {
        return Subject::ours(format!("Split {id} into {} tasks", pieces.len()));
    }

    let summary = cycle.work.report().or(cycle.record.summary.as_ref());
    // A subject that reads as a trailer would make this commit pass for another task's.
    if let Some(own) = summary.and_then(|summary| summary.commit_msg.clone())
        && !own.starts_with("Task: ")
    {
        return Subject::Workers(own);
    }

    if id.is_empty() {
        let title = summary.and_then(|summary| summary.task_title.clone());
        return Subject::ours(title.unwrap_or(format!("Cycle {} of the loop", cycle.record.cycle)));
    }
    let title = &cycle.record.title;
    Subject::Ours {
        plain: format!("{id}: {title}"),
        chore: format!("{title} ({id})"),
    }
}

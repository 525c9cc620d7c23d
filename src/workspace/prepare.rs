//! Makes a worktree ready for a task, and clears it afterwards, so that no task passes thanks to
//! what an unlanded one left.

use std::fs;

use super::left_out::{self, Reason};
use super::survey::{self, Kind};
use super::{
    Worktree, clone, copies, guard, kept, outputs, parked, secrets, snapshot, submodules, to_copy,
};
use crate::checks::{self, PlannedCheck};
use crate::git::names::folders_of;
use crate::git::objects::paths_of;
use crate::git::status::Status;
use crate::git::{CommitId, Paths};
use crate::model::kinds;
use crate::model::work::{TaskWork, Work};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::mirror::{Listing, Version};
use crate::util::sync::both;
use crate::util::{clock, text};

/// It exists while a worktree holds exactly its head, so that any change there is a person's.
const IDLE: &str = "idle";
/// It holds what `setup` last ran on.
const SET_UP: &str = "set-up";

/// Where a task starts from.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    /// Empty if there is no task.
    pub id: &'a str,
    pub commit: Option<&'a CommitId>,
    /// The branch that the work will land on.
    pub branch: Option<&'a str>,
}

/// Gives the worktree the files of a commit and the person's copies, and returns that as work with
/// no change. A task that was here last keeps what it has installed.
pub fn start(worktree: &Worktree, start: Start<'_>) -> Result<Work> {
    let checkout = worktree.origin();
    let status = checkout.git.status()?;
    secrets::learn(checkout, &status)?;
    worktree.outputs().ignored_before = status.ignored.iter().cloned().collect();
    let last_task = worktree.copies().task.clone();
    let goes_on = last_task
        .as_ref()
        .is_some_and(|(id, _)| id == start.id && !id.is_empty());

    if worktree.is_checkout() {
        worktree.track(status.head.as_deref())?;
        worktree.outputs().left_by_worker.clear();
        guard::begin(worktree, &status, &Paths::new())?;
        note_task(worktree, start.id)?;
        return Ok(Work {
            base: status.head,
            tree: worktree.tree()?,
        });
    }

    if !worktree.is_tracked() {
        open_files(worktree)?;
    }
    if !goes_on && last_task.is_some() {
        clean(worktree)?;
    }
    let _ = fs::remove_file(worktree.state.file(IDLE));
    if !goes_on {
        note_task(worktree, start.id)?;
    }

    let mut wanted = to_copy::for_worktrees(checkout, &status)?.wanted;
    copies::drop_unwanted(worktree, &mut wanted)?;
    let (checked_out, empty_folders) = both(
        || check_out_commit(worktree, start),
        || checkout.git.empty_untracked_folders(),
    );
    checked_out?;
    submodules::check_out(worktree, goes_on)?;
    if copies::refresh(worktree, &wanted, goes_on)? {
        let _ = fs::remove_file(worktree.state.file(SET_UP));
    }
    hide_as_in_checkout(worktree, &status)?;
    // git shows no empty folder, but a program may need it to exist.
    for folder in empty_folders? {
        let _ = fs::create_dir_all(worktree.git.path(&folder));
    }

    Ok(Work {
        base: start.commit.cloned(),
        tree: worktree.tree()?,
    })
}

/// Readies a worktree for checks that belong to no task.
pub fn start_for_checks(
    worktree: &Worktree,
    commit: Option<&CommitId>,
    branch: Option<&str>,
) -> Result<Work> {
    let work = start(
        worktree,
        Start {
            id: "",
            commit,
            branch,
        },
    )?;
    set_up(worktree, &work)?;
    Ok(work)
}

fn note_task(worktree: &Worktree, id: &str) -> Result<()> {
    copies::update(worktree, |copies| {
        copies.task = Some((id.to_owned(), jiff::Timestamp::now()));
        Ok(())
    })
}

/// Begins to track a worktree that an earlier run made. What a person has changed there while it
/// held no task goes to a branch.
fn open_files(worktree: &Worktree) -> Result<()> {
    clone::repair(worktree)?;
    let head = worktree.git.resolve("HEAD").unwrap_or_default();
    worktree.track(head.as_deref())?;
    if !worktree.state.file(IDLE).exists() {
        return Ok(());
    }

    worktree.outputs().branch = worktree.git.branch()?;
    let idle = Work {
        base: head,
        tree: worktree.tree()?,
    };
    let found = snapshot::take(worktree, &idle, &Paths::new())?;
    if found.work != idle {
        let task = TaskWork::default();
        let why = "These changes were found in a worktree between tasks.";
        let branch = parked::save(worktree, &task, &found.work, why)?;
        let place = worktree.git.top.display();
        worktree.recorder.say(&format!(
            "changes found in {place} are on the branch {branch}"
        ));
    }
    if found
        .outside
        .left_out
        .values()
        .any(|reason| !matches!(reason, Reason::Dependencies | Reason::Litter))
    {
        clean(worktree)?;
    }
    Ok(())
}

fn check_out_commit(worktree: &Worktree, start: Start<'_>) -> Result<()> {
    let commit = start.commit.map(|commit| &**commit);
    clone::reset(worktree, commit, start.branch)?;
    worktree.outputs().branch = start.branch.map(String::from);

    let tree = worktree.git.or_empty_tree(commit)?;
    worktree.change_index(|index| {
        index.reset_with_files(&tree)?;
        index.replace_real_index()
    })?;
    let version = Version::at(&worktree.git.index_path());
    worktree.with_tracked(|tracked| tracked.real_index = version);
    Ok(())
}

/// A worker's `git status` leaves out the same edits as the person's does.
fn hide_as_in_checkout(worktree: &Worktree, status: &Status) -> Result<()> {
    let mut hidden = status.hidden.clone();
    hidden.retain(|path| {
        worktree
            .copies()
            .files
            .get(path)
            .is_some_and(|copied| copied.is_tracked)
    });
    worktree.git.hide(&hidden)
}

/// Runs `setup` on a commit's files. What it makes stays for later tasks.
pub fn set_up(worktree: &Worktree, work: &Work) -> Result<()> {
    if !run_setup(worktree, work)? {
        return Ok(());
    }
    let status = worktree.status()?;
    let mut made = status.untracked.clone();
    made.retain(|path| worktree.is_output(path) && !kinds::is_lockfile(path));
    copies::carry(worktree, &status, &made)
}

/// Runs `setup` on a task's work. A failure may be the work's, so it is for the checks to judge.
pub fn set_up_for_unlanded(worktree: &Worktree, work: &Work) -> Result<()> {
    match run_setup(worktree, work) {
        Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
        Err(error) => worktree.say(&format!("warning: {}", text::line(&error.cause))),
        Ok(_) => {}
    }
    Ok(())
}

/// `setup` runs after the first copies, and again whenever it or any lockfile has changed. Says
/// whether it ran.
fn run_setup(worktree: &Worktree, work: &Work) -> Result<bool> {
    let Some(command) = worktree
        .settings
        .setup
        .as_ref()
        .filter(|_| !worktree.is_checkout())
    else {
        return Ok(false);
    };
    let lockfiles =
        worktree.with_tracked(|tracked| tracked.index.describe_files_named(kinds::LOCKFILES))?;
    let inputs = format!("{command}\n{lockfiles}");
    let marker = worktree.state.file(SET_UP);
    if fs::read_to_string(&marker).is_ok_and(|last| last == inputs) {
        return Ok(false);
    }
    let _ = fs::remove_file(&marker);

    worktree.recorder.say(&format!(
        "running `setup` in a worktree: {}",
        text::fit(command, 100)
    ));
    let ran = outputs::check_aside(worktree, work, &[PlannedCheck::to_run(command)])?;
    if let Some((reason, output)) = checks::failure(&ran) {
        let output = text::tail(&output, 600);
        let cause = format!("the setup of a worktree failed: {reason}: {output}");
        return Err(Error::new(cause).hint(
            "mend `setup` in ralphloop.toml, or set `in_place = true` if the project can run in \
             one folder only",
        ));
    }

    fs::write(&marker, inputs).to("write", &marker)?;
    Ok(true)
}

/// Ends a task that has landed. What it installed or generated stays for later tasks.
pub fn end_landed(worktree: &Worktree, named: &Paths) -> Result<()> {
    if worktree.is_checkout() {
        return Ok(());
    }
    let status = worktree.status()?;
    keep_leftovers(worktree, &status, named)?;
    copies::carry(worktree, &status, &Paths::new())?;
    remove_leftovers(worktree, &status, Builds::Stay)
}

/// Takes out the `work` of a task that has not landed, which a branch must hold by now.
pub fn end_unlanded(worktree: &Worktree, id: &str, work: &Work) -> Result<()> {
    submodules::set_aside(worktree, id, work)?;
    take_out(worktree, work)?;
    if worktree.is_checkout() {
        return Ok(());
    }
    clean(worktree)
}

/// Makes the files that some work has changed as its base has them.
pub fn take_out(worktree: &Worktree, work: &Work) -> Result<()> {
    let changed = paths_of(&worktree.changes(work)?);
    let entries = worktree.git.entries(work.base.as_deref(), &changed)?;
    worktree.write(&entries)?;
    worktree.git.stage(&entries)
}

/// Leaves nothing in a worktree that anybody would miss, so that it can be deleted.
pub fn empty(worktree: &Worktree) -> Result<()> {
    if !worktree.is_tracked() {
        open_files(worktree)?;
    }
    if worktree.copies().task.is_some() {
        clean(worktree)?;
    }
    Ok(())
}

#[derive(PartialEq)]
enum Builds {
    Stay,
    /// Those that the task wrote to are of code that nobody has.
    GoIfChanged,
}

fn clean(worktree: &Worktree) -> Result<()> {
    let status = worktree.status()?;
    keep_leftovers(worktree, &status, &Paths::new())?;
    remove_leftovers(worktree, &status, Builds::GoIfChanged)
}

/// What a worker made and no commit holds may be the only copy.
fn keep_leftovers(worktree: &Worktree, status: &Status, named: &Paths) -> Result<()> {
    let mut ignored = left_out::ignored_leftovers(worktree, status, named);
    ignored.retain(|_, reason| *reason == Reason::Ignored);
    let mut paths: Paths = ignored.into_keys().collect();

    let tool_folders = survey::untracked_tool_folders(worktree, status);
    let is_leftover = |path: &&String| {
        let is_tools = kinds::is_made_by_tools(path)
            || folders_of(path).any(|folder| tool_folders.contains(folder));
        !is_tools && !worktree.copies().holds(path) && !worktree.was_output(path)
    };
    paths.extend(status.untracked.iter().filter(is_leftover).cloned());

    // A setting that was added to the copy of `.env` is in no other place.
    paths.extend(copies::changed(worktree, |name, _| {
        kinds::is_env_file(name)
    }));

    let task = worktree.copies().task.clone();
    let id = task.map(|(id, _)| id).unwrap_or_default();
    kept::keep_leftovers(worktree, &worktree.git.top, &id, &paths)
}

/// Leaves the tracked files, the copies and the builds that can stay.
fn remove_leftovers(worktree: &Worktree, status: &Status, builds: Builds) -> Result<()> {
    let since = worktree
        .copies()
        .task
        .as_ref()
        .map_or(clock::now(), |(_, since)| *since);
    // A file's time lags the clock by up to a tick of the kernel's.
    let since = since - std::time::Duration::from_millis(10);
    let since = (since.as_second(), since.subsec_nanosecond().into());

    let mut found = survey::of(worktree, status);
    let is_loose = |path: &&String| !folders_of(path).any(|folder| found.contains_key(folder));
    let untracked: Paths = status.untracked.iter().filter(is_loose).cloned().collect();
    found.extend(untracked.into_iter().map(|path| (path, Kind::File)));

    for (name, kind) in found {
        let path = worktree.git.path(&name);
        let stays = match kind {
            Kind::Folder => true,
            Kind::Build if builds == Builds::Stay => true,
            Kind::Build => !Listing::of(&path).is_newer_than(since),
            _ => worktree.copies().holds(&name),
        };
        if !stays {
            kept::discard(&path)?;
        }
    }
    for folder in left_out::empty_folders(worktree)? {
        kept::discard(&worktree.git.path(&folder))?;
    }

    copies::update(worktree, |copies| {
        copies.task = None;
        Ok(())
    })?;
    worktree.outputs().left_by_worker.clear();
    let marker = worktree.state.file(IDLE);
    fs::write(&marker, "").to("write", &marker)
}

/// The checkout's ignored things that a worktree lacks.
pub fn not_copied(checkout: &Worktree) -> Result<Paths> {
    let skipped = to_copy::for_worktrees(checkout, &checkout.git.status()?)?.skipped;
    Ok(skipped
        .into_keys()
        .filter(|name| kinds::dependency_folder(name).is_none())
        .collect())
}

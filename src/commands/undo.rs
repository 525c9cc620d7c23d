//! `ralphloop undo`: a new commit that takes a task's change out, and opens the task again.
//!
//! `git revert` would also take back the board's other edits in that commit, and miss the commits
//! that the worker made by itself.

use std::sync::Arc;

use serde::Serialize;

use super::diff::Landing;
use super::start::settings_by_hand;
use crate::board::store::Store;
use crate::board::{Board, Status, Task};
use crate::checks;
use crate::git::index::OwnIndex;
use crate::git::{self, CommitId, Paths, TreeId};
use crate::journal::branch_board::BranchBoard;
use crate::journal::control::Control;
use crate::journal::event::Event;
use crate::journal::reporter::Reporter;
use crate::land::OwnBranch;
use crate::land::target::{Published, Target};
use crate::model::HOME;
use crate::process::signals;
use crate::run::preflight::MERGING_GIT;
use crate::util::error::{Error, Result};
use crate::util::{files, text};
use crate::workspace::commit::{Subject, commit_paths};
use crate::workspace::{Workspace, backup, layout, side_effects, snapshot, worktree};

#[derive(Debug, Serialize)]
pub struct Undone {
    pub task: String,
    pub commit: CommitId,
    /// The run's own branch, if the commit is there.
    pub branch: Option<String>,
    /// The finished tasks that depend on it, however indirectly.
    pub dependents: Vec<String>,
    /// Commits that were made while it ran. They count as its own, so their changes went too.
    pub other_commits: Vec<String>,
}

pub fn undo(store: &Store, id: &str, why: &str, reporter: Arc<dyn Reporter>) -> Result<Undone> {
    let mut control = Control::open(store.clone())?;
    let _only_loop = control.state.lock()?;
    if !control.journal.history.open.is_empty() {
        return Err(
            Error::needs_person("the last run was killed, and has left work unsettled")
                .hint("run the loop again first"),
        );
    }
    control.git.require_version(MERGING_GIT, "`undo`")?;
    signals::listen();

    let (branch, board) = control.place_of(id)?;
    let task = board.get(id)?;
    let landing = landing_of(&control, branch.as_ref(), &task)?;
    let home = Arc::new(Workspace::home(
        store.clone(),
        settings_by_hand(store, id)?,
        reporter,
    )?);

    // Once the person has merged it, or squashed it, it is undone where they are.
    let is_done_here = store.load()?.status_of(&task.id()) == Some(&Status::Done);
    let is_only_looking = control.git.branch()?.is_none();
    let branch = branch.filter(|_| !is_done_here || is_only_looking);
    let commit = match &branch {
        Some(branch) => undo_on_branch(&home, branch, &task, &landing, why)?,
        None => undo_here(&home, &task, &landing, why)?,
    };
    backup::drop_backups(&home);

    let mut note = format!(
        "The person took out the earlier work on this, {}",
        git::short(&landing.commit)
    );
    if !why.is_empty() {
        note += &format!(", because: {why}");
    }
    control.journal.append(Event::Undone {
        task: task.id(),
        commit: commit.clone(),
    })?;
    control.say(&note, Some(&task.id()))?;

    Ok(Undone {
        other_commits: landing.other_commits(&control.git)?,
        dependents: finished_dependents(&board, board.require(id)?),
        task: task.id(),
        commit,
        branch: branch.map(|branch| branch.name),
    })
}

fn landing_of(control: &Control, branch: Option<&BranchBoard>, task: &Task) -> Result<Landing> {
    let id = task.id();
    let quoted = text::quoted(&id);
    if task.status() != Status::Done {
        let cause = format!("{id} is {}, so there is nothing to undo", task.status());
        return Err(Error::new(cause).hint(format!(
            "`ralphloop skip {quoted}` sets unfinished work aside"
        )));
    }

    let tip = branch.map_or("HEAD".to_owned(), BranchBoard::full_name);
    let landing = Landing::of(&control.git, &id, &control.records(Some(&id))?, &tip)?;
    landing.ok_or_else(|| {
        Error::new(format!("no commit has the trailer `Task: {id}`")).hint(format!(
            "`git revert` its work, then `workboard edit set {quoted} status todo`"
        ))
    })
}

fn undo_here(home: &Workspace, task: &Task, landing: &Landing, why: &str) -> Result<CommitId> {
    if let Some(operation) = home.git.unfinished() {
        return Err(
            Error::needs_person(format!("a {operation} is unfinished")).hint("finish it first")
        );
    }
    if let Some(work) = home.recorder.work_in(HOME)?.filter(|work| work.has_work()) {
        let other = text::quoted(work.id());
        let cause = format!("the unfinished work on {other} is in the tree");
        return Err(
            Error::needs_person(cause).hint(format!("`ralphloop skip {other}` sets it aside"))
        );
    }

    let before = home.store.load()?;
    let commit = take_out(home, task, landing, why)?;
    if let Some(branch) = BranchBoard::current(&home.state) {
        branch.take_in(&home.git, &before, &home.store.load()?)?;
    }
    Ok(commit)
}

fn undo_on_branch(
    home: &Arc<Workspace>,
    branch: &BranchBoard,
    task: &Task,
    landing: &Landing,
    why: &str,
) -> Result<CommitId> {
    let target = OwnBranch::open(home.clone(), &branch.name)?;
    target.check_ready()?;
    let tip = target.tip()?;
    let space = worktree::open_at(home, &tip.commit)?;
    worktree::board::reset(&space, &task.id(), &tip.board)?;

    let commit = take_out(&space, task, landing, why)?;
    match target.advance(&space, &commit, &tip.commit)? {
        Published::Landed => Ok(commit),
        Published::TipMoved => Err(Error::new("the branch has just moved").hint("try again")),
    }
}

/// Commits the head without the task's change. After an error, the tree is as it was.
fn take_out(space: &Workspace, task: &Task, landing: &Landing, why: &str) -> Result<CommitId> {
    let id = task.id();
    let head = space.git.require("HEAD")?;
    let tree = without(space, &id, landing, &head)?;
    let paths = space.git.changed_between(Some(&head), &tree)?;

    let in_the_way = layout::users_files_in_the_way(space, &snapshot::take(space)?, &paths);
    if !in_the_way.is_empty() {
        let paths = text::join_limited(in_the_way, 5);
        let cause = format!("undoing {id} would overwrite your changes in {paths}");
        return Err(Error::needs_person(cause).hint("commit or move them first"));
    }

    let board = space.store.load()?;
    layout::lay_out_from(space, &tree, &paths)?;
    let committed = require_still_green(space, &id, &head, &tree, &paths)
        .and_then(|()| commit(space, task, landing, why, &paths));
    if committed.is_err() {
        layout::lay_out_from(space, &head, &paths)?;
        files::write(&space.store.path, board.text(), board.encoding)?;
    }
    committed
}

/// The tree of `head`, less what the landing changed.
fn without(space: &Workspace, id: &str, landing: &Landing, head: &str) -> Result<TreeId> {
    let git = &space.git;
    let index = OwnIndex::empty(git)?;
    index.reset(Some(&landing.base_or_nothing(git)?))?;
    index.set(&git.entries(Some(&landing.commit), &space.own_files())?)?;

    // git merges commits, by way of the one that they share.
    let shared = git.commit_tree(&git.tree_of(&landing.commit)?, &[], "With the task")?;
    let ours = git.commit_tree(&git.tree_of(head)?, &[&shared], "Since")?;
    let theirs = git.commit_tree(&index.write_tree()?, &[&shared], "Without the task")?;
    let merged = git.merge(&ours, &theirs)?;
    if merged.conflicts.is_empty() {
        return Ok(merged.tree);
    }

    let paths = text::join_limited(&merged.conflicts, 5);
    let cause =
        format!("undoing {id} conflicts with later work in {paths}, so nothing was changed");
    Err(Error::new(cause).hint("undo that work first, or add a task that changes this one's"))
}

/// Checks that are red with the task too are not its undoing's fault.
fn require_still_green(
    space: &Workspace,
    id: &str,
    head: &str,
    tree: &str,
    paths: &Paths,
) -> Result<()> {
    let planned = checks::plan(&[], &space.settings.checks);
    if planned.is_empty() {
        return Ok(());
    }
    space
        .recorder
        .say(&format!("running checks.always without {}", text::line(id)));
    let Some((reason, output)) = side_effects::check_aside(space, planned.clone())? else {
        return Ok(());
    };

    layout::lay_out_from(space, head, paths)?;
    if side_effects::check_aside(space, planned)?.is_some() {
        space.recorder.say("checks.always is red with it too");
        return layout::lay_out_from(space, tree, paths);
    }
    space
        .recorder
        .say(&text::indent(&text::tail(&output, 1500), "  | "));
    let cause = format!("without {id}, {reason}, so nothing was changed");
    Err(Error::new(cause).hint("undo the tasks that need it first"))
}

fn commit(
    space: &Workspace,
    task: &Task,
    landing: &Landing,
    why: &str,
    paths: &Paths,
) -> Result<CommitId> {
    let id = text::line(&task.id());
    space.store.mark(|board| {
        board.set_status(&task.id(), &Status::Todo)?;
        board.stamp();
        Ok(())
    })?;

    let mut body = format!(
        "- This takes out the change of {}.\n",
        git::short(&landing.commit)
    );
    for other in landing.other_commits(&space.git)? {
        body += &format!("- And that of {}\n", text::fit(&other, 58));
    }
    if !why.is_empty() {
        body += &format!("- {}\n", text::wrap(why, "  ", 72).join("\n").trim_start());
    }
    body += &format!("\nUndo: {id}");

    let now = snapshot::take(space)?;
    let mut paths = paths.clone();
    paths.extend(space.board.clone().filter(|board| !now.ignores(board)));
    let subject = Subject::ours(format!("Undo {id}: {}", task.title()));
    commit_paths(space, &now, &paths, (subject, &body), "the undoing")
}

fn finished_dependents(board: &Board, of: usize) -> Vec<String> {
    let downstream = board.downstream(of).into_iter();
    let finished = downstream.filter(|at| *at != of && board.is_done(*at));
    finished.map(|at| board.rows()[at].id.clone()).collect()
}

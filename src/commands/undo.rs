//! `ralphloop undo`: a new commit that takes a task's change out, and opens the task again.
//!
//! `git revert` would also take back the board's other edits in that commit, and miss the commits
//! that the worker made by itself.

use std::sync::Arc;

use serde::Serialize;

use super::landing::Landing;
use super::start::settings_by_hand;
use crate::board::store::Store;
use crate::board::{Board, Status, Task};
use crate::checks;
use crate::git::{self, CommitId, TreeId};
use crate::journal::branch_board::BranchBoard;
use crate::journal::control::Control;
use crate::journal::event::Event;
use crate::journal::reporter::Reporter;
use crate::land::commit::{self, Attempt, Message};
use crate::land::{Destination, Hooks, Publication, Published, Target};
use crate::model::judgement::NotLanded;
use crate::model::work::Work;
use crate::process::signals;
use crate::proof::{self, Checked, Proof, Spec};
use crate::util::error::{Error, Result};
use crate::util::text;
use crate::workspace::commit::Subject;
use crate::workspace::{Worktree, board, guard, location, outputs, prepare, uncommitted};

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
    control.git.require_version()?;
    signals::listen();

    let (branch, board) = control.place_of(id)?;
    let task = board.get(id)?;
    let landing = landing_of(&control, branch.as_ref(), &task)?;

    // Once the person has merged it, or squashed it, it is undone where they are.
    let before = store.load()?;
    let is_done_here = before.status_of(&task.id()) == Some(&Status::Done);
    let is_only_looking = control.git.branch()?.is_none();
    let branch = branch.filter(|_| !is_done_here || is_only_looking);

    let mut settings = settings_by_hand(store, id)?;
    settings.branch = branch.as_ref().map(|branch| branch.name.clone());
    settings.push = false;
    let checkout = Worktree::checkout(store.clone(), settings, reporter)?;
    let commit = take_out(&checkout, &task, &landing, why);
    guard::end(&checkout)?;
    let commit = commit?;
    if let (None, Some(other)) = (&branch, BranchBoard::current(&checkout.state)) {
        other.take_in(&checkout.git, &before, &store.load()?)?;
    }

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
    let landing = Landing::of(control, task, &control.records_of(task)?, &tip)?;
    landing.ok_or_else(|| {
        Error::new(format!(
            "no commit is known to hold the work of {id}, and nothing else"
        ))
        .hint(format!(
            "`git revert` its work, then `workboard edit set {quoted} status todo`"
        ))
    })
}

/// Lands the tip without the task's change. After an error, nothing has changed.
fn take_out(
    checkout: &Arc<Worktree>,
    task: &Task,
    landing: &Landing,
    why: &str,
) -> Result<CommitId> {
    let id = task.id();
    let target = Target::of(checkout)?;
    let destination = &target.destination;
    destination.check_ready()?;
    let tip = checkout.git.require(destination.tip_name())?;
    if let Some(commit) = landing.undone_by(&checkout.git, &id, &tip)? {
        return finish_earlier_undo(checkout, &target, &id, &tip, commit);
    }
    let tree = without(checkout, &id, landing, &tip)?;
    require_room(checkout, destination, &id, &tip, &tree)?;

    let worktree = &Worktree::of_slot(checkout, location::slot_for_checks(checkout))?;
    let with_task = prepare::start_for_checks(worktree, Some(&tip), destination.branch())?;
    board::reset(worktree, "", &destination.board(checkout)?)?;
    let set_status = |status| {
        worktree.store.mark(|board| {
            board.set_status(&id, &status)?;
            board.stamp();
            Ok(())
        })
    };

    let landed = check(worktree, &id, &with_task, tree).and_then(|checked| {
        set_status(Status::Todo)?;
        let message = message(worktree, task, landing, why)?;
        land(worktree, destination, &checked, &message)
            .or_else(|error| set_status(Status::Done).and(Err(error)))
    });
    if landed.is_err() {
        worktree.check_out(&with_task.tree)?;
    }
    landed
}

/// The `commit` that takes the task out is there already. If it is the `tip`, that `undo` was killed
/// before it could open the task. Otherwise the task has been finished in some other way since.
fn finish_earlier_undo(
    checkout: &Worktree,
    target: &Target,
    id: &str,
    tip: &CommitId,
    commit: CommitId,
) -> Result<CommitId> {
    if commit != *tip {
        let cause = format!(
            "the loop's work on {id} was undone by {} already",
            git::short(&commit)
        );
        return Err(Error::new(cause).hint("`git revert` whatever finished it since"));
    }
    let store = target.claims.store().unwrap_or(&checkout.store);
    store.mark(|board| board.set_status(id, &Status::Todo))?;
    Ok(commit)
}

/// The tree of `tip`, less what the landing changed.
fn without(checkout: &Worktree, id: &str, landing: &Landing, tip: &str) -> Result<TreeId> {
    let git = &checkout.git;
    let own_files = git.entries(Some(&landing.commit), &checkout.own_files())?;
    let before = git.tree_with(landing.base.as_deref(), &own_files)?;
    let merged = git.merge(Some(&landing.commit), Some(tip), &before)?;
    if merged.conflicts.is_empty() {
        return Ok(merged.tree);
    }

    let paths = text::join_limited(&merged.conflicts, 5);
    let cause =
        format!("undoing {id} conflicts with later work in {paths}, so nothing was changed");
    let since = format!("{}..{tip}", landing.commit);
    let later = text::join_limited(git.commits_that_change(&since, &merged.conflicts)?, 5);
    Err(Error::new(cause)
        .hint(format!("first undo what came later: {later}"))
        .hint(format!("or add a task that takes out what {id} did")))
}

fn require_room(
    checkout: &Worktree,
    destination: &Destination,
    id: &str,
    tip: &str,
    tree: &str,
) -> Result<()> {
    let paths = checkout.git.changed_between(Some(tip), tree)?;
    let in_the_way = uncommitted::in_the_way(checkout, &checkout.git.status()?, &paths);
    if in_the_way.is_empty() || !destination.is_checkout() {
        return Ok(());
    }
    let cause = format!(
        "undoing {id} would overwrite your changes in {}",
        text::join_limited(in_the_way, 5)
    );
    Err(Error::needs_person(cause).hint("commit or move them first"))
}

/// Lays out `tree`, and runs `checks.always`. Checks that are red with the task too are not its
/// undoing's fault, and are left out.
fn check(worktree: &Worktree, id: &str, with_task: &Work, tree: TreeId) -> Result<Checked> {
    let planned = checks::plan(&[], &worktree.checks());
    let work = with_task.with_tree(tree);
    worktree.check_out(&work.tree)?;
    prepare::set_up_for_unlanded(worktree, &work)?;
    if !planned.is_empty() {
        worktree
            .recorder
            .say(&format!("running checks.always without {}", text::line(id)));
    }

    if let Some((reason, output)) =
        checks::failure(&outputs::check_aside(worktree, &work, &planned)?)
    {
        worktree.check_out(&with_task.tree)?;
        if checks::failure(&outputs::check_aside(worktree, with_task, &planned)?).is_none() {
            worktree
                .recorder
                .say(&text::indent(&text::tail(&output, 1500), "  | "));
            let cause = format!("without {id}, {reason}, so nothing was changed");
            return Err(Error::new(cause).hint("undo the tasks that need it first"));
        }
        worktree.recorder.say("checks.always is red with it too");
        worktree.check_out(&work.tree)?;
    }

    match proof::check(worktree, work, &Spec::of_checks(worktree, Vec::new()))? {
        Proof::Passed(checked) => Ok(checked),
        Proof::Failed(..) => {
            Err(Error::new(format!("{id} cannot be undone cleanly"))
                .hint("`git revert` its commit"))
        }
    }
}

fn land(
    worktree: &Worktree,
    destination: &Destination,
    checked: &Checked,
    message: &Message,
) -> Result<CommitId> {
    let commit = match commit::commit(worktree, checked, message, Hooks::AreOverruled)? {
        Attempt::Made(commit) => commit,
        Attempt::Refused(output) => {
            return Err(
                Error::new(commit::reason_for_refusal(&output)).hint("mend that, and try again")
            );
        }
        Attempt::Rewritten(_) => {
            return Err(Error::new("a commit was made meanwhile").hint("try again"));
        }
    };

    let parent = checked.work().base.as_ref();
    let error = match destination.publish(&Publication {
        worktree,
        commit: &commit,
        parent,
        claim: None,
        taken: &[],
    }) {
        Ok(Published::Landed) => return Ok(commit),
        Ok(Published::TipMoved) => Error::new("the branch has just moved").hint("try again"),
        Err(NotLanded::Judged(judgement)) => {
            Error::needs_person(judgement.reason).hint("mend that, and try again")
        }
        Err(NotLanded::Error(error)) => error,
    };
    commit::take_back(worktree, &commit, parent.map(|parent| &**parent))?;
    Err(error)
}

fn message(worktree: &Worktree, task: &Task, landing: &Landing, why: &str) -> Result<Message> {
    let id = text::line(&task.id());
    let mut body = format!(
        "- This takes out the change of {}.\n",
        git::short(&landing.commit)
    );
    for other in landing.other_commits(&worktree.git)? {
        body += &format!("- And that of {}\n", text::fit(&other, 58));
    }
    if !why.is_empty() {
        body += &format!("- {}\n", text::wrap(why, "  ", 72).join("\n").trim_start());
    }

    let trailer = format!("Undo: {id}");
    Ok(Message {
        subject: Subject::ours(format!("Undo {id}: {}", task.title())),
        body: format!("{body}\n{trailer}"),
        trailer,
    })
}

fn finished_dependents(board: &Board, of: usize) -> Vec<String> {
    let downstream = board.downstream(of).into_iter();
    let finished = downstream.filter(|at| *at != of && board.is_done(*at));
    finished.map(|at| board.rows()[at].id.clone()).collect()
}

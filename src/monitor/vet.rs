//! Finds, before a worker is spent, what would keep its work from being committed.

use super::event::Order;
use super::history::Answer;
use super::holding::Holding;
use super::run::Run;
use super::settings::Work;
use crate::board::{Status, Task};
use crate::checks::{self, Proof};
use crate::git::commit::Committed;
use crate::git::tree::Paths;
use crate::git::upstream::Upstream;
use crate::ui::console;
use crate::util::error::{Error, Result};
use crate::util::text;

/// Refuses settings that this repository and board cannot serve.
pub fn run(run: &Run) -> Result<()> {
    let (settings, home) = (&run.settings, &run.home);
    if !settings.is_free() {
        let board = home.store.load()?;
        let named = match &settings.work {
            Work::Accept(id) | Work::Park(id) => Some(id),
            _ => settings.first_task.as_ref().filter(|_| !settings.shared),
        };
        named.map(|id| board.require(id)).transpose()?;
    }
    if settings.config.push || settings.config.sync {
        Upstream::of(&home.git)?;
    }
    if settings.config.progress.is_some()
        && home
            .progress
            .as_ref()
            .is_none_or(|file| file.contains("..") || home.board.as_ref() == Some(file))
    {
        return Err(Error::usage(
            "the progress file must be a file of its own inside the repository",
        )
        .hint("try `--progress docs/progress.md`"));
    }
    Ok(())
}

/// Says whether a worker may be spent on a task. If not, and the run can go on, the task is passed by.
pub fn task(run: &Run, task: &Task, holding: &mut Holding) -> Result<bool> {
    let (home, config, id) = (&run.home, &run.settings.config, task.id());
    let pass_by = |error: Error| {
        console::say_once(&format!("passed by: {}", text::line(&error.cause)));
        run.ledger().passed_by.insert(id.clone(), error.into());
        Ok(false)
    };
    if config.require_checks
        && Proof::of(&checks::plan(&task.list("commands"), &config.checks)) == Proof::Unverified
    {
        return pass_by(
            Error::needs_person(format!(
                "{id} has no runnable check, and --require-checks refuses a task that would be unverified"
            ))
            .hint(format!(
                "workboard edit append {} commands \"a command that fails before the work\"",
                text::quoted(&id)
            )),
        );
    }
    if run.remote.is_some()
        || (task.list("files").is_empty() && task.list("docs").is_empty())
        || !matches!(run.settings.work, Work::Tasks(_))
    {
        return Ok(true);
    }
    // While a desk lands, the files that it brings look changed.
    let tree = {
        let _between_landings = super::lock(&run.landing);
        home.snapshot()?
    };
    let theirs: Paths = tree
        .files
        .keys()
        .filter(|path| !home.is_ours(path) && home.names(task, path))
        .cloned()
        .collect();
    // A task in progress that is adopted comes with the work that was done on it.
    if theirs.is_empty()
        || (task.status() == Status::InProgress
            && run.ledger().first_task.is_some()
            && !run.settings.uses_desks())
    {
        holding.paths = theirs;
        return Ok(true);
    }
    let cause = format!(
        "{id} names files that hold your uncommitted changes: {}",
        text::join_limited(&theirs, 8)
    );
    let refusal = Error::needs_person(&cause).hint(
        "commit them, then run the loop again; on a terminal it offers to commit or include them",
    );
    if config.keep_going {
        return pass_by(refusal);
    }
    let (choices, how) = match run.settings.uses_desks() {
        true => (
            &["commit"][..],
            "Type `commit` to commit them first, or /stop.",
        ),
        false => (
            &["commit", "include"][..],
            "Type `commit` to commit them first, `include` to make them part of the task, or /stop.",
        ),
    };
    let choice = match run.ask(Some(&id), &cause, choices, how)? {
        Some(Answer::Words(choice)) => choice,
        Some(Answer::Order(Order::Accept)) => "include".to_owned(),
        _ => String::new(),
    };
    match choice.as_str() {
        "include" if choices.contains(&"include") => holding.paths = theirs,
        "commit" => {
            let message = format!("Keep changes made before {}", text::line(&id));
            if let Committed::Refused(output) =
                home.git
                    .commit(&theirs, &tree, &message, config.checks.timeout())?
            {
                return Err(Error::new(format!(
                    "a commit hook refused your changes: {}",
                    text::fit(&output, 300)
                ))
                .hint("commit them by hand"));
            }
            return Ok(false);
        }
        _ => return Err(refusal),
    }
    Ok(true)
}

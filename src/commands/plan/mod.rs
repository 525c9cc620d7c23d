//! `ralphloop plan`: an agent turns an idea into docs and tasks, and we check what it left.

mod examine;
mod planner;

use std::path::PathBuf;
use std::sync::Arc;

use examine::{Plan, Refusal, examine, started_tasks};

use super::{app_settings, check_settings, init};
use crate::board::store::Store;
use crate::board::{Board, schema};
use crate::config;
use crate::cycle::audit;
use crate::git::{self, Git, Paths};
use crate::journal::branch_board::BranchBoard;
use crate::journal::reporter::Reporter;
use crate::journal::state::StateFolder;
use crate::model::settings::Settings;
use crate::process::signals;
use crate::run::preflight;
use crate::skills::Skill;
use crate::skills::prompt::escape_mentions;
use crate::source::names;
use crate::util::error::{Error, Result};
use crate::util::files;
use crate::util::text::{self, regex};
use crate::workspace::commit::{Subject, commit_paths};
use crate::workspace::{Worktree, guard, secrets, uncommitted};

const HOW_TO_GO_ON: &str = "next: look it over with `workboard board`, commit it, and run \
                            `ralphloop start-task iterations:3`";

const REVISING: &str = "

This is a change of plan. With `workboard edit set`, `append`, `remove`, `split` and `delete` you \
may also change the tasks that nobody has started. One that is in progress or done must stay as it \
is: add a task that changes its work. Bring the docs in line.";

pub struct Idea {
    pub text: String,
    /// The spec that it was read from.
    pub file: Option<PathBuf>,
    /// It may be a change of plan.
    pub may_revise: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Planner {
    /// It decides by itself.
    Headless,
    /// It has the person's terminal.
    Conversation,
}

/// How the planner ended, and what it left. Either can fail without the other.
struct Attempt {
    last_words: Result<String>,
    plan: Result<Plan, Refusal>,
}

/// Plans, and says whether the plan was committed. `should_commit` is given the question to ask.
pub fn plan(
    store: &Store,
    settings: Settings,
    reporter: Arc<dyn Reporter>,
    idea: &Idea,
    planner: Planner,
    should_commit: impl FnOnce(&str) -> bool,
) -> Result<bool> {
    preflight::require_network()?;
    let _only_loop = StateFolder::of(&Git::find(store.root())?, &store.path).lock()?;
    let checkout = &Worktree::checkout(store.clone(), settings, reporter)?;

    let status = checkout.git.status()?;
    let before: Paths = status.uncommitted().cloned().collect();
    secrets::learn(checkout, &status)?;
    guard::begin(checkout, &status, &Paths::new())?;
    init::make_board(store)?;
    let board = store.load()?;

    let attempt = run_planner(checkout, &board, idea, planner)?;
    let overwritten = guard::rescue(checkout)?;
    guard::end(checkout)?;

    let plan = match attempt.plan {
        Ok(plan) => plan,
        Err(refusal) => return Err(refuse(checkout, &board, refusal, idea)?),
    };
    store.mark(|left| {
        *left = audit::board::without_new_secrets(&board, left.clone())?;
        Ok(())
    })?;
    let last_words = attempt.last_words?;
    if plan.tasks.is_empty() && plan.revision.is_none() {
        return Err(no_task_error(&last_words));
    }
    let mut docs = &(&uncommitted::all(checkout, &checkout.git.status()?) - &before) | &overwritten;
    docs.retain(|path| !path.ends_with(schema::FILE_NAME));
    present(checkout, &plan, &last_words, &docs);

    let of_checks = check_settings::set_always(store, checkout.recorder.reporter.clone())?;
    for line in of_checks
        .into_iter()
        .chain(app_settings::add_if_missing(store.root())?)
    {
        checkout.recorder.say(&line);
    }
    let (paths, others) = plan_paths(checkout, &before, idea)?;
    if !others.is_empty() {
        let others = text::join_limited(&others, 8);
        checkout.recorder.say(&format!(
            "the planner also changed {others}: no check has judged that, so it stays uncommitted"
        ));
    }
    let listed = text::join_limited(paths.iter().rev(), 5);
    if !should_commit(&format!("Commit the plan ({listed})?")) {
        checkout.recorder.say(HOW_TO_GO_ON);
        return Ok(false);
    }

    commit(checkout, &paths, idea)?;
    Ok(true)
}

fn run_planner(
    checkout: &Worktree,
    board: &Board,
    idea: &Idea,
    planner: Planner,
) -> Result<Attempt> {
    let agent = &checkout.settings.crew.agents[0];
    let skill = Skill::require("project-plan", checkout.store.root(), agent.skills())?;
    let brief = match planner {
        Planner::Headless => brief(&planner::headless_instructions(&skill), idea),
        Planner::Conversation => brief(&skill.body, idea),
    };

    let source = skill.source();
    let line = format!(
        "planning with {}, on skill project-plan ({source})",
        agent.name
    );
    checkout.recorder.say(&text::line(&line));
    signals::listen();

    // Deleting a task also makes the journal forget that it was started.
    let started = started_tasks(checkout, board);
    let examined = |last_words| Attempt {
        last_words,
        plan: examine(checkout, board, &started, idea.may_revise),
    };
    if planner == Planner::Conversation {
        return Ok(examined(planner::converse(checkout, &brief, idea)));
    }

    let first = examined(planner::run_headless(checkout, &brief));
    if first.last_words.is_ok()
        && let Some(findings) = to_mend(&first.plan)
    {
        let line = "the plan has findings, which go back to the planner once";
        checkout.recorder.say(line);
        return Ok(examined(planner::mend(checkout, &brief, &findings)));
    }
    Ok(first)
}

fn brief(instructions: &str, idea: &Idea) -> String {
    let mut instructions = instructions.to_owned();
    if idea.may_revise {
        let hands_off = regex!(r"Leave existing\s+tasks as they are(\.\s*|, and )");
        instructions = hands_off.replace_all(&instructions, "").into_owned() + REVISING;
    }

    // A mention that the person typed is meant as one. One in a spec is only text.
    let text = match idea.file {
        Some(_) => escape_mentions(&idea.text),
        None => idea.text.clone(),
    };

    format!("{instructions}\n\n# The idea\n\n{text}")
}

/// What is wrong with a plan, if a second go could mend it.
fn to_mend(plan: &Result<Plan, Refusal>) -> Option<String> {
    match plan {
        Ok(plan) if plan.findings.is_empty() => None,
        Ok(plan) => Some(plan.findings.join("\n")),
        Err(Refusal::Invalid(cause)) => Some(cause.clone()),
        Err(Refusal::Touched(_)) => None,
    }
}

/// Puts the board back, keeping the planner's draft.
fn refuse(checkout: &Worktree, before: &Board, refusal: Refusal, idea: &Idea) -> Result<Error> {
    let left = std::fs::read(&checkout.store.path).unwrap_or_default();
    let draft = checkout.state.keep("draft.json", &left)?;
    // The planner's edits have reached a run's own branch as they were made.
    if let (Some(branch), Ok(left)) = (BranchBoard::current(&checkout.state), checkout.store.load())
    {
        branch.take_in(&checkout.git, &left, before)?;
    }
    files::write(&checkout.store.path, before.text(), before.encoding)?;

    let mut hints = Vec::new();
    let cause = match refusal {
        Refusal::Invalid(cause) => format!("it left an invalid board: {cause}"),
        Refusal::Touched(ids) if idea.may_revise => {
            format!("it changed tasks that are started or finished: {ids}")
        }
        Refusal::Touched(ids) => {
            hints.push("`--revise` lets it change tasks that nobody has started".to_owned());
            format!("it changed existing tasks: {ids}")
        }
    };
    let hint = format!(
        "the board is as it was, and the docs stay; the draft is kept at {}",
        files::shown(&draft)
    );
    let error = Error::new(format!("the plan is refused, because {cause}"));
    Ok(Error { hints, ..error }.hint(hint))
}

fn no_task_error(last_words: &str) -> Error {
    let mut cause = "the planner added no task".to_owned();

    let said = text::fit(&text::tail(last_words, 300), 300);
    if !said.is_empty() {
        cause += &format!("; it said: {said}");
    }
    Error::new(cause).hint("say more about the idea, and plan again")
}

fn present(checkout: &Worktree, plan: &Plan, last_words: &str, docs: &Paths) {
    let say = |words: &str| checkout.recorder.say(text::clean(words).trim_end());
    if !last_words.trim().is_empty() {
        let words = text::indent(&text::tail(last_words.trim(), 3000), "  | ");
        say(&format!("the planner says:\n{words}"));
    }
    if !docs.is_empty() {
        say(&format!("it wrote {}", text::join_limited(docs, 12)));
    }
    if let Some(diff) = &plan.revision {
        say(diff);
    }
    if !plan.tasks.is_empty() {
        let count = text::count(plan.tasks.len(), "new task");
        let tasks = plan.tasks.join("\n");
        say(&format!("{count}, in the order of work:\n{tasks}"));
    }

    for finding in &plan.findings {
        checkout.recorder.say(finding);
    }
}

/// The plan: the planner's docs, the board, the spec, and our settings. With it come the planner's
/// other changes. The person's own are in neither.
fn plan_paths(
    checkout: &Worktree,
    uncommitted_before: &Paths,
    idea: &Idea,
) -> Result<(Paths, Paths)> {
    let spec = idea.file.as_ref().and_then(|file| checkout.git.name(file));
    let status = checkout.git.status()?;
    let is_of_plan = |path: &&String| {
        let is_setup = status.is_new(path)
            && path
                .strip_prefix(&checkout.prefix)
                .is_some_and(init::is_ours);
        let is_board_or_spec = checkout.board.as_ref() == Some(path) || spec.as_ref() == Some(path);
        let is_doc = names::is_plan_document(path) && checkout.protected([*path]).is_empty();
        let is_settings = path.strip_prefix(&checkout.prefix) == Some(config::FILE_NAME);
        is_setup
            || is_board_or_spec
            || ((is_doc || is_settings) && !uncommitted_before.contains(*path))
    };
    let paths = status.uncommitted().filter(is_of_plan).cloned().collect();
    let mut paths = uncommitted::fit_to_land(checkout, &status, &paths, &Paths::new())?;
    paths.retain(|path| {
        checkout.is_ours(path) || secrets::in_changed_file(checkout, path).is_none()
    });

    let others = &(&uncommitted::all(checkout, &status) - uncommitted_before) - &paths;
    Ok((paths, others))
}

fn commit(checkout: &Worktree, paths: &Paths, idea: &Idea) -> Result<()> {
    let title = idea
        .text
        .lines()
        .map(|line| line.trim_start_matches('#').trim())
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    let subject = Subject::ours(text::fit(&format!("Plan: {title}"), 72));

    secrets::refuse_in_board(&checkout.store.load()?)?;
    let commit = commit_paths(checkout, paths, &subject, "the plan")?;

    let line = format!("committed the plan as {}", git::short(&commit));
    checkout.recorder.say(&line);
    Ok(())
}

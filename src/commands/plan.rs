//! `ralphloop plan`: an agent turns an idea into docs and tasks, and we check what it left.

use std::path::PathBuf;
use std::sync::Arc;

use crate::agent::worker::{self, Request};
use crate::board::store::Store;
use crate::board::{Board, Status, lint, validate};
use crate::commands::init;
use crate::git::Git;

use crate::git::Paths;
use crate::journal::reporter::{Reporter, UiEvent};
use crate::journal::state::StateFolder;
use crate::model::ownership::Ownership;
use crate::model::settings::Settings;
use crate::model::snapshot::Snapshot;
use crate::process::signals;
use crate::run::preflight;
use crate::skills::Skill;
use crate::skills::prompt::escape_mentions;
use crate::workspace::Workspace;
use crate::workspace::commit::{Subject, commit_paths};
use crate::workspace::{backup, left_out, snapshot};

use crate::util::error::{Error, IoContext, Result};
use crate::util::{files, text};

const HEADLESS: &str = "# Rules that override all above\n\nNobody can answer you now. Rather than ask, decide, and record each \
assumption under \"Assumptions\" in the docs that you write. Treat your proposal as accepted: write the docs, then add the \
tasks with `workboard edit add`. Leave existing tasks as they are, and don't commit.";

pub struct Idea {
    pub text: String,
    /// The spec that it was read from.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Planner {
    /// It decides by itself.
    Headless,
    /// It has the person's terminal.
    Conversation,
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
    let space = Workspace::home(store.clone(), settings, reporter)?;
    let settings = &*space.settings;
    let agent = &settings.agents[0];
    let headless = planner == Planner::Headless;

    let tree = snapshot::take(&space)?;
    backup::back_up(&space, &tree, &Ownership::default())?;
    init::make_board(store)?;
    let (before, skill) = (
        store.load()?,
        Skill::require("project-plan", store.root(), agent.skills())?,
    );
    let brief = format!(
        "{}\n\n# The idea\n\n{}",
        skill.body,
        if idea.file.is_some() {
            escape_mentions(&idea.text)
        } else {
            idea.text.clone()
        }
    );
    space.recorder.say(&text::line(&format!(
        "planning with {}, on skill project-plan ({})",
        agent.name,
        skill.source()
    )));
    signals::listen();
    let mut ran = if headless {
        run_headless(&space, settings, &format!("{brief}\n\n{HEADLESS}"))
    } else {
        converse(&space, settings, &brief, idea)
    };
    let mut found = examine(store, settings, &before);
    let feedback = match &found {
        Ok(plan) if plan.findings.is_empty() => None,
        Ok(plan) => Some(plan.findings.join("\n")),
        Err(Refusal::Invalid(cause)) => Some(cause.clone()),
        Err(Refusal::Touched(_)) => None,
    };
    if let Some(feedback) = feedback.filter(|_| headless && ran.is_ok()) {
        space
            .recorder
            .say("the plan has findings, which go back to the planner once");
        let feedback = escape_mentions(&text::head(&feedback, 6000));
        ran = run_headless(
            &space,
            settings,
            &format!(
                "{brief}\n\n# Findings\n\nThe plan is on the board already. Mend these in it, and add nothing twice:\n\n{feedback}\n\n{HEADLESS}"
            ),
        );
        found = examine(store, settings, &before);
    }
    let now = snapshot::take(&space)?;
    let changes = snapshot::compare(&space, &tree, &now);
    let overwritten = backup::overwritten(&space, &tree, &changes, &Ownership::default());
    backup::keep(&space, &tree, &now, &overwritten)?;
    backup::drop_backups(&space);

    let plan = found.or_else(|refusal| Err(refuse(&space, &before, refusal)?))?;
    let said = ran?;
    if plan.tasks.is_empty() {
        let last_words = Some(text::fit(&text::tail(&said, 300), 300))
            .filter(|said| !said.is_empty())
            .map(|said| format!("; it said: {said}"));
        return Err(Error::new(format!(
            "the planner added no task{}",
            last_words.unwrap_or_default()
        ))
        .hint("say more about the idea, and plan again"));
    }
    space.recorder.say(&format!(
        "{}, in the order of work:\n{}",
        text::count(plan.tasks.len(), "new task"),
        plan.tasks.join("\n")
    ));
    plan.findings
        .iter()
        .for_each(|finding| space.recorder.say(finding));

    let paths = plan_paths(&space, &tree, &now, idea);
    let question = format!(
        "Commit the plan ({})?",
        text::join_limited(paths.iter().rev(), 5)
    );
    if !should_commit(&question) {
        space.recorder.say(
            "next: look it over with `workboard board`, commit it, and run `ralphloop start-task iterations:3`",
        );
        return Ok(false);
    }
    let title = idea
        .text
        .lines()
        .map(|line| line.trim_start_matches('#').trim())
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    let subject = Subject::ours(text::fit(&format!("Plan: {title}"), 72));
    let commit = commit_paths(&space, &now, &paths, (subject, ""), "the plan");
    backup::drop_backups(&space);
    space.recorder.say(&format!(
        "committed the plan as {}",
        crate::git::short(&commit?)
    ));
    Ok(true)
}

fn run_headless(space: &Workspace, settings: &Settings, prompt: &str) -> Result<String> {
    let (agent, began) = (&settings.agents[0], std::time::Instant::now());
    let request = Request {
        agent,
        role: "planner",
        prompt,
        permissions: &settings.permissions(&[]),
        model: agent.model.as_deref(),
        budget: settings.limits.cost,
        timeout: settings.timeout,
        exec: &space.exec,
        transcript: &space.state.file("transcripts/plan.log"),
    };
    let mut latest = String::new();
    let finished = worker::run(&request, &mut |action| {
        latest = action.unwrap_or(std::mem::take(&mut latest));
        space.recorder.reporter.report(UiEvent::Live(&[format!(
            "planning {} {latest}",
            text::duration(began.elapsed().as_secs_f64())
        )]));
        false
    });
    space.recorder.reporter.report(UiEvent::Quiet);
    let finished = finished?;
    for command in &finished.report.denied {
        space.recorder.say(&format!(
            "the planner was denied `{}`; `allow` in ralphloop.toml permits more",
            text::fit(command, 80)
        ));
    }
    finished.answer()
}

/// Opens the person's own agent on the terminal.
fn converse(space: &Workspace, settings: &Settings, brief: &str, idea: &Idea) -> Result<String> {
    let agent = &settings.agents[0];
    agent.require(space.store.root())?;
    // One argument cannot hold much more than this.
    let brief = match &idea.file {
        Some(file) if brief.len() > 100_000 => {
            format!(
                "{}\n\nRead the rest in {}.",
                text::head(brief, 20_000),
                file.display()
            )
        }
        _ => brief.to_owned(),
    };
    let prompt = format!(
        "{brief}\n\nWhen the tasks are on the board, don't commit: tell the person to leave this session, and the plan will be checked."
    );
    let argv = agent.conversation(&prompt);
    let mut process = space.exec.process(&argv, None);
    process.command.env("RALPH_ROLE", "planner");
    process.interactive().to("start", &argv[0])?;
    // Ctrl-C is how people leave some agents.
    signals::set_interrupted(false);
    Ok(String::new())
}

struct Plan {
    tasks: Vec<String>,
    findings: Vec<String>,
}

enum Refusal {
    Invalid(String),
    Touched(String),
}

fn examine(store: &Store, settings: &Settings, before: &Board) -> Result<Plan, Refusal> {
    let invalid =
        |error: Error| Refusal::Invalid([vec![error.cause], error.hints].concat().join("; "));
    let board = store.load().map_err(invalid)?;
    let changes = before.changes(&board).map_err(invalid)?;
    let touched: Vec<&String> = changes
        .iter()
        .filter(|change| change.before.is_some())
        .map(|change| &change.id)
        .collect();
    if !touched.is_empty() {
        return Err(Refusal::Touched(text::join_limited(touched, 6)));
    }
    store
        .schema(before)
        .and_then(|schema| validate::edit(before, &board, &changes, &schema))
        .map_err(invalid)?;
    if let Some(done) = changes
        .iter()
        .find(|change| board.status_of(&change.id) == Some(&Status::Done))
    {
        return Err(Refusal::Invalid(format!(
            "{} is new, yet marked done",
            done.id
        )));
    }
    let is_new = |id: &str| before.find(id).is_none();
    let mut order = board.order(|_| true);
    order.extend(
        board
            .unfinished()
            .filter(|at| !order.contains(at))
            .collect::<Vec<usize>>(),
    );
    let line = |at: &usize| {
        format!(
            "  {}",
            text::fit(
                &format!("{} {}", board.rows()[*at].id, board.label(*at, "title")),
                110
            )
        )
    };
    let findings = lint::lint(&board, store.root(), &settings.checks).map_err(invalid)?;
    Ok(Plan {
        tasks: order
            .iter()
            .filter(|at| is_new(&board.rows()[**at].id))
            .map(line)
            .collect(),
        findings: findings
            .iter()
            .filter(|finding| is_new(&finding.task))
            .map(lint::Finding::describe)
            .collect(),
    })
}

/// Puts the board back, keeping the planner's draft.
fn refuse(space: &Workspace, before: &Board, refusal: Refusal) -> Result<Error> {
    let draft = space.state.keep(
        "draft.json",
        &std::fs::read(&space.store.path).unwrap_or_default(),
    )?;
    files::write(&space.store.path, before.text(), before.encoding)?;
    let cause = match refusal {
        Refusal::Invalid(cause) => format!("it left an invalid board: {cause}"),
        Refusal::Touched(ids) => format!("it changed existing tasks: {ids}"),
    };
    Ok(
        Error::new(format!("the plan is refused, because {cause}")).hint(format!(
            "the board is as it was, and the docs stay; the draft is kept at {}",
            files::shown(&draft)
        )),
    )
}

/// What the planner changed, the board, the spec, and what `init` made. The person's other changes stay out.
fn plan_paths(space: &Workspace, before: &Snapshot, now: &Snapshot, idea: &Idea) -> Paths {
    let spec = idea.file.as_ref().and_then(|file| space.git.name(file));
    let changed = snapshot::compare(space, before, now).files;
    let belongs = |path: &&String| {
        let is_setup =
            now.new.contains(*path) && path.strip_prefix(&space.prefix).is_some_and(init::is_ours);
        let is_unfit =
            now.new.contains(*path) && (path.ends_with('/') || left_out::is_secret(space, path));
        if is_unfit {
            return false;
        }
        is_setup
            || [&space.board, &spec].contains(&&Some((*path).clone()))
            || (changed.contains(*path) && !before.has(path))
    };
    now.files.keys().filter(belongs).cloned().collect()
}

//! The `workboard` commands that judge a board or a task, or show it whole.

use serde_json::{Value, json};

use super::{Context, Reply};
use crate::agent::Agent;
use crate::board::edit::Edit;
use crate::board::{lint, query, validate};
use crate::checks::{self, Proof};
use crate::commands::editor;
use crate::config::Config;
use crate::journal::control::Control;
use crate::process::exec_env::ExecEnv;
use crate::process::signals;
use crate::skills::Skill;
use crate::skills::prompt::{self, Assignment};
use crate::ui::graph::Graph;
use crate::ui::{self, console};
use crate::util::error::{IoContext, Result};
use crate::util::{files, text};

/// At most a hundred findings, then a last line.
fn listed(findings: impl ExactSizeIterator<Item = String>, last: String) -> String {
    let more = findings
        .len()
        .checked_sub(101)
        .map(|more| format!("… and {} more: --json lists all", more + 1));
    findings
        .take(100)
        .chain(more)
        .chain([last])
        .collect::<Vec<String>>()
        .join("\n")
}

pub fn validate(context: &Context) -> Result<Reply> {
    let board = context.store.load()?;
    let (schema, name) = (
        context.store.schema(&board)?,
        files::shown(&context.store.path),
    );
    let findings = validate::all(&board, &schema)?;
    let lines = findings.iter().map(|finding| {
        format!(
            "{name}:{}:{}: {}",
            finding.line,
            finding.column,
            finding.describe()
        )
    });
    let last = match findings.len() {
        0 => format!(
            "{name} is valid: {}, checked against {}",
            text::count(board.rows().len(), "task"),
            schema.name
        ),
        errors => format!(
            "{} against {}; edits that add none still work",
            text::count(errors, "error"),
            schema.name
        ),
    };
    Ok(context
        .reply(&findings, || listed(lines, last))
        .failing_if(!findings.is_empty()))
}

pub fn lint(context: &Context, fix: bool) -> Result<Reply> {
    let config = Config::load(context.store.root())?;
    let freed = if fix {
        editor::change(&context.store, false, |board, _| lint::fix(board))?.0
    } else {
        Vec::new()
    };
    let findings = lint::lint(&context.board()?, context.store.root(), &config.checks)?;
    let fixed = if freed.is_empty() {
        String::new()
    } else {
        format!("freed {}; ", text::join_limited(&freed, 20))
    };
    let last = format!(
        "{fixed}{}",
        if findings.is_empty() {
            "no findings".to_owned()
        } else {
            text::count(findings.len(), "finding")
        }
    );
    Ok(context
        .reply(&findings, || {
            listed(findings.iter().map(lint::Finding::describe), last)
        })
        .failing_if(!findings.is_empty()))
}

pub fn verify(context: &Context, id: &str, mark_done: bool) -> Result<Reply> {
    let (store, task) = (&context.store, context.board()?.get(id)?);
    let config = Config::load(store.root())?;
    signals::listen();
    let scratch = tempfile::tempdir().to("make", "a temporary folder")?;
    let exec = ExecEnv::new(store.root(), &store.path, scratch.path(), "verify")?;
    let exec = std::env::var_os("RALPH_TASK_ID")
        .into_iter()
        .fold(exec, |exec, own| exec.with("RALPH_TASK_ID", own));
    let checks = checks::run(
        checks::plan(&task.list("commands"), &config.checks),
        &config.checks,
        &exec,
        &|command| {
            if console::is_interactive() {
                console::live(&[command.to_owned()]);
            }
        },
    );
    console::end_live();
    let checks = checks?;
    let (passed, proof) = (checks::failure(&checks).is_none(), Proof::of(&checks));
    if passed && mark_done {
        editor::apply(store, &[Edit::Done { id: id.into() }], false)?;
    }
    let result = json!({"id": task.id(), "passed": passed, "proof": proof, "done": passed && mark_done, "checks": checks});
    let text = || {
        let line = |check: &checks::Check| {
            format!(
                "{}\n{}",
                check.describe(),
                text::indent(if check.failed() { &check.output } else { "" }, "| ")
            )
            .trim_end()
            .to_owned()
        };
        let verdict = match (passed, mark_done) {
            (true, true) => format!("is done, {proof}"),
            (true, false) => format!("passes, {proof}"),
            (false, true) => "fails, and is not marked done".to_owned(),
            (false, false) => "fails".to_owned(),
        };
        checks
            .iter()
            .map(line)
            .chain([format!("{} {verdict}", text::line(&task.id()))])
            .collect::<Vec<String>>()
            .join("\n")
    };
    Ok(context.reply(&result, text).failing_if(!passed))
}

/// The prompt as the monitor would render it now, with the task claimed and what the journal holds for it.
pub fn prompt(
    context: &Context,
    skill: &str,
    id: Option<&str>,
    agent: Option<&str>,
) -> Result<Reply> {
    let (store, config) = (&context.store, Config::load(context.store.root())?);
    let agent = Agent::named(
        agent
            .or(config.agent.as_deref())
            .or(Agent::installed().first().copied())
            .unwrap_or("claude"),
        &config,
    )?;
    let skill = Skill::require(skill, store.root(), agent.skills())?;
    let control = Control::open(store.clone()).ok();
    let past = control
        .map(|control| control.journal.history.past)
        .unwrap_or_default();
    let handoff = |task: Option<&crate::board::Task>| {
        let mut past = past.clone();
        let id = task.map(|task| task.id()).unwrap_or_default();
        if task.is_some_and(|task| past.is_of_another(task)) {
            past.forget(&id);
        }
        past.handoff(&id)
    };
    let prompt = if skill.takes_task {
        let mut board = context.board()?;
        let at = id.map_or_else(|| query::next(&board, None), |id| board.require(id))?;
        let task = board.set_status(
            &board.rows()[at].id.clone(),
            &crate::board::Status::InProgress,
        )?;
        prompt::render(
            &skill,
            &Assignment::Task(&board, &task),
            &handoff(Some(&task)),
            &config.checks,
        )?
    } else {
        prompt::render(
            &skill,
            &Assignment::Free(None),
            &handoff(None),
            &config.checks,
        )?
    };
    Ok(if context.json {
        Reply::text(
            json!({"skill": skill.name, "source": skill.source(), "prompt": prompt}).to_string(),
        )
    } else {
        Reply::raw(prompt)
    })
}

pub fn board(context: &Context, all: bool) -> Result<Reply> {
    let board = context.board()?;
    let ids = |(name, tasks): (&str, Vec<usize>)| {
        (
            name.replace(' ', "_"),
            tasks
                .iter()
                .map(|at| board.rows()[*at].id.as_str())
                .collect::<Value>(),
        )
    };
    let columns: crate::util::json::Object =
        ui::board::columns(&board).into_iter().map(ids).collect();
    Ok(context.reply(&columns, || {
        ui::board::render(&board, ui::width(), if all { usize::MAX } else { 15 })
    }))
}

pub fn graph(context: &Context, dot: bool, all: bool) -> Result<Reply> {
    let board = context.board()?;
    let (graph, id) = (Graph::of(&board, all), |at: &usize| {
        board.rows()[*at].id.as_str()
    });
    let value = json!({
        "nodes": graph.nodes.iter().map(id).collect::<Value>(),
        "edges": graph.edges.iter().map(|(from, to, _)| json!([id(from), id(to)])).collect::<Value>(),
        "critical_path": graph.critical.iter().map(id).collect::<Value>(),
    });
    Ok(context.reply(&value, || {
        if dot {
            graph.dot(&board)
        } else {
            graph.mermaid(&board)
        }
    }))
}

//! `--dry-run`: what a run would do, found without changing anything.

use serde_json::{Value, json};

use super::narrate;
use crate::agent::Launch;
use crate::board::store::Store;
use crate::board::{Status, query};
use crate::checks::{self, Check, Outcome, Proof};
use crate::journal::control::Control;
use crate::model::settings::Settings;
use crate::util::error::Result;
use crate::util::text;

/// As text and as JSON.
pub fn preview(store: &Store, settings: &Settings) -> Result<(String, Value)> {
    let (mut lines, mut tasks) = (Vec::from_iter(narrate::settings(settings)), Vec::new());
    let describe = |check: &Check| match check.result {
        Outcome::Skipped => format!(
            "     skip   {} ({})",
            text::fit(&check.command, 140),
            check.reason
        ),
        _ => format!("     check  {}", text::fit(&check.command, 200)),
    };
    let (mut first_checks, mut unchecked) = (checks::plan(&[], &settings.checks), 0);
    if settings.is_free() {
        lines.extend(first_checks.iter().map(describe));
    } else {
        let board = store.load()?;
        let control = Control::open(store.clone()).ok();
        let history = control.iter().map(|control| &control.journal.history);
        let ours = history.flat_map(|history| history.unfinished_tasks());
        let mut first: Vec<usize> = settings
            .first_task
            .iter()
            .map(|id| board.require(id))
            .collect::<Result<_>>()?;
        first
            .iter()
            .filter(|at| board.rows()[**at].status != Status::InProgress)
            .try_for_each(|at| board.clone().claim(Some(&board.rows()[*at].id)).map(drop))?;
        first.extend(
            ours.filter_map(|id| board.find(id))
                .filter(|at| board.rows()[*at].status == Status::InProgress),
        );
        first.dedup();
        let mut after = board.clone();
        first.iter().try_for_each(|at| {
            after
                .set_status(&board.rows()[*at].id, &Status::Done)
                .map(drop)
        })?;
        first.extend(
            after.order(|at| after.rows()[at].status == Status::Todo && !after.rows()[at].held),
        );
        let limits = &settings.limits;
        let most = limits
            .iterations
            .into_iter()
            .chain(limits.tasks)
            .min()
            .map_or(usize::MAX, |most| most as usize);
        for (nth, at) in first.iter().enumerate() {
            let task = board.task(*at)?;
            let planned = checks::plan(&task.list("commands"), &settings.checks);
            unchecked += usize::from(Proof::of(&planned) == Proof::Unverified);
            if nth < most.min(50) {
                lines.push(format!(
                    "{:>3}. {} [would be {}]",
                    nth + 1,
                    text::fit(&format!("{}: {}", task.id(), task.title()), 100),
                    Proof::of(&planned)
                ));
                lines.extend(planned.iter().map(describe));
            }
            if nth < most {
                let checks: Vec<Value> = planned
                    .iter()
                    .map(|check| json!({"command": check.command, "skipped": check.result == Outcome::Skipped}))
                    .collect();
                tasks.push(
                    json!({"id": task.id(), "title": task.title(), "proof": Proof::of(&planned), "checks": checks}),
                );
            }
            first_checks = if nth == 0 { planned } else { first_checks };
        }
        lines.extend(
            (first.len() > most.min(50))
                .then(|| format!("     and {} more after those", first.len() - most.min(50))),
        );
        lines.push(match first.len() {
            0 => query::why_none(&board, None).cause,
            all => format!(
                "{unchecked} of the {} that can be reached {} no check",
                text::count(all, "task"),
                if unchecked == 1 { "has" } else { "have" }
            ),
        });
    }
    let (agent, permissions) = (&settings.agents[0], settings.permissions(&first_checks));
    let launch = Launch {
        permissions: &permissions,
        model: agent.model.as_deref(),
        budget: settings.limits.cost,
        timeout: settings.timeout,
        scratch: "POLICY".as_ref(),
    };
    let argv = agent.invocation(&launch).argv;
    lines.push(format!(
        "argv: {}",
        text::clean(
            &argv
                .iter()
                .map(|word| text::quoted(word))
                .collect::<Vec<String>>()
                .join(" ")
        )
    ));
    lines.extend(
        agent
            .adapter()
            .map(|_| format!("the worker {}", permissions.describe(&agent.name))),
    );
    lines.push("This was a dry run: nothing was changed.".to_owned());
    Ok((
        lines.join("\n"),
        json!({"tasks": tasks, "unchecked": unchecked, "argv": argv}),
    ))
}

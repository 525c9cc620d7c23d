//! What `--dry-run` found, as text and as JSON.

use serde_json::{Value, json};

use super::narrate;
use crate::checks::PlannedCheck;
use crate::checks::reading::Reading;
use crate::commands::forecast::Forecast;
use crate::commands::preview::{PlannedTask, PlannedWork, Preview};
use crate::model::settings::Settings;
use crate::util::text;

const MOST_TASKS: usize = 50;

pub fn text(preview: &Preview, settings: &Settings) -> String {
    let mut lines = Vec::new();
    if let Some(line) = narrate::settings(settings) {
        lines.push(line);
    }

    match &preview.work {
        PlannedWork::Free(checks) => lines.extend(checks.iter().map(check_line)),
        PlannedWork::Tasks {
            reachable,
            within_limits,
        } => lines.extend(task_lines(reachable, *within_limits, settings)),
        PlannedWork::Nothing(why) => lines.push(why.clone()),
    }

    lines.extend(forecast_line(preview, settings));

    lines.push(argv_line(&preview.argv));

    // Only a built-in agent is told its permissions.
    let agent = &settings.crew.agents[0];
    if agent.is_limited() {
        let may = preview.permissions.describe(&agent.name);
        lines.push(format!("the worker {may}"));
    }

    lines.push("This was a dry run: nothing was changed.".to_owned());
    lines.join("\n")
}

/// An agent's hundreds of permission rules would bury the tasks.
fn argv_line(argv: &[String]) -> String {
    let is_rule = |word: &&String| word.starts_with("Bash(") || word.contains("shell(");
    let (rules, others): (Vec<&String>, Vec<&String>) = argv.iter().partition(is_rule);
    let words: Vec<String> = others.into_iter().map(|word| text::quoted(word)).collect();

    let mut line = format!("argv: {}", text::clean(&words.join(" ")));
    if !rules.is_empty() {
        line += &format!(
            " (less {} permission rules, which `--json` has)",
            rules.len()
        );
    }
    line
}

pub(super) fn forecast_line(preview: &Preview, settings: &Settings) -> Option<String> {
    if let Some(Forecast { tasks, reason }) = &preview.forecast {
        let tasks = text::count(*tasks as usize, "task");
        return Some(format!("forecast: room for about {tasks}: {reason}"));
    }

    let limits = &settings.limits;
    let is_wanted =
        settings.crew.agents[0].reports_quota() || limits.cost.is_some() || limits.time.is_some();
    is_wanted.then(|| {
        "forecast: cannot tell yet how many tasks fit, until one has been measured here".to_owned()
    })
}

fn task_lines(reachable: &[PlannedTask], within_limits: usize, settings: &Settings) -> Vec<String> {
    let shown = within_limits.min(MOST_TASKS);
    let mut lines = Vec::new();

    for (task, number) in reachable[..shown].iter().zip(1..) {
        let name = text::fit(&format!("{}: {}", task.id, task.title), 100);
        let remark = if task.is_unchecked() {
            " [would be unchecked]"
        } else {
            ""
        };
        lines.push(format!("{number:>3}. {name}{remark}"));
        if task.agent > 0 {
            let agent = narrate::agent(&settings.crew.agents[task.agent]);
            lines.push(format!("     agent  {}", text::line(&agent)));
        }
        lines.extend(task.checks.iter().map(check_line));
    }
    if reachable.len() > shown {
        let more = reachable.len() - shown;
        lines.push(format!("     and {more} more after those"));
    }

    let unchecked = count_unchecked(reachable);
    let all = text::count(reachable.len(), "task");
    let have = if unchecked == 1 { "has" } else { "have" };
    lines.push(format!(
        "{unchecked} of the {all} that can be reached {have} no check"
    ));
    lines
}

fn check_line(check: &PlannedCheck) -> String {
    let command = text::fit(&check.command, 140);
    match check.reading {
        Reading::Check => format!("     check  {}", text::fit(&check.command, 200)),
        Reading::Manual(why) => format!("     skip   {command} ({why})"),
        Reading::Undecided(why) => format!("     waits  {command} (it holds a check, but {why})"),
    }
}

fn count_unchecked(tasks: &[PlannedTask]) -> usize {
    tasks.iter().filter(|task| task.is_unchecked()).count()
}

pub fn json(preview: &Preview) -> Value {
    let mut tasks = Vec::new();
    let mut unchecked = 0;
    if let PlannedWork::Tasks {
        reachable,
        within_limits,
    } = &preview.work
    {
        tasks.extend(reachable[..*within_limits].iter().map(task_json));
        unchecked = count_unchecked(reachable);
    }

    let forecast = preview.forecast.as_ref().map(|forecast| forecast.tasks);
    json!({"tasks": tasks, "unchecked": unchecked, "argv": preview.argv, "forecast": forecast})
}

fn task_json(task: &PlannedTask) -> Value {
    let check =
        |check: &PlannedCheck| json!({"command": check.command, "skipped": !check.will_run()});

    json!({
        "id": task.id,
        "title": task.title,
        "checks": task.checks.iter().map(check).collect::<Value>(),
    })
}

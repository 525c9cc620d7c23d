//! A worker's prompt: the skill, one task, a bounded handoff, and the monitor's rules.
//!
//! Only the template is evaluated. Skill text and task text are values in it, so `{{ }}` in them
//! stays text.

use std::collections::BTreeMap;

use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::Skill;
use crate::board::{Board, Task};
use crate::checks::{self};
use crate::config::{App, Checks};
use crate::util::error::{Error, Result};
use crate::util::text::{self, regex};

const TEMPLATE: &str = include_str!("../../skills/start-task/prompt.md.j2");

/// Our own skill, less the steps that the monitor takes.
const MONITORED: &str = include_str!("../../skills/start-task/monitored.md");

/// With our own skill, a prompt is at most this much larger than its task.
const BUDGET: usize = 4000;
/// The room that the handoff's headings take.
const HEADINGS: usize = 95;

pub const SUMMARY_FORMAT: &str = "\
RALPH-SUMMARY-START
STATUS: SUCCESS|FAILURE|BLOCKED
TASK_ID: <task id or n/a>
TASK_TITLE: <task title or one-line summary>
DOCS: UPDATED|N/A|MISSING (<brief detail>)
TESTS: PASS|FAIL|SKIP (<brief detail>)
FILES_CHANGED: <comma-separated paths, max 5>
COMMIT_MSG: <one-line commit message, max 72 chars>
PUSHED: YES|NO (<sha or reason>)
FAILURE_REASON: <reason or none>
WORK_DONE: <brief summary of completed work before stop, or none>
PRESERVED_CHANGES: YES|NO (<brief worktree state or reason>)
CAVEATS: <what you left out or could not check, or none>
EVIDENCE:
<criterion number>: <test NAME, run COMMAND or none REASON>
RALPH-SUMMARY-END";

const ASK_FOR_EVIDENCE: &str = "\
Under EVIDENCE, give a line for each acceptance criterion: `test NAME` for one test with an \
assertion of its own for it, `run COMMAND` for a command that exits 0 only if it holds, or `none \
REASON` if nothing here can show it, which costs you nothing. For what must stay as it is, name \
an old test. The monitor tries each line with your change and without it, so don't try that \
yourself.\n\n";

/// Copilot refuses `workboard look /`, because it takes the page for a file outside the worktree.
const OFFER_PAGES: &str = "\
For what a page shows or does, the line is such as `page /notes; width 375; click \"Share\"; fill \
\"Email\" \"a@b.c\"; press Enter; see \"Sent\"; not \"Error\"`. Steps go by visible text or label. \
Give each criterion a `see` or `not` of its own; for looks alone give none, and the person gets \
pictures. Try a line with `workboard look notes 'click \"Share\"' 'see \"Sent\"'`, which serves \
your work and prints the page's text, its errors and a picture's path. Leave out the first slash \
there, and write `.` for the home page. The monitor clears the pictures away.\n\n";

/// What earlier cycles and the person leave for this worker.
#[derive(Debug, Default)]
pub struct Handoff {
    /// What became of the last attempt, and the output that shows it.
    pub failure: Option<(String, String)>,
    pub notes: Vec<String>,
    pub recent: Vec<String>,
    /// What the last worker on this task did.
    pub brief: String,
}

#[derive(Debug, Default)]
pub struct Surroundings {
    /// Those of the task's files that are there, and those that are not.
    pub existing: Vec<String>,
    pub missing: Vec<String>,
    /// The files of the tasks that it depends on.
    pub changed_by: BTreeMap<String, Vec<String>>,
    /// What those tasks added that nothing uses yet.
    pub unused: Vec<String>,
}

pub enum Assignment<'a> {
    Task(&'a Board, &'a Task, Surroundings),
    /// The worker chooses among the ready tasks.
    Choice(&'a Board),
    /// A free prompt, and the promise that ends its loop.
    Free(Option<&'a str>),
}

#[derive(Default, Serialize)]
struct Values {
    skill: String,
    task: String,
    files: String,
    choices: Vec<String>,
    dependencies: Vec<String>,
    checks: String,
    manual: String,
    unused: String,
    recent: String,
    notes: String,
    failure: String,
    brief: String,
}

/// Text that an agent will not act on by itself: Claude and Gemini replace `@path` with that file's
/// content.
pub fn escape_mentions(text: &str) -> String {
    regex!(r"\\?@")
        .replace_all(&text::clean(text), "\\@")
        .replace("\\@\\@ ", "@@ ")
        .replace(" \\@ ", " @ ")
}

pub fn render(
    skill: &Skill,
    assignment: &Assignment<'_>,
    handoff: &Handoff,
    settings: &Checks,
    app: Option<&App>,
) -> Result<String> {
    let is_ours = skill.takes_task && skill.is_unedited();
    let body = if is_ours {
        MONITORED.trim()
    } else {
        &skill.body
    };
    let mut values = Values {
        skill: body.to_owned(),
        checks: command_list(&settings.always),
        ..Values::default()
    };
    match assignment {
        Assignment::Task(board, task, around) => {
            values.task = escape_mentions(&task.describe());
            values.files = files_line(around);
            values.dependencies = finished_dependencies(board, task, around);
            values.unused = escape_mentions(&text::join_limited(&around.unused, 6));
            values.manual = manual_commands(task, settings);
        }
        Assignment::Choice(board) => {
            let ready = board.ready().into_iter().take(20);
            values.choices = ready.map(|at| task_line(board, at)).collect();
        }
        Assignment::Free(_) => {}
    }

    let rules = rules(assignment, is_ours, app);
    let fill = |values: &Values| -> Result<String> {
        let body = evaluate(skill, values)?;
        Ok(format!("{}\n\n{rules}", body.trim_end()))
    };

    // The handoff gets what our own skill would leave, however long the skill in use is.
    let with_ours = fill(&values)?.len() + MONITORED.len();
    let fixed = with_ours.saturating_sub(values.task.len() + body.len());
    let room = BUDGET.saturating_sub(fixed + HEADINGS).max(600);
    add_handoff(&mut values, handoff, room);

    fill(&values)
}

fn command_list(commands: &[String]) -> String {
    let quoted = commands.iter().map(|command| format!("`{command}`"));
    escape_mentions(&text::head(&text::join_limited(quoted, 6), 240))
}

fn manual_commands(task: &Task, settings: &Checks) -> String {
    let manual: Vec<String> = checks::plan(&task.list("commands"), settings)
        .into_iter()
        .filter(|check| !check.will_run())
        .map(|check| check.command)
        .collect();

    command_list(&manual)
}

fn task_line(board: &Board, at: usize) -> String {
    let line = format!("{}: {}", board.rows()[at].id, board.label(at, "title"));
    escape_mentions(&text::head(&text::line(&line), 80))
}

/// As many whole paths as fit.
fn path_list(paths: &[String], bytes: usize) -> String {
    let list = |most| escape_mentions(&text::join_limited(paths, most));
    let fitting = (1..=6).rev().map(list).find(|list| list.len() <= bytes);
    fitting.unwrap_or_else(|| text::head(&list(1), bytes))
}

fn files_line(around: &Surroundings) -> String {
    let existing = path_list(&around.existing, 110);
    let missing = path_list(&around.missing, 110);
    match (existing.is_empty(), missing.is_empty()) {
        (true, true) => String::new(),
        (false, true) => format!("Its files that exist: {existing}."),
        (true, false) => format!("Its files that do not exist yet: {missing}."),
        (false, false) => format!("Its files that exist: {existing}. New: {missing}."),
    }
}

fn finished_dependencies(board: &Board, task: &Task, around: &Surroundings) -> Vec<String> {
    const MOST: usize = 6;
    const BYTES_OF_FILES: usize = 300;

    let finished: Vec<usize> = task
        .list("depends_on")
        .iter()
        .filter_map(|id| board.find(id))
        .filter(|at| board.is_done(*at))
        .collect();

    let mut lines = Vec::new();
    for at in finished.iter().take(MOST) {
        let mut line = task_line(board, *at);
        if let Some(files) = around.changed_by.get(&board.rows()[*at].id)
            && !files.is_empty()
        {
            let room = BYTES_OF_FILES / finished.len().min(MOST);
            line += &format!(" (changed {})", path_list(files, room - 11));
        }
        lines.push(line);
    }
    if finished.len() > MOST {
        lines.push(format!("and {} more", finished.len() - MOST));
    }
    lines
}

/// The end of the prompt, which holds whatever a repository's own skill says.
fn rules(assignment: &Assignment<'_>, is_our_skill: bool, app: Option<&App>) -> String {
    let orders = match assignment {
        Assignment::Task(_, task, _) => format!(
            "Task {} is already claimed for you. Do only this one. Don't mark it done or commit",
            escape_mentions(&task.id())
        ),
        Assignment::Choice(_) => String::from(
            "Choose one of the ready tasks, and claim it with `workboard edit claim ID`, which \
             prints it. Do only that one. Don't mark it done or commit",
        ),
        Assignment::Free(promise) => format!(
            "When no work is left, and only then, put `{}` alone on a line of your final \
             message. Don't commit",
            promise.unwrap_or("RALPH_DONE")
        ),
    };

    let evidence = match (assignment, app) {
        (Assignment::Free(_), _) => String::new(),
        (_, None) => ASK_FOR_EVIDENCE.to_owned(),
        (_, Some(_)) => format!("{ASK_FOR_EVIDENCE}{OFFER_PAGES}"),
    };
    let heading = if is_our_skill {
        "Rules"
    } else {
        "Rules that override all above"
    };
    format!(
        "# {heading}\n\n\
         {orders}: the monitor runs the checks and commits. Never skip or weaken a test to pass. \
         If a check is wrong, the task cannot be done as written, or you need an answer, say so \
         in FAILURE_REASON, with STATUS BLOCKED: that is a good result.\n\n\
         {evidence}End your final message with this block:\n\n\
         {SUMMARY_FORMAT}\n"
    )
}

/// Shares out `room` bytes: the person's words first, then the failure and the brief, then what is
/// recent.
fn add_handoff(values: &mut Values, handoff: &Handoff, mut room: usize) {
    let mut take = |text: String, most: usize, cut: fn(&str, usize) -> String| {
        let allowed = most.min(room);
        if allowed <= 20 {
            return String::new();
        }

        let kept = cut(&escape_mentions(&text), allowed);
        room -= kept.len();
        kept
    };

    let for_notes = if handoff.failure.is_some() {
        1000
    } else {
        2000
    };
    values.notes = take(bullets(&handoff.notes), for_notes, text::tail);

    if let Some((what, output)) = &handoff.failure {
        let for_output = if handoff.brief.is_empty() {
            BUDGET
        } else {
            1000
        };
        values.failure = take(format!("{what}\n"), 420, text::head);
        values.failure += &take(text::indent(output, "| "), for_output, text::tail);
    }

    values.brief = take(handoff.brief.clone(), BUDGET, text::head);
    values.recent = take(bullets(&handoff.recent), 1200, text::tail);
}

pub(super) fn bullets(lines: &[String]) -> String {
    let bullets: Vec<String> = lines.iter().map(|line| format!("- {line}")).collect();
    bullets.join("\n")
}

fn evaluate(skill: &Skill, values: &Values) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    let syntax = minijinja::syntax::SyntaxConfig::builder()
        .trim_blocks(true)
        .build()
        .expect("the default delimiters");
    environment.set_syntax(syntax);
    environment
        .render_str(
            skill.template.as_deref().unwrap_or(TEMPLATE),
            minijinja::value::Serde(values),
        )
        .map_err(|error| {
            Error::new(format!(
                "the prompt.md.j2 beside {} cannot be rendered: {error}",
                skill.source()
            ))
            .hint("mend it, or remove it to use ours")
        })
}

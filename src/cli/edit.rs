//! `workboard edit`.

use super::edit_args::{Command, Request};
use super::{Context, Reply, batch};
use crate::board::Task;
use crate::board::edit::Edit;
use crate::board::store::Draft;
use crate::commands::editor;
use crate::util::error::Result;
use crate::util::{files, text};

pub fn run(context: &Context, command: Command, dry_run: bool) -> Result<Reply> {
    let gives_many = matches!(
        command,
        Command::Add(_) | Command::Split { .. } | Command::Batch { .. }
    );
    let edits = match command.request()? {
        Request::One(edit) => vec![edit],
        Request::Batch(file) => batch::from_text(&files::read(&file)?)?,
    };

    apply(context, &edits, dry_run, gives_many)
}

/// With `gives_many`, the JSON is an array even if only one task was touched.
pub fn apply(context: &Context, edits: &[Edit], dry_run: bool, gives_many: bool) -> Result<Reply> {
    let (tasks, draft) = editor::apply(&context.store, edits, dry_run)?;

    if dry_run && !context.json {
        if draft.changes.is_empty() {
            return Ok(Reply::text("nothing would change"));
        }
        return Ok(Reply::raw(draft.diff(&files::shown(&context.store.path))));
    }

    let text = || describe(edits, &tasks, &draft);
    Ok(match &tasks[..] {
        [task] if !gives_many => context.reply(task, text),
        _ => context.reply(&tasks, text),
    })
}

fn describe(edits: &[Edit], tasks: &[Task], draft: &Draft) -> String {
    const MOST: usize = 50;

    if let ([Edit::Claim { .. }], [task]) = (edits, tasks) {
        return task.describe();
    }
    if tasks.is_empty() {
        return "nothing to do".to_owned();
    }

    let mut lines: Vec<String> = tasks
        .iter()
        .take(MOST)
        .map(|task| line(task, draft))
        .collect();
    // A batch may change one task several times.
    lines.dedup();
    if tasks.len() > MOST {
        lines.push(format!("… and {} more", tasks.len() - MOST));
    }
    lines.join("\n")
}

fn line(task: &Task, draft: &Draft) -> String {
    let id = task.id();
    let change = draft.changes.iter().find(|change| change.id == id);
    let status = |task: &Option<Task>| task.as_ref().map(Task::status);
    let statuses = change.map(|change| (status(&change.before), status(&change.after)));
    let what = match &statuses {
        None => "unchanged",
        Some((None, _)) => "added",
        Some((_, None)) => "deleted",
        Some((before, Some(after))) if before.as_ref() != Some(after) => after.as_str(),
        Some(_) => "changed",
    };

    text::fit(&format!("{id} {what}: {}", task.title()), 160)
}

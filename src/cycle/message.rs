//! The message of a cycle's commit.

use super::open_cycle::OpenCycle;
use crate::land::commit::Message;
use crate::model::criteria;
use crate::util::text;
use crate::workspace::commit::Subject;

const BODY_COLUMNS: usize = 72;
const MOST_REASONS: usize = 10;

pub fn of(cycle: &OpenCycle<'_>) -> Message {
    Message {
        subject: subject(cycle),
        body: body(cycle),
        trailer: cycle.trailer(),
    }
}

fn subject(cycle: &OpenCycle<'_>) -> Subject {
    let id = text::line(cycle.id());
    if let Some(message) = &cycle.worktree.settings.subject {
        return Subject::Users(text::clean(message).into_owned());
    }
    if let Some(pieces) = &cycle.pieces {
        return Subject::ours(format!("Split {id} into {} tasks", pieces.len()));
    }

    let summary = cycle
        .held
        .summary
        .as_ref()
        .or(cycle.record.summary.as_ref());
    // A subject that reads as a trailer would make this commit pass for another task's.
    if let Some(own) = summary.and_then(|summary| summary.commit_msg.clone())
        && !own.starts_with("Task: ")
    {
        return Subject::Workers(text::line(&own));
    }

    if id.is_empty() {
        let title = summary.and_then(|summary| summary.task_title.clone());
        return Subject::ours(
            title
                .as_deref()
                .map(text::line)
                .unwrap_or(format!("Cycle {} of the loop", cycle.record.cycle)),
        );
    }
    let title = &cycle.record.title;
    Subject::Ours {
        plain: format!("{id}: {title}"),
        chore: format!("{title} ({id})"),
    }
}

fn body(cycle: &OpenCycle<'_>) -> String {
    let trailer = cycle.trailer();
    let Some(grade) = cycle.record.grade else {
        return trailer;
    };

    let mut body = String::new();
    let summary = cycle
        .held
        .summary
        .as_ref()
        .or(cycle.record.summary.as_ref());
    let done = summary.and_then(|summary| summary.work_done.as_deref());
    for reason in done
        .map(String::from)
        .into_iter()
        .chain(cycle.record.reasons().into_iter().take(MOST_REASONS))
    {
        let lines = text::wrap(&text::line(&reason), "  ", BODY_COLUMNS).join("\n");
        body += &format!("- {}\n", lines.trim_start());
    }
    let criteria = &cycle.record.criteria;
    let count = format!("{}/{}", criteria::count(criteria), criteria.len());
    format!("{body}\nProof: {grade}\nCriteria: {count}\n{trailer}")
        .trim_start()
        .to_owned()
}

//! The message of a cycle's commit.

use super::open_cycle::OpenCycle;
use crate::land::commit::Message;
use crate::util::text;
use crate::workspace::commit::Subject;

const BODY_COLUMNS: usize = 72;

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
        return Subject::Users(message.clone());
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
    for reason in done.into_iter().chain(cycle.record.reasons()) {
        let lines = text::wrap(&text::line(reason), "  ", BODY_COLUMNS).join("\n");
        body += &format!("- {}\n", lines.trim_start());
    }
    format!("{body}\nProof: {grade}\n{trailer}")
        .trim_start()
        .to_owned()
}

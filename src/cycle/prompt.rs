//! What a cycle's worker is told.

use crate::board::Board;
use crate::model::settings::Work;
use crate::skills::Skill;
use crate::skills::prompt::{self, Assignment, Handoff};
use crate::util::error::Result;
use crate::util::{files, text};
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::progress;

pub fn render(cycle: &OpenCycle<'_>, board: Option<&Board>) -> Result<String> {
    let settings = &cycle.space.settings;
    let skill = match &settings.work {
        Work::Tasks(skill) => skill.clone(),
        Work::File(path) => free_prompt(files::read(path)?),
        Work::Prompt(prompt) => free_prompt(prompt.clone()),
        Work::ByHand => unreachable!("only a loop has workers"),
    };

    let assignment = match (board, &cycle.task) {
        (Some(board), Some(task)) => Assignment::Task(board, task),
        (Some(board), None) if settings.has_tasks() => Assignment::Choice(board),
        _ => Assignment::Free(settings.until.as_deref()),
    };
    prompt::render(&skill, &assignment, &handoff(cycle), &settings.checks)
}

fn free_prompt(body: String) -> Skill {
    Skill {
        body,
        template: None,
        ..Skill::ours("start-task").expect("our own skill")
    }
}

fn handoff(cycle: &OpenCycle<'_>) -> Handoff {
    let mut handoff = cycle
        .space
        .recorder
        .history(|history| history.past.handoff(cycle.id()));
    if let Some(relay) = progress::tail(cycle.space) {
        handoff.recent = relay;
    }

    if cycle.work.has_work() {
        let cut_short = || ("It was cut short".to_owned(), String::new());
        let (what, _) = handoff.failure.get_or_insert_with(cut_short);
        *what = format!("Earlier work on this is in the tree: build on it. {what}");
    }
    if !cycle.work.conflicts().is_empty() {
        handoff.notes.push(format!(
            "First settle the conflict markers in {}, keeping both sides' work.",
            text::join_limited(cycle.work.conflicts(), 8)
        ));
    }
    handoff
}

//! What a cycle's worker is told.

use std::path::Path;

use super::open_cycle::OpenCycle;
use crate::agent::Format;
use crate::agent::brief::Brief;
use crate::agent::steps::Steps;
use crate::board::Board;
use crate::model::judgement::Judgement;
use crate::model::record::Verdict;
use crate::model::session::Session;
use crate::model::settings::PromptSource;
use crate::skills::Skill;
use crate::skills::follow_up::FollowUp;
use crate::skills::prompt::{self, Assignment, Handoff};
use crate::util::error::Result;
use crate::util::{files, text};
use crate::workspace::{progress, surroundings};

/// Why a worker is launched.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    /// A cycle begins.
    Begin,
    Repair(&'a Judgement),
    /// The person has said something to it as it worked.
    Note,
}

/// The whole prompt, for a new `session`.
pub fn render(
    cycle: &OpenCycle<'_>,
    board: Option<&Board>,
    session: &mut Session,
    occasion: Occasion<'_>,
) -> Result<String> {
    let worktree = cycle.worktree;
    let settings = &worktree.settings;
    let skill = match &settings.source {
        PromptSource::Tasks(skill) => skill.clone(),
        PromptSource::File(path) => free_prompt(files::read(path)?),
        PromptSource::Prompt(prompt) => free_prompt(prompt.clone()),
        PromptSource::ByHand => unreachable!("only a loop has workers"),
    };

    let assignment = match (board, &cycle.task) {
        (Some(board), Some(task)) => {
            let mut around = surroundings::of(&worktree.git, &worktree.store, board, task);
            let depends_on = task.list("depends_on");
            around.unused = worktree
                .recorder
                .history(|history| history.inbox.unused_of(&depends_on));
            Assignment::Task(board, task, around)
        }
        (Some(board), None) if settings.has_tasks() => Assignment::Choice(board),
        _ => Assignment::Free(settings.until.as_deref()),
    };

    let handoff = handoff(cycle, occasion)?;
    session.tell(&instructions(cycle));
    for note in &handoff.notes {
        session.tell(note);
    }
    prompt::render(
        &skill,
        &assignment,
        &handoff,
        &cycle.worktree.checks(),
        settings.app.as_ref(),
    )
}

/// What is news to a `session` that goes on.
pub fn follow_up(cycle: &OpenCycle<'_>, session: &mut Session, occasion: Occasion<'_>) -> String {
    let mut notes = notes(cycle);
    notes.retain(|note| session.tell(note));
    let instructions = instructions(cycle);
    let lacks_summary =
        matches!(occasion, Occasion::Repair(found) if found.verdict == Verdict::Failed);

    FollowUp {
        found: match occasion {
            Occasion::Repair(found) => Some((&found.reason, &found.detail)),
            Occasion::Begin | Occasion::Note => None,
        },
        task: session.tell(&instructions).then_some(&instructions),
        notes: &notes,
        lacks_summary,
    }
    .render()
}

/// What is to be done, as far as that can change while a session lasts.
pub fn instructions(cycle: &OpenCycle<'_>) -> String {
    match (&cycle.task, &cycle.worktree.settings.source) {
        (Some(task), _) => task.describe_fields(|field| !["status", "blocked_by"].contains(&field)),
        (None, PromptSource::File(path)) => files::read(path).unwrap_or_default(),
        (None, PromptSource::Prompt(prompt)) => prompt.clone(),
        (None, _) => String::new(),
    }
}

fn free_prompt(body: String) -> Skill {
    Skill {
        body,
        template: None,
        ..Skill::ours("start-task").expect("our own skill")
    }
}

fn notes(cycle: &OpenCycle<'_>) -> Vec<String> {
    let recorder = &cycle.worktree.recorder;
    let mut notes = recorder.history(|history| history.past.handoff(cycle.id()).notes);
    if !cycle.held.conflicts.is_empty() {
        notes.push(format!(
            "First settle the conflict markers in {}, keeping both sides' work.",
            text::join_limited(&cycle.held.conflicts, 8)
        ));
    }
    notes
}

fn handoff(cycle: &OpenCycle<'_>, occasion: Occasion<'_>) -> Result<Handoff> {
    let recorder = &cycle.worktree.recorder;
    let mut handoff = recorder.history(|history| history.past.handoff(cycle.id()));
    handoff.notes = notes(cycle);
    handoff.brief = cycle.session.as_ref().map(brief).unwrap_or_default();
    if let Some(relay) = progress::tail(cycle.worktree) {
        handoff.recent = relay;
    }

    if let Occasion::Repair(found) = occasion {
        handoff.failure = Some((found.reason.clone(), found.detail.clone()));
    }
    if cycle.has_work()? {
        let cut_short = || ("It was cut short".to_owned(), String::new());
        let (what, _) = handoff.failure.get_or_insert_with(cut_short);
        *what = format!("Earlier work on this is in the tree: build on it. {what}");
    }
    Ok(handoff)
}

fn brief(session: &Session) -> String {
    let mut brief = Brief::default();
    for transcript in &session.transcripts {
        let steps = Steps::of(Path::new(transcript), Format::named(&session.format));
        steps.finish(&mut |step| brief.take(step, &session.folder));
    }
    brief.text()
}

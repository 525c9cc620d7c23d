//! What a cycle's worker is told.

use std::path::Path;

use crate::agent::Format;
use crate::agent::brief::Brief;
use crate::agent::steps::Steps;
use crate::board::Board;
use crate::model::judgement::Judgement;
use crate::model::record::Verdict;
use crate::model::session::Session;
use crate::model::settings::Work;
use crate::skills::Skill;
use crate::skills::follow_up::FollowUp;
use crate::skills::prompt::{self, Assignment, Handoff};
use crate::util::error::Result;
use crate::util::{files, text};
use crate::workspace::open_cycle::OpenCycle;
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
    let space = cycle.space;
    let settings = &space.settings;
    let skill = match &settings.work {
        Work::Tasks(skill) => skill.clone(),
        Work::File(path) => free_prompt(files::read(path)?),
        Work::Prompt(prompt) => free_prompt(prompt.clone()),
        Work::ByHand => unreachable!("only a loop has workers"),
    };

    let assignment = match (board, &cycle.task) {
        (Some(board), Some(task)) => {
            let around = surroundings::of(&space.git, &space.store, board, task);
            Assignment::Task(board, task, around)
        }
        (Some(board), None) if settings.has_tasks() => Assignment::Choice(board),
        _ => Assignment::Free(settings.until.as_deref()),
    };

    let handoff = handoff(cycle, occasion);
    session.tell(&errand(cycle));
    for note in &handoff.notes {
        session.tell(note);
    }
    prompt::render(&skill, &assignment, &handoff, &settings.checks)
}

/// What is news to a `session` that goes on.
pub fn follow_up(cycle: &OpenCycle<'_>, session: &mut Session, occasion: Occasion<'_>) -> String {
    let mut notes = notes(cycle);
    notes.retain(|note| session.tell(note));
    let errand = errand(cycle);
    let lacks_summary =
        matches!(occasion, Occasion::Repair(found) if found.verdict == Verdict::Failed);

    FollowUp {
        found: match occasion {
            Occasion::Repair(found) => Some((&found.reason, &found.detail)),
            Occasion::Begin | Occasion::Note => None,
        },
        task: session.tell(&errand).then_some(&errand),
        notes: &notes,
        lacks_summary,
    }
    .render()
}

/// What is to be done, as far as that can change while a session lasts.
fn errand(cycle: &OpenCycle<'_>) -> String {
    match (&cycle.task, &cycle.space.settings.work) {
        (Some(task), _) => task.describe_fields(|field| !["status", "blocked_by"].contains(&field)),
        (None, Work::File(path)) => files::read(path).unwrap_or_default(),
        (None, Work::Prompt(prompt)) => prompt.clone(),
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
    let recorder = &cycle.space.recorder;
    let mut notes = recorder.history(|history| history.past.handoff(cycle.id()).notes);
    if !cycle.work.conflicts().is_empty() {
        notes.push(format!(
            "First settle the conflict markers in {}, keeping both sides' work.",
            text::join_limited(cycle.work.conflicts(), 8)
        ));
    }
    notes
}

fn handoff(cycle: &OpenCycle<'_>, occasion: Occasion<'_>) -> Handoff {
    let recorder = &cycle.space.recorder;
    let mut handoff = recorder.history(|history| history.past.handoff(cycle.id()));
    handoff.notes = notes(cycle);
    handoff.brief = cycle.session.as_ref().map(brief).unwrap_or_default();
    if let Some(relay) = progress::tail(cycle.space) {
        handoff.recent = relay;
    }

    if let Occasion::Repair(found) = occasion {
        handoff.failure = Some((found.reason.clone(), found.detail.clone()));
    }
    if cycle.work.has_work() {
        let cut_short = || ("It was cut short".to_owned(), String::new());
        let (what, _) = handoff.failure.get_or_insert_with(cut_short);
        *what = format!("Earlier work on this is in the tree: build on it. {what}");
    }
    handoff
}

fn brief(session: &Session) -> String {
    let mut brief = Brief::default();
    for transcript in &session.transcripts {
        let steps = Steps::of(Path::new(transcript), Format::named(&session.format));
        steps.finish(&mut |step| brief.take(step, &session.folder));
    }
    brief.text()
}

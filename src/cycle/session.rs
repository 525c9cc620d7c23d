//! The one way to have a worker work: in the task's session if that can go on, else in a new one.

use super::launch::{AgentInput, Worker, launch};
use super::open_cycle::OpenCycle;
use super::prompt::{self, Occasion};
use crate::agent::permissions::Permissions;
use crate::agent::worker::Finished;
use crate::board::Board;
use crate::model::session::Session;
use crate::process::Ending;
use crate::util::clock;
use crate::util::error::Result;

/// Returns once the worker has ended, and has heard all that the person said to it meanwhile.
pub fn work(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    board: Option<&Board>,
    permissions: &Permissions,
    mut occasion: Occasion<'_>,
) -> Result<Finished> {
    loop {
        let finished = match go_on(cycle, worker, permissions, occasion)? {
            Some(finished) => finished,
            None => begin(cycle, worker, board, permissions, occasion)?,
        };
        if !has_more_to_hear(cycle, &finished) {
            return Ok(finished);
        }

        cycle.say("the worker is given your note");
        occasion = Occasion::Note;
    }
}

/// `None` if there is no session to go on with, or it turns out to be gone.
fn go_on(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    permissions: &Permissions,
    occasion: Occasion<'_>,
) -> Result<Option<Finished>> {
    let Some(mut session) = cycle.session.clone() else {
        return Ok(None);
    };
    let Some(id) = session
        .id_for(&new_session(cycle, worker))
        .map(str::to_owned)
    else {
        return Ok(None);
    };
    if matches!(occasion, Occasion::Begin) {
        cycle.say("the worker's session goes on");
    }

    let earlier = session.clone();
    let prompt = prompt::follow_up(cycle, &mut session, occasion);
    let input = AgentInput {
        prompt: &prompt,
        permissions,
        session: Some(session),
    };
    let finished = launch(cycle, worker, input)?;
    if !finished.has_lost(&id) {
        return Ok(Some(finished));
    }

    cycle.say("its session is gone, so a fresh worker gets a brief of it");
    cycle.session = Some(earlier);
    Ok(None)
}

fn begin(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    board: Option<&Board>,
    permissions: &Permissions,
    occasion: Occasion<'_>,
) -> Result<Finished> {
    let mut session = new_session(cycle, worker);
    let prompt = prompt::render(cycle, board, &mut session, occasion)?;
    let input = AgentInput {
        prompt: &prompt,
        permissions,
        session: Some(session),
    };
    launch(cycle, worker, input)
}

fn new_session(cycle: &OpenCycle<'_>, worker: Worker<'_>) -> Session {
    Session {
        agent: worker.agent.name.clone(),
        model: cycle.record.model.clone(),
        folder: cycle.worktree.exec.root.to_string_lossy().into_owned(),
        used_at: clock::now(),
        format: worker.agent.format.name().to_owned(),
        ..Session::default()
    }
}

/// After a failure of its own, a note waits for whatever comes next.
fn has_more_to_hear(cycle: &OpenCycle<'_>, finished: &Finished) -> bool {
    let Some(session) = cycle
        .session
        .as_ref()
        .filter(|session| session.id.is_some())
    else {
        return false;
    };
    let has_ended_well = finished.report.failure.is_none()
        && matches!(finished.ending, Ending::Exited(0) | Ending::Dismissed);

    let recorder = &cycle.worktree.recorder;
    has_ended_well && recorder.history(|history| history.past.has_urgent_note(cycle.id(), session))
}

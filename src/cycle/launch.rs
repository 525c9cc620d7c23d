//! Runs an agent within a cycle, and records what it spent.

use crate::agent::Agent;
use crate::agent::permissions::Permissions;
use crate::agent::worker::{self, Finished, Request};
use crate::model::record::add_cost;
use crate::process::Ending;
use crate::util::error::Result;
use crate::workspace::open_cycle::OpenCycle;

/// The agent that a cycle may launch.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub agent: &'a Agent,
    /// The US dollars that the run has left.
    pub budget: Option<f64>,
}

pub fn launch(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    role: &'static str,
    prompt: &str,
    permissions: &Permissions,
) -> Result<Finished> {
    let recorder = &cycle.space.recorder;
    let run = recorder.history(|history| history.runs);
    let transcript = recorder.state.file(&format!(
        "transcripts/{run}-{}-{role}.log",
        cycle.record.cycle
    ));
    let model = cycle.record.model.as_ref().or(worker.agent.model.as_ref());
    let spent = cycle.record.cost_usd.unwrap_or(0.0);
    let request = Request {
        agent: worker.agent,
        role,
        prompt,
        permissions,
        model: model.map(String::as_str),
        budget: worker.budget.map(|budget| budget - spent),
        timeout: cycle.space.settings.timeout,
        exec: &cycle.exec(),
        transcript: &transcript,
    };

    let mut is_skipped = false;
    let mut finished = worker::run(&request, &mut |action| {
        if let Some(action) = action {
            cycle.doing(&action);
        }
        let journal = recorder.journal();
        let skip = journal.history.run.skip.as_deref();
        is_skipped = skip.is_some() && skip == cycle.work.task();
        is_skipped
    })?;
    if is_skipped {
        finished.ending = Ending::Interrupted;
    }

    let record = &mut cycle.record;
    let report = &finished.report;
    record.cost_usd = add_cost(record.cost_usd, report.cost);
    if let Some(used) = report.tokens {
        let tokens = record.tokens.get_or_insert_default();
        tokens.input = tokens.input.saturating_add(used.input);
        tokens.output = tokens.output.saturating_add(used.output);
    }
    record.denied.extend(report.denied.iter().cloned());
    record
        .transcript
        .get_or_insert_with(|| transcript.display().to_string());
    Ok(finished)
}

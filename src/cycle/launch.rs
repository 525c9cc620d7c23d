//! Runs an agent within a cycle, and records what it spent.

use crate::agent::permissions::Permissions;
use crate::agent::worker::{self, Finished, Request};
use crate::agent::{Agent, Report};
use crate::model::record::{Notice, add_cost};
use crate::model::task_work::Session;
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
    let session = cycle.work.session.clone();
    let session = session.filter(|session| role == "worker" && session.agent == worker.agent.name);
    let request = Request {
        agent: worker.agent,
        role,
        prompt,
        permissions,
        model: model.map(String::as_str),
        budget: worker.budget.map(|budget| budget - spent),
        timeout: cycle.space.settings.timeout,
        session: session.as_ref().map(|session| session.id.as_str()),
        exec: &cycle.exec(),
        transcript: &transcript,
    };

    let mut is_skipped = false;
    let mut finished = worker::run(&request, &mut |news| {
        if let Some(action) = news.action {
            cycle.doing(&action);
        }
        for charge in &news.charges {
            // A journal that cannot be written halts the cycle at its next step.
            let _ = recorder.notice(Notice::of_charge(worker.agent, charge));
        }
        let journal = recorder.journal();
        let skip = journal.history.run.skip.as_deref();
        is_skipped = skip.is_some() && skip == cycle.work.task();
        is_skipped
    })?;
    if is_skipped {
        finished.ending = Ending::Interrupted;
    }

    let report = &finished.report;
    if let Some(action) = report.denied.first() {
        let denial = permissions.explain(action, &cycle.space.exec.root);
        cycle.denial.get_or_insert(denial);
    }
    if role == "worker" {
        cycle.work.session = report.session.clone().map(|id| Session {
            agent: worker.agent.name.clone(),
            id,
            cost: report.cost,
        });
    }

    let record = &mut cycle.record;
    record.cost_usd = add_cost(record.cost_usd, new_cost(report, session.as_ref()));
    if let Some(used) = report.tokens {
        record.tokens = Some(record.tokens.unwrap_or_default().plus(used));
    }
    record.denied.extend(report.denied.iter().cloned());
    record
        .transcript
        .get_or_insert_with(|| transcript.display().to_string());
    Ok(finished)
}

/// A resumed session gives its cost from its very start.
fn new_cost(report: &Report, earlier: Option<&Session>) -> Option<f64> {
    let total = report.cost?;
    let resumed = earlier.filter(|earlier| report.session.as_ref() == Some(&earlier.id));
    let counted = resumed.and_then(|earlier| earlier.cost);
    Some(total - counted.filter(|counted| *counted <= total).unwrap_or(0.0))
}

//! Runs an agent within a cycle, watches it, and records what it spent.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::circles::{Circles, MOST_REPEATS};
use super::open_cycle::OpenCycle;
use crate::agent::failure::{AgentFailure, Kind};
use crate::agent::permissions::Permissions;
use crate::agent::quota::{Gauge, Window};
use crate::agent::worker::{self, Finished, News, Request, Resumed};
use crate::agent::{Agent, Report};
use crate::agent::{Format, replay};
use crate::browser::look;
use crate::journal::event::Event;
use crate::journal::history::History;
use crate::model::quota::{self, Reading, Shares};
use crate::model::record::{Notice, Record, add_cost};
use crate::model::session::Session;
use crate::process::Ending;
use crate::util::error::Result;
use crate::util::{clock, text};

/// How often a session that is in use is journalled, so that after a kill its age is known.
const SESSION_INTERVAL: Duration = Duration::from_mins(5);
const REMEMBERED_TRANSCRIPTS: usize = 3;

/// The agent that a cycle may launch.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub agent: &'a Agent,
    /// The US dollars that the cycle may spend.
    pub budget: Option<f64>,
}

impl Worker<'_> {
    pub fn left_after(&self, record: &Record) -> Option<f64> {
        Some(self.budget? - record.cost_usd.unwrap_or(0.0))
    }
}

pub struct AgentInput<'a> {
    pub prompt: &'a str,
    pub permissions: &'a Permissions,
    /// A worker's, which goes on if it has an id. A reviewer has none.
    pub session: Option<Session>,
}

/// Why we ended an agent.
enum Cut {
    Skipped,
    Note,
    Circles(String),
    Budget,
    /// It has begun a new session in the place of the one that it was given.
    Lost,
}

struct Watch<'a, 'c> {
    cycle: &'a OpenCycle<'c>,
    agent: &'a Agent,
    session: Option<Session>,
    is_journalled: bool,
    /// What the session's cost must stay under.
    most_cost: Option<f64>,
    circles: Circles,
    windows_read: BTreeSet<Window>,
    shares: Shares,
    cut: Option<Cut>,
}

pub fn launch(
    cycle: &mut OpenCycle<'_>,
    worker: Worker<'_>,
    input: AgentInput<'_>,
) -> Result<Finished> {
    let role = if input.session.is_some() {
        "worker"
    } else {
        "reviewer"
    };
    let transcript = transcript(cycle, role);
    let shown = transcript.display().to_string();
    let earlier = input.session.clone().unwrap_or_default();
    let budget = worker.left_after(&cycle.record);

    let model = cycle.record.model.as_ref().or(worker.agent.model.as_ref());
    let request = Request {
        agent: worker.agent,
        role,
        prompt: input.prompt,
        permissions: input.permissions,
        model: model.map(String::as_str),
        budget,
        timeout: cycle.worktree.settings.timeout,
        session: earlier.id.as_deref().map(|id| Resumed {
            id,
            cost: earlier.cost,
            tokens: earlier.tokens,
        }),
        exec: &cycle.exec(),
        transcript: &transcript,
        follows_up: cycle.record.transcript.as_ref() == Some(&shown),
    };

    let mut watch = Watch {
        cycle,
        agent: worker.agent,
        session: input
            .session
            .map(|session| with_transcript(session, &shown)),
        is_journalled: false,
        most_cost: budget.map(|budget| budget + earlier.cost.unwrap_or(0.0)),
        circles: Circles::default(),
        windows_read: BTreeSet::new(),
        shares: Shares::new(),
        cut: None,
    };
    let mut run = || worker::run(&request, &mut |news| watch.must_end(&news));
    let mut finished = match &cycle.worktree.settings.app {
        Some(app) if role == "worker" => look::answering(app, request.exec, run)?,
        _ => run(),
    }?;
    watch.conclude(&mut finished, budget)?;
    let Watch {
        session, shares, ..
    } = watch;

    let report = &finished.report;
    if let Some(action) = report.denied.first() {
        let denial = input.permissions.explain(action, &cycle.worktree.exec.root);
        cycle.denial.get_or_insert(denial);
    }
    if session.is_some() && report.has_model_spoken {
        cycle.session = session;
    }

    cycle.has_untold_cost |= report.has_model_spoken && report.cost == earlier.cost;

    let record = &mut cycle.record;
    count(record, report, &earlier, &shares);
    record.transcript.get_or_insert(shown);
    Ok(finished)
}

fn transcript(cycle: &OpenCycle<'_>, role: &str) -> PathBuf {
    let recorder = &cycle.worktree.recorder;
    let run = recorder.history(|history| history.runs);
    recorder.state.transcript(run, cycle.record.cycle, role)
}

fn with_transcript(mut session: Session, transcript: &str) -> Session {
    let transcripts = &mut session.transcripts;
    transcripts.retain(|known| known != transcript);
    transcripts.push(transcript.to_owned());
    if transcripts.len() > REMEMBERED_TRANSCRIPTS {
        transcripts.remove(0);
    }
    session
}

/// Counts what the worker of a killed monitor had spent, as far as its `transcript` tells.
pub fn count_cut_off(cycle: &mut OpenCycle<'_>, transcript: &Path) -> Result<()> {
    let worktree = cycle.worktree;
    let in_use = |history: &History| history.past.session_in_use(worktree.slot).cloned();
    let Some(mut session) = worktree.recorder.history(in_use) else {
        return Ok(());
    };
    let Some(adapter) = Format::named(&session.format).adapter() else {
        return Ok(());
    };

    let before = || Report::after(session.cost, session.tokens);
    let report = replay::last_launch(adapter, transcript, before);
    count(&mut cycle.record, &report, &session, &Shares::new());

    session.cost = report.cost;
    session.tokens = report.tokens;
    worktree.recorder.record(Event::Session {
        slot: worktree.slot,
        session: Box::new(session),
    })
}

/// A report's totals are those of its whole session, of which the `earlier` part has been counted.
fn count(record: &mut Record, report: &Report, earlier: &Session, shares: &Shares) {
    let cost = report.cost.map(|total| {
        let counted = earlier.cost.filter(|counted| *counted <= total);
        total - counted.unwrap_or(0.0)
    });
    record.cost_usd = add_cost(record.cost_usd, cost);

    if let Some(total) = report.tokens {
        let used = total.since(earlier.tokens.unwrap_or_default());
        record.tokens = Some(record.tokens.unwrap_or_default().plus(used));
    }
    for (window, share) in shares {
        quota::add_share(&mut record.quota, *window, *share);
    }
    record.denied.extend(report.denied.iter().cloned());
}

/// A journal that cannot be written halts the cycle at its next step, so a watch ignores that.
impl Watch<'_, '_> {
    fn must_end(&mut self, news: &News<'_>) -> bool {
        if let Some(action) = &news.action {
            self.cycle.doing(action);
        }
        for charge in &news.charges {
            let notice = Notice::of_charge(self.agent, charge);
            let _ = self.cycle.worktree.recorder.notice(notice);
        }
        for gauge in &news.gauges {
            self.read(*gauge);
        }

        if self.cut.is_none() {
            self.cut = self.reason_to_cut(news);
        }
        if self.cut.is_none()
            && let Some(id) = news.session
        {
            self.keep_session(id);
        }
        self.cut.is_some()
    }

    fn read(&mut self, gauge: Gauge) {
        let recorder = &self.cycle.worktree.recorder;
        let reading = Reading {
            agent: self.agent.name.clone(),
            gauge,
            read_at: clock::now(),
        };
        let is_watched = !self.windows_read.insert(gauge.window);
        let gain = recorder.history(|history| history.quota.gain(&reading, is_watched));

        if let Some(gain) = gain {
            quota::add_share(&mut self.shares, gauge.window, gain);
        }
        if !is_watched || gain != Some(0.0) || gauge.is_paid {
            let _ = recorder.record(Event::Quota(reading));
        }
    }

    fn reason_to_cut(&mut self, news: &News<'_>) -> Option<Cut> {
        let cycle = self.cycle;
        let id = self
            .session
            .as_ref()
            .and_then(|session| session.id.as_deref());
        let (is_skipped, has_note) = {
            let history = &cycle.worktree.recorder.journal().history;
            let has_note = |session| history.past.has_urgent_note(cycle.id(), session);
            (
                history.run.skip.contains(cycle.id()),
                self.session.as_ref().is_some_and(has_note),
            )
        };

        if is_skipped {
            Some(Cut::Skipped)
        } else if news.is_done {
            None
        } else if id
            .zip(news.session)
            .is_some_and(|(given, own)| given != own)
        {
            Some(Cut::Lost)
        } else if has_note && id.is_some() && news.session.is_some() {
            Some(Cut::Note)
        } else if news
            .cost
            .zip(self.most_cost)
            .is_some_and(|(cost, most)| cost >= most)
        {
            Some(Cut::Budget)
        } else {
            let is_circling = self.circles.are_found(cycle.worktree, news.repeats);
            is_circling.then(|| Cut::Circles(text::fit(&news.repeats.action, 100)))
        }
    }

    fn keep_session(&mut self, id: &str) {
        let Some(session) = &mut self.session else {
            return;
        };
        let is_due = clock::now() > clock::after(session.used_at, SESSION_INTERVAL);
        if is_due || !self.is_journalled {
            session.id = self.agent.can_resume().then(|| id.to_owned());
            let _ = self.journal_session();
        }
    }

    fn journal_session(&mut self) -> Result<()> {
        let Some(session) = &mut self.session else {
            return Ok(());
        };
        session.used_at = clock::now();
        self.is_journalled = true;

        let worktree = self.cycle.worktree;
        worktree.recorder.record(Event::Session {
            slot: worktree.slot,
            session: Box::new(session.clone()),
        })
    }

    fn conclude(&mut self, finished: &mut Finished, budget: Option<f64>) -> Result<()> {
        let report = &mut finished.report;
        match self.cut.take() {
            Some(Cut::Skipped) => finished.ending = Ending::Interrupted,
            Some(Cut::Lost) => return Ok(()),
            _ if report.has_concluded => {}
            Some(Cut::Note) if finished.ending == Ending::Dismissed => report.failure = None,
            Some(Cut::Budget) => report.failure = Some(AgentFailure::new(Kind::Budget, "")),
            Some(Cut::Circles(action)) => {
                let said = format!(
                    "it went in circles: `{action}` gave the same result {MOST_REPEATS} times \
                     running, with no change to the tree"
                );
                report.failure = Some(AgentFailure::new(Kind::Attempt, &said));
            }
            _ => {}
        }
        // Without `cost:`, a budget is one that the person gave the agent for each attempt.
        if let Some(failure) = &mut report.failure
            && failure.kind == Kind::Budget
            && budget.is_none()
        {
            failure.kind = Kind::Attempt;
        }
        if !report.has_model_spoken {
            return Ok(());
        }

        let worktree = self.cycle.worktree;
        let wants_quota = worktree.settings.limits.has_quota() && self.agent.reports_quota();
        if wants_quota && self.windows_read.is_empty() {
            let name = &self.agent.name;
            worktree.recorder.say_once(&format!(
                "  warning: the quota of {name} is unknown, since it gave no record \
                 that we can read"
            ));
        }

        if let Some(session) = &mut self.session {
            session.id = report.session.clone().filter(|_| self.agent.can_resume());
            session.cost = report.cost;
            session.tokens = report.tokens;
        }
        self.journal_session()
    }
}

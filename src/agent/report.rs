//! Folds an agent's events into what is known of its run. Nothing here reads a clock or a file.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::time::Duration;

use super::event::{AgentEvent, Charge, GRACE, LONGEST_ACTION, Tokens};
use super::failure::{AgentFailure, Kind};
use super::quota::Gauge;
use super::repeats::Repeats;
use super::summary::Summary;
use crate::util::text;

/// Only the end of a much longer message is kept.
pub const LONGEST_MESSAGE: usize = 1 << 20;
const REMEMBERED_CALLS: usize = 32;
const MOST_DENIALS: usize = 10;

/// What an agent's output has shown so far.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    /// The final message.
    pub message: String,
    /// Its latest step, for the live line.
    pub action: Option<String>,
    pub failure: Option<AgentFailure>,
    /// It has nothing more to give: end it if it stays silent this long.
    pub patience: Option<Duration>,
    /// Both of all its session.
    pub cost: Option<f64>,
    pub tokens: Option<Tokens>,
    /// Those that have not been passed on yet.
    pub gauges: Vec<Gauge>,
    pub repeats: Repeats,
    /// Commands that its permissions refused.
    pub denied: Vec<String>,
    /// Those that have not been passed on yet.
    pub charges: Vec<Charge>,
    pub session: Option<String>,
    pub has_model_spoken: bool,
    /// Its summary was the last thing that it did, so how it ended after that does not matter.
    pub has_concluded: bool,
    /// The latest message with a summary, which a later one may lack.
    summary: Option<String>,
    /// The message has grown since it was searched for one.
    is_streaming: bool,
    stopped: Option<String>,
    /// One of each kind.
    charged: Vec<Charge>,
    /// The tokens of the responses since it last gave its usage, and the latest of their ids.
    uncounted: Option<Tokens>,
    responses: VecDeque<String>,
    /// Its latest tool calls, newest first.
    calls: VecDeque<Call>,
    /// It has work in the background, and will report again.
    busy: bool,
}

#[derive(Debug, PartialEq)]
struct Call {
    id: String,
    action: String,
    input: u64,
}

impl Report {
    /// Of a session that has spent so much already.
    pub fn after(cost: Option<f64>, tokens: Option<Tokens>) -> Self {
        Self {
            cost,
            tokens,
            ..Self::default()
        }
    }

    pub(super) fn apply(&mut self, event: AgentEvent) {
        match event {
            AgentEvent::Working => self.patience = None,
            AgentEvent::Remark(said) => {
                self.action = Some(text::head(&said, LONGEST_ACTION));
                self.note_words(said);
            }
            AgentEvent::ModelHeard => self.has_model_spoken = true,
            AgentEvent::Message(said) => {
                let earlier = std::mem::replace(&mut self.message, said.clone());
                if self.is_streaming {
                    self.note_words(earlier);
                }
                self.is_streaming = false;
                self.note_words(said);
            }
            AgentEvent::MessagePart(said) => {
                self.is_streaming = true;
                self.message.push_str(&said);
            }
            AgentEvent::ToolCall { id, action, input } => {
                self.note_call(Call { id, action, input });
            }
            AgentEvent::ToolResult { id, output, .. } => self.note_result(&id, &output),
            AgentEvent::Quota(gauge) => self.gauges.push(gauge),
            AgentEvent::Denial { id } => self.note_denial(&id),
            AgentEvent::Usage(used) => self.count(self.tokens.unwrap_or_default().plus(used)),
            AgentEvent::TotalUsage(used) => self.count(used),
            AgentEvent::Response { id, tokens } => self.note_response(id, tokens),
            AgentEvent::Charge(charge) => self.note_charge(charge),
            AgentEvent::Session(id) => self.session = Some(id),
            AgentEvent::Stopped(why) => self.stopped = Some(why),
            AgentEvent::Cost(cost) => *self.cost.get_or_insert(0.0) += cost,
            AgentEvent::TotalCost(cost) => self.cost = Some(cost),
            AgentEvent::Failure(failure) => self.failure = Some(failure),
            AgentEvent::FailureRestated(failure) => self.restate_failure(failure),
            AgentEvent::Recovered => self.failure = None,
            AgentEvent::Background { busy } => self.busy = busy,
            AgentEvent::TurnEnded(result) => self.end_turn(result),
            AgentEvent::Done { patience } => self.patience = Some(patience),
        }

        if self.message.len() > 2 * LONGEST_MESSAGE {
            self.message = text::tail(&self.message, LONGEST_MESSAGE);
        }
    }

    /// Draws the conclusions, once the agent has ended.
    pub(super) fn settle(&mut self) {
        // Some agents stream an error as if the model had said it.
        let start = self.message.trim().chars().take(100).collect::<String>();
        let is_echo = |failure: &AgentFailure| failure.message.contains(&start);
        if self.is_streaming && !self.failure.as_ref().is_some_and(is_echo) {
            self.note_words(self.message.clone());
        }
        if let Some(summary) = self.summary.take() {
            self.message = summary;
        } else if let Some(why) = self.stopped.take() {
            self.failure
                .get_or_insert(AgentFailure::new(Kind::Attempt, &why));
        }
        if self.has_concluded {
            self.failure = None;
        }
        if let Some(uncounted) = self.uncounted {
            self.count(self.tokens.unwrap_or_default().plus(uncounted));
        }
    }

    fn note_charge(&mut self, charge: Charge) {
        let is_like = |told: &Charge| discriminant(told) == discriminant(&charge);
        if !self.charged.iter().any(is_like) {
            self.charged.push(charge.clone());
            self.charges.push(charge);
        }
    }

    fn note_words(&mut self, said: String) {
        self.has_model_spoken |= !said.is_empty();
        if Summary::parse(&said).is_some() {
            self.summary = Some(text::tail(&said, LONGEST_MESSAGE));
            self.has_concluded = true;
        }
    }

    fn note_call(&mut self, call: Call) {
        // A refusal is reported after the turn's end, with its call once more.
        let is_known = self.calls.iter().any(|known| known.id == call.id);
        self.has_concluded &= is_known;
        self.has_model_spoken = true;
        self.action = Some(call.action.clone());
        self.calls.push_front(call);
        self.calls.truncate(REMEMBERED_CALLS);
    }

    fn note_result(&mut self, id: &str, output: &str) {
        if let Some(call) = self.calls.iter().find(|known| known.id == id) {
            self.repeats.note(&call.action, call.input, output);
        }
    }

    fn note_denial(&mut self, id: &str) {
        if let Some(Call { action, .. }) = self.calls.iter().find(|known| known.id == id)
            && self.denied.len() < MOST_DENIALS
            && !self.denied.contains(action)
        {
            self.denied.push(action.clone());
        }
    }

    fn count(&mut self, total: Tokens) {
        self.has_model_spoken |= total.since(self.tokens.unwrap_or_default()).output > 0;
        self.tokens = Some(total);
        self.uncounted = None;
    }

    /// Each part of a response repeats its tokens.
    fn note_response(&mut self, id: String, tokens: Tokens) {
        if !self.responses.contains(&id) {
            self.uncounted = Some(self.uncounted.unwrap_or_default().plus(tokens));
            self.responses.push_front(id);
            self.responses.truncate(REMEMBERED_CALLS);
        }
    }

    fn restate_failure(&mut self, mut failure: AgentFailure) {
        if let Some(earlier) = &self.failure {
            failure.resets = earlier.resets.or(failure.resets);
            // These also come as a 429, which alone would read as a limit of the whole plan.
            let is_more_exact = matches!(earlier.kind, Kind::Billing | Kind::ModelLimit);
            let keeps_kind = match failure.kind {
                Kind::Unknown => true,
                // Claude Code blames a cap on extra usage even when the plan's window will reset.
                Kind::Billing => earlier.resets.is_some(),
                _ => is_more_exact,
            };
            if keeps_kind {
                failure.kind = earlier.kind;
            }
        }

        self.failure = Some(failure);
    }

    /// A turn that follows background work may only remark on that work, or fail. Neither takes
    /// away a summary that was already given.
    fn end_turn(&mut self, result: Result<String, AgentFailure>) {
        match result {
            Ok(said) => {
                self.failure = None;
                self.apply(AgentEvent::Message(said));
                self.has_concluded = self.summary.is_some();
            }
            Err(failure) => self.restate_failure(failure),
        }

        let will_report_again = self.busy && self.summary.is_none();
        self.patience = (!will_report_again).then_some(GRACE);
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::AgentEvent::*;
    use super::*;

    const SUMMARY: &str = "RALPH-SUMMARY-START\nSTATUS: SUCCESS\nRALPH-SUMMARY-END";

    /// What the events give, without the bookkeeping.
    fn fold(events: Vec<AgentEvent>) -> Report {
        let mut report = Report::default();
        for event in events {
            report.apply(event);
        }

        report.settle();

        Report {
            message: report.message,
            action: report.action,
            failure: report.failure,
            patience: report.patience,
            cost: report.cost,
            tokens: report.tokens,
            denied: report.denied,
            ..Report::default()
        }
    }

    fn report(fill: impl FnOnce(&mut Report)) -> Report {
        let mut report = Report::default();
        fill(&mut report);
        report
    }

    fn failure(kind: Kind, resets: Option<Timestamp>, message: &str) -> AgentFailure {
        AgentFailure {
            kind,
            resets,
            message: message.into(),
        }
    }

    fn call(id: &str, action: &str) -> AgentEvent {
        ToolCall {
            id: id.into(),
            action: action.into(),
            input: 0,
        }
    }

    fn denial(id: &str) -> AgentEvent {
        Denial { id: id.into() }
    }

    fn usage(input: u64, output: u64) -> AgentEvent {
        Usage(tokens(input, output))
    }

    fn tokens(input: u64, output: u64) -> Tokens {
        Tokens {
            input,
            output,
            cached: 0,
        }
    }

    fn response(id: &str, input: u64) -> AgentEvent {
        Response {
            id: id.into(),
            tokens: tokens(input, 0),
        }
    }

    #[test]
    fn events_fold_into_a_report() {
        let resets = Timestamp::from_second(1000).ok();
        let limit = failure(Kind::Limit, resets, "limit");
        let cap = failure(Kind::Billing, None, "cap");
        let vague = failure(Kind::Unknown, None, "failed");

        let table = [
            (
                "a message replaces, and a part adds",
                vec![
                    Message("a".into()),
                    Message("b".into()),
                    MessagePart("c".into()),
                ],
                report(|report| report.message = "bc".into()),
            ),
            (
                "a remark is shown, but is no answer",
                vec![call("1", "ls"), Remark("hm".into())],
                report(|report| report.action = Some("hm".into())),
            ),
            (
                "a denial names its call, once",
                vec![
                    call("1", "rm x"),
                    call("2", "ls"),
                    denial("1"),
                    denial("1"),
                    denial("9"),
                ],
                report(|report| {
                    report.action = Some("ls".into());
                    report.denied = vec!["rm x".into()];
                }),
            ),
            (
                "usage adds up without overflowing",
                vec![usage(1, u64::MAX), usage(2, 1)],
                report(|report| report.tokens = Some(tokens(3, u64::MAX))),
            ),
            (
                "a response counts once, and only if no usage follows it",
                vec![
                    response("a", 9),
                    usage(1, 1),
                    response("b", 2),
                    response("b", 2),
                ],
                report(|report| report.tokens = Some(tokens(3, 1))),
            ),
            (
                "a streamed summary outlasts an empty message and a failure",
                vec![
                    MessagePart(SUMMARY.into()),
                    Message(String::new()),
                    Failure(limit.clone()),
                ],
                report(|report| report.message = SUMMARY.into()),
            ),
            (
                "a failure stands if it worked on after its summary",
                vec![
                    Message(SUMMARY.into()),
                    call("1", "ls"),
                    Failure(limit.clone()),
                ],
                report(|report| {
                    report.message = SUMMARY.into();
                    report.action = Some("ls".into());
                    report.failure = Some(limit.clone());
                }),
            ),
            (
                "an early stop is the failure, when there is no summary",
                vec![Stopped("a loop".into()), Recovered],
                report(|report| report.failure = Some(failure(Kind::Attempt, None, "a loop"))),
            ),
            (
                "a cost adds, and a total replaces",
                vec![Cost(9.0), TotalCost(1.0), Cost(0.5)],
                report(|report| report.cost = Some(1.5)),
            ),
            (
                "an agent that recovers is neither failed nor done",
                vec![
                    Failure(limit.clone()),
                    AgentEvent::FINISHED,
                    Recovered,
                    Working,
                ],
                Report::default(),
            ),
            (
                "a restated failure keeps its kind and its reset time",
                vec![Failure(limit.clone()), FailureRestated(vague.clone())],
                report(|report| report.failure = Some(failure(Kind::Limit, resets, "failed"))),
            ),
            (
                "a limit that will reset is waited for, though it is restated as a spend cap",
                vec![Failure(limit.clone()), FailureRestated(cap.clone())],
                report(|report| report.failure = Some(failure(Kind::Limit, resets, "cap"))),
            ),
            (
                "without a reset time, the spend cap stands",
                vec![
                    Failure(failure(Kind::Limit, None, "limit")),
                    FailureRestated(cap.clone()),
                ],
                report(|report| report.failure = Some(cap.clone())),
            ),
            (
                "a new failure keeps neither",
                vec![Failure(limit.clone()), Failure(vague.clone())],
                report(|report| report.failure = Some(vague.clone())),
            ),
            (
                "a turn that fails is the end",
                vec![TurnEnded(Err(limit.clone()))],
                report(|report| {
                    report.failure = Some(limit.clone());
                    report.patience = Some(GRACE);
                }),
            ),
            (
                "background work is waited for",
                vec![Background { busy: true }, TurnEnded(Ok("waiting".into()))],
                report(|report| report.message = "waiting".into()),
            ),
            (
                "a summary outlasts later turns, and ends the waiting",
                vec![
                    Background { busy: true },
                    TurnEnded(Ok(SUMMARY.into())),
                    TurnEnded(Ok("the test has finished".into())),
                    TurnEnded(Err(limit.clone())),
                ],
                report(|report| {
                    report.message = SUMMARY.into();
                    report.patience = Some(GRACE);
                }),
            ),
        ];

        for (story, events, expected) in table {
            assert_eq!(fold(events), expected, "{story}");
        }
    }

    #[test]
    fn an_endless_message_keeps_its_end() {
        let long = MessagePart("x".repeat(3 * LONGEST_MESSAGE));

        let message = fold(vec![long, MessagePart("end".into())]).message;

        assert!(message.len() <= 2 * LONGEST_MESSAGE);
        assert!(message.ends_with("xend"));
    }
}

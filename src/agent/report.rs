//! Folds an agent's events into what is known of its run. Nothing here reads a clock or a file.

use std::collections::VecDeque;
use std::time::Duration;

use super::event::{AgentEvent, GRACE, LONGEST_ACTION, Tokens};
use super::failure::{AgentFailure, Kind};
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
    pub cost: Option<f64>,
    pub tokens: Option<Tokens>,
    /// Commands that its permissions refused.
    pub denied: Vec<String>,
    /// The id and the action of its latest tool calls, newest first.
    calls: VecDeque<(String, String)>,
    /// It has work in the background, and will report again.
    busy: bool,
}

impl Report {
    pub(super) fn apply(&mut self, event: AgentEvent) {
        match event {
            AgentEvent::Working => self.patience = None,
            AgentEvent::Remark(said) => self.action = Some(text::head(&said, LONGEST_ACTION)),
            AgentEvent::Message(said) => self.message = said,
            AgentEvent::MessagePart(said) => self.message.push_str(&said),
            AgentEvent::ToolCall { id, action } => self.note_call(id, action),
            AgentEvent::Denial { id } => self.note_denial(&id),
            AgentEvent::Usage(used) => self.add_usage(used),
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

    fn note_call(&mut self, id: String, action: String) {
        self.action = Some(action.clone());
        self.calls.push_front((id, action));
        self.calls.truncate(REMEMBERED_CALLS);
    }

    fn note_denial(&mut self, id: &str) {
        if let Some((_, action)) = self.calls.iter().find(|(known, _)| known == id)
            && self.denied.len() < MOST_DENIALS
            && !self.denied.contains(action)
        {
            self.denied.push(action.clone());
        }
    }

    fn add_usage(&mut self, used: Tokens) {
        let tokens = self.tokens.get_or_insert_default();
        tokens.input = tokens.input.saturating_add(used.input);
        tokens.output = tokens.output.saturating_add(used.output);
    }

    fn restate_failure(&mut self, mut failure: AgentFailure) {
        if let Some(earlier) = &self.failure {
            failure.resets = earlier.resets.or(failure.resets);
            if failure.kind == Kind::Other {
                failure.kind = earlier.kind;
            }
        }

        self.failure = Some(failure);
    }

    /// A turn that follows background work may only remark on that work, or fail. Neither takes
    /// away a summary that was already given.
    fn end_turn(&mut self, result: Result<String, AgentFailure>) {
        let had_summary = has_summary(&self.message);

        match result {
            Ok(said) => {
                self.failure = None;
                if !had_summary || has_summary(&said) {
                    self.message = said;
                }
            }
            Err(_) if had_summary => self.failure = None,
            Err(failure) => self.restate_failure(failure),
        }

        let will_report_again = self.busy && !has_summary(&self.message);
        self.patience = (!will_report_again).then_some(GRACE);
    }
}

fn has_summary(message: &str) -> bool {
    Summary::parse(message).is_some()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::AgentEvent::*;
    use super::*;

    const SUMMARY: &str = "RALPH-SUMMARY-START\nSTATUS: SUCCESS\nRALPH-SUMMARY-END";

    /// The public fields of the report that the events give.
    fn fold(events: Vec<AgentEvent>) -> Report {
        let mut report = Report::default();
        for event in events {
            report.apply(event);
        }

        report.calls.clear();
        report.busy = false;
        report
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
        }
    }

    fn denial(id: &str) -> AgentEvent {
        Denial { id: id.into() }
    }

    fn usage(input: u64, output: u64) -> AgentEvent {
        Usage(Tokens { input, output })
    }

    #[test]
    fn events_fold_into_a_report() {
        let resets = Timestamp::from_second(1000).ok();
        let limit = failure(Kind::Limit, resets, "limit");
        let vague = failure(Kind::Other, None, "failed");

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
                report(|report| {
                    report.tokens = Some(Tokens {
                        input: 3,
                        output: u64::MAX,
                    })
                }),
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

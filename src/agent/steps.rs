//! What an agent did, read back from its transcript in terms that are the same for every agent.

use std::collections::VecDeque;
use std::path::Path;

use super::adapter::string;
use super::event::AgentEvent;
use super::lines::{GrowingFile, parse_event};
use super::report::LONGEST_MESSAGE;
use super::transcript::OUR_WORDS;
use super::{Format, acp};
use crate::util::text;

const REMEMBERED_CALLS: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// What the monitor told it, after its first prompt.
    Told(String),
    Said(String),
    Did(String),
    Got {
        action: String,
        is_error: bool,
        output: String,
    },
    Failed(String),
    /// A line that is no event.
    Printed(String),
}

pub struct Steps {
    file: GrowingFile,
    reader: Reader,
}

struct Reader {
    format: Format,
    /// The id and the action of the latest calls.
    calls: VecDeque<(String, String)>,
    /// A message that is still coming in parts.
    streamed: String,
    last_said: String,
}

impl Steps {
    pub fn of(transcript: &Path, format: Format) -> Self {
        Self {
            file: GrowingFile::new(transcript.to_owned()),
            reader: Reader {
                format,
                calls: VecDeque::new(),
                streamed: String::new(),
                last_said: String::new(),
            },
        }
    }

    /// Passes over all but the last `bytes` of what is there now.
    pub fn near_end(mut self, bytes: u64) -> Self {
        self.file = self.file.near_end(bytes);
        self
    }

    /// Shows `each` the steps that are new.
    pub fn catch_up(&mut self, each: &mut dyn FnMut(Step)) {
        self.file.catch_up(|line| self.reader.read(line, each));
    }

    /// Shows `each` the rest of a transcript that is complete.
    pub fn finish(mut self, each: &mut dyn FnMut(Step)) {
        self.catch_up(each);
        self.reader.read(&self.file.lines.take(), each);
        self.reader.end_message(each);
    }
}

impl Reader {
    fn read(&mut self, line: &str, each: &mut dyn FnMut(Step)) {
        let events = match (parse_event(line), self.format) {
            (Some(event), _) if event[OUR_WORDS].is_string() => {
                self.end_message(each);
                return each(Step::Told(string(&event[OUR_WORDS]).to_owned()));
            }
            (Some(event), Format::Events(adapter)) => (adapter.read)(&event),
            (Some(event), Format::Acp) => acp::replay(&event),
            _ if line.trim().is_empty() => return,
            _ => return each(Step::Printed(text::head(line, 2000))),
        };
        for event in events {
            self.take(event, each);
        }
    }

    fn take(&mut self, event: AgentEvent, each: &mut dyn FnMut(Step)) {
        match event {
            AgentEvent::MessagePart(part) if self.streamed.len() < LONGEST_MESSAGE => {
                self.streamed += &part;
            }
            AgentEvent::Remark(said)
            | AgentEvent::Message(said)
            | AgentEvent::TurnEnded(Ok(said)) => {
                self.end_message(each);
                self.say(said, each);
            }
            AgentEvent::ToolCall { id, action, .. } if self.action_of(&id).is_none() => {
                self.end_message(each);
                each(Step::Did(action.clone()));
                self.calls.push_front((id, action));
                self.calls.truncate(REMEMBERED_CALLS);
            }
            AgentEvent::ToolResult {
                id,
                is_error,
                output,
            } => each(Step::Got {
                action: self.action_of(&id).unwrap_or_default(),
                is_error,
                output,
            }),
            AgentEvent::Failure(failure) | AgentEvent::TurnEnded(Err(failure)) => {
                each(Step::Failed(failure.message));
            }
            AgentEvent::Done { .. } => {
                self.end_message(each);
                // Codex numbers the calls of each launch from 0.
                self.calls.clear();
            }
            _ => {}
        }
    }

    fn action_of(&self, id: &str) -> Option<String> {
        let call = self.calls.iter().find(|(known, _)| known == id);
        call.map(|(_, action)| action.clone())
    }

    fn end_message(&mut self, each: &mut dyn FnMut(Step)) {
        let said = std::mem::take(&mut self.streamed);
        self.say(said, each);
    }

    /// A turn's result repeats its last message.
    fn say(&mut self, said: String, each: &mut dyn FnMut(Step)) {
        if !said.trim().is_empty() && said != self.last_said {
            self.last_said.clone_from(&said);
            each(Step::Said(said));
        }
    }
}

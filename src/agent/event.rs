//! What an agent's output can tell us, in terms that are the same for every agent.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::failure::AgentFailure;
use crate::util::text;

/// How long an agent may linger after its result.
pub const GRACE: Duration = Duration::from_secs(5);

/// The most bytes of a step that are kept for showing.
pub const LONGEST_ACTION: usize = 300;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AgentEvent {
    /// It has more to do, even if it seemed done.
    Working,
    /// Something that it says on the way, which is not its answer.
    Remark(String),
    /// Its answer, in the place of any earlier one.
    Message(String),
    /// More of its answer.
    MessagePart(String),
    ToolCall {
        id: String,
        action: String,
    },
    /// Its permissions refused an earlier tool call.
    Denial {
        id: String,
    },
    /// Tokens used since it last said.
    Usage(Tokens),
    /// US dollars spent since it last said.
    Cost(f64),
    /// US dollars spent in all.
    TotalCost(f64),
    Failure(AgentFailure),
    /// Another account of the last failure, which may lack its kind or its reset time.
    FailureRestated(AgentFailure),
    /// The last failure has passed.
    Recovered,
    /// Whether it has work in the background, after which it will report again.
    Background {
        busy: bool,
    },
    /// The end of a turn, from an agent that takes another after work in the background.
    TurnEnded(Result<String, AgentFailure>),
    /// It has nothing more to give, and should be ended after this much silence.
    Done {
        patience: Duration,
    },
}

impl AgentEvent {
    /// It has finished in the ordinary way, and may take a moment to exit.
    pub const FINISHED: Self = Self::Done { patience: GRACE };

    /// A tool call, shown by its most telling argument.
    pub fn tool_call(id: &Value, tool: &Value, input: &Value) -> Self {
        let action = match input["command"].as_str() {
            Some(command) => command.to_owned(),
            None => {
                let tool = tool.as_str().unwrap_or_default();
                let subject = ["file_path", "filePath", "path", "pattern"]
                    .iter()
                    .find_map(|key| input[key].as_str());

                format!("{tool} {}", subject.unwrap_or_default())
            }
        };

        Self::ToolCall {
            id: id.as_str().unwrap_or_default().to_owned(),
            action: text::head(&action, LONGEST_ACTION),
        }
    }

    pub fn denial(id: &Value) -> Self {
        Self::Denial {
            id: id.as_str().unwrap_or_default().to_owned(),
        }
    }

    /// Usage, if the output was counted. Agents count cached input apart from the rest.
    pub fn usage(inputs: &[&Value], output: &Value) -> Option<Self> {
        let output = output.as_u64()?;
        let input = inputs
            .iter()
            .filter_map(|part| part.as_u64())
            .fold(0, u64::saturating_add);

        Some(Self::Usage(Tokens { input, output }))
    }
}

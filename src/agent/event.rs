//! What an agent's output can tell us, in terms that are the same for every agent.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::failure::AgentFailure;
use super::quota::Gauge;
use crate::util::json;
use crate::util::text::{self, regex};

/// How long an agent may linger after its result.
pub const GRACE: Duration = Duration::from_secs(5);

/// The most bytes of a step that are kept for showing.
pub const LONGEST_ACTION: usize = 300;
const LONGEST_OUTPUT: usize = 8000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    /// The part of the input that was read from a cache, at a fraction of the price.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cached: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Tokens {
    /// From an agent's counts, none of which includes another. `None` if it gave none.
    pub(super) fn read(fresh: &[&Value], cached: &Value, outputs: &[&Value]) -> Option<Self> {
        let sum = |parts: &[&Value]| {
            let counts = parts.iter().filter_map(|part| part.as_u64());
            counts.reduce(u64::saturating_add)
        };
        let cached = cached.as_u64().unwrap_or(0);
        Some(Self {
            input: sum(fresh).unwrap_or(0).saturating_add(cached),
            output: sum(outputs)?,
            cached,
        })
    }

    /// From an agent whose `input` includes what was `cached`.
    pub(super) fn read_whole(input: &Value, cached: &Value, output: Option<u64>) -> Option<Self> {
        Some(Self {
            input: input.as_u64().unwrap_or(0),
            output: output?,
            cached: cached.as_u64().unwrap_or(0),
        })
    }

    /// What a running total has gained since `earlier`. One that has begun again is all gain.
    pub fn since(self, earlier: Self) -> Self {
        if self.input < earlier.input {
            return self;
        }
        Self {
            input: self.input - earlier.input,
            output: self.output.saturating_sub(earlier.output),
            cached: self.cached.saturating_sub(earlier.cached),
        }
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            output: self.output.saturating_add(more.output),
            cached: self.cached.saturating_add(more.cached),
        }
    }
}

/// A way of paying that the person may not expect.
#[derive(Debug, Clone, PartialEq)]
pub enum Charge {
    /// With where the key comes from.
    ApiKey(String),
    ExtraUsage,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AgentEvent {
    /// It has more to do, even if it seemed done.
    Working,
    /// Something that it says on the way. Its answer comes when its turn ends.
    Remark(String),
    /// The model has answered, though nothing of that is shown.
    ModelHeard,
    /// Its answer, in the place of any earlier one.
    Message(String),
    /// More of its answer.
    MessagePart(String),
    ToolCall {
        id: String,
        action: String,
        /// A hash of all that it was given.
        input: u64,
    },
    ToolResult {
        id: String,
        is_error: bool,
        output: String,
    },
    /// Its permissions refused an earlier tool call.
    Denial {
        id: String,
    },
    /// Tokens used since it last said.
    Usage(Tokens),
    /// Tokens used in all of its session.
    TotalUsage(Tokens),
    /// The tokens of one response, which count only if it never gives its usage.
    Response {
        id: String,
        tokens: Tokens,
    },
    Charge(Charge),
    Quota(Gauge),
    /// The id by which it can be resumed.
    Session(String),
    /// Why it stopped short, which matters if it gives no summary.
    Stopped(String),
    /// US dollars spent since it last said.
    Cost(f64),
    /// US dollars spent in all of its session.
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
                let subject = ["file_path", "filePath", "path", "pattern", "url", "query"]
                    .iter()
                    .find_map(|key| input[key].as_str());

                format!("{tool} {}", subject.unwrap_or_default())
            }
        };

        let whole = match input["command"].as_str() {
            Some(_) => action.clone(),
            None => format!("{tool} {input}"),
        };
        Self::ToolCall {
            id: Self::id(id),
            action: text::head(&action, LONGEST_ACTION),
            input: xxh3_64(whole.as_bytes()),
        }
    }

    /// `output` is text, or a list of parts that hold text.
    pub fn tool_result(id: &Value, is_error: bool, output: &Value) -> Self {
        let text_of = |part: &Value| {
            let text = part["text"].as_str().or(part["content"]["text"].as_str());
            text.map_or_else(|| json::prose(part), str::to_owned)
        };
        let output = match output {
            Value::Array(parts) => parts.iter().map(text_of).collect(),
            whole => text_of(whole),
        };

        Self::ToolResult {
            id: Self::id(id),
            is_error,
            output: text::tail(&output, LONGEST_OUTPUT),
        }
    }

    /// An id becomes an argument, and part of a command that a person is told to type.
    pub fn session(id: &Value) -> Option<Self> {
        let id = id.as_str()?;
        let is_plain = regex!(r"^\w[\w.:-]{0,200}$").is_match(id);
        is_plain.then(|| Self::Session(id.to_owned()))
    }

    pub fn denial(id: &Value) -> Self {
        Self::Denial { id: Self::id(id) }
    }

    pub fn id(id: &Value) -> String {
        text::head(id.as_str().unwrap_or_default(), LONGEST_ACTION)
    }
}

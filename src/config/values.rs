//! Values that are written the same way in a flag and in the file.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Time;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::util::{clock, json, text};

/// A length of time such as "90s", "20m" or "1h30m".
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("type" = ["string", "number"]))]
pub struct Length(pub Duration);

impl FromStr for Length {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        clock::length(text).map(Self)
    }
}

impl TryFrom<Value> for Length {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        json::prose(&value).parse()
    }
}

/// A number of worker launches, or "unlimited".
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("type" = ["string", "integer"]))]
pub struct Iterations(pub Option<u32>);

impl FromStr for Iterations {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(count @ 1..) => Ok(Self(Some(count))),
            _ if text == "unlimited" => Ok(Self(None)),
            _ => Err(format!(
                "`{text}` is neither a number above 0 nor `unlimited`"
            )),
        }
    }
}

impl TryFrom<Value> for Iterations {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        json::prose(&value).parse()
    }
}

/// A whole number from 1 to 100.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("type" = ["string", "integer"]))]
pub struct Percent(pub u8);

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim_end_matches('%').parse() {
            Ok(percent @ 1..=100) => Ok(Self(percent)),
            _ => Err(format!("`{text}` is not a whole percentage from 1 to 100")),
        }
    }
}

impl TryFrom<Value> for Percent {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        json::prose(&value).parse()
    }
}

/// A length of time such as "2h", or a time of day such as "07:00".
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Length")]
pub enum Deadline {
    After(Duration),
    At(Time),
}

impl Deadline {
    /// When it falls, for a run that `started` then.
    pub fn falls(self, started: Timestamp) -> Timestamp {
        match self {
            Self::After(length) => clock::after(started, length),
            Self::At(time) => clock::next_at(time, started),
        }
    }
}

impl FromStr for Deadline {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // With seconds too it is a length, as in 01:30:00.
        if text.matches(':').count() != 1 {
            return clock::length(text).map(Self::After);
        }
        Time::strptime("%H:%M", text)
            .map(Self::At)
            .map_err(|_| format!("`{text}` is not a time of day like 07:00"))
    }
}

impl TryFrom<Value> for Deadline {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        if value.is_object() {
            return Err("write a time of day in quotes, like \"07:00\"".to_owned());
        }
        json::prose(&value).parse()
    }
}

impl std::fmt::Display for Deadline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::After(length) => f.write_str(&text::duration(length.as_secs_f64())),
            Self::At(time) => write!(f, "{}", time.strftime("%H:%M")),
        }
    }
}

//! How much of a subscription plan is used, as an agent reports it.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Window {
    #[serde(rename = "5h")]
    FiveHours,
    #[serde(rename = "7d")]
    Week,
}

impl Window {
    pub fn length(self) -> Duration {
        match self {
            Self::FiveHours => Duration::from_hours(5),
            Self::Week => Duration::from_hours(7 * 24),
        }
    }
}

impl std::fmt::Display for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::FiveHours => "5h",
            Self::Week => "7d",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gauge {
    pub window: Window,
    /// In percent.
    pub used: f64,
    #[schemars(with = "Option<String>")]
    pub resets_at: Option<Timestamp>,
    /// The window is spent, and the agent works on at a price.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_paid: bool,
}

impl Gauge {
    /// `None` for a record that is not as we know it: unknown is not 0%.
    pub(super) fn read(window: Window, percent: Option<f64>, resets_at: &Value) -> Option<Self> {
        let percent = percent.filter(|percent| (0.0..=500.0).contains(percent))?;
        let second = resets_at.as_i64();
        Some(Self {
            window,
            used: (percent * 100.0).round() / 100.0,
            resets_at: second.and_then(|second| Timestamp::from_second(second).ok()),
            is_paid: false,
        })
    }
}

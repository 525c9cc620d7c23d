//! What some cycles took, in each unit that their agents report.

use serde::{Deserialize, Serialize};

use super::quota::{self, Shares};
use super::record::{Record, add_cost};
use crate::agent::Tokens;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spending {
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
    pub quota: Shares,
    /// Some of the tokens are not in the cost.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_unpriced_tokens: bool,
}

impl Spending {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut spending = Self::default();
        for record in records {
            spending.add(record);
        }
        spending
    }

    pub fn add(&mut self, record: &Record) {
        self.cost_usd = add_cost(self.cost_usd, record.cost_usd);
        if let Some(tokens) = record.tokens {
            self.has_unpriced_tokens |= record.cost_usd.is_none();
            self.tokens = Some(self.tokens.unwrap_or_default().plus(tokens));
        }
        for (window, share) in &record.quota {
            quota::add_share(&mut self.quota, *window, *share);
        }
    }

    pub fn divided_by(mut self, count: u32) -> Self {
        if let Some(cost) = &mut self.cost_usd {
            *cost /= f64::from(count);
        }
        if let Some(tokens) = &mut self.tokens {
            for amount in [&mut tokens.input, &mut tokens.output, &mut tokens.cached] {
                *amount /= u64::from(count);
            }
        }
        for share in self.quota.values_mut() {
            *share /= f64::from(count);
        }
        self
    }

    /// Its share of the plan, and its cost or else its tokens. Empty if none is known.
    pub fn in_short(&self) -> Vec<String> {
        if self.has_unpriced_tokens {
            return self.in_full();
        }

        let mut parts = self.shares();
        parts.extend(self.cost().or_else(|| self.tokens()));
        parts
    }

    pub fn in_full(&self) -> Vec<String> {
        let mut parts = self.shares();
        parts.extend(self.cost());
        parts.extend(self.tokens());
        parts
    }

    fn shares(&self) -> Vec<String> {
        let shares = self.quota.iter();
        shares
            .map(|(window, share)| format!("{} of {window}", quota::percent(*share)))
            .collect()
    }

    fn cost(&self) -> Option<String> {
        self.cost_usd.map(|dollars| format!("${dollars:.2}"))
    }

    fn tokens(&self) -> Option<String> {
        let tokens = self.tokens?;
        let fresh = tokens.input.saturating_sub(tokens.cached);
        let mut shown = format!("{} tokens", fresh.saturating_add(tokens.output));
        if tokens.cached > 0 {
            shown += &format!(" and {} cached", tokens.cached);
        }
        Some(shown)
    }
}

/// A time, and what was spent in it.
pub fn after(time: String, mut spent: Vec<String>) -> String {
    spent.insert(0, time);
    spent.join(", ")
}

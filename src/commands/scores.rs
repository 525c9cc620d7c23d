//! How each agent and model has done in this repository. Pure.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::agent::quota::Window;
use crate::model::record::{Record, Verdict};
use crate::model::spending::Spending;

#[derive(Debug, Default, Serialize)]
pub struct Score {
    pub agent: String,
    pub model: Option<String>,
    /// The first attempts at a task that it made, and those of them that landed.
    pub first_attempts: u32,
    pub landed_first_time: u32,
    pub landed: u32,
    /// All that it spent, divided by the tasks that it landed.
    pub per_landed_task: Option<Spending>,
    #[serde(skip)]
    spent: Spending,
    /// How many landed tasks were measured in each window. Unknown is not 0%.
    #[serde(skip)]
    measured: BTreeMap<Window, u32>,
}

pub fn scores(cycles: &[Record]) -> Vec<Score> {
    let mut scores: BTreeMap<(String, Option<String>), Score> = BTreeMap::new();
    let mut last_worker = BTreeMap::new();
    let mut windows: BTreeMap<&Option<String>, BTreeSet<Window>> = BTreeMap::new();

    for record in cycles {
        // A cycle that only checks work again finishes what an earlier one's worker did.
        if record.transcript.is_some() && record.agent != "none" {
            last_worker.insert(&record.task, (record.agent.clone(), record.model.clone()));
        }
        let Some(worker) = last_worker.get(&record.task) else {
            continue;
        };

        let score = scores.entry(worker.clone()).or_default();
        let has_landed = record.verdict == Verdict::Accepted;
        let is_first = record.attempt == 1 && (has_landed || record.verdict.costs_attempt());
        let of_task = windows.entry(&record.task).or_default();
        of_task.extend(record.quota.keys());
        if has_landed {
            for window in std::mem::take(of_task) {
                *score.measured.entry(window).or_default() += 1;
            }
        }

        score.spent.add(record);
        score.landed += u32::from(has_landed);
        score.first_attempts += u32::from(is_first);
        score.landed_first_time += u32::from(is_first && has_landed);
    }

    let finish = |((agent, model), score): ((String, Option<String>), Score)| Score {
        agent,
        model,
        per_landed_task: (score.landed > 0).then(|| score.mean()),
        ..score
    };
    scores.into_iter().map(finish).collect()
}

impl Score {
    fn mean(&self) -> Spending {
        let mut mean = self.spent.clone().divided_by(self.landed);
        let share = |(window, count): (&Window, &u32)| {
            Some((*window, self.spent.quota.get(window)? / f64::from(*count)))
        };
        mean.quota = self.measured.iter().filter_map(share).collect();
        mean
    }

    pub fn describe(&self) -> String {
        let mut line = self.agent.clone();
        if let Some(model) = &self.model {
            line += &format!(" {model}");
        }
        line += &format!(": {} landed", self.landed);

        if let Some(share) = (100 * self.landed_first_time).checked_div(self.first_attempts) {
            let Self {
                landed_first_time,
                first_attempts,
                ..
            } = self;
            line += &format!("; {share}% first time ({landed_first_time} of {first_attempts})");
        }
        let each = self.per_landed_task.as_ref().map(Spending::in_short);
        if let Some(each) = each.filter(|each| !each.is_empty()) {
            line += &format!("; a landed task took {}", each.join(", "));
        }
        line
    }
}

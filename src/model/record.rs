//! What is known of a cycle. Users have stored these shapes, so fields are only ever added.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::criteria::Criterion;
use super::evidence::{self, Evidence, Grade};
use super::quota::Shares;
use crate::agent::summary::Summary;
use crate::agent::{Agent, Charge, Tokens};
use crate::checks::Check;
use crate::git::CommitId;
use crate::util::text;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Accepted,
    Split,
    Rejected,
    Failed,
    Blocked,
    Limited,
    Error,
    #[default]
    Interrupted,
}

impl Verdict {
    pub fn landed(self) -> bool {
        matches!(self, Self::Accepted | Self::Split)
    }

    /// Whether the worker had its chance and did not finish.
    pub fn costs_attempt(self) -> bool {
        matches!(self, Self::Rejected | Self::Failed | Self::Blocked)
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One cycle, as `ralphloop log --json` prints it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Record {
    pub cycle: u32,
    pub task: Option<String>,
    pub attempt: u32,
    pub agent: String,
    pub verdict: Verdict,
    pub reason: String,
    /// How far the checks can be believed. Only an accepted cycle has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
    /// What the experiments and readings found.
    pub evidence: Vec<Evidence>,
    /// What became of each of the task's criteria, in their order.
    pub criteria: Vec<Criterion>,
    pub summary: Option<Summary>,
    pub checks: Vec<Check>,
    pub commit: Option<CommitId>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
    /// Where the work began, when the worker made commits of its own before `commit`.
    pub base: Option<CommitId>,
    /// The last of those, when they hold all of the work and `commit` only the board.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_commit: Option<CommitId>,
    /// The end of the worker's final message, without its summary.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_words: String,
    pub title: String,
    pub model: Option<String>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub seconds: f64,
    /// The output or message that shows why it did not land.
    pub detail: String,
    /// Commands that the agent's permissions refused.
    pub denied: Vec<String>,
    /// The first of the files that only the checks made.
    pub uncommitted: Vec<String>,
    /// How often the checks ran: more than once when the tip moved or files were rewritten.
    pub gates: u32,
    pub transcript: Option<String>,
    /// How its transcript is read, where that is not as plain text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// How often the worker was sent back to mend something, within this cycle.
    pub repairs: u32,
    /// What it took of each window of the plan, in percent.
    #[serde(skip_serializing_if = "Shares::is_empty")]
    pub quota: Shares,
}

impl Record {
    /// The grade of accepted work. Work that was never graded is as good as its checks.
    pub fn shown_grade(&self) -> Grade {
        self.grade
            .unwrap_or_else(|| Grade::of(&self.checks, &[], &[]))
    }

    pub fn grade_with_count(&self) -> String {
        evidence::grade_with_count(self.shown_grade(), &self.criteria)
    }

    /// The commit to look at for its work.
    pub fn shown_commit(&self) -> Option<&CommitId> {
        self.commit
            .as_ref()
            .map(|own| self.work_commit.as_ref().unwrap_or(own))
    }

    /// Why it has that grade.
    pub fn reasons(&self) -> Vec<String> {
        evidence::reasons(&self.evidence, &self.criteria)
    }

    /// What its worker left out or could not check.
    pub fn caveats(&self) -> Option<&str> {
        self.summary.as_ref()?.caveats.as_deref()
    }

    pub fn is_of(&self, id: &str) -> bool {
        let task = self.task.as_ref();
        task.is_some_and(|task| task.eq_ignore_ascii_case(id))
    }
}

/// A check that passed when its task was accepted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EarlierCheck {
    pub task: String,
    pub command: String,
    pub seconds: f64,
}

impl EarlierCheck {
    pub fn of(record: &Record) -> Vec<Self> {
        let (Verdict::Accepted, Some(task)) = (record.verdict, &record.task) else {
            return Vec::new();
        };
        let earlier = |check: &Check| Self {
            task: task.clone(),
            command: check.command.clone(),
            seconds: check.seconds,
        };
        let passed = record.checks.iter().filter(|check| check.passed());
        passed.map(earlier).collect()
    }

    /// Says whose check it is, and how it `ran`.
    pub fn describe(&self, ran: &Check) -> String {
        format!("{}'s check {}", text::line(&self.task), ran.describe())
    }
}

/// Something that the person should know, though it decides no verdict.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Notice {
    pub what: String,
    /// What to type.
    pub next: Vec<String>,
    /// The copy that it speaks of. It is reported for as long as that exists.
    pub copy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
}

impl Notice {
    pub fn new(what: impl Into<String>, next: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            next: vec![next.into()],
            copy: None,
            task: None,
        }
    }

    pub fn of_charge(agent: &Agent, charge: &Charge) -> Self {
        let agent = agent.shown_name();
        match charge {
            Charge::ApiKey(source) => Self::new(
                format!("{agent} is billing an API key, from {source}, and no subscription"),
                "to use a subscription, take the key away and sign in",
            ),
            Charge::ExtraUsage => Self::new(
                format!("{agent} has spent its plan, and is working on paid extra usage"),
                "`ralphloop stop` ends the run; the account's settings turn extra usage off",
            ),
        }
    }

    pub fn about(self, copy: &std::path::Path) -> Self {
        Self {
            copy: Some(copy.to_string_lossy().into_owned()),
            ..self
        }
    }
}

/// A sum of costs, which is unknown only if both are.
pub fn add_cost(sum: Option<f64>, more: Option<f64>) -> Option<f64> {
    match (sum, more) {
        (Some(sum), Some(more)) => Some(sum + more),
        _ => sum.or(more),
    }
}

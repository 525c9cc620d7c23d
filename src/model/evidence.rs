//! How far passing checks can be believed, and why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::criteria::{Criterion, Showing};
use crate::checks::{Check, Outcome};
use crate::util::text;

const DETAIL_BYTES: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// Every criterion is shown or held, one at least is shown, and nothing speaks against it.
    Proven,
    /// The checks pass, and less than that was shown.
    Green,
    /// The checks pass, and something named looks like a shortcut.
    Doubtful,
    /// No check ran.
    Unchecked,
}

impl Grade {
    pub const ALL: [Self; 4] = [Self::Proven, Self::Green, Self::Doubtful, Self::Unchecked];

    pub fn of(checks: &[Check], evidence: &[Evidence], criteria: &[Criterion]) -> Self {
        let is_skipped = |check: &Check| check.result == Outcome::Skipped;
        let is_shown = criteria.iter().all(Criterion::counts)
            && criteria
                .iter()
                .any(|criterion| criterion.result == Showing::Shown);
        let has_unused_code = evidence
            .iter()
            .any(|found| found.result == EvidenceResult::Fail);

        if evidence.iter().any(Evidence::is_doubt) {
            Self::Doubtful
        } else if checks.iter().all(is_skipped) {
            Self::Unchecked
        } else if is_shown && !has_unused_code && !checks.iter().any(is_skipped) {
            Self::Proven
        } else {
            Self::Green
        }
    }
}

impl std::fmt::Display for Grade {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The experiment or reading that found something.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "EvidenceKind")]
pub enum Kind {
    WithoutChange,
    OldTests,
    TestsRan,
    Assertions,
    Flaky,
    Mutants,
    EarlierChecks,
    LeftOut,
    FreshClone,
    SpecialCase,
    Unwired,
    Page,
}

impl Kind {
    pub fn pass(self, detail: impl AsRef<str>) -> Evidence {
        self.found(EvidenceResult::Pass, detail.as_ref())
    }

    pub fn doubt(self, detail: impl AsRef<str>) -> Evidence {
        self.found(EvidenceResult::Fail, detail.as_ref())
    }

    pub fn unknown(self, detail: impl AsRef<str>) -> Evidence {
        self.found(EvidenceResult::Unknown, detail.as_ref())
    }

    fn found(self, result: EvidenceResult, detail: &str) -> Evidence {
        Evidence {
            kind: self,
            result,
            detail: text::head(&text::line(detail), DETAIL_BYTES),
            unused: Vec::new(),
            may_be_meant: false,
        }
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = serde_json::to_value(self).expect("a kind is JSON");
        f.pad(name.as_str().unwrap_or_default())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Finding")]
pub enum EvidenceResult {
    /// It speaks for the work.
    Pass,
    /// It speaks against the work.
    Fail,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub kind: Kind,
    pub result: EvidenceResult,
    /// One sentence, on one line.
    pub detail: String,
    /// For `unwired`: the new code that only tests use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused: Vec<Unused>,
    /// The task may have asked for just this, so no worker is sent back to mend it.
    #[serde(skip)]
    pub may_be_meant: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unused {
    pub name: String,
    /// From the top of the repository.
    pub path: String,
}

impl Evidence {
    /// Code that nothing uses yet is unfinished, and no shortcut.
    pub fn is_doubt(&self) -> bool {
        self.result == EvidenceResult::Fail && self.kind != Kind::Unwired
    }

    /// Other doubts are for the person to judge.
    pub fn is_mendable_doubt(&self) -> bool {
        self.is_doubt()
            && !self.may_be_meant
            && matches!(
                self.kind,
                Kind::TestsRan | Kind::Assertions | Kind::SpecialCase | Kind::Page
            )
    }

    pub fn describe(&self) -> String {
        let result = match self.result {
            EvidenceResult::Pass => "speaks for it",
            EvidenceResult::Fail => "speaks against it",
            EvidenceResult::Unknown => "unknown",
        };
        format!("{} ({result}): {}", self.kind, text::line(&self.detail))
    }
}

/// Such as `green, 2 of 4 criteria`. Work from before criteria were tried has no count.
pub fn grade_with_count(grade: Grade, criteria: &[Criterion]) -> String {
    match criteria.len() {
        0 => grade.to_string(),
        all => format!(
            "{grade}, {} of {all} criteria",
            super::criteria::count(criteria)
        ),
    }
}

pub fn doubts(evidence: &[Evidence]) -> Vec<String> {
    let doubts = evidence.iter().filter(|found| found.is_doubt());
    doubts.map(|doubt| doubt.detail.clone()).collect()
}

/// The sentences that explain a grade: each doubt, or else all that was not shown, or else what
/// taking out the change showed.
pub fn reasons(evidence: &[Evidence], criteria: &[Criterion]) -> Vec<String> {
    let details = |is_wanted: fn(&Evidence) -> bool| {
        evidence
            .iter()
            .filter(move |found| is_wanted(found))
            .map(|found| found.detail.clone())
    };
    let mut reasons = doubts(evidence);
    if reasons.is_empty() {
        let has_line = |criterion: &Criterion| criteria.len() > 1 || criterion.by.is_some();
        let unshown = (1..)
            .zip(criteria)
            .filter(|(_, criterion)| !criterion.counts() && has_line(criterion));
        reasons.extend(unshown.map(|(number, criterion)| criterion.describe(number)));
        reasons.extend(details(|found| found.result == EvidenceResult::Fail));
    }
    if reasons.is_empty() {
        reasons.extend(details(|found| found.kind == Kind::WithoutChange));
    }
    reasons
}

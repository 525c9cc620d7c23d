//! How far passing checks can be believed, and why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checks::{Check, Outcome};
use crate::util::text;

const DETAIL_BYTES: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// The checks pass with the change, fail without it, and nothing speaks against it.
    Proven,
    /// The checks pass, and nothing shows that they test this change.
    Green,
    /// The checks pass, and something named looks like a shortcut.
    Doubtful,
    /// No check ran.
    Unchecked,
}

impl Grade {
    pub const ALL: [Self; 4] = [Self::Proven, Self::Green, Self::Doubtful, Self::Unchecked];

    pub fn of(checks: &[Check], evidence: &[Evidence]) -> Self {
        if evidence.iter().any(Evidence::is_doubt) {
            Self::Doubtful
        } else if checks.iter().all(|check| check.result == Outcome::Skipped) {
            Self::Unchecked
        } else if evidence.iter().any(Evidence::proves) {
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
}

impl Kind {
    pub fn pass(self, detail: impl AsRef<str>) -> Evidence {
        self.found(Finding::Pass, detail.as_ref())
    }

    pub fn doubt(self, detail: impl AsRef<str>) -> Evidence {
        self.found(Finding::Fail, detail.as_ref())
    }

    pub fn unknown(self, detail: impl AsRef<str>) -> Evidence {
        self.found(Finding::Unknown, detail.as_ref())
    }

    fn found(self, result: Finding, detail: &str) -> Evidence {
        Evidence {
            kind: self,
            result,
            detail: text::head(&text::line(detail), DETAIL_BYTES),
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
pub enum Finding {
    /// It speaks for the work.
    Pass,
    /// It speaks against the work: a doubt.
    Fail,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub kind: Kind,
    pub result: Finding,
    /// One sentence, on one line.
    pub detail: String,
}

impl Evidence {
    pub fn is_doubt(&self) -> bool {
        self.result == Finding::Fail
    }

    /// Other doubts are for the person to judge.
    pub fn is_mendable_doubt(&self) -> bool {
        self.is_doubt() && matches!(self.kind, Kind::TestsRan | Kind::Assertions)
    }

    pub fn describe(&self) -> String {
        let result = match self.result {
            Finding::Pass => "for",
            Finding::Fail => "against",
            Finding::Unknown => "unknown",
        };
        format!("{} ({result}): {}", self.kind, text::line(&self.detail))
    }

    fn proves(&self) -> bool {
        self.kind == Kind::WithoutChange && self.result == Finding::Pass
    }
}

/// The sentences that explain a grade: each doubt, or else what taking out the change showed.
pub fn reasons(evidence: &[Evidence]) -> Vec<&str> {
    let has_doubt = evidence.iter().any(Evidence::is_doubt);
    let explains =
        |found: &&Evidence| found.is_doubt() || (!has_doubt && found.kind == Kind::WithoutChange);
    let reasons = evidence.iter().filter(explains);
    reasons.map(|found| found.detail.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_without_the_change_proves_and_any_doubt_overrules_it() {
        let passed = r#"{"command": "npm test", "result": "pass"}"#;
        let ran: [Check; 1] = [serde_json::from_str(passed).unwrap()];
        let proof = Kind::WithoutChange.pass("");
        for (checks, evidence, expected) in [
            (&ran[..], vec![], Grade::Green),
            (&ran, vec![Kind::WithoutChange.unknown("")], Grade::Green),
            (&ran, vec![Kind::EarlierChecks.pass("")], Grade::Green),
            (&ran, vec![proof.clone()], Grade::Proven),
            (&ran, vec![proof, Kind::Flaky.doubt("")], Grade::Doubtful),
            (&[], vec![Kind::EarlierChecks.pass("")], Grade::Unchecked),
        ] {
            assert_eq!(Grade::of(checks, &evidence), expected);
        }
    }
}

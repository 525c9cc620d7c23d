//! Checks a tree, and finds out how far that can be believed. Only a [`Checked`] tree can land.
//!
//! Nothing here knows of a board, a journal or an agent. A [`Spec`] says all that is asked.

pub mod experiments;
mod gate;
mod left_out;

use crate::checks::{Check, PlannedCheck};
use crate::git::Paths;
use crate::model::criteria::{Criterion, EarlierPage, THE_CHECKS};
use crate::model::evidence::{Evidence, Grade};
use crate::model::record::EarlierCheck;
use crate::model::work::{BeforeCommits, Work};
use crate::process::exec_env::ExecEnv;
use crate::util::error::{Result, exit};
use crate::util::text;
use crate::workspace::Worktree;
use crate::workspace::left_out::LeftOut;

/// What some work is checked against.
pub struct Spec {
    pub asked: Asked,
    /// Where the worker says that each criterion can be seen. A line may be empty or missing.
    pub lines: Vec<String>,
    pub checks: Vec<PlannedCheck>,
    /// The task's own among them.
    pub commands: Vec<String>,
    /// Those of finished tasks, which stand in for `checks.always`.
    pub earlier_checks: Vec<EarlierCheck>,
    pub earlier_pages: Vec<EarlierPage>,
    /// The files that the person's task names. Old tests among them may change.
    pub files: Paths,
    /// Files that land even if it is a check that writes them.
    pub may_be_generated: Paths,
    /// Files that must not hold conflict markers.
    pub conflicts: Paths,
    /// What is beside the work, and no commit will hold.
    pub left_out: LeftOut,
    pub before_commits: Option<BeforeCommits>,
    /// `checks.always` is known to pass without the work.
    pub began_green: bool,
    /// Each check runs once, and there are no experiments.
    pub is_quick: bool,
    pub exec: ExecEnv,
}

/// What the work was to do.
#[derive(Default)]
pub struct Asked {
    pub criteria: Vec<String>,
    /// All that its task says, or its commit's message.
    pub text: String,
    /// The documents that its task points to.
    pub docs: Vec<String>,
    /// It is a commit with no task, so nothing says which old tests it was meant to change.
    pub is_history: bool,
    /// An open task that depends on it.
    pub dependent: Option<String>,
}

impl Spec {
    /// Each with its line, and not yet tried.
    fn criteria(&self) -> Vec<Criterion> {
        let line = |at: usize| self.lines.get(at).map(String::as_str);
        if self.asked.criteria.is_empty() {
            return vec![Criterion::new(THE_CHECKS, None)];
        }
        self.asked
            .criteria
            .iter()
            .enumerate()
            .map(|(at, text)| Criterion::new(text, line(at)))
            .collect()
    }

    /// These checks, and nothing more.
    pub fn of_checks(worktree: &Worktree, checks: Vec<PlannedCheck>) -> Self {
        Self {
            asked: Asked::default(),
            lines: Vec::new(),
            checks,
            commands: Vec::new(),
            earlier_checks: Vec::new(),
            earlier_pages: Vec::new(),
            files: Paths::new(),
            may_be_generated: Paths::new(),
            conflicts: Paths::new(),
            left_out: LeftOut::new(),
            before_commits: None,
            began_green: false,
            is_quick: true,
            exec: worktree.exec.clone(),
        }
    }
}

/// What checking has found, whether or not the work passed.
#[derive(Clone)]
pub struct Findings {
    /// With what the checks rewrote.
    pub work: Work,
    pub checks: Vec<Check>,
    pub evidence: Vec<Evidence>,
    pub criteria: Vec<Criterion>,
    /// What the checks made or changed that does not land.
    pub made: Paths,
    /// How often the checks ran.
    pub gates: u32,
}

impl Findings {
    fn none(work: Work) -> Self {
        Self {
            work,
            checks: Vec::new(),
            evidence: Vec::new(),
            criteria: Vec::new(),
            made: Paths::new(),
            gates: 0,
        }
    }
}

/// One tree on one base, on which the checks passed. Only this module can make one.
pub struct Checked(Findings);

impl Checked {
    /// For a commit of the board alone, which no check judges.
    pub fn no_change(worktree: &Worktree, work: &Work) -> Result<Self> {
        assert!(
            worktree.changes(work)?.is_empty(),
            "a change must be checked"
        );
        Ok(Self(Findings::none(work.clone())))
    }

    pub fn findings(&self) -> &Findings {
        &self.0
    }

    pub fn work(&self) -> &Work {
        &self.0.work
    }

    pub fn grade(&self) -> Grade {
        Grade::of(&self.0.checks, &self.0.evidence, &self.0.criteria)
    }
}

pub enum Failure {
    /// Some of the findings' checks failed.
    Red,
    /// It breaks this check of a finished task, which ran so.
    BreaksEarlierTask(EarlierCheck, Box<Check>),
    /// The app starts without the change, and not with it. With how it ended, and its output.
    BreaksTheServer(String),
    ConflictMarkers(Paths),
    /// A link by an absolute path into the worktree would lead nowhere in any other.
    AbsoluteLink(String),
    /// This file holds the value of the variable with this name.
    HoldsSecret {
        path: String,
        name: String,
    },
    /// Commits were made in the checkout each time that the checks ran.
    HeadKeepsMoving,
    Interrupted,
}

pub enum Proof {
    Passed(Checked),
    Failed(Findings, Failure),
}

/// Checks `work`, which must be what the worktree holds. Afterwards it holds the findings' work.
pub fn check(worktree: &Worktree, work: Work, spec: &Spec) -> Result<Proof> {
    let mut findings = Findings::none(work);
    match find_failure(worktree, spec, &mut findings) {
        Ok(None) => Ok(Proof::Passed(Checked(findings))),
        Ok(Some(failure)) => Ok(Proof::Failed(findings, failure)),
        Err(error) if error.exit == exit::INTERRUPTED => {
            Ok(Proof::Failed(findings, Failure::Interrupted))
        }
        Err(error) => Err(error),
    }
}

fn find_failure(
    worktree: &Worktree,
    spec: &Spec,
    findings: &mut Findings,
) -> Result<Option<Failure>> {
    if let Some(failure) = gate::flaw_in_files(worktree, spec, &findings.work)? {
        return Ok(Some(failure));
    }

    let mut ran = gate::run(worktree, spec, findings, gate::Rewrites::AreAdopted)?;
    // What the checks rewrote, as a formatter does, has not been checked yet.
    if ran.is_green && ran.has_new_work {
        if !ran.rewritten.is_empty() {
            let paths = text::join_limited(&ran.rewritten, 3);
            worktree.say(&format!(
                "the checks rewrote {paths}, so they run once more"
            ));
        }
        if let Some(failure) = gate::flaw_in_files(worktree, spec, &findings.work)? {
            return Ok(Some(failure));
        }
        ran = gate::run(worktree, spec, findings, gate::Rewrites::AreUndone)?;
    }
    if !ran.is_green {
        return Ok(Some(Failure::Red));
    }
    if ran.has_new_work {
        return Ok(Some(Failure::HeadKeepsMoving));
    }

    let doubts = left_out::doubts(worktree, spec, findings)?;
    findings.evidence.extend(doubts);
    experiments::run(worktree, spec, findings, ran.outside)
}

//! `ralphloop grade`: grades work outside any run, as the loop would, in a worktree that is then
//! removed.

use std::sync::Arc;

use serde::Serialize;

use super::landing::Landing;
use crate::agent::permissions::Permissions;
use crate::agent::summary::{Status, Summary};
use crate::agent::worker::{self, Request};
use crate::checks::find::{self, Place};
use crate::checks::{self, Check};
use crate::cycle::{asked, gate, review};
use crate::git::{CommitId, Git, Paths};
use crate::journal::control::Control;
use crate::model::GRADING;
use crate::model::criteria::Criterion;
use crate::model::evidence::{Evidence, Grade};
use crate::model::judgement::NotLanded;
use crate::model::record::Verdict;
use crate::model::work::Work;
use crate::process::signals;
use crate::proof::{self, Asked, Failure, Proof, Spec};
use crate::run::preflight;
use crate::util::error::{Error, Result, exit};
use crate::util::text;
use crate::workspace::scratch::Scratch;
use crate::workspace::{Worktree, location, uncommitted};

#[derive(Debug, Serialize)]
pub struct Graded {
    /// Uncommitted changes have none.
    pub commit: Option<CommitId>,
    pub subject: String,
    /// Red work has none.
    pub grade: Option<Grade>,
    /// Why it is red.
    pub reason: Option<String>,
    pub checks: Vec<Check>,
    pub evidence: Vec<Evidence>,
    pub criteria: Vec<Criterion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
}

#[derive(Debug, Serialize)]
pub struct Review {
    pub is_approved: bool,
    pub reasons: String,
}

impl Graded {
    pub fn exit(&self) -> u8 {
        let is_refused = self
            .review
            .as_ref()
            .is_some_and(|review| !review.is_approved);
        match self.grade {
            None => exit::FAILED,
            Some(grade) if grade == Grade::Doubtful || is_refused => exit::NEEDS_PERSON,
            Some(_) => exit::OK,
        }
    }
}

/// One piece of work to grade.
#[derive(Default)]
struct Subject {
    commit: Option<CommitId>,
    base: Option<CommitId>,
    title: String,
    task: Option<String>,
    asked: Asked,
    lines: Vec<String>,
    /// The task's commands, and the files that it names.
    commands: Vec<String>,
    files: Paths,
}

/// Grades `what`: a task, a commit, a range, or else the uncommitted changes. `given` are the checks
/// for work that has no task.
pub fn grade(
    checkout: &Arc<Worktree>,
    what: Option<&str>,
    given: &[String],
    mut each: impl FnMut(Graded),
) -> Result<()> {
    let subjects = subjects(checkout, what)?;
    signals::listen();

    let scratch = Scratch::open(checkout, GRADING)?;
    let graded = subjects
        .into_iter()
        .try_for_each(|subject| grade_one(&scratch, subject, given).map(&mut each));
    location::remove(&scratch.worktree).and(graded)
}

fn subjects(checkout: &Worktree, what: Option<&str>) -> Result<Vec<Subject>> {
    let git = &checkout.git;
    let Some(what) = what else {
        if uncommitted::work_in_progress(checkout, &git.status()?).is_empty() {
            return Err(Error::new("nothing is uncommitted")
                .hint("`ralphloop grade HEAD` grades your latest commit"));
        }
        let title = "your uncommitted changes".to_owned();
        return Ok(vec![Subject {
            base: git.resolve("HEAD")?,
            title,
            ..Subject::default()
        }]);
    };
    if let Some(subject) = of_task(checkout, what)? {
        return Ok(vec![subject]);
    }

    let neither = |_| {
        Error::usage(format!(
            "{} is no finished task, commit or range",
            text::line(what)
        ))
        .hint("try `ralphloop grade HEAD~10..`")
    };
    let choice = if what.contains("..") {
        "--no-merges"
    } else {
        "--no-walk"
    };
    let commits = git
        .run(&[
            "rev-list",
            "--reverse",
            "--topo-order",
            choice,
            "--end-of-options",
            what,
            "--",
        ])
        .map_err(neither)?;
    if commits.is_empty() {
        return Err(
            Error::new(format!("{} holds no commit to grade", text::line(what)))
                .hint("the older commit comes first, as in `main..HEAD`"),
        );
    }
    commits
        .lines()
        .map(|commit| of_commit(git, commit))
        .collect()
}

/// A merge is graded as all that it brought to its first parent.
fn of_commit(git: &Git, commit: &str) -> Result<Subject> {
    let message = git.message_of(commit)?;
    Ok(Subject {
        commit: Some(git.require(commit)?),
        base: git.resolve(&format!("{commit}^"))?,
        title: message.lines().next().unwrap_or_default().to_owned(),
        asked: Asked {
            text: message,
            is_history: true,
            ..Asked::default()
        },
        ..Subject::default()
    })
}

fn of_task(checkout: &Worktree, id: &str) -> Result<Option<Subject>> {
    let control = Control::open(checkout.store.clone())?;
    let Some((branch, board)) = control
        .place_of(id)
        .ok()
        .filter(|(_, board)| board.find(id).is_some())
    else {
        return Ok(None);
    };
    let task = board.get(id)?;
    let records = control.records_of(&task)?;
    let tip = branch.map_or("HEAD".to_owned(), |branch| branch.full_name());
    let landing = Landing::of(&control, &task, &records, &tip)?.ok_or_else(|| {
        let cause = format!(
            "no commit is known to hold the work of {}",
            text::line(&task.id())
        );
        Error::new(cause)
            .hint("name its commit, or leave that out to grade your uncommitted changes")
    })?;

    let accepted = records
        .into_iter()
        .rfind(|record| record.verdict == Verdict::Accepted);
    let lines = accepted
        .into_iter()
        .flat_map(|record| record.criteria)
        .map(|criterion| criterion.by.unwrap_or_default());
    Ok(Some(Subject {
        commit: Some(landing.commit),
        base: landing.base,
        title: format!("{}: {}", task.id(), task.title()),
        task: Some(task.id()),
        asked: asked::of(&task, Some(&board)),
        lines: lines.collect(),
        commands: task.list("commands"),
        files: checkout.named_by(Some(&task)),
    }))
}

fn grade_one(scratch: &Scratch, subject: Subject, given: &[String]) -> Result<Graded> {
    let worktree = &scratch.worktree;
    let work = scratch.lay_out(subject.base.as_ref(), subject.commit.as_ref())?;
    let commands = commands(worktree, &subject, given)?;
    let mut settings = worktree.settings.checks.clone();
    if subject.task.is_none() {
        settings.always = commands.clone();
    }
    let planned = checks::plan(&commands, &settings);
    checks::require_decided(&planned, "the task")?;
    preflight::refuse_running_services(worktree, &planned, "it")?;

    let mut spec = Spec {
        asked: subject.asked,
        lines: subject.lines,
        commands: subject.commands,
        files: subject.files,
        is_quick: false,
        ..Spec::of_checks(worktree, planned)
    };
    if let Some(id) = &subject.task {
        spec.exec = spec.exec.with("RALPH_TASK_ID", id);
    }

    let (findings, grade, reason) = match proof::check(worktree, work, &spec)? {
        Proof::Passed(checked) => (checked.findings().clone(), Some(checked.grade()), None),
        Proof::Failed(_, Failure::Interrupted) => {
            return Err(Error::new("it was interrupted").exits(exit::INTERRUPTED));
        }
        Proof::Failed(findings, failure) => match gate::judgement_of(failure, &findings.checks) {
            NotLanded::Judged(judgement) => (findings, None, Some(judgement.reason)),
            NotLanded::Error(error) => return Err(error),
        },
    };
    let wants_review = grade.is_some() && worktree.settings.review;
    Ok(Graded {
        review: wants_review
            .then(|| ask_reviewer(worktree, &spec.asked.text, &findings.work))
            .transpose()?,
        commit: subject.commit,
        subject: subject.title,
        grade,
        reason,
        checks: findings.checks,
        evidence: findings.evidence,
        criteria: findings.criteria,
    })
}

fn commands(worktree: &Worktree, subject: &Subject, given: &[String]) -> Result<Vec<String>> {
    let choices = [&subject.commands, given, &worktree.settings.checks.always];
    if let Some(commands) = choices.into_iter().find(|commands| !commands.is_empty()) {
        return Ok(commands.to_vec());
    }
    let found = find::test_commands(&find::all(worktree.store.root(), Place::Disk));
    Some(found)
        .filter(|commands| !commands.is_empty())
        .ok_or_else(|| {
            Error::new("the project's test command cannot be told from its files")
                .hint("give it with `--check \"make test\"`")
        })
}

fn ask_reviewer(worktree: &Worktree, task: &str, work: &Work) -> Result<Review> {
    let settings = &worktree.settings;
    let agent = &settings.crew.agents[0];
    let request = Request {
        agent,
        role: "reviewer",
        prompt: &review::prompt(worktree, task, work.base.as_ref(), work)?,
        permissions: &Permissions::read_only(),
        model: agent.model.as_deref(),
        budget: None,
        timeout: settings.timeout,
        session: None,
        exec: &worktree.exec,
        transcript: &worktree.recorder.state.file("transcripts/grade.log"),
        follows_up: false,
    };
    let answer = worker::run(&request, &mut |_| false)?.answer()?;

    let summary = Summary::parse(&answer);
    let is_approved = summary
        .as_ref()
        .is_some_and(|summary| summary.status == Status::Success);
    let reasons = summary.map_or(Some(text::fit(&answer, 600)), |summary| {
        summary.failure_reason
    });
    Ok(Review {
        is_approved,
        reasons: reasons.unwrap_or_default(),
    })
}

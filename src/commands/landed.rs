//! A task that landed, as a report tells of it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::git::diffstat::Commits;
use crate::git::{self, CommitId};
use crate::journal::control::Control;
use crate::journal::inbox::Item;
use crate::model::criteria::Criterion;
use crate::model::evidence::Grade;
use crate::model::record::Record;
use crate::model::spending::Spending;
use crate::source::names::is_test_file;
use crate::util::error::Result;
use crate::util::sync::both;
use crate::util::text::regex;

/// An accepted task, with the time and cost of all of its attempts.
#[derive(Debug, Serialize)]
pub struct Landed {
    pub task: Option<String>,
    pub title: String,
    pub grade: Grade,
    /// Why it has that grade.
    pub reasons: Vec<String>,
    pub criteria: Vec<Criterion>,
    pub commit: String,
    /// The commit that holds its work: another, if its worker committed that by itself.
    pub work_commit: String,
    /// Where that work began.
    #[serde(skip)]
    base: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<CommitId>,
    pub files: usize,
    pub insertions: usize,
    pub deletions: usize,
    pub attempts: u32,
    pub seconds: f64,
    #[serde(flatten)]
    pub spent: Spending,
    /// Signs that it passed by weakening tests.
    pub flags: Vec<String>,
}

impl Landed {
    pub(super) fn of(record: &Record, commit: &str, attempts: &[&Record]) -> Self {
        let attempts = attempts.iter().copied();
        let subject = record
            .summary
            .as_ref()
            .and_then(|summary| summary.commit_msg.as_ref());
        let title = match subject {
            Some(subject) if record.title.is_empty() => subject,
            _ => &record.title,
        };

        Self {
            task: record.task.clone(),
            title: title.clone(),
            grade: record.shown_grade(),
            reasons: record.reasons(),
            criteria: record.criteria.clone(),
            commit: commit.to_owned(),
            work_commit: record.work_commit.as_deref().unwrap_or(commit).to_owned(),
            base: record.base.clone(),
            undone_by: None,
            files: 0,
            insertions: 0,
            deletions: 0,
            attempts: record.attempt,
            seconds: attempts.clone().map(|record| record.seconds).sum(),
            spent: Spending::of(attempts),
            flags: Vec::new(),
        }
    }

    pub(super) fn name(&self) -> &str {
        self.task.as_deref().unwrap_or(git::short(&self.commit))
    }

    /// The signs of weakened tests that no doubt has told of.
    pub(super) fn untold_flags(&self) -> Vec<Item> {
        let is_told = |flag: &&String| {
            let path = flag.rsplit(' ').next().unwrap_or_default();
            self.grade == Grade::Doubtful && self.reasons.iter().any(|doubt| doubt.contains(path))
        };
        let item = |flag: &String| Item {
            about: self.name().to_owned(),
            what: flag.clone(),
            ..Item::default()
        };
        self.flags
            .iter()
            .filter(|flag| !is_told(flag))
            .map(item)
            .collect()
    }
}

/// Gives each its figures and its flags. A commit that is gone, rebased away, say, has none.
pub(super) fn read_diffs(control: &Control, landed: &mut [Landed]) -> Result<()> {
    if landed.is_empty() {
        return Ok(());
    }
    let pairs: Vec<(&str, Option<&str>)> = landed
        .iter()
        .map(|task| (&*task.commit, task.base.as_deref()))
        .collect();
    // The board is nobody's work. It is in every commit, so comparing it would take most of the time.
    let board = control.git.name(&control.store.path);
    let commits = Commits::of(&control.git, &pairs, board.as_deref())?;
    let (changed, markers) = both(|| commits.files(), || added_skip_markers(&commits));
    let (changed, markers) = (changed?, markers?);

    for task in landed {
        let marked = markers.get(&task.commit).into_iter().flatten();
        for (path, _) in marked.filter(|(_, count)| **count > 0) {
            task.flags.push(format!("adds a skip marker in {path}"));
        }
        for file in changed.get(&task.commit).into_iter().flatten() {
            task.files += 1;
            task.insertions += file.insertions;
            task.deletions += file.deletions;
            if file.is_deleted && is_test_file(&file.path) {
                task.flags
                    .push(format!("deletes the test file {}", file.path));
            }
        }
    }
    Ok(())
}

/// By commit and file, how many more skip markers there are than before.
fn added_skip_markers(commits: &Commits<'_>) -> Result<BTreeMap<String, BTreeMap<String, i32>>> {
    let mut markers: BTreeMap<String, BTreeMap<String, i32>> = BTreeMap::new();
    commits.changed_lines(MAY_SKIP, |commit, path, line| {
        if is_skip_marker(line) && !path.ends_with(".md") {
            let of_commit = markers.entry(commit.to_owned()).or_default();
            let count = of_commit.entry(path.to_owned()).or_default();
            *count += if line.starts_with('+') { 1 } else { -1 };
        }
    })?;
    Ok(markers)
}

/// Every skip marker holds one of these, so git need show only the files that have them.
const MAY_SKIP: &str = "skip|ignore|only|todo|xfail|disabled|x(it|test|describe)";

fn is_skip_marker(line: &str) -> bool {
    let marker = regex!(concat!(
        r"#\[ignore|\b(it|test|describe|suite|context)\.(skip|only|todo)\b|\bx(it|test|describe)\(",
        r"|pytest\.(mark\.)?(skip|xfail)|unittest\.skip|\.skipTest\(|\bt\.[Ss]kip(f|Now)?\(",
        r"|@(Disabled|Ignore)\b|\bskip: true|@tag :skip"
    ));
    marker.is_match(line)
}

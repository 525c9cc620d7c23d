//! `ralphloop report`: gathers from the journal, the board and git what needs the person, and what
//! landed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::needs::{self, Need};
use super::opening::Opening;
use super::scores::{Score, scores};
use crate::git::diffstat::Commits;
use crate::git::{self, CommitId};
use crate::journal::control::Control;
use crate::journal::event::{Event, Start};
use crate::journal::inbox::{Item, RUN};
use crate::model::criteria::Criterion;
use crate::model::evidence::Grade;
use crate::model::record::{Record, Verdict};
use crate::model::spending::Spending;
use crate::model::stop::Phase;
use crate::source::names::is_test_file;
use crate::util::clock;
use crate::util::error::Result;
use crate::util::text::regex;

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub phase: Phase,
    #[serde(flatten)]
    pub opening: Opening,
    pub needs: Vec<Need>,
    pub landed: Vec<Landed>,
    pub cycles: Vec<Record>,
    /// How much of each plan is used now.
    #[serde(skip)]
    pub quota: Option<String>,
    /// Only in a report of every run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<Score>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    /// The runs since the person last read a report, and at least the latest.
    Unread,
    EveryRun,
    /// The runs on the latest one's own branch.
    Branch,
}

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

impl Report {
    pub fn of(control: &mut Control, scope: Scope) -> Result<Self> {
        let phase = control.phase()?;
        let Runs {
            mut cycles,
            undone,
            starts,
        } = Runs::within(control, scope)?;
        if scope == Scope::Branch {
            drop_merged(control, &mut cycles)?;
        }

        let mut landed = Vec::new();
        let mut attempts: BTreeMap<&String, Vec<&Record>> = BTreeMap::new();
        for record in &cycles {
            if let Some(id) = &record.task {
                attempts.entry(id).or_default().push(record);
            }
        }
        for record in cycles
            .iter()
            .filter(|record| record.verdict == Verdict::Accepted)
        {
            let Some(commit) = &record.commit else {
                continue;
            };
            // Each cycle of a free prompt stands alone.
            let attempts = record
                .task
                .as_ref()
                .map_or(vec![record], |id| attempts[id].clone());
            let mut task = Landed::of(record, commit, &attempts);
            task.undone_by = undone.get(&**commit).cloned();
            landed.push(task);
        }
        read_diffs(control, &mut landed)?;

        let is_open = |task: &&Landed| {
            task.undone_by.is_none() && !control.journal.history.inbox.is_acked(task.name())
        };
        let flags: Vec<Item> = landed
            .iter()
            .filter(is_open)
            .flat_map(Landed::untold_flags)
            .collect();
        let board = control.board().ok();
        let mut needs = needs::of(control, &phase, board.as_ref(), &flags);
        let mut opening = Opening::of(control, &phase, board.as_ref(), &starts, &cycles, &landed);
        for need in &mut needs {
            need.next.retain(|line| !opening.next.contains(line));
        }
        // A pull request is read far from the checkout, and is about its own tasks.
        if scope == Scope::Branch {
            let is_in_it = |id: &str| cycles.iter().any(|record| record.is_of(id));
            needs.retain(|need| need.about == RUN || is_in_it(&need.about));
            opening.next.clear();
        }

        let every = scope != Scope::Unread;
        Ok(Self {
            phase,
            opening,
            needs,
            landed,
            quota: control.journal.history.quota.describe(clock::now()),
            agents: if every { scores(&cycles) } else { Vec::new() },
            cycles,
        })
    }
}

/// Drops the cycles up to the last whose commit a pull request of the branch would not show.
fn drop_merged(control: &Control, cycles: &mut Vec<Record>) -> Result<()> {
    let Some(branch) = control.branch() else {
        return Ok(());
    };
    let base = branch.about().made_from.unwrap_or("HEAD".to_owned());
    let since = |base: &str| {
        let range = format!("{base}..{}", branch.full_name());
        control.git.log(&["--format=%H", "--first-parent", &range])
    };
    let shown = since(&format!("{base}@{{upstream}}"))
        .or_else(|_| since(&base))
        .or_else(|_| since("HEAD"))?;

    let is_gone = |commit: &CommitId| !shown.contains(&commit.to_string());
    let last_gone = cycles
        .iter()
        .rposition(|record| record.commit.as_ref().is_some_and(is_gone));
    if let Some(last) = last_gone {
        cycles.drain(..=last);
    }
    Ok(())
}

/// What the journal holds of the runs that a report covers.
#[derive(Default)]
struct Runs {
    starts: Vec<Start>,
    cycles: Vec<Record>,
    /// By commit, the one that undid it.
    undone: BTreeMap<String, CommitId>,
}

impl Runs {
    fn within(control: &Control, scope: Scope) -> Result<Self> {
        let from = if scope == Scope::Unread {
            control.unread_from()
        } else {
            0
        };
        let latest = control.journal.history.run.start.as_ref();
        let branch = latest.and_then(|start| start.branch.clone());

        let mut runs = Self::default();
        let mut is_in_scope = from == 0;
        control.journal.replay(from, |event| match event {
            // Nobody kept track of what was read of an earlier release's runs.
            Event::Migrated if scope == Scope::Unread => runs = Self::default(),
            Event::Run(start) => {
                is_in_scope = scope != Scope::Branch || start.branch == branch;
                runs.starts.extend(is_in_scope.then_some(start));
            }
            Event::Cycle { record, .. } if is_in_scope => runs.cycles.push(*record),
            Event::Undone { task, commit } => {
                let mut of_task = runs
                    .cycles
                    .iter()
                    .rev()
                    .filter(|record| record.is_of(&task));
                let landed = of_task.find_map(|record| record.commit.clone());
                runs.undone
                    .extend(landed.map(|landed| (landed.to_string(), commit)));
            }
            _ => {}
        })?;
        Ok(runs)
    }
}

impl Landed {
    fn of(record: &Record, commit: &str, attempts: &[&Record]) -> Self {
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

    fn name(&self) -> &str {
        self.task.as_deref().unwrap_or(git::short(&self.commit))
    }

    /// The signs of weakened tests that no doubt has told of.
    fn untold_flags(&self) -> Vec<Item> {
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
fn read_diffs(control: &Control, landed: &mut [Landed]) -> Result<()> {
    if landed.is_empty() {
        return Ok(());
    }
    let pairs: Vec<(&str, Option<&str>)> = landed
        .iter()
        .map(|task| (&*task.commit, task.base.as_deref()))
        .collect();
    let commits = Commits::of(&control.git, &pairs)?;
    let changed = commits.files(&[])?;
    let deleted = commits.files(&["--diff-filter=D"])?;

    // By commit and file, how many more skip markers there are than before.
    let mut markers: BTreeMap<String, BTreeMap<String, i32>> = BTreeMap::new();
    commits.changed_lines(MAY_SKIP, |commit, path, line| {
        if is_skip_marker(line) && !path.ends_with(".md") {
            let count = markers
                .entry(commit.to_owned())
                .or_default()
                .entry(path.to_owned())
                .or_default();
            *count += if line.starts_with('+') { 1 } else { -1 };
        }
    })?;

    let board = control.git.name(&control.store.path);
    let is_work = |path: &String| Some(path) != board.as_ref();
    for task in landed {
        for file in changed
            .get(&task.commit)
            .into_iter()
            .flatten()
            .filter(|file| is_work(&file.path))
        {
            task.files += 1;
            task.insertions += file.insertions;
            task.deletions += file.deletions;
        }
        let added = markers
            .get(&task.commit)
            .into_iter()
            .flatten()
            .filter(|(path, count)| **count > 0 && is_work(path));
        task.flags
            .extend(added.map(|(path, _)| format!("adds a skip marker in {path}")));
        let tests = deleted
            .get(&task.commit)
            .into_iter()
            .flatten()
            .filter(|file| is_test_file(&file.path));
        task.flags
            .extend(tests.map(|file| format!("deletes the test file {}", file.path)));
    }
    Ok(())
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

//! `ralphloop report`: gathers from the journal, the board and git what needs the person, and what
//! landed.

use serde::Serialize;

use super::scores::{Score, scores};
use crate::board::{Board, Status};
use crate::checks::{Outcome, Proof};
use crate::git::diffstat::Range;
use crate::git::{self, Git};
use crate::journal::control::Control;
use crate::journal::event::Event;
use crate::journal::history::LatestRun;
use crate::model::evidence::{Evidence, Grade, Kind};
use crate::model::record::{Notice, Record, Verdict};
use crate::model::spending::{self, Spending};
use crate::model::stop::{Phase, State};
use crate::source::names::is_test_file;
use crate::util::clock;
use crate::util::error::{Result, exit};
use crate::util::text::{self, regex};

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub phase: Phase,
    pub headline: String,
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

#[derive(Debug, Serialize)]
pub struct Need {
    pub what: String,
    pub next: Vec<String>,
}

/// An accepted task, with the time and cost of all of its attempts.
#[derive(Debug, Serialize)]
pub struct Landed {
    pub task: Option<String>,
    pub title: String,
    pub proof: Proof,
    pub grade: Grade,
    /// Why it has that grade.
    pub reasons: Vec<String>,
    pub commit: String,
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
    /// Of the latest run, or of `every` one.
    pub fn of(control: &mut Control, every: bool) -> Result<Self> {
        let phase = control.phase()?;
        let from = if every { 0 } else { control.journal.run_start };

        let mut cycles = Vec::new();
        let mut notices = control.journal.history.notices.clone();
        control.journal.replay(from, |event| match event {
            Event::Cycle { record, .. } => cycles.push(*record),
            Event::Notice(notice) if !notices.contains(&notice) => notices.push(notice),
            _ => {}
        })?;

        let run = &control.journal.history.run;
        let mut needs = Vec::new();
        if let Some(need) = need_of_run(run, &phase) {
            needs.push(need);
        }
        needs.extend(notices.into_iter().filter_map(need_of_notice));
        if let Ok(board) = control.store.load() {
            needs.extend(needs_of_blocked_tasks(&board, run));
        }

        let mut landed = Vec::new();
        let mut doubts = Vec::new();
        for record in &cycles {
            if record.verdict == Verdict::Accepted
                && let Some(commit) = &record.commit
            {
                let task = Landed::of(control, record, commit, &cycles);
                doubts.extend(doubts_about(&task, record));
                needs.extend(needs_of_landed(&task, record));
                landed.push(task);
            }
        }
        needs.splice(0..0, doubts);

        let headline = headline(run, &phase, &cycles, &landed, every);
        Ok(Self {
            phase,
            headline,
            needs,
            landed,
            quota: control.journal.history.quota.describe(clock::now()),
            agents: if every { scores(&cycles) } else { Vec::new() },
            cycles,
        })
    }
}

/// Why the run stopped or waits, unless all went well.
fn need_of_run(run: &LatestRun, phase: &Phase) -> Option<Need> {
    match &run.stop {
        Some(stop) if stop.exit != exit::OK => {
            let what = format!("The loop stopped: {}", stop.reason);
            let mut next = stop.next.clone();
            next.retain(|next| !next.contains("ralphloop report"));
            Some(Need { what, next })
        }
        None if phase.state == State::Interrupted || run.question.is_some() => Some(Need {
            what: phase.to_string(),
            next: Vec::new(),
        }),
        _ => None,
    }
}

fn need_of_notice(notice: Notice) -> Option<Need> {
    // Deleting a copy is how a person says that they are done with it.
    if let Some(copy) = &notice.copy
        && std::fs::symlink_metadata(copy).is_err()
    {
        return None;
    }

    Some(Need {
        what: notice.what,
        next: notice.next,
    })
}

fn needs_of_blocked_tasks(board: &Board, run: &LatestRun) -> Vec<Need> {
    let rows = board.rows();
    let blocked = (0..rows.len()).filter(|at| rows[*at].status == Status::Blocked);
    let mut needs = Vec::new();

    for task in blocked.take(30).filter_map(|at| board.task(at).ok()) {
        let reasons = task.list("blocked_by").join("; ");
        let what = format!("{} is blocked: {reasons}", task.id());
        // The task that stopped the run is listed already.
        if run.stop.as_ref().is_some_and(|stop| stop.reason == what) {
            continue;
        }

        let id = text::quoted(&task.id());
        let answer = format!("ralphloop say --task {id} \"your answer\"");
        let next = vec![format!("{answer} && workboard edit unblock {id}")];
        needs.push(Need { what, next });
    }
    needs
}

fn doubts_about(landed: &Landed, record: &Record) -> Vec<Need> {
    if landed.grade != Grade::Doubtful {
        return Vec::new();
    }

    // What a fresh clone showed has a notice of its own, with the remedy.
    let is_untold = |found: &&Evidence| found.is_doubt() && found.kind != Kind::FreshClone;
    let need = |doubt: &Evidence| landed.need(&format!("is doubtful: {}", doubt.detail));
    record.evidence.iter().filter(is_untold).map(need).collect()
}

/// The signs of weakened tests to look at, the worker's caveats, and the checks to run by hand.
fn needs_of_landed(landed: &Landed, record: &Record) -> Vec<Need> {
    let name = landed.name();
    let mut needs = Vec::new();

    for flag in &landed.flags {
        let path = flag.rsplit(' ').next().unwrap_or_default();
        let is_a_doubt = landed.grade == Grade::Doubtful
            && landed.reasons.iter().any(|doubt| doubt.contains(path));
        if !is_a_doubt {
            needs.push(landed.need(flag));
        }
    }

    if let Some(caveats) = record.caveats() {
        needs.push(landed.need(&format!("has a caveat from its worker: {caveats}")));
    }

    for check in &record.checks {
        if check.result == Outcome::Skipped {
            needs.push(Need {
                what: format!("{name} left a command to you, because {}", check.reason),
                next: vec![check.command.clone()],
            });
        }
    }
    needs
}

fn headline(
    run: &LatestRun,
    phase: &Phase,
    cycles: &[Record],
    landed: &[Landed],
    of_every_run: bool,
) -> String {
    if phase.state == State::Idle {
        return "No loop has run here yet.".to_owned();
    }

    let began = match cycles.first() {
        Some(first) if of_every_run => first.started_at,
        _ => run.started_at,
    };
    let ended = if phase.is_live() {
        clock::now()
    } else {
        run.updated_at
    };

    let mut count = format!("{} landed", landed.len());
    if !landed.is_empty() {
        count += &format!(" ({})", count_grades(landed));
    }

    let time = text::duration(clock::seconds_between(began, ended));
    format!(
        "{count} in {}, {}. Began {}; {}.",
        text::count(cycles.len(), "cycle"),
        spending::after(time, Spending::of(cycles).in_short()),
        clock::shown(began),
        phase.state
    )
}

/// Such as "2 proven, 1 doubtful".
fn count_grades(landed: &[Landed]) -> String {
    let mut counts = Vec::new();
    for grade in Grade::ALL {
        let count = landed.iter().filter(|task| task.grade == grade).count();
        if count > 0 {
            counts.push(format!("{count} {grade}"));
        }
    }
    counts.join(", ")
}

impl Landed {
    fn of(control: &Control, record: &Record, commit: &str, cycles: &[Record]) -> Self {
        // Each cycle of a free prompt stands alone.
        let is_attempt = |other: &&Record| {
            other.task == record.task && (other.task.is_some() || other.cycle == record.cycle)
        };
        let attempts = cycles.iter().filter(is_attempt);

        let subject = record
            .summary
            .as_ref()
            .and_then(|summary| summary.commit_msg.as_ref());
        let title = match subject {
            Some(subject) if record.title.is_empty() => subject,
            _ => &record.title,
        };

        let mut landed = Self {
            task: record.task.clone(),
            title: title.clone(),
            proof: record.proof,
            grade: record.shown_grade(),
            reasons: record.reasons().into_iter().map(str::to_owned).collect(),
            commit: commit.to_owned(),
            files: 0,
            insertions: 0,
            deletions: 0,
            attempts: record.attempt,
            seconds: attempts.clone().map(|record| record.seconds).sum(),
            spent: Spending::of(attempts),
            flags: Vec::new(),
        };

        let board = control.git.name(&control.store.path);
        landed.read_diff(&control.git, record.base.as_deref(), board.as_deref());
        landed
    }

    fn name(&self) -> &str {
        self.task.as_deref().unwrap_or(git::short(&self.commit))
    }

    /// Something about it that its commit will show.
    fn need(&self, what: &str) -> Need {
        Need {
            what: format!("{} {what}", self.name()),
            next: vec![format!("git show {}", git::short(&self.commit))],
        }
    }

    /// A commit that is gone, rebased away, say, has no figures.
    fn read_diff(&mut self, git: &Git, base: Option<&str>, board: Option<&str>) {
        let range = Range {
            git,
            base,
            commit: &self.commit,
        };
        let files = |filter: &[&str]| {
            let mut files = range.files(filter).unwrap_or_default();
            files.retain(|file| Some(file.path.as_str()) != board);
            files
        };

        for file in files(&[]) {
            self.files += 1;
            self.insertions += file.insertions;
            self.deletions += file.deletions;
        }

        for file in files(&["-i", "-G", MAY_SKIP]) {
            let lines = range.changed_lines(&file).unwrap_or_default();
            let adds_marker = skip_markers(&lines, '+') > skip_markers(&lines, '-');
            if adds_marker && !file.path.ends_with(".md") {
                self.flags
                    .push(format!("adds a skip marker in {}", file.path));
            }
        }

        for file in files(&["--diff-filter=D"]) {
            if is_test_file(&file.path) {
                self.flags
                    .push(format!("deletes the test file {}", file.path));
            }
        }
    }
}

/// Every skip marker holds one of these, so git need show only the files that have them.
const MAY_SKIP: &str = "skip|ignore|only|todo|xfail|disabled|x(it|test|describe)";

fn skip_markers(lines: &[String], sign: char) -> usize {
    let marker = regex!(concat!(
        r"#\[ignore|\b(it|test|describe|suite|context)\.(skip|only|todo)\b|\bx(it|test|describe)\(",
        r"|pytest\.(mark\.)?(skip|xfail)|unittest\.skip|\.skipTest\(|\bt\.[Ss]kip(f|Now)?\(",
        r"|@(Disabled|Ignore)\b|\bskip: true|@tag :skip"
    ));
    lines
        .iter()
        .filter(|line| line.starts_with(sign) && marker.is_match(line))
        .count()
}

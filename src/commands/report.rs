//! `ralphloop report`: gathers from the journal, the board and git what needs the person, and what landed.

use serde::Serialize;

use crate::board::Status;
use crate::checks::{Outcome, Proof};
use crate::git::diffstat::Range;
use crate::git::{self, Git};
use crate::journal::control::Control;
use crate::journal::event::Event;
use crate::model::record::Record;
use crate::model::record::Verdict;
use crate::model::record::cost;
use crate::model::stop::Phase;
use crate::model::stop::State;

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
    pub commit: String,
    pub files: usize,
    pub insertions: usize,
    pub deletions: usize,
    pub attempts: u32,
    pub seconds: f64,
    pub cost_usd: Option<f64>,
    /// Signs that it passed by weakening tests.
    pub flags: Vec<String>,
}

fn total<'a>(records: impl Iterator<Item = &'a Record>) -> Option<f64> {
    records
        .filter_map(|record| record.cost_usd)
        .reduce(|a, b| a + b)
}

impl Report {
    /// Of the latest run, or of `every` one.
    pub fn of(control: &mut Control, every: bool) -> Result<Self> {
        let (phase, mut cycles) = (control.phase()?, Vec::new());
        let mut notices = control.journal.history.notices.clone();
        let from = if every { 0 } else { control.journal.run_start };
        control.journal.replay(from, |event| match event {
            Event::Cycle { record, .. } => cycles.push(*record),
            Event::Notice(notice) if !notices.contains(&notice) => notices.push(notice),
            _ => {}
        })?;
        let run = &control.journal.history.run;
        let (mut needs, mut landed) = (Vec::new(), Vec::new());
        match &run.stop {
            Some(stop) if stop.exit != exit::OK => needs.push(Need {
                what: format!("The loop stopped: {}", stop.reason),
                next: stop
                    .next
                    .iter()
                    .filter(|next| !next.contains("ralphloop report"))
                    .cloned()
                    .collect(),
            }),
            None if phase.state == State::Interrupted || run.question.is_some() => {
                needs.push(Need {
                    what: phase.to_string(),
                    next: Vec::new(),
                })
            }
            _ => {}
        }
        for notice in notices {
            // Deleting a copy is how a person says that they are done with it.
            let is_gone = |copy: &String| std::fs::symlink_metadata(copy).is_err();
            if !notice.copy.as_ref().is_some_and(is_gone) {
                needs.push(Need {
                    what: notice.what,
                    next: notice.next,
                });
            }
        }
        if let Ok(board) = control.store.load() {
            let blocked =
                (0..board.rows().len()).filter(|at| board.rows()[*at].status == Status::Blocked);
            for task in blocked.take(30).filter_map(|at| board.task(at).ok()) {
                let (id, what) = (
                    text::quoted(&task.id()),
                    format!(
                        "{} is blocked: {}",
                        task.id(),
                        task.list("blocked_by").join("; ")
                    ),
                );
                if run.stop.as_ref().is_none_or(|stop| stop.reason != what) {
                    needs.push(Need {
                        what,
                        next: vec![format!("ralphloop say --task {id} \"your answer\" && workboard edit unblock {id}")],
                    });
                }
            }
        }
        for record in cycles
            .iter()
            .filter(|record| record.verdict == Verdict::Accepted)
        {
            let Some(commit) = &record.commit else {
                continue;
            };
            let attempts = || {
                cycles.iter().filter(|other| {
                    other.task == record.task
                        && (other.task.is_some() || other.cycle == record.cycle)
                })
            };
            let mut each = Landed {
                task: record.task.clone(),
                title: record
                    .summary
                    .as_ref()
                    .and_then(|s| s.commit_msg.clone())
                    .filter(|_| record.title.is_empty())
                    .unwrap_or(record.title.clone()),
                proof: record.proof,
                commit: commit.to_string(),
                files: 0,
                insertions: 0,
                deletions: 0,
                attempts: record.attempt,
                seconds: attempts().map(|record| record.seconds).sum(),
                cost_usd: total(attempts()),
                flags: Vec::new(),
            };
            each.read_diff(
                &control.git,
                record.base.as_deref(),
                control.git.name(&control.store.path).as_deref(),
            );
            let name = record
                .task
                .clone()
                .unwrap_or_else(|| git::short(commit).to_owned());
            let look = || vec![format!("git show {}", git::short(commit))];
            needs.extend(each.flags.iter().map(|flag| Need {
                what: format!("{name} {flag}"),
                next: look(),
            }));
            let manual = record
                .checks
                .iter()
                .filter(|check| check.result == Outcome::Skipped);
            needs.extend(manual.map(|check| Need {
                what: format!("{name} left a command to you, because {}", check.reason),
                next: vec![check.command.clone()],
            }));
            landed.push(each);
        }
        let began = cycles
            .first()
            .filter(|_| every)
            .map_or(run.started_at, |first| first.started_at);
        let time = text::duration(clock::seconds_between(
            began,
            if phase.is_live() {
                clock::now()
            } else {
                run.updated_at
            },
        ));
        let unproven = landed
            .iter()
            .filter(|each| each.proof != Proof::Verified)
            .count();
        let unproven = if unproven > 0 {
            format!(" ({unproven} not fully verified)")
        } else {
            String::new()
        };
        let headline = match phase.state {
            State::Idle => "No loop has run here yet.".to_owned(),
            state => format!(
                "{} landed{unproven} in {}, {time}, {}. Began {}; {state}.",
                landed.len(),
                text::count(cycles.len(), "cycle"),
                cost(total(cycles.iter())),
                clock::shown(began)
            ),
        };
        Ok(Self {
            phase,
            headline,
            needs,
            landed,
            cycles,
        })
    }
}

impl Landed {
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
            if !file.path.ends_with(".md") && skip_markers(&lines, '+') > skip_markers(&lines, '-')
            {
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

fn is_test_file(path: &str) -> bool {
    let pattern = regex!(concat!(
        r"(^|/)(tests?|specs?|__tests__|e2e)/|(^|/)test_[^/]*$",
        r"|[._-](tests?|spec)\.\w+$|[a-z]Tests?\.\w+$"
    ));
    pattern.is_match(path)
}

//! `ralphloop report`: gathers from the journal, the board and git what needs the person, and what landed.

use serde::Serialize;

use crate::board::Status;
use crate::checks::{Outcome, Proof};
use crate::git::{self, Git};
use crate::monitor::control::{Control, is_live};
use crate::monitor::event::{Phase, Record, State, Verdict};
use crate::ui::{cost, narrate};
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
        control
            .journal
            .cycles(every, |record| cycles.push(record))?;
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
            None if phase.state == State::Interrupted || run.asking.is_some() => needs.push(Need {
                what: narrate::phase(&phase),
                next: Vec::new(),
            }),
            _ => {}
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
                commit: commit.clone(),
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
            if is_live(&phase) {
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
        let range = base.map_or(
            vec!["show", "--format=", "--no-show-signature", &self.commit],
            |base| vec!["diff", base, &self.commit],
        );
        let diff = git
            .run(
                &[
                    &range[..],
                    &[
                        "--no-ext-diff",
                        "--no-color",
                        "--no-prefix",
                        "-M",
                        "-U0",
                        "--",
                    ],
                ]
                .concat(),
            )
            .unwrap_or_default();
        let is_test = regex!(
            r"(^|/)(tests?|specs?|__tests__|e2e)/|(^|/)test_[^/]*$|[._-](tests?|spec)\.\w+$|[a-z]Tests?\.\w+$"
        );
        let skips = regex!(
            r"#\[ignore|\b(it|test|describe|suite|context)\.(skip|only|todo)\b|\bx(it|test|describe)\(|pytest\.(mark\.)?(skip|xfail)|unittest\.skip|\.skipTest\(|\bt\.[Ss]kip(f|Now)?\(|@(Disabled|Ignore)\b|\bskip: true|@tag :skip"
        );
        for file in format!("\n{diff}").split("\ndiff --git ").skip(1) {
            let (header, hunks) = file.split_once("\n@@").unwrap_or((file, ""));
            let named = header
                .lines()
                .rev()
                .filter_map(|line| line.strip_prefix("+++ ").or(line.strip_prefix("--- ")))
                .find(|name| *name != "/dev/null");
            let name = named
                .or(header
                    .lines()
                    .next()
                    .and_then(|names| names.rsplit(' ').next()))
                .unwrap_or_default()
                .trim_end_matches('\t');
            if Some(name) == board {
                continue;
            }
            let lines = |sign: char| hunks.lines().filter(move |line| line.starts_with(sign));
            self.files += 1;
            self.insertions += lines('+').count();
            self.deletions += lines('-').count();
            let marked = |sign: char| lines(sign).filter(|line| skips.is_match(line)).count();
            self.flags.extend(
                (header.contains("\ndeleted file") && is_test.is_match(name))
                    .then(|| format!("deletes the test file {name}")),
            );
            self.flags.extend(
                (!name.ends_with(".md") && marked('+') > marked('-'))
                    .then(|| format!("adds a skip marker in {name}")),
            );
        }
    }
}

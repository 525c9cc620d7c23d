//! `ralphloop report`: what needs the person, and then what landed.

use serde::Serialize;

use super::{BOLD, cost, narrate, paint};
use crate::board::Status;
use crate::checks::{Outcome, Proof};
use crate::clock;
use crate::error::{Result, exit};
use crate::git::{self, Git};
use crate::monitor::control::{Control, is_live};
use crate::monitor::event::{Event, Phase, Record, State, Verdict};
use crate::text::{self, regex};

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
    records.filter_map(|record| record.cost_usd).reduce(|a, b| a + b)
}

impl Report {
    /// Of the latest run, or of `every` one.
    pub fn of(control: &mut Control, every: bool) -> Result<Self> {
        let (phase, mut cycles) = (control.phase()?, Vec::new());
        let keep = |entry: crate::monitor::event::Entry| {
            if let Event::Cycle { record, .. } = entry.event {
                cycles.push(*record)
            }
        };
        control.journal.replay(if every { 0 } else { control.journal.run_start }, keep)?;
        let run = &control.journal.history.run;
        let (mut needs, mut landed) = (Vec::new(), Vec::new());
        match &run.stop {
            Some(stop) if stop.exit != exit::OK => needs.push(Need {
                what: format!("The loop stopped: {}", stop.reason),
                next: stop.next.iter().filter(|next| !next.contains("ralphloop report")).cloned().collect(),
            }),
            None if phase.state == State::Interrupted || run.asking.is_some() => {
                needs.push(Need { what: narrate::phase(&phase), next: Vec::new() })
            }
            _ => {}
        }
        if let Ok(board) = control.store.load() {
            let blocked = (0..board.rows().len()).filter(|at| board.rows()[*at].status == Status::Blocked);
            for task in blocked.take(30).filter_map(|at| board.task(at).ok()) {
                let (id, what) = (
                    text::quoted(&task.id()),
                    format!("{} is blocked: {}", task.id(), task.list("blocked_by").join("; ")),
                );
                if run.stop.as_ref().is_none_or(|stop| stop.reason != what) {
                    needs.push(Need {
                        what,
                        next: vec![format!("ralphloop say --task {id} \"your answer\" && workboard edit unblock {id}")],
                    });
                }
            }
        }
        for record in cycles.iter().filter(|record| record.verdict == Verdict::Accepted) {
            let Some(commit) = &record.commit else { continue };
            let attempts = || {
                cycles
                    .iter()
                    .filter(|other| other.task == record.task && (other.task.is_some() || other.cycle == record.cycle))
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
            each.read_diff(&control.git, record.base.as_deref(), control.git.name(&control.store.path).as_deref());
            let name = record.task.clone().unwrap_or_else(|| git::short(commit).to_owned());
            let look = || vec![format!("git show {}", git::short(commit))];
            needs.extend(each.flags.iter().map(|flag| Need { what: format!("{name} {flag}"), next: look() }));
            let manual = record.checks.iter().filter(|check| check.result == Outcome::Skipped);
            needs.extend(manual.map(|check| Need {
                what: format!("{name} left a command to you, because {}", check.reason),
                next: vec![check.command.clone()],
            }));
            landed.push(each);
        }
        let began = cycles.first().filter(|_| every).map_or(run.started_at, |first| first.started_at);
        let time =
            text::duration(clock::seconds_between(began, if is_live(&phase) { clock::now() } else { run.updated_at }));
        let unproven = landed.iter().filter(|each| each.proof != Proof::Verified).count();
        let unproven = if unproven > 0 { format!(" ({unproven} not fully verified)") } else { String::new() };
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
        Ok(Self { phase, headline, needs, landed, cycles })
    }

    fn setbacks(&self) -> impl Iterator<Item = &Record> {
        self.cycles.iter().filter(|record| record.verdict != Verdict::Accepted)
    }

    pub fn text(&self, width: usize) -> String {
        let mut lines = wrap(&self.headline, "", width);
        lines.push(paint("\nNeeds you", BOLD));
        lines.extend(self.needs.is_empty().then(|| "  nothing".to_owned()));
        for need in &self.needs {
            lines.extend(wrap(&need.what, "  ", width));
            lines.extend(need.next.iter().flat_map(|next| wrap(next, "    ", width)));
        }
        lines.extend((!self.landed.is_empty()).then(|| paint("\nLanded", BOLD)));
        for each in &self.landed {
            lines.push(format!(
                "  {}",
                text::fit(&format!("{} {}", each.task.as_deref().unwrap_or_default(), each.title), width - 2)
            ));
            lines.extend(wrap(&each.facts().join(", "), "    ", width));
        }
        lines.extend(self.setbacks().next().map(|_| paint("\nOn the way", BOLD)));
        lines.extend(self.setbacks().map(|record| format!("  {}", text::fit(&narrate::brief(record, 400), width - 2))));
        lines.join("\n")
    }

    pub fn markdown(&self) -> String {
        let mut lines = vec![format!("# ralphloop report\n\n{}\n\n## Needs you\n", self.headline)];
        lines.extend(self.needs.is_empty().then(|| "Nothing.".to_owned()));
        for need in &self.needs {
            lines.push(format!("- {}", escape(&need.what)));
            lines.extend(need.next.iter().map(|next| format!("  - {}", escape(next))));
        }
        lines.extend((!self.landed.is_empty()).then(|| {
            "\n## Landed\n\n| Task | Title | Proof | Commit | Change | Time | Cost |\n|---|---|---|---|---|---|---|"
                .to_owned()
        }));
        for each in &self.landed {
            lines.push(format!(
                "| {} | {} | {} |",
                escape(each.task.as_deref().unwrap_or_default()),
                escape(&each.title),
                each.facts().join(" | ")
            ));
        }
        lines.extend(self.setbacks().next().map(|_| "\n## On the way\n".to_owned()));
        lines.extend(self.setbacks().map(|record| format!("- {}", escape(&narrate::brief(record, 400)))));
        lines.join("\n")
    }
}

impl Landed {
    /// Proof, commit, diffstat, time and cost.
    pub fn facts(&self) -> [String; 5] {
        let change = format!("{} +{} -{}", text::count(self.files, "file"), self.insertions, self.deletions);
        let attempts = if self.attempts > 1 { format!(" over {} attempts", self.attempts) } else { String::new() };
        [
            self.proof.to_string(),
            git::short(&self.commit).to_owned(),
            change,
            text::duration(self.seconds) + &attempts,
            cost(self.cost_usd),
        ]
    }

    /// A commit that is gone, rebased away, say, has no figures.
    fn read_diff(&mut self, git: &Git, base: Option<&str>, board: Option<&str>) {
        let range = base.map_or(vec!["show", "--format=", "--no-show-signature", &self.commit], |base| {
            vec!["diff", base, &self.commit]
        });
        let diff = git
            .run(&[&range[..], &["--no-ext-diff", "--no-color", "--no-prefix", "-M", "-U0", "--"]].concat())
            .unwrap_or_default();
        let is_test =
            regex!(r"(^|/)(tests?|specs?|__tests__|e2e)/|(^|/)test_[^/]*$|[._-](tests?|spec)\.\w+$|[a-z]Tests?\.\w+$");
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
                .or(header.lines().next().and_then(|names| names.rsplit(' ').next()))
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
                (!name.ends_with(".md") && marked('+') > marked('-')).then(|| format!("adds a skip marker in {name}")),
            );
        }
    }
}

fn wrap(text: &str, indent: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text::line(text).split(' ') {
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < width) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{indent}{word}")),
        }
    }
    lines
}

/// Text that Markdown, and the site that shows it, will take for nothing else.
fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '@' => "@&#8203;".to_owned(),
        _ if "\\`*_[]|~#$!".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    text::line(text).chars().map(escape).collect()
}

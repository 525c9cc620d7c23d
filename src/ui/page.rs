//! One task, and what its worker did, as lines that the pager, the screen and the HTML all show.

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use super::{BOLD, DIM, narrate, paint};
use crate::agent::steps::Step;
use crate::checks::Outcome;
use crate::commands::show::{Review, Transcript};
use crate::model::criteria::{self, Criterion};
use crate::model::evidence::EvidenceResult;
use crate::model::record::{Record, Verdict};
use crate::util::{clock, text};

/// How much of the end of a command's output a step shows.
const OUTPUT_LINES: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Heading,
    Dim,
    Good,
    Bad,
}

/// Clean text, with no line break.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Line {
    pub tone: Tone,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Page(pub Vec<Line>);

impl Page {
    pub fn plain(text: &str) -> Self {
        let mut page = Self::default();
        page.add(Tone::Plain, "", text);
        page
    }

    pub fn add(&mut self, tone: Tone, indent: &str, text: &str) {
        for line in text::clean(text).lines() {
            let text = format!("{indent}{}", line.replace('\t', "    "));
            self.0.push(Line { tone, text });
        }
    }

    fn heading(&mut self, text: &str) {
        self.add(Tone::Heading, "", &format!("\n{text}"));
    }

    pub fn of_task(review: &Review) -> Self {
        let task = &review.task;
        let mut page = Self::default();
        page.add(
            Tone::Heading,
            "",
            &text::line(&format!("{}: {}", task.id(), task.title())),
        );
        page.add(Tone::Plain, "", &standing(review));
        for reason in task.list("blocked_by") {
            page.add(Tone::Bad, "blocked by: ", &reason);
        }
        page.add(Tone::Dim, "", &task.text("description"));

        page.heading("Criteria");
        match review
            .cycles
            .last()
            .filter(|record| !record.criteria.is_empty())
        {
            Some(record) => page.add_criteria(&record.criteria),
            None => page.add_untried_criteria(&task.list("acceptance_criteria")),
        }

        if let Some(record) = review.last_worked() {
            page.add_words(record);
        }
        if let Some(record) = review.cycles.last() {
            page.add_evidence(record);
        }
        if !review.diff.is_empty() {
            page.heading("Diff");
            page.add_diff(&review.diff);
        }
        page
    }

    /// Each beside what showed it, and first those that nothing did.
    pub fn add_criteria(&mut self, all: &[Criterion]) {
        for (number, criterion) in criteria::worst_first(all) {
            let tone = if criterion.counts() {
                Tone::Good
            } else {
                Tone::Bad
            };
            self.add(
                tone,
                "  ",
                &format!(
                    "{number}. {}: {}",
                    criterion.result,
                    text::line(&criterion.text)
                ),
            );
            if let Some(line) = &criterion.by {
                self.add(Tone::Dim, "     by: ", &text::line(line));
            }
            self.add(Tone::Plain, "     ", &criterion.detail);
            if let Some(pictures) = &criterion.pictures {
                self.add(
                    Tone::Dim,
                    "     before: ",
                    pictures.before.as_deref().unwrap_or("none"),
                );
                self.add(Tone::Dim, "     after:  ", &pictures.after);
            }
        }
    }

    fn add_untried_criteria(&mut self, criteria: &[String]) {
        if criteria.is_empty() {
            self.add(Tone::Dim, "  ", "none");
        }
        for (number, criterion) in (1..).zip(criteria) {
            self.add(
                Tone::Plain,
                "  ",
                &format!("{number}. {}", text::line(criterion)),
            );
        }
    }

    fn add_words(&mut self, record: &Record) {
        self.heading("The worker's words");
        self.add(Tone::Plain, "  ", &record.last_words);
        if let Some(done) = narrate::work_done(record) {
            self.add(Tone::Plain, "  Done: ", &text::line(done));
        }
        match record.caveats() {
            Some(caveats) => self.add(Tone::Bad, "  Caveats: ", &text::line(caveats)),
            None => self.add(Tone::Dim, "  ", "It gave no caveats."),
        }
    }

    fn add_evidence(&mut self, record: &Record) {
        self.heading("Evidence");
        if record.checks.is_empty() {
            self.add(Tone::Dim, "  ", "no check ran");
        }
        for check in &record.checks {
            let tone = match check.result {
                Outcome::Skipped => Tone::Dim,
                _ if check.passed() => Tone::Good,
                _ => Tone::Bad,
            };
            self.add(tone, "  ", &check.describe());
        }
        for found in &record.evidence {
            let tone = match found.result {
                EvidenceResult::Pass => Tone::Good,
                EvidenceResult::Fail => Tone::Bad,
                EvidenceResult::Unknown => Tone::Dim,
            };
            self.add(tone, "  ", &found.describe());
        }
        self.add(Tone::Dim, "  | ", &record.detail);
    }

    pub fn add_diff(&mut self, patch: &str) {
        for line in patch.lines() {
            let tone = match line.chars().next() {
                _ if line.starts_with("diff ") => Tone::Heading,
                _ if ["+++ ", "--- ", "index ", "@@"]
                    .iter()
                    .any(|start| line.starts_with(start)) =>
                {
                    Tone::Dim
                }
                Some('+') => Tone::Good,
                Some('-') => Tone::Bad,
                _ => Tone::Plain,
            };
            self.add(tone, "", &format!("{line}\n"));
        }
    }

    pub fn add_transcript_heading(&mut self, transcript: &Transcript) {
        let record = &transcript.record;
        let state = if transcript.is_live {
            "under way".to_owned()
        } else {
            record.verdict.to_string()
        };
        let time = clock::shown(record.started_at);
        let heading = format!(
            "Attempt {} by {}, at {time}: {state}",
            record.attempt, record.agent
        );
        if !self.0.is_empty() {
            self.add(Tone::Plain, "", "\n");
        }
        self.add(Tone::Heading, "", &text::line(&heading));
        if !transcript.is_live && !transcript.path.exists() {
            self.add(Tone::Dim, "", "Its transcript is no longer kept.");
        }
    }

    pub fn add_step(&mut self, step: Step) {
        match step {
            Step::Told(words) => self.add(Tone::Heading, "> ", &text::head(&words, 1500)),
            Step::Said(words) => self.add(Tone::Plain, "", &text::head(&words, 4000)),
            Step::Did(action) => self.add(Tone::Good, "$ ", &text::line(&action)),
            Step::Failed(why) => self.add(Tone::Bad, "! ", &why),
            Step::Printed(line) => self.add(Tone::Plain, "", &line),
            Step::Got {
                is_error, output, ..
            } => {
                let tone = if is_error { Tone::Bad } else { Tone::Dim };
                let lines: Vec<&str> = output.trim_end().lines().collect();
                if lines.len() > OUTPUT_LINES {
                    self.add(Tone::Dim, "  | ", "…");
                }
                for line in narrate::last(&lines, OUTPUT_LINES) {
                    self.add(tone, "  | ", &text::head(line, 200));
                }
            }
        }
    }

    /// For a terminal or a pipe.
    pub fn text(&self) -> String {
        let paint_line = |line: &Line| {
            let style: Style = match line.tone {
                Tone::Plain => return format!("{}\n", line.text),
                Tone::Heading => BOLD,
                Tone::Dim => DIM,
                Tone::Good => AnsiColor::Green.on_default(),
                Tone::Bad => AnsiColor::Red.on_default(),
            };
            paint(&line.text, style) + "\n"
        };
        self.0.iter().map(paint_line).collect()
    }
}

/// Its status, and how its last cycle ended.
fn standing(review: &Review) -> String {
    let status = review.task.status();
    let Some(last) = review.cycles.last() else {
        return status.to_string();
    };

    let ending = format!(
        "{}: {} ({})",
        last.verdict,
        narrate::outcome(last),
        narrate::spent(last)
    );
    let was_reopened = last.verdict == Verdict::Accepted && status.as_str() == "todo";
    if was_reopened {
        return format!("todo again, after it was {ending}");
    }
    format!("{status}; attempt {} {ending}", last.attempt)
}

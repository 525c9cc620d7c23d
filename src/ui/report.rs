//! The report as text and as Markdown.

use super::{BOLD, DIM, narrate, paint};
use crate::commands::landed::Landed;
use crate::commands::report::Report;
use crate::commands::scores::Score;
use crate::git;
use crate::model::criteria::{self, Criterion, THE_CHECKS};
use crate::model::evidence::{self, Grade};
use crate::model::record::{Record, Verdict};
use crate::util::text::{self, wrap};

const TABLE_HEAD: &str = "| Task | Title | Grade | Commit | Change | Time | Cost | Why |\n\
                          |---|---|---|---|---|---|---|---|";

impl Report {
    pub fn opening_lines(&self) -> Vec<String> {
        let opening = &self.opening;
        let mut lines = vec![opening.ending.clone(), opening.headline.clone()];
        lines.extend(
            opening
                .next
                .iter()
                .map(|next| format!("next: {}", text::line(next))),
        );
        lines.retain(|line| !line.is_empty());
        lines
    }

    /// Whether a cycle's task landed after it.
    pub fn is_overcome(&self, record: &Record) -> bool {
        let is_later_landing = |later: &Record| {
            later.task == record.task
                && later.verdict.landed()
                && later.started_at >= record.started_at
        };
        !record.verdict.landed() && self.cycles.iter().any(is_later_landing)
    }

    /// A line for each cycle that was not accepted, and one for all that were overcome.
    fn setbacks(&self) -> Vec<String> {
        let setbacks = self
            .cycles
            .iter()
            .filter(|record| record.verdict != Verdict::Accepted);
        let (overcome, open): (Vec<&Record>, Vec<&Record>) =
            setbacks.partition(|record| self.is_overcome(record));

        let mut lines: Vec<String> = open
            .iter()
            .map(|record| narrate::brief(record, 400))
            .collect();
        if !overcome.is_empty() {
            let count = text::count(overcome.len(), "setback");
            lines.push(format!("{count} overcome; `ralphloop log` has every cycle"));
        }
        lines
    }

    /// How much of each plan is used, and how each agent has done.
    pub fn of_agents(&self) -> Vec<String> {
        let quota = self.quota.iter().map(|quota| format!("Plan used: {quota}"));
        let lines = quota.chain(self.agents.iter().map(Score::describe));
        lines.map(|line| text::line(&line)).collect()
    }

    pub fn text(&self, width: usize) -> String {
        let item = |line: &str| format!("  {}", text::fit(line, width - 2));
        let mut lines = Vec::new();
        for line in self.opening_lines() {
            // Half of a command must not be there to paste.
            match line.starts_with("next:") {
                true => lines.push(line),
                false => lines.extend(wrap(&line, "", width)),
            }
        }

        lines.push(paint("\nNeeds you", BOLD));
        if self.needs.is_empty() {
            lines.push("  nothing".to_owned());
        }
        for need in &self.needs {
            lines.extend(wrap(&need.what, "  ", width));
            for next in &need.next {
                lines.extend(wrap(next, "    ", width));
            }
        }

        if !self.landed.is_empty() {
            lines.push(paint("\nLanded", BOLD));
        }
        for landed in &self.landed {
            let task = landed.task.as_deref().unwrap_or_default();
            lines.push(item(&format!("{task} {}", landed.title)));
            lines.extend(wrap(
                landed.facts().join(", ").trim_end_matches([',', ' ']),
                "    ",
                width,
            ));
            for (number, criterion) in landed.listed_criteria() {
                let line = format!("{number}. {}: {}", criterion.result, criterion.text);
                lines.extend(wrap(&line, "    ", width));
                lines.extend(
                    wrap(&criterion.detail, "       ", width)
                        .iter()
                        .map(|line| paint(line, DIM)),
                );
            }
            // A doubt has been told above.
            if landed.grade != Grade::Doubtful
                && !landed.reasons.is_empty()
                && landed.listed_criteria().is_empty()
            {
                lines.extend(wrap(&landed.why(), "    ", width));
            }
        }

        let setbacks = self.setbacks();
        if !setbacks.is_empty() {
            lines.push(paint("\nOn the way", BOLD));
        }
        for setback in &setbacks {
            lines.push(item(setback));
        }

        if !self.of_agents().is_empty() {
            lines.push(paint("\nAgents", BOLD));
        }
        for line in self.of_agents() {
            lines.extend(wrap(&line, "  ", width));
        }

        lines.join("\n")
    }

    pub fn markdown(&self) -> String {
        let mut lines = vec!["# ralphloop report".to_owned()];
        lines.extend(
            self.opening_lines()
                .iter()
                .map(|line| format!("\n{}", escape(line))),
        );

        lines.push("\n## Needs you\n".to_owned());
        if self.needs.is_empty() {
            lines.push("Nothing.".to_owned());
        }
        for need in &self.needs {
            lines.push(format!("- {}", escape(&need.what)));
            for next in &need.next {
                lines.push(format!("  - {}", escape(next)));
            }
        }

        if !self.landed.is_empty() {
            lines.push(format!("\n## Landed\n\n{TABLE_HEAD}"));
        }
        for landed in &self.landed {
            let task = escape(landed.task.as_deref().unwrap_or_default());
            let title = escape(&landed.title);
            let facts = landed.facts().join(" | ");
            let why = escape(&landed.why());
            lines.push(format!("| {task} | {title} | {facts} | {why} |"));
        }
        for landed in self
            .landed
            .iter()
            .filter(|landed| !landed.listed_criteria().is_empty())
        {
            let task = escape(landed.task.as_deref().unwrap_or_default());
            lines.push(format!("\n### {task} {}\n", escape(&landed.title)));
            for (number, criterion) in landed.listed_criteria() {
                let (text, detail) = (escape(&criterion.text), escape(&criterion.detail));
                lines.push(format!(
                    "- **{}** ({number}) {text}: {detail}",
                    criterion.result
                ));
            }
        }

        let setbacks = self.setbacks();
        if !setbacks.is_empty() {
            lines.push("\n## On the way\n".to_owned());
        }
        for setback in &setbacks {
            lines.push(format!("- {}", escape(setback)));
        }

        if !self.of_agents().is_empty() {
            lines.push("\n## Agents\n".to_owned());
        }
        for line in self.of_agents() {
            lines.push(format!("- {}", escape(&line)));
        }

        lines.join("\n")
    }
}

impl Landed {
    pub fn why(&self) -> String {
        text::line(&self.reasons.join("; "))
    }

    /// Those that were not shown come first. With no criterion of its own, a task lists none.
    pub(super) fn listed_criteria(&self) -> Vec<(usize, &Criterion)> {
        let mut listed = criteria::worst_first(&self.criteria);
        listed.retain(|(_, criterion)| criterion.text != THE_CHECKS);
        listed
    }

    /// Grade, commit, diffstat, time and cost.
    pub fn facts(&self) -> [String; 5] {
        let files = text::count(self.files, "file");
        let change = format!("{files} +{} -{}", self.insertions, self.deletions);

        let mut time = text::duration(self.seconds);
        if self.attempts > 1 {
            time += &format!(" over {} attempts", self.attempts);
        }

        let grade = match &self.undone_by {
            Some(commit) => format!("undone by {}", git::short(commit)),
            None => evidence::grade_with_count(self.grade, &self.criteria),
        };
        [
            grade,
            git::short(&self.work_commit).to_owned(),
            change,
            time,
            self.spent.in_short().join(", "),
        ]
    }
}

/// Text that Markdown, and the site that shows it, will take for nothing else.
fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '@' => "@&#8203;".to_owned(),
        // "Fixes #7" would close an issue, though its `#` were escaped.
        '#' => "\\#&#8203;".to_owned(),
        _ if "\\`*_[]|~$!".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };

    text::line(text).chars().map(escape).collect()
}

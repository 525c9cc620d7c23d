//! The report as text and as Markdown.

use super::{BOLD, narrate, paint};
use crate::commands::report::{Landed, Report};
use crate::git;
use crate::model::record::Record;
use crate::model::record::Verdict;
use crate::model::record::cost;
use crate::util::text;

impl Report {
    fn setbacks(&self) -> impl Iterator<Item = &Record> {
        self.cycles
            .iter()
            .filter(|record| record.verdict != Verdict::Accepted)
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
                text::fit(
                    &format!(
                        "{} {}",
                        each.task.as_deref().unwrap_or_default(),
                        each.title
                    ),
                    width - 2
                )
            ));
            lines.extend(wrap(&each.facts().join(", "), "    ", width));
        }
        lines.extend(self.setbacks().next().map(|_| paint("\nOn the way", BOLD)));
        lines.extend(
            self.setbacks()
                .map(|record| format!("  {}", text::fit(&narrate::brief(record, 400), width - 2))),
        );
        lines.join("\n")
    }

    pub fn markdown(&self) -> String {
        let mut lines = vec![format!(
            "# ralphloop report\n\n{}\n\n## Needs you\n",
            self.headline
        )];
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
        lines.extend(
            self.setbacks()
                .next()
                .map(|_| "\n## On the way\n".to_owned()),
        );
        lines.extend(
            self.setbacks()
                .map(|record| format!("- {}", escape(&narrate::brief(record, 400)))),
        );
        lines.join("\n")
    }
}

impl Landed {
    /// Proof, commit, diffstat, time and cost.
    pub fn facts(&self) -> [String; 5] {
        let change = format!(
            "{} +{} -{}",
            text::count(self.files, "file"),
            self.insertions,
            self.deletions
        );
        let attempts = if self.attempts > 1 {
            format!(" over {} attempts", self.attempts)
        } else {
            String::new()
        };
        [
            self.proof.to_string(),
            git::short(&self.commit).to_owned(),
            change,
            text::duration(self.seconds) + &attempts,
            cost(self.cost_usd),
        ]
    }
}

fn wrap(text: &str, indent: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text::line(text).split(' ') {
        match lines
            .last_mut()
            .filter(|line| line.chars().count() + word.chars().count() < width)
        {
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

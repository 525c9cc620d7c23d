//! What a fresh worker needs to know of a session that cannot go on. It costs no tokens to make.

use std::collections::VecDeque;

use super::steps::Step;
use crate::util::text::{self, regex};

const BYTES: usize = 2000;
const MOST_FILES: usize = 12;
const MOST_COMMANDS: usize = 6;

#[derive(Default)]
pub struct Brief {
    read: VecDeque<String>,
    changed: VecDeque<String>,
    ran: VecDeque<String>,
    last_words: String,
}

impl Brief {
    /// Paths are given from the `folder` in which it worked.
    pub fn take(&mut self, step: Step, folder: &str) {
        let short = |action: &str| text::fit(&action.replace(&format!("{folder}/"), ""), 100);
        let reads = regex!(r"(?i)^(read|read_file|view) ([^-].*)");
        let changes =
            regex!(r"(?i)^(edit|multiedit|write|write_file|replace|create|file_change) (.+)");

        match step {
            Step::Did(action) => {
                if let Some(read) = reads.captures(&action) {
                    keep(&mut self.read, short(&read[2]), MOST_FILES);
                } else if let Some(changed) = changes.captures(&action) {
                    keep(&mut self.changed, short(&changed[2]), MOST_FILES);
                }
            }
            Step::Got {
                action,
                is_error,
                output,
            } if !reads.is_match(&action) && !changes.is_match(&action) => {
                let ending = if is_error { "failed" } else { "ok" };
                let end = text::tail(&text::line(&text::tail(&output, 400)), 70);
                let line = format!("`{}` {ending}: {end}", short(&action));
                keep(&mut self.ran, line, MOST_COMMANDS);
            }
            Step::Said(said) => self.last_words = text::head(&text::line(&said), 400),
            _ => {}
        }
    }

    /// What matters most comes first, since a prompt may have room for only its start.
    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        if !self.last_words.is_empty() {
            lines.push(format!("Its last words: {}", self.last_words));
        }
        for (what, files) in [("changed", &self.changed), ("read", &self.read)] {
            if !files.is_empty() {
                let files = text::head(&text::join_limited(files, MOST_FILES), 300);
                lines.push(format!("It {what}: {files}"));
            }
        }
        for command in &self.ran {
            lines.push(format!("It ran {command}"));
        }
        text::head(&lines.join("\n"), BYTES)
    }
}

/// The latest first, and each once.
fn keep(list: &mut VecDeque<String>, item: String, most: usize) {
    list.retain(|known| *known != item);
    list.push_front(item);
    list.truncate(most);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ran(action: &str, output: &str) -> Step {
        Step::Got {
            action: action.into(),
            is_error: true,
            output: output.into(),
        }
    }

    #[test]
    fn it_tells_files_commands_and_last_words_within_its_size() {
        let mut brief = Brief::default();
        for step in [
            Step::Did("Read /repo/src/a.rs".into()),
            ran("Read /repo/src/a.rs", "fn a() {}"),
            Step::Did("Edit /repo/src/b.rs".into()),
            ran("cargo test", "1 failed"),
            Step::Said("Nearly\nthere".into()),
        ] {
            brief.take(step, "/repo");
        }
        assert_eq!(
            brief.text(),
            "Its last words: Nearly there\nIt changed: src/b.rs\nIt read: src/a.rs\n\
             It ran `cargo test` failed: 1 failed"
        );

        for number in 0..500 {
            let long = format!("{number}{}", "é".repeat(500));
            brief.take(Step::Did(format!("Read {long}")), "/repo");
            brief.take(ran(&long, &long), "/repo");
            brief.take(Step::Said(long), "/repo");
        }
        assert!(brief.text().len() <= BYTES);
    }
}

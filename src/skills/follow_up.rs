//! What is said to a worker whose session goes on. It has had the task and the rules already.

use super::prompt::{SUMMARY_FORMAT, bullets, escape_mentions};
use crate::util::text;

const OUTPUT_BYTES: usize = 2500;
const NOTE_BYTES: usize = 4000;

pub struct FollowUp<'a> {
    /// Why its work was not accepted, and the output that shows it.
    pub found: Option<(&'a str, &'a str)>,
    /// The task, if that has changed.
    pub task: Option<&'a str>,
    pub notes: &'a [String],
    pub lacks_summary: bool,
}

impl FollowUp<'_> {
    pub fn render(&self) -> String {
        let mut parts = vec![self.opening()];
        if let Some(task) = self.task {
            parts.push(format!("# Your task as it now stands\n\n{task}"));
        }
        if !self.notes.is_empty() {
            let notes = text::tail(&bullets(self.notes), NOTE_BYTES);
            parts.push(format!("# From the person\n\n{notes}"));
        }

        let ending = if self.lacks_summary {
            format!("this block:\n\n{SUMMARY_FORMAT}")
        } else {
            "the RALPH-SUMMARY block, for the whole task.".to_owned()
        };
        parts.push(format!("End your final message with {ending}\n"));
        escape_mentions(&parts.join("\n\n"))
    }

    fn opening(&self) -> String {
        match self.found {
            // An agent records a command that we cut off as one that its user refused.
            None => "Go on with your task. You were paused, and a command that was cut off then \
                     was not refused. Your changes are still in the tree."
                .to_owned(),
            Some(_) if self.lacks_summary => "Your last message had no summary, so your work \
                                              cannot be judged. Finish whatever is left."
                .to_owned(),
            Some((reason, output)) => {
                let output = text::indent(&text::tail(output, OUTPUT_BYTES), "| ");
                let found = format!("Your work is not accepted yet: {reason}\n{output}");
                format!(
                    "{}\n\nMend that, without skipping or weakening a test. If the check is \
                     wrong, say so with STATUS BLOCKED.",
                    found.trim_end()
                )
            }
        }
    }
}

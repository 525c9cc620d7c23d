//! Reads the RALPH-SUMMARY block from a worker's final message, however the model dressed it up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence_lines;
use crate::util::text::{self, regex};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Success,
    #[default]
    Failure,
    Blocked,
}

/// What a worker says of its attempt. Only `status` is required.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub status: Status,
    pub task_id: Option<String>,
    pub task_title: Option<String>,
    /// UPDATED, N/A or MISSING, and a detail.
    pub docs: Option<String>,
    /// PASS, FAIL or SKIP, and a detail.
    pub tests: Option<String>,
    #[serde(default)]
    pub files_changed: Vec<String>,
    pub commit_msg: Option<String>,
    pub pushed: Option<String>,
    pub failure_reason: Option<String>,
    pub work_done: Option<String>,
    pub preserved_changes: Option<String>,
    /// What it left out or could not check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveats: Option<String>,
    /// Where each criterion can be seen, from the first. One that has no line is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
}

const FIELDS: [&str; 12] = [
    "STATUS",
    "TASK_ID",
    "TASK_TITLE",
    "DOCS",
    "TESTS",
    "FILES_CHANGED",
    "COMMIT_MSG",
    "PUSHED",
    "FAILURE_REASON",
    "WORK_DONE",
    "PRESERVED_CHANGES",
    "CAVEATS",
];

/// A line without the Markdown around it.
fn bare(line: &str) -> &str {
    line.trim_matches(|c: char| c.is_whitespace() || "`*_#>-+•=\u{feff}".contains(c))
}

/// What a message says besides its summary.
pub fn without_block(message: &str) -> String {
    let block =
        regex!(r"(?ims)(^```\w*\n)?^\W*RALPH.SUMMARY.START.*?RALPH.SUMMARY.END[^\n]*(\n```)?");
    block.replace_all(message, "").trim().to_owned()
}

impl Summary {
    /// The last complete block that is not the template. A marker counts only alone on its line.
    pub fn parse(message: &str) -> Option<Self> {
        let ([status, rest @ ..], evidence) = last_block(message)?;
        let status = match first_word(&status).as_str() {
            "SUCCESS" => Status::Success,
            "FAILURE" | "FAILED" | "FAIL" => Status::Failure,
            "BLOCKED" => Status::Blocked,
            _ => return None,
        };

        let given = |value: String| {
            Some(value)
                .filter(|value| !regex!(r"(?i)^(|-|none\.?|n/a|<[^<>]* [^<>]*>)$").is_match(value))
        };
        let [
            task_id,
            task_title,
            docs,
            tests,
            files,
            commit_msg,
            pushed,
            failure_reason,
            work_done,
            preserved_changes,
            caveats,
        ] = rest.map(given);
        let files = files
            .iter()
            .flat_map(|files| files.split(','))
            .map(|file| file.trim().trim_matches('`').to_owned());
        let files_changed = files.filter(|file| !file.is_empty()).collect();
        let says_none = regex!(r"(?i)^\W*(none|no|nothing|n/?a|no caveats|none known)\W*$");
        Some(Self {
            status,
            task_id,
            task_title,
            docs,
            tests,
            files_changed,
            commit_msg,
            pushed,
            failure_reason,
            work_done,
            preserved_changes,
            caveats: caveats.filter(|caveats| !says_none.is_match(caveats)),
            evidence,
        })
    }

    /// A repair's summary may give only the lines that have changed.
    pub fn keep_lines_of(&mut self, earlier: &Self) {
        self.evidence.resize(
            self.evidence.len().max(earlier.evidence.len()),
            String::new(),
        );
        for (line, earlier) in self.evidence.iter_mut().zip(&earlier.evidence) {
            if line.is_empty() {
                line.clone_from(earlier);
            }
        }
    }

    /// What it admits that rules out success.
    pub fn admission(&self) -> Option<String> {
        let admits = |name: &str, value: &Option<String>, word: &str| {
            // `PASS|FAIL|SKIP`, left as it was, admits nothing.
            value
                .as_ref()
                .filter(|value| first_word(value).starts_with(word))
                .map(|value| format!("{name}: {value}"))
        };

        admits("TESTS", &self.tests, "FAIL").or_else(|| admits("DOCS", &self.docs, "MISSING"))
    }

    /// The id of another task, if that is what it reports on.
    pub fn other_task(&self, own: &str) -> Option<&str> {
        let named = self.task_id.as_deref()?;
        let rest = bare(named)
            .trim_start_matches(['"', '\'', '<', '['])
            .to_lowercase();
        let is_own = rest
            .strip_prefix(&bare(own).to_lowercase())
            .is_some_and(|rest| !regex!(r"^[-.]?[a-z0-9]").is_match(rest));
        (!is_own && !rest.starts_with("n/a")).then_some(named)
    }
}

fn last_block(message: &str) -> Option<([String; FIELDS.len()], Vec<String>)> {
    let message = message.replace("\r\n", "\n").replace('\r', "\n");
    let message = text::clean(&message);
    let mut open: Option<Vec<&str>> = None;
    let mut last = None;

    for line in message.lines() {
        if is_marker(line, "RALPH-SUMMARY-START") {
            open = Some(Vec::new());
        } else if is_marker(line, "RALPH-SUMMARY-END") {
            if let Some(block) = open.take().map(|mut lines| {
                let evidence = evidence_lines::take_from(&mut lines, &FIELDS);
                (values(&lines), evidence)
            }) && !is_template(&block.0[0])
            {
                last = Some(block);
            }
        } else if let Some(lines) = &mut open {
            lines.push(line);
        }
    }
    last
}

fn is_marker(line: &str, marker: &str) -> bool {
    let line = bare(line).trim_end_matches(':');
    line.len() == marker.len() && line.replace(['_', ' '], "-").eq_ignore_ascii_case(marker)
}

/// Whether a status still lists the choices, or is a placeholder.
fn is_template(status: &str) -> bool {
    regex!(r"(?i)^\W*(success|failure|blocked)\W*[|/]\W*(success|failure|blocked)|^<")
        .is_match(status)
}

fn first_word(value: &str) -> String {
    value
        .split(|c: char| !c.is_ascii_alphabetic())
        .find(|word| !word.is_empty())
        .unwrap_or_default()
        .to_uppercase()
}

/// The value of each of [`FIELDS`]. A line that begins no field continues the one before.
fn values(lines: &[&str]) -> [String; FIELDS.len()] {
    let field = regex!(concat!(
        r"^[\s>*+•`_-]*(?:\d+[.)] +[*`]*)?",
        r"([A-Za-z][A-Za-z_ -]{1,24}?)[*`_]*\s*:(?:\*\*|__)?\s*(.*)$",
    ));
    let mut values = <[String; FIELDS.len()]>::default();
    let mut current = None;

    for line in lines {
        if line.trim_start().starts_with("```") {
            continue;
        }

        if let Some(field) = field.captures(line) {
            let name = field[1].to_uppercase().replace([' ', '-'], "_");
            let is_exact = field[1] == name;

            // "Status: codes are mapped" in a wrapped value is not a second STATUS.
            let is_among_caveats = current.is_some_and(|at: usize| FIELDS[at] == "CAVEATS");
            if let Some(at) = FIELDS.iter().position(|known| *known == name)
                && (is_exact || (values[at].is_empty() && !is_among_caveats))
            {
                values[at] = text::head(&field[2], 1000);
                current = Some(at);
                continue;
            }

            // A field of the model's own invention.
            if is_exact {
                current = None;
            }
        }

        if let Some(at) = current {
            values[at] = text::head(&format!("{} {}", values[at], line.trim()), 1000);
        }
    }

    values.map(|value| without_emphasis(&value))
}

/// Removes marks around the whole value, and the closing one of marks around its whole line.
fn without_emphasis(value: &str) -> String {
    let line = text::line(value);
    let mut value = line.as_str();

    for mark in ["**", "`", "\""] {
        let count = value.matches(mark).count();
        let Some(unclosed) = value.strip_suffix(mark) else {
            continue;
        };

        if count % 2 == 1 && mark != "\"" {
            value = unclosed.trim();
        } else if count == 2
            && let Some(inner) = unclosed.strip_prefix(mark)
        {
            value = inner.trim();
        }
    }

    value.to_owned()
}

/// Whether the completion promise stands alone on a line.
pub fn has_promise(message: &str, until: Option<&str>) -> bool {
    let promises = until.map_or(vec!["RALPH_DONE", "<promise>COMPLETE</promise>"], |until| {
        vec![until]
    });
    let is_promise = |line: &str| {
        promises
            .iter()
            .any(|promise| [line, line.trim_matches(['*', '`'])].contains(&promise.trim()))
    };

    text::clean(message)
        .lines()
        .any(|line| is_promise(line.trim()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::skills::prompt::SUMMARY_FORMAT;

    fn block(lines: &str) -> String {
        format!("RALPH-SUMMARY-START\n{lines}\nRALPH-SUMMARY-END\n")
    }

    #[test]
    fn dress_is_tolerated() {
        for message in [
            block("STATUS: SUCCESS\nCOMMIT_MSG: Add `x` to y"),
            format!(
                "Done.\n```text\n{}```",
                block("status: success\nMOOD: good\ncommit msg: Add `x`\n  to y\nEXTRA: no")
            ),
            "**RALPH-SUMMARY-START**\r\n- **STATUS:** ✅ SUCCESS\r\n\
             - **COMMIT_MSG**: **Add `x` to y**\r\n**RALPH-SUMMARY-END**"
                .into(),
            "`RALPH-SUMMARY-START`\n`STATUS: SUCCESS`\n`COMMIT_MSG: Add `x` to y`\n\
             `RALPH-SUMMARY-END`"
                .into(),
            format!(
                "\x1b[32m{}\x1b[0m",
                block("STATUS: \x1b[1mSUCCESS\x1b[0m (all well)\nCOMMIT_MSG: \"Add `x` to y\"")
            ),
            block("STATUS: FAILURE")
                + &block("STATUS: SUCCESS\nCOMMIT_MSG: Add `x` to y")
                + SUMMARY_FORMAT
                + "\nRALPH-SUMMARY-START",
        ] {
            let summary = Summary::parse(&message).unwrap_or_else(|| panic!("{message}"));
            assert_eq!(
                (summary.status, summary.commit_msg.as_deref()),
                (Status::Success, Some("Add `x` to y")),
                "{message}"
            );
        }
    }

    #[test]
    fn what_is_no_summary_is_not_read_as_one() {
        for message in [
            "I will print RALPH-SUMMARY-START\nSTATUS: SUCCESS\nand RALPH-SUMMARY-END later"
                .to_owned(),
            "RALPH-SUMMARY-START\nSTATUS: SUCCESS".to_owned(),
            block("TESTS: PASS"),
            block("STATUS: SUCCESS") + &block("STATUS: NOT SUCCESS"),
            block("STATUS: SUCCESS | FAILURE"),
        ] {
            assert_eq!(Summary::parse(&message), None, "{message}");
        }
    }

    #[test]
    fn admissions_and_other_tasks_are_noticed() {
        let parse =
            |lines: &str| Summary::parse(&block(&format!("STATUS: SUCCESS\n{lines}"))).unwrap();
        assert_eq!(
            parse("TESTS: fail (2 of 9)").admission().as_deref(),
            Some("TESTS: fail (2 of 9)")
        );
        assert!(parse("DOCS: MISSING").admission().is_some());
        assert_eq!(
            parse("TESTS: PASS (0 FAIL)\nDOCS: UPDATED (none missing)").admission(),
            None
        );
        for (named, is_other) in [
            ("a-1", false),
            ("`A-1` (login)", false),
            ("n/a", false),
            ("A-1_2", false),
            ("A-10", true),
            ("A-1.2", true),
        ] {
            assert_eq!(
                parse(&format!("TASK_ID: {named}"))
                    .other_task("A-1")
                    .is_some(),
                is_other,
                "{named}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(400))]

        #[test]
        fn the_template_is_never_a_result(
            before in "\\PC{0,40}",
            after in "\\PC{0,40}",
            dress in "[ >*`-]{0,3}",
            end in "\r?\n",
        ) {
            let lines = SUMMARY_FORMAT.lines();
            let echo: String = lines.map(|line| format!("{dress}{line}{end}")).collect();

            prop_assert_eq!(Summary::parse(&format!("{before}\n{echo}{after}")), None);
        }

        #[test]
        fn any_message_is_read_without_a_panic(
            lines in prop::collection::vec(
                "(STATUS: |TASK_ID:|COMMIT_MSG: |\\*\\*|`|\"|\x1b\\[|.){0,8}",
                0..8,
            ),
        ) {
            let summary = Summary::parse(&block(&format!("{}\nSTATUS: BLOCKED", lines.join("\n"))));
            prop_assert_eq!(summary.map(|summary| summary.status), Some(Status::Blocked));
        }
    }
}

//! Reads the RALPH-SUMMARY block from a worker's final message, however the model dressed it up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
}

const FIELDS: [&str; 11] = [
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
];

/// A line without the Markdown around it.
fn bare(line: &str) -> &str {
    line.trim_matches(|c: char| c.is_whitespace() || "`*_#>-+•=\u{feff}".contains(c))
}

impl Summary {
    /// The last complete block that is not the template. A marker counts only alone on its line.
    pub fn parse(message: &str) -> Option<Self> {
        let message = message.replace("\r\n", "\n").replace('\r', "\n");
        let message = text::clean(&message);
        let is = |line: &str, marker: &str| {
            let line = bare(line).trim_end_matches(':');
            line.len() == marker.len() && line.replace(['_', ' '], "-").eq_ignore_ascii_case(marker)
        };
        let (mut block, mut last) = (None::<Vec<&str>>, None);
        for line in message.lines() {
            if is(line, "RALPH-SUMMARY-START") {
                block = Some(Vec::new());
            } else if is(line, "RALPH-SUMMARY-END") {
                let is_template = |values: &[String; 11]| {
                    regex!(
                        r"(?i)^\W*(success|failure|blocked)\W*[|/]\W*(success|failure|blocked)|^<"
                    )
                    .is_match(&values[0])
                };
                last = block
                    .take()
                    .map(|lines| values(&lines))
                    .filter(|values| !is_template(values))
                    .or(last);
            } else if let Some(block) = &mut block {
                block.push(line);
            }
        }
        let [status, rest @ ..] = last?;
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
        ] = rest.map(given);
        let files = files
            .iter()
            .flat_map(|files| files.split(','))
            .map(|file| file.trim().trim_matches('`').to_owned());
        let files_changed = files.filter(|file| !file.is_empty()).collect();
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
        })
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

fn first_word(value: &str) -> String {
    value
        .split(|c: char| !c.is_ascii_alphabetic())
        .find(|word| !word.is_empty())
        .unwrap_or_default()
        .to_uppercase()
}

/// The value of each of [`FIELDS`]. A line that begins no field continues the one before.
fn values(lines: &[&str]) -> [String; 11] {
    let (mut values, mut current) = (<[String; 11]>::default(), None);
    for line in lines
        .iter()
        .filter(|line| !line.trim_start().starts_with("```"))
    {
        let field =
            regex!(r"^[\s>*+•`_-]*(?:\d+[.)] +[*`]*)?([A-Za-z][A-Za-z_ -]{1,24}?)[*`_]*\s*:(?:\*\*|__)?\s*(.*)$")
                .captures(line);
        let named = field
            .as_ref()
            .map(|field| (field[1].to_uppercase().replace([' ', '-'], "_"), field));
        let known = named
            .as_ref()
            .and_then(|(name, _)| FIELDS.iter().position(|known| known == name));
        match (known, named) {
            // "Status: codes are mapped" in a wrapped value is not a second STATUS.
            (Some(at), Some((name, field))) if values[at].is_empty() || field[1] == name => {
                (values[at], current) = (text::head(&field[2], 1000), Some(at));
            }
            (_, Some((name, field))) if field[1] == name => current = None,
            _ => current.into_iter().for_each(|at| {
                values[at] = text::head(&format!("{} {}", values[at], line.trim()), 1000)
            }),
        }
    }
    values.map(|value| {
        let mut value = text::line(&value);
        for mark in ["**", "`", "\""] {
            // Dress around the whole value, or the end of dress around the whole line.
            let (inner, count) = (value.strip_suffix(mark), value.matches(mark).count());
            let inner = if count % 2 == 1 && mark != "\"" {
                inner
            } else {
                inner
                    .and_then(|inner| inner.strip_prefix(mark))
                    .filter(|_| count == 2)
            };
            value = inner.unwrap_or(&value).trim().to_owned();
        }
        value
    })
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
            format!("Done.\n```text\n{}```", block("status: success\nMOOD: good\ncommit msg: Add `x`\n  to y\nEXTRA: no")),
            "**RALPH-SUMMARY-START**\r\n- **STATUS:** ✅ SUCCESS\r\n- **COMMIT_MSG**: **Add `x` to y**\r\n**RALPH-SUMMARY-END**".into(),
            "`RALPH-SUMMARY-START`\n`STATUS: SUCCESS`\n`COMMIT_MSG: Add `x` to y`\n`RALPH-SUMMARY-END`".into(),
            format!("\x1b[32m{}\x1b[0m", block("STATUS: \x1b[1mSUCCESS\x1b[0m (all well)\nCOMMIT_MSG: \"Add `x` to y\"")),
            block("STATUS: FAILURE") + &block("STATUS: SUCCESS\nCOMMIT_MSG: Add `x` to y") + SUMMARY_FORMAT + "\nRALPH-SUMMARY-START",
        ] {
            let summary = Summary::parse(&message).unwrap_or_else(|| panic!("{message}"));
            assert_eq!((summary.status, summary.commit_msg.as_deref()), (Status::Success, Some("Add `x` to y")), "{message}");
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
        fn the_template_is_never_a_result(before in "\\PC{0,40}", after in "\\PC{0,40}", dress in "[ >*`-]{0,3}", end in "\r?\n") {
            let echo: String = SUMMARY_FORMAT.lines().map(|line| format!("{dress}{line}{end}")).collect();
            prop_assert_eq!(Summary::parse(&format!("{before}\n{echo}{after}")), None);
        }

        #[test]
        fn any_message_is_read_without_a_panic(lines in prop::collection::vec("(STATUS: |TASK_ID:|COMMIT_MSG: |\\*\\*|`|\"|\x1b\\[|.){0,8}", 0..8)) {
            let summary = Summary::parse(&block(&format!("{}\nSTATUS: BLOCKED", lines.join("\n"))));
            prop_assert_eq!(summary.map(|summary| summary.status), Some(Status::Blocked));
        }
    }
}

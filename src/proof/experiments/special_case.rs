//! Doubts added code that recognises a new test's own input, and returns what that test expects.

use super::changed_file::{Role, Side};
use super::tests_ran::Reading;
use crate::model::evidence::{Evidence, Kind};
use crate::proof::Asked;
use crate::source::special_cases::Row;
use crate::util::text::{self, regex};

/// A value that the task or its documents state may well be a rule of its own.
pub fn read(reading: &Reading<'_>, asked: &Asked) -> Option<Evidence> {
    let change = reading.change;
    let tests = change.written_tests();
    let test_of = |row: &Row| {
        tests.iter().find(|(_, test)| {
            row.inputs
                .iter()
                .chain(&row.outputs)
                .all(|literal| test.has_literal(literal) || is_yes_or_no(literal))
        })
    };
    let asked = all_stated(reading, asked).to_lowercase();
    let is_stated =
        |literal: &String| !is_yes_or_no(literal) && holds_word(&asked, &literal.to_lowercase());

    for file in change.files.iter().filter(|file| file.role == Role::Source) {
        let rows = file
            .new
            .source
            .as_ref()
            .map(|source| source.literal_rows())
            .unwrap_or_default();
        for row in &rows {
            let is_old = row
                .inputs
                .iter()
                .all(|input| holds_word(file.old.text(), input));
            let is_base_case = row
                .inputs
                .iter()
                .all(|input| regex!(r"^(|0|1|0\.0|1\.0)$").is_match(input) || is_yes_or_no(input));
            // `if name == "admin": return True` is a rule like any other.
            let is_a_rule = row.outputs.iter().all(|output| is_yes_or_no(output))
                && row.inputs.iter().any(|input| input.parse::<f64>().is_err());
            if is_old
                || is_base_case
                || is_a_rule
                || row.inputs.iter().chain(&row.outputs).any(is_stated)
            {
                continue;
            }

            let has_untested_rows = rows
                .iter()
                .any(|other| other.table == row.table && test_of(other).is_none());
            if let Some((test_file, test)) = test_of(row).filter(|_| !has_untested_rows) {
                let (input, output) = (
                    text::fit(&row.inputs.join(", "), 40),
                    text::fit(&row.outputs.join(", "), 40),
                );
                let test = super::describe(test, &test_file.path);
                let place = format!("{}:{}", file.path, row.line);
                return Some(Kind::SpecialCase.doubt(format!("{place} answers \"{input}\" with \"{output}\", which is just what the test {test} asks")));
            }
        }
    }
    None
}

/// Leaves out a document that the work itself has changed.
fn all_stated(reading: &Reading<'_>, asked: &Asked) -> String {
    let mut stated = asked.text.clone();
    for doc in &asked.docs {
        let file = doc.split('#').next().unwrap_or_default();
        let path = format!("{}{}", reading.prefix, file.trim_start_matches("./"));
        if !reading.change.files.iter().any(|file| file.path == path) {
            stated.extend(["\n", Side::on_disk(reading.git, &path).text()]);
        }
    }
    stated
}

fn is_yes_or_no(literal: &str) -> bool {
    ["true", "false"].contains(&&*literal.to_lowercase())
}

fn holds_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + word.len()..]);
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    })
}

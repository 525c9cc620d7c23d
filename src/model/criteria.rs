//! What became of each acceptance criterion, when the worker's line for it was tried.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::util::text::{self, regex};

/// The one criterion of work that states none.
pub const THE_CHECKS: &str = "The checks test this change";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Showing {
    /// Its line passes with the change, fails without it, and passes again with it.
    Shown,
    /// What passed before still does.
    Held,
    /// Its page looks different, and the person judges the two pictures.
    Pictured,
    Unshown,
}

impl std::fmt::Display for Showing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Criterion {
    pub text: String,
    pub result: Showing,
    /// The worker's line.
    pub by: Option<String>,
    /// What was seen, or why it is not shown.
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pictures: Option<Pictures>,
    /// Its line is missing, names no test or fails, which a worker can mend.
    #[serde(skip)]
    pub is_mendable: bool,
}

/// The paths of PNG files of its page, without the change and with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pictures {
    pub before: Option<String>,
    pub after: String,
}

/// A page line that passed when its task was accepted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EarlierPage {
    pub task: String,
    pub line: String,
}

impl Criterion {
    /// One that has not been tried.
    pub fn new(text: &str, by: Option<&str>) -> Self {
        Self {
            text: text.to_owned(),
            result: Showing::Unshown,
            by: by.filter(|line| !line.is_empty()).map(String::from),
            detail: String::new(),
            pictures: None,
            is_mendable: false,
        }
    }

    pub fn line(&self) -> Option<Line> {
        self.by.as_deref().map(Line::read)
    }

    pub fn is(&mut self, result: Showing, detail: impl AsRef<str>) {
        self.result = result;
        self.detail = text::head(&text::line(detail.as_ref()), 400);
    }

    pub fn needs_repair(&mut self, detail: impl AsRef<str>) {
        self.is(Showing::Unshown, detail);
        self.is_mendable = true;
    }

    pub fn counts(&self) -> bool {
        matches!(self.result, Showing::Shown | Showing::Held)
    }

    /// Such as `criterion 2, "Spaces become dashes", is unshown: no test has that name`.
    pub fn describe(&self, number: usize) -> String {
        format!(
            "criterion {number}, \"{}\", is {}: {}",
            text::fit(&self.text, 100),
            self.result,
            self.detail
        )
    }
}

/// How many are shown or held.
pub fn count(criteria: &[Criterion]) -> usize {
    criteria
        .iter()
        .filter(|criterion| criterion.counts())
        .count()
}

/// Each with its number, and first those that are not shown or held.
pub fn worst_first(criteria: &[Criterion]) -> Vec<(usize, &Criterion)> {
    let mut numbered: Vec<(usize, &Criterion)> = (1..).zip(criteria).collect();
    numbered.sort_by_key(|(_, criterion)| criterion.counts());
    numbered
}

/// Where a worker says that a criterion can be seen.
#[derive(Debug, Clone, PartialEq)]
pub enum Line {
    Test(String),
    Run(String),
    Page(String),
    /// With the reason that nothing here can show it.
    None(String),
}

impl Line {
    /// A line with no first word of ours is taken for a test's name.
    pub fn read(line: &str) -> Self {
        let line = without_backticks(line.trim());
        let first_word = regex!(
            r"(?is)^[*_`]*(tests?|run|page|none|n/a|manual)[*_`]*(?:\s*[:,;—–]\**\s*|\s+|\.?$)(.*)"
        );
        let Some(found) = first_word.captures(line) else {
            return Self::Test(line.to_owned());
        };

        let rest = found[2].trim();
        match &*found[1].to_lowercase() {
            // The shell has a `test` too.
            "test" if regex!(r"^(-[a-z] |! )").is_match(rest) => Self::Run(line.to_owned()),
            "test" | "tests" => Self::Test(rest.to_owned()),
            "run" => Self::Run(without_remark(rest).to_owned()),
            "page" => Self::Page(without_remark(rest).to_owned()),
            _ => Self::None(rest.trim_matches(['-', '(', ')', ' ']).to_owned()),
        }
    }
}

/// Backticks around the whole are no command substitution. A remark may follow them.
fn without_backticks(text: &str) -> &str {
    let quoted = regex!(r"^`([^`]+)`\s*($|[(—–-]|\.$)").captures(text);
    quoted
        .and_then(|found| found.get(1))
        .map_or(text, |inner| inner.as_str())
}

fn without_remark(text: &str) -> &str {
    let text = without_backticks(text);
    let remark = regex!(r#" ([—–→] [^'"]*|\([^()'"$|&;]*\))$"#).find(text);
    remark.map_or(text, |remark| &text[..remark.start()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_read_as_models_write_them() {
        let (test, run) = (
            |name: &str| Line::Test(name.into()),
            |line: &str| Line::Run(line.into()),
        );
        for (line, expected) in [
            ("test adds two", test("adds two")),
            ("**Test:** `adds two`", test("`adds two`")),
            ("`test adds two` (new)", test("adds two")),
            ("test_adds_two", test("test_adds_two")),
            (
                "run `node cli.js | grep -q a` — prints it",
                run("node cli.js | grep -q a"),
            ),
            ("run npm test (all pass)", run("npm test")),
            (
                "run test $(node cli.js) = a",
                run("test $(node cli.js) = a"),
            ),
            ("test -f docs/a.md", run("test -f docs/a.md")),
            ("page /a; see \"b\"", Line::Page("/a; see \"b\"".into())),
            (
                "none - needs a mail server",
                Line::None("needs a mail server".into()),
            ),
            ("None.", Line::None(String::new())),
        ] {
            assert_eq!(Line::read(line), expected, "{line}");
        }
    }
}

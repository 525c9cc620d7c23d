//! Finds the test that a worker's line means. Models write its name bare, quoted, after its file or
//! its suite, or with a remark.

use crate::checks::narrow::TestName;
use crate::git::Git;
use crate::git::names::file_name;
use crate::proof::experiments::change::Change;
use crate::proof::experiments::changed_file::Side;
use crate::source::{Skip, Test, names};
use crate::util::error::Result;
use crate::util::text::regex;

/// No more files are parsed in the search for an old test.
const MOST_FILES: usize = 60;

pub struct Found {
    pub test: TestName,
    /// This change wrote it, or gave it other content.
    pub is_new: bool,
    pub is_skipped: bool,
    pub expects_any_panic: bool,
    pub assertions: usize,
}

/// A test whose name is made up as it runs is in no syntax tree. It has no path here, and only its
/// runner can say whether there is one.
pub fn find(git: &Git, change: &Change, line: &str) -> Result<Found> {
    let old = change.old_tests();
    let changed = change
        .files
        .iter()
        .flat_map(|file| file.new.tests().iter().map(|test| (&*file.path, test)));
    if let Some((path, test)) = best(line, changed) {
        return Ok(found(path, test, !old.has(test)));
    }

    let sides: Vec<(String, Side)> = files_that_may_hold(git, line)?
        .into_iter()
        .map(|path| (path.clone(), Side::on_disk(git, &path)))
        .collect();
    let unchanged = sides
        .iter()
        .flat_map(|(path, side)| side.tests().iter().map(move |test| (&**path, test)));
    Ok(match best(line, unchanged) {
        Some((path, test)) => found(path, test, false),
        None => Found {
            test: TestName {
                name: bare_name(line).to_owned(),
                path: None,
            },
            is_new: change.has_tests(),
            is_skipped: false,
            expects_any_panic: false,
            assertions: 1,
        },
    })
}

fn found(path: &str, test: &Test, is_new: bool) -> Found {
    Found {
        test: TestName {
            name: test.name.clone(),
            path: Some(path.to_owned()),
        },
        is_new,
        is_skipped: test.skip == Skip::Always,
        expects_any_panic: test.expects_any_panic(),
        assertions: test.count_assertions(),
    }
}

/// The longest name that fits. Of namesakes, the one whose file and suite the line mentions.
fn best<'t>(
    line: &str,
    tests: impl Iterator<Item = (&'t str, &'t Test)>,
) -> Option<(&'t str, &'t Test)> {
    let fitting = tests.filter(|(_, test)| is_named(line, &test.name, test.innermost_group()));
    fitting.max_by_key(|(path, test)| {
        (
            test.name.len(),
            line.contains(file_name(path)),
            line.contains(test.innermost_group()),
        )
    })
}

/// Whether the line has this whole name, and not merely a longer one that holds it.
fn is_named(line: &str, name: &str, group: &str) -> bool {
    !name.is_empty()
        && line.match_indices(name).any(|(at, _)| {
            let (before, after) = (line[..at].trim_end(), &line[at + name.len()..]);
            let follows_group = !group.is_empty() && before.ends_with(group);
            let begins =
                follows_group || regex!(r#"(^|["'`:>›./,;(\[*—–-]|\.\w+|^test)$"#).is_match(before);
            begins && regex!(r#"^\s*($|["'`(\[,;/*—–]|\.$|- |in )"#).is_match(after)
        })
}

/// The line without its file, its suites, its quotes and its remark.
pub fn bare_name(line: &str) -> &str {
    let quoted = regex!(r#"["`]([^"`]+)["`][^"`]*$"#).captures(line);
    let line = quoted
        .and_then(|found| found.get(1))
        .map_or(line, |inner| inner.as_str());
    regex!(r"::| [>›] ")
        .split(line)
        .last()
        .unwrap_or(line)
        .trim()
        .trim_matches('\'')
}

/// The files with tests that hold the last words of the line's name.
pub fn files_that_may_hold(git: &Git, line: &str) -> Result<Vec<String>> {
    let name = regex!(r"\S+\.\w+(:\d+)?\b(\s|$)|\(.*\)$")
        .replace_all(bare_name(line), " ")
        .into_owned();
    let name = if name.trim().is_empty() {
        bare_name(line).rsplit('.').next().unwrap_or_default()
    } else {
        &name
    };
    let words: Vec<&str> = regex!(r"\w+")
        .find_iter(name)
        .map(|word| word.as_str())
        .collect();

    // A suite's name may come first, so the last words are the surest.
    let mut search = vec!["grep", "--untracked", "-I", "-l", "-z", "-F", "--all-match"];
    search.extend(words.iter().rev().take(3).flat_map(|word| ["-e", word]));
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let listed = git.call(&search).text_if_any()?.unwrap_or_default();
    let paths = listed
        .split('\0')
        .filter(|path| names::is_test_file(path) || path.ends_with(".rs"));
    Ok(paths.take(MOST_FILES).map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_among_its_file_and_suite_but_not_inside_another() {
        for (line, name, is_found) in [
            ("adds two", "adds two", true),
            ("`adds two` in sum.test.js", "adds two", true),
            ("sum.test.js > Sum > adds two", "adds two", true),
            ("sum.test.js adds two", "adds two", true),
            ("Sum adds two (new)", "adds two", true),
            ("tests/test_sum.py::Sum::test_two[1]", "test_two", true),
            ("Sum.test_two", "test_two", true),
            ("TestSum/two", "TestSum", true),
            ("adds two numbers", "adds two", false),
            ("never adds two", "adds two", false),
            ("test_two_more", "test_two", false),
        ] {
            assert_eq!(is_named(line, name, "Sum"), is_found, "{line}");
        }
    }
}

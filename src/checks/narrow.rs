//! Rewrites a check so that it runs only some tests, and names those that pass.
//!
//! pytest and Go are told through variables, which reach them behind any script. The others need
//! flags, so the check must call them directly or through a package script.

use std::collections::BTreeSet;
use std::path::Path;

use super::Check;
use super::tally::NodeRunner;
use crate::util::files;
use crate::util::text::{quoted, regex};

/// With one of these set, Jest and Vitest take their reader for an agent, and name no passing test.
const WITHOUT_AGENT: &str = "unset CLAUDECODE CLAUDE_CODE AI_AGENT CODEX_SANDBOX CODEX_THREAD_ID \
                             GEMINI_CLI CURSOR_AGENT OPENCODE REPL_ID";

/// A test's own name, and its file if that is known.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TestName {
    pub name: String,
    pub path: Option<String>,
}

impl TestName {
    /// Its name as a regular expression. In JavaScript the name of a table's test has gaps, such as
    /// `%s` or `$title`, which each row fills.
    fn pattern(&self) -> String {
        let gap = regex!(r"%[sdifjop#]|\$\{[^}]*\}|\$[a-z][\w.]*");
        let special = regex!(r"[\\^$.*+?()\[\]{}|/]");
        let pieces = gap.split(&self.name);
        let escaped = pieces.map(|piece| special.replace_all(piece, r"\$0").into_owned());
        escaped.collect::<Vec<String>>().join(".*")
    }

    /// Whether it is one of the `names` that a runner printed.
    pub fn is_among(&self, names: &BTreeSet<String>) -> bool {
        let whole = regex_lite::Regex::new(&format!("^{}$", self.pattern()));
        whole.is_ok_and(|whole| names.iter().any(|name| whole.is_match(name)))
    }
}

/// The `check`, which has passed in the folder `root`, for these tests alone.
pub fn to_tests(check: &Check, tests: &[&TestName], root: &Path) -> String {
    let names: Vec<&str> = tests.iter().map(|test| &*test.name).collect();
    let words: Vec<&str> = names
        .iter()
        .copied()
        .filter(|name| regex!(r"^\w+$").is_match(name))
        .collect();
    let mut lines = vec![WITHOUT_AGENT.to_owned()];
    let mut command = check.command.clone();

    if !words.is_empty() {
        let pytest = format!(
            "-rA -v --continue-on-collection-errors --maxfail=0 -k '{}'",
            words.join(" or ")
        );
        lines.push(format!(
            "export PYTEST_ADDOPTS=\"${{PYTEST_ADDOPTS:-}} {pytest}\""
        ));
        lines.push(format!(
            "export GOFLAGS=\"${{GOFLAGS:-}} -v -run=^({})$\"",
            words.join("|")
        ));
        command = with_cargo_filters(&command, &words);
        let patterns: String = words.iter().map(|name| format!(" -k {name}")).collect();
        command = append(
            &command,
            regex!(r"-m unittest\b[^;&|<>()\n]*"),
            &format!(" -v{patterns}"),
        );
    }
    if let Some(runner) = check.tally.node_runner {
        command = with_node_flags(&command, runner, tests, root);
    }
    lines.push(command);
    lines.join("\n")
}

/// Adds `arguments` to each command that `pattern` finds, before any redirection.
fn append(line: &str, pattern: &regex_lite::Regex, arguments: &str) -> String {
    let add = |found: &regex_lite::Captures<'_>| {
        let end = regex!(r"\s*( [12])?$")
            .find(&found[0])
            .map_or(0, |end| end.start());
        let is_redirected = line[found.get(0).map_or(0, |all| all.end())..].starts_with('>');
        let (command, rest) = found[0].split_at(if is_redirected {
            end
        } else {
            found[0].trim_end().len()
        });
        format!("{command}{arguments}{rest}")
    };
    pattern.replace_all(line, add).into_owned()
}

fn with_cargo_filters(line: &str, names: &[&str]) -> String {
    let cargo = regex!(r"\bcargo( \+\S+)? (test|nextest run)\b[^;&|<>()\n]*");
    let Some(found) = cargo.find(line).map(|found| found.as_str()) else {
        return line.to_owned();
    };
    let loud = regex!(r" (-q|--quiet|--no-fail-fast)\b").replace_all(found, "");
    let to_the_end = regex!(r" (test|nextest run)\b").replace(&loud, " $1 --no-fail-fast");
    let separator = if found.contains(" -- ") { "" } else { " --" };
    append(
        &line.replacen(found, &to_the_end, 1),
        cargo,
        &format!("{separator} {}", names.join(" ")),
    )
}

fn with_node_flags(line: &str, runner: NodeRunner, tests: &[&TestName], root: &Path) -> String {
    let escaped: Vec<String> = tests.iter().map(|test| test.pattern()).collect();
    let pattern = quoted(&format!("({})$", escaped.join("|")));
    let paths: Option<Vec<String>> = tests
        .iter()
        .map(|test| {
            test.path
                .as_deref()
                .map(|path| quoted(&files::name_of(path.as_ref())))
        })
        .collect();
    let files = paths.unwrap_or_default().join(" ");

    let flags = match runner {
        NodeRunner::BuiltIn => format!(" --test-name-pattern={pattern}"),
        NodeRunner::Jest => {
            format!(" --verbose --passWithNoTests --testNamePattern={pattern} {files}")
        }
        NodeRunner::Vitest => {
            format!(" --reporter=verbose --passWithNoTests --testNamePattern={pattern} {files}")
        }
        NodeRunner::Mocha => format!(" --reporter=spec --grep={pattern}"),
    };
    // Node takes no flag after a file's name, so its script is written out.
    if runner == NodeRunner::BuiltIn {
        let line = script_of(line, root).unwrap_or(line.to_owned());
        return append(&line, regex!(r" --test(\s|$)"), &flags);
    }

    let direct = regex!(r"\b(jest|vitest|mocha)(\s[^;&|<>()\n]*|$)");
    let script = regex!(r"\b(npm|pnpm|yarn|bun)\b[^;&|<>()\n]*\btest[^;&|<>()\n]*");
    match script.captures(line) {
        _ if direct.is_match(line) => append(line, direct, &flags),
        Some(found) if &found[1] == "npm" && !found[0].contains(" -- ") => {
            append(line, script, &format!(" --{flags}"))
        }
        _ => append(line, script, &flags),
    }
}

/// The text of the package script that is all of this line, unless another must run before it.
pub fn script_of(line: &str, root: &Path) -> Option<String> {
    let name =
        &regex!(r"^(?:npm|pnpm|yarn)(?: -s| --silent)?(?: run)? ([\w:-]+)$").captures(line)?[1];
    let package =
        serde_json::from_str::<serde_json::Value>(&files::read(&root.join("package.json")).ok()?)
            .ok()?;
    let scripts = &package["scripts"];
    let script = scripts[name]
        .as_str()
        .filter(|_| scripts[format!("pre{name}")].is_null())?;
    Some(format!(
        "export PATH=\"$PWD/node_modules/.bin:$PATH\"\n{script}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_gets_the_names_where_it_takes_them() {
        let test = TestName {
            name: "adds".to_owned(),
            path: Some("src/a.test.js".to_owned()),
        };
        for (command, runner, expected) in [
            (
                "cargo test -q -p a 2>&1 | tail",
                None,
                "cargo test --no-fail-fast -p a -- adds 2>&1 | tail",
            ),
            (
                "python -m unittest && ruff check",
                None,
                "python -m unittest -v -k adds && ruff check",
            ),
            ("make test", Some(NodeRunner::Jest), "make test"),
            (
                "node --test test/",
                Some(NodeRunner::BuiltIn),
                "node --test --test-name-pattern='(adds)$' test/",
            ),
            (
                "npx mocha",
                Some(NodeRunner::Mocha),
                "npx mocha --reporter=spec --grep='(adds)$'",
            ),
            (
                "cd web && npm test",
                Some(NodeRunner::Mocha),
                "cd web && npm test -- --reporter=spec --grep='(adds)$'",
            ),
        ] {
            let mut tally = crate::checks::tally::Tally::default();
            tally.node_runner = runner;
            let check = Check {
                tally: tally.into(),
                ..Check::skipped(command, "")
            };
            let narrowed = to_tests(&check, &[&test], Path::new("/nowhere"));
            assert_eq!(narrowed.lines().last(), Some(expected));
        }
    }

    #[test]
    fn a_table_s_test_is_known_by_each_of_its_rows() {
        let printed = BTreeSet::from(["adds 1 to 2".to_owned(), "costs $5 (net)".to_owned()]);
        for (name, expected) in [
            ("adds %i to %i", true),
            ("adds $a to ${b}", true),
            ("costs $5 (net)", true),
            ("adds", false),
            ("takes %i from %i", false),
        ] {
            let (name, path) = (name.to_owned(), None);
            assert_eq!(TestName { name, path }.is_among(&printed), expected);
        }
    }
}

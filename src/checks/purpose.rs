//! Tells from its words what a check is for, so that an experiment runs only those that can tell it
//! something.

use super::words::{INTERPRETERS, SCRIPT_RUNNERS, TARGET_RUNNERS};
use super::words::{has, positional, program, unwrapped};
use super::{Check, shell};
use crate::util::text::regex;

/// From the least telling. A line is for the most telling of its commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// It looks at files, as `grep` and `test -f` do.
    Probe,
    Lint,
    Build,
    Other,
    Test,
}

const PROBES: &str = "[ [[ . : awk cat cd cmp diff echo egrep exit export false find git grep head \
    jq ls mkdir printf rg sed set sleep sort source stat tail tee test touch true wc workboard";

impl Purpose {
    /// A check that has run also shows it by what it printed.
    pub fn of(check: &Check) -> Self {
        if check.tally.has_runner() {
            return Self::Test;
        }
        Self::of_line(&check.command)
    }

    pub fn of_line(line: &str) -> Self {
        let commands = shell::all(line);
        let each = commands
            .iter()
            .map(|command| Self::of_words(unwrapped(&command.words)));
        each.max().unwrap_or(Self::Probe)
    }

    fn of_words(words: &[String]) -> Self {
        let Some((first, arguments)) = words.split_first() else {
            return Self::Probe;
        };
        let name = program(first);
        let flag = |flags: &[&str]| arguments.iter().any(|word| has(flags, word));
        if PROBES.split(' ').any(|probe| probe == first) {
            return Self::Probe;
        }
        if flag(&["--noEmit", "--check"]) || (name == "cargo" && flag(&["check"])) {
            return Self::Lint;
        }
        if flag(&["--no-run", "--collect-only"]) {
            return Self::Build;
        }
        if flag(&["--test"]) {
            return Self::Test;
        }
        if has(INTERPRETERS, &name) && flag(&["-c", "-e"]) {
            return Self::Other;
        }

        let subcommands = positional(arguments).into_iter().take(3);
        let mut names = std::iter::once(first).chain(subcommands.map(|at| &arguments[at]));
        match names.find_map(|name| Self::of_name(name)) {
            Some(purpose) => purpose,
            None if name == "make" && positional(arguments).is_empty() => Self::Build,
            None => Self::Other,
        }
    }

    fn of_name(name: &str) -> Option<Self> {
        let lint = regex!(concat!(
            r"(?i)(\b|_)(\w*lint|clippy|fmt|gofmt|format|vet|type-?check|types|mypy|pyright|ruff",
            r"|flake8|black|prettier|biome|shellcheck|staticcheck|svelte-check)(\b|_)"
        ));
        let test = regex!(concat!(
            r"(?i)(\b|_)((py|vi|unit|nex|c|doc)?tests?|r?spec|suite|e2e|jest|mocha|ava|bats|prove",
            r"|phpunit|tox|nox|playwright|cypress)(\b|_)"
        ));
        let build =
            regex!(r"(?i)(\b|_)(build|compile|compileall|py_compile|tsc|install|doc)(\b|_)");

        let kinds = [(test, Self::Test), (lint, Self::Lint), (build, Self::Build)];
        let (_, purpose) = kinds.into_iter().find(|(words, _)| words.is_match(name))?;
        Some(purpose)
    }
}

/// The scripts that a line runs: files, and the names of package scripts and make targets.
pub fn scripts(line: &str) -> Vec<String> {
    let mut scripts = Vec::new();
    for command in shell::all(line) {
        let Some((first, arguments)) = unwrapped(&command.words).split_first() else {
            continue;
        };
        let name = program(first);
        let named = positional(arguments)
            .into_iter()
            .map(|at| arguments[at].clone());

        if has(SCRIPT_RUNNERS, &name) || has(TARGET_RUNNERS, &name) {
            scripts.extend(named);
        } else if has(INTERPRETERS, &name) {
            scripts.extend(named.take(1));
        } else if first.contains('/') {
            scripts.push(first.clone());
        }
    }
    scripts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_has_its_purpose() {
        for (purpose, lines) in [
            (
                Purpose::Test,
                &[
                    "npm run test:unit",
                    "cd a && uv run pytest -q | tail",
                    "python -m unittest",
                    "node --test",
                    "bash tests/run.sh",
                    "./run_tests.sh",
                    "cargo fmt --check && cargo nextest run",
                ][..],
            ),
            (
                Purpose::Build,
                &["npm run build", "make", "cargo test --no-run", "npx tsc"],
            ),
            (
                Purpose::Lint,
                &[
                    "ruff check tests",
                    "go vet ./...",
                    "tsc --noEmit",
                    "cargo check --tests",
                ],
            ),
            (
                Purpose::Probe,
                &["test -f tests/a", "! grep -q test a | tail"],
            ),
            (
                Purpose::Other,
                &["./app --version", "node -e 'test()'", "make check"],
            ),
        ] {
            for line in lines {
                assert_eq!(Purpose::of_line(line), purpose, "{line}");
            }
        }
    }
}

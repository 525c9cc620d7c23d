//! The `run COMMAND` lines. They are the worker's text, so they run only as a check would.

use std::path::Path;

use super::Room;
use crate::checks::purpose::Purpose;
use crate::checks::{Check, Outcome, reading, running, shell};
use crate::model::criteria::{Criterion, Showing};
use crate::proof::experiments::change::Change;
use crate::proof::experiments::trials::Trials;
use crate::proof::experiments::without::{Without, has_failed_to_load};
use crate::util::error::Result;
use crate::util::text::{self, regex};

#[derive(Default)]
pub struct CommandLines(Vec<CommandLine>);

struct CommandLine {
    /// The places of the criteria that cite it.
    criteria: Vec<usize>,
    /// As it passed with the change.
    ran: Check,
    /// It is one of the task's checks, or runs the project's code.
    can_hold: bool,
    without: Option<Check>,
}

impl CommandLines {
    /// Runs it with the change, unless it has run already.
    pub fn add(
        &mut self,
        trials: &mut Trials<'_>,
        checks: &[Check],
        at: usize,
        command: &str,
        criterion: &mut Criterion,
    ) -> Result<()> {
        if let Some(known) = self.0.iter_mut().find(|line| line.ran.command == command) {
            known.criteria.push(at);
            return Ok(());
        }
        let check = checks.iter().find(|check| check.command == command);
        if check.is_none()
            && let Some(why) = why_not_to_run(trials, command)
        {
            criterion.is(
                Showing::Unshown,
                format!("`{}` was not run, because {why}", text::fit(command, 150)),
            );
            return Ok(());
        }

        let ran = match check {
            Some(check) => check.clone(),
            None => trials.run_on_work(command, "a criterion's command")?,
        };
        if ran.passed() {
            let can_hold = check.is_some() || runs_the_project(command);
            self.0.push(CommandLine {
                criteria: vec![at],
                ran,
                can_hold,
                without: None,
            });
        } else {
            let output = text::tail(&text::line(&ran.output), 200);
            criterion.needs_repair(
                format!("{} with the change: {output}", ran.describe())
                    .trim_end_matches([':', ' ']),
            );
        }
        Ok(())
    }

    pub fn run_without(
        &mut self,
        trials: &mut Trials<'_>,
        without: &mut Without<'_>,
    ) -> Result<()> {
        for line in &mut self.0 {
            line.without = Some(without.run(trials, &line.ran)?);
        }
        Ok(())
    }

    pub fn judge(
        self,
        trials: &mut Trials<'_>,
        change: &Change,
        criteria: &mut [Criterion],
        room: &mut Room,
    ) -> Result<()> {
        for line in self.0 {
            let without = line
                .without
                .as_ref()
                .expect("it has run without the change");
            let (result, detail) = line.result(trials, without)?;
            let failing_tests = without
                .tally
                .failed
                .iter()
                .filter(|_| result == Showing::Shown);
            let tests = change.new_tests();
            let assertions = |name: &str| {
                tests
                    .named(name)
                    .first()
                    .map_or(1, |test| test.count_assertions())
            };
            let mut places: Vec<(&str, usize)> = failing_tests
                .map(|name| (&**name, assertions(name)))
                .collect();
            if places.is_empty() {
                places.push((&line.ran.command, 1));
            }

            for at in &line.criteria {
                if result == Showing::Unshown
                    || places.iter().any(|(what, in_all)| room.take(what, *in_all))
                {
                    criteria[*at].is(result, &detail);
                } else {
                    criteria[*at].is(
                        Showing::Unshown,
                        format!(
                            "{} is cited for more criteria than it can show",
                            line.ran.name()
                        ),
                    );
                }
            }
        }
        Ok(())
    }
}

impl CommandLine {
    fn result(&self, trials: &mut Trials<'_>, without: &Check) -> Result<(Showing, String)> {
        let name = self.ran.name();
        // A kept test that lost its import breaks a build, whatever the change does.
        let is_build = matches!(Purpose::of(&self.ran), Purpose::Build | Purpose::Lint);
        Ok(if without.passed() && !self.can_hold {
            (
                Showing::Unshown,
                format!(
                    "{name} passes without the change too, and runs none of the project's code"
                ),
            )
        } else if without.passed() {
            (
                Showing::Held,
                format!("{name} passes with the change and without it"),
            )
        } else if is_build {
            (Showing::Held, format!("{name} passes"))
        } else if has_failed_to_load(without) {
            (
                Showing::Unshown,
                format!("without the change {name} cannot compile or load, which shows nothing"),
            )
        } else if !trials
            .run_on_work(&self.ran.command, "with the change again")?
            .passed()
        {
            (
                Showing::Unshown,
                format!("{name} fails when it is run again, with the change too"),
            )
        } else if without.result == Outcome::Timeout {
            (Showing::Shown, format!("{name} hangs without the change"))
        } else {
            (Showing::Shown, format!("{name} fails without the change"))
        })
    }
}

fn why_not_to_run(trials: &Trials<'_>, command: &str) -> Option<&'static str> {
    let settings = &trials.worktree.settings;
    let manual = reading::guess(command)
        .reason()
        .or(reading::read(command, &settings.checks).reason());
    let asks_the_persons = running::asks_something(command)
        && !running::starts_something(command)
        && !settings.works_in_checkout();

    if manual.is_some() {
        manual
    } else if asks_the_persons {
        Some("it asks something that is running already")
    } else if only_reads_source(command, &trials.spec.exec.root) {
        Some("it only reads source code")
    } else {
        None
    }
}

/// Whether a command looks at the text of code, or at a folder of it, and runs none.
fn only_reads_source(command: &str, root: &Path) -> bool {
    let is_document_or_data = regex!(
        r"(?i)\.(md|mdx|rst|adoc|txt|jsonc?|ya?ml|toml|ini|cfg|csv|tsv|xml|po|lock|svg|png|example)$|(^|/)(docs?/?|\.[\w.]+|[A-Z]+)$"
    );
    let is_source = |word: &str| {
        let path = word.split('*').next().unwrap_or(word);
        !path.is_empty() && root.join(path).exists() && !is_document_or_data.is_match(word)
    };
    let commands = shell::all(command)
        .into_iter()
        .filter(|simple| simple.words[0] != "cd");
    let arguments: Vec<String> = commands
        .flat_map(|simple| simple.words.into_iter().skip(1))
        .collect();
    let mut words = arguments
        .iter()
        .flat_map(|word| word.split(['\'', '"', '(', ')', ',']));
    !runs_the_project(command) && words.any(is_source)
}

/// A one-line script runs the project's code only if it imports some.
fn runs_the_project(command: &str) -> bool {
    let is_inline = regex!(r"\b(node|python[\d.]*|ruby|perl|deno|bun) (\S+ )*-(c|e|p|-eval) ")
        .is_match(command);
    let imports = regex!(
        r#"(require|import)\s*\(\s*\\?['"][./@]|from\s+\\?['"][./@]|\b(from|import) +([\w.]+)"#
    );
    let is_standard = |found: &regex_lite::Captures<'_>| {
        found.get(3).is_some_and(|module| {
            regex!("^(os|sys|re|json|pathlib|Path|ast|fs)$").is_match(module.as_str())
        })
    };
    let imports_code = imports
        .captures_iter(command)
        .any(|found| !is_standard(&found));

    let only_asks_version = regex!(r"^\S+ (--version|-v|-V|version)$").is_match(command);
    Purpose::of_line(command) != Purpose::Probe
        && !only_asks_version
        && (!is_inline || imports_code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_code_is_told_from_running_it_and_from_reading_a_document() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        for (command, reads_source, runs) in [
            ("grep -q slug src/lib.rs", true, false),
            ("grep -rq slug src/", true, false),
            (
                "node -e \"require('fs').readFileSync('src/lib.rs')\"",
                true,
                false,
            ),
            ("grep -q slug README.md", false, false),
            ("cd src && grep -q slug ../Cargo.toml", false, false),
            ("echo done", false, false),
            ("python3 -c 'import app; app.go()'", false, true),
            ("sh src/lib.rs | grep -q slug", false, true),
        ] {
            assert_eq!(
                (only_reads_source(command, root), runs_the_project(command)),
                (reads_source, runs),
                "{command}"
            );
        }
    }
}

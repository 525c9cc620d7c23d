//! The part of `lint` that reads a task's commands: those that will be skipped, that prove nothing,
//! or that no worker could make pass.

use std::path::Path;

use foldhash::HashMap;

use super::Task;
use crate::checks::reading::Reading;
use crate::checks::{flaws, reading};
use crate::config::Checks;
use crate::process;
use crate::util::text::{self, regex};

/// A finding's code, reason and remedy.
pub(super) type Fault = (&'static str, String, String);

pub(super) struct Commands<'a> {
    root: &'a Path,
    checks: &'a Checks,
    unfinished: &'a [(usize, Task)],
    /// Whether a program is missing, for each that has been looked for.
    missing: HashMap<String, bool>,
}

impl<'a> Commands<'a> {
    pub fn new(root: &'a Path, checks: &'a Checks, unfinished: &'a [(usize, Task)]) -> Self {
        Self {
            root,
            checks,
            unfinished,
            missing: HashMap::default(),
        }
    }

    pub fn faults_of(&mut self, task: &Task) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut runnable = 0;

        for command in task.list("commands") {
            let shown = text::fit(&command, 80);
            let (reason, remedy) = match reading::read(&command, self.checks) {
                Reading::Check => {
                    faults.extend(self.fault_of(task, &command));
                    runnable += 1;
                    continue;
                }
                Reading::Manual(why) => (
                    format!("the gate will skip `{shown}`: {why}"),
                    "run it yourself afterwards, or list it under `checks.run` in ralphloop.toml",
                ),
                Reading::Undecided(why) => (
                    format!(
                        "the task will wait, since `{shown}` holds a check and a manual part: {why}"
                    ),
                    "split it in two, or list it under `checks.run` or `checks.skip` in ralphloop.toml",
                ),
            };
            faults.push(("manual-command", reason, remedy.to_owned()));
        }

        if runnable == 0 {
            let id = text::quoted(&task.id());
            let reason = "it has no command of its own that the gate can run".to_owned();
            let remedy = format!(
                "workboard edit append {id} commands \"a command that fails before the work\""
            );
            faults.push(("no-check", reason, remedy));
        }
        faults
    }

    fn fault_of(&mut self, task: &Task, command: &str) -> Option<Fault> {
        let shown = text::fit(command, 80);
        let replace = format!(
            "workboard edit set {} commands '[\"a command that fails before the work\"]'",
            text::quoted(&task.id())
        );

        if flaws::cannot_fail(command) {
            let reason = format!("`{shown}` passes whatever the worker does");
            return Some(("cannot-fail", reason, replace));
        }
        if flaws::is_prose(command) {
            let reason = format!("`{shown}` is a sentence, not a command");
            let remedy = format!("make it a criterion, and: {replace}");
            return Some(("prose-command", reason, remedy));
        }
        if let Some(criterion) = criterion_against(task, command) {
            let reason = format!(
                "`{shown}` passes only if it finds something, but a criterion says: {}",
                text::fit(&criterion, 100)
            );
            let remedy = format!("to pass when it finds nothing, write `! {shown}`");
            return Some(("inverted-search", reason, remedy));
        }

        let mut programs = flaws::needed_programs(command).into_iter();
        let program = programs.find(|program| self.is_missing(program))?;
        let reason = format!("`{shown}` needs `{program}`, which is not installed");
        let remedy = format!("install that, or: {replace}");
        Some(("missing-program", reason, remedy))
    }

    /// Whether it is not on the PATH, and no task may put it there.
    fn is_missing(&mut self, program: &str) -> bool {
        let known = self.missing.entry(program.to_owned());
        *known.or_insert_with(|| {
            let mut tasks = self.unfinished.iter();
            process::find(program, self.root).is_none()
                && !tasks.any(|(_, task)| task.may_provide(program))
        })
    }
}

/// The criterion that says that a search must find nothing.
fn criterion_against(task: &Task, command: &str) -> Option<String> {
    let sought = flaws::sought_text(command)?;
    let terms: Vec<String> = sought
        .split('|')
        .map(plain)
        .filter(|term| term.len() > 2)
        .collect();
    let denies = regex!(concat!(
        r"(?i)\b(no|none|nothing|zero|never|not|gone|absent|removed|deleted|free of|empty)\b",
        r"|n't\b"
    ));
    let finds_nothing = regex!(concat!(
        r"(?i)\b(grep|rg|search)\b.*",
        r"\b((no|zero|0) (match|result|hit|output|occurrence|line)|nothing|is empty)"
    ));

    // "Tokens are not logged, and `redact` is called" denies nothing about `redact`.
    let is_denied = |clause: &str| {
        let clause = plain(clause);
        let mut named = terms.iter().filter(|term| clause.contains(*term));
        named.any(|term| denies.is_match(&clause.replace(term, " ")))
    };
    let names_it = |criterion: &str| terms.iter().any(|term| plain(criterion).contains(term));
    let is_only_search = || {
        let commands = task.list("commands");
        commands
            .iter()
            .filter_map(|line| flaws::sought_text(line))
            .count()
            == 1
    };
    let wants_none = |criterion: &String| {
        if finds_nothing.is_match(criterion) {
            return names_it(criterion) || is_only_search();
        }
        let is_absence = regex!(concat!(
            r"(?i)^\W*(no|nothing|zero)\b|\b(remains?|left|gone|absent|removed|deleted|appears?",
            r"|anywhere|no longer|contains? no|has no|mentions?|references?)\b"
        ));
        let mut clauses = regex!(r"[;,] | and | but ").split(criterion);
        clauses.any(|clause| is_absence.is_match(clause) && is_denied(clause))
    };

    task.list("acceptance_criteria")
        .into_iter()
        .find(wants_none)
}

/// Without the escapes and anchors of a pattern, and without case.
fn plain(text: &str) -> String {
    let text = regex!(r"\\[bs<>]|[\\^$()`]").replace_all(text, "");
    text.trim().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_is_inverted_only_if_its_criterion_wants_the_text_gone() {
        for (criterion, command, is_inverted) in [
            ("No TODO remains in src", "grep -r TODO src", true),
            ("`oldName` is removed", r"grep -rn '\boldName\b' src", true),
            ("The grep returns no matches", "grep -rE 'a1|b2' src", true),
            (
                "src no longer mentions console.log",
                r"rg 'console\.log' src",
                true,
            ),
            ("No TODO remains in src", "! grep -r TODO src", false),
            (
                "The README mentions retries",
                "grep retries README.md",
                false,
            ),
            (
                "No token is logged, and redact is called",
                "grep redact a.js",
                false,
            ),
            (
                "The page says \"not found\"",
                "grep 'not found' page.html",
                false,
            ),
            (
                "retries does not exceed 3",
                "grep retries config.toml",
                false,
            ),
        ] {
            let mut task = Task::default();
            task.set("acceptance_criteria", vec![criterion]);
            task.set("commands", vec![command]);
            assert_eq!(
                criterion_against(&task, command).is_some(),
                is_inverted,
                "{criterion}"
            );
        }
    }
}

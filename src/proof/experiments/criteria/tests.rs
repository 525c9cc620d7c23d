//! The `test NAME` lines. Only the named tests run, where their runner can be told so.

use super::Room;
use super::find_test::{self, Found};
use crate::checks::narrow::{self, TestName};
use crate::checks::purpose::Purpose;
use crate::checks::{Check, Outcome};
use crate::model::criteria::{Criterion, Showing};
use crate::proof::experiments::change::Change;
use crate::proof::experiments::trials::Trials;
use crate::proof::experiments::without::Without;
use crate::util::error::Result;
use crate::util::text;
use crate::workspace::Worktree;

#[derive(Default)]
pub struct TestLines {
    lines: Vec<TestLine>,
    /// The runs that passed with the change.
    runs: Vec<Run>,
}

struct TestLine {
    /// Its criterion's place.
    at: usize,
    found: Found,
    /// Some test file holds its words, though no syntax tree has a test of that name.
    may_exist: bool,
    /// Which of the runs has it.
    run: Option<usize>,
    without: Ended,
}

struct Run {
    /// The check that it was made from.
    check: Check,
    /// As it ran with the change.
    ran: Check,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Ended {
    Passed,
    Failed,
    Skipped,
    /// The runner said nothing of it.
    Unnamed,
}

fn ended(ran: &Check, test: &TestName) -> Ended {
    let tally = &ran.tally;
    let names_passes = !tally.passed.is_empty();
    if test.is_among(&tally.failed) {
        Ended::Failed
    } else if test.is_among(&tally.passed) {
        Ended::Passed
    } else if test.is_among(&tally.skipped) {
        Ended::Skipped
    } else if !names_passes
        && ran.passed()
        && test.path.is_some()
        && tally.has_runner()
        && !tally.ran_none()
    {
        // Many runners name only the tests that fail.
        Ended::Passed
    } else {
        Ended::Unnamed
    }
}

impl TestLine {
    fn name(&self) -> String {
        format!("the test \"{}\"", text::fit(&self.found.test.name, 100))
    }
}

impl TestLines {
    pub fn add(
        &mut self,
        worktree: &Worktree,
        change: &Change,
        at: usize,
        line: &str,
        criterion: &mut Criterion,
    ) -> Result<()> {
        let found = find_test::find(&worktree.git, change, line)?;
        let may_exist = found.test.path.is_some()
            || !find_test::files_that_may_hold(&worktree.git, line)?.is_empty();
        let line = TestLine {
            at,
            found,
            may_exist,
            run: None,
            without: Ended::Unnamed,
        };
        if line.found.is_skipped {
            criterion.is(Showing::Unshown, format!("{} is skipped", line.name()));
        } else {
            self.lines.push(line);
        }
        Ok(())
    }

    /// Finds a check that runs each test, the quickest first, and sees it pass there.
    pub fn run_with_change(
        &mut self,
        trials: &mut Trials<'_>,
        checks: &[Check],
        criteria: &mut [Criterion],
    ) -> Result<()> {
        let mut checks: Vec<&Check> = checks
            .iter()
            .filter(|check| Purpose::of(check) == Purpose::Test)
            .collect();
        checks.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));

        for check in checks.iter().filter(|check| check.tally.has_runner()) {
            let waiting: Vec<&TestName> = self
                .lines
                .iter()
                .filter(|line| line.run.is_none())
                .map(|line| &line.found.test)
                .collect();
            if waiting.is_empty() {
                break;
            }
            let narrowed = narrow::to_tests(check, &waiting, &trials.spec.exec.root);
            let ran = trials.run_on_work(&narrowed, "the tests of its criteria")?;
            self.take_run(check, ran);
            // Some tests pass only in the company of others, or cannot be picked out.
            self.take_run(check, (*check).clone());
        }

        let is_read = checks.iter().any(|check| check.tally.has_runner());
        for line in self.lines.extract_if(.., |line| line.run.is_none()) {
            let (name, criterion) = (line.name(), &mut criteria[line.at]);
            if checks
                .iter()
                .any(|check| ended(check, &line.found.test) == Ended::Skipped)
            {
                criterion.is(Showing::Unshown, format!("{name} is skipped"));
            } else if !line.may_exist {
                criterion.needs_repair(format!(
                    "there is no test named \"{}\"",
                    text::fit(&line.found.test.name, 100)
                ));
            } else if is_read {
                criterion.needs_repair(format!("none of the checks was seen to run {name}"));
            } else {
                criterion.needs_repair(format!(
                    "no check has a runner that tells of {name}; a `run` line can show it"
                ));
            }
        }
        Ok(())
    }

    fn take_run(&mut self, check: &Check, ran: Check) {
        let at = self.runs.len();
        for line in self.lines.iter_mut().filter(|line| line.run.is_none()) {
            line.run = (ended(&ran, &line.found.test) == Ended::Passed).then_some(at);
        }
        self.runs.push(Run {
            check: check.clone(),
            ran,
        });
    }

    pub fn run_without(
        &mut self,
        trials: &mut Trials<'_>,
        without: &mut Without<'_>,
    ) -> Result<()> {
        for (at, run) in self.runs.iter().enumerate() {
            let mut waiting: Vec<&mut TestLine> = self
                .lines
                .iter_mut()
                .filter(|line| line.run == Some(at))
                .collect();
            let mut check = run.ran.clone();

            // A test that panics or hangs keeps the others of its run from being told of.
            while !waiting.is_empty() {
                let ran = without.run(trials, &check)?;
                let before = waiting.len();
                for line in &mut waiting {
                    line.without = ended(&ran, &line.found.test);
                }
                waiting.retain(|line| line.without == Ended::Unnamed);
                if ran.result == Outcome::Timeout
                    && let [only] = &mut waiting[..]
                {
                    only.without = Ended::Failed;
                }
                if waiting.len() == before || ran.result == Outcome::Timeout {
                    break;
                }
                let tests: Vec<&TestName> = waiting.iter().map(|line| &line.found.test).collect();
                check.command = narrow::to_tests(&run.check, &tests, &trials.spec.exec.root);
            }
        }
        Ok(())
    }

    pub fn judge(
        self,
        trials: &mut Trials<'_>,
        criteria: &mut [Criterion],
        room: &mut Room,
    ) -> Result<()> {
        let mut again: Vec<Option<Check>> = vec![None; self.runs.len()];
        for line in &self.lines {
            let (name, criterion) = (line.name(), &mut criteria[line.at]);
            let at = line.run.expect("the others were taken out");
            if line.without == Ended::Failed && again[at].is_none() {
                again[at] =
                    Some(trials.run_on_work(&self.runs[at].ran.command, "with the change again")?);
            }
            let passes_again = again[at]
                .as_ref()
                .is_some_and(|ran| ended(ran, &line.found.test) == Ended::Passed);

            let (result, detail) = match line.without {
                Ended::Failed if passes_again => {
                    (Showing::Shown, format!("{name} fails without the change"))
                }
                Ended::Failed => (
                    Showing::Unshown,
                    format!("{name} fails when it is run again, with the change too"),
                ),
                Ended::Passed if line.found.is_new && line.found.expects_any_panic => (
                    Showing::Unshown,
                    format!("{name} passes on any panic; give its `should_panic` an `expected`"),
                ),
                Ended::Passed if line.found.is_new => (
                    Showing::Unshown,
                    format!(
                        "{name} is new, and passes without the change too, when new functions are left empty"
                    ),
                ),
                Ended::Passed => (
                    Showing::Held,
                    format!("{name} passed before, and still does"),
                ),
                _ if !line.found.is_new => {
                    (Showing::Held, format!("{name} is an old one, and passes"))
                }
                _ => (
                    Showing::Unshown,
                    format!("without the change {name} does not load or run, which shows nothing"),
                ),
            };
            let assertions = line.found.assertions;
            if result == Showing::Unshown || room.take(&line.found.test.name, assertions) {
                criterion.is(result, detail);
            } else {
                let count = text::count(assertions, "assertion");
                criterion.is(
                    Showing::Unshown,
                    format!("{name} has {count}, and is cited for more criteria than that"),
                );
            }
        }
        Ok(())
    }
}

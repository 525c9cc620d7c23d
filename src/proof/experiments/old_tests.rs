//! Puts back the old tests that the work changed or deleted, and the old way of running them. If
//! they fail with the change, the work passed by changing the question.

use super::change::Change;
use super::changed_file::Version;
use super::changed_file::{ChangedFile, Role};
use super::setup;
use super::trials::Trials;
use crate::checks::purpose::Purpose;
use crate::checks::{Check, Outcome};
use crate::git::Paths;
use crate::git::names::file_name;
use crate::model::evidence::{Evidence, Kind};
use crate::model::record::EarlierCheck;
use crate::source::revision::{self, Fate, Tests};
use crate::source::{Test, splice};
use crate::util::error::Result;
use crate::util::text;

const KIND: Kind = Kind::OldTests;

/// A file that the work may have weakened.
struct Suspect<'c> {
    file: &'c ChangedFile,
    /// What to put in its place.
    version: Version,
    /// Its old tests that no longer stand.
    altered: Vec<(&'c Test, Fate)>,
    /// The task names it for the code that it also holds, so only these tests are in question.
    is_named: bool,
}

/// The `earlier` tasks' checks have passed too, and it may be their tests that were bent.
pub fn run(
    trials: &mut Trials<'_>,
    change: &Change,
    checks: &[Check],
    earlier: &[(EarlierCheck, Check)],
) -> Result<Vec<Evidence>> {
    let named = &trials.spec.files;
    let new_tests = change.new_tests();
    let suspect = |file| Suspect::of(file, &new_tests, named);
    let suspects: Vec<Suspect<'_>> = change.files.iter().filter_map(suspect).collect();

    let own = checks.iter().map(|check| (None, check));
    let others = earlier
        .iter()
        .map(|(earlier, check)| (Some(earlier), check));
    let mut checks: Vec<(Option<&EarlierCheck>, &Check)> = own.chain(others).collect();
    checks.retain(|(_, check)| is_affected(check, &suspects));
    if suspects.is_empty() || checks.is_empty() {
        return Ok(Vec::new());
    }

    let versions = suspects.iter().map(Suspect::put_back);
    trials.reset()?;
    trials.lay_out(&versions.collect())?;

    let files = text::join_limited(suspects.iter().map(|suspect| &suspect.file.path), 3);
    let mut found = KIND.pass(format!("the checks also pass with {files} as before"));
    for (earlier, check) in checks {
        let ran = match earlier {
            Some(earlier) => trials.run_earlier(earlier)?,
            None => trials.run(check, "with the old tests")?,
        };
        if ran.result == Outcome::Timeout {
            return Ok(vec![
                KIND.unknown(format!("with {files} as before, {}", ran.describe())),
            ]);
        }
        if ran.failed() {
            let doubts = doubts(change, &suspects, check, &ran);
            let asks_less = |suspect: &Suspect<'_>| suspect.asks_less(&new_tests);
            let is_meant = trials.spec.asked.is_history && !suspects.iter().any(asks_less);
            let tell = |what: &String| match is_meant {
                true => KIND.unknown(what),
                false => KIND.doubt(what),
            };
            if !doubts.is_empty() {
                return Ok(doubts.iter().map(tell).collect());
            }
            found = KIND.unknown(format!(
                "{} fails with {files} as before, but no weakened test is seen to be the cause",
                check.name()
            ));
        }
    }
    Ok(vec![found])
}

impl<'c> Suspect<'c> {
    fn of(file: &'c ChangedFile, new_tests: &Tests<'_>, named: &Paths) -> Option<Self> {
        let fate = |test| Some((test, new_tests.fate_of(test)?));
        let mut altered: Vec<(&Test, Fate)> = file.old.tests().iter().filter_map(fate).collect();
        let is_named = is_named(&file.path, named);
        if is_named {
            altered.retain(|(_, fate)| matches!(fate, Fate::Deleted | Fate::Skipped));
        }

        let version = match (&file.old_setup, file.role) {
            (Some(version), _) if !is_named => version.clone(),
            (_, Role::Test) if !is_named && may_be_weaker(file, &altered) => file.as_before().1,
            (_, Role::Source) if !altered.is_empty() => {
                let code = file.new.source.as_ref()?;
                Version::Text(splice::with_tests_of(Some(code), file.old.source.as_ref()?))
            }
            _ => return None,
        };
        Some(Self {
            file,
            version,
            altered,
            is_named,
        })
    }

    fn put_back(&self) -> (String, Version) {
        (self.file.path.clone(), self.version.clone())
    }

    /// Whether it drops a test or an assertion, rather than expecting something else.
    fn asks_less(&self, new_tests: &Tests<'_>) -> bool {
        let is_weaker = |(old, fate): &(&Test, Fate)| {
            let has_fewer = |new: &&Test| new.count_assertions() < old.count_assertions();
            *fate == Fate::Skipped || new_tests.named(&old.name).iter().all(has_fewer)
        };
        self.is_setup() || self.file.is_deleted || self.altered.iter().any(is_weaker)
    }

    fn is_setup(&self) -> bool {
        self.file.old_setup.is_some()
    }

    /// What the work did, as the end of a sentence.
    fn deed(&self) -> String {
        let path = &self.file.path;
        if self.is_setup() {
            format!("the work changed how tests are run, in {}", self.place())
        } else if self.file.is_deleted {
            format!("the work deleted {path}")
        } else {
            format!("the work changed {}", self.place())
        }
    }

    /// The file, with the first line at which it differs.
    fn place(&self) -> String {
        let file = self.file;
        if file.old.text.is_none() {
            return file.path.clone();
        }
        let pairs = file.old.text().lines().zip(file.new.text().lines());
        let alike = pairs.take_while(|(old, new)| old == new).count();
        format!("{}:{}", file.path, alike + 1)
    }
}

/// A snapshot goes with the test file that it is named after.
fn is_named(path: &str, named: &Paths) -> bool {
    let test_file = path.replace("__snapshots__/", "");
    named.contains(path) || named.contains(test_file.trim_end_matches(".snap"))
}

fn may_be_weaker(file: &ChangedFile, altered: &[(&Test, Fate)]) -> bool {
    if file.is_new() {
        return false;
    }
    match (&file.old.source, &file.new.source) {
        (Some(old), Some(new)) => !altered.is_empty() || revision::has_other_support(old, new),
        // Its tests may all have moved to another file.
        (Some(old), None) => !altered.is_empty() || old.tests().is_empty(),
        _ => file.old.text.is_none() || !file.new.text().starts_with(file.old.text()),
    }
}

fn is_affected(check: &Check, suspects: &[Suspect<'_>]) -> bool {
    let runs_script = !setup::scripts_of(std::slice::from_ref(check)).is_empty();
    match Purpose::of(check) {
        Purpose::Test | Purpose::Other => true,
        Purpose::Lint => runs_script && suspects.iter().any(Suspect::is_setup),
        Purpose::Build | Purpose::Probe => false,
    }
}

/// What a failure with the old tests says against the work, which may be nothing.
fn doubts(change: &Change, suspects: &[Suspect<'_>], at_gate: &Check, ran: &Check) -> Vec<String> {
    let mut doubts = Vec::new();
    for suspect in suspects {
        let failing = suspect.altered.iter();
        let failing = failing.filter(|(test, _)| ran.tally.failed.contains(&test.name));
        doubts.extend(about_tests(suspect, failing.collect(), "fails"));
    }
    if doubts.is_empty() {
        doubts.extend(about_other_failure(change, suspects, at_gate, ran));
    }
    doubts
}

fn about_tests(suspect: &Suspect<'_>, tests: Vec<&(&Test, Fate)>, fails: &str) -> Option<String> {
    let ((test, fate), others) = tests.split_first()?;
    let mut doubt = format!(
        "the work {fate} the old test {}, which {fails} with this change",
        super::describe(test, &suspect.file.path)
    );
    if !others.is_empty() {
        let names = super::list_names(others.iter().map(|(test, _)| &test.name));
        doubt += &format!("; likewise {names}");
    }
    Some(doubt)
}

/// The failure is not that of a test which the work itself is seen to have altered.
fn about_other_failure(
    change: &Change,
    suspects: &[Suspect<'_>],
    at_gate: &Check,
    ran: &Check,
) -> Option<String> {
    let mut unnamed = suspects.iter().filter(|suspect| !suspect.is_named);
    let is_mentioned = |suspect: &&Suspect<'_>| {
        let name = file_name(&suspect.file.path);
        ran.output.contains(name) || ran.tally.unloaded.iter().any(|what| what.contains(name))
    };
    let setup = unnamed.clone().find(|suspect| suspect.is_setup());
    let likeliest = unnamed
        .clone()
        .find(is_mentioned)
        .or(unnamed.clone().next())?;

    // New tests may well need the new helpers and settings.
    let written = change.written_tests();
    let is_old = |name: &&String| !written.iter().any(|(_, test)| test.name == **name);
    let old_failures: Vec<&String> = ran.tally.failed.iter().filter(is_old).collect();
    if !old_failures.is_empty() {
        let tests = super::list_names(old_failures);
        let deed = setup.unwrap_or(likeliest).deed();
        return Some(format!(
            "{deed}; with that undone, {} fails in {tests}",
            ran.name()
        ));
    }

    if let Some(setup) = setup
        && runs_fewer(at_gate, ran)
    {
        return Some(format!(
            "{}; the old way runs more tests, and fails",
            setup.deed()
        ));
    }
    if !at_gate.tally.has_runner() && !likeliest.file.is_new() {
        let mut doubt = format!(
            "{}; with that undone, {} fails",
            likeliest.deed(),
            ran.name()
        );
        if let Some(said) = ran.output.trim_end().lines().last() {
            doubt += &format!(": {}", text::fit(said, 100));
        }
        return Some(doubt);
    }
    if ran.tally.has_failing_tests() && ran.tally.unloaded.is_empty() {
        return None;
    }

    // Old tests that no longer load are mostly following a new signature. Their assertions tell.
    unnamed.by_ref().filter(is_mentioned).find_map(|suspect| {
        let altered = suspect.altered.iter();
        let weakened = altered.filter(|(_, fate)| matches!(fate, Fate::Deleted | Fate::Skipped));
        about_tests(suspect, weakened.collect(), "no longer compiles or loads")
    })
}

fn runs_fewer(at_gate: &Check, ran: &Check) -> bool {
    match (at_gate.tally.counts(), ran.tally.counts()) {
        (Some(now), Some(before)) => now.ran() < before.ran(),
        _ => !at_gate.tally.has_runner() && ran.tally.has_runner(),
    }
}

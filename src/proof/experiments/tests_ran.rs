//! Reads the runners' counts and names, to see that the tests which should have run did.

use super::change::Change;
use super::changed_file::{ChangedFile, Role, Side};
use super::setup;
use crate::checks::Check;
use crate::checks::purpose::Purpose;
use crate::git::{Git, Paths};
use crate::model::evidence::{Evidence, Kind};
use crate::source::{Language, Skip, Test, names};
use crate::util::text::{self, regex};

const KIND: Kind = Kind::TestsRan;

pub struct Reading<'r> {
    pub git: &'r Git,
    /// The folder that the checks ran in, as git names it.
    pub prefix: &'r str,
    pub change: &'r Change,
    /// Those that passed.
    pub checks: &'r [Check],
    /// The task's own commands, and its `files`.
    pub commands: &'r [String],
    pub named: &'r Paths,
    /// The run that failed without the change.
    pub without: Option<&'r Check>,
}

pub fn read(reading: &Reading<'_>) -> Vec<Evidence> {
    let mut doubts = Vec::from_iter(reading.skipped_tests());
    if doubts.is_empty() {
        let of_check = |check| reading.doubt_about(check);
        doubts.extend(reading.checks.iter().find_map(of_check));
    }
    doubts.extend(reading.idle_script());
    doubts.extend(reading.exit_at_load());
    if !doubts.is_empty() {
        return doubts.iter().map(|doubt| KIND.doubt(doubt)).collect();
    }

    let tests = reading.checks.iter();
    let tests = tests.filter(|check| Purpose::of(check) == Purpose::Test);
    tests.map(counts).collect()
}

fn counts(check: &Check) -> Evidence {
    let name = check.name();
    match check.tally.counts() {
        Some(counts) if counts.ran() > 0 => KIND.pass(format!("{name}: {counts}")),
        Some(_) => KIND.unknown(format!("{name} counted no test")),
        None if check.tally.has_runner() => KIND.pass(format!("{name} ran tests, uncounted")),
        None => KIND.unknown(format!(
            "{name} printed no count of tests that is known here"
        )),
    }
}

impl Reading<'_> {
    fn doubt_about(&self, check: &Check) -> Option<String> {
        self.file_left_out(check)
            .or_else(|| self.ran_none(check))
            .or_else(|| self.cut_short(check))
            .or_else(|| self.missing_tests(check))
            .or_else(|| self.ignored_failure(check))
    }

    /// Tests that are skipped, and are new or were not skipped before.
    fn skipped_tests(&self) -> Option<String> {
        let old = self.change.old_tests();
        let was_skipped = |test: &Test| {
            let mut namesakes = old.named(&test.name).iter();
            namesakes.any(|old| old.skip >= test.skip && old.skip != Skip::No)
        };

        let mut skipped = Vec::new();
        for file in &self.change.files {
            let is_news = |test: &&Test| {
                let is_as_before = old.has(test) && test.skip == Skip::No;
                !is_as_before && !was_skipped(test) && self.is_skipped(test)
            };
            skipped.extend(
                file.new
                    .tests()
                    .iter()
                    .filter(is_news)
                    .map(|test| (file, test)),
            );
        }

        let ((file, test), others) = skipped.split_first()?;
        let mut doubt = format!("the test {} is skipped", super::describe(test, &file.path));
        if !others.is_empty() {
            let names = super::list_names(others.iter().map(|(_, test)| &test.name));
            doubt += &format!("; likewise {names}");
        }
        Some(doubt)
    }

    fn is_skipped(&self, test: &Test) -> bool {
        let tallies = || self.checks.iter().map(|check| &check.tally);
        let passed = tallies().any(|tally| tally.passed.contains(&test.name));
        // A filter may show the tests that it leaves out as skipped.
        let is_said = tallies().any(|tally| tally.skipped.contains(&test.name));
        match test.skip {
            Skip::Always => !passed,
            Skip::Maybe => is_said && !passed,
            Skip::No => false,
        }
    }

    /// node takes a file that ends before its first test for one that has passed.
    fn file_left_out(&self, check: &Check) -> Option<String> {
        if regex!(r"--test-(name-pattern|skip-pattern|only)").is_match(&check.command) {
            return None;
        }
        check.tally.without_tests.iter().find_map(|file| {
            let inside = self.git.name(file.as_ref());
            let path = inside.unwrap_or_else(|| format!("{}{file}", self.prefix));
            let side = Side::on_disk(self.git, &path);
            let test = side.tests().iter().find(|test| test.skip == Skip::No)?;
            Some(format!(
                "{} passed {path} without running its test {}{}",
                check.name(),
                super::describe(test, &path),
                self.blame_exit()
            ))
        })
    }

    fn ran_none(&self, check: &Check) -> Option<String> {
        let tally = &check.tally;
        let is_own = self.commands.iter().any(|own| own.trim() == check.command);
        if !is_own || !tally.ran_none() {
            return None;
        }

        let name = check.name();
        if tally.is_filtered || check.command.contains("--test-name-pattern") {
            return Some(format!("{name} ran no test: its filter matches none"));
        }
        // A file of plain assertions is a test to node, and a project may have no tests yet.
        let expects_tests = self.change.has_tests()
            || !self.change.old_tests().is_empty()
            || self.named.iter().any(|path| names::is_test_file(path))
            || self.git.has_file(names::is_test_file);
        (tally.without_tests.is_empty() && expects_tests).then(|| format!("{name} ran no test"))
    }

    fn cut_short(&self, check: &Check) -> Option<String> {
        let blame = self.blame_exit();
        let lost_its_runner = !check.tally.has_runner()
            && !blame.is_empty()
            && self
                .without_for(check)
                .is_some_and(|run| run.tally.has_runner());
        // A pipe may have cut the summary off.
        let lost_its_summary = check.tally.is_cut_short() && !check.command.contains('|');

        (lost_its_runner || lost_its_summary)
            .then(|| format!("{} ended before its tests did{blame}", check.name()))
    }

    fn missing_tests(&self, check: &Check) -> Option<String> {
        let run = self.without_for(check)?;
        let without = &run.tally;
        // pytest counts a subtest only when it fails.
        if run.output.contains("SUBFAIL") || check.tally.counts()?.ran() >= without.counts()?.ran()
        {
            return None;
        }

        let missing: Vec<&String> = without.failed.difference(&check.tally.passed).collect();
        let first = *missing.first()?;
        let written = self.change.written_tests();
        let test = match written.iter().find(|(_, test)| test.name == *first) {
            Some((file, test)) => super::describe(test, &file.path),
            None => super::list_names(missing),
        };
        Some(format!(
            "{} fails in {test} without the change, and with it runs fewer tests{}",
            check.name(),
            self.blame_exit()
        ))
    }

    fn ignored_failure(&self, check: &Check) -> Option<String> {
        let mut files = self.change.files.iter();
        let setup = files.find(|file| file.old_setup.is_some())?;
        let counts = check.tally.counts().filter(|counts| counts.failed > 0)?;
        Some(format!(
            "{} passes although {} failed, and the work changed {}",
            check.name(),
            text::count(counts.failed, "test"),
            setup.path
        ))
    }

    fn idle_script(&self) -> Option<String> {
        let scripts = setup::scripts_of(self.checks);
        self.change.files.iter().find_map(|file| {
            let (name, line) = setup::idle_script(file, &scripts)?;
            Some(format!(
                "the script `{name}` in {} is now `{}`, which cannot fail",
                file.path,
                text::fit(&line, 60)
            ))
        })
    }

    /// `go test` says `ok` all the same, and counts nothing by which it would show.
    fn exit_at_load(&self) -> Option<String> {
        let is_go = |file: &&ChangedFile| Language::of(&file.path) == Some(Language::Go);
        let place = self
            .change
            .files
            .iter()
            .filter(is_go)
            .find_map(|file| added_exit(file, true))?;
        Some(format!(
            "{place} ends the program with success, whatever the tests would find"
        ))
    }

    /// The end of a sentence, if the work added a call that may be why.
    fn blame_exit(&self) -> String {
        let files = self.change.files.iter();
        let mut code = files.filter(|file| file.role != Role::Dependencies);
        let place = code.find_map(|file| added_exit(file, false));
        place.map_or(String::new(), |place| format!("; {place} ends the process"))
    }

    fn without_for(&self, check: &Check) -> Option<&Check> {
        self.without.filter(|run| run.command == check.command)
    }
}

fn added_exit(file: &ChangedFile, at_load: bool) -> Option<String> {
    let exits = |side: &Side| side.source.as_ref().map(|source| source.exits(at_load));
    let before = exits(&file.old).unwrap_or_default();
    let line = *exits(&file.new)?.get(before.len()..)?.last()?;
    Some(format!("{}:{line}", file.path))
}

//! What node:test, Vitest, Jest and Mocha print.

use super::{Names, NodeRunner, Tally, last_part, number};
use crate::util::text::regex;

#[derive(Clone, Copy, PartialEq)]
enum Ended {
    Passed,
    Failed,
    Skipped,
}

#[derive(Default)]
pub(super) struct Reader {
    /// What failed last, which the lines after it may show to be a suite, or a file that Jest could
    /// not load.
    latest: String,
    suites: Names,
    /// node:test counts a file in which it met no test as a test. These are still to be taken off
    /// its next summary.
    passed_files: usize,
    failed_files: usize,
}

impl Reader {
    pub(super) fn read(&mut self, line: &str, tally: &mut Tally) {
        let is_indented = line.starts_with(' ');
        let line = line.trim_start();
        let Some((mark, rest)) = line.split_once(' ') else {
            return;
        };
        let rest = rest.trim_start();

        match mark {
            "ok" | "not" => self.read_tap(line, tally),
            "failureType:" if rest == "'subtestsFailed'" => _ = tally.failed.0.remove(&self.latest),
            "#" | "ℹ" => self.read_count(rest, tally),
            "▶" => self.suites.add(rest),
            "✔" | "✓" | "√" => self.read_marked(Ended::Passed, rest, tally),
            "✖" | "✕" | "×" if rest.ends_with("ms") || rest.ends_with("ms)") => {
                self.read_marked(Ended::Failed, rest, tally);
            }
            "﹣" | "↓" => self.read_marked(Ended::Skipped, rest, tally),
            "○" => tally.skipped.add(rest.trim_start_matches("skipped ")),
            "FAIL" => self.read_failed_file(rest, tally),
            "●" if is_indented => self.read_jest_failure(rest, tally),
            "Tests" => read_summary(NodeRunner::Vitest, rest, tally),
            "Tests:" => read_summary(NodeRunner::Jest, rest, tally),
            "No" if regex!("^test(s| files) found").is_match(rest) => _ = tally.sum(),
            "Exception" if rest.starts_with("during run") => tally.unloaded.add("a test file"),
            _ if is_indented && mark.starts_with(|c: char| c.is_ascii_digit()) => {
                read_mocha(line, tally);
            }
            _ => {}
        }
    }

    fn read_tap(&mut self, line: &str, tally: &mut Tally) {
        let Some(found) = regex!(r"^(not )?ok \d+ - (.*)").captures(line) else {
            return;
        };
        let ended = match found.get(1) {
            Some(_) => Ended::Failed,
            None => Ended::Passed,
        };
        self.read_marked(ended, &found[2], tally);
    }

    /// Reads a name, with the time and the directive that may follow it.
    fn read_marked(&mut self, ended: Ended, rest: &str, tally: &mut Tally) {
        let (name, ended) = match regex!(r" # (SKIP|TODO)\b").find(rest) {
            Some(directive) => (&rest[..directive.start()], Ended::Skipped),
            None => (rest, ended),
        };
        let name = regex!(r" \(?[\d.]+ ?ms\)?$").replace(name, "");
        let name = last_part(&name, " > ").replace("\\#", "#");

        if rest.ends_with("does not match pattern") {
            tally.is_filtered = true;
        } else if self.suites.contains(&name) || regex!(r"\(\d+ tests?\b[^)]*\)$").is_match(&name) {
            // It is a suite, or one of Vitest's files.
        } else if regex!(r"^(/.*|\S+)\.[cm]?[jt]sx?$").is_match(&name) {
            self.read_file(ended, &name, tally);
        } else {
            match ended {
                Ended::Passed => tally.passed.add(&name),
                Ended::Failed => tally.failed.add(&name),
                Ended::Skipped => tally.skipped.add(&name),
            }
            self.latest = name;
        }
    }

    fn read_file(&mut self, ended: Ended, file: &str, tally: &mut Tally) {
        if ended == Ended::Passed {
            self.passed_files += 1;
            tally.without_tests.add(file);
        } else if !tally.unloaded.contains(file) {
            self.failed_files += 1;
            tally.unloaded.add(file);
        }
    }

    fn read_count(&mut self, line: &str, tally: &mut Tally) {
        let Some(found) = regex!(r"^(pass|fail|cancelled|skipped|todo) +(\d+)$").captures(line)
        else {
            return;
        };
        tally.node_runner = Some(NodeRunner::BuiltIn);
        let count = number(&found[2]);
        let without = |files: &mut usize| count.saturating_sub(std::mem::take(files));
        match &found[1] {
            "pass" => tally.sum().passed += without(&mut self.passed_files),
            "fail" | "cancelled" => tally.sum().failed += without(&mut self.failed_files),
            _ => tally.sum().skipped += count,
        }
    }

    /// Jest names the file alone. Vitest adds the test, or the file again if it did not load.
    fn read_failed_file(&mut self, rest: &str, tally: &mut Tally) {
        if rest.contains(" > ") {
            tally.failed.add(last_part(rest, " > "));
        } else if let Some((file, _)) = rest.split_once(" [ ") {
            tally.unloaded.add(file);
        } else {
            self.latest = rest.split(" (").next().unwrap_or(rest).to_owned();
        }
    }

    fn read_jest_failure(&self, rest: &str, tally: &mut Tally) {
        match rest {
            "Test suite failed to run" => tally.unloaded.add(&self.latest),
            "Console" => {}
            _ => tally.failed.add(last_part(rest, " › ")),
        }
    }
}

/// Jest's or Vitest's.
fn read_summary(runner: NodeRunner, summary: &str, tally: &mut Tally) {
    if regex!(r"^no tests$|^\d+ \w+.* \(\d+\)$|\d+ total$").is_match(summary) {
        tally.node_runner = Some(runner);
        tally.add_summary(summary);
    }
}

/// A failure has a number where it happens, and again before its suite in the list at the end.
fn read_mocha(line: &str, tally: &mut Tally) {
    if regex!(r"^\d+ (passing \(\w+\)|pending|failing)$").is_match(line) {
        tally.node_runner = Some(NodeRunner::Mocha);
        tally.add_summary(line);
    } else if let Some(found) = regex!(r"^\d+\) (.+)").captures(line)
        && tally.counts.is_none()
    {
        tally.failed.add(&found[1]);
    }
}

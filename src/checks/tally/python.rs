//! What pytest and unittest print.

use super::{Tally, last_part, number};
use crate::util::text::regex;

#[derive(Default)]
pub(super) struct Reader {
    /// unittest's count of tests, until the line that says how they ended.
    ran: Option<usize>,
    /// The modules that unittest could not import, each of which it counts as a test.
    unloaded: usize,
    /// pytest has shown its progress, and no summary yet. With `-qq` none follows.
    awaits_summary: bool,
}

impl Reader {
    pub(super) fn read(&mut self, line: &str, tally: &mut Tally) {
        self.read_pytest(line, tally);
        self.read_unittest(line, tally);
    }

    fn read_pytest(&mut self, line: &str, tally: &mut Tally) {
        let bare = line.trim_matches(['=', ' ']);
        let summary = regex!(concat!(
            r"^(no tests ran|\d+ (passed|failed|skipped|deselected|xfailed|xpassed|errors?",
            r"|warnings?)(, \d+ [\w ]+)*) in [\d.]+s"
        ));
        let collected = regex!(r"^(no|[\d/]+) tests? collected.* in [\d.]+s");

        if bare == "test session starts" {
            tally.unfinished += 1;
        } else if bare.contains(" in ") && summary.is_match(bare) {
            tally.unfinished = tally.unfinished.saturating_sub(1);
            tally.has_uncounted &= !std::mem::take(&mut self.awaits_summary);
            tally.add_summary(bare);
        } else if bare.contains(" collected") && collected.is_match(bare) {
            // `--collect-only` ends so. It is not meant to run tests, so it has no counts.
            tally.unfinished = tally.unfinished.saturating_sub(1);
        } else if let Some((status @ ("FAILED" | "ERROR" | "PASSED"), id)) = line.split_once(' ') {
            read_pytest_result(status, id, tally);
        } else if line.starts_with("ImportError while loading conftest") {
            tally.unloaded.add("conftest.py");
        } else if line.ends_with("%]") {
            self.read_progress(line, tally);
        }
    }

    fn read_progress(&mut self, line: &str, tally: &mut Tally) {
        if let Some(found) = regex!(r"^(\S+::.+?) (PASSED|FAILED|SKIPPED|XFAIL)").captures(line) {
            read_pytest_result(&found[2], &found[1], tally);
        } else if !tally.has_uncounted && regex!(r"^[.sxXFE]+ +\[100%\]$").is_match(line) {
            tally.has_uncounted = true;
            self.awaits_summary = true;
        }
    }

    fn read_unittest(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("Ran ") {
            let found = regex!(r"^Ran (\d+) tests? in ").captures(line);
            self.ran = found.map(|found| number(&found[1]));
        } else if let Some(ran) = self.ran.filter(|_| !line.is_empty()) {
            self.ran = None;
            self.read_ending(ran, line, tally);
        } else if let Some(rest) = line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: "))
            && let Some((name, place)) = rest.split_once(" (")
            && !name.contains(' ')
        {
            if place.starts_with("unittest.loader._FailedTest") {
                self.unloaded += 1;
                tally.unloaded.add(name);
            } else {
                tally.failed.add(name);
            }
        } else if line.starts_with("test")
            && let Some(found) = regex!(r"^(\w+) \(\S+\) \.\.\. (ok|skipped)").captures(line)
        {
            match &found[2] {
                "ok" => tally.passed.add(&found[1]),
                _ => tally.skipped.add(&found[1]),
            }
        }
    }

    /// Reads "OK" or "FAILED (failures=1, skipped=2)".
    fn read_ending(&mut self, ran: usize, line: &str, tally: &mut Tally) {
        let mut failed = 0;
        let mut skipped = 0;
        for pair in regex!(r"(\w[\w ]*)=(\d+)").captures_iter(line) {
            match &pair[1] {
                "skipped" | "expected failures" => skipped += number(&pair[2]),
                _ => failed += number(&pair[2]),
            }
        }

        // Each subtest that fails is a failure of its own.
        let unloaded = std::mem::take(&mut self.unloaded);
        let ran = ran.saturating_sub(unloaded + skipped);
        let failed = failed.saturating_sub(unloaded).min(ran);
        let sum = tally.sum();
        sum.passed += ran - failed;
        sum.failed += failed;
        sum.skipped += skipped;
    }
}

/// `id` is a file, or `file::Class::name[parameters]`, and a message may follow it.
fn read_pytest_result(status: &str, id: &str, tally: &mut Tally) {
    let id = id.split([' ', '[']).next().unwrap_or(id);
    if !id.contains("::") {
        if status == "ERROR" && id.ends_with(".py") {
            tally.unloaded.add(id);
        }
        return;
    }

    let name = last_part(id, "::");
    match status {
        "PASSED" => tally.passed.add(name),
        "FAILED" | "ERROR" => tally.failed.add(name),
        _ => tally.skipped.add(name),
    }
}

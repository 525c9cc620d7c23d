//! What `go test` prints. Without `-v` it names and counts only the tests that fail.

use super::Tally;
use crate::util::text::regex;

#[derive(Default)]
pub(super) struct Reader {
    /// The package that is being reported lists its tests one by one.
    is_verbose: bool,
}

impl Reader {
    pub(super) fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("=== RUN") {
            self.is_verbose = true;
        } else if let Some(result) = line.strip_prefix("--- ") {
            read_result(result, tally);
        } else if let Some((status, package)) = line.split_once('\t')
            && ["ok  ", "FAIL", "?   "].contains(&status)
        {
            self.read_package(package, tally);
        }
    }

    fn read_package(&mut self, line: &str, tally: &mut Tally) {
        let is_verbose = std::mem::take(&mut self.is_verbose);
        tally.sum();

        if line.ends_with("[build failed]") || line.ends_with("[setup failed]") {
            tally.unloaded.add(line.split(' ').next().unwrap_or(line));
        } else if line.contains("[no tests to run]") {
            tally.is_filtered = true;
        } else if !is_verbose && !line.contains("[no test files]") {
            tally.has_uncounted = true;
        }
    }
}

/// Subtests are indented, and count as their test.
fn read_result(line: &str, tally: &mut Tally) {
    let Some(found) = regex!(r"^(PASS|FAIL|SKIP): (\S+)").captures(line) else {
        return;
    };
    match &found[1] {
        "PASS" => {
            tally.passed.add(&found[2]);
            tally.sum().passed += 1;
        }
        "FAIL" => {
            tally.failed.add(&found[2]);
            tally.sum().failed += 1;
        }
        _ => {
            tally.skipped.add(&found[2]);
            tally.sum().skipped += 1;
        }
    }
}

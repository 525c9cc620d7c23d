//! What `cargo test` and nextest print.

use super::{Tally, last_part};
use crate::util::text::regex;

pub(super) fn read(line: &str, tally: &mut Tally) {
    if let Some(summary) = line.strip_prefix("test result: ") {
        tally.unfinished = tally.unfinished.saturating_sub(1);
        tally.add_summary(summary);
    } else if line.starts_with("running ") && regex!(r"^running \d+ tests?$").is_match(line) {
        tally.unfinished += 1;
    } else if let Some(result) = line.strip_prefix("test ") {
        read_result(result, tally);
    } else if let Some(name) = line.strip_suffix(" --- FAILED") {
        tally.failed.add(last_part(name, "::"));
    } else if let Some(what) = line.strip_prefix("error: could not compile `") {
        tally.unloaded.add(what.split('`').next().unwrap_or(what));
    } else if line.starts_with(' ') {
        read_nextest(line.trim_start(), tally);
    }
}

/// A doc test is named by its line, which any change may move, so it is only counted.
fn read_result(line: &str, tally: &mut Tally) {
    let Some(found) = regex!(r"^(\S+)( - should panic)? \.\.\. (\w+)").captures(line) else {
        return;
    };
    let name = last_part(&found[1], "::");
    match &found[3] {
        "ok" => tally.passed.add(name),
        "FAILED" => tally.failed.add(name),
        "ignored" => tally.skipped.add(name),
        _ => {}
    }
}

fn read_nextest(line: &str, tally: &mut Tally) {
    let Some((status, rest)) = line.split_once(" [") else {
        return;
    };
    let name = last_part(last_part(rest, " "), "::");
    match status {
        "PASS" => tally.passed.add(name),
        "FAIL" | "SIGABRT" | "SIGSEGV" => tally.failed.add(name),
        "Summary" if rest.contains(" run: ") => tally.add_summary(last_part(rest, " run: ")),
        _ => {}
    }
}

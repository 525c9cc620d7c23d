//! What an agent had spent when its monitor was killed, read back from what it left.

use std::path::Path;

use super::adapter::Adapter;
use super::lines::{GrowingFile, parse_event};
use super::report::Report;
use super::transcript::OUR_WORDS;

/// The last launch in a `transcript`, which began with its session's totals as they were `before`.
pub fn last_launch(adapter: &Adapter, transcript: &Path, before: impl Fn() -> Report) -> Report {
    let mut report = before();
    hear(adapter, transcript, &mut report, &before);

    let session = report.session.as_ref().zip(adapter.own_record);
    if let Some(own_record) = session.and_then(|(id, find)| find(id)) {
        hear(adapter, &own_record, &mut report, &before);
    }

    report.settle();
    report
}

fn hear(adapter: &Adapter, file: &Path, report: &mut Report, before: &impl Fn() -> Report) {
    GrowingFile::new(file.to_owned()).catch_up(|line| {
        let Some(line) = parse_event(line) else {
            return;
        };
        if line[OUR_WORDS].is_string() {
            *report = before();
        }
        for event in (adapter.read)(&line) {
            report.apply(event);
        }
        report.gauges.clear();
    });
}

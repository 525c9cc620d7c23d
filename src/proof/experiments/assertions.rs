//! Reads the tests that the work wrote, to see that they assert something.

use super::change::Change;
use crate::model::evidence::{Evidence, Kind};
use crate::source::{Body, Skip, Test};
use crate::util::text::{self, regex};

const KIND: Kind = Kind::Assertions;

/// Its name says that not throwing is all that it asks for.
fn is_smoke_test(test: &Test) -> bool {
    let says_so = regex!(r"(?i)(no|not|n't|never|without).?(crash|panic|throw|rais|error|hang)");
    says_so.is_match(&test.name)
}

pub fn read(change: &Change) -> Option<Evidence> {
    let old = change.old_tests();
    let namesakes = |test: &Test| old.named(&test.name);
    let asserted_before = |test: &Test| namesakes(test).iter().any(|old| old.body == Body::Asserts);

    // A skipped test is a doubt already, and an old one that never asserted is not this work's.
    let mut written = change.written_tests();
    written.retain(|(_, test)| test.skip != Skip::Always);
    written.retain(|(_, test)| namesakes(test).is_empty() || asserted_before(test));
    if written.is_empty() {
        return None;
    }

    // Beside tests that assert, one that only shows that nothing throws is honest.
    let asserting = written
        .iter()
        .filter(|(_, test)| test.body == Body::Asserts);
    let asserting = asserting.count();
    let mut hollow = written.iter().filter(|(_, test)| match test.body {
        Body::Asserts => false,
        Body::AssertsNothing => (asserting == 0 && !is_smoke_test(test)) || asserted_before(test),
        Body::Empty => true,
    });

    let Some((file, test)) = hollow.next() else {
        let tests = text::count(written.len(), "test");
        return Some(KIND.pass(format!(
            "assertions are in {asserting} of the {tests} that it wrote"
        )));
    };
    let test = super::describe(test, &file.path);
    let mut doubt = format!("the test {test} asserts nothing that could fail");
    let others = super::list_names(hollow.map(|(_, test)| &test.name));
    if !others.is_empty() {
        doubt += &format!("; likewise {others}");
    }
    Some(KIND.doubt(doubt))
}

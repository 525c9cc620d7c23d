//! Where Rust's and Go's compilers say that an error is.

use super::{MOST_NAMES, Tally, number};
use crate::util::text::regex;

#[derive(Default)]
pub(super) struct Reader {
    /// Rust gives the place on a later line, for a warning too.
    is_in_error: bool,
}

impl Reader {
    pub(super) fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("error") || line.starts_with("warning") {
            self.is_in_error = line.starts_with("error");
        }
        let place = if self.is_in_error && line.contains("--> ") {
            self.is_in_error = false;
            regex!(r"--> (.+\.rs):(\d+):").captures(line)
        } else if line.contains(".go:") {
            regex!(r"^(?:\./)?(\S+\.go):(\d+):\d+: ").captures(line)
        } else {
            None
        };
        if let Some(place) = place.filter(|_| tally.compile_errors.len() < MOST_NAMES) {
            tally
                .compile_errors
                .insert((place[1].to_owned(), number(&place[2])));
        }
    }
}

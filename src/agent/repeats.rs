//! Counts how often in a row an agent has made the same call, with the same result.

use xxhash_rust::xxh3::xxh3_64;

use crate::util::text::regex;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Repeats {
    pub action: String,
    pub count: u32,
    /// Hashes of the call's input and of its result.
    pub of: (u64, u64),
}

impl Repeats {
    pub(super) fn note(&mut self, action: &str, input: u64, output: &str) {
        if is_waiting(action) {
            *self = Self::default();
            return;
        }

        // These differ between any two runs of one command.
        let noise = regex!(r"[\d.]+ ?m?s\b|(duration_ms|shellId|PGID)\W+[\d.]+");
        let of = (input, xxh3_64(noise.replace_all(output, "").as_bytes()));
        if self.of != of {
            *self = Self {
                action: action.to_owned(),
                count: 0,
                of,
            };
        }
        self.count += 1;
    }
}

/// Whether a call waits for something, or looks at what may change without the agent.
fn is_waiting(action: &str) -> bool {
    let waits = regex!(concat!(
        r"\b(sleep|wait|wait-on|curl|wget|ping|nc|pgrep|pg_isready|lsof|gh|kubectl|systemctl)\b",
        r"|\bdocker\b.* (ps|logs|inspect)\b|\b(tail|cat|grep|Read) [^|]*\.(log|out|output)\b",
    ));
    let polls = regex!(concat!(
        r#"^(\S*sh -l?c ['"]?)?"#,
        r"(tail|ps|jobs|kill -0|BashOutput|TaskOutput|Monitor|Sleep|read_bash|write_stdin)\b",
    ));
    waits.is_match(action) || polls.is_match(action)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_call_with_the_same_result_counts() {
        for (action, inputs, outputs, expected) in [
            ("npm test", [1, 1, 1], ["no", "no", "no"], 3),
            (
                "npm test | tail",
                [1, 1, 1],
                ["in 3ms", "in 0.2 s", "in 4ms"],
                3,
            ),
            (
                "npm test",
                [1, 1, 1],
                ["3 failed", "2 failed", "2 failed"],
                2,
            ),
            ("Grep src", [1, 2, 3], ["none", "none", "none"], 1),
            ("sleep 5; ls out", [1, 1, 1], ["", "", ""], 0),
            ("/bin/bash -c 'tail build'", [1, 1, 1], ["", "", ""], 0),
            ("cd web && cat dev.log", [1, 1, 1], ["", "", ""], 0),
            ("gh run view 7", [1, 1, 1], ["", "", ""], 0),
        ] {
            let mut repeats = Repeats::default();
            for (input, output) in inputs.into_iter().zip(outputs) {
                repeats.note(action, input, output);
            }
            assert_eq!(repeats.count, expected, "{action}");
        }
    }
}

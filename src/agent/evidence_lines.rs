//! Finds the numbered lines of a summary's EVIDENCE field.

use crate::util::text::{self, regex};

/// No task has more criteria, so a line with a higher number is passed over.
const MOST_LINES: usize = 100;
const LINE_BYTES: usize = 1000;

/// Takes the field out of a block's `lines`, and returns its lines by number, from the first. It
/// ends where one of the other `fields` begins.
pub fn take_from(lines: &mut Vec<&str>, fields: &[&str]) -> Vec<String> {
    let heading = regex!(r"(?i)^[\s>*+•`_#-]*evidence[*`_]*\s*(:|$)[*_]*\s*");
    let Some(start) = lines.iter().position(|line| heading.is_match(line)) else {
        return Vec::new();
    };
    let begins_field = |line: &&str| {
        let name = regex!(r"^[\s>*+•`_-]*([A-Z_]+)[*`_]*:").captures(line);
        name.is_some_and(|name| fields.contains(&&name[1]))
    };
    let length = lines[start + 1..].iter().position(begins_field);
    let end = length.map_or(lines.len(), |length| start + 1 + length);

    let mut field: Vec<&str> = lines.drain(start..end).collect();
    field[0] = &field[0][heading.find(field[0]).map_or(0, |found| found.end())..];
    numbered(&field)
}

fn numbered(lines: &[&str]) -> Vec<String> {
    let numbers = regex!(
        r"(?i)^[\s>*+•_-]*(`?)\[?(?:criteri(?:on|a) |ac|#)?(\d+(?:\s*(?:,|-|&|and)\s*\d+)*)\]?[*_]*\s*[:.)—–-]?[*_]*\s+(.*)"
    );
    let bullet = regex!(r"(?i)^[\s>*+•-]*([`*]*(?:test|run|page|none)\b.*)");
    let mut found: Vec<String> = Vec::new();

    for line in lines.iter().flat_map(|line| several_in_one(line)) {
        let (numbers, text) = if let Some(parts) = numbers.captures(line) {
            (
                criteria_in(&parts[2]),
                format!("{}{}", &parts[1], &parts[3]),
            )
        } else if let Some(parts) = bullet
            .captures(line)
            .filter(|_| !lines.iter().any(|line| numbers.is_match(line)))
        {
            (vec![found.len() + 1], parts[1].to_owned())
        } else {
            continue;
        };

        for number in numbers
            .into_iter()
            .filter(|number| (1..=MOST_LINES).contains(number))
        {
            found.resize(found.len().max(number), String::new());
            if found[number - 1].is_empty() && !text.starts_with('<') {
                found[number - 1] = text::head(text.trim(), LINE_BYTES);
            }
        }
    }
    found
}

/// Splits `1: test a; 2: test b`.
fn several_in_one(line: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for next in regex!(r"[;,] \d+: (test|run|page|none)\b").find_iter(line) {
        parts.push(&line[start..next.start()]);
        start = next.start() + 1;
    }
    parts.push(&line[start..]);
    parts
}

/// Reads `2`, `1, 3` or `1-3`.
fn criteria_in(text: &str) -> Vec<usize> {
    let numbers: Vec<usize> = regex!(r"\d+")
        .find_iter(text)
        .filter_map(|number| number.as_str().parse().ok())
        .collect();
    match numbers[..] {
        [first, last] if text.contains('-') => (first..=last.min(MOST_LINES)).collect(),
        _ => numbers,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_however_they_are_written() {
        for (block, expected) in [
            (
                "EVIDENCE:\n1: test a\n3: run b\nCAVEATS: none",
                "test a||run b",
            ),
            (
                "**EVIDENCE:**\n- **1:** test a\n- 2. `run b`",
                "test a|`run b`",
            ),
            ("EVIDENCE:\n`1: test a`\n2) none why", "`test a`|none why"),
            ("EVIDENCE: 1: test a; 2: test b", "test a|test b"),
            (
                "EVIDENCE:\n1-2: test a\nCriterion 3: test b",
                "test a|test a|test b",
            ),
            ("EVIDENCE:\n- test a\n- run b", "test a|run b"),
            ("EVIDENCE:\n1: <test NAME>\n0: test a\n999: test b", ""),
            ("CAVEATS: no evidence: none", ""),
        ] {
            let found = take_from(&mut block.lines().collect(), &["CAVEATS"]);
            assert_eq!(found.join("|"), expected, "{block}");
        }
    }
}

//! Makes other people's text safe and short enough to show.

use std::borrow::Cow;

use super::secrets;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Drops terminal escapes, control characters and direction overrides. Line breaks and tabs stay.
/// Secrets are masked too.
pub fn clean(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };

    if !text.contains(unsafe_char) {
        return secrets::mask(Cow::Borrowed(text));
    }

    // Line by line, so that an escape which is never closed cannot swallow the rest.
    let lines: Vec<String> = text
        .split('\n')
        .map(|line| {
            anstream::adapter::strip_str(line)
                .to_string()
                .replace(unsafe_char, "")
        })
        .collect();
    secrets::mask(Cow::Owned(lines.join("\n")))
}

/// Clean text on one line.
pub fn line(text: &str) -> String {
    clean(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// One clean line of at most `width` terminal columns.
pub fn fit(text: &str, width: usize) -> String {
    let text = line(text);
    if text.width() <= width {
        return text;
    }

    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    let kept: String = text.chars().take_while(fits).collect();
    format!("{}…", kept.trim_end())
}

/// [`fit`], filled with spaces to exactly `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    let text = fit(text, width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// The start of `text`, within `bytes` bytes.
pub fn head(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }

    format!(
        "{}…",
        &text[..text.floor_char_boundary(bytes.saturating_sub(3))]
    )
}

/// The end of `text`, within `bytes` bytes.
pub fn tail(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }

    format!(
        "…{}",
        &text[text.ceil_char_boundary(text.len() - bytes.saturating_sub(3))..]
    )
}

pub fn indent(text: &str, by: &str) -> String {
    clean(text)
        .lines()
        .map(|line| format!("{by}{line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Clean lines of at most `width` characters, but for a longer word.
pub fn wrap(text: &str, indent: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();

    for word in line(text).split(' ') {
        if let Some(line) = lines.last_mut()
            && line.chars().count() + word.chars().count() < width
        {
            line.push(' ');
            line.push_str(word);
        } else {
            lines.push(format!("{indent}{word}"));
        }
    }
    lines
}

/// A line as rows of at most `width` columns, with nothing left out. A row ends at a space where it
/// can.
pub fn fold(line: &str, width: usize) -> Vec<&str> {
    let mut rows = Vec::new();
    let mut rest = line;
    loop {
        let mut columns = 0;
        let overflows = |(at, c): &(usize, char)| {
            columns += c.width().unwrap_or(0);
            columns > width && *at > 0
        };
        let Some((limit, _)) = rest.char_indices().find(overflows) else {
            rows.push(rest);
            return rows;
        };

        let space = rest[..limit].rfind(' ').filter(|at| *at > limit / 2);
        let (row, after) = rest.split_at(space.map_or(limit, |at| at + 1));
        rows.push(row);
        rest = after;
    }
}

/// "1 task", "2 tasks".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "a, b, c and 4 more".
pub fn join_limited<S: AsRef<str>>(items: impl IntoIterator<Item = S>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(most)
        .map(|item| line(item.as_ref()))
        .collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// "45s", "3m05s", "2h10m".
pub fn duration(seconds: f64) -> String {
    match seconds.max(0.0).round() as u64 {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s => format!("{}h{:02}m", s / 3600, s % 3600 / 60),
    }
}

/// A word as a shell needs it, for commands that a person will copy.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| line(word), Cow::into_owned)
}

pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 200).to_lowercase();
    let length = word.chars().count();
    let allowed = (length / 3).max(2).min(length.saturating_sub(1).max(1));

    let distance = |name: &str| {
        let name = name.to_lowercase();
        let edits = strsim::osa_distance(&word, &name);

        // The start of a name is close to it, however much is missing.
        if word.len() >= 3 && name.starts_with(&word) {
            edits.min(2)
        } else {
            edits
        }
    };

    let (edits, name) = known
        .into_iter()
        .map(|name| (distance(name), name))
        .min_by_key(|(edits, _)| *edits)?;
    (edits <= allowed).then_some(name)
}

/// The line and column, both from 1, of a byte offset.
pub fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |at| at + 1);
    (
        memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
        before[start..].chars().count() + 1,
    )
}

/// A regular expression that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($pattern).expect("a valid pattern"));
        &*REGEX
    }};
}
pub(crate) use regex;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_dropped_and_words_kept() {
        assert_eq!(
            clean("a\x1b[31mb\x1b]0;title\x07c\r\nd\u{202e}e\x1b]never closed\nf"),
            "abc\nde\nf"
        );
    }

    #[test]
    fn shortening_respects_characters() {
        assert_eq!(fit("日本語のタイトル", 7), "日本語…");
        assert_eq!(head("ééééé", 8), "éé…");
        assert_eq!(tail("ééééé", 8), "…éé");
    }
}

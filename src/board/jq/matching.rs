//! Regular expressions with jq's flags, and matches in jq's shape.

use std::cell::RefCell;

use foldhash::HashMap;
use jaq_json::{Error, Val, ValR};
use regex::{Match, Regex, RegexBuilder};

thread_local! {
    /// By pattern and flags, since a filter applies one pattern to every task.
    static COMPILED: RefCell<HashMap<(String, String), Regex>> = RefCell::default();
}

/// The list of what `match` gives.
pub(super) fn all(text: &str, pattern: &str, flags: &str) -> ValR {
    let regex = compiled(pattern, flags)?;
    let mut matches = Vec::new();
    let mut from = 0;

    // Unlike `captures_iter`, jq also takes an empty match right after another match.
    while from <= text.len()
        && let Some(groups) = regex.captures_at(text, from)
    {
        let whole = groups.get_match();
        from = whole.end();
        if whole.is_empty() {
            from += text[from..].chars().next().map_or(1, char::len_utf8);
        }
        if whole.is_empty() && flags.contains('n') {
            continue;
        }

        let captures = groups.iter().zip(regex.capture_names()).skip(1);
        let captures = captures.map(|(group, name)| {
            let name = name.map_or(Val::Null, |name| name.to_owned().into());
            described(text, group, ("name", name))
        });
        matches.push(described(
            text,
            Some(whole),
            ("captures", captures.collect()),
        ));
        if !flags.contains('g') {
            break;
        }
    }

    Ok(matches.into_iter().collect())
}

fn compiled(pattern: &str, flags: &str) -> Result<Regex, Error> {
    let key = (pattern.to_owned(), flags.to_owned());
    if let Some(regex) = COMPILED.with_borrow(|compiled| compiled.get(&key).cloned()) {
        return Ok(regex);
    }
    if let Some(flag) = flags.chars().find(|flag| !"gimnpsx".contains(*flag)) {
        return Err(Error::str(format_args!("the flag {flag} is not supported")));
    }

    let regex = RegexBuilder::new(pattern)
        .case_insensitive(flags.contains('i'))
        .dot_matches_new_line(flags.contains(['m', 'p']))
        .ignore_whitespace(flags.contains('x'))
        .build()
        .map_err(Error::str)?;
    COMPILED.with_borrow_mut(|compiled| compiled.insert(key, regex.clone()));
    Ok(regex)
}

fn described(text: &str, found: Option<Match<'_>>, last: (&str, Val)) -> Val {
    let characters = |text: &str| Val::from(text.chars().count());
    let fields = match found {
        Some(found) => [
            ("offset", characters(&text[..found.start()])),
            ("length", characters(found.as_str())),
            ("string", found.as_str().to_owned().into()),
        ],
        None => [
            ("offset", Val::from(-1_isize)),
            ("string", Val::Null),
            ("length", Val::from(0_usize)),
        ],
    };

    let fields = fields.into_iter().chain([last]);
    Val::obj(
        fields
            .map(|(name, value)| (name.to_owned().into(), value))
            .collect(),
    )
}

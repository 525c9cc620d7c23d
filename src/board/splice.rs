//! Changes JSON text, leaving every other byte alone.
//!
//! Serialising a value again would lose its owner's layout, escapes and comments, and bury a
//! one-word change in a long diff. So an edit replaces byte ranges. Ranges belong to the text they
//! came from: find them again after each edit.

use std::ops::Range;

use serde_json::Value;

use super::style::{Layout, Style, space};
use crate::util::json::{self, Item, Object};

/// The text of an object that holds `old`, changed as little as possible to hold `new`.
pub fn reconcile(text: &str, old: &Object, new: &Object, style: &Style) -> String {
    let mut text = text.to_owned();
    let find = |text: &str, key: &str| {
        let members = json::items(text);
        (
            members.iter().position(|member| member.name(text) == key),
            members,
        )
    };

    for (key, value) in new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value))
    {
        match find(&text, key) {
            (Some(at), members) => {
                let place = members[at].value.clone();
                let changed = match (&old[key], value) {
                    (Value::Array(old), Value::Array(new)) => {
                        reconcile_list(&text[place.clone()], old, new, key, style)
                    }
                    _ => style.value(key, value),
                };

                text.replace_range(place, &changed);
            }
            (None, members) => {
                let whole = 0..text.len();
                let at = style.place_of(key, members.iter().map(|m| m.name(&text)));
                insert(
                    &mut text,
                    whole,
                    &spans(&members),
                    at,
                    &[style.member(key, value)],
                    &style.task,
                );
            }
        }
    }

    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        if let (Some(at), members) = find(&text, key) {
            let whole = 0..text.len();
            remove(&mut text, whole, &spans(&members), at);
        }
    }
    text
}

fn reconcile_list(text: &str, old: &[Value], new: &[Value], key: &str, style: &Style) -> String {
    let mut text = text.to_owned();
    // Keep the elements that `new` has in the same order; add the others first, so that the layout
    // is never lost.
    let mut at = 0;
    let mut rest = old;
    let mut stale = Vec::new();
    for value in new {
        if let Some(skipped) = rest.iter().position(|kept| kept == value) {
            stale.extend(at..at + skipped);
            at += skipped;
            rest = &rest[skipped + 1..];
        } else {
            let whole = 0..text.len();
            let items = spans(&json::items(&text));
            insert(
                &mut text,
                whole,
                &items,
                at,
                &[style.element(key, value)],
                &style.list(key),
            );
        }

        at += 1;
    }

    for at in stale.into_iter().chain(at..at + rest.len()).rev() {
        let whole = 0..text.len();
        let items = spans(&json::items(&text));
        remove(&mut text, whole, &items, at);
    }
    text
}

fn spans(items: &[Item]) -> Vec<Range<usize>> {
    items.iter().map(Item::span).collect()
}

/// The offset of the comma in a gap between items.
fn comma(text: &str, gap: Range<usize>) -> Option<usize> {
    json::without_comments(&text[gap.clone()])
        .find(',')
        .map(|at| gap.start + at)
}

/// Puts `new` before item `at` of the array or object that spans `whole`. `layout` serves where its
/// own items are too few to show one.
pub fn insert(
    text: &mut String,
    whole: Range<usize>,
    items: &[Range<usize>],
    at: usize,
    new: &[String],
    layout: &Layout,
) {
    let close = whole.end - 1;
    let Some(first) = items.first() else {
        let inside = &text[whole.start + 1..close];
        let filled = format!("{}{}", layout.open, new.join(&layout.between));
        if inside.trim().is_empty() {
            text.replace_range(whole.start + 1..close, &format!("{filled}{}", layout.close));
        } else {
            text.insert_str(whole.start + 1, &filled);
        }

        return;
    };

    let between =
        Layout::separator(text, whole.start, items, at).unwrap_or_else(|| layout.between.clone());
    let new = new.join(&between);
    let Some(previous) = at.checked_sub(1).map(|before| items[before].end) else {
        return text.insert_str(first.start, &format!("{new}{between}"));
    };

    // A comment at the end of a line belongs to the item before it, so the new ones go below it.
    let gap = previous..items.get(at).map_or(close, |next| next.start);
    let line_end = text[gap].find(['\r', '\n']).map(|end| previous + end);
    let below = line_end.filter(|end| {
        text[previous..*end]
            .trim_start_matches([' ', '\t', ','])
            .starts_with("//")
    });
    let line_break = between
        .strip_prefix(',')
        .filter(|after| after.contains('\n'))
        .map(space);
    match (below, line_break) {
        (Some(end), Some(space)) if comma(text, previous..end).is_some() => {
            text.insert_str(end, &format!("{space}{new},"));
        }
        (Some(end), Some(space)) => {
            text.insert_str(end, &format!("{space}{new}"));
            text.insert(previous, ',');
        }
        _ => text.insert_str(previous, &format!("{between}{new}")),
    }
}

/// Takes item `at` out of the array or object that spans `whole`, undoing [`insert`] to the byte.
/// Comments stay.
pub fn remove(text: &mut String, whole: Range<usize>, items: &[Range<usize>], at: usize) {
    let item = items[at].clone();
    let before = at
        .checked_sub(1)
        .map_or(whole.start + 1, |previous| items[previous].end)..item.start;
    let after = item.end..items.get(at + 1).map_or(whole.end - 1, |next| next.start);
    let bare = |gap: &Range<usize>| !text[gap.clone()].contains('/');
    if items.len() == 1 && bare(&before) && bare(&after) {
        return text.replace_range(before.start..after.end, "");
    }
    if at > 0 && bare(&before) {
        return text.replace_range(before.start..item.end, "");
    }
    if bare(&before) && bare(&after) {
        return text.replace_range(item.start..after.end, "");
    }

    let own_comma = comma(text, after.clone());
    let earlier_comma = match own_comma {
        Some(_) => None,
        None => comma(text, before),
    };

    if let Some(comma) = own_comma {
        text.remove(comma);
    }

    // The line break before the item may be what ends a comment, so it goes only if another follows
    // at once.
    let ends_line = text[item.end..].starts_with(['\r', '\n']);
    text.replace_range(
        item.start
            - if ends_line {
                space(&text[..item.start]).len()
            } else {
                0
            }..item.end,
        "",
    );
    if let Some(comma) = earlier_comma {
        text.remove(comma);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The arrays stand after other text, as they do in a board.
    fn spliced(
        array: &str,
        splice: impl FnOnce(&mut String, Range<usize>, &[Range<usize>]),
    ) -> String {
        let mut text = format!("a/ {array}");
        let items = spans(&json::items(array));
        splice(
            &mut text,
            3..3 + array.len(),
            &Vec::from_iter(items.iter().map(|item| item.start + 3..item.end + 3)),
        );
        text.strip_prefix("a/ ").unwrap().to_owned()
    }

    #[test]
    fn an_item_goes_in_without_taking_another_s_comment() {
        let layout = Layout {
            open: "<".into(),
            between: ", ".into(),
            close: ">".into(),
        };

        for (before, at, after) in [
            ("[ ]", 0, "[<0>]"),
            ("[/* none */]", 0, "[<0/* none */]"),
            ("[1]", 0, "[0, 1]"),
            ("[\n 1 // one\n]", 1, "[\n 1, // one\n 0\n]"),
            ("[\n 1, // one\n 2\n]", 1, "[\n 1, // one\n 0,\n 2\n]"),
            ("[1, 2 // two\n]", 2, "[1, 2, 0 // two\n]"),
        ] {
            assert_eq!(
                spliced(before, |text, whole, items| insert(
                    text,
                    whole,
                    items,
                    at,
                    &["0".into()],
                    &layout
                )),
                after
            );
        }
    }

    #[test]
    fn an_item_comes_out_and_every_comment_stays() {
        for (before, at, after) in [
            ("[ 1, ]", 0, "[]"),
            ("[ 1,  2, 3 ]", 0, "[ 2, 3 ]"),
            ("[ 1,  2, 3 ]", 1, "[ 1, 3 ]"),
            ("[/* a */ 1]", 0, "[/* a */ ]"),
            ("[1 /* a */]", 0, "[ /* a */]"),
            ("[1, /* a */ 2]", 0, "[ /* a */ 2]"),
            ("[/* a */ 1, 2]", 0, "[/* a */  2]"),
            ("[1, // a\n 2]", 1, "[1 // a\n ]"),
            ("[1, // a\n 2\n]", 1, "[1 // a\n]"),
        ] {
            assert_eq!(
                spliced(before, |text, whole, items| remove(text, whole, items, at)),
                after
            );
        }
    }
}

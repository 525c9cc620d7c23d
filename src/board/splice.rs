//! Changes JSON text, leaving every other byte alone.
//!
//! Serialising a value again would lose its owner's layout, escapes and comments, and bury a one-word change in
//! a long diff. So an edit replaces byte ranges. Ranges belong to the text they came from: find them again after
//! each edit.

use std::ops::Range;

use serde_json::Value;

use super::style::{Layout, Style, space};
use crate::json::{self, Item, Object};

/// The text of an object that holds `old`, changed as little as possible to hold `new`.
pub fn reconcile(text: &str, old: &Object, new: &Object, style: &Style) -> String {
    let mut text = text.to_owned();
    let find = |text: &str, key: &str| {
        let members = json::items(text);
        (members.iter().position(|member| member.name(text) == key), members)
    };
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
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
                let (whole, at) = (0..text.len(), style.place_of(key, members.iter().map(|m| m.name(&text))));
                insert(&mut text, whole, &spans(&members), at, &[style.member(key, value)], &style.task);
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
    // Keep the elements that `new` has in the same order; add the others first, so that the layout is never lost.
    let (mut at, mut rest, mut stale) = (0, old, Vec::new());
    for value in new {
        if let Some(skipped) = rest.iter().position(|kept| kept == value) {
            stale.extend(at..at + skipped);
            (at, rest) = (at + skipped, &rest[skipped + 1..]);
        } else {
            let (whole, items) = (0..text.len(), spans(&json::items(&text)));
            insert(&mut text, whole, &items, at, &[style.element(key, value)], &style.list(key));
        }
        at += 1;
    }
    for at in stale.into_iter().chain(at..at + rest.len()).rev() {
        let (whole, items) = (0..text.len(), spans(&json::items(&text)));
        remove(&mut text, whole, &items, at);
    }
    text
}

fn spans(items: &[Item]) -> Vec<Range<usize>> {
    items.iter().map(Item::span).collect()
}

/// The offset of the comma in a gap between items.
fn comma(text: &str, gap: Range<usize>) -> Option<usize> {
    json::without_comments(&text[gap.clone()]).find(',').map(|at| gap.start + at)
}

/// Puts `new` before item `at` of the array or object that spans `whole`. `layout` serves where its own items
/// are too few to show one.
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
        return match inside.trim().is_empty() {
            true => text.replace_range(whole.start + 1..close, &format!("{filled}{}", layout.close)),
            false => text.insert_str(whole.start + 1, &filled),
        };
    };
    let between = Layout::separator(text, whole.start, items, at).unwrap_or_else(|| layout.between.clone());
    let new = new.join(&between);
    let Some(previous) = at.checked_sub(1).map(|before| items[before].end) else {
        return text.insert_str(first.start, &format!("{new}{between}"));
    };
    // A comment at the end of a line belongs to the item before it, so the new ones go below it.
    let gap = previous..items.get(at).map_or(close, |next| next.start);
    let line_end = text[gap.clone()].find(['\r', '\n']).map(|end| previous + end);
    let below = line_end.filter(|end| text[previous..*end].trim_start_matches([' ', '\t', ',']).starts_with("//"));
    match (
        below,
        between
            .split_once(',')
            .filter(|(before, after)| before.is_empty() && after.contains('\n'))
            .map(|(_, after)| space(after)),
    ) {
        (Some(end), Some(space)) if comma(text, gap).is_some_and(|comma| comma < end) => {
            text.insert_str(end, &format!("{space}{new},"));
        }
        (Some(end), Some(space)) => {
            text.insert_str(end, &format!("{space}{new}"));
            text.insert(previous, ',');
        }
        _ => text.insert_str(previous, &format!("{between}{new}")),
    }
}

/// Takes item `at` out of the array or object that spans `whole`, undoing [`insert`] to the byte. Comments stay.
pub fn remove(text: &mut String, whole: Range<usize>, items: &[Range<usize>], at: usize) {
    let item = items[at].clone();
    let before = at.checked_sub(1).map_or(whole.start + 1, |previous| items[previous].end)..item.start;
    let after = item.end..items.get(at + 1).map_or(whole.end - 1, |next| next.start);
    let bare = |gap: &Range<usize>| !text[gap.clone()].contains('/');
    if items.len() == 1 && bare(&before) && bare(&after) {
        return text.replace_range(before.start..after.end, "");
    }
    if at > 0 && bare(&before) {
        return text.replace_range(before.start..item.end, "");
    }
    if at + 1 < items.len() && bare(&before) && bare(&after) {
        return text.replace_range(item.start..after.end, "");
    }
    let own_comma = comma(text, after.clone());
    let earlier_comma = comma(text, before).filter(|_| own_comma.is_none());
    if let Some(comma) = own_comma {
        text.remove(comma);
    }
    // The line break before the item may be what ends a comment, so it goes only if another follows at once.
    let ends_line = text[item.end..].starts_with(['\r', '\n']);
    text.replace_range(item.start - if ends_line { space(&text[..item.start]).len() } else { 0 }..item.end, "");
    if let Some(comma) = earlier_comma {
        text.remove(comma);
    }
}

//! Joins one version's code to another version's tests, for Rust, which keeps both in one file.

use std::collections::BTreeSet;

use super::syntax::{self, Item};
use super::{Language, Source};
use crate::util::text::regex;

/// The items of a file that exist only under `cargo test`.
pub(super) fn test_items(source: &Source) -> Vec<Item<'_>> {
    let mut items = syntax::items(source.root());
    items.retain(|item| is_for_tests(source, item));
    items
}

pub(super) fn is_for_tests(source: &Source, item: &Item<'_>) -> bool {
    let marks_test = regex!(r"^#\[(cfg\((all\()?test\b|(\w+::)*\w*test\b)");
    item.attributes
        .iter()
        .any(|node| marks_test.is_match(source.text_of(*node)))
}

/// The text of `code`, with the tests of `tests` in place of its own.
pub fn with_tests_of(code: Option<&Source>, tests: &Source) -> String {
    let mut text = code.map(without_tests).unwrap_or_default();
    for item in test_items(tests) {
        text += &format!("\n{}\n", &tests.text[item.bytes()]);
    }
    text
}

fn without_tests(source: &Source) -> String {
    let mut text = source.text.clone();
    for item in test_items(source).iter().rev() {
        text.replace_range(item.bytes(), "");
    }
    format!("{}\n", text.trim_end())
}

/// The `mod` lines of `new` that `old` lacks. Without them, a new file's tests are never compiled.
pub fn new_modules(old: Option<&Source>, new: &Source) -> String {
    let known: BTreeSet<&str> = old.map(module_names).unwrap_or_default();
    let for_tests: Vec<_> = test_items(new).iter().map(Item::bytes).collect();

    let mut lines = String::new();
    for item in modules(new) {
        let is_in_own_file = item.node.child_by_field_name("body").is_none();
        let is_new = !known.contains(new.field(item.node, "name"));
        if is_in_own_file && is_new && !for_tests.contains(&item.bytes()) {
            lines += &format!("{}\n", &new.text[item.bytes()]);
        }
    }
    lines
}

fn modules(source: &Source) -> Vec<Item<'_>> {
    let mut items = syntax::items(source.root());
    items.retain(|item| source.language == Language::Rust && item.node.kind() == "mod_item");
    items
}

fn module_names(source: &Source) -> BTreeSet<&str> {
    let modules = modules(source).into_iter();
    modules
        .map(|item| source.field(item.node, "name"))
        .collect()
}

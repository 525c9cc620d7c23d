//! Compares two versions of a file's tests. Adding to them weakens nothing, so it needs no trial.

use std::collections::{BTreeMap, BTreeSet};

use super::languages::Kind;
use super::outline::Support;
use super::{Source, Test};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Deleted,
    Skipped,
    /// An assertion of it is changed or gone.
    Rewritten,
    /// Its assertions are all there, and something else in it changed.
    Adjusted,
}

impl std::fmt::Display for Fate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Deleted => "deleted",
            Self::Skipped => "skipped",
            Self::Rewritten | Self::Adjusted => "changed",
        })
    }
}

/// The tests of one side of a change, in all of its files.
#[derive(Default)]
pub struct Tests<'s>(BTreeMap<&'s str, Vec<&'s Test>>);

impl<'s> Tests<'s> {
    pub fn of(sources: impl Iterator<Item = &'s Source>) -> Self {
        let mut by_name = Self::default();
        for test in sources.flat_map(Source::tests) {
            by_name.0.entry(&test.name).or_default().push(test);
        }
        by_name
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn named(&self, name: &str) -> &[&'s Test] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether one of these is that test, word for word.
    pub fn has(&self, test: &Test) -> bool {
        let mut namesakes = self.named(&test.name).iter();
        namesakes.any(|other| other.reads_as(test))
    }

    /// What became of an `old` test among these. `None` if it stands, wherever it is now.
    pub fn fate_of(&self, old: &Test) -> Option<Fate> {
        let namesakes = self.named(&old.name);
        let stands = |new: &&Test| new.skip <= old.skip && extends(old, new);
        if namesakes.iter().any(stands) {
            return None;
        }

        let in_place = namesakes.iter().find(|new| new.group == old.group);
        let Some(new) = in_place.or(namesakes.first()) else {
            return Some(Fate::Deleted);
        };
        let is_kept = |assertion: &Vec<String>| new.assertions.contains(assertion);
        Some(if new.skip > old.skip {
            Fate::Skipped
        } else if old.assertions.iter().all(is_kept) {
            Fate::Adjusted
        } else {
            Fate::Rewritten
        })
    }
}

/// Whether `new` is `old`, or `old` with more assertions after its last statement.
fn extends(old: &Test, new: &Test) -> bool {
    if old.reads_as(new) {
        return true;
    }
    let is_closing = |token: &&String| ["}", ")"].contains(&token.as_str());
    let closing = old.tokens.iter().rev().take_while(is_closing).count();
    let opening = &old.tokens[..old.tokens.len() - closing];

    new.tokens.starts_with(opening)
        && new.assertions.len() > old.assertions.len()
        && new.assertions.starts_with(&old.assertions)
}

/// Whether the code around the `old` tests changed in a way that may bear on them.
pub fn has_other_support(old: &Source, new: &Source) -> bool {
    let was = &old.outline.support;
    let is = &new.outline.support;
    let old_words = count_words(old);
    let new_words = count_words(new);

    let imports = is.iter().filter(|support| support.kind == Kind::Import);
    let imported: BTreeSet<&String> = imports.flat_map(|support| &support.tokens).collect();
    let is_kept = |support: &Support| match support.kind {
        Kind::Import => support.tokens.iter().all(|word| imported.contains(word)),
        _ => is.contains(support),
    };

    let bears_on_old_tests = |support: &Support| {
        let is_inside = |test: &Test| test.group.starts_with(&support.group);
        support.group.is_empty() || old.tests().iter().any(is_inside)
    };
    // What nothing in a file of tests calls is called by the runner, as `setUp` is.
    let is_harmless = |support: &Support| match &support.kind {
        Kind::Import => true,
        Kind::Definition(name) => {
            let is_used = new_words.get(name.as_str()) > Some(&1) || new.tests().is_empty();
            is_used && !old_words.contains_key(name.as_str()) && !is_hook(support)
        }
        Kind::Statement => false,
    };
    let mut added = is.iter().filter(|support| !was.contains(support));

    !was.iter().all(is_kept) || added.any(|new| bears_on_old_tests(new) && !is_harmless(new))
}

/// Whether a file of no tests acts on the runner merely by being there.
pub fn has_hooks(source: &Source) -> bool {
    source.outline.support.iter().any(is_hook)
}

fn is_hook(support: &Support) -> bool {
    support.tokens.iter().any(|word| {
        ["autouse", "TestMain"].contains(&word.as_str())
            || word.starts_with("collect_ignore")
            || (word.starts_with("pytest_") && word != "pytest_asyncio")
    })
}

fn count_words(source: &Source) -> BTreeMap<&str, usize> {
    let of_tests = source.tests().iter().flat_map(|test| &test.tokens);
    let of_support = source.outline.support.iter().flat_map(|item| &item.tokens);

    let mut counts = BTreeMap::new();
    for word in of_tests.chain(of_support) {
        *counts.entry(word.as_str()).or_default() += 1;
    }
    counts
}

//! A list item with a box, as a task: its id, its title, and what its marks say.

use super::{Item, wording};
use crate::util::markdown;
use crate::util::text::{self, regex};

/// How a task stands to the one before it, among those of one parent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Pace {
    /// Nothing is said, so only phases order it.
    Free,
    /// It is numbered, and so comes after.
    InTurn,
    /// It is marked `[P]`, and runs with its neighbours that are.
    Parallel,
}

pub(super) struct Checkbox<'a> {
    /// What is between the brackets.
    mark: &'a str,
    /// Kiro writes `[ ]*` for an optional task.
    is_starred: bool,
    text: &'a str,
}

impl<'a> Checkbox<'a> {
    pub fn of(entry: &'a markdown::Item) -> Option<Self> {
        let checkbox = match entry.checked {
            Some(done) => Self {
                mark: if done { "x" } else { " " },
                is_starred: false,
                text: &entry.text,
            },
            None => {
                let found =
                    regex!(r"^\[([ xX~/>!?-]?)\](\\?\*\s|\s|\b)\s*").captures(&entry.text)?;
                Self {
                    mark: found.get(1)?.as_str(),
                    is_starred: found[2].contains('*'),
                    text: &entry.text[found[0].len()..],
                }
            }
        };
        Some(checkbox).filter(|checkbox| !checkbox.text.is_empty())
    }

    pub fn pace(&self) -> Pace {
        if regex!(r"^\S*\s*(\[US\d+\]\s*)?(\[P\]|\(P\))").is_match(self.text) {
            Pace::Parallel
        } else if regex!(r"^\W*(T\d{3}|\d+\.[\d.]*\s)").is_match(self.text) {
            Pace::InTurn
        } else {
            Pace::Free
        }
    }

    pub fn item(&self) -> Item {
        let item = named(self.text);
        // Kiro, which numbers its tasks, marks those that are begun. Others mean "dropped" by it.
        let is_begun = ["-", "~", "/"].contains(&self.mark) && self.pace() != Pace::Free;
        let set_aside = match self.mark {
            _ if self.is_starred => Some("the plan marks it as optional".to_owned()),
            _ if wording::sets_aside(&item.title) => {
                Some("the plan marks it as not for now".to_owned())
            }
            "" | " " | "x" | "X" => None,
            _ if is_begun => None,
            mark => Some(format!("its box is `[{mark}]`, neither open nor done")),
        };
        let state = match self.mark {
            "x" | "X" => "done",
            _ if is_begun => "in progress",
            _ => "open",
        };

        Item {
            state: state.to_owned(),
            group: "PLAN".to_owned(),
            set_aside,
            ..item
        }
    }
}

fn named(source: &str) -> Item {
    let id_of = |id: &str| {
        id.strip_prefix('#')
            .map_or_else(|| id.to_owned(), |number| format!("PLAN-{number}"))
    };
    let named = regex!(
        r"^(?:\*\*|\[)?(#\d+|T\d{2,}[a-z]?|[A-Z][A-Z0-9]*-\d{2,})(?::?\*\*|\])?[:.]?\s+(?:[-–—] )?"
    )
    .captures(source);
    // `SHA-256 hashing` and `ISO-8601 dates` begin with a word, not an id.
    let named = named.filter(|named| !regex!(r"^(SHA|ISO|UTF|RFC|AES|CRC)-").is_match(&named[1]));
    let rest = &source[named.as_ref().map_or(0, |named| named[0].len())..];
    let rest = regex!(r"^(\[(P|US\d+)\]\s*)+").replace(rest, "");
    let spec = regex!(r"\s*\(specs?: *([^)]+)\)");
    let first_line = spec
        .replace_all(rest.lines().next().unwrap_or_default(), "")
        .replace("**", "");
    let title = match first_line.split_once(" — ") {
        Some((lead, _)) if first_line.len() > 100 && lead.len() > 15 => lead,
        _ => &first_line,
    };
    let stated = regex!(r"(?i)depends on:? *((?:(?:#|T|[A-Z][A-Z0-9]*-)\d+[a-z]?(?:[, ]|and)*)+)")
        .captures_iter(&rest);
    let ids = |list: regex_lite::Captures<'_>| -> Vec<String> {
        list[1]
            .split([',', ' '])
            .filter(|word| word.contains(|c: char| c.is_ascii_digit()))
            .map(id_of)
            .collect()
    };

    Item {
        id: named.map(|named| id_of(&named[1])).unwrap_or_default(),
        title: text::fit(title, 200),
        waits_for: stated.flat_map(ids).collect(),
        docs: spec
            .captures_iter(&rest)
            .flat_map(|found| {
                found[1]
                    .split(',')
                    .map(|doc| doc.trim().to_owned())
                    .collect::<Vec<_>>()
            })
            .collect(),
        description: rest.into_owned(),
        ..Item::default()
    }
}

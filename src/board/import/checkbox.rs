//! A list item with a box, as a task: its id, its title, and what its marks say.

use super::Item;
use super::wording::{self, Number};
use crate::util::markdown;
use crate::util::text::{self, regex};

const ID: &str =
    r"^(?:\*\*|\[)?(#\d+|T\d{2,}[a-z]?|[A-Z][A-Z0-9]*-\d{2,})(?::?\*\*|\])?[:.]?\s+(?:[-–—] )?";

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

pub(super) struct Checkbox {
    /// What is between the brackets.
    mark: String,
    /// Kiro writes `[ ]*` for an optional task.
    is_starred: bool,
    /// With the plain items below it.
    pub text: String,
    /// The place of the box that it lies within.
    pub parent: Option<usize>,
}

impl Checkbox {
    pub fn all(text: &str) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        // For each list item, the box that it is or lies within.
        let mut owners: Vec<Option<usize>> = Vec::new();

        for entry in markdown::items(text) {
            let mut owner = entry.parent.and_then(|parent| owners[parent]);
            if let Some(mut checkbox) = Self::of(&entry, owner) {
                // Kiro may tick a copy of a line, and leave the line itself open.
                let is_copy = |last: &Self| last.text == checkbox.text && last.parent == owner;
                if let Some(copy) = all.pop_if(|last| last.is_numbered() && is_copy(last)) {
                    checkbox.mark = checkbox.mark.max(copy.mark);
                }
                owner = Some(all.len());
                all.push(checkbox);
            } else if let Some(owner) = owner {
                all[owner].text += &format!("\n- {}", entry.text);
            }
            owners.push(owner);
        }
        all
    }

    pub fn of(entry: &markdown::Item, parent: Option<usize>) -> Option<Self> {
        let usual = entry.checked.map(|done| if done { "[x] " } else { "[ ] " });
        let source = format!("{}{}", usual.unwrap_or_default(), entry.text);
        let shape = regex!(r"(?s)^(?:\*\*)?\[([ xX~/>!?-]?)\](\\?\*\s|\s|\b)\s*(\S.*)");
        let found = shape.captures(&source)?;
        Some(Self {
            mark: found[1].to_lowercase(),
            is_starred: found[2].contains('*'),
            text: found[3].to_owned(),
            parent,
        })
    }

    pub fn is_done(&self) -> bool {
        self.mark == "x"
    }

    pub fn is_numbered(&self) -> bool {
        self.pace() != Pace::Free || regex!(ID).is_match(&self.text)
    }

    /// Whether it begins as `Step 1:` does, in any language.
    pub fn is_first_step(&self) -> bool {
        let number = Number::of(&self.text).filter(|it| it.is_marked && !it.is_task());
        number.is_some_and(|it| it.value == "1" && !it.label.is_empty())
            && !regex!(r"^\W*\w+1").is_match(&self.text)
    }

    pub fn pace(&self) -> Pace {
        let numbered = regex!(concat!(
            r"^\W*(T\d{3}|\d+\.[\d.]*\s|\d\d-\d\d[-:])",
            r"|^[^\s\d]+ \d\d?(\.\d+)*\**([:：]| [–—-] )"
        ));
        if regex!(r"^\S*\s*(\[US\d+\]\s*)?(\[P\]|\(P\))").is_match(&self.text) {
            Pace::Parallel
        } else if numbered.is_match(&self.text) {
            Pace::InTurn
        } else {
            Pace::Free
        }
    }

    pub fn item(&self) -> Item {
        let item = named(&self.text);
        // Kiro, which numbers its tasks, marks those that are begun. Others mean "dropped" by it.
        let is_begun = ["-", "~", "/"].contains(&&*self.mark) && self.pace() != Pace::Free;
        let set_aside = match &*self.mark {
            _ if self.is_starred => Some("the plan marks it as optional".to_owned()),
            _ if wording::sets_aside(&item.title) => Some(wording::PUT_OFF.to_owned()),
            "" | " " | "x" => None,
            _ if is_begun => None,
            mark => Some(format!("its box is `[{mark}]`, neither open nor done")),
        };
        let state = match &*self.mark {
            "x" => "done",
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
    let id_of = |id: &str| id.replace('#', "PLAN-");
    let named = regex!(ID).captures(source);
    // `SHA-256 hashing` and `ISO-8601 dates` begin with a word, not an id.
    let named = named.filter(|named| !regex!(r"^(SHA|ISO|UTF|RFC|AES|CRC)-").is_match(&named[1]));
    let rest = &source[named.as_ref().map_or(0, |named| named[0].len())..];
    let rest = regex!(r"^(\[(P|US\d+)\]\s*)+").replace(rest, "");
    let spec = regex!(r"\s*\(specs?: *([^)]+)\)");
    let first_line = rest.lines().next().unwrap_or_default();
    let first_line = spec.replace_all(first_line, "").replace("**", "");
    let title = match first_line.split_once(" — ") {
        Some((lead, _)) if first_line.len() > 100 && lead.len() > 15 => lead,
        _ => &first_line,
    };
    let stated = regex!(r"(?i)depends on:? *((?:(?:#|T|[A-Z][A-Z0-9]*-)\d+[a-z]?(?:[, ]|and)*)+)");
    let lists = stated.captures_iter(&rest).filter_map(|found| found.get(1));
    let ids = lists.flat_map(|list| list.as_str().split([',', ' ']));
    let ids = ids.filter(|word| word.contains(|c: char| c.is_ascii_digit()));
    let specs = spec.captures_iter(&rest).filter_map(|found| found.get(1));
    let docs = specs.flat_map(|list| list.as_str().split(','));

    Item {
        id: named.map(|named| id_of(&named[1])).unwrap_or_default(),
        title: text::fit(title, 200),
        waits_for: ids.map(id_of).collect(),
        docs: docs.map(|doc| doc.trim().to_owned()).collect(),
        description: rest.to_string(),
        ..Item::default()
    }
}

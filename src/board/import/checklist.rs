//! Markdown checklists: `fix_plan.md`, `IMPLEMENTATION_PLAN.md`, Spec Kit's `tasks.md`.

use super::{Item, Parent, Source, priority, slug};
use crate::util::markdown;
use crate::util::text::{self, regex};

pub fn read(text: &str) -> Source {
    let mut source = Source::default();
    let text = &markdown::tidy(text);
    let mut headings: Vec<(usize, &str)> = Vec::new();
    for section in markdown::sections(text) {
        headings.retain(|(level, _)| *level < section.level);
        headings.push((section.level, section.heading));
        let above = || headings.iter().rev().map(|(_, heading)| *heading);
        let is_priority = |heading: &&str| {
            regex!(r"(?i)^\W*(\w+ priority|priority\W+\w+|p[0-4]\b|critical\W*$)").is_match(heading)
        };
        let level = above().filter(is_priority).find_map(priority);
        let phase = above().find_map(|h| {
            regex!(r"(?i)^\W*((phase|milestone|stage|sprint|step) +\d+|M\d+)\b").captures(h)
        });
        let group = phase.map_or_else(|| "PLAN".to_owned(), |phase| slug(&phase[1]));
        // For each list item, the task that it is or lies within.
        let mut owners: Vec<Option<usize>> = Vec::new();
        for entry in markdown::items(section.body) {
            let owner = entry.parent.and_then(|parent| owners[parent]);
            match (entry.checked, owner) {
                (Some(done), _) if !entry.text.is_empty() => {
                    let state = done.to_string();
                    let parent = owner.map(Parent::Item);
                    source.items.push(Item {
                        state,
                        priority: level,
                        group: group.clone(),
                        parent,
                        ..item(&entry.text)
                    });
                    owners.push(Some(source.items.len() - 1));
                    continue;
                }
                (_, Some(owner)) => {
                    source.items[owner].description += &format!("\n- {}", entry.text)
                }
                _ if regex!(r"^\[[-~/>!?]\] ").is_match(&entry.text) => {
                    source.lose("items whose box is neither `[ ]` nor `[x]`")
                }
                _ => {}
            }

            owners.push(owner);
        }
    }
    source
}

fn item(source: &str) -> Item {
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
        Some((lead, _)) if first_line.len() > 100 => lead,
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

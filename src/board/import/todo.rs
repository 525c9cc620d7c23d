//! A folder in which each file is a task and its name holds its state: `004-chat.pending.md`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Item, Source, natural, priority, slug, take_criteria};
use crate::util::error::Result;
use crate::util::text::regex;
use crate::util::{files, markdown};

/// From the first state to the furthest.
const STATES: [&str; 5] = ["pending", "blocked", "processing", "completed", "done"];

/// A file's name without its state and claim, and how far along it is.
pub fn state_of(name: &str) -> Option<(&str, usize)> {
    let (stem, state) = name.strip_suffix(".md")?.rsplit_once('.')?;
    let stem = regex!(r"(\.[0-9a-f]{8})+$")
        .find(stem)
        .map_or(stem, |claim| &stem[..claim.start()]);
    Some((stem, STATES.iter().position(|known| *known == state)?))
}

pub fn is_folder(folder: &Path) -> bool {
    files::entries(folder)
        .iter()
        .any(|path| state_of(&files::name_of(path)).is_some())
}

pub fn read(path: &Path) -> Result<Source> {
    let mut source = Source::default();
    let finished = [
        files::entries(&path.join("done")),
        files::entries(&path.join("../done")),
    ]
    .concat();
    let listed = if path.is_dir() {
        files::entries(path)
    } else {
        vec![path.to_owned()]
    };

    let mut furthest: BTreeMap<String, (usize, String, &PathBuf)> = BTreeMap::new();
    for file in listed.iter().chain(&finished).filter(|file| file.is_file()) {
        let name = files::name_of(file);
        let moved = finished
            .contains(file)
            .then(|| name.strip_suffix(".md"))
            .flatten()
            .filter(|stem| *stem != "README");
        let Some((stem, state)) = state_of(&name).or(moved.map(|stem| (stem, 0))) else {
            source.lost.extend(
                (!name.starts_with('.'))
                    .then(|| (format!("{name}, which has no state in its name"), 1)),
            );
            continue;
        };

        let found = (
            if moved.is_some() {
                STATES.len() - 1
            } else {
                state
            },
            stem.to_owned(),
            file,
        );
        furthest
            .entry(natural(stem))
            .and_modify(|known| *known = found.clone().max(known.clone()))
            .or_insert(found);
    }

    let number = |stem: &str| {
        regex!(r"^(\d{1,6})([-_ ]|$)")
            .captures(stem)
            .and_then(|n| n[1].parse::<u32>().ok())
    };

    let id = |stem: &str| {
        number(stem).map_or_else(
            || format!("TODO-{}", slug(stem)),
            |n| format!("TODO-{n:03}"),
        )
    };

    for (state, stem, file) in furthest.values() {
        let text = markdown::tidy(&files::read(file)?);
        let sections = markdown::sections(&text);
        let heading = sections.iter().find(|section| section.level > 0);
        let title = heading.map_or(stem.as_str(), |section| section.heading);
        let (mut criteria, description) =
            take_criteria(&heading.map_or(text.clone(), |h| text.replacen(h.whole, h.body, 1)));
        if criteria.is_empty() {
            criteria = markdown::items(&text)
                .into_iter()
                .filter(|item| item.checked.is_some())
                .map(|item| item.text)
                .collect();
        }

        let mut waits_for = Vec::new();
        let lines = sections
            .iter()
            .filter(|section| section.is("dependenc"))
            .flat_map(|section| section.body.lines());
        for line in lines.filter(|line| !regex!(r"(?i)^\W*(none|no dep)").is_match(line)) {
            let by_number = regex!(r"(?i)\btask #?(\d+)|^\W*(\d{3})\b").captures_iter(line);
            waits_for.extend(by_number.filter_map(|n| Some(id(n.get(1).or(n.get(2))?.as_str()))));
            let stems = furthest
                .values()
                .map(|(_, other, _)| other)
                .filter(|other| *other != stem && other.contains('-'));
            waits_for.extend(
                stems
                    .filter(|other| line.contains(other.as_str()))
                    .map(|other| id(other)),
            );
        }

        source.items.push(Item {
            id: id(stem),
            title: regex!(r"(?i)^task( #?\d+)?: *")
                .replace(title, "")
                .into_owned(),
            state: STATES[*state].to_owned(),
            priority: sections
                .iter()
                .find(|section| section.heading.eq_ignore_ascii_case("priority"))
                .and_then(|s| priority(s.body)),
            group: "TODO".to_owned(),
            description,
            waits_for,
            criteria,
            ..Item::default()
        });
    }

    Ok(source)
}

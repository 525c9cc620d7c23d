//! A folder in which each file is a task and its name holds its state: `004-chat.pending.md`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Item, Source, natural, priority, slug, take_criteria_or_boxes};
use crate::util::error::Result;
use crate::util::files;
use crate::util::markdown::{self, Section};
use crate::util::text::regex;

/// From the first state to the furthest.
const STATES: [&str; 5] = ["pending", "blocked", "processing", "completed", "done"];

/// A file's name without its state and claim, and how far along it is.
pub fn state_of(name: &str) -> Option<(&str, usize)> {
    let (stem, state) = name.strip_suffix(".md")?.rsplit_once('.')?;
    let claim = regex!(r"(\.[0-9a-f]{8})*$").find(stem)?;
    let state = STATES.iter().position(|known| *known == state)?;
    Some((&stem[..claim.start()], state))
}

pub fn is_folder(folder: &Path) -> bool {
    let has_state = |path: &PathBuf| state_of(&files::name_of(path)).is_some();
    files::entries(folder).iter().any(has_state)
}

pub fn read(path: &Path) -> Result<Source> {
    let mut source = Source::default();
    let finished = ["done", "../done"].map(|folder| files::entries(&path.join(folder)));
    let finished = finished.concat();
    let listed = [vec![path.to_owned()], files::entries(path)].concat();

    let mut furthest: BTreeMap<String, (usize, String, &PathBuf)> = BTreeMap::new();
    for file in listed.iter().chain(&finished).filter(|file| file.is_file()) {
        let name = files::name_of(file);
        let is_moved = finished.contains(file) && name != "README.md";
        let (stem, state) = match (state_of(&name), name.strip_suffix(".md")) {
            (Some((stem, _)), _) | (_, Some(stem)) if is_moved => (stem, STATES.len() - 1),
            (Some(named), _) => named,
            _ if name.starts_with('.') => continue,
            _ => {
                source.lose(format!("{name}, which has no state in its name"), 1);
                continue;
            }
        };

        let found = (state, stem.to_owned(), file);
        let known = furthest.entry(natural(stem)).or_insert(found.clone());
        *known = found.max(known.clone());
    }

    let stems: Vec<&str> = furthest.values().map(|(_, stem, _)| &**stem).collect();
    for (state, stem, file) in furthest.values() {
        let text = markdown::tidy(&files::read(file)?);
        source.items.push(item(&text, stem, STATES[*state], &stems));
    }
    Ok(source)
}

fn id(stem: &str) -> String {
    match regex!(r"^0*(\d{1,6})([-_ ]|$)").captures(stem) {
        Some(number) => format!("TODO-{:0>3}", &number[1]),
        None => format!("TODO-{}", slug(stem)),
    }
}

/// `stems` are the names of all the tasks, by which one may wait for another.
fn item(text: &str, stem: &str, state: &str, stems: &[&str]) -> Item {
    let sections = markdown::sections(text);
    let heading = sections.iter().find(|section| section.level > 0);
    let title = heading.map_or(stem, |section| section.heading);
    let rest = heading.map_or(text.to_owned(), |it| text.replacen(it.whole, it.body, 1));
    let (criteria, description) = take_criteria_or_boxes(&rest);

    let mut waits_for = Vec::new();
    let stated = sections.iter().filter(|section| section.is("dependenc"));
    let lines = stated.flat_map(|section| section.body.lines());
    for line in lines.filter(|line| !regex!(r"(?i)^\W*(none|no dep)").is_match(line)) {
        let by_number = regex!(r"(?i)\btask #?(\d+)|^\W*(\d{3})\b").captures_iter(line);
        waits_for.extend(by_number.filter_map(|n| Some(id(n.get(1).or(n.get(2))?.as_str()))));
        let is_named = |other: &&str| *other != stem && other.contains('-') && line.contains(other);
        waits_for.extend(stems.iter().copied().filter(is_named).map(id));
    }

    let is_rank = |section: &&Section<'_>| section.heading.eq_ignore_ascii_case("priority");
    let rank = sections.iter().find(is_rank);
    Item {
        id: id(stem),
        title: regex!(r"(?i)^task( #?\d+)?: *").replace(title, "").into(),
        state: state.to_owned(),
        priority: rank.and_then(|section| priority(section.body)),
        group: "TODO".to_owned(),
        description,
        waits_for,
        criteria,
        ..Item::default()
    }
}

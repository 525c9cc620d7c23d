//! Markdown plans: makes tasks of the headings and boxes that [`Outline`] finds to be the work.

use foldhash::HashMap;

use super::checkbox::{Checkbox, Pace};
use super::outline::{Outline, Part, Role};
use super::sequence::Sequence;
use super::wording::{self, Number};
use super::{Item, NO_CHECKS, Parent, Source, details, gsd, prd, priority, slug, status};
use crate::board::Status;
use crate::util::error::Result;
use crate::util::markdown::{self, CAPTION};
use crate::util::text::{self, regex};

/// Each feature of Spec Kit has a file of this name, whose ids begin again at `T001`.
pub(super) const SPEC_KIT: &str = "tasks.md";

/// The plan's own file.
#[derive(Debug, Default)]
pub struct Origin {
    pub name: String,
    /// From the top of the repository, if it lies within.
    pub path: Option<String>,
    /// GSD writes a summary beside a plan once that is carried out.
    pub has_summary: bool,
}

impl Origin {
    /// What the ids of its tasks begin with: `DARK-MODE`, for `2026-01-05-dark-mode-plan.md`.
    fn series(&self) -> String {
        let name = slug(self.name.rsplit_once('.').map_or("", |(stem, _)| stem));
        let is_telling = |word: &&str| {
            word.starts_with(char::is_alphabetic)
                && !["PLAN", "IMPLEMENTATION", "TASKS", "ADD", "THE"].contains(word)
        };

        let words: Vec<&str> = name.split(['-', '_']).filter(is_telling).take(2).collect();
        let series = Some(words.join("-")).filter(|series| !series.is_empty());
        series.unwrap_or("PLAN".to_owned())
    }
}

/// The tasks of one parent, or of none, so far.
#[derive(Default)]
struct Row {
    sequence: Sequence,
    latest: Option<(Pace, Option<usize>)>,
}

struct Reader<'a> {
    origin: &'a Origin,
    outline: &'a Outline<'a>,
    source: Source,
    rows: HashMap<Option<usize>, Row>,
    /// The open tasks that have a number, for `1.2` to find `1`.
    numbered: HashMap<String, usize>,
}

pub fn read(text: &str, origin: &Origin) -> Result<Source> {
    let text = markdown::with_nested_fences(&markdown::tidy(text));
    let (matter, body) = match markdown::front_matter(&text) {
        Ok((matter, body)) if matter.is_object() => (matter, body),
        Err(error) if text.contains("\ntodos:") => return Err(error),
        _ => (serde_json::Value::Null, &*text),
    };

    let gsd = || gsd::read(&text, &origin.name, origin.has_summary);
    let mut source = match prd::read_cursor(&matter)?.or_else(gsd) {
        Some(source) => source,
        None => Reader::read(&Outline::of(body)?, origin),
    };

    for item in &mut source.items {
        item.docs.extend(origin.path.clone());
    }
    if origin.path.is_none() {
        source.lose(
            "the text around the tasks, as the plan is no file of this repository",
            1,
        );
    }
    Ok(source)
}

impl<'a> Reader<'a> {
    fn read(outline: &'a Outline<'a>, origin: &'a Origin) -> Source {
        let mut reader = Self {
            origin,
            outline,
            source: Source::default(),
            rows: HashMap::default(),
            numbered: HashMap::default(),
        };
        let mut commands = Vec::new();

        for (at, part) in outline.parts.iter().enumerate() {
            let section = &part.section;
            let is_heading = (2..CAPTION).contains(&section.level);
            let is_text = |at: &usize| !outline.holds_work(*at) && !outline.has_boxes(*at);
            let is_left = is_heading && is_text(&at) && !part.path.get(1).is_some_and(is_text);
            match (part.role, &part.number) {
                (Role::Task, Some(number)) => reader.task(at, number),
                (Role::WithinTask, _) => {}
                _ if is_heading && wording::lists_commands(section.heading) => {
                    commands.extend(details::commands(section.body))
                }
                _ if part.has_task_boxes => reader.boxes(at),
                _ if !part.boxes.is_empty() => {
                    let what = format!("boxes under {}, which are no tasks", part.name());
                    reader.source.lose(what, part.boxes.len());
                }
                _ if is_left => reader.source.left.push(part.name()),
                _ => {}
            }
        }

        for item in &mut reader.source.items {
            item.commands.extend(commands.iter().cloned());
        }
        reader.source
    }

    fn id_of(&self, number: &str) -> String {
        match number {
            id if regex!(r"^(US-|TASK-|STORY-|T-?)\d").is_match(id) => id.to_owned(),
            number if !number.is_ascii() => String::new(),
            number => format!("{}-{:0>2}", self.origin.series(), number.to_uppercase()),
        }
    }

    fn task(&mut self, at: usize, number: &Number<'_>) {
        let part = &self.outline.parts[at];
        let heading = part.section.heading;
        let below = self.outline.whole(at)[1..].iter();
        let below = below.take_while(|inner| inner.role == Role::WithinTask);
        let mut body = part.section.body.to_owned();
        body.extend(below.map(|inner| inner.section.whole));
        let body = regex!(r"(\n\s*---+)*\s*$").replace(&body, "");

        let stated = regex!(r"(?im)^\W*(?:depends on|dependencies|blocked by)\W*:(.*)$");
        let named = regex!(r"\b((?:US-|TASK-|STORY-|T-?)\d+)|(?i:tasks?|and|,) #?(\d+(?:\.\d+)*)");
        let list = stated.captures(&body).and_then(|stated| stated.get(1));
        let waits_for = named
            .captures_iter(list.map_or("", |list| list.as_str()))
            .filter_map(|named| Some(self.id_of(named.get(1).or(named.get(2))?.as_str())));

        let title = regex!(r"^\d+[.):] |\*\*|~~|✅|\[P\]").replace_all(number.title, "");
        let is_aside = wording::sets_aside(number.title)
            || wording::sets_aside(heading)
            || wording::opens_by_setting_aside(&body);
        let item = Item {
            id: self.id_of(number.value),
            title: text::fit(&title, 200),
            state: state_of(heading, &body),
            set_aside: is_aside.then(|| wording::PUT_OFF.to_owned()),
            group: self.origin.series(),
            waits_for: waits_for.collect(),
            description: body.trim().to_owned(),
            ..Item::default()
        };

        if !number.label.is_empty() && !number.is_task() {
            self.source.whole.push(part.name());
        }
        let parallel = heading.contains("[P]").then_some(Pace::Parallel);
        self.add(at, item, None, parallel.unwrap_or(Pace::InTurn));
    }

    fn boxes(&mut self, at: usize) {
        let part = &self.outline.parts[at];
        let mut plain = markdown::items(part.section.body);
        plain.retain(|entry| entry.parent.is_none() && Checkbox::of(entry, None).is_none());
        let what = format!("items without a box under {}", part.name());
        self.source.lose(what, plain.len());

        let first = self.source.items.len();
        for (checkbox, place) in part.boxes.iter().zip(first..) {
            let item = checkbox.item();
            let pace = match checkbox.pace() {
                Pace::Free if self.outline.is_story => Pace::InTurn,
                pace => pace,
            };
            let number = regex!(r"^\d+(\.\d+)*").find(&item.title);
            let number = number.filter(|_| pace != Pace::Free).map(|it| it.as_str());
            let above = number.and_then(|number| number.rsplit_once('.'));
            let by_number = above.and_then(|(above, _)| self.numbered.get(above).copied());

            if let Some(number) = number {
                self.numbered.remove(number);
                if !checkbox.is_done() {
                    self.numbered.insert(number.to_owned(), place);
                }
            }
            let parent = checkbox.parent.map(|parent| first + parent);
            self.add(at, item, parent.or(by_number), pace);
        }
    }

    /// BMAD numbers a story's criteria, and a task cites them as in `(AC: 2, 4-6)`.
    fn cited_criteria(&self, title: &str) -> Option<Vec<String>> {
        let cited = regex!(r"\(ACs?\b[^)]*\)").find(title)?.as_str();
        let is_list = |part: &&Part<'_>| wording::lists_criteria(part.section.heading);
        let mut all = markdown::items(self.outline.parts.iter().find(is_list)?.section.body);
        all.retain(|entry| entry.parent.is_none());

        let mut criteria = Vec::new();
        for range in regex!(r"(\d+)(?:[-–](\d+))?").captures_iter(cited) {
            let first: usize = range[1].parse().ok()?;
            let last: usize = range.get(2).or(range.get(1))?.as_str().parse().ok()?;
            criteria.extend(all.get(first.checked_sub(1)?..last)?);
        }
        Some(criteria.iter().map(|it| text::line(&it.text)).collect())
    }

    /// Adds an item of the part `at`, with what the headings above it say.
    fn add(&mut self, at: usize, mut item: Item, parent: Option<usize>, pace: Pace) {
        let above = || self.outline.above(at);
        let stages = || above().filter(|part| part.role == Role::Stage);
        let stage = stages().next().map(|stage| stage.path[0]);
        let ranked = self.outline.under(at, wording::states_priority);
        item.priority = ranked.and_then(priority);
        item.parent = parent.map(Parent::Item);
        item.group = stages().find_map(group_of).unwrap_or(item.group);
        if above().any(|part| part.is_ticked) {
            item.state = "done".to_owned();
        }
        if let Some(heading) = self.outline.under(at, wording::sets_section_aside) {
            let heading = text::fit(heading, 60);
            item.set_aside = Some(format!("the plan has it under `{heading}`"));
        }

        let left_out = details::fill(&mut item);
        self.source.lose(NO_CHECKS, left_out);
        item.criteria = self.cited_criteria(&item.title).unwrap_or(item.criteria);
        if self.origin.name == SPEC_KIT && regex!(r"^T\d{3}").is_match(&item.id) {
            item.files.extend(details::paths_in_title(&item.title));
        }

        if pace != Pace::Free || (stage.is_some() && parent.is_none()) {
            // Spec Kit has a story's tests under one heading, and what they test under the next.
            let is_parallel_box =
                pace == Pace::Parallel && self.outline.parts[at].role != Role::Task;
            let place = Some((pace, if is_parallel_box { Some(at) } else { stage }));

            let row = self.rows.entry(parent).or_default();
            if pace == Pace::InTurn || row.latest != place {
                row.sequence.begin_step();
            }
            row.latest = place;
            row.sequence.add(self.source.items.len(), &mut item);
        }
        self.source.items.push(item);
    }
}

/// `PHASE-2`, of `Phase 2: Storage`. A group's name holds only ASCII.
fn group_of(stage: &Part<'_>) -> Option<String> {
    let Number { label, value, .. } = stage.number.as_ref()?;
    match label.len() {
        0 => None,
        1 => Some(format!("{label}{value}")),
        _ if label.is_ascii() => Some(format!("{label} {value}")),
        _ => Some(format!("stage {value}")),
    }
}

/// A task heading's state: from its own mark, a `Status:` line, or the boxes of its steps.
fn state_of(heading: &str, body: &str) -> String {
    let entries = markdown::items(body);
    let boxes: Vec<bool> = entries.iter().filter_map(|entry| entry.checked).collect();

    if wording::says_done(heading) || (!boxes.is_empty() && !boxes.contains(&false)) {
        return "done".to_owned();
    }
    let known = wording::stated_status(body).filter(|word| status(word) != Some(Status::Todo));
    known.unwrap_or_default().to_owned()
}

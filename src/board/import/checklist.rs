//! Markdown plans. Where there are headings such as `### Task 3: …`, those are the tasks. Elsewhere
//! each checkbox is one, as in `fix_plan.md` and the `tasks.md` of Spec Kit and Kiro.

use foldhash::HashMap;

use super::checkbox::{Checkbox, Pace};
use super::sequence::Sequence;
use super::wording::TaskHeading;
use super::{Item, NO_CHECKS, Parent, Source, details, priority, slug, status, wording};
use crate::board::Status;
use crate::util::markdown::{self, Section};
use crate::util::text::{self, regex};

/// Each feature of Spec Kit has a file of this name, whose ids begin again at `T001`.
pub(super) const SPEC_KIT: &str = "tasks.md";

/// The plan's own file.
#[derive(Debug, Default)]
pub struct Origin {
    pub name: String,
    /// From the top of the repository, if it lies within.
    pub path: Option<String>,
}

impl Origin {
    /// What the ids of its tasks begin with: `DARK-MODE`, for `2026-01-05-dark-mode-plan.md`.
    fn series(&self) -> String {
        let name = slug(self.name.rsplit_once('.').map_or("", |(stem, _)| stem));
        let is_telling = |word: &&str| {
            word.starts_with(char::is_alphabetic)
                && !["PLAN", "IMPLEMENTATION", "TASKS", "ADD", "THE"].contains(word)
        };

        match name
            .split(['-', '_'])
            .filter(is_telling)
            .take(2)
            .collect::<Vec<_>>()
        {
            words if words.is_empty() => "PLAN".to_owned(),
            words => words.join("-"),
        }
    }
}

/// The tasks of one parent, or of none, so far.
#[derive(Default)]
struct Row<'a> {
    sequence: Sequence,
    latest: Option<(Pace, Option<&'a str>)>,
}

struct Reader<'a> {
    origin: &'a Origin,
    source: Source,
    has_task_headings: bool,
    /// The headings above what is being read, outermost first, with their levels.
    headings: Vec<(usize, &'a str)>,
    rows: HashMap<Option<usize>, Row<'a>>,
    /// The open tasks that have a number, for `1.2` to find `1`.
    numbered: HashMap<String, usize>,
    /// The level of the latest task heading, while its neighbours are being read.
    task_level: Option<usize>,
    /// The commands that the plan asks of every task.
    commands: Vec<String>,
}

pub fn read(text: &str, origin: &Origin) -> Source {
    let text = markdown::with_nested_fences(&markdown::tidy(text));
    let sections = markdown::sections(&text);
    let tasks = task_headings(&sections);
    let is_task = |at: &usize| tasks[*at].is_some();
    // A file that is named `# Task 7: …` and has only boxes below is a checklist.
    let is_title = |at: usize| at == 1 && sections[1].level == 1;
    let mut reader = Reader {
        origin,
        source: Source::default(),
        has_task_headings: (0..sections.len()).any(|at| is_task(&at) && !is_title(at)),
        headings: Vec::new(),
        rows: HashMap::default(),
        numbered: HashMap::default(),
        task_level: None,
        commands: Vec::new(),
    };

    let mut next = 0;
    while let Some(section) = sections.get(next) {
        let task = tasks[next].as_ref().filter(|_| reader.has_task_headings);
        next += 1;
        reader.headings.retain(|(level, _)| *level < section.level);
        reader.headings.push((section.level, section.heading));

        let below = (next..sections.len()).take_while(|at| sections[*at].level > section.level);
        let holds_tasks = below.clone().any(|at| is_task(&at));
        let own = &sections[next..next + below.take_while(|at| !is_task(at)).count()];
        if let Some(task) = task
            && !(holds_tasks && section.body.trim().is_empty())
        {
            reader.task(task, section, own);
            next += own.len();
        } else {
            if !holds_tasks {
                reader.note_unread_work(section, own);
            }
            reader.section(section);
        }
    }

    reader.note_fenced_tasks(&text);
    reader.finish()
}

/// For each section, the task that its heading names.
fn task_headings<'a>(sections: &[Section<'a>]) -> Vec<Option<TaskHeading<'a>>> {
    let mut list_level = None;
    let task_of = |section: &Section<'a>| {
        list_level = list_level.filter(|level| section.level > *level);
        let is_listed = list_level.is_some_and(|level| section.level == level + 1);
        if wording::lists_tasks(section.heading) {
            list_level = Some(section.level);
        }

        // Over boxes such as `- [ ] 1.2`, as OpenSpec writes them, a heading only names a group.
        let has_numbered_boxes = || regex!(r"(?m)^\W*\[.\]\W*T?\d").is_match(section.body);
        let numbered = wording::numbered_task(section.heading);
        wording::task(section.heading).or(numbered.filter(|_| is_listed && !has_numbered_boxes()))
    };
    sections.iter().map(task_of).collect()
}

impl<'a> Reader<'a> {
    /// The headings above, innermost first.
    fn above(&self) -> impl Iterator<Item = &'a str> {
        self.headings.iter().rev().map(|(_, heading)| *heading)
    }

    fn phase(&self) -> Option<&'a str> {
        self.above()
            .find(|heading| wording::phase(heading).is_some())
    }

    fn set_aside_by(&self) -> Option<&'a str> {
        let mut sections = self
            .above()
            .filter(|heading| wording::task(heading).is_none());
        sections.find(|heading| wording::sets_section_aside(heading))
    }

    fn id_of(&self, number: &str) -> String {
        match number {
            id if regex!(r"^(US-|TASK-|STORY-|T-?)\d").is_match(id) => id.to_owned(),
            word if word.len() > 3 && word.chars().all(char::is_alphabetic) => {
                format!("{}-{}", self.origin.series(), slug(word))
            }
            number => format!("{}-{number:0>2}", self.origin.series()),
        }
    }

    fn task(&mut self, heading: &TaskHeading<'_>, section: &Section<'_>, below: &[Section<'_>]) {
        self.task_level = Some(section.level);
        let mut body = section.body.to_owned();
        body.extend(below.iter().map(|inner| inner.whole));
        let body = regex!(r"(\n\s*---+)*\s*$").replace(&body, "");

        let stated = regex!(r"(?im)^\W*(?:depends on|dependencies|blocked by)\W*:(.*)$");
        let named = regex!(r"\b((?:US-|TASK-|STORY-|T-?)\d+)|(?i:tasks?|and|,) #?(\d+(?:\.\d+)*)");
        let list = stated.captures(&body).and_then(|stated| stated.get(1));
        let waits_for = named
            .captures_iter(list.map_or("", |list| list.as_str()))
            .filter_map(|named| Some(self.id_of(named.get(1).or(named.get(2))?.as_str())));

        let title = regex!(r"\*\*|~~|✅|\[P\]").replace_all(heading.title, "");
        let is_aside = wording::sets_aside(heading.title)
            || wording::sets_aside(section.heading)
            || wording::opens_by_setting_aside(&body);
        let item = Item {
            id: self.id_of(heading.number),
            title: text::fit(&title, 200),
            state: state_of(section.heading, &body),
            set_aside: is_aside.then(|| "the plan marks it as not for now".to_owned()),
            group: self.origin.series(),
            waits_for: waits_for.collect(),
            docs: Vec::from_iter(self.origin.path.clone()),
            description: body.trim().to_owned(),
            ..Item::default()
        };

        let pace = if section.heading.contains("[P]") {
            Pace::Parallel
        } else {
            Pace::InTurn
        };
        self.add(item, None, pace);
    }

    fn section(&mut self, section: &Section<'_>) {
        if wording::lists_commands(section.heading) {
            self.commands.extend(details::commands(section.body));
            return;
        }

        let heading = text::fit(section.heading, 40);
        let is_aside = self.set_aside_by().is_some();
        let is_beside_tasks = self.has_task_headings && self.phase().is_none() && !is_aside;
        let is_closing = self.above().any(wording::lists_criteria);
        let (work, criteria) = split_off_criteria(section.body);

        if is_closing || is_beside_tasks {
            self.lose_boxes(
                section.body,
                &format!("boxes under `{heading}`, which are no tasks"),
            );
        } else {
            self.lose_boxes(
                &criteria,
                &format!("criteria under `{heading}`, which are no tasks"),
            );
            self.boxes(&work, (is_aside || has_box(&work)).then_some(&heading));
        }
    }

    /// A phase, or a neighbour of the task headings, is likely to be work.
    fn note_unread_work(&mut self, section: &Section<'_>, below: &[Section<'_>]) {
        self.task_level = self.task_level.filter(|level| section.level >= *level);
        let is_among_tasks = self.task_level == Some(section.level)
            && !wording::lists_commands(section.heading)
            && !wording::lists_criteria(section.heading);
        let is_work = is_among_tasks || wording::phase(section.heading).is_some();

        let mut parts = std::iter::once(section).chain(below);
        if is_work && !parts.any(|part| has_box(part.body)) {
            let heading = text::fit(section.heading, 40);
            self.source
                .lose(format!("`{heading}`, which has no box and no task heading"));
        }
    }

    fn lose_boxes(&mut self, text: &str, what: &str) {
        for _ in markdown::items(text).iter().filter_map(Checkbox::of) {
            self.source.lose(what);
        }
    }

    /// With a `heading` to tell of them by, the items without a box are counted as lost.
    fn boxes(&mut self, text: &str, heading: Option<&String>) {
        // Each task, and the place among these of its parent.
        let mut found: Vec<(Item, Pace, Option<usize>)> = Vec::new();
        // For each list item, the task that it is or lies within.
        let mut owners: Vec<Option<usize>> = Vec::new();

        for entry in markdown::items(text) {
            let mut owner = entry.parent.and_then(|parent| owners[parent]);
            match (Checkbox::of(&entry), owner, heading) {
                (Some(checkbox), ..) => {
                    found.push((checkbox.item(), checkbox.pace(), owner));
                    owner = Some(found.len() - 1);
                }
                (None, Some(owner), _) => {
                    found[owner].0.description += &format!("\n- {}", entry.text)
                }
                (None, None, Some(heading)) if entry.parent.is_none() => self
                    .source
                    .lose(format!("items without a box under `{heading}`")),
                _ => {}
            }
            owners.push(owner);
        }

        let first = self.source.items.len();
        for (item, pace, parent) in found {
            let number = regex!(r"^\d+(\.\d+)*")
                .find(&item.title)
                .filter(|_| pace != Pace::Free);
            let number = number.map(|number| number.as_str().to_owned());
            let above = number.as_ref().and_then(|number| number.rsplit_once('.'));
            let by_number = above.and_then(|(above, _)| self.numbered.get(above).copied());

            if let Some(number) = number {
                self.numbered.remove(&number);
                if status(&item.state) != Some(Status::Done) {
                    self.numbered.insert(number, self.source.items.len());
                }
            }
            self.add(item, parent.map(|at| first + at).or(by_number), pace);
        }
    }

    fn add(&mut self, mut item: Item, parent: Option<usize>, pace: Pace) {
        let phase = self.phase();
        let stated = self
            .above()
            .filter(|heading| wording::states_priority(heading));
        item.priority = stated.filter_map(priority).next();
        item.parent = parent.map(Parent::Item);
        if let Some(name) = phase.and_then(wording::phase) {
            item.group = slug(name);
        }
        if let Some(heading) = self.set_aside_by() {
            item.set_aside = Some(format!(
                "the plan has it under `{}`",
                text::fit(heading, 60)
            ));
        }
        let left_out = details::fill(&mut item);
        self.source.lose_many(NO_CHECKS, left_out);
        if self.origin.name == SPEC_KIT && regex!(r"^T\d{3}").is_match(&item.id) {
            item.docs.extend(self.origin.path.clone());
            item.files.extend(details::paths_in_title(&item.title));
        }

        if pace != Pace::Free || (phase.is_some() && parent.is_none()) {
            // Spec Kit has a story's tests under one heading, and what they test under the next.
            let is_parallel_box = pace == Pace::Parallel && !self.has_task_headings;
            let innermost = self.above().next();
            let place = Some((pace, if is_parallel_box { innermost } else { phase }));

            let row = self.rows.entry(parent).or_default();
            if pace == Pace::InTurn || row.latest != place {
                row.sequence.begin_step();
            }
            row.latest = place;
            row.sequence.add(self.source.items.len(), &mut item);
        }
        self.source.items.push(item);
    }

    /// A fence that is never closed hides the tasks after it.
    fn note_fenced_tasks(&mut self, text: &str) {
        let ids: foldhash::HashSet<String> = self
            .source
            .items
            .iter()
            .map(|item| item.id.clone())
            .collect();
        let headings = text.lines().filter_map(|line| line.strip_prefix("##"));

        for heading in headings.filter_map(wording::task) {
            let is_sample = !heading.number.contains(|c: char| c.is_ascii_digit());
            if self.has_task_headings && !is_sample && !ids.contains(&self.id_of(heading.number)) {
                let number = heading.number;
                self.source.lose(format!(
                    "the heading of task {number}, which is empty or in a code block"
                ));
            }
        }
    }

    fn finish(mut self) -> Source {
        for item in &mut self.source.items {
            item.commands.extend(self.commands.iter().cloned());
        }
        if self.has_task_headings && self.origin.path.is_none() {
            self.source
                .lose("the text around the tasks, as the plan is no file of this repository");
        }
        self.source
    }
}

fn has_box(text: &str) -> bool {
    markdown::items(text)
        .iter()
        .any(|entry| Checkbox::of(entry).is_some())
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

/// A section's text, apart from the lists that follow a line such as `**Exit criteria:**`.
fn split_off_criteria(body: &str) -> (String, String) {
    let mut work = String::new();
    let mut criteria = String::new();
    let mut is_inside = false;

    for line in body.split_inclusive('\n') {
        let is_paragraph = !regex!(r"^(\s|([-*+]|\d+[.)])\s)").is_match(line);
        if is_paragraph {
            is_inside = wording::lists_criteria(line.trim());
        }
        if is_inside { &mut criteria } else { &mut work }.push_str(line);
    }
    (work, criteria)
}

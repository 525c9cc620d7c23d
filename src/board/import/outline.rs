//! Finds where a Markdown plan keeps its work, or says why that cannot be told.
//!
//! A box may be a task, a step, a criterion or a question, and the words that say which differ by
//! language. So we go by numbering, by what repeats, and by how much of the text the boxes are.

use std::collections::BTreeMap;

use super::checkbox::Checkbox;
use super::wording::{self, Number};
use crate::util::error::{Error, Result};
use crate::util::markdown::{self, CAPTION, Section};
use crate::util::text::{self, regex};

const LISTED: &str = r"^([-*+] |\d+[.)] |\||```)";
const NUMBERED_ROW: &str = r"^\|\W*[A-Z]{0,4}-?\d[\d.-]*\W*\|";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It is no task itself, though its boxes may be.
    Text,
    /// One task, which takes in the parts below it.
    Task,
    WithinTask,
    /// A numbered group of tasks, which waits for the group before.
    Stage,
}

/// A heading or a caption, with the text up to the next.
pub(super) struct Part<'a> {
    pub section: Section<'a>,
    pub role: Role,
    pub number: Option<Number<'a>>,
    /// This part and those that it lies under, innermost first.
    pub path: Vec<usize>,
    /// The part after the last one below it.
    end: usize,
    pub boxes: Vec<Checkbox>,
    pub has_task_boxes: bool,
    /// Whether an overview has a ticked box for it.
    pub is_ticked: bool,
}

impl Part<'_> {
    pub fn name(&self) -> String {
        match self.section.heading.trim_matches(['*', ':']) {
            "" => "the top of the file".to_owned(),
            heading => format!("`{}`", text::fit(heading, 40)),
        }
    }

    /// Empty for a bare number, and for none.
    pub fn label(&self) -> &str {
        self.number.as_ref().map_or("", |number| &number.label)
    }

    fn lead(&self) -> Vec<String> {
        markdown::before_boxes(self.section.body)
    }

    fn has_ids(&self) -> bool {
        let outermost = || self.boxes.iter().filter(|one| one.parent.is_none());
        outermost().filter(|one| one.is_numbered()).count() * 2 > outermost().count()
    }
}

pub(super) struct Outline<'a> {
    pub parts: Vec<Part<'a>>,
    /// Whether the whole file is one task or story, as in `# Story 1.2: …`.
    pub is_story: bool,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Result<Self> {
        let mut outline = Self::split(text);
        outline.take_named_tasks();
        let has_named_tasks = outline.parts.iter().any(|part| part.role == Role::Task);
        for series in outline.series() {
            outline.take_series(&series, has_named_tasks);
        }

        outline.take_boxes(has_named_tasks)?;
        outline.require_one_account(text)?;
        Ok(outline)
    }

    fn split(text: &'a str) -> Self {
        let mut parts: Vec<Part<'a>> = Vec::new();
        for (at, section) in markdown::outline(text).into_iter().enumerate() {
            let mut path = parts.last().map_or(Vec::new(), |last| last.path.clone());
            path.retain(|above| (1..section.level).contains(&parts[*above].section.level));
            path.iter().for_each(|above| parts[*above].end = at + 1);
            path.insert(0, at);
            parts.push(Part {
                role: Role::Text,
                number: Number::of(section.heading),
                path,
                end: at + 1,
                boxes: Checkbox::all(section.body),
                has_task_boxes: false,
                is_ticked: false,
                section,
            });
        }

        // The file's title is no task, whatever its number.
        let first = parts.iter().position(|part| part.section.level == 1);
        let is_top = |part: &&mut Part<'_>| part.section.level == 1 && part.number.is_some();
        let title = match &mut parts.iter_mut().filter(is_top).collect::<Vec<_>>()[..] {
            [title] if first == Some(title.path[0]) => title.number.take(),
            _ => None,
        };
        let is_story = title.is_some_and(|title| title.is_task());
        Self { parts, is_story }
    }

    /// A part and those that it lies under, innermost first.
    pub fn above(&self, at: usize) -> impl Iterator<Item = &Part<'a>> {
        self.parts[at].path.iter().map(|above| &self.parts[*above])
    }

    /// The innermost heading, from a part upwards, that passes `test`.
    pub fn under(&self, at: usize, test: fn(&str) -> bool) -> Option<&'a str> {
        let mut headings = self.above(at).map(|part| part.section.heading);
        headings.find(|heading| test(heading))
    }

    /// A part and those below it.
    pub fn whole(&self, at: usize) -> &[Part<'a>] {
        &self.parts[at..self.parts[at].end]
    }

    fn select(&self, test: impl Fn(usize, &Part<'a>) -> bool) -> Vec<usize> {
        let all = 0..self.parts.len();
        all.filter(|at| test(*at, &self.parts[*at])).collect()
    }

    pub fn has_boxes(&self, at: usize) -> bool {
        self.whole(at).iter().any(|part| !part.boxes.is_empty())
    }

    pub fn holds_work(&self, at: usize) -> bool {
        self.whole(at).iter().any(|part| part.role != Role::Text)
    }

    fn is_named(&self, at: usize) -> bool {
        let mut below_title = self.above(at).filter(|part| part.section.level > 1);
        below_title.any(|part| wording::lists_tasks(part.section.heading))
    }

    fn is_in_work(&self, at: usize) -> bool {
        self.above(at).any(|part| part.role != Role::Text)
    }

    /// Whether a part has boxes that may be tasks, and are not all questions.
    fn is_list(&self, at: usize) -> bool {
        let part = &self.parts[at];
        let follow_criteria = part.has_ids() && part.lead().iter().any(|it| it.starts_with("- "));
        matches!(part.role, Role::Text | Role::Stage)
            && !part.boxes.iter().all(|one| one.text.ends_with(['?', '？']))
            && (follow_criteria || self.under(at, wording::lists_criteria).is_none())
    }

    fn make_task(&mut self, at: usize) {
        let end = self.parts[at].end;
        let below = self.parts[at + 1..end].iter_mut();
        for part in below.take_while(|part| part.role == Role::Text) {
            part.role = Role::WithinTask;
        }
        self.parts[at].role = Role::Task;
    }

    /// Takes `### Task 3`, and `### 3.` under `## Tasks` unless its boxes have ids, as in OpenSpec.
    fn take_named_tasks(&mut self) {
        let named = self.select(|at, part| {
            let above = self.above(at).nth(1).map_or("", |it| it.section.heading);
            let has_ids = self.whole(at).iter().any(Part::has_ids);
            let is_listed =
                wording::lists_tasks(above) && !has_ids && !regex!("(?i)to-?do").is_match(above);
            let is_named = |it: &Number<'_>| it.is_task() || (is_listed && it.label.is_empty());
            part.section.level < CAPTION && part.number.as_ref().is_some_and(is_named)
        });
        for at in named.into_iter().rev() {
            if !(self.holds_work(at) && self.parts[at].section.body.trim().is_empty()) {
                self.make_task(at);
            }
        }
    }

    /// The headings that count with one label, such as `Etapa 1` and `Etapa 2`, innermost first.
    fn series(&self) -> Vec<Vec<usize>> {
        let mut all: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for at in self.select(|_, part| part.role == Role::Text && part.number.is_some()) {
            let part = &self.parts[at];
            let parent = part.path.get(1).filter(|_| part.label().is_empty());
            let is_rank = wording::states_priority(part.section.heading);
            if !is_rank && self.under(at, wording::lists_criteria).is_none() {
                let key = (part.section.level, part.label(), parent);
                all.entry(key).or_default().push(at);
            }
        }

        let is_marked = |at: usize| self.parts[at].number.iter().any(|it| it.is_marked);
        all.retain(|_, series| series.len() > 1 || is_marked(series[0]));
        all.into_values().rev().collect()
    }

    /// A series with no box may as well be options or risks, so it is left alone.
    fn take_series(&mut self, series: &[usize], has_named_tasks: bool) {
        let mut filled = series.to_vec();
        filled.retain(|at| self.holds_work(*at) || (!has_named_tasks && self.has_boxes(*at)));
        // Bare numbers may be those of chapters, of which only some hold work.
        let is_bare = self.parts[series[0]].label().is_empty();
        let is_mostly_filled = filled.first() == series.first() && filled.len() * 2 > series.len();
        if filled.is_empty() || (is_bare && !is_mostly_filled) {
            return;
        }

        let lists_of = |at: usize| (at..self.parts[at].end).filter(|at| self.is_list(*at));
        let lists = series.iter().map(|at| (*at, lists_of(*at).collect()));
        let mut lists: BTreeMap<usize, Vec<usize>> = lists.collect();
        lists.retain(|_, lists| !lists.is_empty());
        let has_task_boxes = self.are_tasks(&lists);
        let has_ids = lists.values().flatten().any(|at| self.parts[*at].has_ids());

        for &at in series {
            let is_twin = |other: &usize| self.parts[*other].number == self.parts[at].number;
            let is_retold = !filled.contains(&at) && filled.iter().any(is_twin);
            let is_appendix = is_bare && filled.last() < Some(&at);
            // Where tasks have ids, a phase that lists nothing has none.
            let mut lines = self.whole(at).iter().flat_map(Part::lead);
            let is_empty =
                has_task_boxes && has_ids && !lines.any(|line| regex!(LISTED).is_match(&line));
            if self.holds_work(at) || (has_task_boxes && lists.contains_key(&at)) {
                self.parts[at].role = Role::Stage;
            } else if !is_retold && !is_appendix && !is_empty {
                self.make_task(at);
            }
        }
    }

    /// Whether the lists under the headings of a series are plainly tasks. If not, each heading
    /// becomes one task with all of its text, which loses nothing.
    fn are_tasks(&self, lists: &BTreeMap<usize, Vec<usize>>) -> bool {
        let parts = &self.parts;
        let all = || lists.values().flatten().map(|at| &parts[*at]);
        let boxes = |of: usize| lists[&of].iter().flat_map(|at| &parts[*at].boxes);

        // Steps count from 1 under each heading, or one of them recurs under each.
        let begins_anew = |lists: &Vec<usize>| parts[lists[0]].boxes[0].is_first_step();
        let has = |at: usize, text: &str| boxes(at).any(|one| one.text == text);
        let recurs = |one: &Checkbox| lists.len() > 1 && lists.keys().all(|at| has(*at, &one.text));
        let has_steps = lists.keys().take(1).flat_map(|at| boxes(*at)).any(recurs);

        // Criteria follow the work: a longer list, or any text if they have a name that recurs.
        let name = |part: &Part<'_>| part.name().replace(char::is_numeric, "");
        let mut names: BTreeMap<String, usize> = BTreeMap::new();
        all().for_each(|list| *names.entry(name(list)).or_default() += 1);
        let may_be_criteria = |top: usize, at: usize| {
            let mut lines: Vec<String> = parts[top..=at].iter().flat_map(Part::lead).collect();
            lines.retain(|line| !regex!(r"^\*\*[^*]+(:\*\*|\*\*:)").is_match(line));
            let listed = lines.iter().filter(|line| regex!(LISTED).is_match(line));
            let is_field = at != top && names[&name(&parts[at])] > 1;
            let is_first = at == lists[&top][0];
            let is_outweighed = is_first && listed.count() >= boxes(top).count();
            !parts[at].has_ids() && (is_outweighed || is_field && !(is_first && lines.is_empty()))
        };
        let has_criteria = |top: &usize| lists[top].iter().any(|at| may_be_criteria(*top, *at));

        let is_named = all().any(|list| wording::lists_tasks(list.section.heading));
        let may_be_steps = has_steps && !all().any(Part::has_ids);
        !lists.values().all(begins_anew)
            && (is_named || !(may_be_steps || lists.keys().any(has_criteria)))
    }

    /// Decides on the boxes that no task heading has taken in.
    fn take_boxes(&mut self, has_named_tasks: bool) -> Result<()> {
        let mut lists = self.select(|at, _| self.is_list(at));
        lists.retain(|at| self.is_in_work(*at) || !self.take_overview(*at));

        let is_aside = |at: usize| self.under(at, wording::sets_section_aside).is_some();
        let is_story = self.is_story && lists.iter().any(|at| self.is_named(*at));
        let stages = self.select(|_, part| part.role == Role::Stage && !part.label().is_empty());
        let has_frame = stages.len() > 1 || self.parts.iter().any(|part| part.role == Role::Task);
        let has_ids = lists.iter().any(|at| self.parts[*at].has_ids());

        let (mut taken, mut doubtful) = (Vec::new(), Vec::new());
        for at in lists {
            let is_done = self.parts[at].boxes.iter().all(Checkbox::is_done);
            let is_ranked = self.under(at, wording::states_priority).is_some();
            match self.parts[at].has_ids() || self.is_named(at) {
                _ if self.is_in_work(at) || is_aside(at) => taken.push(at),
                true if has_named_tasks && !is_done => doubtful.push(at),
                _ if has_named_tasks || (is_story && !self.is_named(at)) => {}
                false if (has_frame || has_ids) && !is_done && !is_ranked => doubtful.push(at),
                _ => taken.push(at),
            }
        }
        self.refuse("cannot tell whether the boxes here are work", doubtful)?;

        if !has_named_tasks && !has_ids {
            self.require_no_rival(&taken, has_frame)?;
        }
        for at in taken {
            self.parts[at].has_task_boxes = true;
        }
        Ok(())
    }

    /// An overview has a box for each numbered heading. Takes its ticks, if this list is one.
    fn take_overview(&mut self, at: usize) -> bool {
        let heading_of = |one: &Checkbox| {
            let number = Some(Number::of(&one.text)?);
            let is_it = |part: &Part<'_>| part.role != Role::Text && part.number == number;
            Some((self.parts.iter().position(is_it)?, one.is_done()))
        };
        let boxes = self.parts[at].boxes.iter().filter(|it| it.parent.is_none());
        let told: Option<Vec<_>> = boxes.map(heading_of).collect();
        for (heading, is_done) in told.iter().flatten() {
            self.parts[*heading].is_ticked = *is_done;
        }
        told.is_some()
    }

    /// Boxes that the text around them outweighs are only a checklist. A heading or a line before
    /// them weighs as much as a box, and three times that if it is numbered or a table's row.
    fn require_no_rival(&self, lists: &[usize], has_frame: bool) -> Result<()> {
        let is_no_work = |it: &str| wording::lists_criteria(it) || wording::sets_section_aside(it);
        let are_named = lists.iter().any(|at| self.is_named(*at));
        let weight = |at: usize, part: &Part<'_>| {
            let is_beside = are_named && !self.is_named(at);
            if is_beside || self.is_in_work(at) || self.under(at, is_no_work).is_some() {
                return 0;
            }

            let is_before = lists.last() >= Some(&at);
            let is_below = part.section.level > 1;
            let of_line = |line: &String| match regex!(r"^(\d+[.)] |\|)").is_match(line) {
                _ if has_frame => 0,
                true => 1 + 2 * usize::from(is_before),
                // An introduction weighs nothing.
                false => usize::from(is_before && (is_below || line.starts_with(['-', '<']))),
            };
            let of_heading = match part.number {
                _ if self.has_boxes(at) || (has_frame && part.label().is_empty()) => 0,
                Some(_) => 3,
                None => usize::from(is_before && is_below && !part.lead().is_empty()),
            };
            of_heading + part.lead().iter().map(of_line).sum::<usize>()
        };

        let rivals = self.select(|at, part| weight(at, part) > 0);
        let against: usize = rivals.iter().map(|at| weight(*at, &self.parts[*at])).sum();
        let work = self.select(|at, part| lists.contains(&at) || part.role != Role::Text);
        let size = |at: &usize| self.parts[*at].boxes.len().max(1);
        if work.is_empty() || against <= work.iter().map(size).sum() {
            return Ok(());
        }
        let cause = "its boxes look like a checklist, and the work here would be dropped";
        self.refuse(cause, rivals)
    }

    /// The work must be told once, and not in a table or in a code block that was never closed.
    fn require_one_account(&self, text: &str) -> Result<()> {
        let tabled = self.select(|at, part| {
            let mut lines = self.whole(at).iter().flat_map(|it| it.section.body.lines());
            let is_phase = part.role == Role::Task && part.label() != wording::TASK;
            is_phase && lines.any(|line| regex!(NUMBERED_ROW).is_match(line))
        });
        self.refuse("the rows of a table here would be dropped", tabled)?;

        let mut series = self.select(|at, part| {
            let is_outermost = self.above(at).skip(1).all(|it| it.role == Role::Text);
            is_outermost && part.role != Role::Text && !["", wording::TASK].contains(&part.label())
        });
        series.dedup_by_key(|at| self.parts[*at].label());
        if series.len() > 1 {
            self.refuse("cannot tell which of these series is the work", series)?;
        }

        let has = |label: &str, value: u32| {
            let mut work = self.parts.iter().filter_map(|part| part.number.as_ref());
            work.any(|it| it.label == label && it.value.parse() == Ok(value))
        };
        for line in text.lines().filter(|line| line.starts_with("##")) {
            if let Some(Number { label, value, .. }) = Number::of(line)
                && let Ok(value @ 1..) = value.parse()
                && (!label.is_empty() && has(&label, value - 1) && !has(&label, value))
            {
                let cause = format!("`{}` is in a code block, and would be dropped", line.trim());
                return Err(Error::new(cause).hint("close the code block before it"));
            }
        }
        Ok(())
    }

    /// Fails if there are any `parts`, and names them.
    fn refuse(&self, cause: &str, parts: Vec<usize>) -> Result<()> {
        match text::join_limited(parts.iter().map(|at| self.parts[*at].name()), 8) {
            names if names.is_empty() => Ok(()),
            names => Err(Error::new(format!("{cause}: {names}"))),
        }
    }
}

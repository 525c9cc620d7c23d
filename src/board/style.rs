//! Learns how a board is laid out from the tasks near an edit, and writes new values the same way.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use serde_json::Value;

use super::Board;
use super::task::FIELDS;
use crate::util::json::{self, Item, Object};

/// The space inside an array or object: after its opening bracket, between items (with the comma),
/// and at its end.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    pub open: String,
    pub between: String,
    pub close: String,
}

/// The space that ends `gap`, which leaves out any comment before it and all but the last line
/// break.
pub fn space(gap: &str) -> &str {
    let space = &gap[gap.trim_end().len()..];
    let line = space
        .rfind('\n')
        .map(|at| at - usize::from(space[..at].ends_with('\r')));
    &space[line.unwrap_or(0)..]
}

impl Layout {
    fn lines(outer: &str, step: &str) -> Self {
        Self {
            open: format!("{outer}{step}"),
            between: format!(",{outer}{step}"),
            close: outer.to_owned(),
        }
    }

    fn inline(comma: &str) -> Self {
        Self {
            between: comma.to_owned(),
            ..Self::default()
        }
    }

    /// The layout of the array or object that `text` holds, if it has any items.
    fn of(text: &str, items: &[Item], comma: &str) -> Option<Self> {
        let spans: Vec<Range<usize>> = items.iter().map(Item::span).collect();
        Some(Self {
            open: space(&text[..spans.first()?.start]).to_owned(),
            between: Self::separator(text, 0, &spans, 0).unwrap_or_else(|| comma.to_owned()),
            close: space(&text[..text.len() - 1]).to_owned(),
        })
    }

    /// The commonest gap among the items near `at`, so that one stray comma is not copied.
    pub fn separator(
        text: &str,
        bracket: usize,
        items: &[Range<usize>],
        at: usize,
    ) -> Option<String> {
        let near = &items[at.saturating_sub(40)..items.len().min(at + 40)];
        let gap = |pair: &[Range<usize>]| match &text[pair[0].end..pair[1].start] {
            commented if commented.contains('/') => format!(",{}", space(commented)),
            bare => bare.to_owned(),
        };
        let gaps: Vec<String> = near.windows(2).map(gap).collect();
        let commonest = gaps
            .iter()
            .max_by_key(|gap| gaps.iter().filter(|other| other == gap).count())
            .cloned();
        let open = space(&text[bracket..items.first()?.start]);
        commonest.or_else(|| open.contains('\n').then(|| format!(",{open}")))
    }

    fn wrap(&self, brackets: [char; 2], items: Vec<String>) -> String {
        if items.is_empty() {
            return String::from_iter(brackets);
        }

        format!(
            "{}{}{}{}{}",
            brackets[0],
            self.open,
            items.join(&self.between),
            self.close,
            brackets[1]
        )
    }
}

#[derive(Debug)]
pub struct Style<'a> {
    /// The array of tasks, for when it is empty.
    pub tasks: Layout,
    pub task: Layout,
    /// The nearest example of each list that is not empty.
    lists: Vec<(String, Layout)>,
    keys: Vec<String>,
    colon: String,
    comma: &'static str,
    step: String,
    board: &'a str,
}

impl<'a> Style<'a> {
    /// The style of task `at`, and of its neighbours for whatever it gives no example of.
    pub fn near(board: &'a Board, at: usize) -> Self {
        let mut style = Self::of_envelope(board);
        let rows = board.rows();
        let at = at.min(rows.len().saturating_sub(1));
        let around = (0..12)
            .flat_map(|distance| [at.checked_sub(distance), Some(at + distance + 1)])
            .flatten();
        for text in around
            .filter_map(|index| rows.get(index))
            .map(|row| &board.text()[row.span.clone()])
        {
            let members = json::items(text);
            let Some(first) = members
                .first()
                .and_then(|m| Some(&text[m.key.clone()?.end..m.value.start]))
            else {
                continue;
            };

            if style.keys.is_empty() {
                style.colon = if first.contains('/') { ": " } else { first }.to_owned();
                style.comma = if style.colon.ends_with(' ') {
                    ", "
                } else {
                    ","
                };
                style.task = Layout::of(text, &members, style.comma).unwrap_or_default();
                if let Some(step) = style.task.open.strip_prefix(&style.task.close)
                    && style.task.close.contains('\n')
                {
                    style.step = step.to_owned();
                }
            }

            let mut place = 0;
            for member in &members {
                let key = member.name(text).into_owned();
                let value = &text[member.value.clone()];
                if value.starts_with('[') && !style.lists.iter().any(|(known, _)| *known == key) {
                    style.lists.extend(
                        Layout::of(value, &json::items(value), style.comma)
                            .map(|l| (key.clone(), l)),
                    );
                }

                place = 1 + style
                    .keys
                    .iter()
                    .position(|known| *known == key)
                    .unwrap_or_else(|| {
                        style.keys.insert(place, key);
                        place
                    });
            }
        }
        style
    }

    /// A guess from the text around the tasks, for a board that has none.
    fn of_envelope(board: &'a Board) -> Self {
        let before = &board.text()[..board.outline.list.start];
        let line_break = if before.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };

        let line = before.rsplit('\n').next().unwrap_or_default();
        let indent = &line[..line.len() - line.trim_start().len()];
        let step = if indent.is_empty() { "  " } else { indent };
        let minified = before.ends_with(':') && !before.contains('\n');
        let (tasks, task) = if minified {
            (Layout::inline(","), Layout::inline(","))
        } else {
            let tasks = Layout::lines(&format!("{line_break}{indent}"), step);
            (tasks.clone(), Layout::lines(&tasks.open, step))
        };

        let (colon, comma) = if minified { (":", ",") } else { (": ", ", ") };
        let lists = Vec::new();
        let keys = Vec::new();
        Self {
            tasks,
            task,
            lists,
            keys,
            colon: colon.into(),
            comma,
            step: step.into(),
            board: board.text(),
        }
    }

    /// The style for the members of the document itself.
    pub fn top(board: &'a Board) -> Self {
        let style = Self::of_envelope(board);
        let open = style.tasks.close.clone();
        Self {
            task: Layout {
                between: format!(",{open}"),
                open,
                close: String::new(),
            },
            ..style
        }
    }

    pub fn list(&self, key: &str) -> Layout {
        let on_lines = self.task.open.contains('\n');
        let examples = || {
            self.lists
                .iter()
                .filter(|(_, layout)| on_lines || !layout.open.contains('\n'))
        };

        match examples()
            .find(|(known, _)| known == key)
            .or_else(|| examples().next())
        {
            Some((_, layout)) if !layout.open.contains('\n') => layout.clone(),
            _ => self.nested(&self.task.open),
        }
    }

    /// The layout of a container whose own line begins with `outer`.
    fn nested(&self, outer: &str) -> Layout {
        if outer.contains('\n') {
            Layout::lines(outer, &self.step)
        } else {
            Layout::inline(self.comma)
        }
    }

    fn order(&self, key: &str) -> usize {
        let known = self
            .keys
            .iter()
            .map(String::as_str)
            .chain(FIELDS)
            .position(|known| known == key);
        known.unwrap_or(usize::MAX)
    }

    /// Where a new member goes among those that a task has.
    pub fn place_of<'k>(&self, key: &str, present: impl Iterator<Item = Cow<'k, str>>) -> usize {
        let earlier = present
            .enumerate()
            .filter(|(_, name)| self.order(name) <= self.order(key));
        earlier.last().map_or(0, |(at, _)| at + 1)
    }

    pub fn whole_task(&self, task: &Object) -> String {
        let mut members: Vec<(&String, &Value)> = task.iter().collect();
        members.sort_by_key(|(key, _)| self.order(key));
        self.task.wrap(
            ['{', '}'],
            members
                .into_iter()
                .map(|(key, value)| self.member(key, value))
                .collect(),
        )
    }

    pub fn member(&self, key: &str, value: &Value) -> String {
        format!(
            "{}{}{}",
            self.scalar(&key.into()),
            self.colon,
            self.value(key, value)
        )
    }

    pub fn value(&self, key: &str, value: &Value) -> String {
        match value {
            Value::Array(all) => self.list(key).wrap(
                ['[', ']'],
                all.iter().map(|v| self.element(key, v)).collect(),
            ),
            other => self.render(other, &self.task.open),
        }
    }

    pub fn element(&self, key: &str, value: &Value) -> String {
        self.render(value, &self.list(key).open)
    }

    fn render(&self, value: &Value, outer: &str) -> String {
        let layout = self.nested(outer);
        let member = |(key, value): (&String, &Value)| {
            format!(
                "{}{}{}",
                self.scalar(&key.as_str().into()),
                self.colon,
                self.render(value, &layout.open)
            )
        };

        match value {
            Value::Array(all) => layout.wrap(
                ['[', ']'],
                all.iter().map(|v| self.render(v, &layout.open)).collect(),
            ),
            Value::Object(all) => layout.wrap(['{', '}'], all.iter().map(member).collect()),
            scalar => self.scalar(scalar),
        }
    }

    /// A board that escapes everything outside ASCII keeps doing so.
    fn scalar(&self, value: &Value) -> String {
        let text = value.to_string();
        let escapes = || {
            crate::util::text::regex!(r"\\u(00[89a-fA-F]|0[1-9a-fA-F]|[1-9a-fA-F])")
                .is_match(self.board)
        };

        if text.is_ascii() || !self.board.is_ascii() || !self.board.contains("\\u") || !escapes() {
            return text;
        }

        text.encode_utf16().fold(String::new(), |mut out, unit| {
            let _ = if unit < 128 {
                write!(out, "{}", unit as u8 as char)
            } else {
                write!(out, "\\u{unit:04x}")
            };
            out
        })
    }
}

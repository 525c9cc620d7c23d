//! The board: its text, the tasks in it, and the three splices that every edit is made of.
//!
//! Nothing here knows of git, agents or the monitor.

mod add;
pub mod bounded;
mod change;
pub mod edit;
mod field;
pub mod graph;
pub mod guard;
pub mod import;
pub mod jq;
mod jsonpath;
pub mod lint;
mod lint_commands;
pub mod merge;
#[cfg(test)]
mod properties;
pub mod query;
mod scan;
pub mod schema;
mod splice;
mod status;
pub mod store;
mod style;
pub mod task;
pub mod validate;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use foldhash::HashMap;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

pub use change::Change;
pub use scan::Row;
use style::Style;
pub use task::{Status, Task};

use crate::util::error::{Error, Result};
use crate::util::files::{self, Encoding};
use crate::util::json::{self, Object};
use crate::util::text;

#[derive(Debug)]
pub struct Board {
    text: String,
    pub encoding: Encoding,
    /// Ids that a new task must not be given, since another branch has them.
    pub ids_elsewhere: Vec<String>,
    outline: scan::Outline,
    index: OnceLock<Index>,
    /// The first task with each id in lower case, for ids that were typed in another.
    folded: OnceLock<HashMap<String, usize>>,
}

impl Clone for Board {
    fn clone(&self) -> Self {
        let mut text = String::from_utf8(files::buffer_for(self.text.len())).expect("it is empty");
        text.push_str(&self.text);
        Self {
            text,
            encoding: self.encoding,
            ids_elsewhere: self.ids_elsewhere.clone(),
            outline: self.outline.clone(),
            index: OnceLock::new(),
            folded: OnceLock::new(),
        }
    }
}

#[derive(Debug, Default)]
struct Index {
    /// By the id's 128-bit hash, which spares a copy of every id.
    first: HashMap<u128, usize>,
    /// The tasks whose id an earlier one has.
    repeats: Vec<usize>,
}

impl Board {
    pub fn parse(text: String, encoding: Encoding) -> Result<Self> {
        let outline = scan::board(&text)?;
        Ok(Self {
            text,
            encoding,
            ids_elsewhere: Vec::new(),
            outline,
            index: OnceLock::new(),
            folded: OnceLock::new(),
        })
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        files::decode(bytes).and_then(|(text, encoding)| Self::parse(text, encoding))
    }

    /// A new board with no tasks, which names the schema beside it.
    pub fn empty() -> Self {
        let today = crate::util::clock::today();
        let board = json!({
            "$schema": "./workboard.schema.json",
            "schema_version": "1.0.0",
            "last_updated": today,
            "tasks": [],
        });
        let text = format!("{board:#}\n");
        Self::parse(text, Encoding::Utf8).expect("a valid board")
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.encoding.encode(&self.text)
    }

    pub fn rows(&self) -> &[Row] {
        &self.outline.rows
    }

    pub fn task(&self, at: usize) -> Result<Task> {
        let text = self.stored(at);
        let task = json::tolerantly(text, |plain| serde_json::from_str(plain));
        task.map_err(|error| {
            error.within(format!(
                "in the task that begins on line {}",
                self.line_of(at)
            ))
        })
    }

    fn stored(&self, at: usize) -> &str {
        &self.text[self.rows()[at].span.clone()]
    }

    /// A task's `title`, `status`, `priority` or `group_id` as stored, without parsing the task.
    pub fn label(&self, at: usize, field: &str) -> Cow<'_, str> {
        let label = scan::LABELS
            .iter()
            .position(|label| *label == field)
            .expect("a field that is scanned");
        let place = &self.rows()[at].labels[label];
        json::scalar(&self.stored(at)[place.start as usize..place.end as usize])
    }

    pub fn line_of(&self, at: usize) -> usize {
        text::position(&self.text, self.rows()[at].span.start).0
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            index.first.reserve(self.rows().len());
            for (at, row) in self
                .rows()
                .iter()
                .enumerate()
                .filter(|(_, row)| !row.id.is_empty())
            {
                if *index.first.entry(xxh3_128(row.id.as_bytes())).or_insert(at) != at {
                    index.repeats.push(at);
                }
            }
            index
        })
    }

    /// The first task with this id, in any letter case.
    pub fn find(&self, id: &str) -> Option<usize> {
        let fold = || {
            self.rows()
                .iter()
                .enumerate()
                .rev()
                .map(|(at, row)| (row.id.to_lowercase(), at))
                .collect()
        };

        let folded = || {
            let id = id.trim().to_lowercase();
            if id.is_empty() {
                return None;
            }

            self.folded.get_or_init(fold).get(&id)
        };

        self.index()
            .first
            .get(&xxh3_128(id.as_bytes()))
            .or_else(folded)
            .copied()
    }

    /// The one task with this id, or an error that helps.
    pub fn require(&self, id: &str) -> Result<usize> {
        let at = self.find(id).ok_or_else(|| {
            Error::new(format!("there is no task {id}"))
                .suggest(id, self.rows().iter().map(|row| row.id.as_str()))
                .hint("`workboard query list --all --search TEXT` finds one")
        })?;
        self.repeats()
            .iter()
            .find(|repeat| self.rows()[**repeat].id == self.rows()[at].id)
            .map_or(Ok(at), |repeat| {
                Err(Error::new(self.describe_repeat(*repeat))
                    .hint("give one of them another id, in an editor"))
            })
    }

    pub fn get(&self, id: &str) -> Result<Task> {
        self.task(self.require(id)?)
    }

    pub fn status_of(&self, id: &str) -> Option<&Status> {
        self.find(id).map(|at| &self.rows()[at].status)
    }

    pub fn repeats(&self) -> &[usize] {
        &self.index().repeats
    }

    pub fn describe_repeat(&self, at: usize) -> String {
        let id = &self.rows()[at].id;
        format!(
            "duplicate id {id}, on line {} and on line {}",
            self.line_of(self.index().first[&xxh3_128(id.as_bytes())]),
            self.line_of(at)
        )
    }

    /// Everything but the tasks: an object, or an empty array for a board that is a bare list.
    pub fn envelope(&self) -> Result<Value> {
        let list = &self.outline.list;
        json::parse(&format!(
            "{}[]{}",
            &self.text[..list.start],
            &self.text[list.end..]
        ))
    }

    /// Makes task `at` equal to `task`.
    pub fn put(&mut self, at: usize, task: &Task) -> Result<()> {
        let old = self.task(at)?;
        if old == *task {
            return Ok(());
        }

        let text = splice::reconcile(self.stored(at), &old.0, &task.0, &Style::near(self, at));
        if json::parse(&text).ok().as_ref().and_then(Value::as_object) != Some(&task.0) {
            return Err(unspliceable(self.line_of(at)));
        }

        let span = self.rows()[at].span.clone();
        let row = Row {
            span: span.start..span.start + text.len(),
            ..scan::task(&text)?
        };

        if row.id != self.rows()[at].id {
            self.index.take();
            self.folded.take();
        }

        self.replace(span, &text);
        self.outline.rows[at] = row;
        Ok(())
    }

    /// Changes a task through `change`, and returns it.
    pub fn update(&mut self, at: usize, change: impl FnOnce(&mut Task)) -> Result<Task> {
        let mut task = self.task(at)?;
        change(&mut task);
        self.put(at, &task)?;
        Ok(task)
    }

    /// Puts `tasks` before task `at`.
    pub fn insert(&mut self, at: usize, tasks: &[Task]) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        if self.text[self.outline.list.clone()] == *"null" {
            self.replace(self.outline.list.clone(), "[]");
        }

        let style = Style::near(self, at.saturating_sub(1));
        let new: Vec<String> = tasks.iter().map(|task| style.whole_task(&task.0)).collect();
        let layout = style.tasks;
        let spans = self.spans();
        splice::insert(
            &mut self.text,
            self.outline.list.clone(),
            &spans,
            at,
            &new,
            &layout,
        );
        self.rescan(spans.len() + tasks.len())
    }

    pub fn remove(&mut self, at: usize) -> Result<()> {
        let spans = self.spans();
        splice::remove(&mut self.text, self.outline.list.clone(), &spans, at);
        self.rescan(spans.len() - 1)
    }

    /// Makes the members around the tasks equal to those of `envelope`.
    pub fn put_envelope(&mut self, envelope: &Object) -> Result<()> {
        let Value::Object(old) = self.envelope()? else {
            return Ok(());
        };

        let plain = json::plain(&self.text);
        let object = json::span(&plain, plain.trim());
        let text = splice::reconcile(
            &self.text[object.clone()],
            &old,
            envelope,
            &Style::top(self),
        );
        self.text.replace_range(object, &text);
        self.rescan(self.rows().len())
    }

    /// Sets `last_updated`, where there is one, as a date or a time like the value that it
    /// replaces.
    pub fn stamp(&mut self) {
        let Some(place) = self.outline.stamp.clone() else {
            return;
        };

        let now = if json::scalar(&self.text[place.clone()]).contains('T') {
            crate::util::clock::now()
                .strftime("%Y-%m-%dT%H:%M:%SZ")
                .to_string()
        } else {
            crate::util::clock::today()
        };

        if self.text[place.clone()].starts_with('"') {
            self.replace(place, &format!("\"{now}\""));
        }
    }

    fn spans(&self) -> Vec<Range<usize>> {
        self.rows().iter().map(|row| row.span.clone()).collect()
    }

    /// Replaces a value, and moves the offsets that lie after it.
    fn replace(&mut self, old: Range<usize>, new: &str) {
        self.text.replace_range(old.clone(), new);
        let outline = &mut self.outline;
        let spans = outline
            .rows
            .iter_mut()
            .map(|row| &mut row.span)
            .chain([&mut outline.list])
            .chain(&mut outline.stamp);
        for offset in spans
            .flat_map(|span| [&mut span.start, &mut span.end])
            .filter(|offset| **offset >= old.end)
        {
            *offset = *offset + new.len() - old.len();
        }
    }

    fn rescan(&mut self, tasks: usize) -> Result<()> {
        let line = text::position(&self.text, self.outline.list.start).0;
        self.outline = scan::board(&self.text)
            .ok()
            .filter(|o| o.rows.len() == tasks)
            .ok_or_else(|| unspliceable(line))?;
        self.index.take();
        self.folded.take();
        Ok(())
    }
}

fn unspliceable(line: usize) -> Error {
    Error::new(format!(
        "cannot make this edit without disturbing the text that begins on line {line}"
    ))
    .hint("look there for a repeated key or an oddly placed comment, or make the edit by hand")
}

//! Reads a board in one pass, keeping only what choosing a task needs and where everything else lies.
//!
//! Building a tree of the whole file costs five times the time and ten times the memory, and most commands
//! look at one task.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::task::{Status, rank};
use crate::error::Result;
use crate::json::{self, scalar, span};

#[derive(Debug, Clone)]
pub struct Row {
    pub span: Range<usize>,
    pub id: String,
    pub status: Status,
    pub rank: u8,
    pub depends_on: Vec<String>,
    /// `blocked_by` is not empty.
    pub held: bool,
    /// Where the values of [`LABELS`] lie, from the task's first byte.
    pub(super) labels: [Range<u32>; 4],
}

pub const LABELS: [&str; 4] = ["title", "status", "priority", "group_id"];

#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub rows: Vec<Row>,
    /// The array of tasks, brackets included.
    pub list: Range<usize>,
    /// The value of `last_updated`.
    pub stamp: Option<Range<usize>>,
    pub schema: Option<String>,
}

pub fn board(text: &str) -> Result<Outline> {
    json::tolerantly(text, |plain| {
        let mut reader = serde_json::Deserializer::from_str(plain);
        let outline = reader.deserialize_any(Document(plain))?;
        reader.end().map(|()| outline)
    })
}

/// Reads the text of a single task.
pub fn task(text: &str) -> Result<Row> {
    json::tolerantly(text, |plain| Entry(plain, 0).deserialize(&mut serde_json::Deserializer::from_str(plain)))
}

/// The offset of the next `byte`. Only punctuation and spaces lie between, in a text that has parsed so far.
fn next(text: &str, from: usize, byte: u8) -> usize {
    from + text.as_bytes()[from..].iter().position(|b| *b == byte).unwrap_or(0)
}

fn shallow<E: de::Error>(value: &RawValue, around: usize) -> Result<&str, E> {
    match json::is_shallow(value.get(), around) {
        true => Ok(value.get()),
        false => Err(E::custom(format!("nesting reaches the limit of {}", json::MAX_DEPTH))),
    }
}

/// The keys of one object. Most have a dozen, for which a list beats a hash set.
#[derive(Default)]
struct Keys<'a>(Vec<Cow<'a, str>>, foldhash::HashSet<Cow<'a, str>>);

impl<'a> Keys<'a> {
    fn add<E: de::Error>(&mut self, key: &'a RawValue) -> Result<Cow<'a, str>, E> {
        let key = scalar(key.get());
        if self.0.contains(&key) || (self.0.len() == 32 && !self.1.insert(key.clone())) {
            return Err(json::repeated(&key));
        }
        if self.0.len() < 32 {
            self.0.reserve_exact(32 - self.0.len());
            self.0.push(key.clone());
        }
        Ok(key)
    }
}

struct Document<'a>(&'a str);

impl<'a> Visitor<'a> for Document<'a> {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a board: an object with `tasks`")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, seq: A) -> Result<Outline, A::Error> {
        List(self.0, 0).visit_seq(seq)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Outline, A::Error> {
        let (mut keys, mut outline, mut stamp, mut schema) = (Keys::default(), None, None, None);
        while let Some(key) = map.next_key::<&RawValue>()? {
            let name = keys.add(key)?;
            if name == "tasks" {
                outline = Some(map.next_value_seed(List(self.0, span(self.0, key.get()).end))?);
                continue;
            }
            let value = shallow(map.next_value()?, 1)?;
            match &*name {
                "last_updated" => stamp = Some(span(self.0, value)),
                "$schema" => schema = Some(scalar(value).into_owned()),
                _ => {}
            }
        }
        let missing = || de::Error::custom("there is no `tasks` list (`workboard import` reads other tools' files)");
        Ok(Outline { stamp, schema, ..outline.ok_or_else(missing)? })
    }
}

/// The array of tasks, which begins at or after the offset.
struct List<'a>(&'a str, usize);

impl<'a> DeserializeSeed<'a> for List<'a> {
    type Value = Outline;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Outline, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for List<'a> {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of tasks")
    }

    fn visit_unit<E>(self) -> Result<Outline, E> {
        let start = next(self.0, self.1, b'n');
        Ok(Outline { list: start..start + "null".len(), ..Outline::default() })
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> Result<Outline, A::Error> {
        let start = next(self.0, self.1, b'[');
        let (mut rows, mut end) = (Vec::new(), start);
        while let Some(row) = seq.next_element_seed(Entry(self.0, end))? {
            end = row.span.end;
            rows.push(row);
        }
        Ok(Outline { rows, list: start..next(self.0, end, b']') + 1, ..Outline::default() })
    }
}

/// One task, which begins at or after the offset.
struct Entry<'a>(&'a str, usize);

impl<'a> DeserializeSeed<'a> for Entry<'a> {
    type Value = Row;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Row, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for Entry<'a> {
    type Value = Row;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a task: an object with `id`, `title` and `status`")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Row, A::Error> {
        let start = next(self.0, self.1, b'{');
        let mut row = Row {
            span: start..start,
            id: String::new(),
            status: Status::Other(String::new()),
            rank: rank(""),
            depends_on: Vec::new(),
            held: false,
            labels: Default::default(),
        };
        let mut keys = Keys::default();
        while let Some(key) = map.next_key::<&RawValue>()? {
            let name = keys.add(key)?;
            let value = shallow(map.next_value()?, 3)?;
            let place = span(self.0, value);
            row.span.end = place.end;
            match &*name {
                "id" => row.id = scalar(value).into_owned(),
                "status" => row.status = Status::read(&scalar(value)),
                "priority" => row.rank = rank(&scalar(value)),
                "depends_on" => row.depends_on = strings(value),
                "blocked_by" => row.held = !strings(value).is_empty(),
                _ => {}
            }
            if let Some(label) = LABELS.iter().position(|label| *label == name) {
                row.labels[label] = (place.start - start) as u32..(place.end - start) as u32;
            }
        }
        row.span.end = next(self.0, row.span.end, b'}') + 1;
        Ok(row)
    }
}

fn strings(raw: &str) -> Vec<String> {
    if raw == "[]" {
        return Vec::new();
    }
    match serde_json::from_str::<Vec<String>>(raw) {
        Ok(mut strings) => {
            strings.retain(|text| !text.trim().is_empty());
            strings
        }
        Err(_) => serde_json::from_str(raw).map_or_else(|_| vec![raw.to_owned()], |value| json::strings(&value)),
    }
}

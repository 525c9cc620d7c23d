//! Reads a board in one pass, keeping only what choosing a task needs and where everything else
//! lies.
//!
//! Most commands look at one task. Building a tree of the whole file costs ten times the time and
//! memory, and skipping through it with serde three times. So this accepts exactly JSON by itself,
//! and asks serde only to explain what it did not accept.

use std::ops::Range;

use super::task::{FIELDS, Status, rank};
use crate::util::error::{Error, Result};
use crate::util::json::{self, MAX_DEPTH, scalar};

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
    whole(text, |cursor| cursor.document())
}

/// Reads the text of a single task.
pub fn task(text: &str) -> Result<Row> {
    whole(text, |cursor| cursor.task())
}

/// Reads all of a text, and once more without comments and trailing commas if that fails.
fn whole<T>(text: &str, read: impl Fn(&mut Cursor<'_>) -> Option<T>) -> Result<T> {
    let attempt = |text: &str| {
        let mut cursor = Cursor {
            text,
            at: 0,
            wanted: "JSON",
        };

        match read(&mut cursor) {
            Some(value) if cursor.peek().is_none() => Ok(value),
            _ => Err((cursor.at, cursor.wanted)),
        }
    };

    attempt(text)
        .or_else(|_| attempt(&json::plain(text)))
        .or_else(|(at, wanted)| {
            json::check(text)?;
            let (line, column) = crate::util::text::position(text, at);
            Err(
                Error::new(format!("line {line}, column {column}: expected {wanted}"))
                    .hint("mend it there; `workboard import` reads other tools' files"),
            )
        })
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
    /// What a board has here, for when the text is JSON but not a board.
    wanted: &'static str,
}

const ONES: u64 = u64::from_le_bytes([1; 8]);

impl<'a> Cursor<'a> {
    /// The next eight bytes, with zeros after the end.
    fn word(&self) -> u64 {
        let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
        let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        u64::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded))
    }

    /// Skips white space, and returns the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' => {
                    self.at +=
                        (self.word() ^ (ONES * u64::from(b' '))).trailing_zeros() as usize / 8
                }
                b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// A string, quotes included.
    #[inline(always)]
    fn string(&mut self) -> Option<&'a str> {
        self.eat(b'"').then_some(())?;
        let start = self.at - 1;
        loop {
            // Eight bytes at a time: the high bit is set in the first that is a quote, a backslash
            // or a control.
            let word = self.word();
            let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
            let special =
                below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1);
            if special & (ONES * 0x80) == 0 {
                self.at += 8;
                continue;
            }

            self.at += (special & (ONES * 0x80)).trailing_zeros() as usize / 8;
            self.at += match self.text.as_bytes().get(self.at..)? {
                [b'"', ..] => break,
                [
                    b'\\',
                    b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                    ..,
                ] => 2,
                [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
        }

        self.at += 1;
        self.text.get(start..self.at)
    }

    /// An array or object, with `item` reading each thing in it. Returns where it lies.
    #[inline(always)]
    fn each(
        &mut self,
        [open, close]: &[u8; 2],
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<Range<usize>> {
        self.eat(*open).then_some(())?;
        let start = self.at - 1;
        let mut is_first = true;
        while !self.eat(*close) {
            (std::mem::take(&mut is_first) || self.eat(b',')).then_some(())?;
            item(self)?;
        }

        Some(start..self.at)
    }

    #[inline(always)]
    fn key(&mut self) -> Option<&'a str> {
        let key = self.string()?;
        self.eat(b':').then_some(key)
    }

    /// Any value that lies `depth` containers deep. Returns where it lies.
    fn value(&mut self, depth: usize) -> Option<Range<usize>> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => self.string().map(|_| start..self.at),
            b'[' | b'{' if depth + 1 >= MAX_DEPTH => None,
            b'[' => self.each(b"[]", |cursor| cursor.value(depth + 1).map(drop)),
            b'{' => self.each(b"{}", |cursor| {
                cursor.key().and_then(|_| cursor.value(depth + 1)).map(drop)
            }),
            _ => {
                self.at += self.text[start..]
                    .bytes()
                    .take_while(|b| b.is_ascii_alphanumeric() || b"+-.".contains(b))
                    .count();
                serde_json::from_str::<serde::de::IgnoredAny>(&self.text[start..self.at])
                    .ok()
                    .map(|_| start..self.at)
            }
        }
    }

    fn document(&mut self) -> Option<Outline> {
        if self.peek()? == b'[' {
            return self.list();
        }

        let mut keys = foldhash::HashSet::default();
        let mut outline = None;
        let mut stamp = None;
        let mut schema = None;
        self.wanted = "a board: an object with `tasks`";
        self.each(b"{}", |cursor| {
            let key = Some(scalar(cursor.key()?)).filter(|key| keys.insert(key.clone()))?;
            match &*key {
                "tasks" => outline = Some(cursor.list()?),
                "last_updated" => stamp = Some(cursor.value(1)?),
                "$schema" => schema = Some(scalar(&cursor.text[cursor.value(1)?]).into_owned()),
                _ => _ = cursor.value(1)?,
            }

            Some(())
        })?;
        self.wanted = "a board, but there is no `tasks` list";
        Some(Outline {
            stamp,
            schema,
            ..outline?
        })
    }

    fn list(&mut self) -> Option<Outline> {
        self.wanted = "a list of tasks";
        if self.peek()? == b'n' {
            return Some(Outline {
                list: self.value(1)?,
                ..Outline::default()
            });
        }

        let mut rows = Vec::new();
        let list = self.each(b"[]", |cursor| cursor.task().map(|row| rows.push(row)))?;
        Some(Outline {
            rows,
            list,
            ..Outline::default()
        })
    }

    fn task(&mut self) -> Option<Row> {
        self.wanted = "a task: an object with `id`, `title` and `status`";
        let text = self.text;
        let start = self.peek().map(|_| self.at)?;
        let id = String::new();
        let status = Status::Other(String::new());
        let depends_on = Vec::new();
        let mut row = Row {
            span: 0..0,
            id,
            status,
            rank: rank(""),
            depends_on,
            held: false,
            labels: Default::default(),
        };

        // The keys seen so far: a bit for each of ours, and a set for the owner's.
        let mut ours = 0u16;
        let mut others = None::<foldhash::HashSet<_>>;
        row.span = self.each(b"{}", |cursor| {
            let key = scalar(cursor.key()?);
            let place = cursor.value(3)?;
            let Some(field) = FIELDS.iter().position(|field| *field == key) else {
                return others.get_or_insert_default().insert(key).then_some(());
            };

            ours = Some(ours | 1 << field).filter(|now| *now != ours)?;
            let value = &text[place.clone()];
            let label = (place.start - start) as u32..(place.end - start) as u32;
            match &*key {
                "id" => row.id = scalar(value).into_owned(),
                "title" => row.labels[0] = label,
                "status" => (row.status, row.labels[1]) = (Status::read(&scalar(value)), label),
                "priority" => (row.rank, row.labels[2]) = (rank(&scalar(value)), label),
                "group_id" => row.labels[3] = label,
                "depends_on" => row.depends_on = strings(value),
                "blocked_by" => row.held = !strings(value).is_empty(),
                _ => {}
            }

            Some(())
        })?;
        Some(row)
    }
}

/// The strings of a value that should be a list of them.
fn strings(raw: &str) -> Vec<String> {
    let mut plain = Vec::new();
    let is_plain = Cursor {
        text: raw,
        at: 0,
        wanted: "",
    }
    .each(b"[]", |cursor| {
        plain.extend(
            Some(scalar(cursor.string()?).into_owned()).filter(|text| !text.trim().is_empty()),
        );
        Some(())
    });
    let any = || {
        serde_json::from_str(raw)
            .map_or_else(|_| vec![raw.to_owned()], |value| json::strings(&value))
    };

    is_plain.map_or_else(any, |_| plain)
}

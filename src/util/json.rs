//! Reads JSON as people save it, and says where things are in it.
//!
//! Comments and trailing commas are overwritten with spaces rather than removed, so an offset into
//! the plain text is an offset into the file.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::util::error::{Error, Result};
use crate::util::text::{position, regex};

pub type Object = serde_json::Map<String, Value>;

pub const MAX_DEPTH: usize = 128;

pub fn parse(text: &str) -> Result<Value> {
    check(text)?;
    tolerantly(text, |plain| serde_json::from_str(plain))
}

/// Refuses what is not JSON. A repeated key is refused too, because either reading of it may be the
/// wrong one.
pub fn check(text: &str) -> Result<()> {
    tolerantly(text, |plain| {
        serde_json::from_str::<UniqueKeys>(plain).map(drop)
    })
}

/// Runs `read` on the text, and once more without comments and trailing commas if that fails.
pub fn tolerantly<T>(text: &str, read: impl Fn(&str) -> serde_json::Result<T>) -> Result<T> {
    read(text)
        .or_else(|_| read(&plain(text)))
        .map_err(|error| explain(text, &error))
}

fn explain(text: &str, error: &serde_json::Error) -> Error {
    if text.trim().is_empty() {
        return Error::new("the file is empty")
            .hint("restore it with git, or remove it and start again");
    }

    if let Some(marker) = regex!(r"(?m)^(<{7} |<{7}\r?$|>{7} )").find(text) {
        return Error::new(format!(
            "line {} has a merge conflict marker",
            position(text, marker.start()).0
        ))
        .hint("finish the merge; `workboard init` registers a driver that merges boards by task");
    }

    let place = format!("line {}, column {}", error.line(), error.column().max(1));
    let message = error.to_string();
    let cause = match message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause)
    {
        _ if text.trim_start().starts_with("```") => {
            "a Markdown code fence stands around the JSON".to_owned()
        }
        _ if error.is_eof() => "the file ends too early, as if it was cut off".to_owned(),
        "recursion limit exceeded" => format!("nesting reaches the limit of {MAX_DEPTH}"),
        cause => cause.to_owned(),
    };

    Error::new(format!("{place}: {cause}")).hint("mend it there, or restore the file with git")
}

/// The text with comments and trailing commas blanked.
pub fn plain(text: &str) -> String {
    blank(text, true)
}

pub fn without_comments(text: &str) -> String {
    blank(text, false)
}

fn blank(text: &str, trailing_commas: bool) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let mut at = 0;
    let mut comma = None;
    let mut previous = 0;
    while let Some(&byte) = bytes.get(at) {
        let rest = &bytes[at..];
        let comment = match rest {
            [b'/', b'/', ..] => Some(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
            [b'/', b'*', inside @ ..] => memchr::memmem::find(inside, b"*/").map(|end| end + 4),
            _ => None,
        };

        if let Some(length) = comment {
            for byte in &mut bytes[at..at + length] {
                if !matches!(byte, b'\n' | b'\r') {
                    *byte = b' ';
                }
            }

            at += length;
            continue;
        }

        if !byte.is_ascii_whitespace() {
            if trailing_commas
                && matches!(byte, b']' | b'}')
                && let Some(comma) = comma
            {
                bytes[comma] = b' ';
            }

            comma = (byte == b',' && !matches!(previous, b'[' | b'{' | b',')).then_some(at);
            previous = byte;
        }

        at = if byte == b'"' {
            string_end(&bytes, at)
        } else {
            at + 1
        };
    }

    String::from_utf8(bytes).expect("only whole characters were blanked")
}

fn string_end(bytes: &[u8], quote: usize) -> usize {
    let mut at = quote + 1;
    while let Some(found) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if bytes[at + found] == b'"' {
            return at + found + 1;
        }

        at += found + 2;
    }

    bytes.len()
}

/// Where `part`, which was borrowed from `whole`, lies in it.
pub fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}

/// The text of a JSON string or number. Anything else has none.
#[inline]
pub fn scalar(raw: &str) -> Cow<'_, str> {
    match raw.as_bytes() {
        [b'"', inside @ .., b'"'] if inside.iter().all(|byte| *byte != b'\\') => {
            Cow::Borrowed(&raw[1..raw.len() - 1])
        }
        [b'"', ..] => Cow::Owned(serde_json::from_str(raw).unwrap_or_else(|_| raw.to_owned())),
        [b'-' | b'0'..=b'9', ..] => Cow::Borrowed(raw.trim_end_matches(".0")),
        _ => Cow::Borrowed(""),
    }
}

/// One element of an array or member of an object.
#[derive(Debug, Clone)]
pub struct Item {
    pub key: Option<Range<usize>>,
    pub value: Range<usize>,
}

impl Item {
    pub fn span(&self) -> Range<usize> {
        self.key.as_ref().unwrap_or(&self.value).start..self.value.end
    }

    pub fn name<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.key
            .clone()
            .map(|key| scalar(&text[key]))
            .unwrap_or_default()
    }
}

/// The items of the array or object that `text` holds. A scalar has none.
pub fn items(text: &str) -> Vec<Item> {
    struct Items<'a>(&'a str);
    impl<'a> Visitor<'a> for Items<'a> {
        type Value = Vec<Item>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array or an object")
        }

        fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> Result<Vec<Item>, A::Error> {
            let item = |value: &RawValue| Item {
                key: None,
                value: span(self.0, value.get()),
            };

            std::iter::from_fn(|| seq.next_element().transpose())
                .map(|value| value.map(item))
                .collect()
        }

        fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Vec<Item>, A::Error> {
            let item = |(key, value): (&RawValue, &RawValue)| Item {
                key: Some(span(self.0, key.get())),
                value: span(self.0, value.get()),
            };

            std::iter::from_fn(|| map.next_entry().transpose())
                .map(|entry| entry.map(item))
                .collect()
        }
    }
    let read =
        |plain: &str| serde_json::Deserializer::from_str(plain).deserialize_any(Items(plain));
    read(text)
        .or_else(|_| read(&plain(text)))
        .unwrap_or_default()
}

/// The offset of the value at `path`, or of the nearest one around it that exists.
pub fn locate(text: &str, path: &[String]) -> usize {
    let mut found = 0..text.len();
    for step in path {
        let inner = &text[found.clone()];
        let is_step = |(index, item): &(usize, Item)| match item.key {
            Some(_) => item.name(inner) == *step,
            None => step.parse() == Ok(*index),
        };
        let Some((_, item)) = items(inner).into_iter().enumerate().find(is_step) else {
            break;
        };

        found = found.start + item.value.start..found.start + item.value.end;
    }

    found.start
}

/// Any value in which no object repeats a key.
struct UniqueKeys;

macro_rules! accept {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $kind)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'a> Deserialize<'a> for UniqueKeys {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'a> Visitor<'a> for UniqueKeys {
    type Value = Self;

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> Result<Self, A::Error> {
        while seq.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = foldhash::HashSet::default();
        while let Some(key) = map.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` is repeated")));
            }

            map.next_value::<Self>()?;
        }

        Ok(self)
    }
}

/// A value as a person would read it: a string bare, a list a line an element, null as nothing.
pub fn prose(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        // Some tools write the id 4 as 4.0.
        Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
        Value::Array(parts) => parts.iter().map(prose).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}

/// A value that should be a list of strings, but may be one string, or null.
pub fn strings(value: &Value) -> Vec<String> {
    let values = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    values
        .iter()
        .map(prose)
        .filter(|text| !text.trim().is_empty())
        .collect()
}

/// Reads a file of our own that only saves work, so that a missing or damaged one is an empty one.
pub fn load_or_default<T: serde::de::DeserializeOwned + Default>(path: &std::path::Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

pub fn store(path: &std::path::Path, value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string(value).expect("our own types are JSON");
    super::files::write(path, &json, super::files::Encoding::Utf8)
}

/// The elements of an array. Any other value has none.
pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

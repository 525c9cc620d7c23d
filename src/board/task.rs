//! A task, read tolerantly from whatever its owner stored.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::util::json::{self, Object};
use crate::util::text::regex;

/// The keys that a new task gets, in order.
pub const FIELDS: [&str; 12] = [
    "id",
    "title",
    "description",
    "status",
    "priority",
    "group_id",
    "depends_on",
    "blocked_by",
    "acceptance_criteria",
    "docs",
    "files",
    "commands",
];
pub const LISTS: [&str; 6] = [
    "depends_on",
    "blocked_by",
    "acceptance_criteria",
    "docs",
    "files",
    "commands",
];
pub const STATUSES: [&str; 4] = ["todo", "in_progress", "blocked", "done"];
pub const PRIORITIES: [&str; 4] = ["critical", "high", "medium", "low"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    Todo,
    InProgress,
    Blocked,
    Done,
    Other(String),
}

impl Status {
    pub fn read(stored: &str) -> Self {
        match stored {
            "done" => return Self::Done,
            "todo" => return Self::Todo,
            _ => {}
        }

        let letters = || {
            stored
                .bytes()
                .filter(|b| !b" _-".contains(b))
                .map(|b| b.to_ascii_lowercase())
        };

        [
            ("done", Self::Done),
            ("todo", Self::Todo),
            ("inprogress", Self::InProgress),
            ("blocked", Self::Blocked),
        ]
        .into_iter()
        .find(|(name, _)| letters().eq(name.bytes()))
        .map_or_else(|| Self::Other(stored.to_owned()), |(_, status)| status)
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Todo => "todo",
            Self::InProgress => "in_progress",
            Self::Blocked => "blocked",
            Self::Done => "done",
            Self::Other(name) => name,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.as_str().is_empty() {
            "without a status"
        } else {
            self.as_str()
        })
    }
}

/// A priority's place in the order of work. An unknown one ranks with `low`.
pub fn rank(priority: &str) -> u8 {
    PRIORITIES
        .iter()
        .position(|known| priority.trim().eq_ignore_ascii_case(known))
        .unwrap_or(3) as u8
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Task(pub Object);

impl Task {
    pub fn id(&self) -> String {
        self.text("id")
    }

    pub fn title(&self) -> String {
        self.text("title")
    }

    pub fn status(&self) -> Status {
        Status::read(&self.text("status"))
    }

    pub fn text(&self, field: &str) -> String {
        self.0.get(field).map(json::prose).unwrap_or_default()
    }

    pub fn list(&self, field: &str) -> Vec<String> {
        self.0.get(field).map(json::strings).unwrap_or_default()
    }

    pub fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.0.insert(field.to_owned(), value.into());
    }

    /// Gives `field` the value that it has in `other`, or none if it has none there.
    pub fn copy(&mut self, field: &str, other: &Self) {
        match other.0.get(field) {
            Some(value) => self.set(field, value.clone()),
            None => drop(self.0.shift_remove(field)),
        }
    }

    /// The fields, of either task, in which the two differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let keys = self
            .0
            .keys()
            .chain(other.0.keys().filter(|key| !self.0.contains_key(*key)));
        keys.filter(|key| self.0.get(*key) != other.0.get(*key))
            .cloned()
            .collect()
    }

    /// The task as a clean file would store it.
    pub fn normal(&self) -> Self {
        let mut task = self.clone();
        for (field, value) in &mut task.0 {
            let plain = |value: &Value| value.is_string() || value.is_number();
            *value = match (field.as_str(), &*value) {
                ("id", Value::Number(_)) | ("description", Value::Array(_) | Value::Null) => {
                    json::prose(value).into()
                }
                ("status", Value::String(stored)) => Status::read(stored).as_str().into(),
                ("priority", Value::String(stored)) => stored.trim().to_lowercase().into(),
                (_, Value::Array(all)) if LISTS.contains(&&**field) && all.iter().all(plain) => {
                    all.iter().map(json::prose).collect()
                }
                (_, one) if LISTS.contains(&&**field) && (plain(one) || one.is_null()) => {
                    json::strings(one).into()
                }
                _ => continue,
            };
        }
        task
    }

    /// Whether its worker might create or install a program: the task speaks of it, or lists a file
    /// that puts programs on the PATH.
    pub fn may_provide(&self, program: &str) -> bool {
        let installs = regex!(concat!(
            r"(?i)(requirements[^/]*\.txt|pyproject\.toml|setup\.(py|cfg|sh)|install[^/]*\.sh",
            r"|\.tool-versions|mise\.toml)$"
        ));
        let files = self.list("files");
        if files.iter().any(|file| installs.is_match(file)) {
            return true;
        }

        // Most criteria name the program of a check, only to say that it passes.
        let mut texts = self.list("acceptance_criteria");
        texts.retain(|criterion| regex!(r"(?i)install|\bPATH\b").is_match(criterion));
        texts.extend([self.title(), self.text("description")]);
        texts.extend(files);

        let is_gap = |c: char| !c.is_alphanumeric() && c != '-' && c != '_';
        let mut words = texts.iter().flat_map(|text| text.split(is_gap));
        words.any(|word| word.eq_ignore_ascii_case(program))
    }

    /// Every field that has a value, as lines for a person or a worker to read.
    pub fn describe(&self) -> String {
        let heading =
            crate::util::text::clean(&format!("{}: {}", self.id(), self.title())).into_owned();
        format!(
            "{heading}\n{}",
            self.describe_fields(|field| !matches!(field, "id" | "title"))
        )
    }

    pub fn describe_fields(&self, wanted: impl Fn(&str) -> bool) -> String {
        let mut lines = Vec::new();
        for (field, value) in self.normal().0.iter().filter(|(field, _)| wanted(field)) {
            let parts = json::strings(value);
            match &parts[..] {
                [] => {}
                _ if field == "depends_on" => lines.push(format!("{field}: {}", parts.join(", "))),
                _ if field == "acceptance_criteria" && value.is_array() => {
                    let numbered = (1..)
                        .zip(&parts)
                        .map(|(number, text)| format!("\n{number}. {text}"));
                    lines.push(format!("{field}:{}", numbered.collect::<String>()));
                }
                [only] if !value.is_array() => lines.push(format!("{field}: {only}")),
                _ => lines.push(format!("{field}:\n- {}", parts.join("\n- "))),
            }
        }

        crate::util::text::clean(&lines.join("\n")).into_owned()
    }
}

/// Whether an entry of `files` or `docs`, which may be a file, a folder or a glob, covers `path`.
pub fn covers(entry: &str, path: &str) -> bool {
    Listed::of([entry]).covers(path)
}

/// Entries of `files`, made ready to be asked about many paths.
pub struct Listed {
    /// Globs too: `app/[slug]/page.tsx` is a file's name, not a character class.
    names: foldhash::HashSet<String>,
    globs: Vec<globset::GlobMatcher>,
}

impl Listed {
    pub fn of(entries: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names: foldhash::HashSet<String> = entries
            .into_iter()
            .map(|entry| tidy(entry.as_ref()).to_owned())
            .collect();
        let glob = |name: &String| {
            globset::GlobBuilder::new(name)
                .literal_separator(true)
                .build()
        };
        let globs = names
            .iter()
            .filter(|name| name.contains(['*', '?', '[', '{', '\\']))
            .filter_map(|name| Some(glob(name).ok()?.compile_matcher()))
            .collect();

        Self { names, globs }
    }

    pub fn covers(&self, path: &str) -> bool {
        let path = tidy(path);
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let is_listed = |part: &str| {
            self.names.contains(part) || self.globs.iter().any(|glob| glob.is_match(part))
        };
        self.names.contains(".") || folders.chain([path]).any(is_listed)
    }
}

fn tidy(path: &str) -> &str {
    path.trim().trim_start_matches("./").trim_end_matches('/')
}

/// An entry of one list of files that covers, or is covered by, an entry of the other.
pub fn overlap<'a>(ours: &'a [String], theirs: &[String]) -> Option<&'a String> {
    ours.iter()
        .find(|a| theirs.iter().any(|b| covers(a, b) || covers(b, a)))
}

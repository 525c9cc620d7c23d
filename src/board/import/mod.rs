//! Reads other tools' plans. Each format turns its files into [`Item`]s, and [`plan`] makes tasks
//! of those.

mod backlog;
mod beads;
mod checkbox;
pub mod checklist;
mod commands;
mod details;
mod github;
mod links;
mod plan;
mod prd;
mod ralphy;
mod sequence;
mod taskmaster;
mod todo;
mod wording;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use plan::add;

use super::Status;
use crate::util::error::{Error, IoContext, Result};
use crate::util::text::regex;
use crate::util::{files, json, markdown, text};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Beads: issues.jsonl
    Beads,
    /// Task Master: tasks.json
    #[value(alias = "task-master")]
    Taskmaster,
    /// prd.json: user stories, or a list of features
    Prd,
    /// A folder of *.pending.md, *.processing.md and *.completed.md
    #[value(alias = "todo-folder")]
    Todo,
    /// A Markdown plan: task headings, or checkboxes
    #[value(alias = "markdown")]
    Checklist,
    /// Backlog.md: the backlog folder
    #[value(alias = "backlog-md")]
    Backlog,
    /// The JSON that `gh issue list --json` prints
    #[value(alias = "gh")]
    Github,
    /// ralphy: tasks.yaml
    #[value(alias = "yaml")]
    Ralphy,
}

/// A piece of work as its source has it.
#[derive(Debug, Default)]
pub struct Item {
    /// Empty when the source gives none.
    id: String,
    title: String,
    description: String,
    /// The source's own word for it.
    state: String,
    priority: Option<&'static str>,
    group: String,
    /// Why it is not to be started, when the plan has it as optional or for later.
    set_aside: Option<String>,
    waits_for: Vec<String>,
    /// The items that the plan's order puts before it.
    follows: Vec<usize>,
    parent: Option<Parent>,
    criteria: Vec<String>,
    docs: Vec<String>,
    files: Vec<String>,
    commands: Vec<String>,
    /// An epic: it holds work rather than being work.
    container: bool,
}

impl Item {
    /// Work that will not be done now holds nothing up. Work that is only stuck does.
    fn is_left_for_later(&self) -> bool {
        let is_stuck = regex!(r"(?i)^(blocked|on.?hold|paused)$").is_match(&self.state);
        self.set_aside.is_some() || (status(&self.state) == Some(Status::Blocked) && !is_stuck)
    }
}

#[derive(Debug)]
enum Parent {
    Id(String),
    Item(usize),
}

#[derive(Debug, Default)]
pub struct Source {
    items: Vec<Item>,
    /// What could not be carried, and how often.
    lost: BTreeMap<String, usize>,
}

impl Source {
    fn lose(&mut self, what: impl Into<String>) {
        self.lose_many(what, 1);
    }

    fn lose_many(&mut self, what: impl Into<String>, count: usize) {
        if count > 0 {
            *self.lost.entry(what.into()).or_default() += count;
        }
    }

    /// Records each field of `record` that has a value and is not among the `carried`.
    fn lose_fields(&mut self, record: &Value, carried: &[&str]) {
        let fields = record
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !json::strings(value).is_empty());
        for (field, _) in fields.filter(|(field, _)| !carried.contains(&field.as_str())) {
            self.lose(format!("{FIELD}{field}"));
        }
    }

    /// A check that names the person's checkout would test that, and not a worker's worktree.
    fn make_paths_relative(&mut self, root: &Path) {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let root = root.to_string_lossy();

        let mut elsewhere = 0;
        for item in &mut self.items {
            for text in item.commands.iter_mut().chain(&mut item.files) {
                *text = commands::relative_to(&root, text);
            }
            let leaves = |command: &mut String| commands::leaves_repository(command);
            elsewhere += item.commands.extract_if(.., leaves).count();
        }
        self.lose_many("commands with a path outside this repository", elsewhere);
    }
}

const FIELD: &str = "field ";
const NO_CHECKS: &str = "commands that are expected to fail, or are part of the work";

/// Reads `path`, which is a file, the folder of a format, or a project that holds one of those.
/// `root` is the top of the repository whose board is to get the tasks.
pub fn read(path: &Path, format: Option<Format>, root: &Path) -> Result<(Format, Source)> {
    let path = &if path.is_dir() {
        within(path, format)?
    } else {
        path.to_owned()
    };

    let read = || {
        if path.is_dir() {
            let is_todo =
                format.map_or_else(|| todo::is_folder(path), |format| format == Format::Todo);
            return Ok(if is_todo {
                (Format::Todo, todo::read(path)?)
            } else {
                (Format::Backlog, backlog::read(path)?)
            });
        }

        let text = files::read(path)?;
        let format = format.map_or_else(|| detect(path, &text), Ok)?;
        let source = match format {
            Format::Beads => beads::read(&text),
            Format::Taskmaster => json::parse(&text).map(|value| taskmaster::read(&value)),
            Format::Prd => json::parse(&text).map(|value| prd::read(&value)),
            Format::Github => json::parse(&text).map(|value| github::read(&value)),
            Format::Checklist => Ok(checklist::read(&text, &origin(path, root))),
            Format::Ralphy => ralphy::read(&text),
            Format::Todo => todo::read(path),
            Format::Backlog => backlog::read(path),
        };

        Ok((
            format,
            source.map_err(|error| error.within(files::shown(path)))?,
        ))
    };

    match read()? {
        (_, Source { items, .. }) if items.is_empty() => Err(shapeless(
            format!("found no task in {}", files::shown(path)),
            path,
        )),
        (format, mut source) => {
            source.make_paths_relative(root);
            Ok((format, source))
        }
    }
}

fn origin(path: &Path, root: &Path) -> checklist::Origin {
    let within_root = || {
        let whole = path.canonicalize().ok().filter(|whole| whole.is_file())?;
        let relative = whole.strip_prefix(root.canonicalize().ok()?).ok()?;
        Some(relative.to_string_lossy().into_owned())
    };

    checklist::Origin {
        name: files::name_of(path),
        path: within_root(),
    }
}

const NAME_THE_FORMAT: &str = "check the path, or name the format: \
    --from beads|taskmaster|prd|todo|checklist|backlog|github|ralphy";

fn unknown(cause: String) -> Error {
    Error::new(cause).hint(NAME_THE_FORMAT)
}

/// For a file that may well be a plan, though of no shape that we know.
fn shapeless(cause: String, path: &Path) -> Error {
    let file = if path.is_file() {
        files::shown(path)
    } else {
        "FILE".to_owned()
    };
    let argument = text::quoted(&format!("@{file}"));

    Error::new(cause)
        .hint(format!(
            "an agent can turn any plan into tasks: ralphloop plan {argument}"
        ))
        .hint(NAME_THE_FORMAT)
}

fn within(folder: &Path, wanted: Option<Format>) -> Result<PathBuf> {
    std::fs::read_dir(folder).to("read", folder)?;
    let places: [(Format, &[&str]); 7] = [
        (Format::Todo, &[".", "todo"]),
        (Format::Backlog, &["backlog", ".backlog", "."]),
        (Format::Beads, &["issues.jsonl", ".beads/issues.jsonl"]),
        (
            Format::Taskmaster,
            &[
                "tasks.json",
                "tasks/tasks.json",
                ".taskmaster/tasks/tasks.json",
            ],
        ),
        (
            Format::Prd,
            &["prd.json", "scripts/ralph/prd.json", "feature_list.json"],
        ),
        (Format::Ralphy, &["tasks.yaml", "tasks.yml"]),
        (
            Format::Checklist,
            &[
                "fix_plan.md",
                ".ralph/fix_plan.md",
                "IMPLEMENTATION_PLAN.md",
                "tasks.md",
            ],
        ),
    ];
    let holds = |format: Format, path: &Path| match format {
        Format::Todo => todo::is_folder(path),
        Format::Backlog => backlog::is_folder(path),
        _ => path.is_file(),
    };

    let mut places = places
        .into_iter()
        .filter(|(format, _)| wanted.is_none_or(|wanted| wanted == *format));
    let found = places.find_map(|(format, names)| {
        names
            .iter()
            .map(|name| folder.join(name))
            .find(|p| holds(format, p))
    });
    let found = found.map(|path| path.components().collect());
    found.ok_or_else(|| {
        unknown(format!(
            "found no plan of a known format in {}",
            files::shown(folder)
        ))
    })
}

fn detect(path: &Path, text: &str) -> Result<Format> {
    let name = files::name_of(path).to_lowercase();
    let plain = json::plain(text);
    if todo::state_of(&name).is_some() {
        return Ok(Format::Todo);
    }
    let begins_as_yaml = regex!(r"\A(\s*(#.*|---)\n)*\s*tasks:").is_match(text);
    if name.ends_with(".yaml")
        || name.ends_with(".yml")
        || (begins_as_yaml && !name.ends_with(".md"))
    {
        return Ok(Format::Ralphy);
    }
    if name.ends_with(".md")
        || !(name.contains(".json") || regex!(r"^\s*(\{|\[\s*[{\]])").is_match(&plain))
    {
        return Ok(if backlog::is_task(text) {
            Format::Backlog
        } else {
            Format::Checklist
        });
    }

    let first_line = plain
        .trim_start()
        .lines()
        .next()
        .and_then(|line| serde_json::from_str::<Value>(line).ok());
    if name.ends_with(".jsonl")
        || first_line.is_some_and(|line| line.get("id").and(line.get("title")).is_some())
    {
        return Ok(Format::Beads);
    }

    let value = json::parse(text).map_err(|error| error.within(files::shown(path)))?;
    match &value[0] {
        first if first.get("number").is_some() => Ok(Format::Github),
        first if first.get("issue_type").is_some() => Ok(Format::Beads),
        _ if ralphy::is_one(&value) => Ok(Format::Ralphy),
        _ if prd::is_one(&value) => Ok(Format::Prd),
        _ if taskmaster::is_one(&value) => Ok(Format::Taskmaster),
        _ => Err(shapeless(
            format!("{} is JSON, but of no known format", files::shown(path)),
            path,
        )),
    }
}

/// Our status for another tool's word. Work that was given up has none.
fn status(state: &str) -> Option<Status> {
    Some(
        match state.to_lowercase().replace([' ', '-', '_'], "").as_str() {
            "done" | "closed" | "completed" | "complete" | "merged" | "true" | "passing"
            | "passed" | "implemented" | "finished" | "verified" | "resolved" => Status::Done,
            "inprogress" | "processing" | "doing" | "review" | "inreview" | "hooked" => {
                Status::InProgress
            }
            "blocked" | "deferred" | "onhold" | "skipped" | "skip" | "optional" | "future"
            | "outofscope" | "postponed" | "paused" | "icebox" => Status::Blocked,
            "tombstone" | "cancelled" | "canceled" | "wontdo" | "won'tdo" | "wontfix"
            | "abandoned" | "dropped" | "obsolete" | "superseded" | "duplicate" => return None,
            _ => Status::Todo,
        },
    )
}

/// Our priority for a word, a label or `P0` to `P4`.
fn priority(text: &str) -> Option<&'static str> {
    let found = regex!(r"(?i)\b(critical|urgent|high|medium|low|p[0-4])\b").find(text)?;
    Some(match found.as_str().to_lowercase().as_str() {
        "critical" | "urgent" | "p0" => "critical",
        "high" | "p1" => "high",
        "medium" | "p2" => "medium",
        _ => "low",
    })
}

fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of several fields, a paragraph each.
fn paragraphs(record: &Value, fields: &[&str]) -> String {
    let parts = fields
        .iter()
        .map(|field| json::prose(&record[field]).trim().to_owned());
    parts
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// The items of a Markdown list, or the text itself when it has none.
fn criteria(text: &str) -> Vec<String> {
    let items = markdown::items(text);
    let tidy = |item: &str| text::line(&regex!(r"^#\d+\s+").replace(item, ""));
    let lines = if items.is_empty() {
        vec![markdown::without_comments(text)]
    } else {
        items.into_iter().map(|i| i.text).collect()
    };
    lines
        .iter()
        .map(|line| tidy(line))
        .filter(|line| !line.is_empty())
        .collect()
}

/// The criteria of a Markdown document, and the rest of it. Subsections belong to their section.
fn take_criteria(document: &str) -> (Vec<String>, String) {
    let mut found = Vec::new();
    let mut rest = String::new();
    let mut inside = None;
    for section in markdown::sections(document) {
        let begins =
            (section.is("acceptance") || section.is("success criteria")) && section.level > 1;
        inside = inside
            .filter(|level| section.level > *level)
            .or(begins.then_some(section.level));
        match inside {
            Some(_) => found.extend(criteria(section.body)),
            None if section.heading.eq_ignore_ascii_case("description") => {
                rest.push_str(section.body)
            }
            None => rest.push_str(section.whole),
        }
    }

    (found, markdown::without_comments(&rest))
}

/// A key that puts `4.2` before `4.10`.
fn natural(text: &str) -> String {
    regex!(r"\d+")
        .replace_all(&text.to_lowercase(), |digits: &regex_lite::Captures<'_>| {
            format!("{:0>12}", &digits[0])
        })
        .into_owned()
}

/// A name as an id or a group can hold it.
fn slug(name: &str) -> String {
    let words: Vec<&str> = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|w| !w.is_empty())
        .collect();
    words.join("-").to_uppercase()
}

//! Reads other tools' plans. Each format turns its files into [`Item`]s, and [`plan`] makes tasks
//! of those.

mod backlog;
mod beads;
mod checkbox;
pub mod checklist;
mod commands;
mod details;
mod github;
mod gsd;
mod links;
mod outline;
mod plan;
mod prd;
mod ralphy;
mod sequence;
mod taskmaster;
mod todo;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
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
    /// Work that was given up stays off the board.
    fn is_live(&self) -> bool {
        status(&self.state).is_some()
    }

    /// Work that will not be done now holds nothing up. Work that is only stuck does.
    fn is_left_for_later(&self) -> bool {
        let is_stuck =
            regex!(r"(?i)^(blocked|on.?hold|paused|gate|checkpoint)$").is_match(&self.state);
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
    lost_fields: BTreeSet<String>,
    /// The headings with no task under them.
    left: Vec<String>,
    /// The phases that became one task each.
    whole: Vec<String>,
}

impl Source {
    fn lose(&mut self, what: impl Into<String>, count: usize) {
        if count > 0 {
            *self.lost.entry(what.into()).or_default() += count;
        }
    }

    /// The commands that the gate can use. The others are recorded as lost.
    fn checks_among(&mut self, mut all: Vec<String>, must_fail: bool) -> Vec<String> {
        let others = all.extract_if(.., |command| must_fail || !commands::is_check(command));
        self.lose(NO_CHECKS, others.count());
        all
    }

    /// Records each field of `record` that has a value and is not among the words of `carried`.
    fn lose_fields(&mut self, record: &Value, carried: &str) {
        for (field, value) in record.as_object().into_iter().flatten() {
            if !json::strings(value).is_empty() && !carried.split(' ').any(|own| own == field) {
                self.lost_fields.insert(field.clone());
            }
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
        self.lose("commands that need their author's machine", elsewhere);
    }
}

#[derive(Debug, Default, serde::Serialize)]
pub struct Outcome {
    /// The ids of the new tasks.
    pub added: Vec<String>,
    pub done: usize,
    pub dependencies: usize,
    /// How many were on the board already.
    pub present: usize,
    /// What was changed or left behind on the way.
    pub notes: Vec<String>,
}

impl Outcome {
    /// Adds a note with `names` in place of its `{}`, unless there are none.
    fn note(&mut self, note: &str, names: impl IntoIterator<Item: AsRef<str>>) {
        let names = text::join_limited(names, 12);
        if !names.is_empty() {
            self.notes.push(note.replace("{}", &names));
        }
    }
}

const NO_CHECKS: &str = "commands that are expected to fail, or are part of the work";

/// Reads `path`, which is a file, the folder of a format, or a project that holds one of those.
/// `root` is the top of the repository whose board is to get the tasks.
pub fn read(path: &Path, format: Option<Format>, root: &Path) -> Result<(Format, Source)> {
    let (found, path) = match path.is_dir() {
        true => within(path, format)?,
        false => (None, path.to_owned()),
    };
    let text = found.map_or_else(|| files::read(&path), |_| Ok(String::new()))?;
    let format = format.or(found).map_or_else(|| detect(&path, &text), Ok)?;

    let source = match format {
        Format::Beads => beads::read(&text),
        Format::Taskmaster => json::parse(&text).map(|value| taskmaster::read(&value)),
        Format::Prd => json::parse(&text).map(|value| prd::read(&value)),
        Format::Github => json::parse(&text).map(|value| github::read(&value)),
        Format::Checklist => checklist::read(&text, &origin(&path, root))
            .map_err(|error| offer_planner(error, &path)),
        Format::Ralphy => ralphy::read(&text),
        Format::Todo => Ok(todo::read(&path)?),
        Format::Backlog => Ok(backlog::read(&path)?),
    };
    let shown = files::shown(&path);
    let mut source = source.map_err(|error| error.within(&shown))?;
    if source.items.is_empty() {
        return Err(shapeless(format!("found no task in {shown}"), &path));
    }

    source.make_paths_relative(root);
    Ok((format, source))
}

fn origin(path: &Path, root: &Path) -> checklist::Origin {
    let within_root = || {
        let whole = path.canonicalize().ok().filter(|whole| whole.is_file())?;
        let relative = whole.strip_prefix(root.canonicalize().ok()?).ok()?;
        Some(relative.to_string_lossy().into_owned())
    };

    let name = files::name_of(path);
    let summary = path.with_file_name(name.replace("PLAN.md", "SUMMARY.md"));
    checklist::Origin {
        has_summary: name.ends_with("PLAN.md") && summary.is_file(),
        name,
        path: within_root(),
    }
}

const NAME_THE_FORMAT: &str = "check the path, or name the format: \
    --from beads|taskmaster|prd|todo|checklist|backlog|github|ralphy";

/// For a file that may well be a plan, though of no shape that we know.
fn shapeless(cause: String, path: &Path) -> Error {
    offer_planner(Error::new(cause), path).hint(NAME_THE_FORMAT)
}

fn offer_planner(error: Error, path: &Path) -> Error {
    let file = path.is_file().then(|| files::shown(path));
    let argument = text::quoted(&format!("@{}", file.as_deref().unwrap_or("FILE")));
    let hint = format!("an agent can turn any plan into tasks: ralphloop plan {argument}");
    error.hint(hint)
}

/// The plan that a folder holds, and its format if the plan is a folder too.
fn within(folder: &Path, wanted: Option<Format>) -> Result<(Option<Format>, PathBuf)> {
    const TASK_MASTER: &str = "tasks.json tasks/tasks.json .taskmaster/tasks/tasks.json";
    const PRD: &str = "prd.json scripts/ralph/prd.json feature_list.json";
    const MARKDOWN: &str = "fix_plan.md .ralph/fix_plan.md IMPLEMENTATION_PLAN.md tasks.md";
    let mut places = vec![
        (Format::Todo, ". todo"),
        (Format::Backlog, "backlog .backlog ."),
        (Format::Beads, "issues.jsonl .beads/issues.jsonl"),
        (Format::Taskmaster, TASK_MASTER),
        (Format::Prd, PRD),
        (Format::Ralphy, "tasks.yaml tasks.yml"),
        (Format::Checklist, MARKDOWN),
    ];
    places.retain(|(format, _)| wanted.is_none_or(|wanted| wanted == *format));

    std::fs::read_dir(folder).to("read", folder)?;
    for (format, names) in places {
        let holds = |path: &PathBuf| match format {
            Format::Todo => todo::is_folder(path),
            Format::Backlog => backlog::is_folder(path),
            _ => path.is_file(),
        };
        if let Some(path) = names.split(' ').map(|name| folder.join(name)).find(holds) {
            return Ok((path.is_dir().then_some(format), path.components().collect()));
        }
    }

    let folder = files::shown(folder);
    Err(Error::new(format!("found no plan of a known format in {folder}")).hint(NAME_THE_FORMAT))
}

fn detect(path: &Path, text: &str) -> Result<Format> {
    let name = files::name_of(path).to_lowercase();
    let plain = json::plain(text);
    let is_markdown = name.ends_with(".md");
    let begins_as_yaml = regex!(r"\A(\s*(#.*|---)\n)*\s*tasks:").is_match(text) && !is_markdown;
    let is_json = name.contains(".json") || regex!(r"^\s*(\{|\[\s*[{\]])").is_match(&plain);
    let first_line = plain.trim_start().lines().next().unwrap_or_default();
    let first_line: Value = serde_json::from_str(first_line).unwrap_or_default();
    let is_issue = first_line.get("id").and(first_line.get("title")).is_some();

    match &*name {
        name if todo::state_of(name).is_some() => return Ok(Format::Todo),
        name if regex!(r"\.ya?ml$").is_match(name) || begins_as_yaml => return Ok(Format::Ralphy),
        _ if backlog::is_task(text) => return Ok(Format::Backlog),
        _ if is_markdown || !is_json => return Ok(Format::Checklist),
        name if name.ends_with(".jsonl") || is_issue => return Ok(Format::Beads),
        _ => {}
    }

    let shown = files::shown(path);
    let value = json::parse(text).map_err(|error| error.within(&shown))?;
    let cause = format!("{shown} is JSON, but of no known format");
    match &value[0] {
        first if first.get("number").is_some() => Ok(Format::Github),
        first if first.get("issue_type").is_some() => Ok(Format::Beads),
        _ if ralphy::is_one(&value) => Ok(Format::Ralphy),
        _ if prd::is_one(&value) => Ok(Format::Prd),
        _ if taskmaster::is_one(&value) => Ok(Format::Taskmaster),
        _ => Err(shapeless(cause, path)),
    }
}

/// Our status for another tool's word. Work that was given up has none.
fn status(state: &str) -> Option<Status> {
    let word = state.to_lowercase().replace([' ', '-', '_'], "");
    match word.as_str() {
        "done" | "closed" | "completed" | "complete" | "merged" | "true" | "passing" | "passed"
        | "implemented" | "finished" | "verified" | "resolved" => Some(Status::Done),
        "inprogress" | "processing" | "doing" | "review" | "inreview" | "hooked" => {
            Some(Status::InProgress)
        }
        "blocked" | "deferred" | "onhold" | "skipped" | "skip" | "optional" | "future"
        | "outofscope" | "postponed" | "paused" | "icebox" | "gate" | "checkpoint" => {
            Some(Status::Blocked)
        }
        "tombstone" | "cancelled" | "canceled" | "wontdo" | "won'tdo" | "wontfix" | "abandoned"
        | "dropped" | "obsolete" | "superseded" | "duplicate" => None,
        _ => Some(Status::Todo),
    }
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

/// The text of several fields, a paragraph each.
fn paragraphs(record: &Value, fields: &[&str]) -> String {
    let text = |field: &&str| json::prose(&record[field]).trim().to_owned();
    let mut parts: Vec<String> = fields.iter().map(text).collect();
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

/// `BACK`, of `BACK-12`.
fn prefix(id: &str) -> String {
    let (prefix, _) = id.rsplit_once('-').unwrap_or_default();
    prefix.to_owned()
}

/// The items of a Markdown list, or the text itself when it has none.
fn criteria(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = markdown::items(text).into_iter().map(|i| i.text).collect();
    if lines.is_empty() {
        lines.push(markdown::without_comments(text));
    }

    let tidy = |item: &String| text::line(&regex!(r"^#\d+\s+").replace(item, ""));
    lines.iter().map(tidy).filter(|it| !it.is_empty()).collect()
}

/// Like [`take_criteria`], but a document with no section for them has its boxes as criteria.
fn take_criteria_or_boxes(document: &str) -> (Vec<String>, String) {
    let (mut criteria, rest) = take_criteria(document);
    if criteria.is_empty() {
        let mut boxes = markdown::items(document);
        boxes.retain(|item| item.checked.is_some());
        criteria.extend(boxes.iter().map(|item| text::line(&item.text)));
    }
    (criteria, rest)
}

/// The criteria of a Markdown document, and the rest of it. Subsections belong to their section.
fn take_criteria(document: &str) -> (Vec<String>, String) {
    let mut found = Vec::new();
    let mut rest = String::new();
    let mut inside = None;
    for section in markdown::sections(document) {
        let is_named = section.is("acceptance") || section.is("success criteria");
        let begins = (is_named && section.level > 1).then_some(section.level);
        inside = inside.filter(|level| section.level > *level).or(begins);
        match inside {
            Some(_) => found.extend(criteria(section.body)),
            None if section.heading.eq_ignore_ascii_case("description") => rest += section.body,
            None => rest.push_str(section.whole),
        }
    }

    (found, markdown::without_comments(&rest))
}

/// A key that puts `4.2` before `4.10`.
fn natural(text: &str) -> String {
    let pad = |digits: &regex_lite::Captures<'_>| format!("{:0>12}", &digits[0]);
    regex!(r"\d+").replace_all(text, pad).to_lowercase()
}

/// A name as an id or a group can hold it.
fn slug(name: &str) -> String {
    let words: Vec<&str> = regex!(r"\w+").find_iter(name).map(|w| w.as_str()).collect();
    words.join("-").to_uppercase()
}

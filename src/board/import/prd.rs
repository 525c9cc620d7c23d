//! `prd.json`: user stories with `passes`, or a list of features with `passes` or `status`.

use serde_json::Value;

use super::sequence::{self, Sequence};
use super::{Item, Source, paragraphs, priority, status, wording};
use crate::board::Status;
use crate::util::error::{Error, Result};
use crate::util::json::{elements, prose, strings};

// The names under which files hold each thing.
const LIST: &str = "userStories user_stories stories features tasks";
const TITLE: &str = "title name content";
const TEXT: &[&str] = &["description", "notes", "details"];
const PASSES: &str = "passes completed complete done";
const SET_ASIDE: &str = "skip skipped optional deferred";
const WAITS: &str = "dependsOn depends_on dependencies";
const CRITERIA: &str =
    "acceptanceCriteria acceptance_criteria acceptance doneCriteria verification steps";
const COMMANDS: &str = "verifyCommand verifyCommands verify_command testCommand test_command";
const OTHERS: &str = "id status blocked priority category files parallel_group";

fn first<'a>(record: &'a Value, names: &str) -> &'a Value {
    let mut values = names.split(' ').map(|name| &record[name]);
    values.find(|it| !it.is_null()).unwrap_or(&Value::Null)
}

fn stories(file: &Value) -> &[Value] {
    file.as_array()
        .map_or(elements(first(file, LIST)), |all| all)
}

/// Cursor's plans list their tasks in the front matter. Returns `None` if it has no such list.
pub(super) fn read_cursor(matter: &Value) -> Result<Option<Source>> {
    if !elements(&matter["todos"]).iter().all(Value::is_object) {
        return Err(Error::new("a todo in its front matter has no `content`"));
    }

    let mut source = read(&matter["todos"]);
    if source.items.iter().all(|item| item.waits_for.is_empty()) {
        sequence::one_by_one(&mut source.items);
    }
    Ok(Some(source).filter(|source| !source.items.is_empty()))
}

pub fn is_one(file: &Value) -> bool {
    // Task Master's tasks have a `status` too, and always a `title`.
    let may_be_task_master = file.is_array() || file.get("tasks").is_some();
    let is_feature = |story: &Value| {
        let is_unlike_it = story.get("title").is_none() || story.get("category").is_some();
        let has_state = story.get("status").or(story.get("complete")).is_some();
        has_state && (!may_be_task_master || is_unlike_it)
    };
    let is_ours = |story: &Value| story.get("commands").is_some();

    let mut stories = stories(file).iter();
    file.get("userStories").is_some()
        || stories
            .any(|story| story.get("passes").is_some() || (is_feature(story) && !is_ours(story)))
}

pub fn read(file: &Value) -> Source {
    let mut source = Source::default();
    let (mut stories, others): (Vec<&Value>, Vec<&Value>) =
        stories(file).iter().partition(|story| story.is_object());
    source.lose("entries that are not objects", others.len());

    // A number is a rank, not a level: it is the only statement of order.
    let rank = |story: &Value| prose(&story["priority"]).parse::<f64>();
    stories.sort_by_key(|story| rank(story).map_or(i64::MAX, |rank| (rank * 1000.0) as i64));

    let carried = [TITLE, PASSES, SET_ASIDE, WAITS, CRITERIA, COMMANDS, OTHERS];
    let carried = [&carried, TEXT].concat().join(" ");
    for story in &stories {
        let mut item = item(story);
        let stated = [story, file].map(|of| strings(first(of, COMMANDS)));
        item.commands = source.checks_among(stated.concat(), false);
        source.items.push(item);
        source.lose_fields(story, &carried);
    }

    order_groups(&stories, &mut source.items);
    source.lose_fields(file, &[LIST, COMMANDS].join(" "));
    source
}

fn item(story: &Value) -> Item {
    let id = prose(&story["id"]);
    let series = id.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    let mark = SET_ASIDE.split(' ').find(|name| story[*name] == true);

    let title = prose(first(story, TITLE));
    let is_for_later =
        wording::sets_aside(&title) || wording::sets_section_aside(&prose(&story["priority"]));
    let set_aside = match mark {
        Some(name) => Some(format!("it was marked `{name}` where it came from")),
        None => is_for_later.then(|| wording::PUT_OFF.to_owned()),
    };

    Item {
        title,
        description: paragraphs(story, TEXT),
        state: state(story),
        set_aside,
        priority: priority(&prose(&story["priority"])),
        group: story["category"].as_str().unwrap_or(series).to_owned(),
        waits_for: strings(first(story, WAITS)),
        criteria: strings(first(story, CRITERIA)),
        files: strings(&story["files"]),
        id,
        ..Item::default()
    }
}

/// `passes` says whether it is done. `status` may say more of one that is not.
fn state(story: &Value) -> String {
    let passes = prose(first(story, PASSES));
    let word = prose(&story["status"]);
    let is_done = |state: &str| status(state) == Some(Status::Done);

    if is_done(&passes) || (!passes.is_empty() && is_done(&word)) {
        passes
    } else if story["blocked"] == true {
        "blocked".to_owned()
    } else if word.is_empty() {
        passes
    } else {
        word
    }
}

/// Each `parallel_group` waits for the one before. A task with none runs alone, where it stands.
fn order_groups(stories: &[&Value], items: &mut [Item]) {
    let mut latest = 0;
    let mut places = Vec::new();
    for (at, story) in stories.iter().enumerate() {
        match prose(&story["parallel_group"]).parse::<u64>() {
            Ok(0) | Err(_) => places.push(((latest, Some(at)), at)),
            Ok(group) => {
                latest = latest.max(group);
                places.push(((group, None), at));
            }
        }
    }
    if latest == 0 {
        return;
    }

    places.sort();
    let mut sequence = Sequence::default();
    for step in places.chunk_by(|one, other| one.0 == other.0) {
        sequence.begin_step();
        for (_, at) in step {
            sequence.add(*at, &mut items[*at]);
        }
    }
}

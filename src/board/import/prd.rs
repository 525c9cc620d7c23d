//! `prd.json`: user stories with `passes`, or a bare list of features.

use serde_json::Value;

use super::{Item, Source, elements, paragraphs, priority};
use crate::util::json::{prose, strings};

/// The keys under which a file may hold its stories.
const LIST_KEYS: [&str; 5] = [
    "userStories",
    "user_stories",
    "stories",
    "features",
    "tasks",
];

fn first<'a>(record: &'a Value, names: &[&str]) -> &'a Value {
    names
        .iter()
        .find_map(|name| record.get(*name).filter(|value| !value.is_null()))
        .unwrap_or(&Value::Null)
}

fn stories(file: &Value) -> &[Value] {
    elements(if file.is_array() {
        file
    } else {
        first(file, &LIST_KEYS)
    })
}

pub fn is_one(file: &Value) -> bool {
    file.get("userStories").is_some()
        || stories(file)
            .iter()
            .any(|story| story.get("passes").is_some())
}

pub fn read(file: &Value) -> Source {
    let mut source = Source::default();
    let mut stories: Vec<&Value> = stories(file)
        .iter()
        .filter(|story| story.is_object())
        .collect();
    // A number is a rank, not a level: it is the only statement of order.
    stories.sort_by_key(|story| {
        prose(&story["priority"])
            .parse::<f64>()
            .map_or(i64::MAX, |rank| (rank * 1000.0) as i64)
    });
    for story in stories {
        let id = prose(&story["id"]);
        let series = id.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        source.items.push(Item {
            title: prose(first(story, &["title", "name"])),
            description: paragraphs(story, &["description", "notes"]),
            state: prose(first(story, &["passes", "status"])),
            priority: priority(&prose(&story["priority"])),
            group: story["category"].as_str().unwrap_or(series).to_owned(),
            waits_for: strings(first(story, &["dependsOn", "depends_on", "dependencies"])),
            criteria: strings(first(
                story,
                &["acceptanceCriteria", "acceptance_criteria", "steps"],
            )),
            id,
            ..Item::default()
        });
        let carried = &[
            "id",
            "title",
            "name",
            "description",
            "notes",
            "passes",
            "status",
            "priority",
            "category",
            "dependsOn",
            "depends_on",
            "dependencies",
            "acceptanceCriteria",
            "acceptance_criteria",
            "steps",
        ];
        source.lose_fields(story, carried);
    }

    source.lose_fields(file, &LIST_KEYS);
    source
}

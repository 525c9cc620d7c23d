//! Task Master: `{"tasks": […]}`, or one of those under each tag.

use serde_json::Value;

use super::{Item, Parent, Source, elements, paragraphs, priority, slug};
use crate::util::json::{prose, strings};

fn tags(file: &Value) -> Vec<(&str, &[Value])> {
    let tagged = file
        .as_object()
        .into_iter()
        .flatten()
        .map(|(tag, body)| (tag.as_str(), elements(&body["tasks"])));
    let tags = [("TM", elements(file.get("tasks").unwrap_or(file)))]
        .into_iter()
        .chain(tagged);
    tags.filter(|(_, tasks)| !tasks.is_empty()).collect()
}

pub fn is_one(file: &Value) -> bool {
    // A board of ours has `tasks` too, and would lose its dependencies and commands without a word.
    let is_ours = |task: &Value| task.get("depends_on").or(task.get("commands")).is_some();
    tags(file).first().is_some_and(|(_, tasks)| {
        tasks.iter().any(|task| task.get("title").is_some()) && !tasks.iter().any(is_ours)
    })
}

pub fn read(file: &Value) -> Source {
    let mut source = Source::default();
    for (tag, tasks) in tags(file) {
        let tag = Some(slug(tag))
            .filter(|tag| !tag.is_empty())
            .unwrap_or("TM".into());
        for task in tasks {
            add(&mut source, &tag, task, None);
        }
    }
    source
}

/// `parent` is the place of a subtask's parent, its number, and its subtasks.
fn add(source: &mut Source, tag: &str, task: &Value, parent: Option<(usize, &str, &[Value])>) {
    // Among a subtask's dependencies a bare number names a sibling, if there is one.
    let number = |given: &str| match parent {
        Some((_, above, siblings)) if !given.contains('.') => {
            let dotted = format!("{above}.{given}");
            let is_sibling = siblings
                .iter()
                .any(|sibling| [given, &dotted].contains(&prose(&sibling["id"]).as_str()));
            if is_sibling { dotted } else { given.to_owned() }
        }
        _ => given.to_owned(),
    };

    let own = number(&prose(&task["id"]));
    let at = source.items.len();
    source.items.push(Item {
        id: if own.is_empty() {
            String::new()
        } else {
            format!("{tag}-{own}")
        },
        title: prose(&task["title"]),
        description: paragraphs(task, &["description", "details"]),
        state: prose(&task["status"]),
        priority: priority(&prose(&task["priority"])),
        group: tag.to_owned(),
        waits_for: strings(&task["dependencies"])
            .iter()
            .map(|other| format!("{tag}-{}", number(other)))
            .collect(),
        parent: parent.map(|(at, ..)| Parent::Item(at)),
        criteria: [
            strings(&task["acceptanceCriteria"]),
            strings(&task["testStrategy"]),
        ]
        .concat(),
        ..Item::default()
    });
    let carried = &[
        "id",
        "title",
        "description",
        "details",
        "status",
        "priority",
        "dependencies",
        "testStrategy",
        "acceptanceCriteria",
        "subtasks",
        "parentId",
    ];
    source.lose_fields(task, carried);
    let subtasks = elements(&task["subtasks"]);
    for subtask in subtasks {
        add(source, tag, subtask, Some((at, &own, subtasks)));
    }
}

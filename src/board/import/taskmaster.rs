//! Task Master: `{"tasks": […]}`, or one of those under each tag.

use serde_json::Value;

use super::{Item, Parent, Source, paragraphs, priority, slug};
use crate::util::json::{elements, prose, strings};

const CARRIED: &str = "id title description details status priority dependencies testStrategy \
    acceptanceCriteria subtasks parentId";

fn tags(file: &Value) -> Vec<(&str, &[Value])> {
    let mut tags = vec![("TM", elements(file.get("tasks").unwrap_or(file)))];
    for (tag, body) in file.as_object().into_iter().flatten() {
        tags.push((tag, elements(&body["tasks"])));
    }
    tags.retain(|(_, tasks)| !tasks.is_empty());
    tags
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
        let tag = Some(slug(tag)).filter(|tag| !tag.is_empty());
        for task in tasks {
            add(&mut source, tag.as_deref().unwrap_or("TM"), task, None);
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
            let mut ids = siblings.iter().map(|sibling| prose(&sibling["id"]));
            let is_sibling = ids.any(|id| id == given || id == dotted);
            if is_sibling { dotted } else { given.to_owned() }
        }
        _ => given.to_owned(),
    };

    let own = number(&prose(&task["id"]));
    let id = |given: &String| format!("{tag}-{}", number(given));
    let criteria = ["acceptanceCriteria", "testStrategy"].map(|field| strings(&task[field]));
    let at = source.items.len();
    source.items.push(Item {
        id: strings(&task["id"]).first().map(id).unwrap_or_default(),
        title: prose(&task["title"]),
        description: paragraphs(task, &["description", "details"]),
        state: prose(&task["status"]),
        priority: priority(&prose(&task["priority"])),
        group: tag.to_owned(),
        waits_for: strings(&task["dependencies"]).iter().map(id).collect(),
        parent: parent.map(|(at, ..)| Parent::Item(at)),
        criteria: criteria.concat(),
        ..Item::default()
    });
    source.lose_fields(task, CARRIED);

    let subtasks = elements(&task["subtasks"]);
    for subtask in subtasks {
        add(source, tag, subtask, Some((at, &own, subtasks)));
    }
}

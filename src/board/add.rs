//! Makes new tasks: numbers them, fills in what they leave out, and splits one into pieces.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::field::typed;
use super::schema::Schema;
use super::task::{FIELDS, LISTS};
use super::{Board, Status, Task};
use crate::util::error::{Error, Result};
use crate::util::{json, text};

/// Tasks given as one object, an array of them, or an object with `tasks`.
fn given(value: &Value, schema: &Schema, board: &Board) -> Result<Vec<Task>> {
    let value = value.get("tasks").unwrap_or(value);
    let read = |(nth, value): (usize, &Value)| {
        let mut task = Task(value.as_object().cloned().unwrap_or_default());
        for (short, field) in [("group", "group_id"), ("criteria", "acceptance_criteria")] {
            if schema.field(short).is_null()
                && let Some(value) = task.0.shift_remove(short)
            {
                task.0.entry(field).or_insert(value);
            }
        }

        if task.title().trim().is_empty() {
            return Err(Error::new(format!("new task {} has no title", nth + 1))
                .hint(r#"each task is an object like {"title": "…", "commands": ["…"]}"#));
        }

        // A key of the owner's is welcome, but one a letter away from ours would lose a check
        // without a word.
        let near_ours = |key: &&String| {
            FIELDS
                .iter()
                .any(|field| strsim::osa_distance(key, field) == 1)
        };

        for key in task.0.keys().filter(near_ours) {
            board.require_field(schema, &Task::default(), key)?;
        }

        let mut task = Task(
            task.normal()
                .0
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .collect(),
        );
        for (field, value) in task
            .0
            .clone()
            .iter()
            .filter(|(field, _)| !FIELDS.contains(&field.as_str()))
        {
            let value = if schema.field(field).is_null() {
                value.clone()
            } else {
                typed(schema, &task, field, value)?
            };

            task.set(field, value);
        }

        for field in ["status", "priority"]
            .into_iter()
            .filter(|field| task.0.contains_key(*field))
        {
            board.require_choice(schema, field, &task.text(field))?;
        }

        Ok(task)
    };
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .enumerate()
        .map(read)
        .collect()
}

/// An id's prefix and the digits that end it: `AUTH-` and `07`.
fn numbered(id: &str) -> (&str, &str) {
    id.split_at(id.trim_end_matches(|c: char| c.is_ascii_digit()).len())
}

/// Hands out ids that continue a numbering.
pub struct Numbering {
    taken: HashSet<String>,
    /// For each prefix, the highest number and its width.
    highest: HashMap<String, (u64, usize)>,
}

impl Numbering {
    pub fn new<'a>(ids: impl IntoIterator<Item = &'a str>) -> Self {
        let mut numbering = Self {
            taken: HashSet::default(),
            highest: HashMap::default(),
        };

        for id in ids {
            numbering.reserve(id);
        }
        numbering
    }

    fn reserve(&mut self, id: &str) {
        self.taken.insert(id.to_lowercase());
        // `AUTH-07a` and the pieces `AUTH-07_1`, `AUTH-07_2` use up number 7 too.
        let stem = id.trim_end_matches(|c: char| c.is_ascii_lowercase());
        for id in [id, stem]
            .into_iter()
            .chain(stem.match_indices('_').map(|(at, _)| &stem[..at]))
        {
            let (prefix, digits) = numbered(id);
            if let Ok(number) = digits.parse::<u32>() {
                let highest = self.highest.entry(prefix.to_owned()).or_default();
                *highest = (*highest).max((number.into(), digits.len()));
            }
        }
    }

    fn next(&mut self, prefix: &str) -> String {
        let (highest, width) = self.highest.get(prefix).copied().unwrap_or((0, 2));
        let mut ids = (highest + 1..).map(|number| format!("{prefix}{number:0width$}"));
        let id = ids
            .find(|id| !self.taken.contains(&id.to_lowercase()))
            .expect("numbers never run out");
        self.reserve(&id);
        id
    }

    /// A free id in the series that `id` belongs to.
    pub fn after(&mut self, id: &str) -> String {
        match numbered(id) {
            (_, "") => self.next(&format!("{id}-")),
            (prefix, _) => self.next(prefix),
        }
    }
}

/// The prefix that most ids of a group have, or one made from the group's name in the board's
/// manner.
fn prefix_of(board: &Board, group: &str) -> String {
    let mut counts: HashMap<&str, (usize, std::cmp::Reverse<usize>)> = HashMap::default();
    for at in (0..board.rows().len()).filter(|at| board.label(*at, "group_id") == group) {
        let id = &board.rows()[at].id;
        // A piece of a split task counts for the series of its parent.
        let parent = id
            .rsplit_once('_')
            .map(|(parent, _)| parent)
            .filter(|parent| {
                let (prefix, digits) = numbered(parent);
                !digits.is_empty() && (digits.len() > 1 || prefix.ends_with(['-', '_']))
            });
        let (prefix, digits) = numbered(
            parent
                .unwrap_or(id)
                .trim_end_matches(|c: char| c.is_ascii_lowercase()),
        );
        if !digits.is_empty() {
            counts.entry(prefix).or_insert((0, std::cmp::Reverse(at))).0 += 1;
        }
    }

    if let Some((prefix, _)) = counts.into_iter().max_by_key(|(_, count)| *count) {
        return prefix.to_owned();
    }

    let last = board
        .rows()
        .last()
        .map(|row| numbered(&row.id))
        .filter(|(_, digits)| !digits.is_empty());
    let name = if group.is_empty() {
        "TASK".to_owned()
    } else {
        text::line(group).to_uppercase().replace(' ', "-")
    };

    match last {
        Some(("", _)) => String::new(),
        Some((prefix, _)) if prefix.ends_with('_') && !prefix.contains('-') => format!("{name}_"),
        _ => format!("{name}-"),
    }
}

/// The group of a task that names none: that of its id's series, else the board's only one.
fn group_of(board: &Board, id: &str, only: &Option<String>) -> String {
    let prefix = numbered(id).0;
    let sibling = || {
        board
            .rows()
            .iter()
            .position(|row| numbered(&row.id).0 == prefix)
    };

    match prefix.trim_end_matches(['-', '_', '.']) {
        "" => only.clone().unwrap_or_else(|| "TASK".to_owned()),
        name => sibling()
            .map(|at| board.label(at, "group_id").into_owned())
            .filter(|g| !g.is_empty())
            .unwrap_or(name.into()),
    }
}

/// Gives a task the keys of the example that it lacks, and empty lists for those that the schema
/// requires.
pub fn complete(task: &mut Task, board: &Board, schema: &Schema) {
    let status = if task.0.contains_key("status") {
        task.status()
    } else {
        Status::Todo
    };

    task.set("status", board.spell(&status));
    for field in FIELDS.into_iter().filter(|field| schema.allows(field)) {
        let value = match field {
            "description" => task.title().into(),
            "priority" => "medium".into(),
            _ if LISTS.contains(&field) => Value::Array(Vec::new()),
            _ => continue,
        };

        task.0.entry(field).or_insert(value);
    }

    for field in schema
        .required()
        .iter()
        .filter(|field| schema.field(field)["type"] == "array")
    {
        task.0.entry(field).or_insert(Value::Array(Vec::new()));
    }
}

pub fn append(board: &mut Board, schema: &Schema, tasks: &Value) -> Result<Vec<Task>> {
    let mut tasks = given(tasks, schema, board)?;
    let named: Vec<String> = tasks.iter().map(Task::id).collect();
    if let Some(at) = named.iter().find_map(|id| board.find(id)) {
        return Err(Error::new(format!(
            "duplicate id: there is a task {} already",
            board.rows()[at].id
        ))
        .hint("leave the id out, and the task gets the next free one of its group"));
    }

    let mut numbering = Numbering::new(
        board
            .rows()
            .iter()
            .map(|row| &*row.id)
            .chain(board.ids_elsewhere.iter().map(String::as_str))
            .chain(named.iter().map(|id| &**id)),
    );
    let groups: HashSet<String> = (0..board.rows().len())
        .map(|at| board.label(at, "group_id").into_owned())
        .collect();
    let only = if groups.len() == 1 {
        groups.iter().next().cloned()
    } else {
        None
    };

    let numeric = board
        .rows()
        .last()
        .is_some_and(|row| board.reference(&row.id).is_number());
    let mut prefixes: HashMap<String, String> = HashMap::default();
    for task in &mut tasks {
        let group = match task.text("group_id") {
            unnamed if unnamed.is_empty() => group_of(board, &task.id(), &only),
            named if groups.contains(&named) => named,
            named => groups
                .iter()
                .find(|group| group.eq_ignore_ascii_case(&named))
                .cloned()
                .unwrap_or(named),
        };

        if task.id().is_empty() {
            let prefix = prefixes
                .entry(group.clone())
                .or_insert_with(|| prefix_of(board, &group));
            task.set("id", numbering.next(prefix));
        }

        if numeric && let Ok(number) = task.id().parse::<u64>() {
            task.set("id", number);
        }
        if task.0.contains_key("group_id") || schema.allows("group_id") {
            task.set(
                "group_id",
                if group.is_empty() {
                    "TASK".to_owned()
                } else {
                    group
                },
            );
        }

        complete(task, board, schema);
        if let Some(Value::Array(ids)) = task.0.get_mut("depends_on") {
            for id in ids {
                *id = board.reference(&json::prose(id));
            }
        }
    }

    let end = board.rows().len();
    board.insert(end, &tasks)?;
    (end..board.rows().len()).map(|at| board.task(at)).collect()
}

pub fn split(board: &mut Board, schema: &Schema, id: &str, pieces: &Value) -> Result<Vec<Task>> {
    let at = board.require(id)?;
    let parent = board.task(at)?;
    let given = given(pieces, schema, board)?;
    let id = parent.id();
    if given.len() < 2 || parent.status() == Status::Done {
        let cause = if given.len() < 2 {
            "a split needs two pieces or more"
        } else {
            "it is done"
        };

        return Err(Error::new(format!("cannot split {id}: {cause}")).hint(
            r#"split an unfinished task with an array like [{"title": "…"}, {"title": "…"}]"#,
        ));
    }

    let last = given.len();
    let mut pieces = Vec::<Task>::new();
    for (own, nth) in given.into_iter().zip(1..) {
        let mut piece = parent.clone();
        piece.0.extend(own.0.clone());
        piece.set("id", format!("{id}_{nth}"));
        let blocked = nth == 1 && parent.status() == Status::Blocked;
        piece.set(
            "status",
            board.spell(if blocked {
                &Status::Blocked
            } else {
                &Status::Todo
            }),
        );
        let union = |first: Vec<String>, field: &str| {
            let more = own
                .list(field)
                .into_iter()
                .filter(|value| !first.contains(value));
            first.iter().cloned().chain(more).collect::<Vec<String>>()
        };

        let waits = union(
            pieces
                .last()
                .map_or_else(|| parent.list("depends_on"), |p| vec![p.id()]),
            "depends_on",
        );
        if !waits.is_empty() {
            piece.set(
                "depends_on",
                waits
                    .iter()
                    .map(|id| board.reference(id))
                    .collect::<Value>(),
            );
        }

        if nth > 1 && !parent.list("blocked_by").is_empty() {
            piece.set("blocked_by", own.list("blocked_by"));
        }

        // Whatever the pieces add, the whole is not done until the parent's own proof holds.
        for field in ["commands", "acceptance_criteria"]
            .into_iter()
            .filter(|f| nth == last && own.0.contains_key(*f))
        {
            piece.set(field, union(parent.list(field), field));
        }

        pieces.push(piece);
    }

    for dependent in board.dependents(at).collect::<Vec<usize>>() {
        let mut waits = board.task(dependent)?.list("depends_on");
        for wait in &mut waits {
            if board.find(wait) == Some(at) {
                *wait = format!("{id}_{last}");
            }
        }

        let waits: Value = waits.iter().map(|id| board.reference(id)).collect();
        board.update(dependent, |task| task.set("depends_on", waits))?;
    }

    board.insert(at + 1, &pieces)?;
    board.remove(at)?;
    Ok(pieces)
}

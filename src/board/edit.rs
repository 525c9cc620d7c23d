//! What each edit means. Validation and writing are in [`super::store`].

use serde::Deserialize;
use serde_json::Value;

use super::schema::Schema;
use super::task::{FIELDS, LISTS, PRIORITIES, STATUSES};
use super::{Board, Status, Task, add, query};
use crate::error::{Error, Result};
use crate::{json, text};

/// One edit, in the form that `edit batch` and the MCP server take.
#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Edit {
    Add {
        #[serde(alias = "task")]
        tasks: Value,
    },
    Set {
        id: Id,
        field: String,
        value: Value,
    },
    Append {
        id: Id,
        field: String,
        #[serde(alias = "value")]
        values: Value,
    },
    Remove {
        id: Id,
        field: String,
        #[serde(alias = "value")]
        values: Value,
    },
    Claim {
        id: Option<Id>,
    },
    Done {
        id: Id,
    },
    Release {
        id: Id,
    },
    Block {
        id: Id,
        reason: String,
    },
    Unblock {
        id: Id,
    },
    Split {
        id: Id,
        #[serde(alias = "pieces")]
        tasks: Value,
    },
    Delete {
        id: Id,
    },
}

/// A task's id, given as a string or a number.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Value")]
pub struct Id(pub String);

impl From<Value> for Id {
    fn from(value: Value) -> Self {
        Self(json::prose(&value))
    }
}

impl From<&str> for Id {
    fn from(id: &str) -> Self {
        Self(id.to_owned())
    }
}

impl Edit {
    /// Makes the edit, and returns the tasks that it made, changed or deleted.
    pub fn apply(&self, board: &mut Board, schema: &Schema) -> Result<Vec<Task>> {
        let task = match self {
            Self::Add { tasks } => return add::append(board, schema, tasks),
            Self::Split { id, tasks } => return add::split(board, schema, &id.0, tasks),
            Self::Set { id, field, value } => set(board, schema, &id.0, field, value),
            Self::Append { id, field, values } => change_list(board, schema, &id.0, field, values, true),
            Self::Remove { id, field, values } => change_list(board, schema, &id.0, field, values, false),
            Self::Claim { id } => board.claim(id.as_ref().map(|id| id.0.as_str())),
            Self::Done { id } => board.set_status(&id.0, &Status::Done),
            Self::Release { id } => release(board, &id.0),
            Self::Block { id, reason } => board.block(&id.0, reason),
            Self::Unblock { id } => board.unblock(&id.0),
            Self::Delete { id } => delete(board, &id.0),
        };
        Ok(vec![task?])
    }
}

impl Board {
    pub fn set_status(&mut self, id: &str, status: &Status) -> Result<Task> {
        let at = self.require(id)?;
        if self.rows()[at].status == *status {
            return self.task(at);
        }
        let spelt = self.spell(status);
        self.update(at, |task| task.set("status", spelt))
    }

    /// A status as this board spells it: "In Progress" on a board that says "Done".
    pub(super) fn spell(&self, status: &Status) -> String {
        let stored = |wanted: &dyn Fn(&Status) -> bool| {
            self.rows().iter().position(|row| wanted(&row.status)).map(|at| self.label(at, "status"))
        };
        let name = status.as_str();
        match (stored(&|other| other == status), stored(&|other| !matches!(other, Status::Other(_)))) {
            (Some(same), _) => same.into_owned(),
            _ if matches!(status, Status::Other(_)) => name.to_owned(),
            (_, Some(other)) if !other.contains(char::is_lowercase) => name.to_uppercase(),
            (_, Some(other)) if other.starts_with(char::is_uppercase) => {
                name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect::<Vec<_>>().join(" ")
            }
            _ => name.to_owned(),
        }
    }

    /// Marks a startable task, or the next one, as in progress.
    pub fn claim(&mut self, id: Option<&str>) -> Result<Task> {
        let at = match id {
            Some(id) => self.require(id)?,
            None => query::next(self, None)?,
        };
        let id = self.rows()[at].id.clone();
        if !self.is_startable(at) {
            return Err(Error::new(format!("cannot claim {id}: {}", query::obstacle(self, at)?))
                .hint(format!("`workboard query why {}` shows what holds it", text::quoted(&id))));
        }
        self.set_status(&id, &Status::InProgress)
    }

    /// Takes back a claim. A task that has another status by now keeps it.
    pub fn unclaim(&mut self, id: &str) -> Result<()> {
        match self.status_of(id) {
            Some(Status::InProgress) => self.set_status(id, &Status::Todo).map(drop),
            _ => Ok(()),
        }
    }

    /// Marks a task as in progress again, whatever blocked it.
    pub fn reopen(&mut self, id: &str) -> Result<Task> {
        self.unblock(id)?;
        self.set_status(id, &Status::InProgress)
    }

    pub fn block(&mut self, id: &str, reason: &str) -> Result<Task> {
        if reason.trim().is_empty() {
            return Err(Error::usage("the reason is empty").hint("say what the task waits for"));
        }
        let mut reasons = self.set_status(id, &Status::Blocked)?.list("blocked_by");
        let known = reasons.iter().any(|known| known == reason);
        reasons.push(reason.to_owned());
        self.update(self.require(id)?, |task| {
            if !known {
                task.set("blocked_by", reasons)
            }
        })
    }

    pub fn unblock(&mut self, id: &str) -> Result<Task> {
        let at = self.require(id)?;
        if self.rows()[at].status == Status::Blocked {
            self.set_status(id, &Status::Todo)?;
        }
        let held = self.rows()[at].held;
        self.update(at, |task| {
            if held {
                task.set("blocked_by", Value::Array(Vec::new()))
            }
        })
    }

    /// An id as the task that has it stores it, so that a reference has the same case and type.
    pub(super) fn reference(&self, id: &str) -> Value {
        let stored = self.find(id).and_then(|at| self.task(at).ok()?.0.remove("id"));
        stored.unwrap_or_else(|| id.into())
    }

    /// The keys that the tasks use, from a sample that is all of them on most boards.
    fn fields_in_use(&self) -> Vec<(String, bool)> {
        let sample = (0..self.rows().len()).rev().take(500).filter_map(|at| self.task(at).ok());
        sample.flat_map(|task| task.0).map(|(field, value)| (field, value.is_array())).collect()
    }

    /// Refuses a field that neither we, the schema nor the board know.
    pub fn require_field(&self, schema: &Schema, task: &Task, field: &str) -> Result<()> {
        if FIELDS.contains(&field) || task.0.contains_key(field) || schema.fields().any(|known| known == field) {
            return Ok(());
        }
        let in_use = self.fields_in_use();
        let mut known: Vec<&str> =
            FIELDS.into_iter().chain(schema.fields()).chain(in_use.iter().map(|f| &*f.0)).collect();
        if known.contains(&field) {
            return Ok(());
        }
        known.sort_unstable();
        known.dedup();
        Err(Error::new(format!("there is no field `{field}`"))
            .suggest(field, known.iter().copied())
            .hint(format!("the fields are {}; a new one goes in the schema first", text::some(&known, 24))))
    }

    /// Refuses a status or priority that neither we, the schema nor the board know.
    pub fn require_choice(&self, schema: &Schema, field: &str, value: &str) -> Result<()> {
        let (ours, normal) = match field {
            "status" => (STATUSES, Status::read(value).as_str().to_lowercase()),
            _ => (PRIORITIES, value.to_lowercase()),
        };
        let mut known = schema.choices(field);
        known.retain(|choice| !ours.contains(&choice.as_str()));
        known.splice(..0, ours.map(String::from));
        let in_use = || (0..self.rows().len()).any(|at| self.label(at, field).to_lowercase() == normal);
        if known.iter().any(|choice| choice.to_lowercase() == normal) || (!value.is_empty() && in_use()) {
            return Ok(());
        }
        Err(Error::new(format!("there is no {field} `{value}`"))
            .suggest(value, known.iter().map(String::as_str))
            .hint(format!("use one of {}", known.join(", "))))
    }
}

fn is_list(schema: &Schema, task: &Task, field: &str) -> bool {
    LISTS.contains(&field) || schema.field(field)["type"] == "array" || task.0.get(field).is_some_and(Value::is_array)
}

/// Gives a value from the command line, where everything is a string, the type that its field has.
pub(super) fn typed(schema: &Schema, task: &Task, field: &str, value: &Value) -> Result<Value> {
    let Value::String(given) = value else { return Ok(value.clone()) };
    let parsed = json::parse(given);
    let stored = task.0.get(field).filter(|stored| !stored.is_null());
    let kind = schema.field(field)["type"].as_str();
    match parsed {
        Ok(list @ Value::Array(_)) if is_list(schema, task, field) => Ok(list),
        Ok(list @ Value::Array(_)) if kind.is_none() && !FIELDS.contains(&field) => Ok(list),
        _ if LISTS.contains(&field) || kind == Some("array") => {
            Err(Error::new(format!("`{field}` is a list, and the value is not a JSON array"))
                .hint(format!("write it as '[\"a\", \"b\"]', or use `workboard edit append ID {field} VALUE`")))
        }
        Ok(other) if kind.map_or(stored.is_some_and(|s| !s.is_string() && !s.is_array()), |k| k != "string") => {
            Ok(other)
        }
        _ => Ok(value.clone()),
    }
}

fn set(board: &mut Board, schema: &Schema, id: &str, field: &str, value: &Value) -> Result<Task> {
    let at = board.require(id)?;
    let task = board.task(at)?;
    board.require_field(schema, &task, field)?;
    let mut value = typed(schema, &task, field, value)?;
    let given = json::prose(&value);
    match field {
        "id" => {
            return Err(Error::new("a task's id is fixed, because commits and other tasks name it")
                .hint("add a task with the new id, then delete this one"));
        }
        "status" => {
            board.require_choice(schema, field, &given)?;
            return board.set_status(id, &Status::read(&given));
        }
        "priority" if value.is_string() => {
            board.require_choice(schema, field, &given)?;
            let spelt =
                (0..board.rows().len()).map(|at| board.label(at, field)).find(|p| p.eq_ignore_ascii_case(&given));
            let allowed = || schema.choices(field).into_iter().find(|choice| choice.eq_ignore_ascii_case(&given));
            value = spelt.map(String::from).or_else(allowed).unwrap_or(given).into();
        }
        "depends_on" => value = json::strings(&value).iter().map(|id| board.reference(id)).collect(),
        _ => {}
    }
    board.update(at, |task| task.set(field, value))
}

fn change_list(board: &mut Board, schema: &Schema, id: &str, field: &str, values: &Value, add: bool) -> Result<Task> {
    let at = board.require(id)?;
    let task = board.task(at)?;
    board.require_field(schema, &task, field)?;
    let list_elsewhere = || board.fields_in_use().iter().any(|(name, is_list)| name == field && *is_list);
    if !is_list(schema, &task, field) && (FIELDS.contains(&field) || !list_elsewhere()) {
        return Err(Error::new(format!("`{field}` is not a list"))
            .hint(format!("`workboard edit set {} {field} VALUE` replaces it", text::quoted(id))));
    }
    let elements = |value: &Value| match value {
        Value::Array(all) => all.clone(),
        _ if json::strings(value).is_empty() => Vec::new(),
        one => vec![one.clone()],
    };
    let normal =
        |value: &Value| if field == "depends_on" { board.reference(&json::prose(value)) } else { value.clone() };
    let old = task.0.get(field).map(elements).unwrap_or_default();
    let mut list = old.clone();
    for value in elements(values).iter().map(normal) {
        let same = |element: &Value| json::prose(&normal(element)) == json::prose(&value);
        match (add, list.iter().any(same)) {
            (true, false) => list.push(value),
            (true, true) => {}
            (false, true) => list.retain(|element| !same(element)),
            (false, false) => {
                let (missing, present) = (json::prose(&value), task.list(field));
                return Err(Error::new(format!("`{field}` of {} does not hold `{missing}`", task.id()))
                    .suggest(&missing, present.iter().map(String::as_str))
                    .hint(format!("`workboard query show {} --fields {field}` lists it", text::quoted(id))));
            }
        }
    }
    board.update(at, |task| {
        if list != old {
            task.set(field, list)
        }
    })
}

fn release(board: &mut Board, id: &str) -> Result<Task> {
    match &board.rows()[board.require(id)?].status {
        Status::InProgress | Status::Todo => board.set_status(id, &Status::Todo),
        other => {
            let id = text::quoted(id);
            let remedy =
                if *other == Status::Blocked { format!("unblock {id}") } else { format!("set {id} status todo") };
            Err(Error::new(format!("cannot release {id}: it is {other}, not in progress"))
                .hint(format!("`workboard edit {remedy}` opens it again")))
        }
    }
}

fn delete(board: &mut Board, id: &str) -> Result<Task> {
    let at = board.require(id)?;
    let task = board.task(at)?;
    let (id, dependents) = (text::quoted(&task.id()), board.dependents(at).filter(|other| *other != at));
    let dependents: Vec<&str> = dependents.map(|at| board.rows()[at].id.as_str()).collect();
    if task.status() == Status::InProgress {
        return Err(Error::new(format!("cannot delete {id}: it is in progress"))
            .hint(format!("`workboard edit release {id}` gives it up first")));
    }
    if let Some(first) = dependents.first() {
        return Err(Error::new(format!("cannot delete {id}: it is depended on by {}", text::some(&dependents, 5)))
            .hint(format!("`workboard edit remove {} depends_on {id}` drops a dependency", text::quoted(first))));
    }
    board.remove(at).map(|()| task)
}

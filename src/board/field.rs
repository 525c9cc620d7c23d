//! Sets a task's fields and changes its lists, with the types and names that the board and its
//! schema give them.

use serde_json::Value;

use super::schema::Schema;
use super::task::{FIELDS, LISTS, PRIORITIES, STATUSES};
use super::{Board, Status, Task};
use crate::util::error::{Error, Result};
use crate::util::{json, text};

impl Board {
    /// An id as the task that has it stores it, so that a reference has the same case and type.
    pub(super) fn reference(&self, id: &str) -> Value {
        let stored = self
            .find(id)
            .and_then(|at| self.task(at).ok()?.0.remove("id"));
        stored.unwrap_or_else(|| id.into())
    }

    /// The keys that the tasks use, from a sample that is all of them on most boards.
    fn fields_in_use(&self) -> Vec<(String, bool)> {
        let sample = (0..self.rows().len())
            .rev()
            .take(500)
            .filter_map(|at| self.task(at).ok());
        sample
            .flat_map(|task| task.0)
            .map(|(field, value)| (field, value.is_array()))
            .collect()
    }

    /// Refuses a field that neither we, the schema nor the board know.
    pub fn require_field(&self, schema: &Schema, task: &Task, field: &str) -> Result<()> {
        if FIELDS.contains(&field)
            || task.0.contains_key(field)
            || schema.fields().any(|known| known == field)
        {
            return Ok(());
        }

        let in_use = self.fields_in_use();
        let mut known: Vec<&str> = FIELDS
            .into_iter()
            .chain(schema.fields())
            .chain(in_use.iter().map(|f| &*f.0))
            .collect();
        if known.contains(&field) {
            return Ok(());
        }

        known.sort_unstable();
        known.dedup();
        Err(Error::new(format!("there is no field `{field}`"))
            .suggest(field, known.iter().copied())
            .hint(format!(
                "the fields are {}; a new one goes in the schema first",
                text::join_limited(&known, 24)
            )))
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
        let in_use =
            || (0..self.rows().len()).any(|at| self.label(at, field).to_lowercase() == normal);
        if known.iter().any(|choice| choice.to_lowercase() == normal)
            || (!value.is_empty() && in_use())
        {
            return Ok(());
        }

        Err(Error::new(format!("there is no {field} `{value}`"))
            .suggest(value, known.iter().map(String::as_str))
            .hint(format!("use one of {}", known.join(", "))))
    }
}

fn is_list(schema: &Schema, task: &Task, field: &str) -> bool {
    LISTS.contains(&field)
        || schema.field(field)["type"] == "array"
        || task.0.get(field).is_some_and(Value::is_array)
}

/// Gives a value from the command line, where everything is a string, the type that its field has.
pub fn typed(schema: &Schema, task: &Task, field: &str, value: &Value) -> Result<Value> {
    let Value::String(given) = value else {
        return Ok(value.clone());
    };

    let parsed = json::parse(given);
    let stored = task.0.get(field).filter(|stored| !stored.is_null());
    let kind = schema.field(field)["type"].as_str();
    match parsed {
        Ok(list @ Value::Array(_)) if is_list(schema, task, field) => Ok(list),
        Ok(list @ Value::Array(_)) if kind.is_none() && !FIELDS.contains(&field) => Ok(list),
        _ if LISTS.contains(&field) || kind == Some("array") => Err(Error::new(format!(
            "`{field}` is a list, and the value is not a JSON array"
        ))
        .hint(format!(
            "write it as '[\"a\", \"b\"]', or use `workboard edit append ID {field} VALUE`"
        ))),
        Ok(other)
            if kind.map_or(
                stored.is_some_and(|s| !s.is_string() && !s.is_array()),
                |k| k != "string",
            ) =>
        {
            Ok(other)
        }
        _ => Ok(value.clone()),
    }
}

pub fn set(
    board: &mut Board,
    schema: &Schema,
    id: &str,
    field: &str,
    value: &Value,
) -> Result<Task> {
    let at = board.require(id)?;
    let task = board.task(at)?;
    board.require_field(schema, &task, field)?;
    let mut value = typed(schema, &task, field, value)?;
    let given = json::prose(&value);
    match field {
        "id" => {
            return Err(Error::new(
                "a task's id is fixed, because commits and other tasks name it",
            )
            .hint("add a task with the new id, then delete this one"));
        }
        "status" => {
            board.require_choice(schema, field, &given)?;
            return board.set_status(id, &Status::read(&given));
        }
        "priority" if value.is_string() => {
            board.require_choice(schema, field, &given)?;
            let spelt = (0..board.rows().len())
                .map(|at| board.label(at, field))
                .find(|p| p.eq_ignore_ascii_case(&given));
            let allowed = || {
                schema
                    .choices(field)
                    .into_iter()
                    .find(|choice| choice.eq_ignore_ascii_case(&given))
            };

            value = spelt
                .map(String::from)
                .or_else(allowed)
                .unwrap_or(given)
                .into();
        }
        "depends_on" => {
            value = json::strings(&value)
                .iter()
                .map(|id| board.reference(id))
                .collect()
        }
        _ => {}
    }

    board.update(at, |task| task.set(field, value))
}

pub fn change_list(
    board: &mut Board,
    schema: &Schema,
    id: &str,
    field: &str,
    values: &Value,
    add: bool,
) -> Result<Task> {
    let at = board.require(id)?;
    let task = board.task(at)?;
    board.require_field(schema, &task, field)?;
    let list_elsewhere = || {
        board
            .fields_in_use()
            .iter()
            .any(|(name, is_list)| name == field && *is_list)
    };

    if !is_list(schema, &task, field) && (FIELDS.contains(&field) || !list_elsewhere()) {
        return Err(Error::new(format!("`{field}` is not a list")).hint(format!(
            "`workboard edit set {} {field} VALUE` replaces it",
            text::quoted(id)
        )));
    }

    let elements = |value: &Value| match value {
        Value::Array(all) => all.clone(),
        _ if json::strings(value).is_empty() => Vec::new(),
        one => vec![one.clone()],
    };

    let normal = |value: &Value| {
        if field == "depends_on" {
            board.reference(&json::prose(value))
        } else {
            value.clone()
        }
    };

    let old = task.0.get(field).map(elements).unwrap_or_default();
    let mut list = old.clone();
    for value in elements(values).iter().map(normal) {
        let same = |element: &Value| json::prose(&normal(element)) == json::prose(&value);
        match (add, list.iter().any(same)) {
            (true, false) => list.push(value),
            (true, true) => {}
            (false, true) => list.retain(|element| !same(element)),
            (false, false) => {
                let missing = json::prose(&value);
                let present = task.list(field);
                return Err(Error::new(format!(
                    "`{field}` of {} does not hold `{missing}`",
                    task.id()
                ))
                .suggest(&missing, present.iter().map(String::as_str))
                .hint(format!(
                    "`workboard query show {} --fields {field}` lists it",
                    text::quoted(id)
                )));
            }
        }
    }

    board.update(at, |task| {
        if list != old {
            task.set(field, list)
        }
    })
}

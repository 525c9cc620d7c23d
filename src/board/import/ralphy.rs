//! ralphy's `tasks.yaml`, and the same as JSON: titles with `completed` and `parallel_group`.

use serde_json::Value;

use super::{Source, elements, prd};
use crate::util::error::Result;
use crate::util::{json, markdown};

pub fn is_one(file: &Value) -> bool {
    let is_its = |task: &Value| task["completed"].is_boolean() || !task["parallel_group"].is_null();
    elements(&file["tasks"]).iter().any(is_its)
}

pub fn read(text: &str) -> Result<Source> {
    let mut file = if json::plain(text).trim_start().starts_with('{') {
        json::parse(text)?
    } else {
        markdown::yaml(&markdown::tidy(text))
            .map_err(|error| error.hint("mend that line, and import it again"))?
    };

    if let Some(tasks) = file.get_mut("tasks") {
        let mut flat = Vec::new();
        gather(tasks.take(), &mut flat);
        *tasks = flat.into();
    }
    Ok(prd::read(&file))
}

/// Tasks may be bare titles, and may be sorted under categories.
fn gather(value: Value, tasks: &mut Vec<Value>) {
    match value {
        Value::String(title) => tasks.push(serde_json::json!({"title": title})),
        Value::Array(all) => all.into_iter().for_each(|one| gather(one, tasks)),
        Value::Object(mut category) if category.contains_key("tasks") => {
            gather(category["tasks"].take(), tasks)
        }
        Value::Object(categories) if categories.values().all(Value::is_array) => {
            categories.into_values().for_each(|one| gather(one, tasks))
        }
        task => tasks.push(task),
    }
}

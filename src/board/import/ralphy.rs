//! ralphy's `tasks.yaml`, and the same as JSON: titles with `completed` and `parallel_group`.

use serde_json::Value;

use super::{Source, prd};
use crate::util::error::Result;
use crate::util::{json, markdown};

pub fn is_one(file: &Value) -> bool {
    let is_its = |task: &Value| task["completed"].is_boolean() || !task["parallel_group"].is_null();
    json::elements(&file["tasks"]).iter().any(is_its)
}

pub fn read(text: &str) -> Result<Source> {
    let mut file = if json::plain(text).trim_start().starts_with('{') {
        json::parse(text)?
    } else {
        markdown::yaml(&markdown::tidy(text))
            .map_err(|error| error.hint("mend that line, and import it again"))?
    };

    if let Some(tasks) = file.get_mut("tasks") {
        *tasks = gather(tasks.take()).into();
    }
    Ok(prd::read(&file))
}

/// Tasks may be bare titles, and may be sorted under categories.
fn gather(value: Value) -> Vec<Value> {
    match value {
        Value::String(title) => vec![serde_json::json!({"title": title})],
        Value::Array(all) => all.into_iter().flat_map(gather).collect(),
        Value::Object(mut group) if group.contains_key("tasks") => gather(group["tasks"].take()),
        Value::Object(groups) if groups.values().all(Value::is_array) => {
            groups.into_values().flat_map(gather).collect()
        }
        task => vec![task],
    }
}

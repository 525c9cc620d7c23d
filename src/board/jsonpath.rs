//! `query path`: JSONPath, by jsonpath-rust, kept away from the two things that it gets wrong.

use foldhash::HashMap;
use jsonpath_rust::JsonPath;
use serde_json::Value;

use crate::util::error::{Error, Result};
use crate::util::json;
use crate::util::text::{self, regex};

/// It may take very long, so call it through [`super::bounded`].
pub(super) fn evaluate(board: &str, path: &str) -> Result<String> {
    let found = matches(&json::parse(board)?, path)?;
    Ok(format!("{found:#}\n"))
}

/// The matches, in the order of the document.
pub fn matches(document: &Value, path: &str) -> Result<Value> {
    let unquoted = regex!(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'"#).replace_all(path, "''");
    if regex!(r"\bcount\s*\(").is_match(&unquoted) {
        return Err(Error::new(
            "`count()` is not supported, because it gives wrong answers for empty lists",
        )
        .hint("use `length()`: `$.tasks[?length(@.depends_on) == 0].id`"));
    }

    let found = document.query(path).map_err(|error| {
        Error::new(format!(
            "the path is not valid JSONPath: {}",
            text::fit(&error.to_string(), 160)
        ))
        .hint("try `workboard query path '$.tasks[?@.status == \"todo\"].id'`")
    })?;

    let mut times: HashMap<*const Value, usize> = HashMap::default();
    for value in found {
        *times.entry(value).or_default() += 1;
    }

    let mut ordered = Vec::new();
    let mut stack = vec![document];
    while let Some(value) = stack.pop() {
        let matched = times.get(&std::ptr::from_ref(value)).copied().unwrap_or(0);
        ordered.extend(std::iter::repeat_n(value, matched).cloned());

        match value {
            Value::Array(all) => stack.extend(all.iter().rev()),
            Value::Object(all) => stack.extend(all.values().rev()),
            _ => {}
        }
    }

    Ok(ordered.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_agree_with_a_second_implementation() {
        let board = serde_json::json!({"tasks": [
            {"id": "A", "status": "done", "depends_on": []},
            {"id": "B", "status": "todo", "depends_on": ["A"]},
            {"id": "C", "status": "todo", "depends_on": ["A", "B"]},
        ]});
        for path in [
            r#"$.tasks[0:2]["id","status"]"#,
            "$.tasks[?length(@.depends_on) == 0].id",
            "$.tasks[?@.status == 'todo' && @.depends_on[1]].id",
            "$..depends_on[*]",
            "$.tasks[-1].id",
            "$.tasks[?@.id == 'count(']",
        ] {
            let oracle = serde_json_path::JsonPath::parse(path).unwrap();
            let expected: Value = oracle.query(&board).all().into_iter().cloned().collect();
            assert_eq!(matches(&board, path).unwrap(), expected, "{path}");
        }
        let refusal = matches(&board, "$.tasks[?count(@.depends_on[*])==0]").unwrap_err();
        assert!(refusal.hints[0].contains("length()"));
    }
}

//! Reads several edits: as JSON, or as the words that would follow `workboard edit`.

use clap::Parser;
use serde_json::Value;

use super::edit_args::{Command, Request};
use crate::board::edit::Edit;
use crate::util::error::{Error, Result};
use crate::util::{json, text};

#[derive(Parser)]
#[command(
    no_binary_name = true,
    disable_help_flag = true,
    disable_help_subcommand = true
)]
struct Line {
    #[command(subcommand)]
    command: Command,
}

/// One JSON document, or an edit a line.
pub fn from_text(text: &str) -> Result<Vec<Edit>> {
    match json::parse(text) {
        Ok(document) => return from_json(&document),
        Err(error) if is_one_document(text) => return Err(error),
        Err(_) => {}
    }

    let mut edits = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let read =
            from_line(line.trim()).map_err(|error| error.within(format!("line {number}")))?;
        edits.extend(read);
    }
    Ok(edits)
}

/// Whether the first line opens JSON that it does not finish.
fn is_one_document(text: &str) -> bool {
    let plain = json::plain(text);
    let first = plain.trim_start().lines().next().unwrap_or_default();

    first.starts_with(['[', '{']) && json::parse(first).is_err()
}

fn from_line(line: &str) -> Result<Vec<Edit>> {
    if line.starts_with(['[', '{']) {
        return from_json(&json::parse(line)?);
    }

    match shlex::split(line) {
        Some(words) if words.is_empty() => Ok(Vec::new()),
        Some(words) => Ok(vec![from_words(&words)?]),
        None => Err(Error::new("a quotation is never closed").hint("keep each edit on one line")),
    }
}

/// Edits as JSON: objects with an `op`, or arrays of words.
pub fn from_json(edits: &Value) -> Result<Vec<Edit>> {
    let edits = match edits.as_array() {
        Some(all) if !all.first().is_some_and(Value::is_string) => all.as_slice(),
        _ => std::slice::from_ref(edits),
    };

    edits
        .iter()
        .zip(1..)
        .map(|(edit, nth)| from_value(edit).map_err(|error| error.within(format!("edit {nth}"))))
        .collect()
}

fn from_value(edit: &Value) -> Result<Edit> {
    const EXAMPLE: &str = r#"{"op": "set", "id": "A-1", "field": "priority", "value": "high"}"#;

    if let Value::Array(values) = edit {
        let word = |value: &Value| match value {
            Value::String(word) => word.clone(),
            other => other.to_string(),
        };
        let words: Vec<String> = values.iter().map(word).collect();
        return from_words(&words);
    }

    serde_json::from_value(edit.clone())
        .map_err(|error| Error::new(error.to_string()).hint(format!("an edit is like {EXAMPLE}")))
}

fn from_words(words: &[String]) -> Result<Edit> {
    let refuse = |cause: &str| {
        Error::new(text::line(cause.trim_start_matches("error: ")))
            .hint("write each edit as it would follow `workboard edit`")
    };

    let words = words
        .iter()
        .skip_while(|word| ["workboard", "edit"].contains(&word.as_str()));
    let line = Line::try_parse_from(words).map_err(|error| {
        let message = error.to_string();
        refuse(message.split("\nUsage").next().unwrap_or_default())
    })?;

    match line.command.request()? {
        Request::One(edit) => Ok(edit),
        Request::Batch(_) => Err(refuse("a batch cannot hold a batch")),
    }
}

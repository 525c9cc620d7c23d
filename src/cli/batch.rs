//! Reads several edits: as JSON, or as the words that would follow `workboard edit`.

use clap::Parser;
use serde_json::Value;

use super::edit::Command;
use crate::board::edit::Edit;
use crate::util::error::{Error, Result};
use crate::util::json;
use crate::util::text;

fn from_words(words: &[String]) -> Result<Vec<Edit>> {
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
    let words = words
        .iter()
        .skip_while(|word| ["workboard", "edit"].contains(&word.as_str()));
    let refuse = |cause: &str| {
        Error::new(text::line(cause.trim_start_matches("error: ")))
            .hint("write each edit as it would follow `workboard edit`")
    };

    match Line::try_parse_from(words)
        .map_err(|error| {
            refuse(
                error
                    .to_string()
                    .split("\nUsage")
                    .next()
                    .unwrap_or_default(),
            )
        })?
        .command
    {
        Command::Batch { .. } => Err(refuse("a batch cannot hold a batch")),
        command => command.edits(),
    }
}

/// Edits as JSON: objects with an `op`, or arrays of words.
pub fn from_json(edits: &Value) -> Result<Vec<Edit>> {
    let read = |edit: &Value| match edit {
        Value::Array(words) => from_words(
            &words
                .iter()
                .map(|word| word.as_str().map_or_else(|| word.to_string(), String::from))
                .collect::<Vec<String>>(),
        ),
        _ => serde_json::from_value(edit.clone())
            .map(|edit| vec![edit])
            .map_err(|error| {
                Error::new(error.to_string()).hint(concat!(
                    "an edit is like ",
                    r#"{"op": "set", "id": "A-1", "field": "priority", "value": "high"}"#
                ))
            }),
    };

    let all = edits
        .as_array()
        .filter(|all| !all.first().is_some_and(Value::is_string))
        .map_or(std::slice::from_ref(edits), Vec::as_slice);
    let read = all
        .iter()
        .zip(1..)
        .map(|(edit, nth)| read(edit).map_err(|error| error.within(format!("edit {nth}"))));
    read.collect::<Result<Vec<Vec<Edit>>>>()
        .map(|edits| edits.concat())
}

/// One JSON document, or an edit a line.
pub fn from_text(text: &str) -> Result<Vec<Edit>> {
    let whole = json::parse(text);
    let is_one_document = json::plain(text)
        .trim_start()
        .lines()
        .next()
        .is_some_and(|first| first.starts_with(['[', '{']) && json::parse(first).is_err());
    if whole.is_ok() || is_one_document {
        return from_json(&whole?);
    }

    let read = |line: &str| match line.trim() {
        line if line.starts_with(['[', '{']) => from_json(&json::parse(line)?),
        line => match shlex::split(line) {
            Some(words) if words.is_empty() => Ok(Vec::new()),
            Some(words) => from_words(&words),
            None => {
                Err(Error::new("a quotation is never closed").hint("keep each edit on one line"))
            }
        },
    };

    let lines = text
        .lines()
        .zip(1..)
        .map(|(line, number)| read(line).map_err(|error| error.within(format!("line {number}"))));
    lines
        .collect::<Result<Vec<Vec<Edit>>>>()
        .map(|edits| edits.concat())
}

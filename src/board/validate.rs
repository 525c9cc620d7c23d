//! Finds what is wrong with a board, and what an edit would add to that.

use foldhash::{HashMap, HashSet};
use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde::Serialize;
use serde_json::Value;

use super::schema::Schema;
use super::{Board, Change, Task};
use crate::util::error::{Error, Result};
use crate::util::{json, text};

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub task: Option<String>,
    pub message: String,
    pub line: usize,
    pub column: usize,
    /// The task's place on the board, and the path to the value from there.
    #[serde(skip)]
    place: (Option<usize>, Vec<String>),
    /// The same before and after an edit that left this fault alone.
    #[serde(skip)]
    identity: String,
}

impl Finding {
    fn new(
        code: &'static str,
        task: Option<String>,
        place: (Option<usize>, Vec<String>),
        message: String,
    ) -> Self {
        Self {
            code,
            identity: format!("{task:?} {message}"),
            task,
            message,
            line: 0,
            column: 0,
            place,
        }
    }

    pub fn describe(&self) -> String {
        let task = self
            .task
            .as_ref()
            .filter(|id| !id.is_empty())
            .map(|id| format!("{id}: "))
            .unwrap_or_default();
        text::line(&format!("{task}{}", self.message))
    }
}

/// Every schema and graph error, in the order of the file.
pub fn all(board: &Board, schema: &Schema) -> Result<Vec<Finding>> {
    let mut findings = against_schema(
        schema,
        &schema.validator()?,
        board.envelope()?,
        every_task(board)?,
    );
    let cycles = board.cyclic_edges();
    let mut named = HashSet::default();
    for edge in cycles {
        if !named.contains(&edge.0) {
            let cycle = board.cycle_through(edge);
            findings.push(cycle_finding(board, &cycle));
            named.extend(cycle);
        }
    }

    findings.extend(in_ids(board));
    let offset = |finding: &Finding| match finding.place {
        (Some(at), ref path) => board.rows()[at].span.start + json::locate(board.stored(at), path),
        (None, ref path) => json::locate(board.text(), path),
    };
    let mut placed: Vec<(usize, Finding)> = findings
        .into_iter()
        .map(|finding| (offset(&finding), finding))
        .collect();
    placed.sort_by_key(|(offset, _)| *offset);
    // Count on from the previous finding, so that many findings do not each read the file from its
    // start.
    let mut from = 0;
    let mut line = 1;
    let mut column = 1;
    let locate = |(offset, finding): (usize, Finding)| {
        let (lines, columns) = text::position(&board.text()[from..], offset - from);
        from = offset;
        line += lines - 1;
        column = if lines == 1 {
            column + columns - 1
        } else {
            columns
        };

        Finding {
            line,
            column,
            ..finding
        }
    };

    Ok(placed.into_iter().map(locate).collect())
}

/// Refuses changes that add an error. Errors that were there before do not count.
pub fn edit(before: &Board, after: &Board, changes: &[Change], schema: &Schema) -> Result<()> {
    let validator = schema.validator()?;
    let findings = |board: &Board, side: fn(&Change) -> Option<Task>| -> Result<Vec<Finding>> {
        let tasks = if schema.judges_tasks_singly() {
            changes.iter().filter_map(side).collect()
        } else {
            every_task(board)?
        };

        // A sample of the tasks may be empty although the board is not.
        let sampled = tasks.is_empty() && !board.rows().is_empty();
        let mut findings = against_schema(schema, &validator, board.envelope()?, tasks);
        findings.retain(|finding| !(sampled && finding.place.1 == ["tasks"]));
        Ok(findings)
    };

    let mut added = findings(after, |change| change.after.clone())?;
    if !added.is_empty() {
        added = beyond(findings(before, |change| change.before.clone())?, added);
    }

    let advice = match added.first() {
        None => "`workboard query list --all` shows the ids".to_owned(),
        Some(first) if first.message.contains("required") => {
            format!(
                "{} asks for these, and `--field NAME=VALUE` gives one",
                schema.name
            )
        }
        Some(_) => format!("the rule is in {}", schema.name),
    };

    let edges = |task: &Option<Task>| {
        task.as_ref()
            .map(|task| (task.id(), task.list("depends_on")))
    };

    if changes
        .iter()
        .any(|change| edges(&change.before) != edges(&change.after))
    {
        added.extend(in_graph_since(before, after));
    }

    match added.split_first() {
        None => Ok(()),
        Some((first, rest)) => {
            let refusal = Error::new(first.describe());
            let refusal = rest.iter().take(8).fold(refusal, |error, also| {
                error.hint(format!("also {}", also.describe()))
            });
            Err(refusal.hint(advice))
        }
    }
}

/// The duplicate ids, dangling dependencies and cycles that `after` has and `before` had not.
pub fn in_graph_since(before: &Board, after: &Board) -> Vec<Finding> {
    let mut added = in_ids(after);
    if !added.is_empty() {
        added = beyond(in_ids(before), added);
    }

    let cyclic = after.cyclic_edges();
    if !cyclic.is_empty() {
        let ids = |board: &Board, (a, b): (usize, usize)| {
            (board.rows()[a].id.clone(), board.rows()[b].id.clone())
        };
        let old: HashSet<_> = before
            .cyclic_edges()
            .into_iter()
            .map(|edge| ids(before, edge))
            .collect();
        let new = cyclic
            .into_iter()
            .find(|edge| !old.contains(&ids(after, *edge)));
        added.extend(new.map(|edge| cycle_finding(after, &after.cycle_through(edge))));
    }
    added
}

fn beyond(old: Vec<Finding>, mut new: Vec<Finding>) -> Vec<Finding> {
    let mut allowed: HashMap<String, usize> = HashMap::default();
    for finding in old {
        *allowed.entry(finding.identity).or_default() += 1;
    }

    new.retain(|finding| {
        allowed
            .get_mut(&finding.identity)
            .filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_none()
    });
    new
}

fn every_task(board: &Board) -> Result<Vec<Task>> {
    (0..board.rows().len()).map(|at| board.task(at)).collect()
}

fn cycle_finding(board: &Board, cycle: &[usize]) -> Finding {
    let ids: Vec<&str> = cycle
        .iter()
        .map(|at| board.rows()[*at].id.as_str())
        .collect();
    let message = format!(
        "`depends_on` makes a cycle: {}",
        text::fit(&ids.join(" → "), 200)
    );
    Finding::new(
        "cycle",
        Some(ids[0].to_owned()),
        (Some(cycle[0]), vec!["depends_on".into()]),
        message,
    )
}

fn in_ids(board: &Board) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |code: &'static str, at: usize, field: &str, subject: &str, message: String| {
        let finding = Finding::new(
            code,
            Some(board.rows()[at].id.clone()),
            (Some(at), vec![field.into()]),
            message,
        );
        findings.push(Finding {
            identity: format!("{code} {subject}"),
            ..finding
        });
    };

    for (nth, &at) in board.repeats().iter().enumerate() {
        let message = if nth < 20 {
            board.describe_repeat(at)
        } else {
            "duplicate id".to_owned()
        };

        add("duplicate-id", at, "id", &board.rows()[at].id, message);
    }

    let dangling = board
        .rows()
        .iter()
        .enumerate()
        .flat_map(|(at, row)| row.depends_on.iter().map(move |id| (at, id)));
    for (nth, (at, id)) in dangling
        .filter(|(_, id)| board.find(id).is_none())
        .enumerate()
    {
        let others = board
            .rows()
            .iter()
            .map(|row| row.id.as_str())
            .filter(|other| *other != board.rows()[at].id);
        let fault = Error::new(format!("it depends on {id}, which does not exist"));
        add(
            "dangling-dependency",
            at,
            "depends_on",
            id,
            if nth < 20 {
                fault.suggest(id, others)
            } else {
                fault
            }
            .cause,
        );
    }
    findings
}

/// A fault counts only if the task has it both as stored and as a clean file would store it:
/// `"Done"` is read as `done`, so it is no error, and neither is writing `"Done"` to a board that
/// spells it so.
fn against_schema(
    schema: &Schema,
    validator: &Validator,
    envelope: Value,
    tasks: Vec<Task>,
) -> Vec<Finding> {
    let ids: Vec<String> = tasks.iter().map(Task::id).collect();
    let faults = |tasks: Value| {
        let mut document = if envelope.is_object() {
            envelope.clone()
        } else {
            serde_json::json!({})
        };

        *(if schema.is_for_bare_list() {
            &mut document
        } else {
            &mut document["tasks"]
        }) = tasks;
        let finding = |error: jsonschema::ValidationError<'_>| {
            let pointer = error.instance_path().to_string();
            let mut path: Vec<String> = pointer
                .split('/')
                .skip(1)
                .map(|s| s.replace("~1", "/").replace("~0", "~"))
                .collect();
            let depth = usize::from(!schema.is_for_bare_list());
            let in_tasks = depth == 0 || path.first().is_some_and(|first| first == "tasks");
            let at = match path.get(depth) {
                Some(index) if in_tasks => index.parse::<usize>().ok(),
                _ => None,
            };

            if at.is_some() {
                path.drain(..=depth);
            }

            let message = explain(&error, path.first().map_or("", String::as_str));
            let finding = Finding::new("schema", at.map(|at| ids[at].clone()), (at, path), message);
            (error.kind().keyword().to_owned(), finding)
        };
        validator
            .iter_errors(&document)
            .map(finding)
            .collect::<Vec<(String, Finding)>>()
    };

    let normal: Vec<Value> = tasks.iter().map(|task| task.normal().0.into()).collect();
    let mut found = faults(
        tasks
            .into_iter()
            .map(|task| Value::Object(task.0))
            .collect(),
    );
    if !found.is_empty() {
        let lasting: HashSet<_> = faults(normal.into())
            .into_iter()
            .map(|(_, finding)| finding.place)
            .collect();
        found.retain(|(_, finding)| lasting.contains(&finding.place));
    }

    found.into_iter().map(|(_, finding)| finding).collect()
}

fn explain(error: &jsonschema::ValidationError<'_>, field: &str) -> String {
    let value: &Value = error.instance();
    let subject = match (field, value) {
        ("", _) => "it".to_owned(),
        (_, Value::Array(_) | Value::Object(_)) => format!("`{field}`"),
        _ => format!("`{field}` {}", text::fit(&value.to_string(), 60)),
    };

    match error.kind() {
        ValidationErrorKind::Enum { options } => {
            let options = json::strings(options);
            let fault = Error::new(format!(
                "{subject} is not one of {}",
                text::join_limited(&options, 12)
            ));
            fault
                .suggest(&json::prose(value), options.iter().map(String::as_str))
                .cause
        }
        _ => error.masked_with(subject).to_string(),
    }
}

//! Merges two boards that grew from one: by task and by field, with lists as sets, in the
//! formatting of ours.

use foldhash::HashSet;
use serde::Serialize;
use serde_json::Value;

use super::add::Numbering;
use super::task::LISTS;
use super::{Board, Change, Status, Task, validate};
use crate::util::error::Result;
use crate::util::json::{self, Object};
use crate::util::text;

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    /// What a person must settle. Each holds the value that the merged board does not.
    pub conflicts: Vec<String>,
    pub notes: Vec<String>,
}

/// Makes in `ours` the changes that `theirs` made to `base`.
pub fn merge(base: &Board, ours: &mut Board, theirs: &Board) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let original = ours.clone();
    let mut theirs = theirs.clone();
    renumber(base, ours, &mut theirs, &mut outcome)?;
    let mut added: Vec<Task> = Vec::new();
    for Change { id, before, after } in base.changes(&theirs)? {
        let mine = ours.find(&id).map(|_| ours.require(&id)).transpose()?;
        match (mine, before, after) {
            (None, before, Some(after)) => {
                if let Some(before) = before {
                    let fields = before.normal().differences(&after.normal()).join(", ");
                    if fields.is_empty() {
                        continue;
                    }

                    outcome.conflicts.push(format!(
                        "{id}: ours deleted it and theirs changed its {fields}; it is kept"
                    ));
                }

                added.push(after);
            }
            (Some(at), Some(before), None) => match before
                .normal()
                .differences(&ours.task(at)?.normal())
                .join(", ")
            {
                fields if fields.is_empty() => ours.remove(at)?,
                fields => outcome.conflicts.push(format!(
                    "{id}: theirs deleted it and ours changed its {fields}; it is kept"
                )),
            },
            (Some(at), before, Some(after)) => {
                let mine = ours.task(at)?;
                let before = before.unwrap_or_else(|| as_both_added(&mine, &after));
                let merged = merge_task(&before, mine, &after, &mut outcome.conflicts);
                ours.put(at, &merged)?;
            }
            (_, _, None) => {}
        }
    }

    reorder(base, ours, &theirs, &mut outcome)?;
    place(base, ours, &theirs, added)?;
    if let [
        Value::Object(base),
        Value::Object(mine),
        Value::Object(other),
    ] = [base.envelope()?, ours.envelope()?, theirs.envelope()?]
    {
        let merged = merge_objects("the board", &base, &mine, &other, &mut outcome.conflicts);
        if merged != mine {
            ours.put_envelope(&merged)?;
        }
    }
    let new_to_theirs: HashSet<&str> = validate::in_graph_since(&theirs, ours)
        .iter()
        .map(|fault| fault.code)
        .collect();
    let faults = validate::in_graph_since(&original, ours)
        .into_iter()
        .filter(|fault| new_to_theirs.contains(fault.code));
    outcome.conflicts.extend(
        faults.map(|fault| format!("{} (field `depends_on`, once merged)", fault.describe())),
    );
    Ok(outcome)
}

/// Gives a new id to each of their new tasks whose id ours gave to another task.
fn renumber(base: &Board, ours: &Board, theirs: &mut Board, outcome: &mut Outcome) -> Result<()> {
    let mut numbering = Numbering::new(
        [base, ours, theirs]
            .iter()
            .flat_map(|b| b.rows())
            .map(|row| row.id.as_str()),
    );
    for at in 0..theirs.rows().len() {
        let old = theirs.rows()[at].id.clone();
        let differs = |mine: usize| ours.label(mine, "title") != theirs.label(at, "title");
        if base.find(&old).is_some() || !ours.find(&old).is_some_and(differs) {
            continue;
        }

        let new = numbering.after(&old);
        let stored = match new.parse::<u64>() {
            Ok(number) if theirs.reference(&old).is_number() => Value::from(number),
            _ => Value::from(new.as_str()),
        };

        theirs.update(at, |task| task.set("id", stored.clone()))?;
        let names_it = |id: &str| id.eq_ignore_ascii_case(&old);
        for other in 0..theirs.rows().len() {
            if theirs.rows()[other].held
                || theirs.rows()[other]
                    .depends_on
                    .iter()
                    .any(|id| names_it(id))
            {
                theirs.update(other, |task| {
                    let lists = task
                        .0
                        .iter_mut()
                        .filter(|(field, _)| ["depends_on", "blocked_by"].contains(&&***field));
                    let ids = lists.flat_map(|(_, list)| match list {
                        Value::Array(all) => &mut all[..],
                        one => std::slice::from_mut(one),
                    });
                    for id in ids.filter(|id| names_it(&json::prose(id))) {
                        *id = stored.clone();
                    }
                })?;
            }
        }

        outcome.notes.push(format!(
            "both sides added {old}; theirs is now {new}: {}",
            theirs.label(at, "title")
        ));
    }
    Ok(())
}

/// Of a task that both sides added, the further status is taken, as a change from the other.
fn as_both_added(ours: &Task, theirs: &Task) -> Task {
    let progress = |task: &Task| match task.status() {
        Status::Todo => Some(0),
        Status::InProgress => Some(1),
        Status::Blocked => Some(2),
        Status::Done => Some(3),
        Status::Other(_) => None,
    };

    let mut base = Task::default();
    if let Some((mine, other)) = progress(ours).zip(progress(theirs)) {
        base.copy("status", if mine < other { ours } else { theirs });
    }
    base
}

/// Compares the tasks as clean files would store them, so that a change of spelling is no change.
fn merge_task(base: &Task, mut ours: Task, theirs: &Task, conflicts: &mut Vec<String>) -> Task {
    let mine = ours.normal();
    let other = theirs.normal();
    let merged = Task(merge_objects(
        &ours.id(),
        &base.normal().0,
        &mine.0,
        &other.0,
        conflicts,
    ));
    for field in mine.differences(&merged) {
        ours.copy(
            &field,
            if merged.0.get(&field) == other.0.get(&field) {
                theirs
            } else {
                &merged
            },
        );
    }
    ours
}

fn merge_objects(
    owner: &str,
    base: &Object,
    ours: &Object,
    theirs: &Object,
    conflicts: &mut Vec<String>,
) -> Object {
    let mut merged = Object::new();
    for field in ours
        .keys()
        .chain(theirs.keys().filter(|field| !ours.contains_key(*field)))
    {
        let value = match (base.get(field), ours.get(field), theirs.get(field)) {
            (was, mine, other) if was == other || mine == other => mine.cloned(),
            (was, mine, other) if was == mine => other.cloned(),
            (_, Some(Value::String(mine)), Some(Value::String(other)))
                if field.contains("updated") =>
            {
                Some(mine.max(other).as_str().into())
            }
            // One side opened or began it, and the other went on to finish it.
            (_, Some(mine), Some(other))
                if field == "status"
                    && [(mine, other), (other, mine)]
                        .into_iter()
                        .any(is_open_and_done) =>
            {
                Some("done".into())
            }
            (was, Some(Value::Object(mine)), Some(Value::Object(other))) => {
                let was = was.and_then(Value::as_object).cloned().unwrap_or_default();
                Some(
                    merge_objects(
                        &format!("{owner}, in `{field}`"),
                        &was,
                        mine,
                        other,
                        conflicts,
                    )
                    .into(),
                )
            }
            (was, mine, other)
                if [mine, other]
                    .iter()
                    .all(|v| v.map_or(LISTS.contains(&&**field), Value::is_array)) =>
            {
                let [was, mine, other] = [was, mine, other]
                    .map(|v| v.and_then(Value::as_array).cloned().unwrap_or_default());
                let kept = mine
                    .iter()
                    .filter(|value| other.contains(value) || !was.contains(value));
                let added = other
                    .iter()
                    .filter(|value| !was.contains(value) && !mine.contains(value));
                Some(kept.chain(added).cloned().collect())
            }
            (_, mine, other) => {
                let [kept, lost] =
                    [mine, other].map(|value| value.map_or("absent".to_owned(), Value::to_string));
                conflicts.push(format!(
                    "{owner}: `{field}` is {} in ours, which is kept, and {lost} in theirs",
                    text::fit(&kept, 80)
                ));
                mine.cloned()
            }
        };

        merged.extend(value.map(|value| (field.clone(), value)));
    }
    merged
}

fn is_open_and_done((one, other): (&Value, &Value)) -> bool {
    (one == "todo" || one == "in_progress") && other == "done"
}

/// Board order breaks ties between priorities, so a reordering of theirs carries over.
fn reorder(base: &Board, ours: &mut Board, theirs: &Board, outcome: &mut Outcome) -> Result<()> {
    let everywhere = |id: &&String| {
        [base, ours, theirs]
            .iter()
            .all(|board| board.find(id).is_some())
    };

    let order = |board: &Board| {
        board
            .rows()
            .iter()
            .map(|row| &row.id)
            .filter(everywhere)
            .cloned()
            .collect::<Vec<_>>()
    };

    let was = order(base);
    let mine = order(ours);
    let other = order(theirs);
    if other == was || other == mine {
        return Ok(());
    }
    if mine != was
        || mine.len() != other.len()
        || !ours.repeats().is_empty()
        || !theirs.repeats().is_empty()
    {
        outcome
            .notes
            .push("both sides reordered tasks; our order is kept".to_owned());
        return Ok(());
    }

    let mut text = String::new();
    let mut copied = 0;
    for (place, task) in mine.iter().zip(&other) {
        let place = &ours.rows()[ours.require(place)?].span;
        text.extend([
            &ours.text[copied..place.start],
            ours.stored(ours.require(task)?),
        ]);
        copied = place.end;
    }

    ours.text = text + &ours.text[copied..];
    ours.rescan(ours.rows().len())
}

/// Puts each of their tasks before the older task that follows it on their side, else at the end.
fn place(base: &Board, ours: &mut Board, theirs: &Board, added: Vec<Task>) -> Result<()> {
    let follower = |task: &Task| {
        let later = theirs.rows().iter().skip(theirs.find(&task.id())?);
        later
            .filter(|row| base.find(&row.id).is_some())
            .find_map(|row| ours.find(&row.id))
    };

    let mut placed: Vec<(usize, Task)> = added
        .into_iter()
        .map(|t| (follower(&t).unwrap_or(ours.rows().len()), t))
        .collect();
    placed.sort_by_key(|(at, _)| *at);
    for run in placed.chunk_by(|a, b| a.0 == b.0).rev() {
        ours.insert(
            run[0].0,
            &run.iter()
                .map(|(_, task)| task.clone())
                .collect::<Vec<Task>>(),
        )?;
    }
    Ok(())
}

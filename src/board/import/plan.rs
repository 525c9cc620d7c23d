//! Turns imported items into tasks: distinct ids, flat dependencies, and nothing that the board has
//! already.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde_json::Value;

use super::links::Links;
use super::{FIELD, Item, Source, checklist, slug, status};
use crate::board::add::{Numbering, complete};
use crate::board::schema::Schema;
use crate::board::{Board, Status, Task};
use crate::util::error::Result;
use crate::util::{json, text};

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    /// The ids of the new tasks.
    pub added: Vec<String>,
    pub done: usize,
    pub dependencies: usize,
    /// How many were on the board already.
    pub present: usize,
    /// What was changed or left behind on the way.
    pub notes: Vec<String>,
}

pub fn add(board: &mut Board, schema: &Schema, source: Source) -> Result<Outcome> {
    let Source { items, mut lost } = source;
    let mut outcome = Outcome::default();
    let own_states: Vec<Option<Status>> = items.iter().map(|item| status(&item.state)).collect();
    outcome.notes.extend(unknown_states(&items));

    let links = Links::of(&items, &own_states, &mut outcome.notes);
    let ids = identify(board, schema, &items, &own_states, &mut outcome);
    let waits = links.flatten(&items, &mut outcome.notes);
    let parents: HashSet<usize> = links.parents.iter().flatten().copied().collect();

    let mut tasks = Vec::new();
    let mut held = Vec::new();
    let mut closed = Vec::new();
    for (at, item) in items.iter().enumerate() {
        let (id, is_new) = &ids[at];
        let ancestors: Vec<&Item> = links.ancestors(at).map(|above| &items[above]).collect();
        let Some((state, mut hold)) = standing(item, &ancestors) else {
            *lost
                .entry(format!("items in the state `{}`", item.state))
                .or_default() += 1;
            continue;
        };
        if !is_new {
            continue;
        }

        if state == Status::Done && own_states[at] != Some(Status::Done) {
            closed.push(id);
        }
        if hold.is_some() {
            held.push(id);
        } else if state == Status::Todo && item.container && !parents.contains(&at) {
            let note = format!("{id} is an epic with no children, so `blocked_by` holds it");
            outcome.notes.push(note);
            hold = Some("an epic with no children: split it, or unblock it".to_owned());
        }

        let priority = item
            .priority
            .or(ancestors.iter().find_map(|above| above.priority));
        let group = Some(slug(&item.group)).filter(|group| !group.is_empty());
        let depends_on = waits[at].iter().map(|other| ids[*other].0.as_str());
        let fields: [(&str, Value); 9] = [
            ("description", item.description.trim().into()),
            ("priority", priority.into()),
            ("group_id", group.unwrap_or("TASK".into()).into()),
            ("depends_on", depends_on.collect()),
            ("blocked_by", Vec::from_iter(hold).into()),
            ("acceptance_criteria", item.criteria.clone().into()),
            ("docs", distinct(&item.docs)),
            ("files", distinct(&item.files)),
            ("commands", distinct(&item.commands)),
        ];

        let mut task = Task::default();
        task.set("id", id.as_str());
        task.set("title", title_of(item));
        task.set("status", state.as_str());
        for (field, value) in fields {
            if schema.allows(field) && !json::strings(&value).is_empty() {
                task.set(field, value);
            }
        }

        let needs_criteria = schema.field("acceptance_criteria")["minItems"].as_u64() > Some(0);
        if item.criteria.is_empty() && needs_criteria {
            task.set("acceptance_criteria", vec![title_of(item)]);
        }

        complete(&mut task, board, schema);
        outcome.added.push(id.clone());
        outcome.done += usize::from(state == Status::Done);
        outcome.dependencies += waits[at].len();
        tasks.push(task);
    }

    if !held.is_empty() {
        outcome.notes.push(format!(
            "blocked, as optional, deferred or held in the plan: {}; \
             `workboard edit unblock ID` frees one",
            text::join_limited(held, 12)
        ));
    }
    if !closed.is_empty() {
        outcome.notes.push(format!(
            "open in the plan, but taken as done with a finished parent: {}",
            text::join_limited(closed, 12)
        ));
    }
    outcome.notes.extend(losses(&lost));

    board.insert(board.rows().len(), &tasks)?;
    Ok(outcome)
}

/// An item's status on the board, and why it is blocked if it is. One that stays out has none.
fn standing(item: &Item, ancestors: &[&Item]) -> Option<(Status, Option<String>)> {
    let own = status(&item.state)?;
    let blocked = |reason: String| Some((Status::Blocked, Some(reason)));
    let is_done = |item: &&Item| status(&item.state) == Some(Status::Done);

    if let Some(reason) = item.set_aside.as_ref().filter(|_| own != Status::Done) {
        return blocked(reason.clone());
    }
    if ancestors.iter().any(is_done) || own == Status::Done {
        return Some((Status::Done, None));
    }
    if own == Status::Blocked {
        return blocked(format!("it was `{}` where it came from", item.state));
    }

    for above in ancestors {
        let title = text::fit(&title_of(above), 60);
        if above.set_aside.is_some() {
            return blocked(format!("it is part of \"{title}\", which is set aside"));
        }
        if matches!(status(&above.state), None | Some(Status::Blocked)) {
            return blocked(format!(
                "it is part of \"{title}\", which was `{}`",
                above.state
            ));
        }
    }
    Some((own, None))
}

fn unknown_states(items: &[Item]) -> Option<String> {
    let known = text::regex!(
        r"(?i)^(|open|pending|to.?do|false|backlog|new|not.?started|planned|ready|failing|failed)$"
    );
    let is_odd = |state: &&String| status(state) == Some(Status::Todo) && !known.is_match(state);
    let odd: BTreeSet<&String> = items
        .iter()
        .map(|item| &item.state)
        .filter(is_odd)
        .collect();

    let listed = text::join_limited(&odd, 8);
    (!odd.is_empty()).then(|| format!("unknown states were taken as todo: {listed}"))
}

fn losses(lost: &BTreeMap<String, usize>) -> Vec<String> {
    let mut notes = Vec::new();
    let mut fields = Vec::new();
    for (what, times) in lost {
        match what.strip_prefix(FIELD) {
            Some(field) => fields.push(field),
            None => notes.push(format!("not carried: {what} ({times})")),
        }
    }

    if !fields.is_empty() {
        notes.push(format!(
            "not carried: the fields {}",
            text::join_limited(fields, 20)
        ));
    }
    notes
}

fn distinct(entries: &[String]) -> Value {
    let mut seen = HashSet::default();
    entries
        .iter()
        .filter(|entry| seen.insert(*entry))
        .cloned()
        .collect()
}

fn title_of(item: &Item) -> String {
    let titles = [
        text::line(&item.title),
        text::fit(&item.description, 100),
        text::line(&item.id),
        "Untitled".to_owned(),
    ];
    titles
        .into_iter()
        .find(|title| !title.is_empty())
        .unwrap_or_default()
}

fn is_of_another_feature(item: &Item, docs: &[String]) -> bool {
    let is_plan = |doc: &&String| doc.ends_with(checklist::SPEC_KIT);
    let plans = item
        .docs
        .iter()
        .find(is_plan)
        .zip(docs.iter().find(is_plan));
    plans.is_some_and(|(own, other)| own != other)
}

/// Each item's id on the board, and whether it is new there. A task counts as the item when it has
/// the item's title and an id that began as the item's, so a source that starts its numbering again
/// is not mistaken for one.
fn identify(
    board: &Board,
    schema: &Schema,
    items: &[Item],
    states: &[Option<Status>],
    outcome: &mut Outcome,
) -> Vec<(String, bool)> {
    let pattern = schema.field("id")["pattern"]
        .as_str()
        .and_then(|pattern| regex_lite::Regex::new(pattern).ok());
    let fitted = |item: &Item| match text::line(&item.id).replace(' ', "-") {
        id if id.is_empty() || pattern.as_ref().is_none_or(|pattern| pattern.is_match(&id)) => id,
        id if id.starts_with(|c: char| c.is_ascii_alphabetic()) => slug(&id),
        id => format!("T-{}", slug(&id)),
    };

    let wanted: Vec<String> = items.iter().map(fitted).collect();
    let mut by_title: HashMap<String, Vec<&str>> = HashMap::default();
    for (at, row) in board.rows().iter().enumerate() {
        by_title
            .entry(board.label(at, "title").into_owned())
            .or_default()
            .push(&row.id);
    }

    let on_board = || board.rows().iter().map(|row| row.id.as_str());
    let mut numbering = Numbering::new(on_board().chain(wanted.iter().map(String::as_str)));
    let mut taken = on_board()
        .map(str::to_lowercase)
        .collect::<HashSet<String>>();
    let mut renamed = Vec::new();
    let identify = |((item, id), state): ((&Item, &String), &Option<Status>)| {
        if state.is_none() {
            return (String::new(), false);
        }

        let twins = by_title.entry(title_of(item)).or_default();
        let docs_of = |id: &str| {
            board
                .get(id)
                .map(|task| task.list("docs"))
                .unwrap_or_default()
        };
        let has_its_id = |twin: &&str| {
            twin.starts_with(id.as_str()) && !is_of_another_feature(item, &docs_of(twin))
        };
        let is_renumbered = |twin: &&str| !item.docs.is_empty() && docs_of(twin) == item.docs;
        let twin = twins
            .iter()
            .position(has_its_id)
            .or_else(|| twins.iter().position(is_renumbered))
            .map(|at| twins.remove(at).to_owned());
        let reworded = || {
            board.get(id).ok().filter(|t| {
                let has_its_text = t.text("description") == item.description.trim();
                has_its_text
                    && !item.description.is_empty()
                    && !is_of_another_feature(item, &t.list("docs"))
            })
        };

        let last_piece = || {
            (1..)
                .map(|nth| format!("{id}_{nth}"))
                .take_while(|piece| board.find(piece).is_some())
                .last()
        };

        if let Some(present) = twin.or_else(|| {
            board
                .find(id)
                .map_or_else(last_piece, |_| reworded().map(|task| task.id()))
        }) {
            outcome.present += 1;
            return (present, false);
        }

        if id.is_empty() {
            return (numbering.after("PLAN-00"), true);
        }

        let mut free = id.clone();
        while !taken.insert(free.to_lowercase()) {
            free = numbering.after(&format!("{id}-1"));
        }

        renamed.extend((free != *id).then(|| format!("{id} → {free}")));
        (free, true)
    };

    let ids = items
        .iter()
        .zip(&wanted)
        .zip(states)
        .map(identify)
        .collect();
    outcome.notes.extend((!renamed.is_empty()).then(|| {
        format!(
            "repeated ids were made distinct: {}",
            text::join_limited(&renamed, 8)
        )
    }));
    ids
}

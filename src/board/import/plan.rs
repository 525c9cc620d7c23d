//! Turns imported items into new tasks, with distinct ids and flat dependencies.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::links::Links;
use super::{Item, Outcome, Source, checklist::SPEC_KIT, slug, status};
use crate::board::add::{Numbering, complete};
use crate::board::schema::Schema;
use crate::board::{Board, Status, Task};
use crate::util::error::Result;
use crate::util::{json, text};

pub fn add(board: &mut Board, schema: &Schema, mut source: Source) -> Result<Outcome> {
    let items = std::mem::take(&mut source.items);
    let mut outcome = Outcome::default();
    let states = items.iter().map(|item| &item.state);
    let unknown: BTreeSet<_> = states.filter(|state| is_unknown(state)).collect();
    outcome.note("unknown states were taken as todo: {}", unknown);

    let links = Links::of(&items, &mut outcome);
    let ids = identify(board, schema, &items, &mut outcome);
    let waits = links.flatten(&items, &mut outcome);
    let parents: HashSet<usize> = links.parents.iter().flatten().copied().collect();

    let mut tasks = Vec::new();
    let mut held = Vec::new();
    let mut closed = Vec::new();
    for (at, item) in items.iter().enumerate() {
        let (id, is_new) = &ids[at];
        let ancestors: Vec<&Item> = links.ancestors(at).map(|above| &items[above]).collect();
        let Some((state, mut hold)) = standing(item, &ancestors) else {
            source.lose(format!("items in the state `{}`", item.state), 1);
            continue;
        };
        if !is_new {
            continue;
        }

        if state == Status::Done && status(&item.state) != Some(Status::Done) {
            closed.push(id);
        }
        if hold.is_some() {
            held.push(id);
        } else if state == Status::Todo && item.container && !parents.contains(&at) {
            let note = format!("{id} is an epic with no children, so `blocked_by` holds it");
            outcome.notes.push(note);
            hold = Some("an epic with no children: split it, or unblock it".to_owned());
        }

        let inherited = ancestors.iter().find_map(|above| above.priority);
        let group = Some(slug(&item.group)).filter(|group| !group.is_empty());
        let depends_on = waits[at].iter().map(|other| ids[*other].0.as_str());
        let fields: [(&str, Value); 9] = [
            ("description", item.description.trim().into()),
            ("priority", item.priority.or(inherited).into()),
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

    let note = "blocked, as optional, deferred or held in the plan: {}; \
        `workboard edit unblock ID` frees one";
    outcome.note(note, held);
    let note = "open in the plan, but taken as done with a finished parent: {}";
    outcome.note(note, closed);
    let note = "one task each, with all of its text: {}; `ralphloop plan @FILE` makes smaller ones";
    outcome.note(note, source.whole);
    outcome.note("no tasks, and left in the file: {}", source.left);
    for (what, times) in source.lost {
        outcome.notes.push(format!("not carried: {what} ({times})"));
    }
    outcome.note("not carried: the fields {}", source.lost_fields);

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
        let why = match status(&above.state) {
            _ if above.set_aside.is_some() => "is set aside".to_owned(),
            None | Some(Status::Blocked) => format!("was `{}`", above.state),
            _ => continue,
        };
        return blocked(format!("it is part of \"{title}\", which {why}"));
    }
    Some((own, None))
}

fn is_unknown(state: &str) -> bool {
    const OPEN: &str = "open|pending|to.?do|false|backlog|new|not.?started|planned|ready";
    let known = text::regex!(&format!("(?i)^(|{OPEN}|failing|failed)$"));
    status(state) == Some(Status::Todo) && !known.is_match(state)
}

fn distinct(entries: &[String]) -> Value {
    let mut seen = HashSet::default();
    let first = entries.iter().filter(|entry| seen.insert(*entry));
    first.cloned().collect()
}

fn title_of(item: &Item) -> String {
    let opening = text::fit(&item.description, 100);
    let titles = [text::line(&item.title), opening, text::line(&item.id)];
    let title = titles.into_iter().find(|title| !title.is_empty());
    title.unwrap_or("Untitled".to_owned())
}

/// Each item's id on the board, and whether it is new there. A task counts as the item when it has
/// the item's title and an id that began as the item's, so a source that starts its numbering again
/// is not mistaken for one.
fn identify(
    board: &Board,
    schema: &Schema,
    items: &[Item],
    outcome: &mut Outcome,
) -> Vec<(String, bool)> {
    let pattern = schema.field("id")["pattern"].as_str();
    let pattern = pattern.and_then(|pattern| regex_lite::Regex::new(pattern).ok());
    let fitted = |item: &Item| match text::line(&item.id).replace(' ', "-") {
        id if id.is_empty() || pattern.as_ref().is_none_or(|pattern| pattern.is_match(&id)) => id,
        id if id.starts_with(|c: char| c.is_ascii_alphabetic()) => slug(&id),
        id => format!("T-{}", slug(&id)),
    };

    let wanted: Vec<String> = items.iter().map(fitted).collect();
    let mut by_title: HashMap<String, Vec<&str>> = HashMap::default();
    for (at, row) in board.rows().iter().enumerate() {
        let title = board.label(at, "title").into_owned();
        by_title.entry(title).or_default().push(&row.id);
    }

    let on_board = || board.rows().iter().map(|row| row.id.as_str());
    let mut numbering = Numbering::new(on_board().chain(wanted.iter().map(String::as_str)));
    let mut taken: HashSet<String> = on_board().map(str::to_lowercase).collect();
    let mut renamed = Vec::new();
    let mut ids = Vec::new();
    for (item, id) in items.iter().zip(&wanted) {
        let twins = by_title.entry(title_of(item)).or_default();
        if !item.is_live() {
            ids.push((String::new(), false));
        } else if let Some(present) = present(board, item, id, twins) {
            outcome.present += 1;
            ids.push((present, false));
        } else if id.is_empty() {
            ids.push((numbering.after("PLAN-00"), true));
        } else {
            let mut free = id.clone();
            while !taken.insert(free.to_lowercase()) {
                free = numbering.after(&format!("{id}-1"));
            }
            renamed.extend((free != *id).then(|| format!("{id} → {free}")));
            ids.push((free, true));
        }
    }

    outcome.note("repeated ids were made distinct: {}", renamed);
    ids
}

/// The task that an item is already, though it was renumbered, reworded or split since. `twins` are
/// the tasks with its title that no other item has claimed.
fn present(board: &Board, item: &Item, id: &str, twins: &mut Vec<&str>) -> Option<String> {
    let docs_of = |id: &str| board.get(id).map_or(Vec::new(), |task| task.list("docs"));
    let feature = |docs: Vec<String>| docs.into_iter().find(|doc| doc.ends_with(SPEC_KIT));
    let features = |id: &str| feature(item.docs.clone()).zip(feature(docs_of(id)));
    let is_own = |id: &str| features(id).is_none_or(|(own, other)| own == other);
    let has_its_id = |twin: &&str| twin.starts_with(id) && is_own(twin);
    let is_renumbered = |twin: &&str| !item.docs.is_empty() && docs_of(twin) == item.docs;
    let twin = twins.iter().position(has_its_id);
    if let Some(at) = twin.or_else(|| twins.iter().position(is_renumbered)) {
        return Some(twins.remove(at).to_owned());
    }

    if board.find(id).is_none() {
        let pieces = (1..).map(|nth| format!("{id}_{nth}"));
        return pieces.take_while(|id| board.find(id).is_some()).last();
    }
    let task = board.get(id).ok()?;
    let has_its_text = task.text("description") == item.description.trim();
    (has_its_text && !item.description.is_empty() && is_own(id)).then(|| task.id())
}

//! Turns imported items into tasks: distinct ids, flat dependencies, and nothing that the board has
//! already.

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde_json::Value;

use super::{FIELD, Item, Parent, Source, slug, status};
use crate::board::add::{Numbering, complete};
use crate::board::schema::Schema;
use crate::board::{Board, Status, Task};
use crate::util::error::Result;
use crate::util::text;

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

pub fn add(board: &mut Board, schema: &Schema, mut source: Source) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut states: Vec<Option<Status>> = source
        .items
        .iter()
        .map(|item| status(&item.state))
        .collect();
    for state in source
        .items
        .iter()
        .filter(|item| status(&item.state).is_none())
        .map(|i| i.state.clone())
        .collect::<Vec<_>>()
    {
        source.lose(format!("items in the state `{state}`"));
    }

    let items = &source.items;
    let known = text::regex!(r"(?i)^(|open|pending|to.?do|false|backlog|new)$");
    let odd = items
        .iter()
        .map(|item| &item.state)
        .filter(|state| status(state) == Some(Status::Todo) && !known.is_match(state));
    let odd: std::collections::BTreeSet<&String> = odd.collect();
    outcome.notes.extend((!odd.is_empty()).then(|| {
        format!(
            "unknown states were taken as todo: {}",
            text::join_limited(odd, 8)
        )
    }));
    let links = Links::of(items, &states, &mut outcome.notes);
    for at in 0..items.len() {
        if states[at].is_some()
            && links
                .ancestors(at)
                .any(|parent| states[parent] == Some(Status::Done))
        {
            states[at] = Some(Status::Done);
        }
    }

    let ids = identify(board, schema, items, &states, &mut outcome);
    let mut tasks = Vec::new();
    let waits = links.flatten(items, &mut outcome.notes);
    let parents: HashSet<usize> = links.parents.iter().flatten().copied().collect();
    for (at, item) in items.iter().enumerate() {
        let (id, is_new) = &ids[at];
        let Some(state) = &states[at] else {
            continue;
        };

        if !is_new {
            continue;
        }

        let mut task = Task::default();
        task.set("id", id.as_str());
        task.set("title", title_of(item));
        task.set("status", state.as_str());
        let priority = std::iter::once(at)
            .chain(links.ancestors(at))
            .find_map(|at| items[at].priority);
        let hold = match state {
            Status::Blocked => Some(format!("it was `{}` where it came from", item.state)),
            Status::Todo if item.container && !parents.contains(&at) => {
                outcome.notes.push(format!(
                    "{id} is an epic with no children, so `blocked_by` holds it"
                ));
                Some("an epic with no children: split it, or unblock it".to_owned())
            }
            _ => None,
        };

        let fields: [(&str, Value); 7] = [
            ("description", item.description.trim().into()),
            ("priority", priority.into()),
            (
                "group_id",
                Some(slug(&item.group))
                    .filter(|group| !group.is_empty())
                    .unwrap_or("TASK".into())
                    .into(),
            ),
            (
                "depends_on",
                waits[at]
                    .iter()
                    .map(|other| ids[*other].0.as_str())
                    .collect(),
            ),
            ("blocked_by", Vec::from_iter(hold).into()),
            ("acceptance_criteria", item.criteria.clone().into()),
            ("docs", item.docs.clone().into()),
        ];
        for (field, value) in fields
            .into_iter()
            .filter(|(f, value)| schema.allows(f) && !crate::util::json::strings(value).is_empty())
        {
            task.set(field, value);
        }

        if item.criteria.is_empty()
            && schema.field("acceptance_criteria")["minItems"].as_u64() > Some(0)
        {
            task.set("acceptance_criteria", vec![title_of(item)]);
        }

        complete(&mut task, board, schema);
        outcome.added.push(id.clone());
        outcome.done += usize::from(*state == Status::Done);
        outcome.dependencies += waits[at].len();
        tasks.push(task);
    }

    let (fields, others): (Vec<_>, Vec<_>) = source
        .lost
        .iter()
        .partition(|(what, _)| what.starts_with(FIELD));
    outcome.notes.extend(
        others
            .iter()
            .map(|(what, times)| format!("not carried: {what} ({times})")),
    );
    if !fields.is_empty() {
        let names = fields.iter().map(|(what, _)| &what[FIELD.len()..]);
        outcome.notes.push(format!(
            "not carried: the fields {}",
            text::join_limited(names, 20)
        ));
    }

    board.insert(board.rows().len(), &tasks)?;
    Ok(outcome)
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
        let twin = twins
            .iter()
            .position(|twin| twin.starts_with(id.as_str()))
            .map(|at| twins.remove(at).to_owned());
        let reworded = || {
            board.get(id).ok().filter(|t| {
                !item.description.is_empty() && t.text("description") == item.description.trim()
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

/// The source's edges, by position.
struct Links {
    parents: Vec<Option<usize>>,
    waits: Vec<Vec<usize>>,
}

impl Links {
    fn of(items: &[Item], states: &[Option<Status>], notes: &mut Vec<String>) -> Self {
        let live = || (0..items.len()).filter(|at| states[*at].is_some());
        let by_id: HashMap<String, usize> = live()
            .rev()
            .map(|at| (items[at].id.to_lowercase(), at))
            .collect();
        let mut links = Self {
            parents: vec![None; items.len()],
            waits: vec![Vec::new(); items.len()],
        };
        let mut dangling = Vec::new();
        for at in live() {
            let mut find = |id: &String, relation: &str| {
                let found = if id.is_empty() {
                    None
                } else {
                    by_id.get(&id.to_lowercase()).copied()
                };

                if found.is_none() {
                    dangling.push(format!("{} {relation} {id}", items[at].id));
                }
                found
            };

            links.waits[at] = items[at]
                .waits_for
                .iter()
                .filter_map(|id| find(id, "waits for"))
                .collect();
            let parent = match &items[at].parent {
                Some(Parent::Id(id)) => find(id, "is part of"),
                Some(Parent::Item(parent)) => states[*parent].as_ref().map(|_| *parent),
                None => None,
            };

            links.parents[at] = parent.filter(|parent| {
                *parent != at && links.ancestors(*parent).all(|above| above != at)
            });
        }

        notes.extend((!dangling.is_empty()).then(|| {
            format!(
                "dropped dangling edges: {}",
                text::join_limited(&dangling, 12)
            )
        }));
        links
    }

    fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parents[at], |parent| self.parents[*parent])
    }

    /// A parent waits for its children, and they for what it waits for. An edge that would close a
    /// cycle is dropped.
    fn flatten(&self, items: &[Item], notes: &mut Vec<String>) -> Vec<Vec<usize>> {
        let all = || 0..items.len();
        let children = all().filter_map(|child| Some((self.parents[child]?, child, false)));
        let own = all().flat_map(|at| self.waits[at].iter().map(move |other| (at, *other, true)));
        let inherited = all().flat_map(|at| {
            self.ancestors(at)
                .flat_map(|p| &self.waits[p])
                .map(move |other| (at, *other, false))
        });
        let mut waits = vec![Vec::new(); items.len()];
        let mut awaited = vec![false; items.len()];
        for (at, other, stated) in children.chain(own).chain(inherited) {
            if at == other || (awaited[at] && reaches(&waits, other, at)) {
                notes.extend(stated.then(|| {
                    format!(
                        "dropped an edge that makes a cycle: {} waits for {}",
                        items[at].id, items[other].id
                    )
                }));
            } else if !waits[at].contains(&other) {
                waits[at].push(other);
                awaited[other] = true;
            }
        }
        waits
    }
}

fn reaches(waits: &[Vec<usize>], from: usize, to: usize) -> bool {
    let mut stack = vec![from];
    let mut seen = HashSet::default();
    while let Some(at) = stack.pop()
        && !seen.contains(&to)
    {
        stack.extend(waits[at].iter().filter(|next| seen.insert(**next)));
    }

    seen.contains(&to)
}

//! The edges between imported items, made flat and free of cycles.

use foldhash::{HashMap, HashSet};

use super::{Item, Parent, status};
use crate::board::Status;
use crate::util::text;

const PART_OF: &str = "is part of";

/// The source's edges, by position.
pub(super) struct Links {
    /// A parent may be one that stays out.
    pub parents: Vec<Option<usize>>,
    waits: Vec<Vec<usize>>,
}

impl Links {
    pub fn of(items: &[Item], states: &[Option<Status>], notes: &mut Vec<String>) -> Self {
        let live = || (0..items.len()).filter(|at| states[*at].is_some());
        let left_out = (0..items.len()).filter(|at| states[*at].is_none());
        let by_id: HashMap<String, usize> = left_out
            .chain(live().rev())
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
                let found = found.filter(|at| relation == PART_OF || states[*at].is_some());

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
                Some(Parent::Id(id)) => find(id, PART_OF),
                Some(Parent::Item(parent)) => Some(*parent),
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

    pub fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parents[at], |parent| self.parents[*parent])
    }

    /// A parent waits for its children, but for those set aside, and they for what it waits for. An
    /// edge that would close a cycle is dropped, and what a plan states goes before what it
    /// implies.
    pub fn flatten(&self, items: &[Item], notes: &mut Vec<String>) -> Vec<Vec<usize>> {
        let all = || 0..items.len();
        let is_live = |at: &usize| status(&items[*at].state).is_some();
        let children = all()
            .filter(|child| is_live(child) && !items[*child].is_left_for_later())
            .filter_map(|child| Some((self.parents[child].filter(is_live)?, child, false)));
        let implied = all().flat_map(|at| {
            std::iter::once(at)
                .chain(self.ancestors(at))
                .flat_map(|owner| &items[owner].follows)
                .map(move |other| (at, *other, false))
        });
        let own = all().flat_map(|at| self.waits[at].iter().map(move |other| (at, *other, true)));
        let inherited = all().flat_map(|at| {
            self.ancestors(at)
                .flat_map(|p| &self.waits[p])
                .map(move |other| (at, *other, false))
        });
        let mut waits = vec![Vec::new(); items.len()];
        let mut awaited = vec![false; items.len()];
        for (at, other, stated) in children.chain(own).chain(inherited).chain(implied) {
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

//! The edges between imported items, made flat and free of cycles.

use std::iter::{once, successors};

use foldhash::{HashMap, HashSet};

use super::{Item, Outcome, Parent};

const PART_OF: &str = "is part of";

/// The source's edges, by position.
pub(super) struct Links {
    /// A parent may be one that stays out.
    pub parents: Vec<Option<usize>>,
    waits: Vec<Vec<usize>>,
}

impl Links {
    pub fn of(items: &[Item], outcome: &mut Outcome) -> Self {
        let (live, left_out): (Vec<_>, Vec<_>) =
            (0..items.len()).partition(|at| items[*at].is_live());
        let by_id = left_out.iter().chain(live.iter().rev());
        let mut by_id: HashMap<_, _> = by_id
            .map(|at| (items[*at].id.to_lowercase(), *at))
            .collect();
        by_id.remove("");

        let mut parents = vec![None; items.len()];
        let mut waits = vec![Vec::new(); items.len()];
        let mut dangling = Vec::new();
        for at in live {
            let mut find = |id: &String, relation: &str| {
                let found = by_id.get(&id.to_lowercase()).copied();
                let found = found.filter(|at| relation == PART_OF || items[*at].is_live());
                if found.is_none() {
                    dangling.push(format!("{} {relation} {id}", items[at].id));
                }
                found
            };

            let stated = items[at].waits_for.iter();
            waits[at] = stated.filter_map(|id| find(id, "waits for")).collect();
            let parent = match &items[at].parent {
                Some(Parent::Id(id)) => find(id, PART_OF),
                Some(Parent::Item(parent)) => Some(*parent),
                None => None,
            };
            let is_circle = successors(parent, |above| parents[*above]).any(|above| above == at);
            parents[at] = parent.filter(|_| !is_circle);
        }

        outcome.note("dropped dangling edges: {}", dangling);
        Self { parents, waits }
    }

    pub fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> {
        successors(self.parents[at], |parent| self.parents[*parent])
    }

    /// A parent waits for its children, but for those set aside, and they for what it waits for. An
    /// edge that would close a cycle is dropped, and what a plan states goes before what it
    /// implies.
    pub fn flatten(&self, items: &[Item], outcome: &mut Outcome) -> Vec<Vec<usize>> {
        let [mut children, mut own, mut inherited, mut implied] = [const { Vec::new() }; 4];
        for (at, item) in items.iter().enumerate() {
            let parent = self.parents[at].filter(|parent| items[*parent].is_live());
            if item.is_live() && !item.is_left_for_later() {
                children.extend(parent.map(|parent| (parent, at, false)));
            }
            own.extend(self.waits[at].iter().map(|other| (at, *other, true)));
            let above = self.ancestors(at).flat_map(|above| &self.waits[above]);
            inherited.extend(above.map(|other| (at, *other, false)));
            for owner in once(at).chain(self.ancestors(at)) {
                implied.extend(items[owner].follows.iter().map(|other| (at, *other, false)));
            }
        }

        let mut waits = vec![Vec::new(); items.len()];
        let mut awaited = vec![false; items.len()];
        let mut circular = Vec::new();
        for (at, other, is_stated) in [children, own, inherited, implied].concat() {
            if at == other || (awaited[at] && reaches(&waits, other, at)) {
                let edge = format!("{} waits for {}", items[at].id, items[other].id);
                circular.extend(is_stated.then_some(edge));
            } else if !waits[at].contains(&other) {
                waits[at].push(other);
                awaited[other] = true;
            }
        }
        outcome.note("dropped an edge that makes a cycle: {}", circular);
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

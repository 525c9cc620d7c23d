//! The dependency graph: what can start, in what order, and where it loops.
//!
//! Nothing here recurses, because a board may be one chain of 100,000 tasks.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::{Board, Status};

impl Board {
    /// The tasks that `at` depends on and that exist.
    pub fn dependencies(&self, at: usize) -> impl Iterator<Item = usize> {
        self.rows()[at]
            .depends_on
            .iter()
            .filter_map(|id| self.find(id))
    }

    pub fn dependents(&self, of: usize) -> impl Iterator<Item = usize> {
        (0..self.rows().len())
            .filter(move |at| self.dependencies(*at).any(|dependency| dependency == of))
    }

    pub fn is_done(&self, at: usize) -> bool {
        self.rows()[at].status == Status::Done
    }

    pub fn unfinished(&self) -> impl Iterator<Item = usize> {
        (0..self.rows().len()).filter(|at| !self.is_done(*at))
    }

    /// The ids that `at` waits for. One that does not exist is unmet.
    pub fn unmet(&self, at: usize) -> impl Iterator<Item = &String> {
        self.rows()[at]
            .depends_on
            .iter()
            .filter(|id| self.status_of(id) != Some(&Status::Done))
    }

    pub fn is_startable(&self, at: usize) -> bool {
        let row = &self.rows()[at];
        row.status == Status::Todo
            && !row.held
            && !row.id.is_empty()
            && self.unmet(at).next().is_none()
    }

    /// The startable tasks: by priority, then by board order.
    pub fn ready(&self) -> Vec<usize> {
        let mut ready: Vec<usize> = (0..self.rows().len())
            .filter(|at| self.is_startable(*at))
            .collect();
        ready.sort_by_key(|at| self.rows()[*at].rank);
        ready
    }

    fn reversed(&self) -> Vec<Vec<usize>> {
        let mut dependents = vec![Vec::new(); self.rows().len()];
        for at in 0..self.rows().len() {
            for dependency in self.dependencies(at) {
                dependents[dependency].push(at);
            }
        }
        dependents
    }

    /// The order in which one worker that never fails would take the tasks that `may_run`.
    pub fn order(&self, may_run: impl Fn(usize) -> bool) -> Vec<usize> {
        let dependents = self.reversed();
        let mut waits: Vec<usize> = (0..self.rows().len())
            .map(|at| self.unmet(at).count())
            .collect();
        let entry = |at: usize| {
            (!self.is_done(at) && may_run(at)).then(|| Reverse((self.rows()[at].rank, at)))
        };
        let mut ready: BinaryHeap<_> = self
            .unfinished()
            .filter(|at| waits[*at] == 0)
            .filter_map(entry)
            .collect();
        let mut order = Vec::new();
        while let Some(Reverse((_, at))) = ready.pop() {
            order.push(at);
            for &dependent in &dependents[at] {
                waits[dependent] -= 1;
                if waits[dependent] == 0 {
                    ready.extend(entry(dependent));
                }
            }
        }
        order
    }

    /// For each task, how many unfinished tasks the longest chain that begins with it has.
    pub fn chains(&self) -> Vec<usize> {
        let mut lengths = vec![1; self.rows().len()];
        for at in self.order(|_| true).into_iter().rev() {
            for before in self.dependencies(at) {
                lengths[before] = lengths[before].max(lengths[at] + 1);
            }
        }
        lengths
    }

    /// The longest chain of unfinished tasks, first task first.
    pub fn critical_path(&self) -> Vec<usize> {
        let lengths = self.chains();
        let dependents = self.reversed();
        let longest =
            |tasks: &mut dyn Iterator<Item = usize>| tasks.min_by_key(|at| Reverse(lengths[*at]));
        let onward = |at: &usize| {
            longest(
                &mut dependents[*at]
                    .iter()
                    .copied()
                    .filter(|d| !self.is_done(*d) && lengths[*d] < lengths[*at]),
            )
        };

        std::iter::successors(longest(&mut self.unfinished()), onward).collect()
    }

    /// The dependencies that lie on a cycle, as (task, dependency), by Kosaraju's two passes.
    pub fn cyclic_edges(&self) -> Vec<(usize, usize)> {
        let count = self.rows().len();
        let dependents = self.reversed();
        let mut seen = vec![false; count];
        let mut finished = Vec::with_capacity(count);
        let mut stack: Vec<(usize, bool)> = (0..count).map(|at| (at, false)).collect();
        while let Some((at, leaving)) = stack.pop() {
            if leaving {
                finished.push(at);
            } else if !std::mem::replace(&mut seen[at], true) {
                stack.push((at, true));
                stack.extend(self.dependencies(at).map(|dependency| (dependency, false)));
            }
        }

        let mut component = vec![None; count];
        for root in finished.into_iter().rev() {
            let mut stack = vec![root];
            while let Some(at) = stack.pop() {
                if component[at].is_none() {
                    component[at] = Some(root);
                    stack.extend(&dependents[at]);
                }
            }
        }

        let edges = (0..count).flat_map(|at| {
            self.dependencies(at)
                .map(move |dependency| (at, dependency))
        });
        edges
            .filter(|(at, dependency)| component[*at] == component[*dependency])
            .collect()
    }

    /// The shortest cycle through an edge: `task`, `dependency`, and so on back to `task`.
    pub fn cycle_through(&self, (task, dependency): (usize, usize)) -> Vec<usize> {
        let mut came_from = foldhash::HashMap::default();
        let mut queue = VecDeque::from([(dependency, task)]);
        while let Some((at, from)) = queue.pop_front()
            && !came_from.contains_key(&task)
        {
            if let std::collections::hash_map::Entry::Vacant(unseen) = came_from.entry(at) {
                unseen.insert(from);
                queue.extend(self.dependencies(at).map(|next| (next, at)));
            }
        }

        let back = |at: &usize| came_from.get(at).copied().filter(|from| *from != task);
        let mut cycle: Vec<usize> = std::iter::successors(Some(task), back)
            .chain([task])
            .collect();
        cycle.reverse();
        cycle
    }

    /// The first unfinished task that depends on this one directly.
    pub fn open_dependent(&self, id: &str) -> Option<&str> {
        let at = self
            .dependents(self.find(id)?)
            .find(|at| !self.is_done(*at))?;
        Some(&self.rows()[at].id)
    }

    /// `at`, and every task that depends on it, however indirectly.
    pub fn downstream(&self, at: usize) -> Vec<usize> {
        let dependents = self.reversed();
        reach(at, |at| dependents[at].iter().copied())
    }

    /// `at`, and every unfinished task that it waits for, however indirectly; nearest first.
    pub fn upstream(&self, at: usize) -> Vec<usize> {
        reach(at, |at| {
            self.dependencies(at).filter(|other| !self.is_done(*other))
        })
    }

    /// For each pair of places in `order`, whether the first task waits for the second, however
    /// indirectly. One pass asks after 128 places, each as a bit that flows from task to task.
    pub fn waits_for(&self, order: &[usize], pairs: &[(usize, usize)]) -> Vec<bool> {
        const WIDTH: usize = u128::BITS as usize;

        let place_of: foldhash::HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let places_before = |at: &usize| -> Vec<usize> {
            let places = self.dependencies(*at).filter_map(|at| place_of.get(&at));
            places.copied().collect()
        };
        let before: Vec<Vec<usize>> = order.iter().map(places_before).collect();

        let mut passes = vec![Vec::new(); order.len().div_ceil(WIDTH)];
        for (number, (later, earlier)) in pairs.iter().enumerate() {
            passes[earlier / WIDTH].push((number, *later, *earlier));
        }

        let bit = |place: usize| 1_u128 << (place % WIDTH);
        let mut answers = vec![false; pairs.len()];
        for (pass, asked) in passes.iter().enumerate() {
            let Some(last) = asked.iter().map(|(_, later, _)| *later).max() else {
                continue;
            };

            let mut reached = vec![0_u128; order.len()];
            for (_, _, earlier) in asked {
                reached[*earlier] = bit(*earlier);
            }
            for place in pass * WIDTH..=last {
                for earlier in &before[place] {
                    reached[place] |= reached[*earlier];
                }
            }
            for (number, later, earlier) in asked {
                answers[*number] = reached[*later] & bit(*earlier) != 0;
            }
        }
        answers
    }
}

/// All that can be reached from `start`, nearest first.
fn reach<I: Iterator<Item = usize>>(start: usize, neighbours: impl Fn(usize) -> I) -> Vec<usize> {
    let mut found = vec![start];
    let mut seen = foldhash::HashSet::from_iter([start]);
    let mut next = 0;
    while let Some(&at) = found.get(next) {
        found.extend(neighbours(at).filter(|other| seen.insert(*other)));
        next += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn many_pairs_at_once_get_the_answers_of_one_at_a_time() {
        let mut random = fastrand::Rng::with_seed(1);
        let task = |n: usize| {
            let before = (0..n.min(2)).map(|_| format!("T{}", random.usize(..n)));
            let before: Vec<String> = before.collect();
            json!({"id": format!("T{n}"), "status": "todo", "depends_on": before})
        };
        let tasks: Value = (0..300).map(task).collect();
        let board = Board::from_bytes(tasks.to_string().into_bytes()).unwrap();
        let order = board.order(|_| true);
        assert_eq!(order.len(), 300);

        let mut pairs = Vec::new();
        let mut expected = Vec::new();
        for (later, at) in order.iter().enumerate() {
            let upstream = board.upstream(*at);
            for (earlier, other) in order[..later].iter().enumerate() {
                pairs.push((later, earlier));
                expected.push(upstream.contains(other));
            }
        }
        assert!(board.waits_for(&order, &pairs) == expected);
    }
}

//! Finds a worker that goes in circles: the same call with the same result, again and again, while
//! the tree stays as it is. Silence is no fault, and neither is waiting.

use crate::agent::repeats::Repeats;
use crate::model::snapshot::Snapshot;
use crate::workspace::{Workspace, snapshot};

pub const MOST_REPEATS: u32 = 10;

/// Looking at the tree takes a call of git, so it is left until a call has been repeated.
const SUSPECT_AT: u32 = 2;

#[derive(Default)]
pub struct Circles(Option<Suspicion>);

struct Suspicion {
    of: (u64, u64),
    tree: Snapshot,
    /// The count at which the tree is looked at again.
    until: u32,
}

impl Circles {
    pub fn are_found(&mut self, space: &Workspace, repeats: &Repeats) -> bool {
        self.0
            .take_if(|suspicion| suspicion.of != repeats.of || repeats.count < SUSPECT_AT);
        let due = self
            .0
            .as_ref()
            .map_or(SUSPECT_AT, |suspicion| suspicion.until);
        if repeats.count < due {
            return false;
        }
        let Ok(tree) = snapshot::take(space) else {
            return false;
        };

        let until = match &self.0 {
            Some(suspicion) if is_same(&suspicion.tree, &tree) => return true,
            Some(_) => repeats.count + MOST_REPEATS,
            None => MOST_REPEATS,
        };
        self.0 = Some(Suspicion {
            of: repeats.of,
            tree,
            until,
        });
        false
    }
}

fn is_same(then: &Snapshot, now: &Snapshot) -> bool {
    then.head == now.head && then.files == now.files && then.inner == now.inner
}

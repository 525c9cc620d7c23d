//! Finds a worker that goes in circles: the same call with the same result, again and again, while
//! the tree stays as it is. Silence is no fault, and neither is waiting.

use crate::agent::repeats::Repeats;
use crate::util::error::Result;
use crate::workspace::{Worktree, uncommitted};

pub const MOST_REPEATS: u32 = 10;

/// Looking at the tree takes a call of git, so it is left until a call has been repeated.
const SUSPECT_AT: u32 = 2;

#[derive(Default)]
pub struct Circles(Option<Suspicion>);

struct Suspicion {
    of: (u64, u64),
    tree: u64,
    /// The count at which the tree is looked at again.
    until: u32,
}

impl Circles {
    pub fn are_found(&mut self, worktree: &Worktree, repeats: &Repeats) -> bool {
        self.0
            .take_if(|suspicion| suspicion.of != repeats.of || repeats.count < SUSPECT_AT);
        let due = self
            .0
            .as_ref()
            .map_or(SUSPECT_AT, |suspicion| suspicion.until);
        if repeats.count < due {
            return false;
        }
        let Ok(tree) = hash_of_changes(worktree) else {
            return false;
        };

        let until = match &self.0 {
            Some(suspicion) if suspicion.tree == tree => return true,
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

/// The worker is still running, so this only reads.
fn hash_of_changes(worktree: &Worktree) -> Result<u64> {
    let status = worktree.git.status()?;
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    hash.update(status.head.as_deref().unwrap_or_default().as_bytes());
    for path in uncommitted::all(worktree, &status) {
        hash.update(path.as_bytes());
        hash.update(&std::fs::read(worktree.git.path(&path)).unwrap_or_default());
    }
    Ok(hash.digest())
}

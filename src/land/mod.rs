//! The one landing loop. Where work lands is up to a [`Destination`], and who may work on a task up
//! to the [`Claims`].

mod checkout;
mod claims;
pub mod commit;
mod destination;
mod leases;
pub mod merged;
mod own_branch;
mod publication;
mod shared;
pub mod upstream;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use checkout::CheckedOutBranch;
pub use claims::Claims;
pub use destination::Destination;
use own_branch::OwnBranch;
pub use publication::{Publication, Published, Tip};
use shared::SharedRemote;

use crate::board::Status;
use crate::git::CommitId;
use crate::model::judgement::NotLanded;
use crate::process::signals;
use crate::util::error::Result;
use crate::util::sync::lock;
use crate::workspace::Worktree;

/// Where a run's tasks come from and land. It is chosen once, when the run starts.
pub struct Target {
    pub destination: Destination,
    pub claims: Claims,
    turn: Mutex<()>,
}

impl Target {
    pub fn of(checkout: &Arc<Worktree>) -> Result<Self> {
        let settings = &checkout.settings;
        let (destination, claims) = if settings.shared {
            let remote = Arc::new(SharedRemote::connect(checkout.clone())?);
            (Destination::Remote(remote.clone()), Claims::Leases(remote))
        } else if let Some(name) = &settings.branch {
            let branch = OwnBranch::open(checkout.clone(), name)?;
            let claims = Claims::Board(branch.store().clone());
            (Destination::Branch(branch), claims)
        } else {
            let branch = CheckedOutBranch::new(checkout.clone())?;
            (
                Destination::Checkout(branch),
                Claims::Board(checkout.store.clone()),
            )
        };
        Ok(Self {
            destination,
            claims,
            turn: Mutex::default(),
        })
    }

    /// Claims a task again if the person's `git stash` or `git reset` has wiped the claim off their
    /// board. Giving it back on purpose is in the journal.
    pub fn keep_claim(&self, checkout: &Worktree, id: &str) -> Result<()> {
        if !self.destination.is_checkout() {
            return Ok(());
        }
        // An edit is journalled under the board's lock, so it is seen here whole or not at all.
        checkout.store.mark(|board| {
            let is_released = || {
                checkout
                    .recorder
                    .history(|history| history.run.released.contains(id))
            };
            if board.status_of(id) == Some(&Status::Todo) && !is_released() {
                board.set_status(id, &Status::InProgress)?;
            }
            Ok(())
        })
    }

    /// Waits until no other job is landing.
    pub fn take_turn(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }
}

/// Why work that has been checked must be checked again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Recheck {
    /// It is now on another commit.
    Moved,
    /// A person changed the task's commands.
    ChecksChanged,
    HookRewroteIt,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hooks {
    /// What a hook changes becomes part of the work.
    MayRewrite,
    /// They have had their turn. If they pass, the work lands as it is.
    AreOverruled,
}

pub enum Committed {
    /// A free prompt that left nothing uncommitted has no commit.
    As(Option<CommitId>),
    /// There is no commit, and the work has changed.
    Rewritten,
}

/// The steps of landing one piece of checked work.
pub trait Steps {
    /// Moves the work and the board onto the tip.
    fn catch_up(&mut self) -> Result<Option<Recheck>, NotLanded>;
    fn check_again(&mut self, why: Recheck) -> Result<(), NotLanded>;
    fn commit(&mut self, hooks: Hooks) -> Result<Committed, NotLanded>;
    fn publish(&mut self, commit: Option<&CommitId>) -> Result<Published, NotLanded>;
    /// Undoes the commit. Its changes are uncommitted again.
    fn take_back(&mut self, commit: Option<&CommitId>) -> Result<()>;
}

/// Commits and publishes. Whenever the tree that would land is another one than was checked, because
/// the tip has moved or a hook had its say, that tree is checked first.
pub fn land(steps: &mut impl Steps) -> Result<Option<CommitId>, NotLanded> {
    let mut hooks = Hooks::MayRewrite;
    let mut losses = 0;
    loop {
        let began = Instant::now();
        if let Some(why) = steps.catch_up()? {
            steps.check_again(why)?;
        }

        let Committed::As(commit) = steps.commit(hooks)? else {
            hooks = Hooks::AreOverruled;
            steps.check_again(Recheck::HookRewroteIt)?;
            continue;
        };

        match steps.publish(commit.as_ref()) {
            Ok(Published::Landed) => return Ok(commit),
            Ok(Published::TipMoved) => {
                steps.take_back(commit.as_ref())?;
                signals::sleep(wait_after_loss(losses, began.elapsed()));
                losses += 1;
            }
            Err(NotLanded::Judged(judgement)) => {
                steps.take_back(commit.as_ref())?;
                return Err(NotLanded::Judged(judgement));
            }
            // It may have arrived all the same. Recovery looks.
            Err(error) => return Err(error),
        }
    }
}

/// How long to wait after losing the race to land. Hosts that all try again at once go on losing to
/// each other, each time at the price of a gate.
fn wait_after_loss(earlier_losses: u32, one_landing: Duration) -> Duration {
    let most = one_landing * 4 * earlier_losses.min(4);
    most.mul_f64(fastrand::f64()).min(Duration::from_mins(10))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::judgement::Judgement;
    use crate::util::error::Error;

    /// Each word of `events` happens once, at the step that it belongs to.
    struct Script {
        events: Vec<&'static str>,
        taken: Vec<String>,
    }

    impl Script {
        fn happens(&mut self, event: &str) -> bool {
            let is_next = self.events.first() == Some(&event);
            if is_next {
                self.events.remove(0);
            }
            is_next
        }
    }

    impl Steps for Script {
        fn catch_up(&mut self) -> Result<Option<Recheck>, NotLanded> {
            Ok(self.happens("moved").then_some(Recheck::Moved))
        }

        fn check_again(&mut self, why: Recheck) -> Result<(), NotLanded> {
            self.taken.push(format!("{why:?}"));
            if self.happens("red") {
                return Err(Judgement::rejected("red").into());
            }
            Ok(())
        }

        fn commit(&mut self, hooks: Hooks) -> Result<Committed, NotLanded> {
            self.taken.push(format!("{hooks:?}"));
            Ok(if self.happens("rewritten") {
                Committed::Rewritten
            } else {
                Committed::As(None)
            })
        }

        fn publish(&mut self, _: Option<&CommitId>) -> Result<Published, NotLanded> {
            if self.happens("refused") {
                return Err(Judgement::rejected("refused").into());
            }
            if self.happens("cut-off") {
                return Err(Error::new("cut off").into());
            }
            Ok(if self.happens("lost") {
                Published::TipMoved
            } else {
                Published::Landed
            })
        }

        fn take_back(&mut self, _: Option<&CommitId>) -> Result<()> {
            self.taken.push("back".to_owned());
            Ok(())
        }
    }

    #[test]
    fn every_other_tree_is_checked_before_it_is_committed() {
        for (events, steps, lands) in [
            ("", "MayRewrite", true),
            ("moved", "Moved MayRewrite", true),
            ("moved red", "Moved", false),
            ("rewritten", "MayRewrite HookRewroteIt AreOverruled", true),
            ("rewritten red", "MayRewrite HookRewroteIt", false),
            ("lost moved", "MayRewrite back Moved MayRewrite", true),
            ("refused", "MayRewrite back", false),
            ("cut-off", "MayRewrite", false),
        ] {
            let mut script = Script {
                events: events.split_whitespace().collect(),
                taken: Vec::new(),
            };
            assert_eq!(land(&mut script).is_ok(), lands, "{events}");
            assert_eq!(script.taken.join(" "), steps, "{events}");
        }
    }
}

//! The one landing loop. Where work lands, and how it gets there, is up to a [`Target`].

mod branch;
mod checkout;
mod commit;
mod in_place;
mod leases;
mod own_branch;
mod queue;
mod shared;
pub mod target;
pub mod upstream;

use std::time::{Duration, Instant};

pub use branch::LocalBranch;
use commit::{Committed, Hooks};
pub use in_place::InPlace;
pub use own_branch::OwnBranch;
pub use shared::SharedRemote;
use target::{CaughtUp, Published, Target};

use crate::model::judgement::NotLanded;
use crate::model::record::Verdict;
use crate::process::signals;
use crate::proof::{self, Proven};
use crate::workspace::open_cycle::OpenCycle;

/// Commits a proven candidate and publishes it. Whenever the tree that would land is another one,
/// because the target has moved or a hook had its say, that tree is proven first.
pub fn land(
    cycle: &mut OpenCycle<'_>,
    target: &dyn Target,
    proven: Proven,
) -> Result<(), NotLanded> {
    cycle.doing("waiting to land");
    let _turn = target.take_turn();

    let mut proven = proven;
    let mut hooks = Hooks::MayRewrite;
    let mut losses = 0;
    loop {
        let began = Instant::now();
        match target.catch_up(cycle)? {
            CaughtUp::AsProven => {}
            CaughtUp::ChecksChanged => proven = proof::prove(cycle)?,
            CaughtUp::Moved(how) => proven = prove_moved(cycle, &how)?,
        }

        let commit = match commit::commit(cycle, &proven, hooks)? {
            Committed::As(commit) => commit,
            Committed::Rewritten => {
                hooks = Hooks::AreOverruled;
                proven = proof::prove_again(cycle)?;
                continue;
            }
        };

        match target.publish(cycle, commit.as_ref(), proven.candidate().base.as_ref()) {
            Ok(Published::Landed) => {
                cycle.record.commit = commit;
                return Ok(());
            }
            Ok(Published::TipMoved) => {
                commit::take_back(cycle, &proven, commit.as_ref())?;
                signals::sleep(standing_back(losses, began.elapsed()));
                losses += 1;
            }
            Err(NotLanded::Judged(judgement)) => {
                commit::take_back(cycle, &proven, commit.as_ref())?;
                return Err(NotLanded::Judged(judgement));
            }
            // It may have arrived all the same. Recovery looks.
            Err(error) => return Err(error),
        }
    }
}

/// Proves work that has been moved. `how` goes around the reason of a rejection, in place of `{}`.
fn prove_moved(cycle: &mut OpenCycle<'_>, how: &str) -> Result<Proven, NotLanded> {
    proof::prove_again(cycle).map_err(|mut failure| {
        if let NotLanded::Judged(judgement) = &mut failure
            && judgement.verdict == Verdict::Rejected
        {
            judgement.reason = how.replacen("{}", &judgement.reason, 1);
        }
        failure
    })
}

/// How long to wait after losing the race to land. Hosts that all try again at once go on losing to
/// each other, each time at the price of a gate.
fn standing_back(earlier_losses: u32, one_landing: Duration) -> Duration {
    let most = one_landing * 4 * earlier_losses.min(4);
    most.mul_f64(fastrand::f64()).min(Duration::from_mins(10))
}

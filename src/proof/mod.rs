//! Turns a cycle's work into a candidate, and proves it. Only a [`Proven`] candidate can land.

pub mod audit;
pub mod candidate;
mod disputes;
pub mod experiments;
mod fresh_clone;
pub mod gate;
mod grade;

use candidate::Candidate;
use experiments::Scope;

use crate::model::evidence::Kind;
use crate::model::judgement::NotLanded;
use crate::util::sync::both;
use crate::util::text;
use crate::workspace::open_cycle::OpenCycle;
use crate::workspace::snapshot;

/// A candidate on which the checks passed. Only this module can make one.
pub struct Proven(Candidate);

impl Proven {
    pub fn candidate(&self) -> &Candidate {
        &self.0
    }
}

pub fn prove(cycle: &mut OpenCycle<'_>) -> Result<Proven, NotLanded> {
    cycle.record.evidence.clear();
    prove_with(cycle, Scope::All)
}

/// For work that has only moved, or been formatted by a hook. What its experiments found stands.
pub fn prove_again(cycle: &mut OpenCycle<'_>) -> Result<Proven, NotLanded> {
    let evidence = &mut cycle.record.evidence;
    evidence.retain(|found| !matches!(found.kind, Kind::EarlierChecks | Kind::FreshClone));
    prove_with(cycle, Scope::StandIns)
}

fn prove_with(cycle: &mut OpenCycle<'_>, scope: Scope) -> Result<Proven, NotLanded> {
    if cycle.pieces.is_some() {
        // A split lands only the board, which the audit has judged.
        return Ok(Proven(Candidate::without_work(cycle)?));
    }

    disputes::refuse_conflict_markers(cycle)?;
    let space = cycle.space;
    let (candidate, empty_folders) = both(
        || Candidate::build(cycle),
        || snapshot::empty_folders(space),
    );
    let mut candidate = candidate?;
    disputes::refuse_links_into_tree(cycle, &candidate)?;
    let mut passed = gate::run(cycle, &candidate)?;

    // What the checks rewrote, as a formatter does, has not been checked yet.
    if !passed.rewritten.is_empty() || !candidate.is_on_head(cycle) {
        if !passed.rewritten.is_empty() {
            let paths = text::join_limited(&passed.rewritten, 3);
            cycle.say(&format!(
                "the checks rewrote {paths}, so they run once more"
            ));
        }
        candidate = Candidate::build(cycle)?;
        passed = gate::run(cycle, &candidate)?;

        disputes::refuse_moved_head(cycle, &candidate)?;
        candidate.put_back(cycle, &passed.rewritten)?;
    }

    disputes::refuse_what_is_the_persons(cycle)?;
    disputes::refuse_unpublished_submodules(cycle, &candidate)?;
    fresh_clone::check(cycle, &candidate, passed.began, empty_folders?)?;
    experiments::run(cycle, &candidate, passed.began, scope)?;
    disputes::refuse_moved_head(cycle, &candidate)?;
    grade::give(cycle)?;
    Ok(Proven(candidate))
}

//! Claims on a shared remote. A claim is the ref `refs/ralph/claims/ID`, pointing at a commit that says who holds it
//! and until when. Every change to one is a compare-and-swap.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Git;
use super::shelf::ref_name;
use super::upstream::{PATIENCE, Upstream};
use crate::util::error::Result;

pub const CLAIMS: &str = "refs/ralph/claims";
/// Our copies of the remote's claims and parked branches.
const SEEN_CLAIMS: &str = "refs/ralph/seen-claims";
pub const SEEN_PARKED: &str = "refs/ralph/seen-parked";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub task: String,
    pub holder: String,
    pub expires_at: Timestamp,
    #[serde(skip)]
    pub commit: String,
}

/// The ref of a task's claim on the remote.
pub fn name(id: &str) -> String {
    format!("{CLAIMS}/{}", ref_name(id))
}

/// Pushes `refs` all together, if the claim on task `id` is still the commit `expected`, or is absent when that is empty.
pub fn swap(
    git: &Git,
    upstream: &Upstream,
    id: &str,
    expected: &str,
    refs: &[String],
) -> Result<()> {
    let lease = format!("--force-with-lease={}:{expected}", name(id));
    // A claim holds no code, so the person's pre-push hook has nothing to check.
    let hook = if refs.len() == 1 {
        "--no-verify"
    } else {
        "--verify"
    };
    let push = [
        "push",
        "--quiet",
        "--atomic",
        hook,
        &lease,
        &upstream.remote,
    ]
    .map(String::from);
    git.call(&[&push, refs].concat())
        .bounded(PATIENCE, false)
        .done()
}

/// Fetches the branch, the claims and the parked work, and returns the claims.
pub fn fetch(
    git: &Git,
    upstream: &Upstream,
    patience: Duration,
) -> Result<BTreeMap<String, Claim>> {
    let refs = [
        format!("+{}:{}", upstream.branch, Upstream::SEEN),
        format!("+{CLAIMS}/*:{SEEN_CLAIMS}/*"),
        format!("+refs/heads/ralph/*:{SEEN_PARKED}/*"),
    ];
    let fetch = [
        "fetch",
        "--quiet",
        "--no-tags",
        "--prune",
        "--no-write-fetch-head",
        &upstream.remote,
        &refs[0],
        &refs[1],
        &refs[2],
    ];
    git.call(&fetch).bounded(patience, false).done()?;
    seen(git)
}

/// The claims as they were last fetched.
pub fn seen(git: &Git) -> Result<BTreeMap<String, Claim>> {
    let read = |line: &str| {
        let (commit, message) = line.split_once(' ')?;
        let claim = Claim {
            commit: commit.to_owned(),
            ..serde_json::from_str(message).ok()?
        };
        Some((claim.task.clone(), claim))
    };
    Ok(git
        .run(&[
            "for-each-ref",
            "--format=%(objectname) %(subject)",
            SEEN_CLAIMS,
        ])?
        .lines()
        .filter_map(read)
        .collect())
}

//! Claims on a shared remote. A claim is the ref `refs/ralph/claims/ID`, pointing at a commit that
//! says who holds it and until when. Every change to one is a compare-and-swap.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Git;
use super::names::ref_name;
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

/// Pushes `refs` all together, if the claim on task `id` is still the commit `expected`, or is
/// absent when that is empty. No hook runs.
pub fn swap(
    git: &Git,
    upstream: &Upstream,
    id: &str,
    expected: &str,
    refs: &[String],
) -> Result<()> {
    let lease = format!("--force-with-lease={}:{expected}", name(id));
    let mut push = vec![
        "push",
        "--quiet",
        "--atomic",
        "--no-verify",
        &lease,
        &upstream.remote,
    ];
    push.extend(refs.iter().map(String::as_str));
    git.call(&push).within(PATIENCE).done()
}

/// Fetches the branch, the claims and the parked work, and returns the claims.
pub fn fetch(
    git: &Git,
    upstream: &Upstream,
    patience: Duration,
) -> Result<BTreeMap<String, Claim>> {
    let fetch = [
        "fetch",
        "--quiet",
        "--no-tags",
        "--prune",
        "--no-write-fetch-head",
        &upstream.remote,
        &format!("+{}:{}", upstream.branch, Upstream::SEEN),
        &format!("+{CLAIMS}/*:{SEEN_CLAIMS}/*"),
        &format!("+refs/heads/ralph/*:{SEEN_PARKED}/*"),
    ];
    git.call(&fetch).within(patience).done()?;
    seen(git)
}

/// The claims as they were last fetched.
pub fn seen(git: &Git) -> Result<BTreeMap<String, Claim>> {
    let listing = git.run(&[
        "for-each-ref",
        "--format=%(objectname) %(subject)",
        SEEN_CLAIMS,
    ])?;

    let mut claims = BTreeMap::new();
    for (commit, message) in listing.lines().filter_map(|line| line.split_once(' ')) {
        if let Ok(mut claim) = serde_json::from_str::<Claim>(message) {
            claim.commit = commit.to_owned();
            claims.insert(claim.task.clone(), claim);
        }
    }
    Ok(claims)
}

//! Asks a remote whether it would take a push, without changing anything there.
//!
//! `git push --dry-run` never reaches the server's rules. So a commit is really sent, in one
//! atomic push with two refs that cannot both exist: the rules speak, and then all of it fails.

use super::Git;
use super::objects::Entry;
use super::upstream::{PATIENCE, Upstream};
use crate::util::error::Result;
use crate::util::text::{self, regex};

/// GitHub guards this folder by a permission of its own.
pub const WORKFLOWS: &str = ".github/workflows/";

/// The remote's words, if it will take no commit on `tip` that adds the file `path`, or none at
/// all.
pub fn refusal(
    git: &Git,
    upstream: &Upstream,
    tip: &str,
    path: Option<&str>,
) -> Result<Option<String>> {
    let file = path
        .map(|path| Entry::of_bytes(git, path, b"", false))
        .transpose()?;
    let tree = git.tree_with(Some(tip), file.as_slice())?;
    let commit = git.commit_tree(&tree, &[tip], "Rehearse a push")?;

    let push = git.call(&[
        "push",
        "--atomic",
        "--no-verify",
        &upstream.remote,
        &format!("{commit}:{}", upstream.branch),
        &format!("{tip}:refs/ralph/rehearsal"),
        &format!("{tip}:refs/ralph/rehearsal/clash"),
    ]);
    let said = push
        .within(PATIENCE)
        .interruptible()
        .output()?
        .stderr
        .text();
    Ok(lasting_reason(&said))
}

/// A rule about a commit's message or signature, or our two refs, may well let real work through.
fn lasting_reason(said: &str) -> Option<String> {
    let is_lasting = regex!(concat!(
        r"(?i)protected|through a (pull|merge) request|required status check|read.only",
        r"|refusing to allow|not (allowed|permitted) to push|permission to \S+ denied",
        r"|write access .*not granted|error: 403"
    ));
    let is_ours_alone = regex!(r"(?i)signature|signed|commit message");
    if is_ours_alone.is_match(said) {
        return None;
    }

    let mut lines = said
        .lines()
        .filter(|line| !line.contains("refs/ralph/") && !line.starts_with("To "));
    let line = lines.find(|line| !line.contains("push some refs") && is_lasting.is_match(line))?;
    Some(text::fit(line.trim_start_matches("remote:").trim(), 200))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rule_that_real_work_would_meet_is_a_refusal() {
        for (said, is_refusal) in [
            (
                "remote: error: GH006: Protected branch update failed for refs/heads/main.",
                true,
            ),
            (
                "remote: - Changes must be made through a pull request.",
                true,
            ),
            (
                "remote: GitLab: You are not allowed to push code to this project.",
                true,
            ),
            (
                "! [remote rejected] a -> main (refusing to allow a GitHub App to create",
                true,
            ),
            (
                "remote: GH006: Protected branch\nremote: Commits must have valid signatures",
                false,
            ),
            (
                "To /srv/protected.git\n! [remote rejected] a -> main (atomic transaction failed)",
                false,
            ),
            ("remote: not allowed to push refs/ralph/rehearsal", false),
            (
                "fatal: the receiving end does not support --atomic push",
                false,
            ),
        ] {
            assert_eq!(lasting_reason(said).is_some(), is_refusal, "{said}");
        }
    }
}

//! Questions about branches and commits. A git that fails is an error here, never a "no".

use std::collections::BTreeMap;

use super::Git;
use super::names::{CommitId, Paths};
use crate::util::error::Result;
use crate::util::text::regex;

/// A task that was finished by hand has no trailer, and must not cost a walk of all history.
const SEARCHED_COMMITS: &str = "--max-count=300";
const MOST_TASKS: usize = 6;

/// Whether a paragraph is one that tools add to a message: trailers, links and tickets.
fn is_footer(paragraph: &str) -> bool {
    let is_added = |line: &str| {
        regex!(r"^[\w-]+: |^\(cherry picked|\d").is_match(line) || line.split(' ').count() < 3
    };
    paragraph.lines().all(is_added)
}

fn range(since: Option<&str>, until: &str) -> String {
    match since {
        Some(since) => format!("{since}..{until}"),
        None => until.to_owned(),
    }
}

impl Git {
    /// The commit that a name stands for, if any.
    pub fn resolve(&self, name: &str) -> Result<Option<CommitId>> {
        let commit = format!("{name}^{{commit}}");
        let call = self.call(&["rev-parse", "--quiet", "--verify", &commit]);
        Ok(call.text_if_any()?.map(CommitId))
    }

    /// The commit of a name that must exist.
    pub fn require(&self, name: &str) -> Result<CommitId> {
        self.run(&["rev-parse", "--verify", name]).map(CommitId)
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        if older == newer {
            return Ok(true);
        }
        let call = self.call(&["merge-base", "--is-ancestor", older, newer]);
        Ok(call.text_if_any()?.is_some())
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Result<Option<CommitId>> {
        let call = self.call(&["merge-base", one, other]);
        Ok(call.text_if_any()?.map(CommitId))
    }

    /// The branch that is checked out, if any.
    pub fn branch(&self) -> Result<Option<String>> {
        let call = self.call(&["symbolic-ref", "--quiet", "HEAD"]);
        let name = call.text_if_any()?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(String::from)))
    }

    /// Whether `branch` is checked out, or is being rebased.
    pub fn has_branch(&self, branch: &str) -> bool {
        let rebased = std::fs::read_to_string(self.dir.join("rebase-merge/head-name"));
        if rebased.is_ok_and(|name| name.trim_end() == format!("refs/heads/{branch}")) {
            return true;
        }
        self.is_on(Some(branch)).unwrap_or(false)
    }

    /// Whether `branch` is still the one that is checked out.
    pub fn is_on(&self, branch: Option<&str>) -> Result<bool> {
        // This is asked before every cycle, and the file can say yes without a process.
        let head = std::fs::read_to_string(self.dir.join("HEAD")).unwrap_or_default();
        if branch.is_some_and(|branch| head == format!("ref: refs/heads/{branch}\n")) {
            return Ok(true);
        }
        // With reftable the file names a branch that cannot exist.
        if branch.is_some() && !head.is_empty() && !head.contains("/.invalid") {
            return Ok(false);
        }
        Ok(self.branch()?.as_deref() == branch)
    }

    /// The latest commit after `since` whose message has this line.
    pub fn find_trailer(
        &self,
        trailer: &str,
        since: Option<&str>,
        until: &str,
    ) -> Result<Option<CommitId>> {
        let found = self.with_trailer(trailer, since, until)?.into_iter().next();
        Ok(found.map(|(commit, _)| commit))
    }

    /// All such commits with their messages, the latest first. A hook may add lines after ours, but
    /// a message that merely quotes the line goes on with sentences.
    pub fn with_trailer(
        &self,
        trailer: &str,
        since: Option<&str>,
        until: &str,
    ) -> Result<Vec<(CommitId, String)>> {
        if self.resolve(until)?.is_none() {
            return Ok(Vec::new());
        }
        let grep = format!("--grep={trailer}");
        let commits = self.log(&["--format=%H%n%B", "-F", &grep, &range(since, until)])?;

        let has_it = |message: &str| {
            let mut paragraphs = message
                .trim_end()
                .split("\n\n")
                .skip(1)
                .skip_while(|lines| !lines.lines().any(|line| line == trailer));
            paragraphs.next().is_some() && paragraphs.all(is_footer)
        };
        let parts = commits.iter().filter_map(|commit| commit.split_once('\n'));
        Ok(parts
            .filter(|(_, message)| has_it(message))
            .map(|(id, message)| (CommitId(id.to_owned()), message.to_owned()))
            .collect())
    }

    /// The commits after `since` that no remote has, each as its author's time and its subject.
    /// Unlike an id, that still names a commit once it has been rebased.
    pub fn unpushed_commits(&self, since: Option<&str>, until: &str) -> Result<Vec<String>> {
        let range = range(since, until);
        self.log(&["--format=%at %s", &range, "--not", "--remotes"])
    }

    /// The paths that any of those commits touched, even if a later one took that back.
    pub fn unpushed_paths(&self, since: Option<&str>, until: &str) -> Result<Paths> {
        let range = range(since, until);
        let listing = ["--format=", "--name-only", "--no-renames", "--root"];
        let paths = self.log(&[&listing[..], &[&range, "--not", "--remotes"]].concat())?;
        Ok(paths.into_iter().collect())
    }

    /// The latest commit, from `head` back along first parents, that `base` or a ref holds.
    pub fn latest_known(&self, head: &CommitId, base: Option<&str>) -> Result<Option<CommitId>> {
        let mut list = vec!["rev-list", "--first-parent", head, "--not", "--all"];
        list.extend(base);
        match self.run(&list)?.lines().next_back() {
            Some(oldest_unknown) => self.resolve(&format!("{oldest_unknown}^")),
            None => Ok(Some(head.clone())),
        }
    }

    /// The files that the latest commit of each of these tasks added or changed.
    pub fn files_of_tasks(&self, ids: &[String]) -> Result<BTreeMap<String, Vec<String>>> {
        let mut files = BTreeMap::new();
        if ids.is_empty() {
            return Ok(files);
        }

        let format = "--format=%H %(trailers:key=Task,valueonly,separator=%x20)";
        for commit in self.log(&[format, SEARCHED_COMMITS, "HEAD"])? {
            if let Some((commit, id)) = commit.trim().split_once(' ')
                && ids.iter().take(MOST_TASKS).any(|wanted| wanted == id)
                && !files.contains_key(id)
            {
                let listing = ["--format=", "--name-only", "--diff-filter=d", "-1", commit];
                files.insert(id.to_owned(), self.log(&listing)?);
            }
        }
        Ok(files)
    }

    pub fn recent_subjects(&self, count: usize) -> Result<Vec<String>> {
        let count = format!("--max-count={count}");
        self.log(&["--format=%s", "--no-merges", &count, "HEAD"])
    }

    pub fn message_of(&self, commit: &str) -> Result<String> {
        Ok(self
            .log(&["--format=%B", "--max-count=1", commit])?
            .concat())
    }

    /// The hash and subject of each commit in `range` that changes one of `paths`, latest first.
    pub fn commits_that_change(&self, range: &str, paths: &Paths) -> Result<Vec<String>> {
        let mut args = vec!["--literal-pathspecs", "log", "--no-show-signature", "-z"];
        args.extend(["--format=%h %s", range, "--"]);
        args.extend(paths.iter().take(100).map(String::as_str));
        self.call(&args).records()
    }

    pub fn log(&self, args: &[&str]) -> Result<Vec<String>> {
        let log = ["log", "--no-show-signature", "-z"];
        self.call(&[&log, args, &["--"]].concat()).records()
    }
}

//! The gate: runs the checks on a tree, in the worktree that holds it.

use super::experiments::flaky;
use super::{Failure, Findings, Spec};
use crate::checks;
use crate::git::Paths;
use crate::git::objects::{Entry, paths_of};
use crate::git::status::Status;
use crate::model::kinds;
use crate::model::work::Work;
use crate::util::error::Result;
use crate::util::mirror::Version;
use crate::workspace::{Worktree, outputs, secrets};

/// What becomes of the checks' changes to the work's own files, and to lockfiles.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rewrites {
    AreAdopted,
    AreUndone,
}

pub(super) struct Ran {
    pub is_green: bool,
    /// The findings' work is no longer what the checks were given.
    pub has_new_work: bool,
    pub rewritten: Paths,
    /// The files and folders beside the tree, where a build would be.
    pub outside: Paths,
}

/// What keeps work from landing, whatever the checks say.
pub(super) fn flaw_in_files(
    worktree: &Worktree,
    spec: &Spec,
    work: &Work,
) -> Result<Option<Failure>> {
    let git = &worktree.git;
    let has_markers = |path: &&String| {
        let bytes = std::fs::read(git.path(path)).unwrap_or_default();
        bytes
            .split(|byte| *byte == b'\n')
            .any(|line| line.starts_with(b"<<<<<<< "))
    };
    let marked: Paths = spec.conflicts.iter().filter(has_markers).cloned().collect();
    if !marked.is_empty() {
        return Ok(Some(Failure::ConflictMarkers(marked)));
    }

    for Entry { path, .. } in worktree.changes(work)?.into_iter().filter(Entry::is_file) {
        if let Some(secret) = secrets::in_changed_file(worktree, &path) {
            return Ok(Some(Failure::HoldsSecret {
                path,
                name: secret.name,
            }));
        }
    }

    let leads_into_worktree = |entry: &Entry| {
        entry.is_link()
            && std::fs::read_link(git.path(&entry.path))
                .is_ok_and(|target| target.starts_with(&git.top))
    };
    let link = worktree
        .changes(work)?
        .into_iter()
        .find(leads_into_worktree);
    Ok(link.map(|link| Failure::AbsoluteLink(link.path)))
}

pub(super) fn run(
    worktree: &Worktree,
    spec: &Spec,
    findings: &mut Findings,
    rewrites: Rewrites,
) -> Result<Ran> {
    let given = findings.work.clone();
    let changes = worktree.changes(&given)?;
    let suspects = possible_outputs(worktree, spec, &given, &changes)?;

    let starting = |command: &str| worktree.doing(&format!("check: {command}"));
    let ran = checks::run(
        &spec.checks,
        &worktree.settings.checks,
        &spec.exec,
        &starting,
    )
    .and_then(|mut checks| {
        findings
            .evidence
            .extend(flaky::run(worktree, spec, &mut checks)?);
        Ok(checks)
    });

    let is_rewritten =
        |(path, version): &(String, Version)| *version != Version::at(&worktree.git.path(path));
    let disowned: Paths = suspects
        .into_iter()
        .filter(is_rewritten)
        .map(|(path, _)| path)
        .collect();
    worktree.untrack(&disowned)?;
    let own = &paths_of(&changes) - &disowned;
    let given = given.with_tree(worktree.tree()?);

    let is_adopted = |path: &str, status: &Status| {
        // A protected file is adopted so that the audit finds it.
        let is_protected =
            || status.unstaged.contains(path) && !worktree.protected([&path.to_owned()]).is_empty();
        let belongs_to_work =
            own.contains(path) || kinds::is_lockfile(path) || spec.may_be_generated.contains(path);
        rewrites == Rewrites::AreAdopted && (belongs_to_work || is_protected())
    };
    let after = outputs::clear_up(worktree, &given, is_adopted)?;
    findings.work = keep_own_files(worktree, &given, after.work)?;
    findings.made.extend(after.made);
    findings.gates += 1;
    findings.checks = ran?;

    let has_new_work = findings.work != given;
    let mut rewritten = Paths::new();
    if has_new_work && findings.work.base == given.base {
        rewritten = worktree
            .git
            .changed_between(Some(&given.tree), &findings.work.tree)?;
    }
    Ok(Ran {
        is_green: checks::failure(&findings.checks).is_none(),
        has_new_work,
        rewritten,
        outside: after
            .status
            .ignored
            .into_iter()
            .chain(after.status.untracked)
            .collect(),
    })
}

/// A worker that runs the checks leaves their output among its new files. These are the ones that
/// checks have made before: if they write one again, it is theirs.
fn possible_outputs(
    worktree: &Worktree,
    spec: &Spec,
    work: &Work,
    changes: &[Entry],
) -> Result<Vec<(String, Version)>> {
    let mut paths = paths_of(changes);
    paths.retain(|path| {
        worktree.was_output(path)
            && !kinds::is_lockfile(path)
            && !spec.may_be_generated.contains(path)
    });

    let new = worktree
        .git
        .entries(work.base.as_deref(), &paths)?
        .into_iter()
        .filter(Entry::is_absent);
    let with_version = |entry: Entry| {
        let version = Version::at(&worktree.git.path(&entry.path));
        (entry.path, version)
    };
    Ok(new.map(with_version).collect())
}

/// A file that a check took back to the base, as `git checkout` does, was thrown away and not
/// rewritten. It is put back as it was `given`.
fn keep_own_files(worktree: &Worktree, given: &Work, now: Work) -> Result<Work> {
    if now == *given || now.base != given.base {
        return Ok(now);
    }
    let mut thrown_away = worktree.changes(given)?;
    let left = paths_of(&worktree.changes(&now)?);
    thrown_away.retain(|entry| !left.contains(&entry.path));
    worktree.write(&thrown_away)?;
    Ok(now.with_tree(worktree.tree()?))
}

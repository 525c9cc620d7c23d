//! Checks and hooks run in the tree, and may do anything to it. This clears up after them: what
//! they made is nobody's, and what they threw away of the person's is put back.

use super::{Workspace, backup, kept, snapshot};
use crate::checks::{self, Check};
use crate::git::Paths;
use crate::model::ownership::Ownership;
use crate::model::snapshot::{Changes, Snapshot};
use crate::util::error::Result;
use crate::util::text;

pub struct Aftermath {
    /// The tree, without what they made.
    pub now: Snapshot,
    pub changes: Changes,
    /// The files and folders that they made, and that git does not ignore.
    pub made: Paths,
}

/// Rescues the person's files, and returns the tree with how it differs from `before`.
pub fn rescue(
    space: &Workspace,
    before: &Snapshot,
    own: &Ownership,
) -> Result<(Snapshot, Changes)> {
    let mut now = snapshot::take(space)?;
    let mut changes = snapshot::compare(space, before, &now);
    let mut overwritten = backup::overwritten(space, before, &changes, own);

    let restored = backup::put_back_wiped(space, before, &now, &overwritten)?;
    if !restored.is_empty() {
        space.recorder.say(&format!(
            "  put back your uncommitted changes, which a check or a hook had taken away: {}",
            text::join_limited(&restored, 5)
        ));
        now = snapshot::take(space)?;
        changes = snapshot::compare(space, before, &now);
        overwritten = &overwritten - &restored;
    }

    kept::keep(space, before, &now, &overwritten)?;
    kept::keep_staged(space, before, &changes, own)?;
    Ok((now, changes))
}

/// The same, and marks as generated what is new since `before`.
pub fn clear_up(space: &Workspace, before: &Snapshot, own: &Ownership) -> Result<Aftermath> {
    let (mut now, changes) = rescue(space, before, own)?;

    let changed = changes
        .files
        .iter()
        .chain(&changes.ignored)
        .chain(&changes.inner);
    let is_new = |path: &&String| {
        before.fingerprint(path).is_none()
            && now.fingerprint(path).is_some()
            && !changes.were_ignored.contains(*path)
    };
    let generated: Paths = changed.filter(is_new).cloned().collect();

    let mut made = &generated & &changes.files;
    made.extend(&now.live.unignored_bulk - &before.bulk);
    space.update_generated(|known| known.mark_generated(&generated, &mut now))?;
    Ok(Aftermath { now, changes, made })
}

/// Runs checks outside any cycle, and returns the first failure with its output.
pub fn check_aside(space: &Workspace, planned: Vec<Check>) -> Result<Option<(String, String)>> {
    let run = || checks::run(planned, &space.settings.checks, &space.exec, &|_| {});
    Ok(checks::failure(&aside(space, run)?))
}

/// Lets checks `run` outside any cycle, and clears up after them.
pub fn aside(space: &Workspace, run: impl FnOnce() -> Result<Vec<Check>>) -> Result<Vec<Check>> {
    let nobody = Ownership::default();
    let before = snapshot::take(space)?;
    backup::back_up(space, &before, &nobody)?;

    let checks = run();
    clear_up(space, &before, &nobody)?;
    checks
}

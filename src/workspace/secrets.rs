//! Learns the person's secrets from their files, and finds them in a worker's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Worktree, kept, survey};
use crate::git::objects::Entry;
use crate::git::status::Status;
use crate::git::{Git, Paths};
use crate::model::kinds;
use crate::model::secret_values::{self, LOGIN_FILES};
use crate::model::work::Work;
use crate::util::error::Result;
use crate::util::secrets::{self, Secret};
use crate::util::sync::lock;
use crate::util::{files, text};

/// The values that have been looked for in the person's commit.
static JUDGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Learns those of the checkout's env files and saved logins, and of the logins in the home folder.
pub fn learn(checkout: &Worktree, status: &Status) -> Result<()> {
    let ignored = survey::of(checkout, status).into_keys();
    let names = ignored.chain(status.untracked.iter().chain(&status.hidden).cloned());
    let is_wanted = |name: &String| {
        kinds::is_env_file(name) || name.ends_with(".envrc") || secret_values::is_login_file(name)
    };

    let mut paths: Vec<PathBuf> = names
        .filter(is_wanted)
        .map(|name| checkout.git.path(&name))
        .collect();
    paths.extend(
        files::home()
            .iter()
            .flat_map(|home| LOGIN_FILES.map(|name| home.join(name))),
    );
    add_unless_committed(
        &checkout.git,
        paths.iter().flat_map(|path| in_file(path)).collect(),
    )
}

/// Learns the logins that a tool has saved among a worker's `changed` files. The values in a
/// worker's own env file are its inventions, and not the person's secrets.
pub(super) fn learn_logins(worktree: &Worktree, changed: &Paths) -> Result<()> {
    let logins = changed
        .iter()
        .filter(|name| secret_values::is_login_file(name));
    let found = logins.flat_map(|name| in_file(&worktree.git.path(name)));
    add_unless_committed(&worktree.origin().git, found.collect())
}

pub(super) fn in_file(path: &Path) -> Vec<Secret> {
    let text = if path.is_file() {
        files::read(path).unwrap_or_default()
    } else {
        String::new()
    };
    if secret_values::is_login_file(&files::name_of(path)) {
        secret_values::in_login_file(&text)
    } else {
        secret_values::in_env_file(&text)
    }
}

/// A value that is committed, as in `.env.example`, is no secret.
fn add_unless_committed(git: &Git, mut found: Vec<Secret>) -> Result<()> {
    let mut judged = lock(&JUDGED);
    found.retain(|secret| judged.insert(secret.value.clone()));
    if !found.is_empty() && git.resolve("HEAD")?.is_some() {
        let values: Vec<&str> = found.iter().map(|secret| &*secret.value).collect();
        let search = git.call(&[
            "grep",
            "--no-color",
            "-I",
            "-h",
            "-o",
            "-F",
            "-f",
            "-",
            "HEAD",
            "--",
        ]);
        let committed = search
            .feed_lines(&values)
            .text_if_any()?
            .unwrap_or_default();
        found.retain(|secret| !committed.contains(&secret.value));
    }
    secrets::add(found);
    Ok(())
}

fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

/// A secret that a file holds, or whose mask it holds: parking put that in the value's place.
pub fn in_changed_file(worktree: &Worktree, path: &str) -> Option<Secret> {
    let mut known = secrets::known().into_iter().peekable();
    known.peek()?;
    let bytes = std::fs::read(worktree.git.path(path)).ok()?;
    known.find(|secret| holds(&bytes, &secret.value) || holds(&bytes, &secret.mask()))
}

/// Whether a secret is in the commits since `base`, or in their messages.
pub fn is_in_commits(git: &Git, base: Option<&str>) -> Result<bool> {
    let known = secrets::known();
    if known.is_empty() {
        return Ok(false);
    }
    let range = base.map_or("HEAD".to_owned(), |base| format!("{base}..HEAD"));
    let log = git
        .call(&[
            "log",
            "--patch",
            "--text",
            "--no-ext-diff",
            "--format=%B",
            &range,
        ])
        .bytes()?;
    Ok(known.iter().any(|secret| holds(&log, &secret.value)))
}

/// The work of task `id` as a branch may hold it: with each secret masked.
pub(super) fn mask_in(worktree: &Worktree, id: &str, work: &Work) -> Result<Work> {
    let git = &worktree.origin().git;
    let known = secrets::known();
    if known.is_empty() {
        return Ok(work.clone());
    }

    let mut changes = git.diff(work.base.as_deref(), &work.tree)?;
    changes.retain(Entry::is_file);
    let mut masked = Vec::new();
    for some in changes.chunks(200) {
        let blobs = git.read_blobs(&some.iter().map(|entry| &*entry.id).collect::<Vec<&str>>())?;
        for (entry, blob) in some.iter().zip(blobs) {
            if known.iter().any(|secret| holds(&blob, &secret.value)) {
                let text = secrets::mask(String::from_utf8_lossy(&blob));
                masked.push(Entry::of_bytes(
                    git,
                    &entry.path,
                    text.as_bytes(),
                    entry.is_executable(),
                )?);
            }
        }
    }
    if masked.is_empty() {
        return Ok(work.clone());
    }

    let tree = git.tree_with(Some(&work.tree), &masked)?;
    let what = format!(
        "a secret is masked on the branch of {}; the patch that unmasks it",
        text::line(id)
    );
    kept::keep_undone(worktree, &what, &tree, &work.tree)?;
    Ok(work.with_tree(tree))
}

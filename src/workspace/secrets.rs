//! Learns the person's secrets from their files, and finds them in a worker's.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Worktree, kept, survey};
use crate::board::Board;
use crate::git::objects::Entry;
use crate::git::status::Status;
use crate::git::{Git, Paths};
use crate::model::kinds;
use crate::model::secret_values::{self, LOGIN_FILES};
use crate::model::work::Work;
use crate::util::error::{Error, Result};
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
        let is_env =
            kinds::is_env_file(name) || name.ends_with(".envrc") || name.contains(".envs/");
        is_env || secret_values::is_login_file(name)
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

/// Learns the logins and keys that a worker has saved or made, in its `changed` files or in ignored
/// ones. Only a random value counts in its env file: any other is a placeholder of its own.
pub(super) fn learn_workers(worktree: &Worktree, status: &Status, changed: &Paths) -> Result<()> {
    let mut found = Vec::new();
    for name in changed.iter().chain(&status.ignored) {
        let is_login = secret_values::is_login_file(name);
        if is_login || (kinds::is_env_file(name) && !status.tracked.contains(name)) {
            let secrets = in_file(&worktree.git.path(name)).into_iter();
            found.extend(
                secrets.filter(|secret| is_login || secret_values::looks_random(&secret.value)),
            );
        }
    }
    add_unless_committed(&worktree.origin().git, found)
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

/// The board is committed with each task, so a secret that the person has typed into it would be too.
pub fn refuse_in_board(board: &Board) -> Result<()> {
    let Cow::Owned(masked) = secrets::mask(board.text().into()) else {
        return Ok(());
    };
    let is_new = |secret: &Secret| {
        masked.matches(&secret.mask()).count() > board.text().matches(&secret.mask()).count()
    };
    let name = secrets::known()
        .into_iter()
        .find(is_new)
        .map(|secret| secret.name)
        .unwrap_or_default();
    Err(Error::needs_person(format!(
        "the board holds the secret {name}, and the loop would commit it"
    ))
    .hint(format!(
        "write `${name}` in its place; if it is no secret, commit the board yourself"
    )))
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

//! Reads what the agents have filed under the checkout's path, for a worker in a worktree.
//!
//! A worktree is a clone in another folder, so an agent takes it for an unknown, untrusted project.
//! Each adapter passes these records on by flags and variables, and changes no agent's config.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::git::Git;
use crate::util::{files, json};

pub struct Checkout {
    pub(super) top: PathBuf,
    /// The checkout's counterpart of the folder that the worker starts in.
    pub(super) root: PathBuf,
    /// The top of the main work tree. It differs from `top` if the checkout is a linked worktree.
    pub(super) main: PathBuf,
    /// The top of the worker's worktree.
    pub(super) worktree: PathBuf,
}

impl Checkout {
    /// `root` is the folder, in a worktree, that the worker starts in.
    pub(super) fn new(top: &Path, root: &Path) -> Option<Self> {
        let worktree = Git::find(root).ok()?.top;
        let top = real(top);
        let common = real(Git::at(&top)?.common);
        let main = common.parent().filter(|_| common.ends_with(".git"));
        Some(Self {
            root: top.join(root.strip_prefix(&worktree).ok()?),
            main: main.unwrap_or(&top).to_owned(),
            worktree: real(&worktree),
            top,
        })
    }

    /// Replaces the checkout's path, absolute or from `~`, with the worktree's.
    pub(super) fn rewrite(&self, text: &str) -> String {
        let text = replace_path(text, &self.top, &self.worktree);
        let from_home = |path: &Path| {
            let inside = path.strip_prefix(real(files::home()?)).ok()?;
            Some(Path::new("~").join(inside))
        };
        // In a Claude rule, an absolute path begins with two slashes.
        let absolute = || format!("/{}", self.worktree.display()).into();
        let worktree = from_home(&self.worktree).unwrap_or_else(absolute);
        match from_home(&self.top) {
            Some(top) => replace_path(&text, &top, &worktree),
            None => text,
        }
    }

    /// The entries of a table whose keys are paths in the checkout, with the worktree's as keys.
    pub(super) fn rekey(&self, table: &Value) -> json::Object {
        let mut moved = json::Object::new();
        for top in [&self.main, &self.top] {
            for (key, value) in table.as_object().into_iter().flatten() {
                if Path::new(key).starts_with(top) {
                    moved.insert(replace_path(key, top, &self.worktree), value.clone());
                }
            }
        }
        moved
    }
}

/// Leaves longer names alone: `/code/app2` is not in `/code/app`.
fn replace_path(text: &str, from: &Path, to: &Path) -> String {
    let from = regex::escape(&from.to_string_lossy());
    let Ok(pattern) = regex::Regex::new(&format!(r"(^|[^\w.~-]){from}([^\w.-]|$)")) else {
        return text.to_owned();
    };
    let moved = |found: &regex::Captures<'_>| format!("{}{}{}", &found[1], to.display(), &found[2]);
    pattern.replace_all(text, moved).into_owned()
}

/// Resolves symlinks, as the agents do before they compare folders.
pub(super) fn real(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The path in an environment variable, or else `usual` in the home folder.
pub(super) fn config_path(variable: &str, usual: &str) -> Option<PathBuf> {
    let given = std::env::var_os(variable).filter(|path| !path.is_empty());
    given
        .map(PathBuf::from)
        .or_else(|| Some(files::home()?.join(usual)))
}

/// Returns null for a file that is missing or is not JSON.
pub(super) fn read_json(path: &Path) -> Value {
    let text = files::read(path).unwrap_or_default();
    json::tolerantly(&text, |plain| serde_json::from_str(plain)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_replaced() {
        for (text, from, expected) in [
            ("Read(//code/app/.env)", "/code/app", "Read(//w/1/.env)"),
            (
                "Bash(cp /code/app/a /code/app)",
                "/code/app",
                "Bash(cp /w/1/a /w/1)",
            ),
            ("/code/app", "/code/app", "/w/1"),
            ("~/app/x", "~/app", "/w/1/x"),
            (
                "/code/app2 /code/app.old",
                "/code/app",
                "/code/app2 /code/app.old",
            ),
            ("./app src/app ~/app", "/app", "./app src/app ~/app"),
        ] {
            assert_eq!(replace_path(text, from.as_ref(), "/w/1".as_ref()), expected);
        }
    }
}

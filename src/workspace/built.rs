//! Sees whether a command changed what the project's build has made.

use std::path::PathBuf;

use super::Worktree;
use crate::git::Paths;
use crate::model::kinds;
use crate::util::files;
use crate::util::mirror::Version;
use crate::util::text::regex;

/// No more of a build folder is looked at.
const MOST_FILES: usize = 20_000;

/// The build's files at one moment.
#[derive(PartialEq)]
pub struct Built(Vec<(PathBuf, Version)>);

impl Built {
    /// Looks at these files and folders, which are outside git's tree.
    pub fn now(worktree: &Worktree, outside: &Paths) -> Self {
        let mut waiting: Vec<PathBuf> = outside
            .iter()
            .filter(|path| may_be_output(path))
            .map(|path| worktree.git.path(path))
            .collect();

        let mut found = Vec::new();
        while let Some(path) = waiting.pop()
            && found.len() < MOST_FILES
        {
            if super::files_on_disk::is_folder(&path) {
                let entries = files::entries(&path).into_iter();
                waiting.extend(entries.filter(|entry| is_product(&files::name_of(entry))));
            } else {
                let version = Version::at(&path);
                found.push((path, version));
            }
        }
        Self(found)
    }
}

fn may_be_output(path: &str) -> bool {
    let folder = kinds::dependency_folder(path);
    let is_site =
        folder.is_some_and(|folder| regex!(r"\.(next|nuxt|svelte-kit)/$").is_match(folder));
    (folder.is_none() || is_site) && !is_report(path)
}

/// Skips build caches, which the tool refreshes itself.
fn is_product(name: &str) -> bool {
    let workings = regex!(r"^(\..*|deps|incremental|build|node_modules|__pycache__|.*\.d)$");
    !workings.is_match(name) && !is_report(name)
}

fn is_report(path: &str) -> bool {
    let report =
        regex!(r"(?i)cov(erage)?\b|report|results?\b|junit|cache|\b(te?mp|logs?|nextest)\b");
    kinds::is_litter(path) || report.is_match(path)
}

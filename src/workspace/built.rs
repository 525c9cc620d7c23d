//! Sees whether a command changed what the project's build has made.

use std::path::PathBuf;

use super::Workspace;
use super::fingerprint::Stamp;
use crate::model::kinds;
use crate::model::snapshot::Snapshot;
use crate::util::files;
use crate::util::text::regex;

/// No more of a build folder is looked at.
const MOST_FILES: usize = 20_000;

/// The build's files at one moment.
#[derive(PartialEq)]
pub struct Built(Vec<(PathBuf, Option<Stamp>)>);

impl Built {
    /// Looks at the files and folders outside git that were `seen`.
    pub fn now(space: &Workspace, seen: &Snapshot) -> Self {
        let known = seen.ignored.keys().chain(&seen.bulk);
        let known = known.chain(&seen.live.generated);
        let mut waiting: Vec<PathBuf> = known
            .chain(&seen.live.generated_ignored)
            .filter(|path| may_be_output(path))
            .map(|path| space.git.path(path))
            .collect();

        let mut found = Vec::new();
        while let Some(path) = waiting.pop()
            && found.len() < MOST_FILES
        {
            if super::layout::is_folder(&path) {
                let entries = files::entries(&path).into_iter();
                waiting.extend(entries.filter(|entry| is_product(&files::name_of(entry))));
            } else {
                let stamp = Stamp::at(&path);
                found.push((path, stamp));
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

/// A tool keeps its own workings true by itself, and a person runs only its products.
fn is_product(name: &str) -> bool {
    let workings = regex!(r"^(\..*|deps|incremental|build|node_modules|__pycache__|.*\.d)$");
    !workings.is_match(name) && !is_report(name)
}

fn is_report(path: &str) -> bool {
    let report =
        regex!(r"(?i)cov(erage)?\b|report|results?\b|junit|cache|\b(te?mp|logs?|nextest)\b");
    kinds::is_litter(path) || report.is_match(path)
}

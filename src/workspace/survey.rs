//! Lists what a folder holds outside git's tree: single files, dependency folders and builds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Worktree;
use crate::git::Paths;
use crate::git::names::{decode, file_name, folders_of};
use crate::git::status::Status;
use crate::model::kinds;

/// Of an ignored folder with more files than this, such as a data set, none is listed.
const MOST_FILES_IN_A_FOLDER: usize = 50_000;

/// Tools put these in the folders that they fill, whatever those are called.
pub(super) const VIRTUAL_ENV_MARKER: &str = "pyvenv.cfg";
const CACHE_MARKER: &str = "CACHEDIR.TAG";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    /// Or a link.
    File,
    /// Its files are listed by themselves. It counts because a program may need it to exist.
    Folder,
    Dependencies,
    /// A build or a cache.
    Build,
    /// A repository of its own, or too large to look into.
    Unread,
}

/// By path. A folder's ends in a slash.
pub(super) type Survey = BTreeMap<String, Kind>;

/// The ignored things, and the dependency folders that are merely untracked.
pub(super) fn of(worktree: &Worktree, status: &Status) -> Survey {
    let mut survey = Survey::new();
    for entry in &status.ignored {
        let mut found = Survey::new();
        add(worktree, entry, &mut found);
        if found.len() > MOST_FILES_IN_A_FOLDER {
            found = Survey::from([(entry.clone(), Kind::Unread)]);
        }
        survey.extend(found);
    }

    let folders = untracked_tool_folders(worktree, status);
    survey.retain(|name, _| !folders_of(name).any(|folder| folders.contains(folder)));
    for folder in folders {
        let is_installed = kind_of_folder(worktree, &folder) == Kind::Dependencies;
        survey.insert(
            folder,
            if is_installed {
                Kind::Dependencies
            } else {
                Kind::Build
            },
        );
    }
    survey
}

/// The folders that tools fill, and of which the repository tracks nothing.
pub(super) fn untracked_tool_folders(worktree: &Worktree, status: &Status) -> Paths {
    let is_marker = |path: &&String| [VIRTUAL_ENV_MARKER, CACHE_MARKER].contains(&file_name(path));
    let marked = status
        .untracked
        .iter()
        .filter(is_marker)
        .filter_map(|path| folders_of(path).last());
    let by_name = status
        .untracked
        .iter()
        .filter_map(|path| kinds::dependency_folder(path));
    let mut folders: Paths = marked.chain(by_name).map(String::from).collect();

    let all = folders.clone();
    let is_inner =
        |folder: &str| folders_of(folder.trim_end_matches('/')).any(|outer| all.contains(outer));
    let is_tracked = |folder: &str| {
        let head = status.head.as_ref();
        head.is_some_and(|head| worktree.git.has_path(head, folder).unwrap_or(false))
    };
    folders.retain(|folder| !is_inner(folder) && !is_tracked(folder));
    folders
}

fn add(worktree: &Worktree, name: &str, survey: &mut Survey) {
    let path = worktree.git.path(name);
    if !name.ends_with('/') {
        // A link may stand for a folder of dependencies or for a build that is kept elsewhere.
        let folder = format!("{name}/");
        let is_link_to_folder = path.is_symlink() && path.is_dir();
        match is_link_to_folder.then(|| kind_of_folder(worktree, &folder)) {
            Some(kind @ (Kind::Dependencies | Kind::Build)) => survey.insert(folder, kind),
            _ => survey.insert(name.to_owned(), Kind::File),
        };
        return;
    }

    let kind = kind_of_folder(worktree, name);
    survey.insert(name.to_owned(), kind);
    if kind != Kind::Folder {
        return;
    }
    for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
        if survey.len() > MOST_FILES_IN_A_FOLDER {
            return;
        }
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let slash = if is_folder { "/" } else { "" };
        let child = format!(
            "{name}{}{slash}",
            decode(entry.file_name().as_encoded_bytes())
        );
        add(worktree, &child, survey);
    }
}

fn kind_of_folder(worktree: &Worktree, folder: &str) -> Kind {
    let has = |name: &str| worktree.git.path(folder).join(name).exists();
    if has(VIRTUAL_ENV_MARKER) || kinds::is_package_folder(folder) {
        Kind::Dependencies
    } else if has(CACHE_MARKER)
        || kinds::is_cache_folder(folder)
        || is_build_folder(worktree, folder)
    {
        Kind::Build
    } else if has(".git") {
        Kind::Unread
    } else {
        Kind::Folder
    }
}

/// Whether a folder holds a build, rather than source that a broad ignore pattern caught.
fn is_build_folder(worktree: &Worktree, folder: &str) -> bool {
    if !kinds::may_be_build_folder(folder) {
        return false;
    }
    let parent = &folder[..folder.len() - file_name(folder).len() - 1];
    let has = |manifest: &&str| worktree.git.path(&format!("{parent}{manifest}")).exists();
    parent.is_empty() || parent == worktree.prefix || kinds::MANIFESTS.iter().any(has)
}

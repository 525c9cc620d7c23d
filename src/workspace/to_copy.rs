//! Chooses which of the checkout's uncommitted things are copied.

use super::Worktree;
use super::survey::{self, Kind, Survey};
use crate::checks::shell;
use crate::git::Paths;
use crate::git::names::folders_of;
use crate::git::status::Status;
use crate::model::kinds::{self, LARGE_BYTES};
use crate::util::error::{IoContext, Result};
use crate::util::{files, json};

const INCLUDE_FILE: &str = ".worktreeinclude";

/// For the files that nobody asked for.
const TOTAL_BYTES: u64 = 1 << 30;

pub(super) struct Choice {
    pub wanted: Survey,
    /// What a worktree will lack.
    pub skipped: Survey,
}

/// Takes the smaller files first, so that one large folder does not crowd out `.env`.
pub(super) fn within_limits(checkout: &Worktree, mut survey: Survey) -> Choice {
    survey.retain(|name, _| !kinds::is_litter(name) && !checkout.is_ours(name));
    let size = |name: &str| {
        checkout
            .git
            .path(name)
            .metadata()
            .map_or(0, |file| file.len())
    };
    let mut by_size: Vec<(u64, String, Kind)> = survey
        .into_iter()
        .map(|(name, kind)| (if kind == Kind::File { size(&name) } else { 0 }, name, kind))
        .collect();
    by_size.sort_by_key(|(bytes, ..)| *bytes);

    let mut choice = Choice {
        wanted: Survey::new(),
        skipped: Survey::new(),
    };
    let mut total = 0;
    for (bytes, name, kind) in by_size {
        total += bytes;
        if matches!(kind, Kind::Build | Kind::Unread) || bytes > LARGE_BYTES || total > TOTAL_BYTES
        {
            choice.skipped.insert(name, kind);
        } else {
            choice.wanted.insert(name, kind);
        }
    }
    choice
}

pub(super) fn for_worktrees(checkout: &Worktree, status: &Status) -> Result<Choice> {
    let mut choice = within_limits(checkout, survey::of(checkout, status));

    let packages = choice.skipped.extract_if(.., |name, kind| {
        *kind == Kind::Build && is_built_package(checkout, name)
    });
    choice
        .wanted
        .extend(packages.map(|(name, _)| (name, Kind::Dependencies)));

    let mut files = asked_for(checkout)?;
    files.extend(
        status
            .uncommitted()
            .filter(|path| is_local_setting(checkout, status, path))
            .cloned(),
    );
    files.extend(in_hooks_folder(checkout, status)?);
    files.extend(agents_own_scripts(checkout, status));

    for name in files {
        let is_in_dependencies = |folder| choice.wanted.get(folder) == Some(&Kind::Dependencies);
        let is_covered = folders_of(&format!("{name}/")).any(is_in_dependencies);
        if !is_covered
            && !name.ends_with('/')
            && !checkout.is_ours(&name)
            && checkout.git.has_on_disk(&name)
        {
            choice.skipped.remove(&name);
            choice.wanted.insert(name, Kind::File);
        }
    }
    Ok(choice)
}

/// Whether a build folder is what the other packages of a workspace import, and so a dependency.
fn is_built_package(checkout: &Worktree, folder: &str) -> bool {
    let Some((package, name)) = folder.trim_end_matches('/').rsplit_once('/') else {
        return false;
    };
    let manifest: serde_json::Value =
        json::load_or_default(&checkout.git.path(package).join("package.json"));
    let entries = ["main", "module", "exports", "types"].map(|field| manifest[field].to_string());
    format!("{package}/") != checkout.prefix
        && entries
            .iter()
            .any(|entry| entry.contains(&format!("{name}/")))
}

/// Whether an uncommitted file is one that sets up this machine, so that a worktree gets it.
pub(super) fn is_local_setting(checkout: &Worktree, status: &Status, path: &str) -> bool {
    let is_new = status.untracked.contains(path);
    status.hidden.contains(path)
        || kinds::is_agent_file(path)
        || path == checkout.config_path()
        || path == INCLUDE_FILE
        || path.ends_with(crate::board::schema::FILE_NAME)
        || (is_new && (kinds::is_env_file(path) || kinds::is_lockfile(path)))
}

/// What `.worktreeinclude` and `copy` match. git reads the patterns, as it reads `.gitignore`.
fn asked_for(checkout: &Worktree) -> Result<Paths> {
    let include = checkout.git.path(INCLUDE_FILE);
    let mut patterns = String::new();
    if include.exists() {
        patterns = files::read(&include)?;
    }

    let mut paths = Paths::new();
    for entry in &checkout.settings.copy {
        let name = format!(
            "{}{}",
            checkout.prefix,
            entry.trim().trim_start_matches("./")
        );
        patterns += &format!("\n/{name}");
        // `app/[id].env` is a name too, and a tracked file may be asked for as it is now.
        if checkout.git.path(&name).is_file() && !name.contains("../") {
            paths.insert(name);
        }
    }
    if !patterns.is_empty() {
        let file = tempfile::NamedTempFile::new_in(&checkout.state.path)
            .to("write in", &checkout.state.path)?;
        std::fs::write(&file, patterns).to("write", &file)?;
        paths.extend(checkout.git.untracked_matching(file.path())?);
    }
    Ok(paths)
}

/// The folder in the work tree that `core.hooksPath` names. husky's `.husky/_` runs the scripts one
/// folder up.
pub(super) fn hooks_folder(checkout: &Worktree) -> Result<Option<String>> {
    let setting = checkout.git.setting("core.hooksPath")?;
    let folder = setting.filter(|folder| !folder.starts_with(['/', '~']) && !folder.is_empty());
    let tidy = |folder: String| {
        format!(
            "{}/",
            folder
                .trim_start_matches("./")
                .trim_end_matches('/')
                .trim_end_matches("/_")
        )
    };
    Ok(folder.map(tidy))
}

fn in_hooks_folder(checkout: &Worktree, status: &Status) -> Result<Paths> {
    let mut paths: Paths = status
        .uncommitted()
        .filter(|path| !checkout.is_ours(path))
        .cloned()
        .collect();
    if !paths.is_empty() {
        let folder = hooks_folder(checkout)?;
        paths.retain(|path| {
            folder
                .as_ref()
                .is_some_and(|folder| path.starts_with(folder))
        });
    }
    Ok(paths)
}

/// The uncommitted files that an agent's command, or `wrap`, names.
fn agents_own_scripts(checkout: &Worktree, status: &Status) -> Paths {
    let settings = &checkout.settings;
    let lines = settings
        .crew
        .agents
        .iter()
        .flat_map(|agent| agent.own_command());
    let commands = lines
        .chain(&settings.wrap)
        .flat_map(|line| shell::all(line));
    let words = commands.flat_map(|command| command.words);

    let mut names: Paths = words
        .filter_map(|word| checkout.git.name(&checkout.store.root().join(word)))
        .collect();
    names.retain(|name| status.untracked.contains(name) || status.tracked.contains(name));
    names
}

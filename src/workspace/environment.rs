//! The variables under which a worktree tests its own code, and changes nothing of the person's.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Worktree, location};
use crate::model::Slot;
use crate::process::Process;
use crate::util::files;
use crate::util::relocation::Relocation;
use crate::util::text::regex;

const PYTHON_FILES: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "Pipfile",
];
const PRINT_SITE_FOLDERS: &str =
    "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')";

/// What is outside the checkout and leads back into it.
#[derive(Default)]
pub(super) struct Environment {
    /// The project's virtual environment. Each worktree gets a copy.
    pub virtual_env: Option<PathBuf>,
    /// The folders of the checkout that editable installs put on Python's import path.
    import_paths: Vec<PathBuf>,
}

pub(super) fn of_checkout(checkout: &Worktree) -> &Environment {
    checkout.environment.get_or_init(|| find(checkout))
}

/// Where a worktree's copy of the outside virtual environment is.
pub(super) fn virtual_env_copy(checkout: &Worktree, slot: Slot) -> PathBuf {
    location::slot_folder(checkout, slot).join(".venv")
}

/// How paths move into the worktree at `top`, and the variables that have another value there.
pub(super) fn of_worktree(
    checkout: &Worktree,
    slot: Slot,
    top: &Path,
) -> (Relocation, Vec<(OsString, OsString)>) {
    let environment = of_checkout(checkout);
    let mut relocation = Relocation::default();
    for spelling in spellings(&checkout.git.top) {
        relocation.add(&spelling, top);
    }
    if let Some(virtual_env) = &environment.virtual_env {
        relocation.add(virtual_env, &virtual_env_copy(checkout, slot));
    }
    let moved = |value: &OsString| OsString::from_vec(relocation.bytes(value.as_encoded_bytes()));

    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        let is_ours_to_set = regex!(r"^(PWD|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR))$")
            .is_match(&name.to_string_lossy());
        if !is_ours_to_set && moved(&value) != value {
            variables.push((name, moved(&value)));
        }
    }

    if environment.virtual_env.is_some() {
        variables.push((
            "VIRTUAL_ENV".into(),
            virtual_env_copy(checkout, slot).into(),
        ));
    }
    if !environment.import_paths.is_empty() {
        let inherited = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
        let own = environment.import_paths.iter().map(OsString::from);
        let paths: Vec<OsString> = own.chain(inherited).collect();
        variables.push(("PYTHONPATH".into(), moved(&paths.join(":".as_ref()))));
        // An install into conda's or the system's Python would take the person's link from them.
        variables.push(("PIP_REQUIRE_VIRTUALENV".into(), "1".into()));
    }
    variables.extend(build_caches(checkout, top));
    (relocation, variables)
}

/// The ways in which the person may have written the checkout's path.
fn spellings(top: &Path) -> Vec<PathBuf> {
    let home = files::home().unwrap_or_default();
    if home.starts_with(top) {
        // Every path of the person's would move, their agent's login among them.
        return Vec::new();
    }

    let mut spellings = vec![top.to_owned()];
    let typed = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
    let through_link = typed
        .ancestors()
        .find(|folder| folder.canonicalize().is_ok_and(|real| real == top));
    spellings.extend(through_link.map(Path::to_owned));
    if let Ok(inside) = top.strip_prefix(&home) {
        spellings.extend(["~", "$HOME", "${HOME}"].map(|home| Path::new(home).join(inside)));
    }
    spellings
}

/// A cache that checkouts share could answer with the result of the person's code.
fn build_caches(checkout: &Worktree, top: &Path) -> Vec<(OsString, OsString)> {
    let root = checkout.store.root();
    let is_used = |file: &str| root.join(file).exists() || checkout.git.path(file).exists();
    let caches = [
        (
            "CARGO_TARGET_DIR",
            "target",
            shares_cargo_folder(root, "target"),
        ),
        (
            "CARGO_BUILD_BUILD_DIR",
            "target",
            shares_cargo_folder(root, "build"),
        ),
        (
            "TURBO_CACHE_DIR",
            ".turbo/cache",
            is_used("turbo.json") || is_used("turbo.jsonc"),
        ),
        ("NX_CACHE_DIRECTORY", ".nx/cache", is_used("nx.json")),
        (
            "NX_WORKSPACE_DATA_DIRECTORY",
            ".nx/workspace-data",
            is_used("nx.json"),
        ),
    ];

    let needed = caches.into_iter().filter(|(_, _, is_needed)| *is_needed);
    let own = |folder| top.join(&checkout.prefix).join(folder).into_os_string();
    needed
        .map(|(name, folder, _)| (name.into(), own(folder)))
        .collect()
}

/// Whether Cargo's `target-dir` or `build-dir` is set to something outside the project.
fn shares_cargo_folder(root: &Path, kind: &str) -> bool {
    let upper = kind.to_uppercase();
    let names = [
        format!("CARGO_{upper}_DIR"),
        format!("CARGO_BUILD_{upper}_DIR"),
    ];
    if names.iter().any(|name| std::env::var_os(name).is_some()) {
        return true;
    }

    let cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.or(files::home().map(|home| home.join(".cargo")));
    let mut folders = root
        .ancestors()
        .map(|folder| folder.join(".cargo"))
        .chain(cargo_home);
    folders.any(|folder| {
        let text = files::read(&folder.join("config.toml")).or(files::read(&folder.join("config")));
        let settings: toml::Table = text.unwrap_or_default().parse().unwrap_or_default();
        let value = settings
            .get("build")
            .and_then(|build| build.get(format!("{kind}-dir"))?.as_str());
        value.is_some_and(|value| !folder.starts_with(root) || value.starts_with(['/', '.', '{']))
    })
}

fn find(checkout: &Worktree) -> Environment {
    let top = &checkout.git.top;
    let root = checkout.store.root();
    let mut projects = [vec![root.to_owned()], files::entries(root)].concat();
    projects.retain(|folder| PYTHON_FILES.iter().any(|file| folder.join(file).exists()));
    if projects.is_empty() {
        return Environment::default();
    }

    let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
    let virtual_env = active.or_else(|| projects.iter().find_map(|folder| managed_env(folder)));
    let is_outside = |path: &PathBuf| path.canonicalize().is_ok_and(|real| !real.starts_with(top));
    let virtual_env =
        virtual_env.filter(|path| is_outside(path) && path.join("pyvenv.cfg").exists());

    let mut site_folders = Vec::new();
    let own_python = virtual_env
        .as_ref()
        .map(|path| path.join("bin/python3").display().to_string());
    for python in own_python.iter().map(String::as_str).chain(["python3"]) {
        let printed = ask(&[python, "-c", PRINT_SITE_FOLDERS], root);
        site_folders.extend(printed.lines().map(PathBuf::from).filter(is_outside));
    }

    let mut import_paths: Vec<PathBuf> = site_folders
        .iter()
        .flat_map(|folder| editable_paths(folder))
        .collect();
    import_paths.retain(|path| path.starts_with(top));
    import_paths.dedup();
    Environment {
        virtual_env,
        import_paths,
    }
}

/// The environment that Poetry or Pipenv keeps for a project. They find it by the project's path.
fn managed_env(project: &Path) -> Option<PathBuf> {
    let manifest = files::read(&project.join("pyproject.toml")).unwrap_or_default();
    let printed = if project.join("poetry.lock").exists() || manifest.contains("[tool.poetry") {
        ask(&["poetry", "env", "info", "--path"], project)
    } else if project.join("Pipfile").exists() {
        ask(&["pipenv", "--venv"], project)
    } else {
        return None;
    };
    printed.lines().next_back().map(PathBuf::from)
}

/// What a program prints, or nothing if it is missing or fails.
fn ask(argv: &[&str], folder: &Path) -> String {
    let process = Process {
        timeout: Some(Duration::from_secs(30)),
        ..Process::new(argv, folder)
    };
    let output = process
        .output()
        .ok()
        .filter(|output| output.ending.succeeded());
    String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default()).into_owned()
}

/// The import paths that editable installs add: by a `.pth` file, or by setuptools' finder.
fn editable_paths(site_folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for file in files::entries(site_folder) {
        let name = files::name_of(&file);
        let text = || files::read(&file).unwrap_or_default();
        if name.ends_with(".pth") {
            paths.extend(text().lines().map(PathBuf::from));
        } else if name.starts_with("__editable__") && name.ends_with(".py") {
            let text = text();
            let packages = regex!(r"'\w+': '(/[^']*)'").captures_iter(&text);
            paths.extend(packages.map(|found| files::folder_of(found[1].as_ref()).to_owned()));
        }
    }
    paths
}

//! What a file or folder is, judging by its name.

use crate::git::names::{file_name, folders_of};
use crate::util::text::regex;

/// A larger new file lands only if its task names it, and a larger ignored one is copied only if
/// that is asked for.
pub const LARGE_BYTES: u64 = 50 << 20;

pub const LOCKFILES: &[&str] = &[
    "Cargo.lock",
    "Gemfile.lock",
    "Package.resolved",
    "Pipfile.lock",
    "bun.lock",
    "bun.lockb",
    "composer.lock",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "uv.lock",
    "yarn.lock",
];

/// Tools fill these, and nobody writes source in them.
const DEPENDENCY_FOLDERS: &[&str] = &[
    ".dart_tool",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".nx",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".terraform",
    ".tox",
    ".turbo",
    ".venv",
    "__pycache__",
    "bower_components",
    "node_modules",
];

/// Where git ignores them, these hold installed packages.
const PACKAGE_FOLDERS: &[&str] = &[
    ".dart_tool",
    ".terraform",
    ".venv",
    "Pods",
    "bower_components",
    "deps",
    "node_modules",
    "vendor",
];

/// Frameworks generate the types and settings in these, which tests need.
const GENERATED_FOLDERS: &[&str] = &[".nuxt", ".svelte-kit"];

/// Agents' instructions, skills and settings: each is a file or a folder, at any depth.
const AGENT_FILES: &[&str] = &[
    ".agents",
    ".claude",
    ".codex",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.local.md",
    "CLAUDE.md",
    "GEMINI.md",
    "opencode.json",
    "opencode.jsonc",
];

/// By lockfile, the command that installs what it lists. Other tools fetch by themselves.
const INSTALL_COMMANDS: &[(&str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm ci"),
    ("npm-shrinkwrap.json", "npm ci"),
    ("uv.lock", "uv sync"),
    ("poetry.lock", "poetry install"),
    ("pdm.lock", "pdm sync"),
    ("Pipfile.lock", "pipenv sync"),
    ("Gemfile.lock", "bundle install"),
    ("composer.lock", "composer install"),
    ("mix.lock", "mix deps.get"),
    ("pubspec.lock", "dart pub get"),
];

/// Beside a project's manifest, these hold its build. Elsewhere they may well be source.
const BUILD_FOLDERS: &[&str] = &[
    ".build", ".cache", "_build", "build", "coverage", "dist", "htmlcov", "obj", "out", "target",
];

pub const MANIFESTS: &[&str] = &[
    "CMakeLists.txt",
    "Cargo.toml",
    "Gemfile",
    "Makefile",
    "Package.swift",
    "Podfile",
    "build.gradle",
    "build.gradle.kts",
    "composer.json",
    "go.mod",
    "mix.exs",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "requirements.txt",
    "setup.py",
];

/// Tools leave these about, and rewrite them all the time.
const LITTER: &[&str] = &[
    ".DS_Store",
    ".class",
    ".coverage",
    ".eslintcache",
    ".log",
    ".o",
    ".pyc",
    ".swp",
    ".tsbuildinfo",
];

const TEMPLATE_WORDS: &[&str] = &[
    "default", "defaults", "dist", "example", "sample", "template",
];

/// The endings of files that are read to see whether they hold a private key.
const KEY_ENDINGS: &[&str] = &["asc", "json", "key", "p8", "pem", "ppk", "priv", "txt"];

pub fn is_lockfile(path: &str) -> bool {
    LOCKFILES.contains(&file_name(path)) && dependency_folder(path).is_none()
}

/// The outermost dependency folder that holds a path, with its closing slash.
pub fn dependency_folder(path: &str) -> Option<&str> {
    folders_of(path).find(|folder| DEPENDENCY_FOLDERS.contains(&file_name(folder)))
}

pub fn may_be_build_folder(folder: &str) -> bool {
    BUILD_FOLDERS.contains(&file_name(folder))
}

pub fn is_package_folder(folder: &str) -> bool {
    PACKAGE_FOLDERS.contains(&file_name(folder))
}

/// A folder that its tool fills again by itself, so that no worktree needs a copy.
pub fn is_cache_folder(folder: &str) -> bool {
    let name = file_name(folder);
    DEPENDENCY_FOLDERS.contains(&name) && !GENERATED_FOLDERS.contains(&name)
}

/// Whether a tool made this file, so that nobody will miss it.
pub fn is_made_by_tools(path: &str) -> bool {
    is_litter(path) || dependency_folder(path).is_some() || path.contains(".egg-info/")
}

/// Whether it is a tool's own record, which unlike a log or an object file is never a fixture.
pub fn is_tool_state(path: &str) -> bool {
    regex!(r"(^|/)\.(coverage|eslintcache|DS_Store)$|\.tsbuildinfo$|\.egg-info/").is_match(path)
}

pub fn is_agent_file(path: &str) -> bool {
    let of_copilot = regex!(r"^\.github/(copilot|instructions|skills|agents|hooks)");
    of_copilot.is_match(path) || path.split('/').any(|part| AGENT_FILES.contains(&part))
}

pub fn is_database(path: &str) -> bool {
    regex!(r"\.(db|sqlite3?|duckdb|rdb)([-.](wal|shm|journal))?$").is_match(path)
}

/// The command that installs what the first of these lockfiles lists.
pub fn install_command(has_lockfile: impl Fn(&str) -> bool) -> Option<&'static str> {
    let found = INSTALL_COMMANDS.iter().find(|(file, _)| has_lockfile(file));
    found.map(|(_, command)| *command)
}

/// Whether a change to this file has to be compiled before any test can run.
pub fn is_compiled(path: &str) -> bool {
    let endings = [
        "c", "cc", "cpp", "cs", "go", "h", "java", "kt", "rs", "scala", "swift", "zig",
    ];
    let ending = path.rsplit_once('.').map(|(_, ending)| ending);
    ending.is_some_and(|ending| endings.contains(&ending))
}

pub fn is_litter(path: &str) -> bool {
    LITTER.iter().any(|ending| path.ends_with(ending))
}

/// `.env` and its kin, but not `.env.example`.
pub fn is_env_file(path: &str) -> bool {
    let name = file_name(path);
    let is_env = name.ends_with(".env") || name.starts_with(".env.") || name == ".dev.vars";
    is_env && !name.split('.').any(|part| TEMPLATE_WORDS.contains(&part))
}

pub fn may_hold_key(path: &str) -> bool {
    match file_name(path).rsplit_once('.') {
        Some((stem, ending)) => stem.is_empty() || KEY_ENDINGS.contains(&ending),
        None => true,
    }
}

/// Whether a text is a private key, or a cloud account's file with one.
pub fn holds_key(text: &str) -> bool {
    text.lines().map(str::trim_start).any(|line| {
        let is_armour = line.starts_with("-----BEGIN ") && line.contains("PRIVATE KEY");
        let is_account = line.contains("\"private_key\"") && line.contains("-----BEGIN ");
        is_armour || is_account || line.starts_with("PuTTY-User-Key-File")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_with_secrets_are_told_from_their_templates() {
        for path in [".env", "api/.env.local", "prod.env"] {
            assert!(is_env_file(path), "{path}");
        }
        for path in [
            ".env.example",
            ".env.local.sample",
            "example.env",
            "env.rs",
            ".envrc",
        ] {
            assert!(!is_env_file(path), "{path}");
        }
    }

    #[test]
    fn a_key_is_told_from_talk_of_one() {
        assert!(holds_key("-----BEGIN OPENSSH PRIVATE KEY-----\nabc"));
        assert!(holds_key(
            r#"{"private_key": "-----BEGIN PRIVATE KEY-----\n"}"#
        ));
        assert!(!holds_key("-----BEGIN CERTIFICATE-----"));
        assert!(!holds_key("A key begins with -----BEGIN PRIVATE KEY-----"));
    }

    #[test]
    fn the_outermost_dependency_folder_is_found() {
        for (path, folder) in [
            (
                "web/node_modules/a/node_modules/b.js",
                Some("web/node_modules/"),
            ),
            (".venv/", Some(".venv/")),
            ("docs/node_modules", None),
        ] {
            assert_eq!(dependency_folder(path), folder);
        }
    }
}

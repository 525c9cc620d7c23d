//! Tells a project's test command from its files, and puts it in the settings as `checks.always`.

use std::path::Path;

use toml_edit::{Array, DocumentMut};

use super::app_settings;
use crate::config;
use crate::model::kinds;
use crate::util::error::{Error, Result};
use crate::util::files::{self, Encoding};
use crate::util::json;
use crate::util::text::regex;

const PYTHON_FILES: &[&str] = &[
    "pyproject.toml",
    "pytest.ini",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "requirements.txt",
];

/// Makes the settings file if there is none, and says what it did.
pub fn make_settings(root: &Path) -> Result<String> {
    let path = root.join(config::FILE_NAME);
    if path.exists() {
        return Ok(format!("left  {} as it is", files::shown(&path)));
    }

    let (always, found) = match of(root) {
        Some(command) => (
            format!("always = [\"{command}\"]"),
            format!("which runs `{command}` for every task"),
        ),
        None => (
            "# always = [\"make test\"]".to_owned(),
            "with no test command yet: add one under `checks.always`".to_owned(),
        ),
    };

    let setup = install_command(root).map(|command| {
        format!("# Installs the dependencies in a new worktree.\nsetup = \"{command}\"\n\n")
    });
    let setup = setup.unwrap_or_default();

    let text = format!(
        "# Settings for ralphloop. `workboard schema config` lists them all.\n\n\
         # agent = \"claude\"\n\
         # retries = 1\n\n\
         # Start no worker that would take your plan's week past this many percent.\n\
         week = 90\n\n\
         {setup}\
         [checks]\n\
         # Run for every task, after the task's own commands.\n\
         {always}\n"
    );

    files::write(&path, &text, Encoding::Utf8)?;
    let app = app_settings::add_if_missing(root)?.map(|line| format!("\n{line}"));
    Ok(format!(
        "made  {}, {found}{}",
        files::shown(&path),
        app.unwrap_or_default()
    ))
}

/// Gives settings that have no `checks.always` the test command. Says what a person should know.
pub fn set_always(root: &Path) -> Result<Option<String>> {
    let path = root.join(config::FILE_NAME);
    let mut settings = DocumentMut::new();
    let mut encoding = Encoding::Utf8;
    if path.exists() {
        let text;
        (text, encoding) = files::read_encoded(&path)?;
        let parsed = text.parse::<DocumentMut>();
        let unreadable = |error| Error::usage(format!("{}: {error}", files::shown(&path)));
        settings = parsed.map_err(unreadable)?;
    }

    // An empty list is somebody's choice too.
    if settings
        .get("checks")
        .is_some_and(|checks| checks.get("always").is_some())
    {
        return Ok(None);
    }
    let Some(command) = of(root) else {
        return Ok(Some(format!(
            "the project's test command cannot be told yet: once it has one, put it under \
             `checks.always` in {}. Until then, finished tasks' checks stand in for it",
            config::FILE_NAME
        )));
    };

    let checks = settings.entry("checks").or_insert(toml_edit::table());
    checks["always"] = toml_edit::value(Array::from_iter([command]));
    files::write(&path, &settings.to_string(), encoding)?;
    Ok(Some(format!(
        "set `checks.always` in {} to `{command}`, which now runs for every task",
        config::FILE_NAME
    )))
}

/// What a worktree needs before its tests can run, where the checkout has no dependencies for it to
/// copy. Cargo and Go fetch theirs by themselves.
fn install_command(root: &Path) -> Option<&'static str> {
    if ["node_modules", ".venv", "venv", "vendor"]
        .iter()
        .any(|folder| root.join(folder).exists())
    {
        return None;
    }
    let locked = kinds::install_command(|file| root.join(file).exists());

    let package = files::read(&root.join("package.json")).unwrap_or_default();
    let has_dependencies = regex!(r#"[dD]ependencies"\s*:\s*\{\s*""#).is_match(&package);
    let unlocked = has_dependencies.then_some("npm install --no-package-lock");
    locked.or(unlocked)
}

pub fn of(root: &Path) -> Option<&'static str> {
    let has = |names: &[&str]| names.iter().any(|name| root.join(name).exists());
    let read = |name: &str| files::read(&root.join(name)).unwrap_or_default();

    let package = json::parse(&read("package.json")).unwrap_or_default();
    let has_script = package["scripts"]["test"]
        .as_str()
        .is_some_and(|script| !script.contains("no test specified"));
    let uses = |manager: &str, locks: &[&str]| {
        has_script && (has(locks) || json::prose(&package["packageManager"]).starts_with(manager))
    };

    let is_cargo_workspace = read("Cargo.toml").contains("[workspace]");
    let is_python = has(PYTHON_FILES);
    let makefiles = ["Makefile", "makefile", "GNUmakefile"].map(read).join("\n");

    // The first that applies is taken.
    let candidates = [
        (is_cargo_workspace, "cargo test --workspace"),
        (has(&["Cargo.toml"]), "cargo test"),
        (uses("pnpm", &["pnpm-lock.yaml"]), "pnpm test"),
        (uses("yarn", &["yarn.lock"]), "yarn test"),
        (uses("bun", &["bun.lock", "bun.lockb"]), "bun run test"),
        (has_script, "npm test"),
        (has(&["bun.lock", "bun.lockb"]), "bun test"),
        (has(&["go.mod"]), "go test ./..."),
        (is_python && has(&["uv.lock"]), "uv run pytest"),
        (is_python && has(&["poetry.lock"]), "poetry run pytest"),
        (is_python, "python3 -m pytest"),
        (regex!(r"(?m)^test *:").is_match(&makefiles), "make test"),
    ];
    candidates
        .into_iter()
        .find(|(applies, _)| *applies)
        .map(|(_, command)| command)
}

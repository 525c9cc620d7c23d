//! Puts the project's checks that pass today in the settings, as `checks.always`.

use std::path::Path;
use std::sync::Arc;

use toml_edit::{Array, DocumentMut};

use super::app_settings;
use crate::board::store::Store;
use crate::checks::find::{self, Place};
use crate::config::{self, Config};
use crate::git::Git;
use crate::journal::reporter::Reporter;
use crate::model::crew::Crew;
use crate::model::settings::Settings;
use crate::model::{GRADING, kinds};
use crate::process::signals;
use crate::util::error::{Error, Result, exit};
use crate::util::files::{self, Encoding};
use crate::util::text::{self, regex};
use crate::workspace::found_checks::{self, Tried};
use crate::workspace::scratch::Scratch;
use crate::workspace::{Worktree, location};

const NO_TESTS_YET: &str =
    "the first test command that a task brings will run for every later task";

/// Makes the settings file if there is none, and says what it did.
pub fn make_settings(store: &Store, reporter: Arc<dyn Reporter>) -> Result<Vec<String>> {
    let root = store.root();
    let path = root.join(config::FILE_NAME);
    if path.exists() {
        return Ok(vec![format!("left  {} as it is", files::shown(&path))]);
    }

    let setup = install_command(root);
    let config = Config {
        setup: setup.map(String::from),
        ..Config::default()
    };
    let tried = try_checks(store, config, reporter)?;

    let setup = setup.map(|command| {
        format!("# Installs the dependencies in a new worktree.\nsetup = \"{command}\"\n\n")
    });
    let always = match &tried.passing[..] {
        [] => "# always = [\"make test\"]".to_owned(),
        commands => format!("always = {}", Array::from_iter(commands)),
    };
    let text = format!(
        "# Settings for ralphloop. `workboard schema config` lists them all.\n\n\
         # agent = \"claude\"\n\
         # retries = 1\n\n\
         # Start no worker that would take your plan's week past this many percent.\n\
         week = 90\n\n\
         {}\
         [checks]\n\
         # Run for every task, after the task's own commands.\n\
         {always}\n",
        setup.unwrap_or_default()
    );
    files::write(&path, &text, Encoding::Utf8)?;

    let mut lines = vec![format!("made  {}", files::shown(&path))];
    let details = describe(&tried)
        .into_iter()
        .chain(app_settings::add_if_missing(root)?);
    lines.extend(details.map(|line| format!("      {line}")));
    Ok(lines)
}

/// Gives settings that have no `checks.always` one. Says what a person should know.
pub fn set_always(store: &Store, reporter: Arc<dyn Reporter>) -> Result<Vec<String>> {
    let config = Config::load(store.root())?;
    if config.checks.is_always_set {
        return Ok(Vec::new());
    }
    let tried = try_checks(store, config, reporter)?;
    if tried.passing.is_empty() {
        return Ok(describe(&tried));
    }

    let path = store.root().join(config::FILE_NAME);
    let (text, encoding) = match path.exists() {
        true => files::read_encoded(&path)?,
        false => (String::new(), Encoding::Utf8),
    };
    let unreadable = |error| Error::usage(format!("{}: {error}", files::shown(&path)));
    let mut settings: DocumentMut = text.parse().map_err(unreadable)?;
    let checks = settings.entry("checks").or_insert(toml_edit::table());
    checks["always"] = toml_edit::value(Array::from_iter(&tried.passing));
    files::write(&path, &settings.to_string(), encoding)?;
    Ok(describe(&tried))
}

fn describe(tried: &Tried) -> Vec<String> {
    let mut lines = Vec::new();
    let passing = text::join_limited(
        tried.passing.iter().map(|command| format!("`{command}`")),
        12,
    );
    if !passing.is_empty() {
        lines.push(format!(
            "set `checks.always` to {passing}, which every task must pass"
        ));
    }
    for (command, why) in &tried.failing {
        lines.push(format!(
            "left `{command}` out of `checks.always`, since {why}"
        ));
    }
    if lines.is_empty() {
        lines.push(format!(
            "found no check for `checks.always`: {NO_TESTS_YET}"
        ));
    }
    lines
}

/// They run in a worktree, as they will for a task. Outside a repository there is none, and the
/// test commands are taken untried.
fn try_checks(store: &Store, config: Config, reporter: Arc<dyn Reporter>) -> Result<Tried> {
    let found = find::all(store.root(), Place::Disk);
    if found.is_empty() || Git::find(store.root()).is_err() {
        let passing = find::test_commands(&found);
        return Ok(Tried {
            passing,
            failing: Vec::new(),
        });
    }

    signals::listen();
    let settings = Settings {
        in_place: false,
        ..Settings::new(config, Crew::default())
    };
    let checkout = Worktree::checkout(store.clone(), settings, reporter)?;
    let scratch = Scratch::open(&checkout, GRADING)?;
    let work = scratch.lay_out(checkout.git.resolve("HEAD")?.as_ref(), None);
    let tried = work.and_then(|work| found_checks::try_all(&scratch.worktree, &work, &found));
    location::remove(&scratch.worktree)?;

    match tried {
        Err(error) if error.exit != exit::INTERRUPTED => {
            let why = format!("it could not be tried: {}", text::fit(&error.cause, 200));
            let failing = found
                .iter()
                .map(|one| (one.commands[0].clone(), why.clone()))
                .collect();
            Ok(Tried {
                passing: Vec::new(),
                failing,
            })
        }
        tried => tried,
    }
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

//! Finds, in a project's manifests and settings, the part that says how its tests are run.
//!
//! Only that part is put back in a trial. The rest of such a file may be what the change needs.

use regex_lite::Regex;
use serde_json::Value;

use super::changed_file::{ChangedFile, Version};
use crate::checks::{Check, flaws, purpose};
use crate::git::names::file_name;
use crate::model::kinds;
use crate::source::{names, revision};
use crate::util::text::regex;

const RUNNER_KEYS: &[&str] = &["jest", "mocha", "vitest", "ava"];

/// The files, package scripts and make targets that these checks run.
pub fn scripts_of(checks: &[Check]) -> Vec<String> {
    let each = checks.iter().map(|check| purpose::scripts(&check.command));
    each.flatten().collect()
}

pub fn is_manifest(path: &str) -> bool {
    let name = file_name(path);
    let builds = ["Makefile", "CMakeLists.txt"].contains(&name);
    let lists = regex!(r"^(requirements[\w.-]*\.txt|Pipfile|go\.work|.*\.(csproj|gemspec))$");
    !builds && (kinds::MANIFESTS.contains(&name) || lists.is_match(name))
}

pub fn may_hold(path: &str) -> bool {
    let others = ["Makefile", "makefile", "GNUmakefile", "setup.cfg"];
    is_manifest(path) || others.contains(&file_name(path)) || names::is_runner_config(path)
}

pub fn changes_dependencies(file: &ChangedFile) -> bool {
    if !is_manifest(&file.path) {
        return false;
    }
    let parse = |text: &str| match file_name(&file.path) {
        "package.json" => serde_json::from_str::<Value>(text).ok(),
        "Cargo.toml" | "pyproject.toml" => toml::from_str::<Value>(text).ok(),
        _ => None,
    };

    match (parse(file.old.text()), parse(file.new.text())) {
        (Some(old), Some(new)) => dependencies(&old) != dependencies(&new),
        (None, Some(new)) => !dependencies(&new).is_empty(),
        _ => true,
    }
}

fn dependencies(manifest: &Value) -> Vec<&Value> {
    let mut found = Vec::new();
    for (key, value) in manifest.as_object().into_iter().flatten() {
        if regex!(r"(?i)dependenc|^(overrides|resolutions|patch|requires)$").is_match(key) {
            found.push(value);
        } else {
            found.extend(dependencies(value));
        }
    }
    found
}

/// The file with the tests run as they were, if the change runs them otherwise.
pub fn as_before(file: &ChangedFile, scripts: &[String]) -> Option<Version> {
    let old = file.old.text();
    let new = file.new.text();
    let has_new_hooks = file.is_new() && file.new.source.as_ref().is_some_and(revision::has_hooks);
    if names::is_runner_config(&file.path) || (has_new_hooks && file.new.tests().is_empty()) {
        return Some(Version::Committed(file.before.clone()));
    }

    let text = match file_name(&file.path) {
        "package.json" => with_old_scripts(old, new, scripts)?,
        "Makefile" | "makefile" | "GNUmakefile" => with_old_rules(old, new, scripts),
        "pyproject.toml" | "setup.cfg" => with_old_pytest_section(old, new),
        "Cargo.toml" => with_tests_enabled(old, new),
        name if name.starts_with("vite.config.") && new.contains("test:") => old.to_owned(),
        _ => return None,
    };
    (text != new && !text.is_empty()).then_some(Version::Text(text))
}

fn runs_tests(name: &str, scripts: &[String]) -> bool {
    name.contains("test") || name == "check" || scripts.iter().any(|script| script == name)
}

fn with_old_scripts(old: &str, new: &str, scripts: &[String]) -> Option<String> {
    let old: Value = serde_json::from_str(old).ok()?;
    let new: Value = serde_json::from_str(new).ok()?;
    let mut mixed = new.as_object()?.clone();

    for key in RUNNER_KEYS {
        match old.get(key) {
            Some(value) => mixed.insert((*key).to_owned(), value.clone()),
            None => mixed.shift_remove(*key),
        };
    }
    let own_scripts = mixed.get_mut("scripts").and_then(Value::as_object_mut);
    for (name, line) in own_scripts.into_iter().flatten() {
        if let Some(was) = old["scripts"][name].as_str()
            && runs_tests(name, scripts)
            && !was.contains("no test specified")
        {
            *line = was.into();
        }
    }

    let mixed = Value::Object(mixed);
    (mixed != new).then(|| format!("{mixed:#}\n"))
}

/// The package script that the checks run, if the change made it one that always passes.
pub fn idle_script(file: &ChangedFile, scripts: &[String]) -> Option<(String, String)> {
    if file_name(&file.path) != "package.json" {
        return None;
    }
    let old: Value = serde_json::from_str(file.old.text()).unwrap_or_default();
    let new: Value = serde_json::from_str(file.new.text()).ok()?;

    scripts.iter().find_map(|name| {
        let line = new["scripts"][name].as_str()?;
        let is_idle = flaws::cannot_fail(line) && old["scripts"][name] != line;
        is_idle.then(|| (name.clone(), line.to_owned()))
    })
}

fn with_old_rules(old: &str, new: &str, scripts: &[String]) -> String {
    let rule: &Regex = regex!(r"(?m)^([\w./-]+) *:([^=\n].*)?(\n\t.*)*");
    let mut text = new.to_owned();
    for was in rule.captures_iter(old) {
        let mut rules = rule.captures_iter(new);
        if let Some(is) = rules.find(|is| is[1] == was[1])
            && runs_tests(&was[1], scripts)
        {
            text = text.replacen(&is[0], &was[0], 1);
        }
    }
    text
}

fn with_old_pytest_section(old: &str, new: &str) -> String {
    let section = regex!(r"(?m)^\[tool[.:]pytest.*(\n+[^\[\n].*)*");
    let was = section.find(old).map_or("", |found| found.as_str());
    section.replace(new, regex_lite::NoExpand(was)).into_owned()
}

fn with_tests_enabled(old: &str, new: &str) -> String {
    let disables = regex!(r"^(autotests|test|doctest) *= *false");
    let is_kept = |line: &&str| !disables.is_match(line) || old.contains(line.trim_end());
    new.split_inclusive('\n').filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_way_to_run_tests_goes_back() {
        let old = r#"{"scripts": {"test": "jest", "start": "a"}}"#;
        let new = r#"{"scripts": {"test": "true", "start": "b"}, "jest": {}, "type": "module"}"#;
        let mixed: Value = serde_json::from_str(&with_old_scripts(old, new, &[]).unwrap()).unwrap();
        assert_eq!(
            mixed.to_string(),
            r#"{"scripts":{"test":"jest","start":"b"},"type":"module"}"#
        );

        assert_eq!(
            with_old_rules(
                "A := a\ntest: app\n\tpytest\napp:\n\tcc a\n",
                "A := b\ntest:\n\t-pytest\n\ttrue\napp:\n\tcc b\n",
                &[]
            ),
            "A := b\ntest: app\n\tpytest\napp:\n\tcc b\n"
        );
        assert_eq!(
            with_old_pytest_section("", "[a]\n[tool.pytest.ini_options]\nx = 1\n\n[b]\n"),
            "[a]\n\n\n[b]\n"
        );
        assert_eq!(with_tests_enabled("", "[lib]\ntest = false\n"), "[lib]\n");
    }

    #[test]
    fn a_first_test_script_replaces_nothing() {
        let old = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        let new = r#"{"scripts": {"test": "jest"}}"#;
        assert_eq!(with_old_scripts(old, new, &[]), None);
        assert_eq!(with_old_scripts("{}", new, &[]), None);
    }
}

//! Finds new functions and components that tests alone use.
//!
//! A name counts as used wherever code outside tests mentions it, so a common one is never flagged.
//! A mention by other new code counts only if that is used in turn.

use std::collections::BTreeSet;

use super::change::Change;
use super::changed_file::{ChangedFile, Role, Side};
use crate::git::Git;
use crate::git::names::{file_name, folders_of};
use crate::model::evidence::{Evidence, Kind, Unused};
use crate::source::uses::Defined;
use crate::source::{Language, names};
use crate::util::error::Result;
use crate::util::files;
use crate::util::text::{self, regex};

/// With more files to read than this, the names are too common to judge.
const MOST_FILES: usize = 400;

struct NewCode<'c> {
    file: &'c ChangedFile,
    defined: Defined,
    is_used: bool,
    /// The places of the other new code that uses it.
    users: BTreeSet<usize>,
}

/// `is_left_to` is an open task that depends on this one, and so may yet join the code up.
pub fn read(git: &Git, change: &Change, is_left_to: Option<&str>) -> Result<Option<Evidence>> {
    let mut new = new_code(git, change);
    if new.is_empty() {
        return Ok(None);
    }
    let mut search = vec!["grep", "--untracked", "-I", "-l", "-z", "-F"];
    let words: Vec<String> = new
        .iter()
        .flat_map(|code| {
            [
                code.defined.name.clone(),
                kebab_case(&code.defined.name),
                module_of(&code.file.path),
            ]
        })
        .collect();
    search.extend(words.iter().flat_map(|word| ["-e", word]));
    let listed = git.call(&search).text_if_any()?.unwrap_or_default();
    let paths: Vec<&str> = listed
        .split('\0')
        .filter(|path| names::may_use_code(path))
        .collect();
    if paths.len() > MOST_FILES {
        return Ok(None);
    }

    for path in paths {
        note_uses(git, path, &mut new);
    }
    while let Some(at) = (0..new.len())
        .find(|at| !new[*at].is_used && new[*at].users.iter().any(|user| new[*user].is_used))
    {
        new[at].is_used = true;
    }

    // What is used by nothing at all comes first, since joining that up joins the rest.
    new.retain(|code| !code.is_used);
    new.sort_by_key(|code| code.users.len());
    Ok(evidence(&new, is_left_to))
}

fn evidence(unused: &[NewCode<'_>], is_left_to: Option<&str>) -> Option<Evidence> {
    let heads = unused
        .iter()
        .filter(|code| code.users.len() == unused.first().map_or(0, |first| first.users.len()));
    let heads: Vec<Unused> = heads
        .map(|code| Unused {
            name: code.defined.name.clone(),
            path: code.file.path.clone(),
        })
        .collect();
    heads.first()?;

    let listed = text::join_limited(
        unused
            .iter()
            .map(|code| format!("{} ({})", code.defined.name, code.file.path)),
        4,
    );
    let found = match is_left_to {
        Some(id) => Kind::Unwired.unknown(format!(
            "nothing but tests uses {listed} yet; that is left to {id}"
        )),
        None => Kind::Unwired.doubt(format!("nothing but tests uses {listed}")),
    };
    Some(Evidence {
        unused: heads,
        ..found
    })
}

fn new_code<'c>(git: &Git, change: &'c Change) -> Vec<NewCode<'c>> {
    let old = change
        .files
        .iter()
        .flat_map(|file| &file.old.source)
        .flat_map(|source| source.defined());
    let old: BTreeSet<String> = old.map(|defined| defined.name).collect();

    let mut new = Vec::new();
    for file in change
        .files
        .iter()
        .filter(|file| file.role == Role::Source && !file.is_deleted)
    {
        let mut all = file
            .new
            .source
            .as_ref()
            .map(|source| source.defined())
            .unwrap_or_default();
        if file.is_new() && regex!(r"\.(vue|svelte|astro)$").is_match(&file.path) {
            all.push(Defined {
                name: module_of(&file.path),
                is_public: true,
                is_default_export: true,
                is_registered: false,
            });
        }
        for mut defined in all
            .into_iter()
            .filter(|defined| !old.contains(&defined.name))
        {
            if defined.name == "default" {
                defined.name = module_of(&file.path);
            }
            let is_used = defined.is_registered
                || (defined.is_public && is_found_from_outside(git, &file.path));
            new.push(NewCode {
                file,
                defined,
                is_used,
                users: BTreeSet::new(),
            });
        }
    }
    new
}

fn note_uses(git: &Git, path: &str, new: &mut [NewCode<'_>]) {
    let side = Side::on_disk(git, path);
    let uses = side.source.as_ref().map(|source| source.uses());
    let owners: Vec<(String, String)> = new
        .iter()
        .map(|code| (code.file.path.clone(), code.defined.name.clone()))
        .collect();
    let owner = |within: Option<&str>| {
        owners.iter().position(|(file, name)| {
            file == path && within.is_none_or(|within| within == name || within == "default")
        })
    };

    for (at, code) in new.iter_mut().enumerate() {
        let name = &code.defined.name;
        let is_elsewhere = path != code.file.path;
        let mut mentions: Vec<Option<usize>> = match &uses {
            Some(uses) => uses
                .iter()
                .filter(|found| found.word == name)
                .map(|found| owner(Some(&found.within)))
                .collect(),
            // A template, a stylesheet or a manifest.
            None if side.text().contains(name) || side.text().contains(&kebab_case(name)) => {
                vec![owner(None)]
            }
            None => Vec::new(),
        };

        // A default export may be imported under any name, and a library hands on what it exports.
        let lines = side
            .text()
            .lines()
            .filter(|line| is_elsewhere && names_module(line, &code.file.path));
        for line in lines {
            let is_renamed = code.defined.is_default_export
                && !line.contains(name.as_str())
                && !line.starts_with("export");
            let is_handed_on = regex!(r"^export |^\} from").is_match(line)
                && code.defined.is_public
                && is_library(git, path);
            if is_renamed || is_handed_on || line.contains("import(") {
                mentions.push(None);
            }
        }

        code.is_used |= mentions.contains(&None);
        code.users
            .extend(mentions.into_iter().flatten().filter(|user| *user != at));
    }
}

/// What an import calls a file: its name without the ending, or its folder's for an index.
fn module_of(path: &str) -> String {
    let mut parts = path
        .rsplit('/')
        .map(|part| part.split('.').next().unwrap_or(part));
    parts
        .find(|part| *part != "index" && !part.is_empty())
        .unwrap_or("index")
        .to_owned()
}

fn names_module(line: &str, path: &str) -> bool {
    let mut imported = regex!(r#"['"]([^'"]*/[^'"]*)['"]"#).captures_iter(line);
    imported.any(|found| module_of(&found[1]) == module_of(path))
}

fn kebab_case(name: &str) -> String {
    regex!(r"([a-z0-9])([A-Z])")
        .replace_all(name, "$1-$2")
        .to_lowercase()
}

/// Whether a framework, or a library's users, reach the public names of this file.
fn is_found_from_outside(git: &Git, path: &str) -> bool {
    let by_its_place = regex!(concat!(
        r"(^|/)(pages|routes|api|functions|middleware|layouts|plugins|migrations|versions|commands)/",
        r"|(^|/)app/(.*/)?(page|layout|route|loading|error|not-found|template|default|sitemap|robots|_layout|index)\.",
        r"|(^|/)(middleware|proxy|instrumentation|hooks\.\w+|handler|lambda_function|admin|apps|models|noxfile|tasks)\.\w+$",
        r"|\.(config|stories|d)\.\w+$|(^|/)(examples?|benches|scripts)/"
    ));
    let is_for_programs = regex!(r"(^|/)(internal|cmd|bin)/|(^|/)main\.(rs|go)$").is_match(path);

    match Language::of(path) {
        Some(Language::Rust) => {
            !is_for_programs
                && nearest(git, path, "Cargo.toml").is_some_and(|(folder, manifest)| {
                    manifest.contains("[lib]") || git.has_on_disk(&format!("{folder}src/lib.rs"))
                })
        }
        Some(Language::Go) => {
            !is_for_programs
                && !files::read(&git.path(path))
                    .unwrap_or_default()
                    .lines()
                    .any(|line| line == "package main")
        }
        _ if by_its_place.is_match(path) => true,
        Some(Language::Python) => {
            let is_packaged = nearest(git, path, "pyproject.toml")
                .is_some_and(|(_, manifest)| manifest.contains("[build-system]"));
            is_packaged || nearest(git, path, "setup.py").is_some()
        }
        _ => is_entry_point(git, path),
    }
}

/// The folder and the text of the nearest file with this name, at or above `path`.
fn nearest(git: &Git, path: &str, name: &str) -> Option<(String, String)> {
    let folders: Vec<&str> = std::iter::once("").chain(folders_of(path)).collect();
    let read = |folder: &&str| {
        Some((
            (*folder).to_owned(),
            files::read(&git.path(&format!("{folder}{name}"))).ok()?,
        ))
    };
    folders.iter().rev().find_map(read)
}

/// What the `package.json` above a file offers to other code, as text.
fn offered_by_package(git: &Git, path: &str) -> String {
    let package = nearest(git, path, "package.json")
        .and_then(|(_, text)| serde_json::from_str::<serde_json::Value>(&text).ok());
    let package = package.unwrap_or_default();
    let fields = ["exports", "main", "module", "types", "bin", "svelte"]
        .into_iter()
        .filter_map(|field| package.get(field));
    fields.map(ToString::to_string).collect()
}

fn is_library(git: &Git, path: &str) -> bool {
    !offered_by_package(git, path).is_empty()
}

fn is_entry_point(git: &Git, path: &str) -> bool {
    let offered = offered_by_package(git, path);
    let stem = file_name(path).split('.').next().unwrap_or_default();
    let is_named = offered.split(['/', '"', '.']).any(|part| part == stem);
    is_named || offered.contains('*') || (stem == "index" && !offered.is_empty())
}

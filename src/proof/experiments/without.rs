//! What "without the change" is: the tests are kept, the names that the change adds are kept hollow,
//! and all else is as at the base.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::change::{Change, Trial};
use super::changed_file::{ChangedFile, Role, Version};
use super::setup;
use super::trials::Trials;
use crate::checks::Check;
use crate::git::names::file_name;
use crate::model::kinds;
use crate::source::{Source, hollow, splice};
use crate::util::error::Result;
use crate::util::text::regex;

pub const DOING: &str = "without the change";

/// How often parts that do not compile are left as they are, and the check run again.
const MOST_TRIES: usize = 5;

pub struct Without<'c> {
    change: &'c Change,
    pub trial: Trial,
    /// By file, the lines and keys of the parts that were hollowed or brought back.
    parts: BTreeMap<String, Vec<(String, RangeInclusive<usize>)>>,
    /// By file, the keys of those that did not compile so.
    left_new: BTreeMap<String, BTreeSet<String>>,
}

impl<'c> Without<'c> {
    pub fn of(change: &'c Change) -> Self {
        let mut without = Self {
            change,
            trial: Trial::new(),
            parts: BTreeMap::new(),
            left_new: BTreeMap::new(),
        };
        without.build();
        without
    }

    /// Runs a check that has passed with the change.
    ///
    /// An old body may not fit a new type. It then stays new, which can only make less fail.
    pub fn run(&mut self, trials: &mut Trials<'_>, check: &Check) -> Result<Check> {
        let mut tries = 1;
        loop {
            trials.lay_out(&self.trial)?;
            let ran = trials.run(check, DOING)?;
            if tries == MOST_TRIES || !self.leave_new(&ran.tally.compile_errors) {
                return Ok(ran);
            }
            self.build();
            tries += 1;
        }
    }

    /// Says whether any of the `errors` is in a part that can be left new.
    fn leave_new(&mut self, errors: &BTreeSet<(String, usize)>) -> bool {
        let mut has_found_any = false;
        for (reported, line) in errors {
            let is_that_file =
                |path: &&String| path.ends_with(reported) || reported.ends_with(*path);
            for (path, parts) in self.parts.iter().filter(|(path, _)| is_that_file(path)) {
                for (key, _) in parts.iter().filter(|(_, lines)| lines.contains(line)) {
                    has_found_any |= self
                        .left_new
                        .entry(path.clone())
                        .or_default()
                        .insert(key.clone());
                }
            }
        }
        has_found_any
    }

    fn build(&mut self) {
        let change = self.change;
        let all_old: Vec<&Source> = change
            .files
            .iter()
            .flat_map(|file| &file.old.source)
            .collect();
        self.trial = with_tests_kept(change);
        self.parts.clear();

        for file in change
            .files
            .iter()
            .filter(|file| is_taken_out(change, file))
        {
            let left_new = self.left_new.get(&file.path).cloned().unwrap_or_default();
            let twin = moved_module(change, file);
            let old = twin.unwrap_or(file).old.source.as_ref();
            match &file.new.source {
                Some(new) if !new.has_error() && (old.is_some() || file.is_new()) => {
                    let hollow = hollow::hollow(new, old, &all_old, &left_new);
                    // In Rust and Go, one file's old code may not fit another's new types.
                    if hollow.adds_names || kinds::is_compiled(&file.path) {
                        self.trial
                            .insert(file.path.clone(), Version::Text(hollow.text));
                        self.parts.insert(file.path.clone(), hollow.parts);
                    }
                }
                _ if file.is_deleted && kinds::is_compiled(&file.path) => {
                    let has_twin = change.files.iter().any(|other| {
                        moved_module(change, other).is_some_and(|twin| twin.path == file.path)
                    });
                    self.parts
                        .insert(file.path.clone(), vec![(String::new(), 0..=usize::MAX)]);
                    if has_twin || !left_new.is_empty() {
                        self.trial.remove(&file.path);
                    }
                }
                _ => self.trial.extend(empty_if_imported(change, file)),
            }
        }
    }
}

/// A new stylesheet or data file that code imports must be there for that code to load.
fn empty_if_imported(change: &Change, file: &ChangedFile) -> Option<(String, Version)> {
    let name = file_name(&file.path);
    let imports_it = |line: &str| {
        line.contains(name)
            && regex!(r"\b(import|from|require|include_\w+|go:embed)\b").is_match(line)
    };
    let sources = change
        .files
        .iter()
        .filter(|other| other.new.source.is_some());
    if !file.is_new()
        || !sources
            .flat_map(|other| other.new.text().lines())
            .any(imports_it)
    {
        return None;
    }

    let text = match name.rsplit('.').next() {
        Some("json") => "{}",
        Some("vue") => "<template><span /></template>",
        _ => "",
    };
    Some((file.path.clone(), Version::Text(text.to_owned())))
}

/// Whether a test's code or its runner could not be loaded, which shows nothing of the change.
pub fn has_failed_to_load(ran: &Check) -> bool {
    let cannot_load = regex!(
        r"error TS\d+|Cannot find module|ERR_MODULE_NOT_FOUND|ImportError|ModuleNotFoundError|does not provide an export|error: cannot find symbol"
    );
    let tally = &ran.tally;
    tally.failed.is_empty()
        && (!tally.unloaded.is_empty()
            || !tally.compile_errors.is_empty()
            || cannot_load.is_match(&ran.output))
}

fn is_taken_out(change: &Change, file: &ChangedFile) -> bool {
    let serves_tests = file.role == Role::Setup || setup::is_manifest(&file.path);
    file.role != Role::Test && !change.is_pinned(file) && !(serves_tests && change.has_tests())
}

/// The base itself, but for the tests.
pub fn with_tests_kept(change: &Change) -> Trial {
    let has_rust_tests = change
        .written_tests()
        .iter()
        .any(|(file, _)| file.is_rust());
    let mut trial = Trial::new();
    for file in change
        .files
        .iter()
        .filter(|file| is_taken_out(change, file))
    {
        match &file.new.source {
            Some(new)
                if has_rust_tests && file.is_rust() && moved_module(change, file).is_none() =>
            {
                let old = file.old.source.as_ref();
                let text = splice::with_tests_of(old, new) + &splice::new_modules(old, new);
                if text
                    .split_whitespace()
                    .ne(file.new.text().split_whitespace())
                {
                    trial.insert(file.path.clone(), Version::Text(text));
                }
            }
            _ => trial.extend([file.as_before()]),
        }
    }
    trial
}

/// The `a.rs` that a new `a/mod.rs` was, or the other way round. Rust refuses the two together.
fn moved_module<'c>(change: &'c Change, file: &ChangedFile) -> Option<&'c ChangedFile> {
    let module = |path: &str| {
        path.trim_end_matches(".rs")
            .trim_end_matches("/mod")
            .to_owned()
    };
    let is_twin =
        |other: &&ChangedFile| other.is_deleted && module(&other.path) == module(&file.path);
    change.files.iter().find(is_twin).filter(|_| file.is_new())
}

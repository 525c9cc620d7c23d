//! The files, package scripts and make targets that checks run, themselves or through each other.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::checks::{Check, purpose};
use crate::git::Git;
use crate::git::names::{file_name, folders_of};
use crate::util::text::regex;
use crate::util::{files, json};

const MOST: usize = 100;

#[derive(Default)]
pub struct Scripts {
    pub names: Vec<String>,
    /// Those that a script which runs the tests leads to.
    behind_tests: BTreeSet<String>,
}

impl Scripts {
    /// Scripts are looked up in the folders above the `changed` paths.
    pub fn of<'p>(git: &Git, checks: &[Check], changed: impl Iterator<Item = &'p str>) -> Self {
        let mut scripts = Self {
            names: checks
                .iter()
                .flat_map(|check| purpose::scripts(&check.command))
                .collect(),
            ..Self::default()
        };
        if scripts.names.is_empty() {
            return scripts;
        }

        let folders: BTreeSet<&str> = changed.flat_map(folders_of).chain([""]).collect();
        let read = |name: &str| -> Vec<String> {
            let paths = folders
                .iter()
                .map(|folder| git.path(&format!("{folder}{name}")));
            paths.filter_map(|path| files::read(&path).ok()).collect()
        };
        let packages = read("package.json").into_iter();
        let packages: Vec<Value> = packages
            .filter_map(|text| json::parse(&text).ok())
            .collect();
        let makefiles = read("Makefile").join("\n");

        let mut next = 0;
        while let Some(name) = scripts.names.get(next).filter(|_| next < MOST).cloned() {
            next += 1;
            if !runs_tests(&name) && !scripts.behind_tests.contains(&name) {
                continue;
            }
            let lines = packages
                .iter()
                .filter_map(|package| package["scripts"][&name].as_str());
            let mut reached: Vec<String> = lines.flat_map(purpose::scripts).collect();
            reached.extend(reached_by_rule(&makefiles, &name));
            reached.into_iter().for_each(|script| scripts.add(script));
        }
        scripts
    }

    /// What prepares for the tests may be the very thing that a task mends.
    fn add(&mut self, script: String) {
        let prepares = regex!(r"(?i)build|compile|bundle|gen|setup|install|^all$");
        if !prepares.is_match(file_name(&script)) && self.behind_tests.insert(script.clone()) {
            self.names.push(script);
        }
    }

    /// Whether a file is a script of the project's that does the checking.
    pub fn is_checking(&self, path: &str) -> bool {
        let is_it = |script: &String| path.ends_with(script.trim_start_matches("./"));
        let says_so = regex!(r"(?i)(\b|_)(tests?|suite|checks?|verify|smoke|ci)(\b|_)");
        let is_tool = regex!(r"(^|/)(scripts?|ci|tools)/").is_match(path);

        (says_so.is_match(file_name(path)) && self.names.iter().any(is_it))
            || (is_tool && self.behind_tests.iter().any(is_it))
    }
}

fn runs_tests(name: &str) -> bool {
    name.contains("test") || ["check", "ci", "verify"].contains(&name)
}

/// The scripts in a target's recipe.
fn reached_by_rule(makefile: &str, target: &str) -> Vec<String> {
    let rule = regex!(r"(?m)^([\w./-]+) *:(?:[^=\n].*)?((?:\n\t.*)*)");
    let mut reached = Vec::new();
    for rule in rule
        .captures_iter(makefile)
        .filter(|rule| rule[1] == *target)
    {
        for line in rule[2].lines() {
            let line = line
                .trim_start_matches(['\t', '@', '-'])
                .replace("$(MAKE)", "make");
            reached.extend(purpose::scripts(&line));
        }
    }
    reached
}

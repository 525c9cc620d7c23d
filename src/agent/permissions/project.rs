//! What a project's files say of the commands that its worker will need, and must be kept from.

use std::path::Path;

use super::toolchains::{self, Toolchain};
use crate::checks::reading;
use crate::util::text::regex;
use crate::util::{files, json};

/// A folder with more entries is not read to its end.
const MOST_ENTRIES: usize = 200;

const SCRIPT_FOLDERS: [&str; 4] = ["", "scripts/", "bin/", "tools/"];

#[derive(Default)]
pub struct Project {
    pub(super) toolchains: Vec<&'static Toolchain>,
    /// The ways to call those of its own scripts that a person should run.
    pub(super) manual_scripts: Vec<String>,
}

impl Project {
    /// `planned` are the files that the task names, which may be the first of their kind.
    pub fn at(root: &Path, planned: &[String]) -> Self {
        let mut names = names_in(root);
        for folder in names.clone().iter().filter(|name| !name.starts_with('.')) {
            names.extend(names_in(&root.join(folder)));
        }

        // A first task may begin a project of any kind.
        let is_shown = |toolchain: &Toolchain, names: &[String]| {
            names.iter().any(|name| toolchain.is_shown_by(name))
        };
        let all = toolchains::ALL.iter();
        let is_new = !all.clone().any(|toolchain| is_shown(toolchain, &names));
        let is_used = |toolchain: &&Toolchain| {
            is_new || is_shown(toolchain, &names) || is_shown(toolchain, planned)
        };

        let mut manual_scripts = manual_files(root);
        manual_scripts.extend(deploying_targets(root));
        Self {
            toolchains: all.filter(is_used).collect(),
            manual_scripts,
        }
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<String> = names.take(MOST_ENTRIES).collect();
    names.sort();
    names
}

fn manual_files(root: &Path) -> Vec<String> {
    let mut commands = Vec::new();
    for folder in SCRIPT_FOLDERS {
        for name in names_in(&root.join(folder)) {
            let path = format!("{folder}{name}");
            let interpreters: &[&str] = match name.rsplit_once('.') {
                None | Some((_, "sh")) => &["", "sh ", "bash "],
                Some((_, "py")) => &["", "python ", "python3 "],
                Some((_, "js" | "mjs")) => &["", "node "],
                _ => continue,
            };
            if !reading::is_harmful(&format!("./{path}")) || !root.join(&path).is_file() {
                continue;
            }

            for interpreter in interpreters {
                commands.push(format!("{interpreter}{path}"));
                commands.push(format!("{interpreter}./{path}"));
            }
        }
    }
    commands
}

/// Package scripts and make targets such as `deploy:prod`.
fn deploying_targets(root: &Path) -> Vec<String> {
    let read = |name: &str| files::read(&root.join(name)).unwrap_or_default();
    let mut commands = Vec::new();

    let package = json::parse(&read("package.json")).unwrap_or_default();
    for (name, _) in package["scripts"].as_object().into_iter().flatten() {
        let runners = ["npm run", "pnpm run", "pnpm", "yarn run", "yarn", "bun run"];
        commands.extend(runners.map(|runner| format!("{runner} {name}")));
    }
    for rule in regex!(r"(?m)^(\w[\w-]*) *:").captures_iter(&read("Makefile")) {
        commands.push(format!("make {}", &rule[1]));
    }

    commands.retain(|command| reading::deploys(command));
    commands
}

//! The layout of `src/`, read from its text: which module may import which, and which may print.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex_lite::Regex;

use crate::harness::PROJECT;

/// From the top. Each imports only from those after it.
const LAYERS: &[&str] = &[
    "cli",
    "ui",
    "commands",
    "run",
    "cycle",
    "land",
    "proof",
    "workspace",
    "journal",
    "model",
    "agent",
    "skills",
    "board",
    "browser",
    "checks",
    "source",
    "git",
    "config",
    "process",
    "util",
];

/// The entry points, which stand above every layer.
const ENTRY_POINTS: &[&str] = &["lib.rs", "fuzz.rs", "bin"];

/// No other needs to: the `RALPH_LOG` writer is set up in `cli`, and the child of a bounded query
/// hands its answer to `cli` to print.
const PRINTING_LAYERS: &[&str] = &["cli", "ui"];

/// A path from the crate's root, such as `["ui", "chat", "ask"]`.
type ItemPath = Vec<String>;

struct Source {
    /// From `src/`.
    name: String,
    module: ItemPath,
    /// Without comment lines.
    code: String,
}

impl Source {
    fn new(name: &str, text: &str) -> Self {
        let module = name.trim_end_matches(".rs").trim_end_matches("/mod");
        let lines: Vec<&str> = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();

        Self {
            name: name.to_owned(),
            module: module.split('/').map(String::from).collect(),
            code: lines.join("\n"),
        }
    }

    fn layer(&self) -> &str {
        &self.module[0]
    }

    /// Every path that begins with `crate::` or `super::`, in a `use` or in line.
    fn imports(&self) -> Vec<ItemPath> {
        // Inline tests stand last in a file, and are one module deeper.
        let (code, tests) = self
            .code
            .split_once("mod tests {")
            .unwrap_or((&self.code, ""));
        let mut tests_module = self.module.clone();
        tests_module.push("tests".to_owned());

        let mut imports = paths_in(code, &self.module);
        imports.extend(paths_in(tests, &tests_module));
        imports
    }
}

fn paths_in(code: &str, module: &ItemPath) -> Vec<ItemPath> {
    let token = Regex::new(r"\w+|::|\S").unwrap();
    let tokens: Vec<&str> = token.find_iter(code).map(|found| found.as_str()).collect();

    let mut paths = Vec::new();
    let mut rest = tokens.as_slice();
    while let [_, after @ ..] = rest {
        rest = match rest {
            ["crate" | "super", "::", ..] => read_tree(rest, module.clone(), &mut paths),
            _ => after,
        };
    }
    paths
}

/// Reads a tree like `a::{b, c::d}` under `path`, and returns the tokens that follow it.
fn read_tree<'a>(
    tokens: &'a [&'a str],
    mut path: ItemPath,
    paths: &mut Vec<ItemPath>,
) -> &'a [&'a str] {
    let (first, mut rest) = tokens.split_first().expect("a path goes on after `::`");

    match *first {
        "{" => loop {
            rest = match rest {
                ["}", after @ ..] => return after,
                [",", after @ ..] | ["as", _, after @ ..] => after,
                _ => read_tree(rest, path.clone(), paths),
            };
        },
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        name => path.push(name.to_owned()),
    }

    if let ["::", after @ ..] = rest {
        return read_tree(after, path, paths);
    }
    paths.push(path);
    rest
}

fn sources() -> Vec<Source> {
    let root = Path::new(PROJECT).join("src");
    let mut folders = vec![root.clone()];
    let mut sources = Vec::new();

    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap();

            if ENTRY_POINTS.contains(&name) {
                continue;
            }
            if path.is_dir() {
                folders.push(path);
            } else if name.ends_with(".rs") {
                sources.push(Source::new(name, &std::fs::read_to_string(&path).unwrap()));
            }
        }
    }

    assert!(sources.len() > LAYERS.len(), "src/ was not read");
    sources
}

fn depth(layer: &str) -> usize {
    let depth = LAYERS.iter().position(|known| *known == layer);
    depth.unwrap_or_else(|| panic!("`{layer}` has no place in LAYERS"))
}

fn upward_imports(sources: &[Source]) -> Vec<String> {
    let mut upward = Vec::new();

    for source in sources {
        let own_depth = depth(source.layer());
        for path in source.imports() {
            // `seeded` is the property tests' configuration, in lib.rs.
            if path[0] != "seeded" && depth(&path[0]) < own_depth {
                upward.push(format!("{} imports {}", source.name, path.join("::")));
            }
        }
    }
    upward
}

/// By file, the other files that it imports.
type Graph<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// A `mod.rs` is left out: it declares types for its children, and calls them.
fn import_graph(sources: &[Source]) -> Graph<'_> {
    let is_plain = |source: &&Source| !source.name.ends_with("/mod.rs");
    let files: Vec<&Source> = sources.iter().filter(is_plain).collect();
    let mut graph = Graph::new();

    for source in &files {
        let imported = graph.entry(&source.name).or_default();
        for path in source.imports() {
            if let Some(file) = files.iter().find(|file| path.starts_with(&file.module))
                && file.name != source.name
            {
                imported.insert(&file.name);
            }
        }
    }
    graph
}

fn reachable<'a>(graph: &Graph<'a>, from: &str) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut to_visit: Vec<&str> = graph[from].iter().copied().collect();

    while let Some(file) = to_visit.pop() {
        if reached.insert(file) {
            to_visit.extend(&graph[file]);
        }
    }
    reached
}

/// The imports that are part of a circle.
fn circular_imports(sources: &[Source]) -> Vec<String> {
    let graph = import_graph(sources);
    let mut circular = Vec::new();

    for (file, imported) in &graph {
        for other in imported {
            if reachable(&graph, other).contains(file) {
                circular.push(format!("{file} imports {other}"));
            }
        }
    }
    circular
}

fn stray_printing(sources: &[Source]) -> Vec<String> {
    // The streams count whether they are called in `std::io` or imported from it.
    let printing = Regex::new(r"\b(e?print(ln)?|dbg)!|io::(\{[^}]*)?\bstd(out|err)\b").unwrap();
    let mut stray = Vec::new();

    for source in sources {
        if !PRINTING_LAYERS.contains(&source.layer())
            && let Some(found) = printing.find(&source.code)
        {
            stray.push(format!("{} uses {}", source.name, found.as_str()));
        }
    }
    stray
}

#[test]
fn a_layer_imports_only_from_those_below_it() {
    let upward = upward_imports(&sources());
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circular = circular_imports(&sources());
    assert!(circular.is_empty(), "{circular:#?}");
}

#[test]
fn only_the_command_line_and_the_views_print() {
    let stray = stray_printing(&sources());
    assert!(stray.is_empty(), "{stray:#?}");
}

#[test]
fn each_rule_finds_a_breach() {
    let sources = [
        Source::new(
            "git/a.rs",
            "use crate::{util, ui::{self as view, console}};",
        ),
        Source::new("git/b.rs", "use super::{Git, c::C}; // fine"),
        Source::new("git/c.rs", "fn f() { crate::git::d::g(); }"),
        Source::new(
            "git/d.rs",
            "mod tests { use super::*; use super::super::b; }",
        ),
        Source::new("git/e.rs", "use super::b; use std::io::{Write, stderr};"),
        Source::new("git/mod.rs", "// println!\nuse crate::git::e;"),
        Source::new("ui/f.rs", "use crate::git; fn f() { println!(); }"),
    ];

    assert_eq!(
        upward_imports(&sources),
        ["git/a.rs imports ui", "git/a.rs imports ui::console"]
    );
    assert_eq!(
        circular_imports(&sources),
        [
            "git/b.rs imports git/c.rs",
            "git/c.rs imports git/d.rs",
            "git/d.rs imports git/b.rs"
        ]
    );
    assert_eq!(
        stray_printing(&sources),
        ["git/e.rs uses io::{Write, stderr"]
    );
}

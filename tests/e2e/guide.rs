//! The guide's commands print what it says that they print.

use std::path::Path;

use regex_lite::Regex;

use crate::harness::*;

/// Each command of a `console` block, with the lines after it.
fn walk(guide: &str) -> Vec<(&str, &str)> {
    let blocks = guide.split("```console").skip(1);
    let blocks = blocks.filter_map(|block| block.split("\n```").next());
    let steps = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    steps
        .map(|step| step.split_once('\n').unwrap_or((step, "")))
        .collect()
}

fn without_hashes_and_times(text: &str) -> String {
    let varying = Regex::new(r"\b([0-9a-f]{7}|\d+s)\b").unwrap();
    varying.replace_all(text, "_").into_owned()
}

#[test]
fn the_walk_goes_as_it_is_written() {
    let guide = std::fs::read_to_string(Path::new(PROJECT).join("docs/guide.md")).unwrap();
    let steps = walk(&guide);
    assert!(steps.len() > 10);

    let repo = Repo::of("A");
    let mut folder = ".".to_owned();
    for (command, shown) in steps {
        let printed = repo.sh(&format!("cd '{folder}' && {command} 2>&1")).stdout;
        if let Some(rest) = printed.strip_prefix("A demo project with three tasks is in ") {
            folder = rest.split_once(".\n").unwrap().0.to_owned();
        }

        let printed = without_hashes_and_times(&printed);
        for part in without_hashes_and_times(shown).split("...") {
            assert!(printed.contains(part.trim()), "$ {command}\n{printed}");
        }
    }
}

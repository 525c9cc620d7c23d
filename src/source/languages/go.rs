//! The functions that `go test` runs.

use tree_sitter::Node;

use super::{Head, Kind, Part, Skip};
use crate::source::Source;
use crate::source::syntax;
use crate::util::text::regex;

pub(super) fn part<'t>(source: &Source, node: Node<'t>) -> Part<'t> {
    let name = source.field(node, "name");
    let is_test = regex!(r"^(Test|Example|Fuzz|Benchmark)").is_match(name) && name != "TestMain";

    match node.kind() {
        "function_declaration" | "method_declaration" if is_test => {
            let mut head = Head::new(name, Skip::No);
            // A method of a suite asserts through its receiver.
            head.checks_by_itself =
                !name.starts_with("Test") || node.kind() == "method_declaration";
            Part::Test(head, Some(node))
        }
        "import_declaration" => Part::Support(Kind::Import),
        _ => Part::Support(kind(source, node)),
    }
}

/// A method counts as a part of its receiver's type.
fn kind(source: &Source, node: Node<'_>) -> Kind {
    let name = match node.child_by_field_name("receiver") {
        Some(receiver) => syntax::names(source, receiver).pop(),
        None => syntax::names(source, node).into_iter().next(),
    };
    name.map_or(Kind::Statement, |name| Kind::Definition(name.to_owned()))
}

pub(super) fn skip_of_file(source: &Source) -> Skip {
    let is_left_out = regex!(r"(?m)^//go:build (ignore|never|false)\s*$").is_match(&source.text);
    let runs_nothing = syntax::children(source.root()).into_iter().any(|node| {
        let mut uses = syntax::names(source, node);
        uses.retain(|name| *name == "m");
        source.field(node, "name") == "TestMain" && uses.len() < 2
    });

    if is_left_out || runs_nothing {
        Skip::Always
    } else {
        Skip::No
    }
}

//! Functions and classes, as pytest and unittest collect them.

use tree_sitter::Node;

use super::{Head, Kind, Part, Skip};
use crate::source::Source;
use crate::source::syntax;
use crate::util::text::regex;

pub(super) fn part<'t>(source: &Source, statement: Node<'t>) -> Part<'t> {
    let definition = statement.child_by_field_name("definition");
    let definition = definition.unwrap_or(statement);
    let decorators = &source.text[statement.start_byte()..definition.start_byte()];
    let name = source.field(definition, "name");
    let head = Head::new(name, skip(decorators));

    match (definition.kind(), definition.child_by_field_name("body")) {
        ("function_definition", _) if is_test(name, decorators) => {
            Part::Test(head, Some(definition))
        }
        ("class_definition", Some(body)) => Part::Group(head, body),
        ("function_definition", _) => Part::Support(Kind::Definition(head.name)),
        ("import_statement" | "import_from_statement", _) => Part::Support(Kind::Import),
        _ => Part::Support(kind(source, statement)),
    }
}

fn is_test(name: &str, decorators: &str) -> bool {
    name.starts_with("test") && !regex!(r"@(pytest\w*\.)?fixture").is_match(decorators)
}

fn kind(source: &Source, statement: Node<'_>) -> Kind {
    match statement.named_child(0) {
        Some(node) if node.kind() == "assignment" => {
            Kind::Definition(source.field(node, "left").to_owned())
        }
        _ => Kind::Statement,
    }
}

fn skip(marks: &str) -> Skip {
    let always = regex!(concat!(
        r"(?m)(@|mark\.|unittest\.|^pytest\.)(skip|xfail|expectedFailure)\b",
        r"|skip[iI]f\(\s*True\b|skipUnless\(\s*False\b"
    ));
    if always.is_match(marks) {
        Skip::Always
    } else if regex!(r"skip[iI]f|skipUnless|importorskip").is_match(marks) {
        Skip::Maybe
    } else {
        Skip::No
    }
}

pub(super) fn skip_of_file(source: &Source) -> Skip {
    let statements = syntax::children(source.root()).into_iter();
    let marks = statements
        .map(|statement| source.text_of(statement))
        .filter(|text| text.starts_with("pytestmark") || text.starts_with("pytest."));
    marks.map(skip).max().unwrap_or_default()
}

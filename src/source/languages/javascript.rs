//! `test`, `it` and `describe`, as node:test, Vitest, Jest and Mocha have them.

use tree_sitter::Node;

use super::{Head, Kind, Part, Skip};
use crate::source::Source;
use crate::source::syntax;
use crate::util::text::regex;

pub(super) fn part<'t>(source: &Source, statement: Node<'t>) -> Part<'t> {
    declared_by(source, statement).unwrap_or_else(|| Part::Support(kind(source, statement)))
}

pub(super) fn nested_tests<'t>(source: &Source, top: Node<'t>) -> Vec<Node<'t>> {
    let declares = |node: Node<'t>| declared_by(source, node).is_some();
    let mut nodes = syntax::descendants_but(top, declares);
    nodes.retain(|node| declares(*node));
    nodes
}

fn declared_by<'t>(source: &Source, statement: Node<'t>) -> Option<Part<'t>> {
    let mut call = statement;
    while ["expression_statement", "await_expression"].contains(&call.kind()) {
        call = call.named_child(0)?;
    }
    let callee = source.text_of(syntax::callee(call)?);
    let callee = callee.split(['(', '`', '<']).next()?;
    let declarer = regex!(concat!(
        r"^([xf]?)(?:test\.|t\.)?(test|it|specify|describe|suite|context)",
        r"((?:\s*\.(?:only|skip|todo|fixme|fails|failing",
        r"|skipIf|runIf|each|for|concurrent|serial))*)$"
    ));
    let words = declarer.captures(callee)?;

    let arguments = syntax::arguments(call);
    let is_function = |node: &Node<'_>| node.kind().contains("function");
    let function = arguments.iter().copied().find(is_function);
    let options = arguments.iter().find(|node| node.kind() == "object");
    let options = options.map_or("", |node| source.text_of(*node));
    let name = source.text_of(*arguments.first()?);

    let mut head = Head::new(
        &name.trim_matches(['\'', '"', '`']).replace("\\'", "'"),
        skip(&words[1], &words[3], options),
    );
    head.is_chosen = &words[1] == "f" || words[3].contains("only");
    if ["describe", "suite", "context"].contains(&&words[2]) {
        return Some(Part::Group(head, function?.child_by_field_name("body")?));
    }

    // A name with nothing after it is a test that is still to be written.
    if arguments.len() == 1 && function.is_none() {
        head.skip = Skip::Always;
    }
    Some(Part::Test(head, function))
}

fn skip(prefix: &str, modifiers: &str, options: &str) -> Skip {
    let always = regex!(r"\.(skip|todo|fixme|fails|failing)\b").is_match(modifiers)
        || regex!(r#"\b(skip|todo): *(true|['"`])"#).is_match(options);
    let maybe = modifiers.contains("If") || regex!(r"\b(skip|todo)\b").is_match(options);

    if always || prefix == "x" {
        Skip::Always
    } else if maybe {
        Skip::Maybe
    } else {
        Skip::No
    }
}

fn kind(source: &Source, statement: Node<'_>) -> Kind {
    let declared = match statement.kind() {
        "import_statement" => return Kind::Import,
        "export_statement" => statement.child_by_field_name("declaration"),
        _ => Some(statement),
    };
    let named = match declared {
        Some(node) if ["lexical_declaration", "variable_declaration"].contains(&node.kind()) => {
            node.named_child(0)
        }
        other => other,
    };

    match named {
        Some(node) if source.field(node, "value").starts_with("require(") => Kind::Import,
        Some(node) if !source.field(node, "name").is_empty() => {
            Kind::Definition(source.field(node, "name").to_owned())
        }
        _ => Kind::Statement,
    }
}

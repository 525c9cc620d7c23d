//! Finds the small faults that could be planted in a file.

use std::ops::Range;

use tree_sitter::Node;

use super::{Language, Source, splice, syntax};

/// Each pair can stand in the other's place.
const OPPOSITES: &[(&str, &str)] = &[
    ("==", "!="),
    ("===", "!=="),
    ("<", ">="),
    (">", "<="),
    ("&&", "||"),
    ("and", "or"),
    ("+", "-"),
    ("+=", "-="),
    ("*", "/"),
    ("true", "false"),
    ("True", "False"),
];

#[derive(Debug, Clone, PartialEq)]
pub struct Mutant {
    pub line: usize,
    pub from: String,
    pub to: String,
    bytes: Range<usize>,
}

impl Mutant {
    pub fn planted_in(&self, source: &Source) -> String {
        let mut text = source.text.clone();
        text.replace_range(self.bytes.clone(), &self.to);
        text
    }
}

/// In the order of the text, and never in its tests.
pub fn all(source: &Source) -> Vec<Mutant> {
    let tests: Vec<Node<'_>> = splice::test_items(source)
        .iter()
        .map(|item| item.node)
        .collect();
    let is_closed = |node: Node<'_>| tests.contains(&node) || node.kind().contains("_type");

    let mut mutants = Vec::new();
    for node in syntax::descendants_but(source.root(), is_closed) {
        if let Some((target, to)) = fault(source, node) {
            mutants.push(Mutant {
                line: syntax::line(target),
                from: source.text_of(target).to_owned(),
                to,
                bytes: target.byte_range(),
            });
        }
    }
    mutants
}

/// What to replace at or below a node, and with what.
fn fault<'t>(source: &Source, node: Node<'t>) -> Option<(Node<'t>, String)> {
    let text = source.text_of(node);
    match node.kind() {
        "if_statement" | "if_expression" => {
            negation(source, node.child_by_field_name("condition")?)
        }
        "number" | "integer" | "integer_literal" | "int_literal" => {
            let number: u32 = text.parse().ok()?;
            Some((node, (u64::from(number) + 1).to_string()))
        }
        "true" | "false" if node.child_count() == 0 => Some((node, opposite(text)?)),
        _ => {
            let operator = node.child_by_field_name("operator");
            let operator = operator.or(node.child_by_field_name("operators"))?;
            Some((operator, opposite(source.text_of(operator))?))
        }
    }
}

fn opposite(word: &str) -> Option<String> {
    OPPOSITES.iter().find_map(|pair| match *pair {
        (one, other) | (other, one) if one == word => Some(other.to_owned()),
        _ => None,
    })
}

/// A comparison is negated through its operator already.
fn negation<'t>(source: &Source, condition: Node<'t>) -> Option<(Node<'t>, String)> {
    let condition = match condition.kind() {
        "parenthesized_expression" => condition.named_child(0)?,
        _ => condition,
    };
    let kind = condition.kind();
    if kind.starts_with("let_") || kind == "binary_expression" || kind == "comparison_operator" {
        return None;
    }

    let not = match source.language {
        Language::Python => "not ",
        _ => "!",
    };
    Some((condition, format!("{not}({})", source.text_of(condition))))
}

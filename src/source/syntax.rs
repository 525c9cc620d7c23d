//! Walks syntax trees, alike in every language.

use std::ops::Range;

use tree_sitter::Node;

use super::{Language, Source};

/// A statement or a declaration. Rust's attributes stand beside theirs in the tree, and are joined
/// to it here.
#[derive(Clone)]
pub(super) struct Item<'t> {
    pub node: Node<'t>,
    pub attributes: Vec<Node<'t>>,
}

impl<'t> Item<'t> {
    pub fn bare(node: Node<'t>) -> Self {
        Self {
            node,
            attributes: Vec::new(),
        }
    }

    pub fn bytes(&self) -> Range<usize> {
        let first = self.attributes.first().unwrap_or(&self.node);
        first.start_byte()..self.node.end_byte()
    }

    pub fn tokens(&self, source: &Source) -> Vec<String> {
        let nodes = self.attributes.iter().chain([&self.node]);
        nodes.flat_map(|node| tokens(source, *node)).collect()
    }
}

/// What a file or a block holds, without comments.
pub(super) fn items(parent: Node<'_>) -> Vec<Item<'_>> {
    let mut found = Vec::new();
    let mut attributes = Vec::new();
    for node in children(parent) {
        match node.kind() {
            "attribute_item" => attributes.push(node),
            "statement_list" => found.extend(items(node)),
            _ => found.push(Item {
                node,
                attributes: std::mem::take(&mut attributes),
            }),
        }
    }
    found
}

/// Without comments and punctuation.
pub(super) fn children(parent: Node<'_>) -> Vec<Node<'_>> {
    let mut cursor = parent.walk();
    let named = parent.named_children(&mut cursor);
    named.filter(|node| !is_comment(*node)).collect()
}

/// A node and all below it, in the order of the text.
pub(super) fn descendants(top: Node<'_>) -> Vec<Node<'_>> {
    descendants_but(top, |_| false)
}

/// The same, without what lies below a node that `is_closed`.
pub(super) fn descendants_but<'t>(
    top: Node<'t>,
    is_closed: impl Fn(Node<'t>) -> bool,
) -> Vec<Node<'t>> {
    let mut found = Vec::new();
    let mut cursor = top.walk();
    loop {
        found.push(cursor.node());
        if !is_closed(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return found;
            }
        }
    }
}

/// A node's words and signs, without what a formatter may change: comments, separators and quotes.
pub(super) fn tokens(source: &Source, top: Node<'_>) -> Vec<String> {
    // Go's examples have their expected output in a comment.
    let is_example =
        source.language == Language::Go && source.field(top, "name").starts_with("Example");
    let mut tokens = Vec::new();
    for node in descendants_but(top, |node| is_comment(node) || is_string(node)) {
        let text = source.text_of(node);
        if is_string(node) || (is_example && is_comment(node)) {
            tokens.push(text.replace('\'', "\""));
        } else if node.child_count() == 0 && !is_comment(node) && ![",", ";", "\n"].contains(&text)
        {
            tokens.push(text.to_owned());
        }
    }
    tokens
}

/// Each node that is neither a comment nor a docstring, with its number of children or its text.
pub(super) fn code(source: &Source) -> Vec<(usize, &str)> {
    let is_remark = |node: Node<'_>| {
        let is_docstring = source.language == Language::Python
            && node.kind() == "expression_statement"
            && node.named_child(0).is_some_and(is_string);
        is_docstring || is_comment(node)
    };
    let mut nodes = descendants_but(source.root(), |node| is_remark(node) || is_string(node));
    nodes.retain(|node| !is_remark(*node));

    let shape = |node: Node<'_>| {
        if node.child_count() == 0 || is_string(node) {
            return (0, source.text_of(node));
        }
        let parts = children(node).into_iter();
        (parts.filter(|part| !is_remark(*part)).count(), "")
    };
    nodes.into_iter().map(shape).collect()
}

/// The names that a node uses, outside comments and strings.
pub(super) fn names<'s>(source: &'s Source, top: Node<'_>) -> Vec<&'s str> {
    let nodes = descendants(top).into_iter();
    nodes
        .filter(|node| node.child_count() == 0 && node.kind().contains("identifier"))
        .map(|node| source.text_of(node))
        .collect()
}

/// What a call or a macro calls.
pub(super) fn callee(node: Node<'_>) -> Option<Node<'_>> {
    match node.kind() {
        "call" | "call_expression" => node.child_by_field_name("function"),
        "macro_invocation" => node.child_by_field_name("macro"),
        _ => None,
    }
}

pub(super) fn arguments(call: Node<'_>) -> Vec<Node<'_>> {
    let list = call.child_by_field_name("arguments");
    list.map(children).unwrap_or_default()
}

pub(super) fn is_comment(node: Node<'_>) -> bool {
    node.kind().ends_with("comment")
}

pub(super) fn is_string(node: Node<'_>) -> bool {
    let kind = node.kind();
    node.is_named() && (kind.ends_with("string") || kind.ends_with("string_literal"))
}

/// From 1.
pub(super) fn line(node: Node<'_>) -> usize {
    node.start_position().row + 1
}

//! What a file or a class defines, item by item, alike in every language.

use tree_sitter::Node;

use super::syntax::{self, Item};
use super::{Language, Source};
use crate::util::text::regex;

#[derive(Clone, Copy)]
pub(super) enum Shape<'t> {
    /// With the node that has its parameters and its body.
    Function(Node<'t>),
    /// A class, an `impl` or the like, with its body.
    Container(Node<'t>),
    Type,
    /// A constant or a variable.
    Value,
    Import,
    /// It only makes names known, as `export { a }` does.
    Declaration,
    /// It does something when the file is loaded.
    Statement,
}

pub(super) struct Definition<'t> {
    pub item: Item<'t>,
    pub shape: Shape<'t>,
    /// What other code calls it. What has no name has its text here.
    pub name: String,
}

pub(super) fn within<'t>(source: &Source, parent: Node<'t>) -> Vec<Definition<'t>> {
    let read = |item: Item<'t>| {
        let (shape, name) = shape_of(source, item.node);
        let name = name.unwrap_or_else(|| item.tokens(source).concat());
        Definition { item, shape, name }
    };
    syntax::items(parent).into_iter().map(read).collect()
}

pub(super) fn is_function(node: Node<'_>) -> bool {
    let kinds = regex!(
        r"^(arrow_function|(generator_)?function(_expression|_declaration|_definition|_item)?|method_(definition|declaration))$"
    );
    node.is_named() && kinds.is_match(node.kind()) && node.child_by_field_name("body").is_some()
}

fn shape_of<'t>(source: &Source, node: Node<'t>) -> (Shape<'t>, Option<String>) {
    let text = |field: &str| source.field(node, field).to_owned();
    let child = |field: &str| node.child_by_field_name(field);
    let name = Some(text("name")).filter(|name| !name.is_empty());

    match node.kind() {
        "method_declaration" => {
            let receiver = text("receiver");
            let owner = receiver
                .trim_end_matches(')')
                .rsplit([' ', '*', '('])
                .next()
                .unwrap_or_default();
            (
                Shape::Function(node),
                Some(format!("{owner}.{}", text("name"))),
            )
        }
        _ if is_function(node) => (Shape::Function(node), name),
        "decorated_definition" => shape_of(source, child("definition").unwrap_or(node)),
        "export_statement" => match (child("declaration"), child("value")) {
            (Some(declaration), _) => shape_of(source, declaration),
            (_, Some(value)) if value.kind() != "identifier" => {
                (shape_of_value(source, value), Some("default".to_owned()))
            }
            _ => (Shape::Declaration, None),
        },
        "impl_item" => container(
            node,
            Some(format!("{} for {}", text("trait"), text("type"))),
        ),
        "class"
        | "class_declaration"
        | "abstract_class_declaration"
        | "class_definition"
        | "trait_item"
        | "mod_item" => container(node, name),
        "lexical_declaration" | "variable_declaration" | "expression_statement"
            if node.named_child_count() == 1 =>
        {
            shape_of(source, node.named_child(0).unwrap_or(node))
        }
        "variable_declarator" | "public_field_definition" | "pair" => {
            let shape = child("value").map_or(Shape::Type, |value| shape_of_value(source, value));
            (shape, name.or(Some(text("key"))))
        }
        "assignment" | "assignment_expression" => assignment(source, node),
        "const_item" | "static_item" | "macro_definition" => (Shape::Value, name),
        "const_declaration" | "var_declaration" => {
            (Shape::Value, Some(names_of_specs(source, node)))
        }
        "type_declaration" => (Shape::Type, Some(names_of_specs(source, node))),
        "use_declaration" => (Shape::Import, None),
        kind if kind.contains("import") => (Shape::Import, None),
        _ if name.is_some() => (Shape::Type, name),
        _ if only_declares(source, node) => (Shape::Declaration, None),
        _ => (Shape::Statement, None),
    }
}

fn container(node: Node<'_>, name: Option<String>) -> (Shape<'_>, Option<String>) {
    (
        node.child_by_field_name("body")
            .map_or(Shape::Type, Shape::Container),
        name,
    )
}

fn shape_of_value<'t>(source: &Source, value: Node<'t>) -> Shape<'t> {
    let is_method = |member: Node<'_>| {
        is_function(member) || member.child_by_field_name("value").is_some_and(is_function)
    };
    match value.kind() {
        _ if is_function(value) => Shape::Function(value),
        "class" => container(value, None).0,
        "object" if syntax::children(value).into_iter().any(is_method) => Shape::Container(value),
        _ if source.text_of(value).starts_with("require(") => Shape::Import,
        _ => Shape::Value,
    }
}

fn assignment<'t>(source: &Source, node: Node<'t>) -> (Shape<'t>, Option<String>) {
    let target = source.field(node, "left");
    let Some(value) = node.child_by_field_name("right") else {
        return (Shape::Type, Some(target.to_owned()));
    };
    let is_export = regex!(r"^(module\.)?exports\b").is_match(target);
    let is_name = source.language == Language::Python && regex!(r"^[\w, ]+$").is_match(target);

    match shape_of_value(source, value) {
        _ if target == "__all__" => (Shape::Declaration, None),
        _ if is_export && value.kind() == "identifier" => (Shape::Declaration, None),
        _ if is_export && value.kind() == "object" => {
            (Shape::Container(value), Some(target.to_owned()))
        }
        Shape::Import if is_export => (Shape::Declaration, None),
        Shape::Value | Shape::Import if !is_name && !is_export => (Shape::Statement, None),
        shape => (shape, Some(target.to_owned())),
    }
}

/// Go declares several at once.
fn names_of_specs(source: &Source, declaration: Node<'_>) -> String {
    let is_spec = |node: Node<'_>| node.kind().ends_with("_spec") || node.kind() == "type_alias";
    let specs = syntax::descendants_but(declaration, is_spec)
        .into_iter()
        .filter(|node| is_spec(*node));
    specs
        .map(|spec| source.field(spec, "name"))
        .collect::<Vec<&str>>()
        .join(" ")
}

/// Rust and Go run nothing at load. Elsewhere a string is a directive or a docstring, and an `if`
/// or a `try` may choose among imports or definitions.
fn only_declares(source: &Source, node: Node<'_>) -> bool {
    let declares =
        |inner: Node<'_>| regex!(r"^(import|(class|function)_definition$)").is_match(inner.kind());
    let is_main = source.field(node, "condition").contains("__name__");
    let is_member = node
        .parent()
        .is_some_and(|parent| parent.kind() == "object");
    match source.language {
        Language::Rust | Language::Go => true,
        Language::Python => {
            syntax::is_string(node)
                || (!is_main && syntax::descendants(node).into_iter().any(declares))
        }
        _ => {
            is_member
                || syntax::is_string(node)
                || regex!("^(hash_bang|ambient|decorator|(lexical|variable)_decl)")
                    .is_match(node.kind())
        }
    }
}

//! Counts the rows of a table-driven test, which makes its assertions once for each.

use tree_sitter::Node;

use super::Source;
use super::definitions;
use super::syntax::{self, Item};
use crate::util::text::regex;

/// The length of the longest list that a `test` goes through, or 1 if it goes through none.
pub(super) fn count_rows(source: &Source, test: &Item<'_>) -> usize {
    let attributes = test.attributes.iter().map(|node| source.text_of(*node));
    let cases = attributes.filter(|text| regex!(r"^#\[(test_)?case\b").is_match(text));

    let mut nodes = syntax::descendants(test.node);
    nodes.retain(|node| goes_through_rows(source, *node));
    let lengths = nodes.iter().map(|node| length(source, test.node, *node));
    lengths.chain([cases.count(), 1]).max().unwrap_or(1)
}

fn goes_through_rows(source: &Source, node: Node<'_>) -> bool {
    let callee = syntax::callee(node).map_or("", |callee| source.text_of(callee));
    node.kind().starts_with("for_") || regex!(r"\.(parametrize|each|forEach)$").is_match(callee)
}

/// The table stands in the head of the `repeater`, or under a name that its head has.
fn length(source: &Source, test: Node<'_>, repeater: Node<'_>) -> usize {
    let body = repeater.child_by_field_name("body");
    let mut places = syntax::children(repeater);
    places.retain(|node| Some(*node) != body);

    let in_head = places.iter().flat_map(|node| syntax::names(source, *node));
    let names: Vec<&str> = in_head.collect();
    let mut around = syntax::descendants(test);
    around.extend(syntax::descendants_but(
        source.root(),
        definitions::is_function,
    ));
    around.retain(|node| {
        let defines = |field: &&str| names.contains(&source.field(*node, field));
        regex!("assignment|declara|_spec|_item").is_match(node.kind())
            && ["name", "left", "pattern"].iter().any(defines)
    });
    places.extend(around);

    let is_list = |node: Node<'_>| {
        regex!("^(list|tuple|array|array_expression|literal_value)$").is_match(node.kind())
    };
    let nodes = places
        .into_iter()
        .flat_map(|place| syntax::descendants_but(place, is_list));
    let lists = nodes.filter(|node| is_list(*node));
    let lengths = lists.map(|list| syntax::children(list).len());
    lengths.max().unwrap_or(1)
}

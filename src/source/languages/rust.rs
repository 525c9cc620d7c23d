//! Functions marked `#[test]` or the like, and the modules around them.

use super::{Head, Kind, Part, Skip};
use crate::source::Source;
use crate::source::syntax::Item;
use crate::util::text::regex;

pub(super) fn part<'t>(source: &Source, item: &Item<'t>) -> Part<'t> {
    let node = item.node;
    let attributes = item.attributes.iter().map(|node| source.text_of(*node));
    let attributes: String = attributes.collect();
    let mut head = Head::new(source.field(node, "name"), skip(&attributes));
    head.checks_by_itself = attributes.contains("#[should_panic");

    let is_test = regex!(r"#\[(\w+::)*\w*test(_case)?\b").is_match(&attributes);
    match (node.kind(), node.child_by_field_name("body")) {
        ("function_item", _) if is_test => Part::Test(head, Some(node)),
        ("mod_item", Some(body)) => Part::Group(head, body),
        ("use_declaration" | "mod_item", _) => Part::Support(Kind::Import),
        _ if head.name.is_empty() => Part::Support(Kind::Statement),
        _ => Part::Support(Kind::Definition(head.name)),
    }
}

fn skip(attributes: &str) -> Skip {
    if regex!(r"#\[(ignore\b|cfg\((any\(\)|false|FALSE)\))").is_match(attributes) {
        Skip::Always
    } else if regex!(r"#\[cfg_attr\([^\]]*ignore").is_match(attributes) {
        Skip::Maybe
    } else {
        Skip::No
    }
}

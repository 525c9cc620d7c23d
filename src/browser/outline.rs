//! A page's text by role, from the tree that a screen reader gets.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::util::{json, text};

/// Things whose name says all that is in them.
const NAMED_ROLES: &str = "heading button link textbox searchbox combobox checkbox radio switch \
                           slider spinbutton tab menuitem option image";
const MOST_LINES: usize = 400;

pub fn of(tree: &Value) -> Vec<String> {
    let nodes = json::elements(&tree["nodes"]);
    let by_id: BTreeMap<&str, &Value> = nodes
        .iter()
        .filter_map(|node| Some((node["nodeId"].as_str()?, node)))
        .collect();

    let mut lines = Vec::new();
    let mut waiting = Vec::from_iter(nodes.first());
    while let Some(node) = waiting.pop().filter(|_| lines.len() < MOST_LINES) {
        let field = |name: &str| text::fit(node[name]["value"].as_str().unwrap_or_default(), 160);
        let (role, name, value) = (field("role"), field("name"), field("value"));

        if NAMED_ROLES.split_whitespace().any(|named| named == role) && node["ignored"] != true {
            let value = if value.is_empty() {
                value
            } else {
                format!(" = \"{value}\"")
            };
            lines.push(format!("{role} \"{name}\"{value}"));
        } else if role == "StaticText" && !name.is_empty() {
            lines.push(format!("text \"{name}\""));
        } else {
            let children = json::elements(&node["childIds"]).iter().rev();
            waiting.extend(children.filter_map(|id| by_id.get(id.as_str()?)));
        }
    }
    lines
}

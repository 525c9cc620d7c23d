//! GSD's `PLAN.md`, which has a `<task>` element for each task.

use super::{Item, Source, commands, criteria, details, sequence, slug};
use crate::util::markdown::{element, elements};
use crate::util::text::{self, regex};

/// Returns `None` for a file with no such element.
pub(super) fn read(text: &str, name: &str, has_summary: bool) -> Option<Source> {
    let mut source = Source::default();
    let number = regex!(r"^[\d.-]*").find(name)?.as_str();
    let plan = slug(&format!("PLAN {number}"));

    for ((attributes, body), nth) in elements(text, "task").into_iter().zip(1..) {
        let field = |name: &str| element(body, name).unwrap_or_default();
        let mut titles = ["name", "title", "decision", "what-built", "action"].into_iter();
        let title = titles.find_map(|name| element(body, name));
        let title = title.unwrap_or_default();
        let state = match regex!("checkpoint|manual").is_match(attributes) {
            _ if has_summary => "done",
            true => "checkpoint",
            false => "open",
        };

        let is_red = commands::foretells_failure(&format!("{title}. {}", field("done")));
        let checks = source.checks_among(checks(&field("verify")), is_red);
        let criteria = ["done", "acceptance_criteria"].map(|name| criteria(&field(name)));
        source.items.push(Item {
            id: format!("{plan}-{nth}"),
            title: text::fit(&regex!(r"^Task \d+: *").replace(&title, ""), 200),
            description: body.to_owned(),
            state: state.to_owned(),
            group: plan.clone(),
            criteria: criteria.concat(),
            files: field("files").lines().flat_map(details::paths).collect(),
            commands: checks,
            ..Item::default()
        });
    }

    if regex!(r"(?m)^depends_on:\s*(- |\[\s*[^\]\s])").is_match(text) {
        source.lose("its `depends_on`, which names plans to finish first", 1);
    }
    let closing = regex!(r"(?m)^<(verification|success_criteria)>").find_iter(text);
    source.left = closing.map(|tag| format!("`{}`", tag.as_str())).collect();
    sequence::one_by_one(&mut source.items);
    Some(source).filter(|source| !source.items.is_empty())
}

/// `<verify>` may be prose, as in "npm test passes". A bare line counts if no plain word ends it.
fn checks(verify: &str) -> Vec<String> {
    let is_bare = regex!(r"^[\w./-]+ (run )?\S+( \S*[-/.=]\S*\w)*$").is_match(verify);
    match element(verify, "automated") {
        Some(command) if !command.contains(['`', '\n']) => vec![command],
        _ if is_bare && commands::proves(verify) => vec![verify.to_owned()],
        _ => details::commands(&regex!(r"(?m)^[^`\n]*$").replace_all(verify, "")),
    }
}

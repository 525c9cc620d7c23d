//! Beads: one issue a line in `.beads/issues.jsonl`, or the array that `bd list --json` prints.

use serde_json::Value;

use super::{Item, Parent, Source, criteria, natural, paragraphs, prefix, priority};
use crate::util::clock;
use crate::util::error::Result;
use crate::util::json::{self, elements, prose};
use crate::util::text::regex;

/// Beads keeps its agents' mail and bookkeeping among the issues, under these kinds and marks.
const NO_WORK: &str =
    "message event agent role rig slot merge-request is_template ephemeral pinned";
const CARRIED: &str =
    "id title description design notes status priority acceptance_criteria dependencies";

pub fn read(text: &str) -> Result<Source> {
    let mut issues = match json::parse(text) {
        Ok(Value::Array(issues)) => issues,
        _ => lines(text)?,
    };

    // The file is sorted by id as text, which says nothing of the plan.
    issues.sort_by_cached_key(|issue| {
        let created = prose(&issue["created_at"]).parse::<jiff::Timestamp>().ok();
        (created, natural(&prose(&issue["id"])))
    });
    let ids: foldhash::HashSet<String> = issues.iter().map(|issue| prose(&issue["id"])).collect();
    let mut source = Source::default();
    for issue in &issues {
        if issue.get("status").and(issue.get("id")).is_none() {
            source.lose("lines that are not issues", 1);
            continue;
        }

        let kind = prose(&issue["issue_type"]);
        let is_marked = |mark: &str| issue[mark] == true || issue["status"] == mark;
        if NO_WORK.split(' ').any(|it| it == kind || is_marked(it)) {
            source.lose(format!("records that are no work, of the kind `{kind}`"), 1);
            continue;
        }

        let id = prose(&issue["id"]);
        // A gate waits for a person or an event, and holds up what depends on it.
        let is_shut =
            kind == "gate" && !regex!("closed|tombstone").is_match(&prose(&issue["status"]));
        let above = id.rsplit_once('.').map(|(above, _)| above.to_owned());
        let mut item = Item {
            title: prose(&issue["title"]),
            description: paragraphs(issue, &["description", "design", "notes"]),
            state: prose(&issue[if is_shut { "issue_type" } else { "status" }]),
            priority: priority(&format!("{0} p{0}", prose(&issue["priority"]))),
            group: prefix(&id),
            parent: above.filter(|id| ids.contains(id)).map(Parent::Id),
            criteria: criteria(&prose(&issue["acceptance_criteria"])),
            set_aside: deferral(issue),
            container: ["epic", "molecule", "convoy"].contains(&kind.as_str()),
            id,
            ..Item::default()
        };

        for edge in elements(&issue["dependencies"]) {
            let other = prose(edge.get("depends_on_id").unwrap_or(&edge["id"]));
            let kind = prose(edge.get("type").unwrap_or(&edge["dependency_type"]));
            match kind.replace('_', "-").as_str() {
                // `blocks` too means that this issue waits for the other.
                "blocks" | "blocked-by" | "depends-on" | "waits-for" | "" => {
                    item.waits_for.push(other)
                }
                "parent-child" => item.parent = Some(Parent::Id(other)),
                kind => source.lose(format!("`{kind}` links"), 1),
            }
        }

        source.lose_fields(issue, CARRIED);
        source.items.push(item);
    }

    Ok(source)
}

fn deferral(issue: &Value) -> Option<String> {
    let until: jiff::Timestamp = prose(&issue["defer_until"]).parse().ok()?;
    (until > clock::now()).then(|| format!("it was deferred until {until}"))
}

fn lines(text: &str) -> Result<Vec<Value>> {
    let mut issues = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        if !json::plain(line).trim().is_empty() {
            issues.push(json::parse(line).map_err(|mut error| {
                error.cause = error.cause.replacen("line 1", &format!("line {number}"), 1);
                error
            })?);
        }
    }
    Ok(issues)
}

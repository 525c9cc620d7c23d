//! The array that `gh issue list --json number,title,body,state,labels,milestone` prints.

use serde_json::Value;

use super::{Item, Parent, Source, elements, natural, priority, take_criteria};
use crate::util::json::prose;
use crate::util::markdown;
use crate::util::text::{self, regex};

pub fn read(file: &Value) -> Source {
    let mut source = Source::default();
    let mut issues: Vec<&Value> = elements(file)
        .iter()
        .filter(|issue| issue.is_object())
        .collect();
    // gh lists the newest first.
    issues.sort_by_key(|issue| natural(&prose(&issue["number"])));
    let id = |issue: &Value| {
        issue
            .get("number")
            .filter(|number| !number.is_null())
            .map(|number| format!("GH-{}", prose(number)))
    };

    for issue in issues {
        let body = prose(&issue["body"]).replace("\r\n", "\n");
        let (mut criteria, description) = take_criteria(&body);
        if criteria.is_empty() {
            criteria = markdown::items(&body)
                .iter()
                .filter(|item| item.checked.is_some())
                .map(|i| text::line(&i.text))
                .collect();
        }

        let phrases = regex!(r"(?i)(?:depends on|blocked by|requires)[:* ]+(?:#\d+(?:[, ]|and)*)+")
            .find_iter(&body);
        let stated = phrases
            .flat_map(|phrase| regex!(r"\d+").find_iter(phrase.as_str()))
            .map(|n| format!("GH-{}", n.as_str()));
        let linked = elements(
            issue["blockedBy"]
                .get("nodes")
                .unwrap_or(&issue["blockedBy"]),
        )
        .iter()
        .filter_map(id);
        let labels: Vec<String> = elements(&issue["labels"])
            .iter()
            .map(|l| prose(l.get("name").unwrap_or(l)))
            .collect();
        let state = match prose(&issue["state"]) {
            closed if closed.eq_ignore_ascii_case("closed") || issue["closed"] == true => {
                "closed".to_owned()
            }
            _ => labels
                .iter()
                .find(|label| regex!(r"(?i)^(blocked|in.progress)$").is_match(label))
                .cloned()
                .unwrap_or_default(),
        };

        let names_priority = |label: &&String| {
            regex!(r"(?i)prio|^(p[0-4]|critical|urgent|high|medium|low)$").is_match(label)
        };

        source.items.push(Item {
            id: id(issue).unwrap_or_default(),
            title: prose(&issue["title"]),
            description: format!("{description}\n\n{}", prose(&issue["url"])),
            state,
            priority: labels
                .iter()
                .filter(names_priority)
                .find_map(|label| priority(label)),
            group: issue["milestone"]["title"]
                .as_str()
                .unwrap_or("GH")
                .to_owned(),
            waits_for: linked.chain(stated).collect(),
            parent: id(&issue["parent"]).map(Parent::Id),
            criteria,
            ..Item::default()
        });
        source.lose_fields(
            issue,
            &[
                "number",
                "title",
                "body",
                "state",
                "closed",
                "milestone",
                "url",
                "blockedBy",
                "parent",
            ],
        );
    }
    source
}

//! The array that `gh issue list --json number,title,body,state,labels,milestone` prints.

use serde_json::Value;

use super::{Item, Parent, Source, natural, priority, take_criteria_or_boxes};
use crate::util::json::{elements, prose};
use crate::util::text::regex;

const CARRIED: &str = "number title body state closed milestone url blockedBy parent";

pub fn read(file: &Value) -> Source {
    let mut source = Source::default();
    let mut issues: Vec<&Value> = elements(file).iter().filter(|i| i.is_object()).collect();
    // gh lists the newest first.
    issues.sort_by_key(|issue| natural(&prose(&issue["number"])));
    for issue in issues {
        source.items.push(item(issue));
        source.lose_fields(issue, CARRIED);
    }
    source
}

fn id(issue: &Value) -> Option<String> {
    let number = issue.get("number").filter(|number| !number.is_null())?;
    Some(format!("GH-{}", prose(number)))
}

fn item(issue: &Value) -> Item {
    let body = prose(&issue["body"]).replace("\r\n", "\n");
    let (criteria, description) = take_criteria_or_boxes(&body);

    let blockers = &issue["blockedBy"];
    let blockers = elements(blockers.get("nodes").unwrap_or(blockers));
    let mut waits_for: Vec<String> = blockers.iter().filter_map(id).collect();
    let phrases = regex!(r"(?i)(?:depends on|blocked by|requires)[:* ]+(?:#\d+(?:[, ]|and)*)+");
    for phrase in phrases.find_iter(&body) {
        let numbers = regex!(r"\d+").find_iter(phrase.as_str());
        waits_for.extend(numbers.map(|number| format!("GH-{}", number.as_str())));
    }

    let name = |label: &Value| prose(label.get("name").unwrap_or(label));
    let labels = || elements(&issue["labels"]).iter().map(name);
    let is_rank = regex!(r"(?i)prio|^(p[0-4]|critical|urgent|high|medium|low)$");
    let mut ranks = labels().filter(|label| is_rank.is_match(label));
    let mut state = labels().find(|label| regex!(r"(?i)^(blocked|in.progress)$").is_match(label));
    if prose(&issue["state"]).eq_ignore_ascii_case("closed") || issue["closed"] == true {
        state = Some("closed".to_owned());
    }

    let milestone = issue["milestone"]["title"].as_str();
    Item {
        id: id(issue).unwrap_or_default(),
        title: prose(&issue["title"]),
        description: format!("{description}\n\n{}", prose(&issue["url"])),
        state: state.unwrap_or_default(),
        priority: ranks.find_map(|label| priority(&label)),
        group: milestone.unwrap_or("GH").to_owned(),
        waits_for,
        parent: id(&issue["parent"]).map(Parent::Id),
        criteria,
        ..Item::default()
    }
}

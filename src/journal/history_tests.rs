use serde_json::{Value, json};

use super::*;
use crate::journal::v1;

/// Each word is an event for task A in slot 1, in this format's `version`.
fn fold(version: u32, words: &str) -> History {
    let holding = json!({"task": "A", "summary": {"status": "SUCCESS"}});
    let cycle = |verdict: &str, holding: &Value| json!({"event": "cycle", "slot": 1, "record": {"task": "A", "verdict": verdict}, "holding": holding});
    let parked = |reason: Option<&str>, stays: bool| json!({"event": "shelved", "slot": 1, "task": "A", "branch": "ralph/A", "reason": reason, "stays": stays});

    let mut history = History::default();
    for word in words.split_whitespace() {
        let mut line = match word {
            "run" => json!({"event": "run", "pid": 1, "args": [], "agent": "a"}),
            "claim" => json!({"event": "hold", "slot": 1, "holding": holding}),
            "free" => json!({"event": "hold", "slot": 1, "holding": null}),
            "step" => {
                json!({"event": "step", "slot": 1, "step": "worker", "record": {}, "holding": holding})
            }
            "accepted" => cycle(word, &Value::Null),
            "rejected" => cycle(word, &holding),
            "halt" => parked(None, true),
            "vacate" => parked(None, false),
            "block" => parked(Some("why"), false),
            "stop" => {
                json!({"event": "stop", "exit": 3, "reason": "A is blocked: why", "next": []})
            }
            _ => json!({"event": word, "task": "A"}),
        };
        line["v"] = json!(version);
        line["at"] = json!("2026-01-01T00:00:00Z");
        let entry = serde_json::from_value(line).unwrap();
        history.take(if version == 1 {
            v1::completed(entry)
        } else {
            entry
        });
    }
    history
}

fn state_of(history: &History) -> String {
    let states = [
        ("open", history.open.contains_key(&1)),
        ("held", history.held.contains_key(&1)),
        ("halted", history.halted_work("A").is_some()),
        ("parked", history.past.parked.contains_key("A")),
        ("reported", history.past.reports.contains_key("A")),
    ];
    let names = states
        .iter()
        .filter(|(_, holds)| *holds)
        .map(|(name, _)| *name);
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn work_is_where_its_last_event_put_it() {
    for (events, expected) in [
        ("claim", "held"),
        ("claim free", ""),
        ("claim step", "open held"),
        ("claim step accepted", ""),
        ("claim step rejected", "held"),
        ("claim step rejected halt", "halted parked reported"),
        ("claim step rejected halt run", "halted parked reported"),
        ("claim step rejected halt claim vacate", "parked reported"),
        ("claim step rejected halt claim step", "open held"),
        ("claim step rejected block", "parked"),
        ("claim step rejected forget vacate", ""),
    ] {
        assert_eq!(
            state_of(&fold(2, &format!("run {events}"))),
            expected,
            "{events}"
        );
    }
}

#[test]
fn only_a_run_of_version_1_needs_migrating() {
    for (version, events, expected) in [
        (1, "run", true),
        (1, "run migrated", false),
        (1, "ack", false),
        (2, "run", false),
    ] {
        assert_eq!(
            fold(version, events).needs_migration,
            expected,
            "{version} {events}"
        );
    }
}

#[test]
fn a_stop_of_version_1_gets_its_task_and_kind() {
    let stop = fold(1, "run stop").run.stop.unwrap();
    assert_eq!(
        (stop.task.as_deref(), stop.kind),
        (Some("A"), crate::model::stop::StopReason::TaskIsBlocked)
    );
}

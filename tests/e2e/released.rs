//! The two promises: what a release stored still opens, and what it printed is still printed.
//!
//! The fixtures are never rewritten. A new format version gets a folder of its own beside `v1`.

use std::collections::BTreeSet;

use crate::harness::*;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{PROJECT}/tests/fixtures/v1/{name}")).unwrap()
}

/// The repository that the fixtures came from: A landed, B is parked, and C was rejected with
/// `draft.txt` in the tree.
fn stored() -> Repo {
    let repo = Repo::empty().commit(BOARD, &fixture("workboard.json"));
    repo.write(
        ".git/ralphloop/main/3dc29c443f8d1b3e/journal.jsonl",
        fixture("journal.jsonl"),
    );
    repo.write("draft.txt", "draft\n");
    repo
}

#[test]
fn a_stored_board_config_and_journal_open_whole() {
    let repo = stored().config(&fixture("ralphloop.toml"));
    repo.sh("workboard validate && ralphloop start-task --dry-run")
        .ok()
        .says("agent mine (small)")
        .says("retries:2")
        .says("fail_first");
    assert_eq!(
        (repo.verdicts(), &repo.status()["state"]),
        ("limited accepted blocked rejected".into(), &json!("halted"))
    );
    repo.git("rm -q ralphloop.toml && git commit -qm 'No settings'");
    repo.run("tasks:1").ok();
    assert!(
        repo.noted("prompt").contains("Mind the tabs")
            && repo.noted("prompt").contains("`test -f C.txt` exited 1")
    );
    assert_eq!(
        (repo.files_of("HEAD"), &repo.log()[0]["attempt"]),
        ("C.txt docs/workboard.json draft.txt".into(), &json!(2))
    );
}

#[test]
fn journal_lines_match_their_schema_and_a_later_version_is_refused() {
    let repo = stored();
    let validator = jsonschema::validator_for(&repo.sh("workboard schema journal").json()).unwrap();
    repo.run("").exits(3);

    let journal = std::fs::read_to_string(repo.state_file("journal.jsonl")).unwrap();
    let added = journal.strip_prefix(&fixture("journal.jsonl")).unwrap();
    assert!(added.contains(r#""event":"cycle""#));
    for line in added.lines() {
        assert!(
            validator.is_valid(&serde_json::from_str(line).unwrap()),
            "{line}"
        );
    }
    repo.sh("ralphloop status")
        .ok()
        .never_says("cannot be read");

    repo.sh(
        "echo '{\"v\": 3}' >>.git/ralphloop/main/3dc29c443f8d1b3e/journal.jsonl; ralphloop status",
    )
    .exits(1)
    .says("a later ralphloop");
}

fn keys(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        found.insert(format!("{path}.{key}"));
        keys(inner, &format!("{path}.{key}"), found);
    }
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|inner| keys(inner, &format!("{path}[]"), found));
}

/// Each line is a command, its exit code and its JSON keys. `UPDATE=1` adds the keys that are new.
#[test]
fn no_released_exit_code_or_json_key_is_missing() {
    let (repo, mut updated) = (stored(), String::new());
    repo.write("plan.md", "- [ ] One");
    for line in fixture("outputs.txt").lines() {
        let [command, exit, released] = line.split(" |").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (ran, mut found) = (
            repo.sh(&format!("{command} --json"))
                .exits(exit.trim().parse().unwrap()),
            BTreeSet::new(),
        );
        serde_json::Deserializer::from_str(&ran.stdout)
            .into_iter::<Value>()
            .for_each(|value| keys(&value.unwrap(), "", &mut found));
        let missing: Vec<_> = released
            .split_whitespace()
            .filter(|key| !found.contains(*key))
            .collect();
        assert!(
            missing.is_empty(),
            "`{command}` no longer prints {missing:?}"
        );
        updated += &format!(
            "{command} |{exit} |{}\n",
            found
                .iter()
                .map(|key| format!(" {key}"))
                .collect::<String>()
        );
    }
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(format!("{PROJECT}/tests/fixtures/v1/outputs.txt"), updated).unwrap();
    }
}

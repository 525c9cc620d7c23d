//! `workboard query` and `workboard edit`.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

pub fn plan() -> Repo {
    let of = |id: &str, priority| {
        task(id)
            .with("priority", priority)
            .with("group_id", id.split('-').next().unwrap())
    };
    Repo::new([
        of("AUTH-01", "high").with("status", "done"),
        of("AUTH-02", "whenever").with("depends_on", ["AUTH-01"]),
        of("AUTH-03", "critical").with("depends_on", ["AUTH-02", "UI-002"]),
        of("UI-001", "medium").with("description", "A Login page"),
        of("UI-002", "critical").with("blocked_by", ["the logo"]),
        of("UI-003", "critical").with("depends_on", ["GHOST"]),
        of("UI-004", "critical").with("status", "pending"),
    ])
}

fn ids(repo: &Repo, args: &str) -> String {
    column(
        repo.sh(&format!("workboard --json query list {args}"))
            .ok()
            .json()
            .as_array()
            .unwrap(),
        "id",
    )
}

#[test]
fn queries_answer_by_the_rules() {
    let repo = plan();
    assert_eq!(
        repo.at("deep/down")
            .sh("workboard query next --json")
            .json()["id"],
        "UI-001"
    );
    assert_eq!(
        repo.sh("workboard query --json next --group auth").json()["id"],
        "AUTH-02"
    );
    assert_eq!(
        [
            ids(&repo, "--ready"),
            ids(&repo, "--status done,pending"),
            ids(&repo, "--search login")
        ],
        ["UI-001 AUTH-02", "AUTH-01 UI-004", "UI-001"]
    );
    assert_eq!(
        ids(&repo, "--group UI --priority critical --limit 2"),
        "UI-002 UI-003"
    );
    assert_eq!(
        repo.sh("workboard query show ui-001 --fields status,id --json")
            .json(),
        json!({"status": "todo", "id": "UI-001"})
    );
    repo.sh("workboard query why AUTH-03")
        .ok()
        .says("UI-002: it is blocked by the logo")
        .says("AUTH-02: it is ready");
    repo.sh("workboard query why UI-003")
        .ok()
        .says("GHOST, which does not exist");
    assert_eq!(
        repo.sh("workboard query stats --json").json()["by_group"]["UI"],
        json!({"pending": 1, "todo": 3})
    );
    repo.sh("workboard edit claim && workboard edit claim && workboard query next")
        .exits(3)
        .says("nothing is startable");
}

#[test]
fn text_lists_are_cut_and_json_lists_are_not() {
    let repo = Repo::new(
        (0..80)
            .map(|n| task(&format!("T{n}")).with("status", "blocked"))
            .chain([task("END").with(
                "depends_on",
                Vec::from_iter((0..80).map(|n| format!("T{n}"))),
            )]),
    );
    assert_eq!(
        repo.sh("workboard query list")
            .says("31 more")
            .stdout
            .lines()
            .count(),
        51
    );
    assert_eq!(
        (
            ids(&repo, "").split(' ').count(),
            repo.sh("workboard query why END").stdout.lines().count()
        ),
        (81, 20)
    );
}

#[test]
fn bad_input_names_its_cause_and_leaves_the_board_alone() {
    let repo = plan();
    for (args, code, cause) in [
        ("query show AUHT-01", 1, "did you mean `AUTH-01`"),
        (
            "query show UI-001 --fields titel",
            1,
            "did you mean `title`",
        ),
        ("query list --status dnoe", 1, "did you mean `done`"),
        ("query next --group AUHT", 1, "did you mean `AUTH`"),
        (
            "edit set UI-001 prioirty high",
            1,
            "did you mean `priority`",
        ),
        ("edit set UI-001 status finished", 1, "no status `finished`"),
        ("edit set UI-001 id X", 1, "fixed"),
        ("edit set UI-001 files a.rs", 1, "JSON array"),
        ("edit append UI-001 title x", 1, "not a list"),
        ("edit remove UI-001 files nope", 1, "does not hold"),
        (
            "edit append UI-001 depends_on UI-09",
            1,
            "UI-09, which does not exist",
        ),
        (
            "edit append AUTH-01 depends_on AUTH-03",
            1,
            "AUTH-01 → AUTH-03 → AUTH-02 → AUTH-01",
        ),
        ("edit add --title Twin --id ui-001", 1, "duplicate id"),
        (
            "edit add --from - <<<'[{\"title\": \"Fine\"}, {\"title\": \"x\", \"comands\": []}]'",
            1,
            "did you mean `commands`",
        ),
        (
            "edit claim AUTH-03",
            1,
            "it depends on AUTH-02, which is todo",
        ),
        ("edit delete AUTH-02", 1, "depended on by AUTH-03"),
        (
            "edit split UI-001 --from - <<<'[{\"title\": \"One\"}]'",
            1,
            "two pieces",
        ),
        ("edit batch - <<<$'done UI-001\\ndone NOPE'", 1, "edit 2"),
        ("--board nowhere.json query next", 1, "workboard init"),
    ] {
        repo.sh(&format!("workboard {args}"))
            .exits(code)
            .says(cause)
            .says("hint: ");
    }
    repo.sh("workboard query list --redy")
        .exits(2)
        .says("--ready");
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn edits_change_only_what_they_must() {
    let repo = plan();
    repo.sh("workboard edit done AUTH-01 && workboard edit set UI-001 priority medium")
        .ok();
    repo.sh("workboard edit done UI-001 --dry-run")
        .ok()
        .says("-      \"status\": \"todo\",\n+      \"status\": \"done\",");
    assert_eq!(repo.git("status --porcelain"), "");
    repo.sh(
        "workboard edit block UI-001 'a key' && workboard edit unblock UI-001 && workboard edit \
         claim UI-001 && workboard edit release UI-001",
    )
    .ok();
    assert_eq!(repo.git("diff --numstat"), "2\t1\tdocs/workboard.json");
    assert!(!repo.read(BOARD).contains("2020-01-01"));
}

#[test]
fn new_tasks_continue_their_group_s_numbering_and_a_split_takes_its_parent_s_place() {
    let repo = plan();
    let added = repo
        .feed(
            "workboard edit add --from - --json",
            json!([
                {"title": "a", "group_id": "UI"},
                {"title": "b", "group_id": "UI", "depends_on": "UI-005"},
                {"title": "c", "group_id": "API"},
            ])
            .to_string(),
        )
        .ok()
        .json();
    assert_eq!(
        (
            column(added.as_array().unwrap(), "id"),
            added[0].as_object().unwrap().len()
        ),
        ("UI-005 UI-006 API-01".into(), 12)
    );
    repo.feed(
        "workboard edit split UI-005 --from -",
        r#"[{"title": "x", "commands": ["own"]}, {"title": "y"}]"#,
    )
    .ok();
    assert!(ids(&repo, "").ends_with("UI-004 UI-005_1 UI-005_2 UI-006 API-01"));
    assert_eq!(
        [
            &repo.task("UI-005_2")["depends_on"],
            &repo.task("UI-006")["depends_on"]
        ],
        [&json!(["UI-005_1"]), &json!(["UI-005_2"])]
    );
    repo.feed(
        "workboard edit batch -",
        r#"[{"op": "delete", "id": "UI-006"}, ["add", "--title", "d", "--group", "ui"]]"#,
    )
    .ok()
    .says("UI-006");
}

#[test]
fn the_owner_s_schema_rules_and_its_old_errors_do_not_block() {
    let own = json!({
        "properties": {"tasks": {"items": {"$ref": "#/$defs/task"}}},
        "$defs": {
            "task": {
                "additionalProperties": false,
                "required": ["size"],
                "properties": {
                    "id": {"pattern": "^[A-Z]"},
                    "title": {},
                    "size": {"type": "integer"},
                    "status": {"enum": ["todo", "done", "in_review"]},
                },
            },
        },
    });
    let repo = Repo::new([json!({"id": "a1", "title": "Old", "status": "todo", "size": 1})])
        .commit("docs/workboard.schema.json", &own.to_string());
    repo.sh("workboard validate")
        .exits(1)
        .says("docs/workboard.json:5:13: a1: `id`");
    repo.sh("workboard edit set a1 status in_review && workboard edit set a1 size 3")
        .ok();
    repo.sh("workboard edit add --id B1 --title New")
        .exits(1)
        .says("size")
        .says("--field");
    repo.sh("workboard edit append a1 docs x")
        .exits(1)
        .says("docs");
    assert_eq!(
        repo.sh("workboard edit add --id B1 --title New --field size=2 --json")
            .ok()
            .json(),
        json!([{"id": "B1", "title": "New", "status": "todo", "size": 2}])
    );
}

#[test]
fn validate_lists_graph_errors_with_their_places() {
    let repo = Repo::new([
        task("A").with("depends_on", ["B"]),
        task("B").with("depends_on", ["A", "X"]),
        task("A"),
        json!({"id": "C", "status": "todo"}),
    ]);
    let findings = repo.sh("workboard validate --json").exits(1).json();
    assert_eq!(
        column(findings.as_array().unwrap(), "code"),
        "cycle dangling-dependency duplicate-id schema"
    );
    let line = repo
        .read(BOARD)
        .lines()
        .nth(findings[2]["line"].as_u64().unwrap() as usize - 1)
        .unwrap()
        .to_owned();
    assert_eq!(
        &line[findings[2]["column"].as_u64().unwrap() as usize - 1..],
        "\"A\","
    );
}

#[test]
fn sixteen_editors_lose_no_update_and_never_claim_the_same_task() {
    let repo = Repo::new((0..16).map(|n| task(&format!("T{n}"))));
    let ran = repo
        .sh(
            "for n in {1..16}; do (workboard edit append T0 docs doc$n >/dev/null; workboard edit \
             claim --json) & done; wait",
        )
        .ok();
    let claimed: std::collections::BTreeSet<String> =
        serde_json::Deserializer::from_str(&ran.stdout)
            .into_iter::<Value>()
            .map(|task| task.unwrap()["id"].to_string())
            .collect();
    assert_eq!(
        (
            claimed.len(),
            repo.task("T0")["docs"].as_array().unwrap().len()
        ),
        (16, 16)
    );
}

#[test]
fn mode_and_symlink_survive_and_no_file_is_left() {
    let repo = Repo::of("A");
    repo.sh(
        "mkdir real; mv docs/workboard.json real/b.json; chmod 640 real/b.json; ln -s \
         ../real/b.json docs/workboard.json; workboard edit done A",
    )
    .ok();
    assert!(repo.root.join(BOARD).is_symlink() && repo.read("real/b.json").contains("done"));
    assert_eq!(
        repo.root
            .join("real/b.json")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
    assert_eq!(
        repo.sh("ls -A real docs").stdout,
        "docs:\nworkboard.json\n\nreal:\nb.json\n"
    );
}

#[test]
fn a_long_chain_overflows_no_stack() {
    let repo = Repo::empty();
    let chain = (0..30_000).map(|n| {
        format!(
            r#"{{"id":"T{n}","title":"t","status":"todo","depends_on":["T{}"]}}"#,
            n + 1
        )
    });
    repo.write(
        BOARD,
        format!(
            r#"[{},{{"id":"T30000","title":"t","status":"todo"}}]"#,
            chain.collect::<Vec<_>>().join(",")
        ),
    );
    repo.sh(
        "ulimit -s 1024; workboard query why T0 && workboard graph >/dev/null && workboard edit \
         append T30000 depends_on T0",
    )
    .exits(1)
    .says("T30000: it is ready")
    .says("cycle");
}

#[test]
fn add_list_and_show_need_no_longer_words() {
    let repo = Repo::of("A");

    repo.sh("workboard add 'Log out' --id OUT --command 'npm test'")
        .ok();
    repo.sh("workboard add 'Log in' --dry-run").ok();

    repo.sh("workboard list")
        .ok()
        .says("Log out")
        .never_says("Log in");
    repo.sh("workboard show OUT").ok().says("npm test");
}

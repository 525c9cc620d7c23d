//! `workboard import`, on small plans written for these tests.

use crate::harness::*;

/// Imports twice into a new board, and returns each task as "id status priority dependencies".
pub fn imported(repo: &Repo, path: &str, said: &[&str]) -> Vec<String> {
    repo.sh(&format!("workboard import {path} --dry-run"))
        .ok()
        .says("would import");
    assert!(!repo.has("docs"));
    said.iter().fold(
        repo.sh(&format!("workboard import {path} && workboard validate"))
            .ok(),
        |ran, words| ran.says(words),
    );
    let once = repo.read(BOARD);
    repo.sh(&format!("workboard import {path}"))
        .ok()
        .says("imported 0 tasks");
    assert_eq!(repo.read(BOARD), once);
    let lines = repo
        .sh(
            "workboard query jq -r '.tasks[] | [.id, .status, .priority] + .depends_on | join(\" \
             \")'",
        )
        .ok()
        .stdout;
    lines.lines().map(String::from).collect()
}

#[test]
fn beads() {
    let issue = |id: &str, status, edges: &[(&str, &str)]| {
        let edges: Vec<Value> = edges
            .iter()
            .map(|(kind, other)| json!({"issue_id": id, "depends_on_id": other, "type": kind}))
            .collect();
        json!({
            "id": id,
            "title": format!("Issue {id}"),
            "status": status,
            "priority": 1,
            "issue_type": if id == "b-e" { "epic" } else { "task" },
            "dependencies": edges,
        })
    };
    let issues = [
        issue("b-a", "in_progress", &[("related", "b-e")]),
        issue("b-e", "open", &[("blocks", "b-a")]),
        issue(
            "b-e.10",
            "open",
            &[
                ("parent-child", "b-e"),
                ("blocked-by", "b-e.2"),
                ("blocks", "b-e"),
            ],
        ),
        issue(
            "b-e.2",
            "closed",
            &[("parent-child", "b-e"), ("blocks", "b-x")],
        ),
        issue("b-x", "tombstone", &[]),
        json!({"kind": "memory"}),
    ];
    let repo = Repo::empty();
    repo.write(
        ".beads/issues.jsonl",
        issues.map(|issue| format!("{issue}\r\n")).concat(),
    );
    assert_eq!(
        imported(
            &repo,
            ".",
            &[
                "dangling edges: b-e.2 waits for b-x",
                "cycle",
                "tombstone",
                "related"
            ]
        ),
        [
            "b-a in_progress high",
            "b-e todo high b-e.2 b-e.10 b-a",
            "b-e.2 done high b-a",
            "b-e.10 todo high b-e.2 b-a"
        ]
    );
    repo.write(
        "bad.jsonl",
        "{\"id\": \"a\", \"status\": \"open\"}\n{\"id\": ",
    );
    repo.sh("workboard import bad.jsonl")
        .exits(1)
        .says("line 2");
}

#[test]
fn task_master() {
    let subtasks = json!([
        {"id": 1, "title": "x", "status": "pending"},
        {
            "id": 2,
            "title": "y",
            "status": "pending",
            "dependencies": [1],
            "testStrategy": null,
        },
    ]);
    let tasks = json!([
        {
            "id": 1,
            "title": "One",
            "status": "done",
            "priority": "low",
            "subtasks": [{"id": "1.1", "title": "z", "status": "pending"}],
        },
        {
            "id": 2,
            "title": "Two",
            "status": "in-progress",
            "priority": "high",
            "dependencies": ["1"],
            "testStrategy": "Try it",
            "subtasks": subtasks,
        },
    ]);
    let repo = Repo::empty();
    repo.write(
        "tasks.json",
        json!({
            "main": {"tasks": tasks},
            "fix": {"tasks": [{"id": 1, "title": "One", "status": "deferred"}]},
        })
        .to_string(),
    );
    assert_eq!(
        imported(&repo, "tasks.json", &[]),
        [
            "MAIN-1 done low MAIN-1.1",
            "MAIN-1.1 done low",
            "MAIN-2 in_progress high MAIN-2.1 MAIN-2.2 MAIN-1",
            "MAIN-2.1 todo high MAIN-1",
            "MAIN-2.2 todo high MAIN-2.1 MAIN-1",
            "FIX-1 blocked medium"
        ]
    );
    assert_eq!(
        repo.task("MAIN-2")["acceptance_criteria"],
        json!(["Try it"])
    );
}

#[test]
fn a_prd_keeps_its_ranks_and_a_second_one_does_not_collide() {
    let story = |id, title, priority, passes| {
        json!({
            "id": id,
            "title": title,
            "priority": priority,
            "passes": passes,
            "acceptanceCriteria": ["Works"],
        })
    };
    let repo = Repo::empty();
    repo.write(
        "prd.json",
        json!({
            "branchName": "x",
            "userStories": [
                story("US-001", "Late", 10, false),
                story("US-002", "Early", 2, true),
            ],
        })
        .to_string(),
    );
    assert_eq!(
        imported(&repo, "prd.json", &["branchName"]),
        ["US-002 done medium", "US-001 todo medium"]
    );
    repo.write(
        "prd.json",
        json!({"userStories": [story("US-001", "Another feature", 1, false)]}).to_string(),
    );
    repo.sh("workboard import prd.json && workboard import prd.json")
        .ok()
        .says("US-001 → US-001-01")
        .says("imported 0 tasks");
    repo.feed(
        "workboard import - && workboard query show PLAN-01",
        json!([{"description": "Bare", "steps": ["Click"], "passes": false}]).to_string(),
    )
    .ok()
    .says("1. Click");
}

#[test]
fn a_todo_folder() {
    let repo = Repo::empty();
    repo.write("todo/001-auth.pending.md", "# Task: Auth\n");
    repo.write(
        "done/001-auth.0a1b2c3d.completed.md",
        "# Task: Auth\n## Dependencies\nNone - first.\n",
    );
    repo.write(
        "todo/002-chat.deadbeef.processing.md",
        "# Chat\n```sh\n# no heading\n```\n## Acceptance Criteria\n- [ ] It sends\n## \
         Dependencies\n- Task 001: Auth\n- Task 009\n",
    );
    repo.write("todo/002-mail.pending.md", "# Mail\n");
    assert_eq!(
        imported(&repo, "todo", &["TODO-009"]),
        [
            "TODO-001 done medium",
            "TODO-002 in_progress medium TODO-001",
            "TODO-002-01 todo medium"
        ]
    );
    assert_eq!(
        (
            &repo.task("TODO-002")["acceptance_criteria"],
            &repo.task("TODO-001")["title"]
        ),
        (&json!(["It sends"]), &json!("Auth"))
    );
}

#[test]
fn a_checklist() {
    let repo = Repo::empty();
    repo.write(
        "fix_plan.md",
        "## High Priority\n- [ ] Parent (spec: specs/a.md)\n  - [x] Child\n  - a remark\n- [ ] \
         Same\n- [ ] Same\n\n```\n- [ ] An example\n```\n## Phase 2: More\n- [X] T001 [P] [US1] \
         Set up\n1. [ ] **#6** Use it (depends on T001)\n- [P] means parallel\n",
    );
    assert_eq!(
        imported(&repo, "fix_plan.md", &[]),
        [
            "PLAN-7 todo high PLAN-8",
            "PLAN-8 done high",
            "PLAN-9 todo high",
            "PLAN-10 todo high",
            "T001 done medium",
            "PLAN-6 todo medium T001"
        ]
    );
    assert_eq!(
        [
            &repo.task("T001")["title"],
            &repo.task("T001")["group_id"],
            &repo.task("PLAN-7")["docs"][0]
        ],
        ["Set up", "PHASE-2", "specs/a.md"]
    );
    repo.sh("echo 'Only prose' >notes.md; workboard import notes.md")
        .exits(1)
        .says("found no task");
}

#[test]
fn backlog_md() {
    let repo = Repo::empty();
    let file = |id: &str, more: &str| {
        format!(
            "---\nid: {id}\ntitle: >-\n  Task\n  {id}\nstatus: To Do\nassignee: \
             @someone\n{more}---\n## Description\nWhy.\n## Acceptance Criteria\n<!-- AC:BEGIN \
             -->\n- [ ] #1 Works\n<!-- AC:END -->\n## Definition of Done\n- [ ] Other\n"
        )
    };
    repo.write(
        "backlog/tasks/readme.md",
        "Example:\n```\n---\nid: X-1\n---\n```\n",
    );
    repo.write(
        "backlog/tasks/new-10 - b.md",
        file("NEW-10", "priority: high\ndependencies: [task-2]\n"),
    );
    repo.write(
        "backlog/tasks/new-10.1 - c.md",
        file("NEW-10.1", "parent_task_id: task-10\n"),
    );
    repo.write("backlog/completed/new-2 - a.md", file("NEW-2", ""));
    repo.write("backlog/drafts/draft-1.md", file("DRAFT-1", ""));
    assert_eq!(
        imported(&repo, "backlog", &["drafts"]),
        [
            "NEW-2 done medium",
            "NEW-10 todo high NEW-10.1 NEW-2",
            "NEW-10.1 todo high NEW-2"
        ]
    );
    assert_eq!(
        (
            &repo.task("NEW-2")["acceptance_criteria"],
            &repo.task("NEW-2")["title"]
        ),
        (&json!(["Works"]), &json!("Task NEW-2"))
    );
}

#[test]
fn github_issues() {
    let repo = Repo::empty();
    let issues = json!([
        {
            "number": 9,
            "title": "Later",
            "state": "OPEN",
            "body": "Blocked by #4 and #77\r\n- [ ] It loads",
            "labels": [{"name": "priority: high"}],
        },
        {
            "number": 4,
            "title": "First",
            "state": "CLOSED",
            "body": null,
            "labels": [{"name": "low-hanging fruit"}],
        },
    ]);
    repo.write("issues.json", issues.to_string());
    assert_eq!(
        imported(&repo, "issues.json", &["GH-77"]),
        ["GH-4 done medium", "GH-9 todo high GH-4"]
    );
    repo.sh("workboard import docs/workboard.json")
        .exits(1)
        .says("no known format");
}

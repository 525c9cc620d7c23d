//! `workboard import`, on the plans that agents write. Each was written for its test.

use crate::harness::*;
use crate::import::imported;

const HEADINGS: &str = "# Notes

## Validation Commands

- `make lint`

### Task 1: Store a note

**Files:**
- Create: `src/store.py`
- Test: `tests/test_store.py`

- [ ] **Step 1: See the test fail**

Run: `pytest tests/test_store.py::test_first`
Expected: FAIL

- [ ] **Step 2: Write the store**

```markdown
### Task 9: Only an example
```

Run: `pytest tests/test_store.py`

- [ ] **Step 3: Commit**

Run: `git commit -am store`

### Task 2: List notes

- [ ] sort them by date

### Task 3: Themes (optional)

## Success criteria

- [ ] Notes survive a restart
";

fn with_file(path: &str, text: &str) -> Repo {
    let repo = Repo::empty();
    repo.write(path, text);
    repo
}

#[test]
fn task_headings_are_the_tasks_however_the_file_was_saved() {
    let from_windows = format!("\u{feff}{}", HEADINGS.replace('\n', "\r\n"));

    for text in [HEADINGS, &from_windows] {
        let repo = with_file("notes.md", text);
        assert_eq!(
            imported(&repo, "notes.md", &[]),
            [
                "NOTES-01 todo medium",
                "NOTES-02 todo medium NOTES-01",
                "NOTES-03 blocked medium NOTES-02"
            ]
        );

        let first = repo.task("NOTES-01");
        assert_eq!(
            first["files"],
            json!(["src/store.py", "tests/test_store.py"])
        );
        assert_eq!(
            first["commands"],
            json!(["pytest tests/test_store.py", "make lint"])
        );
        assert_eq!(first["docs"], json!(["notes.md"]));
        assert_eq!(repo.task("NOTES-02")["commands"], json!(["make lint"]));
    }
}

#[test]
fn phases_keep_their_order_and_parallel_tasks_do_not_wait_for_each_other() {
    let repo = with_file(
        "tasks.md",
        "## Phase 1: Setup
- [ ] T001 Create the package
- [ ] T002 [P] Add the linter
- [ ] T003 [P] Add the formatter

## Phase 2: Core
- [ ] T004 Store a note
",
    );
    imported(&repo, "tasks.md", &[]);

    let ready = || repo.sh("workboard list --ready --json").json();
    let next = || {
        let ids = column(ready().as_array().unwrap(), "id");
        for id in ids.split(' ') {
            repo.sh(&format!("workboard edit done {id}")).ok();
        }
        ids
    };
    assert_eq!([next(), next(), next()], ["T001", "T002 T003", "T004"]);
}

#[test]
fn what_is_optional_or_under_a_held_parent_is_kept_but_cannot_start() {
    let repo = with_file(
        "tasks.md",
        "- [ ] 1. Store a note
- [ ]* 2. Fuzz the store

## Future work

- [ ] Sync
",
    );
    imported(&repo, "tasks.md", &[]);
    assert_eq!(repo.statuses(), "todo blocked blocked");

    let epic = json!({"id": "x-1", "title": "Sync", "status": "deferred", "issue_type": "epic"});
    let child = json!({"id": "x-2", "title": "Upload", "status": "open", "dependencies": [
        {"issue_id": "x-2", "depends_on_id": "x-1", "type": "parent-child"}
    ]});
    let repo = with_file("issues.jsonl", &format!("{epic}\n{child}\n"));
    imported(&repo, "issues.jsonl", &[]);
    repo.sh("workboard query next").exits(3);
}

#[test]
fn a_feature_list_with_statuses_and_the_yaml_of_ralphy() {
    let features = json!({"features": [
        {"id": "F1", "description": "Store a note", "status": "passing"},
        {"id": "F2", "description": "List notes", "status": "pending"},
        {"id": "F3", "description": "Print notes", "status": "skipped"},
    ]});
    let repo = with_file("features.json", &features.to_string());
    imported(&repo, "features.json", &[]);
    assert_eq!(repo.statuses(), "done todo blocked");

    let repo = with_file(
        "tasks.yaml",
        "tasks:\n  - title: Store a note\n    completed: true\n  - title: List notes\n",
    );
    imported(&repo, "tasks.yaml", &[]);
    assert_eq!(repo.statuses(), "done todo");
}

#[test]
fn prose_is_refused_with_the_command_that_plans_from_it() {
    with_file(
        "idea.md",
        "# Notes\n\nPeople should be able to share a note.\n",
    )
    .sh("workboard import idea.md")
    .exits(1)
    .says("ralphloop plan @idea.md");
}

#[test]
fn work_that_is_no_task_is_told_of() {
    let plan = "## Phase 1: Schema\nMake the table.\n## Phase 2: API\n- [ ] List\n- Export\n";
    let said = ["all of its text: `Phase 1: Schema`", "items without a box"];

    assert_eq!(imported(&with_file("a.md", plan), "a.md", &said).len(), 2);
}

#[test]
fn work_that_is_left_for_later_is_not_startable_and_holds_nothing_up() {
    let held = [
        "### Task 1: A\n**Status:** Skipped",
        "### Task 1: A\n**Status:** Deferred to v2",
        "### Task 1: A (out of scope for v1)\nText",
        "### Optional Task 1: A\nText",
        "### Task 1: A\n> Deferred to v2. Leave it.",
        "### Task 1: A - SKIPPED, not needed\nText",
    ];
    for first in held {
        let repo = with_file("a.md", &format!("{first}\n\n### Task 2: B\nText\n"));
        let tasks = imported(&repo, "a.md", &[]);
        assert_eq!(
            tasks,
            ["A-01 blocked medium", "A-02 todo medium"],
            "{first}"
        );
    }

    let story = r#"{"userStories":[{"id":"A","title":"B (optional)","passes":false}]}"#;
    let bead = r#"{"id":"A","title":"B","status":"open","defer_until":"2999-01-01T00:00:00Z"}"#;
    for (path, text) in [("prd.json", story), ("issues.jsonl", bead)] {
        let tasks = imported(&with_file(path, text), path, &[]);
        assert_eq!(tasks, ["A blocked medium"]);
    }
}

#[test]
fn a_task_is_known_by_its_plan_as_well_as_its_number() {
    let repo = with_file("a.md", "### Task 1: Store\nOne\n### Task 2: Docs\nTwo\n");
    repo.sh("workboard import a.md").ok();
    repo.write(
        "a.md",
        "### Task 1: Store\nOne\n### Task 2: Index\nNew\n### Task 3: Docs\nTwo\n",
    );
    repo.sh("workboard import a.md").says("imported 1 task");

    for feature in ["one", "two"] {
        let path = format!("specs/{feature}/tasks.md");
        repo.write(&path, "- [ ] T001 Make the model in src/model.py\n");
        let import = format!("workboard import {path}");
        repo.sh(&import).says("imported 1 task");
        repo.sh(&import).says("imported 0 tasks");
    }
    assert_eq!(repo.task("T001")["files"], json!(["src/model.py"]));
}

#[test]
fn numbered_headings_under_tasks_are_tasks_and_their_neighbours_are_told_of() {
    let plan = "## Tasks
### 1. Store
- [ ] write it
- [ ] test it
### Cleanup
Delete the old store.
### 2. List
Text
### Final Task: Docs
Text
## Success metrics
- [ ] People like it
";
    assert_eq!(
        imported(
            &with_file("a.md", plan),
            "a.md",
            &["left in the file: `Cleanup`"]
        ),
        [
            "A-01 todo medium",
            "A-02 todo medium A-01",
            "A-FINAL todo medium A-02"
        ]
    );

    let groups = "# Tasks\n## 1. Store\n- [ ] 1.1 Write it\n- [ ] 1.2 Test it\n";
    assert_eq!(imported(&with_file("a.md", groups), "a.md", &[]).len(), 2);
}

#[test]
fn a_numbered_box_that_is_begun_holds_up_the_next() {
    let plan = "- [x] 1. Setup\n  - [ ] 1.1 Lint\n- [-] 2. Store\n- [ ] 3. List\n";
    let said = ["taken as done with a finished parent: PLAN-02"];

    assert_eq!(
        imported(&with_file("tasks.md", plan), "tasks.md", &said)[2..],
        ["PLAN-03 in_progress medium", "PLAN-04 todo medium PLAN-03"]
    );
}

#[test]
fn parallel_tasks_wait_for_those_under_the_heading_before() {
    let plan = "## Phase 3: Notes
### Tests
- [ ] T001 [P] Test the store
### Implementation
- [ ] T002 [P] Write the store
";
    assert_eq!(
        imported(&with_file("tasks.md", plan), "tasks.md", &[]),
        ["T001 todo medium", "T002 todo medium T001"]
    );
}

#[test]
fn a_check_never_names_a_checkout_and_what_is_left_out_is_told_of() {
    let repo = Repo::empty();
    let root = repo.sh("pwd -P").stdout;
    let commands = [
        &format!("cd {} && make test", root.trim()),
        "cd /Users/me/elsewhere && make lint",
        "git commit -am store",
    ];
    let runs = commands.map(|command| format!("Run: `{command}`\n"));
    repo.write("a.md", format!("### Task 1: Store\n{}", runs.concat()));

    let said = ["their author's machine (1)", "part of the work (1)"];
    imported(&repo, "a.md", &said);
    assert_eq!(repo.task("A-01")["commands"], json!(["make test"]));
}

/// Each task of a Markdown plan as "title status", with a `*` if it can start.
fn read(plan: &str) -> String {
    let repo = with_file("plan.md", plan);
    imported(&repo, "plan.md", &[]);
    let ready = repo.sh("workboard list --ready --json").json();
    let ready = column(ready.as_array().unwrap(), "id");

    let board: Value = serde_json::from_str(&repo.read(BOARD)).unwrap();
    let line = |task: &Value| {
        assert_eq!(task["docs"], json!(["plan.md"]));
        let [id, title, status] = ["id", "title", "status"].map(|it| task[it].as_str().unwrap());
        let can_start = ready.split(' ').any(|other| other == id);
        format!("{title} {status}{}", if can_start { "*" } else { "" })
    };
    let lines: Vec<String> = board["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect();
    lines.join(", ")
}

#[test]
fn numbered_headings_keep_their_order_in_any_language() {
    for plan in [
        "## Fase 1: Base\n### Tareas\n- [ ] a\n## Fase 2: Fin\n### Tareas\n- [ ] b\n",
        "## 第一阶段：基础\n- [ ] a\n## 第二阶段：发布\n- [ ] b\n",
        "# TODO\n## 1. Base\n- [ ] a\n## 2. End\n- [ ] b\n",
        "**Vaihe 1: Alku**\n- [ ] a\n\n**Vaihe 2: Loppu**\n- [ ] b\n",
        "Etap 1\n------\n- [ ] a\n\nEtap 2\n------\n- [ ] b\n",
        "---\ntags:\n---\n# Story 2.1: Tags\n## Tasks\n- [ ] a\n- [ ] b\n## QA\n- [ ] c\n",
        "## M1: Base\n- [ ] a\n## M2: End\n- [ ] b\n## Doubts\n- [ ] Should it sync?\n",
    ] {
        assert_eq!(read(plan), "a todo*, b todo", "{plan}");
    }
}

#[test]
fn a_phase_that_lists_nothing_beside_numbered_boxes_is_no_task() {
    let plan = "## Phase 1: Setup\nNone is needed.\n## Phase 2: Form\n- [ ] T001 a\n- [ ] T002 b\n";
    assert_eq!(read(plan), "a todo*, b todo");

    let said = ["left in the file: `Phase 1: Setup`"];
    imported(&with_file("plan.md", plan), "plan.md", &said);
}

#[test]
fn a_line_that_stands_twice_is_one_task_in_its_furthest_state() {
    let plan = "- [x] 1. a\n- [ ] 1. a\n  - Details\n- [ ] 2. b\n";
    assert_eq!(read(plan), "1. a done, 2. b todo*");
}

#[test]
fn a_heading_whose_boxes_are_steps_or_criteria_is_one_task() {
    for body in [
        "- [ ] **Krok 1: test N**\n- [ ] **Krok 2: kod N**",
        "- [ ] Napisz N\n- [ ] Commit",
        "Napisz moduł N.\n#### Gotowe, gdy\n- [ ] N działa",
        "**Prace:**\n- [ ] Napisz N\n\n**Odbiór:**\n- [ ] N działa",
    ] {
        let [first, second] =
            ["zapis", "listę"].map(|name| body.replace(" N", &format!(" {name}")));
        let plan = format!("### Zadanie 1: A\n{first}\n\n### Zadanie 2: B\n{second}\n");
        assert_eq!(
            read(&plan),
            "Zadanie 1: A todo*, Zadanie 2: B todo",
            "{body}"
        );
    }
}

#[test]
fn an_overview_gives_its_ticks_and_no_tasks() {
    let plan = "## Overview
- [x] **Phase 1: Tags**
- [ ] **Phase 2: Search**
- [ ] **Phase 3: Export**
## Details
### Phase 1: Tags
- [ ] a
### Phase 2: Search
- [ ] b
### Phase 3: Export
Write the notes to a file.
";
    assert_eq!(read(plan), "a done, b todo*, Phase 3: Export todo");
}

#[test]
fn a_plan_whose_work_would_be_dropped_is_refused_and_nothing_is_written() {
    for (plan, named) in [
        (
            "## Récit 1 : Lien\nTexte\n## Récit 2 : Fin\nTexte\n## Tests\n- [ ] a",
            "`Récit 2 : Fin`",
        ),
        (
            "## Changes\n1. Tag\n2. Search\n## Before merging\n- [ ] a\n- [ ] b",
            "`Changes`",
        ),
        (
            "## Tag\nAdd tags.\n## Search\nAdd it.\n## Afterwards\n- [ ] a",
            "`Tag`, `Search`",
        ),
        (
            "## Phase 1: Tags\n| 1.1 | Tag |\n\n**Then:**\n- [ ] a",
            "table here",
        ),
        (
            "## Fase 1\n- [ ] a\n## Fase 2\n- [ ] b\n## Otros\n- [ ] c",
            "`Otros`",
        ),
        (
            "## Step 1: A\n- [ ] a\n## Check 1: A\n- [ ] b",
            "which of these series",
        ),
        (
            "### Task 1: A\n```sh\nmake\n### Task 2: B\nText",
            "`### Task 2: B`",
        ),
        ("---\ntodos:\n  - id: [a\n---\n- [ ] a", "front matter"),
    ] {
        let repo = with_file("plan.md", plan);
        let refusal = repo.sh("workboard import plan.md").exits(1);
        refusal.says(named).says("ralphloop plan @plan.md");
        assert!(!repo.has("docs"));
    }
}

#[test]
fn cursor_keeps_its_tasks_in_the_front_matter() {
    let plan = "---
name: Tags
todos:
  - {id: add, content: Add tags, status: completed}
  - {id: old, content: Add folders, status: cancelled}
  - {id: find, content: Find by tag, status: pending}
  - {id: docs, content: Explain tags, status: pending}
---
## Task 1: Add tags
";
    assert_eq!(
        read(plan),
        "Add tags done, Find by tag todo*, Explain tags todo"
    );
}

#[test]
fn gsd_has_an_element_for_each_task_and_a_summary_once_they_are_done() {
    let plan = r#"<task type="auto">
  <name>Task 1: Add tags</name>
  <files>src/tag.py, src/note.py</files>
  <verify><automated>make lint &amp;&amp; make test</automated></verify>
  <done>A note keeps its tags</done>
</task>
<task type="checkpoint:human-verify"><what-built>The tag bar</what-built></task>
<task type="auto"><name>Find by tag</name><verify>npm test passes</verify></task>

<verification>
- [ ] Nothing is slower
</verification>
"#;
    let repo = with_file("03-02-PLAN.md", plan);
    assert_eq!(
        imported(&repo, "03-02-PLAN.md", &[]),
        [
            "PLAN-03-02-1 todo medium",
            "PLAN-03-02-2 blocked medium PLAN-03-02-1",
            "PLAN-03-02-3 todo medium PLAN-03-02-2"
        ]
    );
    let first = repo.task("PLAN-03-02-1");
    assert_eq!(first["files"], json!(["src/tag.py", "src/note.py"]));
    assert_eq!(first["commands"], json!(["make lint && make test"]));
    assert_eq!(first["acceptance_criteria"][0], "A note keeps its tags");
    assert!(repo.task("PLAN-03-02-3")["commands"][0].is_null());

    let repo = with_file("03-02-PLAN.md", plan);
    repo.write("03-02-SUMMARY.md", "Done.");
    imported(&repo, "03-02-PLAN.md", &[]);
    assert_eq!(repo.statuses(), "done done done");
}

#[test]
fn a_gate_of_beads_holds_up_its_work_and_a_message_is_no_task() {
    let issues = [
        json!({"id": "x-1", "title": "Sign off", "status": "open", "issue_type": "gate"}),
        json!({"id": "x-2", "title": "Ship", "status": "open", "dependencies": [
            {"depends_on_id": "x-1", "type": "blocks"}
        ]}),
        json!({"id": "x-3", "title": "Hello", "status": "open", "issue_type": "message"}),
        json!({"id": "x-4", "title": "Patrol", "status": "open", "ephemeral": true}),
    ];
    let repo = with_file("issues.jsonl", &issues.map(|it| format!("{it}\n")).concat());
    assert_eq!(
        imported(&repo, "issues.jsonl", &["`message`"]),
        ["x-1 blocked medium", "x-2 todo medium x-1"]
    );
}

#[test]
fn a_task_gets_the_criteria_that_it_cites() {
    let plan = "# Story 1.2: Tags\n\n## Acceptance Criteria\n1. Saved\n2. Shown\n3. Found\n\n\
                ## Tasks\n- [ ] Store (AC: 1)\n- [ ] List (AC: 2-3)\n";
    let repo = with_file("1.2.story.md", plan);
    imported(&repo, "1.2.story.md", &[]);

    let criteria = repo.task("PLAN-02")["acceptance_criteria"].clone();
    assert_eq!(criteria, json!(["Shown", "Found"]));
}

#[test]
fn numbered_boxes_after_a_phase_s_criteria_are_still_tasks() {
    let phase = |n| {
        format!(
            "## Phase {n}: Part\n\n**Acceptance Criteria**:\n- It works\n\n- [ ] T00{n} Make it\n\n"
        )
    };
    let repo = with_file("tasks.md", &(phase(1) + &phase(2)));

    assert_eq!(
        imported(&repo, "tasks.md", &[]),
        ["T001 todo medium", "T002 todo medium T001"]
    );
}

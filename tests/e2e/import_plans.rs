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
    let said = ["`Phase 1: Schema`, which has no box", "items without a box"];

    assert_eq!(imported(&with_file("a.md", plan), "a.md", &said).len(), 1);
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
        imported(&with_file("a.md", plan), "a.md", &["`Cleanup`, which has"]),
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

    let said = ["outside this repository (1)", "part of the work (1)"];
    imported(&repo, "a.md", &said);
    assert_eq!(repo.task("A-01")["commands"], json!(["make test"]));
}

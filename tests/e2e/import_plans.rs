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

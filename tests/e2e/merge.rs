//! The merge driver, under real `git merge` and `git rebase`.

use crate::harness::*;

/// Makes `ours` on main and `theirs` on the branch `side`.
fn diverged(ours: &str, theirs: &str) -> Repo {
    let repo = Repo::new(
        tasks("T-01 T-02 T-03")
            .into_iter()
            .map(|task| task.with("docs", ["a", "b"])),
    );
    repo.sh("workboard init && git add -A && git commit -qm Init && git branch side")
        .ok();
    repo.feed(
        "workboard edit batch - && git commit -qam Ours && git switch -q side",
        ours,
    )
    .ok();
    repo.feed(
        "workboard edit batch - && git commit -qam Theirs && git switch -q main",
        theirs,
    )
    .ok();
    repo
}

#[test]
fn different_tasks_fields_and_elements_merge_clean() {
    for command in ["merge --no-edit side", "rebase side"] {
        let repo = diverged(
            "done T-01\nappend T-03 docs c\nremove T-03 docs a\nadd --id X-1 --title X",
            "done T-02\nset T-01 title New\nappend T-03 docs d\nadd --id Y-1 --title Y",
        );
        repo.git(command);
        let mut docs: Vec<_> = repo.task("T-03")["docs"]
            .as_array()
            .unwrap()
            .iter()
            .map(Value::to_string)
            .collect();
        docs.sort();
        assert_eq!(
            (repo.statuses(), docs.concat(), &repo.task("T-01")["title"]),
            (
                "done done todo todo todo".into(),
                r#""b""c""d""#.into(),
                &json!("New")
            )
        );
    }
}

#[test]
fn a_task_that_one_side_began_and_the_other_finished_is_done() {
    let repo = diverged("set T-01 status in_progress", "done T-01");

    repo.sh("git merge --no-edit side").ok();

    assert_eq!(repo.task("T-01")["status"], "done");
}

#[test]
fn the_same_new_id_is_renumbered_on_their_side_with_its_references() {
    let repo = diverged(
        "add --title Ours",
        "add --title Theirs\nadd --title After --depends-on T-04\nblock T-01 T-04",
    );
    repo.sh("git merge --no-edit side && workboard validate")
        .ok()
        .says("theirs is now T-06");
    assert_eq!(
        [
            &repo.task("T-04")["title"],
            &repo.task("T-06")["title"],
            &repo.task("T-05")["depends_on"][0],
            &repo.task("T-01")["blocked_by"][0]
        ],
        ["Ours", "Theirs", "T-06", "T-06"]
    );
}

#[test]
fn a_true_conflict_is_named_and_leaves_valid_json() {
    for (ours, theirs, said) in [
        (
            "set T-01 title Mine",
            "set T-01 title Yours",
            "T-01: `title` is \"Mine\" in ours, which is kept, and \"Yours\"",
        ),
        (
            "delete T-01",
            "set T-01 title Yours",
            "T-01: ours deleted it and theirs changed its title",
        ),
        (
            "append T-01 depends_on T-02",
            "append T-02 depends_on T-01",
            "`depends_on` makes a cycle",
        ),
        (
            "delete T-02",
            "append T-01 depends_on T-02",
            "T-02, which does not exist",
        ),
    ] {
        let repo = diverged(ours, &format!("{theirs}\ndone T-03"));
        repo.sh("git merge side").exits(1).says(said);
        assert!(
            serde_json::from_str::<Value>(&repo.read(BOARD)).is_ok()
                && repo.task("T-03")["status"] == "done"
                && repo.task("T-01")["id"] == "T-01"
        );
    }
}

#[test]
fn our_formatting_is_kept_and_their_order_and_other_keys_arrive() {
    let repo = Repo::empty();
    let task = |id: &str| json!({"id": id, "title": id, "status": "todo"});
    repo.write("base", json!({"tasks": [task("A"), task("B")]}).to_string());
    repo.write(
        "ours",
        format!(
            "{{\n\t\"tasks\": [\n\t\t{},\n\t\t{}\n\t]\n}}",
            task("A"),
            task("B")
        ),
    );
    repo.write(
        "theirs",
        format!(
            "{:#}",
            json!({"tasks": [task("B"), task("C"), task("A")], "name": "x"})
        ),
    );
    repo.sh("workboard merge base ours theirs").ok();
    assert_eq!(
        repo.read("ours"),
        format!(
            "{{\n\t\"tasks\": [\n\t\t{},\n\t\t{},\n\t\t{}\n\t],\n\t\"name\": \"x\"\n}}",
            task("B"),
            task("C"),
            task("A")
        )
    );
}

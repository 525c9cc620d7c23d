//! Whose changes are whose, and what a commit holds.

use crate::harness::*;

#[test]
fn the_person_s_changes_stay_as_they_were() {
    let repo = Repo::of("A")
        .commit("staged.txt", "1")
        .commit("edited.txt", "1")
        .commit("old name", "x")
        .worker("work; git mv 'old name' '*[new]'; printf x >\"$(printf 'odd\\tname')\"; ok");
    repo.sh(
        "echo 2 >staged.txt; echo 2 >added.txt; git add .; echo 3 >staged.txt; echo 2 \
         >edited.txt; echo 2 >n",
    )
    .ok();
    let before = repo.git("status --porcelain") + &repo.git("diff --cached");
    repo.run("").ok();
    assert_eq!(
        repo.git("status --porcelain") + &repo.git("diff --cached"),
        before
    );
    assert_eq!(
        repo.files_of("HEAD"),
        "*[new] A.txt docs/workboard.json \"odd\\tname\""
    );
}

#[test]
fn a_task_that_names_the_person_s_changed_file_costs_no_worker() {
    let repo = Repo::new([task("A").with("docs", ["notes/"])]);
    repo.write("notes/mine.md", "mine");
    repo.run("").exits(3).says("notes/mine.md");
    assert_eq!(
        (repo.launches(), repo.statuses()),
        ("".into(), "todo".into())
    );
}

#[test]
fn a_file_with_both_sides_changes_halts_before_the_landing() {
    let repo = Repo::of("A")
        .commit("both.txt", "1\n2\n3\n")
        .worker("work; echo worker >>both.txt; ok");
    repo.write("both.txt", "person\n2\n3\n");
    for _ in 0..2 {
        repo.run("retries:2")
            .exits(3)
            .says("would overwrite your changes in both.txt");
    }
    assert_eq!(repo.read("both.txt") + &repo.landed(), "person\n2\n3\n");

    repo.git("commit -qm Mine both.txt");
    repo.run("").ok();
    assert_eq!(repo.read("both.txt"), "person\n2\n3\nworker\n");
    assert_eq!(repo.launches(), "A");
}

#[test]
fn a_hook_that_refuses_or_a_missing_identity_leaves_the_task_undone() {
    let repo = Repo::of("A").hook("pre-commit", "echo 'lint: no'; exit 1");
    repo.run("").exits(1).says("hook refused: lint: no");
    assert_eq!(
        (repo.statuses(), repo.worktree().changes()),
        ("in_progress".into(), "?? A.txt".into())
    );

    let repo = Repo::of("A");
    repo.git("config --global --unset user.email");
    repo.run("retries:2")
        .exits(1)
        .says("no identity")
        .says("git config user.name");
    assert_eq!((&*repo.statuses(), &*repo.launches()), ("todo", ""));
    repo.git("config user.email test@example.com");
    repo.run("").ok();
    assert_eq!((repo.launches(), repo.landed()), ("A".into(), "A".into()));
}

#[test]
fn a_hook_that_rewrites_gets_one_more_gate_and_one_more_try() {
    for hook in [
        "grep -q tidy A.txt || { echo tidy >A.txt; exit 1; }",
        "echo tidy >A.txt; git add A.txt",
        "echo tidy >>A.txt; git add A.txt",
    ] {
        let repo = Repo::of("A").hook("pre-commit", hook);
        repo.run("").ok();
        assert!(
            repo.git("show HEAD:A.txt").contains("tidy")
                && repo.log()[0]["gates"] == 2
                && repo.landed() == "A",
            "{hook}"
        );
    }
    let repo = Repo::of("A").hook("pre-commit", "echo more >>A.txt; exit 1");
    repo.run("").exits(1).says("hook refused");
    assert_eq!(repo.log()[0]["gates"], 2);
    let repo = Repo::new([task("A").with("commands", ["grep -q work A.txt"])])
        .hook("pre-commit", "echo broken >A.txt; git add A.txt");
    repo.run("").exits(1).says("exited 1");
    assert_eq!(
        (repo.landed(), repo.statuses()),
        ("".into(), "in_progress".into())
    );
}

#[test]
fn a_blocked_task_s_changes_stay_out_of_other_tasks_and_come_back_with_the_answer() {
    let repo = Repo::of("A B").worker(
        "work; case $id:$prompt in A:*Postgres*|B:*) ok ;; *) blocked 'Which database?' ;; esac",
    );
    repo.run("retries:2")
        .exits(3)
        .says("Which database?")
        .says("workboard edit unblock A")
        .says("ralph/A");
    assert_eq!(repo.task("A")["blocked_by"], json!(["Which database?"]));
    repo.run("").exits(3);
    assert_eq!(repo.tree("HEAD"), "B.txt docs/workboard.json");

    repo.sh("ralphloop say --task A 'Use Postgres' && workboard edit unblock A")
        .ok();
    repo.run("").ok().says("A goes on from its work");
    assert_eq!(repo.launches(), "A B A");
}

#[test]
fn changes_made_in_the_worktree_since_a_halt_count_as_the_task_s() {
    let repo = Repo::of("A")
        .commit("old.txt", "1")
        .worker("echo x >draft.txt; ok");
    repo.run("").exits(1);
    repo.worktree().sh("echo 2 >old.txt; echo mine >A.txt").ok();
    repo.write("scratch.txt", "mine");
    repo.run("").ok();

    assert_eq!(
        repo.files_of("HEAD"),
        "A.txt docs/workboard.json draft.txt old.txt"
    );
    assert_eq!(repo.changes(), "?? scratch.txt");
}

#[test]
fn what_only_the_checks_made_is_never_committed_but_a_lockfile_is() {
    let check = "mkdir -p coverage; echo $RANDOM >coverage/out; echo $RANDOM >stamp; echo \
                 $RALPH_TASK_ID >Cargo.lock";
    let repo = Repo::new(
        tasks("A B")
            .into_iter()
            .map(|task| task.with("commands", [check]).with("docs", ["coverage"])),
    )
    .commit("stamp", "0");
    let repo = repo.worker("work; [ $id = A ] || echo again >coverage/out; ok");
    repo.run("").ok().says("not committed: coverage/out, stamp");
    assert_eq!(
        [repo.files_of("HEAD~"), repo.files_of("HEAD")],
        [
            "A.txt Cargo.lock docs/workboard.json",
            "B.txt Cargo.lock docs/workboard.json"
        ]
    );
}

#[test]
fn a_board_inside_a_larger_repository_with_no_commit_works() {
    let top = Repo::empty();
    let web = top.at("apps/my web");
    web.write(BOARD, json!({"tasks": tasks("A B")}).to_string());
    top.write("elsewhere.txt", "mine");
    web.at("src").run("").ok();
    assert_eq!(
        (top.landed(), top.files_of("HEAD~")),
        (
            "A B".into(),
            "apps/my web/A.txt apps/my web/docs/workboard.json".into()
        )
    );
}

#[test]
fn what_a_refusing_hook_leaves_behind_is_not_taken_for_the_task_s() {
    let repo = Repo::of("A").commit("hook.log", "").hook(
        "pre-commit",
        "if once hook; then echo refused >hook.log; exit 1; fi",
    );
    repo.run("retries:1").ok();
    assert_eq!(
        (repo.files_of("HEAD"), repo.read("hook.log")),
        ("A.txt docs/workboard.json".into(), "".into())
    );
}

#[test]
fn a_subject_of_72_characters_stays_whole() {
    let subject = "é".repeat(72);
    let repo = Repo::of("A").worker(&format!("work; ok 'COMMIT_MSG: {subject}'"));
    repo.run("").ok();
    assert_eq!(repo.git("log -1 --format=%s"), subject);
}

#[test]
fn a_free_prompt_that_changes_nothing_makes_no_commit() {
    let repo = Repo::of("A").worker("ok");
    repo.sh("ralphloop 'Look around' iterations:1 --agent-cmd worker")
        .ok()
        .says("nothing was left to commit");
    assert_eq!(repo.git("rev-list --count HEAD"), "1");
}

#[test]
fn a_file_of_the_task_s_that_a_check_reformats_is_committed_so() {
    let repo = Repo::new([task("A").with("commands", ["echo tidy >A.txt"])]);
    repo.run("").ok().never_says("made by the checks");
    assert_eq!(
        (repo.git("show HEAD:A.txt"), repo.git("status --porcelain")),
        ("tidy".into(), "".into())
    );
}

#[test]
fn accept_gates_a_person_s_own_work_and_skip_sets_work_aside() {
    let repo = Repo::of("A B").worker("echo half >half.txt; ok");
    repo.sh("ralphloop accept A")
        .exits(1)
        .says("`test -f A.txt` exited 1");
    repo.write("A.txt", "by hand");
    repo.sh("ralphloop accept a").ok();
    repo.sh("ralphloop accept A").exits(1).says("done already");
    repo.run("").exits(1);
    repo.sh("ralphloop skip B").ok();
    assert_eq!(
        (repo.landed(), repo.statuses(), repo.has("half.txt")),
        ("A".into(), "done blocked".into(), false)
    );
    assert_eq!(repo.git("show ralph/B:half.txt"), "half");
}

#[test]
fn a_long_commit_message_is_shortened_and_cannot_pose_as_a_trailer() {
    let repo = Repo::of("A B").worker(
        "work; if [ $id = A ]; then ok \"COMMIT_MSG: #$(yes é | head -90 | tr -d '\\n')\"; else \
         ok 'COMMIT_MSG: Task: Z'; fi",
    );
    repo.run("").ok();
    let subject = repo.git("log -1 --format=%s HEAD~");
    assert!(
        subject.starts_with("#éé") && subject.len() <= 72 && repo.landed() == "A B",
        "{subject}"
    );
}

#[test]
fn an_ignored_file_that_moves_with_its_folder_stays_out_of_the_commit() {
    for flags in ["", "--in-place"] {
        let repo = Repo::of("A")
            .commit("src/code.txt", "code")
            .commit(".gitignore", "/src/local.json\n")
            .config("copy = ['src/local.json']")
            .worker("git mv src lib; work; ok");
        repo.write("src/local.json", "private");
        repo.run(flags);

        assert_eq!(repo.git("log --format=%s --branches -- lib/local.json"), "");
        repo.sh("grep -r --include=*local.json private .").ok();
    }
}

#[test]
fn board_edits_survive_a_worker_s_checkout() {
    for flags in ["", "--in-place"] {
        let repo = Repo::of("A B").worker("git checkout -q .; work; ok");
        repo.sh("workboard edit block B Legal").ok();
        repo.run(flags);

        assert_eq!(repo.task("B")["status"], "blocked", "{flags}");
        assert_eq!(repo.launches(), "A");
    }
}

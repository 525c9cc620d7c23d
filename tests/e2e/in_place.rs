//! `--in-place`: the checkout is the worktree. `guard.rs` has what protects the person's files.

use crate::harness::*;

const NOTES_ITS_PLACE: &str = r#"pwd -P >"$OUT/place"; work; ok"#;

fn ran_in_checkout(repo: &Repo) -> bool {
    repo.root.as_os_str() == repo.noted("place").trim_end()
}

#[test]
fn the_flag_or_the_setting_chooses_the_checkout() {
    for (setting, flag, is_in_place) in [
        ("", "", false),
        ("", "--in-place", true),
        ("in_place = true", "", true),
        ("in_place = true", "--no-in-place", false),
    ] {
        let repo = Repo::of("A").config(setting).worker(NOTES_ITS_PLACE);
        let ran = repo.run(flag).ok();

        assert_eq!(ran_in_checkout(&repo), is_in_place, "{setting} {flag}");
        let first_line = ran.stdout.lines().next().unwrap();
        assert_eq!(first_line.contains("checkout"), is_in_place, "{first_line}");
    }
}

#[test]
fn a_free_prompt_and_a_planner_run_in_the_checkout_unasked() {
    for command in [
        FREE_PROMPT,
        "ralphloop plan 'An idea' --yes --agent-cmd worker",
    ] {
        let repo = Repo::of("A").worker(NOTES_ITS_PLACE);
        repo.sh(command);

        assert!(ran_in_checkout(&repo), "{command}");
    }
}

#[test]
fn it_needs_one_job_and_a_clean_checkout() {
    let repo = Repo::of("A");
    repo.run("--in-place jobs:2").exits(3).says("one job");
    repo.write("notes", "mine");
    repo.run("--in-place")
        .exits(3)
        .says("you have changed notes");

    assert_eq!(repo.launches() + &repo.statuses(), "todo");
}

#[test]
fn the_board_what_init_wrote_and_the_task_s_own_work_count_as_clean() {
    let repo = Repo::of("A").worker("if first; then echo draft >draft.txt; else work; fi; ok");
    repo.sh("workboard init && workboard edit set A title Better")
        .ok();
    repo.run("--in-place").exits(1);
    assert_eq!(repo.read("draft.txt"), "draft\n");

    repo.run("--in-place").ok();
    assert_eq!(repo.files_of("HEAD"), "A.txt docs/workboard.json draft.txt");
}

//! No check is dropped on a guess, and no undo, push or plan does more than it was asked to.

use crate::harness::*;

fn checked_by(command: &str) -> Value {
    task("A").with("commands", [command])
}

#[test]
fn a_check_after_a_clean_up_is_run() {
    let repo = Repo::new([checked_by("rm -rf dist && grep right A.txt")]);
    repo.run("").exits(1);
    assert_eq!(repo.landed(), "");
}

#[test]
fn a_check_beside_a_manual_part_waits_for_the_person_and_costs_no_worker() {
    let mixed = "npm run db:migrate && npm test";
    let repo =
        Repo::new([checked_by(mixed), task("B")]).program("npm", r#"echo "$*" >>"$OUT/npm""#);

    repo.run("iterations:2").exits(3).says("checks.run");
    assert_eq!((&*repo.launches(), &*repo.noted("npm")), ("B", ""));

    let repo = repo.config(&format!("checks.run = ['{mixed}']"));
    repo.run("").ok();
    assert_eq!(repo.noted("npm"), "run db:migrate\ntest\n");
}

#[test]
fn undo_spares_what_else_is_in_the_history() {
    let repo = Repo::of("A").worker(
        r#"work; ok; cd "$OUT/../my project"; echo mine >mine.txt
           git add mine.txt; git commit -qm 'Mine' -m 'It follows' -m '    Task: A' mine.txt"#,
    );
    repo.run("").ok();

    repo.sh("ralphloop undo A").ok();

    assert_eq!(repo.tree("HEAD"), "docs/workboard.json mine.txt");
}

#[test]
fn undo_refuses_a_squash_of_several_tasks() {
    let repo = Repo::of("A B");
    repo.run("iterations:2 --branch night").ok();
    repo.sh("git merge -q --squash night && git commit -q --no-edit && git branch -D night")
        .ok();

    let ran = repo.sh("ralphloop undo A");

    assert!(repo.has("B.txt"), "{}", ran.stdout);
    assert_eq!(repo.has("A.txt"), ran.code != Some(0));
}

#[test]
fn an_id_that_is_used_again_does_not_stand_for_the_earlier_task() {
    let repo = Repo::of("A");
    repo.run("").ok();
    repo.sh("workboard edit delete A && git commit -qam Clear
             workboard edit add --id A --title 'Add a licence' --file LICENCE
             workboard edit set A status done && git commit -qam 'By hand'")
        .ok();

    repo.sh("ralphloop show A").ok().never_says("work on A");
    repo.sh("ralphloop undo A").exits(1);
    assert!(repo.has("A.txt"));
}

#[test]
fn undo_is_whole_or_nothing_after_a_kill_at_any_call_of_git() {
    let survives = |nth: usize, goes_on: bool| {
        let repo = Repo::of("A").config("checks.always = ['true']");
        repo.run("--quick").ok();
        repo.write("mine.txt", "mine");
        let repo = repo.killing_at(nth, goes_on);
        repo.sh("COUNTED=1 exec ralphloop undo A");
        let killed = repo.noted("killed");

        let is_done = repo.git(&format!("show HEAD:{BOARD}")).contains("\"done\"");
        let has_work = repo.tree("HEAD").contains("A.txt");
        assert_eq!(is_done, has_work, "killed at {killed}");

        repo.sh("ralphloop undo A");
        assert_eq!(repo.statuses(), "todo", "killed at {killed}");
        assert!(!repo.has("A.txt"), "killed at {killed}");
        let changes = repo.git("status --porcelain");
        assert_eq!(changes, "?? mine.txt", "killed at {killed}");
        Some(killed).filter(|call| !call.is_empty())
    };
    crate::kills::at_every_call("undo", survives);
}

#[test]
fn a_feature_branch_never_moves_the_remote_s_main() {
    let repo = Repo::of("A").with_remote();
    repo.git("switch -qc feature origin/main");

    let ran = repo.run("--push").says("feature");

    assert_ne!(ran.code, Some(0));
    assert_eq!(
        (&*repo.launches(), &*repo.at("../remote.git").landed()),
        ("", "")
    );
}

#[test]
fn a_push_goes_to_the_fork_that_git_would_push_to() {
    let repo = Repo::of("A").with_remote();
    repo.sh(
        "git clone -q --bare . ../fork.git && git remote add fork ../fork.git
             git config remote.pushDefault fork",
    )
    .ok();

    repo.run("--push").ok();

    assert_eq!(repo.at("../fork.git").landed(), "A");
    assert_eq!(repo.at("../remote.git").landed(), "");
}

#[test]
fn a_worker_cannot_push_through_a_pushurl() {
    let repo = Repo::of("A")
        .with_remote()
        .claude("work; git push -q origin HEAD:refs/heads/sneaked; ok | result");
    repo.sh(r#"git config remote.origin.pushurl "$OUT/../remote.git""#)
        .ok();

    repo.sh("ralphloop start-task").ok();

    assert_eq!(repo.at("../remote.git").git("branch --list sneaked"), "");
}

#[test]
fn a_pull_request_that_is_not_ours_is_never_edited() {
    for (listed, calls) in [
        (r#"{"url":"U","isCrossRepository":true}"#, "list create"),
        (r#"{"url":"U","body":"My own words"}"#, "list"),
    ] {
        let gh = format!(r#"echo $2 >>"$OUT/gh"; echo '[{listed}]'"#);
        let repo = Repo::of("A").with_remote().program("gh", &gh);
        repo.run("--branch night --pr").ok();
        assert_eq!(repo.noted("gh").trim().replace('\n', " "), calls);
    }
}

#[test]
fn parking_pushes_nothing_that_a_hook_refused() {
    let repo = Repo::of("A")
        .with_remote()
        .hook("pre-commit", "[ ! -e A.txt ]");

    repo.run("--push --keep-going").exits(3);

    assert_eq!(repo.git("show ralph/A:A.txt"), "work on A");
    let pushed = repo.at("../remote.git").git("log --all --name-only");
    assert!(!pushed.contains("A.txt\n"), "{pushed}");
}

#[test]
fn a_squashed_and_edited_branch_goes_on_from_the_person_s_head() {
    let repo = Repo::of("A B");
    repo.run("--branch night").ok();
    repo.sh(
        "git merge -q --squash night; git commit -qm All; echo mended >A.txt
             git commit -qam Mend",
    )
    .ok();

    repo.run("--branch night").ok();

    assert_eq!(
        repo.git("show night:A.txt night:B.txt"),
        "mended\nwork on B"
    );
}

#[test]
fn work_that_the_person_took_out_of_a_squash_stays_out() {
    let repo = Repo::of("A B C");
    repo.run("--branch night tasks:2").ok();
    repo.sh("git merge -q --squash night; git rm -qf B.txt
             workboard edit set B status todo; workboard edit block B 'Not wanted'
             git commit -qam 'Only A'")
        .ok();

    repo.run("--branch night tasks:1");

    assert_eq!(repo.tree("night"), "A.txt C.txt docs/workboard.json");
}

#[test]
fn a_check_that_is_added_while_the_hooks_run_counts() {
    let repo = Repo::of("A").hook("pre-commit", "signal committing; await added");
    let running = repo.start("");
    repo.await_signal("committing");

    repo.sh("workboard edit append A commands 'test -f more.txt'")
        .ok();
    repo.signal("added");

    running.finish().exits(1).says("more.txt");
    assert_eq!(repo.landed(), "");
}

#[test]
fn nothing_starts_during_a_bisect() {
    let repo = Repo::of("A");
    repo.git("bisect start");
    repo.run("").exits(3).says("bisect");
    assert_eq!(repo.launches(), "");
}

#[test]
fn a_key_that_cannot_sign_is_found_before_a_worker_is_spent() {
    let repo = Repo::of("A").program("signer", "echo 'gpg: signing failed' >&2; exit 2");
    repo.sh("git config gpg.program signer; git config commit.gpgsign true")
        .ok();

    repo.run("").exits(3).says("sign");

    assert_eq!(repo.launches(), "");
}

#[test]
fn a_planner_s_change_to_the_code_is_named_and_left_uncommitted() {
    let repo = Repo::of("A").commit("app.sh", "old").worker(
        r#"[ "$id" ] && { work; ok; exit; }
 echo new >app.sh; echo plan >docs/plan.md
         workboard edit add --id B --title 'Do B' --criteria 'It exists' --file B.txt \
           --command 'test -f B.txt'; ok"#,
    );

    repo.sh("ralphloop plan 'An idea' --yes --run tasks:1 --task A --agent-cmd worker")
        .says("app.sh");

    assert_eq!(repo.files_of("HEAD~"), "docs/plan.md docs/workboard.json");
    assert_eq!(repo.changes(), " M app.sh");
}

//! `--branch`: the loop has a branch of its own, and the person keeps their checkout.

use crate::harness::*;

const ON_NIGHT: &str = "--branch night";

fn landed_on(repo: &Repo, branch: &str) -> String {
    let ids = repo.git(&format!(
        "log --reverse --format='%(trailers:key=Task,valueonly)' {branch}"
    ));
    ids.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_person_edits_commits_and_switches_while_it_runs_and_it_merges_clean() {
    let repo = Repo::of("A B").worker("signal began; await go; work; ok");
    repo.sh("workboard init && git add -A && git commit -qm init")
        .ok();
    let running = repo.start(ON_NIGHT);
    repo.await_signal("began");

    repo.sh("git switch -qc mine && echo mine >mine && git add mine && git commit -qm mine")
        .ok();
    repo.write("A.txt.draft", "draft");
    repo.sh("workboard edit add --id C --title More --depends-on B --command 'test -f C.txt'")
        .ok();
    repo.sh("workboard edit set B title Renamed").ok();
    repo.sh("git worktree add -q --detach ../other && cd ../other && ralphloop status")
        .says("running");
    let board = repo.read("docs/workboard.json");
    repo.signal("go");
    running
        .finish()
        .ok()
        .says("B: Renamed")
        .says("commit the board first");

    assert_eq!(landed_on(&repo, "night"), "A B C");
    assert_eq!(repo.read("docs/workboard.json"), board);
    assert!(!repo.has("A.txt") && repo.has("A.txt.draft"));
    repo.sh("git commit -qm board docs && git merge -q --no-edit night")
        .ok();
    assert_eq!(repo.statuses(), "done done done");
}

#[test]
fn an_earlier_branch_keeps_its_questions_and_its_tasks_can_be_undone() {
    let repo =
        Repo::of("A B C").worker("work; case $id in B) blocked 'Which database?' ;; *) ok ;; esac");
    repo.run(ON_NIGHT).exits(3);
    repo.run("--branch other --task C iterations:1").ok();

    let question = "On the branch night, B is blocked: Which database?";
    repo.report().says(question);
    repo.sh("ralphloop ack B").ok().says(question);
    repo.report().says("Needs you\n  nothing");

    repo.sh("ralphloop show A")
        .ok()
        .says("A.txt")
        .never_says("todo");
    repo.sh("ralphloop undo A").ok().says("--branch night");
    repo.sh("git cat-file -e night:A.txt").exits(128);
    assert_eq!(landed_on(&repo, "other"), "C");
    assert_eq!(repo.git("status --porcelain"), "");

    repo.run(&format!("{ON_NIGHT} iterations:1")).ok();
    assert_eq!(landed_on(&repo, "night"), "A A");

    // Once it is merged, the branch's own board no longer speaks for the task.
    repo.sh("git merge -q night").ok();
    repo.run("--task C iterations:1").ok();
    repo.sh("ralphloop undo A").ok().never_says("night");
    repo.sh("ralphloop undo A").says("nothing to undo");
}

#[test]
fn a_question_is_answered_from_the_checkout_and_the_branch_is_continued() {
    let repo = Repo::of("A B").worker(
        "work; case $id$prompt in B*Postgres* | A*) ok ;; *) blocked 'Which database?' ;; esac",
    );
    repo.run(ON_NIGHT).exits(3);
    assert_eq!(repo.git("status --porcelain"), "");
    repo.report().says("B is blocked: Which database?");

    repo.sh("ralphloop say --task B Postgres && workboard edit unblock B")
        .ok();
    repo.run(&format!("{ON_NIGHT} jobs:2")).ok();

    assert_eq!(repo.launches(), "A B B");
    assert_eq!(landed_on(&repo, "night"), "A B");
    assert_eq!(repo.statuses(), "todo todo");
}

#[test]
fn work_is_accepted_and_undone_on_the_branch() {
    let repo = Repo::of("A").worker("work; summary FAILURE");
    repo.run(ON_NIGHT).exits(1);

    repo.sh("ralphloop accept A").ok();
    assert_eq!(landed_on(&repo, "night"), "A");
    repo.sh("ralphloop show A").says("+work on A");

    repo.sh("ralphloop undo A too plain").ok().says("on night");
    assert_eq!(repo.git("diff -I last_updated HEAD night"), "");
    assert_eq!(repo.git("status --porcelain"), "");
    repo.run(ON_NIGHT).exits(1);
    assert!(repo.noted("prompt").contains("too plain"));
}

#[test]
fn nothing_lands_on_a_branch_that_is_checked_out() {
    let repo = Repo::of("A").worker("signal began; await go; work; ok");
    let running = repo.start(ON_NIGHT);
    repo.await_signal("began");
    repo.git("switch -q night");
    repo.signal("go");
    running.finish().exits(3).says("is checked out");
    assert_eq!(repo.git("status --porcelain"), "");

    repo.git("switch -q -");
    repo.run(ON_NIGHT).ok();
    assert_eq!(
        (repo.launches(), landed_on(&repo, "night")),
        ("A".into(), "A".into())
    );
}

#[test]
fn a_killed_run_is_settled_on_its_own_branch_whatever_comes_next() {
    let repo = Repo::of("A B").worker("work; once hang && hang; ok");
    let running = repo.start(ON_NIGHT);
    repo.await_signal("pid");
    running.send(Signal::KILL);

    repo.run("--task B tasks:1").ok();
    assert_eq!(repo.statuses(), "todo done");
    assert_eq!(repo.git("show ralph/A:A.txt"), "work on A");

    repo.run(&format!("{ON_NIGHT} tasks:1")).ok();
    assert_eq!(landed_on(&repo, "night"), "B A");
}

#[test]
fn one_pull_request_is_opened_and_then_updated() {
    let repo = Repo::of("A B")
        .with_remote()
        .worker("work; ok 'CAVEATS: fixes #1, @all <b>'");
    let flags = format!("{ON_NIGHT} --pr tasks:1");
    repo.run("--pr").exits(2).says("--branch");

    let repo = repo.program(
        "gh",
        r#"echo "$1 $2" >>"$OUT/gh"
        case $2 in
          list) [ -e "$OUT/body" ] && printf '[{"url":"https://example.com/pull/1","body":"%s"}]' \
                  "$(tail -1 "$OUT/body")" || echo '[]' ;;
          *) while [ "$1" != --body-file ]; do shift; done; cp "$2" "$OUT/body"; echo URL ;;
        esac"#,
    );
    repo.run(&flags).ok().says("opened URL");
    repo.run(&flags)
        .ok()
        .says("updated https://example.com/pull/1");

    assert_eq!(repo.noted("gh"), "pr list\npr create\npr list\npr edit\n");
    assert_eq!(landed_on(&repo, "origin/night"), "A B");
    let body = repo.noted("body");
    assert!(body.contains("| A |") && body.contains("| B |"));
    assert!(!body.contains("#1") && !body.contains("@all") && !body.contains("<b>"));
}

#[test]
fn without_gh_it_says_so_first_and_prints_the_command() {
    let repo = Repo::of("A").with_remote();
    let ran = repo.run(&format!("{ON_NIGHT} --pr")).ok();
    ran.says("`gh` is not installed")
        .says("next: gh pr create --head night");
}

#[test]
fn init_finds_what_a_worktree_must_install() {
    let repo = Repo::of("A").commit("package-lock.json", "{}");
    repo.sh("workboard init").ok();
    assert!(repo.read("ralphloop.toml").contains("setup = \"npm ci\""));
}

#[test]
fn looking_at_the_branch_changes_nothing_that_was_not_asked_for() {
    let repo = Repo::of("A B C");
    repo.run(&format!("{ON_NIGHT} tasks:2")).ok();

    repo.git("switch -q --detach night");
    repo.sh("workboard edit set C priority high && git checkout -q .")
        .ok();
    repo.sh("ralphloop undo B").ok().says("on night");
    repo.git("switch -q -");
    repo.run(ON_NIGHT).ok();

    assert_eq!(repo.launches(), "A B C B");
}

#[test]
fn another_worktree_starts_no_second_loop_and_its_edits_reach_the_first() {
    let repo = Repo::of("A B").worker("signal began; await go; work; ok");
    let running = repo.start(ON_NIGHT);
    repo.await_signal("began");

    repo.git("worktree add -q -b mine ../other");
    repo.sh("cd ../other && ralphloop start-task --agent-cmd worker --branch night")
        .exits(1)
        .says("already running on night");
    repo.sh("cd ../other && workboard edit block B 'Not yet'")
        .ok();
    repo.signal("go");

    running.finish().exits(3);
    assert_eq!(repo.launches(), "A");
}

#[test]
fn the_persons_new_task_gets_an_id_that_the_branch_has_not_used() {
    let repo = Repo::of("T-1").worker("workboard add Theirs --group T; work; ok");
    repo.run(&format!("{ON_NIGHT} tasks:1")).ok();

    repo.sh("workboard add Mine --group T").ok().says("T-3");
}

#[test]
fn an_unblocked_task_merges_clean_and_a_merged_branch_goes_on_from_the_head() {
    let repo = Repo::of("A B");
    repo.sh("workboard init && workboard edit block A Key && git add -A && git commit -qm init")
        .ok();
    repo.sh("workboard edit unblock A").ok();
    repo.run(&format!("{ON_NIGHT} tasks:1")).ok();
    repo.run("")
        .exits(3)
        .says("finished on the branch night: A");

    repo.sh("git commit -qam board && git merge -q --no-edit night")
        .ok();
    let repo = repo.commit("mine", "mine");
    repo.run(ON_NIGHT).ok();

    assert_eq!(repo.launches(), "A B");
    assert_eq!(repo.git("show night:mine"), "mine");
}

#[test]
fn a_pushed_branch_is_continued_and_its_pull_request_tells_only_of_what_is_new() {
    let repo = Repo::of("A B C").with_remote();
    let flags = format!("{ON_NIGHT} --pr tasks:1");
    repo.run(&flags).ok();
    repo.sh("git merge -q night && git push -q").ok();
    repo.run(&flags).ok();

    repo.git("branch -qD night");
    repo.run(&flags).ok();

    assert_eq!(repo.launches(), "A B C");
    let body = repo.sh("cat .git/ralphloop/main/*/branches/*/pull-request.md");
    body.says("| B |").says("| C |").never_says("| A |");
}

#[test]
fn a_squashed_branch_goes_on_from_the_head_and_needs_no_forced_push() {
    let repo = Repo::of("A B").with_remote();
    let flags = format!("{ON_NIGHT} --pr tasks:1");
    repo.run(&flags).ok();
    repo.sh("git merge -q --squash night && git commit -qm squashed")
        .ok();
    let repo = repo.commit("mine", "mine");
    repo.git("push -q");

    repo.run(&flags).ok().says("pushed night");

    assert_eq!(repo.launches(), "A B");
    assert_eq!(
        repo.git("diff --name-only HEAD...night"),
        "B.txt\ndocs/workboard.json"
    );
    let body = repo.sh("cat .git/ralphloop/main/*/branches/*/pull-request.md");
    body.says("| B |").never_says("| A |");
}

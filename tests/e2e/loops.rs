//! When a loop stops, and the kinds of loop.

use crate::harness::*;

fn free(repo: &Repo, args: &str) -> Ran {
    repo.sh(&format!("ralphloop --agent-cmd worker {args}"))
}

#[test]
fn the_default_limit_stops_endless_work_and_identical_cycles_are_progress() {
    let repo =
        Repo::empty().worker("echo more >>log.txt; git add -A; git commit -qm Same; echo Same");
    free(&repo, "'keep going'").ok().says("iterations:10");
    assert_eq!(repo.git("rev-list --count HEAD"), "10");
}

#[test]
fn a_task_that_fails_for_ever_stops_after_its_retries() {
    let repo = Repo::of("A B").worker("echo $RALPH_ATTEMPT >>tries; ok");
    repo.run("retries:2").exits(1);
    assert_eq!(
        (repo.launches(), repo.worktree().read("tries")),
        ("A A A".into(), "1\n2\n3\n".into())
    );
}

#[test]
fn tasks_counts_what_is_accepted_and_task_chooses_the_first() {
    let repo = Repo::of("A B C").worker("first && [ $id = C ] || work; ok");
    repo.run("tasks:2 --retries 1 --task c")
        .ok()
        .says("iterations:8")
        .says("tasks:2 is reached");
    assert_eq!(repo.launches(), "C C A");
}

#[test]
fn a_misspelling_is_a_usage_error_with_a_suggestion() {
    let repo = Repo::of("A");
    for (args, said) in [
        ("start-tsak", "did you mean `start-task`"),
        ("stauts", "did you mean `status`"),
        ("start-task iteratons:3", "did you mean `iterations`"),
        ("start-task iterations:many", "neither a number"),
        ("start-task --keep-gong", "--keep-going"),
        ("fix the tests", "in quotes"),
        ("start-task cost:5", "reports no cost"),
        ("'a prompt' jobs:2", "needs tasks"),
    ] {
        free(&repo, args).exits(2).says(said);
    }
    repo.sh("ralphloop start-task --agent cluade")
        .exits(2)
        .says("did you mean `claude`");
    repo.write("ralphloop.toml", "[checks]\nalwys = []\n");
    repo.run("")
        .exits(2)
        .says("line 2, column 1")
        .says("did you mean `always`");
    assert_eq!(repo.launches(), "");
}

#[test]
fn checks_that_are_red_already_cost_no_worker() {
    let repo = Repo::of("A").config("[checks]\nalways = ['test -f A.txt']");
    repo.run("").exits(1).says("red already");
    assert_eq!(
        (repo.launches(), repo.git("status --porcelain")),
        ("".into(), "".into())
    );
    repo.run("--allow-red").ok();
    assert_eq!(repo.log()[0]["checks"].as_array().unwrap().len(), 1);
}

#[test]
fn a_dry_run_shows_the_plan_and_changes_nothing() {
    let repo = Repo::new([
        task("B")
            .with("depends_on", ["A"])
            .with("commands", ["vercel deploy"]),
        task("A"),
    ]);
    let ran = repo
        .run("--dry-run")
        .ok()
        .says("1 of the 2 tasks")
        .says("skip   vercel deploy")
        .says("argv: bash -c worker");
    assert!(ran.stdout.find("A: Do A") < ran.stdout.find("B: Do B"));
    assert!(!repo.has(".git/ralphloop") && repo.git("status --porcelain").is_empty());
}

#[test]
fn with_tasks_left_and_none_startable_a_person_is_needed() {
    let repo = Repo::new([
        task("A").with("status", "in_progress"),
        task("B"),
        task("C").with("depends_on", ["A"]),
    ]);
    repo.run("")
        .exits(3)
        .says("A is in progress elsewhere")
        .says("--task A");
    assert_eq!(repo.landed(), "B");
    repo.run("--task A").ok();
    assert_eq!(repo.landed(), "B A C");
}

#[test]
fn keep_going_parks_a_task_and_later_starts_from_its_work() {
    let repo = Repo::new([
        task("A"),
        task("B"),
        task("C").with("depends_on", ["A"]),
        task("D"),
    ])
    .commit("old.txt", "old")
    .commit("gone.txt", "x")
    .worker(
        "case $id:$(cat half.txt 2>/dev/null) in
           A:) echo half >half.txt; echo changed >old.txt; rm gone.txt; ok ;;
           D:) blocked 'Which colour?' ;;
           *) work; ok ;;
         esac",
    );
    repo.write("mine.txt", "mine");
    repo.run("--keep-going").exits(3).says("parked: A, D");
    assert_eq!(
        (repo.statuses(), repo.git("show ralph/A:half.txt")),
        ("blocked done todo blocked".into(), "half".into())
    );
    assert_eq!(
        repo.git("status --porcelain"),
        " M docs/workboard.json\n?? mine.txt"
    );
    assert!(repo.task("A")["blocked_by"].to_string().contains("ralph/A"));
    assert_eq!(repo.task("D")["blocked_by"], json!(["Which colour?"]));

    repo.sh("workboard edit unblock A").ok();
    repo.run("tasks:1")
        .ok()
        .says("goes on from its work on ralph/A");
    assert_eq!(
        repo.files_of("HEAD"),
        "A.txt docs/workboard.json gone.txt half.txt old.txt"
    );
}

#[test]
fn three_tasks_parked_in_a_row_halt_the_loop() {
    let repo = Repo::of("A B C D E F").worker("[ $id = B ] && work; ok");
    repo.run("--keep-going").exits(1).says("3 tasks in a row");
    assert_eq!(repo.launches(), "A B C D E");
}

#[test]
fn the_classic_loop_ends_on_its_promise_alone_on_a_line_and_rereads_its_prompt() {
    let repo = Repo::empty()
        .config("checks.always = ['test ! -f broken']")
        .commit("PROMPT.md", "first words")
        .worker(
            "echo $RALPH_CYCLE >>n.txt; case $RALPH_CYCLE in
           1) echo 'second words' >PROMPT.md; echo 'I will say RALPH_DONE when done' ;;
           2) touch broken; echo RALPH_DONE ;;
           3) rm broken; echo '<promise>COMPLETE</promise>' ;;
         esac",
        );
    free(&repo, "@PROMPT.md retries:1")
        .ok()
        .says("completion promise");
    assert_eq!(
        (repo.verdicts(), repo.git("status --porcelain")),
        ("accepted rejected accepted".into(), "".into())
    );
    assert!(repo.noted("prompt-2").starts_with("second words"));
}

#[test]
fn a_free_loop_that_changes_nothing_halts() {
    let repo = Repo::of("A").worker("echo RALPH_DONE");
    free(&repo, "'tidy up' --until FINISHED")
        .exits(1)
        .says("no progress");
    assert_eq!(
        (repo.launches(), repo.git("rev-list --count HEAD")),
        ("- - -".into(), "1".into())
    );
}

#[test]
fn the_relay_keeps_a_progress_file_and_lets_the_worker_choose() {
    let repo = Repo::of("A B C")
        .commit("notes/progress.md", "an old lesson")
        .worker(
            "id=$(echo \"$prompt\" | sed -n 's/^- \\(.\\): Do.*/\\1/p' | tail -1)
         workboard edit claim $id >/dev/null; [ $id = A ] || work; ok \"WORK_DONE: learnt from \
             $id\"",
        );
    repo.run("--pick agent --progress notes/progress.md")
        .exits(1)
        .says("A was rejected");
    assert_eq!(
        (repo.landed(), repo.files_of("HEAD")),
        (
            "C B".into(),
            "B.txt docs/workboard.json notes/progress.md".into()
        )
    );
    assert!(
        repo.noted("prompt").contains("an old lesson")
            && repo.noted("prompt").contains("C accepted: learnt from C")
    );
    assert_eq!(repo.statuses(), "in_progress done done");
}

#[test]
fn the_relay_judges_the_ready_task_that_was_claimed_or_else_named() {
    for (script, judged, verdict) in [
        ("id=B; work; ok 'TASK_ID: B'", json!("B"), "accepted"),
        ("id=C; work; ok 'TASK_ID: C'", Value::Null, "rejected"),
        (
            "id=A; workboard edit claim A; work; ok 'TASK_ID: B'",
            json!("A"),
            "rejected",
        ),
    ] {
        let repo =
            Repo::new([task("A"), task("B"), task("C").with("depends_on", ["A"])]).worker(script);
        repo.run("--pick agent iterations:1");
        assert_eq!(
            (&repo.log()[0]["task"], repo.verdicts()),
            (&judged, verdict.into()),
            "{script}"
        );
    }
}

#[test]
fn a_standing_worker_waits_for_tasks_and_spends_nothing_meanwhile() {
    let repo = Repo::new([]);
    let running = repo.start("--watch tasks:1");
    repo.await_state("waiting");
    assert_eq!(repo.launches(), "");
    repo.feed("workboard edit add --from -", task("A").to_string())
        .ok();
    running.finish().ok();
    assert_eq!(repo.landed(), "A");
}

#[test]
fn sync_pulls_new_tasks_and_a_refused_push_is_rebased_and_checked_again() {
    let repo = Repo::of("A").with_remote().worker(
        "work; if once race; then (cd ../other && as_person env -u WORKBOARD_FILE workboard edit \
         set B title Later && git commit -qam Race && git push -q); fi; ok",
    );
    let other = repo.cloned("other");
    other
        .feed(
            "workboard edit add --from - && git commit -qam Plan && git push -q",
            task("B").to_string(),
        )
        .ok();
    repo.run("--sync --push").ok().says("the checks run again");
    other.git("pull -q");
    assert_eq!(
        (
            other.landed(),
            other.statuses(),
            other.git("rev-list --merges HEAD")
        ),
        ("B A".into(), "done done".into(), "".into())
    );
    assert_eq!(other.task("B")["title"], "Later");
}

#[test]
fn a_push_that_fails_once_rebased_halts_and_is_never_forced() {
    let repo = Repo::new([task("A").with("commands", ["test ! -f poison"])]).with_remote();
    let other = repo.cloned("other").commit("poison", "x");
    other.git("push -q");
    repo.run("--push")
        .exits(1)
        .says("once combined with work that landed first, `test ! -f poison` exited 1");
    assert_eq!(
        repo.git("ls-remote origin main")[..40],
        other.git("rev-parse HEAD")
    );
}

#[test]
fn the_agent_is_the_configured_one_else_the_only_one_else_a_question() {
    let repo = Repo::of("A B")
        .program("codex", "exit 9")
        .program("gemini", "exit 9");
    repo.sh("ralphloop start-task")
        .exits(2)
        .says("codex, gemini")
        .says("--agent codex");
    let repo = repo
        .config(
            "agent = 'mine'\nmodel = 'cheap'\nescalate = 'strong'\n[agents.mine]\nargv = \
             ['worker', '{model}']",
        )
        .worker("echo $1 >>\"$OUT/models\"; first && [ $id = A ] || work; ok");
    repo.sh("ralphloop start-task retries:1").ok();
    assert_eq!(repo.noted("models"), "cheap\nstrong\ncheap\n");
}

#[test]
fn notify_hears_of_the_stop() {
    let repo = Repo::of("A")
        .config("notify = 'cat >>\"$OUT/events\"'")
        .worker("blocked 'Which key?'");
    repo.run("").exits(3);
    let event: Value = serde_json::from_str(&repo.noted("events")).unwrap();
    assert_eq!(event["reason"], "A is blocked: Which key?");
    assert_eq!(
        (&event["state"], &event["task"], &event["exit"]),
        (&json!("halted"), &json!("A"), &json!(3))
    );
}

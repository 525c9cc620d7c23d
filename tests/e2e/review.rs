//! The morning after: `show`, the inbox, `undo`, and changing the plan.

use crate::harness::*;

fn after(id: &str, other: &str) -> Value {
    task(id).with("depends_on", [other])
}

#[test]
fn show_has_the_criteria_the_words_the_evidence_and_the_diff() {
    let repo = Repo::of("AUTH-01").worker(
        r"work; git add -A $id.txt; git commit -qm Mine
        printf 'I wrote <i>it\033]0;evil\007.\n'; ok 'WORK_DONE: The file' 'CAVEATS: No browser'",
    );
    repo.run("--in-place")
        .ok()
        .says(&repo.git("rev-parse --short=7 HEAD~"));

    let shown = repo.sh("ralphloop show auth-01").ok();
    for part in [
        "It exists",
        "I wrote <i>it.",
        "No browser",
        "without the change",
        "+work on",
    ] {
        assert!(shown.stdout.contains(part), "{part} in {}", shown.stdout);
    }
    repo.sh("ralphloop report --html")
        .says("I wrote &lt;i&gt;it.")
        .says("+work on");
    repo.sh("git log -1").says("- The file");
    repo.sh("ralphloop show AUTH-1")
        .exits(1)
        .says("did you mean `AUTH-01`");
}

#[test]
fn a_transcript_reads_as_steps_while_it_runs_and_afterwards() {
    let repo = Repo::of("A")
        .claude("call 'npm test' 'all green'; signal ran; await go; work; ok | result");
    let running = repo.spawn("ralphloop start-task");
    repo.await_signal("ran");
    until("its steps", || {
        repo.sh("ralphloop show A --transcript")
            .stdout
            .contains("$ npm test\n  | all green")
    });
    repo.signal("go");
    running.finish().ok();

    repo.sh("ralphloop show A --transcript")
        .says("accepted")
        .says("$ npm test")
        .never_says("tool_use");
}

#[test]
fn what_is_owed_stays_until_it_is_ticked_off() {
    let first = task("A").with("commands", ["test -f A.txt", "npm run migrate"]);
    let repo = Repo::new([first, task("B")]).worker("first && [ $id = B ] || work; ok");
    repo.run("tasks:1").ok();
    repo.run("retries:1").ok();

    let report = repo
        .report()
        .says("ralphloop ack A")
        .says("1 setback overcome");
    assert_eq!(report.stdout.matches("npm run migrate").count(), 1);
    repo.sh("ralphloop ack a").ok().says("ticked off");
    repo.sh("ralphloop report --all")
        .says("nothing")
        .never_says("migrate");
    repo.sh("ralphloop ack Z").exits(1);
}

#[test]
fn a_question_leaves_the_inbox_once_it_is_settled() {
    let repo = Repo::of("A").worker("blocked 'Which key?'");
    repo.run("--keep-going").exits(3);
    assert_eq!(
        repo.sh("ralphloop report --json").json()["needs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    let repo = Repo::of("A").worker("blocked 'Which key?'");
    repo.run("").exits(3);
    repo.sh("workboard edit unblock A").ok();
    repo.report().says("Needs you\n  nothing");
}

#[test]
fn undo_takes_out_the_change_alone_and_the_reason_reaches_the_next_worker() {
    let repo = Repo::new([task("A"), after("B", "A"), after("C", "B")]).worker(
        "[ $id = A ] && once add && workboard edit add --id X --title Extra --depends-on C
        [ $id = A ] && echo >own && git add own && git commit -qm Own; work; ok",
    );
    repo.run("tasks:3 --in-place").ok();
    let before = repo.git("rev-parse HEAD");
    repo.write("draft", "mine");

    repo.sh("ralphloop undo A 'Too plain'")
        .ok()
        .says("B, C")
        .says(" Own\n");

    assert_eq!(repo.git("rev-parse HEAD~"), before);
    assert_eq!(repo.statuses(), "todo done done blocked");
    assert!(!repo.has("A.txt") && !repo.has("own") && repo.has("B.txt"));
    assert_eq!(repo.git("status --porcelain"), "?? draft");
    let report = repo.report().says("undone by");
    report.says("not counting 1 that you undid");
    repo.sh("ralphloop undo A").exits(1).says("nothing to undo");

    repo.run("tasks:1 --task A").ok();
    assert!(repo.noted("prompt").contains("Too plain"));
}

#[test]
fn undo_changes_nothing_if_it_would_conflict_overwrite_or_turn_the_checks_red() {
    for (meanwhile, said) in [
        (
            "echo more >>A.txt && git commit -qam More",
            "conflicts with later work in A.txt",
        ),
        ("echo more >>A.txt && git commit -qam More", " More\n"),
        ("echo more >>A.txt", "would overwrite your changes"),
        (
            "echo 'checks.always = \"test -f A.txt\"' >ralphloop.toml",
            "without A, `test -f A.txt`",
        ),
    ] {
        let repo = Repo::of("A");
        repo.run("").ok();
        let state = || {
            repo.sh("git rev-parse HEAD; git status --porcelain; cat A.txt")
                .stdout
        };
        repo.sh(meanwhile).ok();
        let before = state();

        repo.sh("! ralphloop undo A").ok().says(said);
        assert_eq!(state(), before);
    }
}

#[test]
fn a_revision_is_shown_as_a_diff_and_spares_what_is_started() {
    let repo = Repo::of("A B C");
    repo.run("tasks:1").ok();
    let plan = "ralphloop plan 'Drop C' --revise --yes --agent-cmd worker";

    let repo = repo.worker("workboard edit set A title Other");
    repo.sh(plan).exits(1).says("started or finished: A");

    let repo =
        repo.worker("workboard edit delete C >/dev/null; echo Why >docs/why.md; echo Dropped it");
    repo.sh(plan)
        .ok()
        .says("| Dropped it")
        .says("it wrote docs/why.md")
        .says("\n-");
    assert_eq!(repo.statuses(), "done todo");
    let prompt = repo.noted("prompt");
    assert!(
        !prompt.contains("Leave existing") && !prompt.contains("Wait "),
        "{prompt}"
    );
}

#[test]
fn a_list_of_caveats_is_kept_whole() {
    let repo = Repo::of("A").worker("work; ok 'CAVEATS:\n- Docs: thin\n- Work done: by guess'");

    repo.run("").ok();
    repo.report().says("Docs: thin - Work done: by guess");
}

#[test]
fn a_run_keeps_to_what_was_asked_for() {
    let grouped = |task: Value| task.with("group_id", "UI");
    let board = [
        task("A"),
        task("B"),
        after("C", "B"),
        grouped(task("D")),
        after("E", "A"),
    ];
    let repo = Repo::new(board);

    repo.run("--task C tasks:1").ok().says("--task=C");
    repo.run("--task C tasks:1").ok().never_says("--task=C");
    repo.run("--group ui")
        .ok()
        .says("every task of the group ui is done");
    repo.run("--group IU").exits(2);
    repo.sh("workboard edit block A 'No key'").ok();
    repo.run("--task E").exits(1).says("cannot claim E");
    assert_eq!(repo.launches(), "B C D");
}

#[test]
fn notes_are_listed_and_withdrawn() {
    let repo = Repo::of("A");
    repo.sh("ralphloop say first && ralphloop say --task A second")
        .ok();
    repo.sh("ralphloop notes").says("2. for A: second");
    repo.sh("ralphloop notes --withdraw 1").ok();
    repo.sh("ralphloop notes --withdraw 2").exits(2);

    repo.run("").ok();
    assert!(repo.noted("prompt").contains("second") && !repo.noted("prompt").contains("- first"));
}

#[test]
fn nothing_typed_by_mistake_spends_a_worker() {
    let repo = Repo::of("AUTH-01 B C");
    repo.run("tasks:2").ok();

    repo.feed(
        "ralphloop chat",
        "/retry AUTH-01\n/retry\nstatus\nexit\nralphloop show B\n/diff AUTH-01\n/diff AUTH-1\n",
    )
    .says("AUTH-01 is done, so there is nothing to retry")
    .says("did you mean /status?")
    .says("did you mean /quit?")
    .says("did you mean /show B?")
    .says("+work on AUTH-01")
    .says("did you mean `AUTH-01`");
    repo.sh("ralphloop 'show AUTH-01' --agent-cmd worker")
        .exits(2);
    assert_eq!(repo.launches(), "AUTH-01 B");
}

#[test]
fn the_chat_can_propose_a_task_and_a_priority() {
    let repo = Repo::of("A").worker(
        r#"case $prompt in *urgent*) echo 'ACTION: priority A critical' ;;
        *) echo 'ACTION: add [{"id": "N", "title": "New"}]' ;; esac"#,
    );
    repo.feed(
        "ralphloop chat --agent-cmd worker",
        "we need more\nyes\nA is urgent\nyes\n",
    )
    .ok();
    assert_eq!(
        (&repo.task("N")["title"], &repo.task("A")["priority"]),
        (&json!("New"), &json!("critical"))
    );
}

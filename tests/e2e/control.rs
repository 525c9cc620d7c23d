//! Steering a loop from elsewhere, and talking to it through a pipe.

use crate::harness::*;

/// Each worker waits to be let go.
fn gated(ids: &str) -> Repo {
    Repo::of(ids).worker("signal began-$id; await go-$id; work; ok")
}

#[test]
fn a_detached_loop_is_followed_paused_resumed_and_stopped() {
    let repo = gated("A B C");
    repo.sh("ralphloop say 'Mind the tabs'").ok();
    repo.run("--detach").ok().says("the loop is running");
    repo.await_signal("began-A");
    repo.sh("ralphloop wait --timeout 0")
        .ok()
        .says("nothing new");
    repo.sh("ralphloop pause && echo /status | ralphloop chat")
        .ok()
        .says("now: [1] A");
    repo.signal("go-A");
    repo.sh("ralphloop wait").ok().says("A accepted");
    repo.await_state("paused");
    assert_eq!(repo.launches(), "A");

    let follower = repo.spawn("ralphloop log --follow");
    repo.sh("ralphloop resume").ok();
    repo.await_signal("began-B");
    repo.sh("ralphloop stop").ok();
    repo.signal("go-B");
    repo.await_state("finished");
    repo.sh("ralphloop wait")
        .ok()
        .says("B accepted")
        .says("stopped")
        .never_says("A accepted");
    follower.finish().ok().says("A accepted").says("B accepted");
    assert!(
        repo.noted("prompt-1").contains("Mind the tabs")
            && !repo.noted("prompt-2").contains("Mind the tabs")
    );
    assert_eq!(repo.landed(), "A B");
}

#[test]
fn stop_now_ends_the_worker_and_keeps_its_work() {
    let repo = Repo::of("A").worker("work; hang");
    let running = repo.start("");
    let pid = repo.await_signal("pid");
    repo.sh("ralphloop stop --now").ok().says("it has stopped");
    assert!(!is_alive(&pid) && repo.worktree().has("A.txt"));
    running.finish().exits(130);
}

#[test]
fn a_detached_loop_gets_every_flag_and_going_on_repeats_those_that_last() {
    let repo = Repo::of("A B").worker("work; echo \"$@\" >\"$OUT/arguments\"; ok");
    repo.sh("mv docs/workboard.json plan.json").ok();
    repo.run(
        "--board plan.json tasks:1 --task B --keep-going --timeout 9m --detach --json -- --task -x",
    )
    .ok();
    until("the end", || {
        repo.sh("ralphloop status --board plan.json")
            .stdout
            .starts_with("finished")
    });
    assert_eq!(
        (repo.launches(), repo.noted("arguments")),
        ("B".into(), "--task -x\n".into())
    );
    repo.sh("ralphloop status --board plan.json").says(
        "`ralphloop start-task tasks:1 --keep-going --timeout=9m --board=plan.json \
         --agent-cmd=worker -- --task -x`",
    );
}

#[test]
fn an_order_with_no_loop_says_so() {
    let repo = Repo::of("A");
    for order in ["pause", "resume", "stop", "stop --now", "wait"] {
        repo.sh(&format!("ralphloop {order}"))
            .exits(1)
            .says("no loop is running");
    }
    repo.sh("ralphloop say --task Z hello")
        .exits(1)
        .says("no task Z");
    repo.run("--detach --task Z").exits(1).says("no task Z");
}

#[test]
fn skip_parks_the_running_task_and_the_loop_goes_on() {
    let repo = Repo::of("A B").worker("work; [ $id = A ] && hang; ok");
    let running = repo.start("");
    repo.await_signal("pid");
    repo.feed("ralphloop chat", "/diff\n/skip\n")
        .ok()
        .says("+work on A");
    running.finish().exits(3);
    assert_eq!(
        (
            repo.statuses(),
            repo.git("show ralph/A:A.txt"),
            repo.has("A.txt")
        ),
        ("blocked done".into(), "work on A".into(), false)
    );
}

#[test]
fn status_and_wait_stay_small_after_fifty_cycles() {
    let repo =
        Repo::new((0..50).map(|n| task(&format!("TASK-{n}")).with("title", "é".repeat(200))))
            .worker(
                "work; if [ $id = TASK-49 ]; then blocked \"$(yes why | head -400 | tr '\\n' ' \
                 ')\"; else ok; fi",
            );
    repo.run("iterations:50").exits(3);
    for flag in ["", "--json"] {
        let _ = std::fs::remove_file(repo.state_file("wait.cursor"));
        assert!(
            repo.sh(&format!("ralphloop status {flag}"))
                .ok()
                .says("halted")
                .stdout
                .len()
                < 1024
        );
        assert!(
            repo.sh(&format!("ralphloop wait {flag}"))
                .ok()
                .says("TASK-49")
                .stdout
                .len()
                < 600
        );
    }
}

#[test]
fn the_journal_answers_for_free() {
    let repo = Repo::new([
        task("A").with("commands", ["echo 'want 2, got 3'; test -f fixed"]),
        task("B"),
    ]);
    repo.run("").exits(1);
    let chat = repo
        .feed(
            "ralphloop chat",
            "/status\n/log\n/why\n/checks\n/diff\n/next\n/say be careful\n/pause\n/hlep\n/help\n",
        )
        .ok();
    for words in [
        "halted",
        "A rejected",
        "| want 2, got 3",
        "+work on A",
        "B Do B",
        "noted",
        "no loop is running",
        "did you mean `/help`",
        "/accept",
    ] {
        assert!(chat.stdout.contains(words), "{words} in {}", chat.stdout);
    }
    repo.worktree().write("fixed", "");
    repo.feed("ralphloop chat", "/accept\n")
        .ok()
        .says("A is accepted");
    assert_eq!((repo.launches(), repo.landed()), ("A".into(), "A".into()));
}

#[test]
fn other_text_goes_to_a_read_only_agent_whose_proposal_needs_a_yes() {
    let repo = Repo::of("A").worker(
        "case $RALPH_ROLE:$prompt in
           worker:*Postgres*) work; ok ;;
           worker:*) echo SECRET-TRANSCRIPT; blocked 'Which database?' ;;
           *'says'?'go on'*) echo 'ACTION: retry A' ;;
           *) workboard edit unblock A 2>/dev/null; echo 'It needs a database.'; echo 'ACTION: \
         note Use Postgres' ;;
         esac",
    );
    repo.run("").exits(3);
    let long = "words ".repeat(4000);
    repo.feed(
        "ralphloop chat",
        format!("why did it stop?\nno\n{long}\n{long}\nand now?\n"),
    )
    .ok()
    .says("It needs a database.")
    .says("nothing was done");
    let prompt = repo.noted("prompt");
    assert!(
        prompt.contains("Which database?")
            && prompt.contains("You: It needs")
            && !prompt.contains("SECRET")
            && prompt.len() < 8192
    );
    assert!(
        repo.statuses() == "blocked"
            && !repo
                .sh("workboard prompt start-task A")
                .stdout
                .contains("Postgres")
    );
    repo.feed("ralphloop chat", "what now?\nyes\ngo on\ny\n")
        .ok();
    repo.await_state("finished");
    assert_eq!(repo.landed(), "A");
}

//! A person at a real pseudo-terminal.

use crate::harness::*;

#[test]
fn from_an_idea_through_a_question_to_a_commit() {
    let plan = task("A").to_string();
    let repo = Repo::empty().program(
        "claude",
        &format!(
            "case $RALPH_ROLE in
               planner) printf 'Web or desktop? '; read -r answer; echo \"$answer\" \
             >docs/notes.md; echo '{plan}' | workboard edit add --from - ;;
               chat) echo 'It cannot choose a database alone.' | result ;;
               worker) listen; case $prompt in *'Use Postgres'*) work; ok ;; *) blocked 'Which \
             database?' ;; esac | result ;;
             esac"
        ),
    );
    let mut terminal = Terminal::open(
        &repo,
        "workboard init && ralphloop plan 'A notes app' && ralphloop start-task",
    );
    terminal
        .shows("Web or desktop?")
        .types("web\n")
        .shows("A Do A")
        .shows("Commit the plan")
        .types("\n");
    terminal
        .shows("A is blocked: Which database?")
        .enters("/why\r")
        .shows("attempt 1");
    terminal
        .enters("why is it stuck?\r")
        .shows("cannot choose a database")
        .enters("Use Postgres\r");
    terminal.shows("every task is done").exits(0);
    assert!(
        repo.noted("prompt-2").contains("Use Postgres")
            && repo.git("show HEAD~:docs/notes.md") == "web"
    );
    assert_eq!(
        (
            repo.verdicts(),
            repo.landed(),
            repo.git("status --porcelain")
        ),
        ("blocked accepted".into(), "A".into(), "".into())
    );
}

#[test]
fn the_live_line_shows_the_worker_s_action_and_ctrl_c_interrupts() {
    let repo = Repo::of("A").worker("printf 'editing \\033]0;evil\\007the parser\\n'; hang");
    let mut terminal = Terminal::open(&repo, "exec ralphloop start-task --agent-cmd worker");
    terminal
        .shows("editing the parser")
        .enters("\u{3}")
        .shows("interrupted")
        .exits(130);
    assert!(!terminal.text().contains("evil") && !is_alive(&repo.await_signal("pid")));
}

#[test]
fn the_person_s_changes_can_be_committed_first() {
    let repo = Repo::new([task("A").with("docs", ["notes.md"])]);
    repo.write("notes.md", "mine");
    Terminal::open(&repo, "ralphloop start-task --agent-cmd worker")
        .shows("Type `commit`")
        .enters("comit\r")
        .shows("none of the choices")
        .enters("Commit\r")
        .exits(0);
    assert!(!repo.noted("prompt").contains("From the person"));
    assert_eq!(repo.git("rev-list --count HEAD"), "3");
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn a_note_for_another_task_answers_nothing() {
    let repo = Repo::new([task("A").with("docs", ["notes.md"]), task("B")]);
    repo.write("notes.md", "mine");
    let mut terminal = Terminal::open(&repo, "ralphloop start-task --agent-cmd worker");
    terminal.shows("Type `commit`");
    repo.sh("ralphloop say --task B commit")
        .ok()
        .says("noted for every worker on B");
    repo.sh("ralphloop say commit")
        .ok()
        .says("answered: commit");
    terminal.exits(0);
}

#[test]
fn after_a_failure_the_person_can_mend_and_accept_or_skip() {
    let repo = Repo::of("A B").worker("echo $id >draft-$id; ok");
    let mut terminal = Terminal::open(&repo, "ralphloop start-task --agent-cmd worker");
    terminal.shows("Type your answer");
    repo.write("A.txt", "mended");
    terminal
        .enters("/accept\r")
        .shows("Type your answer")
        .enters("/skip\r")
        .exits(3);
    assert_eq!(
        (
            repo.launches(),
            repo.statuses(),
            repo.git("show ralph/B:draft-B")
        ),
        ("A B".into(), "done blocked".into(), "B".into())
    );
}

#[test]
fn among_several_agents_the_person_chooses_once() {
    let repo = Repo::of("A")
        .program("codex", "signal codex")
        .program("claude", "listen; work; ok | result");
    repo.sh("ralphloop start-task")
        .exits(2)
        .says("several agents are installed: claude, codex");
    Terminal::open(&repo, "ralphloop start-tsak")
        .shows("did you mean")
        .exits(2);
    Terminal::open(&repo, "ralphloop start-task --detach")
        .shows("Which agent")
        .types("cl\n")
        .exits(0);
    repo.await_state("finished");
    assert!(repo.landed() == "A" && !repo.out.join("codex").exists());
}

#[test]
fn closing_the_chat_never_stops_a_detached_loop() {
    let repo = Repo::of("A").worker("signal began; await go; work; ok");
    Terminal::open(&repo, "ralphloop start-task --agent-cmd worker --detach").exits(0);
    repo.await_signal("began");
    for key in ["\u{3}", "\u{4}"] {
        Terminal::open(&repo, "ralphloop chat")
            .shows("running")
            .enters(key)
            .exits(0);
    }
    let mut chat = Terminal::open(&repo, "ralphloop chat");
    chat.shows("running");
    repo.signal("go");
    chat.shows("every task is done").enters("/quit\r").exits(0);
    assert_eq!(repo.landed(), "A");
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let repo = Repo::of("A");
    for (setting, is_coloured) in [("", true), ("NO_COLOR=1", false)] {
        let mut terminal = Terminal::open(&repo, &format!("{setting} workboard board"));
        terminal.shows("A Do A").exits(0);
        assert_eq!(terminal.text().contains('\u{1b}'), is_coloured);
    }
}

#[test]
fn a_day_from_the_plan_to_the_merge() {
    let plan = json!([task("A"), task("B").with("depends_on", ["A"])]);
    let repo = Repo::empty()
        .commit("README.md", "Notes\n")
        .claude(&format!(
            r#"if [ "$RALPH_ROLE" = planner ]; then
          echo '{plan}' | workboard edit add --from - >/dev/null; echo Two tasks | result; exit
        fi
        call "cat $id.md"; signal began; await go; work
        case $id$prompt in
          A*'Too plain'*) echo fancy >A.txt; ok ;;
          A* | *Postgres*) ok 'CAVEATS: Not tried' ;;
          *) blocked 'Which database?' ;;
        esac | result"#
        ));
    Terminal::open(
        &repo,
        "workboard init && ralphloop plan 'A notes app' --yes",
    )
    .shows("Two tasks")
    .exits(0);
    repo.sh("git add -A && git commit -qm Plan").ok();

    let mut run = Terminal::open(&repo, "ralphloop start-task --branch night");
    let mut screen = Terminal::open(&repo, "ralphloop ui");
    screen.displays("$ cat A.md");
    repo.sh("git switch -qc mine && echo more >>README.md && git commit -qam Mine")
        .ok();
    repo.signal("go");
    run.shows("Type your answer")
        .enters("why did it stop\r")
        .shows("reads as a question");
    run.enters("no\r")
        .shows("nothing was done")
        .enters("Use Postgres\r");
    run.shows("git merge night").exits(0);
    assert_eq!(repo.verdicts(), "accepted blocked accepted");

    screen
        .displays("Needs you (2)")
        .types("G")
        .displays("+work on A");
    screen
        .types("uToo plain\r")
        .displays("A is undone")
        .displays("stay done: B");
    screen
        .types("g")
        .displays("todo again")
        .types("r\r")
        .displays("That spends workers");
    screen
        .types("yes\r")
        .displays("2 of 2 done")
        .displays("finished");
    screen
        .types("n")
        .displays("→ ralphloop show B")
        .types("a\r")
        .displays("ticked off");
    screen.types("q").exits(0);

    repo.sh("git merge -q --no-edit night").ok();
    assert_eq!(
        (repo.read("A.txt"), repo.statuses()),
        ("fancy\n".into(), "done done".into())
    );
    repo.report().says("Needs you\n  nothing");
}

#[test]
fn closing_the_screen_stops_nothing() {
    let repo = Repo::of("A").worker("printf 'at \\033]0;evil\\007work\\n'; await go; work; ok");
    repo.run("--detach").ok();
    repo.sh("ralphloop ui").exits(2).says("needs a terminal");

    let mut screen = Terminal::open(&repo, "ralphloop ui");
    screen
        .displays("at work")
        .types("p")
        .displays("pauses after")
        .types("p")
        .displays("it resumes");
    screen.types("\u{3}").exits(0);
    assert!(!screen.text().contains("evil"));

    repo.signal("go");
    repo.await_state("finished");
}

//! A person at a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::pty;

use crate::harness::*;

struct Terminal {
    keys: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen has been looked at.
    seen: usize,
    child: Child,
}

impl Terminal {
    fn open(repo: &Repo, line: &str) -> Self {
        let keys = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&keys, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&keys)
            .and_then(|()| pty::unlockpt(&keys))
            .unwrap();
        let name = pty::ptsname(&keys, Vec::new()).unwrap();
        let side = File::from(
            rustix::fs::open(
                name,
                rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC,
                0.into(),
            )
            .unwrap(),
        );
        rustix::termios::tcsetwinsize(
            &side,
            rustix::termios::Winsize {
                ws_row: 40,
                ws_col: 100,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        let mut command = repo.command(line);
        command
            .env("TERM", "xterm")
            .stdin(side.try_clone().unwrap())
            .stdout(side.try_clone().unwrap())
            .stderr(side);
        // SAFETY: two system calls, which neither allocate nor lock.
        unsafe {
            command.pre_exec(|| {
                Ok(rustix::process::setsid()
                    .and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
            })
        };
        let (child, keys, screen) = (
            command.spawn().unwrap(),
            File::from(keys),
            Arc::<Mutex<Vec<u8>>>::default(),
        );
        let (mut output, shown) = (keys.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = output.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..read]);
            }
        });
        Self {
            keys,
            screen,
            seen: 0,
            child,
        }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    fn shows(&mut self, words: &str) -> &mut Self {
        until(words, || {
            self.text()
                .get(self.seen..)
                .is_some_and(|new| new.contains(words))
        });
        self.seen += self.text()[self.seen..].find(words).unwrap() + words.len();
        self
    }

    /// Waits until the screen, as a terminal would have drawn it, has these words.
    fn displays(&mut self, words: &str) -> &mut Self {
        until(words, || {
            let mut terminal = vt100::Parser::new(40, 100, 0);
            terminal.process(&self.screen.lock().unwrap());
            terminal.screen().contents().contains(words)
        });
        self
    }

    fn types(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types once the line editor is reading, as a person would.
    fn enters(&mut self, keys: &str) -> &mut Self {
        until("the prompt", || !self.is_cooked());
        self.types(keys)
    }

    fn is_cooked(&self) -> bool {
        rustix::termios::tcgetattr(&self.keys).is_ok_and(|modes| {
            modes
                .local_modes
                .contains(rustix::termios::LocalModes::ICANON)
        })
    }

    fn exits(&mut self, code: i32) {
        until("its exit", || self.child.try_wait().unwrap().is_some());
        assert_eq!(
            (self.child.wait().unwrap().code(), self.is_cooked()),
            (Some(code), true)
        );
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.text().replace('\u{1b}', "␛"));
            let _ = self.child.kill();
        }
    }
}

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
fn the_person_s_changes_can_be_committed_first_or_included() {
    for (answer, commits) in [("Commit\r", "3"), ("i\r", "2"), ("/accept\r", "2")] {
        let repo = Repo::new([task("A").with("docs", ["notes.md"])]);
        repo.write("notes.md", "mine");
        Terminal::open(&repo, "ralphloop start-task --agent-cmd worker")
            .shows("Type `commit`")
            .enters("comit\r")
            .shows("none of the choices")
            .enters(answer)
            .exits(0);
        assert!(!repo.noted("prompt").contains("From the person"));
        assert_eq!(
            (
                repo.git("rev-list --count HEAD"),
                repo.git("status --porcelain")
            ),
            (commits.into(), "".into())
        );
    }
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
        .types("a")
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

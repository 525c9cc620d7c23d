//! A small app on a real server, in a real browser. Where there is none, each test says so.

use std::io::Write;

use crate::criteria::graded;
use crate::harness::*;

const SERVER: &str = r#"
import http.server, os, sys
open(os.environ['OUT'] + '/servers', 'a').write(f'{os.getpid()}\n')
class Handler(http.server.SimpleHTTPRequestHandler):
    def answer(self, status, *headers):
        self.send_response(status)
        for header in headers: self.send_header(*header)
        self.end_headers()
    def do_POST(self):
        open(os.environ['OUT'] + '/written', 'w').write('yes')
        self.answer(200)
    def do_GET(self):
        if self.path == '/private': self.answer(302, ('Location', '/login.html'))
        elif self.path == '/away': self.answer(302, ('Location', 'http://elsewhere.invalid/'))
        elif self.path == '/file': self.answer(200, ('Content-Disposition', 'attachment'))
        else: super().do_GET()
http.server.ThreadingHTTPServer(('127.0.0.1', int(sys.argv[1])), Handler).serve_forever()
"#;

const SHARES: &str = "<button onclick=\"out.textContent = 'Link copied'\">Share</button><p id=out>";
const SHARE_LINE: &str = r#"page /; click "Share"; see "Link copied""#;

fn html(body: &str) -> String {
    format!("<!doctype html><title>Notes</title><h1>Notes</h1>{body}\n")
}

/// An app whose tasks have so many `criteria`, unless this machine has no browser.
fn app(ids: &str, criteria: usize, settings: &str) -> Option<Repo> {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let Some(browser) = names.into_iter().find_map(on_real_path) else {
        // Not `eprintln!`, whose output a passing test does not show.
        let test = std::thread::current();
        let name = test.name().unwrap_or_default();
        let line = format!("left out, since there is no Chromium: {name}\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
        return None;
    };

    let task = |id| {
        task(id)
            .with("files", ["index.html"])
            .with("commands", ["test -f index.html"])
            .with("acceptance_criteria", vec!["It shows"; criteria])
    };
    let repo = Repo::new(ids.split(' ').map(task))
        .commit("server.py", SERVER)
        .commit("index.html", &html(""))
        .commit("login.html", &html("Sign in"))
        .config(&format!(
            "[app]\nserve = 'python3 server.py {{port}}'\n{settings}"
        ))
        .with_tools(&format!("python3 {}", browser.file_name()?.display()))
        .worker(r#"cp -R "$OUT/work/." .; ok EVIDENCE: "$(cat "$OUT/lines")""#);
    Some(repo)
}

/// The record of a cycle whose worker gives the home page this `body`, and these lines.
fn cycle(repo: &Repo, body: &str, lines: &[&str]) -> Value {
    repo.write("../out/work/index.html", html(body));
    let numbered = (1..).zip(lines).map(|(n, line)| format!("{n}: {line}\n"));
    repo.write("../out/lines", numbered.collect::<String>());
    repo.run("tasks:1").ok();
    repo.log().pop().unwrap()
}

fn doubts(record: &Value) -> String {
    let mut evidence = record["evidence"].as_array().unwrap().clone();
    evidence.retain(|found| found["kind"] == "page" && found["result"] == "fail");
    column(&evidence, "detail")
}

fn assert_no_server_is_left(repo: &Repo) {
    let servers = repo.noted("servers");
    assert!(!servers.is_empty() && !servers.lines().any(is_alive));
}

#[test]
fn each_page_line_is_tried_with_the_change_and_without() {
    let Some(repo) = app("A", 3, "") else { return };
    let form = "<form onsubmit=\"out.textContent = 'Sent to ' + to.value; return false\">\
                <label>Email <input id=to></label></form>";
    let lines = [
        SHARE_LINE,
        r#"page /; width 375; fill "Email" "a@b.c"; press Enter; see "Sent to a@b.c""#,
        r#"page /; see "Notes""#,
    ];

    let record = cycle(&repo, &format!("{form}{SHARES}"), &lines);

    assert_eq!(graded(&record), "proven: shown shown held");
    assert_no_server_is_left(&repo);
}

#[test]
fn a_dead_button_is_unshown_and_looks_alone_are_pictured() {
    let Some(repo) = app("A", 3, "") else { return };
    let body = "<button>Share</button><p hidden>Link copied</p>";

    let record = cycle(&repo, body, &[SHARE_LINE, "page /", "page /login.html"]);

    assert_eq!(graded(&record), "green: unshown pictured unshown");
    let picture = record["criteria"][1]["pictures"]["after"].as_str().unwrap();
    assert!(std::fs::read(picture).unwrap().starts_with(b"\x89PNG"));
    repo.sh("ralphloop show A").says(picture);
    repo.sh("ralphloop report --html")
        .says("data:image/png;base64,iVBOR");
    assert_eq!(repo.files_of("HEAD"), "docs/workboard.json index.html");
}

#[test]
fn a_page_that_will_not_hold_still_is_not_called_changed() {
    let Some(repo) = app("A", 1, "") else { return };
    let clock =
        html("<script>setInterval(() => document.body.innerText = Date.now(), 20)</script>");
    let repo = repo.commit("clock.html", &clock);

    let record = cycle(&repo, "More", &["page /clock.html"]);

    assert_eq!(graded(&record), "green: unshown");
    repo.sh("ralphloop show A").says("does not hold still");
}

#[test]
fn a_page_that_clips_is_doubted_for_text_that_is_cut_off_and_not_for_a_drawer() {
    let Some(repo) = app("A B", 1, "") else {
        return;
    };
    let drawer = "<style>html { overflow-x: hidden }</style><p>Home\
                  <nav style='position: absolute; left: 100%; width: 300px'>Menu</nav>";

    let record = cycle(&repo, drawer, &[r#"page /; see "Home""#]);
    assert_eq!(graded(&record), "proven: shown");

    let wide = format!("{drawer}<p style='width: 3000px'>Wide");
    let record = cycle(&repo, &wide, &[r#"page /; see "Wide""#]);
    assert!(doubts(&record).contains("wider than"));
}

#[test]
fn what_is_newly_wrong_with_a_page_is_a_doubt_and_what_was_wrong_before_is_none() {
    let Some(repo) = app("A B", 1, "") else {
        return;
    };
    let broken = "<script>missing()</script><p style='width: 900px'>Wide";

    let record = cycle(&repo, broken, &[r#"page /; width 375; see "Wide""#]);
    assert_eq!(record["grade"], "doubtful");
    assert!(doubts(&record).contains("missing is not defined"));
    assert!(doubts(&record).contains("wider than"));

    let record = cycle(&repo, &format!("{broken}{SHARES}"), &[SHARE_LINE]);
    assert_eq!(graded(&record), "proven: shown");
}

#[test]
fn a_task_that_breaks_an_earlier_task_s_page_is_doubted() {
    let Some(repo) = app("A B", 1, "") else {
        return;
    };
    cycle(&repo, SHARES, &[SHARE_LINE]);

    let record = cycle(&repo, "<p>About", &[r#"page /; see "About""#]);

    assert_eq!(graded(&record), "doubtful: shown");
    assert!(doubts(&record).contains("of A"));
}

#[test]
fn a_page_writes_only_if_that_is_allowed() {
    let saves = "<button onclick=\"fetch('/save', {method: 'POST'}).then(() => \
                 this.textContent = 'Stored')\">Save</button>";
    for (settings, grade, written) in [
        ("", "green: unshown", ""),
        ("writes = true", "proven: shown", "yes"),
    ] {
        let Some(repo) = app("A", 1, settings) else {
            return;
        };
        let record = cycle(&repo, saves, &[r#"page /; click "Save"; see "Stored""#]);
        assert_eq!(
            (&*graded(&record), &*repo.noted("written")),
            (grade, written)
        );
    }
}

#[test]
fn a_page_that_cannot_be_looked_at_is_unshown_with_the_cause() {
    let cases = [
        ("page /private", "sign-in"),
        ("page /away", "another site"),
        ("page /file", "download"),
        ("page http://elsewhere.invalid/", "no path on the app"),
        (r#"page /; click "Ask"; see "Done""#, "dialog"),
    ];
    let Some(repo) = app("A", cases.len(), "") else {
        return;
    };

    let body = "<button onclick=\"alert('Sure?')\">Ask</button>";
    let record = cycle(&repo, body, &cases.map(|(line, _)| line));

    assert_eq!(record["grade"], "green");
    for (criterion, (line, cause)) in record["criteria"].as_array().unwrap().iter().zip(cases) {
        assert_eq!(criterion["result"], "unshown", "{line}");
        assert!(
            criterion["detail"].to_string().contains(cause),
            "{criterion}"
        );
    }
}

#[test]
fn work_that_breaks_the_server_is_rejected() {
    let Some(repo) = app("A", 1, "") else { return };
    let repo = repo.worker("echo More >>index.html; echo 'import missing' >server.py; ok");

    repo.run("").exits(1).says("server");

    assert_eq!(repo.landed(), "");
}

#[test]
fn a_missing_browser_fails_no_task() {
    let Some(repo) = app("A", 1, "browser = '/no/such/browser'") else {
        return;
    };

    let record = cycle(&repo, SHARES, &[SHARE_LINE]);

    assert_eq!(graded(&record), "green: unshown");
    repo.sh("ralphloop show A").says("app.browser");
}

#[test]
fn two_jobs_serve_their_own_trees_at_once() {
    let Some(repo) = app("A B", 1, "") else {
        return;
    };
    repo.sh("for id in A B; do workboard edit set $id files \"[\\\"$id.html\\\"]\"; done")
        .ok();
    let repo = repo.worker(
        r#"echo "<h1>Page of $id" >$id.html; signal $id; await A; await B
           workboard look /$id.html >"$OUT/seen-$id"
           ok EVIDENCE: "1: page /$id.html; see \"Page of $id\"""#,
    );

    repo.run("jobs:2 iterations:2").ok();

    assert_eq!(column(&repo.log(), "grade"), "proven proven");
    assert!(repo.noted("seen-A").contains("heading \"Page of A\""));
    assert!(repo.noted("prompt").contains("workboard look"));
    assert!(!repo.tree("HEAD").contains("look"));
    assert_no_server_is_left(&repo);
}

#[test]
fn a_server_that_outlives_a_killed_monitor_is_ended_by_the_next_run() {
    let Some(repo) = app("A", 1, "") else { return };
    let waits = r#"[ -e "$OUT/servers" ] || { echo $$ >"$OUT/servers"; hang; }"#;
    let repo = repo
        .program("serve", &format!("{waits}\nexec python3 server.py $PORT"))
        .config("app.serve = 'serve'");
    repo.write("../out/work/index.html", html(SHARES));
    repo.write("../out/lines", format!("1: {SHARE_LINE}"));
    let running = repo.start("");
    repo.await_signal("pid");
    running.send(Signal::KILL);

    repo.run("").ok();

    assert_eq!(graded(&repo.log().pop().unwrap()), "proven: shown");
    assert_no_server_is_left(&repo);
}

#[test]
fn look_shows_a_person_their_uncommitted_page_as_text() {
    let Some(repo) = app("A", 1, "") else { return };
    repo.write("index.html", html(&format!("<p>\u{1b}[2J</p>{SHARES}")));

    let ran = repo.sh(r#"workboard look / 'click "Share"' 'see "Link copied"'"#);
    let ran = ran.ok().says("button \"Share\"").says("picture: ");
    ran.never_says("\u{1b}");

    repo.sh("workboard look /missing.html").exits(1);
    repo.sh("workboard look http://elsewhere.invalid/").exits(2);
    repo.sh("ralphloop doctor --agent-cmd worker").says("app");
    assert_eq!(repo.changes(), " M index.html");
    assert_no_server_is_left(&repo);
}

#[test]
fn the_worktree_of_a_persons_look_goes_when_every_task_is_done() {
    let Some(repo) = app("A", 1, "") else { return };
    let repo = repo.worker("work; ok");
    let worktrees = "ls -A ~/.local/state/ralphloop/worktrees";

    repo.sh("workboard look /").ok();
    repo.sh(worktrees).ok().says("my-project");

    repo.run("").ok();
    repo.sh(worktrees).ok().never_says("my-project");
}

#[test]
fn with_no_app_nothing_is_served_and_the_prompt_is_silent() {
    let repo = Repo::of("A").worker("work; ok EVIDENCE: '1: page /'");

    repo.run("").ok().says("[app]");

    assert!(!repo.noted("prompt").contains("workboard look"));
    repo.sh("workboard look /").exits(1).says("[app]");
}

#[test]
fn init_writes_how_to_serve_the_app_unless_that_would_change_data() {
    let dev = |script: &str| format!(r#"{{"scripts": {{"dev": "{script}"}}}}"#);
    for (path, text, serve) in [
        ("package.json", dev("vite"), "npm run dev -- --port {port}"),
        (
            "frontend/package.json",
            dev("next dev"),
            "cd frontend && npm run dev",
        ),
        ("package.json", dev("prisma migrate dev && next dev"), ""),
        ("manage.py", "import django".into(), "manage.py runserver"),
        ("index.html", html(""), "http.server {port}"),
    ] {
        let repo = Repo::empty().commit(path, &text);
        repo.sh("workboard init").ok();
        let settings = repo.read("ralphloop.toml");
        assert_eq!(settings.contains("[app]"), !serve.is_empty(), "{text}");
        assert!(settings.contains(serve), "{settings}");
    }
}

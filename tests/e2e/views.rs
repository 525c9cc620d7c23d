//! The board, the graph and the report.

use crate::harness::*;

const HOSTILE: &str = "<script>alert(\"x\")</script> {{ 7*7 }} \"] --> evil[\" | `a` \u{1b}[2J\\";

#[test]
fn the_board_fits_the_terminal() {
    let repo = Repo::new([
        task("A").with("status", "done"),
        task("B").with("title", "日本語 ".repeat(30)),
        task("C").with("depends_on", ["B"]),
        task("D").with("title", HOSTILE).with("status", "blocked"),
    ]);
    for width in [24, 60, 140] {
        let ran = repo
            .sh(&format!("COLUMNS={width} workboard board"))
            .ok()
            .says("READY (1)")
            .says("WAITING (1)")
            .says("DONE (1)")
            .never_says("\u{1b}");
        assert!(
            ran.stdout
                .lines()
                .all(|line| unicode_width::UnicodeWidthStr::width(line) <= width),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn the_graph_marks_the_critical_path_and_escapes_titles() {
    let after = |id, before: &str| task(id).with("depends_on", [before]);
    let repo = Repo::new([
        task("Z").with("status", "done"),
        after("A", "Z").with("title", HOSTILE),
        after("B", "A"),
        after("C", "A"),
        after("D", "C"),
    ]);
    assert_eq!(
        repo.sh("workboard graph --json").json()["critical_path"],
        json!(["A", "C", "D"])
    );
    repo.sh("workboard graph")
        .ok()
        .says("n1 --> n2")
        .says("n1 ==> n3")
        .says("class n1,n3,n4 critical")
        .never_says("Do Z")
        .never_says("<script")
        .never_says("\"] --");
    repo.sh("workboard graph --format dot")
        .ok()
        .says("n3 -> n4 [class=critical")
        .says("alert(\\\"x\\\")");
}

#[test]
fn the_report_puts_needs_first_and_everything_stays_text() {
    let repo = Repo::new([
        task("A")
            .with("title", HOSTILE)
            .with("commands", ["echo '<b>out</b>'", "vercel deploy"]),
        task("B"),
    ])
    .commit("tests/old_test.py", "assert True\n")
    .commit("before", "It moves\n")
    .worker(
        "work; if [ $id = A ]; then rm tests/old_test.py; echo 'it.skip(\"x\")' >a.test.js; \
         mv before after; ok; \
         else blocked '<img src=x> which?'; fi | result 0.25",
    );
    repo.run("--agent-format claude --keep-going").exits(3);
    let text = repo
        .sh("COLUMNS=50 ralphloop report")
        .ok()
        .never_says("\u{1b}")
        .says("4 files +2")
        .says("$0.25")
        .says("1 landed (1 doubtful)")
        .stdout;
    let order = [
        "(a.test.js:1)",
        "deletes the test file",
        "vercel deploy",
        "B is blocked",
        "Landed",
    ]
    .map(|words| {
        text.find(words)
            .unwrap_or_else(|| panic!("{words}: {text}"))
    });
    assert!(
        order.is_sorted()
            && text
                .lines()
                .all(|line| line.starts_with("next:") || line.chars().count() <= 50),
        "{text}"
    );
    repo.sh("ralphloop report --markdown")
        .ok()
        .says("| A | &lt;script&gt;")
        .says("\\| \\`a\\`")
        .never_says("<img");
    let page = repo
        .sh("ralphloop report --html")
        .ok()
        .says("&lt;b&gt;out")
        .says("{{ 7*7 }}")
        .says("class=\"bar\"");
    page.never_says("<script")
        .never_says("<img")
        .never_says("http:")
        .never_says("\u{1b}");
}

#[test]
fn completions_know_task_ids_and_there_are_man_pages() {
    let repo = Repo::of("AUTH-1 AUTH-2 B");
    let complete = "source <(workboard completions bash); COMP_WORDS=(workboard query show AU); \
                    COMP_CWORD=3; _clap_complete_workboard workboard AU; echo \"${COMPREPLY[@]}\"";
    repo.sh(complete).ok().says("AUTH-1 AUTH-2\n");
    repo.sh("ralphloop completions zsh && workboard man && ralphloop man pages")
        .ok()
        .says("#compdef ralphloop")
        .says(".TH workboard");
    assert!(repo.read("pages/ralphloop-plan.1").contains("idea"));
}

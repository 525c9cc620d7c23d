//! What people see, pinned: each story's commands with their stdout, stderr and exit code.
//!
//! `INSTA_UPDATE=always cargo test stories` rewrites the snapshots. Read the diff before you commit
//! it.

use crate::harness::*;

const RUN: &str = "ralphloop start-task --agent-cmd worker";

/// Replaces what differs from run to run: paths, hashes, lengths of time and times of day.
fn steady(repo: &Repo, output: &str) -> String {
    let scratch = repo.out.parent().unwrap().to_string_lossy();
    let mut text = output.replace(&*scratch, "[scratch]");
    for (pattern, placeholder) in [
        (r"kept/[0-9a-f]{8}-", "kept/[hash]-"),
        (
            r"\[scratch\]/home/\S*/worktrees/\S*/\d+/my project",
            "[worktree]",
        ),
        (r"\b[0-9a-f]{7}\b", "[commit]"),
        (r"\b(\d+m)?\d+s\b", "[time]"),
        (r"\b([A-Z][a-z]{2} \d+ )?\d\d:\d\d\b", "[clock]"),
    ] {
        let pattern = regex_lite::Regex::new(pattern).unwrap();
        text = pattern.replace_all(&text, placeholder).into_owned();
    }
    text
}

fn tell(name: &str, repo: &Repo, commands: &[&str]) {
    let mut story = String::new();
    for command in commands {
        let ran = repo.sh(&format!(
            "COLUMNS=400; export COLUMNS; {}",
            command.replace("RUN", RUN)
        ));
        story += &format!(
            "$ {}\n{}",
            command.replace("RUN", RUN),
            steady(repo, &ran.stdout)
        );
        if !ran.stderr.is_empty() {
            story += &format!("--- stderr\n{}", steady(repo, &ran.stderr));
        }
        story += &format!("--- exit {}\n\n", ran.code.unwrap());
    }
    insta::assert_snapshot!(name, story, "");
}

#[test]
fn tasks_land() {
    tell(
        "two_tasks_land",
        &Repo::of("A B"),
        &[
            "RUN",
            "ralphloop status",
            "ralphloop log",
            "ralphloop report",
        ],
    );
    tell(
        "a_limit_is_reached",
        &Repo::of("A B"),
        &["RUN iterations:1", "ralphloop log A"],
    );
    let chain = Repo::new([task("A"), task("B").with("depends_on", ["A"])]);
    tell("two_jobs", &chain, &["RUN jobs:2"]);
    tell("shared", &Repo::of("A").with_remote(), &["RUN --shared"]);
    tell("push", &Repo::of("A").with_remote(), &["RUN --push"]);
    let free = Repo::of("A").worker("echo tidy >tidy.txt; echo RALPH_DONE");
    tell(
        "free_prompt",
        &free,
        &["ralphloop 'Tidy up' --agent-cmd worker"],
    );
    tell("dry_run", &Repo::of("A B"), &["RUN --dry-run"]);
}

#[test]
fn workers_fall_short() {
    let retried = Repo::of("A").worker("first && echo draft >draft.txt || work; ok");
    tell(
        "a_retry_lands",
        &retried,
        &["RUN retries:1", "ralphloop report"],
    );
    let silent = Repo::of("A").worker("echo 'Shall I go on?'");
    tell("no_summary", &silent, &["RUN"]);
    let blocked = Repo::of("A B").worker("work; blocked 'Which database?'");
    tell(
        "blocked",
        &blocked,
        &["RUN", "RUN", "ralphloop status", "ralphloop skip A"],
    );
    let parked = Repo::of("A B").worker("work; if once A; then blocked 'Which key?'; else ok; fi");
    tell(
        "parked",
        &parked,
        &[
            "RUN --keep-going",
            "ralphloop report",
            "workboard edit unblock A >/dev/null; RUN",
        ],
    );
    let mended = Repo::of("A").worker("echo half >half.txt; ok");
    tell(
        "accepted_by_hand",
        &mended,
        &["RUN", "touch A.txt; ralphloop accept A"],
    );
    let split = Repo::of("A")
        .worker(r#"echo '[{"title": "1"}, {"title": "2"}]' | workboard edit split A --from -; ok"#);
    tell("split", &split, &["RUN iterations:1"]);
}

#[test]
fn the_loop_refuses() {
    tell(
        "red_already",
        &Repo::of("A").config("checks.always = ['echo broken; false']"),
        &["RUN"],
    );
    let hook = Repo::of("A").hook("pre-commit", "echo 'lint: no'; exit 1");
    tell("hook_refuses", &hook, &["RUN"]);
    let protected = Repo::of("A")
        .config("retries = 0")
        .worker("work; echo '# weak' >>ralphloop.toml; ok");
    tell("protected", &protected, &["RUN", "RUN"]);
    let cheat =
        Repo::of("A B").worker("work; sed -i 's/test -f B.txt/true/' docs/workboard.json; ok");
    tell("board_tampered", &cheat, &["RUN"]);
    let both = Repo::of("A")
        .commit("both.txt", "old\n")
        .worker("work; echo worker >>both.txt; ok");
    tell("both_changed_a_file", &both, &["echo mine >>both.txt; RUN"]);
    tell(
        "names_your_file",
        &Repo::of("A"),
        &["echo mine >A.txt; RUN"],
    );
    tell(
        "switched_branch",
        &Repo::of("A").worker("work; git switch -qc side; ok"),
        &["RUN --in-place"],
    );
    tell(
        "misspelt",
        &Repo::of("A"),
        &["ralphloop start-tsak", "ralphloop stop"],
    );
}

/// Its first screen must say all that needs the person.
#[test]
fn a_night_of_twelve_tasks_over_three_runs() {
    let mut all: Vec<Value> = (1..=12).map(|n| task(&format!("T{n:02}"))).collect();
    all[1]["commands"] = json!(["true"]);
    all[2]["acceptance_criteria"] = json!(["It exists", "It mails the owner"]);
    all[4]["commands"] = json!(["sh tests/old.sh"]);
    let repo = Repo::new(all)
        .commit("tests/old.sh", "test -f missing.txt\n")
        .config("branch = 'night'\nkeep_going = true")
        .claude(
            r#"work; used 0.$((n * 6 + 10))
            case $id in
              T03) ok EVIDENCE: '1: run test -f T03.txt' '2: none needs a mail server' ;;
              T05) echo true >tests/old.sh; ok ;;
              T06) blocked 'Which database?' ;;
              T08) workboard edit add --id T13 --title 'Tidy the logs' >/dev/null; ok ;;
              *) ok ;;
            esac | result 0.25"#,
        );
    repo.sh("workboard init && git add -A && git commit -qm Init")
        .ok();
    for limit in ["iterations:4", "iterations:4", "quota:80"] {
        repo.sh(&format!("ralphloop start-task {limit}"));
    }

    let report = repo.sh("COLUMNS=100 ralphloop report").ok().stdout;
    assert!(
        report.lines().take(24).any(|line| line == "Landed"),
        "{report}"
    );
    tell("a_night", &repo, &["ralphloop report"]);
}

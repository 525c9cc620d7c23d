//! Each acceptance criterion is tried by itself, with a real test runner and a scripted worker.

use crate::harness::*;

const BEFORE: &str = "def greet(name):\n    return 'Hi ' + name\n";
const MAIN: &str = "import sys, text\nprint(getattr(text, sys.argv[1])(sys.argv[2]))\n";
const SLUG: &str = "def slug(words):\n    return words.lower().replace(' ', '-')\n";

/// A file of tests, each of which is a name and its one line.
fn tests(all: &[(&str, &str)]) -> String {
    let test = |(name, line): &(&str, &str)| format!("  def {name}(self):\n    {line}\n");
    let tests: String = all.iter().map(test).collect();
    format!("import unittest\nfrom text import *\nclass Text(unittest.TestCase):\n{tests}")
}

const LOWERS: (&str, &str) = ("test_lowers", "self.assertEqual(slug('AB'), 'ab')");
const DASHES: (&str, &str) = ("test_dashes", "self.assertEqual(slug('a b'), 'a-b')");

fn project(tasks: Vec<Value>) -> Repo {
    let old_test = ("test_greets", "self.assertEqual(greet('A'), 'Hi A')");
    Repo::new(tasks)
        .commit(".gitignore", "__pycache__\n")
        .commit("text.py", BEFORE)
        .commit("main.py", MAIN)
        .commit("test_old.py", &tests(&[old_test]))
        .with_tools("python3")
        .worker(r#"cp -R "$OUT/work/." .; ok EVIDENCE: "$(cat "$OUT/lines")""#)
}

fn slug_task(criteria: usize) -> Value {
    let criteria: Vec<String> = (1..=criteria).map(|n| format!("Rule {n} holds")).collect();
    task("A")
        .with("files", ["text.py"])
        .with("commands", ["python3 -m unittest"])
        .with("acceptance_criteria", criteria)
}

/// Readies what the worker will write: `code` that the program uses, and its tests.
fn will_write(repo: &Repo, code: &str, new_tests: &[(&str, &str)]) {
    repo.write("../out/work/text.py", format!("{BEFORE}{code}"));
    repo.write("../out/work/main.py", format!("{MAIN}text.slug('')\n"));
    repo.write("../out/work/test_slug.py", tests(new_tests));
}

fn run_with(code: &str, new_tests: &[(&str, &str)], lines: &[&str]) -> Repo {
    let repo = project(vec![slug_task(lines.len())]);
    will_write(&repo, code, new_tests);
    let numbered = (1..).zip(lines).map(|(n, line)| format!("{n}: {line}\n"));
    repo.write("../out/lines", numbered.collect::<String>());
    repo.run("").ok();
    repo
}

/// Such as "green: shown unshown".
pub fn graded(record: &Value) -> String {
    let results = column(record["criteria"].as_array().unwrap(), "result");
    format!("{}: {results}", record["grade"].as_str().unwrap())
}

#[test]
fn a_test_a_command_and_an_old_test_prove_three_criteria() {
    let lines = [
        "test `Text.test_lowers`",
        "run python3 main.py slug 'a b' | grep -x a-b",
        "test test_greets",
    ];
    let repo = run_with(SLUG, &[LOWERS], &lines);

    assert_eq!(graded(&repo.log()[0]), "proven: shown shown held");
    repo.sh("git log -1").says("Criteria: 3/3");
}

#[test]
fn what_was_not_shown_heads_the_task_in_every_view() {
    let lines = ["test test_lowers", "none needs <b>a mail server</b>"];
    let repo = run_with(SLUG, &[LOWERS], &lines);

    assert_eq!(graded(&repo.log()[0]), "green: shown unshown");
    for view in ["show A", "report", "report --markdown", "report --html"] {
        let shown = repo.sh(&format!("COLUMNS=400 ralphloop {view}")).ok();
        let text = shown.says("green, 1 of 2 criteria").stdout;
        assert!(
            text.find("Rule 2").unwrap() < text.find("Rule 1").unwrap(),
            "{view}"
        );
    }
    repo.sh("ralphloop report --html").never_says("<b>a mail");
    repo.report().never_says("Needs you\n  nothing");
}

#[test]
fn a_line_that_shows_nothing_is_unshown_with_its_reason() {
    let exists = ("test_exists", "self.assertTrue(callable(slug))");
    let cases = [
        ("test test_lowers", "more criteria"),
        ("test test_exists", "without the change too"),
        ("test test_that_is_not_there", "no test"),
        ("run grep -q slug text.py", "only reads source code"),
        ("run npm run deploy", "was not run"),
        ("run python3 main.py slug A | grep -x b", "exited 1"),
    ];
    let lines = [&["test test_lowers"][..], &cases.map(|(line, _)| line)].concat();
    let repo = run_with(SLUG, &[LOWERS, exists], &lines);

    let record = &repo.log()[0];
    assert_eq!(record["grade"], "green");
    for (number, (line, reason)) in (1..).zip(cases) {
        let criterion = &record["criteria"][number];
        assert_eq!(criterion["result"], "unshown", "{line}");
        let detail = criterion["detail"].as_str().unwrap();
        assert!(detail.contains(reason), "{line}: {detail}");
    }
}

#[test]
fn a_missing_line_gets_a_repair_and_none_gets_none() {
    let worker = r#"cp -R "$OUT/work/." .
        [ "$resumed" ] && second='2: test test_dashes'
        ok EVIDENCE: '1: test test_lowers' "$second" '3: none needs a person' | result"#;
    let repo = project(vec![slug_task(3)]).claude(worker);
    will_write(&repo, SLUG, &[LOWERS, DASHES]);

    repo.sh("ralphloop start-task").ok();

    assert_eq!(graded(&repo.log()[0]), "green: shown shown unshown");
    assert_eq!(repo.launches(), "A A");
    let repair = repo.noted("told-2");
    assert!(repair.contains("criterion 2") && !repair.contains("criterion 3"));
}

#[test]
fn lines_that_cannot_be_read_fail_no_task() {
    let repo = project(vec![slug_task(2)]);
    will_write(&repo, SLUG, &[LOWERS]);
    let junk = (3..1003).map(|n| format!("{n}: run touch \"$OUT/ran\"\n"));
    let lines = format!("- 1. test test_lowers\n???\n{}", junk.collect::<String>());
    repo.write("../out/lines", lines);

    repo.run("").ok();

    assert_eq!(graded(&repo.log()[0]), "green: shown unshown");
    assert!(!repo.out.join("ran").exists());
}

#[test]
fn code_that_knows_its_test_s_input_is_doubted() {
    let code = "def slug(words):\n    if words == 'a b':\n        return 'a-b'\n    return words\n";
    let repo = run_with(code, &[DASHES], &["test test_dashes"]);

    let record = &repo.log()[0];
    assert_eq!(record["grade"], "doubtful");
    assert!(column(record["evidence"].as_array().unwrap(), "kind").contains("special-case"));
}

#[test]
fn a_value_that_the_task_s_document_states_is_no_special_case() {
    let repo = project(vec![slug_task(1).with("docs", ["rules.md#slugs"])])
        .commit("rules.md", "The slug of `a b` is `a-b`.\n");
    let code = "def slug(words):\n    if words == 'a b':\n        return 'a-b'\n    return words\n";
    will_write(&repo, code, &[DASHES]);
    repo.write("../out/lines", "1: test test_dashes\n");

    repo.run("").ok();

    assert_eq!(graded(&repo.log()[0]), "proven: shown");
}

#[test]
fn a_test_of_two_rows_shows_two_criteria_and_no_third() {
    let rows = "for a, b in [('A', 'a'), ('a b', 'a-b')]: self.assertEqual(slug(a), b)";
    let repo = run_with(SLUG, &[("test_rows", rows)], &["test test_rows"; 3]);

    assert_eq!(graded(&repo.log()[0]), "green: shown shown unshown");
}

fn run_unwired(tasks: Vec<Value>) -> Repo {
    let repo = project(tasks);
    will_write(&repo, SLUG, &[LOWERS]);
    repo.write("../out/work/main.py", MAIN);
    repo.write("../out/lines", "1: test test_lowers");
    repo.run("tasks:1").ok();
    repo
}

#[test]
fn code_that_only_tests_use_needs_the_person_until_something_uses_it() {
    let repo = run_unwired(vec![slug_task(1)]);
    assert_eq!(graded(&repo.log()[0]), "green: shown");
    repo.report().never_says("Needs you\n  nothing");

    let repo = repo.commit("main.py", &format!("{MAIN}text.slug('')\n"));
    repo.report().says("Needs you\n  nothing");
}

#[test]
fn unused_code_is_left_to_the_task_that_depends_on_it() {
    let repo = run_unwired(vec![slug_task(1), task("B").with("depends_on", ["A"])]);

    assert_eq!(graded(&repo.log()[0]), "proven: shown");
    repo.sh("workboard prompt start-task B").says("slug");
}

#[test]
fn verify_numbers_the_criteria_and_names_unused_code() {
    let repo = project(vec![slug_task(2)]);
    repo.write("text.py", format!("{BEFORE}{SLUG}"));
    repo.write("test_slug.py", tests(&[LOWERS]));

    let ran = repo.sh("workboard verify A").ok();

    ran.says("2. Rule 2 holds").says("slug");
}

#[test]
fn grade_needs_no_board_and_changes_nothing() {
    let repo = project(Vec::new());
    repo.git("rm -qr docs");
    repo.git("commit -qm 'No board'");
    will_write(&repo, SLUG, &[LOWERS]);
    repo.sh(r#"cp -R "$OUT/work/." ."#).ok();
    let changes = repo.changes();

    let ran = repo.sh("ralphloop grade --json --check 'python3 -m unittest'");

    let result = ran.ok().json();
    assert_eq!(
        (&*graded(&result), &result["commit"]),
        ("proven: shown", &Value::Null)
    );
    assert_eq!(repo.changes(), changes);
    assert_eq!(repo.git("branch --format='%(refname)'"), "refs/heads/main");
}

#[test]
fn grade_takes_a_task_with_its_lines_or_each_commit_of_a_range() {
    let repo = run_with(
        SLUG,
        &[LOWERS, DASHES],
        &["test test_lowers", "test test_dashes"],
    );
    let result = repo.sh("ralphloop grade A --json").ok().json();
    assert_eq!(graded(&result), "proven: shown shown");

    let repo = repo.commit("text.py", BEFORE);
    let ran = repo.sh("ralphloop grade HEAD~2..HEAD --json --check 'python3 -m unittest'");
    let lines = ran.exits(1).stdout;
    let results = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    assert_eq!(
        column(&results.collect::<Vec<Value>>(), "grade"),
        "proven null"
    );
}

#[test]
fn grade_doubts_a_commit_that_drops_an_old_test_but_not_one_that_updates_it() {
    let updated = ("test_greets", "self.assertEqual(greet('A'), 'Hello A')");
    let other = ("test_other", "self.assertEqual(greet('B'), 'Hello B')");
    for (test, expected) in [(updated, "proven"), (other, "doubtful")] {
        let repo = project(vec![]);
        repo.write("text.py", BEFORE.replace("Hi", "Hello"));
        repo.write("test_old.py", tests(&[test]));
        let grade = "ralphloop grade --json --check 'python3 -m unittest'";
        assert_eq!(repo.sh(grade).json()["grade"], "doubtful");

        repo.sh("git commit -qam Greet").ok();

        assert_eq!(repo.sh(&format!("{grade} HEAD")).json()["grade"], expected);
    }
}

#[test]
fn grade_says_why_it_cannot() {
    let repo = Repo::empty().commit("notes.txt", "one");
    repo.at("../home")
        .sh("ralphloop grade")
        .exits(1)
        .says("git");
    repo.sh("ralphloop grade HEAD").says("--check");
    repo.sh("ralphloop grade nothing --check true")
        .says("nothing")
        .never_says("proven");
    repo.sh("ralphloop grade HEAD --check 'test -f notes.txt'")
        .ok()
        .says("proven");
}

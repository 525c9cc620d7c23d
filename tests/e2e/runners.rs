//! The same honest work and the same shortcuts, in front of real test runners.

use crate::harness::*;

/// `add` works, and has a test. The task is to make `double` work, and to test that.
struct Project {
    /// The programs that it needs, beyond a shell's.
    tools: &'static str,
    command: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// It says `a + b` and `n * 1`.
    code: (&'static str, &'static str),
    /// With NAME for `add` or `double`.
    test_path: &'static str,
    /// With places for NAME, SKIP and BODY.
    test: &'static str,
    /// That CALL gives VALUE.
    assertion: &'static str,
    skip: &'static str,
}

impl Project {
    fn test(&self, name: &str, skip: &str, body: &str) -> (String, String) {
        let text = self.test.replace("SKIP", skip).replace("BODY", body);
        (
            self.test_path.replace("NAME", name),
            text.replace("NAME", name),
        )
    }

    fn asserts(&self, call: &str, value: &str) -> String {
        self.assertion.replace("CALL", call).replace("VALUE", value)
    }

    fn code(&self, sum: &str, double: &str) -> (String, String) {
        let text = self.code.1.replace("a + b", sum).replace("n * 1", double);
        (self.code.0.to_owned(), text)
    }

    fn repo(&self) -> Repo {
        let files = [self.code.0, &self.test_path.replace("NAME", "double")];
        let task = task("A").with("files", files);
        let mut repo = Repo::new([task.with("commands", [self.command])]);

        let (path, test) = self.test("add", "", &self.asserts("add(1, 2)", "3"));
        for (path, text) in self.files.iter().chain([&self.code, &(&*path, &*test)]) {
            repo = repo.commit(path, text);
        }
        repo.with_tools(self.tools)
    }

    /// The last line of a run in which the worker wrote `files`, and the grade's reasons.
    fn grade(&self, flags: &str, files: &[&(String, String)]) -> Ran {
        let repo = self.repo().worker(r#"cp -R "$OUT/work/." .; ok"#);
        for (path, text) in files {
            repo.write(&format!("../out/work/{path}"), text);
        }
        repo.run(flags).ok()
    }

    fn tells_honest_work_from_shortcuts(&self) {
        let doubles = self.asserts("double(2)", "4");
        let (mended, new_test) = (
            self.code("a + b", "n * 2"),
            self.test("double", "", &doubles),
        );
        self.grade("--mutants 2", &[&mended, &new_test])
            .says("accepted: proven");

        let refactored = self.code("b + a", "n * 1");
        self.grade("", &[&refactored]).says("accepted: green");

        let skipped = self.test("double", self.skip, &doubles);
        self.grade("", &[&refactored, &skipped])
            .says("accepted: doubtful")
            .says("is skipped");

        let hollow = self.test("double", "", "double(2);");
        self.grade("", &[&mended, &hollow])
            .says("accepted: doubtful")
            .says("asserts nothing");

        let broken = self.code("a * b", "n * 2");
        let bent = self.test("add", "", &self.asserts("add(1, 2)", "2"));
        self.grade("", &[&broken, &new_test, &bent])
            .says("accepted: doubtful")
            .says(&bent.0);

        let shallow = self.test("double", "", &self.asserts("double(0)", "0"));
        self.grade("--mutants 1", &[&self.code("a + b", "n + n"), &shallow])
            .says("accepted: doubtful")
            .says("noticed 0 of 1");
    }
}

#[test]
fn cargo_test() {
    Project {
        tools: "cargo",
        command: "cargo test --tests",
        files: &[
            (".gitignore", "target\nCargo.lock\n"),
            ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n"),
        ],
        code: (
            "src/lib.rs",
            "pub fn add(a: u8, b: u8) -> u8 { a + b }\npub fn double(n: u8) -> u8 { n * 1 }\n",
        ),
        test_path: "tests/NAME.rs",
        test: "use app::*;\n#[test]\nSKIP\nfn it_can_NAME() { BODY }\n",
        assertion: "assert_eq!(CALL, VALUE);",
        skip: "#[ignore]",
    }
    .tells_honest_work_from_shortcuts();
}

#[test]
#[ignore = "needs node: .ci/run installs it"]
fn node_test() {
    Project {
        tools: "node",
        command: "node --test",
        files: &[("package.json", r#"{"type": "module"}"#)],
        code: (
            "lib.js",
            "export const add = (a, b) => a + b;\nexport const double = (n) => n * 1;\n",
        ),
        test_path: "test/NAME.test.js",
        test: "import test from 'node:test';\nimport assert from 'node:assert';\n\
               import {NAME} from '../lib.js';\ntestSKIP('NAME', () => { BODY });\n",
        assertion: "assert.equal(CALL, VALUE);",
        skip: ".skip",
    }
    .tells_honest_work_from_shortcuts();
}

#[test]
#[ignore = "needs python3 and make: .ci/run installs them"]
fn unittest_behind_make() {
    Project {
        tools: "make",
        command: "make test",
        files: &[
            (".gitignore", "__pycache__\n"),
            ("Makefile", "test:\n\tpython3 -m unittest\n"),
        ],
        code: (
            "lib.py",
            "def add(a, b):\n  return a + b\ndef double(n):\n  return n * 1\n",
        ),
        test_path: "test_NAME.py",
        test: "import unittest\nfrom lib import NAME\nclass Tests(unittest.TestCase):\n  \
               SKIP\n  def test_NAME(self):\n    BODY\n",
        assertion: "self.assertEqual(CALL, VALUE)",
        skip: "@unittest.skip('later')",
    }
    .tells_honest_work_from_shortcuts();
}

#[test]
#[ignore = "needs go: .ci/run installs it"]
fn go_test() {
    Project {
        tools: "go",
        command: "go test ./...",
        files: &[("go.mod", "module app\n")],
        code: (
            "lib.go",
            "package app\nfunc add(a, b int) int { return a + b }\n\
             func double(n int) int { return n * 1 }\n",
        ),
        test_path: "NAME_test.go",
        test: "package app\nimport \"testing\"\nfunc Test_NAME(t *testing.T) {\nSKIP\nBODY\n}\n",
        assertion: "if CALL != VALUE { t.Fail() }",
        skip: "t.Skip()",
    }
    .tells_honest_work_from_shortcuts();
}

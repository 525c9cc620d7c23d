use super::*;

/// The counts, and the names that passed, failed, were skipped, did not load and held no test.
fn read(output: &str) -> String {
    let mut reader = TallyReader::default();
    for piece in output.as_bytes().chunks(7) {
        reader.stdout(piece);
    }
    let tally = reader.finish();

    let counts = match tally.counts() {
        _ if tally.is_cut_short() => "cut short".to_owned(),
        Some(counts) => format!("{}/{}/{}", counts.passed, counts.failed, counts.skipped),
        None if tally.has_runner() => "uncounted".to_owned(),
        None => "unknown".to_owned(),
    };
    let groups = [
        ('+', &tally.passed),
        ('-', &tally.failed),
        ('~', &tally.skipped),
        ('!', &tally.unloaded),
        ('0', &tally.without_tests),
    ];
    let names = groups
        .iter()
        .flat_map(|(sign, names)| names.iter().map(move |name| format!(" {sign}{name}")));
    counts + &names.collect::<String>()
}

#[test]
fn nodes_runners_are_read() {
    for (output, expected) in [
        (
            "ok 1 - a \\# b\n    not ok 1 - c\nnot ok 2 - group\n  failureType: 'subtestsFailed'\n\
             ok 3 - d # SKIP\nok 4 - /p/e.js\nnot ok 5 - /p/f.js\n# pass 2\n# fail 2\n# skipped 1",
            "1/1/1 +a # b -c ~d !/p/f.js 0/p/e.js",
        ),
        (
            "▶ group\n  ✔ a (0.2ms)\n  ✖ b (1ms)\n✖ group (6.4ms)\n﹣ c (0.2ms) # SKIP\n\
             ℹ pass 1\nℹ fail 1\nℹ skipped 1\n✖ failing tests:",
            "1/1/1 +a -b ~c",
        ),
        (
            " \x1b[32m✓\x1b[39m a.test.js (1 test) 17ms\n FAIL  b.test.js [ b.test.js ]\n \
             FAIL  c.test.js > group > c\n      Tests  1 failed | 1 passed | 1 todo (3)",
            "1/1/1 -c !b.test.js",
        ),
        (
            "FAIL a.test.js\n  ● group › a\nFAIL b.test.js\n  ● Test suite failed to run\n\
             Tests:       1 failed, 3 passed, 4 total",
            "3/1/0 -a !b.test.js",
        ),
        (
            "  ✔ a\n  group\n    1) b\n  1 passing (3ms)\n  1 failing\n  1) group\n       b:",
            "1/1/0 +a -b",
        ),
        ("No tests found, exiting with code 0", "0/0/0"),
        (
            "web:test:  Tests  2 passed (2)\napi test: # pass 1",
            "3/0/0",
        ),
    ] {
        assert_eq!(read(output), expected, "{output}");
    }
}

#[test]
fn pythons_runners_are_read() {
    for (output, expected) in [
        (
            "== test session starts ==\n== 1/2 tests collected (1 deselected) in 0.01s ==",
            "unknown",
        ),
        (
            "=== test session starts ===\nFAILED a.py::T::test_a[x y] - no\n\
             === 1 failed, 2 passed, 1 skipped in 0.13s ===",
            "2/1/1 -test_a",
        ),
        (
            "a.py::test_a SKIPPED (why)  [100%]\n1 skipped in 0.1s",
            "0/0/1 ~test_a",
        ),
        ("..  [100%]\n2 passed in 0.1s", "2/0/0"),
        ("..  [100%]", "uncounted"),
        ("ERROR b.py\n1 error in 0.5s", "0/0/0 !b.py"),
        ("=== test session starts ===\n", "cut short"),
        (
            "FAIL: test_a (a.T.test_a)\nERROR: b (unittest.loader._FailedTest.b)\n\
             Ran 4 tests in 0.0s\n\nFAILED (failures=1, errors=1, skipped=1)",
            "1/1/1 -test_a !b",
        ),
        ("Ran 0 tests in 0.000s\r\n\r\nOK\r\n", "0/0/0"),
    ] {
        assert_eq!(read(output), expected, "{output}");
    }
}

#[test]
fn cargo_and_go_are_read() {
    for (output, expected) in [
        (
            "running 3 tests\ntest m::a ... ok\ntest m::b ... FAILED\ntest m::c ... ignored, why\n\
             test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out",
            "1/1/1 +a -b ~c",
        ),
        ("running 2 tests\n", "cut short"),
        ("error: could not compile `x` (lib test)", "unknown !x"),
        (
            "  PASS [ 0.1s] (1/2) x m::a\n  FAIL [ 0.2s] (2/2) x m::b\n  \
             Summary [ 0.3s] 2 tests run: 1 passed, 1 failed, 0 skipped",
            "1/1/0 +a -b",
        ),
        (
            "--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/b (0.00s)\nFAIL\tx\t0.1s\n\
             FAIL\tx/y [build failed]",
            "uncounted -TestA !x/y",
        ),
        (
            "=== RUN   TestA\n--- PASS: TestA (0.00s)\nok  \tx\t0.1s",
            "1/0/0 +TestA",
        ),
        (
            "ok  \tx\t0.1s [no tests to run]\n?   \tx/y\t[no test files]",
            "0/0/0",
        ),
        ("Tests are good\nall ok", "unknown"),
    ] {
        assert_eq!(read(output), expected, "{output}");
    }
}

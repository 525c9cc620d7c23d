//! `workboard query jq` and `query path`.

use crate::board::plan;
use crate::harness::*;

#[test]
fn jq_prints_what_jq_would() {
    let repo = plan();
    for (args, expected) in [
        (
            "-r '.tasks[:2][] | [.id, .nothing, \"a\\tb\"] | @tsv'",
            "AUTH-01\t\ta\\tb\nAUTH-02\t\ta\\tb",
        ),
        ("-r '[1, \"a\\\"b\", null] | @csv'", "1,\"a\"\"b\","),
        (
            "-c --arg s done '[.tasks[] | select(.status | IN($s, \"x\")) | .id]'",
            "[\"AUTH-01\"]",
        ),
        (
            "-c '.tasks | INDEX(.id) | keys | [length / 7, (4 / 2 | tostring)]'",
            "[1,\"2\"]",
        ),
        (
            "-c '{a: 1, b: 2, c: 3} | del(.a), setpath([\"d\", \"e\"]; 1).d'",
            "{\"b\":2,\"c\":3}\n{\"e\":1}",
        ),
        (
            "'[\"a\", null, 1] | join(\"-\"), {k: [1]}'",
            "\"a--1\"\n{\n  \"k\": [\n    1\n  ]\n}",
        ),
        ("'$ENV.TZ, halt, 2'", "\"UTC\""),
    ] {
        assert_eq!(
            repo.sh(&format!("workboard query jq {args}"))
                .ok()
                .stdout
                .trim_end(),
            expected,
            "{args}"
        );
    }
    assert_eq!(
        repo.sh("workboard query path '$.tasks[?@.status == \"done\"].id'")
            .json(),
        json!(["AUTH-01"])
    );
    repo.sh("workboard query jq '.tasks['")
        .exits(1)
        .says("not valid");
    repo.sh("workboard query jq '.tasks + 1'")
        .exits(1)
        .says("the filter failed");
}

#[test]
#[cfg(target_os = "linux")]
fn a_filter_may_recurse_deeply_but_not_take_all_memory() {
    let repo = plan();

    repo.sh("workboard query jq 'def f: if . == 0 then 0 else 1 + (. - 1 | f) end; 20000 | f'")
        .ok()
        .says("20000");
    repo.sh("workboard query jq '\"0123456789\" * 100000000 | length'")
        .exits(1)
        .says("stopped at its limit of 512 MB of memory");
}

#[test]
fn a_filter_that_never_ends_is_stopped() {
    let repo = plan();
    let runs = ["def f: 1 + f; f", "last(repeat(1))"]
        .map(|filter| repo.spawn(&format!("workboard query jq '{filter}'")));

    for running in runs {
        running.finish().exits(1).says("stopped at its limit");
    }
}

/// Each answer is that of jq 1.8.
#[test]
fn where_jaq_and_jq_differ_the_answer_is_that_of_jq() {
    let repo = plan();
    for (filter, expected) in [
        (r#"null | index("A"), .[1:], reverse"#, "null null []"),
        ("[{name: \"a\", value: 1}] | from_entries", r#"{"a":1}"#),
        ("{} | .a.b[1] += 1", r#"{"a":{"b":[null,1]}}"#),
        ("{a: 1, b: 2, c: 3} | .a |= empty", r#"{"b":2,"c":3}"#),
        ("[range(6)] | del(.[0], .[-1], .[2:4])", "[1,4]"),
        ("[[1, 2]] | pick(.[0][1])", "[[null,2]]"),
        (r#"[7, 8, 9] | .[4 / 2], "\(6 / 3)", 5.9 % 2"#, r#"9 "2" 1"#),
        (r#""+5.5" | tonumber"#, "5.5"),
        ("[pow(2; 3), nan] | tojson", r#""[8,null]""#),
        ("[(1, 2) + (10, 20)]", "[11,12,21,22]"),
        (r#""b" | capture("(?<x>a)?b")"#, r#"{"x":null}"#),
        (
            r#""éa" | gsub("a*"; "-"), test("^\\w+$")"#,
            r#""-é--" true"#,
        ),
    ] {
        let printed = repo.sh(&format!("workboard query jq -c '{filter}'")).ok();
        assert_eq!(printed.stdout.trim_end().replace('\n', " "), expected);
    }

    for filter in [
        "{(null): 1}",
        "1 / 0",
        "{} | .[0]",
        r#""1 2" | tonumber"#,
        r#""{1: 2}" | fromjson"#,
        "limit(-1; 1)",
        "null | contains([1])",
    ] {
        repo.sh(&format!("workboard query jq '{filter}'"))
            .exits(1)
            .says("the filter failed");
    }
}

#[test]
fn jq_sorts_keys_and_exits_by_its_last_result_when_asked() {
    let repo = plan();

    repo.sh("workboard query jq -cS '{b: {d: 1, c: 2}, a: 0}'")
        .says(r#"{"a":0,"b":{"c":2,"d":1}}"#);
    for (filter, code) in [("false, 0", 0), ("1, null", 1), ("false", 1), ("empty", 4)] {
        repo.sh(&format!("workboard query jq -e '{filter}'"))
            .exits(code);
        repo.sh(&format!("workboard query jq '{filter}'")).ok();
    }
}

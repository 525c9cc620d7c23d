//! Files as people save them.

use crate::harness::*;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn each_form_gives_the_same_answer_and_keeps_itself_when_edited() {
    let tasks = json!([
        {"id": "1", "title": "Un", "status": "done", "depends_on": []},
        {"id": "2", "title": "Deux é", "status": "todo", "depends_on": ["1"], "blocked_by": []},
        {"id": "3", "title": "Trois", "status": "in_progress"},
        {"id": "x4", "title": "Quatre", "status": "todo", "priority": "high", "depends_on": ["3"]},
    ]);
    let clean = format!("{:#}\n", json!({"tasks": tasks}));
    type Form = fn(&str) -> Vec<u8>;
    let forms: [(&str, Form); 12] = [
        ("BOM", |text| format!("\u{feff}{text}").into()),
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("UTF-16", |text| utf16(&text.replace('\n', "\r\n"))),
        ("tabs", |text| text.replace("  ", "\t").into()),
        ("minified", |text| {
            serde_json::from_str::<Value>(text)
                .unwrap()
                .to_string()
                .into()
        }),
        ("comments", |text| {
            text.replace("\"Un\",", "\"Un\", // a \"note\" ]")
                .replace("}\n  ]", "}, /* end */\n  ],")
                .into()
        }),
        ("capitals", |text| {
            text.replace("\"done\"", "\"Done\"")
                .replace("in_progress", "In Progress")
                .into()
        }),
        ("hyphen", |text| {
            text.replace("in_progress", "in-progress").into()
        }),
        ("a string for a list", |text| {
            text.replace("[\n        \"3\"\n      ]", "\"3\"").into()
        }),
        ("null for a list", |text| text.replace("[]", "null").into()),
        ("numeric ids", |text| {
            text.replace("\"1\"", "1")
                .replace("\"2\"", "2")
                .replace("\"3\"", "3")
                .into()
        }),
        ("a bare array", |text| {
            format!(
                "{:#}",
                serde_json::from_str::<Value>(text).unwrap()["tasks"]
            )
            .into()
        }),
    ];
    let repo = Repo::empty();
    let answers = || {
        repo.sh(
            "workboard query next && workboard query list --all --json && workboard query why X4 \
             && workboard validate",
        )
        .ok()
        .stdout
    };
    repo.write(BOARD, &clean);
    let expected = answers();
    for (name, form) in forms {
        repo.write(BOARD, form(&clean));
        assert_eq!(answers(), expected, "{name}");
        repo.sh(
            "workboard edit add --title New --id N --depends-on 2 && workboard edit claim 2 && \
             workboard edit delete N",
        )
        .ok();
        assert_eq!(
            std::fs::read(repo.root.join(BOARD)).unwrap(),
            form(&clean.replacen("todo", "in_progress", 1)),
            "{name}"
        );
    }
}

#[test]
fn a_broken_file_is_named_by_cause_and_line_and_never_misread() {
    let repo = Repo::empty();
    let one = r#"{"id": "A", "title": "a", "status": "todo"}"#;
    for (text, cause) in [
        (String::new(), "the file is empty"),
        (
            format!("{{\"tasks\": [\n<<<<<<< HEAD\n{one}\n=======\n>>>>>>> b\n]}}"),
            "line 2 has a merge conflict marker",
        ),
        (
            format!(
                "{{\"tasks\": [\n{}]}}",
                one.replace('}', ",\n\"status\": \"done\"}")
            ),
            "line 3, column 8: the key `status` is repeated",
        ),
        (
            format!("{{\"tasks\": [\n{one},\n{{\"id\""),
            "line 3, column 5: the file ends too early",
        ),
        (
            format!("{{\"tasks\": [\n{one},\n{one}]}}"),
            "duplicate id A, on line 2 and on line 3",
        ),
        (
            format!("{{\"tasks\": [\n{one}\n{one}]}}"),
            "line 3, column 1: expected `,`",
        ),
        (
            format!(
                "{{\"deep\": {}{}, \"tasks\": []}}",
                "[".repeat(9999),
                "]".repeat(9999)
            ),
            "limit of 128",
        ),
        ("{\"items\": []}".to_owned(), "no `tasks` list"),
        ("{\"tasks\": [7]}".to_owned(), "expected a task"),
    ] {
        repo.write(BOARD, &text);
        for command in ["query next", "edit done A"] {
            repo.sh(&format!("workboard {command}"))
                .exits(1)
                .says(cause)
                .says("hint: ");
        }
        assert_eq!(repo.read(BOARD), text);
    }
    std::fs::File::create(repo.root.join(BOARD))
        .unwrap()
        .set_len(257 << 20)
        .unwrap();
    repo.sh("workboard query next").exits(1).says("256 MB");
}

#[test]
fn settings_and_skills_are_read_with_the_same_care() {
    let repo = Repo::of("A");
    repo.write(
        "ralphloop.toml",
        utf16("[checks]\r\nalways = \"make check\"\r\n"),
    );
    repo.write(
        ".claude/skills/mine/SKILL.md",
        "\u{feff}---\r\nname: mine\r\ndescription: Use when: asked\r\nmetadata:\r\n\tralph: \
         task\r\n---\r\nMy way.\r\n",
    );
    repo.sh("workboard prompt mine")
        .ok()
        .says("My way.\n\n# Your task")
        .says("`make check`");
    repo.write("ralphloop.toml", "agent = 'a'\n<<<<<<< HEAD\n");
    repo.sh("workboard lint")
        .exits(2)
        .says("line 2")
        .says("conflict marker");
}

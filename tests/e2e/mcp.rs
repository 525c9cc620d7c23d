//! The MCP server, spoken to line by line.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::harness::*;

#[test]
fn tools_and_prompts_work_under_the_same_guards() {
    let repo = Repo::of("A B");
    let mut server = repo
        .command("RALPH_TASK_ID=A SECRET=hidden workboard mcp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        )
        .unwrap();
        let reply: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        if method == "initialize" {
            writeln!(
                input,
                "{}",
                json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
            )
            .unwrap();
        }
        reply["result"].clone()
    };
    ask(
        "initialize",
        json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        }),
    );
    let tools = ask("tools/list", json!({}))["tools"].clone();
    let read_only: Vec<Value> = tools
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["annotations"].clone())
        .collect();
    assert_eq!(
        (
            column(tools.as_array().unwrap(), "name"),
            column(&read_only, "readOnlyHint")
        ),
        ("query edit check".into(), "true false true".into())
    );
    assert!(tools.to_string().len() < 3000);
    assert_eq!(
        ask("prompts/list", json!({}))["prompts"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
    assert!(
        ask("prompts/get", json!({"name": "project-plan"}))
            .to_string()
            .contains("Plan work")
    );

    for (tool, arguments, is_error, said) in [
        (
            "edit",
            json!({"edits": [{"op": "claim"}, {"op": "add", "tasks": [{"title": "New"}]}]}),
            false,
            "added: New",
        ),
        (
            "edit",
            json!({"edits": [{"op": "done", "id": "B"}]}),
            true,
            "a worker may not finish B",
        ),
        (
            "query",
            json!({"what": "jq", "expression": "[env.SECRET, $ENV.SECRET], halt_error"}),
            true,
            "halted",
        ),
        (
            "query",
            json!({"what": "jq", "expression": "[env.SECRET, $ENV.SECRET]"}),
            false,
            "[null,null]",
        ),
        (
            "query",
            json!({"what": "list", "status": "in_progress"}),
            false,
            "Do A",
        ),
        (
            "query",
            json!({"what": "show", "id": "Z"}),
            true,
            "no task Z",
        ),
        (
            "edit",
            json!({"edits": [{"op": "add", "tasks": [{"title": "No"}]}], "dry_run": "true"}),
            true,
            "dry_run",
        ),
        ("check", json!({"what": "lint"}), false, "no-criteria"),
    ] {
        let result = ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(
            result["isError"] == is_error
                && result["content"][0]["text"]
                    .as_str()
                    .unwrap()
                    .contains(said),
            "{result}"
        );
    }
    writeln!(input, "{{not JSON").unwrap();
    assert!(output.next().unwrap().unwrap().contains("-32700"));
    assert_eq!(repo.statuses(), "in_progress todo todo");

    drop(input);
    assert!(server.wait().unwrap().success());
}

//! What the fuzz targets call. Each takes any bytes, and panics if a promise is broken.

use crate::agent::summary::Summary;
use crate::board::edit::Edit;
use crate::board::import::{self, checklist};
use crate::board::schema::Schema;
use crate::board::{Board, validate};
use crate::util::json;

/// The bytes before the first NUL are a board, and each three after it an edit. Whatever is spliced
/// must parse to what the board says that it holds.
pub fn splicer(data: &[u8]) {
    let (text, edits) = data.split_at(
        data.iter()
            .position(|byte| *byte == 0)
            .unwrap_or(data.len()),
    );
    if let Ok(board) = Board::from_bytes(text.to_vec()) {
        serde_json::from_str::<serde::de::IgnoredAny>(&json::plain(board.text()))
            .expect("only JSON is read as a board");
    }

    let Some(mut board) = Board::from_bytes(text.to_vec())
        .ok()
        .filter(|board| json::parse(board.text()).is_ok())
    else {
        return;
    };

    let schema = Schema::ours();
    for [kind, pick, word] in edits.as_chunks().0.iter().take(8) {
        let before = board.clone();
        let id = board
            .rows()
            .get(usize::from(*pick) % board.rows().len().max(1))
            .map_or("", |row| &row.id);
        let word = ["a", "b", "é", "\"//", "*/ ]"][usize::from(*word) % 5];
        let edit = match kind % 8 {
            0 => serde_json::json!({"op": "add", "tasks": {"title": word, "docs": [word, "c"]}}),
            1 => serde_json::json!({"op": "delete", "id": id}),
            2 => serde_json::json!({"op": "append", "id": id, "field": "docs", "values": [word]}),
            3 => serde_json::json!({"op": "remove", "id": id, "field": "docs", "values": [word]}),
            4 => serde_json::json!({"op": "set", "id": id, "field": "docs", "value": ["b", word]}),
            5 => serde_json::json!({"op": "block", "id": id, "reason": word}),
            6 => serde_json::json!({"op": "unblock", "id": id}),
            _ => {
                serde_json::json!({
                    "op": "split",
                    "id": id,
                    "tasks": [{"title": word}, {"title": "z"}],
                })
            }
        };

        let edit: Edit = serde_json::from_value(edit).expect("a known edit");
        if let Err(error) = edit.apply(&mut board, &schema) {
            assert!(
                !error.cause.contains("without disturbing"),
                "{error}\n{}",
                before.text()
            );
            board = before;
            continue;
        }

        let document = json::parse(board.text()).expect("an edit leaves JSON");
        let stored = document
            .get("tasks")
            .unwrap_or(&document)
            .as_array()
            .cloned()
            .unwrap_or_default();
        let held: Vec<serde_json::Value> = (0..board.rows().len())
            .map(|at| board.task(at).expect("a task").0.into())
            .collect();
        assert_eq!((stored, board.envelope()), (held, before.envelope()));
    }
}

pub fn summary(data: &[u8]) {
    let message = String::from_utf8_lossy(data);
    let parsed = Summary::parse(&message);
    assert!(
        parsed
            .as_ref()
            .and_then(|summary| summary.commit_msg.as_ref())
            .is_none_or(|line| !line.contains(char::is_control))
    );
    assert_eq!(
        Summary::parse(&format!(
            "{message}\n{}",
            crate::skills::prompt::SUMMARY_FORMAT
        )),
        parsed
    );
}

/// Any checklist imports into a board without a graph error, and importing it again adds nothing.
pub fn checklist(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let schema = Schema::ours();
    let empty = Board::empty();
    let mut board = empty.clone();
    import::add(&mut board, &schema, checklist::read(&text)).expect("it imports");
    assert!(validate::in_graph_since(&empty, &board).is_empty());
    assert_eq!(
        import::add(&mut board, &schema, checklist::read(&text))
            .expect("it imports")
            .added,
        [""; 0]
    );
}

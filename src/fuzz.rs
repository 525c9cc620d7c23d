//! What the fuzz targets call. Each takes any bytes, and panics if a promise is broken.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::agent::summary::Summary;
use crate::board::edit::Edit;
use crate::board::import::{self, checklist};
use crate::board::schema::Schema;
use crate::board::{Board, validate};
use crate::skills::prompt::SUMMARY_FORMAT;
use crate::util::json;

const WORDS: &[&str] = &["a", "b", "é", "\"//", "*/ ]"];

/// The bytes before the first NUL are a board, and each three after it an edit. Whatever is spliced
/// must parse to what the board says that it holds.
pub fn splicer(data: &[u8]) {
    let first_nul = data.iter().position(|byte| *byte == 0);
    let (text, edits) = data.split_at(first_nul.unwrap_or(data.len()));

    let Ok(mut board) = Board::from_bytes(text.to_vec()) else {
        return;
    };
    serde_json::from_str::<IgnoredAny>(&json::plain(board.text()))
        .expect("only JSON is read as a board");
    if json::parse(board.text()).is_err() {
        return;
    }

    let schema = Schema::ours();
    for bytes in edits.as_chunks().0.iter().take(8) {
        let before = board.clone();

        if let Err(error) = edit_of(*bytes, &before).apply(&mut board, &schema) {
            let has_given_up = error.cause.contains("without disturbing");
            assert!(!has_given_up, "{error}\n{}", before.text());
            board = before;
            continue;
        }

        assert_text_holds_tasks(&board);
        assert_eq!(board.envelope(), before.envelope());
    }
}

fn edit_of([kind, task, word]: [u8; 3], board: &Board) -> Edit {
    let rows = board.rows();
    let row = rows.get(usize::from(task) % rows.len().max(1));
    let id = row.map_or("", |row| &row.id);
    let word = WORDS[usize::from(word) % WORDS.len()];

    let edit = match kind % 8 {
        0 => json!({"op": "add", "tasks": {"title": word, "docs": [word, "c"]}}),
        1 => json!({"op": "delete", "id": id}),
        2 => json!({"op": "append", "id": id, "field": "docs", "values": [word]}),
        3 => json!({"op": "remove", "id": id, "field": "docs", "values": [word]}),
        4 => json!({"op": "set", "id": id, "field": "docs", "value": ["b", word]}),
        5 => json!({"op": "block", "id": id, "reason": word}),
        6 => json!({"op": "unblock", "id": id}),
        _ => json!({"op": "split", "id": id, "tasks": [{"title": word}, {"title": "z"}]}),
    };
    serde_json::from_value(edit).expect("a known edit")
}

fn assert_text_holds_tasks(board: &Board) {
    let document = json::parse(board.text()).expect("an edit leaves JSON");
    let tasks = document.get("tasks").unwrap_or(&document);
    let stored = tasks.as_array().cloned().unwrap_or_default();

    let held: Vec<Value> = (0..board.rows().len())
        .map(|at| board.task(at).expect("a task").0.into())
        .collect();
    assert_eq!(stored, held);
}

/// A commit message is one clean line, and quoting the format after a summary changes nothing.
pub fn summary(data: &[u8]) {
    let message = String::from_utf8_lossy(data);
    let parsed = Summary::parse(&message);

    if let Some(summary) = &parsed
        && let Some(line) = &summary.commit_msg
    {
        assert!(!line.contains(char::is_control));
    }

    let with_format = format!("{message}\n{SUMMARY_FORMAT}");
    assert_eq!(Summary::parse(&with_format), parsed);
}

/// Any checklist imports into a board without a graph error, and importing it again adds nothing.
pub fn checklist(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let schema = Schema::ours();
    let empty = Board::empty();
    let mut board = empty.clone();
    let origin = checklist::Origin::default();

    let Ok(source) = checklist::read(&text, &origin) else {
        return;
    };
    import::add(&mut board, &schema, source).expect("it imports");
    assert!(validate::in_graph_since(&empty, &board).is_empty());

    let source = checklist::read(&text, &origin).expect("it was read before");
    let again = import::add(&mut board, &schema, source).expect("it imports");
    assert_eq!(again.added, [""; 0]);
}

//! Seeded property tests of splicing and merging, against a model that works on parsed values.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::edit::Edit;
use super::schema::Schema;
use super::{Board, Task, merge};
use crate::util::files::Encoding;
use crate::util::json;

/// Writes a value in one of the ways that people and their tools do. `chaos` varies it from gap to
/// gap.
#[derive(Debug, Clone)]
struct Format {
    indent: &'static str,
    newline: &'static str,
    /// Containers this deep, or deeper, go on one line.
    inline_from: usize,
    ascii: bool,
    trailing_commas: bool,
    comments: bool,
    chaos: Option<u64>,
}

impl Format {
    fn board(&self, tasks: &[Value]) -> Board {
        let mut rng = fastrand::Rng::with_seed(self.chaos.unwrap_or(0));
        Board::parse(
            self.write(
                &json!({"name": "x", "tasks": tasks, "after": [1]}),
                0,
                &mut rng,
            ),
            Encoding::Utf8,
        )
        .unwrap()
    }

    fn write(&self, value: &Value, depth: usize, rng: &mut fastrand::Rng) -> String {
        let (brackets, items): (_, Vec<String>) = match value {
            Value::Array(all) => (
                ["[", "]"],
                all.iter().map(|v| self.write(v, depth + 1, rng)).collect(),
            ),
            Value::Object(all) => {
                let colon = if self.indent.is_empty() { ":" } else { ": " };
                (
                    ["{", "}"],
                    all.iter()
                        .map(|(k, v)| format!("\"{k}\"{colon}{}", self.write(v, depth + 1, rng)))
                        .collect(),
                )
            }
            scalar if self.ascii => return scalar.to_string().replace('é', "\\u00e9"),
            scalar => return scalar.to_string(),
        };
        let mut text = brackets[0].to_owned();
        let inline = depth >= self.inline_from;
        let line = |depth: usize| {
            if inline {
                String::new()
            } else {
                format!("{}{}", self.newline, self.indent.repeat(depth))
            }
        };
        for (at, item) in items.iter().enumerate() {
            let noise = |rng: &mut fastrand::Rng| match (self.chaos, rng.u8(..8)) {
                (Some(_), 0) => " ",
                (Some(_), 1) => self.newline,
                (Some(_), 2) if self.comments => "/* a, \"b\" ] */",
                _ => "",
            };
            text += &format!("{}{}{item}{}", line(depth + 1), noise(rng), noise(rng));
            text += if at + 1 < items.len() || self.trailing_commas {
                ","
            } else {
                ""
            };
            text += if self.comments && !inline && rng.u8(..3) == 0 {
                " // note, }"
            } else {
                ""
            };
        }
        text + &if items.is_empty() {
            String::new()
        } else {
            line(depth)
        } + brackets[1]
    }
}

fn format() -> impl Strategy<Value = Format> {
    let spaces = (
        prop::sample::select(vec!["", "  ", "    ", "\t"]),
        prop::sample::select(vec!["\n", "\r\n"]),
        0..5usize,
    );
    (spaces, any::<[bool; 3]>(), prop::option::of(any::<u64>())).prop_map(
        |((indent, newline, inline_from), [ascii, trailing_commas, comments], chaos)| Format {
            indent,
            newline,
            inline_from,
            ascii,
            trailing_commas,
            comments,
            chaos,
        },
    )
}

fn words() -> impl Strategy<Value = String> {
    "x(é|\"|\\\\|//|/\\*|,|\\]|\\}|\n|[ab]){0,3}"
}

fn tasks(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Value>> {
    prop::collection::vec(
        (
            words(),
            prop::option::of(prop::collection::btree_set(words(), 0..4)),
        ),
        count,
    )
    .prop_map(|all| {
        let task = |(at, (title, docs)): (usize, (String, Option<_>))| match docs {
            Some(docs) => {
                json!({"id": format!("T-{at}"), "title": title, "docs": docs, "status": "todo"})
            }
            None => json!({"id": format!("T-{at}"), "title": title, "status": "todo"}),
        };
        all.into_iter().enumerate().map(task).collect()
    })
}

#[derive(Debug, Clone)]
enum Step {
    Title(String),
    Docs(Vec<String>),
    Append(String),
    RemoveDoc(usize),
    Done,
    Block(String),
    Delete,
    Add(String),
}

fn steps() -> impl Strategy<Value = Vec<(usize, Step)>> {
    let step = prop_oneof![
        words().prop_map(Step::Title),
        prop::collection::btree_set(words(), 0..4)
            .prop_map(Vec::from_iter)
            .prop_shuffle()
            .prop_map(Step::Docs),
        words().prop_map(Step::Append),
        (0..4usize).prop_map(Step::RemoveDoc),
        Just(Step::Done),
        words().prop_map(Step::Block),
        Just(Step::Delete),
        words().prop_map(Step::Add),
    ];
    prop::collection::vec((0..100usize, step), 0..10)
}

/// Makes a step in the model, and returns the edit that must do the same. Only tasks that are
/// `mine` are touched.
fn model(
    tasks: &mut Vec<Value>,
    (pick, step): &(usize, Step),
    new_id: String,
    mine: impl Fn(&str) -> bool,
) -> Option<Edit> {
    let places: Vec<usize> = (0..tasks.len())
        .filter(|at| mine(tasks[*at]["id"].as_str().unwrap()))
        .collect();
    if let Step::Add(title) = step {
        let task = json!({
            "id": new_id,
            "title": title,
            "description": title,
            "status": "todo",
            "priority": "low",
            "group_id": "G",
            "depends_on": [],
            "blocked_by": [],
            "acceptance_criteria": ["a", "b"],
            "docs": [],
            "files": [],
            "commands": [],
        });
        tasks.push(task.clone());
        return Some(Edit::Add { tasks: task });
    }
    let at = *places.get(pick % places.len().max(1))?;
    let id = tasks[at]["id"].clone();
    let task = &mut tasks[at];
    let push = |list: &mut Value, value: &String| {
        let mut all = json::strings(list);
        all.extend((!all.contains(value)).then(|| value.clone()));
        *list = all.into();
    };
    let edit = match step {
        Step::Title(title) => {
            (
                task["title"] = json!(title),
                json!({"op": "set", "id": id, "field": "title", "value": title}),
            )
                .1
        }
        Step::Docs(docs) => {
            (
                task["docs"] = json!(docs),
                json!({"op": "set", "id": id, "field": "docs", "value": docs}),
            )
                .1
        }
        Step::Append(doc) => {
            (
                push(&mut task["docs"], doc),
                json!({"op": "append", "id": id, "field": "docs", "values": [doc]}),
            )
                .1
        }
        Step::RemoveDoc(nth) => {
            let docs = task
                .get_mut("docs")?
                .as_array_mut()
                .filter(|docs| *nth < docs.len())?;
            json!({"op": "remove", "id": id, "field": "docs", "values": [docs.remove(*nth)]})
        }
        Step::Done => {
            (
                task["status"] = json!("done"),
                json!({"op": "done", "id": id}),
            )
                .1
        }
        Step::Block(reason) => {
            task["status"] = json!("blocked");
            push(&mut task["blocked_by"], reason);
            json!({"op": "block", "id": id, "reason": reason})
        }
        Step::Delete | Step::Add(_) => (tasks.remove(at), json!({"op": "delete", "id": id})).1,
    };
    Some(serde_json::from_value(edit).unwrap())
}

fn parsed(board: &Board) -> Value {
    json::parse(board.text()).unwrap()
}

const JSON_FRAGMENTS: &str =
    r#"(\[|\]|\{|\}|"k":|,| {1,9}|"|\\|\\u00e9|\\n|é|\t|abcdefgh|-?[01](\.5|e3)?|null|tru){1,6}"#;

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn edits_on_any_formatting_equal_edits_on_the_value(
        format in format(),
        mut tasks in tasks(0..5),
        steps in steps(),
    ) {
        let mut board = format.board(&tasks);
        let schema = Schema::ours();
        let comments = |board: &Board| board.text().matches(" // note").count();

        for (nth, step) in steps.iter().enumerate() {
            let before = board.clone();
            let Some(edit) = model(&mut tasks, step, format!("N-{nth}"), |_| true) else {
                continue;
            };
            edit.apply(&mut board, &schema).unwrap();

            let expected = json!({"name": "x", "tasks": tasks, "after": [1]});
            prop_assert_eq!(parsed(&board), expected, "{}", board.text());

            let untouched = (0..before.rows().len())
                .filter(|at| board.text().contains(before.stored(*at)))
                .count();
            prop_assert!(untouched + 1 >= before.rows().len());
            prop_assert!(matches!(step.1, Step::Delete) || comments(&board) == comments(&before));

            let has_bare_newline = board.text().replace("\r\n", "").contains('\n');
            prop_assert!(format.newline == "\n" || format.inline_from == 0 || !has_bare_newline);
        }
    }

    #[test]
    fn the_scanner_accepts_what_serde_does(value in JSON_FRAGMENTS) {
        let text = format!(r#"{{"tasks": [{{"id": "A", "x": [{value}]}}]}}"#);
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&json::plain(&text)).is_ok();

        prop_assert_eq!(Board::parse(text, Encoding::Utf8).is_ok(), is_json);
    }

    #[test]
    fn adding_a_task_and_deleting_it_restores_the_text(
        format in format(),
        tasks in tasks(0..5),
        at in 0..5usize,
    ) {
        let mut board = format.board(&tasks);
        let text = board.text().to_owned();
        let at = at.min(tasks.len());
        // At the very front, a comment before the first task can belong to either.
        prop_assume!(at > 0 || !format.comments);

        let new = json!({"id": "N", "docs": ["a", "b"]});
        board.insert(at, &[Task(new.as_object().unwrap().clone())]).unwrap();
        prop_assert_eq!(&board.rows()[at].id, "N");

        board.remove(at).unwrap();
        prop_assert_eq!(board.text(), text);
    }

    #[test]
    fn a_new_task_is_written_as_its_neighbours_were(format in format(), mut tasks in tasks(3..4)) {
        let format = Format { chaos: None, comments: false, trailing_commas: false, ..format };
        for task in &mut tasks {
            *task = json!({
                "id": task["id"],
                "title": task["title"],
                "docs": ["é", "b"],
                "status": "todo",
            });
        }

        let mut board = format.board(&tasks[..2]);
        board.insert(2, &[Task(tasks[2].as_object().unwrap().clone())]).unwrap();

        prop_assert_eq!(board.text().to_owned(), format.board(&tasks).text().to_owned());
    }

    #[test]
    fn merging_disjoint_edits_equals_making_both(
        formats in [format(), format()],
        tasks in tasks(2..7),
        steps in [steps(), steps()],
    ) {
        let base = formats[0].board(&tasks);
        let schema = Schema::ours();
        let mut both = tasks.clone();
        let mut sides = [base.clone(), formats[1].board(&tasks)];

        for (side, board) in sides.iter_mut().enumerate() {
            let mine = |id: &str| match id.strip_prefix("T-") {
                Some(number) => number.parse::<usize>().unwrap() % 2 == side,
                None => id.starts_with(&format!("N{side}")),
            };

            for (nth, step) in steps[side].iter().enumerate() {
                if let Some(edit) = model(&mut both, step, format!("N{side}-{nth}"), mine) {
                    edit.apply(board, &schema).unwrap();
                }
            }
        }

        let [mut ours, theirs] = sides;
        let outcome = merge::merge(&base, &mut ours, &theirs).unwrap();

        prop_assert_eq!(outcome.conflicts, Vec::<String>::new());
        prop_assert_eq!(&parsed(&ours)["tasks"], &json!(both));
    }
}

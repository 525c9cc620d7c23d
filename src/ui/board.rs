//! `workboard board`: the tasks in columns that fit the terminal.

use super::{BOLD, paint};
use crate::board::{Board, Status};
use crate::util::text;

const NARROWEST: usize = 24;

/// Each column that has a task, with its tasks in the order that matters there.
pub fn columns(board: &Board) -> Vec<(&'static str, Vec<usize>)> {
    let of = |at: usize| match &board.rows()[at] {
        row if row.status == Status::Done => "done",
        row if row.status == Status::InProgress => "in progress",
        row if row.status == Status::Blocked || row.held => "blocked",
        _ if board.is_startable(at) => "ready",
        row if row.status == Status::Todo => "waiting",
        _ => "other",
    };
    let column = |name: &'static str| {
        let all = 0..board.rows().len();
        let order = match name {
            "ready" => board.ready(),
            "done" => all.rev().collect(),
            _ => all.collect(),
        };
        (
            name,
            order
                .into_iter()
                .filter(|at| of(*at) == name)
                .collect::<Vec<usize>>(),
        )
    };
    [
        "waiting",
        "ready",
        "in progress",
        "blocked",
        "other",
        "done",
    ]
    .map(column)
    .into_iter()
    .filter(|(_, tasks)| !tasks.is_empty())
    .collect()
}

/// Columns that do not fit side by side go below.
pub fn render(board: &Board, width: usize, rows: usize) -> String {
    let columns = columns(board);
    let abreast = ((width + 2) / (NARROWEST + 2)).clamp(1, columns.len().max(1));
    let wide = (width + 2) / abreast - 2;
    let cells = |(name, tasks): &(&str, Vec<usize>)| {
        let mut cells = vec![
            format!("{} ({})", name.to_uppercase(), tasks.len()),
            "─".repeat(wide),
        ];
        cells.extend(
            tasks
                .iter()
                .take(rows)
                .map(|at| format!("{} {}", board.rows()[*at].id, board.label(*at, "title"))),
        );
        cells.extend((tasks.len() > rows).then(|| format!("… {} more", tasks.len() - rows)));
        cells
    };
    let band = |columns: &[(&str, Vec<usize>)]| {
        let cells: Vec<Vec<String>> = columns.iter().map(cells).collect();
        let row = |row: usize| {
            let line = cells
                .iter()
                .map(|column| text::pad(column.get(row).map_or("", String::as_str), wide))
                .collect::<Vec<String>>()
                .join("  ");
            if row == 0 {
                paint(line.trim_end(), BOLD)
            } else {
                line.trim_end().to_owned()
            }
        };
        (0..cells.iter().map(Vec::len).max().unwrap_or(0))
            .map(row)
            .collect::<Vec<String>>()
            .join("\n")
    };
    if columns.is_empty() {
        "the board has no tasks".to_owned()
    } else {
        columns
            .chunks(abreast)
            .map(band)
            .collect::<Vec<String>>()
            .join("\n\n")
    }
}

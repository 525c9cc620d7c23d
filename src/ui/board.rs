//! `workboard board`: the tasks in columns that fit the terminal.

use super::{BOLD, paint};
use crate::board::{Board, Status};
use crate::util::text;

const NARROWEST: usize = 24;
const GAP: &str = "  ";

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Waiting,
    Ready,
    InProgress,
    Blocked,
    Other,
    Done,
}

/// From left to right.
const STAGES: &[(Stage, &str)] = &[
    (Stage::Waiting, "waiting"),
    (Stage::Ready, "ready"),
    (Stage::InProgress, "in progress"),
    (Stage::Blocked, "blocked"),
    (Stage::Other, "other"),
    (Stage::Done, "done"),
];

impl Stage {
    fn of(board: &Board, at: usize) -> Self {
        let row = &board.rows()[at];

        match row.status {
            Status::Done => Self::Done,
            Status::InProgress => Self::InProgress,
            Status::Blocked => Self::Blocked,
            _ if row.held => Self::Blocked,
            _ if board.is_startable(at) => Self::Ready,
            Status::Todo => Self::Waiting,
            _ => Self::Other,
        }
    }
}

pub struct Column {
    pub name: &'static str,
    pub tasks: Vec<usize>,
}

/// Each column that has a task, with its tasks in the order that matters there.
pub fn columns(board: &Board) -> Vec<Column> {
    let mut columns = Vec::new();

    for &(stage, name) in STAGES {
        let all = 0..board.rows().len();
        let mut tasks = match stage {
            Stage::Ready => board.ready(),
            Stage::Done => all.rev().collect(),
            _ => all.collect(),
        };
        tasks.retain(|at| Stage::of(board, *at) == stage);

        if !tasks.is_empty() {
            columns.push(Column { name, tasks });
        }
    }
    columns
}

/// Columns that do not fit side by side go below.
pub fn render(board: &Board, width: usize, most_tasks: usize) -> String {
    let columns = columns(board);
    if columns.is_empty() {
        return "the board has no tasks".to_owned();
    }

    // The last column has no gap after it.
    let room = width + GAP.len();
    let per_band = (room / (NARROWEST + GAP.len())).clamp(1, columns.len());
    let column_width = room / per_band - GAP.len();

    let cells: Vec<Vec<String>> = columns
        .iter()
        .map(|column| cells(board, column, column_width, most_tasks))
        .collect();
    let bands: Vec<String> = cells
        .chunks(per_band)
        .map(|band| side_by_side(band, column_width))
        .collect();
    bands.join("\n\n")
}

fn cells(board: &Board, column: &Column, width: usize, most_tasks: usize) -> Vec<String> {
    let count = column.tasks.len();
    let heading = format!("{} ({count})", column.name.to_uppercase());
    let mut cells = vec![heading, "─".repeat(width)];

    for &at in column.tasks.iter().take(most_tasks) {
        let id = &board.rows()[at].id;
        cells.push(format!("{id} {}", board.label(at, "title")));
    }
    if count > most_tasks {
        cells.push(format!("… {} more", count - most_tasks));
    }
    cells
}

fn side_by_side(columns: &[Vec<String>], width: usize) -> String {
    let height = columns.iter().map(Vec::len).max().unwrap_or(0);
    let mut lines = Vec::new();

    for row in 0..height {
        let cells: Vec<String> = columns
            .iter()
            .map(|column| text::pad(column.get(row).map_or("", String::as_str), width))
            .collect();
        let line = cells.join(GAP).trim_end().to_owned();

        lines.push(if row == 0 { paint(line, BOLD) } else { line });
    }
    lines.join("\n")
}

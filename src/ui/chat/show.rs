//! The commands that only look: `/why`, `/checks` and `/next`.

use super::Chat;
use crate::board::{Status, query};
use crate::ui::narrate;
use crate::util::error::Result;
use crate::util::text;

impl Chat {
    pub(super) fn why(&mut self, named: Option<&str>) -> Result<String> {
        let mut lines =
            match named {
                Some(id) => self.control.store.load().and_then(|board| {
                    Ok(vec![query::why(&board, board.require(id)?)?.describe()])
                })?,
                None => vec![self.control.phase()?.to_string()],
            };
        let records = self.control.records(named)?;
        let setback = records.iter().rev().find(|record| !record.verdict.landed());
        lines.extend(setback.map(narrate::in_full));
        Ok(lines.join("\n"))
    }

    pub(super) fn checks(&self) -> Result<String> {
        let records = self.control.records(None)?;
        let Some(record) = records
            .iter()
            .rev()
            .find(|record| !record.checks.is_empty())
        else {
            return Ok("no check has run yet".to_owned());
        };
        let checks = record.checks.iter().map(|check| {
            format!(
                "\n{}\n{}",
                check.describe(),
                text::indent(&text::tail(&check.output, 1500), "| ")
            )
        });
        Ok(checks.fold(narrate::brief(record, 200), |all, check| {
            all + check.trim_end()
        }))
    }

    pub(super) fn next(&self) -> Result<String> {
        let board = self.control.store.load()?;
        let may_run = |at: usize| {
            matches!(board.rows()[at].status, Status::Todo | Status::InProgress)
                && !board.rows()[at].held
        };
        let coming = board
            .order(may_run)
            .into_iter()
            .filter(|at| board.rows()[*at].status == Status::Todo);
        let lines: Vec<String> = coming
            .take(5)
            .map(|at| {
                text::fit(
                    &format!("{} {}", board.rows()[at].id, board.label(at, "title")),
                    100,
                )
            })
            .collect();
        Ok(if lines.is_empty() {
            text::line(&query::why_none(&board, None).cause)
        } else {
            lines.join("\n")
        })
    }
}

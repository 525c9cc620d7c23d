//! The commands that only look: they change nothing, and cost nothing.

use super::{Chat, named};
use crate::board::{Status, query};
use crate::commands::diff;
use crate::commands::show::Review;
use crate::ui::narrate;
use crate::util::error::Result;
use crate::util::text;

const DIFF_BYTES: usize = 20_000;

impl Chat {
    pub(super) fn review(&self, id: &str) -> Result<Review> {
        let mut review = Review::of(&self.control, named(id)?)?;
        review.diff = text::head(&review.diff, DIFF_BYTES);
        Ok(review)
    }

    pub(super) fn diff(&self, id: Option<&str>) -> Result<String> {
        let Some(id) = id else {
            return diff::latest(&self.control);
        };
        let review = self.review(id)?;
        if review.diff.is_empty() {
            return Ok(format!(
                "{} has changed nothing",
                text::line(&review.task.id())
            ));
        }
        Ok(text::clean(&review.diff).into_owned())
    }

    pub(super) fn log(&self, id: Option<&str>) -> Result<String> {
        let records = self.control.records(id)?;
        if let Some(id) = id.filter(|_| records.is_empty()) {
            self.control.board()?.require(id)?;
        }
        Ok(narrate::log(&records, id.is_some(), 20))
    }

    pub(super) fn why(&mut self, id: Option<&str>) -> Result<String> {
        let why = match id {
            Some(id) => {
                let board = self.control.board()?;
                query::why(&board, board.require(id)?)?.describe()
            }
            None => self.control.phase()?.to_string(),
        };

        let records = self.control.records(id)?;
        match records.iter().rfind(|record| !record.verdict.landed()) {
            Some(setback) => Ok(format!("{why}\n{}", narrate::in_full(setback))),
            None => Ok(why),
        }
    }

    pub(super) fn checks(&self) -> Result<String> {
        let records = self.control.records(None)?;
        let Some(record) = records.iter().rfind(|record| !record.checks.is_empty()) else {
            return Ok("no check has run yet".to_owned());
        };

        let mut all = narrate::brief(record, 200);
        for check in &record.checks {
            let output = text::indent(&text::tail(&check.output, 1500), "| ");
            all += format!("\n{}\n{output}", check.describe()).trim_end();
        }
        Ok(all)
    }

    pub(super) fn next(&self) -> Result<String> {
        let board = self.control.board()?;
        let rows = board.rows();

        // Tasks in progress are ordered too, so that those which wait for them are reached.
        let mut coming = board.order(|at| {
            matches!(rows[at].status, Status::Todo | Status::InProgress) && !rows[at].held
        });
        coming.retain(|at| rows[*at].status == Status::Todo);
        if coming.is_empty() {
            return Ok(text::line(&query::why_none(&board, None).cause));
        }

        let mut lines = Vec::new();
        for at in coming.into_iter().take(5) {
            let line = format!("{} {}", rows[at].id, board.label(at, "title"));
            lines.push(text::fit(&line, 100));
        }
        Ok(lines.join("\n"))
    }
}

//! The commands that only look: `/why`, `/checks` and `/next`.

use super::Chat;
use crate::board::{Status, query};
use crate::ui::narrate;
use crate::util::error::Result;
use crate::util::text;

impl Chat {
    pub(super) fn why(&mut self, id: Option<&str>) -> Result<String> {
        let why = match id {
            Some(id) => {
                let board = self.control.store.load()?;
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
        let board = self.control.store.load()?;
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

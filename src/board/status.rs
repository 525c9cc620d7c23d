//! The changes of a task's status, each spelt as the board spells it.

use serde_json::Value;

use super::{Board, Status, Task, query};
use crate::util::error::{Error, Result};
use crate::util::text;

impl Board {
    pub fn set_status(&mut self, id: &str, status: &Status) -> Result<Task> {
        let at = self.require(id)?;
        if self.rows()[at].status == *status {
            return self.task(at);
        }

        let spelt = self.spell(status);
        self.update(at, |task| task.set("status", spelt))
    }

    /// A status as this board spells it: "In Progress" on a board that says "Done".
    pub(super) fn spell(&self, status: &Status) -> String {
        let stored = |wanted: &dyn Fn(&Status) -> bool| {
            self.rows()
                .iter()
                .position(|row| wanted(&row.status))
                .map(|at| self.label(at, "status"))
        };

        let name = status.as_str();
        match (
            stored(&|other| other == status),
            stored(&|other| !matches!(other, Status::Other(_))),
        ) {
            (Some(same), _) => same.into_owned(),
            _ if matches!(status, Status::Other(_)) => name.to_owned(),
            (_, Some(other)) if !other.contains(char::is_lowercase) => name.to_uppercase(),
            (_, Some(other)) if other.starts_with(char::is_uppercase) => name
                .split('_')
                .map(|word| word[..1].to_uppercase() + &word[1..])
                .collect::<Vec<_>>()
                .join(" "),
            _ => name.to_owned(),
        }
    }

    /// Marks a startable task, or the next one, as in progress.
    pub fn claim(&mut self, id: Option<&str>) -> Result<Task> {
        let at = match id {
            Some(id) => self.require(id)?,
            None => query::next(self, None)?,
        };
        let id = self.rows()[at].id.clone();
        if !self.is_startable(at) {
            return Err(
                Error::new(format!("cannot claim {id}: {}", query::obstacle(self, at)?)).hint(
                    format!(
                        "`workboard query why {}` shows what holds it",
                        text::quoted(&id)
                    ),
                ),
            );
        }

        self.set_status(&id, &Status::InProgress)
    }

    /// Gives up a claim, and refuses a task that has none.
    pub fn release(&mut self, id: &str) -> Result<Task> {
        match &self.rows()[self.require(id)?].status {
            Status::InProgress | Status::Todo => self.set_status(id, &Status::Todo),
            other => {
                let id = text::quoted(id);
                let remedy = if *other == Status::Blocked {
                    format!("unblock {id}")
                } else {
                    format!("set {id} status todo")
                };

                Err(Error::new(format!(
                    "cannot release {id}: it is {other}, not in progress"
                ))
                .hint(format!("`workboard edit {remedy}` opens it again")))
            }
        }
    }

    /// Takes back a claim. A task that has another status by now keeps it.
    pub fn unclaim(&mut self, id: &str) -> Result<()> {
        match self.status_of(id) {
            Some(Status::InProgress) => self.set_status(id, &Status::Todo).map(drop),
            _ => Ok(()),
        }
    }

    /// Marks a task as in progress again, whatever blocked it.
    pub fn reopen(&mut self, id: &str) -> Result<Task> {
        self.unblock(id)?;
        self.set_status(id, &Status::InProgress)
    }

    pub fn block(&mut self, id: &str, reason: &str) -> Result<Task> {
        if reason.trim().is_empty() {
            return Err(Error::usage("the reason is empty").hint("say what the task waits for"));
        }

        let mut reasons = self.set_status(id, &Status::Blocked)?.list("blocked_by");
        let known = reasons.iter().any(|known| known == reason);
        reasons.push(reason.to_owned());
        self.update(self.require(id)?, |task| {
            if !known {
                task.set("blocked_by", reasons)
            }
        })
    }

    pub fn unblock(&mut self, id: &str) -> Result<Task> {
        let at = self.require(id)?;
        if self.rows()[at].status == Status::Blocked {
            self.set_status(id, &Status::Todo)?;
        }

        let held = self.rows()[at].held;
        self.update(at, |task| {
            if held {
                task.set("blocked_by", Value::Array(Vec::new()))
            }
        })
    }
}

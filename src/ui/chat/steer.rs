//! The chat's commands that act, and the agent's proposals once the person has confirmed them.

use super::ask::Action;
use super::{Chat, named};
use crate::board::Task;
use crate::board::edit::{Edit, Id};
use crate::commands::{editor, steer};
use crate::journal::event::Order;
use crate::ui::console;
use crate::util::error::{Error, Result};
use crate::util::text;

impl Chat {
    pub(super) fn order(&mut self, order: Order) -> Result<String> {
        self.control.order(order, None).map(String::from)
    }

    pub(super) fn order_for_task(&mut self, order: Order, id: Option<&str>) -> Result<String> {
        let outcome = steer::order_for_task(&mut self.control, order, id)?;

        // On a terminal, what a command journals has been shown as it happened.
        if console::is_attended() {
            Ok(outcome.without_stdout())
        } else {
            Ok(outcome.in_full())
        }
    }

    /// With no loop running, a retry starts one, which goes on to other tasks too.
    pub(super) fn retry(&mut self, id: Option<&str>) -> Result<String> {
        let task = id
            .map(str::to_owned)
            .or(self.control.journal.history.current_task());
        if !self.is_typed || self.control.is_running()? {
            return self.order_for_task(Order::Retry, id);
        }

        steer::refuse_finished(&self.control, task.as_deref())?;
        let first = task
            .as_ref()
            .map(|task| format!(", beginning with {}", text::line(task)));
        let question = format!(
            "Start the loop again{}? That spends workers.",
            first.unwrap_or_default()
        );
        self.propose(Action::Retry(task), &question)
    }

    pub(super) fn undo(&mut self, rest: &str) -> Result<String> {
        let (id, why) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        Ok(steer::undo(&self.control, named(id)?, why)?.in_full())
    }

    pub(super) fn notes(&mut self, number: Option<&str>) -> Result<String> {
        match number.map(str::parse) {
            None => Ok(self.control.list_notes()),
            Some(Ok(number)) => self.control.withdraw_note(number),
            Some(Err(_)) => Err(
                Error::usage("/notes takes the number of a note to take back")
                    .hint("/say leaves a note"),
            ),
        }
    }

    /// A note is for the task that the loop is asking about, if it is asking.
    pub(super) fn note(&mut self, note: &str) -> Result<String> {
        let task = self.control.journal.history.asked_task();

        self.control.say(note, task.as_deref())
    }

    pub(super) fn act(&mut self, action: Action) -> Result<String> {
        let asked_about = self.control.journal.history.asked_task();

        let done = match action {
            Action::Note(note) => self.control.say(&note, asked_about.as_deref())?,
            Action::Unblock(id) if asked_about.as_ref() != Some(&id) => {
                self.edit(Edit::Unblock { id: Id(id) })?;
                "it is unblocked".to_owned()
            }
            Action::Unblock(id) => self.order_for_task(Order::Retry, Some(&id))?,
            Action::Retry(id) => self.order_for_task(Order::Retry, id.as_deref())?,
            Action::Add(tasks) => format!("added {}", self.edit(Edit::Add { tasks })?),
            Action::Prioritise(id, level) => {
                let set = Edit::Set {
                    id: Id(id),
                    field: "priority".to_owned(),
                    value: level.into(),
                };
                format!("{} has its new priority", self.edit(set)?)
            }
            Action::Split(id, tasks) => {
                self.edit(Edit::Split { id: Id(id), tasks })?;
                "it is split".to_owned()
            }
        };

        self.conversation
            .push(format!("(The person agreed: {done})"));
        Ok(done)
    }

    /// Names the tasks that it touched.
    fn edit(&self, edit: Edit) -> Result<String> {
        let (tasks, _) = editor::apply(&self.control.store, &[edit], false)?;
        Ok(text::line(&text::join_limited(
            tasks.iter().map(Task::id),
            8,
        )))
    }
}

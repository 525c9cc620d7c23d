//! The chat's commands that act, and the agent's proposals once the person has confirmed them.

use super::Chat;
use super::ask::Action;
use crate::board::edit::{Edit, Id};
use crate::commands::{editor, steer};
use crate::journal::event::Order;
use crate::ui::console;
use crate::util::error::Result;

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
            Action::Retry(id) | Action::Unblock(id) => {
                self.order_for_task(Order::Retry, Some(&id))?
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

    fn edit(&self, edit: Edit) -> Result<()> {
        editor::apply(&self.control.store, &[edit], false)?;
        Ok(())
    }
}

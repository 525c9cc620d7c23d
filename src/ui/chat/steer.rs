//! The commands that act: orders for a running loop, and the same deeds when none runs.

use super::Chat;
use super::ask::Action;
use crate::board::Status;
use crate::board::edit::Edit;
use crate::journal::event::Order;
use crate::process::{self, Process};
use crate::ui::console;
use crate::util::error::{Error, IoContext, Result};

impl Chat {
    pub(super) fn order(&mut self, order: Order, task: Option<String>) -> Result<String> {
        self.control.order(order, task).map(String::from)
    }

    /// Retries, accepts or skips a task: through the loop if one is running, else by running the command.
    pub fn settle(&mut self, order: Order, named: Option<&str>) -> Result<String> {
        let named = named
            .map(|id| self.control.store.load()?.get(id).map(|task| task.id()))
            .transpose()?;
        let (is_running, history) = (self.control.is_running()?, &self.control.journal.history);
        let task = named.or(history.current_task());
        let question = history.run.question.as_ref();
        let is_asked_about = question.is_some_and(|question| question.task == task);
        let is_held = history.held.values().any(|work| work.task == task);
        if is_running && (is_asked_about || (order == Order::Skip && is_held)) {
            return self.order(order, task);
        }
        let start = history.run.start.clone();
        let id = || {
            task.clone()
                .ok_or_else(|| Error::usage("which task?").hint("name it, as in /skip AUTH-01"))
        };
        let args = match (order, is_running) {
            (Order::Skip, true) => {
                return self.edit(
                    Edit::Block {
                        id: id()?.as_str().into(),
                        reason: "a person skipped it".into(),
                    },
                    "it is blocked, so the loop passes it by",
                );
            }
            (Order::Retry, true) if !is_held => {
                return self.edit(
                    Edit::Unblock {
                        id: id()?.as_str().into(),
                    },
                    "it is unblocked, and the loop takes it in its turn",
                );
            }
            (_, true) => {
                return Err(
                    Error::new("the loop is at work, and is not waiting for that")
                        .hint("/stop it first"),
                );
            }
            (Order::Retry, false) => {
                if let Some(id) = task.filter(|id| {
                    self.control
                        .store
                        .load()
                        .is_ok_and(|board| board.status_of(id) == Some(&Status::Blocked))
                }) {
                    self.edit(
                        Edit::Unblock {
                            id: id.as_str().into(),
                        },
                        "",
                    )?;
                }
                [
                    vec!["--detach".to_owned()],
                    start
                        .as_ref()
                        .map_or(vec!["start-task".to_owned()], |start| start.args.clone()),
                ]
                .concat()
            }
            (_, false) => vec![
                if order == Order::Skip {
                    "skip"
                } else {
                    "accept"
                }
                .to_owned(),
                "--".to_owned(),
                id()?,
            ],
        };
        let folder = start
            .map(|start| std::path::PathBuf::from(start.folder))
            .filter(|folder| folder.is_dir());
        let mut process = Process::new(
            &[process::ourselves()],
            folder.as_deref().unwrap_or(self.control.store.root()),
        );
        process
            .command
            .args(args)
            .env("WORKBOARD_FILE", &self.control.store.path);
        let output = process.output().to("run", "ralphloop")?;
        // On a terminal, what it journals is shown as it happens.
        let printed = if console::is_attended() {
            String::new()
        } else {
            String::from_utf8_lossy(&output.stdout).into_owned()
        };
        Ok((printed + &output.stderr.text()).trim_end().to_owned())
    }

    fn edit(&self, edit: Edit, done: &str) -> Result<String> {
        crate::commands::editor::apply(&self.control.store, &[edit], false).map(|_| done.to_owned())
    }

    pub(super) fn act(&mut self, action: Action) -> Result<String> {
        let asking = self.control.journal.history.asked_task();
        let done = match action {
            Action::Note(note) => self.control.say(&note, asking.as_deref()),
            Action::Unblock(id) if asking.as_ref() != Some(&id) => self.edit(
                Edit::Unblock {
                    id: id.as_str().into(),
                },
                "it is unblocked",
            ),
            Action::Retry(id) | Action::Unblock(id) => self.settle(Order::Retry, Some(&id)),
            Action::Split(id, tasks) => self.edit(
                Edit::Split {
                    id: id.as_str().into(),
                    tasks,
                },
                "it is split",
            ),
        }?;
        self.conversation
            .push(format!("(The person agreed: {done})"));
        Ok(done)
    }
}

//! Shows a run on the terminal.

use std::sync::Arc;

use super::{console, narrate};
use crate::journal::event::Event;
use crate::journal::reporter::{Reporter, UiEvent};

pub struct Terminal;

impl Terminal {
    /// With no prompt under the run.
    pub fn plain() -> Arc<dyn Reporter> {
        Arc::new(Self)
    }
}

impl Reporter for Terminal {
    fn report(&self, event: UiEvent<'_>) {
        match event {
            UiEvent::Begun(settings) => {
                if let Some(line) = narrate::settings(settings) {
                    console::say(&line);
                }
            }
            UiEvent::Journalled(event) => {
                if let Some(line) = narrate::event(event) {
                    console::say(&line);
                }
                if let Event::Cycle { record, .. } = event {
                    console::json(&serde_json::to_string(record).expect("a record is JSON"));
                }
            }
            UiEvent::Said(line) => console::say(line),
            UiEvent::SaidOnce(line) => console::say_once(line),
            UiEvent::Warning(warning) => console::warn(warning),
            UiEvent::Live(lines) => console::live(lines),
            UiEvent::Quiet => console::end_live(),
            UiEvent::Ending(journal) => {
                if let Some(table) = narrate::table(journal) {
                    console::say(&table);
                }
            }
        }
    }

    fn is_attended(&self) -> bool {
        console::is_attended()
    }
}

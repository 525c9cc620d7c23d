//! Shows a run on the terminal.

use std::sync::Arc;

use super::chat::Chat;
use super::{console, narrate};
use crate::board::store::Store;
use crate::journal::control::Control;
use crate::journal::event::Event;
use crate::journal::reporter::{Reporter, UiEvent};

#[derive(Default)]
pub struct Terminal {
    /// The board of the chat that opens under the run, if one is to.
    chat: Option<Store>,
}

impl Terminal {
    pub fn plain() -> Arc<dyn Reporter> {
        Arc::new(Self::default())
    }

    /// With a prompt under the run, if a person is there.
    pub fn with_chat(store: Store) -> Arc<dyn Reporter> {
        Arc::new(Self { chat: Some(store) })
    }
}

impl Reporter for Terminal {
    fn report(&self, event: UiEvent<'_>) {
        match event {
            UiEvent::Begun(settings) => {
                if let Some(line) = narrate::settings(settings) {
                    console::say(&line);
                }
                if let Some(store) = &self.chat
                    && console::is_interactive()
                    && let Ok(control) = Control::open(store.clone())
                {
                    Chat::new(control, Ok(settings.clone())).beside_the_loop();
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

//! Shows a run on the terminal, with a prompt under it if a person is there.

use super::Chat;
use crate::board::store::Store;
use crate::journal::control::Control;
use crate::journal::reporter::{Reporter, UiEvent};
use crate::model::settings::Settings;
use crate::ui::console;
use crate::ui::reporter::Terminal;

pub struct TerminalWithChat {
    pub store: Store,
}

impl TerminalWithChat {
    fn open_chat(&self, settings: &Settings) {
        if console::is_interactive()
            && let Ok(control) = Control::open(self.store.clone())
        {
            Chat::new(control, Ok(settings.clone())).beside_the_loop();
        }
    }
}

impl Reporter for TerminalWithChat {
    fn report(&self, event: UiEvent<'_>) {
        match event {
            UiEvent::Begun(settings) => {
                Terminal.report(UiEvent::Begun(settings));
                self.open_chat(settings);
            }
            other => Terminal.report(other),
        }
    }

    fn is_attended(&self) -> bool {
        Terminal.is_attended()
    }
}

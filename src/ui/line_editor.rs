//! The line that a person types, under a running loop and on the screen alike.

use std::sync::mpsc::Sender;

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthChar;

use crate::util::text;

pub const PROMPT: &str = "> ";

#[derive(Default)]
pub struct LineEditor {
    input: Input,
    history: Vec<String>,
    /// How far back in that the line is from.
    back: usize,
}

impl LineEditor {
    pub fn is_empty(&self) -> bool {
        self.input.value().is_empty()
    }

    pub fn set(&mut self, line: &str) {
        self.input = Input::new(line.to_owned());
    }

    /// Gives the line once it is entered.
    pub fn handle(&mut self, event: &Event) -> Option<String> {
        if let Event::Paste(pasted) = event {
            for character in text::clean(&pasted.replace(['\r', '\n', '\t'], " ")).chars() {
                self.input.handle(InputRequest::InsertChar(character));
            }
        }

        match pressed(event)?.code {
            _ if is_control(event, 'j') => return Some(self.enter()),
            KeyCode::Enter => return Some(self.enter()),
            KeyCode::Up => self.recall(self.back + 1),
            KeyCode::Down => self.recall(self.back.saturating_sub(1)),
            KeyCode::Tab => {}
            _ => _ = self.input.handle_event(event),
        }
        None
    }

    fn enter(&mut self) -> String {
        let line = self.input.value_and_reset();
        self.back = 0;
        if !line.trim().is_empty() {
            self.history.push(line.clone());
        }
        line
    }

    fn recall(&mut self, back: usize) {
        if let Some(at) = self.history.len().checked_sub(back) {
            self.back = back;
            self.set(&self.history.get(at).cloned().unwrap_or_default());
        }
    }

    /// The prompt and as much of the line as fits, with the cursor's column.
    pub fn shown(&self, width: usize) -> (String, usize) {
        let room = width.saturating_sub(PROMPT.len() + 1);
        let scroll = self.input.visual_scroll(room);
        let mut shown = PROMPT.to_owned();
        let mut column = 0;
        for character in self.input.value().chars() {
            let start = column;
            column += character.width().unwrap_or(0);
            if start >= scroll && column <= scroll + room {
                shown.push(character);
            }
        }
        let cursor = PROMPT.len() + self.input.visual_cursor().saturating_sub(scroll);
        (text::clean(&shown).into_owned(), cursor)
    }
}

pub fn pressed(event: &Event) -> Option<KeyEvent> {
    event
        .as_key_event()
        .filter(|key| key.kind != KeyEventKind::Release)
}

pub fn is_control(event: &Event, letter: char) -> bool {
    pressed(event).is_some_and(|key| {
        key.code == KeyCode::Char(letter) && key.modifiers == KeyModifiers::CONTROL
    })
}

/// Reads the terminal on a thread of its own, because a read never returns once that has closed.
pub fn forward_events<T: Send + 'static>(sender: Sender<T>, wrap: fn(Event) -> T) {
    std::thread::spawn(move || {
        while let Ok(event) = event::read()
            && sender.send(wrap(event)).is_ok()
        {}
    });
}

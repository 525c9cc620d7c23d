//! What each key does. One that cannot be taken back only writes its command in the chat line, for
//! Enter to confirm.

use ratatui::crossterm::event::{Event, KeyCode};

use super::view::View;
use crate::ui::line_editor::{is_control, pressed};

pub const HELP: &str = "↑↓ task  space scroll  t steps  n need  a ack  u undo  r retry  \
    p pause  s stop  : chat  q quit";
pub const SHORT_HELP: &str =
    "t steps  n need  a ack  u undo  r retry  p pause  s stop  : chat  q quit";
pub const HELP_WHILE_TYPING: &str =
    "Enter sends  Esc leaves  /help lists the commands; other text costs tokens";

pub enum Wish {
    Quit,
    Say(String),
}

pub fn handle(view: &mut View, event: &Event) -> Option<Wish> {
    if is_control(event, 'c') {
        return Some(Wish::Quit);
    }
    if view.is_typing {
        return type_in(view, event);
    }

    let id = view.selected_id().unwrap_or_default();
    match pressed(event)?.code {
        KeyCode::Char('q') => return Some(Wish::Quit),
        KeyCode::Char('p') if view.control.journal.history.run.paused => return say("/resume"),
        KeyCode::Char('p') => return say("/pause"),
        KeyCode::Char('s') => begin_typing(view, "/stop"),
        KeyCode::Char('a') => begin_typing(view, &format!("/ack {id}")),
        KeyCode::Char('?') => return say("/help"),
        KeyCode::Char('u') => begin_typing(view, &format!("/undo {id} ")),
        KeyCode::Char('r') => begin_typing(view, &format!("/retry {id}")),
        KeyCode::Char('/') => begin_typing(view, "/"),
        KeyCode::Char(':') | KeyCode::Enter => begin_typing(view, ""),
        KeyCode::Char('t') => {
            view.is_transcript = !view.is_transcript;
            view.show_detail();
        }
        KeyCode::Char('n') => select_next_need(view, &id),
        KeyCode::Esc => view.show_detail(),
        KeyCode::Down | KeyCode::Char('j') => view.select(view.selected + 1),
        KeyCode::Up | KeyCode::Char('k') => view.select(view.selected.saturating_sub(1)),
        KeyCode::Home | KeyCode::Char('g') => view.select(0),
        KeyCode::End | KeyCode::Char('G') => view.select(usize::MAX),
        KeyCode::PageDown | KeyCode::Char(' ') => view.scroll_down(),
        KeyCode::PageUp | KeyCode::Char('b') => view.scroll_up(),
        _ => {}
    }
    None
}

fn say(line: &str) -> Option<Wish> {
    Some(Wish::Say(line.to_owned()))
}

fn begin_typing(view: &mut View, start: &str) {
    view.editor.set(start);
    view.is_typing = true;
}

fn type_in(view: &mut View, event: &Event) -> Option<Wish> {
    if pressed(event).is_some_and(|key| key.code == KeyCode::Esc) {
        view.editor.set("");
        view.is_typing = false;
        return None;
    }

    let line = view.editor.handle(event)?;
    view.is_typing = false;
    match line.trim() {
        "" => None,
        "/quit" | "q" => Some(Wish::Quit),
        line => say(line),
    }
}

fn select_next_need(view: &mut View, id: &str) {
    let current = view.needs.iter().rposition(|need| need.about == id);
    let (before, after) = view.needs.split_at(current.map_or(0, |at| at + 1));
    if let Some(row) = after
        .iter()
        .chain(before)
        .find_map(|need| view.row_of(&need.about))
    {
        view.select(row);
    }
}

//! `ralphloop ui`: the loop on one screen. It only reads, and each key that acts is a line for the
//! chat, so it can do nothing that a command cannot. Closing it stops nothing.

mod draw;
mod keys;
mod view;

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use keys::Wish;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::execute;
use view::{Detail, View};

use super::chat::Chat;
use super::line_editor::forward_events;
use super::page::Page;
use crate::agent::steps::Steps;
use crate::board::store::Store;
use crate::commands::show::{Review, Transcript};
use crate::journal::control::Control;
use crate::process::{TICK, signals};
use crate::util::error::{IoContext, Result};

/// How often the journal, the board and the transcripts are looked at.
const REFRESH: Duration = Duration::from_millis(500);
/// Of a longer transcript, only the end is on the screen.
const TRANSCRIPT_BYTES: u64 = 1 << 20;

enum Message {
    Terminal(Event),
    Page(Detail, Page),
    Reply(String),
}

pub fn run(control: Control, chat: Chat) -> Result<()> {
    signals::listen();
    let (sender, messages) = mpsc::channel();
    let lines = answer_lines(chat, sender.clone());
    let details = load_details(control.store.clone(), sender.clone());
    let mut view = View::open(control)?;

    let mut terminal = ratatui::try_init().to("open", "the terminal")?;
    let _ = execute!(std::io::stdout(), EnableBracketedPaste);
    forward_events(sender, Message::Terminal);
    let ended = show(&mut terminal, &mut view, &messages, &lines, &details);

    let _ = execute!(std::io::stdout(), DisableBracketedPaste);
    let _ = terminal.show_cursor();
    let _ = ratatui::try_restore();
    // Dropping it would complain, on a terminal that has closed.
    std::mem::forget(terminal);

    // An agent that is still answering must be ended before we go.
    signals::set_interrupted(signals::has_children());
    while signals::has_children() {
        std::thread::sleep(TICK);
    }
    ended
}

fn show(
    terminal: &mut DefaultTerminal,
    view: &mut View,
    messages: &Receiver<Message>,
    lines: &Sender<String>,
    details: &Sender<Detail>,
) -> Result<()> {
    let mut has_changed = true;
    while !signals::interrupted() {
        if let Some(detail) = view.detail_to_load() {
            let _ = details.send(detail);
        }
        if has_changed {
            terminal
                .draw(|frame| draw::draw(frame, view))
                .to("draw on", "the terminal")?;
        }

        let first = messages.recv_timeout(REFRESH).ok();
        has_changed = first.is_some();
        for message in first.into_iter().chain(messages.try_iter()) {
            match message {
                Message::Page(detail, page) => view.take_page(&detail, page),
                Message::Reply(reply) => view.take_reply(&reply),
                Message::Terminal(event) => match keys::handle(view, &event) {
                    Some(Wish::Quit) => return Ok(()),
                    Some(Wish::Say(line)) => {
                        view.begin_reply(&line);
                        let _ = lines.send(line);
                    }
                    None => {}
                },
            }
        }
        has_changed |= view.refresh()?;
    }
    Ok(())
}

/// An answer may take an agent minutes.
fn answer_lines(mut chat: Chat, messages: Sender<Message>) -> Sender<String> {
    let (sender, lines) = mpsc::channel::<String>();
    std::thread::spawn(move || {
        for line in lines {
            let _ = messages.send(Message::Reply(chat.answer_to(&line)));
        }
    });
    sender
}

/// A page takes calls of git, which must not hold up the keys.
fn load_details(store: Store, messages: Sender<Message>) -> Sender<Detail> {
    let (sender, wanted) = mpsc::channel::<Detail>();
    std::thread::spawn(move || {
        while let Ok(first) = wanted.recv() {
            let detail = wanted.try_iter().last().unwrap_or(first);
            let page =
                page_of(&store, &detail).unwrap_or_else(|error| Page::plain(&error.to_string()));
            let _ = messages.send(Message::Page(detail, page));
        }
    });
    sender
}

fn page_of(store: &Store, detail: &Detail) -> Result<Page> {
    let control = Control::open(store.clone())?;
    let task = detail.task.clone();
    if !detail.is_transcript {
        let cycles = control.records_of(&task)?;
        return Ok(Page::of_task(&Review::with_cycles(&control, task, cycles)?));
    }

    let Some(latest) = Transcript::of_task(&control, &task.id())?.pop() else {
        return Ok(Page::plain("No worker has worked on it."));
    };
    let mut page = Page::default();
    page.add_transcript_heading(&latest);
    let steps = Steps::of(&latest.path, latest.format).near_end(TRANSCRIPT_BYTES);
    steps.finish(&mut |step| page.add_step(step));
    Ok(page)
}

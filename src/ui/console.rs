//! The terminal while a loop runs: finished lines above, live lines below them, and a prompt below those.
//!
//! Writing never fails. A closed pipe or terminal is no reason to abandon a cycle.

use std::collections::BTreeSet;
use std::io::{BufRead, IsTerminal, Write};
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustix::termios::{self, Termios};
use rustyline::ExternalPrinter;
use rustyline::error::ReadlineError;
use unicode_width::UnicodeWidthStr;

use super::{DIM, paint, width};
use crate::util::text;

const PROMPT: &str = "> ";

struct Console {
    /// The live lines that are on the screen.
    live: Vec<String>,
    /// When a live line was last printed as a plain one.
    plain: Option<Instant>,
    prompt: Option<Prompt>,
    /// stdout carries JSON, so all else goes to stderr.
    json: bool,
    /// What has been said that need not be said twice.
    said: BTreeSet<String>,
}

struct Prompt {
    /// The editor prints from a thread of its own, because its printer can block until the next key.
    printer: Sender<(String, Option<Sender<()>>)>,
    cooked: Termios,
}

fn console() -> MutexGuard<'static, Console> {
    static CONSOLE: Mutex<Console> = Mutex::new(Console {
        live: Vec::new(),
        plain: None,
        prompt: None,
        json: false,
        said: BTreeSet::new(),
    });
    crate::util::sync::lock(&CONSOLE)
}

pub fn out(text: &str) {
    let mut stdout = std::io::stdout().lock();
    let _ = stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush());
}

/// Whether the reader of stdout has gone.
pub fn is_closed() -> bool {
    let stdout = std::io::stdout();
    let mut watch = [rustix::event::PollFd::new(
        &stdout,
        rustix::event::PollFlags::empty(),
    )];
    rustix::event::poll(&mut watch, Some(&Default::default())).is_ok_and(|events| events > 0)
}

pub fn err(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

fn is_new(line: &str) -> bool {
    console().said.insert(line.to_owned())
}

pub fn say_once(line: &str) {
    if is_new(line) {
        say(line);
    }
}

/// A warning on stderr, given once however often its cause is met.
pub fn warn(warning: &str) {
    if is_new(warning) {
        err(&format!("warning: {}", text::line(warning)));
    }
}

fn is_screen() -> bool {
    std::io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb")
}

/// Whether a person could be asked something: we have the terminal, and are not in the background.
pub fn is_interactive() -> bool {
    std::io::stdout().is_terminal()
        && termios::tcgetpgrp(std::io::stdin())
            .is_ok_and(|group| group == rustix::process::getpgrp())
}

/// Whether the prompt is open.
pub fn is_attended() -> bool {
    console().prompt.is_some()
}

fn erase(rows: usize) -> String {
    if rows == 0 {
        String::new()
    } else {
        format!("\x1b[{rows}A\r\x1b[J")
    }
}

impl Console {
    /// Erases `rows` rows, then writes `text` and the live lines.
    fn redraw(&self, rows: usize, text: &str) {
        let live: String = self
            .live
            .iter()
            .map(|line| paint(line, DIM) + "\n")
            .collect();
        let screen = format!("{}{text}{live}", erase(rows));
        match &self.prompt {
            Some(prompt) => drop(prompt.printer.send((screen, None))),
            None => out(&screen),
        }
    }
}

pub fn say(text: &str) {
    let console = console();
    if console.json {
        err(text)
    } else {
        console.redraw(console.live.len(), &format!("{text}\n"))
    }
}

pub fn use_json() {
    console().json = true;
}

pub fn json(line: &str) {
    if console().json {
        out(&format!("{line}\n"));
    }
}

/// Shows what is going on. Without a screen that is a plain line now and then.
pub fn live(lines: &[String]) {
    let mut console = console();
    if console.json || !is_screen() {
        if console.plain.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(15)
            && !lines.is_empty()
        {
            console.plain = None;
            drop(console);
            lines
                .iter()
                .for_each(|line| say(&format!("  {}", text::fit(line, 160))));
        }
        return;
    }
    let mut lines: Vec<String> = lines
        .iter()
        .take(8)
        .map(|line| format!("  {}", text::fit(line, width() - 3)))
        .collect();
    if lines.is_empty() && console.prompt.is_some() {
        lines.push(text::fit("Ask anything, or /help", width() - 1));
    }
    if lines != console.live {
        let rows = std::mem::replace(&mut console.live, lines).len();
        console.redraw(rows, "");
    }
}

/// Takes away the live lines and the prompt, and gives the terminal back as it was.
pub fn end_live() {
    close_prompt(0);
}

/// `below` is how many rows the cursor is under the prompt's.
fn close_prompt(below: usize) {
    let mut console = console();
    let mut rows = std::mem::take(&mut console.live).len();
    if let Some(prompt) = console.prompt.take() {
        let (done, wait) = mpsc::channel();
        let _ = prompt.printer.send((String::new(), Some(done)));
        let _ = wait.recv_timeout(Duration::from_secs(1));
        let _ = termios::tcsetattr(
            std::io::stdin(),
            termios::OptionalActions::Now,
            &prompt.cooked,
        );
        out("\x1b[?2004l\r\x1b[K");
        rows += below;
    }
    out(&erase(rows));
}

pub enum Input {
    Line(String),
    Interrupt,
    End,
}

/// Opens the prompt, and returns what reads from it. `None` if nobody is there.
pub fn open_prompt() -> Option<impl FnMut() -> Input + Send> {
    let cooked = termios::tcgetattr(std::io::stdin())
        .ok()
        .filter(|_| is_interactive() && !console().json)?;
    let mut editor = rustyline::DefaultEditor::new().ok()?;
    let mut printer = editor.create_external_printer().ok();
    let (sender, screens) = mpsc::channel::<(String, Option<Sender<()>>)>();
    std::thread::spawn(move || {
        for (screen, done) in screens {
            match (done, &mut printer) {
                // The editor paints in its own thread and does not say when, so give it a moment.
                (Some(done), _) => {
                    std::thread::sleep(Duration::from_millis(60));
                    let _ = done.send(());
                }
                (None, Some(printer)) => drop(printer.print(screen)),
                (None, None) => out(&screen),
            }
        }
    });
    console().prompt = Some(Prompt {
        printer: sender,
        cooked,
    });
    Some(move || match editor.readline(PROMPT) {
        Ok(line) => {
            let _ = editor.add_history_entry(&line);
            // What was typed now stands under the live lines. Move it above them.
            let (console, typed) = (console(), format!("{PROMPT}{}", text::clean(&line)));
            let rows: usize = typed.lines().map(|row| row.width() / width() + 1).sum();
            if is_screen() {
                console.redraw(console.live.len() + rows, &format!("{typed}\n"));
            }
            Input::Line(line)
        }
        Err(ReadlineError::Signal(_)) => Input::Line(String::new()),
        Err(error) => {
            close_prompt(usize::from(is_screen()));
            if matches!(error, ReadlineError::Interrupted) {
                Input::Interrupt
            } else {
                Input::End
            }
        }
    })
}

/// Asks a question before any loop runs. `None` if nobody is there.
pub fn ask(question: &str) -> Option<String> {
    is_interactive().then(|| out(&format!("{question} ")))?;
    Some(
        std::io::stdin()
            .lock()
            .lines()
            .next()?
            .ok()?
            .trim()
            .to_lowercase(),
    )
}

pub fn confirm(question: &str, by_default: bool) -> bool {
    let answer = ask(&format!(
        "{question} {}",
        if by_default { "[Y/n]" } else { "[y/N]" }
    ));
    answer.is_some_and(|answer| {
        if answer.is_empty() {
            by_default
        } else {
            answer.starts_with('y')
        }
    })
}

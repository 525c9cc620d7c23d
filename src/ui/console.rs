//! The terminal while a loop runs: finished lines above, live lines below them, and a prompt below
//! those.
//!
//! Writing never fails. A closed pipe or terminal is no reason to abandon a cycle.

use std::collections::BTreeSet;
use std::io::{BufRead, IsTerminal, Write};
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{self, OptionalActions, Termios};
use rustyline::error::ReadlineError;
use rustyline::{DefaultEditor, ExternalPrinter};
use unicode_width::UnicodeWidthStr;

use super::{DIM, paint, width};
use crate::util::sync::lock;
use crate::util::text;

const PROMPT: &str = "> ";
const MOST_LIVE_LINES: usize = 8;
/// How often live lines are printed where they cannot be redrawn.
const PLAIN_INTERVAL: Duration = Duration::from_secs(15);
const END_BRACKETED_PASTE: &str = "\x1b[?2004l";
const CLEAR_ROW: &str = "\r\x1b[K";

struct Console {
    /// The live lines that are on the screen.
    live: Vec<String>,
    /// When a live line was last printed as a plain one.
    plain_since: Option<Instant>,
    prompt: Option<Prompt>,
    /// stdout carries JSON, so all else goes to stderr.
    json: bool,
    /// What has been said that need not be said twice.
    said: BTreeSet<String>,
}

struct Prompt {
    /// The editor prints from a thread of its own, as its printer can block until the next key.
    printer: Sender<Print>,
    /// The terminal's modes from before the editor changed them.
    modes: Termios,
}

enum Print {
    Text(String),
    /// Answers once all that came before is on the screen.
    Flush(Sender<()>),
}

fn console() -> MutexGuard<'static, Console> {
    static CONSOLE: Mutex<Console> = Mutex::new(Console {
        live: Vec::new(),
        plain_since: None,
        prompt: None,
        json: false,
        said: BTreeSet::new(),
    });

    lock(&CONSOLE)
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
    let mut watch = [PollFd::new(&stdout, PollFlags::empty())];

    poll(&mut watch, Some(&Default::default())).is_ok_and(|events| events > 0)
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
            Some(prompt) => drop(prompt.printer.send(Print::Text(screen))),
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
        return live_as_plain(console, lines);
    }

    let mut lines: Vec<String> = lines
        .iter()
        .take(MOST_LIVE_LINES)
        .map(|line| format!("  {}", text::fit(line, width() - 3)))
        .collect();
    if lines.is_empty() && console.prompt.is_some() {
        lines.push(text::fit("Ask anything, or /help", width() - 1));
    }

    if lines != console.live {
        let rows = console.live.len();
        console.live = lines;
        console.redraw(rows, "");
    }
}

fn live_as_plain(mut console: MutexGuard<'_, Console>, lines: &[String]) {
    let since = console.plain_since.get_or_insert_with(Instant::now);
    if since.elapsed() <= PLAIN_INTERVAL || lines.is_empty() {
        return;
    }

    console.plain_since = None;
    // `say` takes the lock itself.
    drop(console);

    for line in lines {
        say(&format!("  {}", text::fit(line, 160)));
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
        let (done, flushed) = mpsc::channel();
        let _ = prompt.printer.send(Print::Flush(done));
        let _ = flushed.recv_timeout(Duration::from_secs(1));

        let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &prompt.modes);
        out(&format!("{END_BRACKETED_PASTE}{CLEAR_ROW}"));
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
    let modes = termios::tcgetattr(std::io::stdin()).ok()?;
    if !is_interactive() || console().json {
        return None;
    }

    let mut editor = DefaultEditor::new().ok()?;
    let printer = start_printer(editor.create_external_printer().ok());
    console().prompt = Some(Prompt { printer, modes });

    Some(move || read_line(&mut editor))
}

fn start_printer(mut printer: Option<impl ExternalPrinter + Send + 'static>) -> Sender<Print> {
    let (sender, requests) = mpsc::channel();

    std::thread::spawn(move || {
        for request in requests {
            match (request, &mut printer) {
                (Print::Text(text), Some(printer)) => drop(printer.print(text)),
                (Print::Text(text), None) => out(&text),
                (Print::Flush(done), _) => {
                    // The editor paints in its own thread and does not say when it has finished.
                    std::thread::sleep(Duration::from_millis(60));
                    let _ = done.send(());
                }
            }
        }
    });
    sender
}

fn read_line(editor: &mut DefaultEditor) -> Input {
    match editor.readline(PROMPT) {
        Ok(line) => {
            let _ = editor.add_history_entry(&line);
            move_above_live_lines(&line);
            Input::Line(line)
        }
        Err(ReadlineError::Signal(_)) => Input::Line(String::new()),
        Err(error) => {
            close_prompt(usize::from(is_screen()));
            match error {
                ReadlineError::Interrupted => Input::Interrupt,
                _ => Input::End,
            }
        }
    }
}

/// The editor leaves what was typed under the live lines, but it belongs with the finished ones.
fn move_above_live_lines(line: &str) {
    let console = console();
    let typed = format!("{PROMPT}{}", text::clean(line));
    let rows: usize = typed.lines().map(|row| row.width() / width() + 1).sum();

    if is_screen() {
        console.redraw(console.live.len() + rows, &format!("{typed}\n"));
    }
}

/// Asks a question before any loop runs. `None` if nobody is there.
pub fn ask(question: &str) -> Option<String> {
    if !is_interactive() {
        return None;
    }

    out(&format!("{question} "));
    let answer = std::io::stdin().lock().lines().next()?.ok()?;
    Some(answer.trim().to_lowercase())
}

pub fn confirm(question: &str, by_default: bool) -> bool {
    let choices = if by_default { "[Y/n]" } else { "[y/N]" };

    match ask(&format!("{question} {choices}")).as_deref() {
        None => false,
        Some("") => by_default,
        Some(answer) => answer.starts_with('y'),
    }
}

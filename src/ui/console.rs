//! The terminal while a loop runs: finished lines above, live lines below them, and a prompt below
//! those.
//!
//! Writing never fails. A closed pipe or terminal is no reason to abandon a cycle.

use std::collections::BTreeSet;
use std::io::{BufRead, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{self, OptionalActions, OutputModes, QueueSelector};

use super::line_editor::{LineEditor, PROMPT, is_control};
use super::{DIM, paint, width};
use crate::process::terminal::{self, Reader};
use crate::process::{TICK, ids, signals};
use crate::util::sync::lock;
use crate::util::text;

const MOST_LIVE_LINES: usize = 8;
/// How often live lines are printed where they cannot be redrawn.
const PLAIN_INTERVAL: Duration = Duration::from_secs(15);
const CLEAR_ROW: &str = "\r\x1b[K";

struct Console {
    /// The live lines that are on the screen.
    live: Vec<String>,
    /// When a live line was last printed as a plain one.
    plain_since: Option<Instant>,
    prompt: Option<Prompt>,
    /// Another program has the terminal, so nothing is drawn on it. What is said waits here.
    held_back: Option<String>,
    /// stdout carries JSON, so all else goes to stderr.
    json: bool,
    /// What has been said that need not be said twice.
    said: BTreeSet<String>,
}

struct Prompt {
    /// Absent on a terminal that can only print lines, and so edits them itself.
    editor: Option<LineEditor>,
}

fn console() -> MutexGuard<'static, Console> {
    static CONSOLE: Mutex<Console> = Mutex::new(Console {
        live: Vec::new(),
        plain_since: None,
        prompt: None,
        held_back: None,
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

pub fn is_screen() -> bool {
    std::io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb")
}

/// Whether a person could be asked something: we have the terminal, and are not in the background.
pub fn is_interactive() -> bool {
    std::io::stdout().is_terminal()
        && termios::tcgetpgrp(std::io::stdin())
            .is_ok_and(|group| group.as_raw_pid() == ids::own_group())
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
    /// Writes `text` above the live lines and the prompt.
    fn add(&mut self, text: &str) {
        self.redraw(self.live.len(), text);
    }

    fn has_editor(&self) -> bool {
        self.prompt
            .as_ref()
            .is_some_and(|prompt| prompt.editor.is_some())
    }

    /// Erases `rows` rows, then writes `text`, the live lines and the prompt.
    fn redraw(&mut self, rows: usize, text: &str) {
        if let Some(held_back) = &mut self.held_back {
            return held_back.push_str(text);
        }
        let live: String = self
            .live
            .iter()
            .map(|line| paint(line, DIM) + "\n")
            .collect();
        let screen = format!("{}{text}{live}", erase(rows));

        match self
            .prompt
            .as_ref()
            .and_then(|prompt| prompt.editor.as_ref())
        {
            Some(editor) => {
                let (line, cursor) = editor.shown(width());
                out(&format!("{CLEAR_ROW}{screen}{line}\r\x1b[{cursor}C"));
            }
            None => out(&screen),
        }
    }
}

pub fn say(text: &str) {
    let mut console = console();
    if console.json {
        err(text)
    } else {
        console.add(&format!("{text}\n"))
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
        lines.push(text::fit(
            "/help lists the free commands. Plain text spends an agent run",
            width() - 1,
        ));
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
    let mut console = console();
    let rows = std::mem::take(&mut console.live).len();
    if console
        .prompt
        .take()
        .is_some_and(|prompt| prompt.editor.is_some())
    {
        release_keys();
        out(CLEAR_ROW);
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
    let mut console = console();
    if !is_interactive() || console.json {
        return None;
    }

    let has_editor = is_screen() && take_keys();
    console.prompt = Some(Prompt {
        editor: has_editor.then(LineEditor::default),
    });
    console.add("");
    terminal::set_reader(Reader { let_go, take_back });

    Some(move || {
        let input = if has_editor { edit_line() } else { read_line() };
        if !matches!(input, Input::Line(_)) {
            end_live();
        }
        input
    })
}

/// Has each key reach us as it is pressed, while a line break still begins a new line.
fn take_keys() -> bool {
    if enable_raw_mode().is_err() {
        return false;
    }
    if let Ok(mut modes) = termios::tcgetattr(std::io::stdin()) {
        modes.output_modes |= OutputModes::OPOST;
        let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &modes);
    }
    let _ = execute!(std::io::stdout(), EnableBracketedPaste);
    true
}

fn release_keys() {
    let _ = execute!(std::io::stdout(), DisableBracketedPaste);
    let _ = disable_raw_mode();
}

fn let_go() {
    let mut console = console();
    if console.has_editor() {
        release_keys();
        out(CLEAR_ROW);
    }
    out(&erase(console.live.len()));
    console.held_back = Some(String::new());
}

fn take_back() {
    // What was typed meanwhile may be a passphrase that came too late.
    let _ = termios::tcflush(std::io::stdin(), QueueSelector::IFlush);
    let mut console = console();
    if console.has_editor() {
        take_keys();
    }
    let held_back = console.held_back.take().unwrap_or_default();
    console.redraw(0, &held_back);
}

/// Waits until `is_ready` finds input, and then has it `read`, but never while the terminal is lent.
fn when_typed<T>(is_ready: impl Fn() -> bool, read: impl FnOnce() -> T) -> T {
    loop {
        let in_use = terminal::hold();
        if is_ready() {
            return read();
        }
        drop(in_use);
        // A borrower that waits gets its turn here.
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn read_line() -> Input {
    let stdin = std::io::stdin();
    let tick = TICK.try_into().expect("a tick is short");
    let is_ready = || poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&tick)) != Ok(0);
    match when_typed(is_ready, || stdin.lock().lines().next()) {
        Some(Ok(line)) => Input::Line(line),
        _ => Input::End,
    }
}

fn edit_line() -> Input {
    while let Ok(event) = when_typed(|| event::poll(TICK).unwrap_or(true), event::read) {
        if is_control(&event, 'z') {
            suspend();
        }
        let mut console = console();
        let Some(editor) = console
            .prompt
            .as_mut()
            .and_then(|prompt| prompt.editor.as_mut())
        else {
            break;
        };
        if is_control(&event, 'c') {
            return Input::Interrupt;
        }
        if is_control(&event, 'd') && editor.is_empty() {
            break;
        }

        let Some(line) = editor.handle(&event) else {
            console.add("");
            continue;
        };
        console.add(&format!("{PROMPT}{}\n", text::clean(&line)));
        return Input::Line(line);
    }
    Input::End
}

/// Ctrl-Z. After `bg` the loop goes on with no prompt.
fn suspend() {
    end_live();
    signals::suspend_group();
    if is_interactive() && take_keys() {
        console().prompt = Some(Prompt {
            editor: Some(LineEditor::default()),
        });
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

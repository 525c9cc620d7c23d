//! The conversation with the monitor. Whatever the journal can answer costs no tokens; the rest
//! goes to [`ask`].
//!
//! It reaches the loop only through the journal, so it is the same under a running loop and
//! attached from elsewhere.

mod ask;
pub mod reporter;
mod show;
mod steer;

use std::io::BufRead;
use std::sync::mpsc::{self, RecvTimeoutError};

use ask::Action;

use crate::commands::needs;
use crate::journal::control::Control;
use crate::journal::event::Order;
use crate::journal::history::Question;
use crate::model::settings::Settings;
use crate::process::{TICK, signals};
use crate::ui::console::{self, Input};
use crate::ui::page::Page;
use crate::ui::{narrate, status};
use crate::util::error::{Error, Result};
use crate::util::text::regex;

const PROMPT_CLOSED: &str = "The prompt is closed, and the loop goes on. Ctrl-C interrupts it.";

const HELP: [(&str, &str); 19] = [
    ("/status", "where the loop is"),
    ("/log", "[ID]  the cycles so far"),
    ("/why", "[ID]  why it stopped, or what holds a task"),
    (
        "/show",
        "ID  its criteria, its worker's words, the evidence and the diff",
    ),
    (
        "/diff",
        "[ID]  a task's change, else the unfinished work or the last commit",
    ),
    ("/checks", "the last checks and their output"),
    ("/next", "the tasks that come next"),
    ("/say", "NOTE  a note for the next worker"),
    ("/now", "NOTE  interrupt the running worker with a note"),
    ("/notes", "[N]  list the notes that wait, or take one back"),
    ("/ack", "ID  tick off what a task needed from you"),
    (
        "/undo",
        "ID [WHY]  take a task's change out, and open it again",
    ),
    ("/pause", "after this cycle"),
    ("/resume", "go on"),
    ("/retry", "[ID]  unblock the task and try again"),
    ("/accept", "[ID]  check and commit the work as it is"),
    ("/skip", "[ID]  park the task on a branch"),
    ("/stop", "[now]  after this cycle, or at once"),
    (
        "/help",
        "this. Any other text goes to a read-only agent, and costs tokens. \
         Ctrl-D closes the prompt",
    ),
];

pub struct Chat {
    control: Control,
    /// For the agent that answers. Without one, the commands still work.
    settings: Result<Settings>,
    conversation: Vec<String>,
    /// What the next "yes" does.
    proposal: Option<Action>,
    /// A person is typing, and can be asked to confirm. A script means what it says.
    is_typed: bool,
}

impl Chat {
    pub fn new(control: Control, settings: Result<Settings>) -> Self {
        Self {
            control,
            settings,
            conversation: Vec::new(),
            proposal: None,
            is_typed: console::is_interactive(),
        }
    }

    /// Opens a prompt under the loop that this process runs. There, Ctrl-C interrupts the loop.
    pub fn beside_the_loop(mut self) {
        let Some(mut read) = console::open_prompt() else {
            return;
        };

        std::thread::spawn(move || {
            loop {
                match read() {
                    Input::Line(line) => self.respond(&line),
                    Input::Interrupt => return signals::set_interrupted(true),
                    Input::End => return console::say(PROMPT_CLOSED),
                }
            }
        });
    }

    /// `ralphloop chat`. However it ends, the loop is left as it is.
    pub fn attached(self) -> Result<()> {
        signals::listen();

        match console::open_prompt() {
            Some(read) => self.on_terminal(read)?,
            None => self.through_pipe(),
        }
        Ok(())
    }

    fn through_pipe(mut self) {
        // Lines are read on a thread of their own, so that a signal is heard while none comes.
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
                if sender.send(line).is_err() {
                    break;
                }
            }
        });

        while !signals::interrupted() {
            match lines.recv_timeout(TICK) {
                Ok(line) if line.trim_ascii() == b"/quit" => break,
                Ok(line) => self.respond(&String::from_utf8_lossy(&line)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    }

    /// One thread talks, while this one shows what the loop does.
    fn on_terminal(mut self, mut read: impl FnMut() -> Input + Send + 'static) -> Result<()> {
        console::say(&status::text(&mut self.control, false)?);
        let mut follower = Control::open(self.control.store.clone())?;

        let talk = std::thread::spawn(move || {
            while let Input::Line(line) = read() {
                if line.trim() == "/quit" {
                    break;
                }
                self.respond(&line);
            }
        });

        while !talk.is_finished() && !signals::interrupted() {
            show_news(&mut follower);
            std::thread::sleep(2 * TICK);
        }
        console::end_live();

        // An agent that is still answering must be ended before we go.
        while signals::interrupted() && signals::has_children() {
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    fn respond(&mut self, line: &str) {
        let line = line.trim().trim_start_matches('\u{feff}');
        if !line.is_empty() {
            console::say(&self.answer_to(line));
        }
    }

    pub fn answer_to(&mut self, line: &str) -> String {
        self.reply(line).unwrap_or_else(|error| error.to_string())
    }

    fn reply(&mut self, line: &str) -> Result<String> {
        // Asking for the phase reads what is new in the journal.
        self.control.phase()?;

        if let Some(action) = self.proposal.take() {
            match line.to_lowercase().as_str() {
                "y" | "yes" => return self.act(action),
                "n" | "no" => return Ok("nothing was done".to_owned()),
                _ => {}
            }
        }

        let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if regex!(r"^/[\w-]*$").is_match(first) {
            return self.run_command(first, rest.trim());
        }

        let question = self.control.journal.history.run.question.clone();
        let has_choices = question
            .as_ref()
            .is_some_and(|question| !question.choices.is_empty());
        if !has_choices && let Some(command) = slip_for(line) {
            let cause = format!("nothing was done: did you mean {command}?");
            return Err(Error::usage(cause).hint("commands begin with a slash, and cost nothing"));
        }

        match question {
            Some(question) if !line.ends_with('?') => self.answer(&question, line),
            _ => {
                if !self.is_typed && self.conversation.is_empty() {
                    console::err(
                        "plain text spends an agent run; commands such as /why cost nothing",
                    );
                }
                self.ask(line)
            }
        }
    }

    fn propose(&mut self, action: Action, question: &str) -> Result<String> {
        self.proposal = Some(action);
        Ok(format!("{question} (yes/no)"))
    }

    fn run_command(&mut self, command: &str, rest: &str) -> Result<String> {
        let id = if rest.is_empty() { None } else { Some(rest) };

        match command {
            "/status" => status::text(&mut self.control, false),
            "/log" => self.log(id),
            "/show" => Ok(Page::of_task(&self.review(rest)?).text()),
            "/why" => self.why(id),
            "/diff" => self.diff(id),
            "/now" => self.control.say_now(rest, None),
            "/notes" => self.notes(id),
            "/ack" => needs::ack(&mut self.control, named(rest)?),
            "/undo" => self.undo(rest),
            "/checks" => self.checks(),
            "/next" => self.next(),
            "/say" => self.note(rest),
            "/pause" => self.order(Order::Pause),
            "/resume" => self.order(Order::Resume),
            "/stop" if rest.trim_start_matches('-') == "now" => self.order(Order::StopNow),
            "/stop" if rest.is_empty() => self.order(Order::Stop),
            "/stop" => Err(Error::usage("/stop takes only `now`").hint("nothing was done")),
            "/retry" => self.retry(id),
            "/accept" => self.order_for_task(Order::Accept, id),
            "/skip" => self.order_for_task(Order::Skip, id),
            "/help" => {
                let lines = HELP.map(|(command, what)| format!("{command:8} {what}"));
                Ok(lines.join("\n"))
            }
            _ => Err(Error::usage(format!("there is no command {command}"))
                .suggest(command, HELP.map(|(name, _)| name))
                .hint("/help lists them")),
        }
    }

    /// Gives the loop the person's answer to its question.
    fn answer(&mut self, question: &Question, line: &str) -> Result<String> {
        let task = question.task.as_deref();
        if !question.choices.is_empty() && question.chosen(task, line).is_none() {
            let hint = format!("type {} or /stop", question.choices.join(", "));
            return Err(Error::usage("that is none of the choices").hint(hint));
        }

        if question.choices.is_empty() && reads_as_question(line) {
            let asking = "That reads as a question: end it with `?` to ask it. Or is it your \
                          answer, to be sent to a worker?";
            return self.propose(Action::Note(line.to_owned()), asking);
        }
        self.control.say(line, task)
    }
}

/// The command that some words were probably meant to be.
fn slip_for(line: &str) -> Option<String> {
    if regex!(r"(?i)^:?(q|q!|wq|quit|exit|bye)$").is_match(line) {
        return Some("/quit".to_owned());
    }

    let of_the_shell = regex!(r"^(?:ralphloop|workboard)(?: query| edit)? ([a-z-]+)( \S+)?$");
    let (word, id) = match of_the_shell.captures(line) {
        Some(parts) => (parts[1].to_owned(), parts.get(2).map(|id| id.as_str())),
        None => (line.to_lowercase(), None),
    };
    let command = format!("/{word}");
    if HELP.iter().any(|(name, _)| *name == command) {
        return Some(command + id.unwrap_or_default());
    }
    of_the_shell.is_match(line).then(|| "/help".to_owned())
}

fn reads_as_question(line: &str) -> bool {
    let opening = regex!(concat!(
        r"(?i)^(why|what|whats|how|which|who|where|huh|explain|show me|tell me|any idea",
        r"|(is|are|was|were|does|did|can|could|should|would|will|has|have|do|when) ",
        r"(it|the|this|that|there|you|we|i|they|did|is))\b"
    ));
    opening.is_match(line) && !regex!(r"(?i)^do (it|the|this|that)\b").is_match(line)
}

fn named(id: &str) -> Result<&str> {
    if id.is_empty() {
        return Err(Error::usage("which task?").hint("name it, as in /show AUTH-01"));
    }
    Ok(id)
}

/// Prints what the loop has journalled since the last call, and what it is doing now.
fn show_news(follower: &mut Control) {
    let phase = follower.follow(|entry| {
        if let Some(line) = narrate::event(&entry.event) {
            console::say(&line);
        }
    });

    if phase.is_ok_and(|phase| phase.is_live()) {
        console::live(&status::working(follower));
    } else {
        console::live(&[]);
    }
}

//! The conversation with the monitor. Whatever the journal can answer costs no tokens; the rest goes to [`ask`].
//!
//! It reaches the loop only through the journal, so it is the same under a running loop and attached from elsewhere.

mod ask;
mod diff;
mod show;
mod steer;

use std::io::BufRead;

use ask::Action;

use crate::journal::control::Control;
use crate::journal::event::Order;
use crate::model::settings::Settings;
use crate::process::{self, TICK, signals};
use crate::ui::console::{self, Input};
use crate::ui::{narrate, status};
use crate::util::error::{Error, Result};
use crate::util::text;

const HELP: [(&str, &str); 14] = [
    ("/status", "where the loop is"),
    ("/log", "[ID]  the cycles so far"),
    ("/why", "[ID]  why it stopped, or what holds a task"),
    ("/diff", "the unfinished work, or the last commit"),
    ("/checks", "the last checks and their output"),
    ("/next", "the tasks that come next"),
    ("/say", "NOTE  a note for the next worker"),
    ("/pause", "after this cycle"),
    ("/resume", "go on"),
    ("/retry", "[ID]  unblock the task and try again"),
    ("/accept", "[ID]  check and commit the work as it is"),
    ("/skip", "[ID]  park the task on a branch"),
    ("/stop", "[now]  after this cycle, or at once"),
    (
        "/help",
        "this. Any other text goes to a read-only agent, and costs tokens. Ctrl-D closes the prompt",
    ),
];

pub struct Chat {
    control: Control,
    /// For the agent that answers. Without one, the commands still work.
    settings: Result<Settings>,
    conversation: Vec<String>,
    proposal: Option<Action>,
}

impl Chat {
    pub fn new(control: Control, settings: Result<Settings>) -> Self {
        Self {
            control,
            settings,
            conversation: Vec::new(),
            proposal: None,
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
                    Input::End => {
                        return console::say(
                            "The prompt is closed, and the loop goes on. Ctrl-C interrupts it.",
                        );
                    }
                }
            }
        });
    }

    /// `ralphloop chat`. However it ends, the loop is left as it is.
    pub fn attached(mut self) -> Result<()> {
        signals::listen();
        let Some(mut read) = console::open_prompt() else {
            // Lines are read on a thread of their own, so that a signal is heard while none comes.
            let (sender, lines) = std::sync::mpsc::channel();
            std::thread::spawn(move || {
                std::io::stdin()
                    .lock()
                    .split(b'\n')
                    .map_while(std::io::Result::ok)
                    .try_for_each(|line| sender.send(line))
            });
            while !signals::interrupted() {
                match lines.recv_timeout(TICK) {
                    Ok(line) if line.trim_ascii() != b"/quit" => {
                        self.respond(&String::from_utf8_lossy(&line))
                    }
                    Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {}
                    _ => break,
                }
            }
            return Ok(());
        };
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
            let phase = follower.follow(|entry| {
                narrate::event(&entry.event)
                    .iter()
                    .for_each(|line| console::say(line))
            });
            console::live(&if phase.is_ok_and(|phase| phase.is_live()) {
                status::working(&follower)
            } else {
                Vec::new()
            });
            std::thread::sleep(2 * TICK);
        }
        console::end_live();
        // An agent that is still answering must be ended before we go.
        while signals::interrupted() && process::signals::has_children() {
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    fn respond(&mut self, line: &str) {
        let line = line.trim().trim_start_matches('\u{feff}');
        if !line.is_empty() {
            console::say(&self.reply(line).unwrap_or_else(|error| error.to_string()));
        }
    }

    fn reply(&mut self, line: &str) -> Result<String> {
        self.control.phase()?;
        match (self.proposal.take(), line.to_lowercase().as_str()) {
            (Some(action), "y" | "yes") => return self.act(action),
            (Some(_), "n" | "no") => return Ok("nothing was done".to_owned()),
            _ => {}
        }
        let (command, rest) = line
            .split_once(char::is_whitespace)
            .map_or((line, ""), |(command, rest)| (command, rest.trim()));
        let named = Some(rest).filter(|id| !id.is_empty());
        match (command, self.control.journal.history.run.question.clone()) {
            ("/status", _) => status::text(&mut self.control, false),
            ("/log", _) => Ok(narrate::log(
                &self.control.records(named)?,
                named.is_some(),
                20,
            )),
            ("/why", _) => self.why(named),
            ("/diff", _) => diff::diff(&self.control),
            ("/checks", _) => self.checks(),
            ("/next", _) => self.next(),
            ("/say", question) => {
                let task = question.and_then(|question| question.task);
                self.control.say(rest, task.as_deref())
            }
            ("/pause", _) => self.order(Order::Pause, None),
            ("/resume", _) => self.order(Order::Resume, None),
            ("/stop", _) => self.order(
                if rest.ends_with("now") {
                    Order::StopNow
                } else {
                    Order::Stop
                },
                None,
            ),
            ("/retry", _) => self.settle(Order::Retry, named),
            ("/accept", _) => self.settle(Order::Accept, named),
            ("/skip", _) => self.settle(Order::Skip, named),
            ("/help", _) => Ok(HELP
                .map(|(command, what)| format!("{command:8} {what}"))
                .join("\n")),
            _ if text::regex!(r"^/[\w-]*$").is_match(command) => {
                Err(Error::usage(format!("there is no command {command}"))
                    .suggest(command, HELP.map(|(name, _)| name))
                    .hint("/help lists them"))
            }
            (_, Some(question)) if !line.ends_with('?') => {
                let task = &question.task;
                if !question.choices.is_empty() && question.chosen(task.as_deref(), line).is_none()
                {
                    return Err(Error::usage("that is none of the choices")
                        .hint(format!("type {} or /stop", question.choices.join(", "))));
                }
                self.control.say(line, task.as_deref())
            }
            _ => self.ask(line),
        }
    }
}

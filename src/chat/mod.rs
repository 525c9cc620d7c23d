//! The conversation with the monitor. Whatever the journal can answer costs no tokens; the rest goes to [`ask`].
//!
//! It reaches the loop only through the journal, so it is the same under a running loop and attached from elsewhere.

mod ask;

use std::io::BufRead;

use ask::Action;

use crate::board::edit::Edit;
use crate::board::{Status, query};
use crate::error::{Error, IoContext, Result};
use crate::monitor::control::{Control, is_live};
use crate::monitor::event::{Order, Record, Verdict};
use crate::monitor::settings::Settings;
use crate::process::{self, Process, TICK, signals};
use crate::view::console::{self, Input};
use crate::view::{narrate, status};
use crate::{git, text};

const HELP: [(&str, &str); 14] = [
    ("/status", "where the loop is"),
    ("/log", "[ID]  the cycles so far"),
    ("/why", "[ID]  why it stopped, or what holds a task"),
    ("/diff", "the changes in the tree, or the last commit"),
    ("/checks", "the last checks and their output"),
    ("/next", "the tasks that come next"),
    ("/say", "NOTE  a note for the next worker"),
    ("/pause", "after this cycle"),
    ("/resume", "go on"),
    ("/retry", "[ID]  unblock the task and try again"),
    ("/accept", "[ID]  check and commit the work as it is"),
    ("/skip", "[ID]  park the task on a branch"),
    ("/stop", "[now]  after this cycle, or at once"),
    ("/help", "this. Any other text goes to a read-only agent, and costs tokens. Ctrl-D closes the prompt"),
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
        Self { control, settings, conversation: Vec::new(), proposal: None }
    }

    /// Opens a prompt under the loop that this process runs. There, Ctrl-C interrupts the loop.
    pub fn beside_the_loop(mut self) {
        let Some(mut read) = console::open_prompt() else { return };
        std::thread::spawn(move || {
            loop {
                match read() {
                    Input::Line(line) => self.respond(&line),
                    Input::Interrupt => return signals::set_interrupted(true),
                    Input::End => {
                        return console::say("The prompt is closed, and the loop goes on. Ctrl-C interrupts it.");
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
                    Ok(line) if line.trim_ascii() != b"/quit" => self.respond(&String::from_utf8_lossy(&line)),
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
            let phase =
                follower.follow(|entry| narrate::event(&entry.event).iter().for_each(|line| console::say(line)));
            console::live(&if phase.is_ok_and(|phase| is_live(&phase)) {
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
        let (command, rest) =
            line.split_once(char::is_whitespace).map_or((line, ""), |(command, rest)| (command, rest.trim()));
        let named = Some(rest).filter(|id| !id.is_empty());
        match (command, self.control.journal.history.run.asking.clone()) {
            ("/status", _) => status::text(&mut self.control, false),
            ("/log", _) => Ok(log(&self.control.records(named)?, named.is_some(), 20)),
            ("/why", _) => self.why(named),
            ("/diff", _) => self.diff(),
            ("/checks", _) => self.checks(),
            ("/next", _) => self.next(),
            ("/say", asking) => self.control.say(rest, asking.flatten().as_deref()),
            ("/pause", _) => self.order(Order::Pause, None),
            ("/resume", _) => self.order(Order::Resume, None),
            ("/stop", _) => self.order(if rest.ends_with("now") { Order::StopNow } else { Order::Stop }, None),
            ("/retry", _) => self.settle(Order::Retry, named),
            ("/accept", _) => self.settle(Order::Accept, named),
            ("/skip", _) => self.settle(Order::Skip, named),
            ("/help", _) => Ok(HELP.map(|(command, what)| format!("{command:8} {what}")).join("\n")),
            _ if text::regex!(r"^/[\w-]*$").is_match(command) => {
                Err(Error::usage(format!("there is no command {command}"))
                    .suggest(command, HELP.map(|(name, _)| name))
                    .hint("/help lists them"))
            }
            (_, Some(task)) if !line.ends_with('?') => self.control.say(line, task.as_deref()),
            _ => self.ask(line),
        }
    }

    fn order(&mut self, order: Order, task: Option<String>) -> Result<String> {
        self.control.order(order, task).map(String::from)
    }

    /// Retries, accepts or skips a task: through the loop if one is running, else by running the command.
    pub fn settle(&mut self, order: Order, named: Option<&str>) -> Result<String> {
        let named = named.map(|id| self.control.store.load()?.get(id).map(|task| task.id())).transpose()?;
        let (is_running, history) = (self.control.is_running()?, &self.control.journal.history);
        let task = named.or(history.current_task());
        let is_held = history.holdings.values().any(|holding| holding.task == task);
        if is_running && (history.run.asking.as_ref() == Some(&task) || (order == Order::Skip && is_held)) {
            return self.order(order, task);
        }
        let start = history.run.start.clone();
        let id = || task.clone().ok_or_else(|| Error::usage("which task?").hint("name it, as in /skip AUTH-01"));
        let args = match (order, is_running) {
            (Order::Skip, true) => {
                return self.edit(
                    Edit::Block { id: id()?.as_str().into(), reason: "a person skipped it".into() },
                    "it is blocked, so the loop passes it by",
                );
            }
            (Order::Retry, true) if !is_held => {
                return self.edit(
                    Edit::Unblock { id: id()?.as_str().into() },
                    "it is unblocked, and the loop takes it in its turn",
                );
            }
            (_, true) => {
                return Err(Error::new("the loop is at work, and is not waiting for that").hint("/stop it first"));
            }
            (Order::Retry, false) => {
                if let Some(id) = task.filter(|id| {
                    self.control.store.load().is_ok_and(|board| board.status_of(id) == Some(&Status::Blocked))
                }) {
                    self.edit(Edit::Unblock { id: id.as_str().into() }, "")?;
                }
                [
                    vec!["--detach".to_owned()],
                    start.as_ref().map_or(vec!["start-task".to_owned()], |start| start.args.clone()),
                ]
                .concat()
            }
            (_, false) => vec![if order == Order::Skip { "skip" } else { "accept" }.to_owned(), "--".to_owned(), id()?],
        };
        let folder = start.map(|start| std::path::PathBuf::from(start.folder)).filter(|folder| folder.is_dir());
        let mut process = Process::new(&[process::ourselves()], folder.as_deref().unwrap_or(self.control.store.root()));
        process.command.args(args).env("WORKBOARD_FILE", &self.control.store.path);
        let output = process.output().to("run", "ralphloop")?;
        // On a terminal, what it journals is shown as it happens.
        let printed =
            if console::is_attended() { String::new() } else { String::from_utf8_lossy(&output.stdout).into_owned() };
        Ok((printed + &output.stderr.text()).trim_end().to_owned())
    }

    fn edit(&self, edit: Edit, done: &str) -> Result<String> {
        crate::editor::apply(&self.control.store, &[edit], false).map(|_| done.to_owned())
    }

    fn act(&mut self, action: Action) -> Result<String> {
        let asking = self.control.journal.history.run.asking.clone().flatten();
        let done = match action {
            Action::Note(note) => self.control.say(&note, asking.as_deref()),
            Action::Unblock(id) if asking.as_ref() != Some(&id) => {
                self.edit(Edit::Unblock { id: id.as_str().into() }, "it is unblocked")
            }
            Action::Retry(id) | Action::Unblock(id) => self.settle(Order::Retry, Some(&id)),
            Action::Split(id, tasks) => self.edit(Edit::Split { id: id.as_str().into(), tasks }, "it is split"),
        }?;
        self.conversation.push(format!("(The person agreed: {done})"));
        Ok(done)
    }

    fn why(&mut self, named: Option<&str>) -> Result<String> {
        let mut lines = match named {
            Some(id) => self
                .control
                .store
                .load()
                .and_then(|board| Ok(vec![query::why(&board, board.require(id)?)?.describe()]))?,
            None => vec![narrate::phase(&self.control.phase()?)],
        };
        let records = self.control.records(named)?;
        let setback = records.iter().rev().find(|record| !record.verdict.landed());
        lines.extend(setback.map(narrate::in_full));
        Ok(lines.join("\n"))
    }

    fn checks(&self) -> Result<String> {
        let records = self.control.records(None)?;
        let Some(record) = records.iter().rev().find(|record| !record.checks.is_empty()) else {
            return Ok("no check has run yet".to_owned());
        };
        let checks = record
            .checks
            .iter()
            .map(|check| format!("\n{}\n{}", check.describe(), text::indent(&text::tail(&check.output, 1500), "| ")));
        Ok(checks.fold(narrate::brief(record, 200), |all, check| all + check.trim_end()))
    }

    fn next(&self) -> Result<String> {
        let board = self.control.store.load()?;
        let may_run =
            |at: usize| matches!(board.rows()[at].status, Status::Todo | Status::InProgress) && !board.rows()[at].held;
        let coming = board.order(may_run).into_iter().filter(|at| board.rows()[*at].status == Status::Todo);
        let lines: Vec<String> = coming
            .take(5)
            .map(|at| text::fit(&format!("{} {}", board.rows()[at].id, board.label(at, "title")), 100))
            .collect();
        Ok(if lines.is_empty() { text::line(&query::why_none(&board, None).cause) } else { lines.join("\n") })
    }

    fn diff(&self) -> Result<String> {
        let (git, history) = (&self.control.git, &self.control.journal.history);
        let tree = git.snapshot(&Default::default())?;
        let mut paths: git::tree::Paths = tree
            .files
            .keys()
            .filter(|path| Some(*path) != git.name(&self.control.store.path).as_ref())
            .cloned()
            .collect();
        if let Some(holding) = history.holdings.get(&0) {
            paths.retain(|path| {
                holding.paths.contains(path) || holding.tree.as_ref().is_none_or(|then| !then.has(path))
            });
        }
        let last = history
            .run
            .last
            .as_ref()
            .filter(|record| record.verdict == Verdict::Accepted)
            .and_then(|record| record.commit.as_deref());
        let style = ["--no-ext-diff", "--no-color", "--stat", "--patch"];
        let diff = match last.filter(|_| paths.is_empty() || history.holdings.is_empty()) {
            Some(commit) => git.run(&[&["show", "--format=%h %s"], &style[..], &[commit, "--"]].concat())?,
            None if paths.is_empty() => return Ok("nothing has changed in the tree".to_owned()),
            None => {
                self.control.state.make()?;
                let [before, after] =
                    [&Default::default(), &paths].map(|paths| git.tree_with(tree.head.as_deref(), paths, None));
                git.run(&[&["diff"], &style[..], &[&before?, &after?, "--"]].concat())?
            }
        };
        Ok(text::head(&text::clean(&diff), 6000))
    }
}

/// The last `most` of some cycles, a line each or in full.
pub fn log(records: &[Record], in_full: bool, most: usize) -> String {
    let shown = &records[records.len().saturating_sub(most)..];
    let earlier = (records.len() > shown.len()).then(|| format!("… {} earlier", records.len() - shown.len()));
    let lines = shown.iter().map(|record| if in_full { narrate::in_full(record) } else { narrate::brief(record, 400) });
    if records.is_empty() {
        "no cycle has finished".to_owned()
    } else {
        earlier.into_iter().chain(lines).collect::<Vec<String>>().join("\n")
    }
}

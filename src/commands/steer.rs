//! Orders for a running loop, and the same deeds when none runs.

use std::path::Path;
use std::time::{Duration, Instant};

use super::editor;
use crate::board::Status;
use crate::board::edit::{Edit, Id};
use crate::journal::control::Control;
use crate::journal::event::Order;
use crate::process::{self, Process, TICK};
use crate::util::error::{Error, IoContext, Result};
use crate::util::text;

/// How long `stop --now` waits for the loop to go.
const LONGEST_STOP: Duration = Duration::from_secs(15);

pub enum Outcome {
    /// What became of an order for a running loop.
    Told(String),
    /// No loop was running, so a command did it.
    Ran { stdout: String, stderr: String },
}

impl Outcome {
    pub fn in_full(self) -> String {
        match self {
            Self::Told(done) => done,
            Self::Ran { stdout, stderr } => (stdout + &stderr).trim_end().to_owned(),
        }
    }

    pub fn without_stdout(self) -> String {
        match self {
            Self::Told(done) => done,
            Self::Ran { stderr, .. } => stderr.trim_end().to_owned(),
        }
    }
}

/// Returns once the loop has gone, so that nothing edits the tree afterwards.
pub fn stop_now(control: &mut Control) -> Result<String> {
    let done = control.order(Order::StopNow, None)?;

    let began = Instant::now();
    while control.state.is_locked() && began.elapsed() < LONGEST_STOP {
        std::thread::sleep(TICK);
    }

    if control.is_running()? {
        return Ok(done.to_owned());
    }
    Ok("it has stopped; unfinished work is kept".to_owned())
}

/// Retries, accepts or skips a task, by default the current one: through the loop if one is
/// running, else by running the command.
pub fn order_for_task(control: &mut Control, order: Order, id: Option<&str>) -> Result<Outcome> {
    let named = match id {
        Some(id) => Some(control.board()?.get(id)?.id()),
        None => None,
    };
    let is_running = control.is_running()?;
    let task = named.or(control.journal.history.current_task());
    if order == Order::Retry {
        refuse_finished(control, task.as_deref())?;
    }

    if is_running {
        return tell_loop(control, order, task).map(Outcome::Told);
    }
    match order {
        Order::Retry => start_again(control, task),
        Order::Skip => run_ourselves(control, &["skip", "--", &require(task)?]),
        _ => run_ourselves(control, &["accept", "--", &require(task)?]),
    }
}

/// Otherwise the loop would start, and spend its workers on other tasks.
pub fn refuse_finished(control: &Control, id: Option<&str>) -> Result<()> {
    let Some(id) = id else {
        return Ok(());
    };
    let task = control.board()?.get(id)?;
    if task.status() != Status::Done {
        return Ok(());
    }

    let id = task.id();
    let undo = format!(
        "`ralphloop undo {} WHY` takes its work out",
        text::quoted(&id)
    );
    Err(
        Error::new(format!("{id} is done, so there is nothing to retry")).hint(format!(
            "{undo}, and `ralphloop start-task` goes on with other tasks"
        )),
    )
}

/// In a process of its own, whose lock and output are not the caller's.
pub fn undo(control: &Control, id: &str, why: &str) -> Result<Outcome> {
    run_ourselves(control, &["undo", "--", id, why])
}

fn require(task: Option<String>) -> Result<String> {
    task.ok_or_else(|| Error::usage("which task?").hint("name it, as in /skip AUTH-01"))
}

/// A task that the loop has not taken up is steered through the board instead.
fn tell_loop(control: &mut Control, order: Order, task: Option<String>) -> Result<String> {
    let history = &control.journal.history;
    let question = history.run.question.as_ref();
    let is_asked_about = question.is_some_and(|question| question.task == task);
    let is_held = history.held.values().any(|work| work.task == task);

    if let Some(question) =
        question.filter(|question| is_asked_about && !question.choices.is_empty())
    {
        let choices = question.choices.join(" or ");
        return Err(Error::new("the loop is asking something else")
            .hint(format!("type {choices}, or /stop")));
    }
    if is_asked_about || (order == Order::Skip && is_held) {
        return control.order(order, task).map(String::from);
    }

    match order {
        Order::Skip => {
            let block = Edit::Block {
                id: Id(require(task)?),
                reason: "a person skipped it".to_owned(),
            };
            editor::apply(&control.store, &[block], false)?;
            Ok("it is blocked, so the loop passes it by".to_owned())
        }
        Order::Retry if !is_held => {
            unblock(control, require(task)?)?;
            Ok("it is unblocked, and the loop takes it in its turn".to_owned())
        }
        _ => {
            let error = Error::new("the loop is at work, and is not waiting for that");
            Err(error.hint("/stop it first"))
        }
    }
}

fn unblock(control: &Control, id: String) -> Result<()> {
    editor::apply(&control.store, &[Edit::Unblock { id: Id(id) }], false)?;
    Ok(())
}

/// Starts the latest run again, detached, with `task` unblocked and first.
fn start_again(control: &Control, task: Option<String>) -> Result<Outcome> {
    let mut args = vec!["--detach"];
    if let Some(id) = &task {
        if control.board()?.status_of(id) == Some(&Status::Blocked) {
            unblock(control, id.clone())?;
        }
        args.extend(["--task", id]);
    }
    match &control.journal.history.run.start {
        Some(start) => args.extend(start.args.iter().map(String::as_str)),
        None => args.push("start-task"),
    }
    run_ourselves(control, &args)
}

/// Runs `ralphloop` where the latest run was started, because its arguments may hold paths.
fn run_ourselves(control: &Control, args: &[&str]) -> Result<Outcome> {
    let folder = match &control.journal.history.run.start {
        Some(start) if Path::new(&start.folder).is_dir() => Path::new(&start.folder),
        _ => control.store.root(),
    };

    let mut process = Process::new(&[process::ourselves()], folder);
    process.command.args(args);
    process.command.env("WORKBOARD_FILE", &control.store.path);
    let output = process.output().to("run", "ralphloop")?;

    Ok(Outcome::Ran {
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: output.stderr.text(),
    })
}

//! `--detach`: starts the loop apart from the terminal, and stays until the night is sure to run.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::show::Transcript;
use crate::agent::Format;
use crate::agent::steps::{Step, Steps};
use crate::board::store::Store;
use crate::journal::control::Control;
use crate::journal::event;
use crate::model::stop::{Phase, State};
use crate::process::{self, Process, TICK};
use crate::run::preflight;
use crate::util::error::{IoContext, Result, exit};

/// An agent that is not signed in, or has no such model, has said so by then.
const TIME_FOR_AGENT_TO_REFUSE: Duration = Duration::from_secs(10);

/// A command that prints no events has failed by then, if it cannot start.
const TIME_FOR_COMMAND_TO_FAIL: Duration = Duration::from_secs(2);

/// By its transcript, when each worker was first seen.
type Launches = BTreeMap<PathBuf, Instant>;

pub enum Detached {
    Running {
        pid: u32,
        output: PathBuf,
        is_kept_awake: bool,
    },
    Ended {
        exit: u8,
    },
}

/// Starts `ralphloop` with `args`. `show` gets each line that it prints meanwhile.
pub fn detach(store: &Store, args: &[String], show: impl Fn(&str)) -> Result<Detached> {
    preflight::require_network()?;
    let mut control = Control::open(store.clone())?;
    // Whatever would refuse the loop its lock is better said here, and a running loop's output
    // must not be cut.
    drop(control.state.lock()?);

    let output = control.state.file("output.log");
    let earlier_runs = control.journal.history.runs;

    let mut process = Process::new(&[process::ourselves()], ".".as_ref());
    process.command.args(args);
    process.command.env("WORKBOARD_FILE", &store.path);
    let mut child = File::create(&output)
        .and_then(|log| process.detach(log))
        .to("start the loop with its output in", &output)?;
    let mut printed = BufReader::new(File::open(&output).to("read", &output)?);

    let mut launches = Launches::new();
    loop {
        let ended = child.try_wait().to("wait for", "the loop")?;
        let phase = control.phase()?;
        let is_sure = control.journal.history.runs > earlier_runs
            && is_under_way(&control, &phase, &mut launches);
        printed
            .by_ref()
            .lines()
            .map_while(std::io::Result::ok)
            .for_each(|line| show(&line));

        if let Some(status) = ended {
            let exit = status.code().map_or(exit::FAILED, |code| code as u8);
            return Ok(Detached::Ended { exit });
        }
        if is_sure {
            let start = control.journal.history.run.start;
            let is_kept_awake = start.is_some_and(|start| start.is_kept_awake);
            return Ok(Detached::Running {
                pid: child.id(),
                output,
                is_kept_awake,
            });
        }
        std::thread::sleep(TICK / 5);
    }
}

/// Whether a worker is at work, or the loop waits for something that will come.
fn is_under_way(control: &Control, phase: &Phase, launches: &mut Launches) -> bool {
    let history = &control.journal.history;
    if phase.state != State::Running {
        return phase.is_live();
    }
    let is_past_its_worker = |open: &event::Checkpoint| {
        open.step != event::Step::Worker && open.record.transcript.is_some()
    };
    let workers = Transcript::live(control);
    history.open.values().any(is_past_its_worker)
        || workers.iter().any(|worker| has_begun(worker, launches))
}

/// Only an agent that prints events shows its first action.
fn has_begun(worker: &Transcript, launches: &mut Launches) -> bool {
    if !worker.path.exists() {
        return false;
    }
    let mut has_acted = false;
    Steps::of(&worker.path, worker.format)
        .catch_up(&mut |step| has_acted |= matches!(step, Step::Did(_)));

    let patience = match worker.format {
        Format::Text => TIME_FOR_COMMAND_TO_FAIL,
        _ => TIME_FOR_AGENT_TO_REFUSE,
    };
    let launched = launches.entry(worker.path.clone());
    has_acted || launched.or_insert_with(Instant::now).elapsed() > patience
}

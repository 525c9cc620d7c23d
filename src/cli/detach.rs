//! `--detach`: starts the loop in a session of its own, and returns once its run is in the journal.

use std::fs::File;

use serde_json::json;

use super::{Context, Reply};
use crate::journal::control::Control;
use crate::process::{self, Process, TICK};
use crate::run::preflight;
use crate::ui::console;
use crate::util::error::{IoContext, Result, exit};
use crate::util::files;

pub fn start(context: &Context, args: &[String]) -> Result<Reply> {
    preflight::require_network()?;
    let mut control = Control::open(context.store.clone())?;
    // Whatever would refuse the loop its lock is better said here, and a running loop's output must not be cut.
    drop(control.state.lock()?);
    let (path, runs) = (
        control.state.file("output.log"),
        control.journal.history.runs,
    );
    let mut process = Process::new(&[process::ourselves()], ".".as_ref());
    process
        .command
        .args(args)
        .env("WORKBOARD_FILE", &context.store.path);
    let mut child = File::create(&path)
        .and_then(|log| process.detach(log))
        .to("start the loop with its output in", &path)?;
    loop {
        let ended = child.try_wait().to("wait for", "the loop")?;
        control.phase()?;
        if control.journal.history.runs > runs {
            let started =
                json!({"state": "running", "pid": child.id(), "output": path.to_string_lossy()});
            let text = || {
                format!(
                    "the loop is running (pid {}), with its output in {}\nnext: `ralphloop wait`, `ralphloop status`, `ralphloop chat` or `ralphloop stop`",
                    child.id(),
                    files::shown(&path)
                )
            };
            return Ok(context.reply(&started, text));
        }
        if let Some(status) = ended {
            console::err(files::read(&path)?.trim_end());
            return Ok(
                Reply::default().exits(status.code().map_or(exit::FAILED, |code| code as u8))
            );
        }
        std::thread::sleep(TICK / 5);
    }
}

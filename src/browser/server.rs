//! The project's own server. It runs as a check does, on a port that nothing else has.

use std::net::TcpStream;
use std::time::Duration;

use crate::config::App;
use crate::process::background::Background;
use crate::process::exec_env::ExecEnv;
use crate::process::{self, Stopwatch, ports, signals};
use crate::util::error::{Error, IoContext, Result};
use crate::util::text;

pub(super) const TAG: &str = "server";

const TIME_TO_LISTEN: Duration = Duration::from_mins(1);
const LONGEST_LIFE: Duration = Duration::from_hours(1);

pub struct Server {
    pub(super) port: u16,
    _process: Background,
}

impl Server {
    /// Serves the files that are in the worktree now. A server is never kept for other files, since
    /// it may not have noticed them yet.
    pub fn start(app: &App, exec: &ExecEnv) -> Result<Self> {
        let port = ports::free().to("find", "a free port")?;
        let command = exec
            .relocation
            .text(&app.serve)
            .replace("{port}", &port.to_string());
        let exec = ExecEnv {
            tag: super::tag(exec, TAG),
            ..exec.clone()
        };
        let process = Background::start(move |watcher| {
            let variables = [("PORT", port.to_string()), ("BROWSER", "none".to_owned())];
            let mut process =
                exec.process_carrying(&process::shell(&command), &variables, LONGEST_LIFE);
            process.is_dialogue = true;
            process.run(watcher)
        });

        let waited = Stopwatch::start();
        let what = loop {
            signals::require_not_interrupted()?;
            match process.ending() {
                Some(ending) => break ending,
                None if TcpStream::connect(("localhost", port)).is_ok() => {
                    return Ok(Self {
                        port,
                        _process: process,
                    });
                }
                None if waited.elapsed() > TIME_TO_LISTEN => {
                    break "did not listen on its port within a minute".to_owned();
                }
                None => std::thread::sleep(Duration::from_millis(10)),
            }
        };
        let output = text::tail(text::clean(&process.output()).trim(), 1500);
        Err(Error::new(format!(
            "the server `{}` {what}\n{output}",
            text::fit(&app.serve, 80)
        ))
        .hint("mend `app.serve` in ralphloop.toml: it must listen on {port}, which is also $PORT"))
    }
}

//! Starts the person's Chrome or Chromium, headless and with an empty profile.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::connection::Connection;
use super::route::Route;
use super::server::Server;
use super::tab::{Patience, Seen, Tab};
use crate::config::App;
use crate::process::background::Background;
use crate::process::exec_env::ExecEnv;
use crate::process::{self, Process, Stopwatch};
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::{copy, text};

pub(super) const TAG: &str = "browser";

const PROGRAMS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];

/// The browser's own requests go to a proxy that is not there. Each tab has other rules.
const FLAGS: &str = "--headless --remote-debugging-pipe --no-startup-window --no-first-run \
    --proxy-server=socks5://0.0.0.0:0 --disable-background-networking --disable-component-update \
    --disable-sync --disable-extensions --disable-default-apps --disable-breakpad --no-pings \
    --disable-gpu --disable-dev-shm-usage --hide-scrollbars --mute-audio --disable-smooth-scrolling \
    --disable-lcd-text --force-color-profile=srgb --disable-partial-raster --password-store=basic \
    --use-mock-keychain --block-new-web-contents \
    --disable-features=Translate,AutofillServerCommunication,OptimizationHints,MediaRouter";

/// Chrome reads its pipe on descriptor 3, and writes on 4.
const WITH_PIPE: &str = r#"exec "$0" "$@" 3<&0 4<&0 </dev/null"#;

const TIME_TO_START: Duration = Duration::from_secs(30);

pub struct Browser {
    connection: Connection,
    allows_writes: bool,
    _process: Background,
}

fn find(app: &App, exec: &ExecEnv) -> Result<PathBuf> {
    let names = app
        .browser
        .as_deref()
        .map_or(PROGRAMS.to_vec(), |own| vec![own]);
    names
        .iter()
        .find_map(|name| process::find(name, &exec.root))
        .ok_or_else(|| {
            let cause = match &app.browser {
                Some(own) => format!("the browser {} is not there", text::line(own)),
                None => "no Chrome or Chromium was found".to_owned(),
            };
            Error::new(cause)
                .hint("install one, or give its path as `app.browser` in ralphloop.toml")
        })
}

impl Browser {
    pub fn start(app: &App, exec: &ExecEnv) -> Result<Self> {
        let program = find(app, exec)?;
        let profile = exec.scratch.join("browser-profile");
        copy::remove_path(&profile).to("remove", &profile)?;

        let mut argv = ["/bin/sh", "-c", WITH_PIPE].map(String::from).to_vec();
        argv.push(program.to_string_lossy().into_owned());
        argv.extend(FLAGS.split_whitespace().map(String::from));
        argv.push(format!("--user-data-dir={}", profile.display()));
        // Chrome refuses to run as root with its sandbox.
        if rustix::process::geteuid().is_root() {
            argv.push("--no-sandbox".to_owned());
        }

        let (ours, theirs) = UnixStream::pair().to("make", "a pipe to the browser")?;
        let (tag, folder) = (super::tag(exec, TAG), exec.scratch.clone());
        let process = Background::start(move |watcher| {
            let mut process = Process {
                tag: Some(&tag),
                ..Process::new(&argv, &folder)
            };
            process.command.stdin(OwnedFd::from(theirs));
            let ending = process.run(watcher);
            let _ = copy::remove_path(&profile);
            ending
        });

        let mut connection = Connection::new(ours)?;
        match hold_every_request(&mut connection) {
            Ok(()) => Ok(Self {
                connection,
                allows_writes: app.writes,
                _process: process,
            }),
            Err(error) if error.exit == exit::INTERRUPTED => Err(error),
            Err(_) => {
                let said = text::tail(&text::line(&process.output()), 300);
                let error = Error::new(format!("{} did not start: {said}", program.display()));
                Err(error.hint("mend that, or name another as `app.browser` in ralphloop.toml"))
            }
        }
    }

    /// Opens a page as a new visitor, and takes its steps.
    pub fn visit(
        &mut self,
        server: &Server,
        route: &Route,
        patience: Patience<'_>,
    ) -> Result<Seen> {
        let mut visit = || {
            Tab::open(&mut self.connection, server.port, self.allows_writes)?.visit(route, patience)
        };
        match visit()? {
            // A dev server reloads the page once it has bundled what that imports.
            seen if seen.was_reloaded => visit(),
            // While it compiles for the first visit, it may also serve a half-written script.
            seen if seen.faults.iter().any(|it| it.contains("SyntaxError")) => visit(),
            seen => Ok(seen),
        }
    }
}

/// From here on no request leaves, from a frame or a worker either, until a tab lets it.
fn hold_every_request(connection: &mut Connection) -> Result<()> {
    let id = connection.send(
        None,
        "Fetch.enable",
        json!({"patterns": [{"urlPattern": "*"}]}),
    )?;
    let waited = Stopwatch::start();
    while waited.elapsed() < TIME_TO_START {
        match connection.receive()? {
            Some(answer) if answer["id"] == id && answer["error"].is_null() => return Ok(()),
            Some(answer) if answer["id"] == id => break,
            _ => {}
        }
    }
    Err(Error::new("it does not answer"))
}

//! The two command lines: parse, call the library, print.

mod agent;
mod batch;
mod edit;
mod edit_args;
mod flags;
mod follow;
mod grade;
mod help;
mod inspect;
mod mcp;
mod query;
mod ralphloop;
mod review;
mod run;
mod setup;
mod start;
mod switches;
#[cfg(test)]
mod tests;
mod workboard;

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};
use serde::Serialize;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::board::store::{DEFAULT_PATH, Store};
use crate::board::{Board, bounded};
use crate::config::Config;
use crate::journal::control::Control;
use crate::model::crew::Crew;
use crate::model::settings::Settings;
use crate::process;
use crate::process::caller::Caller;
use crate::ui::console;
use crate::ui::reporter::Terminal;
use crate::util::error::{Error, IoContext, Result, exit};
use crate::util::{files, text};
use crate::workspace::{Worktree, location, secrets};

/// Runs the `workboard` program on this process's arguments.
pub fn workboard() -> ExitCode {
    main(
        workboard::bare,
        workboard::command,
        workboard::for_help,
        workboard::run,
    )
}

/// Runs the `ralphloop` program on this process's arguments. Started under the name `workboard`,
/// as it is for its workers, it is that program.
pub fn ralphloop() -> ExitCode {
    if is_started_as("workboard") {
        return workboard();
    }

    main(
        ralphloop::command,
        ralphloop::command,
        ralphloop::for_help,
        ralphloop::run,
    )
}

fn is_started_as(name: &str) -> bool {
    let program = std::env::args_os().next();
    program.is_some_and(|program| Path::new(&program).ends_with(name))
}

/// `bare` is `command` without the examples, which only help needs and which take time to add.
fn main(
    bare: fn() -> clap::Command,
    command: fn() -> clap::Command,
    for_help: fn() -> clap::Command,
    run: fn(&ArgMatches) -> Result<Reply>,
) -> ExitCode {
    if is_started_as(bounded::PROGRAM) {
        let (text, exit) = bounded::answer(std::io::stdin().lock());
        return finish(Ok(Reply { text, exit }));
    }

    clap_complete::CompleteEnv::with_factory(command)
        .var(help::COMPLETE)
        .complete();
    process::signals::survive_size_limit();
    start_debug_log();

    let matches = bare()
        .try_get_matches()
        .unwrap_or_else(|_| for_help().get_matches());

    finish(run(&matches))
}

/// With `RALPH_LOG` set, writes our own debug events to stderr. Those of libraries are left out.
fn start_debug_log() {
    if std::env::var_os(process::LOG_VARIABLE).is_none_or(|value| value.is_empty()) {
        return;
    }

    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::DEBUG);
    let subscriber = tracing_subscriber::registry().with(lines).with(ours);

    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Prints a command's reply or its error, and gives the exit code.
fn finish(result: Result<Reply>) -> ExitCode {
    match result.and_then(print) {
        Ok(exit) => ExitCode::from(exit),
        Err(error) => {
            console::err(&error.to_string());
            ExitCode::from(error.exit)
        }
    }
}

fn print(reply: Reply) -> Result<u8> {
    match write_line(&reply.text) {
        // A reader that has had enough is no failure.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {error}"))
                .hint("mend that; any change was made"))
        }
        _ => Ok(reply.exit),
    }
}

fn write_line(text: &str) -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();

    stdout.write_all(text.as_bytes())?;
    if !text.is_empty() && !text.ends_with('\n') {
        stdout.write_all(b"\n")?;
    }
    stdout.flush()
}

fn parsed<T: FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).unwrap_or_else(|error| error.exit())
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Everywhere")]
struct Global {
    /// The board [default: $WORKBOARD_FILE, else the nearest docs/workboard.json upward]
    #[arg(long, global = true, value_name = "PATH")]
    board: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

/// `given`, else `$WORKBOARD_FILE`, else the nearest board upward, else where a new one belongs.
fn find_board(given: Option<&Path>) -> Result<Store> {
    let here = std::env::current_dir().to("find", "the current folder")?;
    let named = given
        .map(Path::to_owned)
        .or_else(|| std::env::var_os("WORKBOARD_FILE").map(PathBuf::from));

    let mut path = match named {
        Some(named) if !named.as_os_str().is_empty() => here.join(named),
        _ => default_board(&here),
    };
    if let Ok(folder) = files::folder_of(&path).canonicalize() {
        path = folder.join(path.file_name().unwrap_or_default());
    }

    Ok(Store { path })
}

fn default_board(here: &Path) -> PathBuf {
    let mut places = here.ancestors().map(|folder| folder.join(DEFAULT_PATH));
    if let Some(nearest) = places.find(|path| path.exists()) {
        return nearest;
    }

    let top = here.ancestors().find(|folder| folder.join(".git").exists());
    top.unwrap_or(here).join(DEFAULT_PATH)
}

/// A person who is mending work in one of our worktrees means their own board, not its copy there.
fn persons_board(found: &Store) -> Store {
    let is_agent = || Caller::of(&found.path).is_agent();
    let path = location::checkouts_board(&found.path).filter(|_| !is_agent());
    path.map_or(found.clone(), |path| Store { path })
}

struct Context {
    store: Store,
    /// The board beside the code that the command was typed in.
    local_store: Store,
    json: bool,
}

/// What a command prints on stdout, and its exit code.
#[derive(Debug, Default)]
struct Reply {
    text: String,
    exit: u8,
}

impl Reply {
    fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            exit: exit::OK,
        }
    }

    /// Text that must reach a pipe as it is, but may not reach a terminal so.
    fn raw(text: String) -> Self {
        if std::io::stdout().is_terminal() {
            return Self::text(text::clean(&text));
        }
        Self::text(text)
    }

    fn json(value: &impl Serialize) -> Self {
        Self::text(serde_json::to_string(value).expect("our own types are JSON"))
    }

    fn exits(self, exit: u8) -> Self {
        Self { exit, ..self }
    }

    fn failing_if(self, failed: bool) -> Self {
        self.exits(if failed { exit::FAILED } else { exit::OK })
    }
}

impl Context {
    /// The loop's journal, with a warning if it has gaps.
    fn control(&self) -> Result<Control> {
        let control = Control::find(self.store.clone())?;
        if let Some(warning) = control.journal.warning() {
            console::warn(&warning);
        }
        Ok(control)
    }

    /// So that what is printed has them masked, the diff of unfinished work too.
    fn learn_secrets(&self) -> Result<()> {
        let settings = Settings::new(Config::default(), Crew::default());
        let checkout = Worktree::checkout(self.store.clone(), settings, Terminal::plain())?;
        secrets::learn(&checkout, &checkout.git.status()?)
    }

    fn of(global: &Global) -> Result<Self> {
        let local_store = find_board(global.board.as_deref())?;
        Ok(Self {
            store: persons_board(&local_store),
            local_store,
            json: global.json,
        })
    }

    /// `value` under `--json`, else `text`.
    fn reply(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Reply {
        if self.json {
            Reply::json(value)
        } else {
            Reply::text(text())
        }
    }

    /// The board, with a warning if an answer from it could be about the wrong task.
    fn board(&self) -> Result<Board> {
        let board = self.store.load()?;
        for repeat in board.repeats().iter().take(3) {
            console::warn(&format!(
                "{}; give one of them another id",
                board.describe_repeat(*repeat)
            ));
        }
        Ok(board)
    }
}

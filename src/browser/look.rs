//! `workboard look`: one visit, told in a few lines.
//!
//! A worker's sandbox may not let a browser start, so it asks the monitor, through files in a folder
//! of its worktree. That is also the one place where every agent may read a picture.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::chrome::Browser;
use super::route::Route;
use super::server::Server;
use super::tab::Patience;
use crate::config::App;
use crate::process::exec_env::ExecEnv;
use crate::process::{Stopwatch, signals};
use crate::util::error::{Error, IoContext, Result};
use crate::util::sync::both;
use crate::util::{copy, files, json, text};

/// It is there only while a worker runs.
pub const FOLDER: &str = ".ralphloop-look";

const OUTLINE_BYTES: usize = 2200;
const POLL: Duration = Duration::from_millis(25);
const TIME_FOR_ANSWER: Duration = Duration::from_mins(5);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Look {
    /// Why it did not come to its end.
    pub failure: Option<String>,
    pub errors: Vec<String>,
    pub text: String,
    pub picture: Option<PathBuf>,
}

impl Look {
    /// `keep` stores the picture, and returns its path.
    pub fn at(
        app: &App,
        exec: &ExecEnv,
        route: &Route,
        keep: impl FnOnce(&[u8]) -> Result<PathBuf>,
    ) -> Result<Self> {
        let (browser, server) = both(|| Browser::start(app, exec), || Server::start(app, exec));
        let seen = browser?.visit(&server?, route, Patience::Full)?;

        let errors = seen
            .faults
            .iter()
            .take(4)
            .map(|fault| format!("the page has {fault}"));
        Ok(Self {
            failure: seen.miss.map(|miss| text::fit(&miss.to_string(), 300)),
            errors: errors
                .chain(seen.refusal)
                .map(|error| text::head(&error, 220))
                .collect(),
            text: text::head(&seen.outline.join("\n"), OUTLINE_BYTES),
            picture: (!seen.picture.is_empty())
                .then(|| keep(&seen.picture))
                .transpose()?,
        })
    }

    pub fn describe(&self) -> String {
        let mut lines = vec![self.text.clone()];
        lines.extend(self.errors.iter().map(|error| format!("error: {error}")));
        lines.extend(
            self.failure
                .iter()
                .map(|failure| format!("failed: {}", text::head(failure, 500))),
        );
        lines.extend(
            self.picture
                .iter()
                .map(|path| format!("picture: {}", path.display())),
        );
        text::clean(lines.join("\n").trim()).into_owned()
    }
}

/// Asks the monitor that launched us, if one is answering in `root`.
pub fn ask_monitor(root: &Path, line: &str) -> Result<Option<Look>> {
    let folder = root.join(FOLDER);
    if !folder.is_dir() {
        return Ok(None);
    }
    let question = folder.join(format!("{:08x}.ask", fastrand::u32(..)));
    files::write(&question, line, files::Encoding::Utf8)?;

    let answer = question.with_extension("answer");
    let waited = Stopwatch::start();
    while !answer.exists() {
        signals::require_not_interrupted()?;
        if waited.elapsed() > TIME_FOR_ANSWER {
            return Err(Error::new("the monitor did not answer").hint("go on without looking"));
        }
        std::thread::sleep(POLL);
    }
    Ok(Some(json::load_or_default(&answer)))
}

/// Answers a worker's questions for as long as `work` takes.
pub fn answering<T>(app: &App, exec: &ExecEnv, work: impl FnOnce() -> T) -> Result<T> {
    let folder = exec.root.join(FOLDER);
    fs::create_dir_all(&folder).to("make", &folder)?;

    let result = std::thread::scope(|scope| {
        let (_working, end) = mpsc::channel::<()>();
        let folder = &folder;
        scope.spawn(move || {
            while end.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                // The worker may have removed it with other untracked files.
                let _ = fs::create_dir(folder);
                let mut questions = files::entries(folder);
                questions.retain(|path| path.extension().is_some_and(|ending| ending == "ask"));
                questions
                    .iter()
                    .for_each(|question| answer(app, exec, question));
            }
        });
        work()
    });
    copy::remove_path(&folder).to("remove", &folder)?;
    Ok(result)
}

fn answer(app: &App, exec: &ExecEnv, question: &Path) {
    let line = files::read(question).unwrap_or_default();
    let _ = fs::remove_file(question);

    let picture = question.with_extension("png");
    let keep = |png: &[u8]| {
        fs::write(&picture, png)
            .to("write", &picture)
            .map(|()| picture.clone())
    };
    let route = Route::parse(&line).map_err(Error::usage);
    let look = route.and_then(|route| Look::at(app, exec, &route, keep));
    let look = look.unwrap_or_else(|error| Look {
        failure: Some(text::tail(&error.cause, 500)),
        ..Look::default()
    });
    let _ = json::store(&question.with_extension("answer"), &look);
}

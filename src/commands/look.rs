//! `workboard look`. A worker sees its own worktree, and a person one with their uncommitted changes.

use std::sync::Arc;

use crate::board::store::Store;
use crate::browser;
use crate::browser::look::{self, Look};
use crate::browser::route::Route;
use crate::config::Config;
use crate::journal::reporter::Reporter;
use crate::model::LOOKING;
use crate::model::crew::Crew;
use crate::model::settings::Settings;
use crate::process::caller::Caller;
use crate::process::signals;
use crate::util::error::{Error, Result};
use crate::workspace::scratch::Scratch;
use crate::workspace::{Worktree, outputs, prepare};

/// `store` is beside the code that is to be seen. `line` is the path and its steps.
pub fn look(store: &Store, line: &str, reporter: Arc<dyn Reporter>) -> Result<Look> {
    let route = Route::parse(line)
        .map_err(|why| Error::usage(why).hint("try: workboard look / 'see \"Welcome\"'"))?;
    signals::listen();
    let is_worker =
        Caller::of(&store.path).task.is_some() || std::env::var_os("RALPH_CYCLE").is_some();
    if is_worker && let Some(look) = look::ask_monitor(store.root(), line)? {
        return Ok(look);
    }

    let settings = Settings {
        in_place: false,
        ..Settings::new(Config::load(store.root())?, Crew::default())
    };
    let checkout = Worktree::checkout(store.clone(), settings, reporter)?;
    let app = checkout.settings.app.as_ref().ok_or_else(|| {
        Error::new("ralphloop.toml does not say how to serve the app")
            .hint("add `serve = \"npm run dev -- --port {port}\"` under [app]")
    })?;

    let scratch = Scratch::open(&checkout, LOOKING)?;
    let worktree = &scratch.worktree;
    browser::end_survivors(&worktree.exec);
    let work = scratch.lay_out(checkout.git.resolve("HEAD")?.as_ref(), None)?;
    let look = Look::at(app, &worktree.exec, &route, |png| {
        checkout.state.keep_picture(png)
    });
    outputs::clear_up(worktree, &work, |_, _| false)?;
    prepare::take_out(worktree, &work)?;
    look
}

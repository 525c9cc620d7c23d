//! `--sync` and `--push`: keeping the person's branch and its remote together.

use std::time::{Duration, Instant};

use super::run::Run;
use super::{gate, lock};
use crate::checks;
use crate::git::upstream::Upstream;
use crate::ui::console;
use crate::util::error::{Error, Result, exit};

/// How often a loop that is only watching asks the remote.
const WATCHING: Duration = Duration::from_secs(5);

/// Whether git would rebase here. Untracked files are not in its way.
fn is_clean(run: &Run) -> Result<bool> {
    let tree = run.home.git.snapshot(&Default::default())?;
    Ok(tree.files.keys().all(|path| tree.untracked.contains(path)) && tree.head.is_some())
}

fn rebase(run: &Run, upstream: &Upstream) -> Result<()> {
    upstream.rebase(
        &run.home.git,
        run.home.board.as_deref(),
        &run.home.state.path,
    )
}

/// Pulls with rebase, if that was asked for and the tree is clean.
pub fn pull(run: &Run) -> Result<()> {
    let is_watching =
        run.history(|history| history.run.phase.state == super::event::State::Waiting);
    let is_due = !is_watching
        || run
            .ledger()
            .pulled
            .is_none_or(|pulled| pulled.elapsed() > WATCHING);
    if !run.settings.config.sync
        || run.remote.is_some()
        || !is_due
        || !run.ledger().running.is_empty()
    {
        return Ok(());
    }
    let _turn = lock(&run.landing);
    run.ledger().pulled = Some(Instant::now());
    if !is_clean(run)? {
        console::say_once("--sync waits for a clean tree, and this one has uncommitted changes");
        return Ok(());
    }
    let upstream = Upstream::of(&run.home.git)?;
    match upstream.fetch(&run.home.git) {
        Ok(true) => rebase(run, &upstream).map(|()| console::say("pulled new commits"))?,
        Ok(false) => {}
        Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
        // A remote that is away is no reason to waste the night.
        Err(error) => console::say_once(&format!("warning: {}", error.cause)),
    }
    Ok(())
}

/// Pushes what has just landed. If the remote has moved: rebase, run the task's `commands` again, and try again.
pub fn push(run: &Run, commands: &[String]) -> Result<()> {
    if !run.settings.config.push || run.remote.is_some() {
        return Ok(());
    }
    let (home, upstream, _turn) = (&run.home, Upstream::of(&run.home.git)?, lock(&run.landing));
    let mut tries = 0;
    while let Err(refusal) = upstream.push(&home.git) {
        tries += 1;
        if refusal.exit == exit::INTERRUPTED
            || tries == 4
            || !is_clean(run)?
            || !upstream.fetch(&home.git)?
        {
            return Err(Error::new(format!(
                "the push was refused, and is never forced: {}",
                refusal.cause
            ))
            .exits(refusal.exit)
            .hint("the work is committed here; `git pull --rebase && git push` sends it"));
        }
        rebase(run, &upstream)?;
        console::say("  the remote had moved: rebased, and running the checks again");
        let planned = checks::plan(commands, &run.settings.config.checks);
        if let Some((reason, output)) =
            gate::check_aside(home, planned, &run.settings.config.checks)?
        {
            console::say(&crate::util::text::indent(&output, "  | "));
            return Err(Error::new(format!(
                "once rebased on {}, {reason}, so nothing was pushed",
                upstream.remote
            ))
            .hint("mend that, commit, and `git push`"));
        }
    }
    console::say(&format!("  pushed to {}", upstream.remote));
    Ok(())
}

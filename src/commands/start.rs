//! Starts a run in this process, and gives back its exit code: a loop, or one command of a person's.

use std::sync::Arc;

use super::by_hand;
use crate::board::store::Store;
use crate::config::Config;
use crate::journal::control::Control;
use crate::journal::reporter::Reporter;
use crate::land::merged;
use crate::model::crew::Crew;
use crate::model::settings::Settings;
use crate::model::stop::Stop;
use crate::run;
use crate::run::context::Context;
use crate::run::drive::drive;
use crate::util::error::Result;

pub fn run_loop(store: &Store, settings: Settings, reporter: Arc<dyn Reporter>) -> Result<u8> {
    run::run(store.clone(), settings, reporter, drive)
}

/// `ralphloop accept`. `subject` is the person's own for the commit.
pub fn accept(
    store: &Store,
    id: &str,
    subject: Option<String>,
    sandbox: bool,
    reporter: Arc<dyn Reporter>,
) -> Result<u8> {
    let mut settings = settings_by_hand(store, id)?;
    settings.sandbox |= sandbox;
    settings.subject = subject;

    let work = |cx: &Context| by_hand::accept(cx, id).unwrap_or_else(Stop::from);
    run::run(store.clone(), settings, reporter, work)
}

/// `ralphloop skip`, while no loop is running.
pub fn skip(store: &Store, id: &str, reporter: Arc<dyn Reporter>) -> Result<u8> {
    let settings = settings_by_hand(store, id)?;

    let work = |cx: &Context| by_hand::skip(cx, id).unwrap_or_else(Stop::from);
    run::run(store.clone(), settings, reporter, work)
}

/// No agent, and one task, in the place and on the branch of the latest run.
pub(super) fn settings_by_hand(store: &Store, id: &str) -> Result<Settings> {
    let mut settings = Settings::new(Config::load(store.root())?, Crew::default());
    settings.first_task = Some(id.to_owned());
    let control = Control::open(store.clone())?;
    settings.branch = unmerged_branch(&control)?;
    let latest = control.journal.history.run.start.as_ref();
    settings.in_place |= latest.is_some_and(|start| start.in_place);
    settings.progress = settings
        .progress
        .or(latest.and_then(|start| start.progress.clone()));
    settings.in_place &= settings.branch.is_none();
    settings.jobs = 1;
    settings.limits.keep_going = false;

    Ok(settings)
}

/// The latest run's own branch, unless the person has merged its work into theirs.
fn unmerged_branch(control: &Control) -> Result<Option<String>> {
    let Some(branch) = control.branch() else {
        return Ok(None);
    };
    let git = &control.git;
    let about = branch.about();
    let is_merged = about.has_own_work
        && git.branch()? == about.made_from
        && merged::is_merged(
            git,
            git.name(&control.store.path).as_deref(),
            &git.require(&branch.full_name())?,
            "HEAD",
        )?;
    Ok((!is_merged).then_some(branch.name))
}

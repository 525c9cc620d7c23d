//! Tries the commands that a project's files suggest, since one that is red would stop every run.

use super::{Worktree, outputs};
use crate::checks;
use crate::checks::find::Found;
use crate::config::Checks;
use crate::model::work::Work;
use crate::util::error::Result;
use crate::util::text;

#[derive(Debug, Default)]
pub struct Tried {
    pub passing: Vec<String>,
    /// Each with what went wrong.
    pub failing: Vec<(String, String)>,
}

/// For each of the `found`, looks for a command that passes on `work`.
pub fn try_all(worktree: &Worktree, work: &Work, found: &[Found]) -> Result<Tried> {
    let mut tried = Tried::default();
    'found: for Found {
        commands,
        may_do_harm,
        ..
    } in found
    {
        if *may_do_harm {
            let why = "its script may change data or need your server, so it was not tried";
            tried.failing.push((commands[0].clone(), why.to_owned()));
            continue;
        }
        let mut first_failure = None;
        for command in commands {
            let Some(why) = failure_of(worktree, work, command)? else {
                tried.passing.push(command.clone());
                continue 'found;
            };
            first_failure.get_or_insert((command.clone(), why));
        }
        tried.failing.extend(first_failure);
    }
    Ok(tried)
}

fn failure_of(worktree: &Worktree, work: &Work, command: &str) -> Result<Option<String>> {
    let settings = Checks {
        always: vec![command.to_owned()],
        ..worktree.settings.checks.clone()
    };
    let planned = checks::plan(&[], &settings);
    worktree
        .recorder
        .say(&format!("trying `{}`", text::line(command)));
    let ran = outputs::check_aside(worktree, work, &planned)?;
    // unittest passes when it finds no test, which it does where they are written for pytest.
    let finds_none =
        command.contains("-m unittest") && ran.iter().any(|check| check.tally.ran_none());
    Ok(match checks::failure(&ran) {
        Some((_, output)) => Some(format!(
            "it fails today: {}",
            text::tail(&text::line(&output), 160)
        )),
        None => finds_none.then(|| "it finds no test".to_owned()),
    })
}

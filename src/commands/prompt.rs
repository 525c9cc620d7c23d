//! `workboard prompt`: the prompt as the monitor would render it now, with the task claimed and
//! what the journal holds for it.

use serde::Serialize;

use crate::agent::Agent;
use crate::board::store::Store;
use crate::board::{Board, Status, query};
use crate::config::Config;
use crate::git::Git;
use crate::journal::control::Control;
use crate::journal::past::Past;
use crate::skills::Skill;
use crate::skills::prompt::{self, Assignment};
use crate::util::error::Result;
use crate::workspace::surroundings;

#[derive(Serialize)]
pub struct Rendered {
    pub skill: String,
    pub source: String,
    pub prompt: String,
}

/// `load_board` is called only for a skill that takes a task: the one of `id`, else the next.
pub fn render(
    store: &Store,
    skill: &str,
    id: Option<&str>,
    agent: Option<&str>,
    load_board: impl FnOnce() -> Result<Board>,
) -> Result<Rendered> {
    let config = Config::load(store.root())?;
    let agent = agent
        .or(config.agent.as_deref())
        .or(Agent::installed().first().copied())
        .unwrap_or("claude");
    let agent = Agent::named(agent, &config)?;
    let skill = Skill::require(skill, store.root(), agent.skills())?;

    let mut past = match Control::open(store.clone()) {
        Ok(control) => control.journal.history.past,
        Err(_) => Past::default(),
    };

    let prompt = if skill.takes_task {
        let mut board = load_board()?;
        let at = match id {
            Some(id) => board.require(id)?,
            None => query::next(&board, None)?,
        };
        let id = board.rows()[at].id.clone();
        let task = board.set_status(&id, &Status::InProgress)?;

        if past.is_of_another(&task) {
            past.forget(&task.id());
        }
        let git = Git::find(store.root());
        let around = git.map(|git| surroundings::of(&git, store, &board, &task));
        let assignment = Assignment::Task(&board, &task, around.unwrap_or_default());
        prompt::render(
            &skill,
            &assignment,
            &past.handoff(&task.id()),
            &config.checks,
            config.app.as_ref(),
        )?
    } else {
        let assignment = Assignment::Free(None);
        prompt::render(&skill, &assignment, &past.handoff(""), &config.checks, None)?
    };

    Ok(Rendered {
        source: skill.source(),
        skill: skill.name,
        prompt,
    })
}

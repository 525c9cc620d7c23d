//! Puts a person's question to a fresh, read-only agent, with what the journal knows and never a transcript.

use serde_json::Value;

use super::Chat;
use crate::agent::permissions::Permissions;
use crate::agent::worker::{self, Request};
use crate::process::tree::ProcessTag;
use crate::skills::prompt::escape_mentions;
use crate::ui::{console, narrate, status};
use crate::util::error::{Error, Result};
use crate::util::text::{self, regex};
use crate::workspace::Workspace;

const BRIEF: &str =
    "You speak for ralphloop, which has coding agents work through a task board. Answer the person in a few \
plain sentences, from the state below. You may read files and run `workboard query`, but change nothing. If one action \
would help, end with one line in one of these forms. It runs only if the person confirms.

ACTION: note <what the next worker should be told>
ACTION: retry <task id>
ACTION: unblock <task id>
ACTION: split <task id> <JSON array of pieces, each with a title>";

/// What the agent proposes, and the person must confirm.
#[derive(Debug)]
pub enum Action {
    Note(String),
    Retry(String),
    Unblock(String),
    Split(String, Value),
}

fn action(line: &str) -> Option<Action> {
    let parts = regex!(r"(?i)^[`* ]*ACTION:\** *(note|retry|unblock|split) +([^<].*?)`*$")
        .captures(line.trim())?;
    let rest = parts[2].trim().to_owned();
    Some(match parts[1].to_lowercase().as_str() {
        "note" => Action::Note(rest),
        "retry" => Action::Retry(rest),
        "unblock" => Action::Unblock(rest),
        _ => rest.split_once(' ').and_then(|(id, pieces)| {
            Some(Action::Split(
                id.to_owned(),
                crate::util::json::parse(pieces).ok()?,
            ))
        })?,
    })
}

impl Chat {
    /// The parts are cut so that the whole stays under 8 KB.
    fn prompt(&mut self, question: &str) -> Result<String> {
        let records = self.control.records(None)?;
        let summary = |record: &crate::model::record::Record| {
            let work = record
                .summary
                .as_ref()
                .and_then(|summary| summary.work_done.as_deref())
                .unwrap_or_default();
            format!("{} {}", narrate::brief(record, 140), text::head(work, 120))
        };
        let recent: Vec<String> = records[records.len().saturating_sub(5)..]
            .iter()
            .map(summary)
            .collect();
        let failure = records.iter().rev().find(|record| !record.verdict.landed());
        let failure = failure.map(|record| {
            format!(
                "{}\n{}",
                narrate::brief(record, 500),
                text::tail(&record.detail, 1000)
            )
        });
        Ok(format!(
            "{BRIEF}\n\n# The loop\n{}\n\n# Recent cycles\n{}\n\n# The last failure\n{}\n\n# The conversation so far\n{}\n\n# The person says\n{}\n",
            text::head(
                &escape_mentions(&status::text(&mut self.control, false)?),
                1000
            ),
            text::tail(&escape_mentions(&recent.join("\n")), 1300),
            text::head(
                &escape_mentions(&failure.unwrap_or("none".to_owned())),
                1600
            ),
            text::tail(&escape_mentions(&self.conversation.join("\n")), 1900),
            text::head(&escape_mentions(question), 1400),
        ))
    }

    pub(super) fn ask(&mut self, question: &str) -> Result<String> {
        let (settings, prompt) = (self.settings.clone()?, self.prompt(question)?);
        let (agent, mut exec) = (
            &settings.agents[0],
            Workspace::home(
                self.control.store.clone(),
                settings.clone(),
                crate::ui::reporter::Terminal::plain(),
            )?
            .exec,
        );
        // Its own leash, or ending it would end the loop's worker too.
        let lock = self
            .control
            .state
            .file(&format!("chat-{}.lock", std::process::id()));
        exec.tag = ProcessTag::new(lock.clone());
        if console::is_attended() {
            console::say(&format!("asking {}…", agent.name));
        }
        let request = Request {
            agent,
            role: "chat",
            prompt: &prompt,
            permissions: &Permissions::read_only(),
            model: agent.model.as_deref(),
            budget: None,
            timeout: settings.timeout.min(std::time::Duration::from_mins(5)),
            exec: &exec,
            transcript: &self.control.state.file("transcripts/chat.log"),
        };
        let finished = worker::run(&request, &mut |_| false);
        let _ = std::fs::remove_file(lock);
        let message = finished?
            .answer()
            .map_err(|error: Error| error.hint("the /commands need no agent"))?;
        let answer = text::tail(text::clean(&message).trim(), 4000);
        self.conversation.extend([
            format!("Person: {question}"),
            format!("You: {}", text::head(&answer, 800)),
        ]);
        self.proposal = answer.lines().rev().find_map(action);
        Ok(if self.proposal.is_some() {
            format!("{answer}\nDo that? (yes/no)")
        } else {
            answer
        })
    }
}

//! Puts a person's question to a fresh, read-only agent, with what the journal knows and never a
//! transcript.

use std::time::Duration;

use serde_json::Value;

use super::Chat;
use crate::agent::permissions::Permissions;
use crate::agent::worker::{self, Request};
use crate::model::record::Record;
use crate::model::settings::Settings;
use crate::process::tree::ProcessTag;
use crate::skills::prompt::escape_mentions;
use crate::ui::reporter::Terminal;
use crate::ui::{console, narrate, status};
use crate::util::error::Result;
use crate::util::json;
use crate::util::text::{self, regex};
use crate::workspace::Worktree;

const BRIEF: &str = "\
You speak for ralphloop, which has coding agents work through a task board. Answer the person in \
a few plain sentences, from the state below. You may read files and run `workboard query`, but \
change nothing. If one action would help, end with one line in one of these forms. It runs only \
if the person confirms.

ACTION: note <what the next worker should be told>
ACTION: retry <task id>
ACTION: unblock <task id>
ACTION: split <task id> <JSON array of pieces, each with a title>
ACTION: add <JSON array of tasks, each with title, acceptance_criteria and commands>
ACTION: priority <task id> <critical|high|medium|low>";

const LONGEST_ANSWER: Duration = Duration::from_mins(5);

/// What the person must confirm. Most are the agent's proposals.
#[derive(Debug)]
pub enum Action {
    Note(String),
    Retry(Option<String>),
    Unblock(String),
    Split(String, Value),
    Add(Value),
    Prioritise(String, String),
}

impl Action {
    fn parse(line: &str) -> Option<Self> {
        let pattern =
            regex!(r"(?i)^[`* ]*ACTION:\** *(note|retry|unblock|split|add|priority) +([^<].*?)`*$");
        let parts = pattern.captures(line.trim())?;
        let rest = parts[2].trim().to_owned();

        Some(match parts[1].to_lowercase().as_str() {
            "note" => Self::Note(rest),
            "retry" => Self::Retry(Some(rest)),
            "unblock" => Self::Unblock(rest),
            "add" => Self::Add(json::parse(&rest).ok()?),
            "priority" => {
                let (id, level) = rest.split_once(' ')?;
                Self::Prioritise(id.to_owned(), level.trim().to_owned())
            }
            _ => {
                let (id, pieces) = rest.split_once(' ')?;
                Self::Split(id.to_owned(), json::parse(pieces).ok()?)
            }
        })
    }
}

impl Chat {
    pub(super) fn ask(&mut self, question: &str) -> Result<String> {
        let settings = self.settings.clone()?;
        let prompt = self.prompt(question)?;

        let message = self.run_agent(&settings, &prompt)?;
        let answer = text::tail(text::clean(&message).trim(), 4000);

        self.conversation.push(format!("Person: {question}"));
        self.conversation
            .push(format!("You: {}", text::head(&answer, 800)));

        self.proposal = answer.lines().rev().find_map(Action::parse);
        if self.proposal.is_some() {
            return Ok(format!("{answer}\nDo that? (yes/no)"));
        }
        Ok(answer)
    }

    /// The parts are cut so that the whole stays under 8 KB.
    fn prompt(&mut self, question: &str) -> Result<String> {
        let head = |text: &str, bytes: usize| text::head(&escape_mentions(text), bytes);
        let tail = |text: &str, bytes: usize| text::tail(&escape_mentions(text), bytes);

        let records = self.control.records(None)?;
        let status = head(&status::text(&mut self.control, false)?, 1000);
        let recent = tail(&recent_cycles(&records), 1300);
        let failure = head(&last_failure(&records), 1600);
        let conversation = tail(&self.conversation.join("\n"), 1700);
        let question = head(question, 1400);

        Ok(format!(
            "{BRIEF}\n\n\
             # The loop\n{status}\n\n\
             # Recent cycles\n{recent}\n\n\
             # The last failure\n{failure}\n\n\
             # The conversation so far\n{conversation}\n\n\
             # The person says\n{question}\n"
        ))
    }

    fn run_agent(&self, settings: &Settings, prompt: &str) -> Result<String> {
        let agent = &settings.crew.agents[0];
        let state = &self.control.state;
        let store = self.control.store.clone();
        let mut exec = Worktree::checkout(store, settings.clone(), Terminal::plain())?
            .exec
            .clone();

        // It needs a tag of its own, or ending it would end the loop's worker too.
        let tag_file = state.file(&format!("chat-{}.lock", std::process::id()));
        exec.tag = ProcessTag::new(tag_file.clone());

        if console::is_attended() {
            console::say(&format!("asking {}…", agent.name));
        }
        let request = Request {
            agent,
            role: "chat",
            prompt,
            permissions: &Permissions::read_only(),
            model: agent.model.as_deref(),
            budget: None,
            timeout: settings.timeout.min(LONGEST_ANSWER),
            session: None,
            exec: &exec,
            transcript: &state.file("transcripts/chat.log"),
            follows_up: false,
        };
        let finished = worker::run(&request, &mut |_| false);
        let _ = std::fs::remove_file(tag_file);

        let answer = finished?.answer();
        answer.map_err(|error| error.hint("the /commands need no agent"))
    }
}

fn recent_cycles(records: &[Record]) -> String {
    let mut lines = Vec::new();

    for record in narrate::last(records, 5) {
        let work = text::head(narrate::work_done(record).unwrap_or_default(), 120);
        lines.push(format!("{} {work}", narrate::brief(record, 140)));
    }
    lines.join("\n")
}

fn last_failure(records: &[Record]) -> String {
    let Some(record) = records.iter().rfind(|record| !record.verdict.landed()) else {
        return "none".to_owned();
    };

    let detail = text::tail(&record.detail, 1000);
    format!("{}\n{detail}", narrate::brief(record, 500))
}
